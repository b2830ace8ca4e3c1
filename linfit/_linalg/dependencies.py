"""The dependencies among absorbed factors, which are the null vectors of S.

Connected components make most of them evident. But age, period and cohort have a further one: a trend in each, which
cancel. Those are found as what a solve leaves of random vectors. Lengths are weighted by the levels' weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, column_norms, nonzero
from linfit._linalg.routes import Routes

# A random vector is standard normal along each null vector, so it is shorter than this there once in a million times.
_CANDIDATE = 1e-6
# A second solve leaves all of a null vector, and next to nothing of an error in the first.
_CONFIRMED = 0.5
# The two largest factors have no other null vectors than their components. A direction with a smaller part on the
# further factors is one in which those two are joined too weakly for a solve to tell, as along a very long chain.
_FURTHER = 1e-6
_AT_ONCE = 16


class Link(NamedTuple):
    """The connected components of a factor and a larger one. In each, their effects can move in opposite directions."""

    own: Array  # Each level's component. One that has no weight is alone in its own.
    partner: int | None = None  # The larger factor's part of S, or None for the largest of all, which has none.
    theirs: Array | None = None  # Each of its levels' component.


class Dependencies(NamedTuple):
    evident: Matrix  # A sparse column of effects for each component of the links.
    further: Array  # A column for each of the others.
    complete: bool


def _by_component(links: Sequence[Link], parts: Sequence[slice]) -> tuple[Matrix, Matrix]:
    """A column for each component: its indicator in its own factor; and its null vector, which has the partner too."""
    own, whole = [], []
    for link, part in zip(links, parts, strict=True):
        components = np.unique(link.own)
        own.append(_indicators(link.own, components, part.start, parts[-1].stop))
        whole.append(own[-1])
        if link.partner is not None and link.theirs is not None:
            whole[-1] = own[-1] - _indicators(link.theirs, components, parts[link.partner].start, parts[-1].stop)
    return scipy.sparse.hstack(own, format="csr"), scipy.sparse.hstack(whole, format="csr")


def _indicators(labels: Array, components: Array, start: int, size: int) -> Matrix:
    levels = np.flatnonzero(np.isin(labels, components))
    places = start + levels, components.searchsorted(labels[levels])
    return scipy.sparse.csr_array((np.ones(len(levels)), places), shape=(size, len(components)))


def find_dependencies(routes: Routes, links: Sequence[Link], most: int) -> Dependencies:
    """From a link for each factor of S. It stops at about `most` beyond those that the links make evident."""
    schur, rng = routes.schur, np.random.default_rng(0)
    members, evident = _by_component(links, schur.parts)
    if len(links) == 1:
        return Dependencies(evident, np.empty((schur.size, 0)), True)
    scales = np.sqrt(nonzero(schur.all_weights))[:, None]
    totals = members.T @ scales**2
    basis, count, route = np.empty((schur.size, 0)), 1, 0

    def null_part(vectors: Array, least: float) -> Array:
        """An orthonormal basis for what is left of the vectors, beside the null vectors that are at hand."""
        nonlocal route
        solution, route = routes.solve(schur.times_unformed(vectors / scales), column_norms(vectors), route)
        left = vectors - solution * scales
        for _ in links:  # To take out a component's mean moves its partner's, so that takes a round for each factor.
            left -= scales * (evident @ (members.T @ (scales * left) / totals))
        left -= basis @ (basis.T @ left)
        directions, lengths, _ = np.linalg.svd(left, full_matrices=False)
        return np.asarray(directions[:, lengths > least])

    while basis.shape[1] < most:
        found = null_part(rng.standard_normal((schur.size, count)), _CANDIDATE)
        if found.size:
            found = null_part(found, _CONFIRMED)
        if found.size:
            _, parts, turns = np.linalg.svd(found[schur.parts[0].stop :], full_matrices=False)
            found = found @ turns[parts > _FURTHER].T
        basis = np.hstack([basis, found])
        if found.shape[1] < count:
            return Dependencies(evident, basis / scales, True)
        count = max(min(2 * count, _AT_ONCE), basis.shape[1] // 4)
    return Dependencies(evident, basis / scales, False)
