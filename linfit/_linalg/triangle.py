"""The one factorization: a diagonal block that was eliminated first, which may be empty, and a dense triangle."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linfit._linalg.arrays import NO_COLUMNS, Array, column_norms, others_than, row_squares, triangle_of


@dataclass(frozen=True, eq=False)
class Triangle:
    """R with R'R = B'B. With the columns `eliminated` first and the `others` after them, it is

        [ diag(roots)   roots · means ]
        [ 0             matrix        ]

    The eliminated columns never share a row, like the indicators of one factor. For those, `roots` are the roots of
    the levels' weights, `means` holds each other column's mean in each level, and `matrix` is the triangle of the
    deviations from those means. So a factor of m levels costs m, and not m³.
    """

    matrix: Array
    inverse: Array | None = None  # Of `matrix`, if it is at hand.
    eliminated: Array = field(default_factory=lambda: NO_COLUMNS)
    roots: Array = field(default_factory=lambda: np.empty(0))
    means: Array = field(default_factory=lambda: np.empty((0, 0)))
    # Many responses would make the triangle too wide. It then has no rows for their residuals, only these squares.
    leftover: Array | None = None

    @property
    def width(self) -> int:
        return len(self.eliminated) + int(self.matrix.shape[1])

    @cached_property
    def others(self) -> Array:
        return others_than(self.eliminated, self.width) if len(self.eliminated) else np.arange(self.width)

    @cached_property
    def norms(self) -> Array:
        """The length of each column."""
        if not len(self.eliminated):
            return column_norms(self.matrix)
        norms = np.empty(self.width)
        norms[self.eliminated] = self.roots
        norms[self.others] = np.sqrt(row_squares(self.matrix.T) + self.roots**2 @ self.means**2)
        return norms

    def times(self, weights: Array) -> Array:
        """R · weights: combinations of the first len(weights) columns, in orthonormal coordinates."""
        count = len(weights) - len(self.eliminated)
        if not len(self.eliminated):
            return np.asarray(self.matrix[:, :count] @ weights)
        on_others = weights[self.others[:count]]
        top = self.roots[:, None] * (weights[self.eliminated] + self.means[:, :count] @ on_others)
        return np.concatenate([top, self.matrix[:, :count] @ on_others])

    @cached_property
    def without_block(self) -> Array:
        """The triangle of the other columns alone."""
        if not len(self.eliminated):
            return self.matrix
        return triangle_of(np.concatenate([self.roots[:, None] * self.means, self.matrix]))

    def restored(self, columns: Array) -> Triangle:
        """The same, with these eliminated columns back in their places in the dense triangle."""
        if not len(columns):
            return self
        moves = np.isin(self.eliminated, columns)
        moved, roots = self.eliminated[moves], self.roots[moves]
        others = np.union1d(self.others, moved)
        old_places = others.searchsorted(self.others)
        rows = np.zeros((len(moved) + len(self.matrix), len(others)))
        rows[np.arange(len(moved)), others.searchsorted(moved)] = roots
        rows[:, old_places] = np.concatenate([roots[:, None] * self.means[moves], self.matrix])
        means = np.zeros((len(moves) - len(moved), len(others)))
        means[:, old_places] = self.means[~moves]
        return Triangle(triangle_of(rows), None, self.eliminated[~moves], self.roots[~moves], means, self.leftover)

    def mapped(self, combine: Callable[[Array], Array], places: Array) -> Triangle:
        """The triangle of combinations of the other columns, with the block at `places` or, if there are none, dropped.

        `combine` makes those combinations of any matrix that has a column for each of the others.
        """
        if not len(places):
            return Triangle(triangle_of(combine(self.without_block)))
        return Triangle(triangle_of(combine(self.matrix)), None, places, self.roots, combine(self.means))
