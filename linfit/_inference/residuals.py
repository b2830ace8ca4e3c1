"""The fit's own rows: fitted values, residuals, and the model matrix."""

import pandas as pd

from linfit._design.coding import coded_columns
from linfit._design.fit_rows import FitRows
from linfit._fit import Fit
from linfit._inference.places import Places
from linfit._inference.row_values import each_row, joined
from linfit._linalg.arrays import Array


def fitted_values(fit: Fit) -> tuple[Places, Array]:
    """With a row for each response."""
    return each_row(fit, lambda part: part.known(part.all_means), len(fit.solution.rss))


def residual_values(fit: Fit) -> tuple[Places, Array]:
    """With a row for each response."""
    return each_row(fit, lambda part: part.known(part.all_residuals), len(fit.solution.rss))


def fitted(fit: Fit) -> "pd.Series[float]":
    """The fitted values, with the data's index. They include any offset."""
    places, values = fitted_values(fit)
    return places.series(values[0])


def residuals(fit: Fit) -> "pd.Series[float]":
    """The response less the fitted values, with the data's index. They are not weighted."""
    places, values = residual_values(fit)
    return places.series(values[0])


def matrix_of(fit_rows: FitRows) -> pd.DataFrame:
    parts = fit_rows.gather(lambda rows: (Places.of(rows, exclude=False), coded_columns(rows)))
    places = Places.joined([places for places, _ in parts])
    return places.frame(joined([matrix for _, matrix in parts]), fit_rows.design.names)


def model_matrix(fit: Fit) -> pd.DataFrame:
    """The model matrix X of the rows used, with its aliased columns.

    Examples
    --------
    >>> lf.lm("y ~ x + h", df).model_matrix().head(2)
       (Intercept)    x   hv
    0          1.0  1.0  0.0
    1          1.0  2.0  1.0
    """
    return matrix_of(fit.rows)
