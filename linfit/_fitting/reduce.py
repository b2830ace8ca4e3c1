"""The two routes from rows to their triangle."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from linfit._design.rows import Rows
from linfit._design.sample import Sample
from linfit._errors import DataError
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block
from linfit._linalg.cholesky import Products, Triangle, cholesky_triangle
from linfit._linalg.householder import householder_triangle, merge_triangles
from linfit._linalg.products import Gram, all_negligible, combination_products, cross_products

# Up to this many rows × columns², Householder QR costs little more than setting up any reducer does.
SMALL = 1 << 17


class Blocked(Protocol):
    @property
    def width(self) -> int: ...

    def blocks(self, *, expand: bool = False, room: int = 0) -> Iterator[Block]: ...


# Other responses or weights, in place of the sample's own.
View = Callable[[Rows], Blocked]


def _unchanged(rows: Rows) -> Rows:
    return rows


def is_small(sample: Sample) -> bool:
    return sample.held is not None and sample.held.size * sample.held.width**2 <= SMALL


def suits_householder(sample: Sample) -> bool:
    return is_small(sample) or (sample.held is not None and sample.held.size < sample.held.width)


def by_best_route(sample: Sample, view: View) -> Triangle:
    return by_householder(sample, view) if suits_householder(sample) else by_cross_products(sample, view=view)


def gram_of(rows: Blocked) -> Gram:
    return cross_products(rows.blocks(), rows.width)


def by_cross_products(sample: Sample, gram: Gram | None = None, view: View = _unchanged) -> Triangle:
    """The fast route, which hands over to the other if its result stays in doubt."""
    gram = sample.reduce(lambda rows: gram_of(view(rows))) if gram is None else gram
    _check_finite(gram.squares.sum())
    return cholesky_triangle(gram.written_out(), further_pass(sample, view)) or by_householder(sample, view)


def further_pass(sample: Sample, view: View = _unchanged) -> Products:
    def products(weights: Array, negligible: Array) -> Array:
        width, room = weights.shape
        # An exact dependency usually involves few columns, and only those need be read to confirm it.
        only = frozenset(weights.nonzero()[0].tolist())
        if (
            view is _unchanged
            and sample.held is not None
            and 2 * len(only) <= width
            and all_negligible(sample.held.blocks(room=room, only=only), weights, negligible)
        ):
            return np.zeros((width + room, room))
        return sample.reduce(lambda rows: combination_products(view(rows).blocks(room=room), weights, negligible))

    return products


def by_householder(sample: Sample, view: View = _unchanged) -> Triangle:
    def reduced(rows: Rows) -> Array:
        seen = view(rows)
        return householder_triangle(seen.blocks(expand=True), seen.width)

    triangle = sample.reduce(reduced, merge_triangles)
    _check_finite(np.vdot(triangle, triangle))
    return Triangle(triangle)


def _check_finite(squares: float) -> None:
    if not math.isfinite(squares):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")
