"""A DataFrame that prints as R does."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from linfit._display import pandas_writers
from linfit._display.markup import as_html, as_latex, as_markdown, markdown_caption, with_html_head
from linfit._display.numbers import LEGEND, significant
from linfit._display.printable import Destination, Printable, written
from linfit._display.styles import Style, formatted
from linfit._display.text import Column, Grid, Note, Section
from linfit._errors import LinfitError, nearest
from linfit._frames import text_index

LONG, _ENDS = 60, 5

FloatFormat = str | Callable[[float], str] | None


class Table(Printable, pd.DataFrame):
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

    @classmethod
    def of_floats(cls, columns: dict[str, Any], index: Any, style: Style) -> Self:
        """pandas takes one array several times as quickly as a dict of them."""
        return cls.of(np.column_stack(list(columns.values())), index, style, list(columns))

    def carrying(self, **attributes: Any) -> Self:
        """Set the attributes that a subclass declares in `_metadata`, which its own methods need."""
        for name, value in attributes.items():
            object.__setattr__(self, name, value)
        return self

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        return self._laid_out(brief=brief)

    def _laid_out(
        self,
        columns: Sequence[Any] | None = None,
        header: bool | Sequence[str] = True,
        index: bool = True,
        na_rep: str | None = None,
        float_format: FloatFormat = None,
        brief: bool = False,
    ) -> list[Section]:
        style = self._style
        frame = self._only(columns, header)
        cut = brief and style.kind in ("rows", "measures") and len(self) > LONG
        frame = frame.take([*range(_ENDS), *range(-_ENDS, 0)]) if cut else frame
        texts, starred = formatted(frame, style, na_rep, _formatter(float_format))
        if not isinstance(header, bool):
            names = iter(header)  # A column of stars has no name, and gets none.
            texts = [c if starred and not c.header else c._replace(header=str(next(names))) for c in texts]
        labels = _labels(frame.index, named=style.kind == "means" or frame.index.nlevels > 1)
        if cut:
            labels, texts = (
                [column._replace(cells=[*column.cells[:_ENDS], "...", *column.cells[_ENDS:]]) for column in part]
                for part in (labels, texts)
            )
        by = min(style.by, len(labels) - 1)  # The index may have been changed in place.
        labels = labels if index else labels[len(labels) - by :]
        sections: list[Section] = [style.heading] if style.heading else []
        sections += _parts(labels, texts, by) if by else [Grid(labels, texts, rule=style.rule)]
        sections += [text for text in (cut and f"({len(self):,} rows)", starred and LEGEND, style.footer) if text]
        if style.notes:
            sections += ["", *map(Note, style.notes)]
        return sections

    def _only(self, columns: Sequence[Any] | None, header: bool | Sequence[str]) -> pd.DataFrame:
        if unknown := [name for name in (() if columns is None else columns) if name not in self.columns]:
            raise LinfitError(f"the table has no column {unknown[0]!r}. {nearest(unknown[0], map(str, self.columns))}")
        frame: pd.DataFrame = self if columns is None else self[list(columns)]
        if not isinstance(header, bool) and (isinstance(header, str) or len(header) != frame.shape[1]):
            raise LinfitError(f"header must be True, False or a list of {frame.shape[1]} names, not {header!r}")
        return frame

    def to_html(  # type: ignore[override]
        self,
        buf: Destination = None,
        *,
        caption: str | None = None,
        label: str | None = None,
        columns: Sequence[Any] | None = None,
        header: bool | Sequence[str] = True,
        index: bool = True,
        na_rep: str | None = None,
        float_format: FloatFormat = None,
        escape: bool = True,
        classes: str | Sequence[str] | None = None,
        border: int | None = None,
        table_id: str | None = None,
        encoding: str | None = None,
        **others: Any,
    ) -> str:
        """The table as HTML. It is also written to `buf`, a path or an open file, if one is given.

        The keywords are pandas's, with a `caption`, and `label` for `table_id`. Any other of pandas's hands the table
        to pandas's own writer, which leaves out headings and notes.

        Examples
        --------
        >>> "<caption>Slopes</caption>" in lf.lm("y ~ x", df).anova().to_html(caption="Slopes")
        True
        """
        label = table_id or label
        classes = classes if isinstance(classes, str | None) else " ".join(classes)
        if others:
            others |= {"index": index, "na_rep": "NA" if na_rep is None else na_rep, "escape": escape}
            others |= {"float_format": _formatter(float_format), "classes": classes, "border": border}
            page = self._renamed(columns, header).to_html(header=header is not False, **others)
            return written(with_html_head(page, caption, {"id": label}), buf, encoding=encoding)
        sections = self._laid_out(columns, header, index, na_rep, float_format)
        text = as_html(
            sections, caption, label, header=header is not False, escape=escape, classes=classes, border=border
        )
        return written(text, buf, encoding=encoding)

    def to_markdown(  # type: ignore[override]
        self,
        buf: Destination = None,
        *,
        caption: str | None = None,
        label: str | None = None,
        columns: Sequence[Any] | None = None,
        header: bool | Sequence[str] = True,
        index: bool = True,
        na_rep: str | None = None,
        float_format: FloatFormat = None,
        mode: str = "w",
        **others: Any,
    ) -> str:
        """The table as Markdown. It is also written to `buf`, a path or an open file, if one is given.

        The keywords are those of `to_latex`, and the caption is pandoc's. Any other of pandas's, such as `tablefmt`
        or `floatfmt`, hands the table to pandas's own writer, which leaves out headings and notes.

        Examples
        --------
        >>> print(lf.lm("y ~ x", df).confint().to_markdown(index=False, float_format="%.2f"))
        |   2.5 % |   97.5 % |
        |--------:|---------:|
        |   -1.24 |     3.38 |
        |    1.12 |     1.87 |
        """
        if others:
            text = pandas_writers.markdown(self._renamed(columns, header), index, others)
            text += markdown_caption(caption, label)
        else:
            sections = self._laid_out(columns, header, index, na_rep, float_format)
            text = as_markdown(sections, caption, label, header=header is not False)
        return written(text, buf, mode)

    def to_latex(  # type: ignore[override]
        self,
        buf: Destination = None,
        *,
        caption: str | tuple[str, str] | None = None,
        label: str | None = None,
        position: str | None = None,
        columns: Sequence[Any] | None = None,
        header: bool | Sequence[str] = True,
        index: bool = True,
        na_rep: str | None = None,
        float_format: FloatFormat = None,
        escape: bool = True,
        column_format: str | None = None,
        encoding: str | None = None,
        **others: Any,
    ) -> str:
        """The table as LaTeX that needs no package. It is also written to `buf`, a path or an open file, if given.

        The keywords are pandas's, but text is escaped unless `escape` is False. A `caption`, `label` or `position`
        makes it a float. Any other of pandas's keywords, such as `longtable`, hands the table to pandas's own writer,
        which leaves out headings and notes, and needs booktabs.

        Examples
        --------
        >>> print(lf.lm("y ~ x", df).confint().to_latex(caption="95% limits", label="tab:limits"))
        \\begin{table}
        \\centering
        \\caption{95\\% limits}
        \\label{tab:limits}
        ...
        """
        if others:
            others |= {"index": index, "na_rep": "NA" if na_rep is None else na_rep, "column_format": column_format}
            others |= {"label": label, "position": position, "header": header is not False}
            others |= {"float_format": _formatter(float_format)}
            text = pandas_writers.latex(self._renamed(columns, header), caption, escape, others)
        else:
            sections = self._laid_out(columns, header, index, na_rep, float_format)
            text = as_latex(
                sections,
                caption,
                label,
                position=position,
                header=header is not False,
                escape=escape,
                column_format=column_format,
            )
        return written(text, buf, encoding=encoding)

    def _renamed(self, columns: Sequence[Any] | None, header: bool | Sequence[str]) -> pd.DataFrame:
        """A plain DataFrame, for pandas's writers."""
        frame = pd.DataFrame(self._only(columns, header))
        return frame if isinstance(header, bool) else frame.set_axis(list(header), axis=1)


def _formatter(float_format: FloatFormat) -> Callable[[float], str] | None:
    if float_format is None or callable(float_format):
        return float_format
    if not isinstance(float_format, str) or not {"%", "{"} & set(float_format):
        raise LinfitError(
            f"float_format must be a function, or text such as '%.2f' or '{{:.2f}}', not {float_format!r}"
        )
    return float_format.format if "{" in float_format else float_format.__mod__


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
