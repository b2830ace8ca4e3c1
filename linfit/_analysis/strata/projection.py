"""Splitting columns among the error strata, in time linear in the rows.

A stratum is what its term's indicators span beyond those of the earlier terms. The indicators are never written out.
Each step takes its stratum's part out of what the earlier steps left, and what the last one leaves is `Within`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.strata.error_terms import UnitTerm
from linfit._analysis.strata.units import Partition, Units
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, Matrix

# A dense system is solved for each set of units that crossing ties together.
_MOST_TIED = 5_000
# The eigenvalues of such a system are at most a few, so one under this is zero.
_ZERO = 1e-11


@dataclass(frozen=True, eq=False)
class ByMeans:
    """The step of a term that contains the earlier ones, or crosses them evenly: its groups' means."""

    groups: Partition

    def take_from(self, columns: Array) -> Array:
        """Subtract the part from each row of `columns`, and return rows with the cross-products of those parts."""
        parts = np.empty((len(columns), len(self.groups)))
        for column, part in zip(columns, parts, strict=True):
            part[:] = self.groups.means(column)
            column -= part.take(self.groups.codes)
        parts *= np.sqrt(self.groups.sizes)
        return parts


class Tied(NamedTuple):
    """Sets of equally many units. Each has a symmetric system of its own, whose pseudo-inverse is root · root'."""

    members: Array  # (sets, size)
    roots: Array  # (sets, size, size)


class Crossed:
    """The step of a term that crosses earlier ones unevenly: least squares on the indicators of them all.

    The term with most groups is eliminated by its means. With Z the others' indicators, and M taking deviations from
    those means, their effects solve Z'MZ·u = Z'M·y. That system falls apart wherever the rows do: for
    Error(subject/(a*b)) it has a small block for each subject.
    """

    def __init__(self, partitions: Sequence[Partition], label: str) -> None:
        largest, *others = sorted(partitions, key=len, reverse=True)
        self.first = ByMeans(largest)
        self.others: Matrix = scipy.sparse.hstack([indicators(groups) for groups in others], format="csr")
        self.shared: Matrix = indicators(largest).T @ self.others
        self.tied = _inverted(self.others.T @ self.others - self.shared.T @ self.shared, label)
        self.rank = len(largest) + sum(int(tied.roots.any(axis=1).sum()) for tied in self.tied)

    def take_from(self, columns: Array) -> Array:
        parts = columns.copy()
        self.first.take_from(columns)
        effects = self.others.T @ columns.T
        for members, roots in self.tied:
            effects[members] = roots @ (roots.transpose(0, 2, 1) @ effects[members])
        columns -= (self.others @ effects).T
        self.first.take_from(columns)
        parts -= columns
        return parts


def indicators(groups: Partition) -> Matrix:
    """Each of length one."""
    count = len(groups.codes)
    entries = (groups.sizes**-0.5).take(groups.codes), groups.codes, np.arange(count + 1)
    return scipy.sparse.csr_array(entries, shape=(count, len(groups)))


def _inverted(system: Matrix, label: str) -> list[Tied]:
    """The diagonal blocks of a sparse symmetric matrix, inverted together wherever they have the same size."""
    sets = scipy.sparse.csgraph.connected_components(system, directed=False)[1]
    order = np.argsort(sets, kind="stable")
    sizes = np.bincount(sets).take(sets[order])
    if sizes.max() > _MOST_TIED:
        raise LinfitError(
            f"the error term {label!r} crosses the others unevenly, which ties {sizes.max():,} units together. The "
            f"limit is {_MOST_TIED:,}. Nest the terms, or keep only the rows of a complete layout."
        )
    found = []
    for size in np.unique(sizes).tolist():
        members = order[sizes == size]
        entries = system.tocsr()[members][:, members].tocoo()
        # With sets of 3, the entry in row 7 and column 8 is that in row 1 and column 2 of set 2.
        blocks = np.zeros((len(members) // size, size, size))
        blocks[entries.row // size, entries.row % size, entries.col % size] = entries.data
        values, vectors = np.linalg.eigh(blocks)
        scales = np.where(values > _ZERO, np.maximum(values, _ZERO) ** -0.5, 0.0)
        found.append(Tied(members.reshape(-1, size), vectors * scales[:, None, :]))
    return found


class Sweep(NamedTuple):
    """The step that takes one stratum out."""

    term: UnitTerm
    df: int
    projection: ByMeans | Crossed


def plan_steps(units: Units, terms: Sequence[UnitTerm]) -> list[Sweep]:
    """A step for each term. Its df is zero if the earlier ones leave it nothing."""
    steps, rank = [], 0
    for count, term in enumerate(terms, 1):
        highest = [own for own in terms[:count] if not any(own < other for other in terms[:count])]
        projection: ByMeans | Crossed = ByMeans(units.by(term))
        reached = _even_rank(units, highest) if highest == [term] else _even_rank(units, terms[:count])
        if reached is None:
            projection = Crossed([units.by(own) for own in highest], units.label(term))
            reached = projection.rank
        steps.append(Sweep(term, reached - rank, projection))
        rank = reached
    return steps


def _even_rank(units: Units, terms: Sequence[UnitTerm]) -> int | None:
    """The rank of all the terms' indicators, or None unless each two cross evenly within the variables they share.

    Each term then has a part of its own, orthogonal to the others. With 4 subjects, 2 levels of a and 3 of b, the
    constant has 1 dimension, s has 4 - 1, s:a has 8 - 4, and s:b has 12 - 4.
    """
    family = set(terms)
    while shared := {first & second for first, second in combinations(family, 2)} - family:
        family |= shared
    if not all(cross_evenly(units, *pair) for pair in combinations(family, 2)):
        return None
    own: dict[UnitTerm, int] = {}
    for term in sorted(family, key=len):
        own[term] = len(units.by(term)) - sum(df for other, df in own.items() if other < term)
    return sum(own.values())


def cross_evenly(units: Units, first: UnitTerm, second: UnitTerm) -> bool:
    """Whether the count in each cell is its row's total times its column's, over the total of their table."""
    if first <= second or second <= first:
        return True
    cell, table, row, column = (units.by(term).row_sizes for term in (first | second, first & second, first, second))
    return bool(np.all(cell * table == row * column))
