"""A formula as a response, a list of terms in R's order, and offsets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from linfit._caching import cached_property
from linfit._errors import FormulaError
from linfit._formula.operators import Expansion
from linfit._formula.syntax import parse_expression, parse_formula
from linfit._formula.tree import Call, Dot, Group, Name, Node

# The positions of a term's variables, ascending.
Term = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    # Variables that were subtracted, as in `. - z`. As in R, a row where one is missing is still dropped.
    removed: tuple[Node, ...]
    # Whether the response also stood as a term, which is left out.
    repeats_response: bool

    @cached_property
    def labels(self) -> tuple[str, ...]:
        names = [variable.label for variable in self.variables]
        return tuple(":".join(names[v] for v in term) for term in self.terms)

    @cached_property
    def keys(self) -> tuple[frozenset[str], ...]:
        """What identifies each term, whatever its spelling and the order of its variables."""
        return tuple(frozenset(self.variables[v].key for v in term) for term in self.terms)

    def right_side(self, labels: Iterable[str]) -> str:
        """The text of this formula's right side, with the terms `labels`."""
        parts = [*labels, *(offset.label for offset in self.offsets)]
        return " + ".join(parts) + ("" if self.intercept else " - 1") if parts else str(int(self.intercept))


def check_text(formula: object) -> None:
    if not isinstance(formula, str):
        raise FormulaError(f"the formula must be text such as 'y ~ x', not {type(formula).__name__}")


def read_formula(text: str, columns: Callable[[], Sequence[str]] = tuple) -> Formula:
    """Read a formula. `columns` gives the names that `.` stands for, and is called only if there is one."""
    return _read(text, tuple(columns()) if _has_dot(text) else ())


@lru_cache(maxsize=256)
def _has_dot(text: str) -> bool:
    return any(isinstance(node, Dot) for node in parse_formula(text)[1].walk())


@lru_cache(maxsize=256)
def _read(text: str, columns: tuple[str, ...]) -> Formula:
    response, right = parse_formula(text)
    on_left = set(response.names) if response else set()
    expansion = Expansion(lambda: [Name.of(name) for name in columns if name not in on_left])
    own = expansion.bit(response) if response else 0
    found = expansion.terms(right)
    repeats_response = own in found
    nodes = expansion.variables
    terms, offsets = [], []
    for bits in sorted(found, key=int.bit_count):
        term = _positions(bits)
        offset = next((nodes[v] for v in term if _is_offset(nodes[v])), None)
        if offset is not None and len(term) > 1:
            raise offset.error("an offset cannot be part of an interaction")
        if offset is not None:
            offsets.append(offset)
        elif bits != own:
            terms.append(term)
    used = {old: new for new, old in enumerate(sorted({v for term in terms for v in term}))}
    removed = [node for v, node in enumerate(nodes) if v not in used and node is not response and node not in offsets]
    return Formula(
        text=f"{response.label} ~ {right.label}" if response else f"~ {right.label}",
        response=response,
        variables=tuple(nodes[v] for v in used),
        terms=tuple(tuple(used[v] for v in term) for term in terms),
        intercept=expansion.intercept,
        offsets=tuple(offsets),
        removed=tuple(removed),
        repeats_response=repeats_response,
    )


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "offset"


def _positions(bits: int) -> Term:
    positions = []
    while bits:
        positions.append(bits.bit_length() - 1)
        bits ^= 1 << positions[-1]
    return tuple(reversed(positions))


def updated(old: Formula, response: str, change: str) -> str:
    """The text of `change`, simplified, with `.` standing for `response` on the left and for `old` on the right."""
    check_text(change)
    left, right = parse_formula(change)
    if left is not None and not isinstance(left, Dot):
        simple = isinstance(parse_expression(response), Name | Call | Group)
        response = _substituted(left, response if simple else f"({response})")
    new = read_formula(f"{response} ~ {_substituted(right, f'({old.right_side(old.labels)})')}")
    return f"{response} ~ {new.right_side(new.labels)}"


def _substituted(side: Node, text: str) -> str:
    pieces, position = [], side.start
    for node in side.walk():
        if isinstance(node, Dot):
            pieces += [side.source[position : node.start], text]
            position = node.end
    return "".join([*pieces, side.source[position : side.end]])
