"""The marginal mean along one covariate, and the data about it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.means.covariates import Covariates
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.marginal import MarginalMeans, MeansRequest, given_column, marginal_means
from linfit._analysis.means.points import column_of, in_data_units
from linfit._analysis.means.predictors import Predictors
from linfit._data.values import Numbers, Value, as_factor
from linfit._design.coded_rows import Span
from linfit._errors import LinfitError, nearest
from linfit._fit import Fit
from linfit._formula.tree import Name
from linfit._inference.row_values import FittedBlock, each_row
from linfit._linalg.arrays import Array, as_dense
from linfit._variables.levels import recoding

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

    request: MeansRequest
    nodes: Array
    means: MarginalMeans  # At each node of the first line, then at each of the next.
    observed: Observed

    @classmethod
    def of(cls, fit: Fit, x: str, by: str | None) -> Curves:
        grid = ReferenceGrid.of(fit)
        predictors = Predictors(grid)
        if x not in predictors.columns:
            raise LinfitError(f"{x!r} is not a predictor in the model. {nearest(x, predictors.columns)}")
        is_number = grid.totals.sums.get(x, np.empty(0)).size == 2 and x not in predictors.indicated
        if not is_number or not isinstance(predictors.axis(x), str):
            raise LinfitError(f"{x!r} is not numeric in the model. For a factor, use emmeans({x!r}).plot().")
        groups = predictors.axes(by)
        if len(groups) > 1 or x in groups or any(isinstance(axis, int) and grid.parents[axis] for axis in groups):
            raise LinfitError("by must be one factor that is not nested in another, or another column with two values")
        for axis in groups:
            if (
                isinstance(axis, str)
                and axis not in predictors.indicated
                and len(grid.totals.landmarks.get(axis, ())) > 2
            ):
                raise LinfitError(f"{axis!r} has more than two values, so by needs it as a factor: fit factor({axis}).")
        observed = _observed(MeansRequest(fit, "1" if by is None else by, None, None, "equal", grid), x)
        nodes = np.unique(np.linspace(np.nanmin(observed.x), np.nanmax(observed.x), _NODES))
        values = in_data_units(nodes, grid.totals.kinds[x], bool(fit.design.learned.get((x, "zoned"))))
        request = MeansRequest(fit, [x], by, {x: values.tolist()}, "equal", grid)
        return cls(request, nodes, marginal_means(request), observed)

    def partial_residuals(self) -> Array:
        """Each row's residual, plus its line's height at its own x."""
        request, observed, (x, *by_column) = self.request, self.observed, self.request.values
        by_values = {name: given_column(request, name) for name in by_column}
        grid, fit = request.grid, request.grid.fit
        # The coefficients of each piece, in a column of their own.
        entries = fit.working_coef[:, 0], (np.arange(fit.solution.width), grid.piece_of_column)
        by_piece = scipy.sparse.csr_array(entries, shape=(fit.solution.width, len(fit.design.layout.pieces)))
        heights = np.full(len(observed.x), np.nan)
        known = np.flatnonzero(~np.isnan(observed.x))
        for some in np.array_split(known, len(known) // _AT_ONCE + 1):
            column = column_of(fit.design, x, observed.x[some], grid.totals.kinds[x])
            groups = {name: values.take(observed.line[some]) for name, values in by_values.items()}
            covariates = Covariates(grid, {x: column, **groups}, len(some))
            products, offsets = covariates.products()
            for own, points in request.split(covariates):
                cells = own.cells(request.targets)
                # For each line, what each piece adds for a unit of its numeric part.
                effects = np.zeros((len(self.means.margins[-1].labels) if request.by else 1, products.shape[1]))
                effects[grid.places(cells, request.targets[0]) if request.targets else slice(None)] = as_dense(
                    own.shares(cells) @ by_piece
                )
                rows = some[points]
                heights[rows] = np.einsum("ij,ij->i", products[points], effects[observed.line[rows]]) + offsets[points]
        return np.asarray(heights + observed.residuals)


def _places(column: Value, values: Value, span: Span) -> Array:
    """For each row of the span, the place of its value among `values`, which ascend if the column is numbers."""
    if isinstance(column, Numbers) and isinstance(values, Numbers):
        midpoints = (values.floats[1:] + values.floats[:-1]) / 2  # A value in single precision is only near its level.
        return np.asarray(midpoints.searchsorted(span.of(column.values)))
    rows, levels = as_factor(column), as_factor(values)
    return np.asarray(recoding(rows.keys, [levels.keys[code] for code in levels.codes])[span.of(rows.codes)])


def _observed(lines: MeansRequest, x: str) -> Observed:
    """`lines` asks for a mean for each line."""
    fit = lines.grid.fit
    by_values = {name: given_column(lines, name) for name in lines.values}

    def line_of(part: FittedBlock) -> Array:
        if lines.targets:
            return lines.grid.levels[lines.targets[0]].searchsorted(part.rows.codes(lines.targets, part.span))
        for name, values in by_values.items():
            rows = part.rows.frame.value(Name.of(name))
            return _places(rows, values, part.span)
        return np.zeros(len(part), np.intp)

    def of_block(part: FittedBlock) -> list[Array]:
        frame = part.rows.frame
        column = frame.value(Name.of(x))
        assert frame.response is not None and isinstance(column, Numbers)
        weights = np.ones(len(part)) if part.weights is None else part.weights
        response = part.span.of(frame.response.columns[fit.response])
        return [part.span.of(column.values), response, part.residuals, line_of(part), weights]

    found = each_row(fit, of_block, 5)[1]
    across, response, residuals, line = found[:4, found[4] > 0]
    return Observed(across, response, residuals, line.astype(np.intp))
