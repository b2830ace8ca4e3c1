"""Each term's part of a prediction."""

from typing import Any

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values
from linfit._inference.new_rows import on_rows
from linfit._inference.row_values import fitted_blocks
from linfit._linalg.arrays import Array


def predict_terms(fit: Fit, newdata: Any, lenient: bool) -> Table:
    if fit.design.absorption is not None:
        raise LinfitError("type='terms' has no part for absorbed factors. Their effects are in `absorbed`.")
    layout, intercept = fit.design.layout, fit.design.intercept_term
    coef, columns = np.nan_to_num(coef_values(fit)), fit.translation.matrix
    parts = np.zeros((layout.width, len(fit.terms)))
    for i, place in enumerate(fit.design.term_places):
        own = slice(*layout.coded_edges[place : place + 2])
        parts[:, i] = columns[:, own] @ coef[own]
    constant = 0.0
    if intercept is not None:

        def sums(rows: CodedRows) -> Array:
            """Over all the rows, and over those that have weight."""
            totals = np.zeros((rows.width, 2))
            for part in fitted_blocks(fit, rows):
                ones = np.ones(len(part))
                totals += part.block.transposed_times(np.column_stack([ones, part.weighted(ones) > 0]))
            return totals

        totals, column = fit.rows.reduce(sums)[: layout.width], layout.edges[intercept]
        means = totals[:, 0] / fit.survey.complete
        means[column] = totals[column, 1] / fit.nobs  # A matrix's column need be constant only in those.
        parts[column] -= means @ parts / means[column]
        constant = float(means @ fit.working_coef[:, 0])
    where, found = on_rows(fit, newdata, lambda part: part.block.times(parts).T, len(fit.terms), lenient=lenient)
    table = where.table(found, fit.terms, Style("rows", footer=f"Constant: {constant:.7g}"))
    table.attrs["constant"] = constant
    return table
