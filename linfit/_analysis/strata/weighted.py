"""What the errors of an experiment offer: the covariance of any weighted sums of the rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE, Covariance
from linfit._linalg.whitened import Whitened

# A function draws on a source of error if that has more than this share of its squared weights.
DRAWS = 1e-11


@dataclass(frozen=True, eq=False)
class OfSums(Covariance):
    usual_variance: float
    test_df: float
    whole: Array  # The covariance matrix, with nothing for what is unknown.
    remarks: tuple[str, ...]
    why_unknown: str

    @property
    def label(self) -> str:
        return "error strata"

    def times(self, functions: Whitened) -> Whitened:
        return Whitened(functions.dense @ self.whole)

    def turn(self, functions: Whitened) -> Array:
        """The mixtures of orthonormal functions that are their principal axes: the same however they were coded."""
        return np.asarray(np.linalg.eigh(np.nan_to_num(self.products(functions)))[1].T)

    def wald(self, basis: Whitened, effects: Array) -> float:
        """Axis by axis, so that each has the variance that its own t test would."""
        turn = self.turn(basis)
        variances = self.variances(basis.mixed(turn))
        known = (variances > NO_VARIANCE * self.usual_variance).all()
        return float(np.sum((turn @ effects) ** 2 / variances)) if known else np.nan

    @abstractmethod
    def total_df(self, functions: Whitened) -> float:
        """The degrees of freedom of the sum of the functions' variances."""

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        return (*self.remarks, self.why_unknown) if unknown and self.why_unknown else self.remarks


class Errors(Protocol):
    def covariance(self, weights: Array) -> OfSums:
        """Of the sums weights · y."""
