"""The fit as a projection, and what follows from normal errors."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy

from linfit._analysis import goodness
from linfit._analysis.by_row import joined, places
from linfit._analysis.distributions import noncentral_f
from linfit._analysis.inference import f_tail, require_classical
from linfit._analysis.nesting import check_fit, is_nested
from linfit._analysis.residuals import fitted_values, residual_values
from linfit._design.rows import Rows
from linfit._display import numbers
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_between, check_count
from linfit._fit import Fit
from linfit._fitting.refit import changed_formula, refit, row_conditions
from linfit._linalg.arrays import Array, quiet


@quiet
def projections(fit: Fit, reduced: Fit | str | None = None) -> Table:
    """The response split into orthogonal parts: y = reduced + difference + residual, and full = reduced + difference.

    The sums of squares, weighted if the fit is, are printed beneath and kept in `.attrs["sums_of_squares"]`.
    An offset is taken from `y`, `reduced` and `full`.

    Parameters
    ----------
    reduced : LinearModel or str, optional
        A nested fit or formula. By default the intercept alone or, if the model does not span one, nothing.

    Examples
    --------
    >>> lf.lm("y ~ g", plants).projections()
        y reduced      full difference   residual
    0   3     9.3  4.000000 -5.3000000 -1.0000000
    ...
    """

    def smaller(change: str) -> Fit:
        return refit(Fit, fit, changed_formula(fit, change), row_conditions(fit))

    if reduced is None:
        formula = fit.design.formula
        offsets = "".join(f" + {offset.label}" for offset in formula.offsets)
        small = smaller(f"1{offsets}")
        small = small if formula.intercept or is_nested(small, fit) else smaller(f"0{offsets}")
    else:
        small = smaller(reduced) if isinstance(reduced, str) else reduced
        check_fit(small)
        if not is_nested(small, fit):
            raise LinfitError(f"the fits are not nested: {fit.formula!r} does not contain {small.formula!r}")

    def response(rows: Rows) -> Array:
        frame = rows.frame
        assert frame.response is not None
        return frame.kept(frame.response.columns[fit.response] - (0.0 if frame.offset is None else frame.offset))

    where, y = places(fit), joined(fit.sample.gather(response))
    residual, rest = residual_values(fit), residual_values(small)
    names, values = (
        ["y", "reduced", "full", "difference", "residual"],
        np.array([y, y - rest, y - residual, rest - residual, residual]),
    )
    squares = np.nansum(values**2 if where.weights is None else where.weights * values**2, axis=1).tolist()
    parts = [f"{name} {text}" for name, text in zip(names, (f"{value:.6g}" for value in squares), strict=True)]
    table = where.table(values, names, Style("rows", notes=(f"Sums of squares: {', '.join(parts)}",)))
    table.attrs["sums_of_squares"] = dict(zip(names, squares, strict=True))
    return table


@quiet
def overall_anova(fit: Fit) -> Table:
    """The analysis of variance of the whole model, against the intercept alone or, with none, against zero.

    `Variance` splits the total mean square into MST − MSE and MSE, and adjusted R² is the first share of it.

    Examples
    --------
    >>> lf.lm("y ~ x + z", plants).overall_anova()
    Overall Analysis of Variance
    <BLANKLINE>
    Response: y
              Df  Sum Sq Mean Sq F value    Pr(>F) Variance
    Model      2 197.426  98.713  147.82 1.882e-06  21.7878 ***
    Residuals  7   4.674   0.668                     0.6678
    Total      9 202.100  22.456                    22.4556
    ...
    """
    require_classical(fit, "the overall analysis of variance", "summary() has the robust F test.")
    model_df, model = len(goodness.model_effects(fit)), goodness.model_squares(fit)
    df, squares = (
        np.array([model_df, fit.df_residual, model_df + fit.df_residual]),
        np.array([model, fit.rss, model + fit.rss]),
    )
    means, f = squares / df, np.array([goodness.overall_f(fit), np.nan, np.nan])
    columns = {"Df": df, "Sum Sq": squares, "Mean Sq": means, "F value": f, "Pr(>F)": f_tail(f, df[0], df[1])}
    columns["Variance"] = np.array([means[2] - means[1], means[1], means[2]])
    adjusted = goodness.adj_r_squared(fit)
    notes = () if fit.design.formula.intercept else ("With no intercept, the sums of squares are about zero.",)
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
    >>> [round(end, 3) for end in lf.lm("y ~ x", plants).r_squared_interval()]
    [0.656, 0.952]
    """
    require_classical(fit, "the interval for R-squared")
    check_between("level", level)
    f, df = goodness.overall_f(fit), (len(goodness.model_effects(fit)), fit.df_residual)
    if not df[0]:
        return 0.0, 0.0
    if not f < 1e30:
        return (math.nan, math.nan) if math.isnan(f) else (1.0, 1.0)

    def end(chance: float) -> float:
        if noncentral_f(f, *df, 0) <= chance:
            return 0.0
        high = df[0] * f + 10
        while noncentral_f(f, *df, high) > chance:
            high *= 2
        ncp = scipy.optimize.brentq(lambda ncp: noncentral_f(f, *df, ncp) - chance, 0, high, rtol=1e-14)
        return float(ncp / (ncp + fit.nobs))

    return end((1 + level) / 2), end((1 - level) / 2)


@quiet
def sigma_interval(fit: Fit, level: float = 0.95) -> tuple[float, float]:
    """A confidence interval for σ, from RSS / σ² ~ χ²(n − k).

    Examples
    --------
    >>> [round(end, 3) for end in lf.lm("y ~ x", plants).sigma_interval()]
    [0.991, 2.811]
    """
    require_classical(fit, "the interval for sigma")
    check_between("level", level)
    lower, upper = np.sqrt(fit.rss / scipy.special.chdtri(fit.df_residual, [(1 - level) / 2, (1 + level) / 2]))
    return (float(lower), float(upper)) if fit.df_residual else (math.nan, math.nan)


@quiet
def simulate(fit: Fit, n: int = 1, seed: Any = None) -> pd.DataFrame:
    """Draw responses from the fitted model: normal, with variance σ² / weight. A row of weight zero is NaN.

    Parameters
    ----------
    n : int
        How many responses, which become the columns `sim_1`, `sim_2`, ...
    seed : int or numpy Generator, optional

    Examples
    --------
    >>> lf.lm("y ~ x", plants).simulate(3, seed=1).shape
    (10, 3)
    """
    require_classical(fit, "simulate")
    check_count("n", n)
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, and so no estimate of sigma to simulate with")
    try:
        generator = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise LinfitError(f"seed must be a whole number from 0, or a numpy Generator, not {seed!r}") from error
    where, means = places(fit), fitted_values(fit)
    draws = generator.standard_normal((n, len(means)))
    draws *= (
        fit.sigma if where.weights is None else fit.sigma / np.sqrt(np.where(where.weights > 0, where.weights, np.nan))
    )
    draws += means
    return where.frame(draws, [f"sim_{i + 1}" for i in range(n)])
