"""Marginal means against averages of predictions, and the distributions of their comparisons."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linfit as lf
from linfit._inference.distributions import dunnett, noncentral_f, tukey
from tests.support import example, messy, messy_fit

D = example("ten_rows")


def test_means_are_averaged_predictions_at_the_covariates_means():
    frame = messy()
    fit, used = messy_fit(frame, "y ~ log(x) * g + poly(o, 2) + h + z + offset(o)"), frame.dropna().query("w > 0")
    grid = pd.MultiIndex.from_product([list("abcd"), list("uv"), [8, 12]], names=["g", "h", "x"]).to_frame(index=False)
    grid["y"] = fit.predict(grid.assign(z=used.z.mean(), o=used.o.mean()))
    assert_allclose(fit.emmeans("g", at={"x": [8, 12]})["emmean"], grid.groupby("g").y.mean())
    table = fit.emmeans("g", by="x", at={"x": [8, 12], "h": "v", "g": ["a", "d"]})
    assert table.index.tolist() == [("a", 8), ("d", 8), ("a", 12), ("d", 12)]
    assert_allclose(table["emmean"], grid.query("h == 'v'").set_index(["g", "x"]).y[table.index])


@pytest.mark.parametrize("formula", ["y ~ g/factor(u)", "y ~ g + factor(u)", "y ~ factor(u) + g"])
def test_a_nested_factor_is_averaged_within_its_parent(formula):
    fit, cells = lf.lm(formula, D), D.groupby(["g", "u"]).y.mean()
    assert_allclose(fit.emmeans("g")["emmean"], cells.groupby("g").mean())
    assert_allclose(fit.emmeans("g", weights="proportional")["emmean"], D.groupby("g").y.mean())
    assert_allclose(fit.emmeans("u")["emmean"], cells)
    assert sorted(fit.anova(type=3)["Df"]) == [2, 3, 4]


def test_a_contrast_of_means_that_are_not_estimable_may_be():
    fit = lf.lm("y ~ g + x + x2", D.assign(x2=2 * D.x))
    means = fit.emmeans("g", at={"x2": 0})
    assert means["emmean"].isna().all()
    assert_allclose(means.pairs(), lf.lm("y ~ g + x", D).emmeans("g").pairs())


def test_incomplete_contrasts_are_a_smaller_model():
    fit = lf.lm("y ~ g*h", D, contrasts={"g": [[-1], [0], [1]]})
    linear = lf.lm("y ~ s*h", D.assign(s=D.g.map({"a": -1, "b": 0, "c": 1})))
    assert_allclose(fit.emmeans("g"), linear.emmeans("s", at={"s": [-1, 0, 1]}))
    assert_allclose(fit.anova(type=2), linear.anova(type=2))


def test_type_three_says_when_it_tests_a_part():
    table = lf.lm("y ~ g*h", D.drop(6)).anova(type=3)
    assert table["Df"].tolist() == [1, 0, 1, 4]
    assert "only part of the hypothesis" in repr(table)


@pytest.mark.parametrize("means", [2, 3, 10, 50])
@pytest.mark.parametrize("df", [1, 2, 7, 29, 30, 500])
def test_tukey_tail_is_scipys(means, df):
    t = np.array([0.3, 2, 4.5])
    assert_allclose(tukey(means).tail(t, df), stats.studentized_range.sf(t * 2**0.5, means, df), rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("df", [1, 5, 40, 10**6])
def test_tails_keep_their_digits_far_out(df):
    t = np.array([0, 1, 8, 25])
    assert_allclose(tukey(2).tail(t, df), 2 * stats.t.sf(t, df), rtol=1e-8)


@pytest.mark.parametrize("correlation", [np.full((4, 4), 0.5), 0.7 ** np.abs(np.subtract.outer(*[np.arange(5)] * 2))])
def test_dunnett_tail_is_the_multivariate_ts(correlation):
    np.fill_diagonal(correlation, 1)
    t, ones = np.array([1.0, 2.5]), np.ones(len(correlation))
    law = stats.multivariate_t(shape=correlation, df=9)
    expected = [1 - law.cdf(c * ones, lower_limit=-c * ones, maxpts=10**5, random_state=0) for c in t]
    assert_allclose(dunnett(correlation).tail(t, 9), expected, atol=2e-4)
    assert dunnett(correlation).tail(t, 9).tolist() == dunnett(correlation).tail(t, 9).tolist()


@pytest.mark.parametrize(
    ("f", "df", "ncp"), [(2, (3, 9), 0), (5, (3, 10**6), 1500), (900, (3, 20), 2500), (4, (2, 9), 7)]
)
def test_noncentral_f_is_its_series(f, df, ncp):
    from scipy.special import betainc

    counts = np.arange(3000)
    weights = np.array(
        [float(mpmath.exp(-ncp / 2) * mpmath.mpf(ncp / 2) ** int(j) / mpmath.factorial(j)) for j in counts]
    )
    expected = weights @ betainc(df[0] / 2 + counts, df[1] / 2, df[0] * f / (df[0] * f + df[1]))
    assert noncentral_f(f, *df, ncp) == pytest.approx(expected, rel=1e-10, abs=1e-25)
    assert noncentral_f(f, *df, ncp, upper=True) == pytest.approx(1 - expected, rel=1e-10)


def test_levels_that_are_numbers_are_named_as_in_emmeans():
    means = lf.lm("y ~ C(w)", D).emmeans("w")
    assert means.pairs().index[0] == "w1 - w2"
    assert means.contrast(ref=2).index.tolist() == ["w1 - w2", "w3 - w2", "w4 - w2"]
    assert_allclose(means.contrast(["w1 - w2"]), means.pairs("none").head(1))


@pytest.mark.parametrize("score", ["as.numeric(factor(g))", "as.numeric(factor(u))", "as.numeric(g == 'b')"])
def test_a_number_made_from_a_factor_is_held_at_its_own_mean(score):
    fit = lf.lm(f"y ~ {score} * h", D)
    plain = lf.lm("y ~ s * h", D.assign(s=fit.model_matrix()[score]))
    assert_allclose(fit.anova(type=3), plain.anova(type=3))
    assert_allclose(fit.emmeans("h"), plain.emmeans("h"))
