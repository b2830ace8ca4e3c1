"""Complete repeated measures with no covariate that varies within subjects.

Subjects who agree in the variables between them are of one *kind*, and have the same weights in every sum. So one
subject of each kind stands for all, with its weights multiplied by the root of their number.
"""

from functools import cached_property

import numpy as np

from linfit._analysis.strata.combination import combine
from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._analysis.strata.units import Partition
from linfit._analysis.strata.unstructured import Unstructured
from linfit._data.values import Numbers
from linfit._linalg.arrays import Array
from linfit._linalg.solution import Solution
from linfit._variables.grouping import Grouping


class Kinds:
    """Its tables have an axis of kinds, and a last one of cells."""

    def __init__(self, trial: Trial, subjects: Subjects) -> None:
        units, rows = subjects.units, trial.pooled.rows.held
        assert rows is not None
        owners, cells = units.by(subjects.subject), units.by(subjects.factors)
        firsts = owners.one_each(np.arange(units.size))
        values = [own for v in subjects.between for own in np.atleast_2d(units.treatment(v)[firsts].T)]
        kinds = Partition.of(Grouping.of([Numbers(own) for own in (np.zeros(len(owners)), *values)])[1])
        chosen = np.empty((len(kinds), len(cells)), np.intp)
        chosen[kinds.codes.take(owners.codes), cells.codes] = np.arange(units.size)

        self.trial, self.subjects, self._counts = trial, subjects, kinds.sizes[:, None]
        self._columns = rows.written_out(chosen.ravel())[:-1].reshape(-1, *chosen.shape)
        self._replicates = int(subjects.measures.sizes[0])
        # From the smallest units up, without the rows within a measure, where no column varies.
        strata = trial.strata[: len(trial.strata) - subjects.has_replicates]
        self._strata = [*reversed(strata), *filter(None, [trial.grand_mean])]

    def _basis(self, stratum: Stratum) -> Array:
        """The orthonormal weights that give each of a stratum's effects."""
        contrasts = self.subjects.contrast_basis(stratum)
        part = self._columns @ contrasts.T
        if self.trial.grand_mean and not self.subjects.is_within(stratum):
            mean = (part * self._counts).sum(axis=1, keepdims=True) / self._counts.sum()
            part = np.broadcast_to(mean, part.shape) if stratum is self.trial.grand_mean else part - mean
        part = part * np.sqrt(self._counts * self._replicates)
        return np.asarray(np.tensordot(stratum.fit.solution.root.T, part, 1) @ contrasts)

    @cached_property
    def _bases(self) -> list[Array]:
        return list(map(self._basis, self._strata))

    @cached_property
    def errors(self) -> Unstructured:
        subjects, within = self.subjects, list(map(self.subjects.is_within, self._strata))
        by_row = np.sum([self.trial.residuals(own) for own in self._strata if own.term], axis=0)
        basis = np.concatenate([own for own, wanted in zip(self._bases, within, strict=True) if wanted])
        between = sum(map(len, self._bases)) - len(basis)
        return Unstructured(self.trial, subjects, subjects.measures.means(by_row), basis, between)

    @property
    def combination(self) -> tuple[Solution, Array]:
        """The solution, and the weights on the measures that give each of its effects."""
        solution, maps = combine(self.trial, [stratum.fit.solution for stratum in self._strata])
        return solution, np.tensordot(np.hstack(maps), np.concatenate(self._bases), 1) * self._replicates**0.5
