"""Results with a value for each row: computing them block by block, and giving them the user's index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linfit._design.coded_rows import CodedRows, Span
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._frames import series_of, text_index
from linfit._inference.estimates import infer
from linfit._linalg.arrays import Array, nonzero
from linfit._linalg.block import Block

ByBlock = Callable[[CodedRows, Span, Block], Sequence[Array] | Array]


def each_block(rows: CodedRows, function: ByBlock, count: int, *, weighted: bool = False, room: int = 0) -> Array:
    """The `count` vectors that `function` gives for each block, joined: an array of (count, kept rows)."""
    found, start = np.empty((count, rows.size)), 0
    for span, block in rows.spans_and_blocks(weighted=weighted, room=room + count):
        found[:, start : start + span.size] = function(rows, span, block)
        start += span.size
    return found


def each_row(fit: Fit, function: ByBlock, count: int, *, weighted: bool = False, room: int = 0) -> Array:
    """`each_block` over all the fit's rows."""
    return joined(fit.rows.gather(lambda rows: each_block(rows, function, count, weighted=weighted, room=room)))


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def joined_index(parts: "list[pd.Index[Any]]") -> "pd.Index[Any]":
    return parts[0] if len(parts) == 1 else parts[0].append(parts[1:])


def padded(fit: Fit, matrix: Array, columns: Array | None = None) -> Array:
    """A matrix with a row for each of the working `columns` (or for all), with zero rows for a block's others."""
    full = np.zeros((fit.solution.width + len(fit.design.responses), matrix.shape[1]))
    full[slice(len(matrix)) if columns is None else columns] = matrix
    return full


def residual_weights(fit: Fit) -> Array:
    """The combination of a block's columns that is the residual."""
    weights = padded(fit, -fit.solution.coef)
    weights[fit.solution.width + fit.response] = 1
    return weights


def whitening(fit: Fit) -> Array:
    """The matrix that whitens a block's rows."""
    return padded(fit, fit.solution.inverse, fit.solution.kept)


def not_estimable(fit: Fit, block: Block, among: Array | None = None) -> Array:
    """The positions of the block's rows at which the mean is not estimable."""
    solution = fit.solution
    if solution.rank == solution.width or (among is not None and not among.any()):
        return np.empty(0, np.intp)
    # Most rows are cleared by the smallest part of the tolerance: that of the aliased column's own entry.
    own = padded(fit, np.diag(solution.null_lengths / nonzero(solution.scales[solution.aliased])), solution.aliased)
    suspect = (np.abs(block.times(padded(fit, solution.null_basis))) > 1e-7 * np.abs(block.times(own))).any(axis=1)
    rows = np.flatnonzero(suspect if among is None else suspect & among)
    return np.asarray(rows[~infer(fit, block.written_out(rows)[:, : solution.width]).estimable])


@dataclass(frozen=True)
class Places:
    """The rows that a result shows, and among them those that have values; None is all."""

    index: "pd.Index[Any]"
    filled: Array | None
    weights: Array | None  # Of the rows that have values.

    @classmethod
    def of(cls, rows: CodedRows, exclude: bool) -> "Places":
        frame = rows.frame
        shown = frame.chosen if exclude else frame.keep
        index = frame.index if shown is None else frame.index[shown]
        filled = None if not exclude or frame.keep is None else frame.keep if shown is None else frame.keep[shown]
        return cls(index, filled, None if frame.weights is None else frame.kept(frame.weights))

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

    def weighted_only(self) -> "Places":
        """Without the rows of weight zero."""
        if self.weights is None or self.weights.all():
            return self
        shown = self.spread(self.weights) != 0
        filled = None if self.filled is None else self.filled[shown]
        return Places(self.index[shown], filled, self.weights[self.weights > 0])


def places(fit: Fit, pad: bool = True) -> Places:
    """Where the fit's rows stand. With `pad` and na_action="exclude", incomplete rows are shown too."""
    exclude = pad and fit.design.spec.na_action == "exclude"
    first, *rest = parts = fit.rows.gather(lambda rows: Places.of(rows, exclude))
    if not rest:
        return first
    weights = None if first.weights is None else np.concatenate([part.weights for part in parts])
    filled = np.concatenate([part.mask for part in parts]) if exclude else None
    return Places(joined_index([part.index for part in parts]), filled, weights)
