"""Variance inflation factors."""

from dataclasses import replace

import numpy as np

from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._fitting.reduce import by_cross_products, by_householder, suits_householder
from linfit._linalg.arrays import NO_COLUMNS, Array, as_dense, quiet, triangle_of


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
    translation, design = fit.translation, fit.design
    kept, coordinates = translation.kept, fit.solution.coordinates
    if design.absorption is not None:  # A column is judged by its whole variation, and not by what the factors leave.
        plain = fit.rows.under(replace(design, absorption=None))
        coordinates = (by_householder(plain) if suits_householder(plain) else by_cross_products(plain)).times
    edges = kept.searchsorted(design.layout.coded_edges)
    terms = [np.arange(*edges[place : place + 2]) for place in design.term_places]  # Positions among the kept.
    df, every = np.array(list(map(len, terms)), int), np.concatenate([NO_COLUMNS, *terms])
    # A matrix's constant column may be aliased with earlier dummies, and the model without it has no intercept.
    intercept = int(len(every) < len(kept) or design.absorption is not None)
    constant = coordinates(np.eye(fit.solution.width, intercept, -design.layout.edges[design.intercept_term or 0]))

    def log_root(own: Array) -> float:
        # The factor of some columns is also that of all the others, so take whichever are fewer.
        if 2 * len(own) > len(every) and design.absorption is None:
            own = np.setdiff1d(every, own)
        columns = coordinates(as_dense(translation.matrix[:, kept[own]]))
        centred = triangle_of(np.hstack([constant, columns]))[intercept:, intercept:]
        return _log_volume(centred) + _log_volume(translation.whitened.take(own).written_out().T)

    logs = list(map(log_root, terms))
    factors = np.where(df > 0, np.exp(2 * np.array(logs)), np.nan)
    notes = ["These describe the model without its aliased columns."] if len(translation.aliased) else []
    notes += [] if intercept else ["With no intercept, the columns are not centred."]
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (1 / (2 * df))}
    return Table.of(columns, fit.terms, Style(notes=tuple(notes)))
