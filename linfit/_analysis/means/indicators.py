"""The factor in i(f, x) or i(f, ref=). Its variable is numbers, but a mean ranges over its levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.columns import read_series
from linfit._data.values import Value, labels_of
from linfit._design.design import Design
from linfit._formula.tree import Call, Name, Node
from linfit._variables.levels import Levels


@dataclass(frozen=True, eq=False)
class Indicators:
    """One such variable."""

    column: str  # f.
    values: list[Any]  # Its levels, as the data has them.
    omitted: tuple[str, ...]  # The labels of those that have no column.

    @property
    def labels(self) -> list[str]:
        return labels_of(self.values)

    @property
    def declared_order(self) -> bool:
        """A saved fit keeps only the order itself, so that must show that it was not sorted."""
        return Levels(dict(zip(self.labels, self.values, strict=True)), ()).in_order() != tuple(self.labels)

    def first_coded(self, size: int) -> Value:
        """`size` rows of f, at the level of the variable's first column."""
        place = next(j for j, label in enumerate(self.labels) if label not in self.omitted)
        return read_series(pd.Series([self.values[place]]), self.column).take(np.zeros(size, np.intp))


def indicators_of(design: Design) -> dict[str, Indicators]:
    """By the key of each variable that is an i() of a column's own levels."""
    found = {}
    for variable in design.variables:
        node = variable.node
        if variable.expansion is None or not isinstance(node, Call) or (node.key, "levels") not in design.learned:
            continue
        factor = _unconverted(node.argument("f", 0))
        if isinstance(factor, Name) and sum(part.key == factor.key for part in node.walk()) == 1:
            levels = design.learned[node.key, "levels"]
            values = [levels.values[key] for key in levels.in_order()]
            found[node.key] = Indicators(factor.name, values, variable.expansion.omitted)
    return found


def _unconverted(node: Node | None) -> Node | None:
    plain = isinstance(node, Call) and node.function in ("factor", "as.factor", "C") and len(node.children) == 1
    return node.children[0] if node and plain else node
