"""Whole fits, single or by group, to a file and back."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.report.summary import residuals_shown
from linfit._analysis.selection.stepwise import path_table
from linfit._data.sources.absent import NoRows
from linfit._design.fit_rows import FitRows, ShownResiduals
from linfit._design.grid_totals import AND, OFFSET, GridTotals
from linfit._design.groups import Groups
from linfit._design.survey import Survey
from linfit._errors import FormulaError, LinfitError
from linfit._fit import Fit
from linfit._fitting.by_group import GroupFits, own_fits
from linfit._formula.syntax import parse_expression
from linfit._inference.cells import CellWeights
from linfit._inference.coefficients import coef_matrix
from linfit._inference.covariances.sandwich import Sandwich
from linfit._linalg.arrays import quiet
from linfit._linalg.stack import Solutions
from linfit._storage.archive import ArrayReader, ArrayWriter, read_archive, write_archive
from linfit._storage.covariances import sandwich_entry, sandwich_of
from linfit._storage.designs import argument_entry, argument_of, design_entry, design_of, grouping_entry, grouping_of
from linfit._storage.solutions import solution_entry, solution_of
from linfit._storage.values import value_entry, value_of

_STACKED = ("kept", "lost", "scales", "root", "coef", "rss")


@quiet
def save(fit: Fit, path: Any) -> None:
    """Write the fit to one file, which `lf.load` opens in this or any later release. It holds no rows, and no pickle.

    Parameters
    ----------
    path : str or Path
        A file that is there already is replaced in one step.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "line.linfit"
    >>> lf.lm("y ~ x", df).save(path)
    >>> lf.load(path).predict({"x": [11]}).round(3).tolist()
    [17.533]
    """
    arrays = ArrayWriter()
    write_archive(path, {"model": _fit_entry(fit, arrays)}, arrays)


@quiet
def save_groups(fits: GroupFits, path: Any) -> None:
    arrays, places = ArrayWriter(), np.flatnonzero(fits.nobs).tolist()
    entry = {
        **design_entry(fits.design, fits.rows.source.header, arrays),
        "by": list(map(argument_entry, fits.groups.arguments)),
        "names": list(fits.keys.names),
        **grouping_entry(fits.groups.grouping, arrays),
        "tol": float(fits.tol),
        **{name: arrays(getattr(fits, name)) for name in ("present", "nobs", "log_weights", "explained")},
        **{name: arrays(getattr(fits.solutions, name)) for name in _STACKED},
        "models": {
            str(place): _fit_entry(fit, arrays) for place, fit in zip(places, own_fits(fits, places), strict=True)
        },
    }
    write_archive(path, {"groups": entry}, arrays)


@contextmanager
def _decoding(path: Any) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        if isinstance(error, LinfitError) and not isinstance(error, FormulaError):
            raise
        raise LinfitError(f"{path} is damaged: {error!r}") from error


@quiet
def read(path: Any, env: Mapping[str, Any]) -> Fit | GroupFits:
    document, arrays = read_archive(path)
    with _decoding(path):
        return (
            _groups_of(document["groups"], arrays, env, path)
            if "groups" in document
            else _fit_of(document["model"], arrays, env)
        )


def _fit_entry(fit: Fit, arrays: ArrayWriter) -> dict[str, Any]:
    survey, shown, steps = fit.survey, residuals_shown(fit), fit.steps
    return {
        **design_entry(fit.design, fit.rows.source.header, arrays),
        "coefficients": {"names": fit.design.names, "estimates": arrays(coef_matrix(fit))},
        "tol": float(fit.tol),
        "singular_ok": bool(fit.singular_ok),
        "rows": {
            "in_subset": survey.chosen,
            "complete": survey.complete,
            "used": survey.positive,
            "missing": survey.missing,
        },
        "log_weights": survey.log_weights,
        "solution": solution_entry(fit.solution, arrays),
        "robust": sandwich_entry(fit.robust, arrays) if isinstance(fit.robust, Sandwich) else None,
        "totals": _totals_entry(fit, arrays),
        "residuals": shown
        and {"labels": value_entry(shown.labels), "values": arrays(shown.values), "weighted": shown.weighted},
        "steps": None
        if steps is None
        else {"table": value_entry(pd.DataFrame(steps).astype(object)), "notes": steps._style.notes},
    }


def _fit_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> Fit:
    (design, header), counts, shown, steps = (
        design_of(entry, arrays, env),
        entry["rows"],
        entry["residuals"],
        entry["steps"],
    )
    solution = solution_of(entry["solution"], arrays, design.layout.width, len(design.responses))
    residuals = shown and ShownResiduals(
        value_of(shown["labels"]), arrays(shown["values"], len(solution.rss), -1), shown["weighted"]
    )
    rows = FitRows(NoRows(header), design, grid_totals=_totals_of(entry["totals"], arrays), residuals=residuals)
    chosen, complete, used = (int(counts[name]) for name in ("in_subset", "complete", "used"))
    survey = Survey(chosen, complete, used, float(entry["log_weights"]), Counter(counts["missing"]), set(), {}, None)
    path = steps and path_table(value_of(steps["table"]).infer_objects(), tuple(steps["notes"]))
    fit = Fit(rows, survey, float(entry["tol"]), entry["singular_ok"], solution, steps=path)
    return (
        fit
        if entry["robust"] is None
        else replace(fit, robust=sandwich_of(entry["robust"], arrays, solution, fit.sigma**2))
    )


def _totals_entry(fit: Fit, arrays: ArrayWriter) -> dict[str, Any]:
    totals = CellWeights(fit).totals
    texts = {node.key: node.label for node in fit.design.spec.nodes}

    def by_variables(tables: Mapping[str, Any]) -> list[Any]:
        keyed = ((key.split(AND), table) for key, table in tables.items())
        return [[[texts[key] for key in keys], arrays(table)] for keys, table in keyed if set(keys) <= texts.keys()]

    columns = [
        {
            "name": None if name == OFFSET else name,
            "kind": totals.kinds[name],
            "sums": arrays(sums),
            "landmarks": arrays(totals.landmarks[name]),
        }
        for name, sums in totals.sums.items()
    ]
    return {
        "columns": columns,
        "cells": arrays(totals.cells),
        **{name: by_variables(getattr(totals, name)) for name in ("made", "margins", "parents")},
    }


def _totals_of(entry: Mapping[str, Any], arrays: ArrayReader) -> GridTotals:
    def by_variables(name: str) -> dict[str, Any]:
        return {AND.join(parse_expression(text).key for text in texts): arrays(table) for texts, table in entry[name]}

    columns = {OFFSET if own["name"] is None else own["name"]: own for own in entry["columns"]}
    return GridTotals(
        sums={name: arrays(own["sums"], -1) for name, own in columns.items()},
        kinds={name: own["kind"] for name, own in columns.items()},
        landmarks={name: arrays(own["landmarks"], -1) for name, own in columns.items()},
        made=by_variables("made"),
        cells=arrays.optional(entry["cells"]),
        margins=by_variables("margins"),
        parents=by_variables("parents"),
    )


@dataclass(frozen=True)
class _SavedFits:
    """Each group's own fit, which is decoded when it is asked for."""

    entries: Mapping[str, Any]
    arrays: ArrayReader
    env: Mapping[str, Any]
    path: Any

    @quiet
    def __call__(self, place: int) -> Fit:
        with _decoding(self.path):
            return _fit_of(self.entries[str(place)], self.arrays, self.env)


def _groups_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any], path: Any) -> GroupFits:
    design, header = design_of(entry, arrays, env)
    groups, present = (
        Groups(tuple(map(argument_of, entry["by"])), grouping_of(entry, arrays)),
        arrays(entry["present"], -1),
    )
    width, count = design.layout.width, len(present)
    shapes = {"root": (width, width, count), "rss": (count,)}
    solutions = Solutions(**{name: arrays(entry[name], *shapes.get(name, (width, count))) for name in _STACKED})
    nobs, log_weights, explained = (arrays(entry[name], count) for name in ("nobs", "log_weights", "explained"))
    keys, saved = (
        groups.grouping.index(entry["names"])[present],
        _SavedFits(entry["models"], arrays, design.spec.env, path),
    )
    return GroupFits(
        FitRows(NoRows(header), design),
        groups,
        present,
        keys,
        entry["tol"],
        solutions,
        nobs,
        log_weights,
        explained,
        saved,
    )
