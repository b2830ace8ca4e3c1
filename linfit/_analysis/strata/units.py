"""The rows of an experiment, grouped by any of its factors: blocks, plots, subjects, or a subject's cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit._analysis.strata.error_terms import UnitTerm
from linfit._data.values import Factor, Numbers, Value, as_factor
from linfit._design.coded_rows import CodedRows
from linfit._errors import DataError
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array
from linfit._variables.grouping import Grouping

# Values that differ by less than this share of their range are the same but for rounding.
_SAME = 1e-12


@dataclass(frozen=True, eq=False)
class Partition:
    """Row i is in the group `codes[i]`, and group g has `sizes[g]` rows. No group is empty."""

    codes: Array
    sizes: Array

    @classmethod
    def of(cls, codes: Array) -> Partition:
        sizes = np.bincount(codes)
        return cls(codes, sizes) if sizes.all() else cls(((sizes > 0).cumsum() - 1).take(codes), sizes[sizes > 0])

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def is_even(self) -> bool:
        return bool(self.sizes.min() == self.sizes.max())

    @property
    def row_sizes(self) -> Array | int:
        """The size of each row's group."""
        return int(self.sizes[0]) if self.is_even else self.sizes.take(self.codes)

    def first_row(self, group: int) -> int:
        return int((self.codes == group).argmax())

    def means(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.codes, values, len(self)) / self.sizes)

    def sums(self, columns: Array) -> Array:
        """The groups' totals of each row of `columns`."""
        return np.reshape([np.bincount(self.codes, column, len(self)) for column in columns], (-1, len(self)))

    def one_each(self, values: Array) -> Array:
        """For each group, the value of one of its rows."""
        found = np.empty((len(self), *values.shape[1:]), values.dtype)
        found[self.codes] = values
        return found

    def divides(self, values: Array) -> bool:
        """Whether the values differ within some group."""
        differences = np.abs(values - self.one_each(values).take(self.codes, axis=0))
        return bool((differences.max(axis=0) > _SAME * np.ptp(values, axis=0)).any())


class Units:
    """The variables inside Error() and the factors outside it, by key, on the rows that are used."""

    def __init__(self, rows: CodedRows, errors: dict[str, Node]) -> None:
        design, frame = rows.design, rows.frame
        factors = [(v.node, value) for v, value in zip(design.variables, rows.values, strict=True) if v.levels]
        self.nodes = errors | {node.key: node for node, _ in factors}
        values = {node.key: value for node, value in factors}
        values |= {key: frame.value(node) for key, node in errors.items() if key not in values}
        kept = None if frame.keep is None else np.flatnonzero(frame.keep)
        self._values: dict[str, Value] = {key: v if kept is None else v.take(kept) for key, v in values.items()}
        self._treatments, self._kept = rows.values, kept
        self._partitions = {UnitTerm(): Partition.of(np.zeros(rows.size, np.intp))}
        self.size = rows.size
        for key, node in errors.items():
            if isinstance(value := values[key], Numbers) and value.values.ndim > 1:
                raise DataError(f"{node.label!r} has several columns, so it cannot group the rows inside Error()")
            if isinstance(value, Factor) and value.text:
                Grouping.of([value])[0].check_tidy([node])

    def ordered(self, term: Iterable[str]) -> list[str]:
        wanted = set(term)
        return [key for key in self.nodes if key in wanted]

    def by(self, term: Iterable[str]) -> Partition:
        """The rows, grouped by the combinations of these variables."""
        term = UnitTerm(term)
        if term not in self._partitions:
            *others, last = self.ordered(term)
            parts = [Numbers(self.by(part).codes) for part in (others, [last])] if others else [self._values[last]]
            self._partitions[term] = Partition.of(Grouping.of(parts)[1])
        return self._partitions[term]

    def encloses(self, outer: UnitTerm, inner: UnitTerm) -> bool:
        """Whether each unit of `inner` lies within one of `outer`."""
        return outer <= inner or not self.by(inner).divides(self.by(outer).codes)

    def treatment(self, variable: int) -> Array:
        """The numbers or the levels' codes of one of the design's variables."""
        value = self._treatments[variable]
        values = value.codes if isinstance(value, Factor) else value.values.T
        return np.asarray(values if self._kept is None else values[self._kept], float)

    def label(self, term: Iterable[str]) -> str:
        return ":".join(self.nodes[key].label for key in self.ordered(term))

    def name(self, term: Iterable[str], row: int) -> str:
        """A row's group in words, such as "block = 2, variety = Victory"."""

        def level(key: str) -> str:
            one = as_factor(self._values[key].take(np.array([row])))
            return one.labels[int(one.codes[0])]

        return ", ".join(f"{self.nodes[key].label} = {level(key)}" for key in self.ordered(term))
