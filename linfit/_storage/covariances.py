"""A fit's robust covariance. Only sums over the rows and the clusters are written."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.satterthwaite import HEAVY, Matrices, OfCoefficients, Satterthwaite, Sums
from linfit._inference.leverage import constant_sign
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE
from linfit._linalg.pooling import Factored, Formed
from linfit._linalg.scores import Scores
from linfit._linalg.solution import Solution
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.designs import argument_entry, argument_of
from linfit._storage.values import matrix_entry, matrix_of


def _scores_entry(scores: Scores, arrays: ArrayWriter) -> dict[str, Any]:
    block = scores.block
    return {
        "root": arrays(scores.root),
        "block": matrix_entry(block.rows, arrays) if isinstance(block, Factored) else None,
        "products": matrix_entry(block.matrix, arrays) if isinstance(block, Formed) else None,
        "crossed": arrays(scores.crossed),
    }


def _scores_of(entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution) -> Scores:
    levels, dense = len(solution.reciprocals), len(solution.dense_kept)
    root = arrays(entry["root"], -1, dense)
    if entry["crossed"] is None:
        return Scores(root)
    crossed = arrays(entry["crossed"], levels, dense)
    if entry["block"] is None:
        return Scores(root, Formed(matrix_of(entry["products"], arrays, levels, levels)), crossed)
    return Scores(root, Factored(matrix_of(entry["block"], arrays, -1, levels)), crossed)


def _df_entry(df: Satterthwaite, arrays: ArrayWriter) -> dict[str, Any]:
    return {field.name: arrays(getattr(df, field.name)) for field in fields(df)}


def _df_of(entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, signs: Array | None) -> Satterthwaite:
    """`signs` mends the effects' signs in a file that has each cluster's matrices."""
    by_function = arrays(entry["functions"], -1, -1) if "functions" in entry else arrays(entry["shared"], -1, -1, -1)
    dense, width = len(solution.dense_kept), by_function.shape[-1]
    if width not in (dense, dense + len(solution.reciprocals)):
        raise ValueError("its degrees of freedom do not fit its solution")
    if "functions" in entry:
        return OfCoefficients(by_function, arrays(entry["values"], len(by_function)))
    shared, pairs = by_function, width * (width + 1) // 2
    middle = arrays(entry["middle"], shared.shape[1], shared.shape[1])
    if "own" not in entry:
        added, taken = (arrays(entry[name], -1, pairs) for name in ("added", "taken"))
        return Sums(arrays(entry["trace"], pairs), added, taken, shared, middle)
    # Version 1 has each cluster's `own` without its surplus.
    partial = arrays(entry["own"], len(shared), width, width)
    if signs is not None:
        partial, shared = partial * np.outer(signs, signs), shared * signs
    own = partial + shared.transpose(0, 2, 1) @ middle @ shared
    heavy = np.einsum("gii->g", own) < HEAVY * np.einsum("gii->g", partial)
    return Sums.of([Matrices(own, shared, heavy)], middle, width)


def sandwich_entry(sandwich: Sandwich, arrays: ArrayWriter) -> dict[str, Any]:
    sandwich, request = sandwich.pooled(), sandwich.request or Request(sandwich.kind)
    return {
        "kind": sandwich.kind,
        "description": sandwich.detail,
        "cluster": [list(map(argument_entry, way)) for way in request.clusters],
        "clusters": sandwich.clusters,
        "lags": request.lags,
        "time": argument_entry(request.time),
        "df": sandwich.test_df,
        "parts": [{"multiple": multiple, **_scores_entry(scores, arrays)} for multiple, scores in sandwich.parts],
        "undefined": sandwich.undefined and _scores_entry(sandwich.undefined, arrays),
        "nested": sandwich.nested,
        "satterthwaite": sandwich.satterthwaite and _df_entry(sandwich.satterthwaite, arrays),
    }


def sandwich_of(
    entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, variance: float, absorbed: bool
) -> Sandwich:
    ways, df = tuple(tuple(map(argument_of, way)) for way in entry["cluster"]), entry["satterthwaite"]
    # Version 1, which has no `nested`, took the first effect of an absorbed fit to have the sign of the constant.
    unsigned = absorbed and "nested" not in entry
    signs = np.append(constant_sign(solution), np.ones(solution.rank - 1)) if unsigned else None
    sandwich = Sandwich(
        tuple((float(part["multiple"]), _scores_of(part, arrays, solution)) for part in entry["parts"]),
        variance,
        int(entry["df"]),
        entry["kind"],
        entry["description"],
        tuple(entry["clusters"]),
        entry["undefined"] and _scores_of(entry["undefined"], arrays, solution),
        df and _df_of(df, arrays, solution, signs),
        Request(entry["kind"], ways, entry["lags"], argument_of(entry["time"])),
        bool(entry.get("nested")),
    )
    return sandwich if signs is None else _mended(sandwich, signs)


def _mended(sandwich: Sandwich, signs: Array) -> Sandwich:
    """An absorbed fit's covariance from version 1. What came by way of the dummies' basis needs the effects' signs."""
    if sandwich.kind in ("CR2", "CR3"):
        parts = tuple((multiple, Scores(scores.root * signs)) for multiple, scores in sandwich.parts)
        sandwich = replace(sandwich, parts=parts)
    if sandwich.undefined is None:
        return sandwich
    # It counted the constant among the undefined directions, where the absorbed factors were nested in the clusters.
    directions, constant = sandwich.undefined.root * signs, np.eye(len(signs))[0]
    outside = constant - directions.T @ np.linalg.lstsq(directions.T, constant, rcond=NO_VARIANCE**0.5)[0]
    nested = bool(sandwich.clusters) and bool(outside @ outside < NO_VARIANCE)
    return replace(sandwich, undefined=Scores(directions), nested=nested)
