"""The F test of a linear hypothesis."""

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
from linfit._inference.linear import Linear, read_linear, read_rhs
from linfit._linalg.arrays import Array, quiet, row_norms

_MOST_LINES = 20
# Rows agree if they differ by what typing nine digits leaves, or by the rounding of a weight that should be zero.
_TYPED, _ROUNDING = 1e-9, 1e-14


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
    if isinstance(read := read_hypothesis(fit, given, rhs, term), int):
        return _of_term(fit, read)
    estimates = estimates_of(fit, read, "testable")
    rows, lines, notes = independent(fit, read)
    return Stated(estimates.take(rows), read.constants[rows], lines, tuple(notes))


def read_hypothesis(fit: Fit, given: Any, rhs: Any, term: str | None) -> Linear | int:
    """Functions that are zero under it, or a term."""
    if (given is None) == (term is None):
        raise LinfitError(
            "give either L, for functions of the coefficients, or term=, for a term's Type III hypothesis"
        )
    if term is not None:
        if not isinstance(term, str) or (found := fit.design.term_named(term)) is None:
            raise LinfitError(f"the model has no term {term!r}. {nearest(term, fit.terms)}")
        return _against_zero(fit, found, rhs)
    if isinstance(given, str) and (found := fit.design.term_named(given)) is not None:
        # A coefficient's name always means the coefficient, however it is spaced or quoted.
        if fit.terms[found] in fit.design.names:
            given = fit.terms[found]
        elif given.strip() not in fit.design.names:
            return _against_zero(fit, found, rhs)
    linear = read_linear(given, fit.design.names)
    return linear._replace(constants=linear.constants + read_rhs(rhs, len(linear.matrix)))


def independent(fit: Fit, linear: Linear) -> tuple[Array, list[str], list[str]]:
    """The rows that the others follow from, the hypothesis in words, and notes."""
    names, matrix, values = fit.design.names, linear.matrix, linear.constants
    rows = independent_rows(matrix[:, fit.translation.kept])
    lines = [
        f"{combination(row, names, 12)} = {value:.7g}" for row, value in zip(matrix[:_MOST_LINES], values, strict=False)
    ]
    notes = []
    if len(rows) < len(matrix):
        _check_consistent(matrix[:, fit.translation.kept], values, rows, linear.labels)
        notes.append(f"Only {len(rows)} of the {len(matrix)} rows are independent; the others follow from them.")
    if not len(rows):
        raise LinfitError("L is all zero, so there is nothing to test")
    lines += [f"and {len(matrix) - _MOST_LINES:,} more"] * (len(matrix) > _MOST_LINES)
    return rows, lines, notes


def _against_zero(fit: Fit, term: int, rhs: Any) -> int:
    if np.any(read_rhs(rhs, np.size(rhs))):
        raise LinfitError(f"the term {fit.terms[term]!r} can only be tested against zero. Give L to test other values.")
    return term


def no_effect(fit: Fit, term: int) -> str:
    return f"no effect of {fit.terms[term]} (Type III)"


def _of_term(fit: Fit, term: int) -> Stated:
    label = fit.terms[term]
    tests = TypeThree(fit)
    hypothesis = tests.hypothesis(term)
    if not hypothesis.test.df:
        raise NotEstimableError(f"the term {label!r} is not testable: no part of its hypothesis is estimable")
    partial = ["Only part of the hypothesis is estimable. That part is tested."] * hypothesis.is_partial
    return Stated(hypothesis, 0.0, [no_effect(fit, term)], (*tests.notes(terms=[term]), *partial))


def _check_consistent(matrix: Array, values: Array, rows: Array, labels: list[str]) -> None:
    used = matrix[:, matrix.any(axis=0)]
    scaled = used / np.abs(used).max(axis=0, initial=0)
    lengths = row_norms(scaled[rows])
    weights = np.linalg.lstsq((scaled[rows] / lengths[:, None]).T, scaled.T, rcond=0)[0].T
    known = values[rows] / lengths
    allowed = _TYPED * np.abs(values) + (_TYPED * np.abs(weights) + _ROUNDING * row_norms(scaled)[:, None]) @ np.abs(
        known
    )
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
    test = stated.test
    notes = stated.notes + fit.covariance.notes(bool(np.isnan(test.f)))
    style = Style("anova", heading_of(stated.lines, fit.formula), "", notes, 0, frozenset({(2, "F"), (2, "Pr(>F)")}))
    return Table.of(hypothesis_columns(test, fit.rss if is_classical(fit) else None), range(1, 3), style)


def heading_of(lines: list[str], formula: str) -> str:
    return "\n".join(["Linear hypothesis test:", *lines, "", models_heading(["restricted model", formula]), ""])


def hypothesis_columns(test: FTest, rss: Any) -> dict[str, Array]:
    """A row for the restricted model, and one for the fit. A robust table has no `rss`."""
    df, f, denominator, squares = test
    none = np.full(np.shape(f), np.nan)
    columns = {
        "Res.Df": [denominator + df, denominator],
        "RSS": None if rss is None else [rss + squares, rss],
        "Df": [none, df],
        "Sum of Sq": None if rss is None else [none, squares],
        "F": [none, f],
        "Pr(>F)": [none, test.p_value],
    }
    return {name: np.array(values) for name, values in columns.items() if values is not None}
