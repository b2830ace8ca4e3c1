"""CR2's degrees of freedom from each cluster's rows. `satterthwaite` has the formulas."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit._inference.covariances.satterthwaite import (
    HEAVY,
    MANY_FUNCTIONS,
    SLAB,
    Matrices,
    OfCoefficients,
    Satterthwaite,
    Sums,
    spread,
    spread_of_shared,
    squared_traces,
    to_unit_mean,
)
from linfit._linalg.arrays import Array

# A joint test takes the entries of P between as many clusters as these values and products allow: those with the
# largest shares. The others' are small, since it takes many clusters to get here.
_MOST_SHARED, _MOST_PRODUCTS = 1 << 24, 1 << 33


class Clusters(NamedTuple):
    """Clusters that have the same number r of rows, turned so that B is diagonal. See `small_samples`."""

    basis: Array  # (clusters, r, c): the rows of U.
    adjusted: Array  # (clusters, r, k): B^(-1/2) times the rows that give the scores.
    values: Array  # (clusters, r): B's diagonal, with 1 for a row that is left out because it has 0.
    overlaps: Array  # (clusters, r, r): U·M·U'.

    @property
    def heavy(self) -> Array:
        return np.asarray(self.values.min(axis=1) < HEAVY)

    def at(self, functions: Array) -> tuple[Array, Array, Array]:
        """For each function (the first axis), each cluster's own, surplus and row of Z."""
        rows = np.tensordot(self.adjusted, functions, (2, 1))
        own = np.einsum("gr,grf,grf->fg", self.values, rows, rows)
        surplus = np.einsum("grf,grf->fg", self.overlaps @ rows, rows)
        return own, surplus, (self.basis.transpose(0, 2, 1) @ rows).transpose(2, 0, 1)


@dataclass(frozen=True, eq=False)
class ByCluster(Satterthwaite):
    """From each cluster's rows, or from as many as have their cross-products."""

    clusters: tuple[Clusters, ...]
    middle: Array  # M
    fewest_rows: int  # In any cluster.
    coefficients: Array  # Those that have a standard error, as functions.
    overall: Array  # The functions of the summary's joint test; none if it cannot be made.

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def _heavy(self) -> Array:
        return np.concatenate([part.heavy for part in self.clusters])

    @cached_property
    def _sums(self) -> Sums | None:
        light, heavy = np.bincount(self._heavy, minlength=2).tolist()
        if not Sums.are_in_reach(light, heavy, len(self.middle), self.width):
            return None
        return Sums.of(self._matrices(np.eye(self.width)), self.middle, self.width).pooled()

    def pooled(self) -> Sums | OfCoefficients:
        """Without the rows. Where they are clusters of their own, even the sums are sums by row, and are left out."""
        if self.fewest_rows > 1 and self._sums is not None:
            return self._sums
        overall = np.linalg.qr(self.overall.T)[0].T
        eta = np.array([self.eta(overall) if len(overall) else np.nan])
        return OfCoefficients(self.coefficients, self.df_of(self.coefficients), overall, eta)

    def df_of(self, functions: Array) -> Array:
        if len(functions) >= MANY_FUNCTIONS and self._sums is not None:
            return self._sums.df_of(functions)
        found, is_heavy = np.empty(len(functions)), self._heavy
        light = ~is_heavy if is_heavy.any() else slice(None)  # A slice makes no copy.
        step = 4 * SLAB // (sum(part.values.size for part in self.clusters) + len(is_heavy) * len(self.middle)) + 1
        for start in range(0, len(functions), step):
            by_part = zip(*(part.at(functions[start : start + step]) for part in self.clusters), strict=True)
            own, surplus, z = (np.ascontiguousarray(np.concatenate(parts, axis=1)) for parts in by_part)
            pulled = z @ self.middle
            squares = (own**2).sum(axis=1) - (surplus[:, light] ** 2).sum(axis=1)
            squares += squared_traces(pulled[:, light], z[:, light])
            # P is symmetric, so each pair of a heavy cluster and another counts twice.
            entries = pulled[:, is_heavy] @ z.transpose(0, 2, 1)
            squares += 2 * (entries[..., light] ** 2).sum(axis=(1, 2))
            squares += 2 * (np.tril(entries[..., is_heavy], -1) ** 2).sum(axis=(1, 2))
            found[start : start + step] = own.sum(axis=1) ** 2 / squares
        return found

    def eta(self, functions: Array) -> float:
        q, c = len(functions), len(self.middle)
        unit = to_unit_mean(functions, np.asarray(sum(part.own.sum(axis=0) for part in self._matrices(functions))))
        paired = np.ones(len(self._heavy), bool)
        if len(paired) > (most := _most_paired(c, q)):
            shares = np.concatenate([np.einsum("gss->g", part.own) for part in self._matrices(unit)])
            paired[np.argsort(shares)[:-most]] = False
        total, kept, stop = 0.0, [], 0
        for part in self._matrices(unit):
            total += spread(part.own)
            kept.append(part.shared[paired[stop : (stop := stop + len(part.own))]])
        shared, is_heavy = np.concatenate(kept), self._heavy[paired]
        light, heavy = shared[~is_heavy], shared[is_heavy]
        total += spread_of_shared(light, self.middle) - spread(light.transpose(0, 2, 1) @ self.middle @ light)
        for g, pulled in enumerate(heavy.transpose(0, 2, 1) @ self.middle):
            total += 2 * (spread(pulled @ light) + spread(pulled @ heavy[:g]))
        return q * (q + 1) / total

    def _matrices(self, functions: Array) -> Iterator[Matrices]:
        step = SLAB // ((len(self.middle) + self.width) * len(functions) + 1) + 1
        for part in self.clusters:
            for start in range(0, len(part.values), step):
                some = Clusters(*(array[start : start + step] for array in part))
                rows = np.tensordot(some.adjusted, functions, (2, 1))
                own = rows.transpose(0, 2, 1) @ (some.values[:, :, None] * rows)
                yield Matrices(own, some.basis.transpose(0, 2, 1) @ rows, some.heavy)


def _most_paired(c: int, q: int) -> int:
    """The entries among m clusters take m·c·q values, and m·c·q² products times the lesser of m and c."""
    room = _MOST_PRODUCTS // (c * q * q)
    return max(min(_MOST_SHARED // (c * q), max(room // c, int(room**0.5))), 2)
