"""Numbering cells; and sums by group, and by pair of groups, that are made chunk by chunk and add up in linear time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from linfit._linalg.arrays import Array, Matrix

# What it costs to sort a row, and to start a group's matrix product, in sums by group of one product.
_SORTING, _STARTING = 24, 2048


def cell_codes(codes: Sequence[Array], sizes: Sequence[int], rows: int) -> Array:
    """Number the cells of some factors, the first varying fastest. With no factor, all `rows` are in the cell 0.

    With a in {0, 1, 2} and b in {0, 1}, the row (a=2, b=1) is in cell 2 + 3·1 = 5. The last size is not needed.
    """
    if not codes:
        return np.zeros(rows, np.intp)
    cells, stride = codes[0].astype(np.intp, copy=False), 1
    for i in range(1, len(codes)):
        stride *= sizes[i - 1]
        cells = cells + stride * codes[i].astype(np.intp, copy=False)
    return cells


def renumbered(cells: Array, count: int, *, sort: bool = False) -> tuple[Array, Array]:
    """Each row's place among the cells that occur, of `count`; and those cells, which ascend if `sort`.

    The cells (5, 0, 5, -2) have the places (1, 0, 1, -1) in (0, 5). A negative one is missing.
    """
    if count <= 2 * len(cells):  # Counting is quicker than hashing.
        seen = np.zeros(count + 1, bool)  # The last is for the missing.
        cells = np.maximum(cells, -1) if cells.min(initial=0) < -1 else cells
        seen[cells] = True
        if seen[:-1].all():
            return cells, np.arange(count)
        places = seen.cumsum() - 1
        places[-1] = -1
        return places.take(cells), np.flatnonzero(seen[:-1])
    places, present = np.full(len(cells), -1), cells >= 0
    places[present], distinct = pd.factorize(cells[present], sort=sort)
    return places, distinct


def occupied_cells(codes: Array) -> Array:
    """Number the combinations that occur, in order, from a row of codes for each factor. The first varies slowest.

    The rows (a, b) = (1, 0), (0, 2), (1, 0) are in the cells 1, 0, 1.
    """
    cells, count = np.zeros(codes.shape[1], np.intp), 1
    for own in codes:  # One at a time, so that no number passes rows × levels.
        size = int(own.max(initial=0)) + 1
        pairs = cell_codes([own] if count == 1 else [own, cells], [size], len(own))
        cells, distinct = renumbered(pairs, size * count, sort=True)
        count = len(distinct)
    return cells


def cell_sums(cells: Array, count: int, values: Array) -> tuple[Array, Array]:
    """Some of `count` cells, ascending, and the sum of the values in each. It is zero in all the others."""
    if count <= 4 * len(values):
        sums = np.bincount(cells, values) if count > 1 else values.sum(keepdims=True)
        distinct = np.flatnonzero(sums)
        return distinct, sums[distinct]
    distinct, places = np.unique(cells, return_inverse=True)
    return distinct, np.bincount(places, values)


@dataclass(frozen=True)
class Pile[T]:
    """Parts that are combined only when the later ones outweigh the first. So a chunk costs its own size, not all's."""

    parts: tuple[T, ...]
    sizes: tuple[int, ...]
    combine: Callable[[Sequence[T]], tuple[T, int]]

    @classmethod
    def of(cls, part: T, size: int, combine: Callable[[Sequence[T]], tuple[T, int]]) -> Pile[T]:
        return cls((part,), (size,), combine)

    def __add__(self, other: Pile[T]) -> Pile[T]:
        parts, sizes = self.parts + other.parts, self.sizes + other.sizes
        if sum(sizes) < 2 * sizes[0]:
            return Pile(parts, sizes, self.combine)
        return Pile.of(*self.combine(parts), self.combine)

    @property
    def total(self) -> T:
        return self.parts[0] if len(self.parts) == 1 else self.combine(self.parts)[0]


class GroupSums:
    """For each of some vectors, its sum in each of `count` groups."""

    def __init__(self, vectors: int, count: int, rows: int) -> None:
        """With fewer `rows` to come than groups, the rows are held as they are."""
        self.shape = vectors, count
        self._sums = np.zeros(self.shape) if rows >= count else None
        self._waiting: list[tuple[Array, Array]] = []

    def add(self, groups: Array, vectors: Array | Sequence[Array]) -> None:
        if self._sums is None:
            self._waiting.append((groups, np.array(vectors)))
            return
        for sums, vector in zip(self._sums, vectors, strict=True):
            np.add.at(sums, groups, vector)

    def __add__(self, other: GroupSums) -> GroupSums:
        both = GroupSums(*self.shape, rows=-1)
        sums = [part._sums for part in (self, other) if part._sums is not None]
        both._sums, both._waiting = sum(sums[1:], sums[0]) if sums else None, self._waiting + other._waiting
        if sum(len(groups) for groups, _ in both._waiting) > self.shape[1]:
            both._sums, both._waiting = both.total, []
        return both

    @property
    def total(self) -> Array:
        if self._sums is not None and not self._waiting:
            return self._sums
        total = np.zeros(self.shape) if self._sums is None else self._sums.copy()
        for groups, vectors in self._waiting:
            for sums, vector in zip(total, vectors, strict=True):
                np.add.at(sums, groups, vector.view(np.float64))
        return total


def add_products(sums: Array, groups: Array, rows: Array) -> None:
    """Add the cross-products of each group's rows to its matrix in `sums`."""
    width, counts = rows.shape[1], np.bincount(groups)
    distinct = np.flatnonzero(counts)
    if len(groups) * (width * (width + 1) // 2 - _SORTING) > _STARTING * len(distinct):
        parts = np.split(rows[np.argsort(groups, kind="stable")], counts[distinct].cumsum()[:-1])
        for group, part in zip(distinct.tolist(), parts, strict=True):
            sums[group] += part.T @ part
        return
    vectors, own = np.ascontiguousarray(rows.T), ((counts > 0).cumsum() - 1).take(groups)
    found = np.empty((width, width, len(distinct)))
    for i, j in zip(*np.triu_indices(width), strict=True):
        found[i, j] = found[j, i] = np.bincount(own, vectors[i] * vectors[j])
    sums[distinct] += found.T


def pair_sums(first: Array, second: Array, values: Array | None, shape: tuple[int, int]) -> Pile[Matrix]:
    """The sum of the values, or of ones, for each pair of codes. The table is sparse unless it is full."""
    size = shape[0] * shape[1]
    if size <= 2 * len(first) and (values is None or values.dtype.kind == "f"):
        sums = np.bincount(first * shape[1] + second, values, size).astype(float, copy=False)
        return Pile.of(sums.reshape(shape), size, _added_tables)
    places = first.astype(np.int32), second.astype(np.int32)  # Narrow indices make products quicker.
    table = scipy.sparse.coo_array((np.ones(len(first)) if values is None else values, places), shape=shape)
    return Pile.of(table, len(first), _added_tables)


def _added_tables(tables: Sequence[Matrix]) -> tuple[Matrix, int]:
    parts: list[Any] = [scipy.sparse.coo_array(table) for table in tables]
    values, rows, columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("data", "row", "col"))
    total = scipy.sparse.csr_array((values, (rows, columns)), shape=tables[0].shape)
    return total, total.nnz
