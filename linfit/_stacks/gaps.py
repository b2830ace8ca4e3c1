"""The triangles of responses that each lack some rows.

The template's columns are B = Q·R. In the rows that one response has, Q is still nearly orthonormal, so its
cross-products L·L' lose no digits, and the response's triangle is L'·R. A response for which that is not so, as when it
lacks a level, is reduced from its rows.
"""

from typing import NamedTuple

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.room import check_room
from linfit._fit import Fit
from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.stack import lengths_of, lower_factors, triangles_of
from linfit._stacks.solving import Counts

# The cross-products are used if the trace of their inverse is at most this many times the rank. They then lose three
# digits at most, which a second pass wins back.
_MOST_INFLATION = 30


class _Rows(NamedTuple):
    columns: Array  # B', weighted.
    basis: Array  # Q'
    roots: Array | None  # Of the weights.


def gaps_of(rows: CodedRows) -> Array:
    """Where each response (a row) is missing, among the kept rows."""
    frame = rows.frame
    return np.zeros((len(rows.design.responses), rows.size), bool) if frame.gaps is None else frame.kept(frame.gaps)


def triangles_with_gaps(template: Fit) -> tuple[Array, Counts]:
    design, solution, held = template.design, template.solution, template.rows.held
    assert held is not None
    frame, width, count = held.frame, solution.width, len(design.responses)
    check_room(design, f"{count:,} responses with their own rows", count * (width + 1) // 2, width + 1)
    columns = held.without_responses().written_out()
    weights = None if frame.weights is None else frame.kept(frame.weights)
    rows = _Rows(columns, solution.root.T @ columns, None if weights is None else np.sqrt(weights))
    counted = np.ones(held.size) if weights is None else np.sign(weights)
    tallies = np.array([counted, 0 * counted if weights is None else np.log(weights + (weights == 0))])

    triangles, sums, gaps = np.zeros((width + 1, width + 1, count)), np.empty((2, count)), gaps_of(held)
    (every_row,) = held.spans(frame.size)
    for panel, values in held.response_panels(every_row):
        present = 1.0 - gaps[panel].T
        values *= present if rows.roots is None else present * rows.roots[:, None]
        triangles[..., panel], sums[:, panel] = _triangles(template, rows, present, values), tallies @ present
    return triangles, Counts(sums[0].astype(int), sums[1])


def _triangles(template: Fit, rows: _Rows, present: Array, values: Array) -> Array:
    """`present` and `values` have a column for each response, and are zero in its gaps."""
    solution, basis = template.solution, rows.basis
    products = np.array([(basis * own) @ present for own in basis]).reshape(len(basis), len(basis), values.shape[1])
    lower, inverse = lower_factors(products)

    def effects_of(residuals: Array) -> Array:
        return np.asarray(np.einsum("ijg,jg->ig", inverse, basis @ residuals))

    effects = effects_of(values)
    residuals = basis.T @ np.einsum("ijg,ig->jg", inverse, effects)
    residuals *= present
    np.subtract(values, residuals, out=residuals)
    change = effects_of(residuals)
    rss = row_squares(residuals.T) - row_squares(change.T)

    triangles = np.zeros((solution.width + 1, solution.width + 1, values.shape[1]))
    triangles[solution.kept, :-1] = np.einsum("jig,jk->ikg", lower, solution.coordinates(np.eye(solution.width)))
    triangles[solution.kept, -1], triangles[-1, -1] = effects + change, np.sqrt(rss.clip(0))

    inflation = lengths_of(inverse.reshape(-1, values.shape[1])) ** 2
    if len(doubted := np.flatnonzero(~(inflation <= _MOST_INFLATION * len(basis)))):
        members, own = np.nonzero(present[:, doubted].T)
        long = np.vstack([rows.columns[:, own], values[own, doubted[members]]])
        triangles[..., doubted] = 0
        if len(own):
            found = triangles_of(long, None, members)
            triangles[..., doubted[found.groups]] = found.matrices
    return triangles
