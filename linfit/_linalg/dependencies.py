"""The dependencies among three or more absorbed factors that no connected component explains.

Age, period and cohort have one: a trend in each, which cancel. They are null vectors of S, and are found as what a
solve leaves of random vectors. In here a vector's entries are times the roots of their levels' weights.
"""

from typing import NamedTuple

import numpy as np
import scipy

from linfit._linalg.arrays import Array, column_norms, nonzero
from linfit._linalg.routes import Routes

# A random vector is standard normal along each null vector, so it is shorter than this there once in a million times.
_CANDIDATE = 1e-6
# A second solve leaves all of a null vector, and next to nothing of an error in the first.
_CONFIRMED = 0.5
# The two largest factors have no other null vectors than their components. A direction with a smaller part on the
# further factors is one in which those two are joined too weakly for a solve to tell, as along a very long chain.
_FURTHER = 1e-6
_AT_ONCE = 16


class Dependencies(NamedTuple):
    basis: Array  # A column of effects for each.
    complete: bool


def further_dependencies(routes: Routes, labels: Array, most: int) -> Dependencies:
    """Stop at about `most`. The levels that share a label are known to make a null vector, which is left out."""
    schur, rng = routes.schur, np.random.default_rng(0)
    weights, levels = schur.all_weights, np.arange(schur.size)
    scales = np.sqrt(nonzero(weights))[:, None]
    entries = scales[:, 0] / np.sqrt(nonzero(np.bincount(labels, weights)))[labels]
    known = scipy.sparse.csr_array((entries, (labels, levels)))
    basis, count, route = np.empty((schur.size, 0)), 1, 0

    def null_part(vectors: Array, least: float) -> Array:
        """An orthonormal basis for what is left of the vectors, beside the null vectors that are at hand."""
        nonlocal route
        solution, route = routes.solve(schur.times_unformed(vectors / scales), column_norms(vectors), route)
        left = vectors - solution * scales
        left -= known.T @ (known @ left)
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
            return Dependencies(basis / scales, True)
        count = max(min(2 * count, _AT_ONCE), basis.shape[1] // 4)
    return Dependencies(basis / scales, False)
