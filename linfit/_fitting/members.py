"""One group of a fit by group, as the fit that its own rows give."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linfit._data.chunk import Chunk, Source
from linfit._data.sources.memory import MemorySource
from linfit._data.sources.pieces import FilteredSource, PiecesSource, TakenChunk
from linfit._data.values import Value
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.fit_rows import FitRows, model_frame
from linfit._design.groups import Groups
from linfit._design.survey import Survey
from linfit._errors import DataError, NoRowsLeft
from linfit._fit import Fit
from linfit._fitting.fit import fit_prepared
from linfit._fitting.learn import learn
from linfit._fitting.prepare import Prepared, prepare
from linfit._formula.tree import Name, Node
from linfit._linalg.arrays import Array, quiet
from linfit._variables.by_group import BY_GROUP, shared
from linfit._variables.evaluate import Evaluator
from linfit._variables.grouping import Grouping
from linfit._variables.learned import Key, Learned
from linfit._variables.levels import Levels
from linfit._variables.spec import Membership, Spec, names_in


def membership(by: tuple[Node, ...], grouping: Grouping, code: int, learned: Mapping[Key, Any]) -> Membership:
    """It keeps what `by` learned, so that it means the same group in other data. Levels go by their names."""
    parts = {part.key for node in by for part in node.walk() if part.children}
    kept = {key: value for key, value in learned.items() if key[0] in parts and not key[1].startswith(BY_GROUP)}
    numbers = {key: value for key, value in kept.items() if not isinstance(value, Levels)}
    return Membership(by, grouping.only(np.array([code]))[0], numbers)


def _learned_by(by: tuple[Node, ...], spec: Spec, source: Source) -> Learned:
    """What the groups' own expressions learn, as cut(x, 3) does."""
    learned = Learned({} if spec.group is None else spec.group.learned)
    if made := [node for node in by if node.children]:
        learn(made, spec.env, source, learned, source.first(source.header.used_by(*made)))
    return learned


def prepare_groups(spec: Spec, source: Source, by: tuple[Node, ...], warnings: bool = True) -> tuple[Groups, Prepared]:
    """One design, whose transforms learn within each group."""
    start = _learned_by(by, spec, source)
    groups = Groups.of(by, source, spec, start)
    start = start.by_group(by, groups.grouping) if len(groups) else start
    try:
        return groups, prepare(replace(spec, required=by), source, warnings, start)
    except NoRowsLeft:
        # If a transform has failed in every group, any one group's fit gives the reason.
        evaluator = Evaluator(source.first(source.header.used_by(*by)), spec.env, Learned(start), True)
        if (code := groups.grouping.codes(list(map(evaluator.variable, by))).max(initial=-1)) >= 0:
            one = replace(spec, group=membership(by, groups.grouping, code, start))
            with suppress(NoRowsLeft):
                prepare(*within_group(one, source, shares_levels=False), warnings=False)
        raise


def taught_by(design: Design) -> dict[Key, Any]:
    """What a group's fit takes from all the groups. Like a factor, i() has only the group's own levels."""
    periods = {part.key for own in design.variables if own.expansion for part in own.node.walk()}
    return {key: value for key, value in shared(design.learned).items() if key[0] not in periods and key[1] != "zoned"}


@dataclass(frozen=True)
class _Finder:
    """The positions of one group's rows in a chunk."""

    group: Membership
    env: Any
    learned: dict[Key, Any]

    @quiet
    def __call__(self, chunk: Chunk) -> Array:
        evaluator = Evaluator(chunk, self.env, Learned(self.learned), True)
        return np.flatnonzero(self.group.grouping.codes(list(map(evaluator.variable, self.group.by))) == 0)


def _on_rows(spec: Spec, chunk: Chunk, rows: Array) -> tuple[Spec, Source]:
    """Some rows in memory, in their order, and the arguments that were given as values for just those rows."""
    given = {name: getattr(spec, name) for name in ("weights", "offset", "subset")}
    taken: dict[str, Any] = {name: value.take(rows) for name, value in given.items() if isinstance(value, Value)}
    if isinstance(spec.subset, np.ndarray):
        # Among the rows (2, 5, 7), the positions (7, 3, 2, 7) are (2, 0, 2).
        taken["subset"] = rows.searchsorted(spec.subset[np.isin(spec.subset, rows)])
    return replace(spec, **taken), MemorySource(TakenChunk(chunk, rows))


def _finder(group: Membership, spec: Spec, learned: Learned) -> _Finder:
    used = {part.key for node in group.by for part in node.walk()}
    env = {name: spec.env[name] for name in names_in(group.by) & spec.env.keys()}
    return _Finder(group, env, {key: value for key, value in learned.items() if key[0] in used})


class GroupRows(NamedTuple):
    spec: Spec
    source: Source  # Of all the group's rows: those outside the subset too.
    positions: Array | None  # Where they are in the data, if that is in memory.


def member_sources(fit_rows: FitRows, groups: Groups, wanted: Array) -> Iterator[GroupRows]:
    """The rows of each of the groups `wanted`.

    Of rows that are read in pieces, the columns that the fit uses are brought into memory, in one pass.
    """
    if not len(wanted):
        return
    design, source, header = fit_rows.design, fit_rows.source, fit_rows.source.header.only(fit_rows.columns)
    spec = replace(design.spec, required=(), shared_by_groups=taught_by(design))

    def split(rows: CodedRows) -> tuple[Chunk, Array, Array]:
        """The chunk, the positions of the wanted rows in order of their groups, and those groups."""
        codes, chunk = groups.codes(replace(rows.frame, positions=None)), rows.frame.evaluator.chunk
        found = np.flatnonzero(np.isin(codes, wanted, kind="table") if len(wanted) > 1 else codes == wanted[0])
        found = found[np.argsort(codes[found], kind="stable")]
        if source.whole:
            return chunk, found, codes[found]
        return TakenChunk(chunk, found).only(header), np.arange(len(found)), codes[found]

    parts = fit_rows.gather(split)
    by = design.spec.required
    for code in wanted.tolist():
        group = membership(by, groups.grouping, code, design.learned)
        pieces = [(chunk, rows[slice(*codes.searchsorted([code, code + 1]))]) for chunk, rows, codes in parts]
        if source.whole:
            yield GroupRows(*_on_rows(replace(spec, group=group), *pieces[0]), pieces[0][1])
        else:
            at_hand = PiecesSource([TakenChunk(chunk, rows) for chunk, rows in pieces if len(rows)])
            finder = _finder(group, spec, design.learned)
            own = FilteredSource(source, finder, source.header.used_by(*by), at_hand)
            yield GroupRows(replace(spec, group=group), own, None)


def within_group(spec: Spec, source: Source, shares_levels: bool) -> tuple[Spec, Source]:
    """A group's spec, and its rows among other data."""
    assert spec.group is not None
    group, by = spec.group, spec.group.by
    if absent := [node.name for node in by if isinstance(node, Name) and node.name not in source.header]:
        raise DataError(f"this is the fit of one group, and the data has no column {absent[0]!r} to find its rows by")
    if shares_levels:
        _, of_all = prepare_groups(spec, source, by, warnings=False)
        spec = replace(spec, shared_by_groups=taught_by(of_all.rows.design))
    finder, columns = _finder(group, spec, _learned_by(by, spec, source)), source.header.used_by(*by)
    if not source.reduce(columns, lambda chunk: len(finder(chunk)), operator.add):
        raise DataError(f"this is the fit of the group {group.key!r}, and the data has no row of that group")
    if not source.whole:
        return spec, FilteredSource(source, finder, columns)
    return _on_rows(spec, chunk := source.first(columns), finder(chunk))


def on_shared_design(design: Design, spec: Spec, source: Source) -> FitRows:
    """A group's rows with all the groups' levels and shifts, and its own transforms."""
    learned, first = Learned(shared(design.learned)), source.first(spec.columns(source.header))
    learn(spec.nodes, spec.env, source, learned, first)
    design = replace(design, spec=spec, learned=learned.fitted())
    held = CodedRows(design, model_frame(first, spec, design.learned, True)) if source.whole else None
    return FitRows(source, design, held)


@quiet
def fit_on_design(design: Design, spec: Spec, source: Source, tol: float) -> Fit:
    """A member's fit, with the levels of all members."""
    rows = on_shared_design(design, spec, source)
    return fit_prepared(Prepared(rows, rows.reduce(lambda own: Survey.of(own.frame, spec.formula)), None), tol)
