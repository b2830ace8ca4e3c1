"""The least-squares solution that a triangle holds, and its null space."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from linfit._caching import cached_property
from linfit._linalg.arrays import EPS, Array, column_norms, inverse_of, nonzero, row_norms, row_squares, solve_triangle
from linfit._linalg.cholesky import Triangle
from linfit._linalg.pivot import pivot

# How far from the row space, as an angle, a function may be and still count as estimable.
_ANGLE = 1e-7


class Factors(Protocol):
    """The QR decomposition of [B Y], which may put off its work until it is asked."""

    @property
    def reduced(self) -> Array:
        """The triangle, before any column is aliased."""

    @property
    def echelon(self) -> Array:
        """Q'[B Y], whose first `rank` rows are in echelon form."""

    @property
    def inverse(self) -> Array:
        """Of the kept columns of those rows."""

    def projected(self, columns: list[int]) -> Array:
        """Some columns of [B Y], projected on the span of B, in any orthonormal basis of it."""


@dataclass(frozen=True, eq=False)
class Pivoted:
    reduced: Array
    echelon: Array
    inverse: Array

    def projected(self, columns: list[int]) -> Array:
        return self.echelon[: len(self.inverse), columns]


@dataclass(frozen=True, eq=False)
class Solution:
    """Least squares of responses Y on columns B = Q·triangle, where Q has `rank` orthonormal columns."""

    factors: Factors
    thresholds: Array  # The residual at which each column is aliased.
    kept: Array
    lost: Array  # The residual length of each aliased column.
    coef: Array  # A column for each response. Zero for aliased columns.
    residual_products: Array
    first: int = 0  # The first of the decomposition's responses that this is for.

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def width(self) -> int:
        return len(self.lost)

    @property
    def triangle(self) -> Array:
        return self.factors.echelon[: self.rank, : self.width]

    @property
    def effects(self) -> Array:
        """Q'Y."""
        return self.factors.echelon[: self.rank, self.width + self.first :][:, : self.coef.shape[1]]

    @property
    def inverse(self) -> Array:
        return self.factors.inverse

    @cached_property
    def aliased(self) -> Array:
        return np.setdiff1d(np.arange(self.width), self.kept, assume_unique=True)

    @cached_property
    def scales(self) -> Array:
        return column_norms(self.triangle)

    @cached_property
    def variances(self) -> Array:
        """Of the kept coefficients, for σ = 1."""
        return row_squares(self.inverse)

    @cached_property
    def null_basis(self) -> Array:
        """A column for each aliased column: 1 there, and minus its coefficients on the kept ones."""
        basis = np.zeros((self.width, len(self.aliased)))
        basis[self.kept] = -self.inverse @ self.triangle[:, self.aliased]
        basis[self.aliased, np.arange(len(self.aliased))] = 1
        return basis

    @cached_property
    def null_lengths(self) -> Array:
        """The length of each null vector, on columns of unit length."""
        return column_norms(self.null_basis * self.scales[:, None])

    @cached_property
    def null_noise(self) -> Array:
        """How far from zero B times each null vector may be."""
        noise: Array = 4 * self.lost[self.aliased] + 256 * EPS * self.null_lengths
        return noise

    @cached_property
    def clean_null_basis(self) -> Array:
        """The null basis without the entries that are only noise."""
        basis = self.null_basis.copy()
        basis[self.kept] = without_noise(basis[self.kept], row_norms(self.inverse), self.null_noise)
        return basis

    def whiten(self, functions: Array) -> Array:
        """The rows a with function·coef = a·effects. Effects are uncorrelated, with variance σ²."""
        whitened: Array = (functions if self.rank == self.width else functions[:, self.kept]) @ self.inverse
        return whitened

    def null_tolerance(self, functions: Array, lengths: Array) -> Array:
        """How far from zero an estimable function may be on each null vector. `lengths` are its whitened norms.

        Every part scales with the function and with the units of the columns, and is zero for a column of zeros.
        Only columns that take part in a dependency count towards the angle, lest a large entry elsewhere hide it.
        """
        scaled = (functions / nonzero(self.scales)) ** 2
        involved = np.sqrt(scaled @ (self.clean_null_basis != 0).astype(float))
        tolerance: Array = _ANGLE * involved * self.null_lengths + lengths[:, None] * self.null_noise
        return tolerance

    def for_response(self, response: int) -> "Solution":
        one = slice(response, response + 1)
        products = self.residual_products[one, one]
        return replace(self, coef=self.coef[:, one], residual_products=products, first=response)


def without_noise(coefficients: Array, sensitivities: Array, noise: Array) -> Array:
    """Zero the coefficients (a column for each dependency) that its noise alone could have caused."""
    return np.where(np.abs(coefficients) > np.outer(sensitivities, noise), coefficients, 0.0)


def solve(reduced: Triangle, thresholds: Array) -> Solution:
    """Solve from the triangle of [B Y], aliasing a column of B whose residual is at most its threshold."""
    matrix, inverse = reduced
    width = len(thresholds)
    if len(matrix) >= width and np.count_nonzero(np.abs(matrix.diagonal()[:width]) > thresholds) == width:
        kept, lost = np.arange(width), np.zeros(width)
        square = matrix[:width, :width]
    else:
        matrix, kept, lost = pivot(matrix, thresholds)
        square, inverse = matrix[: len(kept), kept], None
    rank = len(kept)
    effects, residuals = matrix[:rank, width:], matrix[rank:, width:]
    coef = np.zeros((width, effects.shape[1]))
    coef[kept] = solve_triangle(square, effects)
    inverse = inverse_of(square) if inverse is None else inverse[:rank, :rank]
    return Solution(Pivoted(reduced.matrix, matrix, inverse), thresholds, kept, lost, coef, residuals.T @ residuals)
