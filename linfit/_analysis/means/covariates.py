"""The values at which covariates are held."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk, Header
from linfit._data.values import Numbers, Value
from linfit._design.grid_totals import OFFSET, GridTotals
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.evaluate import Evaluator


class Covariates:
    """One value for each numeric column: its mean over the fit's rows, unless `at` gives another."""

    def __init__(self, fit: Fit, at: Mapping[str, Any] | None = None, grid_totals: GridTotals | None = None) -> None:
        self.fit, self.at, self._grid_totals = fit, at or {}, grid_totals
        self._values: dict[str, Value] = {}

    @property
    def grid_totals(self) -> GridTotals:
        self._grid_totals = self._grid_totals or self.fit.rows.grid_totals or self.fit.rows.reduce(GridTotals.of)
        return self._grid_totals

    def moved(self, at: Mapping[str, Any]) -> "Covariates":
        return Covariates(self.fit, at, self._grid_totals)

    def column(self, name: str) -> Any:
        if name in self.at:
            return self.at[name]
        if name not in self.grid_totals.sums:
            raise LinfitError(f"{name!r} is not numeric, so it has no mean to hold it at. Give its value in at=.")
        total, count = self.grid_totals.sums[name]
        kind = self.grid_totals.kinds[name]
        if kind == "number":
            return total / count
        return pd.to_datetime(total / count, unit="D") if kind == "date" else pd.to_timedelta(total / count, unit="D")

    def value(self, node: Node) -> Value:
        if node.key not in self._values:
            design = self.fit.design
            row = {name: self.column(name) for name in self.fit.rows.source.header.used_by(node)}
            if isinstance(node, Name) and isinstance(row[node.name], float):
                self._values[node.key] = Numbers(np.array([row[node.name]]))
            else:
                chunk = Chunk(pd.DataFrame(row, index=[0]), Header(list(row)))
                self._values[node.key] = Evaluator(chunk, design.spec.env, design.learned, True).variable(node)
        return self._values[node.key]

    def numbers(self, node: Node) -> Array:
        if node.key in self.grid_totals.made and not self.at.keys() & set(node.names):
            # A factor has no mean, so what is made from it is held at its own.
            return self.grid_totals.made[node.key] / self.fit.survey.complete
        value = self.value(node)
        if not isinstance(value, Numbers) or not np.isfinite(value.values).all():
            raise LinfitError(f"{node.label!r} has no finite value at the covariates' means, or at the values in at=")
        return value.columns[:, 0].astype(float)

    @property
    def offset(self) -> float:
        design = self.fit.design
        total = sum(float(self.numbers(node)[0]) for node in design.formula.offsets)
        return total if design.spec.offset is None else total + float(np.divide(*self.grid_totals.sums[OFFSET]))
