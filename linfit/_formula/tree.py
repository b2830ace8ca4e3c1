"""The nodes of an expression tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from linfit._errors import FormulaError

# Anything outside ASCII but a space may be part of a name: \w alone would miss combining accents.
NAME = r"(?:[A-Za-z_]|\.(?![0-9])|[^\x00-\x7f\s])(?:[A-Za-z0-9_.]|[^\x00-\x7f\s])*"
RESERVED = {"TRUE": True, "FALSE": False, "NULL": None, "NA": float("nan"), "NaN": float("nan"), "Inf": float("inf")}
_PLAIN_NAME = re.compile(NAME)


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    if _PLAIN_NAME.fullmatch(name) and name not in RESERVED and name != ".":
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def error_at(source: str, start: int, end: int, message: str, hint: str = "") -> FormulaError:
    """An error that underlines source[start:end]."""
    first, last = max(0, start - 40), min(end, start + 70) + 30
    lead = "..." if first else ""
    line = lead + re.sub(r"\s", " ", source[first:last]) + ("..." if last < len(source) else "")
    marks = " " * (len(lead) + start - first) + "^" * max(1, min(end - start, 70))
    return FormulaError(f"{message}\n    {line}\n    {marks}\n{hint}".rstrip())


@dataclass(frozen=True, eq=False)
class Node:
    """A stretch of a formula. Two spellings of one expression have the same `key`."""

    source: str
    start: int
    end: int
    key: str
    children: tuple[Node, ...]

    @cached_property
    def label(self) -> str:
        if isinstance(self, Name) and not self.source.startswith("Q", self.start):
            return self.key
        return re.sub(r"\s*\n\s*", " ", self.source[self.start : self.end])

    def error(self, message: str, hint: str = "") -> FormulaError:
        return error_at(self.source, self.start, self.end, message, hint)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def names(self) -> list[str]:
        """The names that the expression mentions, in order."""
        return list(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: float | str | bool | None


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str

    @classmethod
    def of(cls, column: str) -> Name:
        text = quoted(column)
        return cls(text, 0, len(text), text, (), column)


@dataclass(frozen=True, eq=False)
class Dot(Node):
    """The `.` that stands for all other columns, or in `update` for the old formula."""


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    keywords: tuple[str | None, ...]

    @property
    def bare(self) -> str:
        """The function without its package: ns, for splines::ns."""
        return self.function.rpartition("::")[2]

    def argument(self, keyword: str, position: int) -> Node | None:
        """The one given with this keyword or else, without any, at this position."""
        given = {own or i: child for i, (own, child) in enumerate(zip(self.keywords, self.children, strict=True))}
        return given.get(keyword, given.get(position))


@dataclass(frozen=True, eq=False)
class Group(Node):
    """Brackets around one child."""


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operators of one precedence, applied from the left. Flat, so that a long sum is not a deep tree."""

    operators: tuple[str, ...]
