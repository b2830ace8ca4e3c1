"""Robust covariances of a stack's members, where they are far from singular and so need none of a `Sandwich`'s care.

A function is a row on the effects, with a last axis for the member; that axis has length 1 if the members share Q.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import Array
from linfit._linalg.stack import lengths_of, lower_factors


class ClusterShares(NamedTuple):
    """What CR2's degrees of freedom take from the clusters of some members. See `covariances.satterthwaite`."""

    members: Array
    starts: Array  # Each member's first cluster.
    shares: Array  # (effects, effects, clusters): M, the cross-products of a cluster's rows of Q.
    pulls: Array  # M·(I - M)^(-1/2)

    def eta(self, basis: Array) -> Array:
        """Hotelling's η for orthonormal functions A, which for one function is Satterthwaite's df.

        Between two clusters P is -Z₁'·Z₂, where Z = pulls·A, and within one it is A'·M·A. So tr(P²) + (tr P)² is summed
        over all pairs as if the first form held, and each cluster's own term is then replaced.
        """
        (q, k, _), sizes = basis.shape, np.diff(self.starts, append=self.shares.shape[2])
        functions = np.repeat(basis, sizes, axis=2)
        z = np.einsum("ijc,sjc->isc", self.pulls, functions)
        own = np.einsum("sic,itc->stc", functions, np.einsum("ijc,tjc->itc", self.shares, functions))
        replaced = _spread(own) - _spread(np.einsum("isc,itc->stc", z, z))
        total = np.add.reduceat(replaced, self.starts)
        for i in range(k):
            for j in range(i + 1):
                sums = np.add.reduceat(z[i, :, None] * z[j], self.starts, axis=2)
                total += (1 + (j < i)) * np.einsum("stg,stg->g", sums, sums + sums.transpose(1, 0, 2))
        return np.asarray(q * (q + 1) / total)


def _spread(matrices: Array) -> Array:
    """tr(P²) + (tr P)², for symmetric P."""
    squares: Array = np.einsum("stc,stc->c", matrices, matrices)
    squares += np.einsum("ssc->c", matrices) ** 2
    return squares


@dataclass(frozen=True, eq=False)
class Middles:
    kind: str
    matrices: Array  # (effects, effects, members): the covariance of the effects.
    test_df: Array
    clusters: tuple[ClusterShares, ...] = ()  # Under CR2.

    def _products(self, functions: Array) -> Array:
        return np.asarray(np.einsum("aig,ijg->ajg", functions, self.matrices))

    def variances(self, functions: Array) -> Array:
        return np.array([np.einsum("jg,jg->g", self._products(own[None])[0], own) for own in functions])

    def matrix(self, functions: Array) -> Array:
        return np.asarray(np.einsum("ajg,bjg->abg", self._products(functions), functions))

    def wald(self, basis: Array, effects: Array) -> Array:
        inverse = lower_factors(self.matrix(basis))[1]
        return np.square(lengths_of(np.einsum("abg,bg->ag", inverse, effects)))

    def eta(self, basis: Array) -> Array:
        found = np.full(basis.shape[2], np.nan)
        for part in self.clusters:
            found[part.members] = part.eta(basis[..., part.members])
        return found

    def df(self, functions: Array) -> Array:
        if not self.clusters:
            return self.test_df
        return np.array([self.eta(own[None] / lengths_of(own)) for own in functions])
