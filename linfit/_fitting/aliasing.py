"""Which columns are aliased: R's rule, and its exception for columns that are only far from zero."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows, add_each
from linfit._design.grid_totals import cell_weights
from linfit._linalg.arrays import EPS, Array
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle
from linfit._variables.moments import Moments

# A column that R would alias is kept if its residual is over both of these: of its spread, and of its whole length.
_SHARE_OF_SPREAD = 1e-3
SHARE_OF_NORM = 1e-13
# R's default for `tol`.
TOL = 1e-7
# Whatever `tol` is, a smaller residual is rounding error.
LEAST_TOL = 1e-14
# The data itself is rounded by this share. A combination of columns that is no longer than that may be all rounding.
_DATA_ROUNDING = 2 * EPS


def solve_aliased(fit_rows: FitRows, reduced: Triangle, tol: float) -> Solution:
    solution, absorption = _pivoted(fit_rows, reduced, tol), fit_rows.design.absorption
    return solution if absorption is None else absorption.blurred(solution)


def _pivoted(fit_rows: FitRows, reduced: Triangle, tol: float) -> Solution:
    design = fit_rows.design
    norms = design.unshifted_norms(reduced)
    thresholds = max(tol, LEAST_TOL) * norms
    solution = solve(reduced, thresholds)
    if solution.rank == solution.width or not (solution.lost > SHARE_OF_NORM * norms).any():
        return solution

    by_spread: Array = max(tol, _SHARE_OF_SPREAD) * _spreads(fit_rows)
    lenient = np.minimum(thresholds, by_spread.clip(SHARE_OF_NORM * norms))
    if not (solution.lost > lenient).any():
        return replace(solution, thresholds=lenient)
    while True:
        solution = solve(reduced, lenient)
        # A timestamp is rounded far more coarsely than its differences, so one that is kept must not make a column
        # such as `t - start` look independent.
        weights = solution.root if design.centring is None else design.centring @ solution.root
        noise = np.flatnonzero(_DATA_ROUNDING * norms @ np.abs(weights) > 1)
        if not len(noise):
            return solution
        lenient[solution.dense_kept[noise[0]]] = np.inf


def _spreads(fit_rows: FitRows) -> Array:
    """√(weight in its cell) × the product of its variables' standard deviations, for each working column."""
    pieces = fit_rows.design.layout.pieces
    numbers = list({number for piece in pieces for number in piece.product})
    cells = list({piece.factors for piece in pieces})

    def summarize(rows: CodedRows) -> list[Any]:
        return [*(_Spread.of(rows, *number) for number in numbers), *(cell_weights(rows, part) for part in cells)]

    found = fit_rows.reduce(summarize, add_each)
    deviations = {number: spread.deviation for number, spread in zip(numbers, found, strict=False)}
    weights = dict(zip(cells, found[len(numbers) :], strict=True))
    spreads = np.empty(fit_rows.design.layout.width)
    for piece in pieces:
        deviation = prod(deviations[number] for number in piece.product)
        spreads[piece.own_columns] = np.sqrt(weights[piece.factors][piece.cells]) * deviation
    return spreads


class _Spread:
    """A column's standard deviation; for a power of a variable, that power of the variable's."""

    def __init__(self, moments: Moments, power: int) -> None:
        self.moments, self.power = moments, power

    @classmethod
    def of(cls, rows: CodedRows, v: int, j: int) -> _Spread:
        value, moments, weights = rows.values[v], Moments(), rows.frame.weights
        base = value.base if isinstance(value, Numbers) else None
        for span in rows.spans():
            column = span.of(base.values) if base else rows.column(v, j, span)
            moments += Moments.of(column if weights is None else column[span.of(weights) > 0])
        return cls(moments, value.powers[j] if isinstance(value, Numbers) and base else 1)

    def __add__(self, other: _Spread) -> _Spread:
        return _Spread(self.moments + other.moments, max(self.power, other.power))

    @property
    def deviation(self) -> float:
        return float(np.sqrt(np.nan_to_num(self.moments.variance)) ** self.power)
