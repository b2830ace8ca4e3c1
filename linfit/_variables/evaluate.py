"""The interpreter of expression trees. It reaches columns, `env`, the listed functions and numpy's ufuncs."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk
from linfit._data.columns import read_series
from linfit._data.untidy import unknown_column_hint
from linfit._data.values import Factor, Numbers, Value
from linfit._errors import DataError, FormulaError, LinfitError, close_name
from linfit._formula.tree import Call, Chain, Group, Literal, Name, Node, Unary
from linfit._linalg.arrays import Array
from linfit._variables.functions import CONSTANTS, FUNCTIONS, elementwise, times, vectors
from linfit._variables.learned import Learned, Site, digest_of
from linfit._variables.own_functions import as_argument, call_own, column_argument

_NAMESPACE = re.compile(r"^(?:base|stats|splines|fixest)::")
_ACROSS_ROWS = {
    "lag",
    "lead",
    "l",
    "f",
    "d",
    "diff",
    "shift",
    "cumsum",
    "cumprod",
    "ave",
    "rollmean",
    "np.diff",
    "np.cumsum",
}
_signature = cache(inspect.signature)


class Evaluator:
    """Evaluates expressions on one chunk. `whole` says that there is no other."""

    def __init__(self, chunk: Chunk, env: Mapping[str, Any], learned: Learned, whole: bool) -> None:
        self.chunk, self.env, self.learned, self.whole = chunk, env, learned, whole
        self._columns: dict[str, Value] = {}

    def under(self, learned: Learned) -> Evaluator:
        """For the same rows. Columns that were read are not read again."""
        other = type(self)(self.chunk, self.env, learned, self.whole)
        other._columns = self._columns
        return other

    def variable(self, node: Node) -> Value:
        """An expression that must have a value for each row."""
        value = self.evaluate(node)
        if isinstance(value, Numbers | Factor):
            return value
        if isinstance(node, Name) and node.name not in self.env:
            raise self._unknown(node)
        if np.shape(value) == (self.chunk.size,) and self.whole and not isinstance(node, Name):  # As in y ~ c(1, 2, 4).
            self._site(node).own_rows_only("c", digest_of(value))
            return read_series(pd.Series(value), node.label)
        if isinstance(node, Name) and np.shape(value)[:1] == (self.chunk.size,):
            raise node.error(f"{node.label} was given in env for other data", "Give it again, in update(env=).")
        if np.ndim(value):
            raise node.error(f"{node.label} has {len(value):,} values, but the data has {self.chunk.size:,} rows")
        raise node.error(f"{node.label} is a constant, where a value for each row is needed")

    def evaluate(self, node: Node) -> Any:
        if isinstance(node, Name):
            return self._lookup(node)
        if isinstance(node, Literal):
            return node.value
        try:
            return self._compound(node)
        except FormulaError, DataError:
            raise
        except LinfitError as error:
            raise node.error(str(error)) from error.__cause__

    def _compound(self, node: Node) -> Any:
        if isinstance(node, Group):
            return self.evaluate(node.children[0])
        if isinstance(node, Unary):
            return elementwise.PREFIX[node.operator](self.evaluate(node.children[0]))
        if isinstance(node, Call):
            return self._call(node)
        if not isinstance(node, Chain):
            raise node.error("'.' stands for terms, and cannot be used inside an expression or on the left")
        value = self._operand(node, node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            right = self._operand(node, child)
            if operator in elementwise.COMPARISONS:
                value = elementwise.compare(self._site(node), elementwise.COMPARISONS[operator], value, right)
            else:
                value = vectors.seq(value, right) if operator == ":" else elementwise.INFIX[operator](value, right)
        return value

    def failed_rows(self, node: Node) -> Array | None:
        """In a fit by group, the rows in which a variable is missing because their group could not learn it."""
        return None

    def _operand(self, chain: Chain, node: Node) -> Any:
        return self.evaluate(node)

    def _site(self, node: Node) -> Site:
        return Site(node, self.learned, self.whole)

    def _lookup(self, node: Name) -> Any:
        name = node.name
        if name in self.chunk.header:
            if name not in self._columns:
                self._columns[name] = self._read(name)
            return self._columns[name]
        if name in self.chunk.header.dropped:
            raise node.error(f"the fit has not kept the column {name!r}", "Give it the data again, with update(data=).")
        if name in self.env:
            return self.env[name]
        if name in CONSTANTS:
            return CONSTANTS[name]
        raise self._unknown(node)

    def _read(self, name: str) -> Value:
        value = self.chunk.read(name)
        if isinstance(value, Numbers) and value.kind == "date" and not np.isnan(value.values).all():
            zoned = value.zone is not None
            if not self.learned.frozen:
                self.learned.setdefault((name, "zoned"), zoned)
            if self.learned.get((name, "zoned"), zoned) != zoned:
                here, there = ("a", "none") if zoned else ("no", "one")
                raise DataError(f"{name!r} has {here} time zone here, but had {there} in the fit. Use .dt.tz_localize.")
        return value

    def _unknown(self, node: Name) -> FormulaError:
        hint = unknown_column_hint(node.name, self.chunk.header.names)
        if node.name in self.chunk.index.names:
            hint = "It is in the index. Use data.reset_index()."
        return node.error(f"no column named {node.name!r}", hint)

    def _call(self, node: Call) -> Any:
        own = self.env.get(node.function)
        function = own if callable(own) else FUNCTIONS.get(_NAMESPACE.sub("", node.function)) or _ufunc(node)
        positional: list[Any] = []
        named: dict[str, Any] = {}
        for keyword, child in zip(node.keywords, node.children, strict=True):
            value = self._for_own_function(child) if callable(own) else self._argument(node, child)
            if keyword is None:
                positional.append(value)
                continue
            keyword = keyword.replace(".", "_") + "_" * iskeyword(keyword)
            if keyword in named:
                raise child.error(f"the argument {keyword} is given twice")
            named[keyword] = value
        if callable(own):
            return call_own(self._site(node), own, positional, named, self.chunk)
        times.check_zones([*positional, *named.values()])
        signature = _signature(function)
        if next(iter(signature.parameters), None) == "site":
            positional.insert(0, self._site(node))
        try:
            signature.bind(*positional, **named)
        except TypeError as error:
            names = ["..." if name == "others" else name.rstrip("_") for name in signature.parameters if name != "site"]
            raise node.error(f"{node.function}(): {error}", f"Its arguments are {', '.join(names)}.") from None
        return function(*positional, **named)

    def _argument(self, call: Call, node: Node) -> Any:
        # In C(g, Sum), Sum is the contrast even if there is also a column of that name.
        is_contrast = call.function == "C" and node is not call.children[0] and isinstance(node, Name)
        return CONSTANTS[node.key] if is_contrast and node.key in CONSTANTS else self.evaluate(node)

    def _for_own_function(self, node: Node) -> Any:
        """An argument as the user's function gets it: a column is a Series of its own."""
        if isinstance(node, Name) and node.name in self.chunk.header:
            self._lookup(node)
            return column_argument(self.chunk.series(node.name))
        return as_argument(self.evaluate(node))


def _function_hint(name: str) -> str:
    if name == "Error":
        return "Error strata are for lf.aov, as in lf.aov('y ~ a + Error(block)', data)."
    if name.lower() in _ACROSS_ROWS:
        return "Make that column in pandas first, as with .shift(), .diff() or .groupby(...).transform(...)."
    if (close := close_name(name, FUNCTIONS)) is not None:
        return f"The nearest is {close!r}. Pass functions of your own in env=."
    if "." in name and name.partition(".")[0] not in ("np", "numpy", "math", "as", "is", "contr"):
        return "A formula cannot call methods. Make that column in pandas first."
    return "Pass functions of your own in env=."


def _ufunc(node: Call) -> Callable[..., Any]:
    library, _, name = node.function.partition(".")
    function = vars(np).get(name) if library in ("np", "numpy") else None
    if not isinstance(function, np.ufunc) or function.nout != 1 or function.signature:
        raise node.error(f"no function named {node.function!r}", _function_hint(node.function))
    return _wrapped(function)


@cache
def _wrapped(function: np.ufunc) -> Callable[..., Any]:
    def wrapped(*x: Any) -> Any:
        if len(x) != function.nin or not {"d" * function.nin} & {types[: function.nin] for types in function.types}:
            raise LinfitError(f"np.{function.__name__} cannot be applied to {len(x)} numbers")
        return (elementwise.power if function is np.power else partial(elementwise.apply, function))(*x)

    return wrapped
