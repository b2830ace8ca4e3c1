"""The algebra of a formula's right side: + - : * / ^ %in% on lists of terms."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from linfit._errors import FormulaError
from linfit._formula.tree import Chain, Dot, Group, Literal, Node, Unary

MAX_TERMS = 10_000
# Crossing may repeat the same few terms very often, so the work has a bound as well as the result.
_MAX_PRODUCTS = 3_000_000

# An ordered set of terms. Bit i of a term says whether it holds variable i.
Terms = dict[int, None]


class Expansion:
    """Expands one right side, and notes its variables in order of first appearance."""

    def __init__(self, dot: Callable[[], list[Node]]) -> None:
        self.dot = dot
        self.variables: list[Node] = []
        self.intercept = True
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
        if operator == ":":
            return self._crossed(node, left, right)
        if not left:  # As in R, nothing is crossed with or nested in no terms.
            return left
        if operator == "*":
            return self._united(left, [right, self._crossed(node, left, right)])
        if operator == "/":
            return self._united(left, [self._crossed(node, {reduce(or_, left, 0): None}, right)])
        return self._crossed(node, left, {reduce(or_, right, 0): None})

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
        for _ in range(min(int(power), len(terms)) - 1):
            found = self._crossed(node, terms, found)
        return found


def _too_many(node: Node) -> FormulaError:
    return node.error(f"this expands to more than {MAX_TERMS:,} terms, which is the limit")
