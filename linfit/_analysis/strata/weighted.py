"""What the errors of an experiment offer: the covariance of any weighted sums of the rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

from linfit._linalg.arrays import Array
from linfit._linalg.covariance import Covariance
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

    @abstractmethod
    def total_df(self, functions: Whitened) -> float:
        """The degrees of freedom of the sum of the functions' variances."""

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        return (*self.remarks, self.why_unknown) if unknown and self.why_unknown else self.remarks


class Errors(Protocol):
    def covariance(self, weights: Array) -> OfSums:
        """Of the sums weights · y."""
