"""`robust` for a stack. Scores by row or by cluster are summed for all members at once.

That serves a member whose leverages are clear of 1 and whose covariance is far from singular. Any other member, and any
other kind of covariance, gets the `Sandwich` of its own fit.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linfit._errors import LinfitError
from linfit._formula.tree import Name, Node
from linfit._inference.covariances.clustered import MANY_CLUSTERS
from linfit._inference.covariances.sandwich import Request
from linfit._inference.covariances.satterthwaite import HEAVY
from linfit._inference.covariances.ways import groups_of
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.stack import Solutions, inverse_roots, lengths_of, lower_factors, products_of, run_starts
from linfit._stacks.middles import ClusterShares, Middles
from linfit._stacks.stack import MemberRows, Stack

# The power of 1 - leverage that each residual is divided by.
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1, "CR2": 0.5, "CR3": 1}
# A covariance whose condition number may pass this would lose too many digits as a matrix of products.
_MOST_CONDITION = 1e6
# With more rows × columns² than this for each, members are as quick on their own. Their covariances may have this
# many values in all.
_MOST_WORK, _MOST_VALUES = 1 << 17, 1 << 25
# Members are taken about this many rows at a time, which the cache can hold.
_SLAB = 1 << 15


class _Rows(NamedTuple):
    """Those that have weight, of some members. They are weighted, and in order of member and of any cluster."""

    members: Array
    basis: Array  # Q'
    residuals: Array
    clusters: Array | None


class _Sums(NamedTuple):
    matrices: Array
    counts: Array  # Of each member's rows or clusters.
    in_doubt: Array
    shares: ClusterShares | None = None


@quiet
def with_robust[S: Stack](stack: S, request: Request) -> S:
    stack.template.rows.source.first([])  # A loaded stack says here that it has no rows.
    middles, settled = None, np.zeros(len(stack), bool)
    if stack.solutions is not None and _is_in_reach(stack, request):
        middles, settled = _middles(stack, stack.solutions, request)
    also = tuple(stack.template.rows.source.header.used_by(*request.expressions))
    template = replace(stack.template, rows=replace(stack.template.rows, also=also))
    new = replace(stack, template=template, request=request, middles=middles, alone={}, failures={})

    alone, errors = new.on_shared_design(np.flatnonzero(~settled & (stack.df_residual > 0)))
    if not alone and not settled.any():
        raise next(iter(errors.values()), LinfitError("no fit has residual degrees of freedom to build on"))
    failures = dict.fromkeys(np.flatnonzero(stack.df_residual <= 0).tolist(), "it has no residual degrees of freedom")
    failures |= dict.fromkeys(np.flatnonzero(stack.nobs == 0).tolist(), "it has no rows left to fit")
    failures |= {place: str(error) for place, error in errors.items()}
    # A member that has no errors keeps its coefficients.
    return replace(new, alone={**stack.alone, **alone} if stack.solutions is None else alone, failures=failures)


def _kind(request: Request) -> str:
    return request.kind or ("CR2" if request.clusters else "HC3")


def _is_in_reach(stack: Stack, request: Request) -> bool:
    design, squares = stack.design, stack.template.solution.width**2
    if stack.template.rows.held is None or design.absorption is not None or not squares:
        return False
    if _kind(request) not in _POWERS or (_kind(request) == "CR2" and design.spec.weights is not None):
        return False
    # An expression such as cut(x, 3) learns from each member's own rows.
    as_given = all(isinstance(node, Name) for node in request.arguments if isinstance(node, Node))
    rows = stack.template.nobs if stack.shares_rows else stack.nobs.sum()
    small = rows * squares <= min(_MOST_WORK * len(stack), 4 * _MOST_VALUES) and squares * len(stack) <= _MOST_VALUES
    return bool(len(request.clusters) < 2 and as_given and small)


def _middles(stack: Stack, solutions: Solutions, request: Request) -> tuple[Middles, Array]:
    """The covariances, and whether each can stand."""
    kind, size = _kind(request), solutions.root.shape[1]
    matrices, shares = np.zeros((size, size, len(stack))), []
    counts, in_doubt = np.zeros(len(stack)), np.ones(len(stack), bool)
    for rows in _slabs(stack, solutions, request):
        sums = _by_row(rows, _POWERS[kind]) if rows.clusters is None else _by_cluster(rows, rows.clusters, kind)
        places = slice(None) if stack.shares_rows else rows.members[run_starts(rows.members)]
        matrices[..., places], counts[places], in_doubt[places] = sums.matrices, sums.counts, sums.in_doubt
        shares += [] if sums.shares is None else [sums.shares]

    test_df = counts - 1 if request.clusters else stack.df_residual.astype(float)
    if kind == "HC1":
        matrices *= (stack.nobs - bool(request.clusters)) / stack.df_residual
    if request.clusters and kind in ("HC0", "HC1"):
        matrices *= counts / test_df
    if request.clusters and request.kind is None:  # With so many, the default may be HC1.
        in_doubt |= counts >= MANY_CLUSTERS
    settled = ~in_doubt & (stack.df_residual > 0) & _is_well_conditioned(matrices, solutions, stack.measures.variance)
    matrices[..., ~settled] = np.nan
    return Middles(kind, matrices, test_df, tuple(shares)), settled


def _is_well_conditioned(matrices: Array, solutions: Solutions, variance: Array) -> Array:
    """Beside the usual variance too. A direction that rests on one row or cluster has no variance, and fails this."""
    scaled, places = matrices / variance, np.arange(len(matrices))
    scaled[places, places] += ~solutions.kept  # An aliased column has no effect.
    inverse = lower_factors(scaled)[1].reshape(-1, len(variance))
    largest = np.einsum("iig->g", scaled).clip(1)
    return np.asarray(largest * lengths_of(inverse) ** 2 < _MOST_CONDITION)


def _slabs(stack: Stack, solutions: Solutions, request: Request) -> Iterator[_Rows]:
    held = stack.template.rows.held
    assert held is not None
    frame, (members, rows, residuals) = held.frame, stack.member_rows()
    columns = held.without_responses().written_out()
    if frame.weights is not None:
        roots = np.sqrt(frame.kept(frame.weights)).take(rows)
        members, rows, residuals = MemberRows(members[roots > 0], rows[roots > 0], (residuals * roots)[:, roots > 0])
    clusters = frame.kept(groups_of(stack.template, request.clusters[0]).codes(frame)) if request.clusters else None
    # A slab begins with the member that holds its nominal first row.
    edges = np.unique(members.searchsorted(members[::_SLAB])).tolist()
    for own in (slice(*pair) for pair in pairwise([*edges, len(members)])):
        some, left, codes = rows[own], residuals[:, own], None
        if clusters is not None:
            codes = clusters.take(some)
            cells = members[own] * (codes.max() + 3) + codes  # A missing cluster's code is -1 or -2.
            if (np.diff(cells) < 0).any():
                order = np.argsort(cells, kind="stable")
                some, left, codes = some[order], left.take(order, axis=1), codes[order]
        yield _Rows(members[own], solutions.whiten_rows(columns.take(some, axis=1), members[own]), left, codes)


def _sums(left: Array, right: Array, starts: Array) -> Array:
    """Over each run of columns, the sum of each row of `left` times each of `right`: (left, runs, right)."""
    if len(right) == 1:
        return np.add.reduceat(left * right, starts, axis=1)[..., None]
    runs = (slice(*pair) for pair in pairwise([*starts.tolist(), left.shape[1]]))
    return np.stack([left[:, run] @ right[:, run].T for run in runs], axis=1)


def _symmetric(size: int, upper: Array) -> Array:
    """Matrices, from their upper triangles row by row: (a, b, c) is [[a, b], [b, c]]."""
    first, second = np.triu_indices(size)
    matrices = np.empty((size, size, *upper.shape[1:]))
    matrices[first, second] = matrices[second, first] = upper
    return matrices


def _pairs(vectors: Array) -> Array:
    return np.concatenate([own * vectors[i:] for i, own in enumerate(vectors)])


def _by_row(rows: _Rows, power: float) -> _Sums:
    starts, size = run_starts(rows.members), len(rows.basis)
    rest = 1 - lengths_of(rows.basis) ** 2
    scaled = rows.basis / rest**power if power else rows.basis
    sums = _sums(_pairs(scaled), np.square(rows.residuals), starts)
    heavy = np.minimum.reduceat(rest, starts) < HEAVY
    return _Sums(_symmetric(size, sums.reshape(len(sums), -1)), np.diff(starts, append=len(rest)), heavy)


def _by_cluster(rows: _Rows, clusters: Array, kind: str) -> _Sums:
    cells, size = run_starts(rows.members, clusters), len(rows.basis)
    starts = run_starts(rows.members[cells])
    scores, in_doubt, kept = _sums(rows.basis, rows.residuals, cells), clusters[cells] < 0, None
    if _POWERS[kind]:
        shares = _symmetric(size, np.add.reduceat(_pairs(rows.basis), cells, axis=1))
        roots = inverse_roots(np.eye(size)[..., None] - shares)
        # A cluster is heavy if I - M has a small eigenvalue. The trace of its inverse is then large.
        in_doubt |= ~(np.einsum("ijc,ijc->c", roots, roots) < size + 1 / HEAVY)
        scores = np.einsum("ijc,jcr->icr", roots if kind == "CR2" else products_of(roots, roots), scores)
        if kind == "CR2":
            kept = ClusterShares(rows.members[cells[starts]], starts, shares, products_of(shares, roots))
    if len(starts) == 1:
        matrices = np.einsum("icr,jcr->ijr", scores, scores)
    else:
        matrices = _symmetric(size, np.add.reduceat(_pairs(scores[..., 0]), starts, axis=1))
    return _Sums(matrices, np.diff(starts, append=len(cells)), np.logical_or.reduceat(in_doubt, starts), kept)
