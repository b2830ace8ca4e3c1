"""`Error(...)` in a formula: parting it from the treatments, and reading its terms."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from linfit._formula.formula import Formula, read_formula
from linfit._formula.syntax import parse_formula
from linfit._formula.tree import Call, Chain, Dot, Node

# The keys of the variables whose combinations make the units of a stratum.
UnitTerm = frozenset[str]


class ErrorTerms(NamedTuple):
    """`Error(B/V)` has the variables B and V, and the terms B and B:V."""

    variables: dict[str, Node]  # By key.
    terms: tuple[UnitTerm, ...]  # In R's order, so that none comes before one that it contains.
    labels: tuple[str, ...]


def split_errors(text: str) -> tuple[str, ErrorTerms]:
    """The formula without its `Error(...)`, and the terms of that."""
    left, right = parse_formula(text)
    calls = [node for node in right.walk() if isinstance(node, Call) and node.function == "Error"]
    if not calls:
        return text, ErrorTerms({}, (), ())
    if len(calls) > 1:
        raise calls[1].error("a formula can have only one Error()", "Join the terms in one, as in Error(a + b).")
    summands = [("+", right)]
    if isinstance(right, Chain) and set(right.operators) <= {"+", "-"}:
        summands = list(zip(("+", *right.operators), right.children, strict=True))
    if ("+", calls[0]) not in summands:
        raise calls[0].error("Error() must be added to the other terms", "For example: y ~ a*b + Error(block/a).")
    others = " ".join(f"{sign} {node.label}" for sign, node in summands if node is not calls[0])
    return f"{left.label if left else ''} ~ {others.removeprefix('+ ') or 1}", _terms_of(calls[0])


def _terms_of(call: Call) -> ErrorTerms:
    hint = "Name the columns that make the units, as in Error(block/plot)."
    if call.keywords != (None,) or any(isinstance(node, Dot) for node in call.walk()):
        raise call.error("Error() takes one formula of columns", hint)
    inside = read_formula(f"~ {call.children[0].label}")
    if inside.offsets or inside.absorbed or not inside.terms:
        raise call.error("Error() needs terms that group the rows", hint)
    # The nodes of the user's own text, so that a message underlines that.
    written = {node.key: node for node in call.walk()}
    return ErrorTerms({node.key: written[node.key] for node in inside.variables}, inside.keys, inside.labels)


def with_factors(formula: Formula, keys: Collection[str]) -> Formula:
    """The formula with these variables inside `factor()`. They keep their place in the text, and so their labels."""

    def converted(node: Node) -> Node:
        return Call(node.source, node.start, node.end, f"factor(={node.key})", (node,), "factor", (None,))

    if not keys:
        return formula
    return replace(formula, variables=tuple(converted(v) if v.key in keys else v for v in formula.variables))
