"""The ways in which an analysis of one fit is mapped over a stack's members, and their results put together."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

import numpy as np
import pandas as pd

from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.goodness import Measures
from linfit._inference.multiplicity import Adjustment, check_adjustment
from linfit._linalg.arrays import quiet
from linfit._models.binding import method, value
from linfit._stacks.by_row import each_coefficient, each_row
from linfit._stacks.mapping import ByKey, by_key, each_member
from linfit._stacks.stack import Stack
from linfit._stacks.tables import joined_table

type Analysis[**P, T] = Callable[Concatenate[Fit, P], T]


def _mapped[**P, T, S](analysis: Analysis[P, T], join: Callable[[Stack, Callable[[Fit], T]], S]) -> method[P, T, P, S]:
    signature = inspect.signature(analysis)

    @wraps(analysis)
    def many(stack: Stack, /, *args: P.args, **kwargs: P.kwargs) -> S:
        signature.bind(stack, *args, **kwargs)
        return join(stack, lambda fit: analysis(fit, *args, **kwargs))

    return method(analysis, many)


def tables[**P, T](analysis: Analysis[P, T], *, shared: bool = False) -> method[P, T, P, Table]:
    """One under another. A table that names coefficients is of the `shared` design, so that they mean the same."""
    return _mapped(analysis, lambda stack, own: joined_table(Table, stack, each_member(stack, own, shared=shared)))


def tests[**P, T](analysis: Analysis[P, T]) -> method[P, T, ..., Table]:
    """`tables`, with the further option `adjust`."""

    def many(stack: Stack, /, *args: Any, adjust: Adjustment = "none", **kwargs: Any) -> Table:
        check_adjustment(adjust)
        return joined_table(Table, stack, each_member(stack, lambda fit: analysis(fit, *args, **kwargs)), adjust)

    return method(analysis, many)


def by_row[**P, T](analysis: Analysis[P, T]) -> method[P, T, P, Any]:
    return _mapped(analysis, each_row)


def by_row_and_coefficient[**P, T](analysis: Analysis[P, T]) -> method[P, T, P, Any]:
    return _mapped(analysis, each_coefficient)


def keyed[**P, T](analysis: Analysis[P, T], *, shared: bool = False) -> method[P, T, P, ByKey[T]]:
    """For a result that is no table."""
    return _mapped(analysis, lambda stack, own: ByKey(stack, own, shared=shared))


def _filled(stack: Stack, analysis: Callable[[Fit], Any], missing: Any = np.nan) -> list[Any]:
    return [missing if isinstance(found, LinfitError) else found for found in each_member(stack, analysis)]


def limits[**P](analysis: Analysis[P, tuple[float, float]]) -> method[P, tuple[float, float], P, pd.DataFrame]:
    def join(stack: Stack, own: Callable[[Fit], Any]) -> pd.DataFrame:
        return pd.DataFrame(_filled(stack, own, (np.nan, np.nan)), stack.keys.view(), ["lwr", "upr"])

    return _mapped(analysis, join)


def number(analysis: Callable[[Fit], float]) -> "value[float, pd.Series[float]]":
    return value(analysis, lambda stack: by_key(stack, _filled(stack, analysis)))


def measure(
    analysis: Callable[[Fit], float], of_all: Callable[[Measures], Any], doc: str | None = None
) -> "value[float, pd.Series[float]]":
    """A number that follows from the sums of squares, and so is found for all members at once."""
    return value(analysis, quiet(lambda stack: by_key(stack, of_all(stack.measures))), doc)


def count(name: str) -> value[int, Any]:
    """Responses that share their rows share this too."""

    def many(stack: Stack) -> Any:
        counts = getattr(stack.measures, name)
        return counts if stack.shares_rows else by_key(stack, counts)

    return value(lambda fit: getattr(fit, name), many, getattr(Fit, name).__doc__)
