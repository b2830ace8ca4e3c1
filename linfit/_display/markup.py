"""HTML, Markdown and LaTeX, in which the user's text stays text."""

import html
import re
from collections.abc import Callable, Sequence

from linfit._display.text import Grid, Section, one_line

_LATEX = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{symbol: "{" + symbol + "}" for symbol in "[]*"},  # After a row's \\, these would be its arguments.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def _in_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX)).replace("--", "-{}-")


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;"))


def _markdown_line(text: str) -> str:
    return re.sub(r"^(\d*)([-+#>=.)])", r"\1\\\2", _in_markdown(text))


def _table(grid: Grid, form: str, escape: Callable[[str], str]) -> str:
    from tabulate import tabulate

    columns = [*grid.labels, *grid.columns]
    headers, *rows = zip(*([escape(one_line(text)) for text in (c.header, *c.cells)] for c in columns), strict=True)
    aligned = ["left" if column.left else "right" for column in columns] if rows else None
    return str(tabulate(rows, headers, tablefmt=form, colalign=aligned, disable_numparse=True))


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


def as_html(sections: Sequence[Section]) -> str:
    parts = [
        _table(part, "unsafehtml", html.escape)
        if isinstance(part, Grid)
        else f"<p>{'<br>'.join(map(html.escape, part))}</p>"
        for part in _paragraphs(sections)
    ]
    # The classes keep a notebook from reading two dollar signs as mathematics.
    return '<div class="linfit tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def as_markdown(sections: Sequence[Section]) -> str:
    return "\n\n".join(
        _table(part, "pipe", _in_markdown) if isinstance(part, Grid) else "  \n".join(map(_markdown_line, part))
        for part in _paragraphs(sections)
    )


def as_latex(sections: Sequence[Section]) -> str:
    return "\n\n".join(
        _table(part, "latex_raw", _in_latex) if isinstance(part, Grid) else " \\\\\n".join(map(_in_latex, part))
        for part in _paragraphs(sections)
    )
