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
from linfit._linalg.arrays import Array

_TYPES = datetime.date, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64
_KINDS = {"date": "a date", "duration": "a duration"}
_MICROSECONDS_A_DAY = 86_400e6
_COMPARISONS: dict[Any, Callable[[Any, Any], Any]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_OPERATORS = _COMPARISONS | {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.mod: operator.mod,
    np.floor_divide: operator.floordiv,
}


def constant(given: Any) -> Numbers | None:
    """One or several times or durations, read as a column of them would be. None for anything else.

    A Period counts as its start, but stays whole in `exact`, for comparisons.
    """
    listed = isinstance(given, list | tuple | np.ndarray | pd.Index | pd.Series) and getattr(given, "ndim", 1) == 1
    values = given if listed else [given]
    if not len(values) or not all(isinstance(value, _TYPES) for value in values):
        return None
    if any(isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] in ("Y", "M") for value in values):
        raise LinfitError(f"{given!r} cannot be counted in days, since months and years differ in length")
    try:
        found = read_series(_starts(values), "the constant")
    except ValueError as error:
        raise LinfitError(f"{given!r} cannot be counted in days: {error}") from error
    if not isinstance(found, Numbers):
        return None
    has_periods = any(isinstance(value, pd.Period) for value in values)
    return replace(found, exact=np.array(list(values), object)) if has_periods else found


def _starts(values: Any) -> "pd.Series[Any]":
    return pd.Series([value.start_time if isinstance(value, pd.Period) else value for value in values])


def _has_periods(value: Numbers) -> bool:
    return value.kind == "date" and isinstance(value.exact, np.ndarray)


def _side(dates: Numbers, period: pd.Period) -> Array:
    """-1 for a date before the period, 0 within it, and 1 after it."""
    moments = pd.DatetimeIndex(in_ticks(dates)).tz_localize(None)
    sides = (moments >= (period + 1).start_time).astype(float) - (moments < period.start_time)
    return np.where(moments.isna(), np.nan, sides)


def column(given: Any) -> Numbers | None:
    """A column of times or durations, or a factor whose levels are such. None for anything else."""
    if isinstance(given, Factor):
        levels = constant(given.level_values)
        return levels and _read(in_ticks(levels).take(given.codes, allow_fill=True))
    return given if isinstance(given, Numbers) and given.kind in _KINDS else None


def _read(values: Any) -> Numbers:
    found = read_series(pd.Series(values), "")
    assert isinstance(found, Numbers)
    return found


def dates_among(operands: Sequence[Any]) -> list[Numbers]:
    """The operands that are dates, or were computed from them."""
    found = (operand if isinstance(operand, Numbers) else constant(operand) for operand in operands)
    return [value for value in found if value and (value.kind == "date" or value.from_dates)]


def check_zones(operands: Sequence[Any]) -> None:
    """Refuse a constant whose instant would be a guess."""
    if not dates_among([operand for operand in operands if not isinstance(operand, Numbers)]):
        return
    # A column that is all missing may have lost its zone.
    dates = [value for value in dates_among(operands) if not np.isnan(value.values).all()]
    if len({value.zone is None for value in dates}) > 1:
        raise LinfitError(
            "a time with a zone cannot be used with one that has none. Give both a zone, as with pd.Timestamp(t, tz=)."
        )


def check_comparable(left: Any, right: Any) -> None:
    if {value.kind for value in (left, right) if isinstance(value, Numbers)} == _KINDS.keys():
        raise _meaningless(left, right)


def is_in(values: Numbers, choices: Numbers) -> Numbers:
    """Plain numbers, on either side, are in days."""
    values = _as_date(values, choices)
    if choices.kind not in _KINDS:
        choices = replace(choices, kind=values.kind, zone=values.zone)
    if (values.kind == "date") != (choices.kind == "date"):
        raise _meaningless(values, choices)
    found = pd.Index(in_ticks(choices)).unique().get_indexer(pd.Index(in_ticks(values))) >= 0
    for choice in choices.exact if _has_periods(choices) else ():
        if isinstance(choice, pd.Period):
            found |= _side(values, choice) == 0
    return Numbers(found, "logical")


def calculate(function: np.ufunc, left: Numbers, right: Numbers) -> Numbers:
    """Arithmetic or a comparison, in whole ticks of the clock: in days, an hour is not exact.

    A plain number is a count of days, unless it multiplies or divides. An operand of one value serves every row.
    """
    if function in _COMPARISONS:
        left, right = _as_date(left, right), _as_date(right, left)
        if (left.kind == "date") != (right.kind == "date"):
            raise _meaningless(left, right)
        for dates, period, sign in (left, right, 1), (right, left, -1):
            if _has_periods(period) and len(period.exact) == 1:
                sides = sign * _side(dates, period.exact[0])
                return Numbers(np.where(np.isnan(sides), np.nan, function(sides, 0)), "logical")
    elif function is np.subtract:
        left = _as_date(left, right)
    result = _calculated(function, left, right)
    plain = [value for value in (left, right) if value.kind not in _KINDS]
    if plain and result.kind == "duration" and function in (np.add, np.subtract):
        # In max(t) - week, the number was a date. So the result is no more a duration than it is.
        return Numbers(result.values, zone=plain[0].zone, from_dates=plain[0].from_dates)
    if result.kind in _KINDS:
        return result
    return replace(result, values=np.where(np.isnan(left.values) | np.isnan(right.values), np.nan, result.values))


def _as_date(value: Numbers, other: Numbers) -> Numbers:
    """Beside a date, numbers such as t + 7 are dates again."""
    is_date = value.from_dates and other.kind == "date"
    return Numbers(value.values, "date", zone=other.zone) if is_date else value


def _calculated(function: np.ufunc, left: Numbers, right: Numbers) -> Numbers:
    (size,) = np.broadcast_shapes(left.values.shape, right.values.shape)

    def operand(value: Numbers, is_scale: bool) -> Any:
        values = value.floats if is_scale and value.kind not in _KINDS else in_ticks(value)
        return values if len(values) == size else values.repeat(size)

    try:
        first, second = operand(left, function is np.multiply), operand(right, function in (np.multiply, np.divide))
        return _read(_OPERATORS[function](first, second))
    except TypeError as error:
        raise _meaningless(left, right) from error
    except (OverflowError, ValueError) as error:
        raise LinfitError(f"this gives a time that is out of range: {error}") from error


def _meaningless(left: Numbers, right: Numbers) -> LinfitError:
    nouns = " and ".join(_KINDS.get(value.kind, "a number") for value in (left, right))
    return LinfitError(f"this has no meaning for {nouns}. as.numeric() gives a date's days since 1970.")


def in_ticks(value: Numbers) -> Any:
    """As a pandas array of times or durations. A count of days is good to the microsecond."""
    if _has_periods(value):
        return _read(_starts(value.exact)).exact
    if value.kind in _KINDS and value.exact is not None:
        return value.exact
    ticks = np.rint(value.floats * _MICROSECONDS_A_DAY)
    if (np.abs(ticks) > np.iinfo(np.int64).max).any():
        raise LinfitError("this count of days is out of range for a time or a duration")
    if value.kind != "date":
        return pd.array(ticks.astype("m8[us]"))
    moments = pd.DatetimeIndex(ticks.astype("M8[us]"))
    return (moments if value.zone is None else moments.tz_localize("UTC").tz_convert(value.zone)).array
