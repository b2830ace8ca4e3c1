"""A covariance that is estimated from scores: sums of residual × row, over rows, clusters or stretches of time."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from linfit._inference.covariances.satterthwaite import OfCoefficients, Satterthwaite
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE, Covariance
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened
from linfit._variables.spec import RowArgument


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `robust`, so that `update` can ask again."""

    kind: str
    clusters: tuple[tuple[RowArgument, ...], ...] = ()  # For each way of clustering, the variables that it combines.
    lags: int | None = None
    time: RowArgument | None = None


class _Causes(NamedTuple):
    """Why a variance may be unknown. Each is true or false, for every function or for some."""

    absorbed: Any
    on_one: Any
    zero: Any
    negative: Any


_WITH_CLUSTERS = _Causes(
    absorbed="involves the average of the absorbed effects, which has no error where their levels lie within clusters",
    on_one="rests on one cluster, whose variance cannot be estimated",
    zero="has too few clusters to estimate its variance, or depends only on rows whose residuals are all zero",
    negative="has a negative variance from the ways of clustering",
)
_WITH_ROWS = _WITH_CLUSTERS._replace(
    on_one="depends on a row that the model fits exactly (leverage 1), whose variance cannot be estimated",
    zero="depends only on rows whose residuals are all zero, which give no estimate of its variance",
)


@dataclass(frozen=True, eq=False)
class Sandwich(Covariance):
    """The sum of multiple × S'S over its parts. Clusters in two ways have three, of which the last is taken away."""

    parts: tuple[tuple[float, Scores], ...]
    usual_variance: float
    test_df: float
    kind: str
    detail: str = ""  # Such as "clustered by firm".
    clusters: tuple[int, ...] = ()  # How many there are, in each way.
    # Directions that one cluster or row alone informs. Its residuals are zero along them, whatever their variance.
    undefined: Scores | None = None
    satterthwaite: Satterthwaite | None = None
    request: Request | None = None
    # Whether an absorbed level lies within a cluster. Then so does a part of the first effect, which averages them.
    nested: bool = False

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.detail}" if self.detail else self.kind

    def _judged(self, functions: Whitened) -> tuple[Array, _Causes]:
        """The variances as they come out, and for each that cannot stand, its first cause."""
        variances = np.asarray(sum(multiple * scores.squares(functions) for multiple, scores in self.parts))
        share, none = NO_VARIANCE * functions.squares, np.zeros(len(functions), bool)
        absorbed = functions.dense[:, 0] ** 2 > share if self.nested else none
        on_one = none if self.undefined is None else (self.undefined.squares(functions) > share) & ~absorbed
        too_small = ~(variances >= self.usual_variance * share) & ~absorbed & ~on_one
        negative = too_small & (variances < -self.usual_variance * share)
        return variances, _Causes(absorbed, on_one, too_small & ~negative, negative)

    def variances(self, functions: Whitened) -> Array:
        variances, causes = self._judged(functions)
        return np.where(np.any(causes, axis=0), np.nan, variances)

    def times(self, functions: Whitened) -> Whitened:
        return functions.like(sum(multiple * scores.times(functions).written_out() for multiple, scores in self.parts))  # type: ignore[arg-type]

    def products(self, functions: Whitened) -> Array:
        return np.asarray(sum(multiple * scores.products(functions) for multiple, scores in self.parts))

    def df(self, functions: Whitened) -> Any:
        if self.satterthwaite is None:
            return self.test_df
        df, known = np.full(len(functions), np.nan), np.flatnonzero(~np.isnan(self.variances(functions)))
        df[known] = self.satterthwaite.df(adjusted_part(functions.take(known), self.satterthwaite.width))
        return df

    def can_test(self, count: int) -> bool:
        return not self.clusters or count <= self.test_df

    def without_rows(self) -> "Sandwich":
        return replace(self, request=None)

    def pooled(self) -> "Sandwich":
        """The same covariance from sums over the rows and clusters alone, as it must be to leave the process."""
        return replace(
            self,
            parts=tuple((multiple, scores.pooled()) for multiple, scores in self.parts),
            undefined=self.undefined and self.undefined.pooled(),
            satterthwaite=self.satterthwaite and self.satterthwaite.pooled(),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A table's covariance, which has no request, is pickled without anything by row."""
        return vars(self.pooled() if self.request is None else self)

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        possible = _Causes(self.nested, self.undefined is not None, True, len(self.clusters) > 1)
        return self._notes(possible if unknown else None)

    def notes_on(self, functions: Whitened, failed_test: bool = False) -> tuple[str, ...]:
        found = _Causes(*np.any(self._judged(functions)[1], axis=1))
        # A joint test of functions that all have errors fails for a combination of them that has none.
        combined = _Causes(False, False, True, len(self.clusters) > 1)
        return self._notes(found if any(found) else combined if failed_test else None)

    def _notes(self, causes: _Causes | None) -> tuple[str, ...]:
        note = f"Standard errors and tests use the robust {self.kind} covariance{self.detail and ', '}{self.detail}"
        if self.clusters:
            counts = " and ".join(f"{count:,}" for count in self.clusters)
            df = "Satterthwaite's" if self.satterthwaite else f"{self.test_df:,.0f}"
            note += f" ({counts} clusters, {df} degrees of freedom)"
        notes = [f"{note}."]
        if isinstance(self.satterthwaite, OfCoefficients):
            notes.append(
                "Only the coefficients' own degrees of freedom were saved, so any other contrast takes the smallest "
                f"of them, {self.satterthwaite.smallest:.3g}. For its own, fit again with update(data=)."
            )
        if causes is not None:
            reasons = compress(_WITH_CLUSTERS if self.clusters else _WITH_ROWS, causes)
            notes.append(f"A test that is NaN {'; or '.join(reasons)}.")
        return tuple(notes)


def adjusted_part(functions: Whitened, width: int) -> Array:
    """The entries that CR2's adjustment covers. A block that it left out is undefined, so its entries do not count."""
    return functions.written_out() if width > functions.dense.shape[1] else functions.dense
