"""A variance for each cell of the factors, with Welch's degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._inference.covariances.cluster_sums import cluster_sums
from linfit._inference.covariances.freedom import Freedom
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.covariances.ways import groups_of
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.covariance import Reference
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened, stacked

# The most cells × coefficients. A joint test factors a matrix of that size.
_MOST_VALUES = 1 << 24
# Functions meet the cells about this many values at a time.
_SLAB = 1 << 20


@dataclass(frozen=True, eq=False)
class ByCell(Freedom):
    cells: Whitened  # A function's product with a row is the root of what that cell adds to its variance.
    cell_df: Array

    @property
    def words(self) -> str:
        return "Welch's"

    def df(self, functions: Whitened) -> Array:
        found, step = np.empty(len(functions)), _SLAB // len(self.cells) + 1
        for some in np.split(np.arange(len(functions)), range(step, len(functions), step)):
            shares = functions.take(some).products(self.cells) ** 2
            found[some] = shares.sum(axis=1) ** 2 / (shares**2 @ (1 / self.cell_df))
        return found

    def reference(self, functions: Whitened) -> Reference:
        """Johansen's (1980), which for one factor is Welch's F. Each cell counts by its leverage in the hypothesis."""
        leverages, q = row_squares(np.linalg.qr(functions.products(self.cells).T)[0]), len(functions)
        spread = float(leverages**2 @ (1 / self.cell_df)) / (q * (q + 2))
        return Reference(1 / (1 + 2 * (q - 1) * spread), 1 / (3 * spread))


def _tally(part: FittedBlock) -> tuple[Array, list[Array]]:
    ones = np.ones(len(part))
    weights = ones if part.weights is None else part.weights
    return ones, [weights, 1.0 * (weights > 0), weights * part.residuals, weights * part.residuals**2]


def welch(fit: Fit, request: Request) -> Sandwich:
    variables = fit.design.variables
    if numeric := [variable.node.label for variable in variables if not variable.levels]:
        raise LinfitError(
            f"Welch's errors are for a model of factors alone, and {numeric[0]!r} is numbers. If those stand for "
            f"groups, write factor({numeric[0]}). Otherwise use 'HC3'."
        )
    if not (nodes := (*(variable.node for variable in variables), *fit.design.formula.grouped_by)):
        raise LinfitError("Welch's errors need a factor. With one group, they are the fit's own.")
    groups = groups_of(fit, nodes)
    if (size := len(groups) * fit.solution.rank) > _MOST_VALUES:
        raise LinfitError(
            f"the cells times the coefficients are {size:,}, past Welch's limit of {_MOST_VALUES:,}. Use 'HC3'."
        )
    sums = cluster_sums(fit, groups, _tally, 4)
    weights, counts, totals, squares = sums.others[:, sums.others[0] > 0]
    if not len(several := np.flatnonzero(counts > 1)):
        raise DataError(
            f"no cell of {groups.label} has more than one row, so none has a variance of its own. Use 'HC3'."
        )
    # A cell's rows of Q are all alike, so one row with the root of its weight stands for them.
    basis = stacked(list(sums.whitened(fit))).scaled(weights**-0.5)
    variances = (squares - totals**2 / weights).clip(0)[several] / (counts[several] - 1)
    cells, single = basis.take(several).scaled(np.sqrt(variances)), basis.take(np.flatnonzero(counts == 1))
    return Sandwich(
        ((1.0, Scores.of([cells])),),
        fit.sigma**2,
        fit.df_residual,
        "Welch",
        f"with a variance for each cell of {groups.label}",
        undefined=Scores.of([single]) if len(single) else None,
        freedom=ByCell(cells, counts[several] - 1),
    )
