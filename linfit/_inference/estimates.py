"""The one place where linear functions of the coefficients are checked, estimated and given errors.

It takes the coefficients, a null basis and a covariance from the fit. A function is a row on the working columns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from linfit._errors import LinfitError, check_between
from linfit._fit import Fit
from linfit._linalg.arrays import (
    Array,
    Matrix,
    as_dense,
    column_norms,
    nonzero,
    others_than,
    row_norms,
    solve_triangle,
)
from linfit._linalg.pivot import pivot
from linfit._linalg.whitened import Whitened

# A function's mismatch with the null space repeats the others' if it leaves under this share. It is R's `tol`.
_DEPENDENT = 1e-7
# A row that the user wrote follows from the others if it leaves under this share, as thirds to ten digits do.
_DEPENDENT_ROW = 1e-10


@dataclass(frozen=True, eq=False)
class Estimates:
    """Everything is NaN for a function that is not estimable."""

    fit: Fit
    values: Array
    whitened: Whitened
    estimable: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Estimates:
        return Estimates(self.fit, self.values[rows], self.whitened.take(rows), self.estimable[rows])

    @cached_property
    def errors(self) -> Array:
        return np.where(self.estimable, np.sqrt(self.fit.covariance.variances(self.whitened)), np.nan)

    @cached_property
    def df(self) -> Array:
        """The degrees of freedom of each function's t test."""
        return np.asarray(np.where(self.estimable, self.fit.covariance.df(self.whitened), np.nan))

    @property
    def covariance(self) -> Array:
        matrix = self.fit.covariance.matrix(self.whitened)
        matrix[~self.estimable] = matrix[:, ~self.estimable] = np.nan
        return matrix

    @property
    def notes(self) -> tuple[str, ...]:
        """What a table of these must say of the covariance."""
        return self.fit.covariance.notes_on(self.whitened.take(np.flatnonzero(self.estimable)))


def infer(fit: Fit, functions: Matrix, rounding: Matrix | None = None) -> Estimates:
    """Estimate each row. `rounding` bounds the error that building each entry may have caused."""
    estimable = fit.solution.is_estimable(functions, rounding)
    values = np.where(estimable, functions @ fit.working_coef[:, 0], np.nan)
    return Estimates(fit, values, fit.solution.whiten(functions), estimable)


def estimable_part(fit: Fit, functions: Matrix, rounding: Matrix | None = None) -> Estimates:
    """A basis for the estimable combinations of independent functions."""
    solution = fit.solution
    if solution.rank < solution.width and functions.shape[0]:
        on_empty = solution.on_empty(functions, rounding)
        mismatch = np.hstack(
            [solution.mismatch(functions, rounding), as_dense(on_empty[:, column_norms(on_empty) > 0])]
        )
        if mismatch.any():
            functions = _cancelling(functions, mismatch[:, mismatch.any(axis=0)])
    estimable = np.ones(functions.shape[0], bool)
    return Estimates(fit, functions @ fit.working_coef[:, 0], solution.whiten(functions), estimable)


def _cancelling(functions: Matrix, mismatch: Array) -> Matrix:
    """Spend a few functions on cancelling the others' mismatch. If a, b and c all have 1, b - a and c - a are left."""
    scaled = (mismatch / column_norms(mismatch)).T
    echelon, spent, _ = pivot(scaled, _DEPENDENT * column_norms(scaled))
    left, echelon = others_than(spent, len(mismatch)), echelon[: len(spent)]
    multiples: Matrix = solve_triangle(echelon[:, spent], echelon[:, left]).T
    if not isinstance(functions, np.ndarray):
        multiples = scipy.sparse.csr_array(multiples)
    return functions[left] - multiples @ functions[spent]


def independent_rows(matrix: Array) -> Array:
    """The positions of the first rows that span all of them, whatever the units of each row and column."""
    used = matrix[:, matrix.any(axis=0)]
    scaled = used / nonzero(np.abs(used).max(axis=0, initial=0))
    return pivot(scaled.T, _DEPENDENT_ROW * row_norms(scaled)).kept


def margins(errors: Array, df: Any, level: float) -> Array:
    """Half the width of each confidence interval."""
    check_between("level", level)
    # A quantile is slow, and the degrees of freedom are seldom more than one number.
    if np.size(df) <= 16:
        return np.asarray(-scipy.special.stdtrit(df, (1 - level) / 2) * errors)
    distinct, which = np.unique(df, return_inverse=True)
    return np.asarray(-scipy.special.stdtrit(distinct, (1 - level) / 2)[which].reshape(np.shape(df)) * errors)


def f_tail(f: Any, numerator: Any, denominator: Any) -> Any:
    return scipy.special.fdtrc(numerator, denominator, f)


def is_classical(fit: Fit) -> bool:
    """Whether the errors are taken to be independent, with the one variance σ² / weight."""
    return fit.own_covariance is None


def require_classical(fit: Fit, what: str, instead: str = "Call it on the fit before robust().") -> None:
    if not is_classical(fit):
        raise LinfitError(f"{what} assumes errors of constant variance, so it is not valid on a robust fit. {instead}")
