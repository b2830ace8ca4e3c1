"""The F test of a linear hypothesis."""

from typing import Any, NamedTuple

import numpy as np

from linfit._analysis.anova.nested import models_heading
from linfit._analysis.anova.type_three import TypeThree
from linfit._analysis.estimability.estimable import estimates_of
from linfit._display.numbers import combination
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, NotEstimableError
from linfit._fit import Fit
from linfit._inference.estimates import Estimates, independent_rows, is_classical
from linfit._inference.f_tests import Hypothesis
from linfit._inference.linear import read_linear, read_rhs
from linfit._linalg.arrays import Array, quiet, row_norms

_MOST_LINES = 20


class Stated(NamedTuple):
    """A hypothesis as independent functions and their values under it."""

    estimates: Estimates
    rhs: Array
    lines: list[str]
    notes: tuple[str, ...] = ()


def state_hypothesis(fit: Fit, given: Any, rhs: Any) -> Stated:
    names = fit.design.names
    if isinstance(given, str) and given not in names and (term := _term(fit, given)) is not None:
        return _of_term(fit, term, rhs)
    linear = read_linear(given, names)
    matrix, values = linear.matrix, linear.constants + read_rhs(rhs, len(linear.matrix))
    found = estimates_of(fit, linear, "testable")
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
    return Stated(found.take(rows), values[rows], lines, notes)


def _term(fit: Fit, label: str) -> int | None:
    """The term with this label, or the factor that is made from the column of this name."""
    formula = fit.design.formula
    wanted = sorted(part.strip() for part in label.split(":"))
    for i, term in enumerate(formula.terms):
        nodes = [formula.variables[v] for v in term]
        columns = [
            node.names[0] if fit.design.variables[v].levels else node.label for v, node in zip(term, nodes, strict=True)
        ]
        if label == formula.labels[i] or wanted in (sorted(node.label for node in nodes), sorted(columns)):
            return i
    return None


def _of_term(fit: Fit, term: int, rhs: Any) -> Stated:
    label = fit.terms[term]
    if np.any(read_rhs(rhs, np.size(rhs))):
        raise LinfitError(f"the term {label!r} can only be tested against zero. Give L to test other values.")
    estimates, whole = TypeThree(fit).estimates(term)
    if not len(estimates.values):
        raise NotEstimableError(f"the term {label!r} is not testable: no part of its hypothesis is estimable")
    notes = () if whole else ("Only part of the hypothesis is estimable. That part is tested.",)
    return Stated(estimates, np.zeros(len(estimates.values)), [f"no effect of {label} (Type III)"], notes)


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
def linear_hypothesis(fit: Fit, L: Any, rhs: Any = 0) -> Table:
    """The F test of Lβ = rhs. Rows that follow from others add no degrees of freedom.

    Parameters
    ----------
    L : vector, matrix, dict, DataFrame or text
        As for `estimate`; or a term's label, for that term's Type III hypothesis.
    rhs : number or vector
        The values under the hypothesis.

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
    stated = state_hypothesis(fit, L, rhs)
    df, f, denominator, squares = test = Hypothesis.of(stated.estimates, stated.rhs).test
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
