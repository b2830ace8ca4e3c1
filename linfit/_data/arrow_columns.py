"""An Arrow column, read as the frame that wrote it would be."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit._data.values import Factor, LostOrder, Numbers, Value, as_factor, factorized
from linfit._errors import DataError


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def type_of(field: Any) -> Any:
    """Until pandas has handed pyarrow a Period or an Interval, such a type is only a note on a plain field."""
    if not (field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."):
        return field.type
    pa.array(pd.PeriodIndex([], freq="D").array)  # From here on pyarrow knows both, in any schema that it reads.
    return pa.ipc.read_schema(pa.schema([field]).serialize()).field(0).type


def column_of(table: Any, key: str) -> Any:
    column, kind = table[key], type_of(table.schema.field(key))
    return column if kind == column.type else kind.wrap_array(column)


def _plain(column: Any) -> Any:
    """With the types that pyarrow can compute on. The codes of a dictionary must be signed, for -1."""
    kind = column.type
    if not pa.types.is_dictionary(kind):
        return column.cast(pa.large_string()) if kind == pa.string_view() else column
    codes = kind.index_type if pa.types.is_signed_integer(kind.index_type) else pa.int32()
    levels = pa.large_string() if kind.value_type == pa.string_view() else kind.value_type
    return column if (plain := pa.dictionary(codes, levels, kind.ordered)) == kind else column.cast(plain)


def as_series(column: Any) -> "pd.Series[Any]":
    column = _plain(column)
    if pa.types.is_dictionary(column.type):
        found = _factor(column)
        return pd.Series(pd.Categorical.from_codes(found.codes, pd.Index(found.levels), found.ordered))
    if getattr(column.type, "extension_name", "").startswith("pandas."):
        return pd.Series(column.type.to_pandas_dtype().__from_arrow__(column))
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if column.null_count else {}
    series: pd.Series[Any] = column.to_pandas(date_as_object=False, types_mapper=nullable.get)
    return series


def decoded(column: Any, name: str) -> "Value | pd.Series[Any]":
    """Numbers, text and dictionaries as values. Any other type goes by way of pandas."""
    try:
        column = _plain(column)
        if pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not column.null_count):
            return Numbers(column.to_numpy(zero_copy_only=False))
        if is_text(column.type):
            return replace(_factor(column.dictionary_encode()), sort=True, text=True)
        return _factor(column) if pa.types.is_dictionary(column.type) else as_series(column)
    except pa.ArrowException as error:
        raise DataError(f"column {name!r}, of the type {column.type}, cannot be read: {error}") from error


def _factor(column: Any) -> Factor:
    parts = getattr(column, "chunks", [column]) or [pa.array([], column.type)]
    codes, start = [], 0
    for part in parts:  # Each has a dictionary of its own, which may hold a null or the same value twice.
        own = (part.indices.fill_null(-1) if part.indices.null_count else part.indices).to_numpy()
        codes.append(np.where(own < 0, -1, own.astype(np.intp) + start) if start else own)
        start += len(part.dictionary)
    places, levels = factorized(as_series(pa.concat_arrays([part.dictionary for part in parts])))
    joined = codes[0] if len(codes) == 1 else np.concatenate(codes)
    joined, ordered = joined if len(levels) == start else np.concatenate([places, [-1]])[joined], column.type.ordered
    return Factor(joined, levels, ordered=ordered, incidental=None if ordered else levels)


def pandas_columns(schema: Any) -> Mapping[str, Any]:
    """What pandas says of each column, if it wrote the data."""
    return {column["field_name"]: column for column in _pandas(schema).get("columns", [])}


def stored_index(schema: Any) -> list[str]:
    return [name for name in _pandas(schema).get("index_columns", []) if isinstance(name, str)]


def _pandas(schema: Any) -> Any:
    return json.loads((schema.metadata or {}).get(b"pandas", "{}"))


def as_written(value: Value, field: Any, described: Mapping[str, Any], from_folders: bool) -> Value:
    """Restore what the type lost. `described` is pandas's entry for the column, if there is one."""
    for key, text in (field.metadata or {}).items():
        if key.startswith(b"_PL_ENUM_VALUES") and isinstance(value, Factor):
            return as_enum(value, _enum_levels(text))
        if key.startswith(b"_PL_CATEGORICAL") and isinstance(value, Factor):
            return replace(value, sort=True, ordered=False, text=False)
    if described.get("pandas_type") != "categorical":
        return value
    if from_folders and isinstance(value, Factor):
        return LostOrder(value.codes, value.levels, sort=True)
    if not isinstance(value, Factor) or value.text:
        # Parquet keeps the categories only of text. Others come back as plain values, whose order is natural.
        return replace(as_factor(value), ordered=described["metadata"]["ordered"], text=False, logical=False)
    return replace(value, incidental=None)


def as_enum(factor: Factor, levels: list[str]) -> Factor:
    """A polars Enum has an order of its own. polars has no unordered kind of it, so it counts as unordered."""
    return Factor(factor.lookup(pd.Index(levels).get_indexer(factor.identities), -1), np.array(levels, object))


def _enum_levels(text: bytes) -> list[str]:
    """Each level follows its length in bytes: b"2;lo4;high" holds lo and high."""
    levels, start = [], 0
    while start < len(text):
        end = text.index(b";", start) + 1
        start = end + int(text[start : end - 1])
        levels.append(text[end:start].decode())
    return levels
