"""The description of a model: its call, variables, what its transforms learned, and its absorbed factors."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

import numpy as np

from linfit._data.chunk import Header
from linfit._data.contrasts import Contrast
from linfit._data.values import NO_VALUES, Expansion
from linfit._design.absorption import Absorption
from linfit._design.design import Design, Variable
from linfit._design.layout import lay_out
from linfit._errors import LinfitError, listed
from linfit._formula.formula import Formula, read_formula
from linfit._formula.syntax import parse_expression
from linfit._formula.tree import Name, Node
from linfit._linalg.absorber import Absorber
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.values import index_entry, index_of, matrix_entry, matrix_of, value_entry, value_of
from linfit._variables.grouping import Grouping
from linfit._variables.learned import Learned
from linfit._variables.levels import Levels
from linfit._variables.moments import Moments, PolynomialTriangle
from linfit._variables.spec import Spec

_BY_ROW = ("weights", "offset", "subset")


def argument_entry(given: Any) -> str | bool:
    """An expression's text; True for values that were given by row, which are not kept; False for none."""
    return given.label if isinstance(given, Node) else given is not None


def argument_of(entry: str | bool) -> Any:
    return parse_expression(entry) if isinstance(entry, str) else NO_VALUES if entry else None


def design_entry(design: Design, header: Header, arrays: ArrayWriter) -> dict[str, Any]:
    spec, constants, needs = design.spec, {}, []
    for name, value in spec.used_env.items():
        try:
            constants[name] = value_entry(value, strict=True)
        except TypeError:
            needs.append(name)
    contrasts = spec.contrasts
    texts = {part.key: part.label for node in spec.nodes for part in node.walk()}
    return {
        "formula": design.formula.text,
        "terms": design.formula.labels,
        "data_columns": spec.columns(header),
        **{name: argument_entry(getattr(spec, name)) for name in _BY_ROW},
        "na_action": spec.na_action,
        "contrasts": {name: _contrast_entry(own) for name, own in contrasts.items()}
        if isinstance(contrasts, Mapping)
        else contrasts and contrasts.scheme,
        "matrix": {"constant": spec.constant} if spec.from_matrix else None,
        "constants": constants,
        "needs": needs,
        "learned": [
            {
                "call": Name.of(key).label if step == "zoned" else texts[key],
                "step": step,
                **_learned_entry(value, arrays),
            }
            for (key, step), value in design.learned.items()
            if step == "zoned" or key in texts
        ],
        "variables": list(map(_variable_entry, design.variables)),
        "responses": design.responses,
        "response_centres": arrays(np.array(design.response_shift, float)),
        "basis": basis_labels(design),
        "absorbed": design.absorption and _absorption_entry(design.absorption, arrays),
    }


def design_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> tuple[Design, Header]:
    if absent := [name for name in entry["needs"] if name not in env]:
        raise LinfitError(f"the formula needs {listed(absent)}, which a file cannot hold. Pass it again in env=.")
    formula, given = _formula_of(entry), entry["contrasts"]
    spec = Spec(
        formula,
        {name: value_of(value) for name, value in entry["constants"].items()}
        | {name: env[name] for name in entry["needs"]},
        {name: _contrast_of(own) for name, own in given.items()}
        if isinstance(given, dict)
        else given and Contrast.of(given),
        weights=argument_of(entry["weights"]),
        offset=argument_of(entry["offset"]),
        subset=argument_of(entry["subset"]),
        na_action=entry["na_action"],
        required=tuple(map(parse_expression, entry.get("by", ()))),
        inherited=True,
        constant=entry["matrix"] and entry["matrix"]["constant"],
        from_matrix=entry["matrix"] is not None,
    )
    learned = Learned()
    for item in entry["learned"]:
        node = parse_expression(item["call"])
        learned[node.names[0] if item["step"] == "zoned" else node.key, item["step"]] = _learned_of(item, arrays)
    learned.frozen = True
    variables = tuple(map(_variable_of, formula.variables, entry["variables"]))
    layout = lay_out(formula, tuple(variable.shape for variable in variables))
    responses = tuple(entry["responses"])
    shifts = tuple(arrays(entry["response_centres"], len(responses)).tolist())
    absorption = _absorption_of(entry["absorbed"], arrays, layout.width + len(responses)) if formula.absorbed else None
    design = Design(spec, learned, variables, layout, responses, shifts, absorption)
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
    return formula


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
    return entry | {name: value_entry(own) for name, own in plain.items() if own != variable.levels}


def _variable_of(node: Node, entry: Mapping[str, Any]) -> Variable:
    if entry["kind"] != "factor":
        expansion = entry["periods"] and Expansion(*map(tuple, entry["periods"]))
        return Variable(
            node, tuple(entry["columns"]), entry["kind"], tuple(map(float, entry["centres"])), expansion=expansion
        )
    levels, contrast = tuple(entry["levels"]), _contrast_of(entry["contrast"])
    values, keys = (tuple(value_of(entry[name])) if name in entry else levels for name in ("values", "keys"))
    # Version 1 does not say, but an order that is not the sorted one was declared.
    declared = entry.get("declared_order", Levels(dict(zip(keys, values, strict=True)), ()).in_order() != keys)
    return Variable(
        node,
        contrast.names(levels),
        "factor",
        levels=levels,
        contrast=contrast,
        values=values,
        keys=keys,
        defaulted=entry["by_default"],
        declared_order=declared,
    )


def _learned_entry(value: Any, arrays: ArrayWriter) -> dict[str, Any]:
    if isinstance(value, Moments):
        return {"moments": {name: value_entry(own) for name, own in asdict(value).items()}}
    if isinstance(value, Levels):
        return {"levels": [[key, value_entry(value.values[key])] for key in value.in_order()]}
    return (
        {"chebyshev": arrays(value.matrix)} if isinstance(value, PolynomialTriangle) else {"value": value_entry(value)}
    )


def _learned_of(entry: Mapping[str, Any], arrays: ArrayReader) -> Any:
    if "moments" in entry:
        return Moments(**{name: value_of(own) for name, own in entry["moments"].items()})
    if "levels" in entry:
        values = {key: value_of(value) for key, value in entry["levels"]}
        return Levels(values, (tuple(values),))
    return PolynomialTriangle(arrays(entry["chebyshev"], -1, -1)) if "chebyshev" in entry else value_of(entry["value"])


def grouping_entry(grouping: Grouping, arrays: ArrayWriter) -> dict[str, Any]:
    return {name: [index_entry(index, arrays) for index in getattr(grouping, name)] for name in ("levels", "pairs")}


def grouping_of(entry: Mapping[str, Any], arrays: ArrayReader) -> Grouping:
    levels, pairs = (tuple(index_of(own, arrays) for own in entry[name]) for name in ("levels", "pairs"))
    return Grouping(levels, pairs)


def _absorption_entry(absorption: Absorption, arrays: ArrayWriter) -> dict[str, Any]:
    parts = zip(absorption.groupings, absorption.absorber.weights, absorption.effects, strict=True)
    return {
        "factors": [
            {**grouping_entry(grouping, arrays), "weights": arrays(weights), "effects": arrays(effects)}
            for grouping, weights, effects in parts
        ],
        "tables": [matrix_entry(table, arrays) for table in absorption.absorber.tables.values()],
        "squares": arrays(absorption.squares),
    }


def _absorption_of(entry: Mapping[str, Any], arrays: ArrayReader, width: int) -> Absorption:
    groupings = tuple(grouping_of(factor, arrays) for factor in entry["factors"])
    sizes, pairs = list(map(len, groupings)), combinations(range(len(groupings)), 2)
    weights = [arrays(factor["weights"], size) for factor, size in zip(entry["factors"], sizes, strict=True)]
    effects = [arrays(factor["effects"], width, size) for factor, size in zip(entry["factors"], sizes, strict=True)]
    tables = {
        (f, g): matrix_of(table, arrays, sizes[f], sizes[g])
        for (f, g), table in zip(pairs, entry["tables"], strict=True)
    }
    return Absorption(groupings, Absorber(weights, tables), effects, arrays(entry["squares"], width))
