"""The analyses of a stack that are linear in its coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.estimability import estimable, hypothesis
from linfit._analysis.report.tidy import measure_columns
from linfit._design.room import check_room
from linfit._display.styles import ADJUSTED, Style
from linfit._display.table import Table
from linfit._errors import NotEstimableError
from linfit._fit import Fit
from linfit._frames import text_index
from linfit._inference import coefficients as of_one
from linfit._inference.f_tests import FTest, Hypothesis
from linfit._inference.goodness import overall_hypothesis, overall_test
from linfit._inference.linear import Linear, NotLinear, read_linear
from linfit._inference.multiplicity import Adjustment, check_adjustment
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet
from linfit._stacks.anova import term_tests
from linfit._stacks.inference import (
    StackEstimates,
    ask_members,
    coefficients,
    infer,
    joint_test,
    no_tests,
    working_functions,
)
from linfit._stacks.mapping import each_member
from linfit._stacks.stack import Stack
from linfit._stacks.tables import adjusted_across, joined_table, keyed_index, stacked_table, with_keys


def by_coefficient(stack: Stack, values: Array) -> pd.DataFrame:
    """Responses are columns, as in R, and groups are rows."""
    frame = pd.DataFrame(values, stack.design.index.view(), stack.keys.view(), copy=False)
    return frame.T if stack.noun == "group" else frame


def coef(stack: Stack) -> pd.DataFrame:
    return by_coefficient(stack, coefficients(stack).values)


def se(stack: Stack) -> pd.DataFrame:
    return by_coefficient(stack, coefficients(stack).errors)


@quiet
def t_values(stack: Stack) -> pd.DataFrame:
    found = coefficients(stack)
    return by_coefficient(stack, found.values / found.errors)


def p_values(stack: Stack) -> pd.DataFrame:
    return by_coefficient(stack, coefficients(stack).tests.p)


def aliased(stack: Stack) -> Any:
    if stack.shares_rows:
        return of_one.aliased(stack.template)
    return by_coefficient(stack, ~coefficients(stack).estimable)


def effects(stack: Stack) -> pd.DataFrame:
    names, each = stack.design.index, each_member(stack, of_one.effects, shared=True)
    blank = np.full(len(names), np.nan)
    return by_coefficient(
        stack, np.array([own.reindex(names) if isinstance(own, pd.Series) else blank for own in each]).T
    )


@quiet
def vcov(stack: Stack) -> pd.DataFrame:
    found, names = coefficients(stack), stack.design.index
    check_room(stack.design, "the covariance matrices", len(names) * len(stack), len(names))
    matrices = np.full((len(names), len(names), len(stack)), np.nan)
    if len(found.functions) and stack.request is None:
        matrices[:] = np.einsum("ajg,bjg->abg", found.whitened, found.whitened) * stack.measures.variance
    elif len(found.functions) and stack.middles is not None:
        matrices[:] = stack.middles.matrix(found.whitened)
    for place, fit in stack.alone.items():
        matrices[..., place] = of_one.vcov(fit)
    unknown = np.isnan(found.errors)
    matrices[unknown[:, None] | unknown] = np.nan
    places, rows = np.divmod(np.arange(len(stack) * len(names)), len(names) or 1)
    return pd.DataFrame(matrices.T.reshape(len(rows), len(names)), keyed_index(stack, places, names, rows), names)


@quiet
def confint(stack: Stack, level: float = 0.95) -> Table:
    columns, style = coefficients(stack).tests.confint_columns(level), Style(notes=stack.notes)
    return stacked_table(Table, stack, stack.design.index.rename("term"), columns, style, "none")


@quiet
def tidy(stack: Stack, level: float = 0.95, *, adjust: Adjustment = "none") -> pd.DataFrame:
    check_adjustment(adjust)
    found, names = coefficients(stack), stack.design.index
    columns = found.tests.tidy_columns(level)
    columns["estimable"] = found.estimable & stack.template.translation.estimable[:, None]
    has_own_df = any(np.ndim(own.df) for own in found.of_alone.values()) or (stack.middles and stack.middles.clusters)
    columns |= {"df": found.df} if has_own_df else {}
    columns |= {} if adjust == "none" else {ADJUSTED: adjusted_across(columns["p_value"], adjust)}
    places, rows = np.divmod(np.arange(len(stack) * len(names)), len(names) or 1)
    flat = {name: values.flatten("F") for name, values in columns.items()}
    return with_keys(stack, places, {"term": names.array.take(rows)} | flat)


@quiet
def glance(stack: Stack) -> pd.DataFrame:
    test = stack.measures.test
    if stack.request is not None:
        functions = overall_hypothesis(stack.template).functions.written_out() if stack.middles else np.empty((0, 0))
        tests = joint_test(stack, working_functions(stack, functions) if stack.middles else functions)[None]
        ask_members(stack, tests, stack.irregular, lambda fit: [overall_test(fit)])
        test = FTest(tests[0, 0].astype(int), *tests[0, 1:])
    return with_keys(stack, np.arange(len(stack)), measure_columns(stack.measures, test))


def is_estimable(stack: Stack, L: Any) -> pd.DataFrame:
    linear = read_linear(L, stack.design.names)
    return pd.DataFrame(infer(stack, linear.matrix).estimable.T, stack.keys.view(), linear.labels)


def _estimates_of(stack: Stack, linear: Linear, word: str) -> StackEstimates:
    """It is an error if no member can estimate some function."""
    found = infer(stack, linear.matrix)
    if not (somewhere := np.any(found.estimable, axis=1)).all():
        estimable.estimates_of(stack.template, linear, word)
        raise NotEstimableError(
            f"{linear.labels[somewhere.argmin()]!r} is not {word} in any {stack.noun}. See estimable_functions()."
        )
    return found


@quiet
def estimate(stack: Stack, L: Any, *, level: float = 0.95, adjust: Adjustment = "none") -> Table:
    check_adjustment(adjust)
    try:
        linear = read_linear(L, stack.design.names)
    except NotLinear:  # Each member has a tangent of its own.
        each = each_member(stack, lambda fit: estimable.estimate(fit, L, level=level), shared=True)
        return joined_table(Table, stack, each, adjust)
    found = _estimates_of(stack, linear, "estimable")
    columns = TTests(found.values - linear.constants[:, None], found.errors, found.df).columns(level)
    labels = text_index(linear.labels).rename("function")
    return stacked_table(Table, stack, labels, columns, Style("coefficients", notes=found.notes), adjust)


@quiet
def linear_hypothesis(
    stack: Stack, L: Any = None, rhs: Any = 0, *, term: str | None = None, adjust: Adjustment = "none"
) -> Table:
    check_adjustment(adjust)
    read = hypothesis.read_hypothesis(stack.template, L, rhs, term)
    if isinstance(read, int):
        tests, notes = term_tests(stack, 3, [read])
        lines, notes = [hypothesis.no_effect(stack.template, read)], [*notes, *stack.notes]
    else:
        _estimates_of(stack, read, "testable")
        rows, lines, notes = hypothesis.independent(stack.template, read)
        found, values = infer(stack, read.matrix[rows]), read.constants[rows]
        tests, untestable = joint_test(stack, found.functions, values)[None], ~np.all(found.estimable, axis=0)

        def ask(fit: Fit) -> list[FTest]:
            return [Hypothesis.of(estimable.translated(fit, read.matrix[rows])[0], values).test]

        ask_members(stack, tests, [place for place in stack.alone if not untestable[place]], ask, shared=True)
        tests[..., untestable] = no_tests(stack, 1)[..., untestable]
        reasons = {
            place: "the hypothesis is not estimable there" if stack.nobs[place] else "it has no rows left to fit"
            for place in np.flatnonzero(untestable).tolist()
        }
        notes += [*stack.failure_notes(reasons, "test"), *found.notes]
    test = FTest(*tests[0])
    columns = hypothesis.hypothesis_columns(test, stack.measures.rss if stack.request is None else None)
    style = Style("anova", hypothesis.heading_of(lines, stack.design.formula.text), notes=tuple(notes))
    return stacked_table(Table, stack, pd.RangeIndex(1, 3, name="model"), columns, style, adjust)
