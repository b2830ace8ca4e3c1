"""Tables whose levels are text, and can also be found by the values that the data has: `.loc[0.5]` or `.loc["0.5"]`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from linfit._analysis.means.marginal import Margin, index_of
from linfit._analysis.means.predictors import level_named
from linfit._display.styles import Style
from linfit._display.table import Table


class _ByValue:
    """One of pandas's indexers, with the values in a key turned into their labels first."""

    def __init__(self, indexer: Any, levels: list[dict[Any, str] | None]) -> None:
        self._indexer, self._levels = indexer, levels

    def __getitem__(self, key: Any) -> Any:
        return self._indexer[self._key(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._indexer[self._key(key)] = value

    def __call__(self, axis: Any = None) -> Any:
        return self._indexer(axis)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._indexer, name)

    def _key(self, key: Any, level: int = 0) -> Any:
        """A tuple runs over the index's levels. If it is (rows, columns) instead, the columns' names pass unchanged."""
        if isinstance(key, tuple):
            return tuple(self._key(part, i) if i < len(self._levels) else part for i, part in enumerate(key))
        if isinstance(key, list):
            return key if pd.api.types.infer_dtype(key) == "boolean" else [self._key(part, level) for part in key]
        if isinstance(key, slice):
            return slice(self._key(key.start, level), self._key(key.stop, level), key.step)
        by_value = self._levels[level]
        return key if by_value is None or key is None or not pd.api.types.is_scalar(key) else level_named(key, by_value)


class LevelTable(Table):
    _metadata = ["_style", "_by_value"]  # noqa: RUF012
    _by_value: dict[Any, dict[Any, str] | None] = {}  # noqa: RUF012

    @classmethod
    def by_level(cls, columns: dict[str, Any], margins: Sequence[Margin], style: Style) -> Self:
        by_value = {margin.name: margin.by_value for margin in margins}
        if any(column.dtype == object for column in columns.values()):
            return cls.of(columns, index_of(margins), style).carrying(_by_value=by_value)
        data = np.column_stack(list(columns.values()))  # pandas takes one array several times as quickly.
        return cls.of(data, index_of(margins), style, list(columns)).carrying(_by_value=by_value)

    def _finding_values(self, indexer: Any) -> Any:
        return _ByValue(indexer, [self._by_value.get(name) for name in self.index.names])

    @property
    def loc(self) -> Any:
        """As in pandas. A level is found by its label or by its value."""
        return self._finding_values(super().loc)

    @property
    def at(self) -> Any:
        """As in pandas. A level is found by its label or by its value."""
        return self._finding_values(super().at)

    def __deepcopy__(self, memo: Any = None) -> Self:
        """What a table carries never changes, so the copy shares it."""
        return type(self)(self.copy()).carrying(**{name: getattr(self, name) for name in self._metadata})
