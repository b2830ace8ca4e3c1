"""Calling the user's own functions, from `env`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk
from linfit._data.columns import read_matrix, read_series
from linfit._data.values import EXACT, Factor, Numbers, as_factor
from linfit._errors import LinfitError
from linfit._formula.tree import Call
from linfit._linalg.arrays import Array
from linfit._variables.learned import Site, digest_of

# A function is tried again on up to this many rows, to see whether it works row by row.
_TRIAL = 1000
# Values this close are the same: vectorized code may round differently in a shorter array.
_SAME_VALUE = 1e-12


class _Column:
    """An argument that has a value for each row."""

    def __init__(self, values: Any) -> None:
        self.values = values.reset_index(drop=True)


def column_argument(column: Any) -> Any:
    """A column of the data. Numbers become floats, unless that would round them."""
    kind = column.dtype.kind if isinstance(column, pd.Series) else "O"
    exact = kind in "iu" and (column.astype(float).abs() > EXACT).any()
    return _Column(column.astype(float) if kind in "fiu" and not exact else column)


def as_argument(value: Any) -> Any:
    if isinstance(value, Factor) or (isinstance(value, Numbers) and value.kind == "logical"):
        found = as_factor(value)
        return _Column(pd.Series(found.lookup(np.array(found.level_values, object), None)).infer_objects())
    if isinstance(value, Numbers):
        return _Column(pd.DataFrame(value.columns.T).squeeze(axis=1))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def call_own(
    site: Site, function: Callable[..., Any], positional: list[Any], named: dict[str, Any], chunk: Chunk
) -> Any:
    assert isinstance(site.node, Call)
    name, size = site.node.function, chunk.size

    def on(rows: slice | Array) -> Any:
        def part(argument: Any) -> Any:
            return (
                argument.values.iloc[rows].copy().reset_index(drop=True) if isinstance(argument, _Column) else argument
            )

        try:
            result = function(*map(part, positional), **{key: part(value) for key, value in named.items()})
        except Exception as error:
            raise LinfitError(f"{name}() raised {type(error).__name__}: {error}") from error
        return _in_order(result, chunk.index[rows], name)

    try:
        result = on(slice(None))
    except LinfitError:
        site.failed_on_all_rows()
        raise
    shape = np.shape(result)
    if not shape and site.whole:
        return site.learn("constant", lambda: result)
    if not shape or shape[0] != size:
        raise LinfitError(f"{name}() must return one value for each row")
    columns = [argument.values for argument in (*positional, *named.values()) if isinstance(argument, _Column)]
    if site.knows("own rows") or not _works_row_by_row(on, result, site.trial_rows(columns)):
        site.own_rows_only(name, f"{size} {digest_of(*columns)}")
    return read_series(pd.Series(result), site.node.label) if len(shape) == 1 else read_matrix(np.asarray(result), name)


def _in_order(result: Any, index: "pd.Index[Any]", name: str) -> Any:
    """A Series is matched by index: that of the arguments, which count from 0, or the data's own."""
    if not isinstance(result, pd.Series | pd.DataFrame) or len(result) != len(index) or result.index.equals(index):
        return result
    if result.index.has_duplicates or ((positions := result.index.get_indexer(pd.RangeIndex(len(index)))) < 0).any():
        raise LinfitError(f"{name}() returned a Series whose index is not that of its arguments. Return .to_numpy().")
    return result.iloc[positions]


def _works_row_by_row(on: Callable[[slice | Array], Any], result: Any, others: Sequence[Array]) -> bool:
    """Whether the function gives the same values for the later rows, the first, the last and some `others`, alone."""
    size = len(result)
    whole = pd.DataFrame(result).to_numpy()
    trials: list[slice | Array] = [slice(max(size // 2, size - _TRIAL), size), slice(1), slice(size - 1, size), *others]
    for rows in trials if size > 1 else []:
        expected = whole[rows]
        try:
            found = np.reshape(pd.DataFrame(np.atleast_1d(on(rows))).to_numpy(), expected.shape)
        except ValueError:
            if len(expected) > 1:
                return False
            continue  # Some functions cannot take a single row, which proves nothing.
        if found.dtype.kind == expected.dtype.kind == "f":
            same = np.isclose(found, expected, rtol=_SAME_VALUE, atol=0, equal_nan=True)
        else:
            same = np.where(pd.isna(found), None, found) == np.where(pd.isna(expected), None, expected)  # type: ignore[call-overload]
        if not same.all():
            return False
    return True
