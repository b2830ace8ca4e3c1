"""What transforms learn from the data: summaries that can be made chunk by chunk and added up."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final

import numpy as np
import pandas as pd

from linfit._data.values import Factor
from linfit._errors import LinfitError
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array
from linfit._variables.grouping import Grouping
from linfit._variables.levels import Levels, check_seen, recoding
from linfit._variables.moments import Moments, PolynomialTriangle

# The key of a node, and the name of a step in it.
Key = tuple[str, str]
# The variables that make some groups, and those groups.
ByGroup = tuple[tuple[Node, ...], Grouping]


class Use(Enum):
    LEARNING = auto()  # The only use in which summaries are added: a fit never changes.
    FITTED = auto()  # On the fit's own rows.
    NEW_ROWS = auto()
    UNSEEN_AS_MISSING = auto()  # On new rows, where a level that the fit never saw is no error.


class Learned(dict[Key, Any]):
    """Summaries, and the use that they are put to. With `groups`, each group of rows learns for itself."""

    def __init__(self, summaries: Mapping[Key, Any], use: Use = Use.LEARNING, groups: ByGroup | None = None) -> None:
        super().__init__(summaries)
        self.use: Final = use
        self.groups: Final = groups

    @property
    def frozen(self) -> bool:
        return self.use is not Use.LEARNING

    @property
    def on_new_rows(self) -> bool:
        return self.use in (Use.NEW_ROWS, Use.UNSEEN_AS_MISSING)

    def alike(self, summaries: Mapping[Key, Any]) -> Learned:
        """Other summaries, for the same use."""
        return Learned(summaries, self.use, self.groups)

    def by_group(self, by: tuple[Node, ...], grouping: Grouping) -> Learned:
        return Learned(self, self.use, (by, grouping))

    def fitted(self) -> Learned:
        return Learned(self, Use.FITTED, self.groups)

    def for_new_rows(self, lenient: bool) -> Learned:
        return Learned(self, Use.UNSEEN_AS_MISSING if lenient else Use.NEW_ROWS, self.groups)


class Unlearned(Exception):
    """Raised on one chunk of many, with that chunk's share of a summary that needs them all."""

    def __init__(self, key: Key, share: Any) -> None:
        self.key, self.share = key, share


@dataclass(frozen=True)
class Site:
    """The place in a formula where a function is applied."""

    node: Node
    learned: Learned
    whole: bool  # Whether the function sees all rows at once.

    def learn[T](self, step: str, summarize: Callable[[], T]) -> T:
        """A summary of all the rows of the fit. New data gets the same one."""
        key = self.node.key, step
        if key not in self.learned:
            if self.learned.frozen:
                raise LinfitError("this has another type here than it had in the fit")
            if not self.whole:
                raise Unlearned(key, summarize())
            self.learned[key] = summarize()
        summary: T = self.learned[key]
        return summary

    @property
    def pooled(self) -> Site:
        """The site for what is learned from all rows, even in a fit by group."""
        return self

    def shared[T](self, step: str, make: Callable[[], T]) -> T:
        """What a fit by group has settled for all its groups or, in any other fit, what `make` gives."""
        found: T = self.learned[self.node.key, step] if self.knows(step) else make()
        return found

    def moments(self, values: Array, step: str = "moments") -> Moments:
        """In a fit by group they are arrays, so pass what is computed from them through `by_row`."""
        return self.learn(step, lambda: Moments.of(values))

    def by_row(self, statistic: Any) -> Any:
        """A statistic, in a form that combines with a column."""
        return statistic

    def orthonormal(self, columns: Array, step: str) -> Array:
        """From the polynomials of degree 0 and up, those of degree 1 and up that are orthonormal in the fit's rows."""
        if (found := self.learn(step, lambda: PolynomialTriangle.of(columns)).orthonormal(columns)) is None:
            raise LinfitError("the degree must be less than the number of distinct values")
        return found

    def provided(self, condition: Any, values: Any, otherwise: str) -> Any:
        """The values, if a condition on a summary holds. In a fit by group, only the groups that break it fail."""
        if not condition:
            raise LinfitError(otherwise)
        return values

    def trial_rows(self, columns: list[Any]) -> list[Array]:
        """Sets of rows on which a user's function of these Series must agree with its values on all rows."""
        return []

    def failed_on_all_rows(self) -> None:
        """In a fit by group, a user's function that fails on all rows together is then given each group's."""

    def own_rows_only(self, name: str, digest: str) -> None:
        """For a function whose value in a row depends on the other rows: allow it only the arguments of the fit."""
        if not self.whole:
            raise LinfitError(f"{name}() does not work row by row, and this data is read in pieces")
        if self.learned.frozen and not self.knows("own rows"):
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
        seen = self.pooled.learn(step, lambda: Levels.of(factor, self.node.label, unused=unused))
        keys = seen.in_order()
        table = recoding(factor.keys, keys)
        if self.learned.use is Use.NEW_ROWS:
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
