"""Many responses, without their cross-products: the columns are reduced alone, and each response is then projected."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._linalg.arrays import Array, Matrix, row_squares
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve
from linfit._linalg.whitened import Whitened

# A residual sum of squares is taken as total - explained if it is at least this share, and the columns' standard
# errors are inflated at most this much. That leaves 12 digits.
_LEAST_SHARE, _MOST_INFLATION = 1e-2, 30


def with_responses(rows: CodedRows, columns: Solution) -> Solution:
    """From the solution for no responses, that for those of the rows."""
    count, block = len(rows.design.responses), len(columns.reciprocals)
    effects, rss = np.zeros((block + columns.root.shape[1], count)), np.zeros(count)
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
        if columns.condition <= _MOST_INFLATION and (rss >= _LEAST_SHARE * squares).all():
            break
    # The triangle gains a column for each response: its fitted values, in the triangle's own coordinates.
    coef = columns.unwhiten(Whitened(effects[block:].T, effects[:block].T if block else None))
    reduced = columns.reduced
    matrix = np.hstack([reduced.matrix, reduced.matrix @ coef[reduced.others]])
    means = reduced.means
    if len(reduced.eliminated):
        means = np.hstack([means, coef[reduced.eliminated] + means @ coef[reduced.others]])
    solution = solve(replace(reduced, matrix=matrix, inverse=None, means=means, leftover=rss), columns.thresholds)
    return replace(solution, blur=columns.blur)


def _panels(rows: CodedRows, columns: Solution) -> Iterator[tuple[Whitened, slice, Array]]:
    """Rows of Q, and some weighted responses in those rows: which they are, and a column for each."""
    weights = rows.frame.weights
    for span, block in rows.without_responses().spans_and_blocks(room=columns.root.shape[1]):
        basis, roots = columns.whiten_rows(block), None if weights is None else np.sqrt(span.of(weights))[:, None]
        for panel, values in rows.response_panels(span):
            if roots is not None:
                values *= roots
            yield basis, panel, values


def level_sums(rows: CodedRows, codes: Sequence[Array], sizes: Sequence[int], less: Array | None) -> list[Array]:
    """Each response's weighted sum of squares, and then for each factor its weighted sums: (responses, levels).

    The factors have the rows' `codes`, among `sizes` levels. `less` is first taken from each response.
    """
    count, weights = len(rows.design.responses), rows.frame.weights
    squares, sums = np.zeros(count), [np.zeros((size, count)) for size in sizes]
    for span in rows.spans():
        row_weights = np.ones(span.size) if weights is None else span.of(weights)
        summers = [_summer(span.of(own), row_weights, size) for own, size in zip(codes, sizes, strict=True)]
        for panel, values in rows.response_panels(span):
            if less is not None:
                values -= less[panel]
            squares[panel] += row_squares(values.T) if weights is None else row_weights @ values**2
            for total, (levels, summer) in zip(sums, summers, strict=True):
                total[levels, panel] += summer @ values
    return [squares, *(total.T for total in sums)]


def _summer(codes: Array, weights: Array, size: int) -> tuple[Array | slice, Matrix]:
    """Some levels, among them all that these rows have, and the matrix that sums the weighted rows in each."""
    levels: Array | slice = slice(None)
    if size > len(codes):
        present, codes = np.unique(codes, return_inverse=True)
        levels, size = present, len(present)
    return levels, scipy.sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), (size, len(codes)))
