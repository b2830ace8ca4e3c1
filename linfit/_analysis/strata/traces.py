"""Traces of a stratum's projection P with the error terms' indicators Z, from matrices of units by units.

P is U·U' - L·L', where U and L are orthonormal bases of what the terms span with the stratum's own and without it. So
the traces need only the *loadings* U'Z and L'Z. With nested units, those have one entry for each unit of Z.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import scipy

from linfit._analysis.strata.error_terms import UnitTerm
from linfit._analysis.strata.projection import Crossed, indicators
from linfit._analysis.strata.units import Units
from linfit._linalg.arrays import Array, Matrix, as_dense, row_squares

# A matrix is multiplied faster when dense if it has fewer entries than this, or if this share of them is not zero.
_SMALL, _FILLED = 10_000, 0.1
# The loadings of single rows may be dense, so they are found this many at a time.
_ROWS = 1 << 13


class Traces:
    """For the stratum of the term `own`, which follows those `before`, and the indicators of some `terms`."""

    def __init__(self, units: Units, before: Sequence[UnitTerm], own: UnitTerm, terms: Sequence[UnitTerm]) -> None:
        groups = [units.by(term) for term in terms]
        columns = [indicators(own) @ scipy.sparse.diags_array(np.sqrt(own.sizes)) for own in groups]
        self.upper, self.lower = (list(_loadings(units, spanning, columns)) for spanning in ([*before, own], before))

    @property
    def first(self) -> Array:
        """tr(P·ZZ'), for each term."""
        pairs = zip(self.upper, self.lower, strict=True)
        return np.array([row_squares(upper).sum() - row_squares(lower).sum() for upper, lower in pairs])

    @property
    def second(self) -> Array:
        """tr(P·ZZ'·P·WW'), for the indicators Z and W of each two terms."""
        upper, lower = self.upper, self.lower
        return np.asarray(_cycles(upper, upper) - 2 * _cycles(upper, lower) + _cycles(lower, lower))


def unit_leverages(units: Units, terms: Sequence[UnitTerm]) -> Array:
    """The diagonal of the projection on the terms' indicators: the squared loadings of the rows themselves."""
    rows = scipy.sparse.eye_array(units.size, format="csc")
    chunks = [rows[:, start : start + _ROWS] for start in range(0, units.size, _ROWS)]
    return np.concatenate([row_squares(own.T) for own in _loadings(units, terms, chunks)])


def _loadings(units: Units, terms: Sequence[UnitTerm], columns: list[Matrix]) -> Iterator[Matrix]:
    """U'Z for each Z of `columns`, where U is an orthonormal basis of the terms' indicators."""
    finest = [term for i, term in enumerate(terms) if not any(units.encloses(term, later) for later in terms[i + 1 :])]
    if len(finest) < 2:
        basis = indicators(units.by(finest[0])) if finest else scipy.sparse.csr_array((units.size, 1))
        yield from (_compact(basis.T @ own) for own in columns)
        return
    crossed = Crossed([units.by(term) for term in finest], units.label(terms[-1]))
    for own in columns:
        top = indicators(crossed.first.groups).T @ own
        beyond = scipy.sparse.csr_array(crossed.others.T @ own - crossed.shared.T @ top)
        parts = [top]
        for members, roots in crossed.tied:
            places = np.arange(len(roots) + 1)
            diagonal = scipy.sparse.bsr_array((roots.transpose(0, 2, 1), places[:-1], places)).tocsr()
            parts.append(scipy.sparse.csr_array(_compact(diagonal) @ _compact(beyond[members.ravel()])))
        yield _compact(scipy.sparse.vstack(parts, format="csr"))


def _compact(matrix: Any) -> Matrix:
    size = matrix.shape[0] * matrix.shape[1]
    return as_dense(matrix) if size < _SMALL or matrix.nnz > _FILLED * size else scipy.sparse.csr_array(matrix)


def _cycles(first: list[Matrix], second: list[Matrix]) -> Array:
    """tr(Aⱼ·Bⱼ'·Bₖ·Aₖ') for the loadings A and B, multiplied in the cheaper order.

    The grand mean's loadings on 20,000 subjects are one row. A·A' is then one number, and A'·A has 400 million.
    """

    def work(left: Any, right: Any) -> float:
        """The multiplications in left · right'."""
        return float(np.ravel((left != 0).sum(axis=0)).astype(float) @ np.ravel((right != 0).sum(axis=0)))

    found = np.empty((len(first), len(first)))
    for j, k in product(range(len(first)), repeat=2):
        by_terms = (first[j], second[j]), (first[k], second[k])
        by_bases = (first[j].T, first[k].T), (second[j].T, second[k].T)
        (a, b), (c, d) = min(by_terms, by_bases, key=lambda pairs: sum(work(*pair) for pair in pairs))
        found[j, k] = ((a @ b.T) * (c @ d.T)).sum()
    return found
