"""Rows of linear functions, which are dense, or CSR if they are about the levels of a large factor."""

from collections.abc import Sequence

import numpy as np
import scipy

from linfit._inference.cells import check_cells
from linfit._linalg.arrays import EPS, WIDE, Array, Matrix

# Bounds on an entry's rounding, as shares of the sizes that were added up in it. A mean's entry is a product of a few
# shares and covariates. Averages over rows, and differences along several factors in turn, gather more.
PRODUCT_ROUNDING, SUM_ROUNDING = 16 * EPS, 64 * EPS
# Fewer entries than this are quicker to write out.
_SMALL = 1 << 16


def assembled(rows: Array, columns: Array, values: Array, count: int, common: Array | None, width: int) -> Matrix:
    """`count` rows from entries, which add up where they coincide, and from a part that is `common` to all."""
    shared = np.empty(0, np.intp) if common is None else np.flatnonzero(common)
    entries = len(values) + count * len(shared)
    check_cells(entries)
    matrix: Matrix
    if width <= WIDE or count * width <= max(_SMALL, 4 * entries):
        matrix = (
            np.bincount(rows * width + columns, values, count * width).reshape(count, width).astype(float, copy=False)
        )
        return matrix if common is None else np.add(matrix, common, out=matrix)
    matrix = scipy.sparse.csr_array((values, (rows, columns)), shape=(count, width))
    if common is None:
        return matrix
    repeated = np.tile(common[shared], count), np.tile(shared, count), len(shared) * np.arange(count + 1)
    return matrix + scipy.sparse.csr_array(repeated, shape=(count, width))


def scaled(functions: Matrix, factors: Array) -> Matrix:
    """With each column times its factor."""
    if isinstance(functions, np.ndarray):
        return functions * factors
    found = functions.copy()
    found.data *= factors[found.indices]
    found.eliminate_zeros()
    return found


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return scipy.sparse.csr_array(scipy.sparse.vstack(list(map(scipy.sparse.csr_array, parts))))


def cleaned(functions: Matrix, rounding: Matrix) -> tuple[Matrix, Matrix]:
    """Without the entries that are only rounding; and the rounding of the others."""
    real = abs(functions) > rounding
    if isinstance(functions, np.ndarray):
        return functions * real, rounding * real
    return scipy.sparse.csr_array(functions * real), scipy.sparse.csr_array(rounding * real)
