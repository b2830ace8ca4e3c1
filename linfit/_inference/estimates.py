"""The one place where linear functions of the coefficients are checked, estimated and tested.

A function here is a row b on the working columns. Its *whitened* form is the row a with b·coef = a·effects.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._errors import LinfitError, check_between
from linfit._fit import Fit
from linfit._linalg.arrays import (
    Array,
    column_norms,
    divide,
    nonzero,
    row_norms,
    row_squares,
    solve_triangle,
    triangle_of,
)
from linfit._linalg.cholesky import Triangle
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import solve

# A robust variance under this share of the usual one is zero but for rounding: too few clusters or rows inform it.
_NO_VARIANCE = 1e-12
_DEPENDENT = 1e-7


@dataclass(frozen=True)
class Estimates:
    """Everything is NaN for a function that is not estimable."""

    fit: Fit
    values: Array
    whitened: Array
    estimable: Array

    @property
    def errors(self) -> Array:
        return standard_errors(self.fit, self.whitened)

    @property
    def covariance(self) -> Array:
        return covariance_of(self.fit, self.whitened)

    @property
    def df(self) -> Array:
        """The degrees of freedom of each function's t test."""
        return np.where(self.estimable, self.fit.test_df, np.nan)

    def take(self, rows: Array) -> "Estimates":
        return Estimates(self.fit, self.values[rows], self.whitened[rows], self.estimable[rows])


def infer(fit: Fit, functions: Any, rounding: Any = 0.0) -> Estimates:
    """Estimate each row. `rounding` bounds the error that building each entry may have caused."""
    functions, rounding = (part.toarray() if hasattr(part, "toarray") else part for part in (functions, rounding))
    whitened = fit.solution.whiten(functions)
    values = functions @ fit.solution.coef[:, 0] + fit.shift * functions[:, :1].sum(axis=1)
    estimable = np.count_nonzero(_mismatch(fit, functions, whitened, rounding), axis=1) == 0
    values[~estimable] = whitened[~estimable] = np.nan
    return Estimates(fit, values, whitened, estimable)


def _mismatch(fit: Fit, functions: Array, whitened: Array, rounding: Any) -> Array:
    """Each function's value on each null vector, or zero where that is within its tolerance."""
    solution = fit.solution
    if solution.rank == solution.width:
        return np.zeros((len(functions), 0))
    found = functions @ solution.null_basis
    tolerance = solution.null_tolerance(functions, row_norms(whitened))
    if np.ndim(rounding):
        tolerance = tolerance + rounding @ np.abs(solution.null_basis)
    return np.where(np.abs(found) > tolerance, found, 0.0)


def standard_errors(fit: Fit, whitened: Array) -> Array:
    squares, sandwich = row_squares(whitened), fit.sandwich
    if sandwich is None:
        return np.asarray(fit.sigma * np.sqrt(squares))
    variances = np.einsum("ij,ij->i", whitened @ sandwich.covariance, whitened)
    unknown = ~(variances >= _NO_VARIANCE * fit.sigma**2 * squares)
    if sandwich.undefined is not None:
        unknown |= np.einsum("ij,ij->i", whitened @ sandwich.undefined, whitened) > _NO_VARIANCE * squares
    return np.asarray(np.sqrt(np.where(unknown, np.nan, variances)))


def covariance_of(fit: Fit, whitened: Array) -> Array:
    if fit.sandwich is None:
        return np.asarray(fit.sigma**2 * (whitened @ whitened.T))
    known = np.where(np.isnan(standard_errors(fit, whitened))[:, None], np.nan, whitened)
    covariance = known @ fit.sandwich.covariance @ known.T
    return np.asarray((covariance + covariance.T) / 2)


def t_test(values: Array, errors: Array, df: Any) -> tuple[Array, Array]:
    t = divide(values, errors)
    return t, 2 * scipy.special.stdtr(df, -np.abs(t))


def margins(errors: Array, df: Any, level: float) -> Array:
    """Half the width of each confidence interval."""
    check_between("level", level)
    return np.asarray(-scipy.special.stdtrit(df, (1 - level) / 2) * errors)


def f_tail(f: Any, numerator: Any, denominator: Any) -> Any:
    return scipy.special.fdtrc(numerator, denominator, f)


class Hypothesis(NamedTuple):
    """That the effects are zero in the orthonormal directions `basis`, where they were found to be `effects`."""

    basis: Array
    effects: Array

    @property
    def df(self) -> int:
        return len(self.effects)

    @property
    def sum_of_squares(self) -> float:
        return float(self.effects @ self.effects)


def hypothesis_of(estimates: Estimates, rhs: Any = 0.0) -> Hypothesis:
    """That independent, estimable functions equal `rhs`."""
    if not len(estimates.values):
        return Hypothesis(estimates.whitened.T, estimates.values)
    basis, triangle = np.linalg.qr(estimates.whitened.T)
    effects = solve_triangle(triangle, estimates.values - rhs, transposed=True)
    return Hypothesis(basis, effects)


def robust_covariance(fit: Fit, hypothesis: Hypothesis) -> Array | None:
    """The covariance of the hypothesis's effects, or None if it is singular or undefined."""
    assert fit.sandwich is not None
    covariance = covariance_of(fit, hypothesis.basis.T)
    if (hypothesis.df > fit.test_df and fit.sandwich.clusters) or not np.isfinite(covariance).all():
        return None
    return covariance if (np.linalg.eigvalsh(covariance) > _NO_VARIANCE * fit.sigma**2).all() else None


def f_statistic(fit: Fit, hypothesis: Hypothesis) -> float:
    if not hypothesis.df:
        return np.nan
    if fit.sandwich is None:
        return float(divide(hypothesis.sum_of_squares / hypothesis.df, fit.sigma**2))
    covariance = robust_covariance(fit, hypothesis)
    if covariance is None:
        return np.nan
    return float(hypothesis.effects @ np.linalg.solve(covariance, hypothesis.effects) / hypothesis.df)


def independent_rows(matrix: Array) -> Array:
    """The positions of the first rows that span all of them, whatever the units of each row and column."""
    used = matrix[:, matrix.any(axis=0)]
    scaled = used / np.abs(used).max(axis=0, initial=0)
    return pivot(scaled.T, 1e-10 * row_norms(scaled)).kept


def estimable_part(fit: Fit, functions: Array, rounding: Any = 0.0) -> Estimates:
    """A basis for the estimable combinations of independent functions."""
    solution = fit.solution
    if solution.rank < solution.width and len(functions):
        mismatch = _mismatch(fit, functions, solution.whiten(functions), rounding)
        mismatch = mismatch[:, mismatch.any(axis=0)]
        if mismatch.size:
            scaled = (mismatch / nonzero(column_norms(mismatch))).T
            dependencies = solve(Triangle(triangle_of(scaled)), _DEPENDENT * column_norms(scaled))
            mixing = dependencies.clean_null_basis.T
            functions, rounding = mixing @ functions, _DEPENDENT * np.abs(mixing) @ np.abs(functions)
    return infer(fit, functions, rounding)


def covariance_notes(fit: Fit, unknown: bool = False) -> tuple[str, ...]:
    """What a table must say of a robust covariance. `unknown` says that it left some result NaN."""
    sandwich = fit.sandwich
    if sandwich is None:
        return ()
    if sandwich.clusters is None:
        notes = [f"Standard errors and tests use the robust {sandwich.kind} covariance."]
        reason = "depends on a row that the model fits exactly (leverage 1), whose variance cannot be estimated"
    else:
        name = getattr(sandwich.cluster, "label", "the given values")
        notes = [
            f"Standard errors and tests use the robust {sandwich.kind} covariance, clustered by {name} "
            f"({sandwich.clusters:,} clusters, {fit.test_df:,} degrees of freedom)."
        ]
        reason = "has too few clusters to estimate its variance"
    return (*notes, f"A test that is NaN {reason}.") if unknown else tuple(notes)


def is_classical(fit: Fit) -> bool:
    """Whether the errors are taken to be independent, with the one variance σ² / weight."""
    return fit.sandwich is None


def require_classical(fit: Fit, what: str, instead: str = "Call it on the fit before robust().") -> None:
    if fit.sandwich is not None:
        raise LinfitError(f"{what} assumes errors of constant variance, so it is not valid on a robust fit. {instead}")
