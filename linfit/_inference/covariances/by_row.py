"""Sandwiches with a score for each row: HC0 to HC3."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import scipy

from linfit._design.coded_rows import CodedRows, Span
from linfit._design.fit_rows import add_each
from linfit._fit import Fit
from linfit._fitting.reduce import by_cross_products, by_householder, suits_householder
from linfit._inference.covariances.absorbed import SmallResiduals, fitted_exactly
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.leverage import NEAR_ONE, HighLeverage, MeanVariances, basis_rows, has_basis, on_effects
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import NO_COLUMNS, Array
from linfit._linalg.block import Block
from linfit._linalg.products import cross_products
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened

# The power of 1 - h that each residual is divided by.
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
# A row of leverage 1 has a residual under this many σ.
_EXACT = 1e-6


def _small_residuals(part: FittedBlock) -> Array:
    roots = part.weighted(np.ones(len(part)))
    return np.flatnonzero((np.abs(part.residuals) * roots <= _EXACT * part.fit.sigma) & (roots > 0))


@dataclass
class Aside:
    """The rows that have a leverage near 1 or, where leverages cannot be found, that may have."""

    high: list[Whitened] = field(default_factory=list)  # Their rows of Q.
    doubted: list[SmallResiduals] = field(default_factory=list)

    def __add__(self, other: Aside) -> Aside:
        return Aside(self.high + other.high, self.doubted + other.doubted)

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


def _scores(fit: Fit, power: float, variances: MeanVariances, rows: CodedRows, aside: Aside) -> CodedRows:
    """The rows, each times its residual over σ(1 - h)^power. Those of high leverage are zero, and go to `aside`."""

    def scaling(span: Span, block: Block) -> Array:
        part = FittedBlock(fit, rows, span, block)
        factors = part.residuals / (fit.sigma or 1)
        if power:
            leverages = variances.leverages(part)
            high = aside.take_high(part, np.flatnonzero(leverages > NEAR_ONE))
            factors /= (1 - leverages) ** power
        else:
            high = aside.take_exact(part, variances)
        factors[high] = 0
        return factors if part.weights is None else factors * part.weights

    return rows.scaled_by(scaling)


def heteroskedastic(fit: Fit, request: Request) -> Sandwich:
    """The middle of the sandwich is the cross-products of rows times residuals, so it too comes from a triangle."""
    kind = request.kind or "HC3"
    solution, sigma, power = fit.solution, fit.sigma, _POWERS[kind]
    scores = partial(_scores, fit, power, MeanVariances(fit))

    def summed(rows: CodedRows) -> list[Any]:
        aside = Aside()
        return [cross_products(scores(rows, aside).blocks(), rows.width, solution.factor.eliminated), aside]

    if suits_householder(fit.rows):
        aside = Aside()
        triangle = by_householder(fit.rows.viewed(lambda rows: scores(rows, aside)))
    else:
        viewed = fit.rows.viewed(lambda rows: scores(rows, Aside()))  # Only the first pass's aside counts.
        gram, aside = viewed.reduce(summed, add_each)
        # Aliased columns and responses play no part, and their dependence would cost another pass.
        unused = np.concatenate([solution.dependent, np.arange(solution.width, gram.border.shape[1])])
        triangle = by_cross_products(viewed, gram.without(unused))
    dense, count = sigma * triangle.times(solution.root), len(triangle.roots)
    parts = [Whitened(dense)]
    if solution.has_block:
        block = scipy.sparse.diags_array(sigma * triangle.roots * solution.reciprocals, shape=(len(dense), count))
        parts = [Whitened(dense, block.tocsr())]
    high, undefined = aside.settled(fit)
    if high is not None:
        parts.append(
            on_effects(fit, high.basis).scaled(np.where(high.rest > 0, high.residuals / high.rest**power, 0.0))
        )
    multiple = fit.nobs / fit.df_residual if kind == "HC1" else 1
    middle = ((multiple, Scores.of(parts)),)
    return Sandwich(middle, sigma**2, fit.df_residual, kind, undefined=undefined)
