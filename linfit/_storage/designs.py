"""The description of a model: its call and its variables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.strata.error_terms import with_factors
from linfit._data.chunk import Header, Source
from linfit._data.contrasts import Contrast
from linfit._data.values import NO_VALUES, Expansion
from linfit._design.design import Design, Variable
from linfit._design.fit_rows import FitRows
from linfit._design.layout import lay_out
from linfit._errors import LinfitError, listed
from linfit._formula.formula import Formula, read_formula
from linfit._formula.matrices import MatrixColumn
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Call, Node
from linfit._linalg.arrays import Array
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.groupings import absorption_entry, absorption_of, grouping_entry, grouping_of
from linfit._storage.learned import learned_entry, learned_of, summaries_entry
from linfit._storage.values import text_of, value_entry, value_of, values_of
from linfit._variables.learned import Learned, Use
from linfit._variables.levels import Levels
from linfit._variables.spec import Membership, Spec

_BY_ROW = ("weights", "offset", "subset")


def argument_entry(given: Any) -> str | bool:
    """An expression's text; True for values that were given by row, which are not kept; False for none."""
    return given.label if isinstance(given, Node) else given is not None


def argument_of(entry: str | bool) -> Any:
    return parse_expression(entry) if isinstance(entry, str) else NO_VALUES if entry else None


def design_entry(fit_rows: FitRows, arrays: ArrayWriter, groups: Array | None = None) -> dict[str, Any]:
    """Of a fit by group, only the `groups` are kept."""
    design, spec, contrasts = fit_rows.design, fit_rows.design.spec, fit_rows.design.spec.contrasts
    constants, needs = _env_entry(spec, fit_rows.source)
    return {
        "formula": design.formula.text,
        "terms": design.formula.labels,
        "as_factors": [node.label for node in design.formula.variables if text_of(node) != node.label],
        "data_columns": fit_rows.columns,
        **{name: argument_entry(getattr(spec, name)) for name in _BY_ROW},
        "na_action": spec.na_action,
        "contrasts": {name: _contrast_entry(own) for name, own in contrasts.items()}
        if isinstance(contrasts, Mapping)
        else contrasts and contrasts.scheme,
        "matrix": {"constant": spec.constant} if spec.from_matrix else None,
        "column_of": spec.column_of and [spec.column_of.matrix.label, spec.column_of.name],
        "siblings": list(map(argument_entry, spec.siblings)),
        "group": spec.group and _group_entry(spec.group, arrays),
        "constants": constants,
        "needs": needs,
        "learned": learned_entry(fit_rows, arrays, groups),
        "variables": list(map(_variable_entry, design.variables)),
        "responses": design.responses,
        "response_centres": arrays(np.array(design.response_shift, float)),
        "basis": basis_labels(design),
        "absorbed": design.absorption and absorption_entry(design.absorption, design.formula.absorbed, arrays),
        "unnamed_levels": design.has_unnamed_levels or _has_weightless_levels(design),
    }


def _group_entry(group: Membership, arrays: ArrayWriter) -> dict[str, Any]:
    learned = summaries_entry(group.learned, group.by, arrays)
    levels = grouping_entry(group.grouping, group.by, arrays)
    return {"by": list(map(argument_entry, group.by)), "learned": learned, **levels}


def _group_of(entry: Mapping[str, Any], arrays: ArrayReader) -> Membership:
    by = tuple(map(parse_expression, entry["by"]))
    return Membership(by, grouping_of(entry, arrays), learned_of(entry["learned"], arrays))


def _has_weightless_levels(design: Design) -> bool:
    if design.absorption is None or design.spec.weights is None:
        return False
    return not all(weights.all() for weights in design.absorption.absorber.weights)


def _env_entry(spec: Spec, source: Source) -> tuple[dict[str, Any], list[str]]:
    """The constants that are stored, and the names that must be passed again. A variable is neither: it is a column."""
    calls = [part for node in spec.nodes for part in node.walk() if isinstance(part, Call)]
    # The user's function gets these as they are, and a file would not keep a Series or a table as it is.
    handed = {name for call in calls if callable(spec.env.get(call.function)) for name in call.names}
    constants, needs = {}, []
    for name, value in spec.used_env.items():
        if name in source.header and not callable(value):
            continue
        if name in spec.private or (name in handed and isinstance(value, pd.Series | pd.DataFrame)):
            needs.append(name)
            continue
        try:
            constants[name] = value_entry(value, strict=True)
        except TypeError:
            needs.append(name)
    return constants, needs


def design_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> tuple[Design, Header]:
    if absent := [name for name in entry["needs"] if name not in env]:
        raise LinfitError(f"the formula needs {listed(absent)}, which a file cannot hold. Pass it again in env=.")
    formula, given, group = _formula_of(entry), entry["contrasts"], entry.get("group")
    spec = Spec(
        formula,
        {name: value_of(value) for name, value in entry["constants"].items() if name not in entry["data_columns"]}
        | {name: env[name] for name in entry["needs"]},
        {name: _contrast_of(own) for name, own in given.items()}
        if isinstance(given, dict)
        else given and Contrast.of(given),
        weights=argument_of(entry["weights"]),
        offset=argument_of(entry["offset"]),
        subset=argument_of(entry["subset"]),
        na_action=entry["na_action"],
        required=tuple(map(parse_expression, entry.get("by", ()))),
        unused_contrasts_ok=True,
        private=frozenset(entry["needs"]),
        column_of=(column := entry.get("column_of")) and MatrixColumn(parse_expression(column[0]), column[1]),
        siblings=tuple(map(parse_expression, entry.get("siblings", ()))),
        group=group and _group_of(group, arrays),
        constant=entry["matrix"] and entry["matrix"]["constant"],
        from_matrix=entry["matrix"] is not None,
    )
    learned = Learned(learned_of(entry["learned"], arrays), Use.FITTED)
    variables = tuple(map(_variable_of, formula.variables, entry["variables"], strict=True))
    layout = lay_out(formula, tuple(variable.shape for variable in variables))
    responses = tuple(entry["responses"])
    shifts = tuple(arrays(entry["response_centres"], len(responses)).tolist())
    # The design that groups share has absorbed nothing: each group absorbs its own.
    has_absorbed = formula.absorbed and entry["absorbed"] is not None
    absorption = absorption_of(entry["absorbed"], arrays, layout.width + len(responses)) if has_absorbed else None
    design = Design(spec, learned, variables, layout, responses, shifts, absorption, entry.get("unnamed_levels", False))
    if basis_labels(design) != entry["basis"]:
        raise ValueError("its columns are not those of its formula")
    return design, Header(entry["data_columns"])


def _formula_of(entry: Mapping[str, Any]) -> Formula:
    """With its variables in the saved order. Where a `.` was written out, the text alone may give another."""
    formula, keys = read_formula(entry["formula"]), [parse_expression(own["label"]).key for own in entry["variables"]]
    places = [keys.index(node.key) for node in formula.variables]
    if places != list(range(len(keys))):
        variables = tuple(formula.variables[places.index(v)] for v in range(len(keys)))
        formula = replace(
            formula, variables=variables, terms=tuple(tuple(sorted(places[v] for v in term)) for term in formula.terms)
        )
    if list(formula.labels) != entry["terms"]:
        raise ValueError("its terms are not those of its formula")
    return with_factors(formula, {parse_expression(text).key for text in entry.get("as_factors", ())})


def basis_labels(design: Design) -> list[dict[str, Any]]:
    """The working columns, in runs: products of numeric variables and factors' indicators, and which are centred."""
    labels, layout = [variable.node.label for variable in design.variables], design.layout
    return [
        {
            "variables": [labels[v] for v in sorted(atom.numbers + atom.factors)],
            "indicators": [labels[v] for v in atom.factors],
            "centred": [labels[v] for v in layout.shifted[atom]],
            "columns": columns.stop - columns.start,
        }
        for atom, columns in layout.atoms.items()
    ]


def _contrast_entry(contrast: Contrast) -> dict[str, Any]:
    return {
        "scheme": contrast.scheme,
        "base": contrast.base,
        "matrix": value_entry(contrast.own),
        "completed": contrast.padded,
    }


def _contrast_of(entry: Mapping[str, Any]) -> Contrast:
    if entry["matrix"] is not None:
        return Contrast.of(value_of(entry["matrix"]), entry["completed"])
    return Contrast(Contrast.of(entry["scheme"]).scheme, entry["base"])


def _variable_entry(variable: Variable) -> dict[str, Any]:
    entry: dict[str, Any] = {"label": variable.node.label, "kind": variable.kind}
    if not variable.levels:
        return entry | {"columns": variable.names, "centres": variable.shift, "periods": variable.expansion}
    entry |= {
        "levels": variable.levels,
        "contrast": _contrast_entry(variable.contrast),
        "by_default": variable.defaulted,
        "declared_order": variable.declared_order,
    }
    plain = {"values": variable.values, "keys": variable.keys}
    return entry | {name: value_entry(list(own)) for name, own in plain.items() if own != variable.levels}


def _variable_of(node: Node, entry: Mapping[str, Any]) -> Variable:
    if entry["kind"] != "factor":
        expansion = entry["periods"] and Expansion(*map(tuple, entry["periods"]))
        return Variable(
            node, tuple(entry["columns"]), entry["kind"], tuple(map(float, entry["centres"])), expansion=expansion
        )
    levels, contrast = tuple(entry["levels"]), _contrast_of(entry["contrast"])
    values, keys = (tuple(values_of(entry[name])) if name in entry else levels for name in ("values", "keys"))
    order = Levels.fixed(dict(zip(keys, values, strict=True)), entry.get("declared_order"))  # Version 1 does not say.
    return Variable(
        node,
        contrast.names(levels),
        "factor",
        levels=levels,
        contrast=contrast,
        values=values,
        keys=keys,
        defaulted=entry["by_default"],
        declared_order=order.meant,
    )
