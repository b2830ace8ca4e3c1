"""How each kind of table turns its numbers into text."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._display import numbers
from linfit._display.text import Column

# The column of p-values that are adjusted across the members of a stack.
ADJUSTED = "p_adjusted"
_TESTS = {"F", "F value"}
_DEGREES = {"df", "df1", "df2"}


@dataclass(frozen=True)
class Style:
    # "rows" and "measures" have a row for each of the data's. The second has the few digits of "plain".
    kind: Literal["plain", "rows", "measures", "coefficients", "anova", "means", "shares"] = "plain"
    heading: str = ""
    footer: str = ""
    notes: tuple[str, ...] = ()
    by: int = 0  # How many of the index's last levels split the table into parts.
    # The (row, column) of NaNs that are printed as such. In an analysis of variance the others are left blank.
    undefined: frozenset[tuple[Any, str]] = frozenset()
    rule: int = 0  # In LaTeX, a line is drawn above this many last rows.


def formatted(
    frame: pd.DataFrame, style: Style, absent: str | None = None, number: Callable[[float], str] | None = None
) -> tuple[list[Column], bool]:
    """The columns as text, and whether they include stars. `absent` and `number` take the place of the style's own."""
    series = [(str(name), column) for name, column in frame.items()]
    numeric = {i: _floats(column) for i, (_, column) in enumerate(series) if column.dtype.kind in "fiu"}
    counts = Counter(name for name, _ in series)
    texts = _FORMATS[style.kind]({series[i][0]: cells for i, cells in numeric.items() if counts[series[i][0]] == 1})
    estimates = numeric[min(numeric)] if numeric else []

    def missing(row: int, i: int) -> str:
        if absent is not None:
            return absent
        if style.kind == "anova":
            return "NaN" if (frame.index[row], series[i][0]) in style.undefined else ""
        if style.kind == "means" and numeric.get(i) is estimates:
            return "NA" if (frame.index[row], series[i][0]) in style.undefined else "nonEst"
        return "NaN" if style.kind == "coefficients" and i in numeric and not math.isnan(estimates[row]) else "NA"

    columns = []
    for i, (name, column) in enumerate(series):
        if column.dtype.kind != "f":
            shown = list(map(str, column.tolist()))
        elif number is not None:
            shown = list(map(number, numeric[i]))
        else:
            shown = texts.get(name) or numbers.readable(numeric[i])
        gaps = map(math.isnan, numeric[i]) if i in numeric else pd.isna(column.array)
        shown = [missing(row, i) if gap else text for row, (text, gap) in enumerate(zip(shown, gaps, strict=True))]
        columns.append(Column(name, shown, left=style.kind == "means" and i not in numeric))
        if name.startswith("Pr(") and any(p < 0.1 for p in numeric.get(i, ())):
            columns.append(Column("", list(map(numbers.stars, numeric[i])), left=True))
    return columns, len(columns) > len(series)


def _floats(column: "pd.Series[Any]") -> list[float]:
    """With NaN for whatever a nullable type calls missing."""
    values = column.to_numpy(float) if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)
    floats: list[float] = values.tolist()
    return floats


Numeric = dict[str, list[float]]


def _coefficients(columns: Numeric) -> dict[str, list[str]]:
    texts = {name: numbers.common(cells, 4) for name, cells in columns.items() if name in ("lwr", "upr")}
    if "Estimate" in columns and "Std. Error" in columns:
        texts["Estimate"], texts["Std. Error"] = numbers.with_errors(columns["Estimate"], columns["Std. Error"], 4)
    if "t value" in columns:
        texts["t value"] = numbers.statistics(columns["t value"], 4)
    if "df" in columns:
        texts["df"] = numbers.degrees(columns["df"])
    return texts | {name: numbers.p_values(columns[name], 3) for name in ("Pr(>|t|)", ADJUSTED) if name in columns}


def _anova(columns: Numeric) -> dict[str, list[str]]:
    def texts(name: str, cells: list[float]) -> list[str]:
        if name.startswith("Pr(") or name == ADJUSTED:
            return numbers.p_values(cells, 4)
        return numbers.statistics(cells, 5) if name in _TESTS else numbers.common(numbers.zapped(cells, 5), 5)

    return {name: texts(name, cells) for name, cells in columns.items()}


def _means(columns: Numeric) -> dict[str, list[str]]:
    """Estimates and limits have the decimals that show the smallest standard error to three digits."""
    smallest = min((error for error in columns.get("SE", []) if 0 < error < math.inf), default=1)
    places = max(0, 2 - math.floor(math.log10(smallest)))

    def texts(name: str, cells: list[float]) -> list[str]:
        if name in ("p.value", ADJUSTED):
            return ["<.0001" if p < 1e-4 else f"{p:.4f}" for p in cells]
        if name in _DEGREES:
            return numbers.degrees(cells)
        if name.endswith(".ratio") and name != "odds.ratio":
            return numbers.fixed(cells, 3)
        if name == "null" or places > 8 or any(numbers.MOST_FIXED <= abs(cell) < math.inf for cell in cells):
            return numbers.common(cells, 4)
        return numbers.fixed(cells, places)

    return {name: texts(name, cells) for name, cells in columns.items()}


def _plain(columns: Numeric) -> dict[str, list[str]]:
    def texts(name: str, cells: list[float]) -> list[str]:
        if name in ("p.value", "p-value", ADJUSTED) or name.startswith("Pr("):
            return [numbers.p_values([p], 3)[0] for p in cells]
        if name in _DEGREES:
            return numbers.degrees(cells)
        if name in ("AIC", "BIC"):  # Only their differences matter.
            return numbers.fixed(cells, 2)
        # The limits of confint may differ only in their last digits, and R shows seven.
        return numbers.common(cells) if name.endswith(" %") else numbers.readable(cells)

    return {name: texts(name, cells) for name, cells in columns.items()}


_FORMATS: dict[str, Callable[[Numeric], dict[str, list[str]]]] = {
    "plain": _plain,
    "rows": lambda columns: {name: numbers.common(numbers.zapped(cells, 14)) for name, cells in columns.items()},
    "measures": lambda columns: {name: numbers.readable(numbers.zapped(cells, 14)) for name, cells in columns.items()},
    "coefficients": _coefficients,
    "anova": _anova,
    "means": _means,
    "shares": lambda columns: {name: numbers.fixed(cells, 3) for name, cells in columns.items()},
}
