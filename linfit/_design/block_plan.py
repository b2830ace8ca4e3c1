"""Which of a layout's columns a block writes out, and which it holds as cell codes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from linfit._design.layout import Layout, Piece
from linfit._formula.formula import Term
from linfit._linalg import products
from linfit._linalg.arrays import NO_COLUMNS, Array
from linfit._linalg.block import CellColumns

# Up to this many indicator columns are cheaper to write out than to sum by cell.
_DENSE_CELLS = 4


class BlockPlan(NamedTuple):
    dense: list[tuple[Piece, Any]]  # Each with its rows in the block's dense array.
    dense_columns: Array
    sparse: list[tuple[Piece, Array]]  # Each with the columns of its cells: its own, then those of its margins.
    factors: set[Term]  # Whose cell codes are needed.
    no_cells: list[CellColumns]  # The sets of cells that every block has, for no rows.

    @property
    def disjoint(self) -> Array:
        """The columns to eliminate first: those of the piece with the most cells, if they are many."""
        if not self.sparse:
            return NO_COLUMNS
        piece = max((piece for piece, _ in self.sparse), key=lambda piece: len(piece.cells))
        return piece.own_columns if len(piece.cells) >= products.FEWEST_ELIMINATED else NO_COLUMNS


@lru_cache(maxsize=128)
def plan_blocks(layout: Layout, responses: int, expand: bool, only: frozenset[int] | None) -> BlockPlan:
    """`only` names the working columns that are needed, if not all are.

    Take y ~ x + a*b, with 4 and 3 levels. The pieces 1 and x are written out, and so is y. a:b has 6 columns, so a row
    holds only its cell, one of 12. That piece is the *host* of a and of b, whose columns follow from the same cell.
    """
    dense: list[Piece] = []
    hosts: dict[Any, list[tuple[Piece, list[Array]]]] = {}
    pieces = [piece for piece in layout.pieces if only is None or not only.isdisjoint(piece.columns.tolist())]
    for piece in sorted(pieces, key=lambda piece: -len(piece.factors)):
        # The cells of a:b also say which columns of a and of b a row has.
        peers = hosts.setdefault(piece.numbers, [])
        host = next((host for host in peers if set(piece.factors) <= set(host[0].factors)), None)
        if piece.factors and host is not None:
            host[1].append(_in_cells_of(host[0], piece, layout))
        elif expand or len(piece.cells) <= _DENSE_CELLS:
            dense.append(piece)
        else:
            peers.append((piece, [piece.columns]))
    own = [piece.own_columns for piece in dense]
    columns = np.sort(np.concatenate([*own, layout.width + np.arange(responses)]))
    rows = [columns.searchsorted(part if piece.factors else part[0]) for piece, part in zip(dense, own, strict=True)]
    sparse = [(piece, np.array(sets)) for peers in hosts.values() for piece, sets in peers]
    factors = {piece.factors for piece in (*dense, *(piece for piece, _ in sparse)) if piece.factors}
    no_cells = [CellColumns(NO_COLUMNS, None, sets) for _, sets in sparse]
    return BlockPlan(list(zip(dense, rows, strict=True)), columns, sparse, factors, no_cells)


def _in_cells_of(host: Piece, margin: Piece, layout: Layout) -> Array:
    """The margin's column in each of the host's cells.

    In a:b with two levels each, a's columns (-1, 1) become (-1, 1, -1, 1), and b's (-1, 2) become (-1, -1, 2, 2).
    """
    shape = [layout.shapes[v].levels for v in host.factors]
    own = [size if v in margin.factors else 1 for v, size in zip(host.factors, shape, strict=True)]
    return np.broadcast_to(margin.columns.reshape(own, order="F"), shape).ravel(order="F")
