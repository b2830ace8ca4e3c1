"""The least-squares solution that a triangle holds. It offers operations, so that no analysis needs its matrices.

A *function* is a row l that stands for l · coef. Functions may be sparse.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from linfit._linalg.arrays import EPS, Array, Matrix, as_dense, column_norms, nonzero, others_than, row_squares
from linfit._linalg.block import Block
from linfit._linalg.triangle import Triangle
from linfit._linalg.whitened import Whitened

# The rounding in B times a null vector, as a share of the vector's length: a few bits for each of many operations.
NULL_ROUNDING = 256 * EPS
# An aliased column's own residual counts this many times, since it was only estimated.
LOST_MARGIN = 4
# How far from the row space, as an angle, a function may be and still count as estimable.
ANGLE = 1e-7


@dataclass(frozen=True, eq=False)
class Solution:
    """Least squares of responses Y on columns B, with each column that depends on earlier ones aliased."""

    reduced: Triangle  # Of [B Y], before any column is aliased.
    # The same with no rows or inverse for aliased columns, and without the residuals' rows.
    factor: Triangle
    thresholds: Array  # The residual at which each column is aliased.
    kept: Array
    lost: Array  # The residual length of each aliased column.
    coef: Array  # A column for each response. Zero for aliased columns.
    rss: Array  # For each response.
    residuals: Array  # Rows whose cross-products are the residuals', unless the triangle has a leftover.
    first: int = 0  # The first of the triangle's responses that this is for.
    # The length of the error in each column, if it is not only rounding of the column as it stands.
    blur: Array | None = None

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def width(self) -> int:
        return len(self.lost)

    @property
    def has_block(self) -> bool:
        return bool(len(self.factor.eliminated))

    def for_response(self, response: int) -> Solution:
        one = slice(response, response + 1)
        return replace(
            self, coef=self.coef[:, one], rss=self.rss[one], residuals=self.residuals[:, one], first=response
        )

    # Which columns are which.

    @cached_property
    def aliased(self) -> Array:
        return others_than(self.kept, self.width)

    @cached_property
    def empty(self) -> Array:
        """The block's columns of zeros. They are aliased, and may be too many for a null vector each."""
        return np.asarray(self.factor.eliminated[self.factor.roots == 0])

    @cached_property
    def dependent(self) -> Array:
        """The other aliased columns."""
        return np.setdiff1d(self.aliased, self.empty, assume_unique=True) if len(self.empty) else self.aliased

    @cached_property
    def dense_kept(self) -> Array:
        """The kept columns that are not in the block."""
        return self.kept[~np.isin(self.kept, self.factor.eliminated, kind="table")] if self.has_block else self.kept

    @cached_property
    def scales(self) -> Array:
        """The length of each column."""
        return self.factor.norms[: self.width]

    # Variances, for σ = 1.

    @cached_property
    def reciprocals(self) -> Array:
        """One over the length of each of the block's columns, or zero if it is empty."""
        return np.asarray((self.factor.roots > 0) / nonzero(self.factor.roots))

    @cached_property
    def root(self) -> Array:
        """Each coefficient (a row) as a function of the dense triangle's effects."""
        factor = self.factor
        assert factor.inverse is not None
        if len(factor.inverse) == self.width:
            return factor.inverse
        root = np.zeros((self.width, len(factor.inverse)))
        root[self.dense_kept] = factor.inverse
        if self.has_block:
            root[factor.eliminated] = factor.means[:, factor.others.searchsorted(self.dense_kept)] @ -factor.inverse
        return root

    @cached_property
    def variances(self) -> Array:
        """Of each coefficient; zero if it is aliased."""
        variances = row_squares(self.root)
        if self.has_block:
            variances[self.factor.eliminated] += self.reciprocals**2
        return variances

    @property
    def condition(self) -> float:
        """An estimate of the condition number of the kept columns, at unit length."""
        return float((np.sqrt(self.variances) * self.scales).max(initial=1.0))

    def whiten(self, functions: Matrix) -> Whitened:
        """The rows a with function · coef = a · effects."""
        dense = functions @ self.root
        if not self.has_block:
            return Whitened(dense)
        block = functions[:, self.factor.eliminated]
        if isinstance(block, np.ndarray):
            return Whitened(dense, block * self.reciprocals)
        block = block.tocsr()
        block.data = block.data * self.reciprocals[block.indices]
        return Whitened(dense, block)

    def whiten_rows(self, rows: Block) -> Whitened:
        """`whiten`, for the rows of a block. Of weighted rows, these are the rows of Q."""
        dense = rows.times(self.root)
        if not self.has_block:
            return Whitened(dense)
        levels, values = self.block_entries(rows)
        entries = values, levels, np.arange(len(rows) + 1)
        return Whitened(dense, scipy.sparse.csr_array(entries, shape=(len(rows), len(self.reciprocals))))

    def block_cells(self, rows: Block) -> tuple[int, Array, Array]:
        """Which of the rows' sets of cells is the block's; and each cell's effect, and its whitened entry or 0."""
        places = self._block_places
        which = next(i for i, cells in enumerate(rows.cells) if (places[cells.columns[0]] >= 0).any())
        by_cell = places[rows.cells[which].columns[0]]
        return which, np.maximum(by_cell, 0), np.where(by_cell >= 0, self.reciprocals[by_cell], 0.0)

    def block_entries(self, rows: Block) -> tuple[Array, Array]:
        """For each row, the one effect of the block that it involves, and its whitened entry there."""
        which, places, entries = self.block_cells(rows)
        codes, values = rows.cells[which].codes, rows.cells[which].values
        return places.take(codes), entries.take(codes) if values is None else entries.take(codes) * values

    @cached_property
    def _block_places(self) -> Array:
        """Each column's position in the block, or -1; and a last -1, for a cell that has no column."""
        places = np.full(self.width + 1, -1)
        places[self.factor.eliminated] = np.arange(len(self.factor.eliminated))
        return places

    def unwhiten(self, functions: Whitened) -> Array:
        """For each function a, a column of the coefficients c with B·c = Q·a."""
        coef = self.root @ functions.dense.T
        if functions.block is not None:
            coef[self.factor.eliminated] += as_dense(functions.block).T * self.reciprocals[:, None]
        return np.asarray(coef)

    @property
    def dense_effects(self) -> Array:
        """The dense triangle's rows of Q'Y."""
        start = self.width - len(self.factor.eliminated) + self.first
        return self.factor.matrix[:, start : start + len(self.rss)]

    @property
    def effects(self) -> Array:
        """Q'Y, with the block's rows first."""
        if not self.has_block:
            return self.dense_effects
        start = self.width - len(self.factor.eliminated) + self.first
        means = self.factor.means[:, start : start + len(self.rss)]
        return np.concatenate([self.factor.roots[:, None] * means, self.dense_effects])

    def coordinates(self, weights: Array) -> Array:
        """Q'[B Y] · weights, with the block's coordinates first. Missing last rows of `weights` are zero."""
        return self.factor.times(weights)

    # The null space.

    @cached_property
    def null_basis(self) -> Array:
        """A column for each dependent column: 1 there, and minus its coefficients on the kept ones."""
        factor, places = self.factor, self.factor.others.searchsorted(self.dependent)
        basis = self.root @ -factor.matrix[:, places]
        if self.has_block:
            basis[factor.eliminated] -= factor.means[:, places]
        basis[self.dependent, np.arange(len(places))] = 1
        return np.asarray(basis)

    @cached_property
    def null_lengths(self) -> Array:
        """The length of each null vector, on columns of unit length."""
        return column_norms(self.null_basis * self.scales[:, None])

    @cached_property
    def null_noise(self) -> Array:
        """How far from zero B times each null vector may be."""
        noise: Array = LOST_MARGIN * self.lost[self.dependent] + NULL_ROUNDING * self.null_lengths
        return noise if self.blur is None else noise + self.blur @ np.abs(self.null_basis)

    @cached_property
    def clean_null_basis(self) -> Array:
        """The null basis without the entries that are only noise."""
        return without_noise(self.null_basis, np.sqrt(self.variances), self.null_noise)

    def mismatch(self, functions: Matrix, rounding: Matrix | None = None) -> Array:
        """Each function's value on each null vector, or zero where that is within its tolerance.

        `rounding` bounds the error in each entry of the functions. Every part of the tolerance scales with the
        function and with the units of the columns, and is zero for a column of zeros. Only columns that take part in
        a dependency count towards the angle, lest a large entry elsewhere hide it.
        """
        if not len(self.dependent):
            return np.zeros((functions.shape[0], 0))
        found = functions @ self.null_basis
        involved = np.sqrt(
            (functions * functions) @ ((self.clean_null_basis != 0) / nonzero(self.scales)[:, None] ** 2)
        )
        lengths = np.sqrt(self.whiten(functions).squares)
        tolerance = ANGLE * involved * self.null_lengths + lengths[:, None] * self.null_noise
        if rounding is not None:
            tolerance += rounding @ np.abs(self.null_basis)
        return np.asarray(np.where(np.abs(found) > tolerance, found, 0.0))

    def on_empty(self, functions: Matrix, rounding: Matrix | None = None) -> Matrix:
        """The functions' entries for the empty columns, apart from rounding. They must be zero too."""
        entries = functions[:, self.empty]
        return entries if rounding is None else entries * (abs(entries) > rounding[:, self.empty])

    def is_estimable(self, functions: Matrix, rounding: Matrix | None = None) -> Array:
        if self.rank == self.width:
            return np.ones(functions.shape[0], bool)
        estimable = ~self.mismatch(functions, rounding).any(axis=1)
        if len(self.empty):
            estimable &= row_squares(self.on_empty(functions, rounding)) == 0
        return np.asarray(estimable)


def without_noise(coefficients: Array, sensitivities: Array, noise: Array) -> Array:
    """Zero the coefficients (a column for each dependency) that its noise alone could have caused."""
    return np.where(np.abs(coefficients) > np.outer(sensitivities, noise), coefficients, 0.0)
