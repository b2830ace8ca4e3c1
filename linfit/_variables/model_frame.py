"""A chunk's variables, evaluated on all its rows, and which of those rows the model uses."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.untidy import text_problem
from linfit._data.values import Factor, Numbers, Value, as_factor, missing_rows
from linfit._errors import DataError, listed
from linfit._formula.tree import Literal, Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.evaluate import Evaluator
from linfit._variables.spec import RowArgument, Spec, is_logical


@dataclass(eq=False)
class ModelFrame:
    """Arrays here have an entry for every row. The masks say which count; None is all."""

    evaluator: Evaluator
    positions: Array | None = None  # The rows that a subset of positions picked, before anything else.
    chosen: Array | None = None  # In the subset.
    keep: Array | None = None  # In the subset, and complete.
    values: list[Value] = field(default_factory=list)
    grouped_by: dict[str, Value] = field(default_factory=dict)  # The absorbed factors' variables, by key.
    response: Numbers | None = None
    gaps: Array | None = None  # With na_action="each", where each response is missing. It is zero there.
    offset: Array | None = None
    weights: Array | None = None
    missing: Counter[str] = field(default_factory=Counter)  # How many chosen rows each variable lacks.
    undefined: set[str] = field(default_factory=set)  # Expressions that made NaN out of numbers.

    @property
    def size(self) -> int:
        return self.evaluator.chunk.size if self.positions is None else len(self.positions)

    @property
    def used(self) -> Array | None:
        """Kept, and of positive weight."""
        return self.keep if self.weights is None else _among(self.weights > 0, self.keep)

    def count(self, mask: Array | None) -> int:
        return self.size if mask is None else int(np.count_nonzero(mask))

    @property
    def index(self) -> "pd.Index[Any]":
        index = self.evaluator.chunk.index
        return index if self.positions is None else index[self.positions]

    def kept(self, values: Array) -> Array:
        return values if self.keep is None else values[..., self.keep]

    def value(self, given: RowArgument) -> Value:
        value = self.evaluator.variable(given) if isinstance(given, Node) else given
        return value if self.positions is None else value.take(self.positions)

    def first_row(self, mask: Array) -> str:
        return f"row {self.index[[int(mask.argmax())]].tolist()[0]!r}"


def evaluate_frame(spec: Spec, evaluator: Evaluator) -> ModelFrame:
    frame, formula = ModelFrame(evaluator), spec.formula
    if isinstance(spec.subset, np.ndarray):
        frame.positions = spec.subset
    elif spec.subset is not None:
        subset = frame.value(spec.subset)
        if not isinstance(subset, Numbers) or not (is_logical(subset) or missing_rows(subset).all()):
            raise DataError("subset must be True or False for each row, as in subset='x > 0'")
        frame.keep = frame.chosen = subset.values == 1
        if isinstance(spec.subset, Node) and (failed := evaluator.failed_rows(spec.subset)) is not None:
            frame.chosen = frame.chosen | failed  # Such a group stays in the table, with no row to fit.

    screen = _Screen(frame, spec.na_action == "fail")
    if formula.response is not None:
        admit = screen.admit_with_gaps if spec.na_action == "each" else screen.admit
        frame.response = _numeric(admit(formula.response), f"the response {formula.response.label!r}")
    for node in formula.variables:
        value = screen.admit(node)
        frame.values.append(as_factor(value) if is_logical(value) else value)
    frame.grouped_by = {node.key: screen.admit(node, finite=False) for node in formula.grouped_by}
    for node in (*formula.removed, *spec.required, *spec.siblings):
        screen.admit(node, finite=False)
    for offset in (*formula.offsets, *([] if spec.offset is None else [spec.offset])):
        values = _single(screen.admit(offset, "offset"), "the offset")
        frame.offset = values if frame.offset is None else frame.offset + values
    if spec.weights is not None:
        frame.weights = _single(screen.admit(spec.weights, "weights"), "weights")
        if (negative := _among(frame.weights < 0, frame.keep)).any():
            found = frame.weights[negative][0]
            raise DataError(f"weights must not be negative, but {frame.first_row(negative)} has {found:g}")
    screen.check_finite()
    return frame


class _Screen:
    """Drops the rows where an admitted variable is missing, and then refuses infinities in those that are left."""

    def __init__(self, frame: ModelFrame, refuse_missing: bool) -> None:
        self.frame, self.refuse_missing = frame, refuse_missing
        self.suspects: list[tuple[str, Array]] = []

    def admit(self, given: RowArgument, name: str = "", finite: bool = True) -> Value:
        frame, value = self.frame, self.frame.value(given)
        if isinstance(value, Factor):
            if np.minimum.reduce(value.codes, initial=0) >= 0:
                return value
        elif value.finite or value.values.dtype.kind != "f" or _is_finite(value.values, frame.evaluator.whole):
            return value
        name = given.label if isinstance(given, Node) else name
        if finite and isinstance(value, Numbers):
            self.suspects.append((name, value.columns))
        if (missing := _among(missing_rows(value), frame.chosen)).any():
            frame.missing[name] = int(np.count_nonzero(missing))
            frame.keep = _among(~missing, frame.keep)
            if isinstance(given, Node) and (failed := frame.evaluator.failed_rows(given)) is not None:
                missing &= ~(failed if frame.positions is None else failed[frame.positions])
            if self.refuse_missing and missing.any():
                raise DataError(f"{name!r} is missing in {frame.first_row(missing)}, and na_action is 'fail'")
            if isinstance(given, Node) and isinstance(value, Numbers) and self._made_nan(given, missing):
                frame.undefined.add(name)
        return value

    def admit_with_gaps(self, node: Node) -> Value:
        """Of several responses, a row is dropped only if it lacks them all."""
        frame, value = self.frame, self.frame.value(node)
        if not isinstance(value, Numbers) or len(value.names) < 2 or value.finite:
            return self.admit(node)
        frame.gaps = np.isnan(value.values)
        filled = Numbers(np.where(frame.gaps, 0.0, value.values), names=value.names)
        if (missing := _among(np.all(frame.gaps, axis=0), frame.chosen)).any():
            frame.missing[node.label] = int(np.count_nonzero(missing))
            frame.keep = _among(~missing, frame.keep)
        if not _is_finite(filled.values, frame.evaluator.whole):
            self.suspects.append((node.label, filled.values))
        return filled

    def _made_nan(self, node: Node, missing: Array) -> bool:
        if isinstance(node, Name) or any(isinstance(part, Literal) and part.key == "NA" for part in node.walk()):
            return False
        for part in node.walk():
            if isinstance(part, Name) and part.name in self.frame.evaluator.chunk.header:
                missing = missing & ~missing_rows(self.frame.value(part))
        return bool(missing.any())

    def check_finite(self) -> None:
        for name, columns in self.suspects:
            if (infinite := _among(np.asarray(np.isinf(columns).any(axis=0)), self.frame.keep)).any():
                row = self.frame.first_row(infinite)
                raise DataError(f"{name!r} is infinite in {row}. Remove that row, or make the value missing.")


def _is_finite(values: Array, whole: bool) -> bool:
    """The quickest test. It may also fail for values that are only huge."""
    flat = values.ravel("K") if values.ndim > 1 else values
    # dot wakes BLAS threads, which would compete with those that read the next chunk.
    return math.isfinite(flat.dot(flat) if whole else np.einsum("i->", flat))


def _among(rows: Array, mask: Array | None) -> Array:
    return rows if mask is None else rows & mask


def _numeric(value: Value, what: str) -> Numbers:
    if isinstance(value, Numbers):
        return value
    if not (value.codes >= 0).any():
        return Numbers(value.lookup(np.zeros(len(value.levels))))
    found = f"{'text' if value.text else 'a factor'}, with values {listed(value.levels[:10])}"
    raise DataError(
        f"{what} must be numbers, but is {(value.text and text_problem(value.labels[:1000], value.converted)) or found}"
    )


def _single(value: Value, what: str) -> Array:
    columns = _numeric(value, what).columns
    if len(columns) != 1:
        raise DataError(f"{what} must be one column")
    single: Array = columns[0].astype(float, copy=False)
    return single
