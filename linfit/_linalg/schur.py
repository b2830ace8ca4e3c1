"""What is left of the factors' normal equations, once the largest factor is eliminated by its means.

With d its levels' weights, C its table against all the other levels, and T those levels' own tables, the others'
effects solve S·x = b, where S = T - C'·diag(1/d)·C.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
import scipy

from linfit._linalg.arrays import EPS, Array, Matrix, nonzero

# Up to this many other levels, S is inverted at once.
FEW_LEVELS = 200
# S's diagonal is a level's weight less other sums. Under this share of that weight, it is their rounding error.
_NULL_DIAGONAL = 1e-13
# On levels of unit weight, a smaller eigenvalue of S is rounding error, provided that all rows weigh about the same.
_NULL_EIGENVALUE = 1e-11


@dataclass(frozen=True, eq=False)
class Schur:
    """S, in blocks: one for each pair of the other factors."""

    reciprocals: Array  # 1/d, or 0 for a level that has no weight.
    crossed: Sequence[Matrix]  # C, with a part for each of the other factors.
    weights: Sequence[Array]  # Of their levels.
    table: Callable[[int, int], Matrix]  # Between two of them.

    @cached_property
    def parts(self) -> list[slice]:
        """Each factor's rows of S. Factors of 3 and 2 levels have 0:3 and 3:5."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, self.weights)]).tolist())]

    @property
    def size(self) -> int:
        return self.parts[-1].stop if self.parts else 0

    def across(self, vectors: Array) -> Array:
        """C · vectors."""
        products = (table @ vectors[part] for table, part in zip(self.crossed, self.parts, strict=True))
        return np.asarray(sum(products, next(products)))

    @cached_property
    def all_weights(self) -> Array:
        return np.concatenate(self.weights)

    @cached_property
    def products(self) -> list[float]:
        """How many products each factor's own block takes, if its table is sparse."""
        return [0.0 if isinstance(t, np.ndarray) else float((np.diff(t.indptr) ** 2.0).sum()) for t in self.crossed]

    @cached_property
    def _costly(self) -> list[int]:
        """The factors whose blocks are quicker applied than formed: a level of the largest meets many of theirs."""
        if self.size <= FEW_LEVELS:
            return []
        return [f for f, count in enumerate(self.products) if count and count > 4 * self.crossed[f].nnz]

    def _eliminated(self, f: int, g: int) -> Matrix:
        """A block of C'·diag(1/d)·C."""
        left, right = self.crossed[f], self.crossed[g]
        if isinstance(right, np.ndarray):
            return left.T @ (right * self.reciprocals[:, None])
        if isinstance(left, np.ndarray):
            return self._eliminated(g, f).T
        return left.T.tocsr() @ (scipy.sparse.diags_array(self.reciprocals) @ right)

    def _formed(self, deferred: Sequence[int]) -> Matrix:
        """S, but with only T in the blocks among the `deferred` factors."""
        count, sparse = len(self.weights), scipy.sparse.csr_array
        blocks: list[list[Matrix]] = [[None] * count for _ in range(count)]
        for f in range(count):
            for g in range(f + 1):
                block = sparse(scipy.sparse.diags_array(self.weights[f]) if f == g else self.table(f, g))
                if f not in deferred or g not in deferred:
                    block = block - sparse(self._eliminated(f, g))
                blocks[g][f], blocks[f][g] = block.T, block
        return scipy.sparse.block_array(blocks, format="csr") if count > 1 else blocks[0][0]

    @cached_property
    def cheap(self) -> Matrix:
        """The part of S that is worth forming for an iteration."""
        return self._formed(self._costly)

    @cached_property
    def matrix(self) -> Matrix:
        return self._formed([]) if self._costly else self.cheap

    def first_block(self) -> Matrix | None:
        """S for the largest two factors alone, if it is at hand."""
        return None if 0 in self._costly else self.cheap[self.parts[0], self.parts[0]]

    @cached_property
    def _transposed(self) -> list[Matrix]:
        return [table.T for table in self.crossed]

    def times(self, vectors: Array) -> Array:
        product = np.asarray(self.cheap @ vectors)
        if self._costly:
            sums = (self.crossed[f] @ vectors[self.parts[f]] for f in self._costly)
            means = sum(sums, next(sums)) * self.reciprocals[:, None]
            for f in self._costly:
                product[self.parts[f]] -= self._transposed[f] @ means
        return product

    def times_unformed(self, vectors: Array) -> Array:
        """`times`, from the tables. It is slower, but free of the rounding that piles up in the entries of S."""
        product = self.all_weights[:, None] * vectors
        for f, g in combinations(range(len(self.weights)), 2):
            product[self.parts[f]] += self.table(f, g) @ vectors[self.parts[g]]
            product[self.parts[g]] += self.table(g, f) @ vectors[self.parts[f]]
        means = self.across(vectors) * self.reciprocals[:, None]
        return np.asarray(product - np.concatenate([table @ means for table in self._transposed]))

    @cached_property
    def inverse_diagonal(self) -> Array:
        """0 for a level that meets no other."""
        diagonal = self.cheap.diagonal()
        for f in self._costly:
            diagonal[self.parts[f]] -= self.reciprocals @ self.crossed[f].power(2)
        return np.asarray((diagonal > _NULL_DIAGONAL * self.all_weights) / nonzero(diagonal))

    @property
    def _scaled(self) -> Array:
        """S, for levels of unit weight."""
        scales = np.sqrt(nonzero(self.all_weights))
        return np.asarray(self.matrix.toarray() / np.outer(scales, scales))

    @property
    def nullity(self) -> int:
        return int(np.count_nonzero(np.linalg.eigvalsh(self._scaled) < _NULL_EIGENVALUE))

    def root(self, nullity: int | None) -> Array:
        """R, with R·R' a generalized inverse of S. Without a `nullity`, S's eigenvalues tell it."""
        values, vectors = np.linalg.eigh(self._scaled)
        nullity = int(np.count_nonzero(values < _NULL_EIGENVALUE)) if nullity is None else nullity
        scales = np.sqrt(np.outer(nonzero(self.all_weights), np.maximum(values[nullity:], EPS)))
        return np.asarray(vectors[:, nullity:] / scales)
