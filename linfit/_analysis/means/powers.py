"""Numeric variables as polynomials about the covariates' means, so that t + I(t^2) has a slope at the mean of t.

With u = t - 2005, the variable t is 2005 + u, and I(t^2) is 2005² + 4010·u + u². Their leading monomials are u and u².
The slope that belongs to t is the model's coefficient of u, which is β₁ + 4010·β₂ and does not depend on the origin.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from linfit._analysis.means.covariates import Covariates, Held
from linfit._analysis.means.points import as_constant
from linfit._data.values import Numbers
from linfit._design.layout import Number
from linfit._errors import LinfitError
from linfit._formula.tree import Call, Chain, Group, Node, Unary
from linfit._linalg.arrays import Array

# The keys of some expressions, sorted, with one repeated for each power. Each stands for its distance from its mean.
Monomial = tuple[str, ...]
Polynomial = dict[Monomial, float]
# One column of a numeric variable: the variable, and the column.
Column = tuple[int, int]
_ONE: Polynomial = {(): 1.0}
_TWO: Polynomial = {(): 2.0}
_HIGHEST_POWER = 16
_POWERS = {"np.power", "numpy.power", "np.square", "numpy.square"}


def divides(first: Monomial, second: Monomial) -> bool:
    return len(first) <= len(second) and set(first) <= set(second) and Counter(first) <= Counter(second)


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    product: Polynomial = defaultdict(float)
    for left, a in first.items():
        for right, b in second.items():
            product[tuple(sorted(left + right))] += a * b
    return dict(product)


def _leading(polynomial: Polynomial) -> Monomial:
    return max(polynomial, key=len)


class _NoPolynomial(Exception):
    pass


class Slope(NamedTuple):
    coefficients: Array  # For each of the layout's pieces, its coefficient of one monomial.
    held: Held  # What those depend on.


class Powers:
    def __init__(self, covariates: Covariates) -> None:
        self.covariates, self.design = covariates, covariates.design
        self._expansions: dict[Column, Polynomial] = {}
        self._slopes: dict[tuple[Column, ...], Slope] = {}
        self._pieces = covariates.numeric_parts
        self.of_pieces = [self.leading(number[:2] for number in numbers) for numbers in self._pieces]

    def leading(self, columns: Iterable[Column]) -> Monomial:
        """Of the product of some columns."""
        return tuple(sorted(key for column in columns for key in _leading(self._expansion(column))))

    def slope(self, columns: tuple[Column, ...]) -> Slope:
        """For the leading monomial of the product of `columns`."""
        if columns in self._slopes:
            return self._slopes[columns]
        wanted, found, held = self.leading(columns), np.zeros(len(self._pieces)), Held()
        for i, (numbers, leading) in enumerate(zip(self._pieces, self.of_pieces, strict=True)):
            if leading == wanted:
                # Another variable with the same monomial, as I(2*x) is to x, is aliased with it and no part of it.
                if tuple(number[:2] for number in numbers) == columns:
                    found[i] = reduce(_times, map(self._expansion, columns), _ONE)[wanted]
            elif divides(wanted, leading):
                product = _ONE
                for number in numbers:
                    polynomial, own = self._about_mean(number, wanted, numbers)
                    product = _times(product, polynomial)
                    held |= own
                found[i] = product.get(wanted, 0.0)
        return self._slopes.setdefault(columns, Slope(found, held))

    def _about_mean(self, number: Number, wanted: Monomial, product: list[Number]) -> tuple[Polynomial, Held]:
        """With its constant, if the rest of the product can supply all that is wanted; and what is held for it."""
        expansion, node = self._expansion(number[:2]), self.design.variables[number.variable].node
        if divides(wanted, self.leading(other[:2] for other in product if other != number)):
            return expansion | {(): float(self.covariates.shifted(number)[0])}, self.covariates.held_in(node)
        # A power's slope depends on where its columns are held.
        return expansion, self.covariates.held_columns(node) if len(expansion) > 1 else {}

    def _expansion(self, column: Column) -> Polynomial:
        """Without its constant."""
        if column not in self._expansions:
            variable = self.design.variables[column[0]]
            node = _bare(variable.node)
            found: Polynomial = {(node.key if len(variable.names) == 1 else f"{node.key}[{column[1]}]",): 1.0}
            if (
                len(variable.names) == 1
                and _is_arithmetic(node)
                and not self.covariates.is_made_from_levels(variable.node)
            ):
                with suppress(_NoPolynomial, LinfitError):
                    found = {monomial: value for monomial, value in self._expand(node).items() if monomial} or found
            self._expansions[column] = found
        return self._expansions[column]

    def _expand(self, node: Node) -> Polynomial:
        node = _bare(node)
        if _is_arithmetic(node) and (found := self._arithmetic(node)) is not None:
            return found
        value = self.covariates.points(node).value(node)
        if (constant := as_constant(value)) is not None:
            return {(): constant}
        # A product with a condition, such as x * (x > 5), is a broken line and no power of x.
        if not isinstance(value, Numbers) or value.kind == "logical" or not np.isfinite(value.values).all():
            raise _NoPolynomial
        return {(): float(value.values.flat[0]), (node.key,): 1.0}

    def _arithmetic(self, node: Node) -> Polynomial | None:
        """None if the result has no one leading monomial, as x + z and 1 / x have not."""
        first, *others = map(self._expand, node.children)
        if isinstance(node, Unary):
            return _times(first, {(): -1.0 if node.operator == "-" else 1.0})
        operators = node.operators if isinstance(node, Chain) else "^"
        for operator, other in zip(operators, others or [_TWO], strict=True):
            constant = other[()] if list(other) == [()] else None
            if operator in "+-":
                sign = 1 if operator == "+" else -1
                first = first | {key: first.get(key, 0.0) + sign * value for key, value in other.items()}
            elif operator == "*":
                first = _times(first, other)
            elif operator == "/" and constant:
                first = _times(first, {(): 1 / constant})
            elif operator == "^" and constant in range(1, _HIGHEST_POWER + 1):
                first = reduce(_times, [first] * int(constant or 0))
            else:
                return None
        leading = _leading(first)
        return (
            first if all(divides(monomial, leading) for monomial in first) and (first[leading] or not leading) else None
        )


def _bare(node: Node) -> Node:
    """Without brackets and I()."""
    while isinstance(node, Group) or (isinstance(node, Call) and node.function == "I"):
        node = node.children[0]
    return node


def _is_arithmetic(node: Node) -> bool:
    if isinstance(node, Chain):
        return set(node.operators) <= set("+-*/^")
    return (isinstance(node, Unary) and node.operator in "+-") or (isinstance(node, Call) and node.function in _POWERS)
