"""Facts about the rows that the triangle does not hold: the means of covariates, and the weight in each cell."""

from dataclasses import dataclass
from math import prod

import numpy as np

from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._formula.formula import Term
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.functions.factors import CONVERSIONS

_MOST_CELLS = 1 << 16
OFFSET = "(offset)"


def cell_weights(rows: CodedRows, factors: Term) -> Array:
    """The total weight in each cell, with the first factor varying fastest."""
    totals = np.zeros(prod(len(rows.design.variables[v].levels) for v in factors))
    weights = rows.frame.weights
    for span in rows.spans():
        np.add.at(totals, rows.codes(factors, span), 1.0 if weights is None else span.of(weights).view(np.float64))
    return totals


def factors_of(design: Design) -> Term:
    return tuple(v for v, variable in enumerate(design.variables) if variable.levels)


def margin(cells: Array, design: Design, factors: Term) -> Array:
    """From the weights in the cells of all factors, those in the cells of some, with an axis for each in turn."""
    every = factors_of(design)
    table = cells.reshape([len(design.variables[v].levels) for v in every], order="F")
    return np.asarray(np.einsum(table, range(len(every)), [every.index(v) for v in factors]))


@dataclass(frozen=True)
class GridTotals:
    """Profiles of chunks add up."""

    sums: dict[str, Array]  # Of each numeric column that the right side uses: the sum, and the count.
    kinds: dict[str, str]
    made: dict[str, Array]  # By key, the column sums of each numeric variable that is made from a factor.
    cells: Array | None  # The weights in the cells of all factors, unless there are too many.

    @classmethod
    def of(cls, rows: CodedRows) -> "GridTotals":
        frame, design = rows.frame, rows.design
        nodes = [*design.formula.variables, *design.formula.offsets]
        names = set(frame.evaluator.chunk.header.used_by(*nodes))
        values = {name: frame.value(Name.of(name)) for name in names}
        if design.spec.offset is not None:
            values[OFFSET] = frame.value(design.spec.offset)
        sums, kinds = {}, dict[str, str]()
        for name, value in values.items():
            if rows.size and isinstance(value, Numbers) and value.kind != "logical":
                kept = frame.kept(value.values)
                if np.isnan(total := kept.sum(dtype=float)):
                    kept = kept[~np.isnan(kept)]
                    total = kept.sum(dtype=float)
                sums[name], kinds[name] = np.array([total, kept.size]), value.kind
        made = {
            node.key: frame.kept(value.columns).sum(axis=1, dtype=float)
            for node, value in zip(design.formula.variables, rows.values, strict=True)
            if rows.size and isinstance(value, Numbers) and _uses_levels(node, names - sums.keys())
        }
        factors = factors_of(design)
        few = prod(len(design.variables[v].levels) for v in factors) <= _MOST_CELLS
        return cls(sums, kinds, made, cell_weights(rows, factors) if few and factors else None)

    def __add__(self, other: "GridTotals") -> "GridTotals":
        cells = None if self.cells is None or other.cells is None else self.cells + other.cells
        return GridTotals(_added(self.sums, other.sums), self.kinds | other.kinds, _added(self.made, other.made), cells)


def _added(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    return second | {name: total + second.get(name, 0) for name, total in first.items()}


def _uses_levels(node: Node, factors: set[str]) -> bool:
    return bool(factors & set(node.names)) or any(getattr(part, "function", "") in CONVERSIONS for part in node.walk())
