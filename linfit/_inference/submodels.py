"""Models within a fit's own, solved from its triangle. Terms are counted as in `fit.terms`."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from linfit._fit import Fit
from linfit._linalg.pivot import pivot


class Submodel(NamedTuple):
    rank: int
    rss: float

    def criterion(self, nobs: int, penalty: float) -> float:
        """AIC up to a constant, as R's `step` has it."""
        return (nobs * math.log(self.rss / nobs) if self.rss else -math.inf) + penalty * self.rank


class Submodels:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.keys = fit, fit.design.formula.keys
        self._columns = fit.solution.factors.reduced[:, : fit.solution.width]
        self._unshifted = fit.design.unshifted(self._columns)

    def solve(self, terms: Iterable[int]) -> Submodel:
        fit, layout, intercept = self.fit, self.fit.design.layout, self.fit.design.formula.intercept
        spanned = layout.span([*range(intercept), *(term + intercept for term in terms)])
        columns, response = self._columns, fit.solution.factors.reduced[:, layout.width + fit.response]
        # A shift must be undone where the columns that absorbed it are gone.
        if layout.links is not None:
            loose = np.zeros(layout.width, bool)
            loose[layout.links.columns[~spanned[layout.links.rows]]] = True
            columns = np.where(loose, self._unshifted, columns)
        if fit.shift and not spanned[0]:
            response = response + fit.shift * columns[:, 0]
        matrix, kept, _ = pivot(np.column_stack([columns[:, spanned], response]), fit.solution.thresholds[spanned])
        residual = matrix[len(kept) :, -1]
        return Submodel(len(kept), float(residual @ residual) if len(kept) < fit.nobs else 0.0)

    def droppable(self, terms: Collection[int]) -> list[int]:
        """Those that no other contains."""
        return [term for term in terms if not any(self.keys[term] < self.keys[other] for other in terms)]

    def addable(self, terms: Collection[int]) -> list[int]:
        """The others that contain no further absent term."""
        absent = sorted(set(range(len(self.keys))) - set(terms))
        return [term for term in absent if not any(self.keys[other] < self.keys[term] for other in absent)]
