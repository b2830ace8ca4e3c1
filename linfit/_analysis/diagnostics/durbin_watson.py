"""The Durbin–Watson test for positive autocorrelation, with rows in the order of the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._fit import Fit
from linfit._inference.distributions import quadratic_form_below_zero
from linfit._inference.leverage import basis_rows
from linfit._inference.row_values import fitted_blocks
from linfit._linalg.arrays import Array
from linfit._linalg.whitened import Whitened, stacked

_EXACT_ROWS = 100


@dataclass(frozen=True)
class _Differences:
    """Of consecutive rows of Q: (ΔQ)'ΔQ in its parts, the sum of squares of Δ²Q, and the two rows at each end."""

    products: tuple[Any, ...]  # Of the dense part with itself and, with a block, of the block with that and itself.
    curvature: float
    head: Whitened
    tail: Whitened

    @classmethod
    def of(cls, rows: Whitened) -> "_Differences":
        steps, places = _steps(rows), np.arange(len(rows))
        products: tuple[Any, ...] = (steps.dense.T @ steps.dense,)
        if steps.block is not None:
            products += steps.block.T @ steps.dense, steps.block.T @ steps.block
        return cls(products, _total_squares(_steps(steps)), rows.take(places[:2]), rows.take(places[-2:]))

    def __add__(self, other: "_Differences") -> "_Differences":
        seam = stacked([self.tail, other.head])
        step = self.of(seam.take(np.arange(len(self.tail) - 1, len(self.tail) + 1)))
        head, tail = stacked([self.head, other.head]), stacked([self.tail, other.tail])
        return _Differences(
            tuple(a + b + c for a, b, c in zip(self.products, other.products, step.products, strict=True)),
            self.curvature + other.curvature + _total_squares(_steps(_steps(seam))),
            head.take(np.arange(len(head))[:2]),
            tail.take(np.arange(len(tail))[-2:]),
        )


def _steps(rows: Whitened) -> Whitened:
    return Whitened(np.diff(rows.dense, axis=0), None if rows.block is None else rows.block[1:] - rows.block[:-1])


def _total_squares(rows: Whitened) -> float:
    return _squared(rows.dense) + (0.0 if rows.block is None else _squared(rows.block))


def _squared(matrix: Any) -> float:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data[:, None]
    return float(np.einsum("ij,ij->", values, values))


def summarizer(fit: Fit) -> Callable[[CodedRows], list[Any]]:
    """What the test needs of each chunk, in the same reading as the residuals: its rows of Q, or their differences."""

    def summarize(rows: CodedRows) -> list[Any]:
        parts = fitted_blocks(fit, rows, room=3 * fit.solution.root.shape[1])
        weighted = (part if part.weights is None else part.take(np.flatnonzero(part.weights)) for part in parts)
        bases = (basis_rows(part) for part in weighted if len(part))
        if fit.nobs < _EXACT_ROWS:
            return list(bases)
        summaries = map(_Differences.of, bases)
        return [reduce(add, summaries, first) for first in islice(summaries, 1)]

    return summarize


def durbin_watson(fit: Fit, residuals: Array, summaries: Sequence[list[Any]]) -> tuple[float, float]:
    """The statistic and P(a smaller one): exact under 100 rows, and otherwise normal with the exact moments."""
    statistic, n, df = float((np.diff(residuals) ** 2).sum() / (residuals @ residuals)), fit.nobs, fit.df_residual
    parts = [part for chunk in summaries for part in chunk]
    if df < 2:
        return statistic, np.nan
    if n < _EXACT_ROWS:
        basis = stacked(parts).written_out()
        complement = np.linalg.qr(basis[:, basis.any(axis=0)], "complete")[0][:, fit.rank :]
        eigenvalues = np.linalg.svd(np.diff(complement, axis=0), compute_uv=False) ** 2
        eigenvalues = np.pad(eigenvalues, (0, df - len(eigenvalues)))
        return statistic, quadratic_form_below_zero(eigenvalues - statistic)

    found: _Differences = reduce(add, parts)
    dense, *with_block = found.products
    trace, squares = dense.trace(), _squared(dense)
    if with_block:
        between, block = with_block
        trace, squares = trace + block.trace(), squares + 2 * _squared(between) + _squared(block)
    # With D = Δ'Δ and M the residual maker, the moments need tr(MD) and tr(MDMD).
    ends = _total_squares(_steps(found.head)) + _total_squares(_steps(found.tail))
    first = 2 * (n - 1) - trace
    second = 2 * (3 * n - 4) - 2 * (found.curvature + ends) + squares
    variance = 2 * (second - first**2 / df) / (df * (df + 2))
    return statistic, float(scipy.special.ndtr((statistic - first / df) / np.sqrt(variance)))
