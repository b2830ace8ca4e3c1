"""The two routes from rows to their triangle."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows
from linfit._errors import DataError
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block
from linfit._linalg.cholesky import Products, cholesky_triangle, level_means
from linfit._linalg.householder import householder_triangle, merge_triangles
from linfit._linalg.products import Gram, all_negligible, combination_products, cross_products
from linfit._linalg.triangle import Triangle

# Up to this many rows × columns², Householder QR costs little more than setting up any reducer does.
SMALL = 1 << 17


class Blocked(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def disjoint(self) -> Array: ...

    def blocks(self, *, expand: bool = False, room: int = 0) -> Iterator[Block]: ...


# Other responses or weights, in place of the fit's own.
View = Callable[[CodedRows], Blocked]


def _unchanged(rows: CodedRows) -> CodedRows:
    return rows


def is_small(fit_rows: FitRows) -> bool:
    return fit_rows.held is not None and fit_rows.held.size * fit_rows.held.width**2 <= SMALL


def suits_householder(fit_rows: FitRows) -> bool:
    held = fit_rows.held
    return held is not None and (is_small(fit_rows) or held.size < held.width) and not len(held.disjoint)


def by_best_route(fit_rows: FitRows, view: View) -> Triangle:
    return by_householder(fit_rows, view) if suits_householder(fit_rows) else by_cross_products(fit_rows, view=view)


def gram_of(rows: Blocked) -> Gram:
    return cross_products(rows.blocks(), rows.width, rows.disjoint)


def by_cross_products(fit_rows: FitRows, gram: Gram | None = None, view: View = _unchanged) -> Triangle:
    """The fast route, which hands over to the other if its result stays in doubt."""
    gram = fit_rows.reduce(lambda rows: gram_of(view(rows))) if gram is None else gram
    _check_finite(gram.squares.sum() + gram.diagonal.sum())
    return cholesky_triangle(gram, _further_pass(fit_rows, view)) or by_householder(fit_rows, view, gram)


def _further_pass(fit_rows: FitRows, view: View) -> Products:
    def products(weights: Array, negligible: Array) -> Array:
        width, room = weights.shape
        # An exact dependency usually involves few columns, and only those need be read to confirm it.
        involved = np.flatnonzero(weights.any(axis=1))
        if view is _unchanged and fit_rows.held is not None and 2 * len(involved) <= width:
            blocks = fit_rows.held.blocks(room=room, only=frozenset(involved.tolist()))
            if all_negligible(blocks, weights, negligible):
                return np.zeros((width + room, room))
        return fit_rows.reduce(lambda rows: combination_products(view(rows).blocks(room=room), weights, negligible))

    return products


def by_householder(fit_rows: FitRows, view: View = _unchanged, gram: Gram | None = None) -> Triangle:
    """The reference route. If `gram` has disjoint columns, it reduces the others' deviations from them."""
    if gram is None or not len(gram.disjoint):

        def reduced(rows: CodedRows) -> Array:
            seen = view(rows)
            return householder_triangle((block.dense.T for block in seen.blocks(expand=True)), seen.width)

        triangle = fit_rows.reduce(reduced, merge_triangles)
        _check_finite(np.vdot(triangle, triangle))
        return Triangle(triangle)

    means, count = level_means(gram), len(gram.others)
    deviations = np.empty((gram.border.shape[1], count))
    deviations[gram.others], deviations[gram.disjoint] = np.eye(count), -means

    def reduced_within(rows: CodedRows) -> Array:
        return householder_triangle((block.times(deviations) for block in view(rows).blocks(room=count)), count)

    return Triangle(
        fit_rows.reduce(reduced_within, merge_triangles), None, gram.disjoint, np.sqrt(gram.diagonal), means
    )


def _check_finite(squares: float) -> None:
    if not math.isfinite(squares):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")
