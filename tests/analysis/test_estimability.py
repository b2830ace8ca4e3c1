"""Random rank-deficient designs against dense textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linfit as lf
from tests.support import MESSY, Dense, example, messy, messy_fit

FORMULAS = [MESSY, "y ~ g:h + x", "y ~ 0 + x + g/x + x2", "y ~ g/h/z + offset(o)", "y ~ (x + x2 + g)^2"]
D = example("ten_rows")


@pytest.fixture(params=range(15))
def problem(request):
    seed = request.param
    frame = messy(seed)
    fit = messy_fit(frame, FORMULAS[seed % 5], contrasts=["treatment", "indicator", "helmert"][seed % 3])
    return fit, Dense(fit, frame), np.random.default_rng(seed)


def test_any_generalized_inverse_gives_the_same_fit(problem):
    fit, dense, rng = problem
    gram, p = dense.X.T @ dense.X, dense.X.shape[1]
    null = np.linalg.svd(dense.X)[2][dense.rank :]
    free = null.T @ null
    own = dense.G + free @ rng.normal(size=(p, p)) + rng.normal(size=(p, p)) @ free
    conditions = rng.normal(size=(p - dense.rank, p))
    L = rng.normal(size=(3, len(dense.X))) @ dense.X
    assert (fit.rank, fit.sigma**2) == (dense.rank, pytest.approx(dense.s2))
    solutions = [fit.solution(), fit.solution("moore-penrose"), fit.solution(own), fit.solution(constraints=conditions)]
    for found in solutions:
        G = found.ginv.to_numpy()
        assert_allclose(dense.X @ G @ dense.X.T, dense.hat, atol=1e-8)  # That is, X'X G X'X = X'X.
        assert_allclose(found.coef, G @ dense.X.T @ dense.y, atol=1e-6)
        assert_allclose(found.vcov, dense.s2 * G @ gram @ G.T, rtol=1e-6, atol=1e-6)
        rounding = 4e-16 * (np.abs(G) @ np.abs(gram)).max()  # Of the product that it is held against.
        assert_allclose(found.expectation, G @ gram, atol=max(1e-6, rounding))
        assert_allclose(dense.X @ found.coef, dense.hat @ dense.y, atol=1e-8)
        assert_allclose(L @ found.coef, fit.estimate(L)["Estimate"], rtol=1e-8)
    assert_allclose(solutions[1].coef, dense.beta, atol=1e-9)
    assert_allclose(conditions @ solutions[3].coef, 0, atol=1e-8)
    assert_allclose(fit.estimate(L).vcov, dense.s2 * L @ dense.G @ L.T, rtol=1e-8)


def test_estimable_functions_and_null_space_split_the_coefficients(problem):
    fit, dense, rng = problem
    rows, null = fit.estimable_functions().to_numpy(), fit.null_space().to_numpy()
    assert rows.shape[0] + null.shape[1] == dense.X.shape[1]
    assert_allclose(rows @ dense.pinv @ dense.X, rows, atol=1e-9)
    assert_allclose(dense.X @ null, 0, atol=1e-9)
    assert_allclose(rows[:, ~fit.aliased], np.eye(fit.rank))
    inside = rng.normal(size=(4, fit.rank)) @ rows
    for size in 1e-30, 1, 1e30:
        assert fit.is_estimable(size * inside).all()
        assert not fit.is_estimable(size * (inside + 1e-2 * rng.normal(size=(4, null.shape[1])) @ null.T)).any()


def test_f_from_l_is_f_from_two_fits(problem):
    fit, dense, rng = problem
    L = rng.normal(size=(2, len(dense.X))) @ dense.X
    restricted = lf.lm_fit(dense.X @ np.linalg.svd(L)[2][2:].T, dense.y)
    nested = lf.anova(restricted, lf.lm_fit(dense.X, dense.y))
    assert_allclose(fit.linear_hypothesis([*L, L[0] - L[1]]), nested, rtol=1e-7)
    assert fit.linear_hypothesis(L, L @ dense.beta).loc[2, "F"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_verdict_does_not_depend_on_units(unit):
    fit = lf.lm("y ~ x + x2 + z + g", D.assign(x2=2 * unit * D.x), contrasts="indicator")
    functions = [{"x": 1, "x2": 2 * unit}, {"z": 1}, {"x": 1, "x2": 2.001 * unit}, {"x2": unit}, {"z": 1e6, "ga": 1}]
    assert fit.is_estimable(functions).tolist() == [True, True, False, False, False]


@pytest.mark.parametrize("contrasts", ["treatment", "indicator"])
def test_a_column_of_zeros_needs_an_exact_zero(contrasts):
    fit = lf.lm("y ~ g*h", D.drop([7, 8, 9]), contrasts=contrasts)
    row = fit.model_matrix().iloc[0]
    assert fit.is_estimable([row, row + 1e-12 * (row.index == "gc:hv")]).tolist() == [True, False]
    assert any("gc:hv: empty cell (g = c, h = v)" in note for note in fit.summary().notes) or contrasts == "indicator"


def test_sum_conditions_with_an_empty_cell_and_with_nesting():
    coef = lf.lm("y ~ g*h", D.drop(6), contrasts="indicator").solution(constraints="sum").coef
    assert coef.index[coef.isna()].tolist() == ["gc:hu"]
    cells = coef.iloc[6:].to_numpy().reshape(2, 3)
    assert_allclose(
        [coef.iloc[1:4].sum(), coef.iloc[4:6].sum(), *np.nansum(cells, 0), *np.nansum(cells, 1)], 0, atol=1e-12
    )
    assert coef[["(Intercept)", "gc", "hv", "gc:hv"]].sum() == pytest.approx(15)
    nested = lf.lm("y ~ g/factor(u)", D, contrasts="indicator").solution(constraints="sum").coef.dropna()
    assert len(nested) == 1 + 3 + 6
    assert nested[["ga:factor(u)1", "ga:factor(u)2"]].sum() == pytest.approx(0, abs=1e-12)


def test_equivalent_judges_the_span():
    fit = lf.lm("y ~ g*h", D)
    for same in "y ~ 0 + g:h", "z ~ g/h", "y ~ interaction(h, g)":
        assert lf.equivalent(fit, lf.lm(same, D, contrasts="helmert"))
    assert lf.equivalent(fit, fit.model_matrix().to_numpy()[:, ::-1])
    assert not lf.equivalent(fit, lf.lm("y ~ g + h", D))
    assert not lf.equivalent(lf.lm("y ~ x", D), lf.lm("y ~ I(x + 1e-4 * z)", D))


def test_nesting_is_judged_by_space_and_allows_an_offset_inside_it():
    assert lf.anova(lf.lm("y ~ I(x + z)", D), lf.lm("y ~ z + x", D)).loc[2, "Df"] == 1
    table = lf.anova(lf.lm("y ~ offset(x)", D), lf.lm("y ~ x", D))
    assert table.loc[2, "F"] == pytest.approx(lf.lm("y ~ x", D).linear_hypothesis("x = 1").loc[2, "F"])


def test_projections_are_orthogonal_in_the_weights():
    frame = messy()
    fit = messy_fit(frame)
    table = fit.projections(". ~ x + offset(o)")
    parts = table[["reduced", "difference", "residual"]]
    squares = pd.Series(table.attrs["sums_of_squares"])
    assert_allclose(parts.T @ parts.mul(frame["w"][parts.index], axis=0), np.diag(squares[parts.columns]), atol=1e-8)
    assert_allclose(parts.sum(axis=1), (frame.y - frame.o)[parts.index])
    assert squares["residual"] == pytest.approx(fit.rss)


@pytest.mark.parametrize(("n", "noise"), [(10**6, 25), (10**6, 1), (10**6, 1e-3), (12, 1e-6), (1000, 1e-5)])
def test_r_squared_interval_for_many_rows_or_a_huge_noncentrality(n, noise):
    rng = np.random.default_rng(1)
    x = rng.normal(size=n)
    fit = lf.lm("y ~ x", {"x": x, "y": x + noise * rng.normal(size=n)})
    ends = np.array(fit.r_squared_interval())
    assert 0 < ends[0] < fit.r_squared < ends[1] < 1
    # With one slope, F is (Z + √λ)² over χ²/df, which can be averaged over χ² directly.
    scales = stats.chi2.ppf(stats.norm.cdf(z := np.linspace(-6, 6, 4001)), n - 2) / (n - 2)
    for ncp, chance in zip(n * ends / (1 - ends), (0.975, 0.025), strict=True):
        below = stats.norm.cdf(np.sqrt(fit.summary().f_statistic * scales) - ncp**0.5)
        assert np.average(below, weights=stats.norm.pdf(z)) == pytest.approx(chance, abs=1e-3)


def test_simulation_confirms_coverage_and_power():
    frame, draws = messy(n=40).dropna().query("w > 0"), 3000
    fit = messy_fit(frame, "y ~ x + x2 + g")
    responses = fit.simulate(draws, seed=3)
    assert responses.equals(fit.simulate(draws, seed=3))
    L, truth = "gd - gc = 0", fit.estimate("gd - gc")["Estimate"].item()
    assert_allclose((responses.var(axis=1) * frame["w"]).mean(), fit.sigma**2, rtol=0.02)
    many = lf.lm_fit(fit.model_matrix(), responses.iloc[:, :800], weights=frame["w"])
    members = [many[name] for name in many]
    tables = pd.concat([member.estimate(L) for member in members])
    sigmas = np.array([member.sigma_interval() for member in members])
    assert ((tables["lwr"] < truth) & (truth < tables["upr"])).mean() == pytest.approx(0.95, abs=0.025)
    assert ((sigmas[:, 0] < fit.sigma) & (fit.sigma < sigmas[:, 1])).mean() == pytest.approx(0.95, abs=0.025)
    power = fit.power(L, beta=fit.coef, sigma=fit.sigma).power
    assert (tables["Pr(>|t|)"] < 0.05).mean() == pytest.approx(power, abs=3 * (power * (1 - power) / 800) ** 0.5)
