"""CR2's degrees of freedom for a function a: (tr P)² / tr(P²).

P has a row and a column for each cluster: the covariances of their adjusted scores, if the errors are independent. Off
its diagonal, P is Z·M·Z', where a cluster's row of Z is linear in a. Call the diagonal of P `own`, and that of Z·M·Z'
`surplus`. Then P is never formed, since

    tr(P²) = Σ own² - Σ surplus² + tr((Z'Z·M)²).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import Array, nonzero, row_norms
from linfit._linalg.pooling import principal_axes

# A cluster's surplus grows as 1 / (1 - leverage). Where 1 - leverage is under this, that difference of squares would
# lose six digits, so the cluster's row of P is written out.
HEAVY = 1e-3
# The most values in all clusters' matrices together, when they are pooled.
_MOST_VALUES = 1 << 25
# Two functions are multiples of each other if their cosine is this near to 1.
_PARALLEL = 1 - 1e-12


class Clusters(NamedTuple):
    """Clusters that have the same number r of rows, turned so that B is diagonal. See `small_samples`."""

    basis: Array  # (clusters, r, c): the rows of U.
    adjusted: Array  # (clusters, r, k): B^(-1/2) times the rows that give the scores.
    values: Array  # (clusters, r): B's diagonal, with 1 for a row that is left out because it has 0.


def _squared_trace(z: Array, middle: Array) -> float:
    """tr((Z·M·Z')²), through the shorter side of Z."""
    product = z @ middle @ z.T if len(z) < len(middle) else z.T @ z @ middle
    return float(np.einsum("ij,ji->", product, product))


def _packed(forms: Array) -> Array:
    """Quadratic forms, as the coefficients of the products of pairs: [[1, 2], [3, 4]] is 1·a₀² + 5·a₀a₁ + 4·a₁²."""
    first, second = np.triu_indices(forms.shape[-1])
    return np.asarray(forms[..., first, second] + (first != second) * forms[..., second, first])


@dataclass(frozen=True, eq=False)
class Sums:
    """The sums over the clusters. Each sum of squares is held as rows, and any with the same cross-products will do."""

    trace: Array  # tr P, as a packed form.
    added: Array  # Packed forms, whose squares add up to Σ own².
    taken: Array  # Likewise Σ surplus².
    shared: Array  # (rows, c, k): times a function, these have Z's cross-products.
    middle: Array  # M

    @classmethod
    def of(cls, own: Array, shared: Array, middle: Array, heavy: Array) -> "Sums":
        """From each cluster's matrices: its `own` is a'·own·a, and its row of Z is shared·a."""
        light, heavy_ones, added = shared[~heavy], shared[heavy], _packed(own)
        trace = added.sum(axis=0)
        for g, matrix in enumerate(heavy_ones):
            # P is symmetric, so each pair of clusters counts twice.
            pairs = _packed(matrix.T @ middle @ np.concatenate([light, heavy_ones[:g]]))
            added = principal_axes(np.concatenate([added, np.sqrt(2) * pairs]))
        return cls(trace, added, _packed(light.transpose(0, 2, 1) @ middle @ light), light, middle)

    def pooled(self) -> "Sums":
        """With no row that is any one cluster's, and with no more rows than the number of columns calls for."""
        count, c, k = self.shared.shape
        axes = principal_axes(self.shared.reshape(count, c * k))
        shared = axes.reshape(len(axes), c, k)
        return Sums(self.trace, principal_axes(self.added), principal_axes(self.taken), shared, self.middle)

    @property
    def width(self) -> int:
        return int(self.shared.shape[2])

    def df(self, functions: Array) -> Array:
        first, second = np.triu_indices(self.width)
        found = np.empty(len(functions))
        for i, function in enumerate(functions):
            pairs = function[first] * function[second]
            added, taken = self.added @ pairs, self.taken @ pairs
            squares = added @ added - taken @ taken + _squared_trace(self.shared @ function, self.middle)
            found[i] = (self.trace @ pairs) ** 2 / squares
        return found


@dataclass(frozen=True, eq=False)
class OfCoefficients:
    """Only the coefficients' own degrees of freedom. Any other function takes the smallest of them."""

    functions: Array
    values: Array

    @property
    def width(self) -> int:
        return int(self.functions.shape[1])

    @property
    def smallest(self) -> float:
        return float(self.values.min()) if len(self.values) else 1.0  # Satterthwaite's are never under 1.

    def df(self, functions: Array) -> Array:
        if not len(self.values):
            return np.full(len(functions), self.smallest)
        lengths = np.outer(row_norms(functions), row_norms(self.functions))
        cosines = np.abs(functions @ self.functions.T) / nonzero(lengths)
        return np.where(cosines.max(axis=1) > _PARALLEL, self.values[cosines.argmax(axis=1)], self.smallest)

    def pooled(self) -> "OfCoefficients":
        return self


@dataclass(frozen=True, eq=False)
class ByCluster:
    """From each cluster's rows, or from as many as have their cross-products."""

    clusters: tuple[Clusters, ...]
    middle: Array  # M
    fewest_rows: int  # In any cluster.
    coefficients: Array  # Those that have a standard error, as functions.

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def _heavy(self) -> Array:
        return np.concatenate([part.values.min(axis=1) < HEAVY for part in self.clusters])

    def df(self, functions: Array) -> Array:
        found, is_heavy = np.empty(len(functions)), self._heavy
        light = ~is_heavy if is_heavy.any() else slice(None)  # A slice makes no copy.
        for i, function in enumerate(functions):
            by_part = zip(*(_at(part, function) for part in self.clusters), strict=True)
            own, surplus, z = map(np.concatenate, by_part)
            squares = own @ own - surplus[light] @ surplus[light] + _squared_trace(z[light], self.middle)
            pulled = z[is_heavy] @ self.middle
            # P is symmetric, so each pair of clusters counts twice.
            squares += 2 * ((pulled @ z[light].T) ** 2).sum() + 2 * (np.tril(pulled @ z[is_heavy].T, -1) ** 2).sum()
            found[i] = own.sum() ** 2 / squares
        return found

    def pooled(self) -> Sums | OfCoefficients:
        """Without the rows. Where they are clusters of their own, even the sums are sums by row, and are left out."""
        count = sum(len(part.values) for part in self.clusters)
        if self.fewest_rows == 1 or count * len(self.middle) * self.width > _MOST_VALUES:
            return OfCoefficients(self.coefficients, self.df(self.coefficients))
        own = [rows.transpose(0, 2, 1) @ (values[:, :, None] * rows) for _, rows, values in self.clusters]
        shared = [basis.transpose(0, 2, 1) @ rows for basis, rows, _ in self.clusters]
        return Sums.of(np.concatenate(own), np.concatenate(shared), self.middle, self._heavy).pooled()


Satterthwaite = ByCluster | Sums | OfCoefficients


def _at(clusters: Clusters, function: Array) -> tuple[Array, Array, Array]:
    """For one function, each cluster's own, surplus and row of Z."""
    rows = np.einsum("grk,k->gr", clusters.adjusted, function)
    own = np.einsum("gr,gr,gr->g", clusters.values, rows, rows)
    return own, own - np.einsum("gr,gr->g", rows, rows), np.einsum("gr,grc->gc", rows, clusters.basis)
