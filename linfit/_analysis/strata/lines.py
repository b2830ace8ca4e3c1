"""The rows of R's table: each term's sum of squares in each stratum, of any type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linfit._analysis.anova.factorial import type_three_of
from linfit._analysis.anova.type_two import type_two_gains
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._errors import LinfitError
from linfit._inference.f_tests import Hypothesis, beyond
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array

RESIDUALS = "Residuals"


class Line(NamedTuple):
    """A row of an analysis of variance."""

    stratum: Stratum
    term: int | None  # As in `fit.terms`; None for the residuals.
    df: int
    squares: float

    @property
    def label(self) -> str:
        return RESIDUALS if self.term is None else self.stratum.fit.design.formula.labels[self.term]


def _with_residuals(trial: Trial, tested: Sequence[Line]) -> list[Line]:
    """Stratum by stratum, each with its residuals last."""
    lines = []
    for stratum in trial.strata:
        lines += [line for line in tested if line.stratum is stratum]
        if stratum.fit.df_residual:
            lines.append(Line(stratum, None, stratum.fit.df_residual, stratum.fit.rss))
    return lines


def lines_of(trial: Trial, type: int = 1) -> list[Line]:
    """Of Type I or II."""
    tested = []
    for stratum in trial.strata:
        gains = stratum.gains.items() if type == 1 else enumerate(type_two_gains(stratum.fit))
        tested += [Line(stratum, term, gain.df, gain.squares.item()) for term, gain in gains if gain.df]
    return _with_residuals(trial, tested)


def type_three_lines(trial: Trial) -> tuple[list[Line], list[str]]:
    """Each stratum tests the part of a term's hypothesis that it can estimate. With the table's notes."""
    hypotheses, tested, partial = type_three_of(trial.pooled), [], []
    alone = not trial.errors.terms
    for term, label in enumerate(trial.pooled.terms):
        hypothesis = hypotheses.hypothesis(term)
        tests = {own: replace(hypothesis, fit=own.fit).test for own in trial.strata if term in own.gains or alone}
        tested += [Line(stratum, term, test.df, test.sum_of_squares) for stratum, test in tests.items() if test.df]
        if (df := sum(test.df for test in tests.values())) < hypothesis.count:
            partial.append(label)
            if df < hypothesis.test.df:
                raise LinfitError(
                    f"the marginal means of {label!r} draw on several strata at once, as the cells are not equally "
                    "frequent within each unit. So there is no Type III test. Use type=1, or emmeans()."
                )
    return _with_residuals(trial, tested), hypotheses.notes(partial)


def hypothesis_of(trial: Trial, line: Line, type: int) -> Array:
    """The orthonormal functions of the stratum's effects whose squares add up to a line's sum."""
    fit, term = line.stratum.fit, line.term
    assert term is not None
    if type == 3:
        return Hypothesis.of(replace(type_three_of(trial.pooled).hypothesis(term), fit=fit).estimates).orthonormal[0].T
    if type == 1:
        first = fit.solution.dense_kept.searchsorted(fit.design.layout.edges[fit.design.term_places[term]])
        return np.eye(fit.solution.rank)[first : first + line.df]
    submodels = Submodels(fit)
    others = set(range(len(fit.terms))) - submodels.relatives(term) - {term}
    both, higher = (Hypothesis.of(beyond(fit, submodels.span(own))).orthonormal[0] for own in (others, {*others, term}))
    return np.asarray(np.linalg.svd(both - higher @ (higher.T @ both), full_matrices=False)[0][:, : line.df].T)
