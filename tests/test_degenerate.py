"""A degenerate fit gives each result, or refuses it for a reason that is known in advance."""

import warnings

import pytest

import linfit as lf
from tests.support import messy, messy_fit

ARGUMENTS = {
    "estimate": {"L": "x"},
    "is_estimable": {"L": "x"},
    "linear_hypothesis": {"term": "g"},
    "power": {"term": "g", "beta": {}, "sigma": 1},
    "add1": {"scope": "id"},
    "emmeans": {"factors": "g"},
    "emtrends": {"factors": "g", "var": "x"},
    "slopes": {"x": "x"},
    "plot_fit": {"x": "x"},
}
CALLS = {name: (name, ARGUMENTS.get(name, {})) for name in dir(lf.LinearModel) if name[0] != "_" and name != "save"}
CALLS |= {"type 2": ("anova", {"type": 2}), "type 3": ("anova", {"type": 3})}
CALLS |= {"terms": ("predict", {"type": "terms"}), "interval": ("predict", {"interval": "confidence"})}


def result(fit, call):
    name, options = CALLS[call]
    with warnings.catch_warnings(action="ignore", category=lf.LinfitWarning):
        found = getattr(fit, name)
        return found(**options) if callable(found) else found


NEED_G, NEED_X = ["linear_hypothesis", "power", "emmeans", "emtrends"], ["slopes", "plot_fit", "emtrends"]
NAMED_X = dict.fromkeys(["estimate", "is_estimable"], "no coefficient is named 'x'")
NO_TERMS = NAMED_X | dict.fromkeys(NEED_G, "'g'") | {"plot_added": "no column to plot", "plot_partial": "need a term"}
PERFECT = dict.fromkeys(["diagnostics", "plot", "step"], "the fit is perfect")
REFUSALS = {
    "y ~ 0": dict.fromkeys(NEED_X, "not a predictor") | NO_TERMS | {"plot_coef": "no coefficients"},
    "y ~ 1": dict.fromkeys(NEED_X, "not a predictor") | NO_TERMS,
    "y ~ 0 + I(0*x)": NO_TERMS,
    "y ~ g*h*x*z": PERFECT
    | dict.fromkeys(["boxcox", "robust", "simulate"], "no residual degrees of freedom")
    | dict.fromkeys(["estimate", "linear_hypothesis", "power"], "not (estimable|testable)")
    | {"plot_partial": "need a term"},
    "I(0*y) ~ x + g": PERFECT | {"boxcox": "positive response"},
    "I(2*x) ~ x + g": {"diagnostics": "the fit is perfect"},
    "y ~ 0 + g": NAMED_X | dict.fromkeys(NEED_X, "'x'"),
    "y ~ g + I(0*x)": NAMED_X,
}
ALWAYS = {"absorbed": "no absorbed factors", "within_r_squared": "absorbed factors", "path": "step"}
CLASSICAL = ["add1", "anova", "boxcox", "drop1", "overall_anova", "power", "r_squared_interval", "sigma_interval"]
CLASSICAL += ["simulate", "step"]


@pytest.mark.parametrize(
    ("formula", "robust"),
    [
        (formula, robust)
        for formula in REFUSALS
        for robust in (False, True)
        if not (robust and "robust" in REFUSALS[formula])
    ],
)
def test_each_result_is_given_or_refused_as_expected(formula, robust):
    fit = messy_fit(messy(n=32).head(12), formula)
    fit, refusals = (
        fit.robust() if robust else fit,
        ALWAYS | REFUSALS[formula] | dict.fromkeys(CLASSICAL * robust, "constant variance"),
    )
    for call in CALLS:
        if call in refusals:
            with pytest.raises(lf.LinfitError, match=refusals[call]):
                result(fit, call)
        else:
            found = result(fit, call)
            if isinstance(found, lf.Table):
                assert all(str(name) in repr(found) for name in found.columns)
                assert found.to_markdown() or found.empty
            else:
                assert repr(found)
