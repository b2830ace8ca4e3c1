"""The arguments of `lm` that say which rows and columns make the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from linfit._data.alignment import aligned
from linfit._data.chunk import Header, Source
from linfit._data.columns import dimensions, read_series
from linfit._data.contrasts import Contrast
from linfit._data.values import Numbers, Value
from linfit._errors import DataError
from linfit._formula.formula import Formula
from linfit._formula.matrices import MatrixColumn
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Call, Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.grouping import Grouping

NaAction = Literal["omit", "exclude", "fail", "each"]
# An argument with a value for each row: an expression, or the values themselves.
RowArgument = Node | Value


class Membership(NamedTuple):
    """Which group of a fit by group some rows are."""

    by: tuple[Node, ...]
    grouping: Grouping  # Of that one group.
    learned: Mapping[tuple[str, str], Any]  # What `by` took from the data, as the median in x > median(x).

    @property
    def key(self) -> Any:
        return self.grouping.index([node.label for node in self.by]).tolist()[0]


@dataclass(frozen=True, eq=False)
class Spec:
    formula: Formula
    env: Mapping[str, Any]
    contrasts: Contrast | Mapping[str, Contrast] | None = None
    weights: RowArgument | None = None
    offset: RowArgument | None = None
    subset: RowArgument | Array | None = None  # An array holds positions.
    na_action: NaAction = "omit"
    # Expressions outside the formula that must not be missing either, so that several fits share their rows.
    required: tuple[Node, ...] = ()
    # Whether `contrasts` may name factors that the formula lacks, as those that were given for another formula do.
    unused_contrasts_ok: bool = False
    constant: int | None = None  # Which column of a matrix is constant, and so stands for the intercept.
    # For one group's fit: what transforms learned from all groups' rows, such as levels and the edges of cut().
    shared_by_groups: Mapping[tuple[str, str], Any] = field(default_factory=dict)
    from_matrix: bool = False  # Whether coefficients are named as the data's columns are, without back-quotes.
    # The names in `env` that have as many values as some data had rows. Whatever their use, no file may hold them.
    private: frozenset[str] = frozenset()
    # For one of several responses: all of them. A row that lacks any is left out, in every later fit too.
    siblings: tuple[Node, ...] = ()
    # For one column of a matrix of responses, which is then a variable of its own.
    column_of: MatrixColumn | None = None
    # For one group's fit. Its source has only that group's rows, and other data is cut down to them too.
    group: Membership | None = None

    @property
    def nodes(self) -> list[Node]:
        formula = self.formula
        parts = (
            formula.response,
            *formula.variables,
            *formula.offsets,
            *formula.removed,
            *formula.grouped_by,
            *self.required,
            *self.siblings,
        )
        return [node for node in (*parts, self.weights, self.offset, self.subset) if isinstance(node, Node)]

    @property
    def used_env(self) -> dict[str, Any]:
        names = names_in([*self.nodes, *(() if self.group is None else self.group.by)])
        return {name: value for name, value in self.env.items() if name in names}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"env": self.used_env}

    def columns(self, header: Header) -> list[str]:
        return header.used_by(*self.nodes)


def names_in(nodes: Sequence[Node]) -> set[str]:
    """The variables and functions that some expressions name."""
    functions = {part.function for node in nodes for part in node.walk() if isinstance(part, Call)}
    return functions.union(*(node.names for node in nodes))


def row_argument(given: Any, what: str, source: Source) -> RowArgument:
    """A column's name or an expression; an array, by position; or a Series, by index."""
    if isinstance(given, str):
        return Name.of(given) if given in source.header else parse_expression(given.strip().removeprefix("~"))
    if not source.whole:
        raise DataError(f"{what} must be a column's name or an expression when the data is read in pieces")
    index = source.first([]).index
    if isinstance(given, pd.Series):
        return read_series(aligned(given, index, what).copy(), what)
    if not hasattr(given, "__len__") or isinstance(given, Mapping | set) or dimensions(given) != 1:
        raise DataError(f"{what} must be a column's name, or have one value for each row")
    if len(given) != len(index):
        raise DataError(f"{what} has {len(given):,} values, but the data has {len(index):,} rows")
    return read_series(pd.Series(given.to_numpy() if hasattr(given, "to_arrow") else given, copy=True), what)


def subset_of(given: Any, source: Source) -> RowArgument | Array:
    """Like `row_argument`, but whole numbers that are not in a Series are positions, counted from 0."""
    if isinstance(given, str | pd.Series) or not source.whole or not _holds_positions(given):
        return row_argument(given, "subset", source)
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
