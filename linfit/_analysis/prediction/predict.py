"""Predictions, with intervals."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from linfit._analysis.prediction.terms import predict_terms
from linfit._data.sources import open_new
from linfit._data.values import Numbers
from linfit._display.styles import Style
from linfit._errors import DataError, LinfitError, check_between, check_choice
from linfit._fit import Fit
from linfit._formula.tree import Node
from linfit._inference.estimates import is_classical, require_classical
from linfit._inference.leverage import MeanVariances
from linfit._inference.new_rows import on_rows
from linfit._inference.row_values import FittedBlock
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet
from linfit._variables.spec import RowArgument, row_argument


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
    unseen: Literal["error", "nan"] = "error",
) -> Any:
    """Predict the mean response. A row that is not estimable is NaN, with a warning.

    Parameters
    ----------
    newdata : DataFrame, dict, Series or list of dicts, optional
        The predictors (after `lm_fit`, an array); by default, the fit's own rows.
        A row with one missing gives NaN.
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
    unseen : {"error", "nan"}
        What a level that the fit never saw gives.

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
    return Prediction(interval, level, se_fit, weights, type, unseen).of(fit, newdata)


@dataclass(frozen=True)
class Prediction:
    """The options of `predict`."""

    interval: str | None
    level: float
    se_fit: bool
    weights: Any
    type: str
    unseen: str

    def __post_init__(self) -> None:
        check_choice("interval", self.interval, (None, "confidence", "prediction"))
        check_choice("type", self.type, ("response", "terms"))
        check_between("level", self.level)
        check_choice("unseen", self.unseen, ("error", "nan"))
        if self.weights is not None and self.interval != "prediction":
            raise LinfitError("weights only apply to interval='prediction'")
        if self.type == "terms" and self.has_errors:
            raise LinfitError("type='terms' has no intervals or standard errors. Use estimate() or emmeans().")

    @property
    def has_errors(self) -> bool:
        return bool(self.interval or self.se_fit)

    @property
    def is_lenient(self) -> bool:
        return self.unseen == "nan"

    @property
    def names(self) -> list[str]:
        return ["fit", *(["lwr", "upr"] if self.interval else []), *(["se.fit"] if self.se_fit else [])]

    def columns(self, means: Array, variances: Array, noise: Any, df: Any) -> list[Array]:
        """From the means' variances, and that of a new observation about its mean."""
        limits = TTests(means, np.sqrt(variances + noise), df).limits(self.level) if self.interval else ()
        return [means, *limits, *([np.sqrt(variances)] if self.se_fit else [])]

    def new_weights(self, fit: Fit, newdata: Any) -> tuple[float | RowArgument | None, list[str]]:
        """Except in a prediction interval, a new observation has no noise, and so an infinite weight."""
        return _weights(fit, newdata, self.weights) if self.interval == "prediction" else (np.inf, [])

    def of(self, fit: Fit, newdata: Any) -> Any:
        if self.type == "terms":
            return predict_terms(fit, newdata, self.is_lenient)
        if self.interval == "prediction":
            require_classical(fit, "a prediction interval")
        if not self.has_errors:
            where, found = on_rows(fit, newdata, lambda part: [part.means], 1, lenient=self.is_lenient)
            return where.series(found[0])
        if fit.design.absorption is not None and not is_classical(fit):
            raise LinfitError(
                "a robust covariance does not cover the absorbed effects, so predictions have no standard errors. "
                "Call it on the fit before robust()."
            )
        variances, classical = MeanVariances(fit), is_classical(fit)
        weights, also = self.new_weights(fit, newdata)

        def compute(part: FittedBlock) -> list[Array]:
            if classical:
                noise = fit.sigma**2 / row_weights(part, weights)
                return self.columns(part.means, fit.sigma**2 * variances(part), noise, fit.df_residual)
            functions = fit.solution.whiten_rows(part.block)
            return self.columns(part.means, fit.covariance.variances(functions), 0, fit.covariance.df(functions))

        room = 0 if classical else fit.solution.root.shape[1]
        where, found = on_rows(fit, newdata, compute, len(self.names), room, also, self.is_lenient)
        return where.table(found, self.names, Style("rows", notes=fit.covariance.notes()))


def _weights(fit: Fit, newdata: Any, given: Any) -> tuple[float | RowArgument | None, list[str]]:
    """The weights of new observations (None for the rows' own), and the columns that they need."""
    own = fit.design.spec.weights
    if given is None and (own is None or newdata is None):
        return None, []
    if isinstance(given, Real):
        check_between("weights", given, 0, np.inf)
        return float(given), []
    source = fit.rows.source if newdata is None else open_new(newdata)
    if given is None and not (
        isinstance(own, Node) and set(own.names) - set(fit.design.spec.env) <= set(source.header.names)
    ):
        raise LinfitError("the fit is weighted, so a prediction interval needs the new rows' weights: pass weights=")
    weights = own if given is None else row_argument(given, "weights", source)
    return weights, source.header.used_by(weights) if isinstance(weights, Node) else []


def row_weights(part: FittedBlock, weights: float | RowArgument | None) -> Any:
    if weights is None or isinstance(weights, float):
        return weights or (1.0 if part.weights is None else part.weights)
    value = part.rows.frame.value(weights)
    if not isinstance(value, Numbers) or value.values.ndim != 1:
        raise DataError("weights must be one column of numbers")
    if ((found := part.span.of(value.values)) < 0).any():
        raise DataError("weights must not be negative")
    return found
