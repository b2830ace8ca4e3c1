"""The values of a partition key, which its folders' names hold only as text."""

import datetime
import re
import zoneinfo
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from linfit._errors import DataError

_MISSING = "__HIVE_DEFAULT_PARTITION__"
# What older writers put for a missing value. Beside numbers or times, these can be nothing else.
_MISSING_NUMBER = {"NULL", "nan", "NaN", "NaT", "<NA>"}

# No writer pads a number on the left: 01 is text.
_WHOLE = re.compile(r"0|-?[1-9]\d*")
# A float has no more digits than it needs, as in 2, 2.0, 0.25, 1e-05 and 1.0E20. A decimal's are fixed, as in 0.50.
_FLOAT = re.compile(r"-?(?:(?:0|[1-9]\d*)(?:\.0|\.\d*[1-9])?|\d(?:\.\d+)?[eE][-+]\d+|\d\.\d+E\d+|inf|Infinity)")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+")
_TRUTH = re.compile(r"true|false|True|False")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?"
_TIME = re.compile(rf"{_DATE.pattern}[ T]{_CLOCK}")
_ZONED_TIME = re.compile(rf"{_TIME.pattern}(?:Z|[-+]\d\d(?::?\d\d)?)")
_DURATION = re.compile(rf"-?\d+ days \+?{_CLOCK}")
_HOURS = re.compile(rf"-?\d*{_CLOCK}")


def partition_column(name: str, texts: Sequence[str | None], described: Mapping[str, Any], from_pandas: bool) -> Any:
    """A key's value for each file: in the type that pandas recorded, or else in the one that is written that way.

    `described` is pandas's entry for the key. Dask leaves none, but its files too are `from_pandas`.
    """
    values = pa.array([None if text == _MISSING else text for text in texts], pa.string())
    if described and described["pandas_type"] != "categorical":
        return as_described(name, values, described)
    # NULL is what DuckDB once wrote for a missing value. pandas never did, nor does a writer of Hive's marker.
    null_is_text = from_pandas or _MISSING in texts
    missing = _MISSING_NUMBER - {"NULL"} if null_is_text else _MISSING_NUMBER
    typed = _as_written([None if text in missing else text for text in values.to_pylist()])
    if typed is not None:
        return typed
    if "NULL" in texts and not null_is_text:
        raise DataError(
            f"the folder {name}=NULL may hold missing values or the text 'NULL', and the files do not say which. "
            f"If they are missing, rename it {name}={_MISSING}. "
            "If it is text, pass pyarrow.dataset.dataset(path, partitioning='hive')."
        )
    return as_described(name, values, described)


def as_described(name: str, texts: Any, described: Mapping[str, Any]) -> Any:
    """An Arrow array of text, in the type that pandas recorded."""
    kind, stored = described.get("pandas_type", ""), described.get("numpy_type", "")
    extra = described.get("metadata") or {}
    if extra.get("ordered"):
        raise DataError(
            f"{name!r} was an ordered Categorical, and the folders' names have lost its order. Do not partition by it."
        )
    try:
        if kind == "datetimetz":
            return pa.array(_moments(texts.to_pandas(), utc=True).tz_convert(extra["timezone"]))
        if stored.startswith("timedelta64"):
            # pandas writes a count of the type's ticks, and Dask "1 days 00:00:00".
            ticks = all(map(_WHOLE.fullmatch, texts.drop_null().unique().to_pylist()))
            return pa.array((texts.cast(pa.int64()) if ticks else texts).to_pandas().astype(stored))
        if stored.startswith("period"):
            return pa.array(pd.array(texts.to_pylist(), dtype=stored))
        if kind == "datetime":
            return pa.array(_moments(texts.to_pandas(), utc=False))
        if kind == "date":
            return texts.cast(pa.date32())
        if kind == "time":
            return pa.array([text and datetime.time.fromisoformat(text) for text in texts.to_pylist()])
        if kind == "decimal":
            return texts.cast(pa.decimal256(extra["precision"], extra["scale"]))
        if kind.startswith(("int", "uint", "float", "bool")):
            return texts.cast(pa.type_for_alias(kind))
    except ValueError as error:
        raise DataError(f"the folders' values of {name!r} are not all {stored}, as the files say: {error}") from error
    return texts


def _moments(texts: Any, utc: bool) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(texts, format="ISO8601", utc=utc))


def _as_written(texts: list[str | None]) -> Any:
    """The values, if all are written as numbers, truth values, times or durations are. Otherwise None."""
    present = {text for text in texts if text is not None}
    read = _reader(present) if present else None
    if read is None:
        return None
    try:
        values = read(pa.array(texts, pa.string()))
    except ValueError:  # Such as 2024-13-45, or a whole number of more than 64 bits.
        return None
    # Different folders hold different values: 1 beside 1.0 is text.
    return values if len(values.drop_null().unique()) == len(present) else None


def _reader(texts: Collection[str]) -> Callable[[Any], Any] | None:
    """What turns an Arrow array of such texts into their values."""

    def written_as(pattern: re.Pattern[str]) -> bool:
        return all(map(pattern.fullmatch, texts))

    if written_as(_WHOLE):
        return lambda values: values.cast(pa.uint64() if max(map(int, texts)) >= 2**63 else pa.int64())
    if written_as(_FLOAT) or (written_as(_DECIMAL) and len({len(text.partition(".")[2]) for text in texts}) == 1):
        return lambda values: values.cast(pa.float64())
    if written_as(_TRUTH):
        return lambda values: values.cast(pa.bool_())
    if written_as(_DATE):
        return lambda values: values.cast(pa.date32())
    if written_as(_TIME):
        return lambda values: pa.array(_moments(values.to_pandas(), utc=False))
    if written_as(_ZONED_TIME):
        return lambda values: pa.array(_moments(values.to_pandas(), utc=True).tz_convert(_zone_of(texts)))
    # Below 24 hours, 10:30:00 is a time of day, which is a label.
    if written_as(_DURATION) or (written_as(_HOURS) and any(int(text.split(":")[0]) >= 24 for text in texts)):
        return lambda values: pa.array(pd.to_timedelta(values.to_pandas()))
    return None


def _zone_of(texts: Collection[str]) -> datetime.tzinfo:
    """A zone whose clocks show these times as they are written. The folders keep only each one's offset."""
    times = [datetime.datetime.fromisoformat(text) for text in texts]
    if len({time.utcoffset() for time in times}) == 1:
        return times[0].tzinfo or datetime.UTC
    for zone in map(zoneinfo.ZoneInfo, sorted(zoneinfo.available_timezones())):
        if all(time.astimezone(zone).utcoffset() == time.utcoffset() for time in times):
            return zone
    return datetime.UTC
