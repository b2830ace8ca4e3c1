"""Results for every group of a fit at once."""

from typing import Any

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.translation import Translation
from linfit._errors import DataError, warn
from linfit._fitting.by_group import GroupFits
from linfit._formula.tree import Node
from linfit._inference.goodness import Measures
from linfit._inference.places import Places
from linfit._inference.row_values import joined
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle

# Functions are examined about this many values at a time.
_SLAB = 1 << 20


def measures(fits: GroupFits) -> Measures:
    rank = fits.solutions.kept.sum(axis=0)
    rss = np.where(fits.nobs > 0, fits.solutions.rss * (fits.nobs > rank), np.nan)
    return Measures(fits.explained, rss, fits.nobs, rank, fits.design.spans_constant, fits.log_weights)


def _working_coef(fits: GroupFits) -> Array:
    coef = fits.solutions.coef.copy()
    coef[:1] += fits.design.response_shift[0]
    return coef


def _examined(fits: GroupFits, functions: Array, groups: Array, rounding: Array | None = None) -> tuple[Array, Array]:
    step = _SLAB // (functions.shape[1] ** 2 + 1) + 1
    slabs = [slice(start, start + step) for start in range(0, len(groups) or 1, step)]
    found = [
        fits.solutions.examine(functions[own], groups[own], None if rounding is None else rounding[own])
        for own in slabs
    ]
    return joined([variances for variances, _ in found]), joined([estimable for _, estimable in found])


@quiet
def coefficients(fits: GroupFits) -> tuple[Array, Array]:
    """The coefficients and their standard errors, with a row for each group. They are NaN where not estimable."""
    design, solutions = fits.design, fits.solutions
    width = design.layout.width
    # What each coefficient is in a group of full rank, which is what its column means in every group.
    full_rank = solve(Triangle(np.eye(width)), np.zeros(width))
    functions, rounding, possible = Translation(design, full_rank).working(np.eye(len(design.names)))
    estimable = np.repeat(possible[:, None], len(fits.keys), axis=1)
    deficient = np.flatnonzero(~solutions.kept.all(axis=0))
    for j in range(len(functions) if len(deficient) else 0):
        own, own_rounding = (np.broadcast_to(part[j], (len(deficient), width)) for part in (functions, rounding))
        estimable[j, deficient] &= _examined(fits, own, deficient, own_rounding)[1]
    values, errors = functions @ _working_coef(fits), np.sqrt(solutions.variances(functions) * measures(fits).variance)
    return np.where(estimable, values, np.nan).T, np.where(estimable, errors, np.nan).T


@quiet
def by_row(fits: GroupFits, newdata: Any, errors: bool, lenient: bool = False) -> tuple[Places, Array]:
    """For each row: its fitted mean, its residual, its mean's variance for σ = 1 if `errors`, and its group or -1."""
    coef, deficient = _working_coef(fits), np.asarray(~fits.solutions.kept.all(axis=0))

    def on(rows: CodedRows) -> tuple[Places, Array]:
        frame, places, found, start = rows.frame, fits.places(rows), np.full((4, rows.size), np.nan), 0
        if newdata is not None and not lenient and (unseen := (fits.groups.codes(frame) != -1) & (places < 0)).any():
            raise DataError(
                f"{frame.first_row(unseen)} is in a group that the fit never saw. With unseen='nan', it is NaN."
            )
        for span, block in rows.spans_and_blocks(expand=True, weighted=False, room=len(coef)):
            groups, columns, own = (
                span.of(places),
                block.dense[: len(coef)],
                found[:, start : (start := start + span.size)],
            )
            own[0], own[3] = np.einsum("in,in->n", columns, coef.take(groups, axis=1)), groups
            if frame.response is not None:
                own[1] = block.dense[-1] - (own[0] - fits.design.response_shift[0])
            checked = np.arange(span.size) if errors else np.flatnonzero(deficient[groups])
            own[2, checked], estimable = _examined(fits, columns.T[checked], groups[checked])
            own[:3, checked[~estimable]] = own[:3, groups < 0] = np.nan
            own[0] += 0 if frame.offset is None else span.of(frame.offset)
        return Places.of(rows, newdata is not None or fits.design.spec.na_action == "exclude"), found

    if newdata is None:
        parts = fits.rows.gather(on)
        return Places.joined([places for places, _ in parts]), joined([found for _, found in parts])
    names = fits.rows.source.header.used_by(*(given for given in fits.groups.arguments if isinstance(given, Node)))
    places, found = on(rows := fits.rows.new_rows(newdata, names, lenient))
    failed = np.append(fits.failed, False)[fits.places(rows)]  # Such rows have no variables, and so are not kept.
    if lost := np.count_nonzero(np.isnan(found[0]) & (found[3] >= 0)) + np.count_nonzero(failed):
        warn(f"the prediction is not estimable, and so is NaN, in {lost:,} rows: their groups do not determine it")
    return places, found
