"""The reference reducer: Householder QR, block by block."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from linfit._linalg.arrays import Array, triangle_of


def merge_triangles(first: Array, second: Array) -> Array:
    """The triangle of the rows of an upper triangle `first` stacked on any rows `second`."""
    rows, width = first.shape
    if rows < width or not len(second):
        return triangle_of(np.concatenate([first, second]) if rows else second)
    merged: Array = lapack.dtpqrt(0, min(width, 16), first, second)[0]
    return merged


def householder_triangle(parts: Iterable[Array], width: int) -> Array:
    """R of B = QR, from B's rows in parts."""
    triangle = np.empty((0, width))
    for part in parts:
        triangle = merge_triangles(triangle, part)
    return triangle
