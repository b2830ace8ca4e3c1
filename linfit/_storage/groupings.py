"""Groups of rows, and absorbed factors. A file names only the levels that have weight in the fit."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from linfit._design.absorption import Absorption
from linfit._errors import LinfitError
from linfit._formula.groupings import GroupTerm
from linfit._formula.tree import Node
from linfit._linalg.absorber import Absorber
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.values import index_entry, index_of, matrix_entry, matrix_of
from linfit._storage.version1 import LostEffects, is_spoiled, without_stale_entries
from linfit._variables.grouping import Grouping


def grouping_entry(grouping: Grouping, variables: Sequence[Node], arrays: ArrayWriter) -> dict[str, Any]:
    levels = []
    for node, index in zip(variables, grouping.levels, strict=True):
        try:
            levels.append(index_entry(index, arrays))
        except TypeError as error:
            raise LinfitError(
                f"{node.label!r} has levels of the type {error}, which a file cannot hold. Make them text."
            ) from None
    return {"levels": levels, "pairs": [index_entry(index, arrays) for index in grouping.pairs]}


def grouping_of(entry: Mapping[str, Any], arrays: ArrayReader) -> Grouping:
    levels, pairs = (tuple(index_of(own, arrays) for own in entry[name]) for name in ("levels", "pairs"))
    return Grouping(levels, pairs)


def absorption_entry(absorption: Absorption, terms: Sequence[GroupTerm], arrays: ArrayWriter) -> dict[str, Any]:
    absorber, factors, kept = absorption.absorber, [], []
    for f, (term, weights) in enumerate(zip(terms, absorber.weights, strict=True)):
        grouping, levels = absorption.groupings[f].only(np.flatnonzero(weights))
        kept.append(levels)
        factors.append(
            grouping_entry(grouping, term, arrays)
            | {"weights": arrays(weights[levels]), "effects": arrays(absorption.effects[f][:, levels])}
        )

    def tables_entry(tables: Mapping[tuple[int, int], Any]) -> list[Any]:
        return [matrix_entry(table[kept[f]][:, kept[g]], arrays) for (f, g), table in tables.items()]

    return {
        "factors": factors,
        "tables": tables_entry(absorber.tables),
        "counts": absorber.counts and tables_entry(absorber.counts),
        "squares": arrays(absorption.squares),
    }


def absorption_of(entry: Mapping[str, Any], arrays: ArrayReader, width: int) -> Absorption:
    groupings = tuple(grouping_of(factor, arrays) for factor in entry["factors"])
    sizes, pairs = list(map(len, groupings)), list(combinations(range(len(groupings)), 2))
    weights = [arrays(factor["weights"], size) for factor, size in zip(entry["factors"], sizes, strict=True)]
    effects: Any = [arrays(own["effects"], width, size) for own, size in zip(entry["factors"], sizes, strict=True)]
    tables = {}
    for (f, g), table in zip(pairs, entry["tables"], strict=True):
        if arrays.version == 1 and is_spoiled(table, arrays, weights[f], weights[g]):
            tables[f, g], effects = without_stale_entries(table, arrays, weights[f]), LostEffects()
        else:
            tables[f, g] = matrix_of(table, arrays, sizes[f], sizes[g])
    counted = zip(pairs, entry.get("counts") or (), strict=False)
    counts = {(f, g): matrix_of(table, arrays, sizes[f], sizes[g]) for (f, g), table in counted}
    return Absorption(groupings, Absorber(weights, tables, counts or None), effects, arrays(entry["squares"], width))
