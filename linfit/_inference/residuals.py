"""The fit's own rows: fitted values, residuals, and the model matrix."""

import numpy as np
import pandas as pd

from linfit._design.coded_rows import CodedRows
from linfit._design.coding import coded_columns
from linfit._design.fit_rows import FitRows
from linfit._design.survey import MANY_RESPONSES
from linfit._fit import Fit
from linfit._inference.places import Places
from linfit._inference.row_values import each_row, joined, own_places
from linfit._linalg.arrays import Array


def fitted_values(fit: Fit) -> tuple[Places, Array]:
    """With a row for each response."""
    return each_row(fit, lambda part: part.known(part.all_means), len(fit.solution.rss))


def residual_values(fit: Fit) -> tuple[Places, Array]:
    """With a row for each response."""
    held, count = fit.rows.held, len(fit.solution.rss)
    is_plain = fit.df_residual and fit.nobs == fit.survey.complete  # No row is fitted exactly, or has no weight.
    if held is not None and is_plain and count == len(fit.design.responses) > MANY_RESPONSES:
        return own_places(fit, held), _in_panels(held, fit.solution.coef)
    return each_row(fit, lambda part: part.known(part.all_residuals), count)


def _in_panels(rows: CodedRows, coef: Array) -> Array:
    """A few responses at a time, which the cache can hold."""
    found, start = np.empty((coef.shape[1], rows.size)), 0
    for span, block in rows.without_responses().spans_and_blocks(weighted=False):
        own = found[:, start : (start := start + span.size)]
        for panel, values in rows.response_panels(span):
            values -= block.times(coef[:, panel])
            own[panel] = values.T
    return found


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
