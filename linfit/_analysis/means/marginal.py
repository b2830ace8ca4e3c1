"""Estimated marginal means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._analysis.means.grid import ReferenceGrid
from linfit._data.values import as_factor, label
from linfit._display.styles import Style
from linfit._errors import LinfitError, check_choice, listed, nearest
from linfit._fit import Fit
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Call, Name
from linfit._inference.estimates import infer, margins
from linfit._linalg.arrays import EPS, Array
from linfit._variables.functions.factors import CONVERSIONS

Names = str | Sequence[str]
# A factor, by its position among the variables, or a covariate, by its column's name.
Axis = int | str


@dataclass(frozen=True)
class Means:
    """Means as functions of the working coefficients. The index's last `by` levels split them into families."""

    fit: Fit
    functions: Array
    offsets: Array
    index: "pd.Index[Any]"
    axes: list[Axis]  # What each level of the index stands for.
    by: int
    notes: tuple[str, ...]

    def table(self, level: float) -> tuple[dict[str, Array], Style]:
        found = infer(self.fit, self.functions, 16 * EPS * np.abs(self.functions))
        values, errors = found.values + self.offsets, found.errors
        margin, df = margins(errors, found.df, level), found.df
        columns = {"emmean": values, "SE": errors, "df": df, "lower.CL": values - margin, "upper.CL": values + margin}
        notes = (*self.notes, f"Confidence level used: {level:g}")
        notes += found.notes
        return columns, Style("means", notes=notes, by=self.by)


def marginal_means(
    fit: Fit, factors: Names, by: Names | None, at: Mapping[str, Any] | None, weights: Literal["equal", "proportional"]
) -> Means:
    check_choice("weights", weights, ("equal", "proportional"))
    if at is not None and not isinstance(at, Mapping):
        raise LinfitError("at must be a dict from the names of variables to their values")
    grid = ReferenceGrid(fit, weights == "proportional")
    primary, groups = _axes(grid, factors), _axes(grid, by or [])
    primary = [axis for axis in primary if axis not in groups]
    if not primary:
        raise LinfitError("emmeans needs at least one factor that is not also in by")
    # A nested factor's levels have no meaning apart from their parents'.
    parents = grid.with_parents(tuple(axis for axis in groups + primary if isinstance(axis, int)))
    primary += [v for v in parents if v not in primary + groups]
    axes = primary + groups
    settings = _settings(grid, at or {}, axes)
    totals = _totals(grid, axes, settings)

    keys = sorted(totals, key=lambda key: key[::-1])  # The first axis varies fastest.
    sums = np.array([totals[key] for key in keys])
    labels = [fit.design.variables[axis].levels if isinstance(axis, int) else settings[axis] for axis in axes]
    levels, names = [[own[key[i]] for key in keys] for i, own in enumerate(labels)], [_name(fit, axis) for axis in axes]
    index = pd.MultiIndex.from_arrays(levels, names=names) if len(axes) > 1 else pd.Index(levels[0], name=names[0])
    notes = _notes(grid, axes, settings)
    return Means(fit, sums[:, :-2] / sums[:, -1:], sums[:, -2] / sums[:, -1], index, axes, len(groups), notes)


def _settings(grid: ReferenceGrid, at: Mapping[str, Any], axes: list[Axis]) -> dict[str, list[Any]]:
    """The values of each covariate that `at` or the axes name. Levels in `at` narrow the grid instead."""
    settings: dict[str, list[Any]] = {}
    for name, given in at.items():
        (axis,), values = _axes(grid, [name]), list(given) if pd.api.types.is_list_like(given) else [given]
        if not values:
            raise LinfitError(f"at gives no value for {name!r}")
        if isinstance(axis, int):
            grid.allowed[axis] = _level_mask(grid.fit, axis, values)
        else:
            settings[axis] = [float(value) if type(value) is int else value for value in dict.fromkeys(values)]
    unset = [axis for axis in axes if isinstance(axis, str) and axis not in settings]
    return settings | {axis: [grid.covariates.column(axis)] for axis in unset}


def _totals(grid: ReferenceGrid, axes: list[Axis], settings: dict[str, list[Any]]) -> dict[tuple[int, ...], Array]:
    """By position on the axes: the function, the offset and a count, summed over the settings that are averaged."""
    fit, targets = grid.fit, tuple(axis for axis in axes if isinstance(axis, int))
    derived = [v for v in grid.sizes if v not in targets and grid.allowed[v].all() and _is_derived(grid, v)]
    _check_separate(grid, derived)
    cells = list(product(*(range(grid.sizes[v]) for v in reversed(targets))))
    totals: dict[tuple[int, ...], Array] = {}
    for choice in product(*(range(len(values)) for values in settings.values())):
        chosen = dict(zip(settings, choice, strict=True))
        grid.covariates = grid.covariates.moved({name: settings[name][i] for name, i in chosen.items()})
        for v in derived:
            value = as_factor(grid.covariates.value(fit.design.variables[v].node))
            grid.allowed[v] = _level_mask(fit, v, value.lookup(np.array(value.labels, object), None).tolist())
        rows = np.column_stack([grid.functions(targets), np.full((len(cells), 2), [grid.covariates.offset, 1])])
        for cell in np.flatnonzero(grid.cells(targets)):
            place = chosen | dict(zip(reversed(targets), cells[cell], strict=True))
            key = tuple(place[axis] for axis in axes)
            totals[key] = totals.get(key, 0) + rows[cell]
    return totals


def _notes(grid: ReferenceGrid, axes: list[Axis], settings: dict[str, list[Any]]) -> tuple[str, ...]:
    averaged = [_name(grid.fit, v) for v in grid.sizes if v not in axes and grid.allowed[v].sum() > 1]
    averaged += [name for name, values in settings.items() if name not in axes and len(values) > 1]
    notes = [f"Results are averaged over the levels of: {', '.join(averaged)}"] if averaged else []
    if not isinstance(parse_expression(grid.fit.response_text), Name):
        notes.append(f"Results are given on the scale of {grid.fit.response_text}.")
    return tuple(notes)


def _is_conversion(fit: Fit, v: int) -> bool:
    """Whether the factor is a column's own levels, as g and factor(cyl) are and cut(x, 3) is not."""
    node = fit.design.variables[v].node
    return isinstance(node, Name) or (isinstance(node, Call) and node.function in CONVERSIONS)


def _own_column(fit: Fit, v: int) -> str | None:
    node = fit.design.variables[v].node
    columns = fit.rows.source.header.used_by(node)
    return columns[0] if len(columns) == 1 and _is_conversion(fit, v) else None


def _name(fit: Fit, axis: Axis) -> str:
    return axis if isinstance(axis, str) else _own_column(fit, axis) or fit.design.variables[axis].node.label


def _is_derived(grid: ReferenceGrid, v: int) -> bool:
    """Whether the factor is a function of covariates, and so takes its level from their values."""
    header = grid.fit.rows.source.header
    columns = header.used_by(grid.fit.design.variables[v].node)
    return not _is_conversion(grid.fit, v) and all(name in grid.covariates.grid_totals.sums for name in columns)


def _check_separate(grid: ReferenceGrid, derived: list[int]) -> None:
    """A column cannot both range over a factor's levels and be held at one value, or range twice."""
    variables = grid.fit.design.variables
    columns = [set(grid.fit.rows.source.header.used_by(variable.node)) for variable in variables]
    for v in set(grid.sizes) - set(derived):
        if others := [variables[u].node.label for u, own in enumerate(columns) if u != v and own & columns[v]]:
            raise LinfitError(
                f"{variables[v].node.label!r} and {others[0]!r} come from the same column, so they cannot be set "
                "separately. Make each a column of its own."
            )


def _axes(grid: ReferenceGrid, given: Names) -> list[Axis]:
    fit, variables = grid.fit, grid.fit.design.variables
    factors = {_name(fit, v): v for v in grid.sizes} | {variables[v].node.label: v for v in grid.sizes}
    nodes = [*fit.design.formula.variables, *fit.design.formula.offsets]
    columns = fit.rows.source.header.used_by(*nodes)
    if isinstance(given, str):
        given = (
            [given]
            if given in factors or given in columns
            else [p.strip() for p in re.split(r"[:*+]", given.lstrip("~ "))]
        )
    if not isinstance(given, list | tuple):
        raise LinfitError(f"factors must be given by name, as one name or a list, not {given!r}")
    axes: list[Axis] = []
    for name in map(str, given):
        if name not in factors and name not in columns:
            raise LinfitError(f"{name!r} is not a predictor in the model. {nearest(name, [*factors, *columns])}")
        if name not in factors and any(
            name in variables[v].node.names and not _is_derived(grid, v) for v in grid.sizes
        ):
            raise LinfitError(f"{name!r} is only part of a factor in the model. Choose from {listed(list(factors))}.")
        axes.append(factors.get(name, name))
    return list(dict.fromkeys(axes))


def _level_mask(fit: Fit, v: int, values: list[Any]) -> Array:
    variable, wanted = fit.design.variables[v], [label(value) for value in values]
    if unknown := [name for name in wanted if name not in variable.levels]:
        raise LinfitError(
            f"{variable.node.label!r} has no level {listed(unknown)}. Its levels are {listed(variable.levels)}."
        )
    return np.isin(variable.levels, wanted)
