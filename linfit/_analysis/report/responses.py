"""Results for every response of a fit at once, in time that is linear in their number."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.anova.type_three import TypeThree
from linfit._analysis.anova.type_two import type_two_gains
from linfit._analysis.anova.types import idle_note
from linfit._analysis.estimability.estimable import estimates_of
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._frames import text_index
from linfit._inference.coefficients import T_COLUMNS, padded
from linfit._inference.estimates import f_tail, margins, t_test
from linfit._inference.f_tests import Hypothesis
from linfit._inference.linear import read_linear
from linfit._inference.submodels import Gain, Submodels
from linfit._linalg.arrays import Array, divide, quiet

_LONG = 60


def response_index(fit: Fit) -> "pd.Index[str]":
    return text_index(list(fit.design.responses))


def variances(fit: Fit) -> Array:
    return np.asarray(divide(fit.solution.rss * bool(fit.df_residual), fit.df_residual))


def se_matrix(fit: Fit) -> Array:
    return padded(fit, np.sqrt(np.outer(fit.translation.whitened.squares, variances(fit))))


def _by_response(fit: Fit, labels: list[str], name: str, columns: dict[str, Any], style: Style) -> Table:
    """Each column has a row for each label, and a column for each response."""
    count = len(fit.design.responses)
    places, distinct = pd.factorize(np.array(labels, object))
    codes: Any = [np.repeat(np.arange(count), len(labels)), np.tile(places, count)]
    index = pd.MultiIndex([response_index(fit), distinct], codes, names=["response", name], verify_integrity=False)  # type: ignore[list-item]
    data = {key: np.broadcast_to(values, (len(labels), count)).flatten("F") for key, values in columns.items()}
    return Table.of(data, index, style if len(index) <= _LONG else Style("rows", style.heading, notes=style.notes))


@quiet
def estimate_each(fit: Fit, L: Any, level: float) -> Table:
    linear = read_linear(L, fit.design.names)
    squares = estimates_of(fit, linear).whitened.squares
    values = fit.translation.working(linear.matrix)[0] @ fit.working_coef - linear.constants[:, None]
    errors = np.sqrt(np.outer(squares, variances(fit)))
    margin = margins(errors, fit.df_residual, level)
    found = [values, errors, values - margin, values + margin, *t_test(values, errors, fit.df_residual)]
    columns = dict(zip([*T_COLUMNS[:2], "lwr", "upr", *T_COLUMNS[2:]], found, strict=True))
    return _by_response(fit, linear.labels, "function", columns, Style("coefficients"))


@quiet
def anova_each(fit: Fit, type: int) -> Table:
    notes: list[str] = []
    if type == 1:
        found = Submodels(fit).sequence()[fit.design.spans_constant :]
    elif type == 2:
        found = type_two_gains(fit)
    else:
        found, notes = _type_three_gains(fit)
    gains = {label: gain for label, gain in zip(fit.terms, found, strict=True) if gain.df or type > 1}
    if idle := [label for label, gain in gains.items() if not gain.df]:
        notes.append(idle_note(idle))
    heading = "Analysis of Variance Table\n" if type == 1 else f"Anova Table (Type {'I' * type} tests)\n"
    df = np.array([*(gain.df for gain in gains.values()), fit.df_residual])[:, None]
    squares = np.array([*(gain.squares for gain in gains.values()), fit.solution.rss * bool(fit.df_residual)])
    f = squares / df / variances(fit)
    f[-1] = np.nan
    columns = {"Df": df, "Sum Sq": squares, "Mean Sq": squares / df, "F value": f, "Pr(>F)": f_tail(f, df, df[-1])}
    return _by_response(fit, [*gains, "Residuals"], "term", columns, Style("anova", heading, notes=tuple(notes)))


def _type_three_gains(fit: Fit) -> tuple[list[Gain], list[str]]:
    """What each term adds, and the table's notes."""
    hypotheses, submodels, effects = TypeThree(fit), Submodels(fit), fit.solution.coordinates(fit.working_coef)
    gains, counts = [], []
    for hypothesis in map(hypotheses.hypothesis, range(len(fit.terms))):
        counts.append(hypothesis.count)
        if hypothesis.spanned is not None:
            gains += submodels.gains(hypothesis.spanned, [np.flatnonzero(~hypothesis.spanned)])
            continue
        functions = hypothesis.estimates.whitened
        values = functions.products(functions.like(effects.T))
        gains.append(Gain(len(functions), Hypothesis(fit, functions, values).orthonormal[1]))
    partial = [label for label, gain, count in zip(fit.terms, gains, counts, strict=True) if gain.df < count]
    return gains, hypotheses.notes(partial)
