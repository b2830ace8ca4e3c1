"""Each member's analysis of variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linfit._analysis.anova import by_term
from linfit._analysis.anova.by_term import AnovaTable
from linfit._analysis.anova.effect_sizes import Sums
from linfit._analysis.anova.factorial import Factorial, type_three_of
from linfit._analysis.anova.nested import compare
from linfit._analysis.anova.type_two import type_two_gains
from linfit._analysis.anova.types import AnovaType, idle_note
from linfit._analysis.means.predictors import Names
from linfit._display.styles import Style
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._frames import text_index
from linfit._inference.estimates import Estimates
from linfit._inference.f_tests import FTest, beyond
from linfit._inference.multiplicity import Adjustment, check_adjustment
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array, as_dense, quiet
from linfit._linalg.stack import Solutions
from linfit._stacks.inference import ask_members, joint_test, no_tests, working_functions
from linfit._stacks.mapping import each_member
from linfit._stacks.stack import Stack, attempt
from linfit._stacks.tables import joined_table, stacked_table


@quiet
def anova(
    stack: Stack, *bigger: Any, type: AnovaType = 1, by: Names | None = None, adjust: Adjustment = "none"
) -> AnovaTable:
    check_adjustment(adjust)
    number = by_term.checked_type(type, by, bool(bigger))
    if bigger:
        return _comparison([stack, *(getattr(other, "_stack", other) for other in bigger)], adjust)
    return _table(stack, number, by, adjust)


def _table(stack: Stack, type: int, by: Names | None, adjust: Adjustment) -> AnovaTable:
    if by is not None:
        each = each_member(stack, lambda fit: by_term.simple_table(fit, by))
        return joined_table(AnovaTable, stack, each, adjust)
    if type == 1 and stack.request is not None:
        by_term.require_sequential(stack.robust_member)
    terms = stack.template.terms
    tests, notes = term_tests(stack, type, range(len(terms)))
    idle = ~np.any(tests[:, 0], axis=1)
    if type == 1:
        terms, tests = [label for label, none in zip(terms, idle, strict=True) if not none], tests[~idle]
    elif idle.any():
        notes.append(idle_note([label for label, none in zip(terms, idle, strict=True) if none]))
    test, measures = FTest(*tests.transpose(1, 0, 2)), stack.measures
    rss = measures.rss if stack.request is None else None
    columns = by_term.anova_columns(test, stack.test_df, rss, with_means=True)
    style = Style("anova", f"{by_term.title_of(type)}\n", notes=(*notes, *stack.notes))
    table = stacked_table(AnovaTable, stack, text_index([*terms, "Residuals"]).rename("term"), columns, style, adjust)
    if rss is None:
        return table.carrying(_sums=by_term.NO_SUMS)
    parts = test.sum_of_squares, test.df, rss, stack.df_residual, stack.nobs, measures.explained + rss
    flat: list[Any] = [np.broadcast_to(part, test.df.shape).flatten("F") for part in parts]
    is_term = np.arange(len(table)) % (len(terms) + 1) < len(terms)
    return table.carrying(_sums=Sums(table.index[is_term], *flat))


def _comparison(stacks: Sequence[Stack], adjust: Adjustment) -> AnovaTable:
    first, places = stacks[0], range(len(stacks[0]))
    if not all(isinstance(other, type(first)) and other.keys.equals(first.keys) for other in stacks):
        raise LinfitError(f"the fits have different {first.noun}s")

    def compared(members: Sequence[Fit | LinfitError]) -> Any:
        fits = [fit for fit in members if isinstance(fit, Fit)]
        errors = [error for error in members if isinstance(error, LinfitError)]
        return errors[0] if errors else attempt(lambda: compare(fits))

    each = list(map(compared, zip(*(stack.members(places) for stack in stacks), strict=True)))
    if all(isinstance(found, LinfitError) for found in each):
        raise each[0]
    return joined_table(AnovaTable, first, each, adjust)


def term_tests(stack: Stack, type: int, terms: Sequence[int]) -> tuple[Array, list[str]]:
    """The tests of some terms in each member, laid out as by `no_tests`; and the table's notes."""
    tests, notes, asked = no_tests(stack, len(terms)), list[str](), set(range(len(stack)))
    solutions, classical = stack.solutions, stack.request is None
    if classical and type < 3 and stack.shares_rows:
        tests, asked = _from_template(stack, type)[list(terms)], set()
    elif classical and type < 3 and solutions is not None:
        tests, asked = _from_triangles(stack, solutions, type)[list(terms)], set(np.flatnonzero(solutions.refined))
    elif solutions is not None and (found := _hypotheses(stack, type, terms)) is not None:
        hypotheses, notes = found
        for test, own in zip(tests, hypotheses, strict=True):
            test[:] = joint_test(stack, working_functions(stack, own.whitened.written_out()))
        asked = set(stack.irregular)

    def ask(fit: Fit) -> list[FTest]:
        own, said = by_term.tests_of(fit, type)
        # Notes that give a member's own values, such as its covariates' means, are left to its own table.
        notes.extend(said if stack.shares_rows else ())
        return [own[term] for term in terms]

    failures = ask_members(stack, tests, asked - set(np.flatnonzero(stack.nobs == 0)), ask)
    return tests, [*dict.fromkeys(notes), *stack.failure_notes(failures, "tests")]


def _classical(stack: Stack, df: Any, squares: Array) -> Array:
    return np.array(np.broadcast_arrays(*FTest.of_squares(df, squares, stack.measures.rss, stack.df_residual)), float)


def _from_template(stack: Stack, type: int) -> Array:
    """Its sums of squares have an entry for each response."""
    fit = stack.template
    gains = Submodels(fit).sequence()[fit.design.spans_constant :] if type == 1 else type_two_gains(fit)
    return np.reshape([_classical(stack, gain.df, gain.squares) for gain in gains], (len(gains), 4, len(stack)))


def _from_triangles(stack: Stack, solutions: Solutions, type: int) -> Array:
    """Each term's columns are reduced after those of the terms that it is adjusted for."""
    design, submodels, every = stack.design, Submodels(stack.template), range(len(stack.template.terms))
    width, links = design.layout.width, design.layout.links
    tests = no_tests(stack, len(every))
    for term in every:
        before = set(every[:term]) if type == 1 else set(every) - submodels.relatives(term) - {term}
        spanned = submodels.span(before)
        added = np.flatnonzero(submodels.span({*before, term}) & ~spanned)
        # Combinations of [B y]. A shift is undone unless the columns that absorbed it come first.
        weights = np.eye(width + 1)
        if links is not None:
            loose = links.columns[~spanned[links.rows] & ~np.isin(links.rows, added)]
            weights[:width, loose] = as_dense(design.uncentring)[:, loose]
        order = np.concatenate([np.flatnonzero(spanned), added])
        kept, effects = solutions.effects_of(weights[:, [*order, width]], order, np.array(design.response_shift))
        own = slice(len(order) - len(added), None)
        tests[term] = _classical(stack, kept[own].sum(axis=0), np.square(effects[own]).sum(axis=0))
    return tests


def _hypotheses(stack: Stack, type: int, terms: Sequence[int]) -> tuple[list[Estimates], list[str]] | None:
    """The terms' hypotheses and notes, if they are the same in every member that has the template's rank."""
    fit, submodels, every = stack.template, Submodels(stack.template), set(range(len(stack.template.terms)))
    if type == 2:
        apart = not any(map(submodels.relatives, every))
    elif stack.shares_rows or _has_only_factors(fit):
        maker = type_three_of(fit)
        if stack.shares_rows or isinstance(maker, Factorial):
            found = [maker.hypothesis(term) for term in terms]
            partial = [fit.terms[t] for t, own in zip(terms, found, strict=True) if len(own.estimates) < own.count]
            return [own.estimates for own in found], [] if isinstance(maker, Factorial) else maker.notes(partial, terms)
        apart = False
    else:
        # Where no column of the data is in two terms, a marginal mean or slope involves one term alone.
        formula = fit.design.formula
        names = [name for term in formula.terms for name in {own for v in term for own in formula.variables[v].names}]
        apart = formula.intercept and len(names) == len(set(names)) and all(len(term) == 1 for term in formula.terms)
    return ([beyond(fit, submodels.span(every - {term})) for term in terms], []) if apart else None


def _has_only_factors(fit: Fit) -> bool:
    return all(variable.levels for variable in fit.design.variables)
