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
from linfit._linalg.cholesky import DOUBTFUL, MAGNIFICATION, Products
from linfit._linalg.products import Gram

# With fewer disjoint columns, the dense triangle is as quick.
_FEWEST = 64


@dataclass(frozen=True, eq=False)
class Bordered:
    """(B'B)⁻¹ = root·root' + diag(own)."""

    root: Array
    own: Array
    coef: Array
    residual_products: Array
    gram: Gram
    means: Array  # The other columns' coefficients on the disjoint ones.
    rest: Array  # The triangle of their residuals.

    def variances(self, transform: Any = None) -> Array:
        """Of transform · coef, for σ = 1."""
        if transform is None:
            return np.asarray(row_squares(self.root) + self.own)
        return np.asarray(row_squares(transform @ self.root) + (transform * transform) @ self.own)

    def _columns(self, columns: Array) -> Array:
        """Of the triangle in the order of elimination."""
        gram, roots = self.gram, np.sqrt(self.gram.diagonal)
        found, position = (
            np.zeros((gram.border.shape[1], len(columns))),
            np.argsort([*gram.disjoint, *gram.others])[columns],
        )
        own = position < len(roots)
        found[position[own], own.nonzero()[0]] = roots[position[own]]
        others = position[~own] - len(roots)
        found[:, ~own] = np.concatenate([(self.means[others] * roots).T, self.rest[:, others]])
        return found

    def projected(self, columns: list[int]) -> Array:
        return self._columns(np.array(columns))[: len(self.own)]

    @cached_property
    def reduced(self) -> Array:
        return np.asarray(np.linalg.qr(self._columns(np.arange(self.gram.border.shape[1])), "r"))

    @property
    def echelon(self) -> Array:
        return self.reduced

    @cached_property
    def inverse(self) -> Array:
        return inverse_of(self.reduced[: len(self.own), : len(self.own)])


def bordered_cholesky(gram: Gram, width: int, products: Products) -> Bordered | None:
    """For the cross-products of `width` columns and then responses. None unless their condition leaves 11 digits."""
    if len(gram.disjoint) < _FEWEST or not gram.diagonal.all():
        return None
    crossed, squares = gram.border[:, gram.disjoint], gram.squares[gram.others]
    means = crossed / gram.diagonal
    rest = gram.border[:, gram.others] - means @ crossed.T
    if (rest.diagonal() <= DOUBTFUL * squares).any():
        return None
    found = _factored(rest, squares)
    if found is None and len(small := np.flatnonzero(rest.diagonal() < 0.1 * squares)):
        # The diagonal block nearly explains these columns, as it does the constant when the first level is rare.
        # So what is left of them is taken from the rows.
        weights = np.zeros((gram.border.shape[1], len(small)))
        weights[gram.disjoint], weights[gram.others[small], np.arange(len(small))] = -means[small].T, 1
        again = products(weights, np.zeros(len(small)))
        left = again[gram.others] - means @ again[gram.disjoint]
        left[small] = again[len(weights) :]
        rest[:, small], rest[small], squares[small] = left, left.T, left[small].diagonal()
        found = _factored(rest, squares)
    if found is None:
        return None
    triangle, inverse = found
    count = width - len(gram.disjoint)
    columns, residuals = gram.others[:count], triangle[count:, count:]
    root, own, coef = np.empty((width, count)), np.zeros(width), np.empty((width, len(residuals)))
    root[columns], own[gram.disjoint] = inverse[:count, :count], 1 / gram.diagonal
    coef[columns] = solve_triangle(triangle[:count, :count], triangle[:count, count:])
    root[gram.disjoint] = -means[:count].T @ root[columns]
    coef[gram.disjoint] = means[count:].T - means[:count].T @ coef[columns]
    return Bordered(root, own, coef, residuals.T @ residuals, gram, means, triangle)


def _factored(gram: Array, squares: Array) -> tuple[Array, Array] | None:
    """The triangle and its inverse, unless they magnify rounding errors of the size of `squares` too much."""
    if (triangle := cholesky_of(gram)) is None:
        return None
    inverse = inverse_of(triangle)
    return (triangle, inverse) if (row_squares(inverse) * squares - 1).sum() <= MAGNIFICATION / 2 else None
