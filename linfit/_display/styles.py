"""How each kind of table turns its numbers into text."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from linfit._display import numbers
from linfit._display.text import Column

_TESTS = {"F", "F value"}


@dataclass(frozen=True)
class Style:
    kind: Literal["plain", "rows", "coefficients", "anova", "means"] = "plain"
    heading: str = ""
    footer: str = ""
    notes: tuple[str, ...] = ()
    by: int = 0  # How many of the index's last levels split the table into parts.
    # The (row, column) of NaNs that are printed as such. In an analysis of variance the others are left blank.
    undefined: frozenset[tuple[Any, str]] = frozenset()


def formatted(frame: pd.DataFrame, style: Style) -> tuple[list[Column], bool]:
    """The columns as text, and whether they include stars."""
    values = [(str(name), column.tolist(), column.dtype.kind in "fiu") for name, column in frame.items()]
    numeric = {name: cells for name, cells, is_numeric in values if is_numeric}
    texts = _FORMATS[style.kind](numeric)
    columns = []
    for name, cells, is_numeric in values:
        if not is_numeric:
            columns.append(Column(name, [str(cell) for cell in cells]))
            continue
        shown = texts.get(name) or numbers.common(cells)
        for i in [i for i, cell in enumerate(cells) if math.isnan(cell)]:
            shown[i] = _absent(frame, style, i, name)
        columns.append(Column(name, shown))
        if name.startswith("Pr(") and any(p < 0.1 for p in cells):
            columns.append(Column("", list(map(numbers.stars, cells)), left=True))
    return columns, len(columns) > len(values)


def _absent(frame: pd.DataFrame, style: Style, row: int, column: str) -> str:
    if style.kind == "anova":
        return "NaN" if (frame.index[row], column) in style.undefined else ""
    if style.kind == "means" and column == frame.columns[0]:
        return "nonEst"
    return "NaN" if style.kind == "coefficients" and pd.notna(frame.iloc[row, 0]) else "NA"


Numeric = dict[str, list[float]]


def _coefficients(columns: Numeric) -> dict[str, list[str]]:
    texts = {name: numbers.common(cells, 4) for name, cells in columns.items() if name in ("lwr", "upr")}
    if "Estimate" in columns and "Std. Error" in columns:
        texts["Estimate"], texts["Std. Error"] = numbers.with_errors(columns["Estimate"], columns["Std. Error"], 4)
    if "t value" in columns:
        texts["t value"] = numbers.statistics(columns["t value"], 4)
    if "Pr(>|t|)" in columns:
        texts["Pr(>|t|)"] = numbers.p_values(columns["Pr(>|t|)"], 3)
    return texts


def _anova(columns: Numeric) -> dict[str, list[str]]:
    def texts(name: str, cells: list[float]) -> list[str]:
        if name.startswith("Pr("):
            return numbers.p_values(cells, 4)
        return numbers.statistics(cells, 5) if name in _TESTS else numbers.common(numbers.zapped(cells, 5), 5)

    return {name: texts(name, cells) for name, cells in columns.items()}


def _means(columns: Numeric) -> dict[str, list[str]]:
    smallest = min((error for error in columns.get("SE", []) if error > 0), default=1)
    places = max(0, 2 - math.floor(math.log10(smallest)))

    def texts(name: str, cells: list[float]) -> list[str]:
        if name == "p.value":
            return ["<.0001" if p < 1e-4 else f"{p:.4f}" for p in cells]
        if name == "df":
            return [f"{cell:.0f}" for cell in cells]
        if name != "t.ratio" and places > 8:
            return numbers.common(cells, 4)
        return [
            f"{round(cell, 3 if name == 't.ratio' else places) + 0:.{3 if name == 't.ratio' else places}f}"
            for cell in cells
        ]

    return {name: texts(name, cells) for name, cells in columns.items()}


def _plain(columns: Numeric) -> dict[str, list[str]]:
    return {name: numbers.p_values(cells, 4) for name, cells in columns.items() if name == "p.value"}


_FORMATS: dict[str, Callable[[Numeric], dict[str, list[str]]]] = {
    "plain": _plain,
    "rows": lambda columns: {name: numbers.common(numbers.zapped(cells, 14)) for name, cells in columns.items()},
    "coefficients": _coefficients,
    "anova": _anova,
    "means": _means,
}
