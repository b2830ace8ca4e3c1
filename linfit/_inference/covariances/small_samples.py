"""CR2 and CR3: clustered errors that allow for each cluster's leverage, without a rows × rows matrix.

A cluster's residuals e are multiplied by B^(-power), where B = I + U·C·U' and U has only a few columns. For CR3, and
for CR2 without weights, U is the cluster's rows of Q, and C = -I. With Γ = U'U = F·F', any function of B has

    U'·f(B)·U = F · f(I + F'CF) · F',

so all comes from each cluster's cross-products. e is taken into U as a last column, on which C is zero.

With weights, CR2 is estimatr's: B = (I - H)(I - H)' for the unweighted rows. Then U = [W^(-1/2)·Q, W^(1/2)·Q].
"""

from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.groups import Groups
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._inference.covariances.one_cluster import (
    WHOLE,
    cluster_blocks,
    constant_of,
    dominant_clusters,
    nested_factors,
    resting_on_one,
    slopes_on_one,
)
from linfit._inference.covariances.sandwich import Sandwich, Satterthwaite
from linfit._inference.leverage import basis_rows, on_effects
from linfit._linalg.arrays import Array
from linfit._linalg.tallies import GroupSums
from linfit._linalg.whitened import Scores, Whitened

# The most values in all clusters' cross-products together.
MOST_PRODUCTS = 1 << 25
# With this many rows a cluster, a matrix product for each is quicker than sums by cluster of every product.
_LONG_CLUSTERS = 256


def adjusted(fit: Fit, clusters: Groups, kind: str) -> Sandwich:
    weighted = kind == "CR2" and fit.design.spec.weights is not None
    undefined, levels, dense, nested = _shape(fit, clusters)
    # A block whose levels each lie within one cluster has leverage 1 there and no score, so it can be left out.
    with_block = bool(levels) and (weighted or not nested)
    count = dense + levels * with_block
    products, seen = _cross_products(fit, clusters, count, with_block, weighted)

    middle = -np.eye(count)
    if weighted:
        spread = products[:, count:-1, count:-1].sum(axis=0)  # Q'WQ
        middle = np.block([[spread, middle], [middle, np.zeros((count, count))]])
    scoring = slice(len(middle) - count, len(middle))
    once, twice = _through_inverse(products, middle, 0.5 if kind == "CR2" else 1.0)

    def on_solution(rows: Array) -> Whitened:
        block = rows[:, :levels] if with_block else scipy.sparse.csr_array((len(rows), levels)) if levels else None
        return on_effects(fit, Whitened(rows[:, count - dense :], block))

    scores, df = Scores.of([on_solution(once[:, scoring, -1])]), None
    if kind == "CR2":
        own, shared = twice[:, scoring, scoring], once[:, :-1, scoring]
        if fit.design.absorption is not None:
            effects = on_solution(np.eye(count)).dense
            own, shared = effects.T @ own @ effects, shared @ effects
        df = Satterthwaite(own, shared, middle)
    directions = Scores.of(undefined) if undefined else None
    return Sandwich(((1.0, scores),), fit.sigma**2, seen - 1, kind, "", (seen,), directions, df)


def _shape(fit: Fit, clusters: Groups) -> tuple[list[Whitened], int, int, bool]:
    """What rests on one cluster; Q's width in its block, and beside it; and whether the block is nested."""
    solution, absorption = fit.solution, fit.design.absorption
    if absorption is None:
        dense = solution.root.shape[1]
        undefined = resting_on_one(fit, clusters, Scores(np.empty((0, dense))))
        alone = sum(len(part) for part in undefined if not part.dense.any())
        return undefined, len(solution.reciprocals), dense, alone == np.count_nonzero(solution.reciprocals)
    dummies, nested = (
        absorption.basis_rows([np.empty(0, np.intp)] * len(absorption.groupings)),
        nested_factors(fit, clusters),
    )
    undefined = slopes_on_one(fit, clusters, dominant_clusters(fit, clusters)) + [constant_of(fit)] * bool(nested)
    largest = absorption.absorber.needed[0]
    return undefined, len(absorption.groupings[largest]), dummies.dense.shape[1] + solution.rank - 1, largest in nested


def _cross_products(fit: Fit, clusters: Groups, count: int, with_block: bool, weighted: bool) -> tuple[Array, int]:
    """[U e]'[U e] for each cluster that has weight, and how many there are."""
    width = count * (1 + weighted) + 1
    if len(clusters) * width**2 > MOST_PRODUCTS:
        raise LinfitError(
            f"CR2 and CR3 take a matrix of {width:,} × {width:,} for each of {len(clusters):,} clusters, past the "
            f"limit of {MOST_PRODUCTS:,} values. With many clusters, HC1 is as good."
        )
    upper = np.triu_indices(width)

    def summed(rows: CodedRows) -> Any:
        sums = GroupSums(len(upper[0]) + 1, len(clusters), rows.size)
        for part, own in cluster_blocks(fit, rows, clusters, room=width):
            if part.weights is not None:
                own = own[part.weights > 0]
                part = part.take(np.flatnonzero(part.weights))
            basis = basis_rows(part)
            q, root = basis.written_out() if with_block else basis.dense, part.weighted(np.ones(len(part)))[:, None]
            residuals = part.residuals[:, None]
            columns = np.hstack([q / root, q * root, residuals] if weighted else [q, residuals * root])
            _add_products(sums, own, columns, upper)
        return sums

    total = fit.rows.reduce(summed, also=clusters.unread).total
    total = total[:-1, total[-1] > 0]
    if total.shape[1] < 2:
        raise DataError(f"there is only one cluster of {clusters.label}, and at least two are needed")
    products = np.empty((total.shape[1], width, width))
    products[:, upper[0], upper[1]] = products[:, upper[1], upper[0]] = total.T
    return products, len(products)


def _add_products(sums: GroupSums, groups: Array, columns: Array, upper: tuple[Array, ...]) -> None:
    """Add the upper triangle of each group's cross-products, and then its number of rows."""
    distinct, own = np.unique(groups, return_inverse=True)
    if len(groups) * len(upper[0]) > 16 * _LONG_CLUSTERS * len(distinct):
        parts = np.split(columns[np.argsort(own, kind="stable")], np.bincount(own).cumsum()[:-1])
        found = np.array([np.append((part.T @ part)[upper], len(part)) for part in parts]).T
    else:
        vectors = np.ascontiguousarray(columns.T)
        found = np.array(
            [*(np.bincount(own, vectors[i] * vectors[j]) for i, j in zip(*upper, strict=True)), np.bincount(own)]
        )
    sums.add(distinct, found)


def _through_inverse(products: Array, middle: Array, power: float) -> tuple[Array, Array]:
    """[U e]'·A·[U e] and [U e]'·A²·[U e], for A = B^(-power). A singular B has a pseudo-inverse."""
    scales = np.sqrt(np.einsum("gii->i", products))
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(scales, scales))
    factor = scales[:, None] * vectors * np.sqrt(values.clip(0))[:, None, :]
    values, vectors = np.linalg.eigh(factor[:, :-1].transpose(0, 2, 1) @ middle @ factor[:, :-1])
    multiples = np.where(values > -WHOLE, 1 + values, np.inf)[:, None, :] ** -power
    rotated = factor @ vectors
    scaled = rotated * multiples
    return scaled @ rotated.transpose(0, 2, 1), scaled @ scaled.transpose(0, 2, 1)
