"""The user's L: linear functions of the coefficients, as numbers or as text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linfit._display.numbers import combination
from linfit._errors import FormulaError, LinfitError, nearest
from linfit._formula.syntax import parse_listing
from linfit._formula.tree import Chain, Group, Literal, Name, Node, Unary
from linfit._linalg.arrays import Array


class NotLinear(FormulaError):
    """Text that may still be a nonlinear function."""


class UnknownName(LinfitError):
    """The message speaks of coefficients. A caller whose names are of other things can say so."""

    def __init__(self, name: str, names: Sequence[str], noun: str = "coefficient") -> None:
        super().__init__(f"no {noun} is named {name!r}. {nearest(name, names)}")
        self.name, self.names, self.noun = name, names, noun

    def __reduce__(self) -> tuple[Any, ...]:
        return UnknownName, (self.name, self.names, self.noun)


class Linear(NamedTuple):
    """The functions matrix·β - constants."""

    matrix: Array
    constants: Array
    labels: list[str]


def read_linear(given: Any, names: Sequence[str], what: str = "L") -> Linear:
    """A vector, a matrix, a dict or Series by name, a DataFrame, text, or a list of texts or of dicts."""
    rows, labels = _rows(given, names, what)
    if not len(rows):
        raise LinfitError(f"{what} has no rows")
    if not np.isfinite(rows).all():
        raise LinfitError(f"{what} must hold only finite numbers")
    texts = [label or combination(row[:-1], names, 8) for label, row in zip(labels, rows, strict=True)]
    return Linear(rows[:, :-1], 0.0 - rows[:, -1], texts)


def _rows(given: Any, names: Sequence[str], what: str) -> tuple[Array, list[str]]:
    """Each row has a last entry for its constant."""
    if isinstance(given, str):
        return _from_text(given, names)
    if isinstance(given, Mapping | pd.Series):
        if isinstance(given, Mapping) and given and not any(map(pd.api.types.is_number, given.values())):
            parts = [_rows(row, names, what)[0] for row in given.values()]
            if any(len(part) != 1 for part in parts):
                raise LinfitError(f"each named entry of {what} must be one function")
            return np.concatenate(parts), list(map(str, given))
        return _rows(pd.DataFrame([dict(given)]), names, what)
    if isinstance(given, list | tuple) and any(isinstance(row, str | Mapping | pd.Series) for row in given):
        found = [_rows(row, names, what) for row in given]
        return np.concatenate([rows for rows, _ in found]), [label for _, labels in found for label in labels]
    try:
        values = np.atleast_2d(np.array(given, float))
    except (TypeError, ValueError) as error:
        raise LinfitError(f"{what} must be numbers, a dict by name, or text such as 'a - b'") from error
    rows, labels = np.zeros((len(values), len(names) + 1)), [""] * len(values)
    if isinstance(given, pd.DataFrame):
        labels = labels if isinstance(given.index, pd.RangeIndex) else list(map(str, given.index))
        if not given.columns.equals(pd.RangeIndex(len(names))):
            counts = Counter(names)
            unique = {name: i for i, name in enumerate(names) if counts[name] == 1}
            wanted = map(str, given.columns)
            rows[:, [unique[name] if name in unique else position_of(name, names) for name in wanted]] = values
            return rows, labels
    if values.ndim != 2 or values.shape[1] != len(names):
        raise LinfitError(
            f"{what} needs {len(names):,} entries a row, aliased coefficients included, not {values.shape[-1]}"
        )
    rows[:, :-1] = values
    return rows, labels


def position_of(name: str, names: Sequence[str]) -> int:
    found = [i for i, own in enumerate(names) if own == name] or [
        i for i, own in enumerate(names) if name in _spellings(own)
    ]
    if not found:
        raise UnknownName(name, names)
    if len(found) > 1:
        raise LinfitError(f"several coefficients are named {name!r}. Give a vector.")
    return found[0]


def _spellings(name: str) -> set[str]:
    return {name, name.replace("`", ""), *(["Intercept"] if name == "(Intercept)" else [])}


def equations(text: str, names: Sequence[str]) -> list[tuple[Node, ...]]:
    """Each expression in the text: the whole of it, then its one side or the two sides of its `=`."""
    # A name such as C(g)b or gNew York is no expression, so the parser is told which names to look for.
    likely = (name for name in names if name in text or "`" in name or name == "(Intercept)")
    present = {own for name in likely for own in _spellings(name) if own in text and not _is_number(own)}
    unquoted = re.sub("`[^`]*`", "", text)
    for name in present:
        parts = [part.strip() for part in re.split("[-+]", name)]
        if len(parts) > 1 and name in unquoted and present.issuperset(parts):
            raise LinfitError(f"{name} may be one name, or several. Write `{name}`, or each of them in back-quotes.")
    nodes = parse_listing(text, present)
    return [
        (node, *(node.children if isinstance(node, Chain) and node.operators == ("==",) else [node])) for node in nodes
    ]


def _from_text(text: str, names: Sequence[str]) -> tuple[Array, list[str]]:
    found = equations(text, names)
    rows = np.zeros((len(found), len(names) + 1))
    for row, (_, left, *right) in zip(rows, found, strict=True):
        row[:] = _linear(left, names) - (_linear(right[0], names) if right else 0)
    return rows, [node.source[node.start : node.end] for node, *_ in found]


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+", text))


def _linear(node: Node, names: Sequence[str]) -> Array:
    row = np.zeros(len(names) + 1)
    match node:
        case Name():
            row[position_of(node.name, names)] = 1
        case Literal(value=float(value)):
            row[-1] = value
        case Group() | Unary(operator="+"):
            row = _linear(node.children[0], names)
        case Unary(operator="-"):
            row = -_linear(node.children[0], names)
        case Chain() if set(node.operators) <= set("+-*/"):
            row = _linear(node.children[0], names)
            for operator, child in zip(node.operators, node.children[1:], strict=True):
                other = _linear(child, names)
                if operator in "+-":
                    row = row + other if operator == "+" else row - other
                elif not other[:-1].any():
                    row = row * other[-1] if operator == "*" else row / other[-1]
                elif operator == "*" and not row[:-1].any():
                    row = row[-1] * other
                else:
                    raise NotLinear(str(node.error("this is not linear in the coefficients")))
        case _:
            hint = nearest(node.label, names)
            raise NotLinear(str(node.error("this is not a coefficient, nor a linear function of them", hint)))
    return row


def read_rhs(given: Any, count: int) -> Array:
    try:
        values = np.broadcast_to(np.array(given, float).ravel(), count)
    except (TypeError, ValueError) as error:
        raise LinfitError(f"rhs must be one number, or one for each of the {count} rows") from error
    if not np.isfinite(values).all():
        raise LinfitError("rhs must be finite")
    return values
