"""F tests: of linear functions, and of some of the model's columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import Estimates, estimable_part, f_tail, is_classical
from linfit._inference.submodels import Gain, Submodels
from linfit._linalg.arrays import WIDE, Array, divide, solve_triangle, unit_rows
from linfit._linalg.covariance import Classical
from linfit._linalg.whitened import Whitened


class FTest(NamedTuple):
    df: int
    f: float
    denominator_df: float
    sum_of_squares: float  # NaN unless the covariance is the classical one.

    @property
    def p_value(self) -> float:
        return float(f_tail(self.f, self.df, self.denominator_df))


def f_test_of(fit: Fit, df: int, sum_of_squares: float) -> FTest:
    """The classical test."""
    if not df:
        return FTest(0, np.nan, fit.df_residual, np.nan)
    return FTest(df, float(divide(sum_of_squares / df, fit.sigma**2)), fit.df_residual, sum_of_squares)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That independent, estimable functions are zero, where they were found to be `values`."""

    fit: Fit
    functions: Whitened
    values: Array

    @classmethod
    def of(cls, estimates: Estimates, rhs: Any = 0.0) -> Hypothesis:
        return cls(estimates.fit, estimates.whitened, estimates.values - rhs)

    @property
    def df(self) -> int:
        return len(self.values)

    @property
    def _is_wide(self) -> bool:
        """Whether it is mostly about the levels of the eliminated block, and so has no room for a dense basis."""
        return self.df > max(WIDE, 2 * self.functions.dense.shape[1])

    @cached_property
    def orthonormal(self) -> tuple[Array, Array]:
        """The same hypothesis as orthonormal functions (written out, a column each), and their values."""
        if not self.df:
            return self.functions.written_out().T, self.values
        basis, triangle = np.linalg.qr(self.functions.written_out().T)
        return basis, solve_triangle(triangle, self.values, transposed=True)

    @property
    def sum_of_squares(self) -> float:
        if self._is_wide:
            return Classical(1.0, np.nan).wide_wald(self.functions, self.values)
        effects = self.orthonormal[1]
        return float(effects @ effects)

    @property
    def test(self) -> FTest:
        if is_classical(self.fit) or not self.df:
            return f_test_of(self.fit, self.df, self.sum_of_squares)._replace(
                denominator_df=self.fit.covariance.test_df
            )
        covariance, functions = self.fit.covariance, self.functions
        if self._is_wide:
            statistic = covariance.wide_wald(functions, self.values)
        else:
            basis, effects = self.orthonormal
            statistic = covariance.wald(functions := functions.like(basis.T), effects)
        if np.isnan(statistic):
            return FTest(self.df, np.nan, covariance.test_df, np.nan)
        scale, denominator = covariance.reference(functions)
        return FTest(self.df, scale * statistic / self.df, denominator, np.nan)


def beyond(fit: Fit, spanned: Array) -> Estimates:
    """All that is estimable from the working columns that are not `spanned`. It is zero if the others are enough."""
    dropped, centring = ~spanned, fit.design.centring
    dropped[fit.solution.empty] = False
    functions = unit_rows(np.flatnonzero(dropped), len(spanned))
    if centring is not None and abs((unshifted := functions @ centring)[:, spanned]).sum():
        functions = unshifted  # The smaller model cannot absorb the shifts, so its columns are the unshifted ones.
    return estimable_part(fit, functions)


def columns_test(fit: Fit, spanned: Array) -> FTest:
    """That the working columns `spanned` are enough."""
    if is_classical(fit):
        return gain_test(fit, Submodels(fit).gains(spanned, [np.flatnonzero(~spanned)])[0])
    return Hypothesis.of(beyond(fit, spanned)).test


def gain_test(fit: Fit, gain: Gain) -> FTest:
    return f_test_of(fit, gain.df, gain.squares.item())
