"""What a column or an expression holds: numbers, or a factor."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._caching import cached_property
from linfit._data.contrasts import Contrast
from linfit._frames import as_list
from linfit._linalg.arrays import Array


@dataclass(eq=False, slots=True)
class Numbers:
    """One column of numbers, or a (columns, rows) matrix of them. NaN is missing; dates and durations are in days."""

    values: Array
    kind: Literal["number", "logical", "date", "duration"] = "number"
    names: tuple[str, ...] = ("",)
    zone: datetime.tzinfo | None = None
    # Set when each column is a whole power of one variable: that variable, and the powers.
    base: "Numbers | None" = None
    powers: tuple[int, ...] = (1,)

    @property
    def floats(self) -> Array:
        return self.values.astype(float, copy=False)

    @property
    def columns(self) -> Array:
        return self.values if self.values.ndim == 2 else self.values[None]

    def take(self, rows: Array) -> "Numbers":
        return replace(self, values=self.values[..., rows], base=self.base and self.base.take(rows))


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

    @cached_property
    def level_values(self) -> list[Any]:
        return as_list(self.levels)

    @cached_property
    def labels(self) -> list[str]:
        return [label(value) for value in self.level_values]

    @property
    def identities(self) -> "pd.Index[Any]":
        """The levels, in a form in which equal values are equal, whichever chunk they come from."""
        index: pd.Index[Any] = pd.Index(self.levels)
        return index

    def take(self, rows: Array) -> "Factor":
        return replace(self, codes=self.codes[rows])

    def lookup(self, table: Any, missing: Any = np.nan) -> Array:
        """The entry of `table` for each row's level."""
        found: Array = np.append(table, missing)[self.codes]
        return found


Value = Numbers | Factor
# Stands for values by row that were given, but have not been kept.
NO_VALUES = Numbers(np.empty(0))
_TRUTH = np.array([False, True])


def label(value: Any) -> str:
    """A level's name, as R writes it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() and abs(float(value)) <= 2**53 else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return str(value)


def factorized(values: Any) -> tuple[Array, Any]:
    """Codes of the smallest type, and the distinct values in order of appearance."""
    codes, distinct = pd.factorize(values)
    return codes.astype(np.min_scalar_type(-len(distinct) - 1)), distinct


def as_factor(value: Value) -> Factor:
    if isinstance(value, Factor):
        return value
    if value.kind == "logical":
        codes = value.values if value.values.dtype == bool else np.where(np.isnan(value.values), -1, value.values)
        return Factor(codes.astype(np.int8), _TRUTH, logical=True)
    codes, levels = factorized(value.values)
    if levels.dtype == np.float32:  # 0.1 in single precision is still the level 0.1.
        levels = levels.astype(str).astype(float)
    if value.kind in ("date", "duration"):
        levels = pd.to_timedelta(levels, unit="D").round("ms")
    if value.kind == "date":
        levels = (pd.Timestamp(0, tz="UTC") + levels).tz_convert(value.zone)
    return Factor(codes, levels, sort=True)


def missing_rows(value: Value) -> Array:
    if isinstance(value, Factor):
        return value.codes < 0
    missing: Array = np.isnan(value.values)
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=0))
