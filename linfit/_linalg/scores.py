"""The cross-products of scores, which are the middle of a sandwich."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, cholesky_of, row_dots, row_squares, triangle_of
from linfit._linalg.pooling import Factored, LevelProducts
from linfit._linalg.whitened import Whitened

# Whitened rows are well conditioned, so with this many for each column their cross-products are safe, and quicker.
_TALL = 64


@dataclass(frozen=True, eq=False)
class Scores:
    """The matrix S'S, for rows S on the effects. It is never formed: a block would make it levels × levels."""

    root: Array  # The triangle of S's dense part. One huge score does not swamp the rest in it, as it does in S'S.
    block: LevelProducts | None = None  # B'B, where B is S's part for the block.
    crossed: Array | None = None  # B' times the dense part.

    @classmethod
    def of(cls, parts: Iterable[Whitened]) -> Scores:
        """From S's rows, in one part or more."""
        roots, crossed = [], 0.0
        blocks: list[Matrix] = []
        for part in parts:
            tall = len(part) > _TALL * part.dense.shape[1]
            root = cholesky_of(part.dense.T @ part.dense) if tall else None
            roots.append(triangle_of(part.dense) if root is None else root)
            if part.block is not None:
                blocks.append(scipy.sparse.csr_array(part.block))
                crossed = crossed + part.block.T @ part.dense
        root = roots[0] if len(roots) == 1 else triangle_of(np.concatenate(roots))
        if not blocks:
            return cls(root)
        return cls(root, Factored(scipy.sparse.vstack(blocks, format="csr")), np.asarray(crossed))

    def pooled(self) -> Scores:
        """The same matrix, without any row of S."""
        return self if self.block is None else replace(self, block=self.block.pooled())

    def squares(self, functions: Whitened) -> Array:
        """a'S'Sa for each function a."""
        squares = row_squares(functions.dense @ self.root.T)
        if self.block is None or functions.block is None:
            return squares
        between = row_dots(functions.block_times(self.crossed), functions.dense)
        return np.asarray(squares + 2 * between + functions.block_squares(self.block))

    def times(self, functions: Whitened) -> Whitened:
        """The rows a'S'S."""
        dense = functions.dense @ self.root.T @ self.root
        if self.block is None or self.crossed is None or functions.block is None:
            return Whitened(dense)
        block = self.block.times(functions.block) + functions.dense @ self.crossed.T
        if functions.left is not None:
            block += functions.left @ self.block.times(functions.right)
        return Whitened(dense + functions.block_times(self.crossed), block)

    def products(self, functions: Whitened) -> Array:
        """a'S'Sb for each pair of functions."""
        if self.block is not None:
            return functions.products(self.times(functions))
        reduced = functions.dense @ self.root.T
        return np.asarray(reduced @ reduced.T)
