"""A matrix and its responses, as a source of rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.alignment import aligned
from linfit._data.chunk import Chunk, Header, Source
from linfit._data.columns import column_keys, dimensions, is_frame, read_matrix
from linfit._data.sources import open_new
from linfit._data.sources.memory import MemorySource
from linfit._data.values import Numbers, Value
from linfit._errors import DataError
from linfit._linalg.arrays import Array

# Rows are turned into columns this many values at a time, which the cache can hold.
_TILE = 1 << 15


class _MatrixChunk(Chunk):
    """Its frame is a dict of arrays."""

    def __init__(self, columns: dict[str, Array], header: Header, size: int, index: "pd.Index[Any] | None") -> None:
        self.frame, self.header, self.size, self._index = columns, header, size, index

    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.size) if self._index is None else self._index

    def series(self, name: str) -> Any:
        return pd.Series(self.frame[self.header.key(name)], self.index)

    def read(self, name: str) -> Value:
        return Numbers(self.frame[self.header.key(name)])

    def only(self, header: Header) -> Chunk:
        return _MatrixChunk({key: self.frame[key] for key in header.keys}, header, self.size, self._index)


def matrix_source(X: Any, y: Any) -> tuple[MemorySource, list[str], list[str], int | None]:
    """A copy of both, the names of X's columns and of y's, and which of X's is the first that is constant."""
    labelled = [given for given in (X, y) if isinstance(given, pd.Series | pd.DataFrame)]
    if len(labelled) == 2:
        y = aligned(y, X.index, "y")
    (columns, names), (responses, own) = _copied(X, "X"), _copied(y, "y")
    if responses.shape[1] != columns.shape[1]:
        raise DataError(f"y has {responses.shape[1]:,} rows, but X has {columns.shape[1]:,}")
    while set(own) & set(names):
        own = [name + "_" for name in own]
    arrays = dict(zip(names + own, [*columns, *responses], strict=True))
    chunk = _MatrixChunk(arrays, Header(names + own), columns.shape[1], labelled[0].index if labelled else None)
    return MemorySource(chunk), names, own, first_constant(columns)


def first_constant(columns: Array) -> int | None:
    """Which column is the first that has one value, other than zero, in all of several rows."""
    if columns.shape[1] < 2:
        return None
    alike = np.flatnonzero((columns[:, 0] == columns[:, -1]) & (columns[:, 0] != 0))
    return next((int(j) for j in alike if (columns[j] == columns[j, 0]).all()), None)


def _copied(given: Any, what: str) -> tuple[Array, list[str]]:
    if hasattr(given, "to_frame") and not isinstance(given, pd.Index):  # A Series, of pandas or polars.
        given = given.to_frame(what.lower() if given.name in (None, "") else given.name)
    matrix = read_matrix(given, what)
    columns, step = np.empty(matrix.values.shape), max(_TILE // (len(matrix.names) + 1), 64)
    for start in range(0, matrix.values.shape[1], step):
        columns[:, start : start + step] = matrix.values[:, start : start + step]
    if is_frame(given):
        return columns, list(matrix.names)
    return columns, ["y"] if what == "y" and len(columns) == 1 else [what.lower() + number for number in matrix.names]


def open_new_matrix(given: Any, names: list[str], numeric: Collection[str]) -> Source:
    """New data for a fit of a matrix. In the columns that were `numeric`, truth values are again 0 and 1."""
    source = open_new(_named_as_fitted(given, names))
    assert isinstance(source, MemorySource)
    present = [name for name in numeric if name in source.header]
    chunk = source.first(present)
    values = {name: chunk.read(name) for name in present}
    flags = {name: Numbers(v.floats) for name, v in values.items() if isinstance(v, Numbers) and v.kind == "logical"}
    return source.with_variables(flags) if flags else source


def _named_as_fitted(given: Any, names: list[str]) -> Any:
    """Columns are matched by name where both sides have names, or else by position."""
    if is_frame(given):
        was_array = names == [f"x{j}" for j in range(1, given.shape[1] + 1)]
        if not was_array or not set(names).isdisjoint(column_keys(given)):
            return given
        return given.set_axis(names, axis=1) if isinstance(given, pd.DataFrame) else _by_position(given, names)
    if isinstance(given, list):
        return given if given and isinstance(given[0], Mapping) else _by_position(given, names)
    # A Series of polars has no labels, so it is as an array.
    is_array = (isinstance(given, np.ndarray) and given.ndim > 0) or (
        hasattr(given, "to_pandas") and dimensions(given) == 1
    )
    return _by_position(given, names) if is_array else given


def _by_position(given: Any, names: list[str]) -> dict[str, Array]:
    """One dimension is one row, unless there is one column."""
    columns = read_matrix(given, "the new data").values
    if len(names) > 1 and not is_frame(given) and np.ndim(given) == 1:
        columns = columns.T
    if len(columns) != len(names):
        raise DataError(f"the new data has {len(columns):,} columns, but the fit has {len(names):,}")
    return dict(zip(names, columns, strict=True))
