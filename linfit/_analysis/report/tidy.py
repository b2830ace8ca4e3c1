"""A fit as plain DataFrames with snake_case columns, after R's broom."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.diagnostics.influence import Influence
from linfit._design.coded_rows import CodedRows
from linfit._fit import Fit
from linfit._inference import goodness
from linfit._inference.coefficients import coefficient_tests
from linfit._inference.f_tests import FTest
from linfit._linalg.arrays import quiet

ADDED = ["fitted", "resid", "hat", "sigma", "cooksd", "std_resid"]


@quiet
def tidy(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """A row for each coefficient, aliased ones too, with a confidence interval at `level`.

    `estimable` is False for a coefficient that is aliased, or that also holds the effect of one that is.

    Examples
    --------
    >>> lf.lm("y ~ x", df).tidy().columns.tolist()
    ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high', 'estimable']
    """
    tests = coefficient_tests(fit)
    columns = {"term": fit.design.index.array.copy()} | tests.tidy_columns(level)
    columns["estimable"] = fit.translation.estimable.copy()
    return pd.DataFrame(columns | ({"df": tests.df} if np.ndim(tests.df) else {}), copy=False)


@quiet
def glance(fit: Fit) -> pd.DataFrame:
    """One row for the whole fit. `statistic`, `p_value` and `df` are those of the overall F test.

    Examples
    --------
    >>> lf.lm("y ~ x", df).glance().columns.tolist()
    ['r_squared', 'adj_r_squared', 'sigma', 'statistic', 'p_value', 'df', 'log_lik', 'aic', 'bic', 'deviance',
     'df_residual', 'nobs']
    """
    return pd.DataFrame(measure_columns(goodness.Measures.of(fit), goodness.overall_test(fit)), copy=False)


def measure_columns(measures: goodness.Measures, test: FTest) -> dict[str, Any]:
    columns = {
        "r_squared": measures.r_squared,
        "adj_r_squared": measures.adj_r_squared,
        "sigma": np.sqrt(measures.variance),
        "statistic": test.f,
        "p_value": test.p_value,
        "df": test.df,
        "log_lik": measures.loglik,
        "aic": measures.criterion(2),
        "bic": measures.criterion(np.log(measures.nobs)),
        "deviance": measures.rss,
        "df_residual": measures.df_residual,
        "nobs": measures.nobs,
    }
    return {name: np.full(len(measures.rss), values) for name, values in columns.items()}


@quiet
def augment(fit: Fit) -> pd.DataFrame:
    """The data's columns that the model uses, with each row's fitted value, residual and influence.

    If the data has a column named like an added one, the added one gets a trailing underscore.

    Examples
    --------
    >>> lf.lm("y ~ x", df).augment().columns.tolist()
    ['y', 'x', 'fitted', 'resid', 'hat', 'sigma', 'cooksd', 'std_resid']
    """
    names, exclude = fit.design.spec.columns(fit.rows.source.header), fit.design.spec.na_action == "exclude"

    def columns(rows: CodedRows) -> dict[Any, Any]:
        frame, chunk, found = rows.frame, rows.frame.evaluator.chunk, {}
        shown = frame.chosen if exclude else frame.keep
        for name in names:
            given = chunk.series(name)
            parts = {chunk.header.key(name): given} if given.ndim == 1 else dict(given.add_prefix(name).items())
            for key, series in parts.items():
                values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
                values = values.copy() if frame.positions is None else values[frame.positions]
                found[key] = values if shown is None else values[shown]
        return found

    influence = Influence(
        fit, more=lambda part: part.known(np.array([part.means, part.residuals])), count=2, gather=columns
    )
    where = influence.all_places
    added = np.full((len(ADDED), fit.survey.complete), np.nan)
    added[:2], added[2], added[3] = influence.extra, 0, fit.sigma
    positive = slice(None) if where.weights is None else where.weights > 0
    added[2:, positive] = influence.leverage, influence.sigmas, influence.cooks, influence.standardized
    data, *rest = influence.gathered
    if rest:
        data = {key: series.array for key, series in pd.concat(map(pd.DataFrame, influence.gathered)).items()}
    for name, values in zip(ADDED, where.spread(added), strict=True):
        while name in data:
            name += "_"
        data[name] = values
    return pd.DataFrame(data, where.index.view(), copy=False)
