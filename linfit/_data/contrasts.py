"""How a factor's levels become columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import scipy
lazy from formulaic.transforms import contrasts

from linfit._errors import LinfitError, check_choice, listed
from linfit._linalg.arrays import Array, Matrix, column_norms, nonzero

ContrastName = Literal["treatment", "sum", "helmert", "poly", "sas", "indicator", "diff"]
Contrasts = ContrastName | Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Contrast:
    """A named scheme, or the user's own matrix."""

    scheme: str
    base: str | int | None = None  # The reference level of "treatment": a label, or a position from 0.
    number: float | None = None  # Or a number, as patsy has it: the level if levels are numbers, or else a position.
    own: pd.DataFrame | None = None
    padded: bool = False  # Whether an own matrix with too few columns is completed, as R's C() does.

    @classmethod
    def of(cls, given: Any, padded: bool = False) -> Contrast:
        if isinstance(given, Contrast):
            return given
        if isinstance(given, str):
            scheme = given.lower().removeprefix("contr.")
            check_choice("contrasts", scheme, get_args(ContrastName))
            return cls(scheme)
        try:
            own = pd.DataFrame(given, dtype=float, copy=True)
        except (TypeError, ValueError) as error:
            raise LinfitError(f"a contrast must be a name such as 'sum', or a numeric matrix, not {given!r}") from error
        if own.empty or not np.isfinite(own.to_numpy()).all():
            raise LinfitError("a contrast matrix must have at least one column, and only finite numbers")
        return cls("own", own=own, padded=padded)

    def resolved(self, levels: Sequence[str], numeric: bool) -> Contrast:
        """With a reference that was given as a number turned into a level."""
        if self.number is None:
            return self
        name = str(int(self.number)) if self.number.is_integer() else f"{self.number:.15g}"
        placed = self.number.is_integer() and -len(levels) <= self.number < len(levels)
        base = levels[int(self.number)] if placed and not (numeric and name in levels) else name
        if name in levels and base != name:
            raise LinfitError(
                f"the reference {name} could be the level {name!r} or, by position, {base!r}. Put it in quotes."
            )
        return replace(self, base=base, number=None)

    def reference(self, levels: Sequence[str]) -> int:
        """The position of the level that treatment contrasts leave out."""
        base = len(levels) - 1 if self.scheme == "sas" else self.base or 0
        if base not in (levels if isinstance(base, str) else range(len(levels))):
            raise LinfitError(f"the reference {base!r} is not one of the levels {listed(levels)}")
        return levels.index(base) if isinstance(base, str) else base

    def is_baseline(self, levels: Sequence[str]) -> bool:
        """Whether the columns are the indicators of every level but the first."""
        return self.scheme == "treatment" and self.reference(levels) == 0

    def names(self, levels: Sequence[str]) -> tuple[str, ...]:
        """What follows the factor's name in the label of each column."""
        if self.scheme in ("treatment", "sas"):
            base = self.reference(levels)
            return (*levels[:base], *levels[base + 1 :])
        if self.scheme == "indicator":
            return tuple(levels)
        if self.scheme == "diff":
            return tuple(f"{later}-{earlier}" for earlier, later in pairwise(levels))
        if self.scheme == "poly":
            return (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, len(levels))))[: len(levels) - 1]
        count = len(levels) - 1 if self.own is None else self.matrix(levels).shape[1]
        given = [] if self.own is None or isinstance(self.own.columns, pd.RangeIndex) else list(self.own.columns)
        return (*map(str, given), *map(str, range(len(given) + 1, count + 1)))

    def is_complete(self, levels: Sequence[str]) -> bool:
        """Whether the columns and a constant tell all levels apart."""
        return self.own is None or _complement(self.matrix(levels)).shape[1] == 0

    def matrix(self, levels: Sequence[str]) -> Array:
        """A row for each level."""
        count = len(levels)
        if self.own is not None:
            return self._own_matrix(self.own, levels)
        if self.scheme == "indicator":
            return np.eye(count)
        if self.scheme in ("treatment", "sas"):
            return np.eye(count)[:, np.arange(count) != self.reference(levels)]
        if self.scheme == "poly":
            return orthogonal_polynomials(np.linspace(-1, 1, count), count - 1).T
        schemes = {
            "sum": contrasts.SumContrasts,
            "helmert": contrasts.HelmertContrasts,
            "diff": contrasts.DiffContrasts,
        }
        return np.asarray(schemes[self.scheme]().get_coding_matrix(list(range(count))), float)

    @property
    def is_sparse(self) -> bool:
        return self.scheme in ("treatment", "sas", "sum", "indicator")

    def sparse_matrix(self, levels: Sequence[str]) -> Matrix:
        """The same as a sparse array, which most schemes make without levels × levels entries."""
        count = len(levels)
        if not self.is_sparse:
            return scipy.sparse.csr_array(self.matrix(levels))
        identity: Matrix = scipy.sparse.eye_array(count, format="csr")
        if self.scheme == "sum":
            return scipy.sparse.vstack(
                [identity[:-1, :-1], scipy.sparse.csr_array(np.full((1, count - 1), -1.0))], format="csr"
            )
        return identity if self.scheme == "indicator" else identity[:, np.arange(count) != self.reference(levels)]

    def _own_matrix(self, own: pd.DataFrame, levels: Sequence[str]) -> Array:
        if not isinstance(own.index, pd.RangeIndex):
            if set(levels) - set(own.index.astype(str)) or own.index.has_duplicates:
                raise LinfitError(f"a contrast matrix with row labels needs one row for each of {listed(levels)}")
            own = own.set_axis(own.index.astype(str)).loc[list(levels)]
        if len(own) != len(levels):
            raise LinfitError(f"a contrast matrix has {len(own)} rows, for {len(levels)} levels: {listed(levels)}")
        matrix = own.to_numpy()
        return np.hstack([matrix, _complement(matrix)]) if self.padded else matrix


def _complement(matrix: Array) -> Array:
    """An orthonormal basis for what the columns and a constant do not span."""
    columns = np.hstack([np.ones((len(matrix), 1)), matrix / nonzero(column_norms(matrix))])
    rank = int(np.linalg.matrix_rank(columns))
    basis = np.linalg.qr(columns, "complete")[0] if rank == columns.shape[1] else np.linalg.svd(columns)[0]
    return basis[:, rank:]


def orthogonal_polynomials(points: Array, degrees: int) -> Array:
    """A row for each degree from 1, orthonormal on centred points.

    Each is the points times the one before, less its parts along all earlier ones.
    """
    basis = np.full((degrees + 1, len(points)), len(points) ** -0.5)
    for degree in range(1, degrees + 1):
        earlier, column = basis[:degree], points * basis[degree - 1]
        for _ in range(2):  # The three-term recurrence alone loses orthogonality past some 20 levels.
            column -= (earlier @ column) @ earlier
        basis[degree] = column / np.linalg.norm(column)
    return basis[1:]
