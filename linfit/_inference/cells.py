"""The weight in the cells of some factors, from what the fit kept if that will do."""

from linfit._design.grid_totals import cell_weights, margin
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._linalg.arrays import Array


def cell_table(fit: Fit, factors: Term) -> Array:
    """The total weight in each cell, with an axis for each factor. `factors` must be ascending."""
    grid_totals = fit.rows.grid_totals
    if grid_totals is not None and grid_totals.cells is not None:
        return margin(grid_totals.cells, fit.design, factors)
    totals = fit.rows.reduce(lambda rows: cell_weights(rows, factors))
    return totals.reshape([len(fit.design.variables[v].levels) for v in factors], order="F")
