"""What gives each test degrees of freedom of its own, where one number will not do for all."""

from abc import ABC, abstractmethod

from linfit._linalg.arrays import Array
from linfit._linalg.covariance import Reference
from linfit._linalg.whitened import Whitened


class Freedom(ABC):
    @property
    @abstractmethod
    def words(self) -> str:
        """What a note puts before "degrees of freedom"."""

    @property
    def by_function(self) -> bool:
        """Whether t tests have their own too, and not only joint ones."""
        return True

    @abstractmethod
    def df(self, functions: Whitened) -> Array:
        """For the t tests of functions that have a variance."""

    @abstractmethod
    def reference(self, functions: Whitened) -> Reference:
        """For the joint test of several independent functions."""

    def pooled(self) -> Freedom:
        """The same from sums alone, with nothing by row or by cluster."""
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        return ()
