"""Reducing each group's rows to its triangle, all at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.chunk import Source
from linfit._data.values import Factor
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows, add_each, model_frame
from linfit._design.groups import Groups
from linfit._design.room import check_room
from linfit._design.survey import Survey
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._fitting.fit import solved
from linfit._fitting.members import member_sources, on_shared_design, prepare_groups
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve
from linfit._linalg.stack import Triangles, by_group, merged, triangles_of
from linfit._linalg.tallies import GroupSums, Pile
from linfit._linalg.triangle import Triangle
from linfit._stacks.groups import GroupStack
from linfit._stacks.solving import Counts, solved_stack, unsolved
from linfit._variables.spec import Spec

# With more columns, as when a factor is nested in the groups, the one solver is quicker for each group in turn.
_MOST_COLUMNS = 64


@quiet
def fit_groups(spec: Spec, source: Source, by: tuple[Node, ...], tol: float) -> GroupStack:
    groups, (fit_rows, survey, _) = prepare_groups(spec, source, by)
    design, width = fit_rows.design, fit_rows.design.layout.width
    if len(design.responses) > 1:
        raise LinfitError("by= takes one response. Fit each in turn.")
    at_once = not spec.formula.absorbed and width <= _MOST_COLUMNS
    if at_once:
        check_room(design, f"{len(groups):,} groups", len(groups) * (width + 1) // 2, width + 1)
    tallies, *found = fit_rows.as_just_read().reduce(lambda rows: _reduced(rows, groups, at_once), add_each)
    chosen, nobs, log_weights = tallies.total
    present, keys = _sorted(groups, np.flatnonzero(chosen), fit_rows)
    counts, template = Counts(nobs[present].astype(int), log_weights[present]), group_template(fit_rows, survey, tol)
    if not at_once:
        return GroupStack(keys, template, *unsolved(counts.nobs), groups=groups, present=present).one_by_one()
    triangles = np.zeros((width + 1, width + 1, len(groups)))
    triangles[:, :, found[0].total.groups] = found[0].total.matrices
    triangles = triangles if np.array_equal(present, np.arange(len(groups))) else triangles.take(present, axis=2)

    def by_solver(places: Array) -> Iterator[Solution]:
        for own in member_sources(fit_rows, groups, present[places]):
            yield solved(on_shared_design(design, own.spec, own.source), None, tol)

    solutions, measures = solved_stack(design, triangles, tol, counts, by_solver)
    return GroupStack(keys, template, measures, solutions, measures.rank < width, groups=groups, present=present)


def group_template(fit_rows: FitRows, survey: Survey, tol: float) -> Fit:
    """A coefficient is what it would be in a group of full rank."""
    width = fit_rows.design.layout.width
    return Fit(fit_rows, survey, tol, True, solve(Triangle(np.eye(width + 1)), np.zeros(width)))


def _reduced(rows: CodedRows, groups: Groups, with_triangles: bool) -> list[Any]:
    """Each group's rows in the subset, its rows used, and the sum of their weights' logarithms; and its triangle."""
    frame, codes = rows.frame, groups.codes(rows.frame)
    tallies, used, kept = GroupSums(3, len(groups), frame.size), frame.used, frame.kept(codes)
    chosen = np.flatnonzero(codes >= 0 if frame.chosen is None else frame.chosen & (codes >= 0))
    counted = (
        np.ones((3, len(chosen))) if used is None else np.array([np.ones(len(chosen)), used[chosen], used[chosen]])
    )
    counted[2] = 0 if frame.weights is None else np.log(np.where(counted[1] > 0, frame.weights[chosen], 1))
    tallies.add(codes[chosen], counted)
    if not with_triangles:
        return [tallies]
    order = None if (np.diff(kept) >= 0).all() else frame.kept(np.arange(frame.size))[by_group(kept, len(groups))]
    parts = [Triangles(np.empty(0, np.intp), np.empty((rows.width, rows.width, 0)))]
    for span, block in rows.spans_and_blocks(expand=True, weighted=False, room=2 * rows.width, order=order):
        parts.append(
            triangles_of(block.dense, None if frame.weights is None else span.of(frame.weights), span.of(codes))
        )
    return [tallies, Pile.of(*merged(parts), merged)]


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
