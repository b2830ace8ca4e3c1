"""Sub-models from the triangle against models that are fitted afresh."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import example, messy, messy_fit

FRAME, D = messy(), example("ten_rows")
COMPLETE = FRAME.dropna()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (". ~ . - x:g", "y ~ x + g + offset(z)"),
        ("~ . + h - 1", "y ~ x + g + h + x:g + offset(z) - 1"),
        ("log(.) ~ . - offset(z)", "log(y) ~ x + g + x:g"),
        (". ~ 1", "y ~ 1"),
        (". - g:x - g", "y ~ x + offset(z)"),
    ],
)
def test_update(change, expected):
    fit = lf.lm("y ~ x*g + offset(z)", D, weights=D.w, contrasts={"g": "sum"}).update(change)
    assert fit.formula == expected
    assert fit.rss == pytest.approx(lf.lm(expected, D, weights="w").rss)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + x2 + z + g*h + offset(o)",
        "y ~ 0 + g + x",
        "y ~ x:h + g:h",
        "y ~ x:z + z:id + x:g",
        "y ~ 0 + g:h + x*id",
    ],
)
def test_drop1_and_step_agree_with_refitting(formula):
    frame = COMPLETE.assign(y=COMPLETE.y + 100, id=COMPLETE.id + 50)
    fit = messy_fit(frame, formula)
    table = fit.drop1()
    smaller = [fit.update(f". ~ . - {label}") for label in table.index[1:]]
    assert_allclose(table["RSS"].iloc[1:], [other.rss for other in smaller])
    assert table["Df"].iloc[1:].tolist() == [fit.rank - other.rank for other in smaller]
    for other, label in zip(smaller, table.index[1:], strict=True):
        assert_allclose(other.add1(label)["RSS"], [other.rss, fit.rss])
    chosen = fit.step()
    assert chosen.path["Resid. Dev"].iloc[-1] == pytest.approx(chosen.rss)


def test_a_scope_with_missing_values_fixes_the_rows_once():
    fit = messy_fit(FRAME, "y ~ 1")
    assert fit.add1("x + z").loc["x", "RSS"] == pytest.approx(messy_fit(COMPLETE, "y ~ x").rss)
    chosen = fit.step("x + z + g + id", criterion="BIC")
    assert (chosen.terms, len(chosen.fitted)) == (["x", "g"], len(COMPLETE))
    assert chosen.update(". ~ .").nobs == fit.nobs


def test_lower_terms_stay():
    assert lf.lm("y ~ x + g + z", D).step(lower="g").terms == ["x", "g", "z"]


def test_each_of_several_responses_is_its_own_fit():
    fit = messy_fit(FRAME, "cbind(y, second = z + id) ~ x + x2 + g*h + offset(o)")
    for name, response in ("y", "y"), ("second", "z + id"):
        own, alone = fit[name], messy_fit(COMPLETE, f"{response} ~ x + x2 + g*h + offset(o)")
        assert_allclose(fit.coef[name], alone.coef)
        assert_allclose(fit.residuals[name], alone.residuals)
        assert_allclose(fit.summary()[name].coefficients, alone.summary().coefficients)
        for analysis in "anova", "rstudent", "diagnostics", "drop1", "projections", "overall_anova":
            assert_allclose(getattr(own, analysis)(), getattr(alone, analysis)(), atol=1e-11)
        assert_allclose(own.robust(cluster="id").se, alone.robust(cluster="id").se)
        assert_allclose(own.step().coef, alone.step().coef)


def test_nested_multivariate_fits():
    small, big = lf.lm("cbind(y, u) ~ x", D), lf.lm("cbind(y, u) ~ x + g", D)
    assert_allclose(lf.anova(small, big, test="Wilks").iloc[1, 3:], big.anova(test="Wilks").loc["g"].iloc[1:])


def test_lm_fit_is_the_same_fit_from_a_matrix():
    fit = messy_fit(COMPLETE, "y ~ x + x2 + g*h")
    X = fit.model_matrix()
    named = lf.lm_fit(X, COMPLETE.y.iloc[::-1], weights=COMPLETE.w)
    bare = lf.lm_fit(X.to_numpy(), COMPLETE.y.to_numpy(), weights=COMPLETE.w.to_numpy())
    assert named.coef.index.equals(fit.coef.index)
    for other in named, bare:
        assert_allclose([other.coef, other.se], [fit.coef, fit.se])
        assert len(other.terms) == X.shape[1] - 1  # The constant column is the intercept.


@pytest.mark.parametrize(
    "make", [lambda: messy_fit().robust(cluster="id"), lambda: lf.lm("y ~ bs(x, df=4) + cut(z, 2)", D).step()]
)
def test_pickle(make):
    fit = make()
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(copy.summary()) == repr(fit.summary())
    assert np.array_equal(copy.predict(), fit.predict())
    assert repr(pickle.loads(pickle.dumps(fit.anova(type=2)))) == repr(fit.anova(type=2))
