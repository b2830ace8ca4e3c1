"""The effective number of clusters: 1 / Σ share², over the clusters' shares in the variation that informs a function.

It is exact for the coefficient of each working column. Any other function, or joint test, is a mixture of those, and
takes their shares in proportion. The levels of an eliminated block count by their own effects.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from linfit._inference.covariances.freedom import Freedom
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array, Matrix, row_norms, solve_triangle
from linfit._linalg.covariance import Reference
from linfit._linalg.scores import Scores
from linfit._linalg.solution import Solution
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._linalg.whitened import Whitened

# The most shares that are held. Past it, clusters are dealt into fewer sets, which lowers a large number a little.
_MOST_SHARES = 1 << 24


def directions(solution: Solution) -> Array:
    """The coefficient of each dense column, as a function of length 1 on the dense effects."""
    rows = solution.root[solution.dense_kept]
    return np.asarray(rows / row_norms(rows)[:, None])


@dataclass(frozen=True)
class Shares:
    """The sums that give each cluster's shares. Those of other rows can be added."""

    solution: Solution
    on_directions: Array  # What takes a row to its part in each direction.
    dense: GroupSums
    by_level: list[tuple[Array, Array, Array]] = field(default_factory=list)  # Clusters, levels and shares.

    @classmethod
    def start(cls, solution: Solution, clusters: int, rows: int) -> "Shares":
        width = solution.root.shape[1]
        sums = GroupSums(width, min(clusters, _MOST_SHARES // (width + 1)), rows)
        return cls(solution, solution.root @ directions(solution).T, sums)

    def add(self, part: FittedBlock, clusters: Array) -> None:
        count = self.dense.shape[1]
        clusters = clusters % count if clusters.max(initial=0) >= count else clusters
        squares = part.block.times(self.on_directions).T
        np.square(squares, out=squares)
        self.dense.add(clusters, squares if part.weights is None else squares * part.weights)
        if self.solution.has_block:
            levels, entries = self.solution.block_entries(part.block)
            self.by_level.append((clusters, levels, part.weighted(entries) ** 2))

    def __add__(self, other: "Shares") -> "Shares":
        return replace(self, dense=self.dense + other.dense, by_level=self.by_level + other.by_level)

    @property
    def total(self) -> Whitened:
        """A row for each cluster."""
        if not self.solution.has_block:
            return Whitened(self.dense.total.T)
        shape = self.dense.shape[1], len(self.solution.reciprocals)
        clusters, levels, shares = map(np.concatenate, zip(*self.by_level, strict=True))
        return Whitened(self.dense.total.T, scipy.sparse.csr_array(pair_sums(clusters, levels, shares, shape).total))


@dataclass(frozen=True, eq=False)
class Effective(Freedom):
    products: Scores  # Of the clusters' shares.
    to_directions: Array  # What takes a function's dense entries to its multiple of each direction.
    many: bool = False  # Whether each coefficient has so many that its t test needs no df of its own.

    @classmethod
    def of(cls, solution: Solution, shares: Whitened) -> "Effective":
        triangle = directions(solution)
        return cls(Scores.of([shares]), solve_triangle(triangle, np.eye(len(triangle))))

    @property
    def words(self) -> str:
        return "each test's effective"

    @property
    def by_function(self) -> bool:
        return not self.many

    def _mixtures(self, functions: Whitened) -> Whitened:
        """For each function, the weight of each direction and each level in it."""

        def squared(entries: Matrix | None) -> Any:
            return None if entries is None else entries * entries

        parts = functions.dense @ self.to_directions, functions.block, functions.left, functions.right
        return Whitened(*map(squared, parts))

    def _numbers(self, mixtures: Whitened) -> Array:
        totals = mixtures.dense.sum(axis=1)
        if mixtures.block is not None:
            totals += mixtures.block_times(np.ones((mixtures.block.shape[1], 1)))[:, 0]
        return np.asarray(totals**2 / self.products.squares(mixtures))

    def numbers(self, functions: Whitened) -> Array:
        return self._numbers(self._mixtures(functions))

    def df(self, functions: Whitened) -> Array:
        return np.asarray(np.maximum(self.numbers(functions) - 1, 1))

    def reference(self, functions: Whitened) -> Reference:
        """Hotelling's, which is exact for the means of G equal clusters."""
        together = self._mixtures(functions).mixed(np.ones((1, len(functions))))
        return Reference.hotelling(len(functions), float(self._numbers(together)[0]) - 1)

    def pooled(self) -> "Effective":
        return replace(self, products=self.products.pooled())
