"""Average marginal effects: how the predictions for the fit's own rows change, on average, with one column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from linfit._analysis.means.contrasts import bracketed, differences
from linfit._analysis.means.covariates import takes_levels
from linfit._analysis.means.functions import SUM_ROUNDING, assembled, cleaned
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.lookup import LevelTable
from linfit._analysis.means.marginal import Margin
from linfit._analysis.means.predictors import Names, Predictors, level_finder
from linfit._analysis.means.row_sums import Entries, SomeRows, Subtotals
from linfit._data.columns import read_series
from linfit._data.values import Factor, Value, as_factor, labels_of
from linfit._design.coded_rows import CodedRows
from linfit._design.grid_totals import counted, offsets_of
from linfit._design.layout import Piece
from linfit._display.styles import Style
from linfit._errors import DataError, LinfitError, check_between, listed, nearest
from linfit._fit import Fit
from linfit._formula.tree import Name, Node
from linfit._inference.cells import check_cells
from linfit._inference.estimates import infer
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import NO_COLUMNS, Array, quiet
from linfit._linalg.tallies import occupied_cells
from linfit._variables.levels import Levels

# Entries, each with the level that it is for.
Parts = Iterator[tuple[Any, Entries]]


class Effect(NamedTuple):
    """How to sum one span of rows: once for a slope, or once at each level."""

    parts: Callable[[SomeRows], Parts]
    levels: list[str] | None = None
    notes: tuple[str, ...] = ()


@quiet
def slopes(fit: Fit, x: str, by: Names | None = None, *, level: float = 0.95) -> LevelTable:
    """The average marginal effect of a column, through every term, transform and offset that uses it.

    For numbers it is the derivative of the prediction, averaged over the fit's rows. For a factor it is the average
    prediction with all rows put at each level, less that at the first. Every row that has weight counts equally.

    Parameters
    ----------
    x : str
        A column of the data, or a factor's label.
    by : str or list of str, optional
        Columns of the data, for an average over the rows of each of their groups.
    level : float
        The level of the intervals.

    Examples
    --------
    >>> lf.lm("y ~ x + I(x^2)", df).slopes("x")["Estimate"].round(3).tolist()
    [1.497]
    >>> lf.lm("y ~ g * x", df).slopes("g").index.tolist()
    ['b - a', 'c - a']
    """
    check_between("level", level)
    columns = _by_columns(fit, by)
    effect = _effect(Predictors(ReferenceGrid.of(fit)), x)
    count, width = len(effect.levels or [x]), fit.solution.width
    totals = fit.rows.reduce(lambda rows: _subtotals(counted(rows), effect, columns), also=columns)
    order, groups = _in_order(totals, columns)

    # A row for each level of each group, in which the last column is the offset.
    entries = scipy.sparse.coo_array(totals.sums[order])
    rows, places = entries.row * count + entries.col // (width + 1), entries.col % (width + 1)
    means, is_offset = entries.data / totals.counts[order][entries.row], places == width
    functions = assembled(rows[~is_offset], places[~is_offset], means[~is_offset], len(order) * count, None, width)
    offsets, sizes = np.bincount(rows[is_offset], means[is_offset], len(order) * count), abs(functions)
    if effect.levels is not None:
        others = np.flatnonzero(np.arange(len(offsets)) % count)
        weights = scipy.sparse.csr_array(differences(others, others - others % count, len(offsets)))
        functions, offsets, sizes = weights @ functions, weights @ offsets, abs(weights) @ sizes
        shown = list(map(bracketed, effect.levels))
        labels = [f"{name} - {shown[0]}" for name in shown[1:]]
        groups = [margin._replace(places=margin.places.repeat(count - 1)) for margin in groups]
        index = [Margin(x, labels, None, others % count - 1), *groups]
    else:
        index = groups or [Margin("term", [x], None, np.zeros(1, int))]

    found = infer(fit, *cleaned(functions, SUM_ROUNDING * sizes))
    values = found.values + offsets
    errors = np.where(np.isnan(values), np.nan, found.errors)
    table = TTests(values, errors, found.df).columns(level)
    notes = [*effect.notes, *found.notes]
    if fit.design.spec.weights is not None:
        notes.append("The fit is weighted, but in this average every row of positive weight counts equally.")
    if np.isnan(values).any():
        notes.append(
            "An effect is NA if it is not estimable: it needs an empty cell, or a column that others determine."
        )
    heading = f"Average {'differences' if effect.levels else 'slope'} of {fit.response_text} by {x}"
    heading += f", at each {' and '.join(columns)}\n" if columns and not effect.levels else "\n"
    style = Style("coefficients", heading, notes=tuple(notes), by=len(groups) if effect.levels else 0)
    return LevelTable.by_level(table, index, style)


def _by_columns(fit: Fit, by: Names | None) -> list[str]:
    columns = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(columns, list | tuple) or not all(isinstance(name, str) for name in columns):
        raise LinfitError(f"by must be the name of a column, or a list of them, not {by!r}")
    header = fit.rows.source.header
    for name in columns:
        if name not in header and name not in header.dropped:
            raise LinfitError(f"by names {name!r}, which is not a column of the data. {nearest(name, header.names)}")
    return list(dict.fromkeys(columns))


def _effect(predictors: Predictors, x: str) -> Effect:
    grid, design = predictors.grid, predictors.grid.fit.design
    if not isinstance(x, str) or (x not in predictors.columns and x not in predictors.factors):
        choices = [*predictors.columns, *predictors.factors]
        raise LinfitError(f"{x!r} is not a predictor in the model. {nearest(x, choices)}")
    predictors.check_not_absorbed(predictors.factors.get(x, x))
    nodes = [node for node in (*design.formula.variables, *offsets_of(design)) if x in node.names]
    if x in predictors.factors and len(nodes) <= 1:
        effect = _of_factor(grid, predictors.factors[x])
    elif x not in grid.totals.sums or any(takes_levels(node, x) for node in nodes):
        effect = _of_levels(predictors, x)
    else:
        steps = [design.variables[v].node.label for v in grid.sizes if x in predictors.sources[v]]
        if x not in predictors.covariates:
            raise LinfitError(f"{x!r} enters only through a factor, so it has no slope. Use slopes({steps[0]!r}).")
        if grid.totals.sums[x].size != 2:
            raise LinfitError(f"{x!r} has several columns, so it has no one slope")
        notes = (f"The slope leaves out the steps of {listed(steps)}.",) * bool(steps)
        return Effect(lambda some: _derivatives(some, x, grid.totals.landmarks[x]), None, notes)
    if len(effect.levels or ()) < 2:
        raise LinfitError(f"{x!r} has only one level in the rows used, so there is nothing to compare")
    return effect


def _variables_of(piece: Piece) -> set[int]:
    return {*piece.factors, *(v for v, _ in piece.product)}


def _derivatives(some: SomeRows, x: str, landmarks: Array) -> Parts:
    design = some.rows.design

    def derivative(node: Node) -> Array:
        found = some.points(node).derivative(node, x, landmarks)
        if not np.isfinite(found).all():
            raise LinfitError(f"{node.label!r} has no finite slope in some rows, so there is no average slope by {x!r}")
        return found

    moving = {v: own.node for v, own in enumerate(design.variables) if not own.levels and x in own.node.names}
    slopes = {v: derivative(node) for v, node in moving.items()}
    for piece in design.layout.pieces:
        for v, j in piece.product:  # The product rule.
            if v in slopes:
                yield 0, some.sums(piece, slopes[v][j] * some.product(piece, {}, [v]), {})
    for node in offsets_of(design):
        if x in node.names:
            yield 0, some.offset_sums(derivative(node)[0])


def _of_factor(grid: ReferenceGrid, v: int) -> Effect:
    """For a factor that is the only use of its column."""
    design = grid.fit.design
    pieces = [piece for piece in design.layout.pieces if v in _variables_of(piece)]
    labels = [design.variables[v].levels[j] for j in grid.levels[v].tolist()]
    return Effect(lambda some: (some.sums_at_levels(piece, v, grid.levels[v]) for piece in pieces), labels)


def _of_levels(predictors: Predictors, x: str) -> Effect:
    """For a column of levels with other uses, as in g + I(g == "a"):x. Those are evaluated again at each level."""
    fit, design = predictors.grid.fit, predictors.grid.fit.design

    def seen(rows: CodedRows) -> Levels:
        factor = as_factor(rows.frame.value(Name.of(x)))
        return Levels.of(replace(factor, logical=False), x, counted(rows).frame.keep)

    levels = fit.rows.reduce(seen)
    values = [levels.values[key] for key in levels.in_order()]
    named = dict(zip(labels_of(values), values, strict=True))
    if x in predictors.factors:  # Its own order comes first, as after relevel().
        named = {name: named[name] for name in design.variables[predictors.factors[x]].levels if name in named} | named
    moving = {v: variable for v, variable in enumerate(design.variables) if x in variable.node.names}
    pieces = [piece for piece in design.layout.pieces if moving.keys() & _variables_of(piece)]

    def parts(some: SomeRows) -> Parts:
        own, first = some.rows.frame.evaluator.variable(Name.of(x)), np.zeros(some.span.size, np.intp)
        for place, value in enumerate(named.values()):
            column: Value
            if isinstance(own, Factor):
                column = replace(own, codes=first, levels=np.array([value], object), logical=False)
            else:
                column = read_series(pd.Series([value]), x).take(first)
            changed, offset = {}, np.zeros(some.span.size)
            for v, variable in moving.items():
                points = some.points(variable.node, {x: column})
                if variable.levels:
                    codes = some.codes_of(v, points.value(variable.node))
                    changed[v], offset[codes < 0] = codes.clip(0), np.nan  # No row of the fit has that level.
                else:
                    changed[v] = points.numbers(variable.node)
            for node in offsets_of(design):
                if x in node.names:
                    offset += some.points(node, {x: column}).numbers(node)[0]
            yield place, some.offset_sums(offset)
            yield from ((place, some.sums(piece, some.product(piece, changed), changed)) for piece in pieces)

    return Effect(parts, list(named))


def _subtotals(rows: CodedRows, effect: Effect, by: list[str]) -> Subtotals:
    """The sums for each level stand side by side in a group's row."""
    frame, stride = rows.frame, rows.design.layout.width + 1
    factors = [as_factor(frame.value(Name.of(name))) for name in by]
    for name, factor in zip(by, factors, strict=True):
        if (frame.kept(factor.codes) < 0).any():
            raise DataError(f"{name!r} is missing in some of the fit's rows, so they have no group. Fill it in.")
    levels = [Levels.of(factor, name, frame.keep) for name, factor in zip(by, factors, strict=True)]
    shape = len(effect.levels or [""]) * stride
    total = Subtotals(levels, [], np.empty(0), scipy.sparse.csr_array((0, shape)))
    for span in rows.spans():
        codes = np.array([span.of(factor.codes) for factor in factors]).reshape(len(factors), span.size)
        groups = occupied_cells(codes)
        counts = np.bincount(groups)
        members = np.zeros(len(counts), np.intp)  # One row of each group.
        if factors:
            members[groups] = np.arange(span.size)
        named = [map(factor.keys.__getitem__, own[members]) for factor, own in zip(factors, codes, strict=True)]
        keys = list(zip(*named, strict=True)) or [()]
        check_cells(len(keys) * len(effect.levels or [""]))
        found = [Entries(NO_COLUMNS, NO_COLUMNS, np.empty(0))]
        for place, entries in effect.parts(SomeRows(rows, span, groups, len(keys))):
            real = entries.columns >= 0  # A factor's first level has no column.
            found.append(Entries(entries.groups[real], (place * stride + entries.columns)[real], entries.values[real]))
        own, columns, values = map(np.concatenate, zip(*found, strict=True))
        sums = Subtotals(levels, keys, counts, scipy.sparse.csr_array((values, (own, columns)), (len(keys), shape)))
        total = total + sums if total.keys else sums
    return total


def _in_order(totals: Subtotals, by: list[str]) -> tuple[Array, list[Margin]]:
    """The order of the groups, with the first column varying fastest, and the table's index for them."""
    found = []
    for i, (name, levels) in enumerate(zip(by, totals.levels, strict=True)):
        ranks = {key: rank for rank, key in enumerate(levels.in_order())}
        values = [levels.values[key] for key in ranks]
        labels = labels_of(values)
        found.append(
            Margin(name, labels, level_finder(labels, values), np.array([ranks[key[i]] for key in totals.keys]))
        )
    order = np.lexsort([margin.places for margin in found]) if found else np.zeros(1, np.intp)
    return order, [margin.take(order) for margin in found]
