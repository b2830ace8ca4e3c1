"""Which strata hold repeated measures, and whether every subject has all of them."""

from math import prod
from typing import NamedTuple

import numpy as np

from linfit._analysis.strata.error_terms import UnitTerm
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._analysis.strata.units import Units
from linfit._errors import DataError

_REMEDY = "Leave out the incomplete units, or average the repeated rows. anova() and summary() need no balance."


class Repeated(NamedTuple):
    """A stratum of each subject's contrasts among the cells of some factors.

    In Error(s/(a*b)), the stratum s:a:b has the subject s and the factors a and b. In Error(s/a/b) it has the
    subject s:a and the factor b.
    """

    stratum: Stratum
    subject: UnitTerm
    factors: UnitTerm
    named: bool  # Whether Error() names the factors. In `y ~ time + Error(s)` it does not.

    def cells(self, units: Units) -> int:
        return prod(len(units.by([key])) for key in self.factors)

    def contrasts(self, units: Units) -> int:
        return prod(len(units.by([key])) - 1 for key in self.factors)


def unnamed_factors(trial: Trial) -> UnitTerm:
    """The treatment factors that vary within the smallest units of Error()."""
    units, named = trial.units, UnitTerm(trial.errors.variables)
    if units is None or len(units.by(named)) == units.size:
        return UnitTerm()
    return UnitTerm(key for key in units.nodes if len(units.by(named | {key})) > len(units.by(named)))


def _is_treatment(trial: Trial, units: Units, key: str) -> bool:
    """Whether the model has a variable of Error(), or the same factor under other labels."""
    variables, own = trial.pooled.design.formula.variables, UnitTerm([key])
    if {name for node in variables for name in node.names}.issuperset(units.nodes[key].names):
        return True
    factors = [UnitTerm([node.key]) for node in variables if node.key in units.nodes]
    return any(len(units.by(own)) == len(units.by(factor)) and units.encloses(own, factor) for factor in factors)


def repeated_measures(trial: Trial) -> list[Repeated]:
    """As the formula names them: the rows may not be complete."""
    if (units := trial.units) is None:
        return []
    terms, found = trial.errors.terms, []
    for stratum in trial.strata:
        unnamed = UnitTerm() if stratum.term else unnamed_factors(trial)
        whole = stratum.term or unnamed.union(trial.errors.variables)
        factors = UnitTerm(key for key in whole if whole - {key} in terms and _is_treatment(trial, units, key))
        only_replicates = stratum.term is None and whole in terms
        if factors and whole - factors and not only_replicates:
            found.append(Repeated(stratum, whole - factors, factors, not unnamed))
    return found


def imbalance(units: Units, repeated: Repeated) -> str | None:
    """A subject that lacks a cell, or has it more or less often than the others do."""
    subjects, cells = units.by(repeated.subject), units.by(repeated.subject | repeated.factors)
    if len(cells) == len(subjects) * repeated.cells(units):
        return _uneven(units, repeated.subject | repeated.factors)
    owners = np.empty(len(cells), np.intp)
    owners[cells.codes] = subjects.codes
    incomplete = np.flatnonzero(np.bincount(owners) < repeated.cells(units))
    own_rows = np.flatnonzero(subjects.codes == incomplete[0])

    # Number the subject's cells. If it has the cells 0, 1 and 3, the first that it lacks is 2.
    keys = units.ordered(repeated.factors)
    factors = [units.by([key]) for key in keys]
    shape = [len(factor) for factor in factors]
    present = np.ravel_multi_index([factor.codes[own_rows] for factor in factors], shape)
    levels = np.unravel_index(np.setdiff1d(np.arange(len(present) + 1), present)[0], shape)
    rows = [factor.first_row(int(level)) for factor, level in zip(factors, levels, strict=True)]
    cell = ", ".join(units.name([key], row) for key, row in zip(keys, rows, strict=True))
    others = f" ({len(incomplete):,} of the {len(subjects):,} are incomplete)" if len(incomplete) > 1 else ""
    return f"{units.name(repeated.subject, int(own_rows[0]))} has no row with {cell}{others}"


def _uneven(units: Units, term: UnitTerm) -> str | None:
    groups = units.by(term)
    if groups.is_even:
        return None
    counts = np.bincount(groups.sizes)
    usual = int(np.flatnonzero(counts == counts.max())[-1])
    odd = int((groups.sizes != usual).argmax())
    size = int(groups.sizes[odd])
    return f"{units.name(term, groups.first_row(odd))} has {size:,} row{'s' * (size > 1)}, where others have {usual:,}"


def first_imbalance(trial: Trial, measures: list[Repeated]) -> str | None:
    """The last stratum names a cell most exactly."""
    if (units := trial.units) is None:
        return None
    return next(filter(None, (imbalance(units, repeated) for repeated in reversed(measures))), None)


def require_complete(trial: Trial, measures: list[Repeated], what: str) -> None:
    if problem := first_imbalance(trial, measures):
        raise DataError(f"{what} needs every unit equally often in every cell, but {problem}. {_REMEDY}")


def require_even(trial: Trial, what: str) -> None:
    """Units of equal size, with all the cells that Error() names. Blocks may be incomplete, and groups unequal."""
    if (units := trial.units) is None:
        return
    measures = repeated_measures(trial)
    require_complete(trial, [repeated for repeated in measures if repeated.named], what)
    for term in reversed(trial.errors.terms):
        if problem := _uneven(units, term):
            # If some units have every cell, then the others were meant to.
            meant = [own for own in measures if units.by(own.subject).sizes.max() >= own.cells(units)]
            require_complete(trial, meant, what)
            raise DataError(f"{what} needs units of equal size, but {problem}. {_REMEDY}")
