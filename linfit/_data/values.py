"""What a column or an expression holds: numbers, or a factor."""

import datetime
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from linfit._data.contrasts import Contrast
from linfit._errors import DataError
from linfit._frames import text_index
from linfit._linalg.arrays import Array

# Whole numbers up to this size are exact in float64.
EXACT = 2**53


class Expansion(NamedTuple):
    """Says that columns stand for the levels of a factor, as those of `i()` do. Their names are then whole labels."""

    levels: tuple[str, ...]
    omitted: tuple[str, ...]  # The levels that have no column.


@dataclass(eq=False, slots=True)
class Numbers:
    """One column of numbers, or a (columns, rows) matrix of them. NaN is missing; dates and durations are in days."""

    values: Array
    kind: Literal["number", "logical", "date", "duration"] = "number"
    names: tuple[str, ...] = ("",)
    zone: datetime.tzinfo | None = None
    # Set when each column is a whole power of one variable: that variable, and the powers.
    base: Numbers | None = None
    powers: tuple[int, ...] = (1,)
    exact: Any = None  # The values themselves, as a pandas array, if `values` may have rounded them.
    finite: bool = False  # Whether all are known to be.
    from_dates: bool = False  # Whether they were computed from dates in `zone`, and so may be days since 1970.
    expansion: Expansion | None = None

    @property
    def floats(self) -> Array:
        return self.values.astype(float, copy=False)

    @property
    def columns(self) -> Array:
        return self.values if self.values.ndim == 2 else self.values[None]

    def take(self, rows: Array) -> Numbers:
        exact = None if self.exact is None else self.exact[rows]
        return replace(self, values=self.values[..., rows], base=self.base and self.base.take(rows), exact=exact)


@dataclass(frozen=True, eq=False)
class Factor:
    """Row i has the level `levels[codes[i]]`, or is missing if its code is -1."""

    codes: Array
    levels: Any  # An array or an Index.
    sort: bool = False  # Whether the levels are still to be put in their natural order.
    ordered: bool = False
    text: bool = False  # Plain text, which the user has not declared to be a factor.
    logical: bool = False
    contrast: Contrast | None = None
    drop_unused: bool = False  # Whether levels that no row has are gone, as after factor(), though still listed.
    converted: bool = False  # Text that its source may have made out of other objects.
    # The levels again, if their order is only that in which they were met. Giving others in their place declares one.
    incidental: Any = None

    @property
    def has_declared_order(self) -> bool:
        return not self.sort and self.levels is not self.incidental

    @cached_property
    def level_values(self) -> list[Any]:
        return np.asarray(self.levels).tolist() if self.text else list(self.levels.tolist())

    @cached_property
    def labels(self) -> list[str]:
        return labels_of(self.level_values)

    @cached_property
    def keys(self) -> list[str]:
        """What identifies each level, in any chunk. It is the label, except for a time with a zone."""
        values = self.level_values
        return [_instant(value) for value in values] if values and _is_zoned(values[0]) else self.labels

    @property
    def identities(self) -> "pd.Index[Any]":
        """The levels themselves, for when they are too many to label."""
        index: pd.Index[Any] = text_index(self.levels) if self.text else pd.Index(self.levels)
        zoned = len(index) and _is_zoned(index[0])
        return pd.DatetimeIndex(pd.to_datetime(index, utc=True)) if zoned else index

    def take(self, rows: Array) -> Factor:
        return replace(self, codes=self.codes[rows])

    def lookup(self, table: Any, missing: Any = np.nan) -> Array:
        """The entry of `table` for each row's level."""
        found: Array = np.append(table, missing)[self.codes]
        return found


class LostOrder(Factor):
    """A Categorical of text that named the folders of some files, which keep its values but not their order.

    It can group rows or be compared with a level. To be coded, it must be given an order, which clears `sort`.
    """

    def check_order(self, name: str) -> None:
        if self.sort:
            raise DataError(
                f"{name!r} was a Categorical, and the folders' names have lost its order, and so its first level. "
                "Give the order, as in factor(column, levels=c('low', 'high')), or sort it with as.character(column)."
            )


Value = Numbers | Factor
# Stands for values by row that were given, but have not been kept.
NO_VALUES = Numbers(np.empty(0))
_TRUTH = np.array([False, True])


def label(value: Any) -> str:
    """A level's name, as R writes it. As in R, 0.1 + 0.2 is the level 0.3; but a large number keeps all its digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        if float(value).is_integer() and abs(float(value)) <= EXACT:
            return str(int(value))
        return f"{value:.15g}" if abs(float(value)) < 1e9 else repr(float(value))
    if isinstance(value, datetime.datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return str(value)


def labels_of(values: list[Any]) -> list[str]:
    """Times are written in the first one's zone, with its offset in the hour that the clocks repeat."""
    if (kinds := set(map(type, values))) <= {str, int}:
        return values if kinds <= {str} else list(map(str, values))
    if not _is_zoned(values[0]):
        return list(map(label, values))
    times = [value.astimezone(values[0].tzinfo) for value in values]
    counts = Counter(map(label, times))
    return [label(time) if counts[label(time)] == 1 else str(time) for time in times]


def _is_zoned(value: Any) -> bool:
    return isinstance(value, datetime.datetime) and value.tzinfo is not None


def _instant(value: Any) -> str:
    return str(value.astimezone(datetime.UTC)) if _is_zoned(value) else label(value)


def factorized(values: Any) -> tuple[Array, Any]:
    """Codes of the smallest type, and the distinct values in order of appearance."""
    codes, distinct = pd.factorize(values)
    return codes.astype(np.min_scalar_type(-len(distinct) - 1)), distinct


def text_factor(codes: Array, names: Any, converted: bool = False) -> Factor:
    """Plain text, from a table of names that may repeat or be missing."""
    places, distinct = factorized(np.asarray(names, object))
    codes = codes if len(distinct) == len(places) else np.concatenate([places, [-1]])[codes]
    return Factor(codes, distinct, sort=True, text=True, converted=converted)


def as_factor(value: Value) -> Factor:
    if isinstance(value, Factor):
        return value
    if value.kind == "logical":
        codes = value.values if value.values.dtype == bool else np.where(np.isnan(value.values), -1, value.values)
        return Factor(codes.astype(np.int8), _TRUTH, logical=True)
    if value.exact is not None:
        codes, levels = factorized(value.exact)
        return Factor(codes, pd.Index(levels), sort=True)
    codes, levels = factorized(value.values)
    if levels.dtype == np.float32:  # 0.1 in single precision is still the level 0.1.
        levels = levels.astype(str).astype(float)
    for level in levels[np.abs(levels) > EXACT][:100].tolist() if levels.dtype.kind == "f" else []:
        if float(f"{level:.12g}") != level:
            raise DataError(
                f"{level:.0f} is a float, and so has only about 16 digits: different identifiers may have become one. "
                "Read them as text or as Int64, and group by the column itself."
            )
    return Factor(codes, levels, sort=True)


def missing_rows(value: Value) -> Array:
    if isinstance(value, Factor):
        return value.codes < 0
    missing: Array = np.isnan(value.values)
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=0))
