"""The Durbin–Watson test for positive autocorrelation, with rows in the order of the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._fit import Fit
from linfit._inference.distributions import quadratic_form_below_zero
from linfit._inference.row_values import whitening
from linfit._linalg.arrays import Array

_EXACT_ROWS = 100


@dataclass(frozen=True)
class _Differences:
    """Of consecutive rows Q: (ΔQ)'ΔQ, the sum of squares of Δ²Q, and the two rows at each end."""

    products: Array
    curvature: float
    head: Array
    tail: Array

    @classmethod
    def of(cls, rows: Array) -> "_Differences":
        steps = np.diff(rows, axis=0)
        bends = np.diff(steps, axis=0)
        return cls(steps.T @ steps, float(np.einsum("ij,ij->", bends, bends)), rows[:2].copy(), rows[-2:].copy())

    def __add__(self, other: "_Differences") -> "_Differences":
        seam, left, right = map(self.of, (np.concatenate([self.tail, other.head]), self.tail, other.head))
        return _Differences(
            self.products + other.products + seam.products - left.products - right.products,
            self.curvature + other.curvature + seam.curvature,
            np.concatenate([self.head, other.head])[:2],
            np.concatenate([self.tail, other.tail])[-2:],
        )


def durbin_watson(fit: Fit, residuals: Array) -> tuple[float, float]:
    """The statistic and P(a smaller one): exact under 100 rows, and otherwise normal with the exact moments."""
    statistic, n, df = float((np.diff(residuals) ** 2).sum() / (residuals @ residuals)), fit.nobs, fit.df_residual
    whiten = whitening(fit)
    if df < 2:
        return statistic, np.nan
    if n < _EXACT_ROWS:
        basis = np.concatenate(fit.rows.reduce(lambda rows: list(_basis(rows, whiten))))
        complement = np.linalg.qr(basis, "complete")[0][:, fit.rank :]
        eigenvalues = np.linalg.svd(np.diff(complement, axis=0), compute_uv=False) ** 2
        eigenvalues = np.pad(eigenvalues, (0, df - len(eigenvalues)))
        return statistic, quadratic_form_below_zero(eigenvalues - statistic)

    empty = _Differences.of(np.empty((0, fit.rank)))
    found = fit.rows.reduce(lambda rows: reduce(add, map(_Differences.of, _basis(rows, whiten)), empty))
    # With D = Δ'Δ and M the residual maker, the moments need tr(MD) and tr(MDMD).
    ends = (np.diff(found.head, axis=0) ** 2).sum() + (np.diff(found.tail, axis=0) ** 2).sum()
    first = 2 * (n - 1) - found.products.trace()
    second = 2 * (3 * n - 4) - 2 * (found.curvature + ends) + (found.products**2).sum()
    variance = 2 * (second - first**2 / df) / (df * (df + 2))
    return statistic, float(scipy.special.ndtr((statistic - first / df) / np.sqrt(variance)))


def _basis(rows: CodedRows, whiten: Array) -> Iterator[Array]:
    """Blocks of Q, without the rows of weight zero."""
    weights = rows.frame.weights
    for span, block in rows.spans_and_blocks(room=3 * whiten.shape[1]):
        basis = block.times(whiten)
        yield basis if weights is None else basis[span.of(weights) > 0]
