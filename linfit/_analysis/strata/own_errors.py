"""The errors of repeated measures. Subjects are independent, and nothing is assumed of the covariance Σ of their cells.

A sum with the weights w on each subject's cells has the variance Σ w'Σw, over the subjects.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Trial
from linfit._analysis.strata.weighted import DRAWS, OfSums
from linfit._linalg.arrays import Array, quiet, row_forms
from linfit._linalg.whitened import Whitened

# A contrast of the cells has no residuals if it has fewer degrees of freedom than this share of the subjects.
NO_DF = 1e-9
_OWN = "Each estimate has its own error, from the subjects' values of it."
_UNKNOWN = "An error is NaN where it rests on cells or subjects that leave no residual degrees of freedom."


class Moments(NamedTuple):
    """Quadratic forms in the functions of some sums."""

    variance: Array
    lengths: Array  # The squared length of a function's weights,
    unknown: Array  # and of their part that no residual informs.
    for_df: Array  # What the source's `df` needs.


class OwnErrors(ABC):
    FOR_DF: ClassVar[tuple[str, ...]]  # The attributes that `df` reads.

    def __init__(self, trial: Trial, subjects: Subjects, between_rank: int) -> None:
        self.trial, self.subjects, self.between_df = trial, subjects, len(subjects.owners) - between_rank

    def arranged(self, weights: Array) -> Array:
        """Weights on the measures, as the other methods take them."""
        return weights

    @abstractmethod
    def moments(self, weights: Array) -> Moments: ...

    @abstractmethod
    def df(self, weights: Array, moments: Moments, functions: Array, total: bool) -> Array:
        """Of each function's variance, or of their `total`."""

    def without_rows(self) -> OwnErrors:
        """Enough for `df`, without the data."""
        bare = object.__new__(type(self))
        vars(bare).update({name: getattr(self, name) for name in self.FOR_DF})
        return bare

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
        moments, last = self.moments(weights), self.trial.strata[-1].fit
        added = np.zeros(moments.variance.shape) if inner is None else inner * last.sigma**2
        return OverSubjects(
            usual_variance=self.trial.pooled.sigma**2,
            test_df=self.between_df,
            whole=moments.variance + added,
            remarks=(_OWN,),
            why_unknown=_UNKNOWN,
            source=self,
            weights=weights,
            moments=moments if inner is None else moments._replace(lengths=moments.lengths + inner),
            inner=added,
            inner_df=last.df_residual,
        )


@dataclass(frozen=True, eq=False)
class OverSubjects(OfSums):
    source: OwnErrors
    weights: Array
    moments: Moments
    inner: Array  # What the rows within a measure add to the covariance.
    inner_df: int

    def without_rows(self) -> OverSubjects:
        return replace(self, source=self.source.without_rows())

    def variances(self, functions: Whitened) -> Array:
        rows = functions.dense
        unknown = row_forms(rows, self.moments.unknown) > DRAWS * row_forms(rows, self.moments.lengths)
        return np.where(unknown, np.nan, np.maximum(row_forms(rows, self.whole), 0))

    @quiet
    def _df(self, functions: Whitened, total: bool) -> Array:
        variances, inner = self.variances(functions), row_forms(functions.dense, self.inner)
        if total:
            variances, inner = variances.sum(keepdims=True), inner.sum(keepdims=True)
        df = self.source.df(self.weights, self.moments, functions.dense, total)
        df = np.where(np.isfinite(df) & (df > 0), df, self.test_df)  # There is no variance, and so any will do.
        if self.inner.any():
            df = 1 / ((1 - inner / variances) ** 2 / df + (inner / variances) ** 2 / self.inner_df)
        return np.where(np.isnan(variances), np.nan, np.maximum(df, 1).round(9))  # So that a whole number is one.

    def df(self, functions: Whitened) -> Array:
        return self._df(functions, False)

    def total_df(self, functions: Whitened) -> float:
        return float(self._df(functions, len(functions) > 1)[0])
