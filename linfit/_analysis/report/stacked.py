"""The results of many fits, one under another: for each response, or each group."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.report.tidy import estimate_columns, measure_columns
from linfit._display import numbers
from linfit._display.text import Column, Grid, Section
from linfit._inference.goodness import Measures
from linfit._inference.multiplicity import Adjustment, adjusted_p_values
from linfit._linalg.arrays import Array, quiet

# How many fits are printed.
SHOWN = 6


def _with_keys(keys: "pd.Index[Any]", repeats: int, columns: dict[str, Any]) -> pd.DataFrame:
    """A key that is named like one of the columns gets a trailing underscore."""
    found = {}
    for i, name in enumerate(keys.names):
        found[f"{name}_" if name in columns else name] = keys.get_level_values(i).repeat(repeats).array
    return pd.DataFrame(found | columns, copy=False)


@quiet
def stacked_tidy(
    keys: "pd.Index[Any]",
    terms: "pd.Index[str]",
    coef: Array,
    se: Array,
    df: Any,
    estimable: Array,
    level: float,
    adjust: Adjustment,
) -> pd.DataFrame:
    """The arrays have a row for each fit. A term's p-values are adjusted across the fits."""
    columns = estimate_columns(coef, se, df, level)
    adjusted = np.array([adjusted_p_values(p, adjust) for p in columns["p_value"].T]).T
    columns["estimable"] = np.broadcast_to(estimable, coef.shape)
    columns |= {} if adjust == "none" else {"p_adjusted": adjusted}
    every_term = terms.array.take(np.tile(np.arange(len(terms)), len(keys)))
    return _with_keys(
        keys, len(terms), {"term": every_term} | {name: values.flatten() for name, values in columns.items()}
    )


@quiet
def stacked_glance(keys: "pd.Index[Any]", measures: Measures) -> pd.DataFrame:
    return _with_keys(keys, 1, measure_columns(measures))


def coefficient_grid(coef: pd.DataFrame) -> Section:
    texts = np.reshape(numbers.common(coef.to_numpy().ravel(), 4), coef.shape)
    width = max(map(len, texts.ravel()), default=0)
    columns = [
        Column(str(name), [text.replace("NaN", "NA").rjust(width) for text in cells], left=True)
        for name, cells in zip(coef.columns, texts.T, strict=True)
    ]
    levels = [coef.index.get_level_values(i) for i in range(coef.index.nlevels)]
    return Grid([Column(str(level.name or ""), list(map(str, level)), True) for level in levels], columns, 2)
