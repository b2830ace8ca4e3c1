"""Leverages."""

from collections.abc import Callable

from linfit._fit import Fit
from linfit._inference.row_values import whitening
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block
from linfit._linalg.lengths import RowSquares

# Leverages are computed to about this, so one that is nearer to 1 is 1.
_FULL_LEVERAGE = 1e-10


def leverages(fit: Fit) -> Callable[[Block], Array]:
    """A function that gives the leverages of a weighted block's rows."""
    row_squares = RowSquares(whitening(fit))

    def of(block: Block) -> Array:
        squares = row_squares(block)
        squares[squares > 1 - _FULL_LEVERAGE] = 1
        return squares

    return of
