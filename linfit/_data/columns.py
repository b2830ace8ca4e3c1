"""A pandas column of any type, read as numbers or as a factor."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import Factor, Numbers, Value, factorized, label
from linfit._errors import DataError

_DAY = pd.Timedelta(days=1)
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TEMPORAL = {"date", "datetime", "datetime64", "timedelta", "timedelta64"}


def read_series(series: "pd.Series[Any]", name: str) -> Value:
    return read_array(series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array, name)


def read_array(array: Any, name: str) -> Value:
    """A numpy array or a pandas extension array."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return Numbers(array, "logical" if dtype.kind == "b" else "number")
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(array.codes, dtype.categories, ordered=bool(dtype.ordered))
    series: Any = pd.Series(array, dtype=dtype, copy=False)
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_series(array.__arrow_array__().to_pandas(), name)
    if isinstance(dtype, pd.PeriodDtype):
        return read_series(series.dt.to_timestamp(), name)
    if dtype.kind in "iu" and not series.hasnans:  # Identifiers may have more digits than a float.
        return Numbers(series.to_numpy(f"{dtype.kind}8"))
    if dtype.kind in "fiub":
        return Numbers(series.to_numpy(float, na_value=np.nan), "logical" if dtype.kind == "b" else "number")
    if dtype.kind == "m":
        return Numbers((series / _DAY).to_numpy(float, na_value=np.nan), "duration")
    if dtype.kind == "M":
        return _dates(series)
    return _objects(series, name)


def _dates(series: Any) -> Numbers:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = series.array.__arrow_array__().to_pandas(date_as_object=False)
    moments = series if series.dt.tz is None else series.dt.tz_convert(None)
    days = (moments.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return Numbers(days, "date", zone=series.dt.tz)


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
        return Numbers(found.lookup(np.array(values, float)))
    if kind in _TEMPORAL:
        times = pd.to_timedelta(values) if kind.startswith("timedelta") else pd.to_datetime(values, utc=True)
        days = read_series(pd.Series(times), name)
        assert isinstance(days, Numbers)
        return Numbers(found.lookup(days.values), days.kind)
    return Factor(codes, np.array([label(value) for value in values], object), sort=True, text=True)
