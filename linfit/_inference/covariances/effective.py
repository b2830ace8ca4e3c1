"""The effective number of clusters: 1 / Σ share², over the clusters' shares in the variation that informs a function.

A cluster's share in a function a is a'·M·a, where M is the cross-products of its rows of Q. That is a sum over the
products of pairs of a's entries. With many columns only squares are kept, in directions that are the working columns'
coefficients. Each of those then has its exact number, and any other function mixes their shares. The levels of an
eliminated block always count by the squares of their own effects.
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
from linfit._inference.covariances.satterthwaite import packed, pair_products
from linfit._linalg.arrays import NO_COLUMNS, Array, Matrix, row_norms, solve_triangle
from linfit._linalg.covariance import Reference
from linfit._linalg.scores import Scores
from linfit._linalg.solution import Solution
from linfit._linalg.tallies import GroupSums, add_products, pair_sums
from linfit._linalg.whitened import Whitened

# The most sums that are held. Past it, clusters are dealt into fewer sets, which lowers a large number a little.
_MOST_SUMS = 1 << 24
# All pairs are kept up to this many columns, where they take 2 MiB in a file; and up to this many rows × columns².
_PAIRED_COLUMNS, _PAIRED_PRODUCTS = 32, 1 << 30


def directions(solution: Solution) -> Array:
    """The coefficient of each dense column, as a function of length 1 on the dense effects."""
    rows = solution.root[solution.dense_kept]
    return np.asarray(rows / row_norms(rows)[:, None])


@dataclass(frozen=True, eq=False)
class Effective(Freedom):
    """A function's shares are the clusters' rows times its `_parts`."""

    products: Scores  # Of those rows.
    totals: Array  # Their sum, written out.
    to_directions: Array | None  # What takes a function's dense entries to the directions. None if all pairs are kept.
    many: bool = False  # Whether each coefficient has so many that t tests need no df of their own.

    @classmethod
    def of(cls, shares: Whitened, directions: Array | None) -> Effective:
        inverse = None if directions is None else solve_triangle(directions, np.eye(len(directions)))
        return cls(Scores.of([shares]), shares.mixed(np.ones((1, len(shares)))).written_out()[0], inverse)

    @classmethod
    def of_leverages(cls, leverages: Array, width: int) -> Effective:
        """One number for all functions, from the clusters' shares in all of them together."""
        root = np.full((1, width), np.linalg.norm(leverages) / leverages.sum())
        return cls(Scores(root), np.ones(width), np.eye(width), many=True)

    @property
    def words(self) -> str:
        return "each test's effective"

    @property
    def by_function(self) -> bool:
        return not self.many

    def _parts(self, functions: Whitened) -> Whitened:
        def squared(entries: Matrix | None) -> Any:
            return None if entries is None else entries * entries

        if self.to_directions is None:
            dense = pair_products(functions.dense)
        else:
            dense = squared(functions.dense @ self.to_directions)
        return Whitened(dense, *map(squared, (functions.block, functions.left, functions.right)))

    def _numbers(self, parts: Whitened) -> Array:
        return np.asarray(parts.products(parts.like(self.totals[None]))[:, 0] ** 2 / self.products.squares(parts))

    def numbers(self, functions: Whitened) -> Array:
        return self._numbers(self._parts(functions))

    def df(self, functions: Whitened) -> Array:
        return np.asarray(np.maximum(self.numbers(functions) - 1, 1))

    def reference(self, functions: Whitened) -> Reference:
        """Hotelling's, which is exact for the means of G equal clusters."""
        together = self._parts(functions).mixed(np.ones((1, len(functions))))
        return Reference.hotelling(len(functions), float(self._numbers(together)[0]) - 1)

    def pooled(self) -> Effective:
        return replace(self, products=self.products.pooled())


def effective_of(fit: Fit, clusters: Groups, emphasis: Array | None = None) -> tuple[Effective, Whitened]:
    """With each cluster's shares times its `emphasis`. If pairs are kept, also the functions likely to have few."""
    solution, (levels, width) = fit.solution, (len(fit.solution.reciprocals), fit.solution.root.shape[1])
    paired = width <= _PAIRED_COLUMNS and fit.nobs * width**2 <= _PAIRED_PRODUCTS
    own_directions = None if paired else directions(solution)
    root = solution.root if own_directions is None else solution.root @ own_directions.T
    count = min(len(clusters), _MOST_SUMS // (width ** (1 + paired) + 1))

    def summed(rows: CodedRows) -> list[Any]:
        sums: Any = np.zeros((count, width, width)) if paired else GroupSums(width, count, rows.size)
        by_level = [(NO_COLUMNS, NO_COLUMNS, np.empty(0))]
        for part, own in cluster_blocks(fit, rows, clusters, room=width):
            roots = part.weighted(np.ones(len(part)) if emphasis is None else np.sqrt(emphasis[own]))
            own, basis = own % count if count < len(clusters) else own, part.block.times(root) * roots[:, None]
            if paired:
                add_products(sums, own, basis)
            else:
                sums.add(own, basis.T**2)
            if levels:
                places, entries = solution.block_entries(part.block)
                by_level.append((own, places, (entries * roots) ** 2))
        owners, places, shares = map(np.concatenate, zip(*by_level, strict=True))
        return [sums, pair_sums(owners, places, shares, (count, levels))] if levels else [sums]

    sums, *table = fit.rows.reduce(summed, add_each, clusters.unread)
    block = scipy.sparse.csr_array(table[0].total) if table else None
    # Σ a'·M²·a is at least Σ share², so the functions that concentrate most are among its eigenvectors.
    suspects = np.linalg.eigh(np.tensordot(sums, sums, ([0, 1], [0, 1])))[1].T if paired else np.empty((0, width))
    shares = Whitened(packed(sums) if paired else sums.total.T, block)
    no_levels = scipy.sparse.csr_array((len(suspects), levels)) if levels else None
    return Effective.of(shares, own_directions), Whitened(suspects, no_levels)
