"""The fast reducer: a triangle from cross-products, checked against the rows wherever it is in doubt.

Squaring the columns squares their condition number. The rounding error in pivot j is magnified by the squared norm of
column j of R⁻¹, on columns of unit length. Columns with a large magnification are replaced by their residuals on the
earlier ones, which a further pass computes from the rows. That basis is well conditioned, and spans the same space.

With the columns (1, x, z) and z = x + 1e-6·u, the cross-products hold u to only four digits. So z is replaced by z - x,
whose weights are (0, -1, 1). Its cross-products are summed afresh, and x's column is added back to its triangle.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import EPS, NO_COLUMNS, Array, cholesky_of, inverse_of, nonzero, solve_triangle
from linfit._linalg.products import Gram
from linfit._linalg.triangle import Triangle

# The magnifications add up to a bound on the condition of the cross-products. This much leaves 11 digits.
_MAGNIFICATION = 2e4
# A squared pivot under this share of its column's squared length may be all rounding error.
_DOUBTFUL = 1e-11
# A residual under this share of its column's length is rounding error in the rows themselves.
_NEGLIGIBLE = 1e-14
# How much longer than a column the terms of its residual may be.
_GROWTH = 1e4
# Forming a residual from the rows rounds it by up to this share of its terms.
_ROUNDING = 8 * EPS
# A block of rows counts as zero in a residual if its squares are within one part in this many of what is negligible.
_BLOCKS = 1024
_PASSES = 3

# A pass over the rows that gives `combination_products`, from its weights and what is negligible.
Products = Callable[[Array, Array], Array]


class _Replaced(NamedTuple):
    """The columns that have been replaced, and for each a column of its weights on the original ones."""

    columns: Array
    weights: Array


class _Attempt(NamedTuple):
    """The Cholesky factor of the current columns, and which of them it cannot be trusted for."""

    triangle: Array  # A row for each kept column.
    kept: Array
    inverse: Array  # Of the kept columns' triangle.
    troubled: Array  # Whether each column is too magnified, or was passed over though it may be more than noise.

    @classmethod
    def of(cls, products: Array, squares: Array, negligible: Array) -> _Attempt:
        triangle, kept = semidefinite_cholesky(products, np.maximum(_DOUBTFUL * squares, negligible))
        inverse = inverse_of(triangle if len(kept) == len(squares) else triangle[:, kept])
        troubled = _DOUBTFUL * squares > negligible
        troubled[kept] = _most_magnified(np.einsum("ij,ij,i->j", inverse, inverse, squares[kept]))
        return cls(triangle, kept, inverse, troubled)


def level_means(gram: Gram) -> Array:
    """The coefficient of each other column on each disjoint one: for an indicator, its mean in that level."""
    return np.asarray(gram.border[:, gram.disjoint].T / nonzero(gram.diagonal)[:, None])


def cholesky_triangle(gram: Gram, products: Products) -> Triangle | None:
    """The triangle of B, from B'B, with the disjoint columns eliminated. None if it stays in doubt.

    Positions in here count only the other columns, each less its part in the span of the disjoint ones. In the example
    above, the first attempt finds z troubled, one pass sums the products of z - x, and the second attempt stands.
    """
    means = level_means(gram)
    lengths = gram.squares if gram.magnitudes is None else gram.magnitudes  # Squared, as all sizes here are.
    original = gram.border[:, gram.others] - gram.border[:, gram.disjoint] @ means if len(means) else gram.border
    squares, negligible = lengths.copy(), _NEGLIGIBLE**2 * lengths
    attempt, replaced = _Attempt.of(original, squares, negligible), _Replaced(NO_COLUMNS, np.empty((len(lengths), 0)))
    for _ in range(_PASSES):
        if not attempt.troubled.any():
            break
        columns, weights = replaced = _with_residuals(replaced, attempt)
        # A residual is rounded in proportion to its terms, and that error returns to the column that it replaces.
        terms = lengths @ weights**2
        if not (terms <= _GROWTH**2 * lengths[columns]).all():
            return None
        negligible[columns] = np.maximum(negligible[columns], _ROUNDING**2 * terms)
        # Without the weights that are only noise, an exact dependency involves few columns.
        weights[lengths[:, None] * weights**2 < _NEGLIGIBLE**2 * terms] = 0
        weights[columns, np.arange(len(columns))] = 1
        crossed, squares[columns] = _from_rows(gram, means, replaced, products, negligible[columns] / _BLOCKS)
        current = original.copy()
        current[:, columns], current[columns] = crossed, crossed.T
        attempt = _Attempt.of(current, squares, negligible)
    if attempt.troubled.any():
        return None
    matrix = _in_original_columns(attempt.triangle, replaced) if len(replaced.columns) else attempt.triangle
    is_plain = len(attempt.kept) == len(lengths) and not len(replaced.columns)
    return Triangle(matrix, attempt.inverse if is_plain else None, gram.disjoint, np.sqrt(gram.diagonal), means)


def _from_rows(
    gram: Gram, means: Array, replaced: _Replaced, products: Products, negligible: Array
) -> tuple[Array, Array]:
    """The products of all current columns with the replaced ones, and the latter's squares before elimination."""
    width = gram.border.shape[1]
    weights = np.empty((width, len(replaced.columns)))
    weights[gram.others], weights[gram.disjoint] = replaced.weights, means @ -replaced.weights
    found = products(weights, negligible)
    with_disjoint, among_themselves = found[gram.disjoint], found[width:]
    crossed = found[gram.others] - means.T @ with_disjoint
    # The means were rounded, so a little of each residual may still lie along the disjoint columns.
    crossed[replaced.columns] = among_themselves - with_disjoint.T @ (with_disjoint / nonzero(gram.diagonal)[:, None])
    return crossed, among_themselves.diagonal()


def _most_magnified(magnifications: Array) -> Array:
    """Which columns must go for the rest to be within the bound."""
    excess = magnifications - 1
    if excess.sum() <= _MAGNIFICATION:
        return np.zeros(len(excess), bool)
    order = np.argsort(excess)
    chosen = np.empty(len(excess), bool)
    # Aim below the bound, so that rounding does not call for yet another pass.
    chosen[order] = ~(np.cumsum(excess[order]) <= _MAGNIFICATION / 2)
    return chosen


def _with_residuals(replaced: _Replaced, attempt: _Attempt) -> _Replaced:
    """With each troubled column replaced too, by its residual on the kept columns before it."""
    triangle, kept, inverse, troubled = attempt
    columns = np.flatnonzero(troubled)
    earlier = kept[:, None] < columns
    on_current = np.zeros((len(troubled), len(columns)))
    on_current[kept] = -inverse @ np.where(earlier, triangle[:, columns], 0.0)
    on_current[columns, np.arange(len(columns))] = 1
    # A current column that was replaced before stands for its own weights on the original ones.
    on_original = replaced.weights @ on_current[replaced.columns]
    on_current[replaced.columns] = 0
    on_original += on_current
    every = np.union1d(replaced.columns, columns)
    weights = np.empty((len(troubled), len(every)))
    weights[:, every.searchsorted(replaced.columns)] = replaced.weights
    weights[:, every.searchsorted(columns)] = on_original
    return _Replaced(every, weights)


def _in_original_columns(triangle: Array, replaced: _Replaced) -> Array:
    """Solve X·S = triangle, where S is the identity with the replaced columns set to their weights."""
    columns, weights = replaced
    on_unchanged = weights.copy()
    on_unchanged[columns] = 0
    known = triangle[:, columns] - triangle @ on_unchanged
    triangle[:, columns] = solve_triangle(weights[columns], known.T, transposed=True).T
    return triangle


def semidefinite_cholesky(gram: Array, floors: Array) -> tuple[Array, Array]:
    """Cholesky in column order, with no row for a column whose squared pivot is at most its floor."""
    width = len(gram)
    live = np.flatnonzero(gram.diagonal() > floors)
    if not len(live):
        return np.empty((0, width)), live
    if len(live) < width:
        part, kept = semidefinite_cholesky(gram[live[:, None], live], floors[live])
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
    top, first = semidefinite_cholesky(gram[:half, :half], floors[:half])
    right = solve_triangle(top[:, first], gram[first, half:], transposed=True)
    bottom, second = semidefinite_cholesky(gram[half:, half:] - right.T @ right, floors[half:])
    triangle = np.block([[top, right], [np.zeros((len(second), half)), bottom]])
    return triangle, np.concatenate([first, half + second])
