"""What always holds, for every analysis."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import linfit as lf
from linfit._fitting import reduce
from tests.support import MESSY, messy, messy_fit

FORMULAS = [MESSY, "y ~ x*z + g*h + x2", "y ~ x*g + h + z + offset(o)", "y ~ g/h + x*h + z"]
quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
problems = {"seed": st.integers(0, 1000), "formula": st.sampled_from(FORMULAS)}


def analyses(fit, frame):
    """Every result that does not depend on the parameterization."""
    rows = frame.dropna().sort_index()
    X = fit.model_matrix()
    L = X.loc[["r0", "r1"]].to_numpy()
    means, small = fit.emmeans("g"), fit.update(". ~ z" + " + offset(o)" * ("offset" in fit.formula))
    by_row = [fit.fitted, fit.residuals, fit.predict(rows, interval="confidence"), fit.projections()]
    by_row += [
        getattr(fit, name)() for name in ("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "covratio")
    ]
    found = {
        "sizes": [fit.rank, fit.rss, fit.r_squared, fit.adj_r_squared, fit.aic, fit.bic, fit.summary().f_statistic],
        "intervals": [*fit.r_squared_interval(), *fit.sigma_interval()],
        "glance": fit.glance(),
        "overall": fit.overall_anova(),
        "nested": lf.anova(small, fit),
        "effect sizes": fit.anova().effect_sizes(),
        "estimate": fit.estimate(L),
        "hypothesis": fit.linear_hypothesis(L, [9, 11]),
        "term": fit.linear_hypothesis("g"),
        "power": fit.power("g", beta=fit.coef, sigma=3).power,
        "solution": (X @ fit.solution().coef).sort_index(),
        "drop1": fit.drop1(),
        "add1": fit.add1("id"),
        "step": fit.step().path.iloc[:, 1:],
        "diagnostics": fit.diagnostics().drop("Durbin-Watson"),
        "means": means,
        "pairs": means.pairs(),
        "dunnett": means.contrast(),
        "proportional": fit.emmeans("h", weights="proportional"),
        "clustered": fit.robust(cluster="id").anova(type=3),
        "robust": fit.robust("HC3").anova(type=2),
    }
    found |= {f"type {kind}": fit.anova(type=kind) for kind in (1, 2, 3)}
    return found | {f"by row {i}": values.sort_index() for i, values in enumerate(by_row)}


def assert_same(first, second, but=()):
    for name in first.keys() - set(but):
        assert_allclose(
            np.asarray(second[name], float), np.asarray(first[name], float), rtol=1e-8, atol=1e-9, err_msg=name
        )


def analysed(frame, formula, **options):
    return analyses(messy_fit(frame, formula, **options), frame)


@quick
@given(**problems, contrasts=st.sampled_from(["sum", "helmert", "poly", "sas", "indicator"]))
def test_contrasts_do_not_matter(seed, formula, contrasts):
    assert_same(analysed(messy(seed), formula), analysed(messy(seed), formula, contrasts=contrasts))


@quick
@given(**problems, exponents=st.tuples(*[st.integers(-20, 20)] * 3), contrasts=st.sampled_from(["treatment", "sum"]))
def test_units_do_not_matter(seed, formula, exponents, contrasts):
    frame = messy(seed)
    scaled = frame.assign(**{name: frame[name] * 10.0**k for name, k in zip(["x", "x2", "z"], exponents, strict=True)})
    assert_same(analysed(frame, formula), analysed(scaled, formula, contrasts=contrasts))


@quick
@given(**problems)
def test_the_order_of_rows_does_not_matter(seed, formula):
    assert_same(analysed(messy(seed), formula), analysed(messy(seed).sample(frac=1, random_state=seed), formula))


@quick
@given(**problems)
def test_the_route_does_not_matter(seed, formula):
    expected = analysed(messy(seed), formula)
    with mock.patch.object(reduce, "SMALL", 0):
        assert_same(expected, analysed(messy(seed), formula))


@quick
@given(**problems, origin=st.sampled_from([-3000, 2000, 1.7e9]))
def test_the_origin_does_not_matter(seed, formula, origin):
    frame = messy(seed).assign(x=lambda d: (64 * d.x).round() / 64, x2=lambda d: 3 * d.x)
    moved = frame.assign(x=frame.x + origin, x2=frame.x2 + origin)
    # These are written in raw coefficients, or at a mean, which a timestamp's size rounds in the seventh digit.
    coarse = [
        "estimate",
        "hypothesis",
        "power",
        "solution",
        "term",
        "means",
        "pairs",
        "dunnett",
        "proportional",
        "type 3",
        "clustered",
    ]
    first, second = analysed(frame, formula), analysed(moved, formula)
    assert_same(first, second, but=coarse if origin > 1e6 else ())
    for name in coarse:
        assert_allclose(
            np.asarray(second[name], float), np.asarray(first[name], float), rtol=1e-4, atol=1e-5, err_msg=name
        )


@quick
@given(**problems)
def test_rows_of_no_weight_or_with_missing_values_do_not_matter(seed, formula):
    frame = messy(seed)
    first, second = messy_fit(frame, formula), messy_fit(frame.dropna().query("w > 0"), formula)
    for analysis in "tidy", "glance", "anova", "drop1", "vif", "diagnostics", "influence_measures":
        pd.testing.assert_frame_equal(getattr(first, analysis)(), getattr(second, analysis)(), rtol=1e-9)


def test_neither_data_nor_fit_changes_the_other():
    frame, weights, knots = messy().astype({"g": "category"}), np.ones(90), [9.0]
    original = frame.copy(deep=True)
    fit = lf.lm("y ~ bs(x, knots=k) + g + scale(z) + id", frame, weights=weights, env={"k": knots})
    before = [fit.coef, fit.fitted, fit.predict(original), fit.update(". ~ . + o").coef, fit.robust(cluster="h").se]
    pd.testing.assert_frame_equal(frame, original)
    frame.loc[:, ["y", "id", "o"]], frame.loc["r0", "g"], frame.loc["r1", "h"], weights[:5], knots[0] = (
        0,
        "d",
        "w",
        7,
        11,
    )
    for result in fit.coef, fit.se, fit.fitted:
        result.iloc[:], result.index.name = 0, "changed"
    after = [fit.coef, fit.fitted, fit.predict(original), fit.update(". ~ . + o").coef, fit.robust(cluster="h").se]
    for first, second in zip(before, after, strict=True):
        pd.testing.assert_series_equal(first, second, check_exact=True)


def test_threads_get_the_same_results():
    frame = messy()
    shared, expected = messy_fit(frame), analysed(frame, MESSY)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda i: analyses(shared if i % 2 else messy_fit(frame), frame), range(6)):
            assert_same(expected, found)


def test_no_global_state_changes_and_no_warning_leaks():
    def state():
        return np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist(), list(warnings.filters)

    analysed(messy(), MESSY)  # Importing parts of scipy adds warning filters.
    with warnings.catch_warnings(), np.errstate(all="warn"):
        warnings.simplefilter("error")
        before = state()
        analysed(messy(), MESSY)
        assert state() == before


DEGENERATE = [
    "y ~ 0",
    "y ~ 1",
    "y ~ 0 + I(0*x)",
    "y ~ g*h*x*z",
    "I(0*y) ~ x + g",
    "I(2*x) ~ x + g",
    "y ~ 0 + g",
    "y ~ g + I(0*x)",
]
CALLS = {
    "estimate": ["x"],
    "is_estimable": ["x"],
    "linear_hypothesis": ["g"],
    "add1": ["id"],
    "update": [". ~ ."],
    "emmeans": ["g"],
    "plot_fit": ["x"],
}


@pytest.mark.parametrize("formula", DEGENERATE)
@pytest.mark.parametrize("robust", [False, True])
def test_degenerate_fits_give_results_or_linfit_errors(formula, robust):
    fit, shown = messy_fit(messy(n=32).head(12), formula), 0
    fit = fit.robust() if robust and fit.df_residual else fit
    calls = [(name, CALLS.get(name, []), {}) for name in dir(lf.LinearModel) if name[0] != "_" and name != "power"]
    calls += [
        ("anova", [], {"type": 2}),
        ("anova", [], {"type": 3}),
        ("predict", [], {"type": "terms"}),
        ("predict", [], {"interval": "confidence"}),
    ]
    for name, args, options in calls:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", lf.LinfitWarning)
                found = getattr(fit, name)
                found = found(*args, **options) if callable(found) else found
            shown += bool(repr(found) + getattr(found, "to_markdown", str)()) if not isinstance(found, pd.Series) else 1
        except lf.LinfitError:
            pass
    assert shown > 30
