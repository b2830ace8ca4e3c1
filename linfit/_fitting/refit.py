"""Fits of other formulas to the same data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from linfit._data.chunk import Header, Source
from linfit._data.sources.memory import MemorySource
from linfit._data.values import Numbers, Value
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._fitting.arguments import with_arguments
from linfit._fitting.fit import fit_model
from linfit._fitting.restrict import restricted
from linfit._formula.formula import Formula, updated
from linfit._formula.matrices import MatrixColumn, is_cbind, one_response
from linfit._formula.tree import Node
from linfit._variables.evaluate import Evaluator
from linfit._variables.learned import Learned
from linfit._variables.spec import Spec


def changed_formula(fit: Fit, change: str) -> Formula:
    """The fit's formula after a change such as `. ~ . - x`."""
    return updated(fit.design.formula, fit.response_text, change)


def source_for(fit: Fit) -> Source:
    """The fit's source. If its response is one column of a matrix, that column is a variable of its own."""
    source, held = fit.rows.source, fit.rows.held
    if (column := matrix_column(fit)) is None:
        return source
    if any(column.variable in node.names for node in fit.design.spec.nodes):
        raise LinfitError(f"{column.variable!r} names both this response and a column of the data. Rename that column.")
    return _with_column(source, None if held is None else held.frame.evaluator.variable(column.matrix), column)


def matrix_column(fit: Fit) -> MatrixColumn | None:
    """If the fit is of one column of a matrix that its formula names."""
    node, names = fit.design.formula.response, fit.design.responses
    return None if node is None or len(names) == len(fit.solution.rss) else one_response(node, names, fit.response)[1]


def _with_column(source: Source, values: Value | None, column: MatrixColumn) -> Source:
    if values is None or not isinstance(source, MemorySource):
        raise LinfitError("one column of a matrix cannot be fitted again without its rows. Call lf.lm.")
    matrix, name = column
    # The columns of an array Y are named 1, 2, ..., and as responses Y1, Y2, ...
    own = [known for known in (name, name.removeprefix(matrix.label)) if known in getattr(values, "names", ())]
    if not own or not isinstance(values, Numbers):
        raise DataError(f"{matrix.label} has no column {name!r}, which is this fit's response")
    return source.with_variables({column.variable: Numbers(values.values[values.names.index(own[0])].copy())})


def with_new_column(spec: Spec, source: Source, env: Mapping[str, Any]) -> Source:
    """For the fit of one column of a matrix: the same column, where other data or `env` holds the matrix anew."""
    if (column := spec.column_of) is None or column.variable not in getattr(spec.formula.response, "names", ()):
        return source
    matrix, header = column.matrix, source.header
    if column.variable in header.hidden and not env.keys() & matrix.names:
        return source
    if not any(own in env or (own in header and own not in header.hidden) for own in matrix.names):
        raise DataError(f"the response is a column of {matrix.label}, which this data lacks. Give that in env=.")
    spec, source = with_arguments(replace(spec, required=(matrix,)), source, env)
    chunk = source.first(source.header.used_by(matrix))
    return _with_column(source, Evaluator(chunk, spec.env, Learned({}), source.whole).variable(matrix), column)


def refit(fit: Fit, formula: Formula, required: tuple[Node, ...]) -> Fit:
    """Fit `formula` with the options of `fit`, on the rows where the expressions `required` are not missing either."""
    return fit_model(spec_for(fit, formula, required), source_for(fit), fit.tol, fit.singular_ok, warnings=False)


def refit_within(fit: Fit, formula: Formula) -> Fit:
    """Fit some of the terms of `fit`, on the same rows. Rows that are not in memory are not read again."""
    simple = len(fit.design.responses) == 1 and all(shape.complete for shape in fit.design.layout.shapes)
    if fit.rows.held is None and simple and fit.design.absorption is None:
        return restricted(fit, spec_for(fit, formula, row_conditions(fit)))
    return refit(fit, formula, row_conditions(fit))


def spec_for(fit: Fit, formula: Formula, required: tuple[Node, ...] = ()) -> Spec:
    """The contrasts of a factor that goes are kept, in case it comes back."""
    spec, own = fit.design.spec, {node.key for node in (*formula.variables, *formula.offsets, formula.response) if node}
    required = tuple({node.key: node for node in required if node.key not in own}.values())
    keys = [node.key for node in formula.variables]
    constant = None if spec.constant is None else spec.formula.variables[spec.constant].key
    place = keys.index(constant) if constant in keys and not formula.intercept else None
    spec = replace(spec, siblings=_siblings(fit), column_of=matrix_column(fit) or spec.column_of)
    return replace(spec, formula=formula, required=required, unused_contrasts_ok=True, constant=place)


def _siblings(fit: Fit) -> tuple[Node, ...]:
    """All the responses, if the fit is of one among them. A matrix that is known to be complete is not read again."""
    spec, response, held = fit.design.spec, fit.design.formula.response, fit.rows.held
    complete = held is not None and held.frame.response is not None and held.frame.response.finite
    if response is None or len(fit.solution.rss) == len(fit.design.responses) or complete or spec.na_action == "each":
        return spec.siblings
    return response.children if is_cbind(response) else (response,)


def siblings_in(spec: Spec, old: Header, new: Header) -> tuple[Node, ...]:
    """Other data need not have the other responses."""
    return tuple(node for node in spec.siblings if all(name in new for name in old.used_by(node)))


def row_conditions(fit: Fit) -> tuple[Node, ...]:
    """The expressions whose missing values decided the fit's rows."""
    return tuple(node for node in fit.design.spec.nodes if node.label in fit.survey.missing)
