"""HTML, Markdown and LaTeX, in which the user's text stays text."""

import html
import re
from collections.abc import Callable, Sequence

lazy from tabulate import tabulate

from linfit._display.latex_text import in_latex
from linfit._display.text import Grid, Note, Section, one_line
from linfit._errors import LinfitError

Escape = Callable[[str], str]

# What CommonMark, GitHub or pandoc would act on. After the single symbols: dashes, an ellipsis, and :emoji:.
_MARKDOWN = re.compile(r"""[\\`*_\[\]|~$^@"']|(?<=-)-|(?<=\.)\.|:(?=[\w+-]+:)""")
# At the start of a line, these begin a list, a heading, a quotation or a caption.
_MARKDOWN_START = re.compile(r"^(\w*(?=[.)](?: |$))|\(\w+(?=\)(?: |$))|[Tt]able(?=:)|(?=[-+#>=:%]))")
# A percent sign after an even number of backslashes.
_BARE_PERCENT = re.compile(r"(?<!\\)((?:\\\\)*)%")


def in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;"))


def _markdown_line(text: str) -> str:
    return _MARKDOWN_START.sub(r"\1\\", in_markdown(text))


def _rows(grid: Grid, escape: Escape) -> list[tuple[str, ...]]:
    """The headers, and then each row."""
    columns = [*grid.labels, *grid.columns]
    return list(zip(*([escape(one_line(text)) for text in (c.header, *c.cells)] for c in columns), strict=True))


def _tabulated(grid: Grid, form: str, escape: Escape, header: bool) -> str:
    headers, *rows = _rows(grid, escape) or [()]
    aligned = ["left" if column.left else "right" for column in (*grid.labels, *grid.columns)] if rows else None
    if not header:  # A table in Markdown must have a first row, though it may be empty.
        headers = ("",) * len(headers) if form == "pipe" else ()
    return str(tabulate(rows, headers, tablefmt=form, colalign=aligned, disable_numparse=True))


def _tabular(grid: Grid, escape: Escape, header: bool, column_format: str | None) -> str:
    rows, columns = _rows(grid, escape) or [()], [*grid.labels, *grid.columns]
    # Above a rule stand estimates with their stars, whose last digits would not line up on the right.
    aligned = "".join("l" if column.left else "c" if grid.rule else "r" for column in columns)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    pads = [str.ljust if column.left else str.rjust for column in columns]
    headers, *lines = (
        " " + " & ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) + r" \\"
        for row in rows
    )
    if 0 < grid.rule < len(lines):
        lines.insert(-grid.rule, r"\hline")
    top = [headers, r"\hline"] if header else []
    return "\n".join(
        [rf"\begin{{tabular}}{{{column_format or aligned}}}", r"\hline", *top, *lines, r"\hline", r"\end{tabular}"]
    )


def _paragraphs(sections: Sequence[Section]) -> list[Grid | list[str]]:
    """Grids, and the runs of lines between them and between blank lines."""
    found: list[Grid | list[str]] = []
    for section in sections:
        if isinstance(section, Grid):
            found.append(section)
            continue
        for line in section.split("\n"):
            if not found or isinstance(found[-1], Grid) or not line.strip():
                found.append([])
            if line.strip() not in ("", "---") and isinstance(found[-1], list):
                found[-1].append(one_line(" ".join(line.split())))
    return [part for part in found if part]


def _check_text(**options: object) -> None:
    for name, value in options.items():
        if not isinstance(value, str | None):
            raise LinfitError(f"{name} must be text, not {value!r}")


def as_html(
    sections: Sequence[Section],
    caption: str | None = None,
    label: str | None = None,
    *,
    header: bool = True,
    escape: bool = True,
    classes: str | None = None,
    border: int | None = None,
) -> str:
    """The caption and the label, which is an id, go to the first table."""
    _check_text(caption=caption, label=label, classes=classes)
    parts = []
    for part in _paragraphs(sections):
        if isinstance(part, Grid):
            table = _tabulated(part, "unsafehtml", html.escape if escape else str, header)
            parts.append(with_html_head(table, caption, {"id": label, "class": classes, "border": border or None}))
            caption = label = None
        else:
            parts.append(f"<p>{'<br>'.join(map(html.escape, part))}</p>")
    # The classes keep a notebook from reading two dollar signs as mathematics.
    return '<div class="linfit tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def with_html_head(table: str, caption: str | None, attributes: dict[str, object]) -> str:
    tag, _, rest = table.partition(">")
    tag += "".join(f' {name}="{html.escape(str(value))}"' for name, value in attributes.items() if value is not None)
    return f"{tag}>{rest}" if caption is None else f"{tag}>\n<caption>{html.escape(caption)}</caption>{rest}"


def markdown_caption(caption: str | None, label: str | None) -> str:
    """As pandoc reads it. Other readers show it as a paragraph."""
    _check_text(caption=caption, label=label)
    parts = [in_markdown(one_line(caption or "")), f"{{#{label}}}" if label else ""]
    return "\n\nTable: " + " ".join(filter(None, parts)) if any(parts) else ""


def as_markdown(
    sections: Sequence[Section], caption: str | None = None, label: str | None = None, *, header: bool = True
) -> str:
    parts, below = [], markdown_caption(caption, label)
    for part in _paragraphs(sections):
        if isinstance(part, Grid):
            parts.append(_tabulated(part, "pipe", in_markdown, header) + below)
            below = ""
        else:
            parts.append("  \n".join(map(_markdown_line, part)))
    return "\n\n".join(parts)


def _latex_caption(text: str) -> str:
    """As in pandas, a caption may be LaTeX. One that has no command and no mathematics is text."""
    if "\\" in text or (text.count("$") and not text.count("$") % 2):
        return _BARE_PERCENT.sub(r"\1\\%", text)  # As a comment, it would hide the caption's closing brace.
    return in_latex(text)


def latex_captions(caption: str | tuple[str, str] | None) -> tuple[str | None, str | None]:
    """The full caption, and the short one for the list of tables."""
    full, short = caption if isinstance(caption, tuple) and len(caption) == 2 else (caption, None)
    _check_text(caption=full, short_caption=short)
    return None if full is None else _latex_caption(str(full)), f"{{{_latex_caption(short)}}}" if short else None


def as_latex(
    sections: Sequence[Section],
    caption: str | tuple[str, str] | None = None,
    label: str | None = None,
    *,
    position: str | None = None,
    header: bool = True,
    escape: bool = True,
    column_format: str | None = None,
) -> str:
    """With a caption, a label or a position it is a floating `table`, in which the notes are small."""
    full, short = latex_captions(caption)
    _check_text(label=label, position=position, column_format=column_format)

    def written(some: Sequence[Section]) -> list[str]:
        return [
            _tabular(part, in_latex if escape else str, header, column_format)
            if isinstance(part, Grid)
            else " \\\\\n".join(map(in_latex, part))
            for part in _paragraphs(some)
        ]

    if full is None and label is None and position is None:
        return "\n\n".join(written(sections))
    lines = [r"\begin{table}" + (f"[{position}]" if position else ""), r"\centering"]
    if full is not None:
        listed = f"[{short}]" if short else ""
        lines.append(rf"\caption{listed}{{{full}}}")
    if label is not None:
        lines.append(rf"\label{{{label}}}")
    parts = written([section for section in sections if not isinstance(section, Note)])
    parts += [rf"{{\footnotesize {text}\par}}" for text in written([s for s in sections if isinstance(s, Note)])]
    return "\n".join([*lines, "\\smallskip\n" + "\n\n\\smallskip\n".join(parts), r"\end{table}"])
