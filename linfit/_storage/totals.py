"""What means and slopes need of the rows. Of a covariate with more than two values, none is stored."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from linfit._design.grid_totals import AND, OFFSET, GridTotals
from linfit._fit import Fit
from linfit._formula.syntax import parse_expression
from linfit._inference.cells import CellWeights
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.values import text_of


def spread_of(low: float, high: float) -> float:
    """The largest power of two within a range: its scale, without its ends. From 3 to 14, it is 8."""
    return math.ldexp(0.5, math.frexp(high - low)[1]) if 0 < high - low < math.inf else 0.0


def totals_entry(fit: Fit, arrays: ArrayWriter) -> dict[str, Any]:
    totals = CellWeights(fit).totals
    texts = {node.key: text_of(node) for node in fit.design.spec.nodes}
    used = {OFFSET, *fit.design.spec.columns(fit.rows.source.header)}

    def by_variables(tables: Mapping[str, Any]) -> list[Any]:
        keyed = ((key.split(AND), table) for key, table in tables.items())
        return [[[texts[key] for key in keys], arrays(table)] for keys, table in keyed if set(keys) <= texts.keys()]

    def column_entry(name: str) -> dict[str, Any]:
        entry = {
            "name": None if name == OFFSET else name,
            "kind": totals.kinds[name],
            "sums": arrays(totals.sums[name]),
        }
        if len(landmarks := totals.landmarks[name]) > 2:
            return entry | {"spread": spread_of(landmarks[0], landmarks[-1]) or 1.0}
        return entry | {"landmarks": arrays(landmarks)}

    return {
        "columns": [column_entry(name) for name in totals.sums if name in used],
        "cells": arrays(totals.cells),
        **{name: by_variables(getattr(totals, name)) for name in ("made", "margins", "parents")},
    }


def totals_of(entry: Mapping[str, Any], arrays: ArrayReader) -> GridTotals:
    def by_variables(name: str) -> dict[str, Any]:
        return {AND.join(parse_expression(text).key for text in texts): arrays(table) for texts, table in entry[name]}

    columns = {OFFSET if own["name"] is None else own["name"]: own for own in entry["columns"]}
    return GridTotals(
        sums={name: arrays(own["sums"], -1) for name, own in columns.items()},
        kinds={name: own["kind"] for name, own in columns.items()},
        # Three landmarks only say that there are more than two values, and how far they spread.
        landmarks={
            name: np.linspace(0, own["spread"], 3) if "spread" in own else arrays(own["landmarks"], -1)
            for name, own in columns.items()
        },
        made=by_variables("made"),
        cells=arrays.optional(entry["cells"]),
        margins=by_variables("margins"),
        parents=by_variables("parents"),
    )
