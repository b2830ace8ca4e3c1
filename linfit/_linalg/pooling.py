"""Cross-products B'B, in forms that keep no row of B and do not grow with their number."""

from dataclasses import dataclass

import numpy as np
import scipy

from linfit._errors import LinfitError
from linfit._linalg.arrays import EPS, Array, Matrix, as_dense, row_dots, row_squares, triangle_of

# The most values in a pooled matrix.
MOST_POOLED = 1 << 26
# A sparse matrix is stored as three numbers for each entry.
_SPARSE_COST = 3
# A principal axis under this share of the longest is rounding error.
_NO_AXIS = 64 * EPS


def principal_axes(rows: Matrix) -> Array:
    """The eigenvectors of B'B, each times the root of its eigenvalue: rows that have B's cross-products.

    They tell no more than B'B does. The rows (3, 4) and (4, 3) become (7, 7)/√2 and (1, -1)/√2.
    """
    if rows.shape[0] > rows.shape[1]:
        rows = triangle_of(as_dense(rows))
    # From the rows' triangle, and not from BB', whose rounding would leave axes where B has none.
    dense = as_dense(rows)
    turns, lengths, _ = np.linalg.svd(np.asarray(np.linalg.qr(dense.T, mode="r")).T, full_matrices=False)
    return np.asarray(turns[:, lengths > _NO_AXIS * lengths.max(initial=0)].T @ dense)


def with_rows(held: Array, more: Array) -> Array:
    """Rows that have the cross-products of both. Those held so far give way to their triangle, once they are many."""
    return np.concatenate([triangle_of(held) if len(held) > 2 * held.shape[1] else held, more])


def cost_of_axes(count: int, width: int) -> tuple[int, int]:
    """The most values in the principal axes of so many rows, and about how many products it takes to find them."""
    axes = min(count, width)
    return axes * width, axes**2 * (2 * count + 2 * width + 4 * axes)


@dataclass(frozen=True, eq=False)
class Formed:
    """B'B itself, with a row and a column for each level of a factor."""

    matrix: Matrix

    def times(self, functions: Matrix) -> Array:
        """The rows a'B'B."""
        return as_dense(functions @ self.matrix)

    def squares(self, functions: Matrix) -> Array:
        """a'B'Ba for each row a."""
        if isinstance(functions, np.ndarray):
            return row_dots(functions, self.times(functions))
        if _one_level_each(functions):
            return np.asarray(functions.power(2) @ self.matrix.diagonal())
        return np.asarray(functions.multiply(functions @ self.matrix).sum(axis=1))

    def pooled(self) -> Formed:
        return self


@dataclass(frozen=True, eq=False)
class Factored:
    """B'B by way of B, whose rows are sparse; or of B's principal axes, which are dense."""

    rows: Matrix

    def times(self, functions: Matrix) -> Array:
        """The rows a'B'B."""
        return as_dense(functions @ self.rows.T @ self.rows)

    def squares(self, functions: Matrix) -> Array:
        """a'B'Ba for each row a."""
        if not isinstance(functions, np.ndarray) and _one_level_each(functions):
            return np.asarray(functions.power(2) @ row_squares(self.rows.T))
        return row_squares(functions @ self.rows.T)

    def pooled(self) -> LevelProducts:
        """The smaller of two forms: B'B if each row meets few levels, and the axes if a few rows meet many."""
        if isinstance(self.rows, np.ndarray):
            return self
        count, levels = self.rows.shape
        # A row that meets m levels adds at most m² entries. Neighbours in time share most of theirs, so the bound is
        # loose for HAC, whose rows are too many for the axes anyway.
        entries = min(_SPARSE_COST * (np.diff(self.rows.indptr) ** 2.0).sum(), levels**2)
        if count * levels < entries and count * levels <= MOST_POOLED:
            return Factored(principal_axes(self.rows))
        matrix = _cross_products(self.rows)
        return Formed(matrix.toarray() if _SPARSE_COST * matrix.nnz >= levels**2 else matrix)


LevelProducts = Formed | Factored


def _one_level_each(functions: Matrix) -> bool:
    return bool(np.diff(functions.indptr).max(initial=0) <= 1)


def _cross_products(rows: Matrix) -> Matrix:
    """B'B, a few levels at a time, so that one that is too large is refused before it fills the memory."""
    levels, by_level = rows.shape[1], rows.T.tocsr()
    # A level's row of B'B has at most the entries of the rows of B that meet it.
    bounds = np.minimum((by_level != 0) @ np.diff(rows.indptr).astype(float), levels)
    starts = np.unique(bounds.cumsum() // (MOST_POOLED // 16), return_index=True)[1]
    slabs, entries = [], 0
    for start, stop in zip(starts, [*starts[1:], levels], strict=True):
        slabs.append(by_level[start:stop] @ rows)
        if (entries := entries + slabs[-1].nnz) > MOST_POOLED:
            raise LinfitError(
                f"the robust covariance among {levels:,} levels takes over {MOST_POOLED:,} values, which is too many "
                "to save. Absorb that factor, as in 'y ~ x | unit'."
            )
    return scipy.sparse.vstack(slabs, format="csr")
