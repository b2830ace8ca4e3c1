"""Sums of the working columns over groups of rows, with some variables changed. `slopes` is made of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.means.points import Points
from linfit._data.values import Value, as_factor
from linfit._design.coded_rows import CodedRows, Span
from linfit._design.layout import Piece, without
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array, Matrix
from linfit._linalg.tallies import cell_codes, cell_sums
from linfit._variables.levels import Levels

Key = tuple[str, ...]


class Entries(NamedTuple):
    """Of a table with a row for each group, and a column for each working column and then the offset."""

    groups: Array
    columns: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Subtotals:
    """A sparse row for each group. Those of chunks add up, whichever groups each has."""

    levels: list[Levels]  # Of each column of `by`.
    keys: list[Key]
    counts: Array
    sums: Matrix

    def __add__(self, other: Subtotals) -> Subtotals:
        places = {key: i for i, key in enumerate(dict.fromkeys(self.keys + other.keys))}
        rows = np.array([places[key] for key in self.keys + other.keys], np.intp)
        both = scipy.sparse.coo_array(scipy.sparse.vstack([self.sums, other.sums]))
        sums = scipy.sparse.csr_array((both.data, (rows[both.row], both.col)), shape=(len(places), both.shape[1]))
        counts = np.bincount(rows, np.concatenate([self.counts, other.counts]), len(places))
        return Subtotals([a + b for a, b in zip(self.levels, other.levels, strict=True)], list(places), counts, sums)


@dataclass(frozen=True, eq=False)
class SomeRows:
    """One span of the rows, and the group of each."""

    rows: CodedRows
    span: Span
    groups: Array
    count: int  # Of the groups.

    def points(self, node: Node, changed: Mapping[str, Value] | None = None) -> Points:
        """The columns that an expression needs."""
        frame, span, changed = self.rows.frame, self.span, changed or {}
        positions = np.arange(span.rows.start, span.rows.stop)
        positions = positions if span.kept is None else positions[span.kept]
        positions = positions if frame.positions is None else frame.positions[positions]
        columns = {
            name: changed[name] if name in changed else frame.evaluator.variable(Name.of(name)).take(positions)
            for name in frame.evaluator.chunk.header.used_by(node)
        }
        return Points(self.rows.design, columns, span.size)

    def codes_of(self, v: int, value: Value) -> Array:
        """A factor's levels by their places in the design, or -1 for one that the fit never saw."""
        factor = as_factor(value)
        places = {level: j for j, level in enumerate(self.rows.design.variables[v].levels)}
        return factor.lookup(np.array([places.get(level, -1) for level in factor.labels], np.intp), -1)

    def product(self, piece: Piece, changed: Mapping[int, Array], but: Iterable[int] = ()) -> Array:
        """The piece's numeric part in each row. `changed` has the columns of some variables, or a factor's codes."""
        found, skipped = np.ones(self.span.size), set(but)
        for v, j, shifted in piece.numbers:
            if v not in skipped:
                variable = self.rows.design.variables[v]
                if v not in changed:
                    column = self.rows.column(v, j, self.span)
                else:
                    column = variable.matrix[changed[v], j] if variable.levels else changed[v][j]
                found *= np.subtract(column, variable.shift[j], dtype=float) if shifted else column
        return found

    def _by_cell(self, cells: Array, count: int, values: Array) -> tuple[Array, Array, Array]:
        """The group, the cell and the sum of the values, wherever that is not zero."""
        pairs = cells if self.count == 1 else cell_codes([cells, self.groups], [count], len(cells))
        pairs, sums = cell_sums(pairs, self.count * count, values)
        return pairs // count, pairs % count, sums

    def _sizes(self, factors: Iterable[int]) -> list[int]:
        return [len(self.rows.design.variables[v].levels) for v in factors]

    def sums(self, piece: Piece, values: Array, changed: Mapping[int, Array]) -> Entries:
        """Of the piece's columns, if its numeric part has these values."""
        levels = [changed[v] if v in changed else self.rows.codes((v,), self.span) for v in piece.factors]
        cells = cell_codes(levels, self._sizes(piece.factors), len(values))
        groups, cells, sums = self._by_cell(cells, len(piece.columns), values)
        return Entries(groups, piece.columns[cells], sums)

    def offset_sums(self, values: Array) -> Entries:
        groups, cells, sums = self._by_cell(np.zeros(len(values), np.intp), 1, values)
        return Entries(groups, cells + self.rows.design.layout.width, sums)

    def sums_at_levels(self, piece: Piece, v: int, levels: Array) -> tuple[Array, Entries]:
        """`sums`, with every row put at each of some levels of a factor in turn; and each entry's place in `levels`.

        One pass serves them all: the sum in the cell (g = any level, h = u) is that of all the rows with h = u.
        """
        others = without(piece.factors, [v])
        shape = self._sizes(others)
        groups, cells, sums = self._by_cell(
            self.rows.codes(others, self.span), prod(shape), self.product(piece, {}, [v])
        )
        entries, places = np.indices((len(sums), len(levels))).reshape(2, -1)
        own = dict(zip(others, np.unravel_index(cells[entries], shape, order="F") if others else (), strict=True))
        own[v], values = levels[places], sums[entries]
        for j in (j for u, j in piece.product if u == v):  # It has incomplete contrasts.
            values = values * self.rows.design.variables[v].matrix[own[v], j]
        cells = cell_codes([own[u] for u in piece.factors], self._sizes(piece.factors), len(values))
        return places, Entries(groups[entries], piece.columns[cells], values)
