"""The hypotheses of Type II tests. Terms are counted as in `fit.terms`."""

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import (
    Hypothesis,
    estimable_part,
    hypothesis_of,
    robust_covariance,
)


def _beyond(fit: Fit, terms: list[int]) -> Hypothesis:
    """That these terms, with any intercept, are enough: all that is estimable from the other columns is zero."""
    layout, intercept = fit.design.layout, fit.design.formula.intercept
    spanned = layout.span([*range(intercept), *(term + intercept for term in terms)])
    dropped = np.flatnonzero(~spanned)
    functions = np.zeros((len(dropped), layout.width))
    functions[np.arange(len(dropped)), dropped] = 1
    if fit.design.centring is not None and (unshifted := functions @ fit.design.centring)[:, spanned].any():
        functions = unshifted  # The smaller model cannot absorb the shifts, so its columns are the unshifted ones.
    return hypothesis_of(estimable_part(fit, functions))


def type_two(fit: Fit, term: int) -> Hypothesis:
    """The part of the term's hypothesis that is uncorrelated with that of the terms containing it."""
    keys = fit.design.formula.keys
    others = [i for i, key in enumerate(keys) if not keys[term] <= key]
    both = _beyond(fit, others)
    if len(others) == len(keys) - 1 or not (relatives := _beyond(fit, [*others, term])).df:
        return both
    directions = relatives.basis
    if fit.sandwich is not None:
        if robust_covariance(fit, relatives) is None:
            df = both.df - relatives.df
            return Hypothesis(both.basis[:, :df], np.full(df, np.nan))
        directions = fit.sandwich.covariance @ directions
    rest = np.linalg.qr(both.basis.T @ directions, "complete")[0][:, relatives.df :]
    return Hypothesis(both.basis @ rest, rest.T @ both.effects)
