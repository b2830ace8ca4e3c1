"""Predictions, with intervals."""

from numbers import Real
from typing import Any, Literal

import numpy as np

from linfit._analysis.prediction.terms import predict_terms
from linfit._data.sources import open_source
from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows, Span
from linfit._display.styles import Style
from linfit._errors import DataError, LinfitError, check_between, check_choice
from linfit._fit import Fit
from linfit._formula.tree import Node
from linfit._inference.estimates import covariance_notes, margins, require_classical, standard_errors
from linfit._inference.new_rows import on_rows
from linfit._inference.residuals import means_of
from linfit._inference.row_values import Places, joined, whitening
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.block import Block
from linfit._linalg.lengths import RowSquares
from linfit._variables.evaluate import Evaluator
from linfit._variables.spec import row_argument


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
    >>> lf.lm("y ~ x", df).predict({"x": [11, 12]}, interval="prediction")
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
        return predict_terms(fit, newdata)
    if interval == "prediction":
        require_classical(fit, "a prediction interval")
    whiten = whitening(fit) if interval or se_fit else None
    squares = RowSquares(np.empty(0) if whiten is None else whiten)

    def compute(rows: CodedRows, span: Span, block: Block) -> list[Array]:
        means = means_of(fit, rows, span, block)
        if whiten is None:
            return [means]
        return [
            means,
            standard_errors(fit, block.times(whiten)) if fit.sandwich else fit.sigma * np.sqrt(squares(block)),
        ]

    where, found = on_rows(fit, newdata, compute, 1 if whiten is None else 2, fit.rank if fit.sandwich else 0)
    if whiten is None:
        return where.series(found[0])
    means, errors = found
    columns = {"fit": means}
    if interval:
        noise = fit.sigma**2 / _weights(fit, newdata, weights, where) if interval == "prediction" else 0
        margin = margins(np.sqrt(errors**2 + noise), fit.test_df, level)
        columns |= {"lwr": means - margin, "upr": means + margin}
    if se_fit:
        columns["se.fit"] = errors
    return where.table(np.array(list(columns.values())), list(columns), Style("rows", notes=covariance_notes(fit)))


def _weights(fit: Fit, newdata: Any, given: Any, where: Places) -> Any:
    own = fit.design.spec.weights
    if given is None and (own is None or newdata is None):
        return 1.0 if own is None else where.weights
    if isinstance(given, Real):
        check_between("weights", given, 0, np.inf)
        return given
    source = fit.rows.source if newdata is None else open_source(newdata)
    if given is None and not (
        isinstance(own, Node) and set(own.names) - set(fit.design.spec.env) <= set(source.header.names)
    ):
        raise LinfitError("the fit is weighted, so a prediction interval needs the new rows' weights: pass weights=")
    weights = own if given is None else row_argument(given, "weights", source)
    assert weights is not None
    columns = source.header.used_by(weights) if isinstance(weights, Node) else []
    if newdata is None:
        found = joined(fit.rows.reduce(lambda r: [r.frame.kept(_numbers(r.frame.value(weights)))], also=columns))
    else:
        evaluator = Evaluator(source.first(columns), fit.design.spec.env, dict(fit.design.learned), True)
        found = _numbers(evaluator.variable(weights) if isinstance(weights, Node) else weights)[where.mask]
    if (found < 0).any():
        raise DataError("weights must not be negative")
    return found


def _numbers(value: Any) -> Array:
    if not isinstance(value, Numbers) or value.values.ndim != 1:
        raise DataError("weights must be one column of numbers")
    return value.floats
