"""The coefficients. As in R, they describe the model without its aliased columns."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._design.room import check_room
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._frames import series_of
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet, triangle_of


def padded(fit: Fit, values: Array) -> Array:
    """From a row for each kept coefficient, one for each coefficient, with NaN in the places of aliased ones."""
    count = fit.design.layout.coded_edges[-1]
    if len(values) == count:
        return values
    full = np.full((count, *values.shape[1:]), np.nan)
    full[fit.translation.kept] = values
    return full


def coef_matrix(fit: Fit) -> Array:
    """With a column for each response."""
    return padded(fit, fit.translation.functions.times(fit.working_coef))


def coef_values(fit: Fit) -> Array:
    return coef_matrix(fit)[:, 0]


def se_values(fit: Fit) -> Array:
    return padded(fit, np.sqrt(fit.covariance.variances(fit.translation.whitened)))


def df_values(fit: Fit) -> Any:
    """The degrees of freedom of the coefficients' t tests: one number, or one for each."""
    df = fit.covariance.df(fit.translation.whitened)
    return padded(fit, df) if np.ndim(df) else df


def coefficient_tests(fit: Fit) -> TTests:
    return TTests(coef_values(fit), se_values(fit), df_values(fit))


def _by_coefficient(fit: Fit, values: Array) -> "pd.Series[Any]":
    return series_of(values, fit.design.index.view())


def coef(fit: Fit) -> "pd.Series[float]":
    """The coefficients, with NaN where aliased."""
    return _by_coefficient(fit, coef_values(fit))


def se(fit: Fit) -> "pd.Series[float]":
    """The coefficients' standard errors, with NaN where aliased."""
    return _by_coefficient(fit, se_values(fit))


def aliased(fit: Fit) -> "pd.Series[bool]":
    """Whether each column is a combination of earlier ones."""
    return _by_coefficient(fit, np.isnan(padded(fit, np.zeros(len(fit.translation.kept)))))


@quiet
def t_values(fit: Fit) -> "pd.Series[float]":
    """Each coefficient over its standard error."""
    return _by_coefficient(fit, coef_values(fit) / se_values(fit))


def p_values(fit: Fit) -> "pd.Series[float]":
    """The two-sided p-value of each coefficient's t test."""
    return _by_coefficient(fit, coefficient_tests(fit).p)


def vcov(fit: Fit) -> pd.DataFrame:
    """The coefficients' covariance matrix, with NaN where aliased."""
    names, kept = fit.design.index, fit.translation.kept
    check_room(fit.design, "the covariance matrix", len(names), len(names))
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[kept[:, None], kept] = fit.covariance.matrix(fit.translation.whitened)
    return pd.DataFrame(matrix, index=names.view(), columns=names.view(), copy=False)


def effects(fit: Fit) -> "pd.Series[float]":
    """The response's part along each kept column, after the earlier ones. Their squares are the sequential SS."""
    kept = fit.translation.kept
    check_room(fit.design, "effects", fit.solution.rank, len(kept))
    # Absorbed factors come first, and they hold the constant, which is the first working column.
    hidden = fit.design.layout.hidden
    constant = fit.solution.coordinates(np.eye(fit.solution.width, hidden))
    columns = [constant, fit.translation.columns(kept), fit.solution.coordinates(fit.working_coef)]
    triangle = triangle_of(np.hstack(columns))[hidden:, hidden:]
    values = triangle[: len(kept), -1] * np.sign(triangle.diagonal()[: len(kept)])
    return pd.Series(values, index=fit.design.index[kept])


def coefficient_table(fit: Fit) -> Table:
    tests = coefficient_tests(fit)
    return Table.of(tests.columns(with_df=np.ndim(tests.df) > 0), fit.design.index.view(), Style("coefficients"))


@quiet
def confint(fit: Fit, level: float = 0.95) -> Table:
    """Confidence intervals for the coefficients.

    Parameters
    ----------
    level : float
        The confidence level.

    Examples
    --------
    >>> lf.lm("y ~ x", df).confint()
                    2.5 %   97.5 %
    (Intercept) -1.244805 3.378138
    x            1.124442 1.869497
    """
    columns = coefficient_tests(fit).confint_columns(level)
    return Table.of_floats(columns, fit.design.index.view(), Style(notes=fit.covariance.notes()))
