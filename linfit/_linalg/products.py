"""Cross-products of a design's columns, summed over blocks without expanding factors."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from linfit._linalg.arrays import NO_COLUMNS, Array, others_than, row_squares
from linfit._linalg.block import Block, CellColumns, cell_sums

# With fewer columns that never share a row, the dense triangle is as quick as eliminating them.
FEWEST_ELIMINATED = 64


@dataclass(frozen=True)
class Gram:
    """B'B. The columns `disjoint` never share a row, so their own block is a diagonal."""

    disjoint: Array
    diagonal: Array
    others: Array
    border: Array  # The rows `others` of B'B.
    # If the border is a difference of larger sums, their sizes, by which its rounding error goes.
    magnitudes: Array | None = None

    def __add__(self, other: Gram) -> Gram:
        return replace(self, diagonal=self.diagonal + other.diagonal, border=self.border + other.border)

    def without(self, columns: Array) -> Gram:
        """As if these columns were zero, but for any disjoint ones. A reducer then need not show them dependent."""
        gone, border = np.zeros(self.border.shape[1], bool), self.border.copy()
        gone[columns], gone[self.disjoint] = True, False
        border[:, gone] = border[gone[self.others]] = 0
        magnitudes = None if self.magnitudes is None else self.magnitudes * ~gone[self.others]
        return replace(self, border=border, magnitudes=magnitudes)

    @property
    def squares(self) -> Array:
        """The squared length of each of the other columns."""
        return np.asarray(self.border[np.arange(len(self.others)), self.others])


def cross_products(blocks: Iterable[Block], width: int, disjoint: Array = NO_COLUMNS) -> Gram:
    """`disjoint` must be the first columns of one of the blocks' sets of cells, or none.

    With the dense columns (1, x, y) and cells of g and of h, three kinds of sum are kept: `dense`, which is 3 × 3;
    `with_dense`, the sums of 1, x and y in each level of g, and in each of h; and `with_cells`, the table of g by h.
    Only at the end are they put in their places.
    """
    block = None
    dense: Any = 0.0
    with_dense: dict[int, Any] = defaultdict(float)
    with_cells: dict[tuple[int, int], Array] = {}
    for block in blocks:
        dense = dense + _dense_products(block)
        for i, cells in enumerate(block.cells):
            with_dense[i] = with_dense[i] + cell_sums(cells, block.dense)
        for (i, first), (j, second) in combinations(enumerate(block.cells), 2):
            if (i, j) not in with_cells:
                with_cells[i, j] = np.zeros((first.count, second.count))
            _add_joint_sums(with_cells[i, j], first, second)
    if block is not None and not block.cells:
        return Gram(NO_COLUMNS, np.empty(0), np.arange(width), dense)
    sums = _Border(width, disjoint)
    if block is not None:
        sums.add(block.dense_columns[:, None], block.dense_columns, dense)
        for i, cells in enumerate(block.cells):
            by_dense_column, squares = with_dense[i][:-1], with_dense[i][-1]
            sums.add_pair(block.dense_columns[None], cells.columns, by_dense_column)
            sums.add_within(cells.columns, squares)
        for (i, j), table in with_cells.items():
            sums.add_pair(block.cells[i].columns, block.cells[j].columns, table)
    return Gram(disjoint, sums.squares[disjoint], sums.others, sums.border[:-1, :-1])


def _dense_products(block: Block) -> Array:
    count = len(block.dense)
    square: Array = (block.padded @ block.padded.T)[:count, :count]
    if not count:
        return square
    last = block.dense[-1]
    # The response's total and its squares carry σ and F, and pairwise sums lose less than the BLAS's running ones.
    square[-1, 0] = square[0, -1] = (block.dense[0] * last).sum()
    square[-1, -1] = (last * last).sum()
    return square


def _add_joint_sums(table: Array, first: CellColumns, second: CellColumns) -> None:
    """Add each row's product of values to the table's entry for its pair of cells."""
    values: Any = 1.0 if first.values is None else first.values
    values = values if second.values is None else values * second.values
    np.add.at(table.reshape(-1), first.codes * second.count + second.codes, values)


class _Border:
    """Puts sums by cell in their places in B'B, of which only the rows `others` and the diagonal are held.

    With the columns (1, x, g2, g3) and g's two disjoint, the border has the rows of 1 and x. The sum of x in level 3
    goes to border[1, 3]. Its mirror image has no row, and level 1 has no column (-1): those go to a spare last row
    and column, which are then cut off.
    """

    def __init__(self, width: int, disjoint: Array) -> None:
        self.others = others_than(disjoint, width)
        self.border, self.squares = np.zeros((len(self.others) + 1, width + 1)), np.zeros(width + 1)
        self._rows = np.full(width + 1, len(self.others))
        self._rows[self.others] = np.arange(len(self.others))

    def add(self, first: Array, second: Array, sums: Array) -> None:
        """Add to the entries (first, second) of B'B, which broadcast to the shape of `sums`."""
        rows, stride = self._rows[first], self.border.shape[1]
        if (rows < len(self.others)).any():
            places = rows * stride + second % stride
            np.add.at(self.border.reshape(-1), places.ravel(), sums.ravel())

    def add_pair(self, firsts: Array, seconds: Array, table: Array) -> None:
        """Add a table with a row and a column for each cell, for each set of columns on either side."""
        for first, second in product(firsts, seconds):
            self.add(first[:, None], second, table)
            self.add(second, first[:, None], table)

    def add_within(self, columns: Array, squares: Array) -> None:
        """Add the products among the sets of columns that share the same cells."""
        self.squares[columns[0]] = squares
        for first, second in product(columns, repeat=2):
            self.add(first, second, squares)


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
