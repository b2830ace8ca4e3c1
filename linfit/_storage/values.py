"""Levels, constants and tables as JSON, and back. A value that JSON lacks is an object with one key: its kind."""

import datetime
import math
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import scipy

from linfit._formula.tree import Call, Node
from linfit._linalg.arrays import Matrix
from linfit._storage.archive import ArrayReader, ArrayWriter


def text_of(node: Node) -> str:
    """An expression, with the `factor()` that `aov` puts around a column without changing its label."""
    unwritten = isinstance(node, Call) and any(child.label == node.label for child in node.children)
    return f"factor({node.label})" if unwritten else node.label


def value_entry(value: Any, strict: bool = False) -> Any:
    """A level of any other type is kept as its label, unless `strict`, when that is a TypeError."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, Enum) and strict:  # One may also be text or a number, and would come back as that.
        raise TypeError(type(value).__name__)
    if value is None or isinstance(value, str | bool | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float | Decimal):
        return {"number" if isinstance(value, float) else "decimal": str(value)}
    if isinstance(value, datetime.datetime):
        return {"time": [value.isoformat(), _zone_name(value.tzinfo)]}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"duration": pd.Timedelta(value).isoformat()}
    if isinstance(value, datetime.time) and not isinstance(value.tzinfo, ZoneInfo):
        return {"clock": value.isoformat()}
    if isinstance(value, pd.Period):
        return {"period": [value.ordinal, value.freqstr]}
    if isinstance(value, UUID | bytes):
        return {"uuid": str(value)} if isinstance(value, UUID) else {"bytes": value.hex()}
    if isinstance(value, pd.Interval):
        return {"interval": [value_entry(value.left), value_entry(value.right), value.closed]}
    if isinstance(value, pd.DataFrame):
        return {
            "table": [
                value_entry(part) for part in (value.to_numpy().tolist(), _labels(value.index), _labels(value.columns))
            ]
        }
    if isinstance(value, np.ndarray | pd.Series | pd.Index):
        # tolist would turn nanoseconds into whole numbers.
        return {"array": value_entry(list(value) if value.dtype.kind in "mM" else value.tolist(), strict)}
    if isinstance(value, tuple):
        return {"tuple": value_entry(list(value), strict)}
    if isinstance(value, list | range):
        return [value_entry(part, strict) for part in value]
    if strict:
        raise TypeError(type(value).__name__)
    return str(value)


def _labels(index: "pd.Index[Any]") -> Any:
    return None if isinstance(index, pd.RangeIndex) else index.tolist()


def _zone_name(zone: Any) -> str | None:
    return getattr(zone, "key", getattr(zone, "zone", None))


def value_of(entry: Any) -> Any:
    if isinstance(entry, list):
        return list(map(value_of, entry))
    if not isinstance(entry, dict):
        return entry
    ((kind, content),) = entry.items()
    if kind == "time":
        time = pd.Timestamp(content[0])
        return time if content[1] is None else time.tz_convert(content[1])
    readers: dict[str, Any] = {
        "number": float,
        "decimal": Decimal,
        "date": datetime.date.fromisoformat,
        "duration": pd.Timedelta,
        "clock": datetime.time.fromisoformat,
        "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
        "uuid": UUID,
        "bytes": bytes.fromhex,
        "tuple": tuple,
        "interval": lambda parts: pd.Interval(*parts),
        "table": lambda parts: pd.DataFrame(*parts),
        "array": np.array,
    }
    return readers[kind](value_of(content))


def index_entry(index: "pd.Index[Any]", arrays: ArrayWriter) -> Any:
    numeric = isinstance(index.dtype, np.dtype) and index.dtype.kind in "fiub"
    return arrays(index.to_numpy()) if numeric else value_entry(index.tolist(), strict=True)


def index_of(entry: Any, arrays: ArrayReader) -> "pd.Index[Any]":
    values = values_of(entry) if isinstance(entry, list) else arrays(entry, -1)
    index: pd.Index[Any] = pd.Index(values, tupleize_cols=False)
    return index


def values_of(entry: list[Any]) -> list[Any]:
    """Levels or rows' labels. Version 1 wrote a tuple as a list."""
    return [tuple(values_of(own)) if isinstance(own, list) else value_of(own) for own in entry]


def matrix_entry(matrix: Matrix | None, arrays: ArrayWriter) -> Any:
    if matrix is None or isinstance(matrix, np.ndarray):
        return arrays(matrix)
    entries = scipy.sparse.csr_array(matrix).sorted_indices().tocoo()
    return {
        "shape": entries.shape,
        "rows": arrays(entries.row),
        "columns": arrays(entries.col),
        "values": arrays(entries.data),
    }


def matrix_of(entry: Any, arrays: ArrayReader, *shape: int) -> Matrix:
    if "rows" not in entry:
        return arrays(entry, *shape)
    if any(want not in (-1, got) or got > 1 << 28 for want, got in zip(shape, entry["shape"], strict=True)):
        raise ValueError("a sparse matrix has the wrong shape")
    places = arrays(entry["rows"]), arrays(entry["columns"])
    return scipy.sparse.csr_array((arrays(entry["values"]), places), shape=tuple(entry["shape"]))
