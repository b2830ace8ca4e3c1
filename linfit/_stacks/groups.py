"""One design, fitted to each group of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.columns import read_series
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.groups import Groups
from linfit._errors import DataError, LinfitError, warn
from linfit._fitting.fit import fit_model
from linfit._fitting.members import fit_on_design, member_sources, membership
from linfit._formula.tree import Node
from linfit._inference.places import Places
from linfit._inference.row_values import FittedBlock, joined
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.stack import Solutions, by_group
from linfit._stacks.stack import Member, MemberRows, Stack
from linfit._variables.by_group import failed_groups


@dataclass(frozen=True, eq=False)
class GroupBlock(FittedBlock):
    """Some rows, written out, each beside its own group's solution."""

    solutions: Solutions
    members: Array

    @cached_property
    def _shifted_means(self) -> Array:
        coef = self.solutions.coef.take(self.members, axis=1)
        return np.asarray(np.einsum("in,in->n", self.block.dense[: len(coef)], coef))

    @property
    def all_means(self) -> Array:
        means, offset = self._shifted_means[None] + self.fit.design.response_shift[0], self.rows.frame.offset
        return means if offset is None else np.add(means, self.span.of(offset))

    @cached_property
    def all_residuals(self) -> Array:
        return np.subtract(self.block.dense[-1:], self._shifted_means)

    @property
    def mean_variances(self) -> Array:
        """For σ = 1."""
        return self.solutions.examine(self.block.dense[: len(self.solutions.coef)].T, self.members)[0]

    def not_estimable_among(self, doubted: Array) -> Array:
        functions = self.block.dense[: len(self.solutions.coef), doubted].T
        return np.asarray(doubted[~self.solutions.examine(functions, self.members[doubted])[1]])


@dataclass(frozen=True, eq=False)
class GroupStack(Stack):
    """The groups are in sorted order. The template's solution has full rank, and no numbers of the data's."""

    noun: str = field(default="group", kw_only=True)
    groups: Groups = field(kw_only=True)
    present: Array = field(kw_only=True)  # Each member's number in `groups`.

    @property
    def by(self) -> tuple[Node, ...]:
        return self.design.spec.required

    @property
    def shown(self) -> Array:
        return self.template.translation.estimable

    @cached_property
    def failed(self) -> Array:
        """Whether a transform could not be learned in each group."""
        return np.asarray(failed_groups(self.design.learned, len(self.groups))[self.present])

    def place_of(self, key: Any) -> int | None:
        """A key is as the tables show it, or as the data has it: a Period is shown as its first day."""
        if (place := super().place_of(key)) is not None or not pd.api.types.is_hashable(key):
            return place
        values = key if self.keys.nlevels > 1 else (key,)
        if isinstance(values, tuple) and len(values) == len(self.by):
            with suppress(LinfitError):
                code = self.groups.grouping.codes([read_series(pd.Series([value]), "the key") for value in values])
                return next(iter(np.flatnonzero(self.present == code).tolist()), None)
        return None

    def places(self, rows: CodedRows) -> Array:
        """The place of each row's group, or -1, for every row of the frame."""
        places = np.full(len(self.groups) + 2, -1)
        places[self.present] = np.arange(len(self.present))
        return np.asarray(places.take(self.groups.codes(rows.frame)))

    def design_of(self, place: int) -> Design:
        group = membership(self.by, self.groups.grouping, self.present[place], self.design.learned)
        return replace(self.design, spec=replace(self.design.spec, required=(), group=group))

    def recipes(self, places: list[int]) -> Iterator[Member]:
        sources = member_sources(self.template.rows, self.groups, self.present[places])
        for place, (spec, source, rows) in zip(places, sources, strict=True):
            own = partial(fit_model, spec, source, self.template.tol, singular_ok=True, warnings=False)
            if self.nobs[place]:
                yield Member(own, partial(fit_on_design, self.design, spec, source, self.template.tol), rows)
            else:  # Fitting a group whose transform failed gives the reason.
                yield Member(own, own) if self.failed[place] else self.empty_member(place)

    def member_rows(self) -> MemberRows:
        held = self.template.rows.held
        assert held is not None
        members, residuals = held.frame.kept(self.places(held)), self.on_rows(None, _residuals, 1)[1]
        if (np.diff(members) >= 0).all():
            return MemberRows(members, np.arange(len(members)), residuals)
        order = by_group(members, len(self), whole=True)
        return MemberRows(members[order], order, residuals.take(order, axis=1))

    def new_rows(self, newdata: Any, also: Sequence[str], lenient: bool) -> CodedRows:
        names = self.template.rows.source.header.used_by(*self.by)
        rows = self.template.rows.new_rows(newdata, [*names, *also], lenient)
        if not lenient and (unseen := (self.groups.codes(rows.frame) != -1) & (self.places(rows) < 0)).any():
            row = rows.frame.first_row(unseen)
            raise DataError(f"{row} is in a group that the fit never saw. With unseen='nan', it is NaN.")
        return rows

    @quiet
    def on_rows(
        self,
        newdata: Any,
        compute: Callable[[GroupBlock], Any],
        count: int,
        also: Sequence[str] = (),
        lenient: bool = False,
    ) -> tuple[Places, Array]:
        """`count` values for each row, new or the stack's own. They are NaN where its group's mean is not estimable."""

        def on(rows: CodedRows) -> tuple[Places, Array]:
            assert self.solutions is not None
            places, found, start = self.places(rows), np.empty((count, rows.size)), 0
            for span, block in rows.spans_and_blocks(expand=True, weighted=False, room=rows.width):
                part = GroupBlock(self.template, rows, span, block, self.solutions, span.of(places))
                own = found[:, start : (start := start + span.size)]
                own[:] = compute(part)
                own[:, part.members < 0] = np.nan
                own[:, part.not_estimable_among(np.flatnonzero(self.deficient[part.members]))] = np.nan
            return Places.of(rows, newdata is not None or self.design.spec.na_action == "exclude"), found

        if newdata is None:
            parts = self.template.rows.gather(on, also)
            return Places.joined([places for places, _ in parts]), joined([found for _, found in parts])
        places, found = on(rows := self.new_rows(newdata, also, lenient))
        members = self.places(rows)
        lost = np.count_nonzero(np.isnan(found[0]) & (rows.frame.kept(members) >= 0))
        # The rows of a group whose transform failed have no variables, and so are not kept.
        if lost := lost + np.count_nonzero(self.failed[members[members >= 0]]):
            warn(f"the prediction is not estimable, and so is NaN, in {lost:,} rows: their groups do not determine it")
        return places, found


def _residuals(part: GroupBlock) -> Array:
    return part.all_residuals
