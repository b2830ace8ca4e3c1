"""The errors of repeated measures. Subjects are independent, and nothing is assumed of the covariance Σ of their cells.

A sum with the weights w on each subject's cells has the variance Σ w'Σw, over the subjects.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Trial
from linfit._analysis.strata.weighted import DRAWS, OfSums
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, quiet, row_forms
from linfit._linalg.covariance import Reference
from linfit._linalg.pooling import cost_of_axes
from linfit._linalg.whitened import Whitened

# A contrast of the cells has no residuals if it has fewer degrees of freedom than this share of the subjects.
NO_DF = 1e-9
# Degrees of freedom are rounded to this many decimals, so that a whole number is one.
_DF_DECIMALS = 9
# The most values in the sums that stand for the subjects in a file, and the most products in finding them.
_MOST_VALUES, _MOST_PRODUCTS = 1 << 23, 1 << 36
_OWN = "Each estimate has its own error, from the subjects' values of it."
_UNKNOWN = "An error is NaN where it rests on cells or subjects that leave no residual degrees of freedom."


class Moments(NamedTuple):
    """Quadratic forms in the functions of some sums."""

    variance: Array
    lengths: Array  # The squared length of a function's weights,
    unknown: Array  # and of their part that no residual informs.
    for_df: Array  # What `OwnFreedom.df` needs.


class OwnFreedom(ABC):
    """What gives functions of some sums their degrees of freedom. It holds no response."""

    @abstractmethod
    def df(self, moments: Moments, functions: Array, total: bool) -> Array:
        """Of each function's variance, or of their `total`."""

    def contrasts(self, functions: Array) -> float:
        """How many contrasts of each subject's cells some uncorrelated functions of equal variance draw on."""
        return len(functions)

    def summed(self) -> OwnFreedom:
        """The same from sums over the subjects alone, as a file needs."""
        return self


def can_be_summed(subjects: int, width: int) -> bool:
    values, products = cost_of_axes(subjects, width)
    return values <= _MOST_VALUES and products <= _MOST_PRODUCTS


class OwnErrors(ABC):
    def __init__(self, trial: Trial, subjects: Subjects, between_rank: int) -> None:
        self.trial, self.subjects, self.between_df = trial, subjects, len(subjects.owners) - between_rank

    def arranged(self, weights: Array) -> Array:
        """Weights on the measures, as the other methods take them."""
        return weights

    @abstractmethod
    def moments(self, weights: Array) -> tuple[Moments, OwnFreedom]: ...

    def covariance(self, weights: Array) -> OverSubjects:
        measures, inner = self.subjects.measures, None
        sums = measures.sums(weights)
        if self.subjects.has_replicates and self.trial.strata[-1].gains:
            # A covariate varies within the measures, and its slope comes from there.
            deviations = weights - (sums / measures.sizes).take(measures.codes, axis=1)
            inner = deviations @ deviations.T
        return self.of_arranged(self.arranged(sums), inner)

    def of_arranged(self, weights: Array, inner: Array | None = None) -> OverSubjects:
        """`inner` has the cross-products of any weights that compare the rows within a measure."""
        (moments, freedom), last = self.moments(weights), self.trial.strata[-1].fit
        added = np.zeros(moments.variance.shape) if inner is None else inner * last.sigma**2
        return OverSubjects(
            usual_variance=self.trial.pooled.sigma**2,
            test_df=self.between_df,
            whole=moments.variance + added,
            remarks=(_OWN,),
            why_unknown=_UNKNOWN,
            freedom=freedom,
            moments=moments if inner is None else moments._replace(lengths=moments.lengths + inner),
            inner=added,
            inner_df=last.df_residual,
        )


@dataclass(frozen=True, eq=False)
class OverSubjects(OfSums):
    freedom: OwnFreedom
    moments: Moments
    inner: Array  # What the rows within a measure add to the covariance.
    inner_df: int

    def variances(self, functions: Whitened) -> Array:
        rows = functions.dense
        unknown = row_forms(rows, self.moments.unknown) > DRAWS * row_forms(rows, self.moments.lengths)
        return np.where(unknown, np.nan, np.maximum(row_forms(rows, self.whole), 0))

    @quiet
    def _df(self, functions: Whitened, total: bool) -> Array:
        variances, inner = self.variances(functions), row_forms(functions.dense, self.inner)
        if total:
            variances, inner = variances.sum(keepdims=True), inner.sum(keepdims=True)
        df = self.freedom.df(self.moments, functions.dense, total)
        df = np.where(np.isfinite(df) & (df > 0), df, self.test_df)  # There is no variance, and so any will do.
        if self.inner.any():
            df = 1 / ((1 - inner / variances) ** 2 / df + (inner / variances) ** 2 / self.inner_df)
        return np.where(np.isnan(variances), np.nan, np.maximum(df, 1).round(_DF_DECIMALS))

    def df(self, functions: Whitened) -> Array:
        return self._df(functions, False)

    def total_df(self, functions: Whitened) -> float:
        return float(self._df(functions, len(functions) > 1)[0])

    def wald(self, basis: Whitened, effects: Array) -> float:
        statistic, known = super().wald(basis, effects), np.isfinite(self.variances(basis)).all()
        if known and len(basis) > 1 and (np.isnan(statistic) or not self.reference(basis).df > 0):
            raise LinfitError(
                f"a joint test of these {len(basis)} functions needs their covariance, but the subjects are too few "
                "for it, or their contrasts depend on each other. Test fewer at once, or use anova()."
            )
        return statistic if known else np.nan

    def reference(self, functions: Whitened) -> Reference:
        """Pillai's F for the Hotelling-Lawley trace, of m contrasts within subjects by q / m between them.

        On complete data it is exact if either count is 1: the F test of the subjects' scores, or Hotelling's T².
        """
        axes = functions.mixed(self.turn(functions))
        q, df = len(axes), 1 / np.mean(1 / self.df(axes))
        unit = axes.dense / np.sqrt(self.variances(axes))[:, None]
        within = 1.0 if q == 1 else float(np.clip(self.freedom.contrasts(unit), 1, q))
        fewer = min(within, q / within)
        denominator = round(float(fewer * (df - within - 1) + 2), _DF_DECIMALS)
        return Reference(float(denominator / (fewer * df)), denominator)
