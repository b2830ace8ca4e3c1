"""The marginal mean along one covariate, and the data about it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.means.covariates import Covariates
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.marginal import Means, Request, marginal_means
from linfit._analysis.means.points import column_of, in_data_units
from linfit._analysis.means.predictors import Predictors
from linfit._data.values import Numbers
from linfit._errors import LinfitError, nearest
from linfit._fit import Fit
from linfit._formula.tree import Name
from linfit._inference.row_values import FittedBlock, each_row
from linfit._linalg.arrays import Array, as_dense

_NODES = 80
_AT_ONCE = 1 << 15


class Observed(NamedTuple):
    """Of each row that has weight."""

    x: Array
    response: Array
    residuals: Array
    line: Array  # Which line it belongs to.


@dataclass(frozen=True, eq=False)
class Curves:
    """A line for each level of `by`, or just one."""

    request: Request
    nodes: Array
    means: Means  # At each node of the first line, then at each of the next.
    observed: Observed

    @classmethod
    def of(cls, fit: Fit, x: str, by: str | None) -> "Curves":
        grid = ReferenceGrid.of(fit)
        predictors = Predictors(grid)
        if x not in predictors.columns:
            raise LinfitError(f"{x!r} is not a predictor in the model. {nearest(x, predictors.columns)}")
        if grid.totals.sums.get(x, np.empty(0)).size != 2 or not isinstance(predictors.axis(x), str):
            raise LinfitError(f"{x!r} is not numeric in the model. For a factor, use emmeans({x!r}).plot().")
        groups = predictors.axes(by)
        if len(groups) > 1 or any(isinstance(axis, str) or grid.parents[axis] for axis in groups):
            raise LinfitError("x must be a covariate, and by one factor that is not nested in another")
        observed = _observed(grid, x, [axis for axis in groups if isinstance(axis, int)])
        nodes = np.unique(np.linspace(np.nanmin(observed.x), np.nanmax(observed.x), _NODES))
        values = in_data_units(nodes, grid.totals.kinds[x], bool(fit.design.learned.get((x, "zoned"))))
        request = Request(fit, [x], by, {x: values.tolist()}, "equal", grid)
        return cls(request, nodes, marginal_means(request), observed)

    def partial_residuals(self) -> Array:
        """Each row's residual, plus its line's height at its own x."""
        request, observed, (x,) = self.request, self.observed, self.request.values
        grid, fit = request.grid, request.grid.fit
        # The coefficients of each piece, in a column of their own.
        entries = fit.working_coef[:, 0], (np.arange(fit.solution.width), grid.piece_of_column)
        by_piece = scipy.sparse.csr_array(entries, shape=(fit.solution.width, len(fit.design.layout.pieces)))
        heights = np.full(len(observed.x), np.nan)
        known = np.flatnonzero(~np.isnan(observed.x))
        for some in np.array_split(known, len(known) // _AT_ONCE + 1):
            column = column_of(fit.design, x, observed.x[some], grid.totals.kinds[x])
            covariates = Covariates(grid, {x: column}, len(some))
            products, offsets = covariates.products()
            for own, points in request.split(covariates):
                cells = own.cells(request.targets)
                # For each line, what each piece adds for a unit of its numeric part.
                effects = np.zeros((len(self.means.margins[-1].labels) if request.by else 1, products.shape[1]))
                effects[grid.places(cells, request.targets[0]) if request.by else 0] = as_dense(
                    own.shares(cells) @ by_piece
                )
                rows = some[points]
                heights[rows] = np.einsum("ij,ij->i", products[points], effects[observed.line[rows]]) + offsets[points]
        return np.asarray(heights + observed.residuals)


def _observed(grid: ReferenceGrid, x: str, by: list[int]) -> Observed:
    fit = grid.fit

    def of_block(part: FittedBlock) -> list[Array]:
        frame = part.rows.frame
        column = frame.value(Name.of(x))
        assert frame.response is not None and isinstance(column, Numbers)
        weights = np.ones(len(part)) if part.weights is None else part.weights
        response = part.span.of(frame.response.columns[fit.response])
        return [part.span.of(column.values), response, part.residuals, part.rows.codes(tuple(by), part.span), weights]

    found = each_row(fit, of_block, 5)[1]
    across, response, residuals, codes = found[:4, found[4] > 0]
    return Observed(
        across, response, residuals, grid.levels[by[0]].searchsorted(codes) if by else codes.astype(np.intp)
    )
