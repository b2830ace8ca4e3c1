"""Evaluating a formula so that each group of rows learns its own transforms. Levels and `cut` stay shared.

What rests on moments or on a polynomial's triangle is done for all groups at once, by a `GroupSite`. Any other
learning raises `OneByOne`, and the smallest expression around it that is a column is then evaluated group by group.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk
from linfit._data.sources.memory import HeldChunk
from linfit._data.sources.pieces import TakenChunk
from linfit._data.values import Factor, Numbers, Value, missing_rows
from linfit._errors import LinfitError
from linfit._formula.tree import Call, Chain, Group, Name, Node
from linfit._linalg.arrays import Array
from linfit._variables.evaluate import Evaluator
from linfit._variables.functions.elementwise import FUNCTIONS, INFIX
from linfit._variables.functions.summaries import STATISTICS
from linfit._variables.learned import Key, Learned, Site, Unlearned
from linfit._variables.levels import Levels, recoding
from linfit._variables.moments import Moments, PolynomialTriangles

# What starts the name of each step that is learned by group. Such a summary has `take`, to choose among the groups.
BY_GROUP = "by group: "
_DEFINED = BY_GROUP + "defined"
# A call of a user's function takes about 0.1 ms, so it is tried on this many groups of each kind, and sets of groups.
_TRIED_GROUPS, _TRIED_SETS = 50, 101
_ARITHMETIC = {"+", "-", "*", "/", "^"}


def evaluator_for(chunk: Chunk, env: Mapping[str, Any], learned: Learned, whole: bool) -> Evaluator:
    return (Evaluator if learned.groups is None else GroupEvaluator)(chunk, env, learned, whole)


def shared(learned: Mapping[Key, Any]) -> dict[Key, Any]:
    """What all groups have in common."""
    steps = "edges", "zoned", "columns"
    return {key: value for key, value in learned.items() if isinstance(value, Levels) or key[1] in steps}


def learns_by_group(node: Node, learned: Mapping[Key, Any]) -> bool:
    return (node.key, _DEFINED) in learned


def failed_groups(learned: Mapping[Key, Any], size: int) -> Array:
    """Whether a transform fails in each of the `size` groups."""
    counts = [found for (_, step), found in learned.items() if step == _DEFINED]
    return np.asarray((np.reshape(counts, (len(counts), size)) == 0).any(axis=0))


class OneByOne(Exception):
    """This cannot be learned for all groups at once."""


@dataclass(frozen=True)
class Lessons:
    """What each group learned in one pass over its rows; None if its transform failed."""

    by_group: dict[int, dict[Key, Any] | None]

    def __add__(self, other: Lessons) -> Lessons:
        found = self.by_group | other.by_group
        for group in self.by_group.keys() & other.by_group.keys():
            first, second = self.by_group[group], other.by_group[group]
            found[group] = None if first is None or second is None else {key: first[key] + second[key] for key in first}
        return Lessons(found)

    def take(self, groups: Array) -> Lessons:
        return Lessons({i: self.by_group[group] for i, group in enumerate(groups.tolist()) if group in self.by_group})


@dataclass(frozen=True)
class GroupSite(Site):
    """Each summary that it learns has a value for each group."""

    evaluator: GroupEvaluator

    @property
    def pooled(self) -> Site:
        return Site(self.node, self.learned, self.whole)

    def learn[T](self, step: str, summarize: Callable[[], T]) -> NoReturn:
        raise OneByOne

    def own_rows_only(self, name: str, digest: str) -> None:
        self.failed_on_all_rows()
        self.pooled.own_rows_only(name, digest)

    def trial_rows(self, columns: list[Any]) -> list[Array]:
        """Each group's. Of many groups, a few alone, and all in sets that part each group from its neighbours.

        The few are the first ones, and those that have a missing or an extreme value.
        """
        if not columns:
            return []
        groups, frame = self.evaluator.groups, pd.concat(columns, axis=1, ignore_index=True)
        numbers = frame.select_dtypes("number").to_numpy(float)
        extreme = (numbers == np.fmin.reduce(numbers, initial=np.inf)) | (numbers == np.fmax.reduce(numbers, initial=0))
        telling = [groups[frame.isna().any(axis=1)], groups[extreme.any(axis=1)], groups]
        chosen = np.unique(np.concatenate([pd.unique(own[own >= 0])[:_TRIED_GROUPS] for own in telling]))
        rows = np.flatnonzero(np.isin(groups, chosen, kind="table"))
        trials = [rows[groups[rows] == group] for group in chosen]
        if self.evaluator.size <= _TRIED_GROUPS:
            return trials
        sets = (groups % _TRIED_SETS).astype(np.uint8)
        parts = np.split(np.argsort(sets, kind="stable"), np.bincount(sets).cumsum()[:-1])
        return [*trials, *(part for part in parts if len(part))]

    def failed_on_all_rows(self) -> None:
        if self.whole and not self.learned.frozen:
            raise OneByOne

    def quantiles(self, values: Callable[[], Array], probabilities: Array, advice: str) -> NoReturn:
        raise OneByOne

    def shared[T](self, step: str, make: Callable[[], T]) -> T:
        found = super().shared(step, make)
        if not self.learned.frozen:
            self.learned[self.node.key, step] = found
        return found

    def moments(self, values: Array, step: str = "moments") -> Moments:
        inside, groups, size = self.evaluator.inside, self.evaluator.groups, self.evaluator.size
        return self.pooled.learn(BY_GROUP + step, lambda: Moments.of_groups(values[inside], groups[inside], size))

    def by_row(self, statistic: Any) -> Any:
        return statistic.take(self.evaluator.groups) if np.ndim(statistic) else statistic

    def orthonormal(self, columns: Array, step: str) -> Array:
        inside, groups, size = self.evaluator.inside, self.evaluator.groups, self.evaluator.size
        found = self.pooled.learn(
            BY_GROUP + step, lambda: PolynomialTriangles.of(columns[:, inside], groups[inside], size)
        )
        return found.orthonormal(columns, groups)

    def provided(self, condition: Any, values: Any, otherwise: str) -> Any:
        return values if np.all(condition) else np.where(self.by_row(condition), values, np.nan)


class GroupEvaluator(Evaluator):
    """The rows of a group in which a transform fails are missing."""

    def __init__(self, chunk: Chunk, env: Mapping[str, Any], learned: Learned, whole: bool) -> None:
        assert learned.groups is not None
        super().__init__(chunk, env, learned, whole)
        self._by, self._grouping = learned.groups
        self.size = len(self._grouping)

    @cached_property
    def _pooled(self) -> Evaluator:
        return Evaluator(self.chunk, self.env, self.learned, self.whole)

    @cached_property
    def groups(self) -> Array:
        """Each row's group, or -1. What such a row takes from the last group is never used."""
        return np.maximum(self._grouping.codes([self._pooled.variable(node) for node in self._by]), -1)

    @cached_property
    def inside(self) -> slice | Array:
        """The rows that have a group."""
        return slice(None) if self.groups.min(initial=0) >= 0 else np.flatnonzero(self.groups >= 0)

    def variable(self, node: Node) -> Value:
        if isinstance(node, Name):
            return super().variable(node)
        if any(node.key == own.key for own in self._by):
            return self._pooled.variable(node)
        try:
            value, parts = super().variable(node), {part.key for part in node.walk()}
        except OneByOne:
            raise node.error(
                f"{node.label} is no column made from the data's own, so it cannot be divided among the groups",
                "Make it a column of the data.",
            ) from None
        if not any(key in parts and step.startswith(BY_GROUP) for key, step in list(self.learned)):
            return value

        def defined() -> Array:
            known = np.isfinite(value.columns).all(axis=0) if isinstance(value, Numbers) else ~missing_rows(value)
            return np.bincount(self.groups[self.inside], np.asarray(known)[self.inside], self.size)

        self._pooled._site(node).learn(_DEFINED, defined)
        if (failed := self.failed_rows(node)) is None:
            return value
        if isinstance(value, Factor):
            return replace(value, codes=np.where(failed, -1, value.codes))
        return replace(value, values=np.where(failed, np.nan, value.values), finite=False)

    def failed_rows(self, node: Node) -> Array | None:
        if not learns_by_group(node, self.learned):
            return None
        failed = np.append(self.learned[node.key, _DEFINED] == 0, True).take(self.groups)
        return failed if failed.any() else None

    def _site(self, node: Node) -> Site:
        return GroupSite(node, self.learned, self.whole, self)

    def _argument(self, call: Call, node: Node) -> Any:
        is_breaks = call.function == "cut" and not self._is_column(node)
        return self._pooled.evaluate(node) if is_breaks else super()._argument(call, node)

    def _operand(self, chain: Chain, node: Node) -> Any:
        return self._by_row(node) if self._is_column(chain) and "%in%" not in chain.operators else self.evaluate(node)

    def _by_row(self, node: Node) -> Any:
        """Beside a column, as in x / (max(x) - min(x)), arithmetic on the groups' statistics is a column too."""
        if self._is_statistic(node):
            return Numbers(super()._compound(node))
        if self._is_column(node):
            return self.evaluate(node)
        if isinstance(node, Group):
            return self._by_row(node.children[0])
        if isinstance(node, Call) and node.function in {"sqrt", "abs"} - set(self.env) and node.keywords == (None,):
            return FUNCTIONS[node.function](self._by_row(node.children[0]))
        if not isinstance(node, Chain) or not _ARITHMETIC.issuperset(node.operators):
            return self.evaluate(node)
        value = self._by_row(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            value = INFIX[operator](value, self._by_row(child))
        return value

    def _is_statistic(self, node: Node) -> bool:
        return isinstance(node, Call) and node.bare in STATISTICS and node.function not in self.env

    def _is_column(self, node: Node) -> bool:
        if isinstance(node, Name):
            return node.name in self.chunk.header
        return not self._is_statistic(node) and any(map(self._is_column, node.children))

    def _compound(self, node: Node) -> Any:
        if self._is_statistic(node):
            raise OneByOne
        if (node.key, f"{BY_GROUP}pass 0") not in self.learned:
            try:
                return super()._compound(node)
            except OneByOne:
                if not self._is_column(node):
                    raise
        return self._one_by_one(node)

    def _one_by_one(self, node: Node) -> Value:
        """Rows in memory teach everything in one pass. Others take passes until one has nothing left to learn."""
        passes: list[Lessons] = []
        for step in (f"{BY_GROUP}pass {i}" for i in count()):
            if (node.key, step) not in self.learned:
                break
            passes.append(self.learned[node.key, step])
        finished = bool(passes) and (self.whole or self.learned.frozen or not any(passes[-1].by_group.values()))
        common, lessons, parts = shared(self.learned), Lessons({}), []
        held = HeldChunk(self.chunk, {})  # So that a column is read once, and not for each group.
        for group, rows in self._members():
            known = [found.by_group.get(group, {}) for found in passes]
            if None in known:
                continue
            own = self.learned.alike({**common, **{key: v for found in known for key, v in (found or {}).items()}})
            try:
                parts.append((rows, Evaluator(TakenChunk(held, rows), self.env, own, self.whole).evaluate(node)))
                lessons.by_group[group] = {key: own[key] for key in own.keys() - common} if self.whole else {}
            except Unlearned as unlearned:
                lessons.by_group[group] = {unlearned.key: unlearned.share}
            except LinfitError:
                if finished:
                    raise
                lessons.by_group[group] = None
        if not finished:
            self._pooled._site(node).learn(step, lambda: lessons)
        return _joined(parts, self.chunk.size, node)

    def _members(self) -> Iterator[tuple[int, Array]]:
        order = np.argsort(self.groups, kind="stable")
        groups, starts = np.unique(self.groups[order], return_index=True)
        pairs = zip(groups.tolist(), np.split(order, starts[1:]), strict=False)
        return ((group, rows) for group, rows in pairs if group >= 0)


def _joined(parts: list[tuple[Array, Any]], size: int, node: Node) -> Value:
    """One column from each group's rows and its value there. Other rows are missing."""
    first = parts[0][1] if parts else np.nan
    if len({(type(value), getattr(value, "names", np.shape(value))) for _, value in parts}) > 1 or np.ndim(first):
        raise node.error("this has other columns in some groups than in others, so their fits cannot be stacked")
    if isinstance(first, Factor):
        levels = sum((Levels.of(value, node.label) for _, value in parts), Levels({}, ()))
        keys, codes = levels.in_order(), np.full(size, -1)
        for rows, value in parts:
            codes[rows] = recoding(value.keys, keys)[value.codes]
        return replace(first, codes=codes, levels=np.fromiter(map(levels.values.get, keys), object))
    form = first if isinstance(first, Numbers) else Numbers(np.empty(0))
    values = np.full((*form.values.shape[:-1], size), np.nan)
    for rows, value in parts:
        values[..., rows] = value.values if isinstance(value, Numbers) else value
    return Numbers(values, form.kind, form.names, form.zone, expansion=form.expansion)
