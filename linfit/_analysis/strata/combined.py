"""One set of coefficients from all the strata, with its covariance, for marginal means.

Whatever the last stratum can estimate is taken from there: these are the intra-block estimates. Each earlier stratum
adds what is new in it, and last the grand mean fixes the intercept.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linfit._analysis.anova.factorial import column_levels
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._errors import LinfitError, listed
from linfit._fit import Fit
from linfit._linalg.arrays import Array, quiet, row_squares, solve_triangle, triangle_of
from linfit._linalg.covariance import Covariance
from linfit._linalg.solution import ANGLE
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle
from linfit._linalg.whitened import Whitened

# A function draws on a stratum if that gives more than this share of its squared length.
_DRAWS = 1e-18


class Component(NamedTuple):
    """What one stratum adds to the covariance of the effects: variance · root · root'."""

    label: str
    root: Array
    variance: float  # The stratum's residual mean square; NaN if it has no residuals.
    df: int


@dataclass(frozen=True, eq=False)
class OverStrata(Covariance):
    components: tuple[Component, ...]
    usual_variance: float
    test_df: float
    remarks: tuple[str, ...]

    @property
    def label(self) -> str:
        return "error strata"

    def _shares(self, functions: Whitened) -> Array:
        """What each stratum (a row) adds to the variance of each function."""
        squares = np.array([row_squares(functions.dense @ part.root) for part in self.components])
        variances = np.array([[part.variance] for part in self.components])
        return np.asarray(np.where(squares > _DRAWS * squares.sum(axis=0), squares * variances, 0.0))

    def variances(self, functions: Whitened) -> Array:
        return np.asarray(self._shares(functions).sum(axis=0))

    def times(self, functions: Whitened) -> Whitened:
        parts = [np.nan_to_num(part.variance) * functions.dense @ part.root @ part.root.T for part in self.components]
        return Whitened(np.sum(parts, axis=0))

    @quiet
    def df(self, functions: Whitened) -> Array:
        """Satterthwaite's: 1 / Σ (shareᵢ² / dfᵢ). With one stratum, it is that stratum's own."""
        shares, df = self._shares(functions), np.array([part.df for part in self.components])
        mixed = 1 / ((1 / np.maximum(df, 1)) @ (shares / shares.sum(axis=0)) ** 2)
        alone = ((shares != 0).sum(axis=0) <= 1) & ~np.isnan(shares).any(axis=0)
        return np.asarray(np.where(alone, df[shares.argmax(axis=0)], mixed))

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        bare = list(dict.fromkeys(part.label for part in self.components if not part.df))
        missing = f"An error is NaN where it rests on {listed(bare)}, which has no residual degrees of freedom."
        return (*self.remarks, missing) if unknown and bare else self.remarks


@quiet
def combined_fit(trial: Trial) -> Fit:
    pooled = trial.pooled
    if not trial.errors.terms:
        return pooled
    if not trial.strata:
        raise LinfitError("there is only one row, so no stratum can give the means an error")
    strata = [*reversed(trial.strata), *filter(None, [trial.grand_mean])]
    width = pooled.solution.width
    # The pooled solution once more, without an eliminated block: its effects are the coordinates of all that follows.
    whole = triangle_of(np.concatenate([stratum.fit.solution.reduced.matrix for stratum in strata]))
    plain = solve(Triangle(whole), pooled.solution.thresholds)

    mixtures = _new_functions(strata, _grid_root(pooled))
    taken = [mixture @ s.fit.solution.factor.matrix for s, mixture in zip(strata, mixtures, strict=True)]
    system = np.concatenate(taken)
    if len(system) != plain.rank:
        raise LinfitError("the treatments are so nearly confounded with the strata that their means are not determined")
    # system · (β, -1) = 0 gives the effects. Each stratum's errors reach them through its own columns of the inverse.
    inverse = np.linalg.inv(plain.whiten(system[:, :width]).dense)
    roots = np.split(inverse, np.cumsum([len(part) for part in taken])[:-1], axis=1)
    if trial.grand_mean:  # It has no residuals of its own, and varies as the largest units do.
        roots[-2:] = [np.hstack(roots[-2:])]
    components = tuple(
        Component(s.label, root, s.fit.sigma**2, s.fit.df_residual) for s, root in zip(strata, roots, strict=False)
    )

    matrix = np.zeros((plain.rank + 1, width + 1))
    matrix[:-1, :-1], matrix[:-1, -1] = plain.factor.matrix[:, :width], inverse @ system[:, -1]
    matrix[-1, -1] = pooled.rss**0.5
    test_df = next((part.df for part in components if part.df), 0)
    covariance = OverStrata(components, pooled.sigma**2, test_df, _remarks(trial))
    return replace(pooled, solution=solve(Triangle(matrix), plain.thresholds), robust=covariance)


def _new_functions(strata: list[Stratum], grid_root: Array) -> list[Array]:
    """For each stratum in turn, orthonormal mixtures of its effects that estimate what those before it cannot.

    They are orthogonal, over the reference grid, to what it shares with those. So if blocks inform both a and a
    covariate, and the plots within them only the covariate, then the blocks give a's effect and nothing else.
    """
    known, mixtures = np.empty((len(grid_root), 0)), []
    for stratum in strata:
        functions = stratum.fit.solution.factor.matrix[:, : len(grid_root)]
        if not len(functions):
            mixtures.append(np.empty((0, 0)))
            continue
        basis, triangle = np.linalg.qr(solve_triangle(grid_root, functions.T, transposed=True))
        beyond, sines, directions = np.linalg.svd(basis - known @ (known.T @ basis), full_matrices=False)
        known = np.hstack([known, beyond[:, sines > ANGLE]])
        mixtures.append(np.linalg.qr(solve_triangle(triangle, directions[sines > ANGLE].T))[0].T)
    return mixtures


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


def _remarks(trial: Trial) -> tuple[str, ...]:
    first, *others = trial.strata
    remarks = []
    if any(earlier.gains.keys() & s.gains.keys() for i, s in enumerate(trial.strata) for earlier in trial.strata[:i]):
        remarks.append("An effect that appears in several strata is estimated in the last of them.")
    assert trial.units is not None
    by, largest = trial.units.by, first.term or frozenset()
    if crossing := [s.label for s in others if s.term and len(by(s.term | largest)) > len(by(s.term))]:
        remarks.append(
            f"The grand mean's error comes from {first.label!r} alone, as if {listed(crossing)} were fixed. "
            "Comparisons do not involve it."
        )
    return tuple(remarks)
