"""Fits of other formulas to the same data."""

from collections.abc import Mapping
from dataclasses import replace

from linfit._design.design import named_factors
from linfit._fit import Fit
from linfit._fitting.fit import F, fit_model
from linfit._formula.formula import Formula, read_formula, updated
from linfit._formula.tree import Node


def changed_formula(fit: Fit, change: str) -> Formula:
    """The fit's formula after a change such as `. ~ . - x`."""
    return read_formula(updated(fit.design.formula, fit.response_text, change))


def refit(kind: type[F], fit: Fit, formula: Formula, required: tuple[Node, ...], warnings: bool = False) -> F:
    """Fit `formula` with the options of `fit`, on the rows where the expressions `required` are not missing either."""
    contrasts = fit.design.recipe.contrasts
    if isinstance(contrasts, Mapping):
        factors = {variable.node.key for variable in fit.design.variables if variable.levels}
        staying = [node for node in formula.variables if node.key in factors]
        contrasts = {name: contrast for name, contrast in contrasts.items() if named_factors(name, staying)}
    own = {node.key for node in (*formula.variables, *formula.offsets, formula.response) if node}
    required = tuple({node.key: node for node in required if node.key not in own}.values())
    recipe = replace(fit.design.recipe, formula=formula, contrasts=contrasts, required=required)
    return fit_model(kind, recipe, fit.sample.source, fit.tol, fit.singular_ok, warnings)


def row_conditions(fit: Fit) -> tuple[Node, ...]:
    """The expressions whose missing values decided the fit's rows."""
    return tuple(node for node in fit.design.recipe.nodes if node.label in fit.survey.missing)
