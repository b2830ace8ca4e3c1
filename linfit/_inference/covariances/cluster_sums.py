"""Sums of the rows in each cluster, in one pass and without expanding a factor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._fit import Fit
from linfit._inference.covariances.one_cluster import cluster_blocks
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array, Matrix
from linfit._linalg.block import Block
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._linalg.whitened import Whitened

# Scores are whitened about this many values at a time.
_SLAB = 1 << 21

# For some rows: what each is multiplied by, and other vectors to sum, whose first is positive if a row has weight.
Tally = Callable[[FittedBlock], tuple[Array, Sequence[Array]]]


@dataclass(frozen=True)
class ClusterSums:
    """For each cluster that has weight, the sum of weight × factor × row, in the form of a block's columns."""

    dense: Array  # A row for each dense column.
    tables: list[Matrix]  # For each set of cells, with a row for each cluster.
    form: Block  # No rows; it says which columns those are.
    others: Array  # A row for each other vector's sums, in all the clusters, whether or not they have weight.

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


def cluster_sums(fit: Fit, clusters: Groups, tally: Tally, others: int) -> ClusterSums:
    """`tally` gives that many `others`."""
    count, responses = len(clusters), len(fit.design.responses)

    def summed(rows: CodedRows) -> list[Any]:
        form = rows.form
        sums = GroupSums(len(form.dense) - responses + others, count, rows.size)
        groups, cells = [np.empty(0, np.intp)], [([np.empty(0, np.intp)], [np.empty(0)]) for _ in form.cells]
        for part, own in cluster_blocks(fit, rows, clusters):
            factors, vectors = tally(part)
            block = part.block.scaled(factors if part.weights is None else factors * part.weights)
            sums.add(own, [*vectors, *block.dense[:-responses]])
            groups += [own] * bool(cells)
            for (codes, values), found in zip(cells, block.cells, strict=True):
                codes.append(found.codes)
                values.append(found.values)  # type: ignore[arg-type]
        every = np.concatenate(groups)
        tables = [
            pair_sums(every, np.concatenate(codes), np.concatenate(values), (count, found.count))
            for (codes, values), found in zip(cells, form.cells, strict=True)
        ]
        return [form, sums, *tables]

    form, sums, *piles = fit.rows.reduce(summed, lambda a, b: [a[0], *add_each(a[1:], b[1:])], clusters.unread)
    found, dense = np.split(sums.total, [others])
    tables = [scipy.sparse.csr_array(pile.total) for pile in piles]
    if not (seen := found[0] > 0).all():
        dense, tables = dense[:, seen], [table[seen] for table in tables]
    return ClusterSums(dense, tables, form, found)
