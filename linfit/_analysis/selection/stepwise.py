"""Stepwise selection."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from linfit._analysis.selection.scope import Scope, own_keys, positions_in, rows_note, terms_of, widest_fit
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, NoSuchResult, check_choice, listed
from linfit._fit import Fit
from linfit._fitting.refit import changed_formula, refit_within
from linfit._inference.estimates import require_classical
from linfit._inference.submodels import Submodel, Submodels
from linfit._linalg.arrays import quiet

# A move must lower the criterion by more than its rounding, or the search could go to and fro between equal models.
_LEAST_GAIN = 1e-7
# Criteria this close differ only by rounding. The first such term is taken, so that the path is the same anywhere.
_TIED = 1e-9


@quiet
def step(
    fit: Fit,
    scope: Scope | None = None,
    *,
    direction: Literal["both", "forward", "backward"] | None = None,
    criterion: Literal["AIC", "BIC"] = "AIC",
    lower: Scope | None = None,
) -> Fit:
    """Choose terms one at a time by AIC or BIC, on one fixed set of rows. The new fit's `.path` shows the steps.

    Parameters
    ----------
    scope : str, list of str or LinearModel, optional
        Terms that may be added, as for `add1`. The fit's own may always come back.
    direction : {"both", "forward", "backward"}
        By default "both" with a scope, and "backward" without.
    criterion : {"AIC", "BIC"}
    lower : str or list of str, optional
        Terms that must stay.

    Examples
    --------
    >>> chosen = lf.lm("y ~ x + g + z", df).step()
    >>> chosen.formula, chosen.path["Step"].tolist()
    ('y ~ x + z', ['', '- g'])
    """
    require_classical(fit, "step")
    direction = direction or ("backward" if scope is None else "both")
    check_choice("direction", direction, ("both", "forward", "backward"))
    check_choice("criterion", criterion, ("AIC", "BIC"))
    fixed = {} if lower is None else terms_of(fit, lower)
    if absent := [label for key, label in fixed.items() if key not in fit.design.formula.keys]:
        raise LinfitError(f"lower has terms that the model lacks: {listed(absent)}")
    widest = fit if scope is None or direction == "backward" else widest_fit(fit, scope)
    penalty = 2 if criterion == "AIC" else math.log(widest.nobs)
    start, staying = (positions_in(widest, list(keys)) for keys in (own_keys(fit), fixed))
    terms, moves, models = _search(Submodels(widest), start, set(staying), direction, penalty)

    rank, rss = np.array(models).T
    columns = {
        "Step": ["", *moves],
        "Df": 0.0 - np.diff(rank, prepend=np.nan),
        "Deviance": np.abs(np.diff(rss, prepend=np.nan)),
    }
    columns |= {"Resid. Df": widest.nobs - rank, "Resid. Dev": rss}
    columns[criterion] = [model.criterion(widest.nobs, penalty) for model in models]
    path = path_table(columns, rows_note(widest))
    if moves or widest.nobs != fit.nobs:
        labels = [widest.terms[term] for term in terms]
        if (place := fit.design.intercept_term) is not None and not fit.design.formula.intercept:
            labels.insert(place, fit.design.formula.labels[place])  # A matrix's constant column stays.
        formula = changed_formula(fit, fit.design.formula.right_side(labels))
        fit = refit_within(replace(widest, singular_ok=fit.singular_ok), formula)
    return replace(fit, steps=path)


def _search(
    submodels: Submodels, terms: list[int], staying: set[int], direction: str, penalty: float
) -> tuple[list[int], list[str], list[Submodel]]:
    nobs, labels = submodels.fit.nobs, submodels.fit.terms
    moves, models = list[str](), [submodels.model(terms)]
    if not models[0].rss:
        raise LinfitError("the fit is perfect, so its criterion is minus infinity and cannot guide a search")
    while True:
        current, options = models[-1], {}
        if direction != "forward":
            free = [term for term in submodels.droppable(terms) if term not in staying]
            options = dict(zip(free, map(current.less, submodels.deletions(terms, free)), strict=True))
        # As in R, a term that adds nothing goes first, the last one before the others.
        idle = [term for term, model in options.items() if model.rank == current.rank]
        if direction != "backward" and not idle:
            absent = submodels.addable(terms)
            added = dict(zip(absent, map(current.plus, submodels.additions(terms, absent)), strict=True))
            options |= {term: model for term, model in added.items() if current.rank < model.rank < nobs}
        scores = {term: model.criterion(nobs, penalty) for term, model in options.items()}
        best = min(scores.values(), default=math.inf)
        if not idle and not best < current.criterion(nobs, penalty) - _LEAST_GAIN:
            return terms, moves, models
        term = idle[-1] if idle else next(term for term, score in scores.items() if score <= best + _TIED)
        moves.append(f"{'-' if term in terms else '+'} {labels[term]}")
        terms = [other for other in terms if other != term] if term in terms else [*terms, term]
        terms.sort(key=lambda term: len(submodels.keys[term]))
        models.append(submodels.model(terms))


def path_table(columns: Any, notes: tuple[str, ...]) -> Table:
    copied = {name: np.array(values) for name, values in columns.items()}
    return Table.of(copied, range(1, len(copied["Step"]) + 1), Style(notes=notes))


def path(fit: Fit) -> Table:
    """The steps by which `step` chose this fit."""
    if fit.steps is None:
        raise NoSuchResult("only a fit that step() returned has a path")
    return path_table(fit.steps, fit.steps._style.notes)
