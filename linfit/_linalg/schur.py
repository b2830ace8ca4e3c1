"""What is left of the factors' normal equations, once the largest factor is eliminated by its means.

With d its levels' weights, C its table against all the other levels, and T those levels' own tables, the others'
effects solve S·x = b, where S = T - C'·diag(1/d)·C. A small S is inverted. Otherwise conjugate gradients do it,
preconditioned by S's diagonal or, if they stall, S's sparse LU takes over.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from linfit._caching import cached_property
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, Matrix, nonzero
from linfit._linalg.gradients import Gradients

# Up to this many other levels, S is inverted at once.
FEW_LEVELS = 200
# The residual that ends an iteration, relative to the column's length.
_TOLERANCE = 1e-12
MOST_ITERATIONS = 10_000
# The most products that forming S may take for its LU.
_MOST_PRODUCTS = 50_000_000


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
    def _all_weights(self) -> Array:
        return np.concatenate(self.weights)

    @cached_property
    def _products(self) -> list[float]:
        """How many products each factor's own block takes, if its table is sparse."""
        return [0.0 if isinstance(t, np.ndarray) else float((np.diff(t.indptr) ** 2.0).sum()) for t in self.crossed]

    @cached_property
    def _costly(self) -> list[int]:
        """The factors whose blocks are quicker applied than formed: a level of the largest meets many of theirs."""
        if self.size <= FEW_LEVELS:
            return []
        return [f for f, count in enumerate(self._products) if count and count > 4 * self.crossed[f].nnz]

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
    def _cheap(self) -> Matrix:
        return self._formed(self._costly)

    @property
    def matrix(self) -> Matrix:
        return self._formed([]) if self._costly else self._cheap

    def first_block(self) -> Matrix | None:
        """S for the largest two factors alone, if it is at hand."""
        return None if 0 in self._costly else self._cheap[self.parts[0], self.parts[0]]

    @cached_property
    def _transposed(self) -> list[Matrix]:
        return [table.T for table in self.crossed]

    def _times(self, vectors: Array) -> Array:
        product = np.asarray(self._cheap @ vectors)
        if self._costly:
            sums = (self.crossed[f] @ vectors[self.parts[f]] for f in self._costly)
            means = sum(sums, next(sums)) * self.reciprocals[:, None]
            for f in self._costly:
                product[self.parts[f]] -= self._transposed[f] @ means
        return product

    @cached_property
    def _inverse_diagonal(self) -> Array:
        """0 for a level that meets no other."""
        diagonal = self._cheap.diagonal()
        for f in self._costly:
            diagonal[self.parts[f]] -= self.reciprocals @ self.crossed[f].power(2)
        return np.asarray((diagonal > 1e-13 * self._all_weights) / nonzero(diagonal))

    def _jacobi(self, vectors: Array) -> Array:
        return np.asarray(self._inverse_diagonal[:, None] * vectors)

    @cached_property
    def _factors(self) -> Any:
        """The sparse LU of S, with a ridge that stands in for its null space."""
        ridged = self.matrix + scipy.sparse.diags_array(1e-11 * nonzero(self._all_weights))
        options = {"SymmetricMode": True}
        return scipy.sparse.linalg.splu(ridged.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_factors"}  # It cannot be pickled.

    def root(self, nullity: int | None) -> Array:
        """R, with R·R' a generalized inverse of S. Without a `nullity`, S's eigenvalues tell it."""
        scales = np.sqrt(nonzero(self._all_weights))
        values, vectors = np.linalg.eigh(self.matrix.toarray() / np.outer(scales, scales))
        nullity = int(np.count_nonzero(values < 1e-11)) if nullity is None else nullity
        return np.asarray(vectors[:, nullity:] / scales[:, None] / np.sqrt(np.abs(values[nullity:])))

    def solve(self, right: Array, lengths: Array, root: Array | None) -> Array:
        """S⁻·right, until each column's residual is negligible beside its `lengths`."""
        iteration = Gradients(self._times, right, self._all_weights, _TOLERANCE * lengths)
        can_factor = sum(self._products) <= _MOST_PRODUCTS
        if root is not None:
            done = iteration.refine(lambda vectors: root @ (root.T @ vectors))
        else:
            done = "_factors" not in vars(self) and iteration.run(self._jacobi, MOST_ITERATIONS, impatient=can_factor)
            done = done or (can_factor and iteration.refine(self._factors.solve))
        if not done:
            raise LinfitError(
                "the effects of the absorbed factors did not converge, so there is no fit. Their levels are too "
                "weakly connected, or the weights too uneven. Absorb fewer."
            )
        return iteration.solution
