"""What a member's summary and means need of its rows, for all members at once. With its triangle, that is its fit."""

from collections import Counter
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from linfit._analysis.report.summary import FEW_DF, quartiles_of
from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.fit_rows import ShownResiduals
from linfit._design.grid_totals import OFFSET, GridTotals, factors_of
from linfit._design.survey import NumbersSeen, Seen, Survey
from linfit._formula.tree import Name
from linfit._linalg.arrays import Array
from linfit._linalg.stack import run_starts
from linfit._stacks.groups import GroupStack
from linfit._stacks.stack import Stack
from linfit._variables.by_group import BY_GROUP

# The most weights that are held for the cells of all members.
_MOST_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class Digests:
    """The arrays have a last axis for the member. Of a covariate with more than two values, they hold none."""

    plain: Array  # The members that these describe.
    counts: Array  # The rows in the subset, and those of them that are complete.
    quartiles: Array
    weighted: Array
    cells: Array | None
    kinds: dict[str, str]
    # For each numeric column: its sum, its count, its two values or NaN, and a power of two near its range.
    columns: dict[str, Array]
    spreads: dict[str, Array]  # The same power of two, for each column of each numeric variable.

    def survey(self, place: int, nobs: int, log_weights: float) -> Survey:
        spreads = {label: own[:, place].tolist() for label, own in self.spreads.items()}
        seen: dict[str, Seen] = {label: NumbersSeen((), "", [0.0] * len(own), own) for label, own in spreads.items()}
        chosen, complete = self.counts[:, place].tolist()
        return Survey(chosen, complete, nobs, log_weights, Counter(), set(), seen, None)

    def residuals(self, place: int) -> ShownResiduals:
        return ShownResiduals(None, self.quartiles[None, :, place], bool(self.weighted[place]))

    def totals(self, place: int) -> GridTotals:
        sums, landmarks = {}, {}
        for name, own in self.columns.items():
            total, count, low, high, spread = own[:, place]
            sums[name] = np.array([total, count])
            landmarks[name] = np.linspace(0, spread, 3) if np.isnan(low) else np.unique([low, high])
        cells = None if self.cells is None else self.cells[:, place]
        return GridTotals(sums, self.kinds, landmarks, {}, cells, {}, {})


def digests_of(stack: Stack) -> Digests | None:
    """None if the members need more than these hold, or the rows are not in memory."""
    held, design, solutions = stack.template.rows.held, stack.design, stack.solutions
    if held is None or solutions is None or stack.request is not None or _learns_by_group(design):
        return None
    totals, cells = GridTotals.of(held), prod(len(design.variables[v].levels) for v in factors_of(design))
    if (
        totals.made
        or totals.margins
        or cells * len(stack) > _MOST_CELLS
        or any(len(s) > 2 for s in totals.sums.values())
    ):
        return None
    frame, (members, rows, (residuals,)) = held.frame, stack.member_rows()
    weights = np.ones(len(rows)) if frame.weights is None else frame.kept(frame.weights).take(rows)
    every, counted = _Runs(members, len(stack)), _Runs(members[weights > 0], len(stack))
    used = rows[weights > 0]

    columns, plain = {}, ~stack.deficient & ~solutions.refined & (stack.df_residual > FEW_DF)
    for name in totals.sums:
        given: Any = design.spec.offset if name == OFFSET else Name.of(name)
        values = frame.value(given)
        assert isinstance(values, Numbers)
        columns[name] = _column(counted, frame.kept(values.values).take(used).astype(float, copy=False))
        plain &= ~np.isnan(columns[name][0])
    spreads = {
        node.label: np.array([_spread(*counted.ranges(column.take(used))) for column in frame.kept(value.columns)])
        for node, value in zip(design.formula.variables, held.values, strict=True)
        if isinstance(value, Numbers)
    }
    by_cell = None
    if factors_of(design):
        codes = np.concatenate([held.codes(factors_of(design), span) for span in held.spans()]).take(rows)
        by_cell = np.bincount(codes * len(stack) + members, weights, cells * len(stack)).reshape(cells, -1)
    counts = np.array([_chosen(stack, held), every.sizes])
    lightest, heaviest = every.ranges(weights)
    quartiles = every.quartiles(residuals if frame.weights is None else residuals * np.sqrt(weights))
    return Digests(plain, counts, quartiles, lightest < heaviest, by_cell, totals.kinds, columns, spreads)


def _learns_by_group(design: Design) -> bool:
    return any(step.startswith(BY_GROUP) for _, step in design.learned)


def _chosen(stack: Stack, rows: CodedRows) -> Array:
    if not isinstance(stack, GroupStack):
        return np.full(len(stack), stack.template.survey.chosen)
    places = stack.places(rows)
    places = places if rows.frame.chosen is None else places[rows.frame.chosen]
    return np.bincount(places[places >= 0], minlength=len(stack))


class _Runs:
    """Rows that come member by member. A member that has none gets NaN."""

    def __init__(self, members: Array, count: int) -> None:
        self.members, self.starts, self.sizes = members, run_starts(members), np.bincount(members, minlength=count)

    def reduced(self, operation: np.ufunc, values: Array) -> Array:
        found = np.full(len(self.sizes), np.nan)
        found[self.sizes > 0] = operation.reduceat(values, self.starts)
        return found

    def ranges(self, values: Array) -> tuple[Array, Array]:
        return self.reduced(np.minimum, values), self.reduced(np.maximum, values)

    def quartiles(self, values: Array) -> Array:
        """Members of one size are the rows of a matrix, which is sorted in one call."""
        found, firsts = np.full((5, len(self.sizes)), np.nan), self.sizes.cumsum() - self.sizes
        for size in np.unique(self.sizes[self.sizes > 0]).tolist():
            members = np.flatnonzero(self.sizes == size)
            found[:, members] = quartiles_of(values.take(firsts[members, None] + np.arange(size))).T
        return found


def _spread(low: Array, high: Array) -> Array:
    """The largest power of two within each range: its scale, without its ends. From 3 to 14, it is 8."""
    powers: Array = np.ldexp(0.5, np.frexp(high - low)[1])
    powers[~(high > low)] = 0
    return powers


def _column(runs: _Runs, values: Array) -> Array:
    low, high = runs.ranges(values)
    between = (values > np.repeat(low, runs.sizes)) & (values < np.repeat(high, runs.sizes))
    ends = np.where(runs.reduced(np.logical_or, between) > 0, np.nan, [low, high])
    return np.array([runs.reduced(np.add, values), runs.sizes, *ends, _spread(low, high)])
