"""What only files of format version 1 need: checks in place of a checksum, and what they lack or got wrong."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import scipy

from linfit._analysis.means.points import Points, column_of
from linfit._design.design import Design
from linfit._design.grid_totals import GridTotals
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, Matrix
from linfit._storage.archive import ArrayReader

# The arrays under these keys are not floats. An index of `levels` may have any type.
_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["rows", "columns", "present", "nobs", "parents", "pairs"], ("<i8",)),
    "kept": ("<i8", "|b1"),
    "levels": ("<f8", "<i8", "<u8", "|b1"),
}
# Sums of the same weights in another order agree to this share.
_SAME_SUM = 1e-9


def _array_entries(part: Any, key: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """In the order of the document, each with the key that it stands under."""
    if isinstance(part, list):
        for item in part:
            if isinstance(item, list | dict):
                yield from _array_entries(item, key)
    elif isinstance(part, dict) and part.keys() == {"type", "shape", "offset"} and key not in ("constants", "missing"):
        yield key, part
    elif isinstance(part, dict):
        for name, item in part.items():
            yield from _array_entries(item, name)


def check_unedited(document: Mapping[str, Any], arrays: ArrayReader) -> None:
    _check_arrays(document, arrays)
    for model in document["groups"]["models"].values() if "groups" in document else [document["model"]]:
        _check_counts(model)


def _check_counts(model: Mapping[str, Any]) -> None:
    rows, robust, (rank,) = model["rows"], model["robust"] or {}, model["solution"]["kept"]["shape"]
    ascending = [0, rank, rows["used"], rows["complete"], rows["in_subset"]]
    counts = [*ascending, *rows["missing"].values(), robust.get("df", 0), robust.get("lags") or 0]
    counts += robust.get("clusters", [])
    if not all(type(count) is int and count >= 0 for count in counts) or ascending != sorted(ascending):
        raise ValueError("its counts of rows are not possible")


def _check_arrays(document: Mapping[str, Any], arrays: ArrayReader) -> None:
    """The arrays were written end to end, in the document's order, and fill their member."""
    end = 0
    for key, entry in _array_entries(document):
        count = math.prod(entry["shape"])
        if entry["offset"] != end or (count and entry["type"] not in _TYPES.get(key, ("<f8",))):
            raise ValueError(f"an array of {key!r} is not where it was written, or not of its type")
        # Whole numbers that are read as floats are all but zero.
        floats = key == "levels" and entry["type"] == "<f8"
        if floats and 0 < np.abs(arrays(entry)).max(initial=0) < np.finfo(float).tiny:
            raise ValueError("some levels are not of the type that they were written with")
        end += count * np.dtype(entry["type"]).itemsize
    if end != len(arrays.content):
        raise ValueError("its arrays do not have the sizes that they were written with")


def _sound_entries(
    table: Mapping[str, Any], arrays: ArrayReader, row_weights: Array
) -> tuple[Array, Array, Array, bool]:
    """A sparse table's rows, columns and values up to the first that is out of place; and whether that is all."""
    values = arrays(table["values"], -1)
    rows, columns, values = (own[values > 0] for own in (arrays(table["rows"]), arrays(table["columns"]), values))
    placed = (rows >= 0) & (rows < len(row_weights)) & (row_weights.take(rows, mode="clip") > 0)
    placed &= np.diff(rows * table["shape"][1] + columns, prepend=-1) > 0
    count = len(rows) if placed.all() else int(placed.argmin())
    return rows[:count], columns[:count], values[:count], count == len(rows)


def is_spoiled(table: Mapping[str, Any], arrays: ArrayReader, row_weights: Array, column_weights: Array) -> bool:
    """With a weight of zero, release 0.2.0 could write stale entries after those of two absorbed factors' table."""
    if "rows" not in table:
        return False
    rows, columns, values, whole = _sound_entries(table, arrays, row_weights)
    margins = (rows, row_weights), (columns, column_weights)
    return not whole or not all(
        np.allclose(np.bincount(levels, values, len(weights)), weights, rtol=_SAME_SUM, atol=0)
        for levels, weights in margins
    )


def without_stale_entries(table: Mapping[str, Any], arrays: ArrayReader, row_weights: Array) -> Matrix:
    """Enough of a spoiled table for the rank, and so for the summary."""
    rows, columns, values, _ = _sound_entries(table, arrays, row_weights)
    return scipy.sparse.csr_array((values, (rows, columns)), shape=tuple(table["shape"]))


class LostEffects:
    """Stands for the absorbed effects of a spoiled file, which cannot be told from those that are not estimable."""

    def __getitem__(self, factor: int) -> NoReturn:
        raise LinfitError(
            "linfit 0.2.0 damaged this file's absorbed factors as it wrote them, because a weight was zero. The "
            "coefficients and the summary are sound. For the rest, fit again with update(data=), and save that."
        )


def spreads_from_landmarks(design: Design, totals: GridTotals) -> dict[str, list[float]]:
    """The range of each numeric variable over the few values of its columns that the file has."""
    found = {}
    for variable in design.variables:
        names = [name for name in variable.node.names if name in totals.landmarks]
        columns = {
            name: column_of(design, name, np.resize(totals.landmarks[name], 3), totals.kinds[name]) for name in names
        }
        with suppress(LinfitError):  # It is a factor, or is made from one.
            found[variable.node.label] = np.ptp(Points(design, columns, 3).numbers(variable.node), axis=1).tolist()
    return found
