"""One set of coefficients from all the strata.

Whatever the last stratum can estimate is taken from there: these are the intra-block estimates. Each earlier stratum
adds what is new in it, and last the grand mean fixes the intercept.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.anova.factorial import column_levels
from linfit._analysis.strata.trial import Trial
from linfit._design.layout import Layout
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._linalg.arrays import Array, column_norms, nonzero, solve_triangle, triangle_of
from linfit._linalg.solution import ANGLE, Solution
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle

# Any spread of a covariate over the grid will do. At this share of its mean, the products stay well conditioned.
_LEAST_SPREAD = 1e-2


class Combination(NamedTuple):
    solution: Solution
    maps: list[Array]  # Its effects are the sum over the strata of a map times the stratum's own effects.


def combine(trial: Trial, strata: Sequence[Solution], covariates: Collection[int] | None = None) -> Combination:
    """`strata` are in the order in which they are asked: the smallest units first.

    A stratum's new effects are adjusted for the others by its own estimates of those. If `covariates` are given, that
    holds only for these variables. The rest, which only lost rows have brought there, are taken as already known.
    """
    pooled, width, plain = trial.pooled, trial.pooled.solution.width, _plain(trial)
    own_slopes = None if covariates is None else columns_with(pooled.design.layout, covariates)
    mixtures = _new_functions(strata, _grid_root(pooled), own_slopes)[0]
    system = np.concatenate([mixture @ own.factor.matrix for own, mixture in zip(strata, mixtures, strict=True)])
    if len(system) != plain.rank:
        raise LinfitError("the treatments are so nearly confounded with the strata that their means are not determined")
    # system · (β, -1) = 0 gives the effects. Each stratum's errors reach them through its own columns of the inverse.
    inverse = np.linalg.inv(plain.whiten(system[:, :width]).dense)
    columns = np.split(inverse, np.cumsum([len(mixture) for mixture in mixtures])[:-1], axis=1)

    matrix = np.zeros((plain.rank + 1, width + 1))
    matrix[:-1, :-1], matrix[:-1, -1] = plain.factor.matrix[:, :width], inverse @ system[:, -1]
    matrix[-1, -1] = pooled.rss**0.5
    maps = [own @ mixture for own, mixture in zip(columns, mixtures, strict=True)]
    return Combination(solve(Triangle(matrix), plain.thresholds), maps)


def _plain(trial: Trial) -> Solution:
    """The pooled solution once more, without an eliminated block. Its effects are coordinates for all the strata."""
    parts = [stratum.fit.solution.reduced.matrix for stratum in (*trial.strata, trial.grand_mean) if stratum]
    return solve(Triangle(triangle_of(np.concatenate(parts))), trial.pooled.solution.thresholds)


def columns_with(layout: Layout, variables: Collection[int]) -> Array:
    """Which working columns have one of these variables, or are marginal to one that has: for x in x*a + b, not b's."""
    pieces = [(piece, {*piece.factors, *(number.variable for number in piece.numbers)}) for piece in layout.pieces]
    having, found = [own for _, own in pieces if not own.isdisjoint(variables)], np.zeros(layout.width, bool)
    for piece, own in pieces:
        found[piece.own_columns] = any(own <= other for other in having)
    return found


def disagreements(trial: Trial, first: int) -> Array:
    """Orthonormal mixtures of the effects of `trial.strata[first:]` whose expectation is zero.

    Each compares the first of those strata's estimate of something with the later ones' best estimate of it.
    """
    strata, plain = [stratum.fit.solution for stratum in trial.strata[first:]], _plain(trial)
    *later, new = map(len, _new_functions(strata[::-1], _grid_root(trial.pooled))[0])
    own, *others = (plain.whiten(stratum.factor.matrix[:, :-1]).dense for stratum in strata)
    best = np.linalg.svd(np.concatenate(others), full_matrices=False)[0][:, : sum(later)].T
    both = scipy.linalg.block_diag(np.eye(len(own)), best)
    return np.asarray(np.linalg.svd(both @ np.concatenate([own, *others]))[0][:, sum(later) + new :].T @ both)


def apart_from(strata: Sequence[Solution], functions: Array, pooled: Fit) -> Array:
    """The functions less their projection, over the reference grid, on all that these strata estimate.

    If lost plots have left 0.1·(n2 - n1) in a comparison of varieties, and the subplots estimate n2 - n1, that goes.
    """
    grid_root = _grid_root(pooled)
    known = _new_functions(strata, grid_root)[1]
    on_grid = solve_triangle(grid_root, functions.T, transposed=True)
    return np.asarray((on_grid - known @ (known.T @ on_grid)).T @ grid_root)


def _new_functions(
    strata: Sequence[Solution], grid_root: Array, own_slopes: Array | None = None
) -> tuple[list[Array], Array]:
    """For each stratum in turn, orthonormal mixtures of its effects that estimate what those before it cannot.

    They are orthogonal, over the reference grid, to what it shares with those. So if blocks inform both a and a
    covariate, and the plots within them only the covariate, then the blocks give a's effect and nothing else.
    With them comes an orthonormal basis, over the grid, of all that is then known.
    """
    known, mixtures = np.empty((len(grid_root), 0)), []
    for stratum in strata:
        functions = stratum.factor.matrix[:, : len(grid_root)]
        if not len(functions):
            mixtures.append(np.empty((0, 0)))
            continue
        used = np.eye(len(functions))
        beyond, triangle, directions = _beyond(functions, known, grid_root)
        if own_slopes is not None and len(directions) < len(functions):
            # Keep only the effects of the columns that no stratum before has estimated, and of the covariates'.
            wanted = np.hstack([triangle.T @ directions.T, functions[:, own_slopes]])
            used = scipy.linalg.orth(wanted / nonzero(column_norms(wanted)), ANGLE).T if wanted.size else used[:0]
            beyond, triangle, directions = _beyond(used @ functions, known, grid_root)
        known = np.hstack([known, beyond])
        mixtures.append(np.linalg.qr(solve_triangle(triangle, directions.T))[0].T @ used if len(used) else used)
    return mixtures, known


def _beyond(functions: Array, known: Array, grid_root: Array) -> tuple[Array, Array, Array]:
    """Over the grid: a basis of what the functions add, their triangle, and the directions that do."""
    if not len(functions):
        return known[:, :0], np.empty((0, 0)), np.empty((0, 0))
    basis, triangle = np.linalg.qr(solve_triangle(grid_root, functions.T, transposed=True))
    beyond, sines, directions = np.linalg.svd(basis - known @ (known.T @ basis), full_matrices=False)
    return beyond[:, sines > ANGLE], triangle, directions[sines > ANGLE]


def _grid_root(fit: Fit) -> Array:
    """The triangle of the working columns' mean products, if all variables were independent and all levels as common.

    A mean product is then a product over the variables. For a factor of 3 levels it gives 1/3 if only one of the two
    columns has the factor or both have the same level, 0 if they have different levels, and 1 if neither has it.
    """
    design, rows, width = fit.design, fit.rows.held, fit.solution.width
    assert rows is not None
    shifts: dict[tuple[int, int], Array] = {}  # By numeric column: each column's shift of it, or NaN.
    for piece in design.layout.pieces:
        for v, j, shifted in piece.numbers:
            shift = design.variables[v].shift[j] if shifted else 0.0
            shifts.setdefault((v, j), np.full(width, np.nan))[piece.own_columns] = shift
    products = np.ones((width, width))
    for v, level in column_levels(design.layout).items():
        lacks = level < 0
        agree = (level[:, None] == level) | lacks[:, None] | lacks
        products *= np.where(np.outer(lacks, lacks), 1.0, agree / len(design.variables[v].levels))
    for (v, j), shift_by_column in shifts.items():
        values = np.concatenate([rows.column(v, j, span) for span in rows.spans()]).astype(float)
        has = ~np.isnan(shift_by_column)
        means = np.where(has, values.mean() - shift_by_column, 1.0)
        spread = max(values.std(), _LEAST_SPREAD * np.abs(means[has]).max()) or 1.0
        products *= np.outer(means, means) + np.outer(has, has) * spread**2
    return np.linalg.cholesky(products).T
