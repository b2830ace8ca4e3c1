"""The Durbin–Watson test for positive autocorrelation, with rows in the order of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._fit import Fit
from linfit._inference.distributions import quadratic_form_below_zero
from linfit._linalg.arrays import Array
from linfit._linalg.whitened import Whitened, stacked

_EXACT_ROWS = 100


class _Run(NamedTuple):
    """Consecutive rows of Q, along the last axis. Beside its dense part, a row has one value, in its own level."""

    dense: Array
    levels: Array
    values: Array
    level_count: int  # Zero if no factor was eliminated or absorbed, and there are no such values.

    @classmethod
    def of(cls, rows: Whitened) -> _Run:
        levels, values = np.zeros(len(rows), np.intp), np.zeros(len(rows))
        if rows.block is None:
            return cls(rows.dense.T, levels, values, 0)
        filled = slice(None) if rows.block.nnz == len(rows) else np.diff(rows.block.indptr) > 0
        levels[filled], values[filled] = rows.block.indices, rows.block.data
        return cls(rows.dense.T, levels, values, rows.block.shape[1])

    def cut(self, start: int | None, stop: int | None) -> _Run:
        return _Run(self.dense[:, start:stop], self.levels[start:stop], self.values[start:stop], self.level_count)

    def then(self, other: _Run) -> _Run:
        dense, levels, values = (np.concatenate(pair, axis=-1) for pair in zip(self[:3], other[:3], strict=True))
        return _Run(dense, levels, values, self.level_count)

    def dot(self, other: _Run) -> float:
        """The sum of each row's product with its counterpart."""
        shared = (self.values * other.values) @ (self.levels == other.levels) if self.level_count else 0.0
        return float(np.einsum("ij,ij->", self.dense, other.dense) + shared)


@dataclass(frozen=True)
class _Products:
    """The sum of a·b' + b·a' over some pairs of rows (a, b), in three parts."""

    dense: Array  # Only a·b'.
    between: Array  # The dense part with the levels.
    pairs: list[tuple[Array, Array, Array]]  # For each pair of rows: its two levels, and the product of its values.

    @classmethod
    def of(cls, rows: _Run) -> _Products:
        """Over each row and the next."""
        a, b = rows.cut(None, -1), rows.cut(1, None)
        dense, between = a.dense @ b.dense.T, np.zeros((len(rows.dense), rows.level_count))
        if not rows.level_count:
            return cls(dense, between, [])
        for total, column in zip(between, rows.dense, strict=True):
            neighbours = np.append(column[1:], 0.0)
            neighbours[1:] += column[:-1]
            neighbours *= rows.values
            np.add.at(total, rows.levels, neighbours)
        levels = rows.levels.astype(np.min_scalar_type(rows.level_count))  # Narrow integers sort in linear time.
        return cls(dense, between, [(levels[:-1], levels[1:], a.values * b.values)])

    def __add__(self, other: _Products) -> _Products:
        return _Products(self.dense + other.dense, self.between + other.between, self.pairs + other.pairs)

    def trace_and_squares(self) -> tuple[float, float]:
        trace, squares = 2 * self.dense.trace(), ((self.dense + self.dense.T) ** 2).sum() + 2 * (self.between**2).sum()
        if self.pairs:
            first, second, products = map(np.concatenate, zip(*self.pairs, strict=True))
            # The part among levels is U + U', where U has the sum for each pair of levels in its upper triangle.
            low, high, same = np.minimum(first, second), np.maximum(first, second), first == second
            order = np.lexsort((high, low))
            low, high = low[order], high[order]
            starts = np.flatnonzero(np.append(True, (low[1:] != low[:-1]) | (high[1:] != high[:-1])))
            upper = np.add.reduceat(products[order], starts)
            diagonal = np.bincount(first[same], products[same])
            trace, squares = trace + 2 * diagonal.sum(), squares + 2 * (upper @ upper + diagonal @ diagonal)
        return float(trace), float(squares)


@dataclass(frozen=True)
class _Lags:
    """Of a run of rows: the products of neighbours, the dot products of rows two apart, and two rows at each end."""

    neighbours: _Products
    two_apart: float
    head: _Run
    tail: _Run

    @classmethod
    def of(cls, rows: _Run) -> _Lags:
        head, tail = (end._replace(dense=end.dense.copy()) for end in (rows.cut(None, 2), rows.cut(-2, None)))
        return cls(_Products.of(rows), _two_apart(rows), head, tail)

    def __add__(self, other: _Lags) -> _Lags:
        across = _Products.of(self.tail.cut(-1, None).then(other.head.cut(None, 1)))
        return _Lags(
            self.neighbours + across + other.neighbours,
            self.two_apart + _two_apart(self.tail.then(other.head)) + other.two_apart,
            self.head.then(other.head).cut(None, 2),
            self.tail.then(other.tail).cut(-2, None),
        )


def _two_apart(rows: _Run) -> float:
    return rows.cut(None, -2).dot(rows.cut(2, None))


def summarizer(fit: Fit) -> Callable[[Whitened], Any]:
    """What the test needs of consecutive rows of Q: the rows themselves, or their lags. Either can be added up."""
    return (lambda basis: [basis]) if fit.nobs < _EXACT_ROWS else lambda basis: _Lags.of(_Run.of(basis))


def durbin_watson(fit: Fit, residuals: Array, summary: Any) -> tuple[float, float]:
    """The statistic and P(a smaller one): exact under 100 rows, and otherwise normal with the exact moments."""
    steps, df = np.diff(residuals), fit.df_residual
    statistic = float(steps @ steps / (residuals @ residuals))
    if df < 2:
        return statistic, np.nan
    if fit.nobs < _EXACT_ROWS:
        basis = stacked(summary).written_out()
        complement = np.linalg.qr(basis[:, basis.any(axis=0)], "complete")[0][:, fit.rank :]
        eigenvalues = np.linalg.svd(np.diff(complement, axis=0), compute_uv=False) ** 2
        eigenvalues = np.pad(eigenvalues, (0, df - len(eigenvalues)))
        return statistic, quadratic_form_below_zero(eigenvalues - statistic)
    mean, variance = _moments(summary, fit.nobs, fit.rank)
    return statistic, float(scipy.special.ndtr((statistic - mean) / np.sqrt(variance)))


def _moments(lags: _Lags, n: int, rank: int) -> tuple[float, float]:
    """The statistic is 2 - e'Ne / e'e, where N adds up a row's two neighbours, and an end row is its own outer one.

    With four rows, Ne = (e₁ + e₂, e₁ + e₃, e₂ + e₄, e₃ + e₄). With M = I - QQ', the moments need tr(MN) and tr(MNMN).
    """
    first, second, last_but_one, last = (
        lags.head.cut(0, 1),
        lags.head.cut(1, 2),
        lags.tail.cut(0, 1),
        lags.tail.cut(1, 2),
    )
    ends = [_Products.of(end.then(end._replace(dense=end.dense / 2, values=end.values / 2))) for end in (first, last)]
    trace, squares = sum(ends, lags.neighbours).trace_and_squares()  # Of Q'NQ.
    added_squares = 2 * rank + 2 * (lags.two_apart + first.dot(second) + last_but_one.dot(last))  # Of NQ.
    once, twice, df = 2 - trace, 2 * n - 2 * added_squares + squares, n - rank
    return 2 - once / df, 2 * (twice - once**2 / df) / (df * (df + 2))
