"""Least squares on the dummies of some factors, from their tables of weights and never from the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, nonzero
from linfit._linalg.dependencies import Dependencies, Link, find_dependencies
from linfit._linalg.routes import Routes, Solved
from linfit._linalg.schur import FEW_LEVELS, Schur

# Up to this many levels beside the largest factor's, leverages can be found.
DENSE_LEVELS = 2000
# If the third and later factors have up to this many levels, all their dependencies are sought. Otherwise a few are.
_SEARCHED_LEVELS, _FEW_DEPENDENCIES = 1024, 64
# So many are sought before all pairs' connected components are.
_AT_FIRST = 2
# The most numbers that a basis may hold.
_MOST_VALUES = 1 << 26
# A solve is accurate beside the heaviest rows. Rows that are this much lighter keep only half of its digits.
_UNEVEN = 1e6

Tables = Mapping[tuple[int, int], Matrix]


@dataclass(frozen=True, eq=False)
class Absorber:
    weights: Sequence[Array]  # Of each factor's levels. Some may be zero.
    tables: Tables  # The weights in each pair of levels, for the factors i < j.
    # Likewise the number of rows that have weight, if there are weights and three or more factors. The rank is found
    # from these, since a light row is lost in the rounding of heavy ones. For two, it is enough which pairs occur.
    counts: Tables | None = None

    def table(self, i: int, j: int) -> Matrix:
        return _table_among(self.tables, range(len(self.weights)), i, j)

    @cached_property
    def sizes(self) -> list[int]:
        return [int(np.count_nonzero(weights)) for weights in self.weights]

    def of_factors(self, factors: Sequence[int]) -> Absorber:
        def among(tables: Tables) -> Tables:
            return {pair: _table_among(tables, factors, *pair) for pair in combinations(range(len(factors)), 2)}

        counts = among(self.counts) if self.counts and len(factors) > 2 else None
        return Absorber([self.weights[f] for f in factors], among(self.tables), counts)

    @cached_property
    def needed(self) -> list[int]:
        """The factors, largest first, without those that another makes redundant, as town does region."""
        found: list[int] = []
        for f in sorted(range(len(self.weights)), key=lambda f: -self.sizes[f]):
            if not any(self._nests(finer, f) for finer in found):
                found.append(f)
        return found

    def _nests(self, finer: int, f: int) -> bool:
        return int(np.count_nonzero(_values(self.table(finer, f)))) == self.sizes[finer]

    @cached_property
    def _schur(self) -> Schur:
        first, *others = self.needed
        crossed = [self.table(first, f) for f in others]
        return Schur(
            (self.weights[first] > 0) / nonzero(self.weights[first]),
            [table if isinstance(table, np.ndarray) else table.tocsr() for table in crossed],
            [self.weights[f] for f in others],
            partial(_table_among, self.tables, others),
        )

    @cached_property
    def _root(self) -> Array:
        if len(self.needed) == 2:
            return self._schur.root(self._nullity_of_two)
        return self._schur.root(None if self._unweighted is None else self._unweighted._schur.nullity)

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._schur, self._root if self._schur.size <= FEW_LEVELS else None)

    def effects(self, sums: Sequence[Array], lengths: Array) -> list[Array]:
        """For each factor, (vectors, levels) effects, from the vectors' weighted sums by level and their lengths."""
        return self._effects(sums, lambda right: self._routes.solve(right, lengths))

    def corrections(self, sums: Sequence[Array], lengths: Array) -> list[Array]:
        """Likewise, but roughly, for vectors that are residuals already."""
        return self._effects(sums, lambda right: self._routes.correct(right, lengths))

    @property
    def is_uneven(self) -> bool:
        """Whether `effects` may need `corrections`."""
        entries = (_values(self.table(f, g)) for f, g in combinations(self.needed, 2))
        return any(own.max() > _UNEVEN * own[own > 0].min() for own in entries)

    def _effects(self, sums: Sequence[Array], solve: Callable[[Array], Solved]) -> list[Array]:
        first, *others = self.needed
        effects = [np.zeros(part.shape) if f not in self.needed else part for f, part in enumerate(sums)]
        schur = self._schur
        effects[first] = sums[first] * schur.reciprocals
        if others:
            means = np.ascontiguousarray(effects[first].T)
            right = np.concatenate(
                [sums[f].T - table.T @ means for f, table in zip(others, schur.crossed, strict=True)]
            )
            found = solve(right).solution
            effects[first] -= schur.across(found).T * schur.reciprocals
            for f, part in zip(others, schur.parts, strict=True):
                effects[f] = np.ascontiguousarray(found[part].T)
        return effects

    def components(self, f: int, g: int) -> tuple[Array, Array]:
        """The connected component of each level of two factors, where a row joins its two levels."""
        table = scipy.sparse.csr_array(self.table(f, g) > 0)
        size = sum(table.shape)
        starts = np.append(table.indptr, np.full(table.shape[1], table.nnz))
        graph = scipy.sparse.csr_array((table.data, table.indices + table.shape[0], starts), shape=(size, size))
        labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        return labels[: table.shape[0]], labels[table.shape[0] :]

    @cached_property
    def _unweighted(self) -> Absorber | None:
        """The same with every positive weight 1, if the rank needs that."""
        if self.counts is None or len(self.needed) < 3:
            return None
        later = [self.counts[0, f].sum(axis=0) for f in range(1, len(self.weights))]
        return Absorber([self.counts[0, 1].sum(axis=1), *later], self.counts)

    @cached_property
    def _second_components(self) -> Array:
        """The second largest factor's, with the largest, numbered from 0. A level without weight is alone in one."""
        if (block := self._schur.first_block()) is not None:  # Two levels are joined just where S is not zero.
            return np.asarray(scipy.sparse.csgraph.connected_components(block, directed=False)[1])
        return np.asarray(np.unique(self.components(*self.needed[:2])[1], return_inverse=True)[1])

    @property
    def _nullity_of_two(self) -> int:
        return int(self._second_components.max()) + 1

    def _finest_link(self, f: int) -> Link:
        """With whichever larger factor splits it into the most components."""
        links = []
        for position, larger in enumerate(self.needed[: self.needed.index(f)]):
            theirs, own = self.components(larger, f)
            links.append(Link(own, position - 1, theirs) if position else Link(own))
        return max(links, key=lambda link: len(np.unique(link.own)))

    @cached_property
    def _first_dependencies(self) -> Dependencies:
        """All of them, or a few random ones. Those are enough to show a combination of levels that any one breaks."""
        second, later = Link(self._second_components), self.needed[2:]
        # Components are slow to find, and a later factor is mostly all in one. The weights (5, 0, 2) give (0, 1, 0).
        whole = [Link(np.where(self.weights[f] > 0, 0, np.cumsum(self.weights[f] == 0))) for f in later]
        return find_dependencies(self._routes, [second, *whole], _AT_FIRST)

    @cached_property
    def _dependencies(self) -> Dependencies:
        if self._first_dependencies.complete:
            return self._first_dependencies
        second, later = Link(self._second_components), self.needed[2:]
        levels = sum(self.sizes[f] for f in later)
        most = max(
            min(levels if levels <= _SEARCHED_LEVELS else 0, _MOST_VALUES // self._schur.size), _FEW_DEPENDENCIES
        )
        return find_dependencies(self._routes, [second, *map(self._finest_link, later)], most)

    @cached_property
    def rank(self) -> tuple[int, bool]:
        """The rank of the dummies, and whether it is exact. If it is not, it is too high, which is conservative."""
        if self._unweighted is not None:
            return self._unweighted.rank
        first, *others = self.needed
        if not others:
            return self.sizes[first], True
        if self._schur.size <= FEW_LEVELS:
            return self.sizes[first] + self._root.shape[1], True
        evident, further, complete = self._dependencies
        return self.sizes[first] + self._schur.size - evident.shape[1] - further.shape[1], complete

    def null_vectors(self, count: int) -> list[Array]:
        """Random effects of about 1, (levels, count) for each factor, whose sum is zero in each row with weight."""
        if self._unweighted is not None:
            return self._unweighted.null_vectors(count)
        rng, schur = np.random.default_rng(0), self._schur
        first, *others = self.needed
        vectors = [rng.standard_normal((len(weights), count)) for weights in self.weights]
        vectors[first][self.weights[first] > 0] = 0
        if others:
            evident, further, _ = self._first_dependencies
            mixed = further / np.abs(further).max(axis=0) @ rng.standard_normal((further.shape[1], count))
            mixed += evident @ rng.standard_normal((evident.shape[1], count))
            vectors[first] -= schur.across(mixed) * schur.reciprocals[:, None]
            for f, part in zip(others, schur.parts, strict=True):
                vectors[f] = mixed[part]
        for f in range(len(vectors)):
            if f not in self.needed:
                finer = next(finer for finer in self.needed if self._nests(finer, f))
                vectors[finer] -= self.table(finer, f) @ vectors[f] / nonzero(self.weights[finer])[:, None]
        return vectors

    @property
    def has_basis(self) -> bool:
        """Whether `basis_tables` is small enough to make."""
        return self._schur.size <= DENSE_LEVELS and self._schur.size * len(self._schur.reciprocals) <= _MOST_VALUES

    @cached_property
    def basis_tables(self) -> list[Array]:
        """Beside the largest factor's indicators, an orthonormal basis: the sum of a row from each factor's table."""
        schur = self._schur
        if not schur.size:
            return [np.empty((len(schur.reciprocals), 0))]
        return [schur.across(self._root) * -schur.reciprocals[:, None], *(self._root[part] for part in schur.parts)]


def _values(table: Matrix) -> Array:
    return np.asarray(table if isinstance(table, np.ndarray) else table.data)


def _table_among(tables: Tables, factors: Sequence[int], i: int, j: int) -> Matrix:
    f, g = factors[i], factors[j]
    return tables[f, g] if f < g else tables[g, f].T
