"""Type II tests: each term after all that do not contain it."""

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import is_classical
from linfit._inference.f_tests import FTest, Hypothesis, beyond, gain_test
from linfit._inference.submodels import Gain, Submodels


def type_two_gains(fit: Fit) -> list[Gain]:
    submodels, every = Submodels(fit), range(len(fit.terms))
    highest = submodels.droppable(every)
    gains = dict(zip(highest, submodels.deletions(every, highest), strict=True))
    for term in set(every) - set(highest):
        gains[term] = submodels.additions(set(every) - submodels.relatives(term) - {term}, [term])[0]
    return [gains[term] for term in every]


def type_two(fit: Fit) -> list[FTest]:
    if is_classical(fit):
        return [gain_test(fit, gain) for gain in type_two_gains(fit)]
    submodels = Submodels(fit)
    return [_wald(fit, submodels, term) for term in range(len(fit.terms))]


def _wald(fit: Fit, submodels: Submodels, term: int) -> FTest:
    """The part of the term's hypothesis that is uncorrelated with that of the terms containing it."""
    others = set(range(len(fit.terms))) - submodels.relatives(term) - {term}
    both = Hypothesis.of(beyond(fit, submodels.span(others)))
    if not submodels.relatives(term) or not (higher := Hypothesis.of(beyond(fit, submodels.span({*others, term})))).df:
        return both.test
    if np.isnan(higher.test.f):
        return FTest(both.df - higher.df, np.nan, fit.covariance.test_df, np.nan)
    (basis, effects), like = both.orthonormal, both.functions.like
    directions = fit.covariance.times(like(higher.orthonormal[0].T)).written_out()
    rest = np.linalg.qr((directions @ basis).T, "complete")[0][:, higher.df :]
    return Hypothesis(fit, like((basis @ rest).T), rest.T @ effects).test
