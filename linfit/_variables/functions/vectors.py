"""Functions that build constants, and `cbind`."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from linfit._data.values import EXACT, Numbers
from linfit._errors import LinfitError
from linfit._formula.tree import Call
from linfit._linalg.arrays import Array
from linfit._variables.functions import arguments, times
from linfit._variables.learned import Site

_LONGEST = 100_000
# A last step that falls this share short of the end still counts: 0.3 / 0.1 is a little under 3.
_SHORT_STEP = 1e-10


def combine(*values: Any) -> Array:
    found = [times.constant(value) for value in values]
    if {part and part.kind for part in found} in ({"date"}, {"duration"}):
        return np.array([time for part in found if part for time in part.exact], object)
    if any(isinstance(value, str) or getattr(value, "dtype", None) == np.dtype(object) for value in values):
        return np.array([name for value in values for name in arguments.labels(value, "the values")], object)
    if any(type(value) is int and abs(value) > EXACT for value in values):
        return np.array(values, object)
    if values and all(isinstance(value, bool) for value in values):
        return np.array(values)
    return np.concatenate([arguments.constant(value, "each value").ravel() for value in values] or [np.empty(0)])


def seq(from_: Any, to: Any, by: Any = None, length_out: Any = None) -> Array:
    ends = arguments.constant(combine(from_, to, 1.0 if by is None else by), "each argument")
    if len(ends) != 3 or not np.isfinite(ends).all():
        raise LinfitError("a sequence needs single, finite numbers")
    first, last, step = ends
    if length_out is not None:
        return np.linspace(first, last, arguments.whole(length_out, "length.out", 1, _LONGEST))
    step = -1.0 if by is None and last < first else step
    if not 0 <= (last - first) / step < _LONGEST:
        raise LinfitError(f"a sequence must step towards its end, and have at most {_LONGEST:,} values")
    sequence: Array = first + step * np.arange(int((last - first) / step + _SHORT_STEP) + 1)
    return sequence.clip(min(first, last), max(first, last))  # 3 × 0.1 is a little over 0.3.


def cbind(site: Site, /, *columns: Any, **named: Any) -> Numbers:
    assert isinstance(site.node, Call)
    if not site.node.children:
        raise LinfitError("this needs at least one column")
    unnamed = iter(columns)
    pairs = list(zip(site.node.keywords, site.node.children, strict=True))
    values = [named[keyword.replace(".", "_")] if keyword else next(unnamed) for keyword, _ in pairs]
    names, parts = list[str](), []
    for (keyword, child), value in zip(pairs, values, strict=True):
        several = isinstance(value, Numbers) and value.values.ndim == 2
        names += value.names if several else [keyword or child.label]
        parts.append(value.floats if several else arguments.column(value)[None])
    # Among several matrices, a column named like its matrix would pass for a single column that is an argument.
    matrices = [keyword or child.label for (keyword, child), part in zip(pairs, parts, strict=True) if len(part) > 1]
    counts = Counter([*names, *matrices] if len(matrices) > 1 else names)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise LinfitError(f"the name {twice[0]!r} stands twice. Give each column its own, as a DataFrame can.")
    return Numbers(np.concatenate(parts), names=tuple(names))


FUNCTIONS: dict[str, Callable[..., Any]] = {"c": combine, "seq": seq, "cbind": cbind}
