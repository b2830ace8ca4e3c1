"""The effective number of clusters: 1 / Σ share², over the clusters' shares in the variation that informs a function.

It is exact for the coefficient of each working column. Any other function, or joint test, is a mixture of those, and
takes their shares in proportion. The levels of an eliminated block count by their own effects.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._fit import Fit
from linfit._inference.covariances.freedom import Freedom
from linfit._inference.covariances.one_cluster import cluster_blocks
from linfit._linalg.arrays import NO_COLUMNS, Array, Matrix, nonzero, row_norms, solve_triangle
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


def shares_of(fit: Fit, clusters: Groups) -> Whitened:
    """A row for each cluster, with its share in each direction and each level."""
    solution, (levels, width) = fit.solution, (len(fit.solution.reciprocals), fit.solution.root.shape[1])
    on_directions, count = solution.root @ directions(solution).T, min(len(clusters), _MOST_SHARES // (width + 1))

    def summed(rows: CodedRows) -> list[Any]:
        sums, by_level = GroupSums(width, count, rows.size), [(NO_COLUMNS, NO_COLUMNS, np.empty(0))]
        for part, own in cluster_blocks(fit, rows, clusters, room=width):
            own, squares = own % count if count < len(clusters) else own, part.block.times(on_directions).T ** 2
            sums.add(own, squares if part.weights is None else squares * part.weights)
            if solution.has_block:
                places, entries = solution.block_entries(part.block)
                by_level.append((own, places, part.weighted(entries) ** 2))
        owners, places, shares = map(np.concatenate, zip(*by_level, strict=True))
        return [sums, pair_sums(owners, places, shares, (count, levels))] if levels else [sums]

    sums, *table = fit.rows.reduce(summed, add_each, clusters.unread)
    return Whitened(sums.total.T, scipy.sparse.csr_array(table[0].total) if table else None)


def if_correlated(shares: Whitened) -> Whitened:
    """The shares, if errors are partly shared within a cluster, which makes the large ones count for more.

    Independent errors leave them as they are, and errors that are all shared would square them. Halfway, HC1 keeps its
    level on a few dozen very unequal clusters, where with the shares as they are it rejects up to 11%.
    """

    def raised(entries: Matrix) -> Matrix:
        powers = entries**1.5
        return powers @ scipy.sparse.diags_array(1 / nonzero(powers.sum(axis=0)))

    return Whitened(raised(shares.dense), None if shares.block is None else raised(shares.block))


@dataclass(frozen=True, eq=False)
class Effective(Freedom):
    products: Scores  # Of the clusters' shares.
    to_directions: Array  # What takes a function's dense entries to its multiple of each direction.
    many: bool = False  # Whether each coefficient has so many that its t test needs no df of its own.

    @classmethod
    def of(cls, solution: Solution, shares: Whitened) -> "Effective":
        triangle = directions(solution)
        return cls(Scores.of([shares]), solve_triangle(triangle, np.eye(len(triangle))))

    @classmethod
    def of_leverages(cls, leverages: Array, width: int) -> "Effective":
        """One number for all functions, from the clusters' shares in all of them together."""
        root = np.full((1, width), np.linalg.norm(leverages) / leverages.sum())
        return cls(Scores(root), np.eye(width), many=True)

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
