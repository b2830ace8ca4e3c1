"""Facts about the rows that the triangle does not hold: the means of covariates, and the weight in each cell.

A row of weight zero counts towards none of them.
"""

from dataclasses import dataclass
from itertools import permutations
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
_SAMPLE = 256
OFFSET = "(offset)"
# Joins the keys of factors. No key holds it.
AND = "\0"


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


def offsets_of(design: Design) -> list[Node]:
    """The offsets that are expressions, whether in the formula or in `offset=`."""
    return [*design.formula.offsets, *([design.spec.offset] if isinstance(design.spec.offset, Node) else [])]


def counted(rows: CodedRows) -> CodedRows:
    """Without the rows of weight zero."""
    weights = rows.frame.weights
    return rows if weights is None or weights.all() else rows.among(weights > 0)


@dataclass(frozen=True)
class GridTotals:
    """With the design, all that a reference grid needs. Its size does not grow with the rows, and chunks add up.

    Variables go by their keys, so it also serves a smaller model of the same rows.
    """

    sums: dict[str, Array]  # Of each numeric column that the right side uses: the sum, and the count.
    kinds: dict[str, str]
    # Of each such column, all its distinct values if it has only one or two. Otherwise three: low, between and high.
    landmarks: dict[str, Array]
    made: dict[str, Array]  # The column sums of each numeric variable that is made from a factor.
    cells: Array | None  # The weights in the cells of all factors, unless there are too many. Then there are:
    margins: dict[str, Array]  # those of each term's factors, with an axis for each;
    parents: dict[str, Array]  # and under "child AND parent", the one parent that each level occurs with, or -1.

    @classmethod
    def of(cls, rows: CodedRows) -> GridTotals:
        rows = counted(rows)
        frame, design = rows.frame, rows.design
        nodes = [*design.formula.variables, *offsets_of(design)]
        names = frame.evaluator.chunk.header.used_by(*nodes)
        values = {name: frame.value(Name.of(name)) for name in names}
        if not isinstance(design.spec.offset, Node | None):
            values[OFFSET] = frame.value(design.spec.offset)
        sums, kinds, landmarks = {}, dict[str, str](), {}
        for name, value in values.items():
            if rows.size and isinstance(value, Numbers) and value.kind != "logical":
                kept = frame.kept(value.values)
                if np.isnan(total := kept.sum(axis=-1, dtype=float)).any():
                    kept = kept[..., ~np.isnan(np.atleast_2d(kept)).any(axis=0)]
                    total = kept.sum(axis=-1, dtype=float)
                sums[name], kinds[name] = np.append(total, kept.shape[-1]), value.kind
                landmarks[name] = _landmarks(kept.ravel())
        made, others = {}, set(names) - sums.keys()
        for v, node in enumerate(nodes if rows.size else ()):
            if _uses_levels(node, others):
                value = rows.values[v] if v < len(rows.values) else frame.value(node)
                if isinstance(value, Numbers):
                    made[node.key] = frame.kept(value.columns).sum(axis=1, dtype=float)
        factors = factors_of(design)
        if prod(len(design.variables[v].levels) for v in factors) <= _MOST_CELLS:
            return cls(sums, kinds, landmarks, made, cell_weights(rows, factors) if factors else None, {}, {})
        return cls(sums, kinds, landmarks, made, None, _margins(rows), _parents(rows))

    def __add__(self, other: GridTotals) -> GridTotals:
        landmarks = other.landmarks | {
            name: _three(np.concatenate([own, other.landmarks.get(name, own)])) for name, own in self.landmarks.items()
        }
        pairs = {key: (own, other.parents[key]) for key, own in self.parents.items() if key in other.parents}
        parents = {key: np.maximum(a, b) for key, (a, b) in pairs.items() if ((a == b) | (a < 0) | (b < 0)).all()}
        cells = None if self.cells is None or other.cells is None else self.cells + other.cells
        sums, made = _added(self.sums, other.sums), _added(self.made, other.made)
        margins = _added(self.margins, other.margins)
        return GridTotals(sums, self.kinds | other.kinds, landmarks, made, cells, margins, parents)


def _added(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    return second | {name: total + second.get(name, 0) for name, total in first.items()}


def _uses_levels(node: Node, factors: set[str]) -> bool:
    functions = {getattr(part, "function", "") for part in node.walk()}
    return bool(factors & set(node.names) or functions & CONVERSIONS)


def _three(values: Array) -> Array:
    """The lowest, the highest and one between them, as far as they differ."""
    if not len(values):
        return np.empty(0)
    low, high = values.min(), values.max()
    between = values[(low < values) & (values < high)][:1]
    return np.array([low, *between, high][: 2 + len(between) - int(low == high)], float)


def _landmarks(values: Array) -> Array:
    """A sample is enough, unless it has fewer than three distinct values."""
    found = _three(values[:: len(values) // _SAMPLE | 1])
    return found if len(found) == 3 else _three(values)


def _margins(rows: CodedRows) -> dict[str, Array]:
    variables, found = rows.design.variables, dict[Term, Array]()
    terms = {tuple(v for v in term if variables[v].levels) for term in rows.design.formula.terms}
    for factors in sorted(terms | {(v,) for v in factors_of(rows.design)}, key=lambda term: (-len(term), term)):
        shape = [len(variables[v].levels) for v in factors]
        # Only incomplete contrasts allow a term so many cells.
        if factors and prod(shape) <= _MOST_CELLS and not any(set(factors) <= set(larger) for larger in found):
            found[factors] = cell_weights(rows, factors).reshape(shape, order="F")
    return {AND.join(variables[v].node.key for v in factors): table for factors, table in found.items()}


def _parents(rows: CodedRows) -> dict[str, Array]:
    """If the levels 0, 1, 2 of u occur only with the levels 0, 0, 1 of g, then (u, g) has [0, 0, 1]."""
    variables = rows.design.variables
    sizes = {v: len(variables[v].levels) for v in factors_of(rows.design)}
    # A child has more levels than its parent. With weights, it is not yet known how many of them count.
    weighted = rows.design.spec.weights is not None
    found = {
        (child, parent): np.full(sizes[child], -1)
        for child, parent in permutations(sizes, 2)
        if sizes[child] > (2 if weighted else sizes[parent])
    }
    for span in rows.spans():
        if not found:
            break
        codes = {v: rows.codes((v,), span) for v in set().union(*found)}
        for some in slice(_SAMPLE), slice(None):  # The first few rows rule out most pairs.
            for (child, parent), table in list(found.items()):
                levels, parents = codes[child][some], codes[parent][some]
                new = table[levels] < 0
                table[levels[new]] = parents[new]
                if (table[levels] != parents).any():
                    del found[child, parent]
    return {AND.join(variables[v].node.key for v in pair): table for pair, table in found.items()}
