"""A loaded fit equals the original, also after other calls on the original, and with a few hundred absorbed levels."""

import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.properties.calls import Refusal, assert_same, results
from tests.properties.problems import CASES, problem, under
from tests.saved.contents import contents

# These need the rows, and must say so.
BY_ROW = {"add1", "augment", "boxcox", "cooks_distance", "covratio", "dfbeta", "dfbetas", "dffits", "diagnostics"}
BY_ROW |= {"fitted", "hatvalues", "influence_measures", "model_matrix", "plot", "plot_added", "plot_fit"}
BY_ROW |= {"plot_partial", "predict", "predict terms", "press", "projections", "residuals", "robust", "rstandard"}
BY_ROW |= {"rstudent", "simulate", "slopes", "slopes factor", "step"}
BY_ROW |= {"update", "update formula", "update subset", "update none"}


def assert_loads(fit, frame, path, by_row=BY_ROW):
    fit.save(path)
    loaded = results(lf.load(path), frame)
    refused = {call for call, own in loaded.items() if isinstance(own, Refusal) and "the fit's rows" in own.message}
    assert refused <= by_row
    original = results(fit, frame, but=refused - {"predict", "update", "slopes"})
    # Nothing that those calls did to the original may show in a file, or in the original itself.
    fit.save(path.with_suffix(".later"))
    assert_allclose(contents(path)[0], contents(path.with_suffix(".later"))[0], rtol=1e-12, atol=1e-12)
    assert_same(*({call: found[call] for call in loaded.keys() - refused} for found in (loaded, original)))


@pytest.mark.parametrize(("covariance", "seed"), CASES)
@pytest.mark.parametrize("kind", ["plain", "many levels", "absorbed"])
def test_a_loaded_fit_is_the_original(kind, covariance, seed, tmp_path):
    if kind == "absorbed":
        case = problem(seed, covariance, n=3000, levels=(300, 250))
        fit = case.fit("{} | a + b" + " + h" * (seed % 2))
    else:
        case = problem(seed, covariance, n=500, levels=(70, 5))
        fit = case.fit("{}" if kind == "plain" else "{} + factor(a)")
    by_row = BY_ROW | {"vif"} if kind == "absorbed" else BY_ROW
    assert_loads(under(fit, covariance), case.frame, tmp_path / "fit", by_row)


@pytest.mark.parametrize(("covariance", "seed"), CASES)
def test_loaded_groups_and_responses_are_the_originals(covariance, seed, tmp_path):
    case = problem(seed, covariance, n=450)
    stack, key = (case.fit(by="k"), "L") if seed % 2 else (case.fit(response="cbind(y, s)"), "y")
    assert_loads(stack, case.frame, tmp_path / "fit")
    assert_loads(under(stack[key], covariance), case.frame, tmp_path / "member")
    members = [results(own[key], case.frame, but=BY_ROW) for own in (lf.load(tmp_path / "fit"), stack)]
    assert_same(*members)
