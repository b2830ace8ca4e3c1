"""The weight in the cells of some factors, from what the fit kept if that will do."""

from linfit._design.profile import cell_weights, margin
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._linalg.arrays import Array


def cell_table(fit: Fit, factors: Term) -> Array:
    """The total weight in each cell, with an axis for each factor. `factors` must be ascending."""
    profile = fit.sample.profile
    if profile is not None and profile.cells is not None:
        return margin(profile.cells, fit.design, factors)
    totals = fit.sample.reduce(lambda rows: cell_weights(rows, factors))
    return totals.reshape([len(fit.design.variables[v].levels) for v in factors], order="F")
