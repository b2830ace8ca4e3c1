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
from linfit._design.groups import Groups
from linfit._design.survey import NumbersSeen, Seen, Survey
from linfit._errors import FormulaError, LinfitError
from linfit._fit import Fit
from linfit._fitting.by_group import GroupFits, own_fits
from linfit._fitting.members import membership
from linfit._formula.tree import Node
from linfit._inference.coefficients import coef_matrix
from linfit._inference.covariances.sandwich import Sandwich
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.stack import Solutions
from linfit._storage.archive import ArrayReader, ArrayWriter, check_checksum, read_archive, write_archive
from linfit._storage.covariances import sandwich_entry, sandwich_of
from linfit._storage.designs import argument_entry, argument_of, design_entry, design_of
from linfit._storage.groupings import grouping_entry, grouping_of
from linfit._storage.solutions import solution_entry, solution_of
from linfit._storage.totals import spread_of, totals_entry, totals_of
from linfit._storage.values import value_entry, value_of, values_of
from linfit._storage.version1 import check_unedited, spreads_from_landmarks
from linfit._variables.by_group import BY_GROUP
from linfit._variables.learned import Key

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
    by, (grouping, order) = fits.design.spec.required, fits.groups.grouping.only(fits.present)
    renumbered = np.empty(len(fits.groups), int)
    renumbered[order] = np.arange(len(order))
    entry = {
        **design_entry(fits.rows, arrays, order),
        "by": list(map(argument_entry, by)),
        "names": list(fits.keys.names),
        **grouping_entry(grouping, by, arrays),
        "tol": float(fits.tol),
        "present": arrays(renumbered[fits.present]),
        **{name: arrays(getattr(fits, name)) for name in ("nobs", "log_weights", "explained")},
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
        if arrays.version == 1 and "checksum" not in document:
            check_unedited(document, arrays)
        else:
            check_checksum(document, arrays)
        return (
            _groups_of(document["groups"], arrays, env, path)
            if "groups" in document
            else _fit_of(document["model"], arrays, env)
        )


def _fit_entry(fit: Fit, arrays: ArrayWriter) -> dict[str, Any]:
    survey, shown, steps = fit.survey, residuals_shown(fit), fit.steps
    return {
        **design_entry(fit.rows, arrays),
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
        "totals": totals_entry(fit, arrays),
        "spreads": {
            label: list(map(spread_of, seen.low, seen.high, strict=True))
            for label, seen in survey.variables.items()
            if isinstance(seen, NumbersSeen)
        },
        "residuals": shown
        and {"labels": value_entry(shown.labels), "values": arrays(shown.values), "weighted": shown.weighted},
        "steps": None
        if steps is None
        else {"table": value_entry(pd.DataFrame(steps).astype(object)), "notes": steps._style.notes},
    }


def _fit_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> Fit:
    (design, header), shown, steps = design_of(entry, arrays, env), entry["residuals"], entry["steps"]
    solution = solution_of(entry["solution"], arrays, design.layout.width, len(design.responses))
    solution = solution if design.absorption is None else design.absorption.blurred(solution)
    residuals = shown and ShownResiduals(
        shown["labels"] and values_of(shown["labels"]),
        arrays(shown["values"], len(solution.rss), -1),
        shown["weighted"],
    )
    totals = totals_of(entry["totals"], arrays)
    rows = FitRows(NoRows(header), design, grid_totals=totals, residuals=residuals)
    survey = _survey_of(entry, entry["spreads"] if "spreads" in entry else spreads_from_landmarks(design, totals))
    path = steps and path_table(value_of(steps["table"]).infer_objects(), tuple(steps["notes"]))
    fit = Fit(rows, survey, float(entry["tol"]), entry["singular_ok"], solution, steps=path)
    return (
        fit
        if entry["robust"] is None
        else replace(
            fit, robust=sandwich_of(entry["robust"], arrays, solution, fit.sigma**2, design.absorption is not None)
        )
    )


def _survey_of(entry: Mapping[str, Any], spreads: Mapping[str, list[float]]) -> Survey:
    """Of each numeric variable's range, only the scale is known."""
    counts = entry["rows"]
    chosen, complete, used = (counts[name] for name in ("in_subset", "complete", "used"))
    seen: dict[str, Seen] = {label: NumbersSeen((), "", [0.0] * len(own), own) for label, own in spreads.items()}
    return Survey(chosen, complete, used, float(entry["log_weights"]), Counter(counts["missing"]), set(), seen, None)


@dataclass(frozen=True)
class _SavedFits:
    """Each group's own fit, which is decoded when it is asked for."""

    entries: Mapping[str, Any]
    arrays: ArrayReader
    env: Mapping[str, Any]
    path: Any
    groups: Groups
    present: Array
    learned: Mapping[Key, Any]

    @quiet
    def __call__(self, place: int) -> Fit:
        with _decoding(self.path):
            fit = _fit_of(self.entries[str(place)], self.arrays, self.env)
        # Version 1 does not say which group a model is.
        by = tuple(node for node in self.groups.arguments if isinstance(node, Node))
        spec = replace(fit.design.spec, group=membership(by, self.groups.grouping, self.present[place], self.learned))
        return replace(fit, rows=replace(fit.rows, design=replace(fit.design, spec=spec)))


def _groups_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any], path: Any) -> GroupFits:
    design, header = design_of(entry, arrays, env)
    groups, present = (
        Groups(tuple(map(argument_of, entry["by"])), grouping_of(entry, arrays)),
        arrays(entry["present"], -1),
    )
    if any(step.startswith(BY_GROUP) for _, step in design.learned):  # In version 1, groups shared their transforms.
        design.learned.groups = design.spec.required, groups.grouping
    width, count = design.layout.width, len(present)
    shapes = {"root": (width, width, count), "rss": (count,)}
    solutions = Solutions(**{name: arrays(entry[name], *shapes.get(name, (width, count))) for name in _STACKED})
    nobs, log_weights, explained = (arrays(entry[name], count) for name in ("nobs", "log_weights", "explained"))
    keys, saved = (
        groups.grouping.index(entry["names"])[present],
        _SavedFits(entry["models"], arrays, design.spec.env, path, groups, present, design.learned),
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
