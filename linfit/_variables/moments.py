"""Summaries of a column that add up over chunks. Each is of all rows or, with a last axis, of each group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array, column_norms, inverse_of
from linfit._linalg.householder import merge_triangles
from linfit._linalg.stack import Triangles, by_group, merged, triangles_of

_STRIDE = 1 << 13
# A polynomial whose residual on the lower ones is under this share of the longest adds nothing to them.
_DEPENDENT = 1e-11


@dataclass(frozen=True)
class Moments:
    """Of the values that are not missing. Each field is one number, or an array of them."""

    count: Any = 0
    mean: Any = np.nan
    squares: Any = 0.0  # About the mean.
    low: Any = np.nan
    high: Any = np.nan
    missing: Any = 0

    @classmethod
    def of(cls, values: Array) -> Moments:
        absent = np.isnan(values)
        missing = int(np.count_nonzero(absent))
        present = (values[~absent] if missing else values).astype(float, copy=False)
        if not len(present):
            return cls(missing=missing)
        mean = present.mean()
        deviations = present - mean
        correction = deviations.mean() if np.isfinite(mean) else 0.0
        squares = np.square(deviations, out=deviations).sum() - len(present) * correction**2
        return cls(len(present), mean + correction, max(squares, 0.0), present.min(), present.max(), missing)

    @classmethod
    def of_groups(cls, values: Array, groups: Array, size: int) -> Moments:
        """`groups` numbers each value's group, from 0 to `size` - 1."""
        absent = np.isnan(values)
        missing = np.bincount(groups[absent], minlength=size)
        if missing.any():
            values, groups = values[~absent], groups[~absent]
        count, (low, high) = np.bincount(groups, minlength=size), np.outer([1, -1], np.full(size, np.inf))
        mean = np.bincount(groups, values, size) / count
        deviations = values - mean.take(groups)
        correction = np.nan_to_num(np.bincount(groups, deviations, size) / count)
        squares = np.bincount(groups, deviations**2, size) - count * correction**2
        np.minimum.at(low, groups, values)
        np.maximum.at(high, groups, values)
        low[count == 0] = high[count == 0] = np.nan
        return cls(count, mean + correction, np.where(low < high, np.maximum(squares, 0), 0), low, high, missing)

    def __add__(self, other: Moments) -> Moments:
        count = self.count + other.count
        gap = np.where((self.count > 0) & (other.count > 0), other.mean - self.mean, 0.0)
        share = other.count / np.maximum(count, 1)
        mean = np.where(self.count > 0, self.mean, other.mean) + gap * share
        squares = self.squares + other.squares + gap * gap * self.count * share
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Moments(count, mean, squares, low, high, self.missing + other.missing)

    def take(self, groups: Array) -> Moments:
        return Moments(*(field.take(groups) for field in vars(self).values()))

    @property
    def variance(self) -> Any:
        return self.squares / np.where(self.count > 1, self.count - 1, np.nan)


@dataclass(frozen=True)
class PolynomialTriangle:
    """R with R'R = P'P, where P has the polynomials of degree 0, 1, ... of a column."""

    matrix: Array

    @classmethod
    def of(cls, columns: Array) -> PolynomialTriangle:
        matrix = np.empty((0, len(columns)))
        for start in range(0, columns.shape[1], _STRIDE):
            matrix = merge_triangles(matrix, columns[:, start : start + _STRIDE].T)
        return cls(matrix)

    def __add__(self, other: PolynomialTriangle) -> PolynomialTriangle:
        return PolynomialTriangle(merge_triangles(self.matrix, other.matrix))

    def orthonormal(self, columns: Array) -> Array | None:
        """The orthonormal polynomials of degree 1 and up, or None if the column has too few values for them."""
        diagonal = self.matrix.diagonal()
        if len(diagonal) < len(columns) or (np.abs(diagonal) <= _DEPENDENT * column_norms(self.matrix).max()).any():
            return None
        return np.asarray((inverse_of(self.matrix) * np.sign(diagonal)).T[1:] @ columns)


@dataclass(frozen=True)
class PolynomialTriangles:
    """The same for each group."""

    matrices: Array

    @classmethod
    def of(cls, columns: Array, groups: Array, size: int) -> PolynomialTriangles:
        matrices, order = np.zeros((len(columns), len(columns), size)), by_group(groups, size)
        if len(order):
            found = merged([triangles_of(columns.take(order, axis=1), None, groups[order])])[0]
            matrices[:, :, found.groups] = found.matrices
        return cls(matrices)

    def __add__(self, other: PolynomialTriangles) -> PolynomialTriangles:
        every = np.arange(self.matrices.shape[2])
        return PolynomialTriangles(merged([Triangles(every, own.matrices) for own in (self, other)])[0].matrices)

    def take(self, groups: Array) -> PolynomialTriangles:
        return PolynomialTriangles(self.matrices.take(groups, axis=2))

    def orthonormal(self, columns: Array, groups: Array) -> Array:
        """Solve R'q = p in each row, with its group's R. They are NaN in a group that has too few values."""
        matrices, found = self.matrices, np.array(columns)
        diagonal = np.einsum("iig->ig", matrices)
        longest = np.sqrt(np.einsum("ijg,ijg->jg", matrices, matrices)).max(axis=0)
        diagonal = np.where((diagonal > _DEPENDENT * longest).all(axis=0), diagonal, np.nan)
        for degree, polynomial in enumerate(found):
            for lower in range(degree):
                polynomial -= matrices[lower, degree].take(groups) * found[lower]
            polynomial /= diagonal[degree].take(groups)
        return found[1:]
