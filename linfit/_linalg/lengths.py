"""The squared length of each row of B·A, without the cost of a factor's many columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.block import Block, CellColumns

# A product of this many values is quicker than the split.
_FEW = 1 << 14


@dataclass(frozen=True, eq=False)
class RowSquares:
    """Split A into the few directions that the other columns reach, and a rest that depends only on a row's cell."""

    matrix: Array
    cells: Sequence[CellColumns]  # As every block has them, unless all its columns are written out.

    def __call__(self, block: Block) -> Array:
        if not block.cells or self.matrix.shape[1] <= len(block.dense) or len(block) * self.matrix.shape[1] <= _FEW:
            return row_squares(block.times(self.matrix))
        widest, (near, by_cell) = _widest(block.cells), self._split
        rest: Array = by_cell.take(widest.codes)
        if widest.values is not None:
            rest *= widest.values**2
        rest += row_squares(block.times(near))
        return rest

    @cached_property
    def _split(self) -> tuple[Array, Array]:
        """A in those few directions, and the squared length of the rest in each cell."""
        cells, others = _widest(self.cells), row_squares(self.matrix) > 0
        others[cells.columns[cells.columns >= 0]] = False
        basis = np.linalg.qr(self.matrix[others].T)[0]
        near = self.matrix @ basis
        return near, row_squares(cells.table(self.matrix - near @ basis.T))


def _widest(cells: Sequence[CellColumns]) -> CellColumns:
    return max(cells, key=lambda own: own.count)
