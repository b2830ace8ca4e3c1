"""The squared length of each row of B·A, without the cost of a factor's many columns."""

import numpy as np

from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.block import Block, Cells

# A product of this many values is quicker than the split.
_FEW = 1 << 14


class RowSquares:
    """Split A into the few directions that the other columns reach, and a rest that depends only on a row's cell."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self._split: tuple[Array, Array] | None = None

    def __call__(self, block: Block) -> Array:
        if not block.cells or self.matrix.shape[1] <= len(block.dense) or len(block) * self.matrix.shape[1] <= _FEW:
            return row_squares(block.times(self.matrix))
        widest = max(block.cells, key=lambda cells: cells.count)
        self._split = near, table = self._split or self._split_at(widest)
        rest: Array = table.take(widest.codes)
        if widest.values is not None:
            rest *= widest.values**2
        rest += row_squares(block.times(near))
        return rest

    def _split_at(self, cells: Cells) -> tuple[Array, Array]:
        others = row_squares(self.matrix) > 0
        others[cells.columns[cells.columns >= 0]] = False
        basis = np.linalg.qr(self.matrix[others].T)[0]
        near = self.matrix @ basis
        return near, row_squares(cells.table(self.matrix - near @ basis.T))
