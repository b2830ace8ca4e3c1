"""Reduce the rows to a triangle, and solve it."""

from dataclasses import replace

import numpy as np

from linfit._data.chunk import Source
from linfit._design.fit_rows import FitRows
from linfit._errors import LinfitError, listed
from linfit._fit import Fit
from linfit._fitting.absorb import absorb
from linfit._fitting.aliasing import solve_aliased
from linfit._fitting.many_responses import with_responses
from linfit._fitting.prepare import Prepared, prepare
from linfit._fitting.reduce import by_cross_products, by_householder, is_small, suits_householder
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.products import Gram
from linfit._linalg.refine import Misfit, misfit, needs_refinement, refine, refine_inverse
from linfit._linalg.solution import Solution
from linfit._variables.spec import Spec

# The relative errors, of coefficients and of σ, above which a solution is refined.
_SMALL_ACCURACY = 5e-14, 4e-15
_LARGE_ACCURACY = 1e-10, np.inf


@quiet
def fit_model(spec: Spec, source: Source, tol: float, singular_ok: bool, warnings: bool = True) -> Fit:
    fit = fit_prepared(prepare(spec, source, warnings), tol, singular_ok)
    if not singular_ok and len(fit.translation.aliased):
        names = [fit.design.names[j] for j in fit.translation.aliased]
        raise LinfitError(
            f"the fit is singular and singular_ok is False. Aliased with earlier columns: {listed(names)}"
        )
    return fit


def fit_prepared(prepared: Prepared, tol: float, singular_ok: bool = True) -> Fit:
    fit_rows, gram = prepared.rows.as_just_read(), prepared.gram
    if fit_rows.design.formula.absorbed:
        fit_rows, gram = absorb(fit_rows)
    return Fit(replace(fit_rows, view=None), prepared.survey, tol, singular_ok, solved(fit_rows, gram, tol))


def solved(fit_rows: FitRows, gram: Gram | None, tol: float) -> Solution:
    held = fit_rows.held
    if gram is None and held is not None and fit_rows.has_many_responses:
        return with_responses(held, solved(replace(fit_rows, held=held.without_responses()), None, tol))
    reduced = by_householder(fit_rows) if suits_householder(fit_rows) else by_cross_products(fit_rows, gram)
    solution = solve_aliased(fit_rows, reduced, tol)
    small = is_small(fit_rows)
    accuracy = _SMALL_ACCURACY if small else _LARGE_ACCURACY
    if not needs_refinement(solution, *accuracy):
        return solution

    def misfit_of(combinations: Array) -> Misfit:
        return fit_rows.reduce(lambda rows: misfit(rows.blocks(room=64), combinations))

    # The inverse costs as much as a coefficient vector for each column.
    return refine(refine_inverse(solution, misfit_of) if small else solution, misfit_of)
