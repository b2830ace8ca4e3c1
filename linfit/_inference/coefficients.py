"""The coefficients. As in R, they describe the model without its aliased columns."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._frames import series_of
from linfit._inference.estimates import covariance_notes, covariance_of, margins, standard_errors, t_test
from linfit._linalg.arrays import Array, quiet

T_COLUMNS = ["Estimate", "Std. Error", "t value", "Pr(>|t|)"]


def _padded(fit: Fit, values: Array) -> Array:
    """With NaN in the places of aliased coefficients."""
    count = fit.design.layout.coded_edges[-1]
    if len(values) == count:
        return values
    padded = np.full(count, np.nan)
    padded[fit.translation.kept] = values
    return padded


def coef_values(fit: Fit) -> Array:
    return _padded(fit, fit.translation.of(fit.working_coef[fit.solution.kept]))


def se_values(fit: Fit) -> Array:
    if fit.sandwich is None:
        return _padded(fit, fit.sigma * np.sqrt(fit.translation.variances))
    return _padded(fit, standard_errors(fit, fit.translation.whitened))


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
    return _by_coefficient(fit, np.isnan(_padded(fit, np.zeros(fit.rank))))


def vcov(fit: Fit) -> pd.DataFrame:
    """The coefficients' covariance matrix, with NaN where aliased."""
    names, kept = fit.design.index, fit.translation.kept
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[kept[:, None], kept] = covariance_of(fit, fit.translation.whitened)
    return pd.DataFrame(matrix, index=names.view(), columns=names.view(), copy=False)


def effects(fit: Fit) -> "pd.Series[float]":
    """The response's part along each kept column, after the earlier ones. Their squares are the sequential SS."""
    kept = fit.translation.kept
    basis, triangle = np.linalg.qr(fit.translation.triangle[:, kept])
    values = basis.T @ fit.solution.effects[:, 0]
    values += fit.shift * (basis.T @ fit.solution.triangle[:, :1].sum(axis=1))
    return pd.Series(values * np.sign(triangle.diagonal()), index=fit.design.index[kept])


def coefficient_table(fit: Fit) -> Table:
    values, errors = coef_values(fit), se_values(fit)
    data = np.column_stack([values, errors, *t_test(values, errors, fit.test_df)])
    return Table.of(data, fit.design.index.view(), Style("coefficients"), T_COLUMNS)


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
    values, margin = coef_values(fit), margins(se_values(fit), fit.test_df, level)
    columns = [f"{100 * share:.10g} %" for share in ((1 - level) / 2, (1 + level) / 2)]
    data = np.column_stack([values - margin, values + margin])
    return Table.of(data, fit.design.index.view(), Style(notes=covariance_notes(fit)), columns)
