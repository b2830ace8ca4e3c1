"""Predictions, with intervals, and by term."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

import numpy as np

from linfit._analysis.by_row import ByBlock, Places, each_block, joined, not_estimable, padded, places, whitening
from linfit._analysis.coefficients import coef_values
from linfit._analysis.inference import covariance_notes, margins, require_classical, standard_errors
from linfit._analysis.residuals import means_of, unknown_rows
from linfit._design.evaluate import Evaluator
from linfit._design.recipe import by_row
from linfit._design.rows import Rows, Span
from linfit._design.sources import open_source
from linfit._design.values import Numbers
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import DataError, LinfitError, check_between, check_choice, listed, warn
from linfit._fit import Fit
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.block import Block
from linfit._linalg.lengths import RowSquares


@quiet
def predict(
    fit: Fit,
    newdata: Any = None,
    *,
    interval: Literal["confidence", "prediction"] | None = None,
    level: float = 0.95,
    se_fit: bool = False,
    weights: Any = None,
    type: Literal["response", "terms"] = "response",
) -> Any:
    """Predict the mean response. A row that is not estimable is NaN, with a warning.

    Parameters
    ----------
    newdata : DataFrame or dict, optional
        The predictors; by default, the fit's own rows. A row with one missing gives NaN.
    interval : {"confidence", "prediction"}, optional
        Add an interval for the mean, or for one new observation.
    level : float
        The level of the interval.
    se_fit : bool
        Add the standard error of the mean.
    weights : number, str, array or Series, optional
        For a prediction interval: a new observation has variance σ² / weight. By default, the fit's own weights,
        which for new data must have been given as a column.
    type : {"response", "terms"}
        With "terms", each term's part of the prediction, centred as in R. `.attrs["constant"]` is the rest.

    Returns
    -------
    Series or Table
        A Series, unless `interval`, `se_fit` or "terms" ask for the columns `fit`, `lwr`, `upr`, `se.fit`, or
        one for each term.

    Examples
    --------
    >>> lf.lm("y ~ x", plants).predict({"x": [11, 12]}, interval="prediction")
           fit      lwr      upr
    0 17.53333 13.43553 21.63113
    1 19.03030 14.73411 23.32650
    """
    check_choice("interval", interval, (None, "confidence", "prediction"))
    check_choice("type", type, ("response", "terms"))
    check_between("level", level)
    if weights is not None and interval != "prediction":
        raise LinfitError("weights only apply to interval='prediction'")
    if type == "terms":
        if interval or se_fit:
            raise LinfitError("type='terms' has no intervals or standard errors. Use estimate() or emmeans().")
        return _terms(fit, newdata)
    if interval == "prediction":
        require_classical(fit, "a prediction interval")
    whiten = whitening(fit) if interval or se_fit else None
    squares = RowSquares(np.empty(0) if whiten is None else whiten)

    def compute(rows: Rows, span: Span, block: Block) -> list[Array]:
        means = means_of(fit, rows, span, block)
        if whiten is None:
            return [means]
        return [
            means,
            standard_errors(fit, block.times(whiten)) if fit.sandwich else fit.sigma * np.sqrt(squares(block)),
        ]

    where, found = _on_rows(fit, newdata, compute, 1 if whiten is None else 2, fit.rank if fit.sandwich else 0)
    if whiten is None:
        return where.series(found[0])
    means, errors = found
    columns = {"fit": means}
    if interval:
        noise = fit.sigma**2 / _weights(fit, newdata, weights, where) if interval == "prediction" else 0
        margin = margins(fit, np.sqrt(errors**2 + noise), level)
        columns |= {"lwr": means - margin, "upr": means + margin}
    if se_fit:
        columns["se.fit"] = errors
    return where.table(np.array(list(columns.values())), list(columns), Style("rows", notes=covariance_notes(fit)))


def _on_rows(fit: Fit, newdata: Any, compute: ByBlock, count: int, room: int = 0) -> tuple[Places, Array]:
    """`compute` on new data or on the fit's own, with NaN in the rows that are not estimable."""
    unknown: Callable[..., Array] = (
        unknown_rows if newdata is None else lambda _, r, s, block: not_estimable(fit, block)
    )

    def checked(rows: Rows, span: Span, block: Block) -> Array:
        values = np.zeros((count + 1, span.size))
        values[:count] = np.reshape(compute(rows, span, block), (count, span.size))
        values[:, unknown(fit, rows, span, block)] = np.nan
        return values

    def on(rows: Rows) -> Array:
        return each_block(rows, checked, count + 1, room=room + 2 * len(fit.solved.aliased))

    if newdata is None:
        where, found = places(fit), joined(fit.sample.gather(on))
    else:
        rows = fit.sample.new_rows(newdata)
        where, found = Places.of(rows, exclude=True), on(rows)
    if (lost := np.isnan(found[-1])).any():
        labels = where.index[where.spread(lost) == 1]
        more = f" ({len(labels):,} in all)" if len(labels) > 6 else ""
        warn(
            f"the prediction is not estimable, and so is NaN, in the rows {listed(labels[:6].tolist())}{more}: "
            "they do not follow the dependencies among the fit's columns. See alias()."
        )
    return where, found[:-1]


def _weights(fit: Fit, newdata: Any, given: Any, where: Places) -> Any:
    own = fit.design.recipe.weights
    if given is None and (own is None or newdata is None):
        return 1.0 if own is None else where.weights
    if isinstance(given, Real):
        check_between("weights", given, 0, np.inf)
        return given
    source = fit.sample.source if newdata is None else open_source(newdata)
    if given is None and not (
        isinstance(own, Node) and set(own.names) - set(fit.design.recipe.env) <= set(source.header.names)
    ):
        raise LinfitError("the fit is weighted, so a prediction interval needs the new rows' weights: pass weights=")
    weights = own if given is None else by_row(given, "weights", source)
    assert weights is not None
    columns = [name for name in weights.names if name in source.header] if isinstance(weights, Node) else []
    if newdata is None:
        found = joined(fit.sample.reduce(lambda r: [r.frame.kept(_numbers(r.frame.value(weights)))], also=columns))
    else:
        evaluator = Evaluator(source.first(columns), fit.design.recipe.env, dict(fit.design.state), True)
        found = _numbers(evaluator.variable(weights) if isinstance(weights, Node) else weights)[where.mask]
    if (found < 0).any():
        raise DataError("weights must not be negative")
    return found


def _numbers(value: Any) -> Array:
    if not isinstance(value, Numbers) or value.values.ndim != 1:
        raise DataError("weights must be one column of numbers")
    return value.floats


def _terms(fit: Fit, newdata: Any) -> Table:
    layout, intercept = fit.design.layout, fit.design.formula.intercept
    coef, columns = np.nan_to_num(coef_values(fit)), fit.parameters.coded(np.eye(layout.width))
    parts = np.zeros((layout.width, len(fit.terms)))
    for i in range(len(fit.terms)):
        own = slice(*layout.coded_edges[i + intercept : i + intercept + 2])
        parts[:, i] = columns[:, own] @ coef[own]
    constant = 0.0
    if intercept:

        def sums(rows: Rows) -> Array:
            totals = (block.transposed_times(np.ones((len(block), 1))) for block in rows.blocks(weighted=False))
            return sum(totals, np.zeros((rows.width, 1)))

        means = fit.sample.reduce(sums)[: layout.width, 0] / fit.survey.complete
        parts[0], constant = -means[1:] @ parts[1:], float(means @ fit.working_coef)
    weights = padded(fit, parts)
    where, found = _on_rows(fit, newdata, lambda rows, span, block: block.times(weights).T, len(fit.terms))
    table = where.table(found, fit.terms, Style("rows", footer=f"Constant: {constant:.7g}"))
    table.attrs["constant"] = constant
    return table
