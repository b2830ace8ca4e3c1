"""Changing a model: `update`, `drop1`, `add1` and `step`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from linfit._analysis.inference import f_tail, require_classical
from linfit._analysis.robust import with_sandwich
from linfit._analysis.submodels import Submodel, Submodels
from linfit._analysis.term_tests import type_two
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, listed
from linfit._fit import Fit
from linfit._fitting.fit import F
from linfit._fitting.refit import changed_formula, refit, refit_within, row_conditions
from linfit._linalg.arrays import Array, quiet

Scope = str | Sequence[str]


def update(fit: F, formula: str) -> F:
    """Fit a changed formula to the same data, with the same options. `.` stands for that side of the old one.

    Examples
    --------
    >>> lf.lm("y ~ x + z", plants).update(". ~ . - z + g").formula
    'y ~ x + g'
    """
    new = refit(type(fit), fit, changed_formula(fit, formula), (), warnings=True)
    if len(new.design.responses) > 1:
        raise LinfitError("update cannot turn a fit of one response into one of several. Call lf.lm.")
    return new if fit.sandwich is None else with_sandwich(new, fit.sandwich.kind, fit.sandwich.cluster)


def _terms_of(fit: Fit, scope: Scope) -> dict[frozenset[str], str]:
    """The terms of a formula's right side, or of a list of them, in which `.` is the fit's."""
    if isinstance(scope, list | tuple) and all(isinstance(part, str) for part in scope):
        scope = " + ".join(scope) or "1"
    formula = changed_formula(fit, scope)  # type: ignore[arg-type]
    return dict(zip(formula.keys, formula.labels, strict=True))


def _widest(fit: Fit, scope: Scope) -> Fit:
    """The fit with all the terms of the scope, on the rows that have them all."""
    own = set(fit.design.formula.keys)
    if not (labels := [label for key, label in _terms_of(fit, scope).items() if key not in own]):
        return fit
    return refit(
        Fit, replace(fit, singular_ok=True), changed_formula(fit, " + ".join([".", *labels])), row_conditions(fit)
    )


def _positions(widest: Fit, keys: Sequence[frozenset[str]]) -> list[int]:
    position = {key: i for i, key in enumerate(widest.design.formula.keys)}
    return [position[key] for key in keys]


def _rows_note(fit: Fit, widest: Fit) -> tuple[str, ...]:
    if widest.survey.complete == widest.survey.chosen:
        return ()
    return (f"All models use the same {widest.nobs:,} rows: those in which no variable of the scope is missing.",)


def _table(fit: Fit, title: str, labels: list[str], models: list[Submodel], squares: Array, widest: Fit) -> Table:
    """`models` starts with the current one, and each other is tested against it."""
    rank, rss = np.array(models, float).T
    df, squares = np.append(np.nan, np.abs(rank[1:] - rank[0])), np.append(np.nan, squares)
    squares[df == 0] = 0
    residual_df = widest.nobs - np.maximum(rank, rank[0])
    f = squares / df / (np.minimum(rss, rss[0]) / residual_df)
    columns = {"Df": df, "Sum of Sq": squares, "RSS": rss, "AIC": [model.criterion(widest.nobs, 2) for model in models]}
    columns |= {"F value": f, "Pr(>F)": f_tail(f, df, residual_df)}
    notes = _rows_note(fit, widest) if widest.nobs != fit.nobs else ()
    return Table.of(columns, ["<none>", *labels], Style("anova", f"{title}\n\nModel:\n{fit.formula}", notes=notes))


@quiet
def drop1(fit: Fit) -> Table:
    """The F test and AIC for dropping each term that no other contains.

    Examples
    --------
    >>> lf.lm("y ~ x + z", plants).drop1()
    Single term deletions
    <BLANKLINE>
    Model:
    y ~ x + z
           Df Sum of Sq     RSS    AIC F value    Pr(>F)
    <none>                4.674 -1.605
    x       1    161.96 166.631 32.132 242.531 1.088e-06 ***
    z       1     12.55  17.224  9.437  18.793  0.003416 **
    ...
    """
    require_classical(fit, "drop1", "Use anova(type=2).")
    terms = Submodels(fit).droppable(range(len(fit.terms)))
    tests = [type_two(fit, term) for term in terms]
    models = [Submodel(fit.rank, fit.rss), *(Submodel(fit.rank - t.df, fit.rss + t.sum_of_squares) for t in tests)]
    squares = np.array([test.sum_of_squares for test in tests])
    return _table(fit, "Single term deletions", [fit.terms[term] for term in terms], models, squares, fit)


@quiet
def add1(fit: Fit, scope: Scope) -> Table:
    """The F test and AIC for adding each term of `scope` whose margins there are in the model already.

    Parameters
    ----------
    scope : str or list of str
        The terms, as in "z + g", "~ . + z" or ".^2".

    Examples
    --------
    >>> lf.lm("y ~ x", plants).add1("x * z + g").index.tolist()
    ['<none>', 'z', 'g']
    """
    require_classical(fit, "add1")
    widest = _widest(fit, scope)
    if widest is fit:
        raise LinfitError("the scope has no term that the model lacks")
    submodels, current = Submodels(widest), _positions(widest, fit.design.formula.keys)
    terms = submodels.addable(current)
    models = [submodels.solve(current), *(submodels.solve([*current, term]) for term in terms)]
    squares = np.array([max(models[0].rss - model.rss, 0) for model in models[1:]])
    return _table(fit, "Single term additions", [widest.terms[term] for term in terms], models, squares, widest)


@quiet
def step(
    fit: F,
    scope: Scope | None = None,
    *,
    direction: Literal["both", "forward", "backward"] | None = None,
    criterion: Literal["AIC", "BIC"] = "AIC",
    lower: Scope | None = None,
) -> F:
    """Choose terms one at a time by AIC or BIC, on one fixed set of rows. The new fit's `.path` shows the steps.

    Parameters
    ----------
    scope : str or list of str, optional
        Terms that may be added, as for `add1`. The fit's own may always come back.
    direction : {"both", "forward", "backward"}
        By default "both" with a scope, and "backward" without.
    criterion : {"AIC", "BIC"}
    lower : str or list of str, optional
        Terms that must stay.

    Examples
    --------
    >>> chosen = lf.lm("y ~ x + g + z", plants).step()
    >>> chosen.formula, chosen.path["Step"].tolist()
    ('y ~ x + z', ['', '- g'])
    """
    require_classical(fit, "step")
    direction = direction or ("backward" if scope is None else "both")
    check_choice("direction", direction, ("both", "forward", "backward"))
    check_choice("criterion", criterion, ("AIC", "BIC"))
    fixed = {} if lower is None else _terms_of(fit, lower)
    if absent := [label for key, label in fixed.items() if key not in fit.design.formula.keys]:
        raise LinfitError(f"lower has terms that the model lacks: {listed(absent)}")
    widest = fit if scope is None or direction == "backward" else _widest(fit, scope)
    penalty = 2 if criterion == "AIC" else math.log(widest.nobs)
    start, staying = (_positions(widest, list(keys)) for keys in (fit.design.formula.keys, fixed))
    terms, moves, models = _search(Submodels(widest), start, set(staying), direction, penalty)

    rank, rss = np.array(models).T
    columns = {
        "Step": ["", *moves],
        "Df": 0.0 - np.diff(rank, prepend=np.nan),
        "Deviance": np.abs(np.diff(rss, prepend=np.nan)),
    }
    columns |= {"Resid. Df": widest.nobs - rank, "Resid. Dev": rss}
    columns[criterion] = [model.criterion(widest.nobs, penalty) for model in models]
    path = Table.of(columns, range(1, len(models) + 1), Style(notes=_rows_note(fit, widest)))
    if moves or widest.nobs != fit.nobs:
        formula = changed_formula(fit, fit.design.formula.right_side(widest.terms[term] for term in terms))
        fit = refit_within(type(fit), widest, formula)
    return replace(fit, steps=path)


def _search(
    submodels: Submodels, terms: list[int], staying: set[int], direction: str, penalty: float
) -> tuple[list[int], list[str], list[Submodel]]:
    nobs, labels = submodels.fit.nobs, submodels.fit.terms
    moves, models = list[str](), [submodels.solve(terms)]
    if not models[0].rss:
        raise LinfitError("the fit is perfect, so its criterion is minus infinity and cannot guide a search")
    while True:
        current, options = models[-1], {}
        if direction != "forward":
            for term in submodels.droppable(terms):
                if term not in staying:
                    options[term] = submodels.solve(other for other in terms if other != term)
        # As in R, a term that adds nothing goes first, the last one before the others.
        idle = [term for term, model in options.items() if model.rank == current.rank]
        if direction != "backward" and not idle:
            added = {term: submodels.solve([*terms, term]) for term in submodels.addable(terms)}
            options |= {term: model for term, model in added.items() if current.rank < model.rank < nobs}
        scores = {term: model.criterion(nobs, penalty) for term, model in options.items()}
        best = min(scores.values(), default=math.inf)
        if not idle and not best < current.criterion(nobs, penalty) - 1e-7:
            return terms, moves, models
        term = idle[-1] if idle else next(term for term, score in scores.items() if score <= best + 1e-9)
        moves.append(f"{'-' if term in terms else '+'} {labels[term]}")
        models.append(options[term])
        terms = [other for other in terms if other != term] if term in terms else [*terms, term]
        terms.sort(key=lambda term: len(submodels.keys[term]))


def path(fit: Fit) -> Table:
    """The steps by which `step` chose this fit."""
    if fit.steps is None:
        raise LinfitError("only a fit that step() returned has a path")
    return Table.of(fit.steps.copy(), fit.steps.index, fit.steps._style)
