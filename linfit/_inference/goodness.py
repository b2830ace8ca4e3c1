"""How well the model fits, in single numbers."""

import math

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import Hypothesis, f_statistic
from linfit._linalg.arrays import Array, divide

PERFECT = "The fit is essentially perfect: its residuals are rounding error, and so its tests are unreliable."


def model_df(fit: Fit) -> int:
    return fit.rank - fit.design.formula.intercept


def _first_and_fitted(fit: Fit) -> Array:
    """The first working column and the fitted values less the shift, in an orthonormal basis."""
    return fit.solution.factors.projected([0, fit.solution.width + fit.response]).T


def model_squares(fit: Fit) -> float:
    """About the mean or, as in R, about zero if there is no intercept."""
    if not model_df(fit):
        return 0.0
    first, fitted = _first_and_fitted(fit)
    explained = fitted + first * (-(first @ fitted) / (first @ first) if fit.design.formula.intercept else fit.shift)
    return float(explained @ explained)


def overall_f(fit: Fit) -> float:
    df, skipped = model_df(fit), fit.design.formula.intercept
    if fit.sandwich is None:
        return float(divide(model_squares(fit), df * fit.sigma**2))
    return f_statistic(fit, Hypothesis(np.eye(fit.rank)[:, skipped:], fit.working_effects[skipped:]))


def r_squared(fit: Fit) -> float:
    """The share of variation explained: about the mean, or about zero with no intercept. NaN if there is none."""
    return float(divide(model_squares(fit), model_squares(fit) + fit.rss))


def adj_r_squared(fit: Fit) -> float:
    """R² adjusted for the degrees of freedom."""
    total = fit.nobs - fit.design.formula.intercept
    return 1 - float(divide(fit.sigma**2 * total, model_squares(fit) + fit.rss))


def sigma_mle(fit: Fit) -> float:
    """The maximum-likelihood estimate of σ, √(RSS / n)."""
    return math.sqrt(fit.rss / fit.nobs)


def loglik(fit: Fit) -> float:
    """The normal log-likelihood at its maximum."""
    log_variance = math.log(fit.rss / fit.nobs) if fit.rss else -math.inf
    return (fit.survey.log_weights - fit.nobs * (math.log(2 * math.pi) + 1 + log_variance)) / 2


def aic(fit: Fit) -> float:
    """Akaike's criterion, with σ counted as a parameter."""
    return -2 * loglik(fit) + 2 * (fit.rank + 1)


def bic(fit: Fit) -> float:
    """Schwarz's criterion, with σ counted as a parameter."""
    return -2 * loglik(fit) + math.log(fit.nobs) * (fit.rank + 1)


def is_perfect(fit: Fit) -> bool:
    """Whether the residuals are no more than rounding error."""
    fitted = _first_and_fitted(fit)[1]
    return bool(fit.df_residual) and fit.rss <= 1e-28 * float(fitted @ fitted)
