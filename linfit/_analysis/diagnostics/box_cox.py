"""The likelihood of each power λ in the model (y^λ - 1) / λ = Xβ + error.

Every such response is a smooth function of log y, and so is a sum of a few Chebyshev polynomials in it, up to rounding.
One regression of those polynomials therefore gives the residual sum of squares of every power in a range.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from linfit._analysis.diagnostics.auxiliary import constant_column, regressed
from linfit._design.coded_rows import CodedRows
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._inference.estimates import require_classical
from linfit._linalg.arrays import Array

# Powers are sought up to the first size, and further only if the interval is not within it.
_FIRST_POWER, _LAST_POWER = 3.0, 100.0
# The same for a power times half the range of log y, which decides how many polynomials are needed.
_FIRST_GROWTH, _LAST_GROWTH = 8.0, 64.0
# Polynomials whose coefficients are under this share of the first's are left out, as the regression rounds by as much.
_NEGLIGIBLE = 1e-13
# A smaller range of log y is rounding error. So is a smaller residual of polynomials that lie between -1 and 1.
_NO_RANGE, _NO_RESIDUAL = 1e-12, 1e-11
# The search for the likeliest power ends within this, which is finer than a flat maximum can be told.
_FOUND = 1e-10
_GRID = 121


class _Logs(NamedTuple):
    """Of log y, over the rows of positive weight."""

    low: float
    high: float
    total: float

    def merged(self, other: _Logs) -> _Logs:
        return _Logs(min(self.low, other.low), max(self.high, other.high), self.total + other.total)


@dataclass(frozen=True, eq=False)
class Profile:
    """The log-likelihood as a function of the power, for powers up to `reach` in size."""

    reach: float
    nodes: Array  # Values of log y, less its mean.
    mean_log: float
    # Turns a function's values at the nodes into rows whose squares add up to its residual sum of squares.
    residuals: Array
    of_offset: Array  # Such rows for the offset,
    of_constant: Array  # and for a constant. Either may be zero.
    nobs: int
    log_weights: float

    def __call__(self, powers: Array) -> Array:
        """With m the geometric mean, (y^λ - 1) / λ is m^λ times ((y/m)^λ - 1) / λ + (1 - m^-λ) / λ.

        The factor m^λ cancels against the Jacobian of the transformation.
        """
        powers = np.asarray(powers, float)[..., None]
        rows = (self.nodes * scipy.special.exprel(powers * self.nodes)) @ self.residuals.T
        if self.of_constant.any():
            rows += self.mean_log * scipy.special.exprel(-powers * self.mean_log) * self.of_constant
        if self.of_offset.any():
            rows -= np.exp(-powers * self.mean_log) * self.of_offset
        log_variance = np.log((rows**2).sum(axis=-1) / self.nobs)
        found = (self.log_weights - self.nobs * (math.log(2 * math.pi) + 1 + log_variance + 2 * self.mean_log)) / 2
        return np.asarray(np.where(np.isnan(found), -np.inf, found))

    def at(self, power: float) -> float:
        return float(self(np.array(power)))


def _responses(fit: Fit, rows: CodedRows) -> Array:
    assert rows.frame.response is not None
    return np.asarray(rows.frame.response.columns[fit.response], float)


def _logs(fit: Fit) -> _Logs:
    def of(rows: CodedRows) -> _Logs:
        values, used = _responses(fit, rows), rows.frame.used
        if (wrong := values <= 0 if used is None else (values <= 0) & used).any():
            raise DataError(
                f"boxcox needs a positive response, but {fit.response_text!r} is {values[wrong][0]:g} in "
                f"{rows.frame.first_row(wrong)}. Add a constant to it, as in I(y + 1)."
            )
        logs = np.log(values if used is None else values[used])
        return _Logs(logs.min(initial=np.inf), logs.max(initial=-np.inf), logs.sum())

    return fit.rows.reduce(of, _Logs.merged)


def _profile(fit: Fit, logs: _Logs, reach: float) -> Profile:
    middle, half = (logs.high + logs.low) / 2, (logs.high - logs.low) / 2
    # The Chebyshev coefficients of exp(a·s) are the Bessel functions I_k(a).
    sizes = scipy.special.ive(np.arange(1, 200), reach * half)
    degree = int(np.count_nonzero(sizes > _NEGLIGIBLE * sizes[0]))
    first = int(constant_column(fit) is not None)  # The polynomial of degree 0 leaves no residual then.
    has_offset = bool(fit.design.formula.offsets) or fit.design.spec.offset is not None

    def polynomials(rows: CodedRows) -> Array:
        # A row of weight zero may have any response.
        scaled = np.nan_to_num((np.log(rows.frame.kept(_responses(fit, rows))) - middle) / half).clip(-1, 1)
        columns = chebyshev.chebvander(scaled, degree).T[first:]
        return columns if rows.frame.offset is None else np.vstack([columns, rows.frame.kept(rows.frame.offset)])

    count = degree + 1 - first
    residuals = regressed(fit, polynomials, count + has_offset).residuals
    nodes, mean_log, nothing = chebyshev.chebpts1(degree + 1), logs.total / fit.nobs, np.zeros(len(residuals))
    interpolation = np.linalg.inv(chebyshev.chebvander(nodes, degree))[first:]
    return Profile(
        reach,
        middle - mean_log + half * nodes,
        mean_log,
        residuals[:, :count] @ interpolation,
        residuals[:, count] if has_offset else nothing,
        nothing if first else residuals[:, 0],
        fit.nobs,
        fit.survey.log_weights,
    )


def _best(profile: Profile, drop: float) -> tuple[float, tuple[float, float]]:
    """The likeliest power, and the outermost ones within `drop` of it. An end past the profile's reach is infinite."""
    grid = np.linspace(-profile.reach, profile.reach, _GRID)
    values = profile(grid)
    top = int(values.argmax())
    around = grid[max(top - 1, 0)], grid[min(top + 1, _GRID - 1)]
    found = scipy.optimize.minimize_scalar(lambda power: -profile.at(power), bounds=around, options={"xatol": _FOUND})
    estimate, floor = float(found.x), -float(found.fun) - drop
    inside = np.append(grid[values > floor], estimate)

    def limit(last: float, beyond: Array, side: int) -> float:
        if not len(beyond) or values[0 if side < 0 else -1] > floor:
            return side * math.inf
        nearest = beyond[-1 if side < 0 else 0]
        return float(scipy.optimize.brentq(lambda power: max(profile.at(power) - floor, -drop), last, nearest))

    low, high = inside.min(), inside.max()
    return estimate, (limit(low, grid[grid < low], -1), limit(high, grid[grid > high], 1))


def likeliest_power(fit: Fit, level: float) -> tuple[Profile, float, tuple[float, float]]:
    """The profile, its highest point, and the likelihood-ratio interval."""
    require_classical(fit, "boxcox")
    logs = _logs(fit)
    if not fit.df_residual or not logs.high - logs.low > _NO_RANGE:
        cause = "the response is constant" if fit.df_residual else "there are no residual degrees of freedom"
        raise LinfitError(f"{cause}, so every power fits perfectly")
    half, drop = (logs.high - logs.low) / 2, float(scipy.special.chdtri(1, 1 - level)) / 2
    reach, furthest = min(_FIRST_POWER, _FIRST_GROWTH / half), min(_LAST_POWER, _LAST_GROWTH / half)
    while True:
        profile = _profile(fit, logs, reach)
        if not np.abs(profile.residuals).max() > _NO_RESIDUAL:
            raise LinfitError("the fit is perfect for every power")
        estimate, interval = _best(profile, drop)
        if np.isfinite(interval).all() or reach == furthest:
            return profile, estimate, interval
        reach = min(4 * reach, furthest)
