"""How well the model fits, in single numbers."""

import math

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import is_classical
from linfit._inference.f_tests import FTest, Hypothesis, f_test_of
from linfit._linalg.arrays import Array, divide, row_squares, unit_rows

PERFECT = "The fit is essentially perfect: its residuals are rounding error, and so its tests are unreliable."


def model_df(fit: Fit) -> int:
    return fit.rank - fit.design.formula.intercept


def explained_squares(fit: Fit) -> Array:
    """For each response: about the mean or, as in R, about zero if there is no intercept."""
    solution = fit.solution
    if not model_df(fit):
        return np.zeros(len(solution.rss))
    first, fitted = solution.coordinates(np.eye(solution.width, 1)), solution.effects
    if not fit.design.formula.intercept:
        return row_squares(fit.unshifted(fitted, first).T)
    return row_squares((fitted - first * (first.T @ fitted) / (first.T @ first)).T)


def model_squares(fit: Fit) -> float:
    return float(explained_squares(fit)[0])


def overall_test(fit: Fit) -> FTest:
    """That all coefficients but the intercept are zero."""
    if is_classical(fit):
        return f_test_of(fit, model_df(fit), model_squares(fit))
    if not fit.covariance.can_test(model_df(fit)):
        return FTest(model_df(fit), np.nan, fit.covariance.test_df, np.nan)
    functions = unit_rows(fit.solution.kept[int(fit.design.formula.intercept) :], fit.solution.width)
    return Hypothesis(fit, fit.solution.whiten(functions), functions @ fit.working_coef[:, 0]).test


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
    fitted = fit.solution.effects[:, 0]
    return bool(fit.df_residual) and fit.rss <= 1e-28 * float(fitted @ fitted)
