"""The fast reducer: a triangle from cross-products, checked against the rows wherever it is in doubt.

Squaring the columns squares their condition number. The rounding error in pivot j is magnified by the squared norm of
column j of R⁻¹, on columns of unit length. Columns with a large magnification are replaced by their residuals on the
earlier ones, which a further pass computes from the rows. That basis is well conditioned, and spans the same space.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import EPS, Array, cholesky_of, inverse_of, solve_triangle

# The magnifications add up to a bound on the condition of the cross-products. This much leaves 11 digits.
MAGNIFICATION = 2e4
# A squared pivot under this share of its column's squared length may be all rounding error.
DOUBTFUL = 1e-11
# A residual under this share of its column's length is rounding error in the rows themselves.
_NEGLIGIBLE = 1e-14
# How much longer than a column the terms of its residual may be.
_GROWTH = 1e4
_PASSES = 3

# A pass over the rows that gives `combination_products`, from its weights and what is negligible.
Products = Callable[[Array, Array], Array]


class Triangle(NamedTuple):
    """R with R'R = B'B."""

    matrix: Array
    inverse: Array | None = None  # If it is at hand.


def cholesky_triangle(gram: Array, products: Products) -> Triangle | None:
    """The triangle of B, from B'B. None if it stays in doubt."""
    width = len(gram)
    negligible = _NEGLIGIBLE**2 * gram.diagonal()
    replaced, weights, current = np.empty(0, np.intp), np.empty((width, 0)), gram
    for passes in range(_PASSES + 1):
        squares = current.diagonal()
        triangle, kept = _semidefinite_cholesky(current, np.maximum(DOUBTFUL * squares, negligible))
        inverse = inverse_of(triangle if len(kept) == width else triangle[:, kept])
        troubled = DOUBTFUL * squares > negligible
        troubled[kept] = _most_magnified(np.einsum("ij,ij,i->j", inverse, inverse, squares[kept]))
        if not troubled.any():
            if not len(replaced):
                return Triangle(triangle, inverse if len(kept) == width else None)
            return Triangle(_in_original_columns(triangle, replaced, weights))
        if passes < _PASSES:
            replaced, weights = _residual_weights(triangle, kept, inverse, troubled, replaced, weights)
            # A residual is rounded in proportion to its terms, and that error returns to the column that it replaces.
            terms = gram.diagonal() @ weights**2
            if not (terms <= _GROWTH**2 * gram.diagonal()[replaced]).all():
                return None
            negligible[replaced] = np.maximum(negligible[replaced], (8 * EPS) ** 2 * terms)
            weights[gram.diagonal()[:, None] * weights**2 < (_NEGLIGIBLE**2 * terms)] = 0
            weights[replaced, np.arange(len(replaced))] = 1
            crossed = products(weights, negligible[replaced] / 1024)
            crossed[replaced] = crossed[width:]
            current = gram.copy()
            current[:, replaced], current[replaced] = crossed[:width], crossed[:width].T
    return None


def _most_magnified(magnifications: Array) -> Array:
    """Which columns must go for the rest to be within the bound."""
    excess = magnifications - 1
    if excess.sum() <= MAGNIFICATION:
        return np.zeros(len(excess), bool)
    order = np.argsort(excess)
    chosen = np.empty(len(excess), bool)
    # Aim below the bound, so that rounding does not call for yet another pass.
    chosen[order] = ~(np.cumsum(excess[order]) <= MAGNIFICATION / 2)
    return chosen


def _residual_weights(
    triangle: Array, kept: Array, inverse: Array, troubled: Array, replaced: Array, weights: Array
) -> tuple[Array, Array]:
    """All replaced columns, and their weights on the original ones, once the troubled are residuals too."""
    columns = np.flatnonzero(troubled)
    step = np.zeros((len(troubled), len(columns)))
    step[kept] = -inverse @ np.where(kept[:, None] < columns, triangle[:, columns], 0.0)
    step[columns, np.arange(len(columns))] = 1
    on_replaced = step[replaced]
    step[replaced] = 0
    step += weights @ on_replaced
    every = np.union1d(replaced, columns)
    result = np.empty((len(troubled), len(every)))
    result[:, every.searchsorted(replaced)] = weights
    result[:, every.searchsorted(columns)] = step
    return every, result


def _in_original_columns(triangle: Array, replaced: Array, weights: Array) -> Array:
    """Solve X·S = triangle, where S is the identity with the columns `replaced` set to `weights`."""
    others = weights.copy()
    others[replaced] = 0
    known = triangle[:, replaced] - triangle @ others
    triangle[:, replaced] = solve_triangle(weights[replaced], known.T, transposed=True).T
    return triangle


def _semidefinite_cholesky(gram: Array, floors: Array) -> tuple[Array, Array]:
    """Cholesky in column order, with no row for a column whose squared pivot is at most its floor."""
    width = len(gram)
    live = np.flatnonzero(gram.diagonal() > floors)
    if not len(live):
        return np.empty((0, width)), live
    if len(live) < width:
        part, kept = _semidefinite_cholesky(gram[live[:, None], live], floors[live])
        kept = live[kept]
        triangle = np.zeros((len(kept), width))
        triangle[:, live] = part
        return triangle, kept
    whole = cholesky_of(gram)
    if whole is not None and (whole.diagonal() ** 2 > floors).all():
        return whole, live
    half = width // 2
    if not half:
        return np.empty((0, 1)), live[:0]
    top, first = _semidefinite_cholesky(gram[:half, :half], floors[:half])
    right = solve_triangle(top[:, first], gram[first, half:], transposed=True)
    bottom, second = _semidefinite_cholesky(gram[half:, half:] - right.T @ right, floors[half:])
    triangle = np.block([[top, right], [np.zeros((len(second), half)), bottom]])
    return triangle, np.concatenate([first, half + second])
