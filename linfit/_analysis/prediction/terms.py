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
            totals = (block.transposed_times(np.ones((len(block), 1))) for block in rows.blocks(weighted=False))
            return sum(totals, np.zeros((rows.width, 1)))

        means = fit.rows.reduce(sums)[: layout.width, 0] / fit.survey.complete
        column = layout.edges[intercept]
        parts[column] -= means @ parts / means[column]
        constant = float(means @ fit.working_coef[:, 0])
    where, found = on_rows(fit, newdata, lambda part: part.block.times(parts).T, len(fit.terms), lenient=lenient)
    table = where.table(found, fit.terms, Style("rows", footer=f"Constant: {constant:.7g}"))
    table.attrs["constant"] = constant
    return table
