"""A near inverse of a graph's Laplacian, in time and memory that grow with its edges, whatever its shape or weights.

Eliminating a node joins each pair of its neighbours. Here a random tree among them stands in for those edges, with the
same expected weights, so the graph never grows. This is Kyng and Sachdeva's approximate Gaussian elimination. It is
exact for a chain, whose nodes have two neighbours. Nodes that share no edge are eliminated together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._linalg.arrays import Array, Matrix, nonzero

# If a round would take a smaller share of the nodes, each has so many neighbours that the diagonal serves for the rest.
_LEAST_SHARE = 0.01


class _Round(NamedTuple):
    gone: Array  # Positions among the nodes that the round began with.
    left: Array
    reciprocals: Array  # Of the total weight at each node that goes, or 0 if it has no edge.
    shares: Matrix  # (gone, left): each edge's share of that total.


@dataclass(frozen=True, eq=False)
class Elimination:
    rounds: list[_Round]
    reciprocals: Array  # For the nodes that no round took.

    @classmethod
    def of(cls, graph: Matrix) -> Elimination:
        """From a symmetric CSR array of positive weights, with no diagonal."""
        rng, rounds = np.random.default_rng(0), []
        while graph.nnz and (chosen := _far_apart(graph, rng)).mean() >= _LEAST_SHARE:
            gone, left = np.flatnonzero(chosen), np.flatnonzero(~chosen)
            stars = graph[gone][:, left]
            reciprocals = _reciprocal_totals(stars)
            shares = scipy.sparse.csr_array(scipy.sparse.diags_array(reciprocals) @ stars)
            rounds.append(_Round(gone, left, reciprocals, shares))
            trees = _trees(shares, stars.sum(axis=1), rng)
            graph = graph[left][:, left] + (trees + trees.T)
        return cls(rounds, _reciprocal_totals(graph))

    def solve(self, right: Array) -> Array:
        """For (nodes, vectors) whose sum is zero in each connected component."""
        own = []
        for gone, left, reciprocals, shares in self.rounds:
            passed = right.take(gone, axis=0)
            own.append(passed * reciprocals[:, None])
            right = right.take(left, axis=0) + shares.T @ passed
        found = right * self.reciprocals[:, None]
        for (gone, left, _, shares), part in zip(self.rounds[::-1], own[::-1], strict=True):
            whole = np.empty((len(gone) + len(left), found.shape[1]))
            whole[gone], whole[left] = part + shares @ found, found
            found = whole
        return np.asarray(found)


def _reciprocal_totals(graph: Matrix) -> Array:
    totals = graph.sum(axis=1)
    return np.asarray((totals > 0) / nonzero(totals))


def _far_apart(graph: Matrix, rng: np.random.Generator) -> Array:
    """Which nodes come before all their neighbours, in a random order that favours those with few."""
    degrees = np.diff(graph.indptr)
    turns = degrees * rng.uniform(1, 2, len(degrees))
    joined = degrees > 0
    earliest = np.full(len(degrees), np.inf)
    earliest[joined] = np.minimum.reduceat(turns[graph.indices], graph.indptr[:-1][joined])
    return np.asarray(turns < earliest)


def _trees(shares: Matrix, totals: Array, rng: np.random.Generator) -> Matrix:
    """For each row, edges that join each neighbour but the heaviest to a heavier one, drawn by its share.

    With the shares (0.2, 0.3, 0.5) of a total of 10, the first is joined to the second with chance 3/8 and otherwise to
    the third, by a weight of 10 · 0.2 · 0.8. The second is joined to the third by 10 · 0.3 · 0.5.
    """
    rows = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
    order = np.argsort(rows + shares.data / 2, kind="stable")  # By row, and then by share.
    nodes, values = shares.indices[order], shares.data[order]
    running = values.cumsum()
    last = shares.indptr[1:][rows] - 1
    own = np.flatnonzero(np.arange(len(rows)) < last)
    heavier = running[last[own]] - running[own]
    drawn = running.searchsorted(running[own] + heavier * rng.random(len(own)))
    partners = np.clip(drawn, own + 1, last[own])
    weights = totals[rows[own]] * values[own] * heavier
    return scipy.sparse.csr_array((weights, (nodes[own], nodes[partners])), shape=(shares.shape[1],) * 2)
