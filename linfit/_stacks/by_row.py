"""A stack's results that have a value for each of its own rows.

A row is in one group, so the groups' values stand in the data's order, as one fit's do. A row has every response, so
those stand side by side; or, where each has several columns, one under another.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linfit._analysis.diagnostics.influence import dfb_label
from linfit._analysis.prediction import simulate as simulation
from linfit._analysis.report import tidy
from linfit._design.coded_rows import CodedRows
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._formula.matrices import MatrixColumn, one_response
from linfit._formula.tree import Name, Node
from linfit._inference import residuals as of_one
from linfit._inference.places import Places
from linfit._inference.row_values import FittedBlock, each_row as each_own_row
from linfit._linalg.arrays import Array, as_dense
from linfit._stacks.gaps import gaps_of
from linfit._stacks.groups import GroupStack
from linfit._stacks.inference import coefficients
from linfit._stacks.mapping import each_member
from linfit._stacks.responses import ResponseStack
from linfit._stacks.stack import Stack
from linfit._stacks.tables import concatenated, joined_style, joined_table, with_keys

# A fitted value plus its residual is the response, to within this share of the largest.
_ROUNDED = 1e-12


def each_row(stack: Stack, analysis: Callable[[Fit], Any]) -> Any:
    """`analysis` gives a Series or a frame for a member's own rows."""
    return joined_rows(stack, each_member(stack.unfailing, analysis))


def joined_rows(stack: Stack, results: Sequence[Any]) -> Any:
    if isinstance(stack, GroupStack):
        return in_data_order(stack, GroupedRows.of_own(stack), results)[0]
    if any(isinstance(found, pd.DataFrame) for found in results):
        return joined_table(Table, stack, results)
    return side_by_side(stack, results, None if stack.shares_rows else _presence(stack))


def each_coefficient(stack: Stack, analysis: Callable[[Fit], Any]) -> Any:
    """`each_row`, where columns are named for coefficients. They are NaN where the stack's coefficient is."""
    absent, results = ~coefficients(stack).estimable, each_member(stack.unfailing, analysis, shared=True)
    for place, found in enumerate(results):
        if isinstance(found, pd.DataFrame) and len(lost := stack.design.index[absent[:, place]]):
            found.loc[:, found.columns.isin([*lost, *map(dfb_label, lost)])] = np.nan
    return joined_rows(stack, results)


class GroupedRows(NamedTuple):
    """The rows that a result shows."""

    labels: "pd.Index[Any]"
    members: Array  # -1 for a row that is in no group.
    # A member's result may lack its rows of weight zero, or those that are incomplete.
    choices: list[Array]

    @classmethod
    def of_own(cls, stack: GroupStack) -> GroupedRows:
        def found(rows: CodedRows) -> tuple[Places, Array]:
            frame, exclude = rows.frame, stack.design.spec.na_action == "exclude"
            shown = frame.chosen if exclude else frame.keep
            return Places.of(rows, exclude), stack.places(rows)[slice(None) if shown is None else shown]

        parts = stack.template.rows.gather(found)
        places = Places.joined([own for own, _ in parts])
        weighted = [] if places.weights is None else [places.spread(places.weights) != 0]
        return cls(places.index, np.concatenate([own for _, own in parts]), [*weighted, places.mask])


def in_data_order(stack: Stack, rows: GroupedRows, results: Sequence[Any]) -> tuple[Any, Array]:
    """The groups' Series or frames as one, with NaN for the rows of the others; and each row's group."""
    order = np.argsort(rows.members, kind="stable")
    lost, *by_member = np.split(order, rows.members[order].searchsorted(np.arange(len(stack))))
    parts, positions, blank = [], [], [lost]
    for own, found in zip(by_member, results, strict=True):
        if isinstance(found, LinfitError):
            blank.append(own)
        else:
            parts.append(pd.DataFrame(found) if found.ndim > 1 else found)
            choices = own, *(own[mask[own]] for mask in rows.choices)
            positions.append(next(some for some in choices if len(some) == len(found)))
    if len(lost := np.concatenate(blank)):
        parts.append(parts[0].iloc[:0].reindex(range(len(lost))).set_axis(rows.labels[lost]))
    every = np.concatenate([*positions, lost])
    joined = pd.concat(parts).take(np.argsort(every))
    if any(isinstance(found, Table) for found in results):
        joined = Table.of(joined, joined.index, joined_style(stack, results))
    return joined, rows.members[np.sort(every)]


class _Presence(NamedTuple):
    labels: "pd.Index[Any]"  # Of the template's rows.
    choices: list[Array]  # Which of them each response has: all, or only those that have weight.


def _presence(stack: Stack) -> _Presence:
    parts = stack.template.rows.gather(lambda rows: (Places.of(rows, exclude=False), ~gaps_of(rows)))
    places, present = Places.joined([own for own, _ in parts]), np.hstack([own for _, own in parts])
    return _Presence(places.index, [present, present if places.weights is None else present & (places.weights > 0)])


def side_by_side(stack: Stack, results: Sequence[Any], presence: _Presence | None = None) -> pd.DataFrame:
    """The responses' Series as columns."""
    index = next(own.index for own in results if isinstance(own, pd.Series)) if presence is None else presence.labels
    values = np.full((len(index), len(stack)), np.nan)
    for place, found in enumerate(results):
        if isinstance(found, pd.Series):
            choices = [np.ones(len(index), bool)] if presence is None else [own[place] for own in presence.choices]
            rows = next(own for own in choices if own.sum() == len(found))
            # Two readings of rows that are not in memory may have them in different orders.
            values[rows, place] = found if found.index.equals(index[rows]) else found.reindex(index[rows])
    return pd.DataFrame(values, index, stack.keys.view(), copy=False)


def response_frame(stack: Stack, places: Places, values: Array) -> pd.DataFrame:
    return pd.DataFrame(places.spread(values).T, places.index.view(), stack.keys.view(), copy=False)


def estimable_rows(stack: Stack, part: FittedBlock) -> Array:
    """Whether each response (a column) has a mean in each row at which the template has one."""
    estimable, deficient = np.ones((len(part), len(stack)), bool), np.flatnonzero(stack.deficient)
    if stack.solutions is not None and len(deficient):
        functions = as_dense(part.block.as_functions(stack.template.solution.width))
        estimable[:, deficient] = stack.solutions.is_estimable(functions, deficient)
    return estimable


def _own_values(stack: Stack, of_fit: Callable[[Fit], Any], of_block: Callable[[FittedBlock], Array]) -> Any:
    if stack.solutions is None and not stack.shares_rows:
        return each_row(stack, of_fit)
    if isinstance(stack, GroupStack):
        places, (values,) = stack.on_rows(None, lambda part: [of_block(part)[0]], 1)
        return places.series(values)
    assert isinstance(stack, ResponseStack)

    def known(part: FittedBlock) -> Array:
        values, gaps = part.known(of_block(part)), part.rows.frame.gaps
        if not stack.shares_rows:
            values[~estimable_rows(stack, part).T | (gaps is not None and part.span.of(gaps))] = np.nan
        return values

    return response_frame(stack, *each_own_row(stack.with_coefficients, known, len(stack)))


def fitted(stack: Stack) -> Any:
    return _own_values(stack, of_one.fitted, lambda part: part.all_means)


def residuals(stack: Stack) -> Any:
    return _own_values(stack, of_one.residuals, lambda part: part.all_residuals)


def model_matrix(stack: Stack) -> pd.DataFrame:
    return of_one.model_matrix(stack.template)


def simulate(stack: Stack, n: int = 1, seed: Any = None) -> Any:
    """The members draw from one generator, and so do not repeat each other's errors."""
    with suppress(TypeError, ValueError):  # The members refuse such a seed.
        seed = np.random.default_rng(seed)
    return joined_rows(stack, each_member(stack, lambda fit: simulation.simulate(fit, n, seed)))


def augment(stack: Stack) -> pd.DataFrame:
    results = each_member(stack.unfailing, tidy.augment)
    if isinstance(stack, GroupStack):
        frame, places = in_data_order(stack, GroupedRows.of_own(stack), results)
        frame = frame.drop(columns=[node.name for node in stack.by if isinstance(node, Name)], errors="ignore")
    else:
        response, names = stack.design.formula.response, stack.design.responses
        assert response is not None
        columns = [one_response(response, names, place)[1] for place in range(len(stack))]
        variables = [column.variable if column else name for column, name in zip(columns, names, strict=True)]
        unwanted, pairs = _response_columns(stack, response, columns), zip(variables, results, strict=True)
        frames = [_observed(own, name, unwanted) if isinstance(own, pd.DataFrame) else own for name, own in pairs]
        places, frame = concatenated(stack, frames)
    return with_keys(stack, places, {name: column.array for name, column in frame.items()}, frame.index)


def _response_columns(stack: Stack, response: Node, columns: list[MatrixColumn | None]) -> set[str]:
    """The columns of `augment` that only the responses use. Those of a matrix start with its name."""
    design = stack.design
    needed = {name for node in design.spec.nodes if node is not response for name in node.names}
    starts = {"", *(name for column in columns if column for name in column.matrix.names[:1])}
    of_matrix = {start + name for start in starts for name in design.responses}
    return {*response.names, *of_matrix, *(column.variable for column in columns if column)} - needed


def _observed(frame: pd.DataFrame, response: str, unwanted: set[str]) -> pd.DataFrame:
    """With the response in one column, `observed`, whatever its name."""
    start = frame.shape[1] - len(tidy.ADDED)
    kept = frame.iloc[:, [j for j, name in enumerate(frame.columns) if j >= start or str(name) not in unwanted]]
    fitted, residuals = frame.iloc[:, start : start + 2].to_numpy().T
    observed = fitted + residuals
    if response in frame.columns[:start]:  # If that column is the response, it has no rounding error.
        given = pd.to_numeric(frame[response], errors="coerce").to_numpy(float, na_value=np.nan)
        known = ~np.isnan(observed)
        if np.allclose(given[known], observed[known], rtol=0, atol=_ROUNDED * np.abs(observed[known]).max()):
            observed = given
    kept.insert(0, "observed" + "_" * ("observed" in kept), observed)
    return kept
