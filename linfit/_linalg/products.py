"""Cross-products of a design's columns, summed over blocks without expanding factors."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array
from linfit._linalg.block import Block, cell_sums


def cross_products(blocks: Iterable[Block], width: int) -> Array:
    """B'B."""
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
    if block is None:
        return np.zeros((width, width))
    if not block.cells:
        return np.asarray(dense)

    # Cells that have no column write to a spare last row and column.
    gram = np.zeros((width + 1, width + 1))
    gram[block.dense_columns[:, None], block.dense_columns] = dense
    parts = [(block.dense_columns, cells.columns, sums[i][:-1]) for i, cells in enumerate(block.cells)]
    parts += [(block.cells[i].columns, block.cells[j].columns, table) for (i, j), table in tables.items()]
    for rows, columns, part in parts:
        gram[rows[:, None], columns] = part
        gram[columns[:, None], rows] = part.T
    for i, cells in enumerate(block.cells):
        gram[cells.columns, cells.columns] = sums[i][-1]
    return gram[:-1, :-1]


def combination_products(blocks: Iterable[Block], weights: Array) -> Array:
    """B'Z stacked on Z'Z, for the combinations of columns Z = B · weights."""
    width, count = weights.shape
    total = np.zeros((width + count, count))
    for block in blocks:
        combined = block.times(weights)
        total[:width] += block.transposed_times(combined)
        total[width:] += combined.T @ combined
    return total
