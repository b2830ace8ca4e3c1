"""Repeated measures: which fits are, and their subjects and cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import scipy

from linfit._analysis.strata.error_terms import UnitTerm
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._analysis.strata.units import Partition, Units
from linfit._linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Subjects:
    """A *cell* is a combination of the `factors`, and a *measure* is the mean of one subject's rows in one cell."""

    units: Units
    subject: UnitTerm
    factors: UnitTerm
    between: frozenset[int]  # The design's variables that are constant in each subject.
    # Of its other variables that vary within subjects: those that the cell fixes, as I(time), and the rest.
    derived: frozenset[int]
    covariates: frozenset[int]

    @property
    def measures(self) -> Partition:
        """The rows, by measure."""
        return self.units.by(self.subject | self.factors)

    def of_measures(self, term: UnitTerm) -> Partition:
        """The measures, grouped by these variables."""
        return Partition.of(self.measures.one_each(self.units.by(term).codes))

    @cached_property
    def owners(self) -> Partition:
        return self.of_measures(self.subject)

    @cached_property
    def cells(self) -> Partition:
        return self.of_measures(self.factors)

    @property
    def shape(self) -> list[int]:
        """The levels of each factor."""
        return [len(self.units.by([key])) for key in self.units.ordered(self.factors)]

    def table(self, values: Array) -> Array:
        """Each row of values on the measures, as a table of subjects by cells with zero where there is none."""
        table = np.zeros((len(values), len(self.owners) * len(self.cells)))
        table[:, self.owners.codes * len(self.cells) + self.cells.codes] = values
        return table.reshape(len(values), len(self.owners), len(self.cells))

    def is_within(self, stratum: Stratum) -> bool:
        return not self.factors.isdisjoint(stratum.term or ())

    def contrast_basis(self, stratum: Stratum) -> Array:
        """Orthonormal weights on the cells, if all occur, for what a stratum holds of each subject.

        For s:a in Error(s/(a*b)), each is a contrast of a's levels times the constant over b's.
        """
        basis, cells = np.ones((1, len(self.cells))), self.units.by(self.factors)
        for key in self.units.ordered(self.factors):
            levels = self.units.by([key])
            helmert = scipy.linalg.helmert(len(levels), full=True)[:, cells.one_each(levels.codes)]
            own = helmert[1:] if key in (stratum.term or ()) else helmert[:1]
            basis = (basis[:, None] * own).reshape(-1, len(cells))
        return basis

    def contrasts(self, stratum: Stratum) -> int:
        """How many contrasts among the cells a stratum holds. For the subjects' own, that is one: their mean."""
        return prod(len(self.units.by([key])) - 1 for key in self.factors & (stratum.term or UnitTerm()))

    @property
    def has_replicates(self) -> bool:
        return len(self.measures) < self.units.size

    @property
    def is_complete(self) -> bool:
        """Whether every subject has every cell, and equally often."""
        return len(self.measures) == len(self.units.by(self.subject)) * prod(self.shape) and self.measures.is_even


def subjects_of(trial: Trial) -> Subjects | None:
    """None unless Error() crosses one unit with the full factorial of the factors that vary within it."""
    if (units := trial.units) is None:
        return None
    terms, names = trial.errors.terms, {name for node in trial.pooled.design.formula.variables for name in node.names}
    treatments = {key for key in trial.errors.variables if names.issuperset(units.nodes[key].names)}
    # In Error(s/t/copy), the last term only names the rows.
    without_rows = [own for own in terms if own - terms[0] <= treatments or len(units.by(own)) < units.size]
    return _crossing(trial, without_rows, treatments) or _crossing(trial, terms, treatments)


def _crossing(trial: Trial, terms: Sequence[UnitTerm], treatments: set[str]) -> Subjects | None:
    """`treatments` are the variables in Error() that also stand outside it."""
    design, units, subject = trial.pooled.design, trial.units, trial.errors.terms[0]
    assert units is not None
    factors = UnitTerm(key for key in UnitTerm().union(*terms) if not units.encloses(UnitTerm([key]), subject))
    factorial = len({term & factors for term in terms}) == 2 ** len(factors)
    # A column that only Error() names may be the visit, whose labels recur; or the plots, with labels of their own.
    nested = any(units.encloses(subject, UnitTerm([key])) for key in factors - treatments)
    if not (factors and factorial and all(subject <= term for term in terms)) or nested:
        return None

    between, derived, covariates, measures = set(), set(), set(), units.by(subject | factors)
    # Whether a treatment follows the cells. One that was assigned to numbered plots at random does not.
    follows = not factors.isdisjoint(treatments)
    for v in set[int]().union(*design.formula.terms):
        variable = design.variables[v]
        whole = bool(variable.levels) and design.layout.shapes[v].complete
        if whole and variable.node.key in factors:
            continue
        if not units.by(subject).divides(values := units.treatment(v)):
            between.add(v)
        elif measures.divides(values):
            # A factor on the rows of a measure makes a split plot. So does a dose, whose few values recur in each.
            if variable.levels or len(np.unique(values, axis=0)) <= measures.sizes.max():
                return None
            covariates.add(v)
        elif units.by(factors).divides(values):
            covariates.add(v)
            # So too a dose, if it has no more values than there are cells.
            follows |= not variable.levels and len(np.unique(values, axis=0)) > len(units.by(factors))
        else:
            follows = True
            if not (whole and any(_same(units, variable.node.key, key) for key in factors)):
                derived.add(v)
    found = Subjects(units, subject, factors, frozenset(between), frozenset(derived), frozenset(covariates))
    return found if follows else None


def _same(units: Units, first: str, second: str) -> bool:
    """As factor(time) and time are."""
    return len(units.by([first])) == len(units.by([second])) == len(units.by([first, second]))
