"""The terms that `add1` and `step` may choose from."""

from collections.abc import Sequence
from dataclasses import replace

from linfit._fit import Fit, Model, record_of
from linfit._fitting.refit import changed_formula, refit, row_conditions

Scope = str | Sequence[str] | Model


def terms_of(fit: Fit, scope: Scope) -> dict[frozenset[str], str]:
    """The terms of a formula's right side, of a list of them, or of another fit, in which `.` is the fit's."""
    scope = record_of(scope).terms if isinstance(scope, Model) else scope
    if isinstance(scope, list | tuple) and all(isinstance(part, str) for part in scope):
        scope = " + ".join(scope) or "1"
    formula = changed_formula(fit, scope)  # type: ignore[arg-type]
    constant = set(fit.design.formula.keys) - set(own_keys(fit))
    return {key: label for key, label in zip(formula.keys, formula.labels, strict=True) if key not in constant}


def own_keys(fit: Fit) -> list[frozenset[str]]:
    """What identifies each of `fit.terms`."""
    return fit.design.of_terms(fit.design.formula.keys)


def widest_fit(fit: Fit, scope: Scope) -> Fit:
    """The fit with all the terms of the scope, on the rows that have them all."""
    own = set(fit.design.formula.keys)
    if not (labels := [label for key, label in terms_of(fit, scope).items() if key not in own]):
        return fit
    return refit(replace(fit, singular_ok=True), changed_formula(fit, " + ".join([".", *labels])), row_conditions(fit))


def positions_in(widest: Fit, keys: Sequence[frozenset[str]]) -> list[int]:
    position = {key: i for i, key in enumerate(own_keys(widest))}
    return [position[key] for key in keys]


def rows_note(widest: Fit) -> tuple[str, ...]:
    if widest.survey.complete == widest.survey.chosen:
        return ()
    return (f"All models use the same {widest.nobs:,} rows: those in which no variable of the scope is missing.",)
