"""Noticing that an array has changed, for about the cost of reading it once.

A fit shares large columns with the user, since a copy would take longer than the fit. pandas keeps its own changes from
reaching them, but a numpy array under an Arrow, polars or `copy=False` frame can still be written to.
"""

import math
from dataclasses import dataclass

import numpy as np

from linfit._linalg.arrays import Array

_RUN = 4096
_PROBE = np.cos(np.arange(_RUN) ** 2.0) + 2
# How far a sum may move, as a share of the largest: the BLAS may add in another order on another day.
_REORDERED = 1e-13


@dataclass(frozen=True, eq=False, slots=True)
class Fingerprint:
    """Two sums, each of which depends on the order: over each run of values, and over each place in the runs."""

    exact: bytes
    sums: Array | None = None  # For floats that are all finite, a weighted sum over each run does for both.
    finite: bool = False

    @classmethod
    def of(cls, values: Array) -> Fingerprint:
        flat, floats = values.ravel("K"), values.dtype.char == "d"
        if len(flat) <= _RUN:
            return cls(flat.tobytes(), None, floats and math.isfinite(flat.dot(flat)))
        end = len(flat) // _RUN * _RUN
        runs, rest = flat[:end].reshape(-1, _RUN), flat[end:]
        if floats and np.isfinite(sums := runs @ _PROBE).all():
            return cls(rest.tobytes(), sums, bool(np.isfinite(rest).all()))
        words = runs.view(np.uint64)
        return cls(rest.tobytes() + words.sum(axis=0).tobytes() + words.sum(axis=1).tobytes())

    def matches(self, values: Array) -> bool:
        if self.sums is None and len(self.exact) == values.nbytes:
            return self.exact == values.ravel("K").tobytes()
        now = Fingerprint.of(values)
        if self.sums is None or now.sums is None:
            return self.exact == now.exact and self.sums is now.sums
        moved = np.abs(self.sums - now.sums).max()
        return self.exact == now.exact and bool(moved <= _REORDERED * np.abs(self.sums).max())
