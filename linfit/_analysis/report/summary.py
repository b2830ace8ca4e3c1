"""R's `print` and `summary` of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linfit._analysis.estimability.alias import alias_notes
from linfit._analysis.report.absorbed import absorbed_lines, absorbed_notes
from linfit._analysis.report.coding_notes import contrast_notes
from linfit._design.fit_rows import ShownResiduals
from linfit._display import numbers
from linfit._display.printable import Printable
from linfit._display.table import Table
from linfit._display.text import Column, Grid, Note, Section
from linfit._errors import check_choice
from linfit._fit import Fit
from linfit._formula.tree import Node
from linfit._inference import goodness
from linfit._inference.coefficients import coef_values, coefficient_table, vcov
from linfit._inference.estimates import is_classical
from linfit._inference.residuals import residual_values
from linfit._linalg.arrays import Array, quiet
from linfit._variables.spec import Spec

FEW_DF, _FEW_ROWS = 5, 200


def call_text(spec: Spec, formula: str, *more: str) -> str:
    options = {"subset": spec.subset, "weights": spec.weights, "offset": spec.offset}
    given = [
        f"{name} = {v.label if isinstance(v, Node) else '<values>'}" for name, v in options.items() if v is not None
    ]
    return f"\nCall:\nlm({', '.join([f'formula = {formula}', *given, *more])})\n"


def _vector(names: Sequence[object], texts: Sequence[str], gap: int = 1) -> Grid:
    return Grid([], [Column(str(name), [text]) for name, text in zip(names, texts, strict=True)], gap, vector=True)


def fit_sections(fit: Fit, upright: bool = False) -> list[Section]:
    """`upright` lists the coefficients downwards, for a page that would scroll and not wrap."""
    if not fit.design.names:
        return [call_text(fit.design.spec, fit.formula), "No coefficients\n"]
    texts = [text.replace("NaN", "NA") for text in numbers.common(coef_values(fit), 4)]
    listing = Grid([Column("", fit.design.names, left=True)], [Column("Estimate", texts)])
    return [
        call_text(fit.design.spec, fit.formula),
        "Coefficients:",
        listing if upright else _vector(fit.design.names, texts, gap=2),
        "",
    ]


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printable):
    """What R's `summary` of a fit holds. It prints as R's does, followed by linfit's `notes`.

    Attributes
    ----------
    coefficients : Table
        With a row of NaN for each aliased column.
    sigma, r_squared, adj_r_squared, f_statistic, f_p_value : float
    nobs, missing, df_residual : int
    f_df : tuple of numbers
    notes : tuple of str
    within_r_squared : float or None
        If there are absorbed factors.
    correlation : DataFrame or None
        Of the coefficients, if it was asked for.

    Examples
    --------
    >>> summary = lf.lm("y ~ x", df).summary()
    >>> summary.coefficients.columns.tolist(), round(summary.f_statistic, 2)
    (['Estimate', 'Std. Error', 't value', 'Pr(>|t|)'], 85.87)
    """

    call: str
    residuals: "pd.Series[float] | None"  # Weighted: their quartiles, or all of them if there are few.
    weighted: bool
    coefficients: Table
    nobs: int
    missing: int
    sigma: float
    df_residual: int
    r_squared: float
    adj_r_squared: float
    f_statistic: float
    f_df: tuple[int, float]
    f_p_value: float
    notes: tuple[str, ...]
    absorbed: tuple[str, ...] = ()
    within_r_squared: float | None = None
    correlation: pd.DataFrame | None = None

    def _sections(self, brief: bool = False) -> list[Section]:
        sections: list[Section] = [self.call, *self._residual_sections()]
        if len(self.coefficients):
            aliased = int(np.isnan(self.coefficients.to_numpy()[:, 0]).sum())
            singular = f" ({aliased} not defined because of singularities)" if aliased else ""
            sections += [f"Coefficients:{singular}", *self.coefficients._sections()]
        else:
            sections.append("No Coefficients")
        if self.absorbed:
            sections += ["", Note(f"Absorbed: {', '.join(self.absorbed)}")]
        sigma = numbers.common([float(f"{self.sigma:.4g}")], 4)[0]
        sections.append(f"\nResidual standard error: {sigma} on {self.df_residual} degrees of freedom")
        if self.missing:
            sections.append(f"  ({self.missing} observation{'s' * (self.missing > 1)} deleted due to missingness)")
        if self.f_df[0]:
            r2, adjusted, f = (
                numbers.significant(value).rjust(5) for value in (self.r_squared, self.adj_r_squared, self.f_statistic)
            )
            p = "NA" if math.isnan(self.f_p_value) else numbers.p_values([self.f_p_value], 4)[0]
            sections.append(f"Multiple R-squared:  {r2},\tAdjusted R-squared:  {adjusted} ")
            if self.within_r_squared is not None:
                sections.append(f"Within R-squared:  {numbers.significant(self.within_r_squared).rjust(5)}")
            df = self.f_df[1] if isinstance(self.f_df[1], int) else numbers.significant(self.f_df[1])
            sections.append(f"F-statistic: {f} on {self.f_df[0]} and {df} DF,  p-value: {p}")
        return [*sections, *self._correlation_sections(), "", *map(Note, self.notes)]

    def _correlation_sections(self) -> list[Section]:
        if self.correlation is None or len(self.correlation) < 2:
            return []
        names, values = self.correlation.index.tolist(), self.correlation.to_numpy()
        width = 4 + bool((values.round(2) < 0).any())
        columns = [
            Column(
                name, [f"{round(values[i, j], 2) + 0:{width}.2f}" * (i > j) for i in range(1, len(names))], left=True
            )
            for j, name in enumerate(names[:-1])
        ]
        return ["\nCorrelation of Coefficients:", Grid([Column("", names[1:], left=True)], columns)]

    def _residual_sections(self) -> list[Section]:
        title = "Weighted Residuals:" if self.weighted else "Residuals:"
        if not self.df_residual:
            return [title, f"ALL {self.nobs} residuals are 0: no residual degrees of freedom!\n"]
        if self.residuals is None:
            return []
        values = numbers.zapped(self.residuals.tolist(), 5 if self.residuals.name == "quartiles" else 11)
        return [title, _vector(self.residuals.index.tolist(), numbers.common(values, 4)), ""]


@quiet
def summary(fit: Fit, *, correlation: bool = False) -> Summary:
    """R's summary of the fit, followed by notes: why a coefficient is NA, and which covariance is used.

    Parameters
    ----------
    correlation : bool
        Whether to show the correlations of the coefficients too.

    Examples
    --------
    >>> lf.lm("y ~ x + I(2 * x)", df).summary()
    <BLANKLINE>
    Call:...
    Coefficients: (1 not defined because of singularities)
                Estimate Std. Error t value Pr(>|t|)
    (Intercept)   1.0667     1.0024   1.064    0.318
    x             1.4970     0.1615   9.266 1.49e-05 ***
    I(2 * x)          NA         NA      NA       NA
    ...
      I(2 * x) = 2*x
    ...
    """
    check_choice("correlation", correlation, (True, False))
    table, test = coefficient_table(fit), goodness.overall_test(fit)
    denominator = float(test.denominator_df)
    f, f_df = float(test.f), (test.df, int(denominator) if denominator.is_integer() else denominator)
    shown = residuals_shown(fit)
    on_errors = fit.covariance.notes_on(fit.translation.whitened, failed_test=bool(f_df[0]) and math.isnan(f))
    notes = [*alias_notes(fit), *absorbed_notes(fit), *contrast_notes(fit), *on_errors]
    if fit.design.absorption is not None and f_df[0] and not is_classical(fit):
        notes.append("The F test is of the coefficients shown, and not of the absorbed factors.")
    if f_df[0] and not fit.design.spans_constant:
        notes.append("With no intercept, R-squared and the F test measure the fit about zero, not about the mean.")
    if f_df[0] and math.isnan(goodness.r_squared(fit)):
        notes.append("The response is constant, so there is no variation to explain.")
    elif goodness.is_perfect(fit):
        notes.append(goodness.PERFECT)
    if fit.steps is not None:
        notes.append("The terms were chosen by step() on these rows, so the tests are too optimistic.")
    if shown is None:
        notes.append("The residual quartiles are left out, since they would need all rows at once.")
    return Summary(
        call=call_text(fit.design.spec, fit.formula),
        residuals=None if shown is None else _as_series(shown),
        weighted=shown is not None and shown.weighted,
        coefficients=table,
        nobs=fit.nobs,
        missing=fit.survey.chosen - fit.survey.complete,
        sigma=fit.sigma,
        df_residual=fit.df_residual,
        r_squared=goodness.r_squared(fit),
        adj_r_squared=goodness.adj_r_squared(fit),
        f_statistic=f,
        f_df=f_df,
        f_p_value=float(test.p_value),
        notes=tuple(notes),
        absorbed=tuple(absorbed_lines(fit)),
        within_r_squared=None if fit.design.absorption is None else goodness.within_r_squared(fit),
        correlation=_correlation(fit) if correlation else None,
    )


def _correlation(fit: Fit) -> pd.DataFrame:
    covariance = vcov(fit).iloc[fit.translation.kept, fit.translation.kept]
    errors = np.sqrt(np.diag(covariance))
    return pd.DataFrame(covariance / np.outer(errors, errors))


def residuals_shown(fit: Fit) -> ShownResiduals | None:
    """None if the rows are read in pieces."""
    if fit.rows.held is None:
        shown = fit.rows.residuals
        return shown._replace(values=shown.values[fit.responses]) if shown and len(shown.values) > 1 else shown
    places, values = residual_values(fit)
    if places.weights is not None:  # A row of no weight may have no residual.
        values = np.where(places.weights > 0, values * np.sqrt(places.weights), 0)
    weighted, count = places.weights is not None and bool(np.ptp(places.weights)), values.shape[1]
    if fit.df_residual <= FEW_DF and count <= _FEW_ROWS:
        return ShownResiduals(places.labels.tolist(), values, weighted)
    return ShownResiduals(None, quartiles_of(values), weighted)


def quartiles_of(values: Array) -> Array:
    """Of each row, which is sorted in place."""
    values.sort()
    positions = np.linspace(0, values.shape[1] - 1, 5)
    low, high = values[:, np.floor(positions).astype(int)], values[:, np.ceil(positions).astype(int)]
    return np.asarray(low + (high - low) * (positions % 1))


def _as_series(shown: ShownResiduals) -> "pd.Series[float]":
    if shown.labels is not None:
        return pd.Series(shown.values[0], shown.labels)
    return pd.Series(shown.values[0], ["Min", "1Q", "Median", "3Q", "Max"], name="quartiles")
