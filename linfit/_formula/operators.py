"""The algebra of a formula's right side: + - : * / ^ %in% on lists of terms."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import NamedTuple

from linfit._errors import FormulaError
from linfit._formula.tree import Chain, Dot, Group, Literal, Node, Unary

MAX_TERMS = 10_000
# Crossing may repeat the same few terms very often, so the work has a bound as well as the result.
_MAX_PRODUCTS = 3_000_000

# An ordered set of terms. Bit i of a term says whether it holds variable i.
Terms = dict[int, None]


class LostPower(NamedTuple):
    """A variable that is crossed with itself, as in x^2 or x:x. That leaves it as it is, which numbers seldom mean."""

    variable: Node
    written: str
    meant: str  # The same power, as arithmetic.

    @property
    def warning(self) -> str:
        return (
            f"{self.written} holds no power of {self.variable.label}: in a formula, a variable that is crossed with "
            f"itself stays as it is. For the power, write I({self.meant})."
        )


class Expansion:
    """Expands one right side, and notes its variables in order of first appearance."""

    def __init__(self, dot: Callable[[], list[Node]]) -> None:
        self.dot = dot
        self.variables: list[Node] = []
        self.intercept = True
        self.lost_powers: list[LostPower] = []
        self._bits: dict[str, int] = {}
        self._products = 0

    def bit(self, node: Node) -> int:
        if node.key not in self._bits:
            if len(self.variables) > 2 * MAX_TERMS:
                raise _too_many(node)
            self._bits[node.key] = 1 << len(self.variables)
            self.variables.append(node)
        return self._bits[node.key]

    def terms(self, node: Node, adding: bool = True) -> Terms:
        """The terms of `node`. `adding` is False under an odd number of minus signs."""
        match node:
            case Literal(value=0 | 1):
                self.intercept = adding == bool(node.value)
                return {}
            case Literal():
                raise node.error(f"{node.label} is not a term", "Arithmetic goes inside I(), as in I(2 * x).")
            case Dot():
                found = self._united({}, [self.terms(part, adding) for part in self.dot()])
            case Group() | Unary(operator="+"):
                return self.terms(node.children[0], adding)
            case Unary(operator="-"):
                self.terms(node.children[0], not adding)
                return {}
            case Chain(operators=("^",)):
                return self._power(node, adding)
            case Chain() if set(node.operators) <= {"+", "-", ":", "*", "/", "%in%"}:
                found = self.terms(node.children[0], adding)
                for operator, child in zip(node.operators, node.children[1:], strict=True):
                    right = self.terms(child, adding != (operator == "-"))
                    found = self._combined(node, operator, found, right)
                    if len(found) > MAX_TERMS:
                        break
            case Chain() if "|" in node.operators:
                raise node.error(
                    "random effects are not fitted",
                    "For a designed experiment, use lf.aov with Error(). For an effect of each level, absorb the "
                    "factor, as in 'y ~ x | firm'. A logical or goes inside I().",
                )
            case _:
                return {self.bit(node): None}
        if len(found) > MAX_TERMS:
            raise _too_many(node)
        return found

    def _combined(self, node: Node, operator: str, left: Terms, right: Terms) -> Terms:
        if operator == "+":
            return self._united(left, [right])
        if operator == "-":
            for term in right:
                left.pop(term, None)
            return left
        repeats = operator in (":", "*") and len(right) == 1 and any(term & min(right) for term in left)
        if repeats and (variable := self._lone_variable(node, right)):
            self.lost_powers.append(LostPower(variable, node.label, f"{variable.label}^2"))
        if operator == ":":
            return self._crossed(node, left, right)
        if not left:  # As in R, nothing is crossed with or nested in no terms.
            return left
        if operator == "*":
            return self._united(left, [right, self._crossed(node, left, right)])
        if operator == "/":
            return self._united(left, [self._crossed(node, {reduce(or_, left, 0): None}, right)])
        return self._crossed(node, left, {reduce(or_, right, 0): None})

    def _lone_variable(self, node: Node, terms: Terms) -> Node | None:
        """The variable that is all of `terms`, if `node` spells it out. A `.` may happen to stand for just one."""
        if len(terms) != 1 or (bits := next(iter(terms))).bit_count() != 1:
            return None
        return None if any(isinstance(part, Dot) for part in node.walk()) else self.variables[bits.bit_length() - 1]

    @staticmethod
    def _united(first: Terms, others: list[Terms]) -> Terms:
        for other in others:
            first.update(other)
        return first

    def _crossed(self, node: Node, left: Terms, right: Terms) -> Terms:
        found: Terms = {}
        for term in left:
            found.update({term | other: None for other in right})
            self._products += len(right)
            if len(found) > MAX_TERMS or self._products > _MAX_PRODUCTS:
                raise _too_many(node)
        return found

    def _power(self, node: Chain, adding: bool) -> Terms:
        base, exponent = node.children
        power = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(power, float) or not power.is_integer() or power < 1:
            raise exponent.error("the power of terms must be a whole number from 1", "Arithmetic goes inside I().")
        found = terms = self.terms(base, adding)
        if power > 1 and (variable := self._lone_variable(node, terms)):
            self.lost_powers.append(LostPower(variable, node.label, node.label))
        for _ in range(min(int(power), len(terms)) - 1):
            found = self._crossed(node, terms, found)
        return found


def _too_many(node: Node) -> FormulaError:
    return node.error(f"this expands to more than {MAX_TERMS:,} terms, which is the limit")
