"""Least squares on the dummies of some factors, from their tables of weights and never from the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import scipy

from linfit._caching import cached_property
from linfit._linalg.arrays import Array, Matrix, nonzero
from linfit._linalg.schur import FEW_LEVELS, Schur

# Up to this many levels beside the largest factor's, leverages can be found.
DENSE_LEVELS = 2000
# Random vectors of the null space come this many at a time, up to a limit.
_PROBES, _MOST_PROBES = 16, 1024


@dataclass(frozen=True, eq=False)
class Absorber:
    weights: Sequence[Array]  # Of each factor's levels. Some may be zero.
    tables: Mapping[tuple[int, int], Matrix]  # The weights in each pair of levels, for the factors i < j.

    def table(self, i: int, j: int) -> Matrix:
        return _table_among(self.tables, range(len(self.weights)), i, j)

    @cached_property
    def sizes(self) -> list[int]:
        return [int(np.count_nonzero(weights)) for weights in self.weights]

    def of_factors(self, factors: Sequence[int]) -> "Absorber":
        pairs = combinations(enumerate(factors), 2)
        return Absorber([self.weights[f] for f in factors], {(i, j): self.table(f, g) for (i, f), (j, g) in pairs})

    @cached_property
    def needed(self) -> list[int]:
        """The factors, largest first, without those that another makes redundant, as town does region."""
        found: list[int] = []
        for f in sorted(range(len(self.weights)), key=lambda f: -self.sizes[f]):
            if not any(_entries(self.table(finer, f)) == self.sizes[finer] for finer in found):
                found.append(f)
        return found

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
        return self._schur.root(self._nullity_of_two if len(self.needed) == 2 else None)

    def effects(self, sums: Sequence[Array], lengths: Array) -> list[Array]:
        """For each factor, (vectors, levels) effects, from the vectors' weighted sums by level and their lengths."""
        first, *others = self.needed
        effects = [np.zeros(part.shape) if f not in self.needed else part for f, part in enumerate(sums)]
        schur = self._schur
        effects[first] = sums[first] * schur.reciprocals
        if others:
            means = np.ascontiguousarray(effects[first].T)
            right = np.concatenate(
                [sums[f].T - table.T @ means for f, table in zip(others, schur.crossed, strict=True)]
            )
            found = schur.solve(right, lengths, self._root if schur.size <= FEW_LEVELS else None)
            effects[first] -= schur.across(found).T * schur.reciprocals
            for f, part in zip(others, schur.parts, strict=True):
                effects[f] = np.ascontiguousarray(found[part].T)
        return effects

    def null_vectors(self, count: int, seed: int = 0) -> list[Array]:
        """Random effects, (count, levels) for each factor, that add up to zero in every row."""
        rng = np.random.default_rng(seed)
        random = [rng.standard_normal((count, len(weights))) for weights in self.weights]
        sums = [own * weights for own, weights in zip(random, self.weights, strict=True)]
        for f, g in self.tables:
            sums[f] += (self.tables[f, g] @ random[g].T).T
            sums[g] += (self.tables[f, g].T @ random[f].T).T
        lengths = np.full(count, np.sqrt(self.weights[0].sum()))
        return [own - fitted for own, fitted in zip(random, self.effects(sums, lengths), strict=True)]

    def components(self, f: int, g: int) -> tuple[Array, Array]:
        """The connected component of each level of two factors, where a row joins its two levels."""
        table = scipy.sparse.csr_array(self.table(f, g) > 0)
        size = sum(table.shape)
        starts = np.append(table.indptr, np.full(table.shape[1], table.nnz))
        graph = scipy.sparse.csr_array((table.data, table.indices + table.shape[0], starts), shape=(size, size))
        labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        return labels[: table.shape[0]], labels[table.shape[0] :]

    @cached_property
    def _nullity_of_two(self) -> int:
        """For the two largest factors: their components, and the second's levels that have no weight."""
        if (block := self._schur.first_block()) is not None:  # Two levels are joined just where S is not zero.
            return int(scipy.sparse.csgraph.connected_components(block, directed=False)[0])
        return len(np.unique(self.components(*self.needed[:2])[1]))

    @cached_property
    def rank(self) -> tuple[int, bool]:
        """The rank of the dummies, and whether it is exact. If it is not, it is too high, which is conservative."""
        first, *others = self.needed
        if not others:
            return self.sizes[first], True
        if self._schur.size <= FEW_LEVELS:
            return self.sizes[first] + self._root.shape[1], True
        rank = self.sizes[first] + len(self.weights[others[0]]) - self._nullity_of_two
        if len(others) == 1:
            return rank, True
        lost, exact = self._further_nullity()
        return rank + sum(self.sizes[f] - 1 for f in others[1:]) - lost, exact

    def _further_nullity(self) -> tuple[int, bool]:
        """How many dependencies involve the third and later factors, beyond each one's constant.

        That is the rank of their part of some random null vectors, once there are more vectors than that rank.
        """
        core = self if len(self.needed) == len(self.weights) else self.of_factors(self.needed)
        further = core.needed[2:]
        levels = sum(core.sizes[f] for f in further)
        found: list[Array] = []
        for seed in range(_MOST_PROBES // _PROBES if levels <= _MOST_PROBES else 4):
            vectors = core.null_vectors(_PROBES if seed else 1, seed)
            parts = [vectors[f][:, core.weights[f] > 0] for f in further]
            found.append(np.hstack([part - part.mean(axis=1, keepdims=True) for part in parts]))
            stack = np.concatenate(found)
            if (lost := int(np.linalg.matrix_rank(stack, 1e-4))) < len(stack):
                return lost, True
        return lost, False

    @property
    def has_basis(self) -> bool:
        """Whether `basis_tables` is small enough to make."""
        return self._schur.size <= DENSE_LEVELS and self._schur.size * len(self._schur.reciprocals) <= 1 << 26

    @cached_property
    def basis_tables(self) -> list[Array]:
        """Beside the largest factor's indicators, an orthonormal basis: the sum of a row from each factor's table."""
        schur = self._schur
        if not schur.size:
            return [np.empty((len(schur.reciprocals), 0))]
        return [schur.across(self._root) * -schur.reciprocals[:, None], *(self._root[part] for part in schur.parts)]


def _entries(table: Matrix) -> int:
    return int(np.count_nonzero(table if isinstance(table, np.ndarray) else table.data))


def _table_among(tables: Mapping[tuple[int, int], Matrix], factors: Sequence[int], i: int, j: int) -> Matrix:
    f, g = factors[i], factors[j]
    return tables[f, g] if f < g else tables[g, f].T
