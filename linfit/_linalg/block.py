"""A block of rows of a design, whose wide indicator columns are held as cell codes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import Array


class Cells(NamedTuple):
    """Indicator columns times `values`: row i has `values[i]` in each of the columns `columns[:, codes[i]]`."""

    codes: Array
    values: Array | None  # None stands for ones.
    columns: Array  # A row for each set of columns, or -1 where a cell has none. The first set's all differ.


@dataclass(frozen=True)
class Block:
    """The matrix B, with `width` columns. Row j of `dense` is its column `dense_columns[j]`."""

    width: int
    dense: Array
    dense_columns: Array
    cells: list[Cells]

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def times(self, matrix: Array) -> Array:
        """B · matrix."""
        product: Array = (matrix[self.dense_columns].T @ self.dense).T
        for codes, values, columns in self.cells:
            # Whichever is shorter is looked up first: the cells, or the rows.
            few = columns.shape[1] < len(codes)
            places = columns if few else columns[:, codes]
            part = sum(np.where(place[:, None] >= 0, matrix[place], 0.0) for place in places)
            part = np.take(part, codes, axis=0) if few else part
            product += part if values is None else part * values[:, None]
        return product

    def transposed_times(self, matrix: Array) -> Array:
        """B' · matrix."""
        product = np.zeros((self.width + 1, matrix.shape[1]))
        product[self.dense_columns] = self.dense @ matrix
        for cells in self.cells:
            np.add.at(
                product,
                cells.columns,
                cell_sums(cells, np.ascontiguousarray(matrix.T))[:-1].T[None].repeat(len(cells.columns), 0),
            )
        return product[:-1]

    def entries(self) -> tuple[Array, Array]:
        """The values that may be nonzero, and their columns: two arrays that broadcast to (entries, rows)."""
        if not self.cells:
            return self.dense, self.dense_columns[:, None]
        values, columns = [self.dense], [np.broadcast_to(self.dense_columns[:, None], self.dense.shape)]
        for cells in self.cells:
            position = cells.columns.take(cells.codes, axis=1)
            values.append(np.where(position >= 0, 1.0 if cells.values is None else cells.values, 0.0))
            columns.append(np.maximum(position, 0))
        return np.concatenate(values), np.concatenate(columns)

    def written_out(self, rows: Array) -> Array:
        """B[rows]."""
        values, columns = self.entries()
        matrix = np.zeros((len(rows), self.width))
        np.add.at(matrix, (np.arange(len(rows)), np.broadcast_to(columns, values.shape)[:, rows]), values[:, rows])
        return matrix

    def add_rows_to(self, totals: Array, groups: Array, factors: Array) -> None:
        """Add `factors[i]` times row i to column `groups[i]` of `totals`, which is C-contiguous."""
        values, columns = self.entries()
        for entry, column in zip(values, columns, strict=True):
            np.add.at(totals.reshape(-1), column * totals.shape[1] + groups, entry * factors)


def cell_sums(cells: Cells, vectors: Array) -> Array:
    """For each row v of `vectors`, the sum of v·values in every cell; and, in a last row, that of values²."""
    codes, values, columns = cells
    count = columns.shape[1]
    # A long running sum loses digits, so consecutive runs of rows go to separate tables.
    lanes = max(1, min(len(codes) // max(64, 8 * count), 4096 // count))
    if lanes > 1:
        codes = codes * lanes + np.repeat(np.arange(lanes), -(-len(codes) // lanes))[: len(codes)]
    sums = np.zeros((len(vectors) + 1, lanes * count))
    for total, vector in zip(sums, vectors, strict=False):
        np.add.at(total, codes, vector if values is None else vector * values)
    np.add.at(sums[-1], codes, 1.0 if values is None else values * values)
    totals: Array = sums.reshape(len(sums), count, lanes).sum(axis=2)
    return totals
