"""Distributions that scipy lacks, or computes too slowly or not everywhere."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from linfit._linalg.arrays import TINY, Array, quiet

# Where the normal tails below are tabulated. Beyond the last point they underflow.
_POINTS = np.concatenate([np.arange(0, 12, 0.04), np.arange(12, 37.5, 0.25)])
# To bound memory: how many statistics are integrated at once, and how many directions are sampled at once.
_AT_ONCE, _DIRECTIONS = 512, 2048
_BINS = 1024
# A critical value is found once the log of its tail is this near, which is about the accuracy of the integrals.
_FOUND = 1e-10
# Correlations this near to those of one factor differ by rounding. Loadings are iterated until only that moves them.
_ONE_FACTOR, _SETTLED = 1e-9, 1e-15
# A loading near 1 would make a step in the integrand. Sampling makes up for this limit.
_LARGEST_LOADING = 0.98
# Degrees of freedom, and loadings, that agree to this many decimals are computed once.
_DF_DECIMALS, _LOADING_DECIMALS = 9, 13
# Uniform samples are kept this far from 0 and 1, whose normal quantiles are infinite.
_EDGE = 1e-12
# With more statistics than this, and correlations this near to those of one factor, a thinner sample is enough.
_MANY, _NEAR = 100, 0.1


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


@dataclass(frozen=True, eq=False)
class LargestT:
    """The largest of `count` t statistics that share a denominator s, where s² is χ²/df; or of their sizes."""

    points: Array
    log_tail: Callable[[Array], Array]  # log P(the largest numerator > w), for w within the points.
    count: int
    sides: int = 2
    # What sampling adds to that: the largest statistic for a unit radius along some directions, with signed weights.
    reaches: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, points: Array, normal_tail: Array, count: int, sides: int = 2) -> LargestT:
        return cls(points, scipy.interpolate.make_interp_spline(points, np.log(normal_tail), k=7), count, sides)

    @quiet
    def tail(self, t: Array, df: Any) -> Array:
        """P(the largest exceeds t). `df` is one number, or one for each t."""
        df = np.broadcast_to(df, t.shape).astype(float)
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(t), _AT_ONCE))
        found = np.concatenate(
            [self._integrated(t[part], df[part]) + self._sampled(t[part], df[part]) for part in parts]
        )
        single = self.sides * scipy.special.stdtr(df, -t)
        return np.asarray(found.clip(single, np.minimum(self.count * single, 1)))

    def _integrated(self, t: Array, df: Array) -> Array:
        """The mean of the normal tail at t·s, by the trapezoid rule in log s."""
        steps = np.linspace(0, 1, 512 if df.min() < 30 else 128)

        def density(t: Array, df: Array) -> tuple[Array, Array]:
            """A row of log s for each t, and the log of the weight of each."""
            right = np.log1p(80 / df + 13 / df**0.5) / 2
            # A large statistic is reached mostly by a small s.
            left = -np.log1p(np.minimum(t**2, 1 / TINY) / df) / 2 - 36 / df - 6.5 / df**0.5
            logs = left[:, None] + (right - left)[:, None] * steps
            return logs, df[:, None] * (logs - np.expm1(2 * logs) / 2) + np.log(right - left)[:, None]

        logs, log_weights = density(t, df)
        w = t[:, None] * np.exp(logs)
        log_tails = np.where(w > self.points[-1], -np.inf, self.log_tail(w.clip(self.points[0], self.points[-1])))
        distinct, which = np.unique(df, return_inverse=True)
        whole = np.exp(density(np.zeros(len(distinct)), distinct)[1]).sum(axis=1)
        return np.asarray(np.exp(log_weights + log_tails).sum(axis=1) / whole[which])

    def _sampled(self, t: Array, df: Array) -> Array | float:
        """Along a direction, the largest is its reach times the radius, whose square has an F distribution."""
        if self.reaches is None:
            return 0.0
        radius = t[:, None] / self.reaches
        beyond = scipy.special.fdtrc(self.count, df[:, None], radius.clip(0) ** 2 / self.count)
        return np.asarray(np.where(self.reaches > 0, beyond, 1 - beyond) @ self.weights)

    @quiet
    def critical(self, alpha: float, df: Array) -> Array:
        """The t that the largest exceeds with the chance `alpha`, for each df."""
        distinct, which = np.unique(df.round(_DF_DECIMALS), return_inverse=True)

        def attempt(log_single: Array) -> tuple[Array, Array]:
            t = -scipy.special.stdtrit(distinct, np.exp(log_single) / self.sides)
            return t, np.log(self.tail(t, distinct) / alpha)

        # The secant method, in the log of one statistic's tail. In that, the log of the largest's is nearly linear.
        low, high = math.log(alpha / self.count), math.log(alpha)
        before = np.full(len(distinct), low)
        miss_before = attempt(before)[1]
        current = (before - miss_before).clip(low, high)
        for _ in range(30):
            t, miss = attempt(current)
            moving = (np.abs(miss) > _FOUND) & (miss != miss_before)
            if not moving.any():
                break
            step = np.where(moving, miss * (current - before) / (miss - miss_before), 0)
            before, miss_before, current = current, miss, (current - step).clip(low, high)
        return np.asarray(t[which])


@lru_cache(maxsize=32)
@quiet
def tukey(means: int) -> LargestT:
    """For all pairs of `means` independent means."""
    ranges = _POINTS[:, None] * math.sqrt(2)
    lowest = np.linspace(-9, 9, 181) - ranges / 2
    above, beyond = scipy.special.ndtr(-lowest), scipy.special.ndtr(-lowest - ranges)
    # The lowest mean is here, and not all of the others are within the range of it.
    chance = above ** (means - 1) * -np.expm1((means - 1) * np.log1p(-beyond / above))
    tail = means * 0.1 * (np.exp(-(lowest**2) / 2) * chance).sum(axis=1) / math.sqrt(2 * math.pi)
    return LargestT.of(_POINTS, tail, means * (means - 1) // 2)


@quiet
def dunnett(correlation: Array, sides: int = 2) -> LargestT:
    """For a multivariate t with this correlation.

    It is a double integral when one common factor explains the correlation, as it does for independent means. Any
    remainder is added by quasi-Monte Carlo, on a fixed sequence.
    """
    correlation = _semidefinite(correlation)
    loadings = _loadings(correlation)
    fitted = np.outer(loadings, loadings)
    np.fill_diagonal(fitted, 1)
    exact = np.abs(fitted - correlation).max() <= _ONE_FACTOR
    if not exact and len(loadings) > _MANY:  # There is a remainder in any case, and each distinct loading takes time.
        loadings = (loadings * 200).round() / 200
        fitted = np.outer(loadings, loadings)
        np.fill_diagonal(fitted, 1)
    points = _POINTS[::2] if sides == 2 else np.concatenate([np.arange(-8.96, -0.04, 0.08), _POINTS[::2]])
    found = LargestT.of(points, _one_factor_tail(loadings, points, sides), len(loadings), sides)
    if exact:
        return found
    reaches, weights = _remainder(correlation, fitted, sides)
    return replace(found, reaches=reaches, weights=weights)


def _semidefinite(correlation: Array) -> Array:
    """Without any directions of negative variance, which clusters in two ways can give and no distribution has."""
    values, vectors = np.linalg.eigh(correlation)
    if values[0] >= 0:
        return correlation
    covariance = vectors * values.clip(0) @ vectors.T
    scales = np.sqrt(covariance.diagonal())
    return np.asarray(covariance / np.outer(scales, scales))


def _one_factor_tail(loadings: Array, points: Array, sides: int) -> Array:
    """P(the largest of λᵢ·z + √(1 - λᵢ²)·eᵢ exceeds each point). Given the common factor z, they are independent."""
    rounded = (np.abs(loadings) if sides == 2 else loadings).round(_LOADING_DECIMALS)
    distinct, counts = np.unique(rounded, return_counts=True)
    # With two sides, z and -z are alike.
    steps = np.linspace(0, 1, 241) if sides == 2 else np.linspace(-1, 1, 481)
    factor = steps * (np.abs(points)[:, None] * np.abs(distinct).max() + 9)
    log_inside = np.zeros(factor.shape)
    for loading, count in zip(distinct, counts, strict=True):
        outside = sum(
            scipy.special.ndtr((sign * loading * factor - points[:, None]) / (1 - loading**2) ** 0.5)
            for sign in (1, -1)[:sides]
        )
        log_inside += count * np.log1p(-np.minimum(outside, 1))
    heights = np.exp(-(factor**2) / 2) * -np.expm1(log_inside) / math.sqrt(2 * math.pi)
    return np.asarray(sides * (heights.sum(axis=1) - heights[:, 0] / 2) * (factor[:, 1] - factor[:, 0]))


def _loadings(correlation: Array) -> Array:
    """λ with correlation[i, j] near λᵢλⱼ, by alternating least squares."""
    between = correlation - np.eye(len(correlation))
    values, vectors = np.linalg.eigh(between)
    loadings = vectors[:, -1] * max(values[-1], 0) ** 0.5
    for _ in range(200):
        best = between @ loadings / np.maximum(loadings @ loadings - loadings**2, TINY)
        before, loadings = loadings, ((loadings + best) / 2).clip(-_LARGEST_LOADING, _LARGEST_LOADING)
        if np.abs(loadings - before).max() < _SETTLED:
            break
    return np.asarray(loadings)


def _remainder(first: Array, second: Array, sides: int) -> tuple[Array, Array]:
    """The histogram of the largest statistic on the unit sphere under one correlation, less that under another."""
    size, roots = len(first), []
    for correlation in first, second:
        values, vectors = np.linalg.eigh(correlation)
        roots.append(vectors * values.clip(0) ** 0.5 @ vectors.T)
    # Bin i stands for the reach (i - _BINS - 0.5) / _BINS, which is never zero. A reach is shared by the two nearest.
    weights, sequence = np.zeros(2 * _BINS + 2), scipy.stats.qmc.Sobol(size, seed=0)
    count = 1 << (14 if size > _MANY and np.abs(first - second).max() < _NEAR else 16)
    for _ in range(count // _DIRECTIONS):
        normal = scipy.special.ndtri(sequence.random(_DIRECTIONS).clip(_EDGE, 1 - _EDGE))
        radii = np.linalg.norm(normal, axis=1)
        for sign, root in zip((1, -1), roots, strict=True):
            statistics = root @ normal.T
            largest = (np.abs(statistics) if sides == 2 else statistics).max(axis=0)
            position = (largest / radii + 1) * _BINS + 0.5
            lower, upper_share = position.astype(int), position % 1
            weights += sign * np.bincount(lower, 1 - upper_share, len(weights))
            weights += sign * np.bincount(lower + 1, upper_share, len(weights))
    used = np.flatnonzero(weights)
    return (used - _BINS - 0.5) / _BINS, weights[used] / count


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
