"""Cross-products of a design's columns, summed over blocks without expanding factors."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array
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
        product, last = block.dense @ block.dense.T, block.dense[-1]
        # The response's total and its squares carry σ and F, and pairwise sums lose less than the BLAS's running ones.
        product[-1, 0] = product[0, -1] = (block.dense[0] * last).sum()
        product[-1, -1] = (last * last).sum()
        dense = dense + product
        for i, cells in enumerate(block.cells):
            sums[i] = sums[i] + cell_sums(cells, block.dense)
        for (i, first), (j, second) in combinations(enumerate(block.cells), 2):
            values: Any = 1.0 if first.values is None else first.values
            values = values if second.values is None else values * second.values
            if (i, j) not in tables:
                tables[i, j] = np.zeros((len(first.columns), len(second.columns)))
            np.add.at(tables[i, j].reshape(-1), first.codes * len(second.columns) + second.codes, values)
    if block is None or not block.cells:
        border = np.zeros((width, width)) if block is None else dense
        return Gram(np.empty(0, np.intp), np.empty(0), np.arange(width), border)
    return _assembled(block, dense, sums, tables)


def _assembled(block: Block, dense: Array, sums: dict[int, Array], tables: dict[tuple[int, int], Array]) -> Gram:
    widest = max(range(len(block.cells)), key=lambda i: len(block.cells[i].columns))
    present = block.cells[widest].columns >= 0
    disjoint = block.cells[widest].columns[present]
    is_other = np.ones(block.width + 1, bool)
    is_other[disjoint] = is_other[-1] = False
    others = is_other.nonzero()[0]
    # What has no place in the border is written to a spare last row and column.
    row = np.where(is_other, is_other.cumsum() - 1, -1)
    border = np.zeros((len(others) + 1, block.width + 1))
    border[row[block.dense_columns, None], block.dense_columns] = dense
    parts = [(block.dense_columns, cells.columns, sums[i][:-1]) for i, cells in enumerate(block.cells)]
    parts += [(block.cells[i].columns, block.cells[j].columns, table) for (i, j), table in tables.items()]
    for first, second, part in parts:
        border[row[first, None], second] = part
        border[row[second, None], first] = part.T
    for i, cells in enumerate(block.cells):
        border[row[cells.columns], cells.columns] = sums[i][-1]
    return Gram(disjoint, sums[widest][-1][present], others, border[:-1, :-1])


def combination_products(blocks: Iterable[Block], weights: Array) -> Array:
    """B'Z stacked on Z'Z, for the combinations of columns Z = B · weights."""
    width, count = weights.shape
    total = np.zeros((width + count, count))
    for block in blocks:
        combined = block.times(weights)
        total[:width] += block.transposed_times(combined)
        total[width:] += combined.T @ combined
    return total
