"""Linear functions of the effects Q'y, which are uncorrelated and have the variance of one error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, as_dense, row_dots, row_squares
from linfit._linalg.pooling import LevelProducts


@dataclass(frozen=True, eq=False)
class Whitened:
    """A row for each function. It has entries for the eliminated block's effects, if any, and for the triangle's.

    The block's entries are `block + left · right`. That keeps m functions of m levels small even if each involves
    every level, as "this level less the mean of all" does.
    """

    dense: Array
    block: Matrix | None = None
    left: Array | None = None
    right: Array | None = None

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: Array) -> Whitened:
        block, left = (None if part is None else part[rows] for part in (self.block, self.left))
        return Whitened(self.dense[rows], block, left, self.right)

    def scaled(self, factors: Array) -> Whitened:
        """With each row times its factor."""
        block = None if self.block is None else scipy.sparse.diags_array(factors) @ self.block
        left = None if self.left is None else factors[:, None] * self.left
        return Whitened(factors[:, None] * self.dense, block, left, self.right)

    def unshared(self) -> Whitened:
        """With only the block's entries that no other function has."""
        if self.block is None:
            return self
        block = scipy.sparse.csr_array(self.block, copy=True)
        block.data[np.bincount(block.indices)[block.indices] > 1] = 0
        block.eliminate_zeros()
        return Whitened(np.zeros(self.dense.shape), block)

    def block_times(self, matrix: Matrix) -> Array:
        product = as_dense(self.block @ matrix)
        return product if self.left is None else np.asarray(product + self.left @ (self.right @ matrix))

    def block_squares(self, among: LevelProducts | None = None) -> Array:
        """a'·among·a for the block's entries a of each function, or ‖a‖²."""
        assert self.block is not None
        squares = row_squares(self.block) if among is None else among.squares(self.block)
        if self.left is None or self.right is None:
            return squares
        pulled = (self.right if among is None else among.times(self.right)).T
        return np.asarray(squares + row_dots(self.left, 2 * (self.block @ pulled) + self.left @ (self.right @ pulled)))

    @cached_property
    def squares(self) -> Array:
        """Each function's variance, for σ = 1."""
        return row_squares(self.dense) if self.block is None else row_squares(self.dense) + self.block_squares()

    def products(self, other: Whitened) -> Array:
        """The covariance of each function with each of the other's, for σ = 1."""
        products = self.dense @ other.dense.T
        if self.block is None or other.block is None:
            return np.asarray(products)
        if other.left is not None and other.right is not None:
            products += self.block_times(other.right.T) @ other.left.T
        return np.asarray(products + self.block_times(other.block.T))

    def mixed(self, weights: Array) -> Whitened:
        """The functions weights · self."""
        if self.block is None:
            return Whitened(weights @ self.dense)
        block = weights @ self.block
        return Whitened(weights @ self.dense, block if self.left is None else block + weights @ self.left @ self.right)

    def written_out(self) -> Array:
        """With the block's entries first."""
        if self.block is None:
            return self.dense
        block = as_dense(self.block)
        if self.left is not None and self.right is not None:
            block = block + self.left @ self.right
        return np.hstack([block, self.dense])

    def like(self, rows: Array) -> Whitened:
        """Other functions of the same effects, from their written-out form."""
        if self.block is None:
            return Whitened(rows)
        return Whitened(rows[:, self.block.shape[1] :], rows[:, : self.block.shape[1]])


def stacked(parts: list[Whitened]) -> Whitened:
    dense = np.concatenate([part.dense for part in parts])
    if parts[0].block is None:
        return Whitened(dense)
    blocks: list[Matrix] = [part.block for part in parts]
    return Whitened(dense, scipy.sparse.vstack(list(map(scipy.sparse.csr_array, blocks)), format="csr"))
