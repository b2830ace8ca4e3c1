"""The coefficients of several fits as the rows of one table: matched whatever their spelling, chosen and relabelled."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pandas.api.types import is_list_like

from linfit._errors import LinfitError, nearest
from linfit._fit import Fit
from linfit._formula.labels import terms_named
from linfit._formula.tree import Call, Node

Names = str | Sequence[str] | None
NOT_ESTIMABLE = "† Not estimable on its own: the value depends on which other columns were aliased."


class Part(NamedTuple):
    """One variable's share of a coefficient's name. `log(x):gb` has the parts (log(x), "") and (g, "b").

    `f::3:x`, of i(f, x), has the parts (f, "::3") and (x, "").
    """

    variable: Node
    ending: str
    call: Node | None = None  # The i() that it stands in.

    @property
    def level(self) -> str:
        return self.ending.removeprefix("::") if self.call else self.ending


@dataclass(frozen=True, eq=False)
class Row:
    name: str  # As the first fit that has it spells it.
    variables: tuple[Node, ...]
    parts: tuple[Part, ...]  # Empty if the name is not made of its variables' labels, as the intercept's is not.
    places: dict[int, int]  # From each fit that has it, to its position among that fit's coefficients.
    spellings: set[str]

    @property
    def term(self) -> str:
        return ":".join(variable.label for variable in self.variables)


def _terms_by_label(rows: list[Row], labels: Iterable[str]) -> dict[str, set[tuple[Node, ...]]]:
    """For each label, the variables of its term, as each of the fits has them."""
    terms = list({row.variables for row in rows})
    return {label: {terms[i] for i in terms_named(str(label), terms, simplify=True)} for label in labels}


def _named_by(variable: Node) -> list[tuple[Node, Node | None]]:
    """What a variable's columns are named by: itself or, for an i(), its arguments, each with that call."""
    if not isinstance(variable, Call) or variable.bare != "i":
        return [(variable, None)]
    arguments = variable.argument("f", 0), variable.argument("x", 1)
    return [(argument, variable) for argument in arguments if argument and argument.names]


def _parts(name: str, term: tuple[Node, ...]) -> tuple[Part, ...]:
    named = [own for variable in term for own in _named_by(variable)]
    parts, rest, variables = [], name, [variable for variable, _ in named]
    for i, (variable, call) in enumerate(named):
        if not rest.startswith(variable.label):
            return ()
        rest = rest.removeprefix(variable.label)
        end = len(rest) if i + 1 == len(variables) else rest.find(":" + variables[i + 1].label)
        if end < 0:
            return ()
        parts.append(Part(variable, rest[:end], call))
        rest = rest[end + 1 :]
    return tuple(parts)


def _coefficients(fit: Fit) -> Iterator[tuple[int, tuple[Node, ...]]]:
    design, edges = fit.design, fit.design.layout.coded_edges
    for place, (term, start, stop) in enumerate(zip(design.layout.terms, edges, edges[1:], strict=False)):
        variables = () if place == design.intercept_term else tuple(design.variables[v].node for v in term)
        yield from ((j, variables) for j in range(start, stop))


def coefficient_rows(fits: Sequence[Fit]) -> list[Row]:
    """`I(x^2)` and `I(x**2)` share a row, and so do `x:gb` and `gb:x`."""
    rows: dict[tuple[str, ...], Row] = {}
    for i, fit in enumerate(fits):
        names = fit.design.names
        for j, variables in _coefficients(fit):
            parts = _parts(names[j], variables)
            key = tuple(sorted([part.variable.key + part.ending for part in parts])) or (names[j],)
            while key in rows and i in rows[key].places:  # A column gb, beside the level b of g.
                key += ("",)
            if key not in rows:
                rows[key] = Row(names[j], variables, parts, {}, set())
            rows[key].places[i] = j
            rows[key].spellings.add(names[j])
    return list(rows.values())


def _unknown(option: str, name: str, rows: list[Row], measures: Sequence[str]) -> LinfitError:
    known = [*dict.fromkeys(row.term for row in rows if row.term), *(row.name for row in rows), *measures]
    return LinfitError(f"{option} names {name!r}, which is no term or coefficient. {nearest(name, known)}")


def _as_list(option: str, given: Names) -> list[str]:
    names = [] if given is None else list(given) if is_list_like(given) else [given]
    if not all(isinstance(name, str) for name in names):
        raise LinfitError(f"{option} must be a name or a list of names, not {given!r}")
    return list(map(str, names))


def rows_named(rows: list[Row], option: str, given: Names, others: Sequence[str] = ()) -> list[Row]:
    """Those of some terms or coefficients, in the order given. A name in `others` need not be either."""
    found = []
    for name, terms in _terms_by_label(rows, _as_list(option, given)).items():
        own = [row for row in rows if name in row.spellings or row.variables in terms]
        if not own and name not in others:
            raise _unknown(option, name, rows, others)
        found += own
    return list(dict.fromkeys(found))


def chosen_rows(rows: list[Row], keep: Names, drop: Names, others: Sequence[str] = ()) -> tuple[list[Row], list[str]]:
    """The coefficients that are left, and the names in `drop`, which may also be among `others`."""
    kept = rows if keep is None else rows_named(rows, "keep", keep)
    names = _as_list("drop", drop)
    gone = set(rows_named(rows, "drop", names, others))
    return [row for row in kept if row not in gone], names


def relabelled(rows: list[Row], every: list[Row], measures: list[str], labels: Mapping[str, str]) -> list[str]:
    """The title of each of `rows`. With the labels {"x": "Dose", "g": "Site"}, `x:gb` is "Dose × Site b"."""
    if not labels:
        return [row.name for row in rows]
    variables = [variable for row in every for variable in (*row.variables, *(part.variable for part in row.parts))]
    alone = [(variable,) for variable in dict.fromkeys(variables)]
    pieces = {part.variable.label + part.ending for row in every for part in row.parts}
    known = {*measures, *pieces, *(spelling for row in every for spelling in row.spellings)}
    terms, by_variable = _terms_by_label(every, labels), dict[str, str]()
    for name, label in labels.items():
        if found := terms_named(str(name), alone, simplify=True):
            by_variable |= {alone[i][0].key: str(label) for i in found}
        elif name not in known and not terms[name]:
            raise _unknown("labels", name, every, measures)

    def piece(part: Part) -> str:
        if (spelled := part.variable.label + part.ending) in labels:
            return str(labels[spelled])
        key = part.call.key if part.call and part.ending and part.call.key in by_variable else part.variable.key
        return f"{by_variable[key]} {part.level}".rstrip() if key in by_variable else spelled

    def title(row: Row) -> str:
        if own := [label for name, label in labels.items() if name in row.spellings]:
            return str(own[0])
        if own := [label for name, label in labels.items() if row.variables in terms[name]]:
            # The columns of i(period) are named period::3.
            is_event = len(row.variables) == 1 and any(part.call for part in row.parts)
            levels = [part.level for part in row.parts if part.ending]
            endings = levels if row.parts and not is_event else row.name.split("::", 1)[1:]
            return f"{own[0]} {', '.join(endings)}".rstrip()
        texts = list(map(piece, row.parts))
        return " × ".join(texts) if texts != [part.variable.label + part.ending for part in row.parts] else row.name

    return list(map(title, rows))
