"""The ways to show a result."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from linfit._display.markup import as_html, as_latex, as_markdown
from linfit._display.text import Section, plain

Destination = str | os.PathLike[str] | IO[str] | None


class Printable:
    """A result that prints as R's does, and can be written as HTML, Markdown or LaTeX."""

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        """What to show. `brief` allows a long table by row to be cut short."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return plain(self._sections(brief=True))

    def _repr_html_(self) -> str:
        return as_html(self._sections(brief=True))

    def to_html(self, buf: Destination = None, *, caption: str | None = None, label: str | None = None) -> str:
        """The result as HTML. It is also written to `buf`, a path or an open file, if one is given.

        Examples
        --------
        >>> "<table>" in lf.lm("y ~ x", df).summary().to_html()
        True
        """
        return written(as_html(self._sections(), caption, label), buf)

    def to_markdown(self, buf: Destination = None, *, caption: str | None = None, label: str | None = None) -> str:
        """The result as Markdown. It is also written to `buf`, a path or an open file, if one is given.

        Examples
        --------
        >>> "| (Intercept) |" in lf.lm("y ~ x", df).summary().to_markdown()
        True
        """
        return written(as_markdown(self._sections(), caption, label), buf)

    def to_latex(self, buf: Destination = None, *, caption: str | None = None, label: str | None = None) -> str:
        """The result as LaTeX that needs no package. It is also written to `buf`, if one is given.

        Examples
        --------
        >>> "tabular" in lf.lm("y ~ x", df).summary().to_latex()
        True
        """
        return written(as_latex(self._sections(), caption, label), buf)


def written(text: str, buf: Destination, mode: str = "w", encoding: str | None = None) -> str:
    if isinstance(buf, str | os.PathLike):
        with Path(buf).expanduser().open(mode, encoding=encoding or "utf-8") as file:
            file.write(text + "\n")
    elif buf is not None:
        buf.write(text + "\n")
    return text
