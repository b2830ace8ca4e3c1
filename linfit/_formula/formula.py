"""A formula as a response, a list of terms in R's order, and offsets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from linfit._errors import FormulaError
from linfit._formula.groupings import GroupTerm, group_label, group_terms
from linfit._formula.operators import Expansion, LostPower
from linfit._formula.syntax import parse_expression, parse_formula
from linfit._formula.tree import Call, Chain, Dot, Group, Name, Node, Unary, quoted

# The positions of a term's variables, ascending.
Term = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    text: str  # With any `.` written out.
    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    # Variables that were subtracted, as in `. - z`. As in R, a row where one is missing is still dropped.
    removed: tuple[Node, ...]
    # Whether the response also stood as a term, which is left out.
    repeats_response: bool
    absorbed: tuple[GroupTerm, ...] = ()  # The factors after a |.
    lost_powers: tuple[LostPower, ...] = ()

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
        text = " + ".join(parts) + ("" if self.intercept else " - 1") if parts else str(int(self.intercept))
        return f"{text} | {' + '.join(map(group_label, self.absorbed))}" if self.absorbed else text

    @cached_property
    def without_response(self) -> Formula:
        return replace(self, response=None)

    def power_warnings(self, numeric: Collection[str]) -> list[str]:
        """For the lost powers of the variables whose labels are in `numeric`. A factor has no powers to lose."""
        keys = {variable.key for variable in self.variables if variable.label in numeric}
        return list(dict.fromkeys(power.warning for power in self.lost_powers if power.variable.key in keys))

    @property
    def grouped_by(self) -> list[Node]:
        """The variables of the absorbed factors."""
        return list({node.key: node for term in self.absorbed for node in term}.values())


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
    response, side = parse_formula(text)
    right, after_bar = _split(side)
    absorbed = () if after_bar is None or after_bar.key == "0.0" else tuple(group_terms(after_bar))
    if logical := [node for term in absorbed for node in term if isinstance(node, Chain | Unary | Dot)]:
        raise logical[0].error(
            "what follows a | is absorbed as a factor", "Put an expression, or a logical or, inside I()."
        )
    on_left = {name for node in (response, after_bar) if node for name in node.names}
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
    start = f"{response.label} ~" if response else "~"
    formula = Formula(
        text=f"{start} {side.label}",
        response=response,
        variables=tuple(nodes[v] for v in used),
        terms=tuple(tuple(used[v] for v in term) for term in terms),
        intercept=expansion.intercept or bool(absorbed),  # The absorbed factors hold it.
        offsets=tuple(offsets),
        removed=tuple(removed),
        repeats_response=repeats_response,
        absorbed=absorbed,
        lost_powers=tuple(expansion.lost_powers),
    )
    return replace(formula, text=f"{start} {formula.right_side(formula.labels)}") if _has_dot(text) else formula


def _split(side: Node) -> tuple[Node, Node | None]:
    """A right side as its terms, and what follows a |."""
    if not isinstance(side, Chain) or "|" not in side.operators:
        return side, None
    terms, absorbed, *more = side.children
    if more or "||" in side.source[terms.end : absorbed.start]:
        raise side.error("a formula has one |, before the factors to absorb", "A logical or goes inside I().")
    return terms, absorbed


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "offset"


def _positions(bits: int) -> Term:
    positions = []
    while bits:
        positions.append(bits.bit_length() - 1)
        bits ^= 1 << positions[-1]
    return tuple(reversed(positions))


def updated(old: Formula, response: str, change: str) -> Formula:
    """`change`, simplified, with `.` standing for `response` on the left and for the old terms on the right.

    Offsets go with the `.`, but take no part in its interactions. Absorbed factors stay, unless there is a |.
    """
    check_text(change)
    return _updated(old, response, change)


@lru_cache(maxsize=256)
def _updated(old: Formula, response: str, change: str) -> Formula:
    left, side = parse_formula(change)
    right, after_bar = _split(side)
    written = Expansion(list)
    written.terms(right)  # A fault is shown in the user's own text.
    if left is not None and not isinstance(left, Dot):
        simple = isinstance(parse_expression(response), Name | Call | Group)
        response = _substituted(left, response if simple else f"({response})")
    terms = _substituted(right, f"({replace(old, offsets=(), absorbed=()).right_side(old.labels)})")
    offsets = [offset.label for offset in old.offsets if any(isinstance(node, Dot) for node in right.walk())]
    absorbed = " + ".join(map(group_label, old.absorbed))
    if after_bar is not None:
        kept = {frozenset(node.key for node in term): term for term in old.absorbed}
        absorbed = _changed_groups(after_bar, kept)
    new = read_formula(f"{response} ~ {' + '.join([*offsets, terms])} | {absorbed or 0}")
    new = read_formula(f"{response} ~ {new.right_side(new.labels)}")
    typed = {node.key: node for part in (right, left) if part for node in part.walk()}
    variables = tuple(own if (own := typed.get(node.key, node)).label == node.label else node for node in new.variables)
    own_response = typed.get(new.response.key, new.response) if new.response else None
    return replace(new, variables=variables, response=own_response, lost_powers=tuple(written.lost_powers))


def _changed_groups(change: Node, old: dict[frozenset[str], GroupTerm]) -> str:
    """The absorbed factors after a change such as `. + year` or `. - firm`."""
    signed = [("+", change)]
    if isinstance(change, Chain) and set(change.operators) <= {"+", "-"}:
        signed = list(zip(("+", *change.operators), change.children, strict=True))
    found: dict[frozenset[str], GroupTerm] = {}
    for sign, part in signed:
        terms = [] if part.key == "0.0" else list(old.values()) if isinstance(part, Dot) else group_terms(part)
        own = {frozenset(node.key for node in term): term for term in terms}
        found = found | own if sign == "+" else {key: term for key, term in found.items() if key not in own}
    return " + ".join(map(group_label, found.values()))


def _substituted(side: Node, text: str) -> str:
    pieces, position = [], side.start
    for node in side.walk():
        if isinstance(node, Dot):
            pieces += [side.source[position : node.start], text]
            position = node.end
    return "".join([*pieces, side.source[position : side.end]])


@lru_cache(maxsize=64)
def matrix_formula(responses: tuple[str, ...], columns: tuple[str, ...]) -> Formula:
    """The formula of a matrix: each column is a term, and no intercept is added."""
    left = quoted(responses[0]) if len(responses) == 1 else f"cbind({', '.join(map(quoted, responses))})"
    return _read(f"{left} ~ {' + '.join(['0', *map(quoted, columns)])}", ())
