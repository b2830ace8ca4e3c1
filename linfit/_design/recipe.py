"""The arguments of `lm` that say which rows and columns make the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._design.chunk import Header, Source
from linfit._design.columns import read_series
from linfit._design.contrasts import Contrast
from linfit._design.values import Numbers, Value
from linfit._errors import DataError, listed
from linfit._formula.formula import Formula
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array

NaAction = Literal["omit", "exclude", "fail"]
# An argument with a value for each row: an expression, or the values themselves.
ByRow = Node | Value


@dataclass(frozen=True, eq=False)
class Recipe:
    formula: Formula
    env: Mapping[str, Any]
    contrasts: Contrast | Mapping[str, Contrast] | None = None
    weights: ByRow | None = None
    offset: ByRow | None = None
    subset: ByRow | Array | None = None  # An array holds positions.
    na_action: NaAction = "omit"
    # Expressions outside the formula that must not be missing either, so that several fits share their rows.
    required: tuple[Node, ...] = ()
    from_matrix: bool = False  # Whether coefficients are named as the data's columns are, without back-quotes.

    @property
    def nodes(self) -> list[Node]:
        formula = self.formula
        parts = (formula.response, *formula.variables, *formula.offsets, *formula.removed, *self.required)
        return [node for node in (*parts, self.weights, self.offset, self.subset) if isinstance(node, Node)]

    def columns(self, header: Header) -> list[str]:
        return header.used_by(*self.nodes)


def by_row(given: Any, what: str, source: Source) -> ByRow:
    """A column's name or an expression; an array, by position; or a Series, by index."""
    if isinstance(given, str):
        return Name.of(given) if given in source.header else parse_expression(given)
    if not source.whole:
        raise DataError(f"{what} must be a column's name or an expression when the data is read in pieces")
    index = source.first([]).index
    if isinstance(given, pd.Series):
        return read_series(aligned(given, index, what).copy(), what)
    if not hasattr(given, "__len__") or isinstance(given, Mapping | set) or getattr(given, "ndim", 1) != 1:
        raise DataError(f"{what} must be a column's name, or have one value for each row")
    if len(given) != len(index):
        raise DataError(f"{what} has {len(given):,} values, but the data has {len(index):,} rows")
    return read_series(pd.Series(given.to_numpy() if hasattr(given, "to_arrow") else given, copy=True), what)


def aligned(series: Any, index: "pd.Index[Any]", what: str) -> Any:
    """A Series or DataFrame, in the order of `index`."""
    if series.index.equals(index):
        return series
    advice = "Pass .to_numpy() to match by position."
    if series.index.has_duplicates or series.index.nlevels != index.nlevels:
        raise DataError(f"the index of {what} differs from the data's, and its labels cannot be matched. {advice}")
    positions = series.index.get_indexer(index)
    if (positions < 0).any():
        raise DataError(f"{what} has no value for the rows {listed(index[positions < 0].tolist())}. {advice}")
    return series.iloc[positions]


def subset_of(given: Any, source: Source) -> ByRow | Array:
    """Like `by_row`, but whole numbers that are not in a Series are positions, counted from 0."""
    if isinstance(given, str | pd.Series) or not source.whole or not _holds_positions(given):
        return by_row(given, "subset", source)
    positions, count = np.array(given, np.intp).ravel(), source.first([]).size
    if isinstance(given, pd.Index):
        raise DataError("subset is an Index, which could be labels or positions. Use data.index.isin(subset).")
    if ((positions < 0) | (positions >= count)).any():
        raise DataError(f"subset has positions outside the data's rows, 0 to {count - 1:,}")
    if len(positions) == count > 2 and positions.max() <= 1:
        raise DataError("subset is all 0 and 1, which could be flags or positions. Use .astype(bool) for flags.")
    return positions


def _holds_positions(given: Any) -> bool:
    return pd.api.types.is_list_like(given) and pd.api.types.infer_dtype(given) in ("integer", "empty")


def is_logical(value: Value) -> bool:
    return isinstance(value, Numbers) and value.kind == "logical" and value.values.ndim == 1
