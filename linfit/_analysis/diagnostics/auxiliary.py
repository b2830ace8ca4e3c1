"""Other responses on a fit's own columns: a view of its rows, handed to the one reducer and solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.layout import Atom
from linfit._fit import Fit
from linfit._fitting.absorb import absorb
from linfit._fitting.reduce import by_cross_products, by_householder, gram_of, suits_householder
from linfit._linalg.arrays import Array
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve

# The fit has said which columns are aliased. Any other is, too, only if its residual is this share: rounding error.
_ROUNDING = 1e-10

# Gives a row for each response, with an entry for each kept row of a chunk.
Responses = Callable[[CodedRows], Array]


class Regression(NamedTuple):
    rank: int
    residuals: Array  # A few rows that have the cross-products of the responses' residuals.
    lengths: Array  # Of the responses.

    def take(self, responses: slice) -> Regression:
        return Regression(self.rank, self.residuals[:, responses], self.lengths[responses])


def constant_column(fit: Fit) -> int | None:
    """The constant working column: the intercept's, or that of a factor that has all its indicators."""
    layout, term = fit.design.layout, fit.design.intercept_term
    if term is not None:
        return layout.edges[term]
    return int(layout.atoms[Atom((), ())].start) if Atom((), ()) in layout.atoms else None


def _redundant(solution: Solution) -> Array:
    """Columns that the others make up for: if possible, none of an eliminated factor's."""
    reduced = solution.reduced
    if len(reduced.eliminated) and len(solution.dependent):
        others = reduced.others[: solution.width - len(reduced.eliminated)]
        kept = pivot(reduced.matrix[:, : len(others)], solution.thresholds[others]).kept
        if len(kept) + np.count_nonzero(reduced.roots) == solution.rank:
            return np.delete(others, kept)
    return solution.aliased


def regressed(fit: Fit, responses: Responses, count: int, weighted: bool = True) -> Regression:
    """Fit `count` other responses. Unless `weighted`, every row of positive weight counts once."""
    design = replace(fit.design, responses=("",) * count, response_shift=(0.0,) * count, absorption=None)

    def view(rows: CodedRows) -> CodedRows:
        frame, values = rows.frame, responses(rows)
        if frame.keep is not None:
            kept, values = values, np.zeros((count, frame.size))
            values[:, frame.keep] = kept
        weights = frame.weights if weighted or frame.weights is None else (frame.weights > 0).astype(float)
        response = Numbers(values, names=design.responses)
        return CodedRows(design, replace(frame, response=response, offset=None, weights=weights))

    viewed = fit.rows.viewed(view, design)
    viewed, gram = absorb(viewed) if design.formula.absorbed else (viewed, None)
    redundant = _redundant(fit.solution)
    if suits_householder(viewed):
        reduced = by_householder(viewed)
    else:
        reduced = by_cross_products(viewed, (gram or viewed.reduce(gram_of)).without(redundant))
    thresholds = _ROUNDING * reduced.norms[:-count]
    thresholds[redundant] = np.inf
    solution, lengths = solve(reduced, thresholds), reduced.norms[-count:]
    if (absorption := viewed.design.absorption) is not None:
        lengths = np.sqrt(lengths**2 + absorption.squares[-count:])
    return Regression(solution.rank + fit.rank - fit.solution.rank, solution.residuals, lengths)
