"""Which levels of a factor occur, and in what order."""

import heapq
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from linfit._data.values import Factor, LostOrder
from linfit._errors import DataError, listed
from linfit._linalg.arrays import Array

MAX_COLUMNS = 20_000
_STRIDE = 1 << 15
# Letters that Unicode does not take apart into a base and an accent.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})


@dataclass(frozen=True)
class Levels:
    """The levels seen in some rows. Adding those of other rows gives those of all."""

    values: dict[str, Any]  # By key.
    orders: tuple[tuple[str, ...], ...]  # The orders that Categoricals have declared.
    meant: bool = False  # Whether someone chose the order. That of an Arrow dictionary may be only how they were met.

    @classmethod
    def fixed(cls, values: dict[str, Any], meant: bool | None) -> Levels:
        """In the order given. If it is not known whether that was meant, it was unless it is the sorted one."""
        unsorted = meant is None and cls(values, ()).in_order() != tuple(values)
        return cls(values, (tuple(values),), meant or unsorted)

    @classmethod
    def of(cls, factor: Factor, name: str, keep: Array | None = None, unused: bool = False) -> Levels:
        if isinstance(factor, LostOrder):
            factor.check_order(name)
        count = len(factor.levels)
        # As in R, a logical variable always has both levels.
        seen, used = (
            np.zeros(count + 1, bool),
            list(range(count if factor.logical or (unused and not factor.sort and not factor.drop_unused) else 0)),
        )
        for start in range(0, 0 if used else len(factor.codes), _STRIDE):
            codes = factor.codes[start : start + _STRIDE]
            seen[codes if keep is None else codes[keep[start : start + _STRIDE]]] = True
            used = seen[:count].nonzero()[0].tolist()
            if len(used) > MAX_COLUMNS:
                raise DataError(
                    f"{name!r} has more than {MAX_COLUMNS:,} levels, the limit on a model's columns. Its values start "
                    f"{listed(factor.levels[used[:4]])}. Is it numbers that were read as text? If it is an identifier, "
                    f"absorb it, as in 'y ~ x | {name}'."
                )
            if len(used) == count:
                break
        keys, values = factor.keys, factor.level_values
        found = dict(zip(keys, values, strict=True)) if len(used) == count else {keys[i]: values[i] for i in used}
        return cls(found, () if factor.sort else (tuple(keys),), factor.has_declared_order)

    def __add__(self, other: Levels) -> Levels:
        orders = tuple(dict.fromkeys(self.orders + other.orders))
        return Levels(self.values | other.values, orders, self.meant or other.meant)

    def in_order(self) -> tuple[str, ...]:
        """The keys."""
        if len(self.orders) == 1:
            if self.orders[0] == tuple(self.values):
                return self.orders[0]
            declared = tuple(dict.fromkeys(name for name in self.orders[0] if name in self.values))
            if len(declared) == len(self.values):
                return declared
        key = self.values.__getitem__ if set(map(type, self.values.values())) <= {int, float} else None
        natural = sorted(self.values, key=key or (lambda name: _natural_key(self.values[name])))
        return _agreed_order(natural, self.orders) if self.orders else tuple(natural)


def _natural_key(value: Any) -> tuple[Any, ...]:
    """Text sorts alphabetically, ignoring case and accents, and then with lower case first."""
    if not isinstance(value, str):
        return 0, value
    plain = value.strip().casefold()
    if not plain.isascii():
        letters = unicodedata.normalize("NFKD", plain)
        plain = "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(_STROKED)
    return 1, plain, value.casefold(), value.swapcase()


def _agreed_order(natural: list[str], orders: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """An order that agrees with every declared one, and is otherwise natural. If they conflict, the natural one."""
    position = {name: i for i, name in enumerate(natural)}
    followers: dict[int, list[int]] = defaultdict(list)
    for order in orders:
        for first, second in pairwise(position[name] for name in order if name in position):
            followers[first].append(second)
    waiting = Counter(second for later in followers.values() for second in later)
    ready, agreed = [i for i in range(len(natural)) if not waiting[i]], []
    while ready:
        agreed.append(heapq.heappop(ready))
        for follower in followers[agreed[-1]]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    return tuple(natural[i] for i in agreed) if len(agreed) == len(natural) else tuple(natural)


def recoding(own: Sequence[str], levels: Sequence[str]) -> Array:
    """The position in `levels` of each of a factor's own levels, or -1; and a last -1, for missing rows."""
    position = {name: i for i, name in enumerate(levels)}
    return np.array([position.get(name, -1) for name in own] + [-1], np.intp)


def check_seen(factor: Factor, table: Array, name: str, levels: Sequence[str], keep: Array | None = None) -> None:
    """Refuse rows whose level has no place in the recoding `table`."""
    if (table[:-1] < 0).any():
        known = set(levels)
        if unseen := [level for level in Levels.of(factor, name, keep).values if level not in known]:
            raise DataError(
                f"{name!r} has {listed(unseen)}, which the fit never saw. "
                f"Its levels are {listed(levels)}. With unseen='nan', predict makes such rows NaN."
            )
