"""Against exact arithmetic, and each reducer against the other."""

from unittest import mock

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._fitting import fit as fitting, reduce


def conditioned(condition, n=40, p=5, seed=0):
    rng = np.random.default_rng(seed)
    left, right = np.linalg.qr(rng.normal(size=(n, p)))[0], np.linalg.qr(rng.normal(size=(p, p)))[0]
    X = left * np.geomspace(1, 1 / condition, p) @ right * n**0.5
    return pd.DataFrame(X).add_prefix("x").assign(y=X @ rng.normal(size=p) + rng.normal(size=n))


def exact(fit, y):
    with mpmath.workdps(90):
        X, y = mpmath.matrix(fit.model_matrix().to_numpy().tolist()), mpmath.matrix(y.tolist())
        inverse = (X.T * X) ** -1
        beta = inverse * (X.T * y)
        sigma = mpmath.norm(y - X * beta) / mpmath.sqrt(X.rows - X.cols)
        return (
            [float(b) for b in beta],
            [float(sigma * mpmath.sqrt(inverse[j, j])) for j in range(X.cols)],
            float(sigma),
        )


def by_route(route, formula, frame, **options):
    def householder(fit_rows, gram):
        return reduce.by_householder(fit_rows)

    with mock.patch.object(reduce, "SMALL", 0):
        if route == "fast":
            return lf.lm(formula, frame, **options)
        with mock.patch.object(fitting, "by_cross_products", householder):
            return lf.lm(formula, frame, **options)


@pytest.mark.parametrize("exponent", range(13))
@pytest.mark.parametrize("units", ["plain", "mixed"])
def test_small_fits_keep_thirteen_digits_or_twice_what_rounding_the_data_would(exponent, units):
    frame = conditioned(10.0**exponent, seed=exponent)
    if units == "mixed":
        frame *= [1e-9, 1e7, 1, 1e12, 3, 1e-4]
    fit = lf.lm("y ~ .", frame, tol=1e-14)
    coef, se, sigma = exact(fit, frame.y)
    # Refinement ends where the rounding of the coefficients themselves hides the rest: at (eps × condition)².
    assert (np.abs(fit.coef - coef) <= max(2e-13, (2e-16 * 10.0**exponent) ** 2) * np.maximum(np.abs(coef), se)).all()
    assert_allclose(fit.se, se, rtol=1e-13)
    assert fit.sigma == pytest.approx(sigma, rel=1e-13)


@pytest.mark.parametrize("route", ["small", "fast", "householder"])
@pytest.mark.parametrize("mean", [1e3, 1e9, 1e12])
def test_large_means_cost_no_digits(route, mean):
    frame = conditioned(10, n=200) + mean
    fit = lf.lm("y ~ .", frame) if route == "small" else by_route(route, "y ~ .", frame)
    coef, se, sigma = exact(fit, frame.y)
    assert_allclose([*fit.coef, *fit.se, fit.sigma], [*coef, *se, sigma], rtol=1e-12)


@pytest.mark.parametrize("condition", [1, 30, 100, 140, 200, 300, 1e3, 1e5, 1e7, 1e9, 1e12])
def test_the_fast_route_keeps_eleven_digits_or_as_many_as_householder(condition):
    frame = conditioned(condition, n=500)
    fit = by_route("fast", "y ~ .", frame, tol=1e-14)
    coef, se, sigma = exact(fit, frame.y)
    bound = max(1e-11, 2e-16 * condition)
    assert (np.abs(fit.coef - coef) <= max(min(bound, 1e-10), bound**2) * np.maximum(np.abs(coef), se)).all()
    assert_allclose(fit.se, se, rtol=bound)
    assert fit.sigma == pytest.approx(sigma, rel=1e-11)


@pytest.mark.parametrize("gap", [0, 1e-16, 1e-13, 1e-10, 1e-8, 0.99e-7, 1.01e-7, 1e-6, 1e-5, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_the_routes_agree_on_the_rank_at_the_threshold(gap, seed):
    frame = conditioned(10.0**seed, n=20000, seed=seed)
    combination = frame.x0 - 2 * frame.x1
    direction = lf.lm("y ~ .", frame).residuals
    frame["near"] = combination + gap * np.linalg.norm(combination) * direction / np.linalg.norm(direction)
    frame["y"] += np.random.default_rng(9).normal(size=len(frame))
    fast, slow = (by_route(route, "y ~ x0 + x1 + near + x2 + x3", frame) for route in ("fast", "householder"))
    assert fast.aliased.tolist() == slow.aliased.tolist() == [False, False, False, gap < 1e-7, False, False]
    assert_allclose(fast.fitted, slow.fitted, atol=1e-7)
    assert_allclose(fast.se, slow.se, rtol=1e-8)


def with_levels(levels, n=6000, rare=False):
    rng = np.random.default_rng(levels)
    frame = pd.DataFrame({"g": rng.integers(rare, levels, n), "h": rng.integers(7, size=n), "x": rng.normal(50, 3, n)})
    frame.loc[0, "g"] = 0
    frame["parent"], frame["w"] = (
        frame.g // 10,
        rng.choice([0.1, 0.3], n) * np.where(frame.g == 0, 0.01 if rare else 1, 1),
    )
    frame["y"] = frame.x + frame.g / 50 + rng.normal(size=n)
    return frame.astype(dict.fromkeys(["g", "h", "parent"], "category"))


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("contrasts", ["treatment", "sum"])
@pytest.mark.parametrize(
    "formula", ["y ~ x + g", "y ~ g + h*x", "y ~ parent + g + x", "y ~ g*x", "y ~ parent*h", "y ~ 0 + g + x"]
)
def test_the_routes_agree_on_factors_of_many_levels(formula, contrasts, rare):
    frame = with_levels(80, rare=rare)
    fast, slow = (
        by_route(route, formula, frame, weights="w", contrasts=contrasts) for route in ("fast", "householder")
    )
    assert fast.aliased.equals(slow.aliased)
    assert ((fast.coef - slow.coef).abs().dropna() <= 1e-10 * np.fmax(slow.coef.abs(), slow.se).dropna()).all()
    assert_allclose(fast.se, slow.se, rtol=1e-11)
    assert_allclose(fast.anova()["Sum Sq"], slow.anova()["Sum Sq"], rtol=1e-10)
    assert_allclose(fast.glance(), slow.glance(), rtol=1e-9)
    assert_allclose(fast.hatvalues(), slow.hatvalues(), rtol=1e-9)


@pytest.mark.parametrize("rare", [False, True])
def test_a_factor_of_many_levels_needs_no_dense_triangle(rare):
    fit = lf.lm("y ~ x + g + h", with_levels(500, rare=rare), weights="w")
    assert fit.summary().coefficients.notna().all(axis=None)
    assert fit._fit.solution.factor.matrix.shape == (8, 9)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_long_sums_keep_their_digits(order):
    groups = np.repeat(np.arange(9), 20002)
    frame = pd.DataFrame({"g": groups, "y": 1.4 + 0.1 * (groups % 3) + np.resize([-0.1, 0.1], len(groups))})
    table = lf.lm("y ~ C(g)", frame if order == "sorted" else frame.sample(frac=1, random_state=0)).anova()
    with mpmath.workdps(50):
        cells = [[mpmath.mpf(value) for value in frame.y[frame.g == j].unique()] for j in range(9)]
        means = [sum(cell) / 2 for cell in cells]
        between = 20002 * sum((mean - sum(means) / 9) ** 2 for mean in means)
        within = 20002 * sum((cell[0] - mean) ** 2 for cell, mean in zip(cells, means, strict=True))
    assert_allclose(table["Sum Sq"], [float(between), float(within)], rtol=1e-14)


def test_a_nearly_perfect_fit_keeps_its_sigma():
    frame = conditioned(3, n=300)
    frame["y"] = frame.x0 - frame.x1 + 1e-9 * frame.y
    for fit, tolerance in (lf.lm("y ~ .", frame), 1e-13), (by_route("fast", "y ~ .", frame), 1e-7):
        assert fit.sigma == pytest.approx(exact(fit, frame.y)[2], rel=tolerance)


@pytest.mark.parametrize("route", ["fast", "householder"])
def test_a_standard_error_is_not_spoilt_by_ill_conditioned_columns_elsewhere(route):
    frame = with_levels(70, n=400)
    frame["t"] = 1.7e9 + 100 * np.random.default_rng(0).normal(size=400)
    first, last = (
        by_route(route, formula, frame) for formula in ("y ~ x + parent + g:t", "y ~ parent + g:t + x:I(1 + 0*x)")
    )
    # The last column's standard error is one division, and needs no inverse.
    assert first.se["x"] == pytest.approx(last.se.iloc[-1], rel=1e-7)
