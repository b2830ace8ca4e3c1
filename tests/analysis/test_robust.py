"""Robust covariances where R's packages are wrong or refuse: with zero weights, aliased columns and few clusters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import Dense, example, messy, messy_fit

FRAME = messy()
FIT = messy_fit(FRAME)
DENSE = Dense(FIT, FRAME)
L = np.random.default_rng(0).normal(size=(3, len(DENSE.X))) @ DENSE.X
N, K, D = len(DENSE.y), DENSE.rank, example("ten_rows")


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_heteroskedastic(kind):
    rest = 1 - DENSE.hat.diagonal()
    V = DENSE.sandwich(DENSE.residuals**2 * {"HC0": 1, "HC1": N / (N - K), "HC2": 1 / rest, "HC3": rest**-2}[kind])
    fit, values = FIT.robust(kind), L @ DENSE.beta
    assert_allclose(fit.estimate(L).vcov, L @ V @ L.T, rtol=1e-8)
    assert fit.linear_hypothesis(L).loc[2, "F"] == pytest.approx(
        values @ np.linalg.solve(L @ V @ L.T, values) / 3, rel=1e-8
    )


@pytest.mark.parametrize("cluster", ["id", FRAME["id"].to_numpy(), FRAME["id"].iloc[::-1], FRAME.dropna()["id"]])
def test_clustered(cluster):
    sums = (DENSE.rows["id"].to_numpy() == np.unique(DENSE.rows["id"])[:, None]) * DENSE.residuals @ DENSE.pinv.T
    count, fit = len(sums), FIT.robust("HC1", cluster=cluster)
    V = sums.T @ sums * count / (count - 1) * (N - 1) / (N - K)
    assert_allclose(fit.estimate(L).vcov, L @ V @ L.T, rtol=1e-8)
    assert fit.emmeans("g")["df"].max() == fit.anova(type=3).loc["Residuals", "Df"] == count - 1


def test_type_two_is_built_in_the_robust_covariance():
    kept = ~FIT.aliased.to_numpy()
    fit, names = FIT.robust("HC1"), FIT.coef.index[kept]
    V, beta, identity = fit.vcov.to_numpy()[kept][:, kept], FIT.coef.to_numpy()[kept], np.eye(K)
    own, relatives = identity[names.isin(["gb", "gc", "gd"])], identity[names.str.contains(":")]
    rows = own - own @ V @ relatives.T @ np.linalg.solve(relatives @ V @ relatives.T, relatives)
    expected = (rows @ beta) @ np.linalg.solve(rows @ V @ rows.T, rows @ beta) / 3
    assert fit.anova(type=2).loc["g", "F"] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "result",
    [
        lambda fit: fit.summary(),
        lambda fit: fit.confint(),
        lambda fit: fit.estimate("z"),
        lambda fit: fit.linear_hypothesis("z"),
        lambda fit: fit.anova(type=2),
        lambda fit: fit.anova(type=3),
        lambda fit: fit.emmeans("g"),
        lambda fit: fit.emmeans("g").pairs(),
        lambda fit: fit.update(". ~ . - z").summary(),
        lambda fit: lf.side_by_side(fit),
    ],
)
def test_results_say_so(result):
    assert "robust HC2" in repr(result(FIT.robust("HC2")))
    assert "robust" not in repr(result(FIT))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.anova(),
        lambda fit: lf.anova(FIT, fit),
        lambda fit: fit.overall_anova(),
        lambda fit: fit.drop1(),
        lambda fit: fit.add1("id"),
        lambda fit: fit.step(),
        lambda fit: fit.r_squared_interval(),
        lambda fit: fit.sigma_interval(),
        lambda fit: fit.simulate(1),
        lambda fit: fit.predict(interval="prediction"),
        lambda fit: fit.anova(type=2).effect_sizes(),
    ],
)
def test_what_needs_constant_variance_is_refused(call):
    with pytest.raises(lf.LinfitError, match="robust"):
        call(FIT.robust())


def test_too_few_clusters():
    fit = lf.lm("y ~ x + z + u", D).robust(cluster="g")
    assert fit.se.notna().all()
    for table in fit.summary(), fit.linear_hypothesis(["x", "z", "u"]):
        assert "NaN" in repr(table)
        assert "too few clusters" in " ".join(repr(table).split())
    assert lf.lm("y ~ g", D).robust(cluster="g").se.isna().all()


def test_a_row_of_full_leverage_spoils_only_what_depends_on_it():
    errors = lf.lm("y ~ x + I(x == 4)", D).robust("HC3").se
    assert_allclose(errors.iloc[:2], lf.lm("y ~ x", D.drop(3)).robust("HC3").se)
    assert np.isnan(errors.iloc[2])


def test_the_overall_test_is_robust_too():
    fit = messy_fit(FRAME, "y ~ x + z + h").robust("HC1", cluster="id")
    assert fit.summary().f_statistic == pytest.approx(fit.linear_hypothesis("x, z, hv").loc[2, "F"])
