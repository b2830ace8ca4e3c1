"""Other solutions of the normal equations: by a generalized inverse, or under side conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.estimability.estimable import echelon_form
from linfit._design.layout import without
from linfit._design.room import check_room
from linfit._display.printable import Printable
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._display.text import Section
from linfit._errors import LinfitError, check_choice, listed
from linfit._fit import Fit
from linfit._inference.cells import cell_table
from linfit._inference.coefficients import coef_values
from linfit._inference.estimates import independent_rows
from linfit._inference.linear import read_linear
from linfit._linalg.arrays import Array, quiet

# A user's G comes from other software. In M·G·M' = I it may err by the first of these, and by a share of the terms
# that cancel, but never by more than the last: a wrong G errs by about 1.
_LEAST_ERROR, _SHARE_OF_TERMS, _MOST_ERROR = 1e-7, 1e-9, 1e-2
# A condition's value on a null vector is zero if it is under this share of its terms. It is R's `tol`.
_CANCELLED = 1e-7


@dataclass(frozen=True, repr=False, eq=False)
class GeneralizedSolution(Printable):
    """One solution β̂ = GX'y of the normal equations.

    Attributes
    ----------
    coef : Series
    vcov : DataFrame
        s²·G X'X G'.
    ginv : DataFrame
        G.
    expectation : DataFrame
        G X'X. Each row is the function of β that the entry of `coef` estimates.

    Examples
    --------
    >>> lf.lm("y ~ g", df, contrasts="indicator").solution().expectation.loc["ga"].tolist()
    [0.0, 1.0, 0.0, -1.0]
    """

    coef: "pd.Series[float]"
    vcov: pd.DataFrame
    ginv: pd.DataFrame
    expectation: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of `coef`."""
        return pd.Series(np.sqrt(self.vcov.to_numpy().diagonal()), index=self.coef.index)

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        columns = {"Estimate": self.coef.to_numpy(), "Std. Error": self.se.to_numpy()}
        return Table.of(columns, self.coef.index, Style(notes=self.notes))._sections()


@quiet
def solution(fit: Fit, ginv: Any = "pivot", *, constraints: Any = None) -> GeneralizedSolution:
    """One of the solutions of a rank-deficient model. All give the same fit and the same estimable functions.

    Parameters
    ----------
    ginv : "pivot", "moore-penrose" or matrix
        The generalized inverse G of X'X. "pivot" sets aliased coefficients to zero, and "moore-penrose" gives the
        shortest solution. A matrix of your own is checked, and need not be symmetric.
    constraints : "sum" or L, optional
        Side conditions Lβ = 0, in place of `ginv`. With contrasts="indicator", "sum" makes each term's effects sum
        to zero over each factor whose removal leaves a term of the model. An empty cell's effect is then NaN.

    Examples
    --------
    >>> lf.lm("y ~ g", df, contrasts="indicator").solution(constraints="sum").coef.round(3).tolist()
    [8.806, -4.806, -0.139, 4.944]
    """
    translation, names = fit.translation, fit.design.names
    check_room(fit.design, "a generalized inverse", len(names), len(names))
    triangle = translation.columns(np.arange(len(names)))
    null, empty, start = translation.null_basis, np.zeros(len(names), bool), np.zeros(len(names))
    # Each solution is a projection of the pivoted one, whose G is root·root'.
    root = np.zeros((len(names), len(triangle)))
    root[translation.kept] = translation.whitened.written_out()
    own = None
    if constraints is not None:
        if not (isinstance(ginv, str) and ginv == "pivot"):
            raise LinfitError("give either ginv or constraints: side conditions determine their own inverse")
        conditions, values, empty = _conditions(fit, constraints)
        projection, start = _under_conditions(fit, conditions, values)
    elif isinstance(ginv, str):
        check_choice("ginv", ginv, ("pivot", "moore-penrose"))
        basis = np.linalg.qr(null)[0] if ginv == "moore-penrose" else null[:, :0]
        projection = np.eye(len(names)) - basis @ basis.T
    else:
        own = _checked_inverse(names, triangle, ginv)
        # G X'X, with the part that is known exactly kept exact: only its aliased rows are G's own choice.
        free = own[translation.aliased] @ triangle.T @ triangle
        projection = np.eye(len(names)) + null @ free
    root = projection @ root
    coef = projection @ np.nan_to_num(coef_values(fit)) + start
    covariance = fit.covariance.matrix(translation.whitened.like(root))
    coef[empty] = covariance[empty] = covariance[:, empty] = np.nan
    expectation = projection[:, translation.kept] @ echelon_form(fit)
    matrices = covariance, root @ root.T if own is None else own, expectation + 0.0
    notes = fit.covariance.notes()
    if len(translation.aliased):
        notes += ("This is one solution of many. The rows of .expectation say what each entry estimates.",)
    vcov, inverse, expected = (pd.DataFrame(matrix, index=names, columns=names) for matrix in matrices)
    return GeneralizedSolution(pd.Series(coef, index=names), vcov, inverse, expected, notes)


def _checked_inverse(names: list[str], triangle: Array, given: Any) -> Array:
    triangle = triangle[triangle.any(axis=1)]  # An empty level of the block has a row of zeros.
    if isinstance(given, pd.DataFrame) and set(given.index) == set(names) == set(given.columns):
        given = given.loc[names]
    matrix = read_linear(given, names, "ginv").matrix
    if len(matrix) != len(names):
        raise LinfitError(f"ginv must be a {len(names)} by {len(names)} matrix")
    # With X'X = M'M and M of full row rank, X'X G X'X = X'X says that M G M' = I.
    error = np.abs(triangle @ matrix @ triangle.T - np.eye(len(triangle)))
    by_terms = _SHARE_OF_TERMS * np.abs(triangle) @ np.abs(matrix) @ np.abs(triangle.T)
    if (error > np.minimum(_LEAST_ERROR + by_terms, _MOST_ERROR)).any():
        raise LinfitError(
            f"ginv is not a generalized inverse of X'X: X'X G X'X differs from X'X by a relative {error.max():.2g}"
        )
    return matrix


def _conditions(fit: Fit, given: Any) -> tuple[Array, Array, Array]:
    """The conditions' matrix and values, and which effects belong to empty cells."""
    design, layout = fit.design, fit.design.layout
    count = len(design.names)
    if not (isinstance(given, str) and given == "sum"):
        linear = read_linear(given, design.names, "constraints")
        return linear.matrix, linear.constants, np.zeros(count, bool)
    rows, empty = [np.empty((0, count))], np.zeros(count, bool)
    for term, contrasted, first in zip(layout.terms, layout.contrasted, layout.coded_edges, strict=False):
        if coded := [
            design.variables[v].node.label for v in contrasted if design.variables[v].contrast.scheme != "indicator"
        ]:
            raise LinfitError(
                f"constraints='sum' is for the effects model, but {listed(coded)} has contrasts already. "
                "Fit with contrasts='indicator'."
            )
        factors = tuple(v for v in term if layout.shapes[v].levels)
        if not factors:
            continue
        shape = [layout.shapes[v].levels or layout.shapes[v].columns for v in term]
        columns = first + np.arange(np.prod(shape)).reshape(shape, order="F")
        unseen = (cell_table(fit, factors) == 0).reshape(
            [n if v in factors else 1 for v, n in zip(term, shape, strict=True)]
        )
        empty[columns[np.broadcast_to(unseen, shape)]] = True
        for v in factors:
            if without(term, [v]) in layout.terms:
                groups = np.moveaxis(columns, term.index(v), -1).reshape(-1, layout.shapes[v].levels)
                rows.append(np.zeros((len(groups), count)))
                np.put_along_axis(rows[-1], groups, 1, axis=1)
    matrix = np.concatenate([np.concatenate(rows) * ~empty, np.eye(count)[empty]])
    return matrix, np.zeros(len(matrix)), empty


def _under_conditions(fit: Fit, conditions: Array, values: Array) -> tuple[Array, Array]:
    """P and b such that Pβ + b is the solution that meets the conditions, for any solution β."""
    null, names = fit.translation.null_basis, fit.design.names
    rows = independent_rows(conditions)
    if len(independent_rows(np.column_stack([conditions, values]))) > len(rows):
        raise LinfitError("the side conditions contradict each other")
    conditions, values = conditions[rows], values[rows]
    moves = conditions @ null
    moves[np.abs(moves) <= _CANCELLED * np.abs(conditions) @ np.abs(null)] = 0
    if len(independent_rows(moves)) < len(rows):
        raise LinfitError(
            "the side conditions would change the fit: some combination of them is estimable, and so restricts the "
            "model. That is a hypothesis, for linear_hypothesis()."
        )
    if len(rows) < null.shape[1]:
        free = np.setdiff1d(np.arange(null.shape[1]), independent_rows(moves.T))
        raise LinfitError(
            f"the side conditions leave the coefficients undetermined: {null.shape[1]} independent ones are needed, "
            f"and there are {len(rows)}. Nothing fixes {listed([names[j] for j in fit.translation.aliased[free]])}."
        )
    steps = np.linalg.solve(moves.T, null.T).T
    return np.eye(len(names)) - steps @ conditions, steps @ values
