"""Small array helpers."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.linalg import lapack

Array = NDArray[Any]
# An Array, or a scipy sparse array.
Matrix = Any
NO_COLUMNS: Array = np.empty(0, np.intp)
# With more columns than this, a matrix that is mostly zeros is worth holding as a sparse array.
WIDE = 128
EPS = float(np.finfo(float).eps)
# A divisor is raised to this, if it may be zero. Its reciprocal does not overflow.
TINY = 1e-300


def quiet[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Run with IEEE arithmetic and without numpy's warnings: 0/0 is NaN, and 1/0 is infinite."""

    @wraps(function)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quietly


@quiet
def divide(numerator: Any, denominator: Any) -> Any:
    return np.divide(numerator, denominator)


def as_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def unit_rows(columns: Array, width: int) -> Matrix:
    """The rows `columns` of the identity."""
    if width > WIDE:
        entries = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        return scipy.sparse.csr_array(entries, shape=(len(columns), width))
    rows = np.zeros((len(columns), width))
    rows[np.arange(len(columns)), columns] = 1
    return rows


def others_than(positions: Array, count: int) -> Array:
    """The rest of range(count), ascending."""
    wanted = np.ones(count, bool)
    wanted[positions] = False
    return wanted.nonzero()[0]


def row_dots(first: Array, second: Array) -> Array:
    dots: Array = np.einsum("ij,ij->i", first, second)
    return dots


def row_forms(rows: Array, matrix: Array) -> Array:
    """a'·matrix·a for each row a."""
    return row_dots(rows @ matrix, rows)


def row_squares(matrix: Matrix) -> Array:
    if isinstance(matrix, np.ndarray):
        return row_dots(matrix, matrix)
    return np.asarray(matrix.power(2) @ np.ones(matrix.shape[1]))


def row_norms(matrix: Matrix) -> Array:
    norms: Array = np.sqrt(row_squares(matrix))
    return norms


def column_norms(matrix: Matrix) -> Array:
    return row_norms(matrix.T)


def nonzero(scales: Array) -> Array:
    """Scales that are safe to divide by."""
    return np.where(scales > 0, scales, 1.0)


# numpy and scipy each have a pool of BLAS threads, and the two fight when work alternates between them. So scipy gets
# only matrices that are too small to wake its own: triangles are halved, and the products in between are numpy's.
_LEAF = 64


def triangle_of(matrix: Array) -> Array:
    """R of matrix = QR, without pivoting."""
    if not matrix.size:
        return matrix[:0]
    if matrix.size > _LEAF**2:
        return np.asarray(np.linalg.qr(matrix, mode="r"))
    width = matrix.shape[1]
    factored: Array = lapack.dgeqrf(matrix, lwork=32 * width)[0][:width]
    order = np.arange(width)
    return np.where(order[: len(factored), None] <= order, factored, 0.0)


def inverse_of(triangle: Array) -> Array:
    """The inverse of a square upper triangle."""
    if len(triangle) <= _LEAF:
        return np.asarray(lapack.dtrtri(triangle)[0]) if len(triangle) else triangle
    first, second = slice(len(triangle) // 2), slice(len(triangle) // 2, None)
    inverse = np.zeros(triangle.shape)
    inverse[first, first], inverse[second, second] = map(inverse_of, (triangle[first, first], triangle[second, second]))
    # Solving row by row keeps a small row accurate beside large ones, and standard errors are the rows' lengths.
    known = inverse[first, first] @ triangle[first, second]
    inverse[first, second] = -solve_triangle(triangle[second, second], known.T, transposed=True).T
    return inverse


def solve_triangle(triangle: Array, right: Array, transposed: bool = False) -> Array:
    """R⁻¹·right, or R'⁻¹·right, for a square upper triangle R."""
    if right.shape[1:] == (1,) and 0 < len(triangle) <= _LEAF:
        return np.asarray(lapack.dtrtrs(triangle, right, trans=transposed)[0])
    if len(triangle) <= _LEAF:
        return (
            np.linalg.solve(triangle.T[::-1, ::-1], right[::-1])[::-1]
            if transposed
            else np.linalg.solve(triangle, right)
        )
    first, second = slice(len(triangle) // 2), slice(len(triangle) // 2, None)
    known, rest, between = (
        (first, second, triangle[first, second].T) if transposed else (second, first, triangle[first, second])
    )
    found = np.empty(right.shape)
    found[known] = solve_triangle(triangle[known, known], right[known], transposed)
    found[rest] = solve_triangle(triangle[rest, rest], right[rest] - between @ found[known], transposed)
    return found


def cholesky_of(gram: Array) -> Array | None:
    """The upper triangle R with R'R = gram, or None if gram is not positive definite."""
    try:
        return np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
