"""Tables that pandas's own writers lay out. The user's text stays text there too."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from linfit._display.latex_text import in_latex
from linfit._display.markup import Escape, in_markdown, latex_captions
from linfit._display.text import one_line

# tabulate's other formats are plain text, or are escaped by tabulate itself.
_MARKDOWN_FORMATS = ("pipe", "github")


def _of_text(escape: Escape) -> Callable[[Any], Any]:
    """The escape for any value: only text changes."""
    return lambda value: escape(one_line(value)) if isinstance(value, str) else value


def _escaped(frame: pd.DataFrame, escape: Callable[[Any], Any]) -> pd.DataFrame:
    frame = frame.map(escape).rename(index=escape, columns=escape)
    return frame.rename_axis(index=list(map(escape, frame.index.names)), columns=list(map(escape, frame.columns.names)))


def markdown(frame: pd.DataFrame, index: bool, options: dict[str, Any]) -> str:
    if options.get("tablefmt", "pipe") in _MARKDOWN_FORMATS:
        escape = _of_text(in_markdown)
        if frame.index.nlevels > 1:  # pandas would write each tuple's repr, which doubles a backslash.
            frame = frame.set_axis([", ".join(map(str, key)) for key in frame.index])
        frame = _escaped(frame, escape)
        if isinstance(options.get("headers"), list | tuple):
            options = options | {"headers": list(map(escape, options["headers"]))}
    # tabulate would read the level "007" as a number, and give it decimals.
    types = [frame.index.dtype] * index + list(frame.dtypes)
    texts = [place for place, own in enumerate(types) if not pd.api.types.is_numeric_dtype(own)]
    defaults: dict[str, Any] = {"disable_numparse": texts if len(frame) else False}
    return str(frame.to_markdown(index=index, **defaults | options))


def latex(frame: pd.DataFrame, caption: str | tuple[str, str] | None, escape: bool, options: dict[str, Any]) -> str:
    """pandas's own escaping leaves the caption, what is not ASCII, and < and |."""
    full, short = latex_captions(caption)
    options = options | {"caption": (full, short) if short else full}
    if escape:
        escaped, write = _of_text(in_latex), options["float_format"]
        frame = _escaped(frame, escaped)
        options |= {"na_rep": escaped(options["na_rep"]), "float_format": write and (lambda x: escaped(write(x)))}
        if isinstance(options.get("formatters"), Mapping):
            options["formatters"] = {escaped(name): own for name, own in options["formatters"].items()}
    return str(frame.to_latex(escape=False, **options))
