"""Sandwiches with a score for each cluster, in one way or several."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._errors import DataError
from linfit._fit import Fit
from linfit._inference.covariances.absorbed import Nesting, slopes_on_one
from linfit._inference.covariances.one_cluster import cluster_blocks, resting_on_one
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.small_samples import adjusted
from linfit._linalg.arrays import Array, Matrix, row_squares
from linfit._linalg.block import Block
from linfit._linalg.scores import Scores
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._linalg.whitened import Whitened
from linfit._variables.spec import RowArgument

# Scores are whitened about this many values at a time.
_SLAB = 1 << 21


@dataclass(frozen=True)
class _ClusterSums:
    """For each cluster that has weight, the sum of weight × residual × row, in the form of a block's columns."""

    dense: Array  # A row for each dense column.
    tables: list[Matrix]  # For each set of cells, with a row for each cluster.
    form: Block  # No rows; it says which columns those are.
    leverages: Array  # With absorbed factors, those of all the clusters, whether or not they have weight.

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def whitened(self, fit: Fit) -> Iterator[Whitened]:
        solution, form = fit.solution, self.form
        on_dense = solution.root[form.dense_columns[: len(self.dense)]]
        on_cells = [cells.table(solution.root) for cells in form.cells]
        step = _SLAB // (solution.root.shape[1] + 1) + 1
        for start in range(0, len(self), step):
            tables = [table[start : start + step] for table in self.tables]
            dense = self.dense[:, start : start + step].T @ on_dense
            for table, weights in zip(tables, on_cells, strict=True):
                dense += table @ weights
            if not solution.has_block:
                yield Whitened(dense)
                continue
            which, places, values = solution.block_cells(form)
            to_block = scipy.sparse.csr_array(
                (values, places, np.arange(len(places) + 1)), (len(places), len(solution.reciprocals))
            )
            yield Whitened(dense, tables[which] @ to_block)


def _cluster_sums(fit: Fit, clusters: Groups) -> _ClusterSums:
    count, responses = len(clusters), len(fit.design.responses)

    def summed(rows: CodedRows) -> list[Any]:
        form = rows.form
        # The last sum says whether a cluster has weight. With absorbed factors it is the cluster's leverage.
        sums = GroupSums(len(form.dense) - responses + 1, count, rows.size)
        groups, cells = [np.empty(0, np.intp)], [([np.empty(0, np.intp)], [np.empty(0)]) for _ in form.cells]
        for part, own in cluster_blocks(fit, rows, clusters):
            factors = part.residuals if part.weights is None else part.residuals * part.weights
            sizes = row_squares(part.block.times(fit.solution.root)) if fit.design.absorption else np.ones(len(own))
            block = part.block.scaled(factors)
            sums.add(own, [*block.dense[:-responses], sizes if part.weights is None else sizes * part.weights])
            groups += [own] * bool(cells)
            for (codes, values), found in zip(cells, block.cells, strict=True):
                codes.append(found.codes)
                values.append(found.values)  # type: ignore[arg-type]
        every = np.concatenate(groups)
        tables = [
            pair_sums(every, np.concatenate(codes), np.concatenate(values), (count, found.count))
            for (codes, values), found in zip(cells, form.cells, strict=True)
        ]
        return [[form], sums, *tables]

    forms, sums, *piles = fit.rows.reduce(summed, lambda a, b: [a[0], *add_each(a[1:], b[1:])], clusters.unread)
    dense, tables = sums.total, [scipy.sparse.csr_array(pile.total) for pile in piles]
    leverages = dense[-1]
    if not (seen := leverages > 0).all():
        dense, tables = dense[:, seen], [table[seen] for table in tables]
    if dense.shape[1] < 2:
        raise DataError(f"there is only one cluster of {clusters.label}, and at least two are needed")
    return _ClusterSums(dense[:-1], tables, forms[0], leverages)


def _parameters(fit: Fit, nested: set[int]) -> int:
    """As in fixest, the absorbed factors that are nested in the clusters count as one constant."""
    if not nested or fit.design.absorption is None:
        return fit.rank
    absorber = fit.design.absorption.absorber
    others = [f for f in range(len(absorber.weights)) if f not in nested]
    return fit.solution.rank - 1 + (absorber.of_factors(others).rank[0] if others else 1)


def clustered(fit: Fit, request: Request) -> Sandwich:
    """Two ways give V(a) + V(b) - V(a:b), each with the factor G / (G - 1) of its own clusters."""
    rows = fit.rows

    def groups_of(arguments: tuple[RowArgument, ...]) -> Groups:
        return Groups.of(arguments, rows.source, fit.design.spec, fit.design.learned)

    ways = [groups_of(arguments) for arguments in request.clusters]
    detail = f"clustered by {' and '.join(way.label for way in ways)}"
    if request.kind in ("CR2", "CR3"):
        return replace(adjusted(fit, ways[0], request.kind), detail=detail, request=request)
    nestings = {way: Nesting.of(fit, way) for way in ways}
    nested = {f for nesting in nestings.values() for f in nesting.factors}
    correction = (fit.nobs - 1) / (fit.nobs - _parameters(fit, nested)) if request.kind == "HC1" else 1
    parts, counts, undefined = [], [], []
    for size in range(1, len(ways) + 1):
        for chosen in combinations(ways, size):
            clusters = chosen[0] if size == 1 else groups_of(sum((way.arguments for way in chosen), ()))
            sums = _cluster_sums(fit, clusters)
            scores = Scores.of(sums.whitened(fit))
            parts.append(((-1) ** (size + 1) * correction * len(sums) / (len(sums) - 1), scores))
            if size == 1:
                counts.append(len(sums))
                undefined += (
                    resting_on_one(fit, clusters, scores)
                    if fit.design.absorption is None
                    else slopes_on_one(fit, clusters, sums.leverages, nestings[clusters])
                )
    directions = Scores.of(undefined) if undefined else None
    return Sandwich(
        tuple(parts),
        fit.sigma**2,
        min(counts) - 1,
        request.kind,
        detail,
        tuple(counts),
        directions,
        request=request,
        nested=any(nesting.some for nesting in nestings.values()),
    )
