"""The covariance of a solution's effects. Inference asks it for variances, and never which kind it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._linalg.arrays import Array, divide
from linfit._linalg.whitened import Whitened

# A variance under this share of the usual one is zero but for rounding: too few clusters or rows inform it.
NO_VARIANCE = 1e-12
# Conjugate gradients end at this share of the values. A statistic's error is the square of that.
_CONVERGED = 1e-9
_MOST_ITERATIONS = 1000
# Degrees of freedom under this are zero but for rounding.
_NO_DF = 1e-6


class Reference(NamedTuple):
    """Wald's statistic for q functions, times `scale` / q, is F on q and `df` degrees of freedom."""

    scale: Any
    df: Any

    @classmethod
    def hotelling(cls, q: int, eta: Any) -> Reference:
        """For a covariance that varies as one with `eta` degrees of freedom does. NaN if that leaves the test none."""
        df = np.where(eta - q + 1 > _NO_DF, eta - q + 1, np.nan)[()]
        return cls(df / eta, df)


class Covariance(ABC):
    usual_variance: float  # RSS / (n - k), by which a variance is judged to be zero.
    test_df: float  # The degrees of freedom of a test, unless `df` knows better.

    @property
    def label(self) -> str:
        """What a table calls such errors."""
        return "classical"

    @abstractmethod
    def variances(self, functions: Whitened) -> Array:
        """NaN where the data cannot estimate one."""

    @abstractmethod
    def times(self, functions: Whitened) -> Whitened:
        """Each function, as a row, times the covariance of the effects."""

    def products(self, functions: Whitened) -> Array:
        return functions.products(self.times(functions))

    def matrix(self, functions: Whitened) -> Array:
        """The functions' covariance matrix, with NaN in the rows and columns of unknown variances."""
        matrix, unknown = self.products(functions), np.isnan(self.variances(functions))
        matrix[unknown] = matrix[:, unknown] = np.nan
        return np.asarray((matrix + matrix.T) / 2)

    def df(self, functions: Whitened) -> Any:
        """The degrees of freedom of each function's t test: one number, or one for each."""
        return self.test_df

    def reference(self, functions: Whitened) -> Reference:
        """For the joint test of independent functions."""
        return Reference(1.0, np.ravel(self.df(functions))[0] if len(functions) == 1 else self.test_df)

    def can_test(self, count: int) -> bool:
        """Whether `count` independent functions can have a covariance of full rank."""
        return True

    def without_rows(self) -> Covariance:
        """Without any values by row, such as clusters, that it holds for a refit."""
        return self

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        """What a table must say of this covariance. `unknown` says that it left some result NaN."""
        return ()

    def notes_on(self, functions: Whitened, failed_test: bool = False) -> tuple[str, ...]:
        """`notes`, for a table of these functions. `failed_test` says that it also has a joint test that is NaN."""
        return self.notes(failed_test or bool(np.isnan(self.variances(functions)).any()))

    def wald(self, basis: Whitened, effects: Array) -> float:
        """e'V⁻¹e, for orthonormal functions with the values e and the covariance V. NaN if V is singular."""
        if not self.can_test(len(basis)) or not np.isfinite(self.variances(basis)).all():
            return np.nan
        matrix = self.products(basis)
        if not (np.linalg.eigvalsh(matrix) > NO_VARIANCE * self.usual_variance).all():
            return np.nan
        return float(effects @ np.linalg.solve(matrix, effects))

    def wide_wald(self, functions: Whitened, values: Array) -> float:
        """The same for independent functions that are too many for their covariance matrix, by conjugate gradients."""
        count = len(functions)
        if not self.can_test(count) or not ((variances := self.variances(functions)) > 0).all():
            return np.nan

        def times(weights: Array) -> Array:
            return functions.products(self.times(functions.mixed(weights[None])))[:, 0]

        matrix = scipy.sparse.linalg.LinearOperator((count, count), times, dtype=float)
        # The matrix is a diagonal, from each function's own level, plus a part of low rank that costs a step a rank.
        own = self.variances(functions.unshared())
        jacobi = scipy.sparse.diags_array(1 / np.where(own > 0, own, variances))
        weights, failed = scipy.sparse.linalg.cg(matrix, values, rtol=_CONVERGED, maxiter=_MOST_ITERATIONS, M=jacobi)
        if failed or np.isnan(self.variances(functions.mixed(weights[None]))).any():
            return np.nan
        return float(2 * weights @ values - weights @ times(weights))  # Its error is the square of the weights'.


@dataclass(frozen=True)
class Classical(Covariance):
    """Independent errors of one variance: σ² times the identity."""

    usual_variance: float
    test_df: float

    def variances(self, functions: Whitened) -> Array:
        return self.usual_variance * functions.squares

    def times(self, functions: Whitened) -> Whitened:
        return functions.like(self.usual_variance * functions.written_out())

    def products(self, functions: Whitened) -> Array:
        return self.usual_variance * functions.products(functions)

    def wald(self, basis: Whitened, effects: Array) -> float:
        return float(divide(effects @ effects, self.usual_variance))
