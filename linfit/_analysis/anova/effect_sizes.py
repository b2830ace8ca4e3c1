"""How much of the variation each term accounts for."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import check_between
from linfit._inference.distributions import noncentral_f
from linfit._linalg.arrays import EPS, TINY, Array

# An F past this has residuals that are only rounding error.
_PERFECT = 1e30
# The search for a limit ends within this share, which is the accuracy of the distribution function.
_FOUND = 1e-13


class Sums(NamedTuple):
    """What effect sizes are made of, with an entry for each term. Editing a table does not change its sums."""

    labels: Any  # A list or an Index.
    squares: Array
    df: Array
    error_squares: Array
    error_df: Array
    nobs: Array  # The observations behind each test.
    total: Any  # The sum of squares about the mean or, with no intercept, about zero.

    @property
    def f(self) -> Array:
        return np.asarray(self.squares / self.df / (self.error_squares / self.error_df))


def share_interval(f: float, df: tuple[int, int], count: int, level: float) -> tuple[float, float]:
    """A confidence interval for λ / (λ + count), where λ is the non-centrality of an F test."""
    if not f < _PERFECT or not df[1]:
        return (math.nan, math.nan) if math.isnan(f) else (1.0, 1.0)

    # The root of df·F is roughly normal about the root of λ. On those scales the search is nearly linear, and short.
    centre, spread = math.sqrt(df[0] * f), math.sqrt(1 + df[0] * f / (2 * df[1]))

    @cache
    def score(root: float) -> float:
        return float(scipy.special.ndtri(min(max(noncentral_f(f, *df, root * root), TINY), 1 - EPS / 2)))

    def end(chance: float) -> float:
        wanted = float(scipy.special.ndtri(chance))
        if score(0.0) <= wanted:
            return 0.0
        low, high = max(centre - 3 * spread, 0.0), centre + 3 * spread
        while score(high) > wanted:
            low, high = high, 2 * high
        low = low if score(low) >= wanted else 0.0
        ncp = scipy.optimize.brentq(lambda root: score(root) - wanted, low, high, rtol=_FOUND) ** 2
        return float(ncp / (ncp + count))

    return end((1 + level) / 2), end((1 - level) / 2)


def _partial_omega(sums: Sums, subjects: Array | None) -> Array:
    """(SS − df·MSE) / (SS + RSS + what the `subjects` add). Without strata, that is df(F − 1) / (df(F − 1) + n)."""
    mean_error = sums.error_squares / sums.error_df
    effect = sums.squares - sums.df * mean_error
    whole = effect + sums.nobs * mean_error if subjects is None else sums.squares + sums.error_squares + subjects
    return np.asarray(np.where(sums.df > 0, effect / whole, np.nan))


def sizes_table(sums: Sums, level: float, generalized: Array | None = None, subjects: Array | None = None) -> Table:
    """`generalized` η² and the variation among `subjects` are for an experiment with error strata."""
    check_between("level", level)
    f = sums.f
    tests = zip(f.tolist(), sums.df.tolist(), sums.error_df.tolist(), strict=True)
    # Smithson's interval: it counts only the observations that the other terms leave, as partial η² does.
    limits = np.reshape([share_interval(own, (df, error), df + error + 1, level) for own, df, error in tests], (-1, 2))
    sizes = {
        "Partial eta^2": sums.squares / (sums.squares + sums.error_squares),
        "Partial omega^2": _partial_omega(sums, subjects),
        "lower.CL": limits[:, 0],
        "upper.CL": limits[:, 1],
        "eta^2": sums.squares / sums.total,
    }
    if generalized is not None:
        sizes["Generalized eta^2"] = generalized
    notes = (f"The limits are for partial eta^2. Confidence level used: {level:g}",)
    return Table.of(sizes, sums.labels.copy(), Style("shares", notes=notes))
