"""The pandas objects that most results are made of, built without the inference that they do not need."""

from typing import Any

import pandas as pd

_TEXT = pd.Index([""]).dtype


def text_index(names: Any) -> "pd.Index[str]":
    index: pd.Index[str] = pd.Index(names, dtype=_TEXT)
    return index


def series_of(values: Any, index: "pd.Index[Any]") -> "pd.Series[Any]":
    series: pd.Series[Any] = pd.Series(values, index, copy=False)
    return series
