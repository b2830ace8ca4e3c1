"""The fit that users get: the record, with the analyses bound as methods."""

from linfit import _means
from linfit._analysis import (
    alias as _alias,
    anova as _anova,
    building,
    coefficients,
    diagnostics as _diagnostics,
    estimable,
    geometry,
    goodness,
    hypothesis,
    influence,
    overall,
    power as _power,
    predict as _predict,
    residuals as _residuals,
    robust as _robust,
    simulate as _simulate,
    solutions,
    stepwise,
    summary as _summary,
    tidy as _tidy,
    vif as _vif,
)
from linfit._display.markup import as_html
from linfit._display.text import plain
from linfit._fit import Fit
from linfit._plots import diagnostic, estimates, line


class LinearModel(Fit):
    """A fitted linear model, as `lm` returns it. It never changes: `update`, `step` and `robust` return new ones.

    Examples
    --------
    >>> lf.lm("y ~ x", df)
    <BLANKLINE>
    Call:
    lm(formula = y ~ x)
    <BLANKLINE>
    Coefficients:
    (Intercept)            x
          1.067        1.497
    <BLANKLINE>
    """

    coef = property(coefficients.coef)
    se = property(coefficients.se)
    aliased = property(coefficients.aliased)
    vcov = property(coefficients.vcov)
    effects = property(coefficients.effects)
    fitted = property(_residuals.fitted)
    residuals = property(_residuals.residuals)
    sigma_mle = property(goodness.sigma_mle)
    r_squared = property(goodness.r_squared)
    adj_r_squared = property(goodness.adj_r_squared)
    loglik = property(goodness.loglik)
    aic = property(goodness.aic)
    bic = property(goodness.bic)
    path = property(stepwise.path)

    summary = _summary.summary
    anova = _anova.anova
    confint = coefficients.confint
    predict = _predict.predict
    model_matrix = _residuals.model_matrix
    alias = _alias.alias

    is_estimable = estimable.is_estimable
    estimate = estimable.estimate
    estimable_functions = estimable.estimable_functions
    null_space = estimable.null_space
    linear_hypothesis = hypothesis.linear_hypothesis
    solution = solutions.solution

    projections = geometry.projections
    overall_anova = overall.overall_anova
    r_squared_interval = overall.r_squared_interval
    sigma_interval = overall.sigma_interval
    simulate = _simulate.simulate
    power = _power.power

    hatvalues = influence.hatvalues
    rstandard = influence.rstandard
    rstudent = influence.rstudent
    cooks_distance = influence.cooks_distance
    dffits = influence.dffits
    dfbeta = influence.dfbeta
    dfbetas = influence.dfbetas
    covratio = influence.covratio
    influence_measures = influence.influence_measures
    vif = _vif.vif
    diagnostics = _diagnostics.diagnostics
    plot = diagnostic.plot
    plot_coef = estimates.plot_coef
    plot_fit = line.plot_fit

    update = building.update
    drop1 = building.drop1
    add1 = building.add1
    step = stepwise.step
    robust = _robust.robust

    emmeans = _means.emmeans

    tidy = _tidy.tidy
    glance = _tidy.glance
    augment = _tidy.augment

    def __dir__(self) -> list[str]:
        """What a notebook offers to complete: the documented names, and not the record's own fields."""
        basics = ["formula", "terms", "nobs", "rank", "df_residual", "rss", "sigma"]
        return [*basics, *(name for name in vars(LinearModel) if not name.startswith("_"))]

    def __repr__(self) -> str:
        return plain(_summary.fit_sections(self))

    def _repr_html_(self) -> str:
        return as_html(_summary.fit_sections(self, upright=True))
