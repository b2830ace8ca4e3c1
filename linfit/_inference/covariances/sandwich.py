"""A covariance that is estimated from scores: sums of residual × row, over rows, clusters or stretches of time."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from linfit._formula.tree import Node
from linfit._inference.covariances.freedom import Freedom
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import NO_VARIANCE, Covariance, Reference
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened
from linfit._variables.spec import RowArgument

# The most of a variance that may rest on single clusters, and so be left out. A 5% test then rejects 6.3%.
_MOST_LEFT_OUT = 0.1 + 1e-9


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `robust`, so that `update` can ask again."""

    kind: str | None
    clusters: tuple[tuple[RowArgument, ...], ...] = ()  # For each way of clustering, the variables that it combines.
    lags: int | None = None
    time: RowArgument | None = None
    unit: tuple[RowArgument, ...] = ()

    @property
    def arguments(self) -> list[RowArgument]:
        times = [] if self.time is None else [self.time]
        return [*(given for way in self.clusters for given in way), *times, *self.unit]

    @property
    def expressions(self) -> list[Node]:
        """The arguments that are read from the data, and were not given as values."""
        return [given for given in self.arguments if isinstance(given, Node)]

    def on_rows(self, rows: Array) -> Request:
        """For a fit of only these rows of the data."""

        def taken(way: tuple[RowArgument, ...]) -> tuple[RowArgument, ...]:
            return tuple(given if isinstance(given, Node) else given.take(rows) for given in way)

        time = None if self.time is None else taken((self.time,))[0]
        return replace(self, clusters=tuple(map(taken, self.clusters)), time=time, unit=taken(self.unit))


class _Causes(NamedTuple):
    """Why a variance may be unknown. Each is true or false, for every function or for some."""

    absorbed: Any
    on_one: Any
    zero: Any
    negative: Any
    no_df: Any = False


_WITH_CLUSTERS = _Causes(
    absorbed="involves the average of the absorbed effects, which has no error where their levels lie within clusters",
    on_one="rests on one cluster, whose variance cannot be estimated",
    zero="has too few clusters to estimate its variance, or depends only on rows whose residuals are all zero",
    negative="has a negative variance from the ways of clustering",
    no_df="joins so many functions that it has no degrees of freedom left",
)
_WITH_ROWS = _WITH_CLUSTERS._replace(
    on_one="depends on a row that the model fits exactly (leverage 1), whose variance cannot be estimated",
    zero="depends only on rows whose residuals are all zero, which give no estimate of its variance",
)
_WITH_CELLS = _WITH_ROWS._replace(on_one="depends on a cell of one row, whose variance cannot be estimated")
_WITH_PERIODS = _WITH_ROWS._replace(
    absorbed="involves the average of the absorbed effects, which has no error where their levels lie within periods",
    on_one="rests on one period, whose variance cannot be estimated",
)
# For the kinds whose variances are neither by row nor by cluster: what they are by, and the reasons.
_BY_KIND = {"Welch": ("cell", _WITH_CELLS), "DK": ("period", _WITH_PERIODS)}


@dataclass(frozen=True, eq=False)
class Sandwich(Covariance):
    """The sum of multiple × S'S over its parts. Clusters in two ways have three, of which the last is taken away."""

    parts: tuple[tuple[float, Scores], ...]
    usual_variance: float
    test_df: float
    kind: str
    detail: str = ""  # Such as "clustered by firm".
    clusters: tuple[int, ...] = ()  # How many there are, in each way.
    # Orthonormal directions that one cluster or row alone informs. Its residuals are zero along them, whatever their
    # variance.
    undefined: Scores | None = None
    freedom: Freedom | None = None
    request: Request | None = None
    # The share of the absorbed levels that lie within a cluster, and so of the first effect, which averages them.
    nested: float = 0.0
    periods: tuple[int, ...] = ()  # In a panel: how many have rows, and how many between those have none.

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.detail}" if self.detail else self.kind

    def as_found(self, functions: Whitened) -> Array:
        """The variances, whether or not they can stand."""
        return np.asarray(sum(multiple * scores.squares(functions) for multiple, scores in self.parts))

    def _left_out(self, functions: Whitened) -> tuple[Array, Array]:
        """What rests on single clusters, of each variance for σ = 1: through the absorbed levels, and otherwise."""
        none = np.zeros(len(functions))
        absorbed = self.nested * functions.dense[:, 0] ** 2 if self.nested else none
        return absorbed, none if self.undefined is None else self.undefined.squares(functions)

    def rests_on_one(self, basis: Whitened) -> bool:
        """Whether too much is left out of the variance of any mixture of some orthonormal functions."""
        if self.undefined is None and not self.nested:
            return False
        left_out = self.nested * basis.dense[:, :1] @ basis.dense[:, :1].T
        left_out += 0 if self.undefined is None else self.undefined.products(basis)
        return bool(np.linalg.eigvalsh(left_out)[-1] > _MOST_LEFT_OUT)

    def _judged(self, functions: Whitened) -> tuple[Array, _Causes]:
        """The variances as they come out, and for each that cannot stand, its first cause."""
        variances, (absorbed, others) = self.as_found(functions), self._left_out(functions)
        on_one = absorbed + others > _MOST_LEFT_OUT * functions.squares
        nothing = NO_VARIANCE * self.usual_variance * functions.squares
        too_small = ~(variances >= nothing) & ~on_one
        negative = too_small & (variances < -nothing)
        by_levels = on_one & (absorbed >= others)
        return variances, _Causes(by_levels, on_one & ~by_levels, too_small & ~negative, negative, on_one & False)

    def variances(self, functions: Whitened) -> Array:
        variances, causes = self._judged(functions)
        return np.where(np.any(causes, axis=0), np.nan, variances)

    def times(self, functions: Whitened) -> Whitened:
        return functions.like(sum(multiple * scores.times(functions).written_out() for multiple, scores in self.parts))  # type: ignore[arg-type]

    def products(self, functions: Whitened) -> Array:
        return np.asarray(sum(multiple * scores.products(functions) for multiple, scores in self.parts))

    def df(self, functions: Whitened) -> Any:
        if self.freedom is None or not self.freedom.by_function:
            return self.test_df
        df, known = np.full(len(functions), np.nan), np.flatnonzero(~np.isnan(self.variances(functions)))
        df[known] = self.freedom.df(functions.take(known))
        return df

    def reference(self, functions: Whitened) -> Reference:
        if self.freedom is None or len(functions) == 1:
            return super().reference(functions)
        return self.freedom.reference(functions)

    def wald(self, basis: Whitened, effects: Array) -> float:
        return np.nan if self.rests_on_one(basis) else super().wald(basis, effects)

    def can_test(self, count: int) -> bool:
        return not self.clusters or count <= self.test_df

    def asked_by(self, request: Request | None) -> Sandwich:
        return replace(self, request=request)

    def without_rows(self) -> Sandwich:
        return self.asked_by(None)

    def pooled(self) -> Sandwich:
        """The same covariance from sums over the rows and clusters alone, as it must be to leave the process."""
        return replace(
            self,
            parts=tuple((multiple, scores.pooled()) for multiple, scores in self.parts),
            undefined=self.undefined and self.undefined.pooled(),
            freedom=self.freedom and self.freedom.pooled(),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A table's covariance, which has no request, is pickled without anything by row."""
        return vars(self.pooled() if self.request is None else self)

    def notes(self, unknown: bool = False) -> tuple[str, ...]:
        several = len(self.clusters) > 1
        possible = _Causes(
            absorbed=self.nested,
            on_one=self.undefined is not None,
            zero=True,
            negative=several,
            no_df=several or self.freedom is not None,
        )
        return self._notes(possible if unknown else None)

    def notes_on(self, functions: Whitened, failed_test: bool = False) -> tuple[str, ...]:
        causes = self._judged(functions)[1]
        found = _Causes(*np.any(causes, axis=1))
        # A joint test of functions that all have errors fails for a combination of them that has none.
        notes = self._notes(found) if any(found) else self.notes(failed_test)
        shares = (np.add(*self._left_out(functions)) / functions.squares)[~np.any(causes, axis=0)]
        if (shares > NO_VARIANCE).any():
            largest = f"{100 * np.nanmax(shares):.2g}%"
            return (
                *notes,
                f"Up to {largest} of a variance rests on one {self._wording[0]} or another, and is left out of it.",
            )
        return notes

    @property
    def _wording(self) -> tuple[str, _Causes]:
        return ("cluster", _WITH_CLUSTERS) if self.clusters else _BY_KIND.get(self.kind, ("row", _WITH_ROWS))

    @property
    def _df_words(self) -> str:
        return self.freedom.words if self.freedom and self.freedom.by_function else f"{self.test_df:,.0f}"

    @property
    def _remarks(self) -> list[str]:
        return list(self.freedom.notes) if self.freedom else []

    def _notes(self, causes: _Causes | None) -> tuple[str, ...]:
        note = f"Standard errors and tests use the robust {self.kind} covariance{self.detail and ', '}{self.detail}"
        facts = [" and ".join(f"{count:,}" for count in self.clusters) + " clusters"] if self.clusters else []
        facts += [
            f"{count:,} {what}" for count, what in zip(self.periods, ("periods", "skipped"), strict=False) if count
        ]
        if facts or self.freedom:
            note += f" ({', '.join([*facts, self._df_words])} degrees of freedom)"
        notes = [f"{note}.", *self._remarks]
        if causes is not None:
            notes.append(f"A test that is NaN {'; or '.join(compress(self._wording[1], causes))}.")
        return tuple(notes)
