"""An experiment's values by row. They are the last stratum's, and so those of a fit with the units as fixed effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.traces import unit_leverages
from linfit._analysis.strata.trial import Trial
from linfit._errors import LinfitError
from linfit._inference.places import Places
from linfit._inference.residuals import fitted_values, residual_values
from linfit._linalg.arrays import Array, quiet, row_squares


class ByRow(NamedTuple):
    places: Places
    fitted: Array
    residuals: Array


@quiet
def by_row(combined: Combined) -> ByRow:
    if combined.saved:
        raise LinfitError("this needs the fit's rows, which a saved fit does not have. Call lf.aov on the data again.")
    trial = combined.trial
    places, (pooled,) = residual_values(trial.pooled)
    own = pooled
    if trial.errors.terms:
        has_residuals = trial.strata and trial.strata[-1].fit.df_residual
        own = trial.residuals(trial.strata[-1]) if has_residuals else np.zeros(len(pooled))
    return ByRow(places, fitted_values(trial.pooled)[1][0] + (pooled - own), own)


def residuals(combined: Combined) -> "pd.Series[float]":
    rows = by_row(combined)
    return rows.places.series(rows.residuals)


def fitted(combined: Combined) -> "pd.Series[float]":
    rows = by_row(combined)
    return rows.places.series(rows.fitted)


def leverages(trial: Trial) -> Array:
    """Each row's h, where its residual has the variance (1 - h)·σ²: the units' part plus the treatments'."""
    last = trial.strata[-1]
    assert trial.units is not None
    if trial.is_balanced:
        taken: Array | float = 1 - last.fit.nobs / trial.units.size
    else:
        taken = unit_leverages(trial.units, [step.term for step in trial.steps])
    return np.asarray(taken + row_squares(trial.basis(last).T))
