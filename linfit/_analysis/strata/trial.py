"""The record of an experiment: a fit of the treatments in each error stratum."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from linfit._analysis.strata.error_terms import ErrorTerms, UnitTerm
from linfit._analysis.strata.projection import Sweep, cross_evenly, plan_steps
from linfit._analysis.strata.units import Units
from linfit._design.room import check_room
from linfit._fit import Fit
from linfit._inference.submodels import Gain, Submodels
from linfit._linalg.arrays import Array, column_norms, quiet, row_norms
from linfit._linalg.householder import householder_triangle
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle

WITHIN = "Within"
# What a stratum holds of a column is rounding error if it is under these shares of the column's length: after its
# shift, and before.
_SHARE_OF_SHIFTED, _SHARE_OF_UNSHIFTED = 1e-10, 1e-14
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Stratum:
    label: str
    term: UnitTerm | None  # None for what all the error terms leave.
    # Of the rows projected on the stratum. Its `nobs` is the stratum's dimension. Its `rows` are not projected.
    fit: Fit

    @cached_property
    def gains(self) -> dict[int, Gain]:
        """What each term adds to the earlier ones here, if anything. Terms are counted as in `fit.terms`."""
        gains = Submodels(self.fit).sequence()[self.fit.design.formula.intercept :]
        return {term: gain for term, gain in enumerate(gains) if gain.df}


@dataclass(frozen=True, eq=False)
class Trial:
    formula: str
    pooled: Fit  # Of the treatments, as if there were no Error().
    errors: ErrorTerms
    strata: tuple[Stratum, ...]  # Those that are not empty, apart from the grand mean's.
    grand_mean: Stratum | None = None
    units: Units | None = None
    steps: tuple[Sweep, ...] = ()  # They take out each stratum but the last.
    converted: tuple[str, ...] = ()  # Treatments that are factors only because they also stand inside Error().

    def part(self, stratum: Stratum, columns: Array) -> Array:
        """What a stratum holds of each row of `columns`, which is overwritten."""
        for step in self.steps:
            before = columns.copy() if step.term == stratum.term else None
            step.projection.take_from(columns)
            if before is not None:
                return np.asarray(before - columns)
        return columns

    def _projected(self, stratum: Stratum, weights: Array) -> Array:
        """The stratum's part of [B Y] · weights, transposed."""
        rows = self.pooled.rows.held
        assert rows is not None
        return self.part(stratum, np.concatenate([block.times(weights) for block in rows.blocks()]).T.copy())

    def residuals(self, stratum: Stratum) -> Array:
        """A stratum's residuals, by row."""
        return np.asarray(self._projected(stratum, np.vstack([-stratum.fit.solution.coef, [[1.0]]]))[0])

    def basis(self, stratum: Stratum) -> Array:
        """The orthonormal weights on the rows that give each of a stratum's effects."""
        root = stratum.fit.solution.root
        if not root.size:
            return np.empty((0, self.pooled.nobs))
        return self._projected(stratum, np.vstack([root, np.zeros(root.shape[1])]))

    @cached_property
    def is_balanced(self) -> bool:
        """Whether random effects of the units leave each stratum one variance, so that its F tests are exact."""
        if (units := self.units) is None:
            return True
        terms = [UnitTerm()] * bool(self.grand_mean) + list(self.errors.terms)
        return all(units.by(term).is_even for term in terms) and all(
            units.encloses(first, second) or (first & second in terms and cross_evenly(units, first, second))
            for first, second in combinations(terms, 2)
        )

    @cached_property
    def in_standard_order(self) -> Trial:
        """With the error terms from the largest units down, where the order in which they were written matters."""
        if (units := self.units) is None or self.is_balanced:
            return self
        labels = dict(zip(self.errors.terms, self.errors.labels, strict=True))
        terms = tuple(sorted(labels, key=lambda term: (len(units.by(term)), len(term), sorted(term))))
        errors = ErrorTerms(self.errors.variables, terms, tuple(labels[term] for term in terms))
        return self if terms == self.errors.terms else fit_strata(self.formula, self.pooled, errors, self.converted)


@quiet
def fit_strata(formula: str, pooled: Fit, errors: ErrorTerms, converted: tuple[str, ...]) -> Trial:
    if not errors.terms:
        return Trial(formula, pooled, errors, (Stratum(WITHIN, None, pooled),))
    rows = pooled.rows.held
    assert rows is not None
    check_room(pooled.design, "the error strata", rows.size // 2 + rows.width, rows.width)
    units = Units(rows, errors.variables)
    labels: dict[UnitTerm, str] = {UnitTerm(): "(Intercept)"} if pooled.design.formula.intercept else {}
    labels |= dict(zip(errors.terms, errors.labels, strict=True))
    steps = [step for step in plan_steps(units, list(labels)) if step.df]
    # The last stratum is whatever the others leave: Within, unless the last term's units are the rows themselves.
    last = steps.pop().term if sum(step.df for step in steps) == rows.size else None

    columns = rows.written_out()
    floors = floors_of(pooled, columns)
    strata = [
        Stratum(labels[term], term, solved(pooled, projection.take_from(columns), df, floors))
        for term, df, projection in steps
    ]
    rest = solved(pooled, columns, rows.size - sum(step.df for step in steps), floors)
    strata.append(Stratum(WITHIN if last is None else labels[last], last, rest))
    grand_mean = strata.pop(0) if pooled.design.formula.intercept else None
    return Trial(formula, pooled, errors, tuple(strata), grand_mean, units, tuple(steps), converted)


def floors_of(pooled: Fit, columns: Array) -> Array:
    """For each working column, the length at which its part in a stratum is nothing."""
    unshifted = pooled.design.unshifted_norms(pooled.solution.reduced)
    return np.asarray(np.maximum(_SHARE_OF_SHIFTED * row_norms(columns[:-1]), _SHARE_OF_UNSHIFTED * unshifted))


def solved(pooled: Fit, parts: Array, df: int, floors: Array) -> Fit:
    """The fit in a stratum of `df` dimensions. `parts` is [B Y] there, transposed."""
    present = np.flatnonzero(np.append(row_norms(parts[:-1]) > floors, True))
    size = max(_CHUNK, 16 * len(present))
    chunks = (parts[present, start : start + size].T for start in range(0, parts.shape[1], size))
    reduced = householder_triangle(chunks, len(present))
    # A column that is absent here has a row and a column of zeros, which keeps the whole a triangle.
    matrix = np.zeros((len(parts), len(parts)))
    matrix[np.ix_(present[: len(reduced)], present)] = reduced
    thresholds = np.maximum(pooled.tol * column_norms(matrix[:, :-1]), floors)
    barred = thresholds.copy()
    barred[pooled.solution.aliased] = np.inf
    # A column that the whole model aliases is barred from this solution, but a sub-model may need it.
    solution = replace(solve(Triangle(matrix), barred), thresholds=thresholds)
    return replace(pooled, solution=solution, survey=replace(pooled.survey, positive=df))
