"""Results with a value for each row, computed block by block in the same reading that finds their places."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit._design.coded_rows import CodedRows, Span
from linfit._fit import Fit
from linfit._inference.places import Places
from linfit._linalg.arrays import NO_COLUMNS, Array, nonzero
from linfit._linalg.block import Block
from linfit._linalg.solution import ANGLE


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """Some rows, not weighted, beside a fit."""

    fit: Fit
    rows: CodedRows
    span: Span
    block: Block

    def __len__(self) -> int:
        return self.span.size

    def take(self, some: Array) -> FittedBlock:
        return FittedBlock(self.fit, self.rows, self.span.take(some), self.block.take(some))

    @cached_property
    def weights(self) -> Array | None:
        return None if self.rows.frame.weights is None else self.span.of(self.rows.frame.weights)

    @property
    def absorbed_codes(self) -> list[Array]:
        return self.rows.absorbed_codes(self.span)

    def weighted(self, values: Array) -> Array:
        """Times the roots of the weights."""
        return values if self.weights is None else values * np.sqrt(self.weights)

    @property
    def all_means(self) -> Array:
        """The fitted means, whether or not they are estimable, with a row for each response."""
        means, offset = self.block.times(self.fit.working_coef).T, self.rows.frame.offset
        if (absorption := self.fit.design.absorption) is not None:
            width, responses = self.fit.solution.width, self.fit.responses
            means += absorption.taken(slice(width + responses.start, width + responses.stop), self.absorbed_codes)
        return means if offset is None else means + self.span.of(offset)

    @cached_property
    def all_residuals(self) -> Array:
        """Likewise the residuals."""
        fit, dense = self.fit, self.block.dense
        responses = dense[len(dense) - len(fit.design.responses) :][fit.responses]
        residuals = self.block.times(fit.solution.coef).T
        np.subtract(responses, residuals, out=residuals)
        if not fit.df_residual:
            residuals[:, slice(None) if self.weights is None else self.weights > 0] = 0
        return residuals

    @property
    def means(self) -> Array:
        return np.asarray(self.all_means[0])

    @property
    def residuals(self) -> Array:
        return np.asarray(self.all_residuals[0])

    def not_estimable(self) -> Array:
        """The positions of the rows at which the mean is not estimable."""
        if (absorption := self.fit.design.absorption) is None:
            return self._outside_row_space()
        return np.union1d(self._outside_row_space(), np.flatnonzero(absorption.disconnected(self.absorbed_codes)))

    def _outside_row_space(self) -> Array:
        solution, block = self.fit.solution, self.block
        if solution.rank == solution.width:
            return NO_COLUMNS
        # Most rows are cleared by the smallest part of the tolerance: that of the aliased column's own entry.
        own = np.zeros(solution.null_basis.shape)
        own[solution.dependent, np.arange(len(solution.dependent))] = solution.null_lengths / nonzero(
            solution.scales[solution.dependent]
        )
        suspect = (np.abs(block.times(solution.null_basis)) > ANGLE * np.abs(block.times(own))).any(axis=1)
        if len(solution.empty):
            suspect |= block.times(np.isin(np.arange(solution.width), solution.empty)[:, None] * 1.0)[:, 0] != 0
        if not len(rows := np.flatnonzero(suspect)):
            return rows
        return np.asarray(rows[~solution.is_estimable(block.take(rows).as_functions(solution.width))])

    @cached_property
    def unknown(self) -> Array:
        """`not_estimable`, for the fit's own rows. Only one of weight zero can be."""
        if self.weights is None or self.weights.all():
            return NO_COLUMNS
        idle = np.flatnonzero(self.weights == 0)
        return np.asarray(idle[self.take(idle).not_estimable()])

    def known(self, values: Array) -> Array:
        """With NaN in the fit's own rows that are not estimable."""
        if len(self.unknown):
            values = values.copy()
            values[..., self.unknown] = np.nan
        return values


ByBlock = Callable[[FittedBlock], Sequence[Array] | Array]


def fitted_blocks(fit: Fit, rows: CodedRows, room: int = 0) -> Iterator[FittedBlock]:
    """`room` is the number of values a row that the caller will need. A block's arrays are reused for the next."""
    return (FittedBlock(fit, rows, span, block) for span, block in rows.spans_and_blocks(weighted=False, room=room))


def each_block(fit: Fit, rows: CodedRows, function: ByBlock, count: int, room: int = 0) -> Array:
    """The `count` vectors that `function` gives for each block, joined: an array of (count, kept rows)."""
    found, start = np.empty((count, rows.size)), 0
    for part in fitted_blocks(fit, rows, room + count):
        found[:, start : (start := start + len(part))] = function(part)
    return found


def own_places(fit: Fit, rows: CodedRows) -> Places:
    return Places.of(rows, fit.design.spec.na_action == "exclude")


def each_row(fit: Fit, function: ByBlock, count: int, room: int = 0, also: Sequence[str] = ()) -> tuple[Places, Array]:
    """`each_block` over all the fit's rows, and where they stand. Two readings may not have them in the same order."""
    parts = fit.rows.gather(lambda rows: (own_places(fit, rows), each_block(fit, rows, function, count, room)), also)
    return Places.joined([places for places, _ in parts]), joined([values for _, values in parts])


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
