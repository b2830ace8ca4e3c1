"""The model as a whole: its analysis of variance, and intervals for R² and σ."""

import math
from typing import Any

import numpy as np
import scipy

from linfit._analysis.anova.effect_sizes import share_interval
from linfit._display import numbers
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import check_between
from linfit._fit import Fit
from linfit._inference import goodness
from linfit._inference.estimates import require_classical
from linfit._linalg.arrays import quiet


@quiet
def overall_anova(fit: Fit) -> Table:
    """The analysis of variance of the whole model, against the intercept alone or, with none, against zero.

    `Variance` splits the total mean square into MST − MSE and MSE, and adjusted R² is the first share of it.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).overall_anova()
    Overall Analysis of Variance
    <BLANKLINE>
    Response: y
              Df  Sum Sq Mean Sq F value    Pr(>F) Variance
    Model      2 197.426  98.713  147.82 1.882e-06 ***  21.7878
    Residuals  7   4.674   0.668                     0.6678
    Total      9 202.100  22.456                    22.4556
    ...
    """
    require_classical(fit, "the overall analysis of variance", "summary() has the robust F test.")
    model_df, model = goodness.model_df(fit), goodness.model_squares(fit)
    df, squares = (
        np.array([model_df, fit.df_residual, model_df + fit.df_residual]),
        np.array([model, fit.rss, model + fit.rss]),
    )
    means, test = squares / df, goodness.overall_test(fit)
    columns: dict[str, Any] = {"Df": df, "Sum Sq": squares, "Mean Sq": means}
    columns |= {"F value": [test.f, np.nan, np.nan], "Pr(>F)": [test.p_value, np.nan, np.nan]}
    columns["Variance"] = np.array([means[2] - means[1], means[1], means[2]])
    adjusted = goodness.adj_r_squared(fit)
    notes = () if fit.design.spans_constant else ("With no intercept, the sums of squares are about zero.",)
    heading = f"Overall Analysis of Variance\n\nResponse: {fit.response_text}"
    style = Style("anova", heading, f"Adjusted R-squared: {numbers.significant(adjusted)}", notes)
    table = Table.of(columns, ["Model", "Residuals", "Total"], style)
    table.attrs["adj_r_squared"] = adjusted
    return table


@quiet
def r_squared_interval(fit: Fit, level: float = 0.95) -> tuple[float, float]:
    """A confidence interval for ρ² = λ / (λ + n), where λ is the non-centrality of the overall F test.

    Examples
    --------
    >>> [round(end, 3) for end in lf.lm("y ~ x", df).r_squared_interval()]
    [0.656, 0.952]
    """
    require_classical(fit, "the interval for R-squared")
    check_between("level", level)
    f, df = float(goodness.overall_test(fit).f), (goodness.model_df(fit), fit.df_residual)
    if not df[0]:
        return 0.0, 0.0
    return share_interval(f, df, fit.nobs, level)


@quiet
def sigma_interval(fit: Fit, level: float = 0.95) -> tuple[float, float]:
    """A confidence interval for σ, from RSS / σ² ~ χ²(n − k).

    Examples
    --------
    >>> [round(end, 3) for end in lf.lm("y ~ x", df).sigma_interval()]
    [0.991, 2.811]
    """
    require_classical(fit, "the interval for sigma")
    check_between("level", level)
    lower, upper = np.sqrt(fit.rss / scipy.special.chdtri(fit.df_residual, [(1 - level) / 2, (1 + level) / 2]))
    return (float(lower), float(upper)) if fit.df_residual else (math.nan, math.nan)
