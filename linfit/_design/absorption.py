"""What absorbed factors take from each column.

Each working column and response x is replaced by x - (its fit on the factors' dummies) + (its mean). The usual model,
with an intercept, then has the dummy model's slopes and residuals, and its intercept averages the levels' effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from linfit._errors import PastLimit
from linfit._linalg.absorber import DENSE_LEVELS, Absorber
from linfit._linalg.arrays import Array, nonzero
from linfit._linalg.solution import Solution
from linfit._linalg.whitened import Whitened
from linfit._variables.grouping import Grouping

# A random null vector is further than this from zero, at a combination of levels that the data does not connect.
_DISCONNECTED = 1e-5
# The error in what is taken from a column, as a share of that: the solve's tolerance, and room for weak connections.
_BLUR = 1e-9


@dataclass(frozen=True, eq=False)
class Absorption:
    groupings: tuple[Grouping, ...]
    absorber: Absorber
    effects: Sequence[Array]  # For each factor, (columns, levels). A row's sum of them is the fit less the mean.
    squares: Array  # Of that sum, for each column.

    @property
    def rank(self) -> int:
        return self.absorber.rank[0]

    def blurred(self, solution: Solution) -> Solution:
        """The solution, aware that a column's error is in proportion to what it was, however little is left of it."""
        return replace(solution, blur=_BLUR * np.sqrt(self.squares[: solution.width]))

    def subtract(self, vectors: Array, columns: Array, codes: Sequence[Array]) -> None:
        """From each vector, which is that column in rows that have the levels `codes`."""
        for f in self.absorber.needed:
            for vector, column in zip(vectors, columns.tolist(), strict=True):
                if column:  # The constant is its own mean.
                    vector -= self.effects[f][column].take(codes[f], mode="clip")

    def subtract_from_run(self, vectors: Array, first: int, codes: Sequence[Array]) -> None:
        """Likewise, for many consecutive columns from `first` on. They are taken at once, in their own memory order."""
        for f in self.absorber.needed:
            effects = self.effects[f][first : first + len(vectors)]
            by_vector = vectors.flags.c_contiguous
            vectors -= effects.take(codes[f], axis=1, mode="clip") if by_vector else effects.T[codes[f]].T

    def taken(self, columns: slice, codes: Sequence[Array]) -> Array:
        return np.asarray(sum(self.effects[f][columns].take(codes[f], axis=1) for f in self.absorber.needed))

    @cached_property
    def _null_vectors(self) -> list[Array]:
        return self.absorber.null_vectors(2)

    def disconnected(self, codes: Sequence[Array]) -> Array:
        """Whether the sum of each row's level effects is not estimable."""
        total = sum(vectors.take(own, axis=0) for vectors, own in zip(self._null_vectors, codes, strict=True))
        return np.asarray(np.any(np.abs(total) > _DISCONNECTED, axis=1))

    def basis_rows(self, codes: Sequence[Array]) -> Whitened:
        """For rows of weight 1, an orthonormal basis of the dummies: the largest factor's own, and a dense rest."""
        if not self.absorber.has_basis:
            raise PastLimit(
                "this needs the leverages of the absorbed factors, which are found only when all but the largest "
                f"have at most {DENSE_LEVELS:,} levels together. HC0 and HC1, clustered or not, do without."
            )
        tables, needed = self.absorber.basis_tables, self.absorber.needed
        weights, levels = self.absorber.weights[needed[0]], codes[needed[0]]
        entries = 1 / np.sqrt(nonzero(weights.take(levels))), levels, np.arange(len(levels) + 1)
        dense = sum(table.take(codes[f], axis=0) for f, table in zip(needed, tables, strict=True))
        return Whitened(np.asarray(dense), scipy.sparse.csr_array(entries, shape=(len(levels), len(weights))))
