"""The record of an experiment: a fit of the treatments in each error stratum."""

from dataclasses import dataclass, replace

import numpy as np

from linfit._analysis.strata.error_terms import ErrorTerms, UnitTerm
from linfit._analysis.strata.projection import Step, plan_steps
from linfit._analysis.strata.units import Units
from linfit._caching import cached_property
from linfit._design.coded_rows import CodedRows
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
    steps: tuple[Step, ...] = ()  # They take out each stratum but the last.
    converted: tuple[str, ...] = ()  # Treatments that are factors only because they also stand inside Error().

    def residuals(self, stratum: Stratum) -> Array:
        """A stratum's residuals, by row."""
        rows = self.pooled.rows.held
        assert rows is not None
        weights = np.vstack([-stratum.fit.solution.coef, [[1.0]]])
        left = np.concatenate([block.times(weights)[:, 0] for block in rows.blocks()])[None]
        for step in self.steps:
            before = left.copy()
            step.projection.take_from(left)
            if step.term == stratum.term:
                return np.asarray(before[0] - left[0])
        return np.asarray(left[0])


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

    columns = _written_out(rows)
    floors = _floors(pooled, columns)
    strata = [
        Stratum(labels[term], term, _solved(pooled, projection.take_from(columns), df, floors))
        for term, df, projection in steps
    ]
    rest = _solved(pooled, columns, rows.size - sum(step.df for step in steps), floors)
    strata.append(Stratum(WITHIN if last is None else labels[last], last, rest))
    grand_mean = strata.pop(0) if pooled.design.formula.intercept else None
    return Trial(formula, pooled, errors, tuple(strata), grand_mean, units, tuple(steps), converted)


def _written_out(rows: CodedRows) -> Array:
    """[B Y], transposed."""
    columns, start = np.empty((rows.width, rows.size)), 0
    for block in rows.blocks(expand=True):
        columns[:, start : (start := start + len(block))] = block.dense
    return columns


def _floors(pooled: Fit, columns: Array) -> Array:
    """For each working column, the length at which its part in a stratum is nothing."""
    unshifted = pooled.design.unshifted_norms(pooled.solution.reduced)
    return np.asarray(np.maximum(_SHARE_OF_SHIFTED * row_norms(columns[:-1]), _SHARE_OF_UNSHIFTED * unshifted))


def _solved(pooled: Fit, parts: Array, df: int, floors: Array) -> Fit:
    """The fit in a stratum of `df` dimensions. `parts` is [B Y] there, transposed."""
    present = np.flatnonzero(np.append(row_norms(parts[:-1]) > floors, True))
    size = max(_CHUNK, 16 * len(present))
    chunks = (parts[present, start : start + size].T for start in range(0, parts.shape[1], size))
    reduced = householder_triangle(chunks, len(present))
    # A column that is absent here has a row and a column of zeros, which keeps the whole a triangle.
    matrix = np.zeros((len(parts), len(parts)))
    matrix[np.ix_(present[: len(reduced)], present)] = reduced
    thresholds = np.maximum(pooled.tol * column_norms(matrix[:, :-1]), floors)
    thresholds[pooled.solution.aliased] = np.inf
    return replace(pooled, solution=solve(Triangle(matrix), thresholds), survey=replace(pooled.survey, positive=df))
