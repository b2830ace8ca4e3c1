"""The factor in i(f, x) or i(f, ref=). Its variable is numbers, but a mean ranges over its levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.columns import read_series
from linfit._data.values import Value, labels_of
from linfit._design.design import Variable
from linfit._design.grid_totals import GridTotals
from linfit._fit import Fit
from linfit._formula.tree import Call, Name, Node
from linfit._inference.coefficients import coef_values
from linfit._linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Indicators:
    """One such variable."""

    column: str  # f.
    values: list[Any]  # Its levels that have weight, as the data has them.
    first: Any  # The level of the variable's first column.
    shares: Array  # For each column, its level's share in an average over the levels.
    declared_order: bool

    @property
    def labels(self) -> list[str]:
        return labels_of(self.values)

    def first_coded(self, size: int) -> Value:
        """`size` rows of f, at the level of the variable's first column."""
        return read_series(pd.Series([self.first]), self.column).take(np.zeros(size, np.intp))


def indicators_of(fit: Fit, totals: GridTotals) -> dict[str, Indicators]:
    """By the key of each variable that is an i() of a column's own levels."""
    design, found = fit.design, {}
    for variable in design.variables:
        node = variable.node
        if variable.expansion is None or not isinstance(node, Call) or (node.key, "levels") not in design.learned:
            continue
        factor = _unconverted(node.argument("f", 0))
        if isinstance(factor, Name) and sum(part.key == factor.key for part in node.walk()) == 1:
            levels = design.learned[node.key, "levels"]
            values = dict(zip(variable.expansion.levels, map(levels.values.get, levels.in_order()), strict=True))
            coded = np.array([level for level in values if level not in variable.expansion.omitted], object)
            weightless = _weightless(fit, variable, totals.made[node.key])
            kept = [value for level, value in values.items() if level not in coded[weightless]]
            shares = ~weightless / max(len(kept), 1)
            found[node.key] = Indicators(factor.name, kept, values[coded[0]], shares, levels.meant)
    return found


def _weightless(fit: Fit, variable: Variable, sums: Array) -> Array:
    """The columns of levels that only rows of weight zero have. They are aliased, and their sums are zero."""
    if fit.survey.positive == fit.survey.complete:
        return np.zeros(len(sums), bool)
    aliased = fit.design.name_array[np.isnan(coef_values(fit))]
    return np.asarray((sums == 0) & np.isin(variable.names, aliased))


def _unconverted(node: Node | None) -> Node | None:
    plain = isinstance(node, Call) and node.function in ("factor", "as.factor", "C") and len(node.children) == 1
    return node.children[0] if node and plain else node
