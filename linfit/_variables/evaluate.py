"""The interpreter of expression trees. It reaches columns, `env`, the listed functions and numpy's ufuncs."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk
from linfit._data.columns import read_series
from linfit._data.untidy import unknown_column_hint
from linfit._data.values import Factor, Numbers, Value, as_factor
from linfit._errors import DataError, FormulaError, LinfitError, nearest
from linfit._formula.tree import Call, Chain, Group, Literal, Name, Node, Unary
from linfit._variables.functions import CONSTANTS, FUNCTIONS, arguments, elementwise, vectors
from linfit._variables.learned import Learned, Site

_signature = cache(inspect.signature)


class Evaluator:
    """Evaluates expressions on one chunk. `whole` says that there is no other."""

    def __init__(self, chunk: Chunk, env: Mapping[str, Any], learned: Learned, whole: bool) -> None:
        self.chunk, self.env, self.learned, self.whole = chunk, env, learned, whole
        self._columns: dict[str, Value] = {}

    def variable(self, node: Node) -> Value:
        """An expression that must have a value for each row."""
        value = self.evaluate(node)
        if isinstance(value, Numbers | Factor):
            return value
        if isinstance(node, Name) and node.name not in self.env:
            raise self._unknown(node)
        raise node.error(f"{node.label} is a constant, where a value for each row is needed")

    def evaluate(self, node: Node) -> Any:
        if isinstance(node, Name):
            return self._lookup(node)
        if isinstance(node, Literal):
            return node.value
        try:
            return self._compound(node)
        except (FormulaError, DataError):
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
        value = self.evaluate(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            right = self.evaluate(child)
            if operator in elementwise.COMPARISONS:
                value = elementwise.compare(self._site(node), elementwise.COMPARISONS[operator], value, right)
            else:
                value = vectors.seq(value, right) if operator == ":" else elementwise.INFIX[operator](value, right)
        return value

    def _site(self, node: Node) -> Site:
        return Site(node, self.learned, self.whole)

    def _lookup(self, node: Name) -> Any:
        name = node.name
        if name in self.chunk.header:
            if name not in self._columns:
                self._columns[name] = self.chunk.read(name)
            return self._columns[name]
        if name in self.env:
            return self.env[name]
        if name in CONSTANTS:
            return CONSTANTS[name]
        raise self._unknown(node)

    def _unknown(self, node: Name) -> FormulaError:
        hint = unknown_column_hint(node.name, self.chunk.header.names)
        if node.name in self.chunk.index.names:
            hint = "It is in the index. Use data.reset_index()."
        return node.error(f"no column named {node.name!r}", hint)

    def _call(self, node: Call) -> Any:
        own = self.env.get(node.function)
        function = own if callable(own) else FUNCTIONS.get(node.function) or _ufunc(node)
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
            return self._call_own(node, own, positional, named)
        signature = _signature(function)
        if next(iter(signature.parameters), None) == "site":
            positional.insert(0, self._site(node))
        try:
            signature.bind(*positional, **named)
        except TypeError as error:
            names = [name.rstrip("_") for name in signature.parameters if name != "site"]
            raise node.error(f"{node.function}(): {error}", f"Its arguments are {', '.join(names)}.") from None
        return function(*positional, **named)

    def _argument(self, call: Call, node: Node) -> Any:
        # In C(g, Sum), Sum is the contrast even if there is also a column of that name.
        is_contrast = call.function == "C" and node is not call.children[0] and isinstance(node, Name)
        return CONSTANTS[node.key] if is_contrast and node.key in CONSTANTS else self.evaluate(node)

    def _for_own_function(self, node: Node) -> Any:
        """An argument as the user's function gets it: a column is a Series of its own."""
        if isinstance(node, Name) and node.name in self.chunk.header:
            series = self.chunk.series(node.name).reset_index(drop=True)
            return series.astype(float) if series.dtype.kind in "fiu" else series.copy()
        value = self.evaluate(node)
        if isinstance(value, Factor) or (isinstance(value, Numbers) and value.kind == "logical"):
            found = as_factor(value)
            return pd.Series(found.lookup(np.array(found.level_values, object), None)).infer_objects()
        if isinstance(value, Numbers):
            return pd.DataFrame(value.columns.T.copy()).squeeze(axis=1)
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def _call_own(self, node: Call, function: Callable[..., Any], positional: list[Any], named: dict[str, Any]) -> Any:
        def on(rows: slice) -> Any:
            def part(value: Any) -> Any:
                return value.iloc[rows].copy() if isinstance(value, pd.Series | pd.DataFrame) else value

            try:
                return function(*map(part, positional), **{name: part(value) for name, value in named.items()})
            except Exception as error:
                raise node.error(f"{node.function}() raised {type(error).__name__}: {error}") from error

        result, half = on(slice(None)), self.chunk.size // 2
        if not self.whole and half:
            head = pd.DataFrame(np.atleast_1d(result)[half:])
            if not head.equals(pd.DataFrame(np.atleast_1d(on(slice(half, None))))):
                raise node.error(f"{node.function}() does not work row by row, and this data is read in pieces")
        shape = np.shape(result)
        if not shape or shape[0] != self.chunk.size:
            if not self.whole or shape:
                raise node.error(f"{node.function}() must return one value for each row")
            return self._site(node).learn("constant", lambda: result)
        if len(shape) == 1:
            return read_series(pd.Series(result), node.label)
        matrix = arguments.constant(result, "a result of several columns").T
        return Numbers(matrix, names=tuple(str(j + 1) for j in range(len(matrix))))


def _ufunc(node: Call) -> Callable[..., Any]:
    library, _, name = node.function.partition(".")
    function = vars(np).get(name) if library in ("np", "numpy") else None
    if not isinstance(function, np.ufunc) or function.nout != 1 or function.signature:
        hint = f"{nearest(node.function, FUNCTIONS)} Pass functions of your own in env=."
        raise node.error(f"no function named {node.function!r}", hint)
    return _wrapped(function)


@cache
def _wrapped(function: np.ufunc) -> Callable[..., Any]:
    def wrapped(*x: Any) -> Any:
        if len(x) != function.nin or not {"d" * function.nin} & {types[: function.nin] for types in function.types}:
            raise LinfitError(f"np.{function.__name__} cannot be applied to {len(x)} numbers")
        return (elementwise.power if function is np.power else partial(elementwise.apply, function))(*x)

    return wrapped
