"""One design, fitted to each group of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Source
from linfit._data.columns import read_series
from linfit._data.values import Factor
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design
from linfit._design.fit_rows import FitRows, add_each, model_frame
from linfit._design.groups import Groups
from linfit._design.room import check_room
from linfit._errors import DataError, LinfitError
from linfit._fit import Fit
from linfit._fitting.aliasing import LEAST_TOL, SHARE_OF_NORM
from linfit._fitting.fit import solved
from linfit._fitting.members import member_fit, member_sources, on_shared_design, prepare_groups
from linfit._formula.tree import Node
from linfit._linalg.arrays import EPS, Array, as_dense, nonzero, quiet
from linfit._linalg.stack import Solutions, Triangles, by_group, merged, triangles_of
from linfit._linalg.tallies import GroupSums, Pile
from linfit._variables.by_group import failed_groups
from linfit._variables.spec import Spec

# A group whose centred columns inflate a standard error by more than this is refined, as a single fit would be.
_ILL_CONDITIONED = 1e3
# The most that rounding moves a mean of equal values, as a share of it.
_ROUNDED_MEAN = 32 * EPS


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

    @cached_property
    def failed(self) -> Array:
        """Whether a transform could not be learned in each group."""
        return np.asarray(failed_groups(self.design.learned, len(self.groups))[self.present])

    def place_of_values(self, values: Any) -> int | None:
        """The position of the group that a row with these values of `by` would be in."""
        if not isinstance(values, tuple) or len(values) != len(self.groups.arguments):
            return None
        with suppress(LinfitError):
            code = self.groups.grouping.codes([read_series(pd.Series([value]), "the key") for value in values])
            return next(iter(np.flatnonzero(self.present == code).tolist()), None)
        return None

    def places(self, rows: CodedRows) -> Array:
        """The position of each row's group, or -1, for every row of the frame."""
        places = np.full(len(self.groups) + 2, -1)
        places[self.present] = np.arange(len(self.present))
        return np.asarray(places.take(self.groups.codes(rows.frame)))


@quiet
def fit_groups(spec: Spec, source: Source, by: tuple[Node, ...], tol: float) -> GroupFits:
    if spec.formula.absorbed:
        raise LinfitError("by= cannot be joined with absorbed factors. Write them as terms, such as C(unit).")
    groups, (fit_rows, *_) = prepare_groups(spec, source, by)
    design = fit_rows.design
    if len(design.responses) > 1:
        raise LinfitError("by= takes one response. Fit each in turn.")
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
    for place, own in zip(doubted, member_sources(fit_rows, groups, present[doubted]), strict=True):
        solutions.put(int(place), solved(on_shared_design(design, *own), None, tol))
    if design.layout.starts_with_constant:
        _level_constant_responses(solutions, matrices)
    fitted = np.einsum("ijg,jg->ig", matrices[:, :width], solutions.coef)
    if not design.formula.intercept and width:
        fitted += design.response_shift[0] * matrices[:, 0]
    explained = (fitted[int(design.formula.intercept) :] ** 2).sum(axis=0)
    return replace(fits, explained=explained * (solutions.kept.sum(axis=0) > design.formula.intercept))


def _level_constant_responses(solutions: Solutions, matrices: Array) -> None:
    """Where a group's response is constant, all but its mean is rounding error. Its own fit has exact zeros there."""
    mean, rest = matrices[0, -1], matrices[1:, -1]
    flat = np.einsum("ig,ig->g", rest, rest) <= (_ROUNDED_MEAN * mean) ** 2
    solutions.coef[0, flat] = mean[flat] / nonzero(matrices[0, 0, flat])
    solutions.coef[1:, flat] = solutions.rss[flat] = 0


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
    order = None if (np.diff(kept) >= 0).all() else frame.kept(np.arange(frame.size))[by_group(kept, len(groups))]
    parts = [Triangles(np.empty(0, np.intp), np.empty((rows.width, rows.width, 0)))]
    for span, block in rows.spans_and_blocks(expand=True, weighted=False, room=2 * rows.width, order=order):
        parts.append(
            triangles_of(block.dense, None if frame.weights is None else span.of(frame.weights), span.of(codes))
        )
    return [Pile.of(*merged(parts), merged), tallies]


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


def own_fits(fits: GroupFits, places: Sequence[int]) -> Iterator[Fit]:
    # Fitting a group whose transform failed gives the reason.
    told = fits.failed & (fits.saved is None)
    if empty := [place for place in places if not fits.nobs[place] and not told[place]]:
        raise DataError(f"the group {fits.keys[empty].tolist()[0]!r} has no rows left to fit")
    if fits.saved is not None:
        return map(fits.saved, places)
    sources = member_sources(fits.rows, fits.groups, fits.present[list(places)])
    return (
        member_fit(fits.design, spec, source, fits.tol, bool(fits.nobs[place]))
        for place, (spec, source) in zip(places, sources, strict=True)
    )
