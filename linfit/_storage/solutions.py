"""A fit's solution: its triangle, what was decided about it, and what the rows refined. Loading solves it again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array, others_than, row_norms
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle
from linfit._storage.archive import ArrayReader, ArrayWriter

# Solving again gives the standard errors to 14 digits, unless the condition number is over the first of these.
# Then their root is kept too, if some row of it would move by more than the second as a share of its length.
_WELL_CONDITIONED, _ROUNDING = 100, 1e-14


def _triangle_of(entry: Mapping[str, Any], arrays: ArrayReader, width: int) -> Triangle:
    if (block := entry["block"]) is None:
        return Triangle(arrays(entry["dense"], -1, width))
    columns = _positions(block["columns"], arrays, width)
    roots, means = arrays(block["roots"], len(columns)), arrays(block["means"], len(columns), width - len(columns))
    return Triangle(arrays(entry["dense"], -1, width - len(columns)), None, columns, roots, means)


def _positions(entry: Any, arrays: ArrayReader, count: int) -> Array:
    positions = arrays(entry, -1)
    if (
        positions.dtype.kind != "i"
        or not ((positions >= 0) & (positions < count)).all()
        or len(np.unique(positions)) < len(positions)
    ):
        raise ValueError("it names columns that it does not have")
    return positions


def _signs(factor: Triangle, kept: Array, width: int) -> Array:
    """Each column's sign on the diagonal of a pivoted triangle; 0 if it is aliased or in the block.

    A triangle is determined but for its rows' signs, which rounding can change. A covariance of the effects needs them.
    If column 1 of three is aliased, the diagonal is at (0, 0) and (1, 2).
    """
    columns, signs = np.setdiff1d(kept, factor.eliminated), np.zeros(width)
    signs[columns] = np.sign(factor.matrix[np.arange(len(columns)), factor.others.searchsorted(columns)])
    return signs


def _solved(reduced: Triangle, thresholds: Array, aliased: Array, signs: Array) -> Solution:
    """With the decisions that the fit took, so that no other machine's rounding can change one."""
    decided = np.zeros(len(thresholds))
    decided[aliased] = np.inf
    solution = solve(reduced.restored(reduced.eliminated[signs[reduced.eliminated] != 0]), decided)
    factor, columns = solution.factor, solution.dense_kept
    if not np.array_equal(columns, np.flatnonzero(signs)):
        raise ValueError("its solution does not fit its triangle")
    flips = (signs * _signs(factor, columns, len(signs)))[columns]
    factor = replace(factor, matrix=factor.matrix * flips[:, None], inverse=solution.root[columns] * flips)
    return replace(solution, reduced=reduced, factor=factor, thresholds=thresholds)


def _refined_root(solution: Solution, signs: Array) -> Array | None:
    """The root of the unscaled covariance, if it has digits from the rows that the triangle lacks."""
    if solution.condition <= _WELL_CONDITIONED:
        return None
    again = _solved(solution.reduced, solution.thresholds, solution.aliased, signs)
    moved = row_norms(again.root - solution.root) > _ROUNDING * row_norms(solution.root)
    return solution.root[solution.dense_kept] if moved.any() else None


def solution_entry(solution: Solution, arrays: ArrayWriter) -> dict[str, Any]:
    reduced, signs = solution.reduced, _signs(solution.factor, solution.kept, solution.width)
    block = {"columns": reduced.eliminated, "roots": reduced.roots, "means": reduced.means}
    triangle = {
        "dense": arrays(reduced.matrix),
        "block": {name: arrays(own) for name, own in block.items()} if len(reduced.roots) else None,
    }
    plain = {
        "leftover": reduced.leftover,
        "thresholds": solution.thresholds,
        "aliased": solution.aliased,
        "signs": signs,
        "coefficients": solution.coef,
        "rss": solution.rss,
        "root": _refined_root(solution, signs),
    }
    return {
        "triangle": triangle,
        **{name: arrays(own) for name, own in plain.items()},
        "first_response": solution.first,
    }


def solution_of(entry: Mapping[str, Any], arrays: ArrayReader, width: int, responses: int) -> Solution:
    if "pivoted" in entry:  # Version 1 shows the same decisions in the solver's working state.
        kept, root = _positions(entry["kept"], arrays, width), entry["inverse"]
        aliased = others_than(kept, width)
        signs = _signs(_triangle_of(entry["pivoted"], arrays, width + responses), kept, width)
    else:
        aliased, signs, root = _positions(entry["aliased"], arrays, width), arrays(entry["signs"], width), entry["root"]
    reduced = _triangle_of(entry["triangle"], arrays, width + responses)
    reduced = replace(reduced, leftover=arrays.optional(entry["leftover"]))
    solution = _solved(reduced, arrays(entry["thresholds"], width), aliased, signs)
    if root is not None:
        rank = len(solution.dense_kept)
        solution = replace(solution, factor=replace(solution.factor, inverse=arrays(root, rank, rank)))
    rss, first = arrays(entry["rss"], -1), entry["first_response"]
    if not 0 <= first <= responses - len(rss):
        raise ValueError("its solution is of responses that it does not have")
    coef, residuals = arrays(entry["coefficients"], width, len(rss)), solution.residuals[:, first : first + len(rss)]
    return replace(solution, coef=coef, rss=rss, residuals=residuals, first=first)
