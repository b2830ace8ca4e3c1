"""A pandas or Arrow column of any type, read as numbers or as a factor."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import EXACT, Factor, Numbers, Value, factorized, label, text_factor
from linfit._errors import DataError
from linfit._linalg.arrays import Array
lazy from linfit._data.arrow_columns import decoded

_DAY = np.timedelta64(1, "D")
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TEMPORAL = {"date", "datetime", "datetime64", "timedelta", "timedelta64"}


def read_series(series: "pd.Series[Any]", name: str) -> Value:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        values = np.asarray(series.values)
        return Numbers(
            values if dtype.isnative else values.astype(dtype.newbyteorder()),
            "logical" if dtype.kind == "b" else "number",
        )
    array: Any = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(array.codes, dtype.categories, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "MOV":
        return read_column(array.__arrow_array__(), name)
    if isinstance(dtype, pd.PeriodDtype):
        return read_series(series.dt.to_timestamp(), name)
    if dtype.kind in "iu" and not series.hasnans:  # Identifiers may have more digits than a float.
        return Numbers(series.to_numpy(f"{dtype.kind}8"))
    if dtype.kind in "fiub":
        values = series.to_numpy(float, na_value=np.nan)
        exact = array.copy() if dtype.kind in "iu" and _may_be_rounded(values) else None
        return Numbers(values, "logical" if dtype.kind == "b" else "number", exact=exact)
    if dtype.kind == "m":
        lengths = pd.to_timedelta(series)
        return Numbers(lengths.to_numpy(f"m8[{lengths.dt.unit}]") / _DAY, "duration", exact=lengths.array.copy())
    if dtype.kind == "M":
        moments = series if series.dt.tz is None else series.dt.tz_convert(None)
        return Numbers(
            (moments.to_numpy() - np.datetime64(0, "s")) / _DAY, "date", zone=series.dt.tz, exact=array.copy()
        )
    return _objects(series, name)


def read_column(column: Any, name: str) -> Value:
    """An Arrow column."""
    found = decoded(column, name)
    return read_series(found, name) if isinstance(found, pd.Series) else found


def _may_be_rounded(values: Array) -> bool:
    return bool((np.abs(values) >= EXACT).any())


def _objects(series: "pd.Series[Any]", name: str) -> Value:
    """Text, or Python objects, which are judged by their distinct values."""
    try:
        codes, distinct = factorized(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"column {name!r} holds lists or other containers, not numbers or text") from error
    kind = pd.api.types.infer_dtype(distinct)
    if kind == "string":
        return Factor(codes, distinct, sort=True, text=True)
    if kind == "complex":
        raise DataError(f"column {name!r} holds complex numbers")
    values: Any = distinct.tolist()
    found = Factor(codes, distinct)
    if kind == "boolean":
        return Numbers(found.lookup(np.array(values, float)), "logical")
    if kind in _NUMERIC or all(isinstance(value, Real | Decimal) for value in values):
        floats = np.array(values, float)
        if not _may_be_rounded(floats):
            return Numbers(found.lookup(floats))
        whole = [int(value) if np.isfinite(float(value)) and value == int(value) else float(value) for value in values]
        return Numbers(found.lookup(floats), exact=found.lookup(np.array(whole, object), None))
    if kind in _TEMPORAL:
        times = pd.to_timedelta(values) if kind.startswith("timedelta") else _moments(values, name)
        return read_series(pd.Series(times.array.take(codes, allow_fill=True)), name)
    return text_factor(codes, [label(value) for value in values])


def _moments(values: list[Any], name: str) -> Any:
    """Dates and times as a DatetimeIndex. Microseconds reach the year 9999, as nanoseconds do not."""
    zones = [getattr(value, "tzinfo", None) for value in values]
    if not any(zones):
        return pd.DatetimeIndex(np.array(values, "datetime64[us]"))
    if not all(zones):
        raise DataError(f"column {name!r} has some times with a zone and some without")
    universal = [value.astimezone(datetime.UTC).replace(tzinfo=None) for value in values]
    return _moments(universal, name).tz_localize("UTC").tz_convert(zones[0])


def dimensions(given: Any) -> int:
    """Of an array, or of any library's column or frame. Only some have `ndim`. A list counts as one column."""
    return len(given.shape) if hasattr(given, "shape") else 1


def is_frame(given: Any) -> bool:
    """Whether this is a frame of pandas or polars, or an Arrow table."""
    return isinstance(given, pd.DataFrame) or (hasattr(given, "to_pandas") and dimensions(given) == 2)


def column_keys(frame: Any) -> list[Any]:
    """An Arrow table's `columns` are its values."""
    return list(frame.columns if isinstance(frame, pd.DataFrame) else getattr(frame, "column_names", frame.columns))


def _frame_matrix(frame: pd.DataFrame, name: str) -> Numbers:
    names = tuple(map(str, frame.columns.tolist()))
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        return Numbers(frame.to_numpy(float).T, names=names)
    columns = []
    for column, series in frame.items():  # Nullable types, and objects such as Decimals.
        value = read_series(series, str(column))
        if isinstance(value, Factor) or value.kind in ("date", "duration"):
            raise DataError(f"{name} must be numeric, but its column {column!r} is not. A formula codes factors.")
        columns.append(value.floats)
    return Numbers(np.array(columns), names=names)


def read_matrix(given: Any, name: str) -> Numbers:
    """A frame or a 2-D array of numbers, as a variable of several columns."""
    if is_frame(given):
        return _frame_matrix(given if isinstance(given, pd.DataFrame) else given.to_pandas(), name)
    try:
        values = np.asanyarray(given).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numeric, a dense array of real numbers: {error}") from error
    if values.ndim not in (1, 2):
        raise DataError(f"{name} must have one or two dimensions, not {values.ndim}")
    columns = np.atleast_2d(np.asarray(values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else values).T)
    return Numbers(columns, names=tuple(map(str, range(1, len(columns) + 1))))
