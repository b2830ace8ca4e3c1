"""Small array helpers."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)

_P = ParamSpec("_P")
_T = TypeVar("_T")


def quiet(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Run with IEEE arithmetic and without numpy's warnings: 0/0 is NaN, and 1/0 is infinite."""

    @wraps(function)
    def quietly(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quietly


@quiet
def divide(numerator: Any, denominator: Any) -> Any:
    return np.divide(numerator, denominator)


def row_squares(matrix: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", matrix, matrix)
    return squares


def row_norms(matrix: Array) -> Array:
    norms: Array = np.sqrt(row_squares(matrix))
    return norms


def column_norms(matrix: Array) -> Array:
    return row_norms(matrix.T)


def nonzero(scales: Array) -> Array:
    """Scales that are safe to divide by."""
    return np.where(scales > 0, scales, 1.0)


def triangle_of(matrix: Array) -> Array:
    """R of matrix = QR, without pivoting."""
    if not matrix.size:
        return matrix[:0]
    width = matrix.shape[1]
    factored: Array = lapack.dgeqrf(matrix, lwork=32 * width)[0][:width]
    order = np.arange(width)
    return np.where(order[: len(factored), None] <= order, factored, 0.0)


def inverse_of(triangle: Array) -> Array:
    """The inverse of a square upper triangle."""
    inverse: Array = lapack.dtrtri(triangle)[0] if triangle.size else triangle
    return inverse
