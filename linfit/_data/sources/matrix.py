"""A matrix and its responses, as one frame."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._data.alignment import aligned
from linfit._errors import DataError
from linfit._frames import text_index
from linfit._linalg.arrays import Array

# Rows are turned into columns this many values at a time, which the cache can hold.
_TILE = 1 << 15


def matrix_frame(X: Any, y: Any) -> tuple[pd.DataFrame, list[str], list[str]]:
    """A copy of both, the names of X's columns, and those of y's."""
    labelled = [given for given in (X, y) if isinstance(given, pd.Series | pd.DataFrame)]
    if len(labelled) == 2:
        y = aligned(y, X.index, "y")
    (columns, names), (responses, own) = _values(X, "X"), _values(y, "y")
    if len(responses) != len(columns):
        raise DataError(f"y has {len(responses):,} rows, but X has {len(columns):,}")
    while set(own) & set(names):
        own = [name + "_" for name in own]
    values, step = np.empty((len(columns), len(names) + len(own)), order="F"), max(_TILE // (len(names) + 1), 64)
    for start in range(0, len(columns), step):
        values[start : start + step, : len(names)] = columns[start : start + step]
    values[:, len(names) :] = responses
    return (
        pd.DataFrame(values, labelled[0].index if labelled else None, text_index(names + own), copy=False),
        names,
        own,
    )


def _values(given: Any, what: str) -> tuple[Array, list[str]]:
    if isinstance(given, pd.Series):
        given = given.to_frame(what.lower() if given.name is None else given.name)
    if isinstance(given, pd.DataFrame):
        if text := [name for name, dtype in given.dtypes.items() if dtype.kind not in "fiub"]:
            raise DataError(f"{what} must be numeric, but its column {text[0]!r} is not. lf.lm codes factors.")
        return given.to_numpy(float), list(map(str, given.columns))
    try:
        values = np.ma.filled(np.asanyarray(given).astype(float, casting="same_kind", copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must be a dense array of real numbers: {error}") from error
    if values.ndim not in (1, 2):
        raise DataError(f"{what} must have one or two dimensions, not {values.ndim}")
    values = values[:, None] if values.ndim == 1 else values
    count = values.shape[1]
    return values, ["y"] if what == "y" and count == 1 else [f"{what.lower()}{j + 1}" for j in range(count)]
