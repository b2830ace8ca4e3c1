"""`predict` for a stack."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._analysis.prediction import predict as of_one
from linfit._analysis.prediction.predict import Prediction
from linfit._data.sources import open_new
from linfit._data.sources.memory import MemorySource
from linfit._data.sources.pieces import TakenChunk
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.estimates import require_classical
from linfit._inference.new_rows import on_rows
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array, as_dense, quiet
from linfit._stacks.by_row import GroupedRows, estimable_rows, in_data_order, joined_rows, response_frame, side_by_side
from linfit._stacks.groups import GroupBlock, GroupStack
from linfit._stacks.inference import StackEstimates
from linfit._stacks.mapping import by_key, each_member
from linfit._stacks.responses import ResponseStack
from linfit._stacks.stack import Stack
from linfit._stacks.tables import joined_table, stacked_table


@quiet
def predict(
    stack: Stack,
    newdata: Any = None,
    *,
    interval: Literal["confidence", "prediction"] | None = None,
    level: float = 0.95,
    se_fit: bool = False,
    weights: Any = None,
    type: Literal["response", "terms"] = "response",
    unseen: Literal["error", "nan"] = "error",
) -> Any:
    asked = Prediction(interval, level, se_fit, weights, type, unseen)
    if isinstance(stack, GroupStack) and not (weights is None or np.isscalar(weights)):
        raise LinfitError("with by=, weights must be one number, a column's name or an expression")
    if interval == "prediction" and stack.request is not None:
        require_classical(stack.robust_member, "a prediction interval")
    means_at_hand = stack.solutions is not None or stack.shares_rows
    if type == "terms" or not means_at_hand or (asked.has_errors and not _has_errors_at_hand(stack)):
        return _one_by_one(stack if asked.has_errors else stack.unfailing, newdata, asked)
    if isinstance(stack, GroupStack):
        return _of_groups(stack, newdata, asked)
    assert isinstance(stack, ResponseStack)
    return _of_responses(stack, newdata, asked)


def _has_errors_at_hand(stack: Stack) -> bool:
    if isinstance(stack, GroupStack):
        return stack.request is None
    return stack.solutions is not None and not stack.alone and stack.design.absorption is None


def _of_groups(stack: GroupStack, newdata: Any, asked: Prediction) -> Any:
    weights, also = asked.new_weights(stack.template, newdata)

    def compute(part: GroupBlock) -> list[Array]:
        if not asked.has_errors:
            return [part.means]
        variances = stack.measures.variance[part.members]
        noise = variances / of_one.row_weights(part, weights)
        return asked.columns(part.means, variances * part.mean_variances, noise, stack.df_residual[part.members])

    places, found = stack.on_rows(newdata, compute, len(asked.names), also, asked.is_lenient)
    return places.table(found, asked.names, Style("rows")) if asked.has_errors else places.series(found[0])


def _of_responses(stack: ResponseStack, newdata: Any, asked: Prediction) -> Any:
    fit, (weights, also) = stack.with_coefficients, asked.new_weights(stack.template, newdata)

    def compute(part: FittedBlock) -> Array:
        estimable, gaps = estimable_rows(stack, part), part.rows.frame.gaps
        if gaps is not None:
            estimable &= ~part.span.of(gaps).T
        means = np.where(estimable.T, part.all_means, np.nan)
        if not asked.has_errors:
            return np.asarray(means)
        found = StackEstimates(stack, as_dense(part.block.as_functions(fit.solution.width)), estimable, {})
        noise = stack.measures.variance[:, None] / of_one.row_weights(part, weights)
        return np.array(asked.columns(means, found.errors.T**2, noise, found.df.T))

    places, found = on_rows(fit, newdata, compute, len(asked.names) * len(stack), 0, also, asked.is_lenient)
    if not asked.has_errors:
        return response_frame(stack, places, found)
    by_name = places.spread(found).reshape(len(asked.names), len(stack), len(places.index))
    columns = {name: values.T for name, values in zip(asked.names, by_name, strict=True)}
    return stacked_table(Table, stack, places.index, columns, Style("rows", notes=stack.notes), "none")


def _one_by_one(stack: Stack, newdata: Any, asked: Prediction) -> Any:
    if newdata is None:
        results = each_member(stack, lambda fit: asked.of(fit, None), shared=True)
        joined = joined_rows(stack, results)
    elif isinstance(stack, GroupStack):
        joined, results = _by_group(stack, newdata, asked)
    else:
        results = each_member(stack, lambda fit: asked.of(fit, newdata), shared=True)
        is_plain = any(isinstance(found, pd.Series) for found in results)
        joined = side_by_side(stack, results) if is_plain else joined_table(Table, stack, results)
    if asked.type == "terms":
        joined.attrs["constant"] = by_key(stack, [getattr(own, "attrs", {}).get("constant", np.nan) for own in results])
    return joined


def _by_group(stack: GroupStack, newdata: Any, asked: Prediction) -> tuple[Any, list[Any]]:
    """Each group's fit is given its own share of the new rows."""
    rows = stack.new_rows(newdata, (), asked.is_lenient)
    members, chunk = stack.places(rows), open_new(newdata).first([])
    # If no row has a group, any one fit gives the columns.
    places = np.unique(members[members >= 0]).tolist() or [int(stack.df_residual.argmax())]
    results: list[Any] = [LinfitError("it has no new rows")] * len(stack)
    for place, fit in zip(places, stack.members(places, shared=True), strict=True):
        own = MemorySource(TakenChunk(chunk, np.flatnonzero(members == place)))
        results[place] = asked.of(fit, own) if isinstance(fit, Fit) else fit
    if all(isinstance(results[place], LinfitError) for place in places):
        raise results[places[0]]
    joined = in_data_order(stack, GroupedRows(rows.frame.index, members, []), results)[0]
    if isinstance(joined, Table):
        joined = Table.of(joined, joined.index, Style("rows", notes=stack.notes))
    return joined, results
