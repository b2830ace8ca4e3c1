"""The two routes from rows to their triangle."""

import math
from collections.abc import Callable

import numpy as np

from linfit._design.rows import Rows
from linfit._design.sample import Sample
from linfit._errors import DataError
from linfit._linalg.arrays import Array
from linfit._linalg.cholesky import Triangle, cholesky_triangle
from linfit._linalg.householder import householder_triangle, merge_triangles
from linfit._linalg.products import Gram, combination_products, cross_products

# Other responses or weights, in place of the sample's own.
View = Callable[[Rows], Rows]


def _unchanged(rows: Rows) -> Rows:
    return rows


def gram_of(rows: Rows) -> Gram:
    return cross_products(rows.blocks(), rows.width)


def by_cross_products(sample: Sample, gram: Gram | None = None, view: View = _unchanged) -> Triangle:
    """The fast route, which hands over to the other if its result stays in doubt."""
    gram = sample.reduce(lambda rows: gram_of(view(rows))) if gram is None else gram
    _check_finite(gram.squares.sum())

    def products(weights: Array, negligible: Array) -> Array:
        return sample.reduce(
            lambda rows: combination_products(view(rows).blocks(room=weights.shape[1]), weights, negligible)
        )

    return cholesky_triangle(gram.written_out(), products) or by_householder(sample, view)


def by_householder(sample: Sample, view: View = _unchanged) -> Triangle:
    def triangle_of(rows: Rows) -> Array:
        return householder_triangle(rows.blocks(expand=True), rows.width)

    triangle = sample.reduce(lambda rows: triangle_of(view(rows)), merge_triangles)
    _check_finite(np.vdot(triangle, triangle))
    return Triangle(triangle)


def _check_finite(squares: float) -> None:
    if not math.isfinite(squares):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")
