"""Sparse matrices that are a diagonal but for a few rows and columns, as contrasts of many levels are.

Sum contrasts of four levels, on the columns (1, g2, g3, g4), are

    1  1  0  0
    0 -1  1  0
    0 -1  0  1
    0 -2 -1 -1

Rows 1 and 2 with columns 2 and 3 make a diagonal, which grows with the levels. What is left stays 2 × 2.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, as_dense, column_norms, others_than, triangle_of
from linfit._linalg.pivot import pivot
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle

# A column with more entries than this is not part of the diagonal.
_FEW_ENTRIES = 3
# Contrasts are nearly exact, so a column whose residual is under this share of its length depends on the others.
_DEPENDENT = 1e-9


class _Split(NamedTuple):
    """The matrix [[diag(signs), right], [below, corner]], with its rows and columns in some other order."""

    rows: Array
    columns: Array
    signs: Array
    other_rows: Array
    other_columns: Array
    right: Array  # Divided by the signs.
    below: Matrix
    complement: Array  # corner - below · right


def _split(matrix: Matrix) -> _Split:
    matrix = scipy.sparse.csc_array(matrix, copy=True)
    matrix.eliminate_zeros()
    light = np.flatnonzero(np.diff(matrix.indptr) <= _FEW_ENTRIES)
    part = matrix[:, light].tocsr()
    alone = np.flatnonzero(np.diff(part.indptr) == 1)
    alone = alone[np.abs(part.data[part.indptr[alone]]) == 1]
    places, first = np.unique(part.indices[part.indptr[alone]], return_index=True)
    rows, columns = alone[first], light[places]
    signs = part.data[part.indptr[rows]]
    other_rows, other_columns = others_than(rows, matrix.shape[0]), others_than(columns, matrix.shape[1])
    border, below = matrix[:, other_columns].toarray(), matrix[:, columns].tocsr()[other_rows]
    right = border[rows] * signs[:, None]
    return _Split(rows, columns, signs, other_rows, other_columns, right, below, border[other_rows] - below @ right)


def first_independent(matrix: Matrix) -> Array:
    """The columns that do not depend on earlier ones."""
    if isinstance(matrix, np.ndarray):
        return pivot(matrix, _DEPENDENT * column_norms(matrix)).kept
    # Taking multiples of some rows from the others changes no dependency among the columns.
    split = _split(matrix)
    triangle = Triangle(triangle_of(split.complement), None, split.columns, np.ones(len(split.rows)), split.right)
    return solve(triangle, _DEPENDENT * column_norms(matrix)).kept


@dataclass(frozen=True, eq=False)
class SparsePlusLowRank:
    """The matrix sparse + left · right. A small matrix is held whole, as `sparse`."""

    sparse: Matrix
    left: Array | None = None
    right: Array | None = None

    def take(self, rows: Array) -> SparsePlusLowRank:
        return SparsePlusLowRank(self.sparse[rows], None if self.left is None else self.left[rows], self.right)

    def then(self, matrix: Matrix) -> SparsePlusLowRank:
        """self · matrix, kept in this form."""
        return SparsePlusLowRank(self.sparse @ matrix, self.left, None if self.right is None else self.right @ matrix)

    def times(self, matrix: Array) -> Array:
        product = self.sparse @ matrix
        return np.asarray(
            product if self.left is None or self.right is None else product + self.left @ (self.right @ matrix)
        )

    def premultiplied(self, matrix: Array) -> Array:
        product = matrix @ self.sparse
        return np.asarray(product if self.left is None else product + matrix @ self.left @ self.right)

    def written_out(self) -> Array:
        if self.left is None or self.right is None:
            return as_dense(self.sparse)
        return np.asarray(self.sparse + self.left @ self.right)


def inverted(matrix: Matrix) -> SparsePlusLowRank:
    if isinstance(matrix, np.ndarray):
        return SparsePlusLowRank(np.linalg.inv(matrix))
    split, size = _split(matrix), matrix.shape[0]
    border = np.arange(len(split.other_rows))
    left, right = np.zeros((size, len(border))), np.zeros((len(border), size))
    left[split.columns], left[split.other_columns, border] = -split.right, 1
    right[:, split.rows], right[border, split.other_rows] = -split.below.toarray() * split.signs, 1
    diagonal = scipy.sparse.csr_array((split.signs, (split.columns, split.rows)), shape=matrix.shape)
    return SparsePlusLowRank(diagonal, left, np.linalg.solve(split.complement, right))
