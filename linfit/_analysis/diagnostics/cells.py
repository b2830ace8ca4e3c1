"""The cells that a model's factors make of its rows."""

import numpy as np
import pandas as pd

from linfit._fit import Fit
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array


def factors_of(fit: Fit) -> list[int]:
    """Their positions among the variables."""
    return [v for v, variable in enumerate(fit.design.variables) if variable.levels]


def level_codes(part: FittedBlock, factors: list[int]) -> list[Array]:
    return [part.rows.codes((v,), part.span) for v in factors]


def occupied_cells(codes: Array) -> Array:
    """Number the combinations that occur, in order, from a row of codes for each factor. The first varies slowest.

    The rows (a, b) = (1, 0), (0, 2), (1, 0) are in the cells 1, 0, 1.
    """
    cells = np.zeros(codes.shape[1], np.intp)
    for own in codes.astype(np.intp):
        cells = cells * (own.max() + 1) + own
        if cells.max() < len(cells):  # Counting is quicker than hashing.
            cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
        else:
            cells = pd.factorize(cells, sort=True)[0]
    return cells
