"""Matching the user's labelled values to the data's rows."""

from typing import Any

import pandas as pd

from linfit._errors import DataError, listed


def aligned(series: Any, index: "pd.Index[Any]", what: str) -> Any:
    """A Series or DataFrame, in the order of `index`."""
    if series.index.equals(index):
        return series
    advice = "Pass .to_numpy() to match by position."
    if series.index.has_duplicates or series.index.nlevels != index.nlevels:
        raise DataError(f"the index of {what} differs from the data's, and its labels cannot be matched. {advice}")
    positions = series.index.get_indexer(index)
    if (positions < 0).any():
        raise DataError(f"{what} has no value for the rows {listed(index[positions < 0].tolist())}. {advice}")
    return series.iloc[positions]
