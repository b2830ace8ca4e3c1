"""Responses drawn from the fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._errors import LinfitError, check_count
from linfit._fit import Fit
from linfit._inference.estimates import require_classical
from linfit._inference.residuals import fitted_values
from linfit._linalg.arrays import quiet


@quiet
def simulate(fit: Fit, n: int = 1, seed: Any = None) -> pd.DataFrame:
    """Draw responses from the fitted model: normal, with variance σ² / weight. A row of weight zero is NaN.

    Parameters
    ----------
    n : int
        How many responses, which become the columns `sim_1`, `sim_2`, ...
    seed : int or numpy Generator, optional

    Examples
    --------
    >>> lf.lm("y ~ x", df).simulate(3, seed=1).shape
    (10, 3)
    """
    require_classical(fit, "simulate")
    check_count("n", n)
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, and so no estimate of sigma to simulate with")
    try:
        generator = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise LinfitError(f"seed must be a whole number from 0, or a numpy Generator, not {seed!r}") from error
    where, (means,) = fitted_values(fit)
    draws = generator.standard_normal((n, len(means)))
    draws *= (
        fit.sigma if where.weights is None else fit.sigma / np.sqrt(np.where(where.weights > 0, where.weights, np.nan))
    )
    draws += means
    return where.frame(draws, [f"sim_{i + 1}" for i in range(n)])
