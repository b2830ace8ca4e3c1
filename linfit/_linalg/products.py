"""Cross-products of a design's columns, summed over blocks without expanding factors."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.block import Block, cell_sums


@dataclass(frozen=True)
class Gram:
    """B'B. The columns `disjoint` never share a row, so their own block is a diagonal."""

    disjoint: Array
    diagonal: Array
    others: Array
    border: Array  # The rows `others` of B'B.

    def __add__(self, other: "Gram") -> "Gram":
        if len(self.disjoint) != len(other.disjoint):  # One had no rows.
            return self if len(self.disjoint) else other
        return replace(self, diagonal=self.diagonal + other.diagonal, border=self.border + other.border)

    @property
    def squares(self) -> Array:
        squares = np.empty(self.border.shape[1])
        squares[self.disjoint], squares[self.others] = (
            self.diagonal,
            self.border[np.arange(len(self.others)), self.others],
        )
        return squares

    def written_out(self) -> Array:
        if not len(self.disjoint):
            return self.border
        gram = np.zeros((self.border.shape[1],) * 2)
        gram[:, self.others] = self.border.T
        gram[self.others] = self.border
        gram[self.disjoint, self.disjoint] = self.diagonal
        return gram


def cross_products(blocks: Iterable[Block], width: int) -> Gram:
    block = None
    dense: Any = 0.0
    sums: dict[int, Any] = defaultdict(float)
    tables: dict[tuple[int, int], Array] = {}
    for block in blocks:
        count, last = len(block.dense), block.dense[-1]
        square = (block.padded @ block.padded.T)[:count, :count]
        # The response's total and its squares carry σ and F, and pairwise sums lose less than the BLAS's running ones.
        square[-1, 0] = square[0, -1] = (block.dense[0] * last).sum()
        square[-1, -1] = (last * last).sum()
        dense = dense + square
        for i, cells in enumerate(block.cells):
            sums[i] = sums[i] + cell_sums(cells, block.dense)
        for (i, first), (j, second) in combinations(enumerate(block.cells), 2):
            values: Any = 1.0 if first.values is None else first.values
            values = values if second.values is None else values * second.values
            if (i, j) not in tables:
                tables[i, j] = np.zeros((first.columns.shape[1], second.columns.shape[1]))
            np.add.at(tables[i, j].reshape(-1), first.codes * second.columns.shape[1] + second.codes, values)
    if block is None or not block.cells:
        border = np.zeros((width, width)) if block is None else dense
        return Gram(np.empty(0, np.intp), np.empty(0), np.arange(width), border)
    return _assembled(block, dense, sums, tables)


def _assembled(block: Block, dense: Array, sums: dict[int, Array], tables: dict[tuple[int, int], Array]) -> Gram:
    widest = max(range(len(block.cells)), key=lambda i: block.cells[i].columns.shape[1])
    present = block.cells[widest].columns[0] >= 0
    disjoint = block.cells[widest].columns[0, present]
    is_other = np.ones(block.width + 1, bool)
    is_other[disjoint] = is_other[-1] = False
    others = is_other.nonzero()[0]
    # What has no place in the border is added to a spare last row and column.
    border = np.zeros((len(others) + 1, block.width + 1))
    starts = np.where(is_other, is_other.cumsum() - 1, len(others)) * border.shape[1]

    def add(first: Array, second: Array, part: Array) -> None:
        if is_other[first].any():
            np.add.at(border.reshape(-1), (starts[first] + second % border.shape[1]).ravel(), part.ravel())

    add(block.dense_columns[:, None], block.dense_columns, dense)
    parts = [(block.dense_columns[None], cells.columns, sums[i][:-1]) for i, cells in enumerate(block.cells)]
    parts += [(block.cells[i].columns, block.cells[j].columns, table) for (i, j), table in tables.items()]
    for firsts, seconds, part in parts:
        for first, second in product(firsts, seconds):
            add(first[:, None], second, part)
            add(second, first[:, None], part)
    for i, cells in enumerate(block.cells):
        for first, second in product(cells.columns, repeat=2):
            add(first, second, sums[i][-1])
    return Gram(disjoint, sums[widest][-1][present], others, border[:-1, :-1])


def all_negligible(blocks: Iterable[Block], weights: Array, negligible: Array) -> bool:
    """Whether `combination_products` would be zero. It stops at the first block that says otherwise."""
    return all((row_squares(block.times(weights).T) <= negligible).all() for block in blocks)


def combination_products(blocks: Iterable[Block], weights: Array, negligible: Array) -> Array:
    """B'Z stacked on Z'Z, for Z = B · weights. In a block, a column of Z with squares up to `negligible` is zero."""
    width, count = weights.shape
    total = np.zeros((width + count, count))
    for block in blocks:
        combined = block.times(weights)
        if len(live := np.flatnonzero(row_squares(combined.T) > negligible)):
            combined = combined if len(live) == count else combined[:, live]
            total[:width, live] += block.transposed_times(combined)
            total[width + live[:, None], live] += combined.T @ combined
    return total
