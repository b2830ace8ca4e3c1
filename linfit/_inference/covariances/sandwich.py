"""A covariance that is estimated from scores: sums of residual × row, over rows, clusters or stretches of time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE, Covariance
from linfit._linalg.whitened import Scores, Whitened
from linfit._variables.spec import RowArgument


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `robust`, so that `update` can ask again."""

    kind: str
    clusters: tuple[tuple[RowArgument, ...], ...] = ()  # For each way of clustering, the variables that it combines.
    lags: int | None = None
    time: RowArgument | None = None


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """What each function's own degrees of freedom need, cluster by cluster. See `small_samples`."""

    own: Array  # (clusters, k, k)
    shared: Array  # (clusters, c, k)
    middle: Array  # (c, c)

    def df(self, functions: Array) -> Array:
        """(tr P)² / tr(P²), where P = diag(a'·own·a) + Z·middle·Z', and Z has the row shared·a for each cluster."""
        found = np.empty(len(functions))
        for i, function in enumerate(functions):
            own, z = self.own @ function @ function, self.shared @ function
            diagonal, among = np.einsum("gi,gi->g", z @ self.middle, z), z.T @ z @ self.middle
            found[i] = (own + diagonal).sum() ** 2 / (own @ (own + 2 * diagonal) + (among * among.T).sum())
        return found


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

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.detail}" if self.detail else self.kind

    def variances(self, functions: Whitened) -> Array:
        variances = sum(multiple * scores.squares(functions) for multiple, scores in self.parts)
        unknown = ~(variances >= NO_VARIANCE * self.usual_variance * functions.squares)
        if self.undefined is not None:
            unknown |= self.undefined.squares(functions) > NO_VARIANCE * functions.squares
        return np.where(unknown, np.nan, variances)

    def times(self, functions: Whitened) -> Whitened:
        return functions.like(sum(multiple * scores.times(functions).written_out() for multiple, scores in self.parts))  # type: ignore[arg-type]

    def products(self, functions: Whitened) -> Array:
        return np.asarray(sum(multiple * scores.products(functions) for multiple, scores in self.parts))

    def df(self, functions: Whitened) -> Any:
        if self.satterthwaite is None:
            return self.test_df
        # Any block that was left out of the adjustment is undefined, so its entries do not count.
        count = self.satterthwaite.own.shape[1]
        rows = functions.written_out() if count > functions.dense.shape[1] else functions.dense
        return np.where(np.isnan(self.variances(functions)), np.nan, self.satterthwaite.df(rows))

    def can_test(self, count: int) -> bool:
        return not self.clusters or count <= self.test_df

    def without_rows(self) -> "Sandwich":
        return replace(self, request=None)

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        note = f"Standard errors and tests use the robust {self.kind} covariance{self.detail and ', '}{self.detail}"
        reason = "depends on a row that the model fits exactly (leverage 1), whose variance cannot be estimated"
        if self.clusters:
            counts = " and ".join(f"{count:,}" for count in self.clusters)
            df = "Satterthwaite's" if self.satterthwaite else f"{self.test_df:,.0f}"
            note += f" ({counts} clusters, {df} degrees of freedom)"
            reason = "rests on one cluster, or has too few clusters to estimate its variance"
            reason += ", or the ways of clustering give it a negative one" * (len(self.clusters) > 1)
        return (f"{note}.", f"A test that is NaN {reason}.") if unknown else (f"{note}.",)
