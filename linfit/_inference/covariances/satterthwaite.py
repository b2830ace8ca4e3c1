"""The degrees of freedom of a sum of squared scores, from its mean and variance if the errors are independent.

For a function a, let P hold the covariances of the scores, with a row and a column for each cluster. Satterthwaite's df
are (tr P)² / tr(P²). Off its diagonal, P is Z·M·Z', where a cluster's row of Z is linear in a. Call the diagonal of P
`own`, and that of Z·M·Z' `surplus`. Then P is never formed, since

    tr(P²) = Σ own² - Σ surplus² + tr((Z'Z·M)²).

For q functions, each entry of P is a q × q matrix F. Scale them so that the diagonal ones add up to the identity.
Then Hotelling's η is q(q + 1) / Σ [tr(F²) + (tr F)²], as in Pustejovsky and Tipton (2018), and the sum parts as above.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit._inference.covariances.freedom import Freedom
from linfit._linalg.arrays import Array, nonzero, row_forms, row_norms, row_squares, triangle_of
from linfit._linalg.covariance import Reference
from linfit._linalg.pooling import cost_of_axes, principal_axes, with_rows
from linfit._linalg.whitened import Whitened

# A cluster's surplus grows as 1 / (1 - leverage). Where 1 - leverage is under this, that difference of squares would
# lose six digits, so the cluster's row of P is written out.
HEAVY = 1e-3
# Clusters' matrices, and functions' products of pairs, are written out about this many values at a time.
SLAB = 1 << 20
# From this many functions on, it pays to pool the sums first.
MANY_FUNCTIONS = 1000
# The most values in the pooled sums, and the most products in pooling them: 64 MiB, and a few seconds.
_MOST_VALUES, _MOST_PRODUCTS = 1 << 23, 1 << 36
# Two functions are multiples of each other if their cosine is this near to 1.
_PARALLEL = 1 - 1e-12


class Satterthwaite(Freedom):
    """It takes functions as rows of `width` entries."""

    @property
    def words(self) -> str:
        return "Satterthwaite's"

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def df_of(self, functions: Array) -> Array: ...

    @abstractmethod
    def eta(self, functions: Array) -> float: ...

    def df(self, functions: Whitened) -> Array:
        return self.df_of(adjusted_part(functions, self.width))

    def reference(self, functions: Whitened) -> Reference:
        return Reference.hotelling(len(functions), self.eta(adjusted_part(functions, self.width)))


def adjusted_part(functions: Whitened, width: int) -> Array:
    """The entries that CR2's adjustment covers. A block that it left out is undefined, so its entries do not count."""
    return functions.written_out() if width > functions.dense.shape[1] else functions.dense


class Matrices(NamedTuple):
    """Of some clusters. For a function a, a cluster's `own` is a'·own·a, and its row of Z is shared·a."""

    own: Array  # (clusters, k, k)
    shared: Array  # (clusters, c, k)
    heavy: Array


def squared_traces(left: Array, right: Array) -> Array:
    """tr((left·right')²) for stacks of matrices, through their shorter side."""
    wide = left.shape[-2] < left.shape[-1]
    product = left @ right.swapaxes(-1, -2) if wide else left.swapaxes(-1, -2) @ right
    return np.asarray(np.einsum("...ij,...ji->...", product, product))


def spread(entries: Array) -> float:
    """Σ tr(F²) + (tr F)², over a stack of P's entries."""
    return float(np.einsum("gst,gts->", entries, entries) + (np.einsum("gss->g", entries) ** 2).sum())


def spread_of_shared(shared: Array, middle: Array) -> float:
    """The same over all the entries of Z·M·Z', from Z as (clusters, c, q)."""
    z = np.ascontiguousarray(shared.transpose(2, 0, 1))
    pulled = z @ middle
    # The pair of functions (s, t) gives what (t, s) does.
    by_pair = (squared_traces(one, z[s:]) for s, one in enumerate(pulled))
    squares = sum(2 * traces.sum() - traces[0] for traces in by_pair)
    return float(squares + squared_traces(np.hstack(list(pulled)), np.hstack(list(z))))


def to_unit_mean(functions: Array, mean: Array) -> Array:
    """Mixtures of the functions, whose estimated covariance has the identity for its mean, where theirs has `mean`."""
    values, vectors = np.linalg.eigh(mean)
    return np.asarray((vectors / np.sqrt(values)).T @ functions)


def _pairs(width: int) -> int:
    return width * (width + 1) // 2


def pair_products(rows: Array) -> Array:
    """The row (a₀, a₁) gives a₀², a₀a₁ and a₁²."""
    first, second = np.triu_indices(rows.shape[1])
    return np.asarray(rows[:, first] * rows[:, second])


def packed(forms: Array, sign: int = 1) -> Array:
    """Quadratic forms, as the coefficients of the products of pairs: [[1, 2], [3, 4]] is 1·a₀² + 5·a₀a₁ + 4·a₁².

    With the sign -1, what that leaves out: 2 - 3 for the pair (0, 1).
    """
    first, second = np.triu_indices(forms.shape[-1])
    return np.asarray((forms[..., first, second] + sign * forms[..., second, first]) / (1 + (first == second)))


def _on_functions(forms: Array, functions: Array, sign: int = 1) -> Array:
    """Packed forms as q × q matrices of some functions: symmetric or, with the sign -1, antisymmetric."""
    width = functions.shape[1]
    upper = np.zeros((len(forms), width, width))
    upper[:, *np.triu_indices(width)] = forms / 2
    halves = functions @ upper @ functions.T
    return np.asarray(halves + sign * halves.transpose(0, 2, 1))


@dataclass(frozen=True, eq=False)
class Sums(Satterthwaite):
    """The sums over the clusters. Each sum of squares is held as rows, and any with the same cross-products will do."""

    trace: Array  # tr P, as a packed form.
    added: Array  # Packed forms, whose squares add up to Σ own².
    taken: Array  # Likewise Σ surplus².
    shared: Array  # (rows, c, k): times a function, these have Z's cross-products.
    middle: Array  # M
    twisted: Array  # The antisymmetric parts of the entries that are written out, which only a joint test sees.

    @classmethod
    def of(cls, slabs: Iterable[Matrices], middle: Array, width: int) -> Sums:
        c, k, pairs = len(middle), width, _pairs(width)
        trace, heavy_ones, flat = np.zeros(pairs), list[Array](), np.empty((0, c * k))
        added, taken, twisted = np.empty((3, 0, pairs))
        for own, shared, heavy in slabs:
            forms, light = packed(own), shared[~heavy]
            trace += forms.sum(axis=0)
            added = with_rows(added, forms)
            taken = with_rows(taken, packed(light.transpose(0, 2, 1) @ middle @ light))
            flat = with_rows(flat, light.reshape(len(light), c * k))
            heavy_ones.extend(shared[heavy])
        if heavy_ones and len(flat) > c * k:
            flat = triangle_of(flat)
        every = np.concatenate([flat.reshape(len(flat), c, k), np.reshape(heavy_ones, (len(heavy_ones), c, k))])
        for g in range(len(flat), len(every)):
            # A heavy cluster, with each that is before it. P is symmetric, so each pair of clusters counts twice.
            entries = np.sqrt(2) * every[g].T @ middle @ every[:g]
            added, twisted = with_rows(added, packed(entries)), with_rows(twisted, packed(entries, -1))
        return cls(trace, added, taken, every[: len(flat)], middle, twisted)

    @staticmethod
    def are_in_reach(light: int, heavy: int, c: int, k: int) -> bool:
        """Whether the pooled sums of so many clusters are within the limits."""
        shared = min(light, c * k)
        with_heavy = heavy * shared + heavy * (heavy - 1) // 2
        shapes = (light + heavy + with_heavy, _pairs(k)), (light, _pairs(k)), (with_heavy, _pairs(k)), (light, c * k)
        values, products = map(sum, zip(*(cost_of_axes(*shape) for shape in shapes), strict=True))
        forming = (light + heavy) * c * k * (c + k) + with_heavy * c * k**2
        return bool(values + c**2 <= _MOST_VALUES and products + forming <= _MOST_PRODUCTS)

    def pooled(self) -> Sums:
        return self._pooled

    @cached_property
    def _pooled(self) -> Sums:
        """With no row that is any one cluster's, and with no more rows than the number of columns calls for."""
        count, c, k = self.shared.shape
        axes = principal_axes(self.shared.reshape(count, c * k))
        added, taken, twisted = map(principal_axes, (self.added, self.taken, self.twisted))
        return Sums(self.trace, added, taken, axes.reshape(len(axes), c, k), self.middle, twisted)

    @property
    def width(self) -> int:
        return int(self.shared.shape[2])

    def mean(self, functions: Array) -> Array:
        """The mean of the functions' estimated covariance matrix, if errors are independent with variance 1."""
        return np.asarray(_on_functions(self.trace[None], functions)[0])

    def mean_variances(self, functions: Array) -> Array:
        """Its diagonal."""
        return row_forms(functions, self.mean(np.eye(self.width)))

    def df_of(self, functions: Array) -> Array:
        sums = self.pooled() if len(functions) >= MANY_FUNCTIONS else self
        step = SLAB // (len(sums.trace) + len(sums.added) + sums.shared[..., :1].size + 1) + 1
        found = np.empty(len(functions))
        for start in range(0, len(functions), step):
            some = functions[start : start + step]
            pairs, z = pair_products(some), np.tensordot(some, sums.shared, (1, 2))
            squares = row_squares(pairs @ sums.added.T) - row_squares(pairs @ sums.taken.T)
            found[start : start + step] = (pairs @ sums.trace) ** 2 / (squares + squared_traces(z @ sums.middle, z))
        return found

    def eta(self, functions: Array) -> float:
        unit, q = to_unit_mean(functions, self.mean(functions)), len(functions)
        total = spread(_on_functions(self.added, unit)) + spread(_on_functions(self.twisted, unit, -1))
        total += spread_of_shared(self.shared @ unit.T, self.middle) - spread(_on_functions(self.taken, unit))
        return q * (q + 1) / total


@dataclass(frozen=True, eq=False)
class OfCoefficients(Satterthwaite):
    """Only the degrees of freedom that a summary shows. Any other test takes the smallest of the coefficients'."""

    functions: Array
    values: Array
    overall: Array  # Orthonormal functions that span the summary's joint test, if it can be made.
    overall_eta: Array  # One number.

    @property
    def width(self) -> int:
        return int(self.functions.shape[1])

    @property
    def smallest(self) -> float:
        return float(self.values.min()) if len(self.values) else 1.0  # Satterthwaite's are never under 1.

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            "Only the summary's own degrees of freedom were saved, so any other test takes the smallest of the "
            f"coefficients', {self.smallest:.3g}. For its own, fit again with update(data=).",
        )

    def df_of(self, functions: Array) -> Array:
        if not len(self.values):
            return np.full(len(functions), self.smallest)
        lengths = np.outer(row_norms(functions), row_norms(self.functions))
        cosines = np.abs(functions @ self.functions.T) / nonzero(lengths)
        return np.asarray(np.where(cosines.max(axis=1) > _PARALLEL, self.values[cosines.argmax(axis=1)], self.smallest))

    def eta(self, functions: Array) -> float:
        spanned = row_norms(functions @ self.overall.T) > _PARALLEL * row_norms(functions)
        return float(self.overall_eta[0]) if len(functions) == len(self.overall) and spanned.all() else self.smallest
