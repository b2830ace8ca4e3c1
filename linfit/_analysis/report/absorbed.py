"""The effects of absorbed factors, and what a summary says of them."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._design.absorption import Absorption
from linfit._errors import NoSuchResult
from linfit._fit import Fit
from linfit._formula.groupings import group_label
from linfit._linalg.arrays import Array

NORMALIZATION = (
    "The first factor's effects hold the constant. Each later factor has the effect 0 in its first level, "
    "within each connected component of it and the first factor."
)


def absorbed(fit: Fit) -> "dict[str, pd.Series[float]]":
    """For each absorbed factor, its levels' effects. A row's fitted value is their sum plus X·coef and any offset.

    The first factor's effects hold the constant. Each later one has the effect 0 in its first level, within each
    connected component of it and the first. `attrs["normalization"]` says so too.
    """
    if (absorption := fit.design.absorption) is None:
        raise NoSuchResult("the fit has no absorbed factors. They follow a |, as in 'y ~ x | unit'.")
    absorber, terms = absorption.absorber, fit.design.formula.absorbed
    effects = _raw_effects(fit, absorption)
    indexes = [
        grouping.index([node.label for node in term])
        for grouping, term in zip(absorption.groupings, terms, strict=True)
    ]
    orders = [_in_order(index, weights) for index, weights in zip(indexes, absorber.weights, strict=True)]
    fixed = absorber.sizes[0]
    for f in range(1, len(effects)):
        first, own = absorber.components(0, f)
        components, places = np.unique(own[orders[f]], return_index=True)
        references = np.zeros(len(first) + len(own))
        references[components] = effects[f][orders[f][places]]
        effects[0], effects[f] = effects[0] + references[first], effects[f] - references[own]
        fixed += absorber.sizes[f] - len(components)
    note = NORMALIZATION + " Further dependencies join the factors, so this is one solution of many." * (
        fixed > absorption.rank
    )
    found = {}
    for term, values, index, order in zip(terms, effects, indexes, orders, strict=True):
        found[group_label(term)] = series = pd.Series(values[order], index[order])
        series.attrs["normalization"] = note
    return found


def _in_order(index: "pd.Index[Any]", weights: Array) -> Array:
    """The positions of the levels that have weight, sorted."""
    present = np.flatnonzero(weights)
    return np.asarray(present[index[present].argsort()])


def _raw_effects(fit: Fit, absorption: Absorption) -> list[Array]:
    """The fitted value is (B - taken)·γ + the response's own part, and B·γ = constant + X·coef."""
    width, working = fit.solution.width, fit.working_coef[:, 0]
    coef = fit.translation.functions.times(fit.working_coef)
    # What X·coef leaves of B·γ is the constant and, where columns are aliased, a combination that is zero but for it.
    left = working - (fit.translation.matrix[:, fit.translation.kept] @ coef)[:, 0]
    constant = left[0] - fit.solution.null_basis[0] @ left[fit.solution.dependent]
    effects = [own[width + fit.response] - (working - left) @ own[:width] for own in absorption.effects]
    effects[0] = effects[0] + constant
    return effects


def absorbed_lines(fit: Fit) -> list[str]:
    if (absorption := fit.design.absorption) is None:
        return []
    pairs = zip(fit.design.formula.absorbed, absorption.absorber.sizes, strict=True)
    return [f"{group_label(term)} ({size:,} level{'s' * (size > 1)})" for term, size in pairs]


def absorbed_notes(fit: Fit) -> list[str]:
    if (absorption := fit.design.absorption) is None:
        return []
    (rank, exact), sizes = absorption.absorber.rank, absorption.absorber.sizes
    if not exact:
        return [
            f"The absorbed factors take at most {rank:,} degrees of freedom. That bound is used, so the tests are "
            "conservative."
        ]
    if lost := sum(sizes) - len(sizes) + 1 - rank:
        return [
            f"The absorbed factors take {rank:,} degrees of freedom: {lost:,} fewer than if they were all "
            "crossed and connected."
        ]
    return []
