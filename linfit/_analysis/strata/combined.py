"""An experiment as one fit, with the errors that its design calls for. Nothing is computed until it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from linfit._analysis.strata.averaged import averaged
from linfit._analysis.strata.by_subject import BySubject
from linfit._analysis.strata.combination import combine
from linfit._analysis.strata.complete import Kinds
from linfit._analysis.strata.components import Components
from linfit._analysis.strata.measures import Measures
from linfit._analysis.strata.subjects import Subjects, subjects_of
from linfit._analysis.strata.trial import Trial
from linfit._analysis.strata.unstructured import Unstructured
from linfit._analysis.strata.weighted import Errors, OfSums
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.solution import Solution

# The cells' covariance is estimated if there are at most this many,
_MOST_CELLS = 1000
# and the subjects have at least this share of them. A slope draws on every subject, so a sandwich is sooner better.
_LEAST_FILLED, _LEAST_FOR_SLOPES = 0.2, 0.5
_SEVERAL = "An effect that appears in several strata is estimated in the last of them."


class Saved(NamedTuple):
    """What a file has in place of the strata, which need the rows."""

    strata: tuple[str, ...]
    answer: Callable[[str], Any]  # The result of this name. It raises what the original did.


@dataclass(frozen=True, eq=False)
class Combined:
    trial: Trial
    saved: Saved | None = None  # For a loaded fit with Error(), whose trial has no strata.

    @property
    def strata(self) -> list[str]:
        return list(self.saved.strata) if self.saved else [stratum.label for stratum in self.trial.strata]

    @cached_property
    def subjects(self) -> Subjects | None:
        """If it is repeated measures."""
        return subjects_of(self.trial)

    @cached_property
    def measures(self) -> Measures:
        assert self.subjects is not None
        return Measures(self.trial, self.subjects)

    @cached_property
    def components(self) -> Components:
        if not self.trial.strata:
            raise LinfitError("there is only one row, so no stratum can give an error")
        return Components(self.trial.in_standard_order)

    @cached_property
    def for_tests(self) -> Combined:
        """The same experiment without what a test must not depend on: the replicates, and the order of error terms."""
        trial, subjects = self.trial, self.subjects
        if subjects and not subjects.measures.is_even and not trial.strata[-1].gains:
            trial = averaged(trial, subjects)
        return self if (trial := trial.in_standard_order) is self.trial else Combined(trial)

    @cached_property
    def _kinds(self) -> Kinds | None:
        """The short way, where it applies."""
        subjects = self.subjects
        simple = subjects and subjects.is_complete and not subjects.covariates and len(subjects.cells) <= _MOST_CELLS
        return Kinds(self.trial, subjects) if subjects and simple else None

    @cached_property
    def errors(self) -> Errors:
        if (subjects := self.subjects) is None:
            return self.components
        if self._kinds:
            return self._kinds.errors
        measures, cells = self.measures, len(subjects.cells)
        filled = len(subjects.measures) / (len(subjects.owners) * cells)
        # One covariance of the cells cannot show that a covariate's slope varies among the subjects.
        if (
            subjects.covariates
            or cells > _MOST_CELLS
            or filled < (_LEAST_FOR_SLOPES if subjects.derived else _LEAST_FILLED)
        ):
            return BySubject(measures)
        basis = subjects.table(measures.within_basis)
        return Unstructured(self.trial, subjects, measures.residuals, basis, len(measures.between_basis))

    @cached_property
    @quiet
    def fit(self) -> Fit:
        """The coefficients and the covariance that means, contrasts and hypotheses are taken from."""
        if self.saved:
            return cast("Fit", self.saved.answer("fit"))
        if not self.trial.errors.terms:
            return self.trial.pooled
        covariance: OfSums
        if self._kinds:
            solution, table = self._kinds.combination
            covariance = self._kinds.errors.of_arranged(table)
        else:
            gaps = self.subjects and not self.subjects.is_complete
            solution, weights = self.measures.combination if gaps else _over_strata(self.components.trial)
            covariance = self.errors.covariance(weights)
        terms = [term for stratum in self.trial.strata for term in stratum.gains]
        if len(set(terms)) < len(terms):
            covariance = replace(covariance, remarks=(*covariance.remarks, _SEVERAL))
        return replace(self.trial.pooled, solution=solution, own_covariance=covariance)


def _over_strata(trial: Trial) -> tuple[Solution, Array]:
    """The solution, and the weights on the rows that give each of its effects."""
    strata = [*reversed(trial.strata), *filter(None, [trial.grand_mean])]
    numbers = [v for v, variable in enumerate(trial.pooled.design.variables) if not variable.levels]
    solution, maps = combine(trial, [own.fit.solution for own in strata], None if trial.is_balanced else numbers)
    weights = np.zeros((solution.rank, trial.pooled.nobs))
    for stratum, own in zip(strata, maps, strict=True):
        weights += own @ trial.basis(stratum)
    return solution, weights
