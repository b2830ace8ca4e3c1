"""Sandwiches with a score for each cluster, in one way or several; and which of them is the default."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from linfit._errors import PastLimit
from linfit._fit import Fit
from linfit._inference.covariances.effective import Effective, effective_of
from linfit._inference.covariances.never_below import NeverBelow
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.small_samples import adjusted
from linfit._inference.covariances.ways import Way, groups_of, undefined_in

# With this many effective clusters for every coefficient, HC1 holds its level. See docs/calibration.md.
MANY_CLUSTERS = 200
# No other function, such as one group's mean, may have fewer than this. Otherwise the first level would decide.
_FEWEST_FOR_ANY = 50
# Just that many equal clusters are enough, whichever way the last digit falls.
_ROUNDING = 1e-6
# CR2 is the default only up to this many products, which take a few seconds.
_MOST_WORK = 1 << 35


def clustered(fit: Fit, request: Request) -> Sandwich:
    ways = [Way(fit, groups_of(fit, arguments), request.kind is None) for arguments in request.clusters]
    if request.kind in ("CR2", "CR3"):
        found = adjusted(ways[0], request.kind)
    elif request.kind is not None:
        found = _plain(ways, request.kind)
    elif len(ways) == 1:
        found = by_default(ways[0])
    else:
        defaults = [by_default(way) for way in ways]
        others = [_plain([way], "HC1") for way, own in zip(ways, defaults, strict=True) if own.kind != "HC1"]
        found = NeverBelow(**vars(_plain(ways, "HC1")), floors=(*defaults, *others))
    return replace(found, detail=f"clustered by {' and '.join(way.clusters.label for way in ways)}")


def by_default(way: Way) -> Sandwich:
    """HC1 if every coefficient has many effective clusters, and otherwise CR2, as far as its limits allow."""
    if len(way.sums) >= MANY_CLUSTERS and (plain := _if_many(way)) is not None:
        return plain
    try:
        return adjusted(way, "CR2", _MOST_WORK)
    except PastLimit:
        # Errors that are shared within a cluster make the large ones count for more. With no emphasis, HC1 rejects
        # up to 11% on a few dozen very unequal clusters; with their sizes, and not the roots, as little as 0.5%.
        return replace(_plain([way], "HC1"), freedom=effective_of(way.fit, way.clusters, np.sqrt(way.sizes))[0])


def _if_many(way: Way) -> Sandwich | None:
    plain, solution, leverages = _plain([way], "HC1"), way.fit.solution, way.leverages
    # No share exceeds its cluster's leverage. So here a test has many clusters for each of its functions, their exact
    # number does not matter, and that saves a pass.
    if not solution.has_block and 0 < leverages.max() * MANY_CLUSTERS < 1:
        return replace(plain, freedom=Effective.of_leverages(leverages, solution.rank))
    effective, suspects = effective_of(way.fit, way.clusters)
    for functions, fewest in (way.fit.translation.whitened, MANY_CLUSTERS), (suspects, _FEWEST_FOR_ANY):
        if ((effective.numbers(functions) < fewest - _ROUNDING) & ~np.isnan(plain.variances(functions))).any():
            return None
    return replace(plain, freedom=replace(effective, many=True))


def _parameters(fit: Fit, nested: set[int]) -> int:
    """As in fixest, the absorbed factors that are nested in the clusters count as one constant."""
    if not nested or fit.design.absorption is None:
        return fit.rank
    absorber = fit.design.absorption.absorber
    others = [f for f in range(len(absorber.weights)) if f not in nested]
    return fit.solution.rank - 1 + (absorber.of_factors(others).rank[0] if others else 1)


def _plain(ways: Sequence[Way], kind: str) -> Sandwich:
    """HC0 or HC1. Two ways give V(a) + V(b) - V(a:b), each with the factor G / (G - 1) of its own clusters."""
    fit, nested = ways[0].fit, {f for way in ways for f in way.nesting.factors}
    correction = (fit.nobs - 1) / (fit.nobs - _parameters(fit, nested)) if kind == "HC1" else 1
    parts = []
    for size in range(1, len(ways) + 1):
        for chosen in combinations(ways, size):
            arguments = sum((way.clusters.arguments for way in chosen), ())
            way = chosen[0] if size == 1 else Way(fit, groups_of(fit, arguments))
            parts.append(((-1) ** (size + 1) * correction * len(way.sums) / (len(way.sums) - 1), way.scores))
    counts = tuple(len(way.sums) for way in ways)
    return Sandwich(
        tuple(parts),
        fit.sigma**2,
        min(counts) - 1,
        kind,
        clusters=counts,
        undefined=undefined_in(*ways),
        nested=max(way.nesting.share for way in ways),
    )
