"""Cells of some factors and their weights, from what the fit kept if that will do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from linfit._design.grid_totals import AND, GridTotals, cell_weights, factors_of, margin
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._linalg.arrays import Array
from linfit._linalg.tallies import cell_codes

MOST_CELLS = 20_000_000


def check_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise LinfitError(f"the reference grid would have more than {MOST_CELLS:,} cells, which is the limit")


@dataclass(frozen=True, eq=False)
class Cells:
    """A list of cells: for each, a level of every factor, and a weight. Factors go by their place in the design."""

    levels: Mapping[int, Array]
    weights: Array

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, some: Array) -> Cells:
        return Cells({v: levels[some] for v, levels in self.levels.items()}, self.weights[some])

    def numbers(self, factors: Collection[int], sizes: Mapping[int, int]) -> Array:
        """Each cell's code among the cells of some of the factors."""
        return cell_codes([self.levels[v] for v in factors], [sizes[v] for v in factors], len(self))

    def shares_within(self, factors: Term, sizes: Mapping[int, int]) -> Cells:
        """With weights that add up to one in each cell of `factors`."""
        if not factors:
            return Cells(self.levels, self.weights / self.weights.sum())
        groups = np.unique(self.numbers(factors, sizes), return_inverse=True)[1]
        return Cells(self.levels, self.weights / np.bincount(groups, self.weights)[groups])

    def joined(self, other: Cells, sizes: Mapping[int, int], otherwise: Cells | None = None) -> Cells:
        """Each cell with each of the other's that agrees with it, and the product of their weights.

        The cells g = a, b and the cells (g, u) = (a, 1), (b, 2), (b, 3), (c, 4) give (a, 1), (b, 2), (b, 3).
        A cell that agrees with none is joined with those of `otherwise`, or else dropped.
        """
        shared = [v for v in other.levels if v in self.levels]
        own, theirs = self.numbers(shared, sizes), other.numbers(shared, sizes)
        order = theirs.argsort(kind="stable")
        starts = theirs[order].searchsorted(own)
        counts = theirs[order].searchsorted(own, "right") - starts
        check_cells(int(counts.sum()))
        left = np.arange(len(self)).repeat(counts)
        # The k-th copy of a cell takes the k-th of its run in the other's sorted cells.
        copies = np.arange(len(left)) - (counts.cumsum() - counts)[left]
        first, second = self.take(left), other.take(order[starts[left] + copies])
        found = Cells({**first.levels, **second.levels}, first.weights * second.weights)
        if otherwise is None or counts.all():
            return found
        rest = self.take(counts == 0).joined(otherwise, sizes)
        levels = {v: np.concatenate([levels, rest.levels[v]]) for v, levels in found.levels.items()}
        return Cells(levels, np.concatenate([found.weights, rest.weights]))


class CellWeights:
    """The data's weight in the cells of any of a fit's factors."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.sizes = {v: len(fit.design.variables[v].levels) for v in factors_of(fit.design)}

    @cached_property
    def totals(self) -> GridTotals:
        return self.fit.rows.grid_totals or self.fit.rows.reduce(GridTotals.of)

    def _keys(self, factors: Term) -> list[str]:
        return [self.fit.design.variables[v].node.key for v in factors]

    def table(self, factors: Term) -> Array:
        """With an axis for each factor."""
        if self.totals.cells is not None:
            return margin(self.totals.cells, self.fit.design, factors)
        wanted = self._keys(factors)
        for name, table in self.totals.margins.items():
            if set(wanted) <= set(axes := name.split(AND)):
                return np.asarray(np.einsum(table, range(len(axes)), list(map(axes.index, wanted))))
        check_cells(prod(self.sizes[v] for v in factors))
        return _from_rows(self.fit, factors)

    def occupied(self, factors: Term) -> Cells:
        """The cells that have any weight."""
        if self.totals.cells is None:
            # A parent's level follows from its child's, so a table of levels × levels is never needed.
            for parent in factors:
                rest = tuple(v for v in factors if v != parent)
                for child in rest:
                    if (parents := self.totals.parents.get(AND.join(self._keys((child, parent))))) is not None:
                        cells = self.occupied(rest)
                        return Cells({**cells.levels, parent: parents[cells.levels[child]]}, cells.weights)
        table = self.table(factors)
        levels = table.nonzero()
        return Cells(dict(zip(factors, levels, strict=True)), table[levels])

    def determines(self, child: int, parent: int) -> bool:
        """Whether each level of one factor occurs with only one level of another, which has fewer."""
        if self.totals.cells is None:
            return AND.join(self._keys((child, parent))) in self.totals.parents
        return bool((np.count_nonzero(self.table((child, parent)), axis=1) <= 1).all())


def cell_table(fit: Fit, factors: Term) -> Array:
    """The total weight in each cell, with an axis for each factor."""
    return _from_rows(fit, factors) if fit.rows.grid_totals is None else CellWeights(fit).table(factors)


def _from_rows(fit: Fit, factors: Term) -> Array:
    totals = fit.rows.reduce(lambda rows: cell_weights(rows, factors))
    return totals.reshape([len(fit.design.variables[v].levels) for v in factors], order="F")
