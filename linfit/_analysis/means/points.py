"""A model's variables, and their derivatives, at chosen values of the data's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk, Header
from linfit._data.values import Factor, Numbers, Value
from linfit._design.design import Design
from linfit._errors import LinfitError
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import EPS, Array
from linfit._variables.evaluate import Evaluator

# Differences over a step and over half of it must agree this well. Extrapolation then squares the error.
_AGREEMENT = 1e-5
# A function's value has the rounding of a few operations, which a difference divides by its step.
_VALUE_ROUNDING = 16 * EPS
# The ends of a difference, in steps. The one-sided ones serve at a jump, or at the edge of a function's domain.
_STENCILS = (-1, 1), (0, 1), (-1, 0)
_MOST_SHRINKS = 8


def in_data_units(days: Any, kind: str, zoned: bool = False) -> Any:
    """Numbers as they are, and dates and durations from their days."""
    if kind == "duration":
        return pd.to_timedelta(days, unit="D")
    return pd.to_datetime(days, unit="D", utc=zoned) if kind == "date" else days


def column_of(design: Design, name: str, values: Array, kind: Any) -> Numbers:
    """Values for a numeric column, in the form that the fit's rows had."""
    names = ("",) if values.ndim == 1 else tuple(map(str, range(1, len(values) + 1)))
    return Numbers(values, kind, names, UTC if design.learned.get((name, "zoned")) else None)


def as_constant(value: Any) -> float | None:
    """The value of an expression, if that is one number for all rows."""
    return float(value) if np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiu" else None


class _Columns(Chunk):
    """A chunk whose columns are already read."""

    def __init__(self, columns: Mapping[str, Value], size: int) -> None:
        self.columns, self.header, self.size = columns, Header(list(columns)), size

    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.size)

    def read(self, name: str) -> Value:
        return self.columns[name]

    def series(self, name: str) -> Any:
        value = self.columns[name]
        if isinstance(value, Factor):
            return pd.Series(value.lookup(np.array(value.level_values, object), None)).infer_objects()
        if value.values.ndim > 1:
            return pd.DataFrame(value.values.T, columns=list(value.names))
        series = pd.Series(in_data_units(value.values, value.kind, value.zone is not None))
        return series if value.zone is None else series.dt.tz_convert(value.zone)


@dataclass(frozen=True, eq=False)
class Points:
    """Some made-up rows. They need only the columns that the expression in hand uses."""

    design: Design
    columns: Mapping[str, Value]
    size: int

    def value(self, node: Node) -> Any:
        """A column of numbers, a factor, or a constant."""
        if isinstance(node, Name) and node.name in self.columns:
            return self.columns[node.name]
        chunk = _Columns(self.columns, self.size)
        return Evaluator(chunk, self.design.spec.env, self.design.learned.for_new_rows(False), True).evaluate(node)

    def numbers(self, node: Node) -> Array:
        """An array of (the variable's columns, the points)."""
        value = self.value(node)
        if not isinstance(value, Numbers):
            raise LinfitError(f"{node.label!r} was numeric in the fit, but is not at the values given")
        return value.columns.astype(float, copy=False)

    def take(self, some: Array) -> Points:
        return Points(self.design, {name: value.take(some) for name, value in self.columns.items()}, len(some))

    def _moved(self, name: str, step: float) -> Points:
        column = self.columns[name]
        assert isinstance(column, Numbers)
        moved = Numbers(column.floats + step, column.kind, column.names, column.zone)
        return replace(self, columns={**self.columns, name: moved})

    def derivative(self, node: Node, name: str, landmarks: Array) -> Array:
        """Of `numbers`, by one column, whose `landmarks` give its scale. It is NaN where there is none."""
        if isinstance(node, Name):
            return np.ones((1, self.size))
        spread = float(np.ptp(landmarks)) or float(abs(landmarks[0])) or 1.0
        # A power of two moves a value without rounding.
        widest = 2.0 ** np.floor(np.log2(spread / 1024))
        found, pending, points = np.empty(0), np.arange(self.size), self
        for stencil in _STENCILS:
            for step in widest / 16.0 ** np.arange(_MOST_SHRINKS):
                slopes, settled = points._extrapolated(node, name, step, stencil)
                if found.ndim == 1:
                    found = np.where(settled, slopes, np.nan)
                else:
                    found[:, pending[settled]] = slopes[:, settled]
                if settled.all():
                    return found
                pending, points = pending[~settled], points.take(np.flatnonzero(~settled))
        return found

    def _extrapolated(self, node: Node, name: str, step: float, stencil: tuple[int, int]) -> tuple[Array, Array]:
        """Richardson's extrapolation from two steps, and at which points they agree."""
        slopes = []
        for own in step, step / 2:
            below, above = (self._moved(name, own * side) for side in stencil)
            low, high = below.numbers(node), above.numbers(node)
            width = above.numbers(Name.of(name)) - below.numbers(Name.of(name))
            slopes.append((high - low) / width)
        coarse, fine = slopes
        allowed = _AGREEMENT * np.abs(fine) + _VALUE_ROUNDING * np.abs(high) / width
        # The columns of a basis have one scale, and some of them are zero but for rounding.
        settled = np.abs(fine - coarse).max(axis=0) <= allowed.max(axis=0)
        return fine + (fine - coarse) / (3 if all(stencil) else 1), settled & np.isfinite(fine).all(axis=0)
