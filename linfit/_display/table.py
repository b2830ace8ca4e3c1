"""A DataFrame that prints as R does."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

import pandas as pd

from linfit._display.numbers import LEGEND, significant
from linfit._display.printable import Printable
from linfit._display.styles import Style, formatted
from linfit._display.text import Column, Grid, Note, Section
from linfit._frames import text_index

_LONG, _ENDS = 60, 5


class Table(Printable, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints as R does, and has `to_markdown`, `to_latex` and `to_html`.

    It holds the numbers at full precision. Whatever pandas derives from it is a plain DataFrame.

    Examples
    --------
    >>> table = lf.lm("y ~ x", df).anova()
    >>> float(table.loc["x", "F value"].round(2))
    85.87
    >>> print(table.to_markdown())
    Analysis of Variance Table...
    | x         |    1 |  184.876 |   184.876 |    85.868 | 1.495e-05 | \\*\\*\\* |...
    """

    _metadata = ["_style"]  # noqa: RUF012
    _style = Style()

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        return pd.DataFrame

    @classmethod
    def of(cls, data: Any, index: Any, style: Style, columns: Any = None) -> Self:
        index, columns = (text_index(labels) if isinstance(labels, list) else labels for labels in (index, columns))
        table: Self = cls(data, index=index, columns=columns, copy=False)
        object.__setattr__(table, "_style", style)
        return table

    def carrying(self, **attributes: Any) -> Self:
        """Set the attributes that a subclass declares in `_metadata`, which its own methods need."""
        for name, value in attributes.items():
            object.__setattr__(self, name, value)
        return self

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        style = self._style
        cut = brief and style.kind in ("rows", "measures") and len(self) > _LONG
        frame = self.take([*range(_ENDS), *range(-_ENDS, 0)]) if cut else self
        columns, starred = formatted(frame, style)
        labels = _labels(frame.index, named=style.kind == "means" or frame.index.nlevels > 1)
        if cut:
            labels, columns = (
                [column._replace(cells=[*column.cells[:_ENDS], "...", *column.cells[_ENDS:]]) for column in part]
                for part in (labels, columns)
            )
        sections: list[Section] = [style.heading] if style.heading else []
        sections += _parts(labels, columns, style.by) if style.by else [Grid(labels, columns)]
        sections += [text for text in (cut and f"({len(self):,} rows)", starred and LEGEND, style.footer) if text]
        if style.notes:
            sections += ["", *map(Note, style.notes)]
        return sections


def _labels(index: "pd.Index[Any]", named: bool) -> list[Column]:
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    return [
        Column(str(level.name) if named and level.name is not None else "", _level_texts(level.tolist()), left=True)
        for level in levels
    ]


def _level_texts(values: list[Any]) -> list[str]:
    """As R labels levels: 4 and not 4.0. A number has more than seven digits only if they tell it from another."""

    def text(value: Any, digits: int) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float):
            return f"{value:z.0f}" if value.is_integer() and abs(value) <= 2**53 else significant(value, digits)
        return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)

    numbers = {value for value in values if isinstance(value, float) and math.isfinite(value)}
    digits = next((few for few in (7, 15) if len({text(value, few) for value in numbers}) == len(numbers)), 17)
    return [text(value, digits) for value in values]


def _parts(labels: list[Column], columns: list[Column], by: int) -> list[Section]:
    """A titled grid for each combination of the last `by` labels."""
    titles: dict[str, list[int]] = {}
    for i in range(len(labels[0].cells)):
        titles.setdefault(", ".join(f"{label.header} = {label.cells[i]}" for label in labels[-by:]), []).append(i)

    def only(rows: list[int], part: list[Column]) -> list[Column]:
        return [column._replace(cells=[column.cells[i] for i in rows]) for column in part]

    sections: list[Section] = []
    for title, rows in titles.items():
        sections += ["", f"{title}:", Grid(only(rows, labels[:-by]), only(rows, columns))]
    return sections[1:]
