"""The members' tables, one under another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._display.styles import ADJUSTED, Style
from linfit._display.table import LONG, Table
from linfit._errors import LinfitError
from linfit._inference.multiplicity import Adjustment, adjusted_p_values
from linfit._linalg.arrays import Array
from linfit._stacks.stack import Keyed


def keyed_index(stack: Keyed, places: Array, labels: "pd.Index[Any]", rows: Array) -> pd.MultiIndex:
    """For each row, the key of the member at `places`, and then the label at `rows`."""
    levels, codes = [], []
    for index, positions in (stack.keys, places), (labels, rows):
        for i in range(index.nlevels):
            own, distinct = index.get_level_values(i).factorize(use_na_sentinel=False)
            levels.append(distinct)
            codes.append(own[positions])
    names = [*key_names(stack), *labels.names]
    return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)  # type: ignore[arg-type]


def key_names(stack: Keyed) -> list[Any]:
    return [name or stack.noun for name in stack.keys.names]


def with_keys(stack: Keyed, places: Array, columns: Mapping[Any, Any], index: Any = None) -> pd.DataFrame:
    """The keys as the first columns. One that is named like another column gets a trailing underscore."""
    keys = {
        f"{name}_" if name in columns else name: stack.keys.get_level_values(i).array.take(
            places, allow_fill=bool((places < 0).any())
        )
        for i, name in enumerate(key_names(stack))
    }
    return pd.DataFrame({**keys, **columns}, index, copy=False)


def p_column(columns: Any) -> Any:
    return next((name for name in columns if str(name).startswith("Pr(") or name in ("p.value", "p_value")), None)


def adjusted_across(p: Array, adjust: Adjustment) -> Array:
    """Each row is a family, across the members."""
    return np.reshape([adjusted_p_values(own, adjust) for own in p], p.shape)


def _styled(stack: Keyed, style: Style, count: int, adjust: Adjustment) -> Style:
    notes = style.notes
    if adjust != "none":
        notes += (f"{ADJUSTED} is adjusted by the {adjust} method, with each row's tests across the {stack.noun}s.",)
    if count > LONG:
        return Style("rows", style.heading, notes=notes)
    return replace(style, notes=notes, undefined=frozenset())


def stacked_table[T: Table](
    kind: type[T], stack: Keyed, labels: "pd.Index[Any]", columns: dict[str, Any], style: Style, adjust: Adjustment
) -> T:
    """Each column has a row for each label, and a column for each member."""
    shape = len(labels), len(stack)
    if adjust != "none":
        columns = columns | {ADJUSTED: adjusted_across(np.broadcast_to(columns[p_column(columns)], shape), adjust)}
    places, rows = np.divmod(np.arange(len(labels) * len(stack)), len(labels) or 1)
    data = {name: np.broadcast_to(values, shape).flatten("F") for name, values in columns.items()}
    return kind.of(data, keyed_index(stack, places, labels, rows), _styled(stack, style, len(places), adjust))


def concatenated(stack: Keyed, results: Sequence[Any]) -> tuple[Array, pd.DataFrame]:
    """The members' frames, and the member of each row. One that has an error has the first frame's rows, all NaN."""
    first = next(found for found in results if not isinstance(found, LinfitError))
    blank = pd.DataFrame(np.nan, first.index, first.columns)
    frames = [blank if isinstance(found, LinfitError) else pd.DataFrame(found) for found in results]
    return np.repeat(np.arange(len(stack)), list(map(len, frames))), pd.concat(frames)


def joined_table[T: Table](
    kind: type[T], stack: Keyed, results: Sequence[Any], adjust: Adjustment = "none", tested: Sequence[Any] = ()
) -> T:
    """From each member's table or error. `adjust` is applied to their p-values, or to those of the tables `tested`."""
    places, frame = concatenated(stack, results)
    if adjust != "none":
        raw = concatenated(stack, tested)[1] if tested else frame
        p = raw[p_column(raw.columns)].astype(float)
        families = p.groupby(level=list(range(p.index.nlevels)), sort=False, dropna=False)
        frame[ADJUSTED] = families.transform(adjusted_p_values, adjust).to_numpy()
    style = _styled(stack, joined_style(stack, results), len(frame), adjust)
    index = keyed_index(stack, places, frame.index, np.arange(len(frame)))
    if style.kind == "means":  # A member that has no such value must not print as if it could not estimate it.
        name = frame.columns[0]
        lacks = np.array([name not in getattr(found, "columns", ()) for found in results])
        style = replace(style, undefined=frozenset((label, name) for label in index[lacks[places]]))
    return kind.of(frame.set_axis(index), index, style)


def joined_style(stack: Keyed, results: Sequence[Any]) -> Style:
    styles = [found._style if isinstance(found, Table) else Style() for found in results if hasattr(found, "index")]
    counts = Counter(note for style in styles for note in dict.fromkeys(style.notes))
    notes = [note for note, count in counts.items() if count == len(styles)]
    notes += stack.member_notes({note: count for note, count in counts.items() if count < len(styles)})
    failures = {place: str(found) for place, found in enumerate(results) if isinstance(found, LinfitError)}
    heading = styles[0].heading
    if any(style.heading != heading for style in styles):
        heading = heading.partition("\n")[0] + "\n"
    return Style(styles[0].kind, heading, notes=(*notes, *stack.failure_notes(failures, "result")), by=styles[0].by)
