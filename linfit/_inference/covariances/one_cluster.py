"""The directions that rest on one cluster, such as its own dummy. The clusters cannot estimate their variance.

Such a direction is zero outside its cluster, so the model loses rank without that cluster. Let Q = [block, q] be the
orthonormal basis, and sⱼ the sum of (block entry)·q over the cluster's rows in level j of the block, which hold the
share hⱼ of that level. Without the cluster, q's cross-products about the level means are I - M, where

    M = Σ q·q' + Σⱼ sⱼ·sⱼ' / (1 - hⱼ).

So the directions are the levels that have hⱼ = 1, and the eigenvectors of M that have the eigenvalue 1.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._errors import DataError
from linfit._fit import Fit
from linfit._inference.leverage import basis_rows, dense_squares
from linfit._inference.row_values import FittedBlock, fitted_blocks
from linfit._linalg.arrays import NO_COLUMNS, Array, Matrix, row_squares, unit_rows
from linfit._linalg.scores import Scores
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._linalg.whitened import Whitened, stacked

# A share of a direction that is this near to 1 is all of it.
WHOLE = 1 - 1e-9
# Along such a direction every score is zero: under this many σ.
_NO_SCORE = 1e-3
# Blocks are joined up to about this many values.
_JOINED = 1 << 20


def cluster_blocks(
    fit: Fit, rows: CodedRows, clusters: Groups, room: int = 0, codes: Array | None = None
) -> Iterator[tuple[FittedBlock, Array]]:
    """Each block, with the clusters of its rows."""
    frame = rows.frame
    codes = clusters.codes(frame) if codes is None else codes
    if codes.min(initial=0) < 0:
        if (missing := (codes < 0) if frame.used is None else (codes < 0) & frame.used).any():
            raise DataError(f"the cluster is missing in {frame.first_row(missing)}, which the fit uses")
        codes = np.maximum(codes, 0)  # A row that has no cluster has no weight either, so it may go anywhere.
    return ((part, part.span.of(codes)) for part in fitted_blocks(fit, rows, room))


def resting_on_one(fit: Fit, clusters: Groups, scores: Scores) -> list[Whitened]:
    root, count = scores.root, scores.root.shape[1]
    if not fit.solution.has_block and (
        not count or (len(root) == count and np.linalg.svd(root, compute_uv=False)[-1] > _NO_SCORE * fit.sigma)
    ):
        return []
    bounds, nested = _screen(fit, clusters)
    found = list(directions_within(fit, clusters, np.flatnonzero(bounds >= WHOLE)))
    if len(nested):
        found.append(Whitened(np.zeros((len(nested), count)), unit_rows(nested, len(fit.solution.reciprocals))))
    return found


class _Screened(NamedTuple):
    bounds: Array  # For each cluster, on the trace of M. Under 1, M cannot have the eigenvalue 1.
    nested: Array  # The levels of the block that lie within one cluster.


def _screen(fit: Fit, clusters: Groups) -> _Screened:
    """Clear most clusters without forming their M, whose trace is Σ‖q‖² + Σⱼ ‖sⱼ‖² / (1 - hⱼ).

    By Cauchy's inequality, ‖sⱼ‖² is at most hⱼ·Σ‖q‖² over the cluster's rows in level j. Take a cluster that holds a
    half of one level, with Σ‖q‖² = 0.1 there, and all of another, with 0.2. The second has sⱼ = 0, and is nested. So
    the bound is 0.3 + 0.5·0.1 / (1 - 0.5) = 0.4, and nothing else rests on that cluster.
    """
    solution, squares_of = fit.solution, dense_squares(fit)

    def summed(rows: CodedRows) -> list[Any]:
        traces = GroupSums(1, len(clusters), rows.size)
        by_row = [(NO_COLUMNS, NO_COLUMNS, np.empty(0, complex))]
        for part, own in cluster_blocks(fit, rows, clusters):
            squares = squares_of(part.block) if part.weights is None else squares_of(part.block) * part.weights
            traces.add(own, [squares])
            if solution.has_block:
                levels, entries = solution.block_entries(part.block)
                # The shares and the squares are summed in one table, as the parts of a complex number.
                by_row.append((own, levels, part.weighted(entries) ** 2 + 1j * squares * (entries != 0)))
        if not solution.has_block:
            return [traces]
        owners, levels, both = map(np.concatenate, zip(*by_row, strict=True))
        return [traces, pair_sums(owners, levels, both, (len(clusters), len(solution.reciprocals)))]

    traces, *by_level = fit.rows.reduce(summed, add_each, clusters.unread)
    if not by_level:
        return _Screened(traces.total[0], NO_COLUMNS)
    table = scipy.sparse.csr_array(by_level[0].total).tocoo()  # A row for each cluster, and a column for each level.
    shares, squares = table.data.real, table.data.imag
    through_levels = np.where(shares < WHOLE, squares * shares / (1 - shares), 0.0)
    bounds = traces.total[0] + np.bincount(table.row, through_levels, len(clusters))
    return _Screened(bounds, table.col[shares >= WHOLE])


def directions_within(fit: Fit, clusters: Groups, suspects: Array) -> Iterator[Whitened]:
    """On the columns of Q, orthonormal directions that are zero outside one of the clusters `suspects`."""
    if not len(suspects):
        return
    count = fit.solution.root.shape[1]

    def summed(rows: CodedRows) -> dict[int, list[Any]]:
        codes, sums = clusters.codes(rows.frame), dict[int, list[Any]]()
        rows = rows.among(np.isin(codes, suspects, kind="table"))
        for basis, own in _joined(cluster_blocks(fit, rows, clusters, count, codes)):
            order = np.argsort(own, kind="stable")
            for members in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
                sums = _merged(sums, {int(own[members[0]]): _products(basis.take(members))})
        return sums

    for dense, *with_block in fit.rows.reduce(summed, _merged, clusters.unread).values():
        pulls: Matrix = None
        if with_block:
            crossed, shares = with_block
            touched = np.flatnonzero((shares > 0) & (shares < WHOLE))
            sums = crossed[touched].toarray()
            pulls = sums / (1 - shares[touched, None])
            dense = dense + sums.T @ pulls
        values, vectors = np.linalg.eigh(dense)
        if len(whole := vectors[:, values >= WHOLE].T):
            block = None
            if with_block:
                on_levels = whole @ pulls.T
                lengths = np.linalg.cholesky(np.eye(len(whole)) + on_levels @ on_levels.T)
                whole, on_levels = np.linalg.solve(lengths, whole), np.linalg.solve(lengths, on_levels)
                block = scipy.sparse.csr_array(on_levels) @ scipy.sparse.csr_array(unit_rows(touched, len(shares)))
            yield Whitened(whole, block)


def _joined(blocks: Iterator[tuple[FittedBlock, Array]]) -> Iterator[tuple[Whitened, Array]]:
    """The rows of Q with their clusters. Short blocks are joined, since each costs some steps for each cluster."""
    bases, owners, size = list[Whitened](), list[Array](), 0
    for part, own in blocks:
        bases.append(basis_rows(part))
        owners.append(own)
        if (size := size + bases[-1].dense.size) > _JOINED:
            yield stacked(bases), np.concatenate(owners)
            bases, owners, size = [], [], 0
    if bases:
        yield stacked(bases), np.concatenate(owners)


def _products(basis: Whitened) -> list[Any]:
    """Σ q·q' and, with a block, the sⱼ and the hⱼ."""
    if basis.block is None:
        return [basis.dense.T @ basis.dense]
    return [
        basis.dense.T @ basis.dense,
        basis.block.T.tocsr() @ scipy.sparse.csr_array(basis.dense),
        row_squares(basis.block.T),
    ]


def _merged(first: dict[int, list[Any]], second: dict[int, list[Any]]) -> dict[int, list[Any]]:
    return first | second | {key: add_each(first[key], second[key]) for key in first.keys() & second.keys()}
