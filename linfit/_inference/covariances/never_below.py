"""The default for clusters in several ways, after MacKinnon, Nielsen and Webb (2024)."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import Reference
from linfit._linalg.whitened import Whitened


@dataclass(frozen=True, eq=False)
class NeverBelow(Sandwich):
    """Each test takes the largest variance, and the fewest degrees of freedom, of the sum and of its `floors`."""

    floors: tuple[Sandwich, ...] = ()  # The ways of clustering, each on its own.

    def as_found(self, functions: Whitened) -> Array:
        return np.max([super().as_found(functions), *(floor.as_found(functions) for floor in self.floors)], axis=0)

    def matrix(self, functions: Whitened) -> Array:
        matrix = super().matrix(functions)
        np.fill_diagonal(matrix, self.variances(functions))
        return matrix

    def df(self, functions: Whitened) -> Any:
        df = reduce(np.fmin, (floor.df(functions) for floor in self.floors), self.test_df)
        return np.where(np.isnan(self.variances(functions)), np.nan, df) if np.ndim(df) else int(df)

    def wald(self, basis: Whitened, effects: Array) -> float:
        if not self.can_test(len(basis)) or self.rests_on_one(basis):
            return np.nan
        return _smallest([super().wald(basis, effects), *(floor.wald(basis, effects) for floor in self.floors)])

    def wide_wald(self, functions: Whitened, values: Array) -> float:
        if not self.can_test(len(functions)) or np.isnan(self.variances(functions)).any():
            return np.nan
        floors = (floor.wide_wald(functions, values) for floor in self.floors)
        return _smallest([super().wide_wald(functions, values), *floors])

    def reference(self, functions: Whitened) -> Reference:
        if len(functions) == 1:
            return super().reference(functions)
        references = [floor.reference(functions) for floor in self.floors]
        return references[int(np.argmin([own.df for own in references]))]  # The first NaN, if there is one.

    def asked_by(self, request: Request | None) -> Sandwich:
        return replace(self, request=request, floors=tuple(floor.asked_by(request) for floor in self.floors))

    def pooled(self) -> Sandwich:
        pooled = super().pooled()
        assert isinstance(pooled, NeverBelow)
        return replace(pooled, floors=tuple(floor.pooled() for floor in self.floors))

    @property
    def _df_words(self) -> str:
        own = any(floor.freedom and floor.freedom.by_function for floor in self.floors)
        return "each test's own" if own else super()._df_words

    @property
    def _remarks(self) -> list[str]:
        saved = [note for floor in self.floors if floor.freedom for note in floor.freedom.notes]
        return ["Where one way alone has a larger variance, or fewer degrees of freedom, a test takes those.", *saved]


def _smallest(statistics: list[float]) -> float:
    """Of those that are valid. A sum of variances that is not positive definite gives none."""
    return min((own for own in statistics if own >= 0), default=np.nan)
