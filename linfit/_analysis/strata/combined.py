"""An experiment as one fit, with the errors that its design calls for. Nothing is computed until it is asked for."""

from dataclasses import dataclass, replace

import numpy as np

from linfit._analysis.strata.combination import combine
from linfit._analysis.strata.components import Components
from linfit._analysis.strata.measures import Measures
from linfit._analysis.strata.own_errors import own_errors
from linfit._analysis.strata.subjects import Subjects, subjects_of
from linfit._analysis.strata.trial import Trial
from linfit._analysis.strata.weighted import Errors
from linfit._caching import cached_property
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.solution import Solution

_SEVERAL = "An effect that appears in several strata is estimated in the last of them."


@dataclass(frozen=True, eq=False)
class Combined:
    trial: Trial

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
    def errors(self) -> Errors:
        return own_errors(self.measures) if self.subjects else self.components

    @cached_property
    @quiet
    def fit(self) -> Fit:
        """The coefficients and the covariance that marginal means are taken from."""
        if not self.trial.errors.terms:
            return self.trial.pooled
        gaps = self.subjects and not self.subjects.is_complete
        solution, weights = self.measures.combination if gaps else _over_strata(self.components.trial)
        covariance = self.errors.covariance(weights)
        terms = [term for stratum in self.trial.strata for term in stratum.gains]
        if len(set(terms)) < len(terms):
            covariance = replace(covariance, remarks=(*covariance.remarks, _SEVERAL))
        return replace(self.trial.pooled, solution=solution, robust=covariance)


def _over_strata(trial: Trial) -> tuple[Solution, Array]:
    """The solution, and the weights on the rows that give each of its effects."""
    strata = [*reversed(trial.strata), *filter(None, [trial.grand_mean])]
    solution, maps = combine(trial, [stratum.fit.solution for stratum in strata])
    weights = np.zeros((solution.rank, trial.pooled.nobs))
    for stratum, own in zip(strata, maps, strict=True):
        weights += own @ trial.basis(stratum)
    return solution, weights
