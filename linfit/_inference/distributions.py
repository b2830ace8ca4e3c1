"""Distributions that scipy lacks, or computes too slowly or not everywhere."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from linfit._linalg.arrays import Array, quiet

# Where the normal tails below are tabulated. Beyond the last point they underflow.
_POINTS = np.concatenate([np.arange(0, 12, 0.04), np.arange(12, 37.5, 0.25)])


def noncentral_f(f: float, numerator: int, denominator: int, ncp: float, upper: bool = False) -> float:
    """P(F ≤ f), or P(F > f): a Poisson mixture of beta distributions, for any non-centrality."""
    mean = ncp / 2
    if mean < 1000:
        counts = np.arange(int(mean + 12 * mean**0.5) + 40.0)
        log_weights = scipy.special.xlogy(counts, mean) - scipy.special.gammaln(counts + 1)
    else:
        # The terms are smooth over a standard deviation, so a coarser sum is as exact. The weights are Stirling's.
        gaps = np.linspace(-10, 10, 81) / mean**0.5
        counts = mean * (1 + gaps)
        deviance = gaps**2 * np.polynomial.polynomial.polyval(-gaps, 1 / (np.arange(1, 41) * np.arange(2, 42)))
        log_weights = -mean * deviance - np.log(counts) / 2 - 1 / (12 * counts) + 1 / (360 * counts) / counts / counts
    weights = np.exp(log_weights - log_weights.max())
    a, b, odds = numerator / 2 + counts, denominator / 2, numerator * f / denominator
    # Each form is given the smaller of x and 1 - x, which has all its digits.
    if odds < 1:
        tails = (scipy.special.betaincc if upper else scipy.special.betainc)(a, b, odds / (1 + odds))
    else:
        tails = (scipy.special.betainc if upper else scipy.special.betaincc)(b, a, 1 / (1 + odds))
    return float(weights @ tails / weights.sum())


def _studentized(normal_tail: Array, points: Array, statistics: Array, df: float) -> Array:
    """P(W / s > statistic), where s² is χ²/df, from P(W > w) at `points`. The trapezoid rule in log s."""
    log_tail = scipy.interpolate.make_interp_spline(points, np.log(normal_tail), k=7)
    steps = np.linspace(0, 1, 512 if df < 30 else 128)
    right, reach = math.log1p(80 / df + 13 / df**0.5) / 2, 36 / df + 6.5 / df**0.5

    def integral(statistics: Array, tail: Callable[[Array], Array | float]) -> Array:
        # A large statistic is reached mostly by a small s.
        left = -np.log1p(np.minimum(statistics**2, 1e300) / df)[:, None] / 2 - reach
        logs = left + (right - left) * steps
        density = df * (logs - np.expm1(2 * logs) / 2)
        return np.asarray(np.exp(density + tail(statistics[:, None] * np.exp(logs))).sum(axis=1) * (right - left[:, 0]))

    def tail(w: Array) -> Array:
        return np.where(w > points[-1], -np.inf, log_tail(np.minimum(w, points[-1])))

    parts = [integral(part, tail) for part in np.array_split(statistics, len(statistics) // 2000 + 1)]
    return np.asarray(np.minimum(np.concatenate(parts) / integral(np.zeros(1), lambda w: 0.0), 1))


@quiet
def tukey_tail(t: Array, means: int, df: float) -> Array:
    """P(the largest |t| among all pairs of `means` independent means exceeds t)."""
    ranges = _POINTS[:, None] * math.sqrt(2)
    lowest = np.linspace(-9, 9, 181) - ranges / 2
    above, beyond = scipy.special.ndtr(-lowest), scipy.special.ndtr(-lowest - ranges)
    # The lowest mean is here, and not all of the others are within the range of it.
    chance = above ** (means - 1) * -np.expm1((means - 1) * np.log1p(-beyond / above))
    tail = means * 0.1 * (np.exp(-(lowest**2) / 2) * chance).sum(axis=1) / math.sqrt(2 * math.pi)
    return _studentized(tail, _POINTS, t, df)


@quiet
def dunnett_tail(t: Array, correlation: Array, df: float) -> Array:
    """P(the largest |T| exceeds t), for a multivariate t with this correlation.

    It is a double integral when one common factor explains the correlation, as it does for independent means. Any
    remainder is added by quasi-Monte Carlo, on a fixed sequence.
    """
    loadings = _loadings(correlation)
    distinct, counts = np.unique(np.abs(loadings).round(13), return_counts=True)
    points = _POINTS[::2]
    factor = np.linspace(0, 1, 241) * (points[:, None] * distinct.max() + 9)
    log_inside = np.zeros(factor.shape)
    for loading, count in zip(distinct, counts, strict=True):
        outside = sum(
            scipy.special.ndtr((sign * loading * factor - points[:, None]) / (1 - loading**2) ** 0.5)
            for sign in (1, -1)
        )
        log_inside += count * np.log1p(-np.minimum(outside, 1))
    heights = np.exp(-(factor**2) / 2) * -np.expm1(log_inside)
    tail = (2 * heights.sum(axis=1) - heights[:, 0]) * factor[:, 1] / math.sqrt(2 * math.pi)
    found = _studentized(tail, points, t, df)
    fitted = np.outer(loadings, loadings)
    np.fill_diagonal(fitted, 1)
    if np.abs(fitted - correlation).max() > 1e-9:
        found = found + _tail_difference(t, correlation, fitted, df)
    single = 2 * scipy.special.stdtr(df, -t)
    return np.asarray(found.clip(single, np.minimum(len(correlation) * single, 1)))


def _loadings(correlation: Array) -> Array:
    """λ with correlation[i, j] near λᵢλⱼ, by alternating least squares."""
    between = correlation - np.eye(len(correlation))
    values, vectors = np.linalg.eigh(between)
    loadings = vectors[:, -1] * max(values[-1], 0) ** 0.5
    for _ in range(200):
        best = between @ loadings / np.maximum(loadings @ loadings - loadings**2, 1e-300)
        loadings = ((loadings + best) / 2).clip(-0.98, 0.98)
    return np.asarray(loadings)


def _tail_difference(t: Array, first: Array, second: Array, df: float) -> Array:
    """Along a direction, the largest |T| is a multiple of the radius, whose square has an F distribution."""
    size = len(first)
    normal = scipy.special.ndtri(scipy.stats.qmc.Sobol(size, seed=0).random_base2(16).clip(1e-12, 1 - 1e-12))
    directions = normal / np.linalg.norm(normal, axis=1, keepdims=True)
    bins, weights = 4096, np.zeros(4098)
    for sign, correlation in (1, first), (-1, second):
        values, vectors = np.linalg.eigh(correlation)
        position = np.abs(directions @ (vectors * values.clip(0) ** 0.5 @ vectors.T)).max(axis=1) * bins
        lower = position.astype(int)
        weights += sign * np.bincount(lower, 1 - position % 1, bins + 2) + sign * np.bincount(
            lower + 1, position % 1, bins + 2
        )
    used = np.flatnonzero(weights[1:]) + 1
    return np.asarray(
        scipy.special.fdtrc(size, df, (t[:, None] * bins / used) ** 2 / size) @ weights[used] / len(normal)
    )


def quadratic_form_below_zero(weights: Array) -> float:
    """P(Σ weightᵢ·χ²₁ < 0), by inverting the moment generating function along a line through its saddle point."""
    if weights.min() >= 0 or weights.max() <= 0:
        return float(weights.max() <= 0)
    if weights.sum() < 0:
        return 1 - quadratic_form_below_zero(-weights)
    lines = np.linspace(0.02, 0.98, 49) / (2 * weights.min())
    line = lines[(-np.log1p(-2 * np.outer(lines, weights)).sum(axis=1) / 2 - np.log(-lines)).argmin()]
    logs = np.arange(-32, 64, 0.05)
    s = line - 1j * line * np.exp(logs)
    heights = (np.exp(-np.log(1 - 2 * np.outer(s, weights)).sum(axis=1) / 2) * line / s).real * np.exp(logs)
    return float(heights.sum() * 0.05 / math.pi)
