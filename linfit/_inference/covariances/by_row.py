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
from linfit._inference.covariances.absorbed import SmallResiduals, fitted_exactly
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.leverage import NEAR_ONE, HighLeverage, MeanVariances, basis_rows, has_basis, on_effects
from linfit._inference.row_values import FittedBlock, fitted_blocks
from linfit._linalg.arrays import NO_COLUMNS, Array
from linfit._linalg.block import Block
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened, stacked

# The power of 1 - h that each residual is divided by.
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
# A row of leverage 1 has a residual under this many σ.
_EXACT = 1e-6


def _small_residuals(part: FittedBlock) -> Array:
    roots = part.weighted(np.ones(len(part)))
    return np.flatnonzero((np.abs(part.residuals) * roots <= _EXACT * part.fit.sigma) & (roots > 0))


@dataclass
class _Aside:
    """The rows that have a leverage near 1 or, where leverages cannot be found, that may have."""

    high: list[Whitened] = field(default_factory=list)  # Their rows of Q.
    doubted: list[SmallResiduals] = field(default_factory=list)

    def __add__(self, other: "_Aside") -> "_Aside":
        return _Aside(self.high + other.high, self.doubted + other.doubted)

    def take_high(self, part: FittedBlock, rows: Array) -> Array:
        if len(rows):
            self.high.append(basis_rows(part.take(rows)))
        return rows

    def take_exact(self, part: FittedBlock, variances: MeanVariances) -> Array:
        """The same without every row's leverage: only those with no residual to speak of are looked at."""
        if not len(small := _small_residuals(part)):
            return NO_COLUMNS
        if has_basis(part.fit):
            return self.take_high(part, small[variances.leverages(part.take(small)) > NEAR_ONE])
        self.doubted.append(SmallResiduals.of(part.take(small)))
        return NO_COLUMNS

    def settled(self, fit: Fit) -> tuple[HighLeverage | None, Scores | None]:
        """Those of high leverage, and the directions of those that have leverage 1."""
        high = HighLeverage.of(fit, self.high) if self.high else None
        if high is not None:
            exact = on_effects(fit, high.basis.take(np.flatnonzero(high.rest == 0)))
        elif self.doubted:
            exact = fitted_exactly(fit, self.doubted)
        else:
            return None, None
        return high, Scores.of([exact]) if len(exact) else None


@dataclass(frozen=True)
class _ScoreRows:
    """A view of the rows, each times its residual over σ(1 - h)^power. Those of high leverage are set aside."""

    fit: Fit
    rows: CodedRows
    power: float
    variances: MeanVariances
    aside: _Aside = field(default_factory=_Aside)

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
                high = self.aside.take_high(part, np.flatnonzero(leverages > NEAR_ONE))
                factors /= (1 - leverages) ** self.power
            else:
                high = self.aside.take_exact(part, self.variances)
            factors[high] = 0
            yield block.scaled(factors if part.weights is None else factors * part.weights)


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
    high, undefined = aside.settled(fit)
    if high is not None:
        parts.append(
            on_effects(fit, high.basis).scaled(np.where(high.rest > 0, high.residuals / high.rest**power, 0.0))
        )
    multiple = fit.nobs / fit.df_residual if request.kind == "HC1" else 1
    middle = ((multiple, Scores.of(parts)),)
    return Sandwich(middle, fit.sigma**2, fit.df_residual, request.kind, undefined=undefined, request=request)


def newey_west(fit: Fit, request: Request) -> Sandwich:
    """Bartlett's weights 1 - j/(lags + 1) are what comes of summing the scores in every window of lags + 1 rows."""
    lags = int(4 * (fit.nobs / 100) ** (2 / 9)) if request.lags is None else request.lags
    if lags >= fit.nobs:
        raise LinfitError(f"lags must be less than the number of rows, {fit.nobs:,}")
    variances, time = MeanVariances(fit), request.time

    def gathered(rows: CodedRows) -> list[Any]:
        scores, aside = [], _Aside()
        for part in fitted_blocks(fit, rows, room=fit.solution.root.shape[1]):
            part = part if part.weights is None else part.take(np.flatnonzero(part.weights))
            scores.append(fit.solution.whiten_rows(part.block).scaled(part.weighted(part.weighted(part.residuals))))
            aside.take_exact(part, variances)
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
    undefined = aside.settled(fit)[1]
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
