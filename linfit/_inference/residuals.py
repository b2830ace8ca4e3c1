"""The fit's own rows: fitted values, residuals, and the model matrix."""

import numpy as np
import pandas as pd

from linfit._design.coded_rows import CodedRows, Span
from linfit._design.coding import coded_columns
from linfit._design.fit_rows import FitRows
from linfit._fit import Fit
from linfit._inference.row_values import (
    Places,
    each_row,
    joined,
    joined_index,
    not_estimable,
    padded,
    places,
    residual_weights,
)
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block


def means_of(fit: Fit, rows: CodedRows, span: Span, block: Block) -> Array:
    """The fitted mean of each row, whether or not it is estimable."""
    means: Array = block.times(padded(fit, fit.solution.coef))[:, 0] + fit.shift
    return means if rows.frame.offset is None else means + span.of(rows.frame.offset)


def unknown_rows(fit: Fit, rows: CodedRows, span: Span, block: Block) -> Array:
    """The fit's own rows that are not estimable. Only one of weight zero can be."""
    weights = rows.frame.weights
    return np.empty(0, np.intp) if weights is None else not_estimable(fit, block, span.of(weights) == 0)


def fitted_values(fit: Fit) -> Array:
    def compute(rows: CodedRows, span: Span, block: Block) -> list[Array]:
        values = means_of(fit, rows, span, block)
        values[unknown_rows(fit, rows, span, block)] = np.nan
        return [values]

    return np.asarray(each_row(fit, compute, 1)[0])


def residual_values(fit: Fit, weighted: bool = False) -> Array:
    """`weighted` multiplies each by the root of its weight."""
    weights = residual_weights(fit)

    def compute(rows: CodedRows, span: Span, block: Block) -> list[Array]:
        values = block.times(weights)[:, 0]
        if not fit.df_residual:
            values[slice(None) if rows.frame.weights is None else span.of(rows.frame.weights) > 0] = 0
        if not weighted:
            values[unknown_rows(fit, rows, span, block)] = np.nan
        return [values]

    return np.asarray(each_row(fit, compute, 1, weighted=weighted)[0])


def fitted(fit: Fit) -> "pd.Series[float]":
    """The fitted values, with the data's index. They include any offset."""
    return places(fit).series(fitted_values(fit))


def residuals(fit: Fit) -> "pd.Series[float]":
    """The response less the fitted values, with the data's index. They are not weighted."""
    return places(fit).series(residual_values(fit))


def matrix_of(fit_rows: FitRows) -> pd.DataFrame:
    parts = fit_rows.gather(lambda rows: (coded_columns(rows), Places.of(rows, False).index))
    index = joined_index([index for _, index in parts])
    return Places(index, None, None).frame(joined([matrix for matrix, _ in parts]), fit_rows.design.names)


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
