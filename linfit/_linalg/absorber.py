"""Least squares on the dummies of some factors, from their tables of weights and never from the rows.

The largest factor is eliminated by its means. With d its levels' weights, C its table against all the other levels, and
T those levels' own tables, the others' effects solve S·x = b, where S = T - C'·diag(1/d)·C. Conjugate gradients do
that, preconditioned by S's inverse if it is small, and otherwise by its diagonal or, if that stalls, its sparse LU.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import scipy

from linfit._caching import cached_property
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, Matrix, as_dense, nonzero
from linfit._linalg.gradients import PATIENCE, TRIAL, Gradients

# Up to this many other levels, S is inverted at once; up to DENSE_LEVELS, it can be if leverages need it.
_FEW_LEVELS, DENSE_LEVELS = 200, 2000
# The residual that ends an iteration, relative to the column's length.
_TOLERANCE = 1e-12
MOST_ITERATIONS = 10_000
# The most products that forming S may take for its LU.
_MOST_PRODUCTS = 50_000_000
# Random vectors of the null space come this many at a time, up to a limit.
_PROBES, _MOST_PROBES = 16, 1024


@dataclass(frozen=True, eq=False)
class Absorber:
    weights: Sequence[Array]  # Of each factor's levels. Some may be zero.
    tables: Mapping[tuple[int, int], Matrix]  # The weights in each pair of levels, for the factors i < j.

    def table(self, i: int, j: int) -> Matrix:
        return self.tables[i, j] if i < j else self.tables[j, i].T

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
    def _edges(self) -> list[int]:
        """Where each of the other factors starts among the rows of S."""
        return [0, *np.cumsum([len(self.weights[f]) for f in self.needed[1:]]).tolist()]

    @cached_property
    def _other_weights(self) -> Array:
        return np.concatenate([np.empty(0), *(self.weights[f] for f in self.needed[1:])])

    @cached_property
    def _reciprocals(self) -> Array:
        weights = self.weights[self.needed[0]]
        return np.asarray((weights > 0) / nonzero(weights))

    @cached_property
    def _crossed(self) -> Matrix:
        """C."""
        parts = [self.table(self.needed[0], f) for f in self.needed[1:]]
        if all(isinstance(part, np.ndarray) for part in parts):
            return np.hstack(parts) if len(parts) > 1 else parts[0]
        parts = [scipy.sparse.csr_array(part) for part in parts]
        return scipy.sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0]

    @cached_property
    def _own(self) -> Matrix:
        """T."""
        others = self.needed[1:]
        rows: list[list[Matrix]] = [
            [
                scipy.sparse.diags_array(self.weights[f]) if f == g else scipy.sparse.coo_array(self.table(f, g))
                for g in others
            ]
            for f in others
        ]
        return scipy.sparse.block_array(rows, format="csr")

    @cached_property
    def _products(self) -> float:
        """How many products forming S takes."""
        crossed = self._crossed
        return 0.0 if isinstance(crossed, np.ndarray) else float((np.diff(crossed.indptr).astype(float) ** 2).sum())

    @cached_property
    def _schur(self) -> Matrix:
        """S."""
        crossed = self._crossed
        if isinstance(crossed, np.ndarray):
            return scipy.sparse.csr_array(self._own.toarray() - crossed.T @ (crossed * self._reciprocals[:, None]))
        return (self._own - crossed.T.tocsr() @ (scipy.sparse.diags_array(self._reciprocals) @ crossed)).tocsr()

    @cached_property
    def _is_explicit(self) -> bool:
        """Whether S is worth forming: it is small, or few of the largest factor's levels meet several others."""
        return (
            self._edges[-1] <= _FEW_LEVELS
            or isinstance(self._crossed, np.ndarray)
            or self._products <= 4 * self._crossed.nnz
        )

    def _times(self, vectors: Array) -> Array:
        if self._is_explicit:
            return np.asarray(self._schur @ vectors)
        means = self._crossed @ vectors
        means *= self._reciprocals[:, None]
        return np.asarray(self._own @ vectors - self._crossed.T @ means)

    @cached_property
    def _root(self) -> Array:
        """R, with R·R' a generalized inverse of S."""
        scales = np.sqrt(nonzero(self._other_weights))
        values, vectors = np.linalg.eigh(self._schur.toarray() / np.outer(scales, scales))
        count = len(values) - (self._nullity_of_two if len(self.needed) == 2 else np.count_nonzero(values < 1e-11))
        return np.asarray(
            (vectors / scales[:, None])[:, len(values) - count :] / np.sqrt(np.abs(values[len(values) - count :]))
        )

    @cached_property
    def _diagonal(self) -> Array:
        """The reciprocal of S's diagonal, or 0 for a level that meets no other."""
        crossed = self._crossed
        diagonal = (
            self._schur.diagonal() if self._is_explicit else self._other_weights - self._reciprocals @ crossed.power(2)
        )
        return np.asarray((diagonal > 1e-13 * self._other_weights) / nonzero(diagonal))

    def _solve(self, right: Array, lengths: Array) -> Array:
        """S⁻·right, until each column's residual is negligible beside its `lengths`."""
        iteration = Gradients(self._times, right, self._other_weights, _TOLERANCE * lengths)

        def jacobi(vectors: Array) -> Array:
            return np.asarray(self._diagonal[:, None] * vectors)

        if self._edges[-1] <= _FEW_LEVELS:
            done = iteration.run(lambda vectors: self._root @ (self._root.T @ vectors), TRIAL)
        else:
            done = iteration.run(jacobi, MOST_ITERATIONS, impatient=self._products <= _MOST_PRODUCTS)
            if not done and self._products <= _MOST_PRODUCTS:
                ridged = self._schur + scipy.sparse.diags_array(1e-11 * nonzero(self._other_weights))
                options = {"SymmetricMode": True}
                factors = scipy.sparse.linalg.splu(
                    ridged.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options
                )
                done = iteration.run(factors.solve, PATIENCE)
        if not done:
            raise LinfitError(
                "the effects of the absorbed factors did not converge, so there is no fit. Their levels are too "
                "weakly connected, or the weights too uneven. Absorb fewer."
            )
        return iteration.solution

    def effects(self, sums: Sequence[Array], lengths: Array) -> list[Array]:
        """For each factor, (vectors, levels) effects, from the vectors' weighted sums by level and their lengths."""
        first, *others = self.needed
        effects = [np.zeros(part.shape) if f not in self.needed else part for f, part in enumerate(sums)]
        effects[first] = sums[first] * self._reciprocals
        if others:
            right = np.concatenate([sums[f].T for f in others]) - self._crossed.T @ effects[first].T
            found = self._solve(right, lengths)
            effects[first] -= (self._crossed @ found).T * self._reciprocals
            for f, (start, stop) in zip(others, pairwise(self._edges), strict=True):
                effects[f] = np.ascontiguousarray(found[start:stop].T)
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
        table = scipy.sparse.csr_array(self.table(f, g))
        table.eliminate_zeros()
        size = sum(table.shape)
        starts = np.append(table.indptr, np.full(table.shape[1], table.nnz))
        graph = scipy.sparse.csr_array((table.data, table.indices + table.shape[0], starts), shape=(size, size))
        labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        return labels[: table.shape[0]], labels[table.shape[0] :]

    @cached_property
    def _nullity_of_two(self) -> int:
        """For the two largest factors: their components, and the second's levels that have no weight."""
        if self._is_explicit and len(self.needed) == 2:  # Two levels are joined just where S is not zero.
            return int(scipy.sparse.csgraph.connected_components(self._schur, directed=False)[0])
        return len(np.unique(self.components(*self.needed[:2])[1]))

    @cached_property
    def rank(self) -> tuple[int, bool]:
        """The rank of the dummies, and whether it is exact. If it is not, it is too high, which is conservative."""
        first, *others = self.needed
        if not others:
            return self.sizes[first], True
        if self._edges[-1] <= _FEW_LEVELS:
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

    @cached_property
    def basis_tables(self) -> list[Array] | None:
        """Beside the largest factor's indicators, an orthonormal basis: the sum of a row from each factor's table."""
        if len(self.needed) == 1:
            return [np.empty((len(self._reciprocals), 0))]
        if self._edges[-1] > DENSE_LEVELS or self._edges[-1] * len(self._reciprocals) > 1 << 26:
            return None
        first = as_dense(self._crossed @ self._root) * -self._reciprocals[:, None]
        return [first, *(self._root[start:stop] for start, stop in pairwise(self._edges))]


def _entries(table: Matrix) -> int:
    return int(np.count_nonzero(table if isinstance(table, np.ndarray) else table.data))
