"""How well the model fits, in single numbers."""

import math
from typing import Any, NamedTuple

import numpy as np

from linfit._errors import NoSuchResult
from linfit._fit import Fit
from linfit._inference.estimates import is_classical
from linfit._inference.f_tests import FTest, Hypothesis, f_test_of
from linfit._linalg.arrays import Array, divide, quiet, row_squares, unit_rows
from linfit._linalg.whitened import Whitened

# Residuals are rounding error under this share of the fitted values' squares: 1e-14 of their length. What absorbed
# factors explain counts so many times, since an iteration leaves two digits fewer.
_ROUNDED, _ITERATED = 1e-28, 1e4
PERFECT = "The fit is essentially perfect: its residuals are rounding error, and so its tests are unreliable."


def model_df(fit: Fit) -> int:
    return fit.rank - fit.design.spans_constant


def _constant(fit: Fit) -> Array:
    """The intercept's column, in orthonormal coordinates."""
    column = fit.design.layout.edges[fit.design.intercept_term or 0]
    return fit.solution.coordinates(np.eye(fit.solution.width, 1, -column))


def within_squares(fit: Fit) -> Array:
    """What the terms explain of each response: about the mean or, as in R, about zero if there is no intercept."""
    solution = fit.solution
    if solution.rank == fit.design.spans_constant:
        return np.zeros(len(solution.rss))
    first, fitted = _constant(fit), solution.effects
    if not fit.design.spans_constant:
        return row_squares(fit.unshifted(fitted, first).T)
    return row_squares((fitted - first * (first.T @ fitted) / (first.T @ first)).T)


def explained_squares(fit: Fit) -> Array:
    """The same, with what any absorbed factors explain."""
    absorption = fit.design.absorption
    return within_squares(fit) + (0 if absorption is None else absorption.squares[fit.solution.width :][fit.responses])


def model_squares(fit: Fit) -> float:
    return float(explained_squares(fit)[0])


def overall_test(fit: Fit) -> FTest:
    """That all coefficients but the intercept are zero. A robust test leaves out any absorbed factors."""
    solution, skipped = fit.solution, int(fit.design.spans_constant)
    if is_classical(fit):
        return f_test_of(fit, model_df(fit), model_squares(fit))
    if not fit.covariance.can_test(solution.rank - skipped):
        return FTest(solution.rank - skipped, np.nan, fit.covariance.test_df, np.nan)
    return overall_hypothesis(fit).test


def overall_hypothesis(fit: Fit) -> Hypothesis:
    solution, skipped = fit.solution, int(fit.design.spans_constant)
    if fit.design.spans_constant and not fit.design.formula.intercept:
        others = np.linalg.qr(_constant(fit), "complete")[0][:, 1:].T
        return Hypothesis(fit, Whitened(others), others @ solution.effects[:, 0])
    functions = unit_rows(solution.kept[skipped:], solution.width)
    return Hypothesis(fit, solution.whiten(functions), functions @ fit.working_coef[:, 0])


def within_r_squared(fit: Fit) -> float:
    """The share that the terms explain of the variation that the absorbed factors leave."""
    if fit.design.absorption is None:
        raise NoSuchResult("only a fit with absorbed factors, as in 'y ~ x | unit', has a within R-squared")
    explained = within_squares(fit)[0]
    return float(divide(explained, explained + fit.rss))


class Measures(NamedTuple):
    """The measures of one fit or, with arrays, of many."""

    explained: Any
    rss: Any
    nobs: Any
    rank: Any
    constant: bool  # Whether the variation is about the mean.
    log_weights: Any

    @classmethod
    def of(cls, fit: Fit) -> Measures:
        """With an entry for each response."""
        rss = fit.solution.rss * bool(fit.df_residual)
        return cls(explained_squares(fit), rss, fit.nobs, fit.rank, fit.design.spans_constant, fit.survey.log_weights)

    @property
    def df_residual(self) -> Any:
        return self.nobs - self.rank

    @property
    def variance(self) -> Any:
        return divide(self.rss, self.df_residual)

    @property
    def test(self) -> FTest:
        """The classical test of all terms."""
        df = np.maximum(self.rank - self.constant, 0)
        return FTest.of_squares(df, self.explained, self.rss, self.df_residual)

    @property
    def are_perfect(self) -> Any:
        """As by `is_perfect`, for fits that were solved together and so were not centred each by itself."""
        return (self.nobs > self.rank) & (self.rss <= _ROUNDED * _ITERATED * self.explained)

    @property
    def r_squared(self) -> Any:
        return divide(self.explained, self.explained + self.rss)

    @property
    def adj_r_squared(self) -> Any:
        return 1 - divide(self.variance * (self.nobs - self.constant), self.explained + self.rss)

    @property
    @quiet
    def loglik(self) -> Any:
        return (self.log_weights - self.nobs * (math.log(2 * math.pi) + 1 + np.log(self.rss / self.nobs))) / 2

    def criterion(self, penalty: Any) -> Any:
        return -2 * self.loglik + penalty * (self.rank + 1)


def r_squared(fit: Fit) -> float:
    """The share of variation explained: about the mean, or about zero with no intercept. NaN if there is none."""
    return float(Measures.of(fit).r_squared[0])


def adj_r_squared(fit: Fit) -> float:
    """R² adjusted for the degrees of freedom."""
    return float(Measures.of(fit).adj_r_squared[0])


def sigma_mle(fit: Fit) -> float:
    """The maximum-likelihood estimate of σ, √(RSS / n)."""
    return math.sqrt(fit.rss / fit.nobs)


def loglik(fit: Fit) -> float:
    """The normal log-likelihood at its maximum."""
    return float(Measures.of(fit).loglik[0])


def aic(fit: Fit) -> float:
    """Akaike's criterion, with σ counted as a parameter."""
    return float(Measures.of(fit).criterion(2)[0])


def bic(fit: Fit) -> float:
    """Schwarz's criterion, with σ counted as a parameter."""
    return float(Measures.of(fit).criterion(math.log(fit.nobs))[0])


def is_perfect(fit: Fit) -> bool:
    """Whether the residuals are no more than rounding error."""
    fitted = fit.solution.effects[:, 0]
    absorbed = (
        0
        if fit.design.absorption is None
        else _ITERATED * fit.design.absorption.squares[fit.solution.width + fit.response]
    )
    return bool(fit.df_residual) and bool(fit.rss <= _ROUNDED * (fitted @ fitted + absorbed))
