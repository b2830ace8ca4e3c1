"""The reference grid: the cells that a mean averages over, and their weights.

A mean is a row on the working columns, and each entry is a product of two things. The grid gives one: the share of the
mean's weight that lies in the column's cell. `Covariates` gives the other: the value of the column's numeric part.

Take y ~ g*h + x:h, with g in {a, b} and h in {u, v}. The mean for g = b, at x = 10, is

    column     1    gb   hv   gb:hv   x    x:hv
    share      1    1    1/2  1/2     1    1/2
    numbers    1    1    1    1       10   10

The grid is a product of small tables, one for each factor, and is never written out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit._analysis.means.functions import assembled
from linfit._analysis.means.indicators import Indicators, indicators_of
from linfit._analysis.means.nesting import find_parents
from linfit._design.grid_totals import GridTotals
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._inference.cells import Cells, CellWeights
from linfit._linalg.arrays import NO_COLUMNS, Array, Matrix

# Stands beside the factors of a cell, for the mean that it is part of.
_ROW = -1
_WHOLE = Cells({}, np.ones(1))


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """A factor that is made from numbers, such as cut(x, 3), is a factor like any other."""

    data: CellWeights
    levels: Mapping[int, Array]  # The levels of each factor that are in the grid, in their order.
    parents: Mapping[int, Term]
    proportional: bool = False  # Whether levels count by their weight in the data, and not equally.
    narrow: frozenset[int] = frozenset()  # The factors that have lost levels to `narrowed`.

    @classmethod
    def of(cls, fit: Fit, proportional: bool = False) -> ReferenceGrid:
        """With every level that has any weight."""
        data = CellWeights(fit)
        levels = {v: np.flatnonzero(data.table((v,))) for v in data.sizes}
        return cls(data, levels, find_parents(data, {v: len(own) for v, own in levels.items()}), proportional)

    def narrowed(self, levels: Mapping[int, Array]) -> ReferenceGrid:
        fewer = {v for v, own in levels.items() if len(own) < len(self.levels[v])}
        return replace(self, levels={**self.levels, **levels}, narrow=self.narrow | fewer) if levels else self

    @property
    def fit(self) -> Fit:
        return self.data.fit

    @property
    def totals(self) -> GridTotals:
        return self.data.totals

    @property
    def sizes(self) -> dict[int, int]:
        """The number of each factor's levels in the design."""
        return self.data.sizes

    @cached_property
    def indicators(self) -> dict[str, Indicators]:
        return indicators_of(self.fit, self.totals)

    def with_parents(self, factors: Iterable[int]) -> Term:
        own = tuple(factors)
        return tuple(dict.fromkeys([*own, *(parent for v in own for parent in self.parents[v])]))

    def _parents_first(self, factors: Iterable[int]) -> list[int]:
        return sorted(factors, key=lambda v: len(self.parents[v]))

    @cached_property
    def _ranks(self) -> dict[int, Array]:
        """Each level's place in the grid, or -1."""
        ranks = {v: np.full(size, -1) for v, size in self.sizes.items()}
        for v, levels in self.levels.items():
            ranks[v][levels] = np.arange(len(levels))
        return ranks

    def _occupied(self, factors: Term, chosen: Iterable[int]) -> Cells:
        """The data's cells, at the grid's levels of the `chosen` factors."""
        cells = self.data.occupied(factors)
        return cells.take(np.logical_and.reduce([self._ranks[v][cells.levels[v]] >= 0 for v in chosen]))

    def _equally(self, v: int) -> Cells:
        return Cells({v: self.levels[v]}, np.full(len(self.levels[v]), 1 / len(self.levels[v])))

    def _within_parents(self, v: int) -> Cells:
        """The levels that occur in each cell of the factor's parents, with weights that add up to one there."""
        if not self.parents[v]:
            return self._equally(v)
        cells = self._occupied((v, *self.parents[v]), [v])
        cells = cells if self.proportional else Cells(cells.levels, np.ones(len(cells)))
        return cells.shares_within(self.parents[v], self.sizes)

    def cells(self, targets: Term) -> Cells:
        """The cells of the targets that exist, with the first varying fastest. Targets include their parents."""
        cells = _WHOLE
        for v in self._parents_first(targets):
            cells = cells.joined(self._within_parents(v), self.sizes) if cells.levels else self._within_parents(v)
        return cells.take(np.lexsort([self._ranks[v][cells.levels[v]] for v in targets])) if targets else cells

    def places(self, cells: Cells, v: int) -> Array:
        """The place of each cell's level among the grid's."""
        return np.asarray(self._ranks[v][cells.levels[v]])

    def _spread(self, targets: Cells, factors: Term) -> Cells:
        """Each target cell's weight, spread over the cells of `factors`. It has no _ROW if it is the same for all."""
        involved = self.with_parents(factors)
        fixed = {v: targets.levels[v] for v in involved if v in targets.levels}
        spread = Cells({_ROW: np.arange(len(targets)), **fixed}, np.ones(len(targets))) if fixed else _WHOLE
        averaged = [v for v in involved if v not in fixed]
        if self.proportional:
            # What is not nested in a target has the same joint weights in every mean.
            free = {v for v in self.sizes if targets.levels.keys().isdisjoint((v, *self.parents[v]))}
            if jointly := [v for v in averaged if v in free]:
                every = tuple({*jointly, *(self.narrow & free)})
                if not len(cells := self._occupied(every, every)):
                    raise LinfitError("no row has the levels in at=, so they have no proportional weights")
                cells = Cells({v: cells.levels[v] for v in jointly}, cells.weights / cells.weights.sum())
                spread, averaged = spread.joined(cells, self.sizes), [v for v in averaged if v not in free]
        for v in self._parents_first(averaged):
            # Where its parents have no rows, any level will do: that mean is not estimable.
            own = self._within_parents(v)
            spread = spread.joined(own, self.sizes, self._equally(v)) if spread.levels else own
        return spread

    def shares(self, targets: Cells) -> Matrix:
        """A row for each target cell, with its share in each working column."""
        design = self.fit.design
        common, spreads = np.zeros(design.layout.width), dict[Term, Cells]()
        rows, columns, values = [NO_COLUMNS], [NO_COLUMNS], [np.empty(0)]
        for piece in design.layout.pieces:
            # A factor with incomplete contrasts enters by their columns, as numbers do.
            coded = {v: j for v, j in piece.product if v in self.sizes}
            if not (factors := (*piece.factors, *coded)):
                common[piece.columns[0]] = 1
                continue
            if factors not in spreads:
                spreads[factors] = self._spread(targets, factors)
            spread = spreads[factors]
            own, weights = piece.columns[spread.numbers(piece.factors, self.sizes)], spread.weights
            for v, j in coded.items():
                weights = weights * design.variables[v].matrix[spread.levels[v], j]
            has_column = own >= 0
            if _ROW in spread.levels:
                rows.append(spread.levels[_ROW][has_column])
                columns.append(own[has_column])
                values.append(weights[has_column])
            else:
                np.add.at(common, own[has_column], weights[has_column])
        entries = np.concatenate(rows), np.concatenate(columns), np.concatenate(values)
        return assembled(*entries, len(targets), common, design.layout.width)

    @cached_property
    def piece_of_column(self) -> Array:
        """For each working column, its place in the layout's pieces."""
        pieces = np.empty(self.fit.design.layout.width, np.intp)
        for i, piece in enumerate(self.fit.design.layout.pieces):
            pieces[piece.own_columns] = i
        return pieces
