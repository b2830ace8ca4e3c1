"""One fit, as an entry of a file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from linfit._analysis.report.summary import residuals_shown
from linfit._analysis.selection.stepwise import path_table
from linfit._data.sources.absent import NoRows
from linfit._design.fit_rows import FitRows, ShownResiduals
from linfit._design.survey import NumbersSeen, Seen, Survey
from linfit._fit import Fit
from linfit._inference.coefficients import coef_matrix
from linfit._inference.covariances.sandwich import Sandwich
from linfit._storage.archive import ArrayReader, ArrayWriter
from linfit._storage.covariances import sandwich_entry, sandwich_of
from linfit._storage.designs import design_entry, design_of
from linfit._storage.solutions import solution_entry, solution_of
from linfit._storage.totals import spread_of, totals_entry, totals_of
from linfit._storage.values import value_entry, value_of, values_of
from linfit._storage.version1 import spreads_from_landmarks


def fit_entry(fit: Fit, arrays: ArrayWriter, *, residuals: bool = True) -> dict[str, Any]:
    """`residuals` says whether to keep those that a summary shows."""
    survey, shown, steps = fit.survey, residuals_shown(fit) if residuals else None, fit.steps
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
        "robust": sandwich_entry(fit.own_covariance, arrays) if isinstance(fit.own_covariance, Sandwich) else None,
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


def fit_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> Fit:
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
            fit,
            own_covariance=sandwich_of(entry["robust"], arrays, solution, fit.sigma**2, design.absorption is not None),
        )
    )


def _survey_of(entry: Mapping[str, Any], spreads: Mapping[str, list[float]]) -> Survey:
    """Of each numeric variable's range, only the scale is known."""
    counts = entry["rows"]
    chosen, complete, used = (counts[name] for name in ("in_subset", "complete", "used"))
    seen: dict[str, Seen] = {label: NumbersSeen((), "", [0.0] * len(own), own) for label, own in spreads.items()}
    return Survey(chosen, complete, used, float(entry["log_weights"]), Counter(counts["missing"]), set(), seen, None)
