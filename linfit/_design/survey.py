"""What must be known of the rows before their columns can be laid out. Surveys of chunks add up."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._data.contrasts import Contrast
from linfit._data.values import Expansion, Factor, Numbers
from linfit._errors import DataError
from linfit._formula.formula import Formula
from linfit._linalg.arrays import Array
from linfit._variables.levels import Levels
from linfit._variables.model_frame import ModelFrame

# Shifts need only be near the centre, so they come from about this many rows.
_SAMPLE = 512
# With more responses than this, their cross-products are not formed, and fewer rows give their shifts.
MANY_RESPONSES = 32


class NumbersSeen(NamedTuple):
    names: tuple[str, ...]
    kind: str
    low: list[float]
    high: list[float]
    expansion: Expansion | None = None


class FactorSeen(NamedTuple):
    levels: Levels
    ordered: bool
    text: bool
    contrast: Contrast | None
    converted: bool


Seen = NumbersSeen | FactorSeen


@dataclass(frozen=True)
class Survey:
    chosen: int  # Rows in the subset.
    complete: int  # Of those, rows with nothing missing.
    positive: int  # Of those, rows whose weight is not zero.
    log_weights: float
    missing: Counter[str]
    undefined: set[str]
    variables: dict[str, Seen]  # By label; empty if no row is complete.
    response: NumbersSeen | None

    @classmethod
    def of(cls, frame: ModelFrame, formula: Formula) -> Survey:
        used, log_weights = frame.used, 0.0
        if frame.weights is not None and used is not None:
            for start in range(0, frame.size, 1 << 16):
                rows = slice(start, start + (1 << 16))
                log_weights += float(np.log(np.where(used[rows], frame.weights[rows], 1)).sum())
        complete, positive = frame.count(frame.keep), frame.count(used)
        sample = _sample(frame.size, used if positive else frame.keep)
        variables: dict[str, Seen] = {}
        response = None
        if complete:
            for node, value in zip(formula.variables, frame.values, strict=True):
                if isinstance(value, Factor):
                    levels = Levels.of(value, node.label, frame.keep)
                    variables[node.label] = FactorSeen(
                        levels, value.ordered, value.text, value.contrast, value.converted
                    )
                else:
                    variables[node.label] = _numbers_seen(value, sample)
            if frame.response is not None:
                if len(frame.response.names) > MANY_RESPONSES:
                    sample = np.arange(frame.size)[sample][:8]
                response = _numbers_seen(frame.response, sample, frame.offset)
        chosen = frame.count(frame.chosen)
        return cls(chosen, complete, positive, log_weights, frame.missing, frame.undefined, variables, response)

    def __add__(self, other: Survey) -> Survey:
        variables = self.variables | other.variables
        for name in self.variables.keys() & other.variables.keys():
            variables[name] = _merged(name, self.variables[name], other.variables[name])
        response = self.response or other.response
        if self.response and other.response:
            response = _widened(self.response, other.response)
        return Survey(
            self.chosen + other.chosen,
            self.complete + other.complete,
            self.positive + other.positive,
            self.log_weights + other.log_weights,
            self.missing + other.missing,
            self.undefined | other.undefined,
            variables,
            response,
        )


def _sample(size: int, mask: Array | None) -> slice | Array:
    step = size // _SAMPLE | 1
    if mask is None:
        return slice(None, None, step)
    rows = mask[::step].nonzero()[0] * step
    if len(rows) < _SAMPLE // 8:
        rows = mask.nonzero()[0]
    return rows[:: len(rows) // _SAMPLE | 1]


def _numbers_seen(value: Numbers, sample: slice | Array, offset: Array | None = None) -> NumbersSeen:
    values = value.values[..., sample] if offset is None else value.values[..., sample] - offset[sample]
    if values.ndim == 1:  # argmin is several times as quick as min on few values.
        low, high = [float(values.item(values.argmin()))], [float(values.item(values.argmax()))]
    else:
        low, high = values.min(axis=1).tolist(), values.max(axis=1).tolist()
    return NumbersSeen(value.names, value.kind, low, high, value.expansion)


def _widened(first: NumbersSeen, second: NumbersSeen) -> NumbersSeen:
    return first._replace(
        low=list(map(min, first.low, second.low, strict=True)),
        high=list(map(max, first.high, second.high, strict=True)),
    )


def _merged(name: str, first: Seen, second: Seen) -> Seen:
    if isinstance(first, FactorSeen) and isinstance(second, FactorSeen):
        levels, ordered = first.levels + second.levels, first.ordered and second.ordered
        return FactorSeen(levels, ordered, first.text or second.text, first.contrast, first.converted)
    if isinstance(first, NumbersSeen) and isinstance(second, NumbersSeen) and first[:2] == second[:2]:
        return _widened(first, second)
    raise DataError(f"{name!r} has one type in some parts of the data, and another in others")
