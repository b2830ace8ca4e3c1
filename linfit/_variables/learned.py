"""What transforms learn from the data: summaries that can be made chunk by chunk and added up."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from linfit._data.values import Factor
from linfit._errors import LinfitError
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array
from linfit._variables.levels import Levels, check_seen, recoding

_T = TypeVar("_T")


class Learned(dict[tuple[str, str], Any]):
    """By the key of a node and the name of a step in it. Once a design has it, it is frozen: a fit never changes."""

    frozen = False
    on_new_rows = False
    # Whether a level that the fit never saw makes a row missing, and is no error.
    lenient = False

    def for_new_rows(self, lenient: bool) -> "Learned":
        learned = Learned(self)
        learned.frozen, learned.on_new_rows, learned.lenient = True, True, lenient
        return learned


class Unlearned(Exception):
    """Raised on one chunk of many, with that chunk's share of a summary that needs them all."""

    def __init__(self, key: tuple[str, str], share: Any) -> None:
        self.key, self.share = key, share


@dataclass(frozen=True)
class Site:
    """The place in a formula where a function is applied."""

    node: Node
    learned: dict[tuple[str, str], Any]
    whole: bool  # Whether the function sees all rows at once.

    def learn(self, step: str, summarize: Callable[[], _T]) -> _T:
        """A summary of all the rows of the fit. New data gets the same one."""
        key = self.node.key, step
        if key not in self.learned:
            if self.frozen:
                raise LinfitError("this has another type here than it had in the fit")
            if not self.whole:
                raise Unlearned(key, summarize())
            self.learned[key] = summarize()
        summary: _T = self.learned[key]
        return summary

    @property
    def frozen(self) -> bool:
        return getattr(self.learned, "frozen", False)

    @property
    def on_new_rows(self) -> bool:
        return getattr(self.learned, "on_new_rows", False)

    def own_rows_only(self, name: str, digest: str) -> None:
        """For a function whose value in a row depends on the other rows: allow it only the arguments of the fit."""
        if not self.whole:
            raise LinfitError(f"{name}() does not work row by row, and this data is read in pieces")
        if self.frozen and not self.knows("own rows"):
            raise LinfitError(
                f"{name}() does not work row by row on these rows, so its values are not those of the fit"
            )
        if self.learn("own rows", lambda: digest) != digest:
            raise LinfitError(
                f"{name}() does not work row by row, so it has no value for rows other than the fit's own. "
                "Make its result a column of the data, or use a function that learns from the data, such as scale()."
            )

    def knows(self, step: str) -> bool:
        return (self.node.key, step) in self.learned

    def quantiles(self, values: Callable[[], Array], probabilities: Array, advice: str) -> Array:
        if not self.whole and not self.knows("quantiles"):
            raise LinfitError(f"this needs quantiles of the whole column, which is read in pieces. {advice}")
        return self.learn("quantiles", lambda: _quantiles(values(), probabilities))

    def settled(self, factor: Factor, step: str = "levels", unused: bool = False) -> Factor:
        """The factor with the levels of all the rows of the fit, in order. `unused` keeps a Categorical's others."""
        seen = self.learn(step, lambda: Levels.of(factor, self.node.label, unused=unused))
        keys = seen.in_order()
        table = recoding(factor.keys, keys)
        if self.on_new_rows and not getattr(self.learned, "lenient", False):
            check_seen(factor, table, self.node.label, keys)
        levels = np.empty(len(keys), object)
        levels[:] = [seen.values[key] for key in keys]
        codes = table.astype(np.min_scalar_type(-len(keys) - 1))[factor.codes]
        return Factor(codes, levels, ordered=factor.ordered, contrast=factor.contrast)


def digest_of(*columns: Any) -> str:
    """What identifies the values in some arrays, Series or DataFrames."""
    hashes = (pd.util.hash_pandas_object(pd.DataFrame(column), index=False).to_numpy() for column in columns)
    return hashlib.sha256(b"".join(part.tobytes() for part in hashes)).hexdigest()


def _quantiles(values: Array, probabilities: Array) -> Array:
    return np.asarray(np.quantile(values, probabilities)) if len(values) else np.full(np.shape(probabilities), np.nan)


@dataclass(frozen=True)
class Moments:
    """Of the values that are not missing."""

    count: int = 0
    mean: float = np.nan
    squares: float = 0.0  # About the mean.
    low: float = np.nan
    high: float = np.nan
    missing: int = 0

    @classmethod
    def of(cls, values: Array) -> "Moments":
        absent = np.isnan(values)
        missing = int(np.count_nonzero(absent))
        present = (values[~absent] if missing else values).astype(float, copy=False)
        if not len(present):
            return cls(missing=missing)
        mean = present.mean()
        deviations = present - mean
        correction = deviations.mean() if np.isfinite(mean) else 0.0
        squares = np.square(deviations, out=deviations).sum() - len(present) * correction**2
        return cls(len(present), mean + correction, max(squares, 0.0), present.min(), present.max(), missing)

    def __add__(self, other: "Moments") -> "Moments":
        count, missing = self.count + other.count, self.missing + other.missing
        if not (self.count and other.count):
            some = self if self.count else other
            return Moments(count, some.mean, some.squares, some.low, some.high, missing)
        gap, share = other.mean - self.mean, other.count / count
        squares = self.squares + other.squares + gap * gap * self.count * share
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Moments(count, self.mean + gap * share, squares, low, high, missing)

    @property
    def variance(self) -> float:
        return self.squares / (self.count - 1) if self.count > 1 else np.nan
