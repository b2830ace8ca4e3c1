"""The record of many fits of one design. Every array has a last axis for the member."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn, Protocol, Self

import numpy as np
import pandas as pd

from linfit._design.design import Design
from linfit._design.groups import Groups
from linfit._errors import DataError, LinfitError, NoSuchKey, nearest
from linfit._fit import Fit
from linfit._inference.covariances.robust import with_sandwich
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._inference.goodness import PERFECT, Measures
from linfit._linalg.arrays import Array
from linfit._linalg.stack import Solutions
from linfit._stacks.middles import Middles

# Of the notes that only some members have, this many are shown.
_MOST_NOTES = 4


class Member(NamedTuple):
    """What makes one member's classical fit."""

    own: Callable[[], Fit]  # With the levels that its rows have.
    shared: Callable[[], Fit]  # With those of the whole stack.
    rows: Array | None = None  # Its positions in the data, if it has only some of the rows in memory.


class MemberRows(NamedTuple):
    """The rows of all members, one member after another. Responses that share their rows count as one."""

    members: Array
    rows: Array  # Their positions among the kept rows.
    residuals: Array  # One row, or one for each of those responses.


class Saved(Protocol):
    def member(self, stack: Stack, place: int) -> Member: ...


@dataclass(frozen=True, eq=False)
class Keyed:
    """What a table needs to know of a stack."""

    keys: "pd.Index[Any]"
    noun: str = field(kw_only=True)  # What a member is.

    def __len__(self) -> int:
        return len(self.keys)

    def label(self, place: int) -> str:
        return f"the {self.noun} {self.keys[[place]].tolist()[0]!r}"

    def member_notes(self, counts: Mapping[str, int]) -> list[str]:
        """Notes that only some members have, from how many have each."""
        common = Counter(counts).most_common(_MOST_NOTES)
        notes = [f"In {count:,} of the {self.noun}s: {note}" for note, count in common]
        return notes + [f"Some {self.noun}s have further notes, in their own tables."] * (len(counts) > _MOST_NOTES)

    def failure_notes(self, failures: Mapping[int, str], what: str) -> list[str]:
        if not failures:
            return []
        first, count = min(failures), len(failures)
        many = f"{count:,} of the {len(self):,} {self.noun}s {'has' if count == 1 else 'have'}"
        return [f"{many} no {what}. For {self.label(first)}: {failures[first].partition('\n')[0]}"]


@dataclass(frozen=True, eq=False)
class Stack(Keyed, ABC):
    """What is linear in the coefficients is computed from the arrays, but for the members that stand `alone`."""

    # The shared design, on all the rows. Its solution says what each coefficient means, but its numbers are nobody's.
    template: Fit
    measures: Measures
    solutions: Solutions | None  # None if all members stand alone.
    deficient: Array  # Whether each has a lower rank than the template.
    alone: Mapping[int, Fit] = field(default_factory=dict)  # On the shared design, and with their covariances.
    failures: Mapping[int, str] = field(default_factory=dict)  # Why some members have no errors or tests.
    request: Request | None = None  # For a robust covariance.
    middles: Middles | None = None  # That covariance, for the members that are not alone.
    saved: Saved | None = None  # Without rows, what gives the members.

    @property
    def design(self) -> Design:
        return self.template.design

    @property
    def shares_rows(self) -> bool:
        """Whether all members have the template's rows, and so its triangle."""
        return False

    @property
    def nobs(self) -> Array:
        return np.broadcast_to(self.measures.nobs, len(self))

    @property
    def df_residual(self) -> Array:
        return np.broadcast_to(self.measures.df_residual, len(self))

    @property
    def test_df(self) -> Array:
        """The degrees of freedom of each member's tests, unless a test has its own."""
        df = np.array(self.df_residual if self.middles is None else self.middles.test_df, float)
        df[list(self.alone)] = [fit.covariance.test_df for fit in self.alone.values()]
        df[list(self.failures)] = np.nan
        return df

    @property
    def _not_robust(self) -> Mapping[int, str]:
        return {} if self.request is None else self.failures

    @property
    def unfailing(self) -> Self:
        """For results that need no covariance: classical, if some member has no robust one."""
        return replace(self, request=None, middles=None, alone={}, failures={}) if self._not_robust else self

    @property
    def answering(self) -> Array:
        """The places of the members that have a fit of their own."""
        return np.setdiff1d(np.flatnonzero(self.nobs), list(self.failures), assume_unique=True)

    @property
    def irregular(self) -> list[int]:
        """The members in which a hypothesis of the template's may be another, or that the arrays do not serve."""
        return sorted({*self.alone, *np.flatnonzero(self.deficient & (self.nobs > 0)).tolist()})

    @property
    def notes(self) -> tuple[str, ...]:
        """What a table of tests must say."""
        perfect = int(np.count_nonzero(self.measures.are_perfect))
        return (*self._covariance_notes, *self.member_notes({PERFECT: perfect} if perfect else {}))

    @property
    def _covariance_notes(self) -> tuple[str, ...]:
        if self.request is None:
            return tuple(self.failure_notes(self.failures, "fit"))
        kinds = Counter(
            fit.own_covariance.kind for fit in self.alone.values() if isinstance(fit.own_covariance, Sandwich)
        )
        if self.middles is not None:
            kinds[self.middles.kind] += len(self) - len(self.alone) - len(self.failures)
        used = [f"{kind} ({count:,})" if len(+kinds) > 1 else kind for kind, count in (+kinds).most_common()]
        ways = " and ".join(Groups.label_of(way) for way in self.request.clusters)
        note = f"Standard errors and tests use each {self.noun}'s robust {' or '.join(used)} covariance"
        return (f"{note}{ways and ', clustered by '}{ways}.", *self.failure_notes(self.failures, "standard errors"))

    @property
    @abstractmethod
    def shown(self) -> Array:
        """Which coefficients a member has, if it has the template's rank."""

    @abstractmethod
    def design_of(self, place: int) -> Design:
        """The shared design, as that of one member."""

    @abstractmethod
    def recipes(self, places: list[int]) -> Iterator[Member]: ...

    @abstractmethod
    def member_rows(self) -> MemberRows:
        """For rows in memory, and solutions."""

    def members(self, places: Iterable[int], *, shared: bool = False) -> Iterator[Fit | LinfitError]:
        """Each member's own fit, or its fit on the `shared` design; or why it has none."""
        places = list(map(int, places))
        # A member of full rank has every level, so its two fits are the same.
        known = {place for place in places if place in self.alone and (shared or not self.deficient[place])}
        failed = self._not_robust
        others = [place for place in places if place not in known and place not in failed]
        recipes = self.recipes(others) if self.saved is None else map(partial(self.saved.member, self), others)
        for place in places:
            if place in failed:
                yield DataError(f"{self.label(place)} has no robust covariance: {failed[place]}")
            elif place in known:
                yield self.alone[place]
            else:
                yield attempt(partial(self._made, next(recipes), shared))

    def on_shared_design(self, places: Array) -> tuple[dict[int, Fit], dict[int, LinfitError]]:
        """By place: those members' fits, and why the others have none."""
        found = dict(zip(places.tolist(), self.members(places, shared=True), strict=True))
        fits = {place: fit for place, fit in found.items() if isinstance(fit, Fit)}
        return fits, {place: error for place, error in found.items() if isinstance(error, LinfitError)}

    def _made(self, member: Member, shared: bool) -> Fit:
        try:
            fit = member.own()
        except LinfitError:  # As when a factor has only one level there.
            fit = member.shared()
        if shared and fit.design.names != self.design.names:
            fit = member.shared()
        if self.request is None or self.saved is not None:
            return fit
        return with_sandwich(fit, self.request if member.rows is None else self.request.on_rows(member.rows))

    def fit(self, place: int, *, shared: bool = False) -> Fit:
        if isinstance(found := next(self.members([place], shared=shared)), LinfitError):
            raise found
        return found

    @property
    def robust_member(self) -> Fit:
        """Any that has its covariance, for a refusal in a single fit's words."""
        return self.fit(next(place for place in range(len(self)) if place not in self.failures), shared=True)

    def empty_member(self, place: int) -> Member:
        def refuse() -> NoReturn:
            raise DataError(f"{self.label(place)} has no rows left to fit")

        return Member(refuse, refuse)

    def place_of(self, key: Any) -> int | None:
        place = self.keys.get_loc(key) if pd.api.types.is_hashable(key) and key in self.keys else None
        return int(place) if isinstance(place, int | np.integer) else None

    def checked_place(self, key: Any) -> int:
        if (place := self.place_of(key)) is None:
            raise NoSuchKey(f"there is no {self.noun} {key!r}. {nearest(key, map(str, self.keys))}")
        return place

    def one_by_one(self) -> Self:
        """The same stack, with each member fitted by the one solver: for absorbed factors, or very many columns."""
        alone, errors = self.on_shared_design(np.flatnonzero(self.nobs))
        if not alone:
            raise next(iter(errors.values()))
        explained, rss, log_weights = np.full((3, len(self)), np.nan)
        nobs, rank, deficient = np.zeros(len(self), int), np.zeros(len(self), int), np.ones(len(self), bool)
        for place, fit in alone.items():
            own = Measures.of(fit)
            explained[place], rss[place], log_weights[place] = own.explained[0], own.rss[0], own.log_weights
            nobs[place], rank[place] = own.nobs, own.rank
            deficient[place] = fit.solution.rank < self.template.solution.rank
        measures = Measures(explained, rss, nobs, rank, self.design.spans_constant, log_weights)
        failures = {place: str(error) for place, error in errors.items()}
        return replace(self, measures=measures, solutions=None, deficient=deficient, alone=alone, failures=failures)


def attempt[T](function: Callable[[], T]) -> T | LinfitError:
    """A member that cannot answer does not stop the rest."""
    try:
        return function()
    except LinfitError as error:
        return error.with_traceback(None)
