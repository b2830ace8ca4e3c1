"""Text that has been formatted but not yet laid out, and R's plain layout of it."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

WIDTH = 80


class Column(NamedTuple):
    header: str
    cells: Sequence[str]
    left: bool = False


class Grid(NamedTuple):
    labels: Sequence[Column]  # Repeated when the columns run over the width of the page.
    columns: Sequence[Column]
    gap: int = 1
    vector: bool = False  # One row, whose columns all have the same width.
    rule: int = 0  # In LaTeX, a line is drawn above this many last rows.


class Note(str):
    """A paragraph of linfit's own, which is wrapped to the page."""


Section = str | Grid


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _padded(column: Column, least: int = 0) -> list[str]:
    texts = [one_line(text) for text in (column.header, *column.cells)]
    widths = [_width(text) for text in texts]
    pads = [" " * (widest - width) for widest in [max(least, *widths)] for width in widths]
    return [text + pad if column.left else pad + text for text, pad in zip(texts, pads, strict=True)]


def _grid_lines(grid: Grid) -> Iterator[str]:
    gap = " " * grid.gap
    if grid.vector:
        least = max(_width(text) for column in grid.columns for text in (column.header, *column.cells))
        columns = [[text + gap for text in _padded(column, least)] for column in grid.columns]
    else:
        columns = [[gap + text for text in _padded(column)] for column in grid.columns]
    labels = [[" ".join(row) for row in zip(*map(_padded, grid.labels), strict=True)]] if grid.labels else []
    start = _width(labels[0][0]) if labels else 0
    pages: list[list[list[str]]] = [[]]
    used = start
    for column in columns:
        width = _width(column[0])
        if pages[-1] and used + width > WIDTH - (not grid.vector):
            pages.append([])
            used = start
        pages[-1].append(column)
        used += width
    for page in pages:
        yield from map("".join, zip(*labels, *page, strict=True))


def plain(sections: Sequence[Section]) -> str:
    lines: list[str] = []
    for section in sections:
        if isinstance(section, Grid):
            lines += _grid_lines(section)
        elif isinstance(section, Note):
            indent = "    " if section.startswith(" ") else ""
            lines += textwrap.wrap(
                section, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
        else:
            lines.append(section)
    return "\n".join(lines)
