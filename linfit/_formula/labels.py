"""From the label that a user writes to the term that it means."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from linfit._errors import FormulaError
from linfit._formula.formula import read_formula
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Call, Chain, Name, Node

# What identifies a term, whatever its spelling and the order of its variables.
_Key = frozenset[str]


def terms_named(
    label: str, terms: Sequence[Sequence[Node]], factors: Collection[Node] = (), *, simplify: bool = False
) -> list[int]:
    """The positions of the terms that a label means. Each term is given by its variables.

    The label is read in one way after another, until one finds a term:

        as the term is written      "I(x^2):g"       finds  I(x^2):g
        without back-quotes         "dose mg"               `dose mg`
        by the parser               "g:I(x ** 2)"           I(x^2):g
        by the `factors`' columns   "cyl:wt"                factor(cyl):wt

    Last, spaces, back-quotes and the order of the variables are ignored.

    With `simplify` the label may be any formula that comes down to one term, such as "x - 1". That is for callers to
    whom such text cannot be arithmetic.
    """
    for matches in _readings(label, terms, factors, simplify):
        if keys := {_key(term) for term, match in zip(terms, matches, strict=True) if match and term}:
            return [i for i, term in enumerate(terms) if _key(term) in keys]
    return []


def _readings(
    label: str, terms: Sequence[Sequence[Node]], factors: Collection[Node], simplify: bool
) -> Iterator[list[bool]]:
    """For each way to read the label, which terms it then matches."""
    written = [":".join([node.label for node in term]) for term in terms]
    yield [own == label for own in written]
    yield [":".join(map(_unquoted, term)) == label for term in terms]
    key = _parsed(label, simplify)
    yield [_key(term) == key for term in terms]
    columns = {node: node.names[0] for node in factors if node.names}
    by_column = [":".join([columns.get(node, node.label) for node in term]) for term in terms]
    yield [own == label for own in by_column]
    parts = _bare_parts(label)
    for spellings in written, by_column:
        yield [_bare_parts(own) == parts for own in spellings]


def _key(term: Sequence[Node]) -> _Key:
    return frozenset([node.key for node in term])


def _unquoted(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.label


def _bare_parts(text: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", text).split(":"))


@lru_cache(maxsize=256)
def _parsed(label: str, simplify: bool) -> _Key | None:
    """The key of the term that the parser makes of a label, if it makes just one."""
    try:
        keys = read_formula(f"~ {label}").keys if simplify or _is_product(parse_expression(label)) else ()
    except FormulaError:
        return None
    return keys[0] if len(keys) == 1 else None


def _is_product(node: Node) -> bool:
    if isinstance(node, Chain) and set(node.operators) <= {":", "%in%"}:
        return all(map(_is_product, node.children))
    return isinstance(node, Name | Call)
