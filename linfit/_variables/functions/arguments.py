"""Checks of a function's arguments. An argument is Numbers, a Factor, or a constant."""

from numbers import Real
from typing import Any

import numpy as np

from linfit._data.values import Factor, Numbers, as_factor, label
from linfit._errors import LinfitError, listed
from linfit._linalg.arrays import Array
from linfit._variables.functions import times


def constant(given: Any, what: str) -> Array:
    """A number, or a vector of them, that does not vary by row. Dates and durations are in days."""
    if isinstance(given, Numbers | Factor):
        raise LinfitError(f"{what} must be a constant, not a column")
    if days := times.constant(given):
        return days.values.reshape(np.shape(given))
    try:
        values = np.asarray(given)
        whole_numbers = values.dtype == object and all(isinstance(value, Real) for value in values.ravel().tolist())
        return values.astype(float, casting="unsafe" if whole_numbers else "same_kind")
    except TypeError, ValueError:
        raise LinfitError(f"{what} must be numeric, not {given!r}") from None


def whole(given: Any, what: str, least: int = 1, most: int = 1000) -> int:
    value = constant(given, what)
    if value.size != 1 or not least <= value.item() <= most or not value.item().is_integer():
        raise LinfitError(f"{what} must be a whole number from {least} to {most:,}")
    return int(value.item())


def flag(given: Any, what: str) -> bool:
    value = constant(given, what)
    if value.size != 1 or value.item() not in (0, 1):
        raise LinfitError(f"{what} must be TRUE or FALSE")
    return bool(value.item())


def numbers(given: Any) -> Array:
    """The values of a column or a constant, in float64."""
    if isinstance(given, Factor):
        kind = "text" if given.text else "a factor"
        raise LinfitError(f"this needs numbers, but was given {kind}, with values {listed(given.levels[:4])}")
    return given.floats if isinstance(given, Numbers) else constant(given, "the argument")


def column(given: Any) -> Array:
    """The values of one column of numbers."""
    values = numbers(given)
    if not isinstance(given, Numbers) or values.ndim != 1:
        raise LinfitError("this needs one column of numbers")
    return values


def factor(given: Any) -> Factor:
    if not (isinstance(given, Factor) or (isinstance(given, Numbers) and given.values.ndim == 1)):
        raise LinfitError("this needs one column")
    return as_factor(given)


def labels(given: Any, what: str) -> list[str]:
    """Constants as the names of levels."""
    if isinstance(given, Numbers | Factor):
        raise LinfitError(f"{what} must be constants, not a column")
    if isinstance(given, np.generic | np.ndarray) and (found := times.constant(given)):
        given = times.in_ticks(found)  # As objects, numpy's nanoseconds would be whole numbers.
    return [label(value) for value in np.asarray(given, object).ravel().tolist()]
