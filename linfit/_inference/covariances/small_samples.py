"""CR2 and CR3: clustered errors that allow for each cluster's leverage, without a rows × rows matrix.

A cluster's residuals e are multiplied by B^(-power), where B = I + U·M·U' and U has only a few columns. For CR3, and
for CR2 without weights, U is the cluster's rows of Q, and M = -I. All that is needed is [U e]'·B^(-power)·[U e], which
is the same for any rows that have the cross-products of [U e]. So a cluster that has more rows than [U e] has columns
is replaced by that many, and B is never larger than the shorter side of the cluster.

With weights, CR2 is estimatr's: B = (I - H)(I - H)' for the unweighted rows. Then U = [W^(-1/2)·Q, W^(1/2)·Q], and
M = [[Q'WQ, -I], [-I, 0]].
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._errors import PastLimit
from linfit._fit import Fit
from linfit._inference.covariances.by_cluster import ByCluster, Clusters
from linfit._inference.covariances.one_cluster import WHOLE, cluster_blocks
from linfit._inference.covariances.sandwich import Sandwich
from linfit._inference.covariances.satterthwaite import adjusted_part
from linfit._inference.covariances.ways import Way, undefined_in
from linfit._inference.goodness import overall_hypothesis, overall_test
from linfit._inference.leverage import basis_rows, on_effects
from linfit._linalg.arrays import NO_COLUMNS, Array
from linfit._linalg.scores import Scores
from linfit._linalg.tallies import GroupSums, add_products
from linfit._linalg.whitened import Whitened

# The most values in all clusters' rows together, counting no more rows for a cluster than there are columns.
MOST_VALUES = 1 << 25
# The most products in a function's degrees of freedom, which take clusters × columns².
_MOST_PRODUCTS = 1 << 28


@dataclass(frozen=True)
class _Covered:
    """Which of the columns of Q the adjustment covers: those of the block or none of them, and then the others."""

    levels: int
    dense: int
    nested: bool  # Whether each level of the block lies within one cluster.
    weighted: bool

    @property
    def with_block(self) -> bool:
        """A nested block has leverage 1 and no score, so it can be left out, unless weights make it a part of B."""
        return bool(self.levels) and (self.weighted or not self.nested)

    @property
    def shared(self) -> int:
        """How many of them reach more than one cluster. They are the last."""
        return self.dense if self.nested else self.count

    @property
    def count(self) -> int:
        return self.dense + self.levels * self.with_block

    def on_effects(self, fit: Fit, rows: Array) -> Whitened:
        block = rows[:, : self.levels] if self.with_block else scipy.sparse.csr_array((len(rows), self.levels))
        return on_effects(fit, Whitened(rows[:, self.count - self.dense :], block if self.levels else None))


def adjusted(way: Way, kind: str, most_work: float = np.inf) -> Sandwich:
    fit, clusters = way.fit, way.clusters
    weighted = kind == "CR2" and fit.design.spec.weights is not None
    columns = _columns(way, weighted)
    count, sizes = columns.count, _sizes(fit, clusters)
    width, seen = count * (1 + weighted) + 1, int(np.count_nonzero(sizes))
    _check_room(sizes, width, columns.shared * (1 + weighted) + 1, kind)
    # Each row's products, and for each cluster two decompositions of about five times the cube of its shorter side.
    if fit.nobs * width**2 + 10 * (np.minimum(sizes, width) ** 3.0).sum() > most_work:
        raise PastLimit(f"{kind} would take too long")
    directions = undefined_in(way)
    stacks = list(_short_rows(fit, clusters, sizes, width, columns.with_block, weighted))

    spread, scoring = None, slice(width - 1 - count, width - 1)
    if weighted:
        on_q = [rows[..., scoring] for rows in stacks]
        spread = np.asarray(sum(np.tensordot(rows, rows, ([0, 1], [0, 1])) for rows in on_q))  # Q'WQ
    local = count - columns.shared
    shared_spread = None if spread is None else spread[local:, local:]
    to_effects = None if fit.design.absorption is None else columns.on_effects(fit, np.eye(count)).dense
    scores, parts = [], []
    for stack in stacks:
        basis = stack[..., :-1]
        values, vectors = np.linalg.eigh(_times_middle(basis, spread) @ basis.transpose(0, 2, 1))
        rows, kept = vectors.transpose(0, 2, 1) @ stack, values > -WHOLE  # A singular B has a pseudo-inverse.
        diagonal = np.where(kept, 1 + values, 1.0)
        scaled = rows[..., scoring] * (kept / diagonal ** (0.5 if kind == "CR2" else 1))[..., None]
        scores.append(np.einsum("gr,grk->gk", rows[..., -1], scaled))
        if kind == "CR2":
            shared = _without_local(rows[..., :-1], spread, local)
            overlaps = _times_middle(shared, shared_spread) @ shared.transpose(0, 2, 1)
            on_functions = scaled[..., local:] if to_effects is None else scaled @ to_effects
            parts.append(Clusters(shared, on_functions, diagonal, overlaps))

    pooled = Scores.of([columns.on_effects(fit, np.concatenate(scores))])
    sandwich = Sandwich(
        ((1.0, pooled),), fit.sigma**2, seen - 1, kind, "", (seen,), directions, nested=way.nesting.share
    )
    if kind == "CR3":
        return sandwich
    coefficients = fit.translation.whitened
    known = coefficients.take(np.flatnonzero(~np.isnan(sandwich.variances(coefficients))))
    tested = replace(fit, own_covariance=sandwich)
    overall = known.take(NO_COLUMNS) if np.isnan(overall_test(tested).f) else overall_hypothesis(tested).functions
    functions = (adjusted_part(own, parts[0].adjusted.shape[2]) for own in (known, overall))
    middle = _times_middle(np.eye(columns.shared * (1 + weighted)), shared_spread)
    return replace(sandwich, freedom=ByCluster(tuple(parts), middle, int(sizes[sizes > 0].min()), *functions))


def _times_middle(rows: Array, spread: Array | None) -> Array:
    """rows·M, from Q'WQ if there are weights. Of M's four blocks, only that one takes a product."""
    if spread is None:
        return -rows
    first, second = np.split(rows, 2, axis=-1)
    return np.concatenate([first @ spread - second, -first], axis=-1)


def _without_local(basis: Array, spread: Array | None, local: int) -> Array:
    """U without Q's first columns, which each lie within one cluster. Between two clusters, U·M·U' is as it was.

    Write U = [L₁, D₁, L₂, D₂], with L for those columns. Two clusters have no L in common, so all that L adds between
    them is L₁·S·D₁' and its transpose, where S is that corner of Q'WQ. So [D₁, D₂ - L₁·S] will do.
    """
    if spread is None or not local:
        return basis
    first, second = np.split(basis, 2, axis=-1)
    folded = second[..., local:] - first[..., :local] @ spread[:local, local:]
    return np.concatenate([first[..., local:], folded], axis=-1)


def _columns(way: Way, weighted: bool) -> _Covered:
    solution, absorption = way.fit.solution, way.fit.design.absorption
    if absorption is None:
        whole_levels = sum(len(part) for part in way.undefined if not part.dense.any())
        nested = whole_levels == np.count_nonzero(solution.reciprocals)
        return _Covered(len(solution.reciprocals), solution.root.shape[1], nested, weighted)
    dummies = absorption.basis_rows([NO_COLUMNS] * len(absorption.groupings))
    largest, dense = absorption.absorber.needed[0], dummies.dense.shape[1] + solution.rank - 1
    return _Covered(len(absorption.groupings[largest]), dense, largest in way.nesting.factors, weighted)


def _sizes(fit: Fit, clusters: Groups) -> Array:
    """How many rows that have weight each cluster has."""

    def counted(rows: CodedRows) -> GroupSums:
        codes, sums = clusters.codes(rows.frame), GroupSums(1, len(clusters), rows.size)
        codes = codes[codes >= 0 if rows.frame.used is None else (codes >= 0) & rows.frame.used]
        sums.add(codes, [np.ones(len(codes))])
        return sums

    return np.asarray(fit.rows.reduce(counted, also=clusters.unread).total[0], np.intp)


def _check_room(sizes: Array, width: int, shared_width: int, kind: str) -> None:
    count, values = np.count_nonzero(sizes), int(np.minimum(sizes, width).sum()) * width
    if max(values, 2 * width**2) > MOST_VALUES:
        need, limit = f"{max(values, 2 * width**2):,} values", MOST_VALUES
    elif kind == "CR2" and count * shared_width**2 > _MOST_PRODUCTS:
        need, limit, width = f"{count * shared_width**2:,} products for each test", _MOST_PRODUCTS, shared_width
    else:
        return
    raise PastLimit(
        f"with {width:,} columns in each of {count:,} clusters, {kind} takes {need}, past the limit of {limit:,}. "
        "With many clusters, HC1 is as good."
    )


def _short_rows(
    fit: Fit, clusters: Groups, sizes: Array, width: int, with_block: bool, weighted: bool
) -> Iterator[Array]:
    """Stacks of (clusters, rows, width): each cluster's [U e], or `width` rows that have its cross-products."""
    long = sizes > width
    places = long.cumsum() - 1  # Of each long cluster, among the long ones.

    def gathered(rows: CodedRows) -> list[Any]:
        sums, held, owners = np.zeros((long.sum(), width, width)), [], []
        for part, own in cluster_blocks(fit, rows, clusters, room=width):
            if part.weights is not None:
                own = own[part.weights > 0]
                part = part.take(np.flatnonzero(part.weights))
            basis = basis_rows(part)
            q, root = basis.written_out() if with_block else basis.dense, part.weighted(np.ones(len(part)))[:, None]
            residuals = part.residuals[:, None]
            vectors = [q / root, q * root, residuals] if weighted else [q, residuals * root]
            columns = np.concatenate([vector.T for vector in vectors]).T
            summed = long[own]
            held.append(columns[~summed])
            owners.append(own[~summed])
            if summed.any():
                add_products(sums, places[own[summed]], columns if summed.all() else columns[summed])
        return [sums, held, owners]

    sums, held, owners = fit.rows.reduce(gathered, add_each, clusters.unread)
    rows, owners = np.concatenate(held), np.concatenate(owners)
    order = np.argsort(owners, kind="stable")
    own_sizes = sizes[owners[order]]
    for size in np.unique(own_sizes):
        yield rows[order[own_sizes == size]].reshape(-1, size, width)
    if long.any():
        yield _roots(sums)


def _roots(products: Array) -> Array:
    """For each of a stack of cross-products, a square matrix of rows that has them."""
    scales = np.sqrt(np.einsum("gii->i", products))
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(scales, scales))
    return np.asarray(np.sqrt(values.clip(0))[..., None] * vectors.transpose(0, 2, 1) * scales)
