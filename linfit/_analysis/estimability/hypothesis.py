"""The F test of a linear hypothesis."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit._analysis.anova.nested import models_heading
from linfit._analysis.anova.type_three import TermHypothesis, TypeThree
from linfit._analysis.estimability.estimable import estimates_of
from linfit._display.numbers import combination
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, NotEstimableError, nearest
from linfit._fit import Fit
from linfit._inference.estimates import Estimates, independent_rows, is_classical
from linfit._inference.f_tests import FTest, Hypothesis
from linfit._inference.linear import read_linear, read_rhs
from linfit._linalg.arrays import Array, quiet, row_norms

_MOST_LINES = 20


@dataclass(frozen=True)
class Stated:
    """A hypothesis as independent functions and their values under it, or as a term's."""

    functions: Estimates | TermHypothesis
    rhs: Any
    lines: list[str]
    notes: tuple[str, ...] = ()

    @property
    def estimates(self) -> Estimates:
        return self.functions if isinstance(self.functions, Estimates) else self.functions.estimates

    @property
    def test(self) -> FTest:
        if isinstance(self.functions, Estimates):
            return Hypothesis.of(self.functions, self.rhs).test
        return self.functions.test


def state_hypothesis(fit: Fit, given: Any, rhs: Any, term: str | None) -> Stated:
    if (given is None) == (term is None):
        raise LinfitError(
            "give either L, for functions of the coefficients, or term=, for a term's Type III hypothesis"
        )
    if term is not None:
        if not isinstance(term, str) or (found := _term(fit, term)) is None:
            raise LinfitError(f"the model has no term {term!r}. {nearest(term, fit.terms)}")
        return _of_term(fit, found, rhs)
    if isinstance(given, str) and (found := _term(fit, given)) is not None:
        # A coefficient's name always means the coefficient, however it is spaced or quoted.
        if fit.terms[found] in fit.design.names:
            given = fit.terms[found]
        elif given.strip() not in fit.design.names:
            return _of_term(fit, found, rhs)
    names = fit.design.names
    linear = read_linear(given, names)
    matrix, values = linear.matrix, linear.constants + read_rhs(rhs, len(linear.matrix))
    estimates = estimates_of(fit, linear, "testable")
    rows = independent_rows(matrix[:, fit.translation.kept])
    lines = [
        f"{combination(row, names, 12)} = {value:.7g}" for row, value in zip(matrix[:_MOST_LINES], values, strict=False)
    ]
    notes: tuple[str, ...] = ()
    if len(rows) < len(matrix):
        _check_consistent(matrix[:, fit.translation.kept], values, rows, linear.labels)
        notes = (f"Only {len(rows)} of the {len(matrix)} rows are independent; the others follow from them.",)
    if not len(rows):
        raise LinfitError("L is all zero, so there is nothing to test")
    lines += [f"and {len(matrix) - _MOST_LINES:,} more"] * (len(matrix) > _MOST_LINES)
    return Stated(estimates.take(rows), values[rows], lines, notes)


def _term(fit: Fit, label: str) -> int | None:
    """The term with this label, or the factor that is made from the column of this name."""
    formula, variables = fit.design.formula, fit.design.variables

    def parts(text: str) -> list[str]:
        return sorted(re.sub(r"[\s`]", "", text).split(":"))

    by_column = [
        ":".join(variables[v].node.names[0] if variables[v].levels else variables[v].node.label for v in term)
        for term in fit.design.of_terms(formula.terms)
    ]
    if label in fit.terms:
        return fit.terms.index(label)
    wanted = parts(label)
    return next((i for names in (fit.terms, by_column) for i, own in enumerate(names) if parts(own) == wanted), None)


def _of_term(fit: Fit, term: int, rhs: Any) -> Stated:
    label = fit.terms[term]
    if np.any(read_rhs(rhs, np.size(rhs))):
        raise LinfitError(f"the term {label!r} can only be tested against zero. Give L to test other values.")
    tests = TypeThree(fit)
    hypothesis = tests.hypothesis(term)
    if not hypothesis.test.df:
        raise NotEstimableError(f"the term {label!r} is not testable: no part of its hypothesis is estimable")
    partial = ["Only part of the hypothesis is estimable. That part is tested."] * hypothesis.is_partial
    return Stated(hypothesis, 0.0, [f"no effect of {label} (Type III)"], (*tests.notes(), *partial))


def _check_consistent(matrix: Array, values: Array, rows: Array, labels: list[str]) -> None:
    used = matrix[:, matrix.any(axis=0)]
    scaled = used / np.abs(used).max(axis=0, initial=0)
    lengths = row_norms(scaled[rows])
    weights = np.linalg.lstsq((scaled[rows] / lengths[:, None]).T, scaled.T, rcond=0)[0].T
    known = values[rows] / lengths
    allowed = 1e-9 * np.abs(values) + (1e-9 * np.abs(weights) + 1e-14 * row_norms(scaled)[:, None]) @ np.abs(known)
    if (wrong := np.abs(weights @ known - values) > allowed).any():
        row = int(wrong.argmax())
        raise LinfitError(
            f"the rows contradict each other: the earlier ones make {labels[row]!r} equal to "
            f"{weights[row] @ known:.7g}, not {values[row]:.7g}"
        )


@quiet
def linear_hypothesis(fit: Fit, L: Any = None, rhs: Any = 0, *, term: str | None = None) -> Table:
    """The F test of Lβ = rhs. Rows that follow from others add no degrees of freedom.

    Parameters
    ----------
    L : vector, matrix, dict, DataFrame or text
        As for `estimate`. A coefficient's name always means the coefficient. The label of a term that is no
        coefficient, such as a factor's, stands for `term`.
    rhs : number or vector
        The values under the hypothesis.
    term : str, optional
        In place of `L`: a term's label, for its Type III hypothesis.

    Raises
    ------
    LinfitError
        If rows contradict each other or are not testable.

    Examples
    --------
    >>> lf.lm("y ~ x + g", df).linear_hypothesis(["gb = gc", "x = 1"])
    Linear hypothesis test:
    gb - gc = 0
    x = 1
    <BLANKLINE>
    Model 1: restricted model
    Model 2: y ~ x + g
    <BLANKLINE>
      Res.Df    RSS Df Sum of Sq      F Pr(>F)
    1      8 23.714
    2      6 17.167  2    6.5476 1.1442 0.3793
    """
    stated = state_hypothesis(fit, L, rhs, term)
    df, f, denominator, squares = test = stated.test
    columns = {
        "Res.Df": [denominator + df, denominator],
        "RSS": [fit.rss + squares, fit.rss],
        "Df": [np.nan, df],
        "Sum of Sq": [np.nan, squares],
        "F": [np.nan, f],
        "Pr(>F)": [np.nan, test.p_value],
    }
    if not is_classical(fit):
        del columns["RSS"], columns["Sum of Sq"]
    models = models_heading(["restricted model", fit.formula])
    heading = "\n".join(["Linear hypothesis test:", *stated.lines, "", models, ""])
    notes = stated.notes + fit.covariance.notes(bool(np.isnan(f)))
    return Table.of(columns, range(1, 3), Style("anova", heading, "", notes, 0, frozenset({(2, "F"), (2, "Pr(>F)")})))
