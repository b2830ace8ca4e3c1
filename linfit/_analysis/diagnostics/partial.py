"""What one column, or one term, has to do with the response once the others are allowed for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from linfit._data.values import Numbers
from linfit._fit import Fit
from linfit._formula.tree import Name
from linfit._inference.coefficients import coef_values
from linfit._inference.row_values import ByBlock, FittedBlock, each_row
from linfit._linalg.arrays import Array


class Scatter(NamedTuple):
    """Points that lie about the model's own part, `line`, by the fit's residuals."""

    x: Array
    line: Array
    name: str  # Of x.
    kind: str = "number"
    levels: tuple[str, ...] = ()  # If x holds a factor's codes.


def _with_residuals(fit: Fit, function: ByBlock, count: int, room: int = 0) -> "tuple[pd.Index[str], Array, Array]":
    """The labels, the residuals and `count` further vectors, for the rows of positive weight."""
    places, found = each_row(fit, lambda part: [part.residuals, *function(part)], 1 + count, room)
    found = found if places.weights is None else found[:, places.weights > 0]
    return places.weighted_only().labels, found[0], found[1:]


def added_variables(fit: Fit, columns: Sequence[int]) -> "tuple[pd.Index[str], Array, list[Scatter]]":
    """For each of some kept columns, its residual on all the others.

    That needs no further fit: with G = (X'WX)⁻¹, it is column j of XG, over Gⱼⱼ.
    """
    functions = fit.translation.whitened.take(fit.translation.kept.searchsorted(columns))

    def residuals_on_others(part: FittedBlock) -> Array:
        return np.asarray(functions.products(fit.solution.whiten_rows(part.block)) / functions.squares[:, None])

    labels, residuals, found = _with_residuals(fit, residuals_on_others, len(columns), fit.solution.root.shape[1])
    coef, names = coef_values(fit), fit.design.names
    return labels, residuals, [Scatter(x, coef[j] * x, names[j]) for j, x in zip(columns, found, strict=True)]


class _Component:
    """A term of one variable: its share of the fitted values, and what to plot that against."""

    def __init__(self, fit: Fit, term: int) -> None:
        design, layout = fit.design, fit.design.layout
        (self.v,) = layout.terms[term]
        self.variable = variable = design.variables[self.v]
        self.coef = np.nan_to_num(coef_values(fit)[slice(*layout.coded_edges[term : term + 2])])
        if self.v in layout.contrasted[term]:
            self.coef = variable.contrast.sparse_matrix(variable.levels) @ self.coef
        # Several columns, such as a spline's, are plotted against the one data column that they were made from.
        made_from = fit.rows.source.header.used_by(variable.node)
        self.source = (
            Name.of(made_from[0]) if len(self.coef) > 1 and len(made_from) == 1 and not variable.expansion else None
        )

    def __call__(self, part: FittedBlock) -> list[Array]:
        if self.variable.levels:
            codes = part.rows.codes((self.v,), part.span)
            return [codes, self.coef[codes]]
        columns = np.array([part.rows.column(self.v, j, part.span) for j in range(len(self.coef))], float)
        line = self.coef @ (columns - np.array(self.variable.shift)[:, None])
        if len(columns) == 1:
            return [columns[0], line]
        source = None if self.source is None else part.rows.frame.value(self.source)
        usable = isinstance(source, Numbers) and source.values.ndim == 1
        return [part.span.of(source.floats) if usable else np.full(len(part), np.nan), line]  # type: ignore[union-attr]

    def scatter(self, x: Array, line: Array) -> Scatter:
        line, variable = line - line.mean(), self.variable
        if variable.levels or len(self.coef) == 1:
            return Scatter(x, line, variable.node.label, variable.kind, variable.levels)
        if self.source is None or np.isnan(x).all():
            return Scatter(line, line, f"Component of {variable.node.label}")
        return Scatter(x, line, self.source.label)


def components(fit: Fit, terms: Sequence[int]) -> "tuple[pd.Index[str], Array, list[Scatter]]":
    """For some of the layout's terms that have one variable, their centred share of the fitted values."""
    parts = [_Component(fit, term) for term in terms]
    labels, residuals, found = _with_residuals(fit, lambda block: [v for p in parts for v in p(block)], 2 * len(parts))
    return labels, residuals, [part.scatter(*found[2 * i : 2 * i + 2]) for i, part in enumerate(parts)]
