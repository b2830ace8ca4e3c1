"""The weight in the cells of some factors, from what the fit kept if that will do."""

import numpy as np

from linfit._design.profile import cell_weights, factors_of
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._linalg.arrays import Array


def cell_table(fit: Fit, factors: Term) -> Array:
    """The total weight in each cell, with an axis for each factor. `factors` must be ascending."""
    sizes = {v: len(fit.design.variables[v].levels) for v in factors_of(fit.design)}
    profile = fit.sample.profile
    if profile is None or profile.cells is None:
        totals = fit.sample.reduce(lambda rows: cell_weights(rows, factors))
        return totals.reshape([sizes[v] for v in factors], order="F")
    others = tuple(axis for axis, v in enumerate(sizes) if v not in factors)
    return np.asarray(profile.cells.reshape(list(sizes.values()), order="F").sum(axis=others))
