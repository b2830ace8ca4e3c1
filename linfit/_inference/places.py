"""Giving values by row the user's index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linfit._design.coded_rows import CodedRows
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._frames import series_of, text_index
from linfit._linalg.arrays import Array


@dataclass(frozen=True)
class Places:
    """The rows that a result shows, and among them those that have values; None is all."""

    index: "pd.Index[Any]"
    filled: Array | None
    weights: Array | None  # Of the rows that have values.

    @classmethod
    def of(cls, rows: CodedRows, exclude: bool) -> Places:
        frame = rows.frame
        shown = frame.chosen if exclude else frame.keep
        index = frame.index if shown is None else frame.index[shown]
        filled = None if not exclude or frame.keep is None else frame.keep if shown is None else frame.keep[shown]
        return cls(index, filled, None if frame.weights is None else frame.kept(frame.weights))

    @classmethod
    def joined(cls, parts: list[Places]) -> Places:
        first, *rest = parts
        if not rest:
            return first
        given = [part.weights for part in parts if part.weights is not None]
        weights = np.concatenate(given) if given else None
        filled = None if all(part.filled is None for part in parts) else np.concatenate([part.mask for part in parts])
        return cls(first.index.append([part.index for part in rest]), filled, weights)

    @property
    def labels(self) -> "pd.Index[Any]":
        """Of the rows that have values."""
        return self.index if self.filled is None else self.index[self.filled]

    @property
    def mask(self) -> Array:
        return np.ones(len(self.index), bool) if self.filled is None else self.filled

    def spread(self, values: Array) -> Array:
        if self.filled is None:
            return values
        full = np.full((*values.shape[:-1], len(self.filled)), np.nan)
        full[..., self.filled] = values
        return full

    def series(self, values: Array) -> "pd.Series[float]":
        return series_of(self.spread(values), self.index.view())

    def frame(self, values: Array, columns: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(
            self.spread(values).T, index=self.index.view(), columns=text_index(list(columns)), copy=False
        )

    def table(self, values: Array, columns: Sequence[str], style: Style) -> Table:
        return Table.of(self.spread(values).T, self.index.view(), style, list(columns))

    def weighted_only(self) -> Places:
        """Without the rows of weight zero."""
        if self.weights is None or self.weights.all():
            return self
        shown = self.spread(self.weights) != 0
        filled = None if self.filled is None else self.filled[shown]
        return Places(self.index[shown], filled, self.weights[self.weights > 0])
