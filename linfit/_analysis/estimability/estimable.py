"""Estimable functions of the coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._design.room import check_room
from linfit._display.numbers import combination
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import NotEstimableError
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values
from linfit._inference.delta import read_functions
from linfit._inference.estimates import Estimates, infer
from linfit._inference.linear import Linear, read_linear
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet

# An entry of a projection that is under this share of the function is rounding error.
_NOT_SHOWN = 1e-12


class EstimateTable(Table):
    """Estimates of linear functions, with their tests and intervals.

    Examples
    --------
    >>> lf.lm("y ~ g", df).estimate("gc - gb").columns.tolist()
    ['Estimate', 'Std. Error', 'lwr', 'upr', 't value', 'Pr(>|t|)']
    """

    _metadata = ["_style", "_vcov"]  # noqa: RUF012
    _vcov: pd.DataFrame

    @property
    def vcov(self) -> pd.DataFrame:
        """The joint covariance of the estimates."""
        return self._vcov.copy()


def translated(fit: Fit, matrix: Array) -> tuple[Estimates, Array]:
    functions, rounding, possible = fit.translation.working(matrix)
    estimates = infer(fit, functions, rounding)
    return estimates, estimates.estimable & possible


def estimates_of(fit: Fit, linear: Linear, word: str = "estimable") -> Estimates:
    """The estimates of matrix·β, or an error for the first row that has none."""
    estimates, estimable = translated(fit, linear.matrix)
    if not estimable.all():
        row, null = int(estimable.argmin()), fit.translation.null_basis
        given = linear.matrix[row]
        projection = given - null @ np.linalg.lstsq(null, given, rcond=0)[0]
        projection[np.abs(projection) < _NOT_SHOWN * np.abs(given).max()] = 0
        vector = f"({', '.join(f'{value:.6g}' for value in projection)}), or " if len(projection) <= 12 else ""
        raise NotEstimableError(
            f"{linear.labels[row]!r} is not {word}: it is not in the row space of the model matrix, so its value "
            f"depends on which solution is chosen. Its projection on the row space is {vector}"
            f"{combination(projection, fit.design.names, 12)}. See estimable_functions()."
        )
    return estimates


@quiet
def is_estimable(fit: Fit, L: Any) -> Any:
    """Whether a linear function of the coefficients lies in the row space of the model matrix.

    Parameters
    ----------
    L : vector, matrix, dict, DataFrame or text
        One function or several, as for `estimate`.

    Returns
    -------
    bool or ndarray
        One answer for one function, and otherwise one for each.

    Examples
    --------
    >>> fit = lf.lm("y ~ g", df, contrasts="indicator")
    >>> fit.is_estimable("ga"), fit.is_estimable("ga - gb")
    (False, True)
    """
    estimable = translated(fit, read_linear(L, fit.design.names).matrix)[1]
    return bool(estimable[0]) if len(estimable) == 1 else estimable


@quiet
def estimate(fit: Fit, L: Any, *, level: float = 0.95) -> EstimateTable:
    """Estimate linear functions Lβ, with standard errors, intervals and t tests. `.vcov` is their covariance.

    Parameters
    ----------
    L : vector, matrix, dict, DataFrame or text
        A vector or matrix has an entry for every coefficient, aliased ones too. A dict or DataFrame goes by name.
        Text is an expression in the names, or several; "a = b" stands for a - b. A nonlinear one, such as
        "-x / (2*z)", gets the delta method's standard error, and its gradient must be estimable.
    level : float
        The level of the intervals.

    Raises
    ------
    NotEstimableError
        If a row is not estimable.

    Examples
    --------
    >>> lf.lm("y ~ g", df).estimate("gc - gb")
            Estimate Std. Error    lwr   upr t value Pr(>|t|)
    gc - gb    5.083      1.766 0.9079 9.259   2.879   0.0237 *
    ...
    """
    linear = read_functions(L, fit.design.names, lambda: coef_values(fit))
    estimates = estimates_of(fit, linear)
    tests = TTests(estimates.values - linear.constants, estimates.errors, estimates.df)
    table = EstimateTable.of_floats(tests.columns(level), linear.labels, Style("coefficients", notes=estimates.notes))
    return table.carrying(_vcov=pd.DataFrame(estimates.covariance, table.index, table.index, copy=False))


def echelon_form(fit: Fit) -> Array:
    translation = fit.translation
    check_room(fit.design, "the echelon form", len(translation.kept), len(fit.design.names))
    rows = np.zeros((len(translation.kept), len(fit.design.names)))
    rows[np.arange(len(rows)), translation.kept] = 1
    rows[:, translation.aliased] = translation.alias(translation.aliased)
    return rows


def estimable_functions(fit: Fit) -> Table:
    """`rank` independent estimable functions, in reduced echelon form. Every other is a combination of them.

    Row i is also what the i-th coefficient that is not NA really estimates.

    Examples
    --------
    >>> lf.lm("y ~ g", df, contrasts="indicator").estimable_functions()
                     (Intercept) ga gb gc
    (Intercept) + gc           1  0  0  1
    ga - gc                    0  1  0 -1
    gb - gc                    0  0  1 -1
    """
    rows, names = echelon_form(fit), np.array(fit.design.names, object)
    labels = [combination(row[row != 0], names[row != 0]) for row in rows]
    return Table.of(rows, labels, Style(), fit.design.names)


def null_space(fit: Fit) -> Table:
    """The directions in which β can move without changing the fit: a column for each aliased coefficient.

    Examples
    --------
    >>> lf.lm("y ~ g", df, contrasts="indicator").null_space()
                gc
    (Intercept) -1
    ga           1
    gb           1
    gc           1
    """
    index = fit.design.index
    return Table.of(fit.translation.null_basis.copy(), index.view(), Style(), index[fit.translation.aliased])
