"""Cholesky with the diagonal block first, for a well-conditioned model with one factor of many levels.

When no column is near to aliased, the order of elimination does not matter to the coefficients or their variances.
Taking the diagonal block first makes the work linear in its size. The triangle in the model's own order, which costs
the cube, is made only for an analysis that needs it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit._caching import cached_property
from linfit._linalg.arrays import Array, cholesky_of, inverse_of, row_squares, solve_triangle
from linfit._linalg.cholesky import MAGNIFICATION
from linfit._linalg.products import Gram

# With fewer disjoint columns, the dense triangle is as quick.
_FEWEST = 64


@dataclass(frozen=True, eq=False)
class Bordered:
    """(B'B)⁻¹ = root·root' + diag(own)."""

    gram: Gram
    root: Array
    own: Array
    coef: Array
    residual_products: Array

    def variances(self, transform: Any = None) -> Array:
        """Of transform · coef, for σ = 1."""
        if transform is None:
            return np.asarray(row_squares(self.root) + self.own)
        return np.asarray(row_squares(transform @ self.root) + (transform * transform) @ self.own)

    @cached_property
    def reduced(self) -> Array:
        return np.linalg.cholesky(self.gram.written_out()).T

    @property
    def echelon(self) -> Array:
        return self.reduced

    @cached_property
    def inverse(self) -> Array:
        return inverse_of(self.reduced[: len(self.own), : len(self.own)])


def bordered_cholesky(gram: Gram, width: int) -> Bordered | None:
    """For the cross-products of `width` columns and then responses. None unless their condition leaves 11 digits."""
    if len(gram.disjoint) < _FEWEST or not gram.diagonal.all():
        return None
    crossed = gram.border[:, gram.disjoint]
    means = crossed / gram.diagonal
    triangle = cholesky_of(gram.border[:, gram.others] - means @ crossed.T)
    if triangle is None:
        return None
    root, own = np.empty(gram.border.shape[::-1]), np.zeros(gram.border.shape[1])
    root[gram.others] = inverse = inverse_of(triangle)
    root[gram.disjoint], own[gram.disjoint] = -means.T @ inverse, 1 / gram.diagonal
    if not ((row_squares(root) + own) * gram.squares - 1).sum() <= MAGNIFICATION:
        return None
    count = width - len(gram.disjoint)
    coef, residuals = np.empty((width, len(triangle) - count)), triangle[count:, count:]
    coef[gram.others[:count]] = found = solve_triangle(triangle[:count, :count], triangle[:count, count:])
    coef[gram.disjoint] = means[count:].T - means[:count].T @ found
    return Bordered(gram, root[:width, :count], own[:width], coef, residuals.T @ residuals)
