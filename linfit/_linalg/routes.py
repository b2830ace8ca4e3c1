"""Solving for the absorbed factors' effects, S·x = b, by the first of these routes that converges.

1. A small S is inverted.
2. Conjugate gradients with S's diagonal suit factors that are well mixed.
3. S's sparse LU suits a band, such as a chain of levels beside small factors.
4. A chain beside a large random factor defeats both. Conjugate gradients then add a near inverse for each pair of
   factors that is weakly connected.
5. What is weak only in three factors at once is left to the LU, however far from a band.

Which route ends a solve depends on S and b alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

from linfit._errors import LinfitError
from linfit._linalg.arrays import EPS, Array, Matrix, column_norms, nonzero
from linfit._linalg.gradients import Gradients, Operator
from linfit._linalg.laplacian import Elimination
from linfit._linalg.schur import Schur

# The residual that ends an iteration, relative to the column's length.
_TOLERANCE = 1e-12
# A correction need only take this share off its residual, since another follows.
_CORRECTION = 1e-3
# The iterations that may be foreseen with the diagonal, and with the pairs, if another route is left.
_BRIEF, _LONG = 150, 3000
MOST_ITERATIONS = 10_000
# The most products that forming S may take for its LU.
_MOST_PRODUCTS = 50_000_000
# A band's LU is quick if it takes so many products in all, or for each entry of S.
_QUICK, _QUICK_BY_ENTRY = 1e9, 1000
# A row is full if it has this many entries, times the root of the number of rows.
_FULL = 10

NOT_CONVERGED = (
    "the effects of the absorbed factors did not converge, so there is no fit. Their levels are too "
    "weakly connected, or the weights too uneven. Absorb fewer."
)

_Route = Callable[[Gradients], bool]


class Solved(NamedTuple):
    solution: Array
    route: int  # Related solves can start at it.


class _Pair(NamedTuple):
    """Two factors' normal equations are a graph's Laplacian, once the second's effects change their sign."""

    first: int | None  # None for the largest factor, which has no rows in S.
    second: int
    split: int  # The number of the first's levels.
    elimination: Elimination


@dataclass(frozen=True, eq=False)
class Routes:
    schur: Schur
    root: Array | None  # R, with R·R' a generalized inverse of S, if S is small.

    def solve(self, right: Array, lengths: Array, start: int = 0) -> Solved:
        """S⁻·right, until each column's residual is negligible beside its `lengths`."""
        routes = [self._by_root, self._by_diagonal, self._by_band, self._by_pairs, self._by_factors]
        return self._first_to_converge(routes, start, right, _TOLERANCE * lengths)

    def correct(self, right: Array, lengths: Array) -> Solved:
        """Roughly S⁻·right, for what a solve left. That lies where S is weak, so the diagonal is of no use."""
        routes = [self._by_root, self._by_band, self._by_pairs, self._by_factors]
        left = column_norms(right / np.sqrt(nonzero(self.schur.all_weights))[:, None])
        return self._first_to_converge(routes, 0, right, np.maximum(_CORRECTION * left, EPS * lengths))

    def _first_to_converge(self, routes: Sequence[_Route], start: int, right: Array, bounds: Array) -> Solved:
        for route in range(start, len(routes)):
            iteration = Gradients(self.schur.times, right, self.schur.all_weights, bounds)
            if routes[route](iteration):
                return Solved(iteration.solution, route)
        raise LinfitError(NOT_CONVERGED)

    def _by_root(self, iteration: Gradients) -> bool:
        root = self.root
        return root is not None and iteration.refine(lambda vectors: root @ (root.T @ vectors))

    def _by_diagonal(self, iteration: Gradients) -> bool:
        return iteration.run(self._over_diagonal, MOST_ITERATIONS, _BRIEF)

    def _by_band(self, iteration: Gradients) -> bool:
        return self._band is not None and iteration.refine(self._band)

    def _by_pairs(self, iteration: Gradients) -> bool:
        return iteration.run(self._over_pairs, MOST_ITERATIONS, _LONG if self._can_factor else None)

    def _by_factors(self, iteration: Gradients) -> bool:
        return self._can_factor and iteration.refine(self._factors)

    def _over_diagonal(self, vectors: Array) -> Array:
        return np.asarray(self.schur.inverse_diagonal[:, None] * vectors)

    @property
    def _can_factor(self) -> bool:
        return sum(self.schur.products) <= _MOST_PRODUCTS

    @property
    def _ridged(self) -> Matrix:
        """S with a ridge that stands in for its null space, just above the rounding of each level's sums."""
        schur = self.schur
        terms = np.concatenate([(table > 0).sum(axis=0) for table in schur.crossed]) + 1
        return schur.matrix + scipy.sparse.diags_array(EPS * terms * nonzero(schur.all_weights))

    @cached_property
    def _band(self) -> Operator | None:
        # If a part of S is no band, the whole need not be formed.
        if not self._can_factor or _band_order(self.schur.cheap) is None:
            return None
        if (order := _band_order(self.schur.matrix)) is None:
            return None
        solve, places = _factored(self._ridged[order][:, order], "NATURAL"), np.argsort(order)
        return lambda vectors: solve(vectors[order])[places]

    @cached_property
    def _factors(self) -> Operator:
        return _factored(self._ridged, "MMD_AT_PLUS_A")

    def __reduce__(self) -> tuple[Any, ...]:
        return Routes, (self.schur, self.root)  # An LU cannot be pickled.

    @cached_property
    def _weak_pairs(self) -> list[_Pair]:
        schur, found = self.schur, []
        others = range(len(schur.weights))
        for f, g in [*((None, g) for g in others), *combinations(others, 2)]:
            table = scipy.sparse.csr_array(schur.crossed[g] if f is None else schur.table(f, g))
            graph = scipy.sparse.block_array([[None, table], [table.T, None]], format="csr")
            graph.eliminate_zeros()
            if _is_weak(graph):
                found.append(_Pair(f, g, table.shape[0], Elimination.of(graph)))
        return found

    def _over_pairs(self, vectors: Array) -> Array:
        found, parts = self._over_diagonal(vectors), self.schur.parts
        for f, g, split, elimination in self._weak_pairs:
            first = np.zeros((split, vectors.shape[1])) if f is None else vectors[parts[f]]
            solved = elimination.solve(np.concatenate([first, -vectors[parts[g]]]))
            found[parts[g]] -= solved[split:]
            if f is not None:
                found[parts[f]] += solved[:split]
        return found


def _is_weak(graph: Matrix) -> bool:
    """Whether conjugate gradients stall on the graph's Laplacian, with its diagonal alone."""
    totals = graph.sum(axis=1)
    scales = nonzero(totals)[:, None]

    def times(vectors: Array) -> Array:
        return np.asarray(totals[:, None] * vectors - graph @ vectors)

    probe = np.random.default_rng(0).standard_normal(scales.shape) / np.sqrt(scales)
    iteration = Gradients(times, times(probe), totals, _TOLERANCE * np.sqrt([len(probe)]))
    return not iteration.run(lambda vectors: vectors / scales, MOST_ITERATIONS, _BRIEF)


def _factored(matrix: Matrix, ordering: Literal["NATURAL", "MMD_AT_PLUS_A"]) -> Operator:
    options = {"SymmetricMode": True}
    return scipy.sparse.linalg.splu(matrix.tocsc(), ordering, diag_pivot_thresh=0.0, options=options).solve


def _band_order(matrix: Matrix) -> Array | None:
    """An order that makes a symmetric matrix a band with a border of its full rows, if the LU is then quick."""
    full = np.diff(matrix.indptr) > _FULL * np.sqrt(matrix.shape[0])
    inner, border = np.flatnonzero(~full), np.flatnonzero(full)
    products = len(border) ** 3 / 3
    if len(inner):
        band = matrix[inner][:, inner] + scipy.sparse.eye_array(len(inner), format="csr")
        order = scipy.sparse.csgraph.reverse_cuthill_mckee(band, symmetric_mode=True)
        inner, places = inner[order], np.argsort(order)
        widths = places - np.minimum.reduceat(places[band.indices], band.indptr[:-1])
        products += ((widths + len(border)) ** 2.0).sum()
    return np.concatenate([inner, border]) if products <= max(_QUICK, _QUICK_BY_ENTRY * matrix.nnz) else None
