"""A matrix's constant column is the intercept, in every analysis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.properties.calls import assert_same, attempt, results
from tests.properties.problems import problem
from tests.support import digits, example

# x2 is aliased without the constant, so that it is so wherever the constant stands.
FRAME = problem(0).frame.dropna().eval("x2 = 3 * x").assign(**{"(Intercept)": 1.0})
BY_TERM = {
    "sequential": lambda fit: fit.anova(),
    "type 2": lambda fit: fit.anova(type=2),
    "type 3": lambda fit: fit.anova(type=3),
    "robust": lambda fit: fit.robust().anova(type=2),
    "overall": lambda fit: repr(fit.overall_anova()),
    "term": lambda fit: fit.linear_hypothesis(term="z"),
    "terms": lambda fit: [fit.terms, fit.predict(type="terms")],
    "vif": lambda fit: fit.vif(),
    "drop1": lambda fit: fit.drop1(),
    "add1": lambda fit: fit.update(". ~ . - v").add1("v"),
    "step": lambda fit: [fit.step().path, fit.step().r_squared],
    "diagnostics": lambda fit: fit.diagnostics(),
    "plots": lambda fit: [fit.plot_coef(), fit.plot_added(), fit.plot_partial()],
}


def test_the_stores_have_lms_effect_sizes_and_inflation():
    stores = example("stores")
    fit = lf.lm_fit(stores.assign(one=1)[["one", "price", "quarter"]], stores.sales)
    assert fit.anova().effect_sizes()["eta^2"].tolist() == digits("0.116", "0.090")
    assert fit.vif()["GVIF"].tolist() == digits("1.000", "1.000")


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("constant", [1, -2.5])
def test_analyses_by_term_are_lms(place, constant):
    X = FRAME[["x", "x2", "z", "v"]].copy()
    X.insert(place, "one", constant)
    fits = lf.lm_fit(X, FRAME.y, weights=FRAME.w), lf.lm("y ~ x + x2 + z + v", FRAME, weights="w")
    ours, theirs = ({name: attempt(call, fit) for name, call in BY_TERM.items()} for fit in fits)
    assert_same(ours, theirs)


def test_every_other_result_is_lms():
    ours = lf.lm_fit(FRAME[["(Intercept)", "x", "x2", "z"]], FRAME.y, weights=FRAME.w)
    theirs, but = lf.lm("y ~ x + x2 + z", FRAME, weights="w"), ["augment", "add1", "update", "predict prediction"]
    assert_same(results(ours, FRAME, but), results(theirs, FRAME, but), within=True)


def test_a_constant_that_earlier_dummies_alias_is_still_the_intercept():
    X = lf.model_matrix("~ 0 + g + x", FRAME).assign(one=1)
    fit, expected = lf.lm_fit(X, FRAME[["y", "v"]])["y"], lf.lm("y ~ g + x", FRAME)
    assert np.isnan(fit.coef["one"]) and fit.anova()["Df"].tolist() == [1, 1, 1, expected.df_residual]
    assert_allclose(fit.anova()["Sum Sq"].sum(), expected.anova()["Sum Sq"].sum())
    assert_allclose(fit.vif().loc["gp", "GVIF"], lf.lm_fit(X.drop(columns="one"), FRAME.y).vif().loc["gp", "GVIF"])


@pytest.mark.parametrize("how", ["weight", "response", "row"])
def test_a_row_that_is_not_used_has_no_say_in_the_constant(how):
    X, first = FRAME[["x", "z", "(Intercept)"]].copy(), FRAME.index == FRAME.index[0]
    X.loc[first] = np.nan if how == "row" else 0
    fit = lf.lm_fit(X, FRAME.y.mask(first & (how == "response")), weights=1.0 - (first & (how == "weight")))
    assert_allclose(fit.r_squared, lf.lm("y ~ x + z", FRAME[1:]).r_squared)
