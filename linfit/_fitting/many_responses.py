"""Many responses, without their cross-products: the columns are reduced alone, and each response is then projected."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve
from linfit._linalg.whitened import Whitened

# Responses are taken about this many values at a time, which the cache can hold.
_PANEL = 1 << 16
# A residual sum of squares is taken as total - explained if it is at least this share, and the columns' standard
# errors are inflated at most this much. That leaves 12 digits.
_LEAST_SHARE, _MOST_INFLATION = 1e-2, 30


def with_responses(rows: CodedRows, columns: Solution) -> Solution:
    """From the solution for no responses, that for those of the rows."""
    count, block = len(rows.design.responses), len(columns.reciprocals)
    effects, rss = np.zeros((block + columns.root.shape[1], count)), np.zeros(count)
    inflation = (np.sqrt(columns.variances) * columns.scales).max(initial=0)
    # The first pass projects the responses. A second projects what the first left, if it may have lost digits.
    for again in False, True:
        squares, change = np.zeros(count), np.zeros(effects.shape)
        for basis, panel, values in _panels(rows, columns):
            if again:
                values -= basis.dense @ effects[block:, panel]
                values -= 0 if basis.block is None else basis.block @ effects[:block, panel]
            squares[panel] += row_squares(values.T)
            change[block:, panel] += basis.dense.T @ values
            if basis.block is not None:
                change[:block, panel] += basis.block.T @ values
        effects, rss = effects + change, np.maximum(squares - row_squares(change.T), 0)
        if inflation <= _MOST_INFLATION and (rss >= _LEAST_SHARE * squares).all():
            break
    # The triangle gains a column for each response: its fitted values, in the triangle's own coordinates.
    coef = columns.unwhiten(Whitened(effects[block:].T, effects[:block].T if block else None))
    reduced = columns.reduced
    matrix = np.hstack([reduced.matrix, reduced.matrix @ coef[reduced.others]])
    means = reduced.means
    if len(reduced.eliminated):
        means = np.hstack([means, coef[reduced.eliminated] + means @ coef[reduced.others]])
    return solve(replace(reduced, matrix=matrix, inverse=None, means=means, leftover=rss), columns.thresholds)


def _panels(rows: CodedRows, columns: Solution) -> Iterator[tuple[Whitened, slice, Array]]:
    """Rows of Q, and some responses in those rows: a column each, weighted, less shifts and offsets."""
    frame, shifts = rows.frame, np.array(rows.design.response_shift)
    assert frame.response is not None
    for span, block in rows.without_responses().spans_and_blocks(room=columns.root.shape[1]):
        basis, step = columns.whiten_rows(block), _PANEL // span.size + 16
        for panel in (slice(start, start + step) for start in range(0, len(shifts), step)):
            values = frame.response.values[panel, span.rows].T
            values = (values if span.kept is None else values[span.kept]) - shifts[panel]
            if frame.offset is not None:
                values -= span.of(frame.offset)[:, None]
            if frame.weights is not None:
                values *= np.sqrt(span.of(frame.weights))[:, None]
            yield basis, panel, values
