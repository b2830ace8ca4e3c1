"""The long-run variance from a few slow cosines of the scores, as in Lazarus, Lewis, Stock and Watson (2018).

With J cosines in T periods, the j-th score is Σ wⱼ(t)·q·e over the rows, where wⱼ(t) = √(2/J)·cos(πj(t + ½)/T), q is
a row of Q and e its residual. For a function a, and under independent errors, the scores have the covariances

    Pⱼₗ = (d(j - l) + d(j + l)) / J - Zⱼ·Zₗ,    where    d(m) = a'·D(m)·a,    Zⱼ = √(2/J)·D(j)·a,

and D(m) = Σ cos(πm(t + ½)/T)·q·q'. So the moments D give each function's scale, tr P, and its degrees of freedom.
The constant, j = 0, has half the weight of the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.covariances.effective import Effective, directions
from linfit._inference.covariances.sandwich import Sandwich
from linfit._inference.covariances.satterthwaite import Sums, packed
from linfit._inference.leverage import has_basis
from linfit._linalg.arrays import Array, Matrix, as_dense, nonzero
from linfit._linalg.pooling import principal_axes
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened, stacked

# Past this many periods, neighbours are summed first, leaving at least so many sums for each cosine.
_EXACT_PERIODS, _SUMS_BY_COSINE = 1 << 14, 16
# The most values in the moments, and the most that are transformed for them: 64 MiB, and about a second.
_MOST_MOMENTS, _MOST_TRANSFORMED = 1 << 23, 1 << 26
# Added before rounding down, so that 1,000 periods do not give 39.99 cosines.
_NUDGE = 1e-9
# Columns are transformed about this many values at a time.
_SLAB = 1 << 22


def most_cosines(periods: int) -> int:
    """⌊0.4·n^(2/3)⌋."""
    return max(int(0.4 * periods ** (2 / 3) + _NUDGE), 1)


class WeightedRows(NamedTuple):
    """All the rows that have weight, each times the root of that."""

    basis: Whitened  # On the solution's effects.
    residuals: Array
    roots: Array
    absorbed_codes: list[Array]


class Series(NamedTuple):
    """Some rows, and their periods from 0. A period may have several rows, or none."""

    rows: Array | slice
    places: Array
    cosines: int  # J
    with_constant: bool = False  # One series' scores add up to zero, but one unit's among several do not.

    @property
    def top(self) -> int:
        """The last cosine's j."""
        return self.cosines - self.with_constant

    @property
    def weights(self) -> Array:
        """What the square of each cosine, from j = 0 to `top`, is multiplied by."""
        return np.append(self.with_constant / self.cosines, np.full(self.top, 2 / self.cosines))

    @property
    def length(self) -> int:
        """How many sums of rows are transformed."""
        periods = int(self.places.max()) + 1
        return min(periods, scipy.fft.next_fast_len(max(_EXACT_PERIODS, _SUMS_BY_COSINE * self.top), real=True))

    def summing(self, factors: Array, length: int) -> Matrix:
        """What sums the rows, each times its factor, in `length` equal stretches of time."""
        stretches, count = self.places * length // (self.places.max() + 1), len(self.places)
        return scipy.sparse.csc_array((factors, stretches, np.arange(count + 1)), (length, count))

    def moments(self, factors: Array, columns: Matrix, count: int) -> Array:
        """Σ cos(πm(t + ½)/T)·factor·row over the rows, for m from 0 to `count` - 1."""
        sums, found = self.summing(factors, self.length) @ columns, np.zeros((count, columns.shape[1]))
        for start in range(0, columns.shape[1], step := _SLAB // sums.shape[0] + 1):
            some = scipy.fft.dct(as_dense(sums[:, start : start + step]), axis=0)[:count] / 2
            found[: len(some), start : start + step] = some  # At m = T, the cosine is zero in every period.
        return found

    def of(self, columns: Whitened) -> Whitened:
        return columns if isinstance(self.rows, slice) else columns.take(self.rows)

    def scores(self, rows: WeightedRows) -> Whitened:
        basis, roots = self.of(rows.basis), np.sqrt(self.weights)[:, None]

        def projected(columns: Matrix) -> Array:
            return np.asarray(roots * self.moments(rows.residuals[self.rows], columns, self.top + 1))

        return Whitened(projected(basis.dense), None if basis.block is None else projected(basis.block))


@dataclass(frozen=True, eq=False)
class Rescaled(Sandwich):
    """Each variance is scaled so that it is unbiased if the errors are independent."""

    @property
    def _sums(self) -> Sums:
        assert isinstance(self.freedom, Sums)
        return self.freedom

    def _scales(self, functions: Whitened) -> Array:
        return np.asarray(functions.squares / nonzero(self._sums.mean_variances(functions.written_out()).clip(0)))

    def variances(self, functions: Whitened) -> Array:
        return np.asarray(super().variances(functions) * self._scales(functions))

    def matrix(self, functions: Whitened) -> Array:
        roots = np.sqrt(self._scales(functions))
        return np.asarray(super().matrix(functions) * np.outer(roots, roots))

    def wald(self, basis: Whitened, effects: Array) -> float:
        """With Ω for the mean of the covariance V, this takes Ω^(-1/2)·V·Ω^(-1/2)."""
        values, vectors = np.linalg.eigh(self._sums.mean(basis.written_out()))
        return super().wald(basis, vectors @ (np.sqrt(values.clip(0)) * (effects @ vectors)))


def by_cosines(fit: Fit, rows: WeightedRows, series: Sequence[Series]) -> Sandwich:
    count, levels = sum(own.cosines for own in series), len(fit.solution.reciprocals)
    if count * levels > _MOST_MOMENTS:
        raise LinfitError(
            f"{count:,} cosines for each of {levels:,} levels are past the limit of {_MOST_MOMENTS:,} values. "
            "Absorb that factor, or give lags=."
        )
    scores, detail = Scores.of([own.scores(rows) for own in series]), f"with {count:,} cosine{'s' * (count > 1)}"
    if _are_in_reach(fit, series):
        return Rescaled(((1.0, scores),), fit.sigma**2, count, "HAC", detail, freedom=_sums(fit, rows, series))
    # Each cosine counts as a cluster of one stretch of time, and all functions have the one scale of HC1.
    freedom = Effective.of(stacked([_shares(fit, rows, own) for own in series]), directions(fit.solution))
    return Sandwich(((fit.nobs / fit.df_residual, scores),), fit.sigma**2, count, "HAC", detail, freedom=freedom)


def _are_in_reach(fit: Fit, series: Sequence[Series]) -> bool:
    products = (fit.rank + len(fit.solution.empty)) * (fit.solution.rank + len(fit.solution.empty))
    return (
        has_basis(fit)
        and products * sum(2 * own.top + 1 for own in series) <= _MOST_MOMENTS
        and products * sum(own.length for own in series) <= _MOST_TRANSFORMED
    )


def _shares(fit: Fit, rows: WeightedRows, series: Series) -> Whitened:
    basis, summing = series.of(rows.basis), series.summing(np.ones(len(series.places)), series.cosines)
    dense = summing @ (basis.dense @ directions(fit.solution).T) ** 2
    return Whitened(dense, None if basis.block is None else summing @ (basis.block * basis.block))


def _sums(fit: Fit, rows: WeightedRows, series: Sequence[Series]) -> Sums:
    """With P = T - Z·Z', tr(P²) is tr(T²) - 2·tr(T·Z·Z') + tr((Z·Z')²). The first two are sums of products x·y."""
    dummies = None
    if (absorption := fit.design.absorption) is not None:
        dummies = absorption.basis_rows(rows.absorbed_codes).scaled(rows.roots)
    traces, firsts, seconds, shared = [], [], [], []
    for own in series:
        moments, on_all = _moments(own, own.of(rows.basis), dummies and own.of(dummies))
        d, z = packed(moments), np.sqrt(own.weights)[:, None, None] * on_all
        traces.append(own.weights @ (d[0] + d[::2]) / 2 - packed(np.tensordot(z, z, ([0, 1], [0, 1]))))
        # Any periods that have the same moments give the same T, and 2·top + 1 of them are enough.
        periods = scipy.fft.next_fast_len(len(d), real=True)
        pulled = scipy.fft.dct((own.weights > 0)[:, None, None] * on_all, 3, periods, axis=0) / own.cosines
        firsts += [d, scipy.fft.idct(2 * d, 2, periods, axis=0)]
        seconds += [_partners(d, own.with_constant) / own.cosines**2, -2 * packed(pulled.transpose(0, 2, 1) @ pulled)]
        shared.append(z)
    z = np.concatenate(shared)
    if dummies is not None:  # Only products over Q's columns matter, so the many levels need not be kept apart.
        z = principal_axes(np.hstack(list(z))).reshape(-1, len(z), z.shape[2]).transpose(1, 0, 2)
    # x·y is the square of (x + y)/2 less that of (x - y)/2. Those keep their digits if x and y are of one size.
    x, y = np.concatenate(firsts), np.concatenate(seconds)
    balance = np.sqrt(nonzero(np.abs(y).max(axis=1, initial=0)) / nonzero(np.abs(x).max(axis=1, initial=0)))[:, None]
    x, y = x * balance / 2, y / balance / 2
    return Sums(np.sum(traces, axis=0), x + y, x - y, z, -np.eye(z.shape[1]), x[:0])


def _moments(series: Series, basis: Whitened, dummies: Whitened | None) -> tuple[Array, Array]:
    """D(m) among the effects, up to 2·top; and up to `top`, with a row for each of Q's columns."""

    def with_each_effect(columns: Whitened, count: int) -> Array:
        parts = [part for part in (columns.block, np.ascontiguousarray(columns.dense)) if part is not None]
        found = np.empty((count, sum(part.shape[1] for part in parts), len(effects)))
        for k, effect in enumerate(effects):
            found[..., k] = np.hstack([series.moments(effect, part, count) for part in parts])
        return found

    effects = np.ascontiguousarray(basis.written_out().T)
    own = with_each_effect(basis, 2 * series.top + 1)
    if dummies is None:
        return own, own[: series.top + 1]
    # The dummies hold the constant, which is the first effect.
    return own, np.hstack([with_each_effect(dummies, series.top + 1), own[: series.top + 1, 1:]])


def _partners(d: Array, with_constant: bool) -> Array:
    """The y for which Σ d(m)·y(m) is the sum of (d(j - l) + d(j + l))² over the cosines j and l.

    Let j and l run from -top to top, which gives four times that sum with the constant. Then j - l is ±m in
    2·top + 1 - m pairs, and j + l takes every other value up to ±(2·top - m). With top = 1, j - l = 0 has three pairs,
    whose j + l are -2, 0 and 2.
    """
    m = np.arange(len(d))[:, None]
    signs, every_other = np.where(m, 2, 1), np.empty(d.shape)
    for parity in 0, 1:
        every_other[parity::2] = (signs * d)[parity::2].cumsum(axis=0)
    partners = signs * ((len(d) - m) * d + every_other[::-1]) / 2
    # The constant's own row and column hold d(0)², and 4·d(l)² for each other l.
    return np.asarray(partners if with_constant else partners - signs**2 * (m <= len(d) // 2) * d)
