"""The two routes from rows to their triangle."""

import math
from functools import partial

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows
from linfit._errors import DataError
from linfit._linalg.arrays import Array
from linfit._linalg.cholesky import cholesky_triangle, level_means
from linfit._linalg.householder import householder_triangle, merge_triangles
from linfit._linalg.products import Gram, all_negligible, combination_products, cross_products
from linfit._linalg.triangle import Triangle

# Up to this many rows × columns², Householder QR costs little more than setting up any reducer does.
SMALL = 1 << 17


def is_small(fit_rows: FitRows) -> bool:
    return fit_rows.held is not None and fit_rows.held.size * fit_rows.held.width**2 <= SMALL


def suits_householder(fit_rows: FitRows) -> bool:
    held = fit_rows.held
    return held is not None and (is_small(fit_rows) or held.size < held.width) and not len(held.disjoint)


def gram_of(rows: CodedRows) -> Gram:
    return cross_products(rows.blocks(), rows.width, rows.disjoint)


def by_cross_products(fit_rows: FitRows, gram: Gram | None = None) -> Triangle:
    """The fast route, which hands over to the other if its result stays in doubt."""
    gram = fit_rows.reduce(gram_of) if gram is None else gram
    _check_finite(gram.squares.sum() + gram.diagonal.sum())
    return cholesky_triangle(gram, partial(_further_pass, fit_rows)) or by_householder(fit_rows, gram)


def _further_pass(fit_rows: FitRows, weights: Array, negligible: Array) -> Array:
    (width, room), held = weights.shape, fit_rows.held
    # An exact dependency usually involves few columns, and only those need be read to confirm it.
    involved = np.flatnonzero(weights.any(axis=1))
    if held is not None and held.scaling is None and 2 * len(involved) <= width:
        blocks = held.blocks(room=room, only=frozenset(involved.tolist()))
        if all_negligible(blocks, weights, negligible):
            return np.zeros((width + room, room))
    return fit_rows.reduce(lambda rows: combination_products(rows.blocks(room=room), weights, negligible))


def by_householder(fit_rows: FitRows, gram: Gram | None = None) -> Triangle:
    """The reference route. If `gram` has disjoint columns, it reduces the others' deviations from them."""
    if gram is None or not len(gram.disjoint):

        def reduced(rows: CodedRows) -> Array:
            return householder_triangle((block.dense.T for block in rows.blocks(expand=True)), rows.width)

        triangle = fit_rows.reduce(reduced, merge_triangles)
        _check_finite(np.vdot(triangle, triangle))
        return Triangle(triangle)

    means, count = level_means(gram), len(gram.others)
    deviations = np.empty((gram.border.shape[1], count))
    deviations[gram.others], deviations[gram.disjoint] = np.eye(count), -means

    def reduced_within(rows: CodedRows) -> Array:
        return householder_triangle((block.times(deviations) for block in rows.blocks(room=count)), count)

    within = fit_rows.reduce(reduced_within, merge_triangles)
    return Triangle(within, None, gram.disjoint, np.sqrt(gram.diagonal), means)


def _check_finite(squares: float) -> None:
    if not math.isfinite(squares):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")
