"""One design, fitted to each group of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Chunk, Source
from linfit._data.sources.memory import MemorySource
from linfit._data.sources.pieces import PiecesSource, TakenChunk
from linfit._data.values import Factor, Value
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.fit_rows import FitRows, add_each, model_frame
from linfit._design.groups import Groups
from linfit._design.room import check_room
from linfit._design.survey import Survey
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._fitting.aliasing import LEAST_TOL, SHARE_OF_NORM
from linfit._fitting.fit import fit_model, solved
from linfit._fitting.prepare import prepare
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, as_dense, quiet
from linfit._linalg.stack import Solutions, Triangles, merged, triangles_of
from linfit._linalg.tallies import GroupSums, Pile
from linfit._variables.spec import Spec

# A group whose centred columns inflate a standard error by more than this is refined, as a single fit would be.
_ILL_CONDITIONED = 1e3


@dataclass(frozen=True, eq=False)
class GroupFits:
    """Arrays have a last axis for the groups, in sorted order."""

    rows: FitRows
    groups: Groups
    present: Array  # Each group's number in `groups`.
    keys: "pd.Index[Any]"
    tol: float
    solutions: Solutions
    nobs: Array
    log_weights: Array
    explained: Array
    saved: Callable[[int], Fit] | None = None  # Without rows, what gives each group's own fit.

    @property
    def design(self) -> Design:
        return self.rows.design

    def places(self, rows: CodedRows) -> Array:
        """The position of each row's group, or -1, for every row of the frame."""
        places = np.full(len(self.groups) + 2, -1)
        places[self.present] = np.arange(len(self.present))
        return places.take(self.groups.codes(rows.frame))


@quiet
def fit_groups(spec: Spec, source: Source, by: tuple[Node, ...], tol: float) -> GroupFits:
    if spec.formula.absorbed:
        raise LinfitError("by= cannot be joined with absorbed factors. Write them as terms, such as C(unit).")
    fit_rows = prepare(replace(spec, required=by), source).rows
    design, held = fit_rows.design, fit_rows.held
    if len(design.responses) > 1:
        raise LinfitError("by= takes one response. Fit each in turn.")
    groups = Groups.of(by, source, design.spec, design.learned, None if held is None else held.frame)
    width = design.layout.width
    check_room(design, f"{len(groups):,} groups", len(groups) * (width + 1) // 2, width + 1)
    triangles, tallies = replace(fit_rows, just_read=True).reduce(lambda rows: _reduced(rows, groups), add_each)
    chosen, nobs, log_weights = tallies.total
    present, keys = _sorted(groups, np.flatnonzero(chosen), fit_rows)
    matrices = np.zeros((width + 1, width + 1, len(groups)))
    matrices[:, :, triangles.total.groups] = triangles.total.matrices
    matrices = matrices if np.array_equal(present, np.arange(len(groups))) else matrices.take(present, axis=2)
    if not np.isfinite(np.vdot(matrices, matrices)):
        raise DataError("some values or weights are so large that their squares overflow. Rescale or remove them.")

    unshifted = (
        matrices[:, :width]
        if design.centring is None
        else np.einsum("ijg,jk->ikg", matrices[:, :width], as_dense(design.uncentring))
    )
    norms = np.sqrt(np.einsum("ijg,ijg->jg", unshifted, unshifted))
    solutions = Solutions.of(matrices, max(tol, LEAST_TOL) * norms)
    fits = GroupFits(
        fit_rows, groups, present, keys, tol, solutions, nobs[present].astype(int), log_weights[present], np.empty(0)
    )
    doubted = np.flatnonzero(_in_doubt(solutions, matrices, norms, design))
    for place, (own, source) in zip(doubted, group_sources(fits, doubted), strict=True):
        solutions.put(int(place), solved(_on_shared_design(fits, own, source), None, tol))
    fitted = np.einsum("ijg,jg->ig", matrices[:, :width], solutions.coef)
    if not design.formula.intercept and width:
        fitted += design.response_shift[0] * matrices[:, 0]
    explained = (fitted[int(design.formula.intercept) :] ** 2).sum(axis=0)
    return replace(fits, explained=explained * (solutions.kept.sum(axis=0) > design.formula.intercept))


def _reduced(rows: CodedRows, groups: Groups) -> list[Any]:
    """Each group's triangle; and its rows in the subset, its rows used, and the sum of their weights' logarithms."""
    frame, codes = rows.frame, groups.codes(rows.frame)
    tallies, used, kept = GroupSums(3, len(groups), frame.size), frame.used, frame.kept(codes)
    chosen = np.flatnonzero(codes >= 0 if frame.chosen is None else frame.chosen & (codes >= 0))
    counted = (
        np.ones((3, len(chosen))) if used is None else np.array([np.ones(len(chosen)), used[chosen], used[chosen]])
    )
    counted[2] = 0 if frame.weights is None else np.log(np.where(counted[1] > 0, frame.weights[chosen], 1))
    tallies.add(codes[chosen], counted)
    order = None if (np.diff(kept) >= 0).all() else frame.kept(np.arange(frame.size))[_by_group(kept, len(groups))]
    parts = [Triangles(np.empty(0, np.intp), np.empty((rows.width, rows.width, 0)))]
    for span, block in rows.spans_and_blocks(expand=True, weighted=False, room=2 * rows.width, order=order):
        parts.append(
            triangles_of(block.dense, None if frame.weights is None else span.of(frame.weights), span.of(codes))
        )
    return [Pile.of(*merged(parts), merged), tallies]


def _by_group(codes: Array, count: int) -> Array:
    """A stable order by code, within stretches of rows that stay in the cache if the groups are few.

    numpy sorts 16 bits in linear time, so take the low ones first, and then the high.
    """
    if len(codes) > (stretch := max(1 << 16, 2048 * count)):
        starts = range(0, len(codes), stretch)
        return np.concatenate([start + _by_group(codes[start : start + stretch], count) for start in starts])
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    return order if count <= 1 << 16 else order[np.argsort((codes >> 16).astype(np.uint16)[order], kind="stable")]


def _sorted(groups: Groups, present: Array, fit_rows: FitRows) -> "tuple[Array, pd.Index[Any]]":
    """The groups in the order of their keys, where a Categorical has its own."""
    ranks, source = [], fit_rows.source
    names = [given.label.strip("`") for given in groups.arguments if isinstance(given, Node)]
    frame = (
        fit_rows.held.frame
        if fit_rows.held
        else model_frame(source.first(fit_rows.columns), fit_rows.design.spec, fit_rows.design.learned, False)
    )
    for given, levels, codes in zip(
        groups.arguments, groups.grouping.levels, groups.grouping.level_codes(), strict=True
    ):
        value = frame.value(given)
        declared = (
            value.identities.get_indexer(levels) if isinstance(value, Factor) and not value.sort else np.array([-1])
        )
        ranks.append((declared if (declared >= 0).all() else np.argsort(levels.argsort()))[codes[present]])
    present = present[np.lexsort(ranks[::-1])]
    return present, groups.grouping.index(names)[present]


def _in_doubt(solutions: Solutions, matrices: Array, norms: Array, design: Design) -> Array:
    """The groups for the usual route: ill-conditioned, or with a column that only its distance from zero aliases."""
    skipped, width = int(design.layout.starts_with_constant), design.layout.width
    centred, root = matrices[skipped:, skipped:width], solutions.root[skipped:]
    inflation = np.einsum("ijg,ijg->jg", centred, centred) * np.einsum("ijg,ijg,jg->ig", root, root, solutions.kept)
    return np.asarray(
        (inflation > _ILL_CONDITIONED**2).any(axis=0) | (solutions.lost > SHARE_OF_NORM * norms).any(axis=0)
    )


def group_sources(fits: GroupFits, wanted: Sequence[int] | Array) -> Iterator[tuple[Spec, Source]]:
    """For each group, a spec and a source of its rows alone. Rows that are read in pieces are brought into memory."""
    if not len(wanted):
        return
    fit_rows, spec = fits.rows, replace(fits.design.spec, required=(), taught=fits.design.learned)
    header = fit_rows.source.header.only(fit_rows.columns)

    def split(rows: CodedRows) -> tuple[Chunk, Array, Array]:
        """The chunk, the positions of the wanted rows in order of their groups, and those groups."""
        frame, places = rows.frame, fits.places(rows)
        inside = np.isin(places, wanted, kind="table") if len(wanted) > 1 else places == wanted[0]
        found = np.flatnonzero(inside if frame.chosen is None else inside & frame.chosen)
        found, chunk = found[np.argsort(places[found], kind="stable")], frame.evaluator.chunk
        if fit_rows.held is None:
            return TakenChunk(chunk, found).only(header), np.arange(len(found)), places[found]
        return chunk, found if frame.positions is None else frame.positions[found], places[found]

    parts = fit_rows.gather(split)
    for place in wanted:
        pieces = [(chunk, rows[slice(*groups.searchsorted([place, place + 1]))]) for chunk, rows, groups in parts]
        if fit_rows.held is None:
            yield spec, PiecesSource([TakenChunk(chunk, rows) for chunk, rows in pieces if len(rows)])
        elif any(step == "own rows" for _, step in spec.taught):  # A function such as rank() must see all rows.
            yield replace(spec, subset=pieces[0][1]), fit_rows.source
        else:
            chunk, rows = pieces[0]
            given = {name: getattr(spec, name) for name in ("weights", "offset")}
            taken: dict[str, Any] = {
                name: value.take(rows) for name, value in given.items() if isinstance(value, Value)
            }
            yield (
                replace(spec, subset=spec.subset if isinstance(spec.subset, Node) else None, **taken),
                MemorySource(TakenChunk(chunk, rows)),
            )


def _on_shared_design(fits: GroupFits, spec: Spec, source: Source) -> FitRows:
    design = replace(fits.design, spec=spec)
    if not source.whole:
        return FitRows(source, design)
    return FitRows(source, design, CodedRows(design, model_frame(source.first([]), spec, design.learned, True)))


def own_fits(fits: GroupFits, places: Sequence[int]) -> Iterator[Fit]:
    if empty := [place for place in places if not fits.nobs[place]]:
        raise DataError(f"the group {fits.keys[empty].tolist()[0]!r} has no rows left to fit")
    if fits.saved is not None:
        return map(fits.saved, places)
    return (_own_fit(fits, spec, source) for spec, source in group_sources(fits, places))


@quiet
def _own_fit(fits: GroupFits, spec: Spec, source: Source) -> Fit:
    """As `subset` would give it; or on the shared design, if a factor has only one level there."""
    try:
        return fit_model(spec, source, fits.tol, singular_ok=True, warnings=False)
    except LinfitError:
        rows = _on_shared_design(fits, spec, source)
    survey = rows.reduce(lambda own: Survey.of(own.frame, spec.formula))
    return Fit(rows, survey, fits.tol, True, solved(rows, None, fits.tol))
