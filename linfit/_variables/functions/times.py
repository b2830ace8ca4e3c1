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


def is_in(values: Numbers, choices: Numbers) -> Numbers:
    """Plain numbers, on either side, are in days."""
    values = _as_date(values, choices)
    if choices.kind not in _KINDS:
        choices = replace(choices, kind=values.kind, zone=values.zone)
    if (values.kind == "date") != (choices.kind == "date"):
        raise _meaningless(values, choices)
    return Numbers(pd.Index(_exact(choices)).unique().get_indexer(pd.Index(_exact(values))) >= 0, "logical")


def calculate(function: np.ufunc, left: Numbers, right: Numbers) -> Numbers:
    """Arithmetic or a comparison, in whole ticks of the clock: in days, an hour is not exact.

    A plain number is a count of days, unless it multiplies or divides. An operand of one value serves every row.
    """
    if function in _COMPARISONS:
        left, right = _as_date(left, right), _as_date(right, left)
        if (left.kind == "date") != (right.kind == "date"):
            raise _meaningless(left, right)
    elif function is np.subtract:
        left = _as_date(left, right)
    result = _in_ticks(function, left, right)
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


def _in_ticks(function: np.ufunc, left: Numbers, right: Numbers) -> Numbers:
    (size,) = np.broadcast_shapes(left.values.shape, right.values.shape)

    def operand(value: Numbers, is_scale: bool) -> Any:
        values = value.floats if is_scale and value.kind not in _KINDS else _exact(value)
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
