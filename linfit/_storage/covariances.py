"""A fit's robust covariance. Only sums over the rows and the clusters are written."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from linfit._inference.covariances.cosines import Rescaled
from linfit._inference.covariances.effective import Effective
from linfit._inference.covariances.freedom import Freedom
from linfit._inference.covariances.never_below import NeverBelow
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.satterthwaite import HEAVY, Matrices, OfCoefficients, Satterthwaite, Sums
from linfit._inference.covariances.welch import ByCell
from linfit._inference.leverage import constant_sign
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE
from linfit._linalg.pooling import Factored, Formed
from linfit._linalg.scores import Scores
from linfit._linalg.solution import Solution
from linfit._linalg.whitened import Whitened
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


def _scores_of(entry: Mapping[str, Any], arrays: ArrayReader, levels: int, dense: int) -> Scores:
    root = arrays(entry["root"], -1, dense)
    if entry["crossed"] is None:
        return Scores(root)
    crossed = arrays(entry["crossed"], levels, dense)
    if entry["block"] is None:
        return Scores(root, Formed(matrix_of(entry["products"], arrays, levels, levels)), crossed)
    return Scores(root, Factored(matrix_of(entry["block"], arrays, -1, levels)), crossed)


def _freedom_entry(freedom: Freedom | None, arrays: ArrayWriter) -> dict[str, Any]:
    """Under the name of its kind."""
    if isinstance(freedom, Effective):
        own = {"to_directions": arrays(freedom.to_directions), "totals": arrays(freedom.totals), "many": freedom.many}
        return {"effective": own | _scores_entry(freedom.products, arrays)}
    if isinstance(freedom, ByCell):
        cells = {"dense": arrays(freedom.cells.dense), "block": matrix_entry(freedom.cells.block, arrays)}
        return {"cells": cells | {"df": arrays(freedom.cell_df)}}
    if isinstance(freedom, Sums | OfCoefficients):
        return {"satterthwaite": {field.name: arrays(getattr(freedom, field.name)) for field in fields(freedom)}}
    return {}


def _freedom_of(
    entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, signs: Array | None
) -> Freedom | None:
    levels, dense = len(solution.reciprocals), len(solution.dense_kept)
    if own := entry.get("effective"):
        to_directions = own["to_directions"] and arrays(own["to_directions"], dense, dense)
        parts = dense * (dense + 1) // 2 if to_directions is None else dense
        products = _scores_of(own, arrays, levels, parts)
        return Effective(products, arrays(own["totals"], levels + parts), to_directions, own["many"])
    if own := entry.get("cells"):
        rows = arrays(own["dense"], -1, dense)
        block = matrix_of(own["block"], arrays, len(rows), levels) if levels else None
        return ByCell(Whitened(rows, block), arrays(own["df"], len(rows)))
    return _df_of(own, arrays, solution, signs) if (own := entry.get("satterthwaite")) else None


def _df_of(entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, signs: Array | None) -> Satterthwaite:
    """`signs` mends the effects' signs in a file that has each cluster's matrices."""
    by_function = arrays(entry["functions"], -1, -1) if "functions" in entry else arrays(entry["shared"], -1, -1, -1)
    dense, width = len(solution.dense_kept), by_function.shape[-1]
    if width not in (dense, dense + len(solution.reciprocals)):
        raise ValueError("its degrees of freedom do not fit its solution")
    if "functions" in entry:
        overall = arrays(entry["overall"], -1, width), arrays(entry["overall_eta"], 1)
        return OfCoefficients(by_function, arrays(entry["values"], len(by_function)), *overall)
    shared, pairs = by_function, width * (width + 1) // 2
    middle = arrays(entry["middle"], shared.shape[1], shared.shape[1])
    if "own" not in entry:
        added, taken, twisted = (arrays(entry[name], -1, pairs) for name in ("added", "taken", "twisted"))
        return Sums(arrays(entry["trace"], pairs), added, taken, shared, middle, twisted)
    # Version 1 has each cluster's `own` without its surplus.
    partial = arrays(entry["own"], len(shared), width, width)
    if signs is not None:
        partial, shared = partial * np.outer(signs, signs), shared * signs
    own = partial + shared.transpose(0, 2, 1) @ middle @ shared
    heavy = np.einsum("gii->g", own) < HEAVY * np.einsum("gii->g", partial)
    return Sums.of([Matrices(own, shared, heavy)], middle, width)


def sandwich_entry(sandwich: Sandwich, arrays: ArrayWriter) -> dict[str, Any]:
    request = sandwich.request or Request(sandwich.kind)
    return {
        "asked": request.kind,
        "cluster": [list(map(argument_entry, way)) for way in request.clusters],
        "lags": request.lags,
        "time": argument_entry(request.time),
        "unit": list(map(argument_entry, request.unit)),
        **_sums_entry(sandwich.pooled(), arrays),
    }


def _sums_entry(sandwich: Sandwich, arrays: ArrayWriter) -> dict[str, Any]:
    return {
        "kind": sandwich.kind,
        "description": sandwich.detail,
        "clusters": sandwich.clusters,
        "periods": sandwich.periods,
        "df": sandwich.test_df,
        "parts": [{"multiple": multiple, **_scores_entry(scores, arrays)} for multiple, scores in sandwich.parts],
        "undefined": sandwich.undefined and _scores_entry(sandwich.undefined, arrays),
        "nested": sandwich.nested,
        "rescaled": isinstance(sandwich, Rescaled),
        "floors": [_sums_entry(floor, arrays) for floor in getattr(sandwich, "floors", ())],
        **_freedom_entry(sandwich.freedom, arrays),
    }


def sandwich_of(
    entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, variance: float, absorbed: bool
) -> Sandwich:
    # Version 1, which has no `nested`, took the first effect of an absorbed fit to have the sign of the constant.
    unsigned = absorbed and "nested" not in entry
    signs = np.append(constant_sign(solution), np.ones(solution.rank - 1)) if unsigned else None
    shape = len(solution.reciprocals), len(solution.dense_kept)

    def read(own: Mapping[str, Any]) -> Sandwich:
        sandwich = (Rescaled if own.get("rescaled") else Sandwich)(
            tuple((float(part["multiple"]), _scores_of(part, arrays, *shape)) for part in own["parts"]),
            variance,
            int(own["df"]),
            own["kind"],
            own["description"],
            tuple(own["clusters"]),
            own["undefined"] and _scores_of(own["undefined"], arrays, *shape),
            _freedom_of(own, arrays, solution, signs),
            nested=float(own.get("nested", 0)),
            periods=tuple(own.get("periods", ())),
        )
        return NeverBelow(**vars(sandwich), floors=tuple(map(read, own["floors"]))) if own.get("floors") else sandwich

    ways = tuple(tuple(map(argument_of, way)) for way in entry["cluster"])
    time, unit = argument_of(entry["time"]), tuple(map(argument_of, entry.get("unit", ())))
    sandwich = replace(read(entry), request=Request(entry.get("asked", entry["kind"]), ways, entry["lags"], time, unit))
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
    return replace(sandwich, undefined=Scores(directions), nested=float(nested))
