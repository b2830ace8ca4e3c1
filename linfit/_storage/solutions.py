"""A fit's triangles and solution."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array
from linfit._linalg.solution import Solution
from linfit._linalg.triangle import Triangle
from linfit._storage.archive import ArrayReader, ArrayWriter


def _triangle_entry(triangle: Triangle, arrays: ArrayWriter) -> dict[str, Any]:
    block = {"columns": triangle.eliminated, "roots": triangle.roots, "means": triangle.means}
    return {
        "dense": arrays(triangle.matrix),
        "block": {name: arrays(own) for name, own in block.items()} if len(triangle.roots) else None,
    }


def _triangle_of(
    entry: Mapping[str, Any], arrays: ArrayReader, width: int, inverse: Array | None, leftover: Array | None
) -> Triangle:
    if (block := entry["block"]) is None:
        return Triangle(arrays(entry["dense"], -1, width), inverse, leftover=leftover)
    columns = _positions(block["columns"], arrays, width)
    roots, means = arrays(block["roots"], len(columns)), arrays(block["means"], len(columns), width - len(columns))
    return Triangle(arrays(entry["dense"], -1, width - len(columns)), inverse, columns, roots, means, leftover)


def _positions(entry: Any, arrays: ArrayReader, count: int) -> Array:
    positions = arrays(entry, -1)
    if (
        positions.dtype.kind != "i"
        or not ((positions >= 0) & (positions < count)).all()
        or len(np.unique(positions)) < len(positions)
    ):
        raise ValueError("it names columns that it does not have")
    return positions


def solution_entry(solution: Solution, arrays: ArrayWriter) -> dict[str, Any]:
    plain = {
        "leftover": solution.reduced.leftover,
        "inverse": solution.factor.inverse,
        "thresholds": solution.thresholds,
        "kept": solution.kept,
        "lost": solution.lost,
        "coefficients": solution.coef,
        "rss": solution.rss,
        "residual_rows": solution.residuals,
    }
    triangles = {
        "triangle": _triangle_entry(solution.reduced, arrays),
        "pivoted": _triangle_entry(solution.factor, arrays),
    }
    return triangles | {name: arrays(own) for name, own in plain.items()} | {"first_response": solution.first}


def solution_of(entry: Mapping[str, Any], arrays: ArrayReader, width: int, responses: int) -> Solution:
    rss, inverse, first = arrays(entry["rss"], -1), arrays(entry["inverse"], -1, -1), entry["first_response"]
    solution = Solution(
        _triangle_of(entry["triangle"], arrays, width + responses, None, arrays.optional(entry["leftover"])),
        _triangle_of(entry["pivoted"], arrays, width + responses, inverse, None),
        arrays(entry["thresholds"], width),
        _positions(entry["kept"], arrays, width),
        arrays(entry["lost"], width),
        arrays(entry["coefficients"], width, len(rss)),
        rss,
        arrays(entry["residual_rows"], -1, len(rss)),
        first,
    )
    rank = len(solution.dense_kept)
    if inverse.shape != (rank, rank) or len(solution.factor.matrix) != rank or not 0 <= first <= responses - len(rss):
        raise ValueError("its solution does not fit its triangle")
    return solution
