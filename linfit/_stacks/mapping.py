"""Any analysis of one fit, applied to each of a stack's members in turn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from linfit._display.printable import Printable
from linfit._display.text import Note, Section
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._stacks.stack import Stack, attempt

# How many members are printed.
SHOWN = 6
# If this many members of full rank are refused in the same words before any answers, the fault is the call's.
_ENOUGH_REFUSALS = 32


def each_member[T](stack: Stack, analysis: Callable[[Fit], T], *, shared: bool = False) -> list[T | LinfitError]:
    """Each member's result, or why it has none. It is an error if none has."""
    return list(_answers(stack, analysis, shared))


def _answers[T](stack: Stack, analysis: Callable[[Fit], T], shared: bool) -> Iterator[T | LinfitError]:
    errors: list[tuple[bool, LinfitError]] | None = []  # Until one answers: is it of full rank, and its error.
    for place, fit in enumerate(stack.members(range(len(stack)), shared=shared)):
        found = attempt(partial(analysis, fit)) if isinstance(fit, Fit) else fit
        if not isinstance(found, LinfitError):
            errors = None
        elif errors is not None:
            errors.append((isinstance(fit, Fit) and not stack.deficient[place] and fit.df_residual > 0, found))
            if len(errors) == _ENOUGH_REFUSALS and all(full and str(own) == str(found) for full, own in errors):
                raise found
        yield found
    if errors:
        raise max(errors, key=lambda pair: pair[0])[1]


def by_key(stack: Stack, values: Any) -> "pd.Series[Any]":
    series: pd.Series[Any] = pd.Series(np.broadcast_to(values, len(stack)).copy(), stack.keys.view())
    return series


class ByKey[T](Printable, Mapping[Any, T]):
    """A result for each group or response, by its key. Each is computed when it is asked for.

    Examples
    --------
    >>> list(lf.lm("cbind(y, z) ~ x", df).summary())
    ['y', 'z']
    """

    def __init__(self, stack: Stack, analysis: Callable[[Fit], T], *, shared: bool = False) -> None:
        self._stack, self._analysis, self._shared = stack, analysis, shared
        next(found for found in _answers(stack, analysis, shared) if not isinstance(found, LinfitError))

    def __getitem__(self, key: Any) -> T:
        return self._analysis(self._stack.fit(self._stack.checked_place(key), shared=self._shared))

    def __contains__(self, key: Any) -> bool:
        place = self._stack.place_of(key)
        return place is not None and bool(self._stack.nobs[place]) and place not in self._stack.failures

    def __iter__(self) -> Iterator[Any]:
        return iter(self._stack.keys[self._stack.answering].tolist())

    def __len__(self) -> int:
        return len(self._stack.answering)

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        noun, keys = self._stack.noun, list(self)[: SHOWN if brief and len(self) > 2 * SHOWN else None]
        sections: list[Section] = []
        for key in keys:
            found: Any = attempt(partial(self.__getitem__, key))
            own = (
                found._sections()
                if hasattr(found, "_sections")
                else [Note(str(found)) if isinstance(found, LinfitError) else repr(found)]
            )
            sections += [f"{noun.capitalize()} {key} :", *own, ""]
        return sections + [f"... and {len(self) - SHOWN:,} more {noun}s"] * (len(keys) < len(self))
