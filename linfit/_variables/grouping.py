"""Numbering rows by the values of some variables, for groups that are too many to be a factor's levels."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.untidy import group_problem, refusal
from linfit._data.values import Factor, Numbers, Value, as_factor
from linfit._errors import DataError
from linfit._formula.tree import Name
from linfit._linalg.arrays import Array
from linfit._linalg.tallies import Pile, cell_codes, renumbered

MISSING, UNSEEN = -1, -2
# An Index builds its hash table on first use, and another thread can then find it half made.
_LOOKUP = threading.Lock()


def _positions(index: "pd.Index[Any]", wanted: "pd.Index[Any]") -> Array:
    with _LOOKUP:
        return index.get_indexer(wanted)


def _coded(value: Value) -> "tuple[Array, pd.Index[Any]]":
    """Codes and levels. Whole numbers in a short range are their own codes, so some levels may have no row."""
    if isinstance(value, Numbers) and value.values.ndim > 1:
        raise DataError("rows can only be grouped by one column at a time")
    if isinstance(value, Numbers) and value.values.dtype.kind == "i" and len(values := value.values):
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):
            return values.astype(np.intp, copy=False) - low, pd.RangeIndex(low, high + 1)
    factor: Factor = as_factor(value)
    return factor.codes.astype(np.intp), factor.identities


def _paired(groups: Array, codes: Array, levels: int) -> Array:
    """The pair of each row's group so far and its level of one more variable. It is negative if either is."""
    return np.where(codes < 0, MISSING, cell_codes([codes, groups], [levels], len(codes)))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some variables' values, numbered from 0. Some may have no row in the fit.

    Variables are joined one at a time. With 3 firms and 2 years, firm 2 in year 1 is the pair 2·2 + 1 = 5. If the
    pairs that occur are (0, 3, 5), that is group 2.
    """

    levels: "tuple[pd.Index[Any], ...]"
    pairs: tuple[pd.Index[Any], ...] = ()  # For each variable after the first.
    text: tuple[bool, ...] = ()  # Which variables were plain text.

    @classmethod
    def of(cls, values: Sequence[Value]) -> tuple[Grouping, Array]:
        """The groups in some rows, and each row's own, or MISSING."""
        codes, first = _coded(values[0])
        levels, pairs, count = [first], list[Any](), len(first)
        for value in values[1:]:
            own, distinct = _coded(value)
            codes, seen = renumbered(_paired(codes, own, len(distinct)), count * len(distinct))
            levels, pairs, count = [*levels, distinct], [*pairs, pd.Index(seen)], len(seen)
        return cls(tuple(levels), tuple(pairs), tuple(isinstance(v, Factor) and v.text for v in values)), codes

    def check_tidy(self, variables: Sequence[object]) -> None:
        """Refuse a column of text in which one group seems to have two spellings."""
        for node, levels, text in zip(variables, self.levels, self.text, strict=True):
            if text and isinstance(node, Name) and (problem := group_problem(np.asarray(levels).tolist())):
                raise refusal(node.name, node.label, problem)

    def __len__(self) -> int:
        return len(self.pairs[-1] if self.pairs else self.levels[0])

    def codes(self, values: Sequence[Value]) -> Array:
        """Each row's group, or MISSING, or UNSEEN."""
        missing, codes = np.zeros(1, bool), np.empty(0, np.intp)
        for i, (value, levels) in enumerate(zip(values, self.levels, strict=True)):
            own, distinct = _coded(value)
            missing, own = missing | (own < 0), np.concatenate([_positions(levels, distinct), [-1]]).take(own)
            if i:
                own = _positions(self.pairs[i - 1], pd.Index(_paired(codes, own, len(levels))))
            codes = own
        return np.where(missing, MISSING, np.where(codes < 0, UNSEEN, codes))

    def level_codes(self, groups: Array | None = None) -> list[Array]:
        """For each variable, the position of each group's level."""
        codes, found = np.arange(len(self)) if groups is None else groups, []
        for levels, pairs in zip(self.levels[:0:-1], self.pairs[::-1], strict=True):
            codes, own = np.divmod(pairs.to_numpy()[codes], len(levels))
            found.append(own)
        return [codes, *found[::-1]]

    def index(self, names: Sequence[str]) -> "pd.Index[Any]":
        if not self.pairs:
            return self.levels[0].rename(names[0])
        return pd.MultiIndex(list(self.levels), self.level_codes(), names=list(names))  # type: ignore[arg-type]

    def only(self, groups: Array) -> tuple[Grouping, Array]:
        """A grouping of just these groups, which names no other level; and the same groups, in its order."""
        codes = self.level_codes(groups)
        grouping, places = Grouping.of(
            [Factor(*_distinct(own, levels)) for own, levels in zip(codes, self.levels, strict=True)]
        )
        return grouping, groups[np.argsort(places)]

    def among(self, codes: Array, keep: Array | None) -> tuple[Grouping, Array]:
        """Only the groups of the rows in `keep`, or of all; and the rows' `codes` in it, or MISSING."""
        occurs = np.zeros(len(self), bool)
        occurs[codes if keep is None else codes[keep]] = True
        if not self.pairs and occurs.all():
            return self, codes
        grouping, groups = self.only(np.flatnonzero(occurs))
        renumbered = np.full(len(self) + 1, MISSING)  # The last is for rows that are missing already.
        renumbered[groups] = np.arange(len(groups))
        return replace(grouping, text=self.text), renumbered[codes]

    def piled(self) -> Pile[Grouping]:
        """The groups of chunks add up."""
        return Pile.of(self, len(self), _united)


def _distinct(codes: Array, levels: "pd.Index[Any]") -> "tuple[Array, pd.Index[Any]]":
    """The same values, as codes for only the levels that occur."""
    used, places = np.unique(codes, return_inverse=True)
    return places, levels[used]


def _united(parts: Sequence[Grouping]) -> tuple[Grouping, int]:
    parts = [part for part in parts if len(part)] or parts[:1]
    positions, values = [part.level_codes() for part in parts], []
    for i in range(len(parts[0].levels)):
        first, *rest = (part.levels[i][own[i]] for part, own in zip(parts, positions, strict=True))
        values.append(Factor(*first.append(rest).factorize(), text=all(part.text[i] for part in parts)))
    united = Grouping.of(values)[0]
    return united, len(united)
