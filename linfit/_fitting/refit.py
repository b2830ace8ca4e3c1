"""Fits of other formulas to the same data."""

from collections.abc import Mapping
from dataclasses import replace

from linfit._design.design import named_factors
from linfit._fit import Fit
from linfit._fitting.fit import fit_model
from linfit._fitting.restrict import restricted
from linfit._formula.formula import Formula, read_formula, updated
from linfit._formula.tree import Node
from linfit._variables.spec import Spec


def changed_formula(fit: Fit, change: str) -> Formula:
    """The fit's formula after a change such as `. ~ . - x`."""
    return read_formula(updated(fit.design.formula, fit.response_text, change))


def refit(fit: Fit, formula: Formula, required: tuple[Node, ...], warnings: bool = False) -> Fit:
    """Fit `formula` with the options of `fit`, on the rows where the expressions `required` are not missing either."""
    return fit_model(_spec(fit, formula, required), fit.rows.source, fit.tol, fit.singular_ok, warnings)


def refit_within(fit: Fit, formula: Formula) -> Fit:
    """Fit some of the terms of `fit`, on the same rows. Rows that are not in memory are not read again."""
    simple = len(fit.design.responses) == 1 and all(shape.complete for shape in fit.design.layout.shapes)
    if fit.rows.held is None and simple:
        return restricted(fit, _spec(fit, formula, row_conditions(fit)))
    return refit(fit, formula, row_conditions(fit))


def _spec(fit: Fit, formula: Formula, required: tuple[Node, ...]) -> Spec:
    contrasts = fit.design.spec.contrasts
    if isinstance(contrasts, Mapping):
        factors = {variable.node.key for variable in fit.design.variables if variable.levels}
        staying = [node for node in formula.variables if node.key in factors]
        contrasts = {name: contrast for name, contrast in contrasts.items() if named_factors(name, staying)}
    own = {node.key for node in (*formula.variables, *formula.offsets, formula.response) if node}
    required = tuple({node.key: node for node in required if node.key not in own}.values())
    return replace(fit.design.spec, formula=formula, contrasts=contrasts, required=required)


def row_conditions(fit: Fit) -> tuple[Node, ...]:
    """The expressions whose missing values decided the fit's rows."""
    return tuple(node for node in fit.design.spec.nodes if node.label in fit.survey.missing)
