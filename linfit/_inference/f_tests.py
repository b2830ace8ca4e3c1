"""F tests: of linear functions, and of some of the model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linfit._fit import Fit
from linfit._inference.estimates import Estimates, estimable_part, f_tail, is_classical
from linfit._inference.submodels import Gain, Submodels
from linfit._linalg.arrays import WIDE, Array, quiet, solve_triangle, unit_rows
from linfit._linalg.covariance import Classical
from linfit._linalg.whitened import Whitened


class FTest(NamedTuple):
    """One test or, with arrays, many: of several terms, or in the members of a stack."""

    df: Any
    f: Any
    denominator_df: Any
    sum_of_squares: Any  # NaN unless the covariance is the classical one.

    @classmethod
    @quiet
    def of_squares(cls, df: Any, squares: Any, rss: Any, df_residual: Any) -> FTest:
        """The classical test. With no degrees of freedom, there is none."""
        squares = np.where(df, squares, np.nan)[()]
        return cls(df, squares / df / np.divide(rss, df_residual), df_residual, squares)

    @classmethod
    def joined(cls, tests: Sequence[FTest]) -> FTest:
        """With a first axis for the test."""
        df, *others = np.moveaxis(np.array(tests, float), 1, 0) if tests else np.empty((4, 0))
        return cls(df.astype(int), *others)

    @property
    def p_value(self) -> Any:
        return f_tail(self.f, self.df, self.denominator_df)


def f_test_of(fit: Fit, df: int, sum_of_squares: float) -> FTest:
    return FTest.of_squares(df, sum_of_squares, fit.rss, fit.df_residual)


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
