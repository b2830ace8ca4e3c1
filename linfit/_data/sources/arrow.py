"""Arrow tables, and polars frames by way of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy import polars as pl

from linfit._data.arrow_columns import as_enum, as_series, as_written, column_of, pandas_columns, stored_index
from linfit._data.chunk import Chunk, Header
from linfit._data.columns import read_column
from linfit._data.sources.memory import HeldChunk, MemorySource
from linfit._data.values import Factor, Value
from linfit._errors import CHANGED, DataError


class ArrowChunk(Chunk):
    """Rows `start` onwards, in a table or batch.

    The columns in `text` are dictionaries only for speed. Those in `folders` come from the names of folders.
    """

    def __init__(
        self,
        table: Any,
        header: Header,
        described: Mapping[str, Any],
        start: int = 0,
        text: Collection[str] = (),
        folders: Collection[str] = (),
        origin: int | None = None,
    ) -> None:
        super().__init__(table, header)
        self.described, self.start, self.text, self.folders, self.origin = described, start, text, folders, origin

    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.start, self.start + self.size)

    def series(self, name: str) -> Any:
        return as_series(column_of(self.frame, self.header.key(name)))

    def read(self, name: str) -> Value:
        key = self.header.key(name)
        value = read_column(column_of(self.frame, key), name)
        value = replace(value, sort=True, text=True) if key in self.text and isinstance(value, Factor) else value
        return as_written(value, self.frame.schema.field(key), self.described.get(key, {}), key in self.folders)

    def only(self, header: Header) -> Chunk:
        table = self.frame.select(list(header.keys)).replace_schema_metadata()
        # Taking the rows copies them: a slice would be pickled with all of the table that it was cut from.
        return ArrowChunk(table.take(np.arange(self.size)), header, self.described, folders=self.folders)


def table_source(table: Any) -> MemorySource:
    return MemorySource(
        ArrowChunk(table, Header(table.column_names, stored_index(table.schema)), pandas_columns(table.schema))
    )


class _PolarsChunk(Chunk):
    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.size)

    def _column(self, name: str) -> Any:
        column = self.frame.get_column(self.header.key(name))
        if column.dtype.is_integer() and "128" in str(column.dtype):  # Arrow has no such type.
            try:
                return column.cast(pl.Decimal(38, 0))
            except pl.exceptions.PolarsError as error:
                raise DataError(f"column {name!r} has numbers of more than 38 digits") from error
        if column.dtype == pl.Object:
            raise DataError(f"column {name!r} holds Python objects, not numbers or text")
        return column

    def series(self, name: str) -> Any:
        return as_series(_in_arrow(self._column(name)))

    def read(self, name: str) -> Value:
        column = self._column(name)
        value = read_column(_in_arrow(column), name)
        if not isinstance(value, Factor):
            return value
        if isinstance(column.dtype, pl.Enum):
            return as_enum(value, column.dtype.categories.to_list())
        return replace(value, sort=True, ordered=False)

    def only(self, header: Header) -> Chunk:
        return _PolarsChunk(self.frame[:, [self.frame.columns.index(key) for key in header.keys] or [0]], header)


def _in_arrow(column: Any) -> Any:
    """By way of a table, whose field names an extension type that pyarrow does not know yet."""
    return column_of(column.to_frame().to_arrow(), column.name)


def polars_source(frame: Any) -> MemorySource:
    return MemorySource(_PolarsChunk(frame.clone(), Header(frame.columns)))


class LazySource(MemorySource):
    """A polars LazyFrame. Columns are collected when they are first needed, and must come with the same rows."""

    def __init__(self, frame: Any) -> None:
        self.lazy, self.header = frame.clone(), Header(frame.collect_schema().names())
        self._inner: _PolarsChunk | None = None

    def first(self, columns: Sequence[str]) -> HeldChunk:
        known = [] if self._inner is None else self._inner.frame.columns
        # One column is needed to count the rows.
        wanted = [self.header.key(name) for name in columns] or known or self.header.keys[:1]
        if new := [key for key in dict.fromkeys(wanted) if key not in known]:
            frame = self._collected([*known, *new])
            if self._inner is None:
                self._inner = _PolarsChunk(frame, self.header)
                self.chunk = HeldChunk(self._inner, {})
            elif frame[:, : len(known)].equals(self._inner.frame):
                self._inner.frame = frame
            else:
                raise DataError(f"{CHANGED} A LazyFrame may give other rows, or another order: collect() it first.")
        return super().first(columns)

    def _collected(self, keys: list[str]) -> Any:
        try:  # By position, since polars reads some names as patterns.
            return self.lazy.select(pl.nth([self.header.keys.index(key) for key in keys])).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise DataError(f"polars could not collect the data: {error}") from error

    def with_variables(self, variables: Mapping[str, Value]) -> MemorySource:
        self.first(self.header.names)
        return super().with_variables(variables)
