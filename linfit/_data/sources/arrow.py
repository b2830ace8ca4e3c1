"""Arrow tables, and polars frames by way of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from linfit._data.chunk import Chunk, Header
from linfit._data.columns import read_series
from linfit._data.sources.memory import WholeSource
from linfit._data.values import Factor, Numbers, Value
from linfit._errors import DataError


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class ArrowChunk(Chunk):
    """Rows `start` onwards, in a table or batch. The columns in `text` are dictionaries only for speed."""

    def __init__(self, table: Any, header: Header, start: int = 0, text: Collection[str] = ()) -> None:
        super().__init__(table, header, ())
        self.start, self.text = start, text

    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.start, self.start + self.size)

    def _column(self, name: str) -> Any:
        column = self.frame[self.header.key(name)]
        kind = column.type
        if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):  # Missing will be -1.
            return column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
        return column

    def series(self, name: str) -> "pd.Series[Any]":
        series: pd.Series[Any] = self._column(name).to_pandas(date_as_object=False)
        return series

    def read(self, name: str) -> Value:
        column = self._column(name)
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return Numbers(column.to_numpy(zero_copy_only=False))
        if is_text(column.type):
            return _factor(column.dictionary_encode(), text=True)
        if pa.types.is_dictionary(column.type):
            return _factor(column, text=self.header.key(name) in self.text)
        return read_series(self.series(name), name)


def _factor(column: Any, text: bool) -> Factor:
    if isinstance(column, pa.ChunkedArray):
        column = column.unify_dictionaries().combine_chunks()
    codes = column.indices
    codes = (codes.fill_null(-1) if codes.null_count else codes).to_numpy()
    levels = column.dictionary.to_numpy(zero_copy_only=False)
    return Factor(codes, levels, sort=text, ordered=column.type.ordered, text=text)


class TableSource(WholeSource):
    def __init__(self, table: Any) -> None:
        self.header = Header(table.column_names)
        self.chunk = ArrowChunk(table, self.header)


class _PolarsChunk(ArrowChunk):
    def __init__(self, frame: Any, header: Header) -> None:
        super().__init__(frame.to_arrow(), header)
        self.types = {name: kind.base_type().__name__ for name, kind in frame.schema.items()}

    def read(self, name: str) -> Value:
        value = super().read(name)
        # Only an Enum has an order of its own, and polars has no unordered kind of it.
        kind = self.types[self.header.key(name)]
        return replace(value, sort=kind != "Enum", ordered=False) if isinstance(value, Factor) else value


class PolarsSource(WholeSource):
    def __init__(self, frame: Any) -> None:
        self.frame = frame.clone().lazy()
        self.header = Header(frame.collect_schema().names())

    def first(self, columns: Sequence[str]) -> Chunk:
        import polars as pl

        # By position, since polars reads some names as patterns. One column is needed to count the rows.
        positions = [self.header.keys.index(self.header.key(name)) for name in columns] or [0]
        try:
            return _PolarsChunk(self.frame.select(pl.nth(positions)).collect(), self.header)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise DataError(f"polars could not collect the data: {error}") from error
