"""The names by which users know a model's factors and covariates, and their levels."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.indicators import Indicators
from linfit._data.values import label
from linfit._design.design import Variable
from linfit._design.grid_totals import offsets_of
from linfit._errors import LinfitError, listed, nearest
from linfit._formula.labels import terms_named
from linfit._formula.tree import Call, Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.functions.factors import CONVERSIONS

Names = str | Sequence[str]
# A factor, by its position among the variables, or a covariate, by its column's name.
Axis = int | str
# These fix the order of the levels, but not along any scale.
_REARRANGING = ("relevel", "interaction", "addNA")


def level_finder(levels: Sequence[str], values: Sequence[Any]) -> dict[Any, str]:
    """The labels of the levels that the data does not have as text, by their values."""
    return {value: level for level, value in zip(levels, values, strict=False) if not isinstance(value, str)}


def level_named(given: Any, by_value: dict[Any, str]) -> str:
    """The label that the user means by a level's label or value."""
    if isinstance(given, str):
        return given
    return by_value[given] if pd.api.types.is_hashable(given) and given in by_value else label(given)


def is_conversion(variable: Variable) -> bool:
    """Whether a factor is a column's own levels, as g and factor(cyl) are, and cut(x, 3) and factor(x > 0) are not."""
    node = variable.node
    while isinstance(node, Call) and node.function in CONVERSIONS:
        node = node.children[0]
    return isinstance(node, Name)


def has_order(variable: Variable) -> bool:
    """Whether a trend can be taken over a factor's levels. Text that was only sorted has no order of its own."""
    node = variable.node
    while isinstance(node, Call) and node.function in CONVERSIONS:
        if node.function in ("factor", "ordered", "C") and "levels" in node.keywords:
            return True
        if node.function in _REARRANGING:
            return False
        node = node.children[0]
    return variable.declared_order or is_self_ordered(variable.values)


def is_self_ordered(values: Sequence[Any]) -> bool:
    """Whether sorting these levels put them in their own order: they are not text, or are ascending numerals."""
    if not any(isinstance(value, str) for value in values):
        return list(values) == sorted(values)
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(float)
    return bool((np.diff(numbers) > 0).all())


class Predictors:
    def __init__(self, grid: ReferenceGrid) -> None:
        design, header = grid.fit.design, grid.fit.rows.source.header
        self.grid, self.variables = grid, design.variables
        self.sources = [header.used_by(variable.node) for variable in design.variables]
        self.columns = header.used_by(*design.formula.variables, *offsets_of(design))
        # The columns that enter as numbers, and not only through a factor.
        numeric = [variable.node for variable in design.variables if not variable.levels]
        self.covariates = header.used_by(*numeric, *offsets_of(design))

    def name(self, axis: Axis) -> str:
        if isinstance(axis, str):
            return axis
        node, columns = self.variables[axis].node, self.sources[axis]
        # factor(round(x)) also goes by its column's name, if nothing else uses that.
        alone = getattr(node, "function", "") in CONVERSIONS and self.sources.count(columns) == 1
        own = is_conversion(self.variables[axis]) or (alone and set(columns).isdisjoint(self.covariates))
        return columns[0] if own and len(columns) == 1 else node.label

    def names(self, axes: Iterable[Axis]) -> str:
        return ", ".join(map(self.name, axes))

    @cached_property
    def factors(self) -> dict[str, int]:
        nodes = {v: self.variables[v].node for v in self.grid.sizes}
        return {self.name(v): v for v in nodes} | {node.label: v for v, node in nodes.items()}

    @cached_property
    def indicated(self) -> dict[str, Indicators]:
        """By column, the factors inside i(). Such an axis is the column, and its values are the levels."""
        return {own.column: own for own in self.grid.indicators.values()}

    def indicated_axis(self, axis: Axis) -> Axis:
        """In g + i(g, x), the factor g must take its level from the column, as the i() does."""
        if isinstance(axis, int) and is_conversion(self.variables[axis]) and self.name(axis) in self.indicated:
            return self.name(axis)
        return axis

    def is_derived(self, v: int) -> bool:
        """Whether the factor is made from numbers, and so has a level at any values of them."""
        sums = self.grid.totals.sums
        return not is_conversion(self.variables[v]) and all(name in sums for name in self.sources[v])

    def check_separate(self) -> None:
        """A column cannot both range over a factor's levels and be held at one value, or range twice."""
        design = self.grid.fit.design
        nodes = [*design.formula.variables, *offsets_of(design)]
        for v in self.grid.sizes:
            sharing = [u for u, node in enumerate(nodes) if u != v and set(node.names) & set(self.sources[v])]
            others = [nodes[u] for u in sharing if not self._moves_with(v, u, nodes[u])]
            if others and not self.is_derived(v):
                raise LinfitError(
                    f"{nodes[v].label!r} and {others[0].label!r} come from the same column, so they cannot be set "
                    "separately. Make each a column of its own."
                )

    def _moves_with(self, v: int, u: int, node: Node) -> bool:
        """Whether the variable u is an i() of the factor v's column, whose levels count equally in both."""
        grid, own = self.grid, self.grid.indicators.get(node.key)
        if own is None or own.column != self.indicated_axis(v) or len(own.values) != len(grid.levels[v]):
            return False
        nesting = grid.parents[v] or any(v in parents for parents in grid.parents.values())
        crossed = any(u in term and v in term for term in grid.fit.design.formula.terms)
        return not (nesting or crossed or grid.proportional)

    def check_not_absorbed(self, axis: Axis) -> None:
        """The working columns lack an absorbed factor's own effects, though its other terms may be among them."""
        absorbed = {name for term in self.grid.fit.design.formula.absorbed for node in term for name in node.names}
        for name in absorbed.intersection([axis] if isinstance(axis, str) else self.sources[axis]):
            raise LinfitError(
                f"{name!r} is absorbed, so its own effects are not estimated with errors. Put it before the | instead."
            )

    def specification(self, given: Names) -> tuple[list[Axis], list[Axis]]:
        """The axes before and after any `|`, in a name, a list of names, or text such as "~ a*b | c"."""
        if not isinstance(given, str):
            if not isinstance(given, list | tuple):
                raise LinfitError(f"factors must be given by name, as one name or a list, not {given!r}")
            return list(dict.fromkeys(self.axis(str(name)) for name in given)), []
        if given in self.factors or given in self.columns:
            return [self.axis(given)], []
        *left, right = _split(given, "~")
        if any(left):
            raise LinfitError(f"{given!r} has a left side. Use emmeans({right!r}), and then .pairs() or .contrast().")
        sides = _split(right, "|")
        if len(sides) > 2:
            raise LinfitError(f"{given!r} has more than one '|'. Join the factors after it with '*'.")
        before, after = ([name for name in _split(side, ":*+") if name != "1"] for side in [*sides, "1"][:2])
        return self.specification(before)[0], self.specification(after)[0]

    def axes(self, given: Names | None) -> list[Axis]:
        before, after = self.specification([] if given is None else given)
        return list(dict.fromkeys(before + after))

    def axis(self, name: str) -> Axis:
        if name not in self.factors and name not in self.columns:
            factors = [self.variables[v].node for v in self.grid.sizes]
            known = {own: Name.of(own) for own in self.columns} | {node.label: node for node in factors}
            if not (found := terms_named(name, [(node,) for node in known.values()])):
                raise LinfitError(f"{name!r} is not a predictor in the model. {nearest(name, known)}")
            name = list(known)[found[-1]]
        if name in self.factors:
            return self.factors[name]
        if any(name in self.sources[v] and not self.is_derived(v) for v in self.grid.sizes):
            choices = listed(list(self.factors))
            raise LinfitError(f"{name!r} is only part of a factor in the model. Choose from {choices}.")
        return name

    def levels(self, v: int, given: Iterable[Any]) -> Array:
        """The positions of some levels, in the order given."""
        variable = self.variables[v]
        known = {variable.levels[j]: j for j in self.grid.levels[v].tolist()}
        return _positions(variable.node.label, known, level_finder(variable.levels, variable.values), given)

    def indicated_values(self, name: str, given: Iterable[Any]) -> list[Any]:
        """Some levels of a factor inside i(), as the data has them, in the order given."""
        own = self.indicated[name]
        known = {level: j for j, level in enumerate(own.labels)}
        return [own.values[j] for j in pd.unique(_positions(name, known, level_finder(own.labels, own.values), given))]


def _positions(factor: str, known: dict[str, int], by_value: dict[Any, str], given: Iterable[Any]) -> Array:
    wanted = [level_named(value, by_value) for value in given]
    if unknown := [name for name in wanted if name not in known]:
        raise LinfitError(f"{factor!r} has no level {listed(unknown)}. Its levels are {listed(list(known))}.")
    return np.array([known[name] for name in wanted], np.intp)


def _split(text: str, separators: str) -> list[str]:
    """At the separators that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"`[^`]*`|\"[^\"]*\"|'[^']*'|.", text, re.DOTALL):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if not depth and token in tuple(separators):
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]
