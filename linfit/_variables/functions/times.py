"""Dates, times and durations as constants: a Timestamp, date, datetime, Period or Timedelta, or one of numpy's."""

import datetime
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.columns import read_series
from linfit._data.values import Factor, Numbers
from linfit._errors import LinfitError

_TYPES = datetime.date, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64
_KINDS = {"date": "a date", "duration": "a duration"}
_MICROSECONDS_A_DAY = 86_400e6
_OPERATORS: dict[Any, Callable[[Any, Any], Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.mod: operator.mod,
    np.floor_divide: operator.floordiv,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def constant(given: Any) -> Numbers | None:
    """One or several times or durations, read as a column of them would be. None for anything else."""
    listed = isinstance(given, list | tuple | np.ndarray | pd.Index | pd.Series) and getattr(given, "ndim", 1) == 1
    values = given if listed else [given]
    if not len(values) or not all(isinstance(value, _TYPES) for value in values):
        return None
    if any(isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] in ("Y", "M") for value in values):
        raise LinfitError(f"{given!r} cannot be counted in days, since months and years differ in length")
    try:
        found = read_series(pd.Series(list(values)), "the constant")
    except ValueError as error:
        raise LinfitError(f"{given!r} cannot be counted in days: {error}") from error
    return found if isinstance(found, Numbers) else None


def column(given: Any) -> Numbers | None:
    """A column of times or durations, or a factor whose levels are such. None for anything else."""
    if isinstance(given, Factor):
        levels = constant(given.level_values)
        return levels and _read(levels.exact.take(given.codes, allow_fill=True))
    return given if isinstance(given, Numbers) and given.kind in _KINDS else None


def _read(values: Any) -> Numbers:
    found = read_series(pd.Series(values), "")
    assert isinstance(found, Numbers)
    return found


def _constant_dates(operands: Sequence[Any]) -> list[Numbers]:
    return [found for operand in operands if (found := constant(operand)) and found.kind == "date"]


def check_zones(*operands: Any) -> None:
    """Refuse a constant whose instant would be a guess."""
    if not (dates := _constant_dates(operands)):
        return
    columns = [found for operand in operands if (found := column(operand)) and found.kind == "date"]
    # A column that is all missing may have lost its zone.
    if len({found.zone is None for found in dates + columns if not np.isnan(found.values).all()}) > 1:
        raise LinfitError(
            "a time with a zone cannot be used with one that has none. Give both a zone, as with pd.Timestamp(t, tz=)."
        )


def among(result: Any, *operands: Any) -> Any:
    """`result` holds values that were chosen from the operands. If one is a constant date, they are dates."""
    check_zones(*operands)
    dates = _constant_dates(operands)
    if not dates or not isinstance(result, Numbers):
        return result
    zones = [found.zone for operand in operands if (found := column(operand))]
    return replace(result, kind="date", zone=[*zones, dates[0].zone][0])


def is_in(values: Numbers, choices: Numbers) -> Numbers:
    """Choices that are plain numbers are in days."""
    if choices.kind not in _KINDS:
        choices = replace(choices, kind=values.kind, zone=values.zone)
    if values.kind != choices.kind:
        raise LinfitError("this looks for dates among durations, or the other way round")
    return Numbers(pd.Index(_exact(choices)).unique().get_indexer(pd.Index(_exact(values))) >= 0, "logical")


def calculate(function: np.ufunc, left: Numbers, right: Numbers) -> Numbers:
    """Arithmetic or a comparison, in whole ticks of the clock: in days, an hour is not exact.

    A plain number is a count of days, unless it multiplies or divides. An operand of one value serves every row.
    """
    (size,) = np.broadcast_shapes(left.values.shape, right.values.shape)
    if function in (np.equal, np.not_equal) and (left.kind == "date") != (right.kind == "date"):
        raise _meaningless(left, right)  # pandas would find them all unequal.

    def operand(value: Numbers, is_scale: bool) -> Any:
        values = value.floats if is_scale and value.kind not in _KINDS else _exact(value)
        return values if len(values) == size else values.repeat(size)

    try:
        first, second = operand(left, function is np.multiply), operand(right, function in (np.multiply, np.divide))
        result = _read(_OPERATORS[function](first, second))
    except TypeError as error:
        raise _meaningless(left, right) from error
    except (OverflowError, ValueError) as error:
        raise LinfitError(f"this gives a time that is out of range: {error}") from error
    if result.kind in _KINDS:
        return result
    return replace(result, values=np.where(np.isnan(left.values) | np.isnan(right.values), np.nan, result.values))


def _meaningless(left: Numbers, right: Numbers) -> LinfitError:
    nouns = " and ".join(_KINDS.get(value.kind, "a number") for value in (left, right))
    return LinfitError(f"this has no meaning for {nouns}. as.numeric() gives a date's days since 1970.")


def _exact(value: Numbers) -> Any:
    """As a pandas array of times or durations. A count of days is good to the microsecond."""
    if value.kind in _KINDS and value.exact is not None:
        return value.exact
    ticks = np.rint(value.floats * _MICROSECONDS_A_DAY)
    if (np.abs(ticks) > np.iinfo(np.int64).max).any():
        raise LinfitError("this count of days is out of range for a time or a duration")
    if value.kind != "date":
        return pd.array(ticks.astype("m8[us]"))
    moments = pd.DatetimeIndex(ticks.astype("M8[us]"))
    return (moments if value.zone is None else moments.tz_localize("UTC").tz_convert(value.zone)).array
