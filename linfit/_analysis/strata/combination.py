"""One set of coefficients from all the strata.

Whatever the last stratum can estimate is taken from there: these are the intra-block estimates. Each earlier stratum
adds what is new in it, and last the grand mean fixes the intercept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linfit._analysis.anova.factorial import column_levels
from linfit._analysis.strata.trial import Trial
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._linalg.arrays import Array, solve_triangle, triangle_of
from linfit._linalg.solution import ANGLE, Solution
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle


class Combination(NamedTuple):
    solution: Solution
    maps: list[Array]  # Its effects are the sum over the strata of a map times the stratum's own effects.


def combine(trial: Trial, strata: Sequence[Solution]) -> Combination:
    """`strata` are in the order in which they are asked: the smallest units first."""
    pooled, width = trial.pooled, trial.pooled.solution.width
    # The pooled solution once more, without an eliminated block: its effects are the coordinates of all that follows.
    parts = [stratum.fit.solution.reduced.matrix for stratum in (*trial.strata, trial.grand_mean) if stratum]
    plain = solve(Triangle(triangle_of(np.concatenate(parts))), pooled.solution.thresholds)

    mixtures = _new_functions(strata, _grid_root(pooled))[0]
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


def apart_from(strata: Sequence[Solution], functions: Array, pooled: Fit) -> Array:
    """The functions less their projection, over the reference grid, on all that these strata estimate.

    If lost plots have left 0.1·(n2 - n1) in a comparison of varieties, and the subplots estimate n2 - n1, that goes.
    """
    grid_root = _grid_root(pooled)
    known = _new_functions(strata, grid_root)[1]
    on_grid = solve_triangle(grid_root, functions.T, transposed=True)
    return np.asarray((on_grid - known @ (known.T @ on_grid)).T @ grid_root)


def _new_functions(strata: Sequence[Solution], grid_root: Array) -> tuple[list[Array], Array]:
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
        basis, triangle = np.linalg.qr(solve_triangle(grid_root, functions.T, transposed=True))
        beyond, sines, directions = np.linalg.svd(basis - known @ (known.T @ basis), full_matrices=False)
        known = np.hstack([known, beyond[:, sines > ANGLE]])
        mixtures.append(np.linalg.qr(solve_triangle(triangle, directions[sines > ANGLE].T))[0].T)
    return mixtures, known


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
        # Any spread will do, as long as it leaves the products well conditioned.
        spread = max(values.std(), 1e-2 * np.abs(means[has]).max()) or 1.0
        products *= np.outer(means, means) + np.outer(has, has) * spread**2
    return np.linalg.cholesky(products).T
