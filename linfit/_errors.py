"""Errors, warnings, and the checks of options that raise them."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

CHANGED = "the data has changed since the model was fitted. Fit it again."


class LinfitError(ValueError):
    """The root of every error that linfit raises.

    Examples
    --------
    >>> try:
    ...     lf.lm("y ~ x", df, weights=-df["x"])
    ... except lf.LinfitError as error:
    ...     print(error)
    weights must not be negative, but row 0 has -1
    """


class PastLimit(LinfitError):
    """A method would take too much time or memory. A default that meets this takes a cheaper one."""


class FormulaError(LinfitError):
    """A formula cannot be read or evaluated. The message underlines the place.

    Examples
    --------
    >>> try:
    ...     lf.lm("y ~ X", df)
    ... except lf.FormulaError as error:
    ...     print(error)
    no column named 'X'
        y ~ X
            ^
    The nearest is 'x'. Pass constants and functions in env=.
    """


class DataError(LinfitError):
    """The data cannot be used as it is. The message names the column, row or file.

    Examples
    --------
    >>> try:
    ...     lf.lm("y ~ log(x - 1)", df)
    ... except lf.DataError as error:
    ...     print(error)
    'log(x - 1)' is infinite in row 0. Remove that row, or make the value missing.
    """


class NotEstimableError(LinfitError):
    """The data cannot determine the quantity that was asked for.

    Examples
    --------
    >>> try:
    ...     lf.lm("y ~ g", df, contrasts="indicator").estimate("ga")
    ... except lf.NotEstimableError as error:
    ...     print(error)
    'ga' is not estimable...
    """


class NoRowsLeft(DataError):
    """No row is in the subset, complete, and of positive weight."""


class NoSuchResult(LinfitError, AttributeError):
    """A property that this fit does not have, so that `hasattr` is False."""


class NoSuchKey(LinfitError, KeyError):
    """A key that names no group or response."""

    def __str__(self) -> str:
        return str(self.args[0])


class LinfitWarning(UserWarning):
    """The root of every warning that linfit gives.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", lf.LinfitWarning)
    ...     lf.lm("y ~ sqrt(x - 2)", df).nobs
    9
    """


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("linfit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LinfitWarning, stacklevel=level)


def listed(items: Sequence[Any] | Any, most: int = 6) -> str:
    """'a', 'b' and how many more."""
    shown = ", ".join(repr(str(item)) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def close_name(name: object, names: Iterable[str]) -> str | None:
    """The name most like `name`, if it is near enough to be a slip."""
    folded = {candidate.strip().casefold(): candidate for candidate in names}
    matches = difflib.get_close_matches(str(name).strip().casefold(), folded, n=1, cutoff=0.75)
    return folded[matches[0]] if matches else None


def nearest(name: object, names: Iterable[str]) -> str:
    """A sentence that suggests a name close to `name`, or else lists the names."""
    names = list(dict.fromkeys(names))
    if (close := close_name(name, names)) is not None:
        return f"The nearest is {close!r}."
    return f"Choose from {listed(names, 12)}." if names else "There is none to choose from."


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | Integral | None) or value not in choices:
        raise LinfitError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_between(name: str, value: Any, low: float = 0, high: float = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        raise LinfitError(f"{name} must be a number between {low} and {high}, not {value!r}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise LinfitError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise LinfitError(f'this needs {package}. Install it with: pip install "linfit[{extra}]"') from error
