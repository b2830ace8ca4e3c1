"""What transforms learned, less what the model does not need: a column's extremes, and levels that no row uses."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linfit._data.sources.absent import NoRows
from linfit._data.values import label
from linfit._design.fit_rows import FitRows
from linfit._design.used_levels import keys_in_use
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Call, Name, Node
from linfit._linalg.arrays import Array
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.values import text_of, value_entry, value_of
from linfit._variables.by_group import BY_GROUP, Lessons
from linfit._variables.functions.factors import CONVERSIONS
from linfit._variables.learned import Key
from linfit._variables.levels import Levels
from linfit._variables.moments import Moments, PolynomialTriangle, PolynomialTriangles

# The functions whose values depend on the least and the greatest value of a column.
_USE_RANGE = {"poly", "polym", "bs", "ns", "cr", "cc", "cut", "min", "max"}


def learned_entry(fit_rows: FitRows, arrays: ArrayWriter, groups: Array | None = None) -> list[dict[str, Any]]:
    """Of what was learned by group, only the `groups`, in that order."""
    spec, learned = fit_rows.design.spec, dict(fit_rows.design.learned)
    for key, value in learned.items():
        if key[1].startswith(BY_GROUP):
            learned[key] = value.take(groups)
    if not isinstance(fit_rows.source, NoRows):
        learned |= _without_unused(fit_rows)
    return summaries_entry(learned, spec.nodes, arrays)


def summaries_entry(learned: Mapping[Key, Any], nodes: Sequence[Node], arrays: ArrayWriter) -> list[dict[str, Any]]:
    return _entries(learned, {part.key: part for node in nodes for part in node.walk()}, arrays)


def _conversions(nodes: Sequence[Node]) -> Iterator[Call]:
    """The calls whose levels only ever become other levels. as.numeric(g) needs all of g's, to count them."""
    for node in nodes:
        if isinstance(node, Call) and node.bare in CONVERSIONS - {"i"}:
            yield node
            yield from _conversions(node.children)


def _without_unused(fit_rows: FitRows) -> dict[Key, Levels]:
    """A level that only rows outside the fit have keeps its position, which relevel(g, 2) needs, but not its name."""
    found = {}
    for call in _conversions(fit_rows.design.spec.nodes):
        own = {key: v for key, v in fit_rows.design.learned.items() if key[0] == call.key and isinstance(v, Levels)}
        used = keys_in_use(fit_rows, call.children) if own else set()
        for key, levels in own.items():
            pairs = [(name, levels.values[name]) for name in levels.in_order()]
            values = dict(
                (name, value) if {name, label(value)} & used else _nameless(place, value)
                for place, (name, value) in enumerate(pairs)
            )
            found[key] = Levels.fixed(values, levels.meant)
    return found


def _nameless(place: int, value: Any) -> tuple[str, Any]:
    name = f"(unused {place + 1})"
    is_time = isinstance(value, datetime.datetime)  # Times are labelled together, so it must stay one.
    return name, datetime.datetime(1700, 1, 1, tzinfo=value.tzinfo) + datetime.timedelta(place) if is_time else name


def _entries(learned: Mapping[Key, Any], nodes: Mapping[str, Node], arrays: ArrayWriter) -> list[dict[str, Any]]:
    found = []
    for (key, step), value in learned.items():
        if step == "zoned" or key in nodes:
            node = Name.of(key) if step == "zoned" else nodes[key]
            if isinstance(value, Moments) and getattr(node, "bare", "") not in _USE_RANGE:
                value = replace(value, low=value.low * np.nan, high=value.high * np.nan)
            found.append({"call": text_of(node), "step": step, **_summary_entry(step, value, nodes, arrays)})
    return found


def _summary_entry(step: str, value: Any, nodes: Mapping[str, Node], arrays: ArrayWriter) -> dict[str, Any]:
    if isinstance(value, Moments):
        stored = arrays if step.startswith(BY_GROUP) else value_entry
        return {"moments": {name: stored(np.asarray(own)[()]) for name, own in vars(value).items()}}
    if isinstance(value, Levels):
        return {"levels": [[key, value_entry(value.values[key])] for key in value.in_order()], "meant": value.meant}
    if isinstance(value, PolynomialTriangle | PolynomialTriangles):
        return {"chebyshev": arrays(value.matrix if isinstance(value, PolynomialTriangle) else value.matrices)}
    if isinstance(value, Lessons):
        each = value.by_group.items()
        return {"groups": [[group, None if own is None else _entries(own, nodes, arrays)] for group, own in each]}
    return {"counts": arrays(value)} if step.startswith(BY_GROUP) else {"value": value_entry(value)}


def learned_of(entries: Sequence[Mapping[str, Any]], arrays: ArrayReader) -> dict[Key, Any]:
    found = {}
    for entry in entries:
        node, step = parse_expression(entry["call"]), entry["step"]
        found[node.names[0] if step == "zoned" else node.key, step] = _summary_of(entry, arrays)
    return found


def _summary_of(entry: Mapping[str, Any], arrays: ArrayReader) -> Any:
    by_group = entry["step"].startswith(BY_GROUP)
    if "moments" in entry:
        return Moments(**{name: arrays(own) if by_group else value_of(own) for name, own in entry["moments"].items()})
    if "levels" in entry:
        values = {key: value_of(value) for key, value in entry["levels"]}
        return Levels.fixed(values, entry.get("meant"))  # Version 1 does not say.
    if "chebyshev" in entry:
        return (PolynomialTriangles if by_group else PolynomialTriangle)(arrays(entry["chebyshev"]))
    if "groups" in entry:
        return Lessons({group: None if own is None else learned_of(own, arrays) for group, own in entry["groups"]})
    return arrays(entry["counts"], -1) if by_group else value_of(entry["value"])
