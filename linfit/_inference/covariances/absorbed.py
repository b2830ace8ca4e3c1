"""What rests on one cluster or one row, in a fit that has absorbed factors.

Such a direction v is a column of the model that is zero in all other rows. The solution has an effect only for the
constant and the slopes, so what is kept of v is its part along those.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows, Span
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._fit import Fit
from linfit._inference.covariances.one_cluster import WHOLE, cluster_blocks, directions_within
from linfit._inference.leverage import constant_sign, has_basis, on_effects
from linfit._inference.row_values import FittedBlock
from linfit._linalg.absorber import Absorber
from linfit._linalg.arrays import Array, nonzero, row_norms
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._linalg.whitened import Whitened, stacked

# A slope that rests on one cluster keeps more than this share of its variation there, unless the cluster holds most of
# some absorbed level: if it holds the share h of one, the level's mean moves all but 1 - h of that to other rows.
_DOMINANT = 0.2
# Below this share it would have to hold 99.5% of a level that is not nested, and no level's share is looked up.
_SLIGHT = 1e-3
# Up to this many levels beside the largest factor's, a basis of the dummies is quicker than solving for them again.
_FEW_LEVELS = 200
# So many rows are usually enough to show that a factor is not nested; and so many for each level, that no level is.
_FIRST_LOOK, _LOOK_BY_LEVEL = 1 << 13, 24
# A sample has at least so many rows, and so many for each slope and each level beside the largest factor's.
_SAMPLE_ROWS, _SAMPLE_BY_COLUMN = 1 << 13, 8
# A sample's weights are cut down to this quantile of the cells' weights, since uneven ones make a solve slow.
_CEILING = 0.25
# Of noise of variance 1, a row of leverage 1 keeps a residual under this: the iteration's error, with room to spare.
_NO_RESIDUAL = 1e-7
# What `_owners` has in place of a cluster, for a level that has no rows and for one that is in several clusters.
_NO_ROWS, _SEVERAL = -1, -2


class Nesting(NamedTuple):
    """How the absorbed factors lie in the clusters."""

    factors: list[int]  # Those that have each level within one cluster.
    share: float  # Of the weight, in the levels that are within one. A row in two such levels counts twice.

    @classmethod
    def of(cls, fit: Fit, clusters: Groups) -> Nesting:
        own = {getattr(given, "key", None) for given in clusters.arguments}
        terms = fit.design.formula.absorbed
        evident = [f for f, term in enumerate(terms) if own <= {node.key for node in term}]
        if not (doubted := [f for f in range(len(terms)) if f not in evident]):
            return cls(evident, float(bool(evident)))

        def owners(rows: CodedRows) -> list[Array]:
            groups, codes, found = _used(rows, clusters.codes(rows.frame)), _absorbed_codes(fit, rows), []
            for f in doubted:
                levels, count = _used(rows, codes[f]), len(_absorber(fit).weights[f])
                look = _FIRST_LOOK + (0 if evident else _LOOK_BY_LEVEL * count)
                first = _owners(levels[:look], groups[:look], count)
                crossing = first[_absorber(fit).weights[f] > 0] == _SEVERAL
                # Beside a factor that is nested, it only matters whether all of this one's levels are.
                settled = look >= len(levels) or (crossing.any() if evident else crossing.all())
                found.append(first if settled else _owners(levels, groups, count))
            return found

        found = fit.rows.reduce(owners, lambda a, b: list(map(_agreed, a, b, strict=True)), clusters.unread)
        nested = [f for f, owner in zip(doubted, found, strict=True) if not (owner == _SEVERAL).any()]
        weights = _absorber(fit).weights
        share = sum(weights[f][owner >= 0].sum() for f, owner in zip(doubted, found, strict=True)) / weights[0].sum()
        return cls(sorted(evident + nested), 1.0 if evident else min(float(share), 1.0))


def _absorber(fit: Fit) -> Absorber:
    assert fit.design.absorption is not None
    return fit.design.absorption.absorber


def _absorbed_codes(fit: Fit, rows: CodedRows) -> list[Array]:
    """Of all the frame's rows, kept or not."""
    return rows.absorbed_codes(Span(slice(None), None, rows.frame.size))


def _used(rows: CodedRows, values: Array) -> Array:
    return values if rows.frame.used is None else values[rows.frame.used]


def _owners(levels: Array, groups: Array, count: int) -> Array:
    """Each level's cluster. Rows in the levels (0, 0, 2, 2) and the clusters (5, 5, 5, 6) give (5, none, several)."""
    owners = np.full(count, _NO_ROWS)
    owners[levels] = groups
    owners[levels[owners.take(levels) != groups]] = _SEVERAL
    return owners


def _agreed(first: Array, second: Array) -> Array:
    both = np.where(first == second, first, _SEVERAL)
    return np.where(first == _NO_ROWS, second, np.where(second == _NO_ROWS, first, both))


class _Sample(NamedTuple):
    """The rows in every so many levels of the largest factor, with no weight above a ceiling.

    Fewer rows and less weight can only lower a residual sum of squares. So if the factors do not fit a slope exactly in
    a sample of some rows, they do not in all of those rows.
    """

    stride: int = 1
    ceiling: float = np.inf

    @classmethod
    def of(cls, fit: Fit) -> _Sample:
        absorber = _absorber(fit)
        largest, *others = absorber.needed
        columns = fit.solution.rank + sum(absorber.sizes[f] for f in others)
        stride = max(fit.nobs // max(_SAMPLE_ROWS, _SAMPLE_BY_COLUMN * columns), 1)
        if not others or fit.design.spec.weights is None:
            return cls(stride)
        cells = scipy.sparse.coo_array(absorber.table(largest, others[0])).data
        return cls(stride, float(np.quantile(cells[cells > 0][::stride], _CEILING)))

    def rows(self, fit: Fit, rows: CodedRows) -> CodedRows:
        if self.stride == 1:
            return rows
        largest = _absorber(fit).needed[0]
        chosen = np.arange(len(_absorber(fit).weights[largest])) % self.stride == 0
        return rows.among(chosen.take(_absorbed_codes(fit, rows)[largest], mode="clip"))


def slopes_on_one(fit: Fit, clusters: Groups, leverages: Array, nesting: Nesting) -> list[Whitened]:
    """The directions that rest on one cluster, from each cluster's leverage in the solution's own columns."""
    if leverages.max(initial=0) <= _SLIGHT:
        return []
    least = np.maximum(_DOMINANT * (1 - _largest_shares(fit, clusters, nesting)), _SLIGHT)
    suspects, slopes, absorber = np.flatnonzero(leverages > least), np.eye(fit.solution.rank)[1:], _absorber(fit)
    if not len(suspects) or not len(slopes):
        return []
    suspects = _doubted(fit, clusters, suspects, slopes, _Sample.of(fit))
    if has_basis(fit) and sum(absorber.sizes[f] for f in absorber.needed[1:]) <= _FEW_LEVELS:
        return [on_effects(fit, found) for found in directions_within(fit, clusters, suspects)]
    return list(_lost_without_each(fit, clusters, suspects, slopes))


def _doubted(fit: Fit, clusters: Groups, suspects: Array, slopes: Array, sample: _Sample) -> Array:
    """Those that a sample does not clear. A half of them is cleared if the sample loses no slope without that half."""
    halves = [half for half in (suspects[::2], suspects[1::2]) if len(half)]
    left = [half for half in halves if len(_lost_without(fit, clusters, half, slopes, sample)[0])]
    if len(left) == len(halves):
        return suspects
    return _doubted(fit, clusters, left[0], slopes, sample) if left else suspects[:0]


def _largest_shares(fit: Fit, clusters: Groups, nesting: Nesting) -> Array:
    """The largest share that each cluster holds of an absorbed level, among those that it does not hold whole."""
    absorber, largest = _absorber(fit), np.zeros(len(clusters))
    if not (crossing := [f for f in absorber.needed if f not in nesting.factors]):
        return largest

    def tallied(rows: CodedRows) -> list[Any]:
        groups, codes = _used(rows, clusters.codes(rows.frame)), _absorbed_codes(fit, rows)
        weights = None if rows.frame.weights is None else _used(rows, rows.frame.weights)
        return [
            pair_sums(groups, _used(rows, codes[f]), weights, (len(clusters), len(absorber.weights[f])))
            for f in crossing
        ]

    for f, pile in zip(crossing, fit.rows.reduce(tallied, add_each, clusters.unread), strict=True):
        table = scipy.sparse.csr_array(pile.total).tocoo()
        shares = table.data / nonzero(absorber.weights[f]).take(table.col)
        np.maximum.at(largest, table.row, np.where(shares < WHOLE, shares, 0.0))
    return largest


def _lost_without_each(fit: Fit, clusters: Groups, suspects: Array, slopes: Array) -> Iterator[Whitened]:
    """Leave out all the suspects at once. Only what is lost then can be lost without a half of them, and so on down."""
    if not len(suspects) or not len(slopes):
        return
    lost, constants, products = _lost_without(fit, clusters, suspects, slopes, _Sample())
    if len(suspects) > 1:
        for half in suspects[::2], suspects[1::2]:
            yield from _lost_without_each(fit, clusters, half, lost)
    elif len(lost):
        yield Whitened(np.linalg.solve(np.linalg.cholesky(products), np.column_stack([constants, lost[:, 1:]])))


def _lost_without(fit: Fit, clusters: Groups, left_out: Array, slopes: Array, sample: _Sample) -> tuple[Array, ...]:
    """The combinations r of some orthonormal slopes that the factors fit exactly, in the other clusters' rows.

    Then v = r - (that fit) is zero in those rows. The other results are each v's part along the constant, and the
    v's products with each other.
    """
    weights, coefficients = _absorber(fit).weights, fit.solution.root @ slopes.T
    pairs, stays = list(combinations(range(len(weights)), 2)), ~np.isin(np.arange(len(clusters)), left_out)

    def summed(rows: CodedRows) -> list[Any]:
        codes = clusters.codes(rows.frame)
        rows = sample.rows(fit, rows).among(stays.take(codes, mode="clip"))
        products = np.zeros((len(slopes), len(slopes)))
        sums = [GroupSums(1 + len(slopes), len(own), rows.size) for own in weights]
        for part, _ in cluster_blocks(fit, rows, clusters, len(slopes), codes):
            values = part.block.times(coefficients).T
            row_weights = np.ones(len(part)) if part.weights is None else np.minimum(part.weights, sample.ceiling)
            products += (weighted := values * row_weights) @ values.T
            for own, levels in zip(sums, part.absorbed_codes, strict=True):
                own.add(levels, [row_weights, *weighted])
        left_in = [_used(rows, own) for own in _absorbed_codes(fit, rows)]
        used = None if rows.frame.weights is None else np.minimum(_used(rows, rows.frame.weights), sample.ceiling)
        tables = (pair_sums(left_in[f], left_in[g], used, (len(weights[f]), len(weights[g]))) for f, g in pairs)
        return [products, *sums, *tables]

    products, *tallies = fit.rows.reduce(summed, add_each, clusters.unread)
    sums = [tally.total for tally in tallies[: len(weights)]]
    if not sums[0][0].any():
        return slopes, np.zeros(len(slopes)), np.eye(len(slopes))  # No rows are left.
    seen = [np.flatnonzero(own[0]) for own in sums]  # A solve takes time for every level, even one that has no rows.
    sums = [own[:, levels] for own, levels in zip(sums, seen, strict=True)]
    tables = [
        scipy.sparse.csr_array(tally.total)[seen[f]][:, seen[g]]
        for (f, g), tally in zip(pairs, tallies[len(weights) :], strict=True)
    ]
    others = Absorber([own[0] for own in sums], dict(zip(pairs, tables, strict=True)))
    effects = others.effects([own[1:] for own in sums], np.ones(len(slopes)))
    left, vectors = np.linalg.eigh(products - sum(own[1:] @ found.T for own, found in zip(sums, effects, strict=True)))
    lost = vectors[:, left < 1 - WHOLE].T
    # Over all the rows, r is orthogonal to the factors. So v sums to minus the sum of that fit, and their squares add.
    fits = [lost @ found for found in effects]
    totals = -sum(found @ own[levels] for found, own, levels in zip(fits, weights, seen, strict=True))
    squares = sum(found * own[levels] @ found.T for found, own, levels in zip(fits, weights, seen, strict=True))
    for f, g in pairs if len(lost) else ():
        between = fits[f] @ _absorber(fit).table(f, g)[seen[f]][:, seen[g]] @ fits[g].T
        squares += between + between.T
    return lost @ slopes, constant_sign(fit.solution) * totals / np.sqrt(weights[0].sum()), np.eye(len(lost)) + squares


class SmallResiduals(NamedTuple):
    """Some rows that have weight, and no residual to speak of."""

    basis: Whitened  # Their rows of Q, on the solution's own effects.
    roots: Array  # Of their weights.
    codes: list[Array]

    @classmethod
    def of(cls, part: FittedBlock) -> SmallResiduals:
        roots = part.weighted(np.ones(len(part)))
        return cls(part.fit.solution.whiten_rows(part.block).scaled(roots), roots, part.absorbed_codes)


def fitted_exactly(fit: Fit, parts: Sequence[SmallResiduals]) -> Whitened:
    """Those of the rows that have leverage 1, without their leverages: the model fits them exactly in noise as well."""
    absorber, basis = _absorber(fit), stacked([part.basis for part in parts])
    roots = np.concatenate([part.roots for part in parts])
    codes = [np.concatenate(own) for own in zip(*(part.codes for part in parts), strict=True)]
    noise = np.random.default_rng(0).standard_normal(len(roots))  # A weighted response, which is zero in other rows.
    sums = [
        np.bincount(own, roots * noise, len(weights))[None]
        for own, weights in zip(codes, absorber.weights, strict=True)
    ]
    effects = absorber.effects(sums, row_norms(noise[None]))
    slopes = basis.dense[:, 1:]
    by_factors = sum(own[0].take(levels) for own, levels in zip(effects, codes, strict=True))
    fitted = roots * by_factors + slopes @ (noise @ slopes)
    return basis.take(np.flatnonzero(np.abs(noise - fitted) < _NO_RESIDUAL))
