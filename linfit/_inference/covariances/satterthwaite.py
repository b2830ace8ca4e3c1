"""CR2's degrees of freedom for a function a: (tr P)² / tr(P²).

P has a row and a column for each cluster: the covariances of their adjusted scores, if the errors are independent. Off
its diagonal, P is Z·M·Z', where a cluster's row of Z is linear in a. Call the diagonal of P `own`, and that of Z·M·Z'
`surplus`. Then P is never formed, since

    tr(P²) = Σ own² - Σ surplus² + tr((Z'Z·M)²).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import Array, nonzero, row_norms, row_squares, triangle_of
from linfit._linalg.pooling import cost_of_axes, principal_axes, with_rows

# A cluster's surplus grows as 1 / (1 - leverage). Where 1 - leverage is under this, that difference of squares would
# lose six digits, so the cluster's row of P is written out.
HEAVY = 1e-3
# The most values in the pooled sums, and the most products in pooling them: 64 MiB, and a few seconds.
_MOST_VALUES, _MOST_PRODUCTS = 1 << 23, 1 << 36
# Clusters' matrices, and functions' products of pairs, are written out about this many values at a time.
_SLAB = 1 << 20
# Two functions are multiples of each other if their cosine is this near to 1.
_PARALLEL = 1 - 1e-12


class Clusters(NamedTuple):
    """Clusters that have the same number r of rows, turned so that B is diagonal. See `small_samples`."""

    basis: Array  # (clusters, r, c): the rows of U.
    adjusted: Array  # (clusters, r, k): B^(-1/2) times the rows that give the scores.
    values: Array  # (clusters, r): B's diagonal, with 1 for a row that is left out because it has 0.
    overlaps: Array  # (clusters, r, r): U·M·U'.


class Matrices(NamedTuple):
    """Of some clusters. For a function a, a cluster's `own` is a'·own·a, and its row of Z is shared·a."""

    own: Array  # (clusters, k, k)
    shared: Array  # (clusters, c, k)
    heavy: Array


def _squared_trace(z: Array, middle: Array) -> float:
    """tr((Z·M·Z')²), through the shorter side of Z."""
    product = z @ middle @ z.T if len(z) < len(middle) else z.T @ z @ middle
    return float(np.einsum("ij,ji->", product, product))


def _pairs(width: int) -> int:
    return width * (width + 1) // 2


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
    def of(cls, slabs: Iterable[Matrices], middle: Array, width: int) -> "Sums":
        c, k, pairs = len(middle), width, _pairs(width)
        trace, heavy_ones = np.zeros(pairs), list[Array]()
        added, taken, flat = np.empty((0, pairs)), np.empty((0, pairs)), np.empty((0, c * k))
        for own, shared, heavy in slabs:
            forms, light = _packed(own), shared[~heavy]
            trace += forms.sum(axis=0)
            added = with_rows(added, forms)
            taken = with_rows(taken, _packed(light.transpose(0, 2, 1) @ middle @ light))
            flat = with_rows(flat, light.reshape(len(light), c * k))
            heavy_ones.extend(shared[heavy])
        if heavy_ones and len(flat) > c * k:
            flat = triangle_of(flat)
        every = np.concatenate([flat.reshape(len(flat), c, k), np.reshape(heavy_ones, (len(heavy_ones), c, k))])
        for g in range(len(flat), len(every)):
            # A heavy cluster, with each that is before it. P is symmetric, so each pair of clusters counts twice.
            added = with_rows(added, np.sqrt(2) * _packed(every[g].T @ middle @ every[:g]))
        return cls(trace, added, taken, every[: len(flat)], middle)

    @staticmethod
    def are_in_reach(light: int, heavy: int, c: int, k: int) -> bool:
        """Whether the pooled sums of so many clusters are within the limits."""
        shared = min(light, c * k)
        with_heavy = heavy * shared + heavy * (heavy - 1) // 2
        shapes = (light + heavy + with_heavy, _pairs(k)), (light, _pairs(k)), (light, c * k)
        values, products = map(sum, zip(*(cost_of_axes(*shape) for shape in shapes), strict=True))
        forming = (light + heavy) * c * k * (c + k) + with_heavy * c * k**2
        return bool(values + c**2 <= _MOST_VALUES and products + forming <= _MOST_PRODUCTS)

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
        found, step = np.empty(len(functions)), _SLAB // (len(first) + self.shared[..., :1].size + 1) + 1
        for start in range(0, len(functions), step):
            some = functions[start : start + step]
            pairs = some[:, first] * some[:, second]
            squares = row_squares(pairs @ self.added.T) - row_squares(pairs @ self.taken.T)
            squares += [_squared_trace(z, self.middle) for z in np.tensordot(some, self.shared, (1, 2))]
            found[start : start + step] = (pairs @ self.trace) ** 2 / squares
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
        return np.concatenate([_are_heavy(part.values) for part in self.clusters])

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
        light, heavy = np.bincount(self._heavy, minlength=2).tolist()
        if self.fewest_rows == 1 or not Sums.are_in_reach(light, heavy, len(self.middle), self.width):
            return OfCoefficients(self.coefficients, self.df(self.coefficients))
        return Sums.of(self._matrices(), self.middle, self.width).pooled()

    def _matrices(self) -> Iterator[Matrices]:
        step = _SLAB // ((len(self.middle) + self.width) * self.width + 1) + 1
        for part in self.clusters:
            for start in range(0, len(part.values), step):
                basis, rows, values, _ = (array[start : start + step] for array in part)
                own = rows.transpose(0, 2, 1) @ (values[:, :, None] * rows)
                yield Matrices(own, basis.transpose(0, 2, 1) @ rows, _are_heavy(values))


Satterthwaite = ByCluster | Sums | OfCoefficients


def _are_heavy(values: Array) -> Array:
    return np.asarray(values.min(axis=1) < HEAVY)


def _at(clusters: Clusters, function: Array) -> tuple[Array, Array, Array]:
    """For one function, each cluster's own, surplus and row of Z."""
    rows = np.einsum("grk,k->gr", clusters.adjusted, function)
    own = np.einsum("gr,gr,gr->g", clusters.values, rows, rows)
    surplus = np.einsum("gr,gr->g", np.einsum("grs,gs->gr", clusters.overlaps, rows), rows)
    return own, surplus, np.einsum("gr,grc->gc", rows, clusters.basis)
