"""Rows that are all in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.alignment import aligned
from linfit._data.chunk import Chunk, Header
from linfit._data.columns import dimensions, read_matrix
from linfit._data.fingerprint import Fingerprint
from linfit._data.values import Factor, Numbers, Value
from linfit._errors import CHANGED, DataError


class HeldChunk(Chunk):
    """All the rows, with any variables that were given beside them. A column is read once, and then watched."""

    def __init__(self, inner: Chunk, beside: Mapping[str, Value], header: Header | None = None) -> None:
        self.inner, self.beside, self.size = inner, beside, inner.size
        self.header = header or (inner.header.beside(beside) if beside else inner.header)
        self._read: dict[str, tuple[Value, Fingerprint]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_read": {}}

    def only(self, header: Header) -> Chunk:
        inner = self.inner.only(self.inner.header.only([name for name in header.names if name not in self.beside]))
        return HeldChunk(inner, {name: self.beside[name] for name in header.names if name in self.beside}, header)

    @property
    def index(self) -> "pd.Index[Any]":
        return self.inner.index

    def series(self, name: str) -> Any:
        if name not in self.beside:
            return self.inner.series(name)
        value = self.beside[name]
        if isinstance(value, Factor):
            return pd.Series(value.lookup(np.array(value.level_values, object), None), self.index).infer_objects()
        if value.values.ndim == 2:
            return pd.DataFrame(value.values.T, self.index, list(value.names))
        return pd.Series(value.values if value.exact is None else value.exact, self.index)

    def read(self, name: str) -> Value:
        if name not in self._read:
            value = replace(self.beside[name]) if name in self.beside else self.inner.read(name)
            fingerprint = Fingerprint.of(value.codes if isinstance(value, Factor) else value.values)
            if isinstance(value, Numbers):
                value.finite = fingerprint.finite
            self._read[name] = value, fingerprint
        return self._read[name][0]

    def check_unchanged(self, columns: Sequence[str]) -> None:
        for value, fingerprint in (self._read[name] for name in columns if name in self._read):
            if not fingerprint.matches(value.codes if isinstance(value, Factor) else value.values):
                raise DataError(CHANGED)


class MemorySource:
    whole = True

    def __init__(self, chunk: Chunk, beside: Mapping[str, Value] | None = None, header: Header | None = None) -> None:
        self.chunk = HeldChunk(chunk, beside or {}, header)
        self.header = self.chunk.header

    def first(self, columns: Sequence[str]) -> HeldChunk:
        self.chunk.check_unchanged(columns)
        return self.chunk

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return function(self.first(columns))

    def only(self, columns: Sequence[str]) -> MemorySource:
        chunk = self.first(columns)
        return MemorySource(chunk.only(chunk.header.only(columns)))

    def with_variables(self, variables: Mapping[str, Value]) -> MemorySource:
        """With further variables, which `.` does not stand for."""
        inner, beside = self.chunk.inner, {**self.chunk.beside, **variables}
        return MemorySource(inner, beside, inner.header.beside(beside, {*self.header.hidden, *variables}))


def pandas_source(frame: pd.DataFrame, beside: Mapping[str, Value] | None = None) -> MemorySource:
    columns = frame.columns
    if columns.nlevels > 1:
        raise DataError("the columns have several levels. Flatten them: df.columns = df.columns.map('_'.join)")
    # Under copy-on-write a shallow copy costs nothing, and later changes to the user's frame do not reach it.
    return MemorySource(Chunk(frame.copy(deep=False), Header(columns.tolist())), beside)


def dict_source(columns: Mapping[Any, Any]) -> MemorySource:
    """A dict of columns, some of which may be matrices. A dict of single values is one row."""
    matrices = {name: given for name, given in columns.items() if dimensions(given) == 2}
    plain = {name: given for name, given in columns.items() if name not in matrices}
    index: Any = [0] if columns and all(map(pd.api.types.is_scalar, columns.values())) else None
    if matrices and not any(isinstance(given, pd.Series) for given in plain.values()):
        first = next(iter(matrices.values()))
        index = getattr(first, "index", range(len(first)))
    try:
        frame = pd.DataFrame(plain, index=index, copy=True)
        if any(len(given) != len(frame) for given in matrices.values()):
            raise ValueError("their lengths differ")
    except (TypeError, ValueError) as error:
        lengths = ", ".join(f"{name}: {len(values)}" for name, values in columns.items() if hasattr(values, "__len__"))
        raise DataError(f"the columns do not make a table ({error}). Their lengths are {lengths}.") from error
    beside = {
        str(name): read_matrix(aligned(given, frame.index, name) if isinstance(given, pd.DataFrame) else given, name)
        for name, given in matrices.items()
    }
    return pandas_source(frame, beside)
