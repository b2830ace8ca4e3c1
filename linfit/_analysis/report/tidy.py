"""A fit as plain DataFrames with snake_case columns, after R's broom."""

import numpy as np
import pandas as pd

from linfit._analysis.diagnostics.influence import Influence
from linfit._design.coded_rows import CodedRows
from linfit._fit import Fit
from linfit._inference import goodness
from linfit._inference.coefficients import coef_values, df_values, se_values
from linfit._inference.estimates import margins, t_test
from linfit._linalg.arrays import quiet

_ADDED = ["fitted", "resid", "hat", "sigma", "cooksd", "std_resid"]


@quiet
def tidy(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """A row for each coefficient, aliased ones too, with a confidence interval at `level`.

    `estimable` is False for a coefficient that is aliased, or that also holds the effect of one that is.

    Examples
    --------
    >>> lf.lm("y ~ x", df).tidy().columns.tolist()
    ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high', 'estimable']
    """
    values, errors, df = coef_values(fit), se_values(fit), df_values(fit)
    (t, p), margin = t_test(values, errors, df), margins(errors, df, level)
    columns = {"term": fit.design.names, "estimate": values, "std_error": errors, "statistic": t, "p_value": p}
    columns |= {
        "conf_low": values - margin,
        "conf_high": values + margin,
        "estimable": fit.translation.estimable.copy(),
    }
    return pd.DataFrame(columns | ({"df": df} if np.ndim(df) else {}), copy=False)


@quiet
def glance(fit: Fit) -> pd.DataFrame:
    """One row for the whole fit. `statistic`, `p_value` and `df` are those of the overall F test.

    Examples
    --------
    >>> lf.lm("y ~ x", df).glance().columns.tolist()
    ['r_squared', 'adj_r_squared', 'sigma', 'statistic', 'p_value', 'df', 'log_lik', 'aic', 'bic', 'deviance',
     'df_residual', 'nobs']
    """
    test = goodness.overall_test(fit)
    row = {
        "r_squared": goodness.r_squared(fit),
        "adj_r_squared": goodness.adj_r_squared(fit),
        "sigma": fit.sigma,
        "statistic": test.f,
        "p_value": test.p_value,
        "df": test.df,
        "log_lik": goodness.loglik(fit),
        "aic": goodness.aic(fit),
        "bic": goodness.bic(fit),
        "deviance": fit.rss,
        "df_residual": fit.df_residual,
        "nobs": fit.nobs,
    }
    return pd.DataFrame([row])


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

    def columns(rows: CodedRows) -> pd.DataFrame:
        frame, chunk = rows.frame, rows.frame.evaluator.chunk
        data = pd.DataFrame({chunk.header.key(name): chunk.series(name).array for name in names})
        data = data if frame.positions is None else data.iloc[frame.positions]
        shown = frame.chosen if exclude else frame.keep
        return data if shown is None else data[shown]

    influence = Influence(
        fit, more=lambda part: part.known(np.array([part.means, part.residuals])), count=2, gather=columns
    )
    where = influence.all_places
    added = np.full((len(_ADDED), fit.survey.complete), np.nan)
    added[:2], added[2], added[3] = influence.extra, 0, fit.sigma
    positive = slice(None) if where.weights is None else where.weights > 0
    added[2:, positive] = influence.leverage, influence.sigmas, influence.cooks, influence.standardized
    data: pd.DataFrame = pd.concat(influence.gathered, ignore_index=True)
    for name, values in zip(_ADDED, where.spread(added), strict=True):
        while name in data.columns:
            name += "_"
        data[name] = values
    return data.set_axis(where.index.view())
