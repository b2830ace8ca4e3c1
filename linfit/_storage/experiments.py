"""An experiment, as an entry of a file.

Its corrected tests draw on the layout of the units, which is as long as the rows. So the file has each table that the
fit can give, or the reason why it cannot; and for means and contrasts, the combined solution and its covariance.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, get_args

import pandas as pd

from linfit._analysis.anova.effect_sizes import Sums
from linfit._analysis.strata.by_subject import SummedShares
from linfit._analysis.strata.combined import Combined, Saved
from linfit._analysis.strata.components import OverStrata
from linfit._analysis.strata.error_terms import split_errors
from linfit._analysis.strata.own_errors import Moments, OverSubjects
from linfit._analysis.strata.summary import StrataSummary, summary_of
from linfit._analysis.strata.tables import (
    Correction,
    Sources,
    StrataTable,
    anova_table,
    components_table,
    sphericity_tests,
    strata_index,
)
from linfit._analysis.strata.trial import Trial, fit_strata
from linfit._analysis.strata.unstructured import OfCells
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.fits import fit_entry
from linfit._storage.solutions import solution_entry, solution_of

# The records that an experiment's entry may hold, by their names in the file. Their fields' names are its keys.
_RECORDS: dict[str, Any] = {
    "summary": StrataSummary,
    "sums": Sums,
    "sources": Sources,
    "over_strata": OverStrata,
    "over_subjects": OverSubjects,
    "moments": Moments,
    "of_cells": OfCells,
    "shares": SummedShares,
}
_NAMES = {record: name for name, record in _RECORDS.items()}


def _entry(value: Any, arrays: ArrayWriter) -> Any:
    """Text, a whole number or None as it is; anything else as an object with one key, its kind."""
    if value is None or isinstance(value, str | int):
        return value
    if type(value) in _NAMES:
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {_NAMES[type(value)]: {name: _entry(own, arrays) for name, own in fields.items()}}
    if isinstance(value, Table):
        parts = {"heading": value._style.heading, "notes": value._style.notes, "index": value.index}
        parts |= {"names": list(value.columns), "columns": [value[name].to_numpy() for name in value.columns]}
        if isinstance(value, StrataTable):
            parts |= {"sums": value._sums, "sources": value._sources}
        return {"table": {name: _entry(own, arrays) for name, own in parts.items()}}
    if isinstance(value, pd.Index):
        return {"strata" if value.nlevels > 1 else "labels": value.tolist()}
    if isinstance(value, list | tuple):
        return {"list": [_entry(own, arrays) for own in value]}
    return {"array": arrays(value)}


def _value(entry: Any, arrays: ArrayReader) -> Any:
    if not isinstance(entry, dict):
        return entry
    ((kind, content),) = entry.items()
    match kind:
        case "array":
            return array if (array := arrays(content)).ndim else array.item()
        case "list":
            return tuple(_value(own, arrays) for own in content)
        case "labels":
            return content
        case "strata":
            return strata_index([stratum for stratum, _ in content], [term for _, term in content])
    parts = {name: _value(own, arrays) for name, own in content.items()}
    if kind != "table":
        return _RECORDS[kind](**parts)
    columns = dict(zip(parts["names"], parts["columns"], strict=True))
    style = Style("anova" if "sums" in parts else "plain", parts["heading"], notes=parts["notes"])
    if "sums" not in parts:
        return Table.of(columns, parts["index"], style)
    return StrataTable.of(columns, parts["index"], style).carrying(_sums=parts["sums"], _sources=parts["sources"])


def _combined_entry(combined: Combined, arrays: ArrayWriter) -> dict[str, Any]:
    fit = combined.fit
    covariance = fit.covariance
    if isinstance(covariance, OverSubjects):
        covariance = replace(covariance, freedom=covariance.freedom.summed())
    return {"solution": solution_entry(fit.solution, arrays), "covariance": _entry(covariance, arrays)}


def _or_refusal(entry: Callable[[], Any]) -> Any:
    try:
        return entry()
    except LinfitError as error:
        return {"refused": str(error), "for_the_data": isinstance(error, DataError)}


def experiment_document(combined: Combined, arrays: ArrayWriter) -> dict[str, Any]:
    trial = combined.trial
    if not trial.errors.terms:
        return {"model": fit_entry(trial.pooled, arrays), "experiment": {"formula": trial.formula}}
    tables: dict[str, Callable[[Combined], Any]] = {
        "summary": summary_of,
        "sphericity": sphericity_tests,
        "components": components_table,
    }
    for type, correction in product((1, 2, 3), (None, *get_args(Correction))):
        tables[f"anova {type} {correction}"] = partial(anova_table, type=type, correction=correction)

    def table_entry(name: str) -> Any:
        return _entry(tables[name](combined), arrays)

    answers = {name: _or_refusal(partial(table_entry, name)) for name in tables}
    answers["fit"] = _or_refusal(partial(_combined_entry, combined, arrays))
    # Without the variables that only Error() names, the file has nothing that a function learned of the units.
    design = replace(trial.pooled.design, spec=replace(trial.pooled.design.spec, required=()))
    treatments = replace(trial.pooled, rows=replace(trial.pooled.rows, design=design))
    experiment = {"formula": trial.formula, "strata": combined.strata, "answers": answers}
    return {"model": fit_entry(treatments, arrays, residuals=False), "experiment": experiment}


@dataclass(frozen=True)
class _Answers:
    """Each is decoded when it is asked for, so that editing a table does not change the fit."""

    entries: Mapping[str, Any]
    arrays: ArrayReader
    pooled: Fit

    def __call__(self, name: str) -> Any:
        entry = self.entries[name]
        if "refused" in entry:
            raise (DataError if entry["for_the_data"] else LinfitError)(entry["refused"])
        if name != "fit":
            return _value(entry, self.arrays)
        solution = solution_of(entry["solution"], self.arrays, self.pooled.solution.width, 1)
        return replace(self.pooled, solution=solution, own_covariance=_value(entry["covariance"], self.arrays))


def experiment_of(entry: Mapping[str, Any], arrays: ArrayReader, pooled: Fit) -> Combined:
    formula = entry["formula"]
    errors = split_errors(formula)[1]
    if not errors.terms:
        return Combined(fit_strata(formula, pooled, errors, ()))
    saved = Saved(tuple(entry["strata"]), _Answers(entry["answers"], arrays, pooled))
    return Combined(Trial(formula, pooled, errors, ()), saved)
