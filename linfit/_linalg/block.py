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

    def table(self, matrix: Array) -> Array:
        """For each cell, the sum of the rows of `matrix` that belong to its columns."""
        return np.asarray(sum(np.where(columns[:, None] >= 0, matrix[columns], 0.0) for columns in self.columns))


@dataclass(frozen=True)
class Block:
    """The matrix B, with `width` columns. Row j of `dense` is its column `dense_columns[j]`."""

    width: int
    padded: Array  # `dense`, and then rows of zeros: the BLAS can be twice as fast on a multiple of four.
    dense_columns: Array
    cells: list[Cells]

    @property
    def dense(self) -> Array:
        return self.padded[: len(self.dense_columns)]

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def times(self, matrix: Array) -> Array:
        """B · matrix."""
        product: Array = matrix[self.dense_columns].T @ self.dense
        for cells in self.cells:
            part = np.ascontiguousarray(cells.table(matrix).T).take(cells.codes, axis=1, mode="clip")
            if cells.values is not None:
                part *= cells.values
            product += part
        return product.T

    def scaled(self, factors: Array) -> "Block":
        """With each row times its factor. This block's own arrays are overwritten."""
        # An unpickled array has its own copy of the dtype, for which np.add.at is ten times slower.
        factors = factors.view(np.float64)
        cells = [part._replace(values=factors if part.values is None else part.values * factors) for part in self.cells]
        np.multiply(self.dense, factors, out=self.dense)
        return Block(self.width, self.padded, self.dense_columns, cells)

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

    def add_rows_to(self, totals: Array, groups: Array) -> None:
        """Add row i to column `groups[i]` of `totals`, which is C-contiguous and has a spare last row."""
        for column, values in zip(self.dense_columns, self.dense, strict=True):
            np.add.at(totals[column], groups, values)
        for codes, weights, columns in self.cells:
            for starts in columns % len(totals) * totals.shape[1]:
                np.add.at(totals.reshape(-1), starts.take(codes) + groups, 1.0 if weights is None else weights)


def cell_sums(cells: Cells, vectors: Array) -> Array:
    """For each row v of `vectors`, the sum of v·values in every cell; and, in a last row, that of values²."""
    codes, values, columns = cells
    count = columns.shape[1]
    # A long running sum loses digits, so rows take turns among several tables.
    lanes = 1 << max(1, min(len(codes) // max(64, 8 * count), 4096 // count)).bit_length() - 1
    if lanes > 1:
        codes = codes * lanes
        codes += np.arange(len(codes)) & (lanes - 1)
    sums = np.zeros((len(vectors) + 1, lanes * count))
    for total, vector in zip(sums, vectors, strict=False):
        np.add.at(total, codes, vector if values is None else vector * values)
    np.add.at(sums[-1], codes, 1.0 if values is None else values * values)
    totals: Array = sums.reshape(len(sums), count, lanes).sum(axis=2)
    return totals
