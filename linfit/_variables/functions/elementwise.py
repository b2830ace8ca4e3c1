"""Operators and functions that work row by row. Missing values stay missing, in logic too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy

from linfit._data.columns import read_series
from linfit._data.values import EXACT, Factor, Numbers, missing_rows
from linfit._errors import LinfitError, listed
from linfit._linalg.arrays import Array
from linfit._variables.functions import arguments, times
from linfit._variables.learned import Site

# A fit in `env` stands beside the data as a matrix of these.
FIT_COLUMNS = ("fitted", "residuals")


def _check_operands(operands: Sequence[Any]) -> None:
    columns = [operand for operand in operands if isinstance(operand, Numbers)]
    lengths = {np.size(operand) for operand in operands if not isinstance(operand, Numbers)}
    if len(lengths - {1}) > (0 if columns else 1):
        raise LinfitError("a constant here has several values, and is not recycled. A column belongs in the data.")
    if len({len(found.names) for found in columns} - {1}) > 1:
        raise LinfitError("these have different numbers of columns")
    times.check_zones(operands)


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` of the operands' values: a column if any of them is one, and otherwise a constant."""
    values = [arguments.numbers(operand) for operand in operands]
    columns = [operand for operand in operands if isinstance(operand, Numbers)]
    _check_operands(operands)
    result = np.asarray(function(*values))
    logical = result.dtype == bool
    if logical:
        result = np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, result)
    if not columns:
        return result
    names = max((found.names for found in columns), key=len)
    if not logical and (dates := times.dates_among(operands)):
        return Numbers(result, names=names, zone=dates[0].zone, from_dates=True)
    return Numbers(result, "logical" if logical else "number", names)


def _integers(operand: Any) -> Any:
    """An operand's values as Python objects, if it has whole numbers that a float would round; and otherwise None."""
    if isinstance(operand, Numbers) and operand.kind == "number":
        values = operand.values if operand.exact is None else operand.exact
        huge = operand.exact is not None or (
            values.dtype.itemsize == 8
            and values.dtype.kind in "iu"
            and len(values)
            and max(values.max(), -int(values.min())) > EXACT
        )
        return np.asarray(values, object) if huge else None
    return np.asarray(operand, object) if isinstance(operand, int | np.integer) and abs(int(operand)) > EXACT else None


def exactly(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """`apply`, in whole-number arithmetic where an operand has more digits than a float."""
    result, exact = apply(function, left, right), [_integers(left), _integers(right)]
    if (exact[0] is None and exact[1] is None) or not isinstance(result, Numbers) or result.values.ndim > 1:
        return result
    known, operands = np.isfinite(result.values), []
    for own, operand in zip(exact, (left, right), strict=True):
        values = np.broadcast_to(arguments.numbers(operand).ravel() if own is None else own, known.shape)[known]
        operands.append(
            np.array([int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()], object)
        )
    found = result.values.astype(object)
    found[known] = function(*operands)
    return (
        replace(result, values=found.astype(float)) if result.kind == "logical" else read_series(pd.Series(found), "")
    )


def _with_time(function: np.ufunc, left: Any, right: Any) -> Any:
    """An operator of which one side or both is a constant time or duration."""

    def as_numbers(operand: Any) -> Numbers:
        if isinstance(operand, Numbers) and operand.values.ndim == 1:
            return operand
        if isinstance(operand, Numbers):
            raise LinfitError("a date or a duration goes with one column of numbers, not several")
        # A constant number keeps no trace of its origin, and may be a date's, as mean(t) is.
        return times.constant(operand) or Numbers(arguments.numbers(operand).ravel(), from_dates=True)

    operands = as_numbers(left), as_numbers(right)
    _check_operands([left, right])
    result = times.calculate(function, *operands)
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        return result
    values = result.values if result.exact is None else pd.Index(result.exact)
    return values[0] if len(values) == 1 else values


def _operate(function: np.ufunc, left: Any, right: Any) -> Any:
    if times.constant(left) or times.constant(right):
        return _with_time(function, left, right)
    return (apply if function in (np.multiply, np.divide) else exactly)(function, left, right)


def _logical(value: Any) -> Any:
    return replace(value, kind="logical") if isinstance(value, Numbers) else value


def _raised(base: Array, exponent: Array) -> Array:
    # Unlike np.power, float_power is the C library's, which is exact where the result can be.
    return base * base if exponent.size == 1 and exponent == 2 else np.float_power(base, exponent)


def power(base: Any, exponent: Any) -> Any:
    result = apply(_raised, base, exponent)
    if isinstance(base, Numbers) and not isinstance(exponent, Numbers) and base.values.ndim == 1:
        degree = arguments.numbers(exponent).item()
        if degree.is_integer() and 0 < degree < 1000:
            return replace(result, base=base.base or base, powers=(base.powers[0] * int(degree),))
    return result


def _either(left: Array, right: Array) -> Array:
    known = (np.abs(left) > 0) | (np.abs(right) > 0)
    return np.asarray(np.where(known, 1.0, np.abs(left + right)))


def _negated(values: Array) -> Array:
    return np.where(np.isnan(values), np.nan, values == 0)


def _is_text(value: Any) -> bool:
    if isinstance(value, Numbers | Factor):
        return isinstance(value, Factor)
    if times.constant(value):
        return False
    values = np.asarray(value)
    return values.dtype.kind in "OU" and not all(isinstance(part, Real) for part in values.ravel().tolist())


def _in_days(text: Any, dates: Any) -> Any:
    """Text that is compared with dates, as a date."""
    if not (isinstance(dates, Numbers) and dates.kind == "date" and isinstance(text, str)):
        return text
    try:
        moment = pd.to_datetime(text, format="ISO8601")
        return (moment if moment.tz else moment.tz_localize(dates.zone)).timestamp() / 86400
    except ValueError as error:
        raise LinfitError(f"{text!r} is not a date such as '2024-01-31'") from error


def _text_rows(value: Any) -> Any:
    if isinstance(value, Numbers | Factor):
        found = arguments.factor(value)
        return found.lookup(np.array(found.labels, object), None)
    names = arguments.labels(value, "text")
    if len(names) != 1:
        raise LinfitError("compare with one value at a time, or use %in%")
    return None if pd.isna(np.asarray(value, object)).all() else names[0]


def compare(site: Site, test: np.ufunc, left: Any, right: Any) -> Any:
    left, right = _in_days(left, right), _in_days(right, left)
    if times.constant(left) or times.constant(right):  # A factor's levels may be times too.
        left, right = times.column(left) or left, times.column(right) or right
        if isinstance(left, Factor) or isinstance(right, Factor):
            raise LinfitError("this compares text with a time. Convert the column, as with pd.to_datetime.")
    if not (_is_text(left) or _is_text(right)):
        times.check_comparable(left, right)
        return _operate(test, left, right)
    if not isinstance(left, Numbers | Factor):
        if not isinstance(right, Numbers | Factor):
            raise LinfitError("this compares two constants")
        return compare(site, _MIRRORED.get(test, test), right, left)
    found, other = arguments.factor(left), _text_rows(right)
    if test in (np.equal, np.not_equal):
        if isinstance(other, str):
            return Numbers(found.lookup(test(np.array(found.labels, object), other).astype(float)), "logical")
        rows = _text_rows(found)
        return Numbers(np.where(pd.isna(rows) | pd.isna(other), np.nan, test(rows, other)), "logical")
    if not (found.ordered or site.knows("levels")) or not isinstance(other, str):
        raise LinfitError("only numbers, dates, and an ordered factor and one of its levels, can be put in order")
    found = site.settled(found, unused=True)
    if other not in found.labels:
        raise LinfitError(f"{other!r} is not one of the levels {listed(found.labels)}")
    return apply(test, Numbers(found.lookup(np.arange(len(found.labels)))), found.labels.index(other))


def is_in(value: Any, choices: Any) -> Numbers:
    names = arguments.labels(choices, "the right side of %in%")
    if not _is_text(choices):
        column, constant = times.column(value), times.constant(choices)
        if column or (constant and isinstance(value, Numbers) and value.values.ndim == 1):
            times.check_zones([column or value, choices])
            return times.is_in(column or value, constant or Numbers(arguments.numbers(choices).ravel()))
    found = arguments.factor(value)
    own = found.labels
    if isinstance(value, Numbers) and not _is_text(choices):  # TRUE and 1 are the same number.
        own, names = ([_AS_NUMBER.get(name, name) for name in part] for part in (own, names))
    return Numbers(found.lookup(np.isin(own, names), "nan" in names), "logical")


def where(test: Any, yes: Any, no: Any) -> Any:
    if not (_is_text(yes) or _is_text(no)):
        chosen = apply(lambda t, a, b: np.where(np.isnan(t), np.nan, np.where(t != 0, a, b)), test, yes, no)
        truths = [isinstance(value, bool) or getattr(value, "kind", "") == "logical" for value in (yes, no)]
        return _logical(chosen) if all(truths) else chosen
    truth = arguments.column(test)
    rows = np.where(truth != 0, np.asarray(_text_rows(yes), object), np.asarray(_text_rows(no), object))
    rows[np.isnan(truth)] = None
    return Factor(*pd.factorize(rows), sort=True, text=True)


def log(x: Any, base: Any = math.e) -> Any:
    value = arguments.constant(base, "base")
    exact = {math.e: np.log, 2: np.log2, 10: np.log10}.get(value.item()) if value.size == 1 else None
    return apply(exact, x) if exact else apply(lambda values, of: np.log(values) / np.log(of), x, base)


def round_(x: Any, digits: Any = 0) -> Any:
    places = arguments.whole(digits, "digits", -300, 300)

    def nearest(values: Array) -> Array:
        # R takes the nearer candidate as the machine holds them, so 0.15 goes down; a true tie goes to the even one.
        scale = 10.0**places
        steps = np.floor(values * scale)
        down, up = steps / scale, np.ceil(values * scale) / scale
        rises = (up - values < values - down) | ((up - values == values - down) & (steps % 2 == 1))
        return np.where(np.abs(steps) < 2**53, np.where(rises, up, down), values)

    return apply(nearest, x)


def signif(x: Any, digits: Any = 6) -> Any:
    count = arguments.whole(digits, "digits", most=22)

    def rounded(values: Array) -> Array:
        places = count - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0 ** np.abs(places)
        found = np.where(places < 0, np.rint(values / scale) * scale, np.rint(values * scale) / scale)
        return np.where(np.isfinite(found), found, values)

    return apply(rounded, x)


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    return apply(np.clip, a, -math.inf if a_min is None else a_min, math.inf if a_max is None else a_max)


def as_logical(x: Any) -> Any:
    if not isinstance(x, Factor):
        return apply(np.not_equal, x, 0)
    truths = dict.fromkeys(["T", "TRUE", "True", "true"], 1.0) | dict.fromkeys(["F", "FALSE", "False", "false"], 0.0)
    return Numbers(x.lookup([truths.get(name, np.nan) for name in x.labels]), "logical")


def _of_fit(which: str) -> Callable[[Any], Numbers]:
    def part(object: Any) -> Numbers:
        if not isinstance(object, Numbers) or object.names != FIT_COLUMNS:
            raise LinfitError("this needs a fit, passed in env=")
        return Numbers(object.values[FIT_COLUMNS.index(which)])

    return part


def is_na(x: Any) -> Numbers:
    return Numbers(missing_rows(x if isinstance(x, Numbers) else arguments.factor(x)), "logical")


def _unary(function: Callable[[Array], Any]) -> Callable[[Any], Any]:
    return lambda x: apply(function, x)


def _extreme(both: np.ufunc, present: np.ufunc) -> Callable[..., Any]:
    def extreme(x: Any, *others: Any, na_rm: Any = False) -> Any:
        function = present if arguments.flag(na_rm, "na.rm") else both
        return apply(lambda *values: reduce(function, values), x, *others)

    return extreme


_AS_NUMBER = {"TRUE": "1", "FALSE": "0"}
_MIRRORED: dict[Any, Any] = {np.less: np.greater, np.less_equal: np.greater_equal}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}
COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
INFIX: dict[str, Callable[[Any, Any], Any]] = {
    "+": partial(_operate, np.add),
    "-": partial(_operate, np.subtract),
    "*": partial(_operate, np.multiply),
    "/": partial(_operate, np.divide),
    "%%": partial(_operate, np.mod),
    "%/%": partial(_operate, np.floor_divide),
    "^": power,
    "|": lambda a, b: _logical(apply(_either, a, b)),
    "&": lambda a, b: _logical(apply(lambda x, y: _negated(_either(_negated(x), _negated(y))), a, b)),
    "%in%": is_in,
}
PREFIX: dict[str, Callable[[Any], Any]] = {
    "+": _unary(np.positive),
    "-": _unary(np.negative),
    "!": lambda x: _logical(apply(_negated, x)),
}
_SAME_IN_NUMPY = ["exp", "expm1", "log2", "log10", "log1p", "sqrt", "abs", "sign", "floor", "trunc"]
_TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_IN_SCIPY = {"gamma": "gamma", "lgamma": "gammaln", "qlogis": "logit", "plogis": "expit", "qnorm": "ndtri"}
_IN_SCIPY |= {"pnorm": "ndtr"}


def _special(name: str) -> Callable[[Any], Any]:
    return _unary(lambda values: getattr(scipy.special, name)(values))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _unary(getattr(np, name)) for name in _SAME_IN_NUMPY + _TRIGONOMETRIC},
    **{f"a{name}": _unary(getattr(np, f"arc{name}")) for name in _TRIGONOMETRIC},
    **{name: _special(special) for name, special in _IN_SCIPY.items()},
    "atan2": lambda y, x: apply(np.arctan2, y, x),
    "ceiling": _unary(np.ceil),
    "log": log,
    "round": round_,
    "np.round": round_,
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "np.where": where,
    "signif": signif,
    "np.clip": clip,
    "as.logical": as_logical,
    **dict.fromkeys(["fitted", "fitted.values", "predict"], _of_fit("fitted")),
    **dict.fromkeys(["residuals", "resid"], _of_fit("residuals")),
    "is.na": is_na,
    "np.isnan": is_na,
    "I": lambda x: x,
    "offset": lambda x: x,
}
