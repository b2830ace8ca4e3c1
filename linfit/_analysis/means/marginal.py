"""Estimated marginal means, and marginal trends."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from linfit._analysis.means.covariates import Covariates, united
from linfit._analysis.means.functions import PRODUCT_ROUNDING, scaled, stacked
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.notes import held_note, interaction_note, nesting_note
from linfit._analysis.means.points import in_data_units
from linfit._analysis.means.predictors import (
    Axis,
    Names,
    Predictors,
    has_order,
    is_self_ordered,
    level_finder,
    level_named,
)
from linfit._data.columns import read_series
from linfit._data.values import Factor, Numbers, Value, as_factor, missing_rows
from linfit._errors import LinfitError, check_choice, nearest
from linfit._fit import Fit
from linfit._formula.groupings import group_label
from linfit._inference.cells import check_cells
from linfit._inference.estimates import Estimates, infer
from linfit._linalg.arrays import Array, Matrix
from linfit._linalg.tallies import cell_codes

Weights = Literal["equal", "proportional"]


class Margin(NamedTuple):
    """One level of a table's index."""

    name: str
    labels: Sequence[Any]  # A factor's levels as text, or a covariate's values.
    by_value: dict[Any, str] | None  # For a factor, the labels of the levels that are not text in the data.
    places: Array  # Each row's place in `labels`.
    ordered: bool = True  # Whether the order of the labels means something, as a trend needs.

    def take(self, rows: Array) -> Margin:
        return self._replace(places=self.places[rows])


def index_of(margins: Sequence[Margin]) -> "pd.Index[Any]":
    columns = [[margin.labels[place] for place in margin.places.tolist()] for margin in margins]
    names = [margin.name for margin in margins]
    return pd.MultiIndex.from_arrays(columns, names=names) if len(names) > 1 else pd.Index(columns[0], name=names[0])


@dataclass(frozen=True, eq=False)
class MarginalMeans:
    """Means as functions of the working coefficients. The last `by` margins split them into families."""

    fit: Fit
    functions: Matrix
    amplification: Array  # Of the rounding in each working column.
    offsets: Array
    margins: list[Margin]
    by: int
    notes: tuple[str, ...]

    def estimates(self) -> Estimates:
        """Without the offsets."""
        return infer(self.fit, self.functions, scaled(abs(self.functions), PRODUCT_ROUNDING * self.amplification))

    def families(self) -> list[Array]:
        """The rows of each."""
        if not self.by:
            return [np.arange(len(self.offsets))]
        places = np.array([margin.places for margin in self.margins[-self.by :]])
        return np.split(np.arange(len(self.offsets)), np.flatnonzero(np.diff(places).any(axis=0)) + 1)


class MeansRequest:
    """The user's factors, `by` and `at`, as a grid, the axes of the table, and the values of covariates."""

    def __init__(
        self,
        fit: Fit,
        factors: Names,
        by: Names | None,
        at: Mapping[str, Any] | None,
        weights: Weights,
        grid: ReferenceGrid | None = None,
    ) -> None:
        check_choice("weights", weights, ("equal", "proportional"))
        if at is not None and not isinstance(at, Mapping):
            raise LinfitError("at must be a dict from the names of variables to their values")
        grid = grid or ReferenceGrid.of(fit, weights == "proportional")
        predictors = Predictors(grid)
        predictors.check_separate()
        primary, groups = predictors.specification(factors)
        primary = list(dict.fromkeys(map(predictors.indicated_axis, primary)))
        groups = list(dict.fromkeys(map(predictors.indicated_axis, groups + predictors.axes(by))))
        overall = isinstance(factors, str) and not primary and not groups
        if not (primary := [axis for axis in primary if axis not in groups]) and not overall:
            raise LinfitError("emmeans needs at least one factor that is not also in by")
        # A nested factor's levels have no meaning apart from their parents'.
        parents = grid.with_parents(axis for axis in groups + primary if isinstance(axis, int))
        self.axes, self.by = [*primary, *(v for v in parents if v not in primary + groups), *groups], len(groups)
        self.targets = tuple(axis for axis in self.axes if isinstance(axis, int))

        self.values: dict[str, list[Any]] = {}
        self.arranged: set[Axis] = set()  # What `at` gives in an order, as a list does and a set does not.
        levels = {}
        for name, given in (at or {}).items():
            axis = predictors.indicated_axis(predictors.axis(str(name)))
            values = list(given) if pd.api.types.is_list_like(given) else [given]
            if not isinstance(given, set | frozenset):
                self.arranged.add(axis)
            if not values:
                raise LinfitError(f"at gives no value for {name!r}")
            if not all(map(pd.api.types.is_scalar if isinstance(axis, str) else pd.api.types.is_hashable, values)):
                raise LinfitError(f"at must give {name!r} one value, or a flat list of them")
            if isinstance(axis, int):
                levels[axis] = pd.unique(predictors.levels(axis, values))
            elif axis in predictors.indicated:
                self.values[axis] = predictors.indicated_values(axis, values)
            else:
                self.values[axis] = [float(value) if type(value) is int else value for value in dict.fromkeys(values)]
        for axis in self.axes:
            if isinstance(axis, str) and axis not in self.values:
                self.values[axis] = _own_values(predictors, axis)
        self.grid, self.chosen = grid.narrowed(levels), set(levels)
        self.predictors = Predictors(self.grid) if levels else predictors

    def followers(self, columns: Sequence[str]) -> list[int]:
        """The factors made from numbers that take their level from the values given for `columns`.

        One that is asked for keeps all its levels if its column is also a covariate: that shows the jump at a value.
        """
        predictors = self.predictors
        return [
            v
            for v in self.grid.sizes
            if v not in self.chosen
            and not set(predictors.sources[v]).isdisjoint(columns)
            and not (v in self.targets and set(predictors.sources[v]) & set(predictors.covariates))
        ]

    def split(self, covariates: Covariates) -> list[tuple[ReferenceGrid, Array]]:
        """The grids that the points of `covariates` have, each with its points."""
        if not (followers := self.followers(list(covariates.given))):
            return [(self.grid, np.arange(covariates.size))]
        levels = []
        for v in followers:
            node = self.grid.fit.design.variables[v].node
            factor = as_factor(covariates.points(node).value(node))
            if (factor.codes < 0).any():
                raise LinfitError(f"{node.label!r} has no level at some of the values in at=")
            used, codes = np.unique(factor.codes, return_inverse=True)
            levels.append(self.predictors.levels(v, [factor.labels[code] for code in used])[codes])
        distinct, which = np.unique(levels, axis=1, return_inverse=True)
        return [
            (self.grid.narrowed(dict(zip(followers, own[:, None], strict=True))), np.flatnonzero(which.ravel() == i))
            for i, own in enumerate(distinct.T)
        ]

    def notes(self, covariates: Covariates, var: str | None = None) -> tuple[str, ...]:
        grid, predictors, followers = self.grid, self.predictors, self.followers(list(self.values))
        at_means = covariates.held_in_products() if var is None else covariates.held_in_derivatives(var)
        at_means |= united(covariates.held_columns(grid.fit.design.variables[v].node) for v in followers)
        averaged: list[Axis] = [v for v, levels in grid.levels.items() if len(levels) > 1 and v not in followers]
        averaged += [name for name, values in self.values.items() if len(values) > 1]
        nodes = [node for node in grid.fit.design.formula.variables if node.label not in at_means]
        averaged += [grid.indicators[node.key].column for node in nodes if covariates.is_averaged(node)]
        notes = nesting_note(grid)
        if averaged := [
            axis for axis in dict.fromkeys(map(predictors.indicated_axis, averaged)) if axis not in self.axes
        ]:
            notes.append(f"Results are averaged over the levels of: {predictors.names(averaged)}")
        if var is None and (absorbed := grid.fit.design.formula.absorbed):
            names = ", ".join(map(group_label, absorbed))
            notes.append(f"Results are averaged over the absorbed factors, by their weight in the data: {names}")
        single = {name: values[0] for name, values in self.values.items() if len(values) == 1 and name not in self.axes}
        held = {name: value for name, value in at_means.items() if name != var or _is_curved(predictors, var)}
        return (*notes, *held_note(single | held), *interaction_note(predictors, self.axes, self.values, var))


def _is_curved(predictors: Predictors, name: str) -> bool:
    """Whether the slope by a column may depend on its value."""
    design = predictors.grid.fit.design
    nodes = [*design.formula.variables, *design.formula.offsets]
    return any(node.children and name in node.names for node in nodes)


def _own_values(predictors: Predictors, name: str) -> list[Any]:
    """The levels of a factor inside i(), or the values of a covariate that has no more than two."""
    if name in predictors.indicated:
        return predictors.indicated[name].values
    totals, design = predictors.grid.totals, predictors.grid.fit.design
    if name not in totals.sums:
        raise LinfitError(f"{name!r} is not a factor in the model. Give its values, as in at={{{name!r}: [...]}}.")
    if len(landmarks := totals.landmarks[name]) > 2:
        made = [predictors.name(v) for v in predictors.grid.sizes if name in predictors.sources[v]]
        remedy = f"ask for the factor {made[0]!r}" if made else f"fit it as a factor, with factor({name})"
        raise LinfitError(
            f"{name!r} is a covariate with more than two values. "
            f"Choose some, as in at={{{name!r}: [...]}}, or {remedy}."
        )
    return list(in_data_units(landmarks, totals.kinds[name], bool(design.learned.get((name, "zoned")))).tolist())


def given_column(request: MeansRequest, name: str) -> Value:
    """The request's values of a column, as rows of it."""
    values, kind = request.values[name], request.grid.totals.kinds.get(name)
    if kind == "number" and all(isinstance(value, float) for value in values):
        found: Value = Numbers(np.array(values))
    elif kind == "date" and all(isinstance(value, str) for value in values):
        found = read_series(pd.Series(pd.to_datetime(values, errors="coerce", format="ISO8601")), name)
    else:
        found = read_series(pd.Series(values), name)
    given = "text" if isinstance(found, Factor) else found.kind.replace("logical", "number")
    if (kind is not None and given != kind) or missing_rows(found).any():
        raise LinfitError(
            f"at must give {name!r} a {kind or 'value'}, not {values[int(missing_rows(found).argmax())]!r}"
        )
    return found


class _Rows(NamedTuple):
    """Means, each of which is an average over some points."""

    functions: Matrix
    offsets: Array
    counts: Array  # Of the points.
    places: Array  # For each of the table's axes, each mean's place on it.

    @classmethod
    def merged(cls, parts: list[_Rows]) -> _Rows:
        """Average the rows that have the same places, and sort them with the first axis varying fastest."""
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([part.counts for part in parts])
        places = np.concatenate([part.places for part in parts], axis=1)
        distinct, which = np.unique(places[::-1], axis=1, return_inverse=True)
        which = which.ravel()
        totals = np.bincount(which, counts)
        average = scipy.sparse.csr_array((counts / totals[which], (which, np.arange(len(which)))))
        functions, offsets = (
            stacked([part.functions for part in parts]),
            np.concatenate([part.offsets for part in parts]),
        )
        return cls(average @ functions, average @ offsets, totals, distinct[::-1])


def marginal_means(request: MeansRequest, var: str | None = None) -> MarginalMeans:
    """The means or, with `var`, their derivatives by that column."""
    grid = request.grid
    if var is not None:
        _check_var(request.predictors, var)
    for axis in [*request.axes, *request.values, *request.chosen] if var is None else [var]:
        request.predictors.check_not_absorbed(axis)
    # The points are all combinations of the covariates' values. `places` has each point's place among those of each.
    shape = [len(values) for values in request.values.values()]
    check_cells(size := prod(shape))
    places = dict(zip(request.values, np.indices(shape).reshape(len(shape), size), strict=True))
    covariates = Covariates(grid, {name: given_column(request, name).take(own) for name, own in places.items()}, size)
    products, offsets = covariates.products() if var is None else covariates.derivatives(var)
    amplification = covariates.amplification() if var is None else np.ones(products.shape[1])

    if not (parts := list(_parts(request, covariates, places, products, offsets))):
        raise LinfitError("the levels in at= do not occur together, since one factor is nested in another")
    rows = _Rows.merged(parts)
    margins = [_margin(request, axis, own) for axis, own in zip(request.axes, rows.places, strict=False)]
    margins = margins or [Margin("1", ["overall"], {}, rows.places[0])]
    notes = request.notes(covariates, var)
    return MarginalMeans(
        grid.fit, rows.functions, amplification[grid.piece_of_column], rows.offsets, margins, request.by, notes
    )


def _check_var(predictors: Predictors, var: str) -> None:
    sums = predictors.grid.totals.sums
    choices = [name for name in predictors.covariates if name in sums and sums[name].size == 2]
    if var in predictors.indicated:
        raise LinfitError(f"i() takes {var!r} as levels, so it has no slope. Compare its levels with emmeans({var!r}).")
    if var not in choices:
        raise LinfitError(
            f"var must be a column that enters the model as a number, not {var!r}. {nearest(var, choices)}"
        )


def _parts(
    request: MeansRequest, covariates: Covariates, places: dict[str, Array], products: Array, offsets: Array
) -> Iterator[_Rows]:
    """The means for each set of points that have one grid, and the same values on the table's axes."""
    shown = [name for name in places if name in request.axes]
    sizes = [len(request.values[name]) for name in shown]
    on_axes = cell_codes([places[name] for name in shown], sizes, covariates.size)
    for grid, points in request.split(covariates):
        if not len(cells := grid.cells(request.targets)):
            continue
        shares, levels = grid.shares(cells), {v: request.grid.places(cells, v) for v in request.targets}
        points, ones = points[on_axes[points].argsort(kind="stable")], np.ones(len(cells), int)
        for some in np.split(points, np.flatnonzero(np.diff(on_axes[points])) + 1):
            functions = scaled(shares, products[some].mean(axis=0)[request.grid.piece_of_column])
            own = [levels[axis] if isinstance(axis, int) else places[axis][some[0]] * ones for axis in request.axes]
            yield _Rows(functions, offsets[some].mean() * ones, len(some) * ones, np.array(own or [0 * ones]))


def _margin(request: MeansRequest, axis: Axis, places: Array) -> Margin:
    if isinstance(axis, str):
        values, own = request.values[axis], request.predictors.indicated.get(axis)
        if own is None:
            return Margin(axis, values, None, places)
        by_value = level_finder(own.labels, own.values)
        ordered = axis in request.arranged or (values == own.values and (own.declared_order or is_self_ordered(values)))
        return Margin(axis, [level_named(value, by_value) for value in values], by_value, places, ordered)
    variable = request.grid.fit.design.variables[axis]
    levels = request.grid.levels[axis]
    labels, by_value = [variable.levels[j] for j in levels.tolist()], level_finder(variable.levels, variable.values)
    ordered = axis in request.arranged or (has_order(variable) and bool((np.diff(levels) > 0).all()))
    return Margin(request.predictors.name(axis), labels, by_value, places, ordered)
