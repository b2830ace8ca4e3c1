"""A fit's robust covariance."""

from collections.abc import Mapping
from typing import Any

from linfit._inference.covariances.sandwich import Request, Sandwich, Satterthwaite
from linfit._linalg.solution import Solution
from linfit._linalg.whitened import Scores
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.designs import argument_entry, argument_of
from linfit._storage.values import matrix_entry, matrix_of


def _scores_entry(scores: Scores, arrays: ArrayWriter) -> dict[str, Any]:
    return {"root": arrays(scores.root), "block": matrix_entry(scores.block, arrays), "crossed": arrays(scores.crossed)}


def _scores_of(entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution) -> Scores:
    levels, dense = len(solution.reciprocals), len(solution.dense_kept)
    root = arrays(entry["root"], -1, dense)
    if entry["block"] is None:
        return Scores(root)
    return Scores(root, matrix_of(entry["block"], arrays, -1, levels), arrays(entry["crossed"], levels, dense))


def sandwich_entry(sandwich: Sandwich, arrays: ArrayWriter) -> dict[str, Any]:
    request, df = sandwich.request or Request(sandwich.kind), sandwich.satterthwaite
    return {
        "kind": sandwich.kind,
        "description": sandwich.detail,
        "cluster": [list(map(argument_entry, way)) for way in request.clusters],
        "clusters": sandwich.clusters,
        "lags": None if request.lags is None else int(request.lags),
        "time": argument_entry(request.time),
        "df": sandwich.test_df,
        "parts": [{"multiple": multiple, **_scores_entry(scores, arrays)} for multiple, scores in sandwich.parts],
        "undefined": sandwich.undefined and _scores_entry(sandwich.undefined, arrays),
        "satterthwaite": df and {"own": arrays(df.own), "shared": arrays(df.shared), "middle": arrays(df.middle)},
    }


def sandwich_of(entry: Mapping[str, Any], arrays: ArrayReader, solution: Solution, variance: float) -> Sandwich:
    ways, df = tuple(tuple(map(argument_of, way)) for way in entry["cluster"]), entry["satterthwaite"]
    return Sandwich(
        tuple((float(part["multiple"]), _scores_of(part, arrays, solution)) for part in entry["parts"]),
        variance,
        int(entry["df"]),
        entry["kind"],
        entry["description"],
        tuple(entry["clusters"]),
        entry["undefined"] and _scores_of(entry["undefined"], arrays, solution),
        df
        and Satterthwaite(
            arrays(df["own"], -1, -1, -1), arrays(df["shared"], -1, -1, -1), arrays(df["middle"], -1, -1)
        ),
        Request(entry["kind"], ways, entry["lags"], argument_of(entry["time"])),
    )
