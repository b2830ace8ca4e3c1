"""Variance inflation factors."""

import numpy as np

from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._linalg.arrays import Array, quiet, triangle_of


def _log_volume(columns: Array) -> float:
    """Half the log determinant of columns'·columns."""
    return float(np.log(np.abs(triangle_of(columns).diagonal())).sum())


@quiet
def vif(fit: Fit) -> Table:
    """Generalized variance inflation factors (Fox and Monette): for one column, 1 / (1 − R²) on the others.

    They describe the model without its aliased columns. The last column is comparable across terms.

    Examples
    --------
    >>> lf.lm("y ~ x + z + g", df).vif()
           GVIF Df GVIF^(1/(2*Df))
    x ...
    """
    translation, intercept = fit.translation, int(fit.design.formula.intercept)
    centred = translation.triangle[intercept:, translation.kept]
    edges = translation.kept.searchsorted(fit.design.layout.coded_edges)[intercept:]
    df = np.diff(edges)
    logs = [
        _log_volume(centred[:, own]) + _log_volume(translation.whitened[own].T) for own in map(slice, edges, edges[1:])
    ]
    factors = np.where(df > 0, np.exp(2 * np.array(logs)), np.nan)
    notes = ["These describe the model without its aliased columns."] if len(translation.aliased) else []
    notes += [] if intercept else ["With no intercept, the columns are not centred."]
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (1 / (2 * df))}
    return Table.of(columns, fit.terms, Style(notes=tuple(notes)))
