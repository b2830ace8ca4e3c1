"""The values at which covariates are held, and the numeric part of the working columns there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.points import Points, column_of, in_data_units
from linfit._data.values import Value
from linfit._design.grid_totals import OFFSET, offsets_of
from linfit._design.layout import Number
from linfit._design.survey import NumbersSeen
from linfit._errors import LinfitError
from linfit._formula.tree import Call, Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.functions.factors import CONVERSIONS

# A held value under this share of its variable's range is the rounding of a mean, and so is zero.
_NOISE = 1e-13

# For a table's notes: what is held at its mean, and that mean, or None if it has several columns.
Held = dict[str, Any]


def takes_levels(node: Node, name: str) -> bool:
    """Whether the expression takes the column's values as levels, as factor(x) and i(x, z) do."""
    calls = [part for part in node.walk() if isinstance(part, Call) and part.function in CONVERSIONS]
    arguments = [child for call in calls for child in _factor_arguments(call)]
    return any(isinstance(argument, Name) and argument.name == name for argument in arguments)


def _factor_arguments(call: Call) -> Sequence[Node | None]:
    if call.function == "interaction":
        return call.children
    return [call.argument("f" if call.function == "i" else "x", 0)]


class Covariates:
    """`size` points. A column that is not `given` is at its mean, over the rows that count, at all of them."""

    def __init__(self, grid: ReferenceGrid, given: Mapping[str, Value] | None = None, size: int = 1) -> None:
        self.grid, self.design, self.given, self.size = grid, grid.fit.design, given or {}, size
        self._header = grid.fit.rows.source.header
        self._numbers: dict[str, Array] = {}

    def columns_of(self, node: Node) -> list[str]:
        return [name for name in node.names if name in self._header]

    def _means(self, name: str) -> Array:
        """Of each of the data's columns that have this name: one, unless it is a matrix."""
        if (sums := self.grid.totals.sums.get(name)) is None:
            raise LinfitError(f"{name!r} is not numeric, so it has no mean to hold it at. Give its value in at=.")
        return np.asarray(sums[:-1] / sums[-1])

    def _own_means(self, node: Node) -> Array:
        """Of the columns of a number that is made from a factor."""
        return self.grid.totals.made[node.key] / self.grid.fit.nobs

    def _column(self, name: str) -> Value:
        if name in self.given:
            return self.given[name]
        means = self._means(name)
        values = means.repeat(self.size) if len(means) == 1 else self._at_all(means)
        return column_of(self.design, name, values, self.grid.totals.kinds[name])

    def _at_all(self, values: Array) -> Array:
        return values[:, None].repeat(self.size, axis=1)

    def points(self, node: Node) -> Points:
        for name in self.columns_of(node) if node.key in self.grid.totals.made else ():
            if name not in self.given and takes_levels(node, name):
                raise LinfitError(f"{node.label!r} takes {name!r} as levels, which have no mean. Give one in at=.")
        return Points(self.design, {name: self._column(name) for name in self.columns_of(node)}, self.size)

    def is_made_from_levels(self, node: Node) -> bool:
        """A factor has no mean, so a number that is made from one is held at its own."""
        return node.key in self.grid.totals.made and self.given.keys().isdisjoint(node.names)

    def is_averaged(self, node: Node) -> bool:
        """Whether this is an i() whose levels count equally, as those of a factor do."""
        own = self.grid.indicators.get(node.key)
        return own is not None and own.column not in self.given and not self.grid.proportional

    def is_held(self, node: Node) -> bool:
        """Whether a number that is made from a factor stays at its own mean. Beside g, i(g, x) follows g's levels."""
        if not self.is_made_from_levels(node):
            return False
        own = self.grid.indicators.get(node.key)
        factors = (self.design.variables[v].node for v in self.grid.sizes)
        follows = own is not None and self.is_averaged(node) and any(own.column in other.names for other in factors)
        return not follows

    def _over_levels(self, node: Node, evaluate: Callable[[Points], Array]) -> Array:
        """A value or a slope of an i(), averaged over its levels.

        With three levels, i(f, x, ref=1) is (0, 0), (x, 0) and (0, x). So each column has the average x/3.
        """
        own = self.grid.indicators[node.key]
        columns = {name: self._column(name) for name in self.columns_of(node) if name != own.column}
        at_one_level = evaluate(Points(self.design, columns | {own.column: own.first_coded(self.size)}, self.size))
        return np.outer(own.shares, at_one_level[0])

    def numbers(self, node: Node) -> Array:
        """An array of (the variable's columns, the points)."""
        if node.key not in self._numbers:
            if self.is_held(node):
                found = self._at_all(self._own_means(node))
            elif self.is_averaged(node):
                found = self._over_levels(node, lambda points: points.numbers(node))
            else:
                found = self.points(node).numbers(node)
            self._numbers[node.key] = self._without_noise(_finite(found, node, "value"), node)
        return self._numbers[node.key]

    def _without_noise(self, values: Array, node: Node) -> Array:
        """scale(x) is zero at the mean of x. Its rounding error would otherwise be estimated, and tested."""
        seen = self.grid.fit.survey.variables.get(node.label)
        if not isinstance(seen, NumbersSeen) or self.given.keys() >= set(self.columns_of(node)):
            return values
        return np.where(np.abs(values) <= _NOISE * np.subtract(seen.high, seen.low)[:, None], 0.0, values)

    @cached_property
    def numeric_parts(self) -> list[list[Number]]:
        """Of each of the layout's pieces."""
        factors = self.grid.sizes
        return [[own for own in piece.numbers if own.variable not in factors] for piece in self.design.layout.pieces]

    def shifted(self, number: Number) -> Array:
        """One column of a variable, measured as the working columns measure it."""
        variable = self.design.variables[number.variable]
        values: Array = self.numbers(variable.node)[number.column]
        return values - variable.shift[number.column] if number.shifted else values

    def products(self) -> tuple[Array, Array]:
        """The numeric part of each of the layout's pieces, as an array of (points, pieces); and the offsets."""
        products = np.ones((self.size, len(self.design.layout.pieces)))
        for i, numbers in enumerate(self.numeric_parts):
            for number in numbers:
                products[:, i] *= self.shifted(number)
        offsets = sum((self.numbers(node)[0] for node in offsets_of(self.design)), np.zeros(self.size))
        if not isinstance(self.design.spec.offset, Node | None):
            offsets = offsets + self._means(OFFSET)
        return products, offsets

    def amplification(self) -> Array:
        """For each piece, its rounding as a multiple of the usual. A mean of timestamps has lost digits to its size."""
        found = np.ones(len(self.design.layout.pieces))
        for i, numbers in enumerate(self.numeric_parts):
            for number in numbers:
                variable = self.design.variables[number.variable]
                if number.shifted and self.given.keys().isdisjoint(variable.node.names):
                    found[i] += abs(variable.shift[number.column]) / (abs(self.shifted(number)[0]) or np.inf)
        return found

    def _moving(self, name: str) -> list[int]:
        """The numeric variables that use a column."""
        return [v for v, own in enumerate(self.design.variables) if not own.levels and name in own.node.names]

    def derivatives(self, name: str) -> tuple[Array, Array]:
        """Of `products`, by one column of the data."""
        variables, landmarks = self.design.variables, self.grid.totals.landmarks[name]

        def derivative(node: Node) -> Array:
            def at(points: Points) -> Array:
                return points.derivative(node, name, landmarks)

            return _finite(
                self._over_levels(node, at) if self.is_averaged(node) else at(self.points(node)), node, "slope"
            )

        slopes = {v: derivative(variables[v].node) for v in self._moving(name)}
        products = np.zeros((self.size, len(self.design.layout.pieces)))
        for i, numbers in enumerate(self.numeric_parts):
            for number in numbers:  # The product rule.
                if number.variable in slopes:
                    others = np.prod([self.shifted(other) for other in numbers if other != number], axis=0)
                    products[:, i] += slopes[number.variable][number.column] * others
        offsets = (derivative(node)[0] for node in offsets_of(self.design) if name in node.names)
        return products, sum(offsets, np.zeros(self.size))

    def held_columns(self, node: Node) -> Held:
        """The columns that are at their means when an expression is evaluated, or its slope is."""
        averaged = self.grid.indicators[node.key].column if self.is_averaged(node) else None
        held: Held = {}
        for name in self.columns_of(node):
            if name not in self.given and name != averaged:
                mean, *more = self._means(name).tolist()
                zoned = bool(self.design.learned.get((name, "zoned")))
                held[name] = None if more else in_data_units(mean, self.grid.totals.kinds[name], zoned)
        return held

    def held_in(self, node: Node) -> Held:
        """What is at its mean in `numbers`."""
        if not self.is_held(node):
            return self.held_columns(node)
        mean, *more = self._own_means(node).tolist()
        return {node.label: None if more else mean}

    def held_in_products(self) -> Held:
        used = [number.variable for numbers in self.numeric_parts for number in numbers]
        nodes = [*(self.design.variables[v].node for v in dict.fromkeys(used)), *offsets_of(self.design)]
        offset = {} if isinstance(self.design.spec.offset, Node | None) else {"offset": self._means(OFFSET)[0]}
        return united(map(self.held_in, nodes)) | offset

    def held_in_derivatives(self, name: str) -> Held:
        """The columns of what moves with `name`, and whatever that is multiplied by."""
        moving, nodes = self._moving(name), self.design.formula.variables
        products = [[number.variable for number in numbers] for numbers in self.numeric_parts]
        others = [u for own in products for v in own if v in moving for u in own if u != v]
        offsets = [node for node in offsets_of(self.design) if name in node.names]
        return (
            united(self.held_columns(nodes[v]) for v in moving)
            | united(self.held_in(nodes[u]) for u in dict.fromkeys(others))
            | united(map(self.held_columns, offsets))
        )


def united(parts: Iterable[Held]) -> Held:
    return {name: value for part in parts for name, value in part.items()}


def _finite(values: Array, node: Node, what: str) -> Array:
    if not np.isfinite(values).all():
        raise LinfitError(f"{node.label!r} has no finite {what} at the covariates' means, or at the values in at=")
    return values
