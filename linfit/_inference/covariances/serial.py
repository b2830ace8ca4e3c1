"""Sandwiches for errors that are correlated in time: in one series, within a panel's units, or across them too."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from linfit._data.values import Factor, Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._design.groups import Groups
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._formula.tree import Node
from linfit._inference.covariances.by_row import Aside
from linfit._inference.covariances.clustered import by_default
from linfit._inference.covariances.cosines import Series, WeightedRows, by_cosines, most_cosines
from linfit._inference.covariances.periods import positions, ranks, steps_between
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.ways import Way, groups_of, undefined_in
from linfit._inference.leverage import MeanVariances
from linfit._inference.row_values import fitted_blocks
from linfit._linalg.arrays import Array, as_dense
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened, stacked
from linfit._variables.functions.times import column as time_column
from linfit._variables.spec import RowArgument

# A panel's units share this many cosines. More would add little power, and each further one lets in more bias.
_ENOUGH_COSINES = 20


class _Gathered(NamedTuple):
    rows: WeightedRows
    times: Array
    are_dates: bool
    units: Array | None
    undefined: Scores | None


def serial(fit: Fit, request: Request) -> Sandwich:
    if request.time is None and (request.unit or request.kind == "DK"):
        raise LinfitError("a panel's errors need time=, the period of each row")
    if request.time is None and fit.design.absorption is not None:
        raise LinfitError(
            "with absorbed factors, HAC needs time=, since a panel's rows are not one series. For a panel, give "
            "unit= as well, or use 'DK' or cluster=."
        )
    units = groups_of(fit, request.unit) if request.unit and request.kind == "HAC" else None
    found, name = _gathered(fit, request, units), getattr(request.time, "label", "time")
    if units is None and request.kind == "HAC":
        sandwich = _in_one_series(fit, found, request.lags, name)
        order = f" in the order of {name}" if isinstance(request.time, Node) else ""
        return replace(sandwich, detail=sandwich.detail + order, undefined=found.undefined)
    distinct, periods = np.unique(found.times, return_inverse=True)
    steps = steps_between(distinct, found.are_dates, name)
    if request.lags is not None and request.lags > steps.sum():
        raise LinfitError(f"lags must be less than the number of periods, {steps.sum() + 1:,}")
    # A gap need be no longer than the reach of the lags, or of the shortest cosine.
    reach = len(distinct) // most_cosines(len(distinct)) if request.lags is None else request.lags + 1
    places, counts = positions(steps, reach)[periods], (len(distinct), int(steps.sum()) + 1 - len(distinct))
    if units is not None:
        sandwich = _within_units(fit, found, units, places, request.lags, len(distinct))
        return sandwich if sandwich.clusters else replace(sandwich, periods=counts, undefined=found.undefined)
    if request.lags is None:
        sandwich = by_cosines(fit, found.rows, [Series(slice(None), places, most_cosines(len(distinct)))])
    else:
        sandwich = _newey_west(fit, found.rows, places, request.lags, len(distinct) - 1)
    # Each period is a cluster, so what rests on one period, as its own dummy does, has no error.
    assert request.time is not None
    way = Way(fit, groups_of(fit, (request.time,)))
    return replace(sandwich, kind="DK", periods=counts, undefined=undefined_in(way), nested=way.nesting.share)


def _in_one_series(fit: Fit, found: _Gathered, lags: int | None, name: str) -> Sandwich:
    places = ranks(found.times, name) if len(found.times) else np.arange(fit.nobs)
    if lags is None:
        return by_cosines(fit, found.rows, [Series(slice(None), places, most_cosines(fit.nobs))])
    if lags >= fit.nobs:
        raise LinfitError(f"lags must be less than the number of rows, {fit.nobs:,}")
    return _newey_west(fit, found.rows, places, lags, fit.df_residual)


def _within_units(fit: Fit, found: _Gathered, units: Groups, places: Array, lags: int | None, periods: int) -> Sandwich:
    assert found.units is not None
    order = np.argsort(found.units * (places.max() + 1) + places, kind="stable")
    steps, is_new = np.diff(places[order]), np.diff(found.units[order]) != 0
    if repeated := np.count_nonzero((steps == 0) & ~is_new):
        raise DataError(
            f"{repeated:,} rows repeat a period within a unit of {units.label}, so they have no order in time. "
            "Give the unit that has one row a period, or use 'DK' or cluster=."
        )
    if lags is not None:
        # The units are laid end to end, too far apart for any lag to join them.
        joined = np.empty(len(order), np.intp)
        joined[order] = positions(np.where(is_new, lags + 1, steps), lags + 1)
        sandwich = _newey_west(fit, found.rows, joined, lags, periods - 1)
        return replace(sandwich, detail=f"{sandwich.detail} within {units.label}")
    count = int(is_new.sum()) + 1
    if count > 1 and (count >= _ENOUGH_COSINES or most_cosines(periods) == 1):
        # One cosine each would be the constant, which sums a unit's scores whatever their correlation in time.
        return replace(
            by_default(Way(fit, units, with_leverages=True)), detail=f"clustered by {units.label}, for all lags"
        )
    wanted = -(-_ENOUGH_COSINES // count) if count > 1 else periods
    series = [
        Series(rows, places[rows] - places[rows[0]], min(wanted, most_cosines(len(rows))), with_constant=count > 1)
        for rows in np.split(order, np.flatnonzero(is_new) + 1)
    ]
    sandwich = by_cosines(fit, found.rows, series)
    return replace(sandwich, detail=f"{sandwich.detail} within {units.label}")


def _newey_west(fit: Fit, rows: WeightedRows, places: Array, lags: int, df: int) -> Sandwich:
    """Bartlett's weights 1 - j/(lags + 1) are what comes of summing the scores in every window of lags + 1 periods."""
    count = len(places)
    to_periods = scipy.sparse.csc_array((rows.residuals, places, np.arange(count + 1)), (places.max() + 1, count))
    # With 1 lag, the periods (a, b, c) have the windows a, a + b, b + c and c.
    running = np.cumsum(np.pad(as_dense(to_periods @ rows.basis.dense), ((lags + 1, lags), (0, 0))), axis=0)
    windows = Whitened(running[lags + 1 :] - running[: -lags - 1])
    if rows.basis.block is not None:
        shape = len(windows), to_periods.shape[0]
        band = scipy.sparse.diags_array([1.0] * (lags + 1), offsets=-np.arange(lags + 1), shape=shape)
        windows = Whitened(windows.dense, band @ (to_periods @ rows.basis.block))
    middle = ((1 / (lags + 1), Scores.of([windows])),)
    return Sandwich(middle, fit.sigma**2, df, "HAC", f"with {lags} lag{'s' * (lags != 1)}")


def _gathered(fit: Fit, request: Request, units: Groups | None) -> _Gathered:
    """Of the rows that have weight."""
    variances = MeanVariances(fit)

    def gathered(rows: CodedRows) -> list[Any]:
        parts, aside = [], Aside()
        for part in fitted_blocks(fit, rows, room=fit.solution.root.shape[1]):
            part = part if part.weights is None else part.take(np.flatnonzero(part.weights))
            roots, basis = part.weighted(np.ones(len(part))), fit.solution.whiten_rows(part.block)
            basis = basis if part.weights is None else basis.scaled(roots)
            parts.append((basis, part.residuals * roots, roots, *part.absorbed_codes))
            aside.take_exact(part, variances)
        times = [] if request.time is None or not rows.size else [_times(rows, request.time)]
        return [parts, aside, times, [] if units is None or not rows.size else [_units(rows, units)]]

    also = fit.rows.source.header.used_by(*request.expressions)
    parts, aside, times, by_unit = fit.rows.reduce(gathered, add_each, also)
    bases, *vectors = zip(*parts, strict=True)
    residuals, roots, *codes = map(np.concatenate, vectors)
    return _Gathered(
        WeightedRows(stacked(list(bases)), residuals, roots, codes),
        np.concatenate([own.values for own in times] or [np.empty(0)]),
        any(own.kind != "number" for own in times),
        np.concatenate(by_unit) if by_unit else None,
        aside.settled(fit)[1],
    )


def _in_use(rows: CodedRows, values: Array, missing: Array, what: str) -> Array:
    frame = rows.frame
    used = np.ones(frame.size, bool) if frame.used is None else frame.used
    if (missing & used).any():
        raise DataError(f"the {what} is missing in {frame.first_row(missing & used)}, which the fit uses")
    return np.asarray(values[used])


def _times(rows: CodedRows, time: RowArgument) -> Numbers:
    value = rows.frame.value(time)
    if isinstance(value, Factor) and value.ordered and rows.frame.evaluator.whole:
        value = Numbers(value.lookup(np.arange(len(value.levels))))
    elif isinstance(value, Factor) and all(map(pd.api.types.is_number, value.level_values)):
        value = Numbers(value.lookup(np.array(value.level_values, float)))
    if not isinstance(value := time_column(value) or value, Numbers) or value.values.ndim > 1:
        raise DataError(
            "time must be one column of numbers or dates. Convert text with pd.to_datetime, or give its order in an "
            "ordered Categorical."
        )
    return Numbers(_in_use(rows, value.values, ~np.isfinite(value.values), "time"), value.kind)


def _units(rows: CodedRows, units: Groups) -> Array:
    codes = units.codes(rows.frame)
    return _in_use(rows, codes, codes < 0, "unit")
