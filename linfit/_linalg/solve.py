"""The one solver: from a triangle to its solution, with R's choice of aliased columns."""

from dataclasses import replace

import numpy as np

from linfit._linalg.arrays import TINY, Array, inverse_of, nonzero, row_squares, solve_triangle
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import Solution
from linfit._linalg.triangle import Triangle

# An entry under this share of its null vector's length is what cancellation left of a zero.
_CANCELLED = 1e-10


def solve(reduced: Triangle, thresholds: Array) -> Solution:
    """Solve from the triangle of [B Y], aliasing a column whose residual on earlier ones is at most its threshold."""
    if not len(reduced.eliminated):
        return _block_first(reduced, reduced, thresholds)
    short = (reduced.roots > 0) & (reduced.roots <= thresholds[reduced.eliminated])
    triangle = reduced.restored(reduced.eliminated[short])
    solution = _block_first(reduced, triangle, thresholds)
    if not len(solution.dependent):
        return solution
    # Any order of elimination finds the null space, but R aliases the last column of each dependency. Those that are
    # in the block go back to the dense triangle, whose columns are tested in the model's order.
    last = np.intersect1d(_last_columns(solution), triangle.eliminated)
    return _block_first(reduced, triangle.restored(last), thresholds) if len(last) else solution


def _block_first(reduced: Triangle, triangle: Triangle, thresholds: Array) -> Solution:
    """Keep all of the block that is not empty, and test the other columns in order."""
    width, count = len(thresholds), len(thresholds) - len(triangle.eliminated)
    matrix, inverse, others = triangle.matrix, triangle.inverse, triangle.others[:count]
    lost, limits = np.zeros(width), thresholds[others]
    if len(matrix) >= count and np.count_nonzero(np.abs(matrix.diagonal()[:count]) > limits) == count:
        kept, square = others, matrix[:count, :count]
    else:
        matrix, places, lost[others] = pivot(matrix, limits)
        kept, square, inverse = others[places], matrix[: len(places), places], None
    rank = len(kept)
    coef = np.zeros((width, matrix.shape[1] - count))
    coef[kept] = solve_triangle(square, matrix[:rank, count:])
    if len(triangle.eliminated):
        coef[triangle.eliminated] = triangle.means[:, count:] - triangle.means[:, :count] @ coef[others]
        kept = np.sort(np.concatenate([kept, triangle.eliminated[triangle.roots > 0]]), kind="stable")
    residuals = matrix[rank:, count:]
    rss = row_squares(residuals.T) if reduced.leftover is None else row_squares(residuals.T) + reduced.leftover
    inverse = inverse_of(square) if inverse is None else inverse[:rank, :rank]
    factor = replace(triangle, matrix=matrix[:rank], inverse=inverse, leftover=None)
    return Solution(reduced, factor, thresholds, kept, lost, coef, rss, residuals)


def _last_columns(solution: Solution) -> Array:
    """Reduce the null basis from the last column backwards, and give the column at which each vector ends.

    The vectors (1, 1, 0, 1) and (0, 1, 1, 1) both end at column 3. Their difference (-1, 0, 1, 0) ends at column 2.
    So 2 and 3 are the columns that depend on earlier ones.
    """
    scales = nonzero(solution.scales)
    vectors = np.ascontiguousarray(solution.clean_null_basis.T) * scales
    sensitivities = np.sqrt(solution.variances) * scales
    noise, lengths = solution.null_noise.copy(), solution.null_lengths.copy()

    def end_of(i: int) -> int:
        clear = np.abs(vectors[i]) > sensitivities * noise[i] + _CANCELLED * lengths[i]
        return len(clear) - 1 - int(clear[::-1].argmax()) if clear.any() else -1

    ends, found = np.array([end_of(i) for i in range(len(vectors))]), []
    while (column := ends.max()) >= 0:
        tied = np.flatnonzero(ends == column)
        chosen = tied[(np.abs(vectors[tied, column]) / np.maximum(lengths[tied], TINY)).argmax()]
        for i in tied[tied != chosen]:
            multiple = vectors[i, column] / vectors[chosen, column]
            vectors[i, :column] -= multiple * vectors[chosen, :column]
            vectors[i, column:] = 0
            noise[i] += abs(multiple) * noise[chosen]
            lengths[i] += abs(multiple) * lengths[chosen]
            ends[i] = end_of(i)
        ends[chosen] = -1
        found.append(column)
    return np.array(found, np.intp)
