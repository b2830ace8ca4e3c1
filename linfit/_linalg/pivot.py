"""QR that takes columns in order and passes over those that depend on earlier ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from linfit._linalg.arrays import Array, column_norms

_PANEL = 64


class Echelon(NamedTuple):
    """Q'A. Its first `len(kept)` rows are in echelon form; the others hold what is left of the extra columns."""

    matrix: Array
    kept: Array
    lost: Array  # The length of the residual that was ignored in each column passed over.


def pivot(matrix: Array, thresholds: Array) -> Echelon:
    """Keep each of the first `len(thresholds)` columns whose residual on those kept so far exceeds its threshold.

    Any further columns are only rotated. Rows of zeros under a column cost nothing, so a triangle is cheap.
    """
    width = len(thresholds)
    matrix = np.array(matrix, order="F")
    lost = np.zeros(width)
    kept: list[int] = []
    bottom = 0
    for start in range(0, width, _PANEL):
        stop, top = min(start + _PANEL, width), len(kept)
        if top == len(matrix):  # No row is left for a further column.
            break
        bottom = max(bottom, int(np.flatnonzero(matrix[:, start:stop].any(axis=1)).max(initial=-1)) + 1)
        panel = matrix[top:bottom, start:stop]
        chosen = np.flatnonzero(column_norms(panel) > thresholds[start:stop])
        while len(chosen):
            reflectors, scales = lapack.dgeqrf(panel[:, chosen[: len(panel)]])[:2]
            weak = np.flatnonzero(np.abs(reflectors.diagonal()) <= thresholds[start + chosen[: len(panel)]])
            if len(weak):
                chosen = np.delete(chosen, weak[0])
                continue
            chosen, rest = chosen[: len(panel)], matrix[top:bottom, start:]
            rest[:] = lapack.dormqr("L", "T", reflectors, scales, rest, _PANEL * (rest.shape[1] + 2 * _PANEL))[0]
            break
        below = np.arange(len(panel))[:, None] >= chosen.searchsorted(np.arange(stop - start), "right")
        lost[start:stop] = column_norms(panel * below)
        lost[start + chosen] = 0
        panel[below] = 0
        kept.extend(start + chosen)
    return Echelon(matrix, np.array(kept, np.intp), lost)
