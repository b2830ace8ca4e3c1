"""Shortcuts past pandas's checks and inference, which would otherwise be a third of a small fit's time.

This is the only file that uses pandas's internals. The tests hold each shortcut against its public equivalent, on the
oldest and the newest pandas.
"""

from typing import Any

import pandas as pd
from pandas.core.internals.managers import SingleBlockManager  # type: ignore[import-not-found]

_EMPTY: Any = pd.Index([""])[:0]
_SERIES: Any = pd.Series


def column_array(frame: Any, position: int) -> Any:
    """`frame.iloc[:, position]` as a numpy array or an extension array."""
    return frame._get_column_array(position)


def as_list(values: Any) -> list[Any]:
    """`values.tolist()`, for an array or an Index."""
    array = values.array if isinstance(values, pd.Index) else None
    found: list[Any] = array._pa_array.to_pylist() if isinstance(array, pd.arrays.ArrowStringArray) else values.tolist()  # type: ignore[attr-defined]
    return found


def text_index(names: list[str]) -> "pd.Index[str]":
    """`pd.Index(names)`."""
    if _EMPTY.dtype == object:
        return pd.Index(names, dtype=object)
    index: pd.Index[str] = pd.Index._simple_new(_EMPTY.array._from_sequence(names, dtype=_EMPTY.dtype))  # type: ignore[attr-defined]
    return index


def series_of(values: Any, index: "pd.Index[Any]") -> "pd.Series[Any]":
    """`pd.Series(values, index, copy=False)`, for a numpy array of numbers."""
    series: pd.Series[Any] = _SERIES._from_mgr(SingleBlockManager.from_array(values, index), [index])
    object.__setattr__(series, "_name", None)
    return series
