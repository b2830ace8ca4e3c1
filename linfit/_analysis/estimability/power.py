"""The power of an F test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from linfit._analysis.estimability.hypothesis import state_hypothesis
from linfit._errors import LinfitError, check_between, check_count
from linfit._fit import Fit
from linfit._inference.distributions import noncentral_f
from linfit._inference.estimates import require_classical
from linfit._inference.f_tests import Hypothesis
from linfit._inference.linear import read_linear
from linfit._linalg.arrays import Array, quiet


@dataclass(frozen=True)
class Power:
    """The power of an F test: `power`, the non-centrality `ncp`, the degrees of freedom `df`, `alpha` and `nobs`.

    Examples
    --------
    >>> lf.lm("y ~ x", df).power("x", beta=[0, 0.5], sigma=2).df
    (1, 8)
    >>> lf.lm("y ~ x", df).power("x", beta=[0, 0.5], sigma=2)
    Power(power=0.5..., ncp=5.15625, df=(1, 8), alpha=0.05, nobs=10)
    """

    power: float
    ncp: float
    df: tuple[int, int]
    alpha: float
    nobs: int

    def __repr__(self) -> str:
        return (
            f"Power(power={self.power:.7g}, ncp={self.ncp:.7g}, df={self.df}, alpha={self.alpha:g}, nobs={self.nobs})"
        )


@quiet
def power(
    fit: Fit,
    L: Any = None,
    *,
    beta: Any,
    sigma: float,
    term: str | None = None,
    rhs: Any = 0,
    alpha: float = 0.05,
    replicates: int = 1,
) -> Power:
    """The chance that the F test of Lβ = rhs rejects, in this fit's design. The response plays no part.

    The non-centrality is (Lβ − rhs)'(LGL')⁻(Lβ − rhs) / σ², as in R and scipy. Some textbooks halve it.

    Parameters
    ----------
    L, term, rhs
        As for `linear_hypothesis`.
    beta : vector, dict or Series
        The true coefficients. Those that a dict leaves out, and aliased ones given as NaN, are zero.
    sigma : float
        The true standard deviation of the errors.
    alpha : float
        The level of the test.
    replicates : int
        How many times the whole design is repeated.

    Examples
    --------
    >>> fit = lf.lm("y ~ 0 + g", df)
    >>> round(fit.power("g", beta=[10, 12, 11], sigma=2, replicates=5).power, 3)
    0.658
    """
    require_classical(fit, "power")
    check_between("sigma", sigma, 0, np.inf)
    check_between("alpha", alpha)
    check_count("replicates", replicates)
    stated = state_hypothesis(fit, L, rhs, term)
    functions = stated.estimates.whitened
    effects = fit.solution.coordinates(fit.translation.matrix @ _true_coefficients(fit, beta)[:, None])
    hypothesis = Hypothesis(fit, functions, functions.products(functions.like(effects.T))[:, 0] - stated.rhs)
    ncp, df = replicates * hypothesis.sum_of_squares / sigma**2, (hypothesis.df, replicates * fit.nobs - fit.rank)
    if not df[1]:
        raise LinfitError("the design has no residual degrees of freedom, so there is no test. Raise replicates.")
    share = scipy.special.betaincinv(df[1] / 2, df[0] / 2, alpha)
    critical = (1 - share) / share * df[1] / df[0]
    return Power(noncentral_f(critical, *df, ncp, upper=True), ncp, df, alpha, replicates * fit.nobs)


def _true_coefficients(fit: Fit, beta: Any) -> Array:
    names = fit.design.names
    if isinstance(beta, pd.Series) and beta.index.equals(fit.design.index):
        beta = beta.to_numpy()
    if isinstance(beta, pd.Series):
        beta = beta.mask(beta.isna() & beta.index.isin(fit.design.index[fit.translation.aliased]), 0)
    elif isinstance(beta, np.ndarray | list | tuple) and np.shape(beta) == (len(names),):
        beta = np.where(pd.isna(np.array(beta)) & np.isin(np.arange(len(names)), fit.translation.aliased), 0, beta)
    matrix = read_linear(beta, names, "beta").matrix
    if len(matrix) != 1:
        raise LinfitError("beta must be one vector")
    return np.asarray(matrix[0])
