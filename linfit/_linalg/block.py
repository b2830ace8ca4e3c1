"""A block of rows of a design, whose wide indicator columns are held as cell codes."""

from dataclasses import dataclass, replace
from itertools import product as product_of

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix

# From this many columns, a cell's whole row is quicker to look up than each column in turn.
_WIDE = 8


@dataclass(frozen=True, slots=True)
class CellColumns:
    """Indicator columns times `values`: row i has `values[i]` in each of the columns `columns[:, codes[i]]`."""

    codes: Array
    values: Array | None  # None stands for ones.
    columns: Array  # A row for each set of columns, or -1 where a cell has none. The first set's all differ.

    @property
    def count(self) -> int:
        return int(self.columns.shape[1])

    def table(self, matrix: Array) -> Array:
        """For each cell, the sum of the rows of `matrix` that belong to its columns."""
        table = np.zeros((self.count, matrix.shape[1]))
        for columns in self.columns:
            part = matrix.take(columns, axis=0, mode="clip")
            part[columns < 0] = 0
            table += part
        return table


@dataclass(frozen=True)
class Block:
    """The matrix B, with `width` columns. Row j of `dense` is its column `dense_columns[j]`."""

    width: int
    padded: Array  # `dense`, and then rows of zeros: the BLAS can be twice as fast on a multiple of four.
    dense_columns: Array
    cells: list[CellColumns]

    @property
    def dense(self) -> Array:
        return self.padded[: len(self.dense_columns)]

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def times(self, matrix: Array) -> Array:
        """B · matrix. The matrix may lack the rows of the last columns, which are then left out."""
        count = self.dense_columns.searchsorted(len(matrix))
        if self.cells and matrix.shape[1] >= _WIDE:
            product = self.dense[:count].T @ matrix[self.dense_columns[:count]]
            for cells in self.cells:
                part = cells.table(matrix).take(cells.codes, axis=0, mode="clip")
                if cells.values is not None:
                    part *= cells.values[:, None]
                product += part
            return np.asarray(product)
        product = matrix[self.dense_columns[:count]].T @ self.dense[:count]
        for cells in self.cells:
            part = np.ascontiguousarray(cells.table(matrix).T).take(cells.codes, axis=1, mode="clip")
            if cells.values is not None:
                part *= cells.values
            product += part
        return np.asarray(product.T)

    def scaled(self, factors: Array) -> Block:
        """With each row times its factor. This block's own arrays are overwritten."""
        # An unpickled array has its own copy of the dtype, for which np.add.at is ten times slower.
        factors = factors.view(np.float64)
        cells = [replace(part, values=factors if part.values is None else part.values * factors) for part in self.cells]
        np.multiply(self.dense, factors, out=self.dense)
        return Block(self.width, self.padded, self.dense_columns, cells)

    def transposed_times(self, matrix: Array) -> Array:
        """B' · matrix."""
        product = np.zeros((self.width + 1, matrix.shape[1]))
        product[self.dense_columns] = self.dense @ matrix
        for cells in self.cells:
            sums = cell_sums(cells, np.ascontiguousarray(matrix.T))[:-1]
            for columns, (j, by_cell) in product_of(cells.columns, enumerate(sums)):
                np.add.at(product[:, j], columns, by_cell)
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

    def take(self, rows: Array) -> Block:
        """A copy of some rows."""
        cells = [
            CellColumns(c.codes[rows], None if c.values is None else c.values[rows], c.columns) for c in self.cells
        ]
        return Block(self.width, self.padded[:, rows], self.dense_columns, cells)

    def as_functions(self, width: int) -> Matrix:
        """B[:, :width]."""
        if not self.cells:
            return self.dense[:width].T
        values, columns = self.entries()
        starts = len(values) * np.arange(len(self) + 1)
        matrix = scipy.sparse.csr_array((values.T.ravel(), columns.T.ravel(), starts), shape=(len(self), self.width))
        matrix.eliminate_zeros()
        return matrix[:, :width]


def cell_sums(cells: CellColumns, vectors: Array) -> Array:
    """For each row v of `vectors`, the sum of v·values in every cell; and, in a last row, that of values²."""
    codes, values, count = cells.codes, cells.values, cells.count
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
