"""From a stack of triangles to its solutions and measures."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from linfit._design.design import Design
from linfit._errors import DataError
from linfit._fitting.aliasing import LEAST_TOL, SHARE_OF_NORM
from linfit._inference.goodness import Measures
from linfit._linalg.arrays import EPS, Array, as_dense, nonzero
from linfit._linalg.solution import Solution
from linfit._linalg.stack import Solutions, lengths_of

# A member whose centred columns inflate a standard error by more than this is refined, as a single fit would be.
_ILL_CONDITIONED = 1e3
# The most that rounding moves a mean of equal values, as a share of it.
_ROUNDED_MEAN = 32 * EPS


class Counts(NamedTuple):
    nobs: Array
    log_weights: Array


def unsolved(nobs: Array) -> tuple[Measures, None, Array]:
    """A stack's measures, solutions and deficient members, before it is solved."""
    return Measures(None, None, nobs, 0, False, None), None, np.zeros(len(nobs), bool)


def unshifted_norms(design: Design, triangles: Array) -> Array:
    columns = triangles[:, :-1]
    if design.centring is not None:
        columns = np.einsum("ijg,jk->ikg", columns, as_dense(design.uncentring))
    return lengths_of(columns)


def solutions_of(design: Design, triangles: Array, tol: float) -> Solutions:
    solutions = Solutions.of(triangles, max(tol, LEAST_TOL) * unshifted_norms(design, triangles))
    if design.layout.starts_with_constant:
        _level_constant_responses(solutions)
    return solutions


def solved_stack(
    design: Design, triangles: Array, tol: float, counts: Counts, by_solver: Callable[[Array], Iterable[Solution]]
) -> tuple[Solutions, Measures]:
    """`by_solver` gives the solutions of the members at some places, for those that are in doubt."""
    if not np.isfinite(np.vdot(triangles, triangles)):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")
    solutions = solutions_of(design, triangles, tol)
    doubted = np.flatnonzero(_in_doubt(solutions, design))
    for place, solution in zip(doubted.tolist(), by_solver(doubted), strict=True):
        solutions.put(place, solution)
    return solutions, measures_of(design, solutions, _explained(design, solutions), counts)


def measures_of(design: Design, solutions: Solutions, explained: Array, counts: Counts) -> Measures:
    rank = solutions.kept.sum(axis=0)
    rss = np.where(counts.nobs > rank, solutions.rss, 0.0)
    rss[counts.nobs == 0] = np.nan
    return Measures(explained, rss, counts.nobs, rank, design.spans_constant, counts.log_weights)


def _explained(design: Design, solutions: Solutions) -> Array:
    """About the mean, which is the first effect; or, with no intercept, about zero."""
    triangles, skipped = solutions.triangles, int(design.spans_constant)
    fitted = np.einsum("ijg,jg->ig", triangles[:, :-1], solutions.coef)
    if not skipped and design.layout.width:
        fitted += np.array(design.response_shift) * triangles[:, 0]
    squares: Array = lengths_of(fitted[skipped:]) ** 2
    squares[solutions.kept.sum(axis=0) <= skipped] = 0
    return squares


def _level_constant_responses(solutions: Solutions) -> None:
    """Where a member's response is constant, all but its mean is rounding error. Its own fit has exact zeros there."""
    triangles = solutions.triangles
    mean, rest = triangles[0, -1], triangles[1:, -1]
    flat = lengths_of(rest) <= _ROUNDED_MEAN * np.abs(mean)
    solutions.coef[0, flat] = mean[flat] / nonzero(triangles[0, 0, flat])
    solutions.coef[1:, flat] = solutions.rss[flat] = rest[:, flat] = 0


def _in_doubt(solutions: Solutions, design: Design) -> Array:
    """The members that are ill-conditioned, or have a column that only its distance from zero aliases."""
    skipped = int(design.layout.starts_with_constant)
    centred, root = solutions.triangles[skipped:, skipped:-1], solutions.root[skipped:]
    variances = np.einsum("ijg,ijg,jg->ig", root, root, solutions.kept)
    doubted: Array = np.any(lengths_of(centred) ** 2 * variances > _ILL_CONDITIONED**2, axis=0)
    if solutions.lost.any():
        doubted |= np.any(solutions.lost > SHARE_OF_NORM * unshifted_norms(design, solutions.triangles), axis=0)
    return doubted
