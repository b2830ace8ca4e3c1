"""Sandwiches with a score for each row: HC0 to HC3, and Newey and West's for rows in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from linfit._data.values import Factor, Numbers
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._fitting.reduce import by_cross_products, by_householder, gram_of, suits_householder
from linfit._formula.tree import Node
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.leverage import NEAR_ONE, HighLeverage, MeanVariances, basis_rows, has_basis, on_effects
from linfit._inference.row_values import FittedBlock, fitted_blocks
from linfit._linalg.arrays import NO_COLUMNS, Array
from linfit._linalg.block import Block
from linfit._linalg.whitened import Scores, Whitened, stacked

# The power of 1 - h that each residual is divided by.
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
# A row of leverage 1 has a residual under this many σ.
_EXACT = 1e-6


def _fitted_exactly(part: FittedBlock, variances: MeanVariances) -> Array:
    """The rows of a leverage near 1, among those that have no residual to speak of."""
    small = np.flatnonzero(np.abs(part.residuals) * part.weighted(np.ones(1)) <= _EXACT * part.fit.sigma)
    return (
        np.asarray(small[variances.leverages(part.take(small)) > NEAR_ONE])
        if len(small) and has_basis(part.fit)
        else NO_COLUMNS
    )


@dataclass(frozen=True)
class _ScoreRows:
    """A view of the rows, each times its residual over σ(1 - h)^power. Those of high leverage are set aside."""

    fit: Fit
    rows: CodedRows
    power: float
    variances: MeanVariances
    aside: list[Whitened] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.rows.width

    @property
    def disjoint(self) -> Array:
        return self.fit.solution.factor.eliminated

    def blocks(self, *, expand: bool = False, room: int = 0) -> Iterator[Block]:
        for span, block in self.rows.spans_and_blocks(expand=expand, weighted=False, room=room):
            part = FittedBlock(self.fit, self.rows, span, block)
            factors = part.residuals / (self.fit.sigma or 1)
            if self.power:
                leverages = self.variances.leverages(part)
                high = np.flatnonzero(leverages > NEAR_ONE)
                factors /= (1 - leverages) ** self.power
            else:
                high = _fitted_exactly(part, self.variances)
            if len(high):
                self.aside.append(basis_rows(part.take(high)))
                factors[high] = 0
            yield block.scaled(factors if part.weights is None else factors * part.weights)


def _undefined(fit: Fit, high: HighLeverage | None) -> Scores | None:
    if high is None or high.rest.all():
        return None
    return Scores.of([on_effects(fit, high.basis.take(np.flatnonzero(high.rest == 0)))])


def heteroskedastic(fit: Fit, request: Request) -> Sandwich:
    """The middle of the sandwich is the cross-products of rows times residuals, so it too comes from a triangle."""
    solution, power, variances = fit.solution, _POWERS[request.kind], MeanVariances(fit)

    def view(rows: CodedRows) -> _ScoreRows:
        return _ScoreRows(fit, rows, power, variances)

    def summed(rows: CodedRows) -> list[Any]:
        seen = view(rows)
        return [gram_of(seen), seen.aside]

    if (held := fit.rows.held) is not None and suits_householder(fit.rows):
        whole = view(held)
        triangle, aside = by_householder(fit.rows, lambda rows: whole), whole.aside
    else:
        gram, aside = fit.rows.reduce(summed, add_each)
        # Aliased columns and responses play no part, and their dependence would cost another pass.
        unused = np.concatenate([solution.dependent, np.arange(solution.width, gram.border.shape[1])])
        triangle = by_cross_products(fit.rows, gram.without(unused), view)
    dense, count = fit.sigma * triangle.times(solution.root), len(triangle.roots)
    parts = [Whitened(dense)]
    if solution.has_block:
        block = scipy.sparse.diags_array(fit.sigma * triangle.roots * solution.reciprocals, shape=(len(dense), count))
        parts = [Whitened(dense, block.tocsr())]
    high = HighLeverage.of(fit, aside) if aside else None
    if high is not None:
        parts.append(
            on_effects(fit, high.basis).scaled(np.where(high.rest > 0, high.residuals / high.rest**power, 0.0))
        )
    multiple = fit.nobs / fit.df_residual if request.kind == "HC1" else 1
    middle = ((multiple, Scores.of(parts)),)
    return Sandwich(
        middle, fit.sigma**2, fit.df_residual, request.kind, undefined=_undefined(fit, high), request=request
    )


def newey_west(fit: Fit, request: Request) -> Sandwich:
    """Bartlett's weights 1 - j/(lags + 1) are what comes of summing the scores in every window of lags + 1 rows."""
    lags = int(4 * (fit.nobs / 100) ** (2 / 9)) if request.lags is None else request.lags
    if lags >= fit.nobs:
        raise LinfitError(f"lags must be less than the number of rows, {fit.nobs:,}")
    variances, time = MeanVariances(fit), request.time

    def gathered(rows: CodedRows) -> list[Any]:
        scores, aside = [], []
        for part in fitted_blocks(fit, rows, room=fit.solution.root.shape[1]):
            part = part if part.weights is None else part.take(np.flatnonzero(part.weights))
            scores.append(fit.solution.whiten_rows(part.block).scaled(part.weighted(part.weighted(part.residuals))))
            if len(high := _fitted_exactly(part, variances)):
                aside.append(basis_rows(part.take(high)))
        return [scores, aside, [] if time is None or not rows.size else [_times(rows, request)]]

    also = fit.rows.source.header.used_by(time) if isinstance(time, Node) else []
    parts, aside, times = fit.rows.reduce(gathered, add_each, also)
    scores = stacked(parts)
    if time is not None:
        scores = scores.take(_order(np.concatenate(times), getattr(time, "label", "time")))
    # With 1 lag, the rows (a, b, c) have the windows a, a + b, b + c and c.
    running = np.cumsum(np.pad(scores.dense, ((lags + 1, lags), (0, 0))), axis=0)
    windows = Whitened(running[lags + 1 :] - running[: -lags - 1])
    if scores.block is not None:
        band = scipy.sparse.diags_array(
            [1.0] * (lags + 1), offsets=-np.arange(lags + 1), shape=(len(windows), len(scores))
        )
        windows = Whitened(windows.dense, band @ scores.block)
    detail = f"with {lags} lag{'s' * (lags != 1)}" + (
        f" in the order of {time.label}" if isinstance(time, Node) else ""
    )
    undefined = _undefined(fit, HighLeverage.of(fit, aside) if aside else None)
    middle = ((1 / (lags + 1), Scores.of([windows])),)
    return Sandwich(middle, fit.sigma**2, fit.df_residual, "HAC", detail, undefined=undefined, request=request)


def _times(rows: CodedRows, request: Request) -> Array:
    assert request.time is not None
    frame, value = rows.frame, rows.frame.value(request.time)
    if isinstance(value, Factor) and value.ordered and frame.evaluator.whole:
        value = Numbers(value.lookup(np.arange(len(value.levels))))
    if not isinstance(value, Numbers) or value.values.ndim > 1:
        raise DataError("time must be one column of numbers or dates. Convert text with pd.to_datetime.")
    used = np.ones(frame.size, bool) if frame.used is None else frame.used
    if (missing := np.isnan(value.values) & used).any():
        raise DataError(f"the time is missing in {frame.first_row(missing)}, which the fit uses")
    return np.asarray(value.values[used])


def _order(times: Array, name: str) -> Array:
    order = np.argsort(times, kind="stable")
    if repeated := np.count_nonzero(np.diff(times[order]) == 0):
        raise DataError(
            f"{name!r} has {repeated:,} repeated values, so the rows have no order in time. "
            "For a panel, cluster by unit."
        )
    return order
