"""The fit that users get: the analyses of a record, bound as methods."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

from linfit._analysis.anova import by_term, overall
from linfit._analysis.estimability import alias as aliases, estimable, geometry, hypothesis, power as powers, solutions
from linfit._analysis.prediction import predict as predictions, simulate as simulation
from linfit._analysis.report import absorbed as absorbed_effects, summary as summaries, tidy as frames
from linfit._analysis.selection import single_terms, stepwise, update as updating
from linfit._display.markup import as_html
from linfit._display.text import plain
from linfit._fit import Fit, Model
from linfit._inference import coefficients, goodness, residuals as own_rows
from linfit._inference.covariances import robust as sandwiches
from linfit._models.binding import method, no_attribute, value
from linfit._models.checks import CheckMethods
from linfit._models.means import MeansMethods
from linfit._storage import files as saving


def _refitting[**P](function: Callable[Concatenate[Fit, P], Fit]) -> Callable[Concatenate[Model, P], LinearModel]:
    """A method whose result is another fit."""

    @wraps(function)
    def bound(self: Model, /, *args: P.args, **kwargs: P.kwargs) -> LinearModel:
        return LinearModel(function(self._fit, *args, **kwargs))

    return bound


class LinearModel(MeansMethods, CheckMethods):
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

    formula = value(lambda fit: fit.formula, Fit.formula.__doc__)
    terms = value(lambda fit: fit.terms, Fit.terms.__doc__)
    nobs = value(lambda fit: fit.nobs, Fit.nobs.__doc__)
    rank = value(lambda fit: fit.rank, Fit.rank.__doc__)
    df_residual = value(lambda fit: fit.df_residual, Fit.df_residual.__doc__)
    rss = value(lambda fit: fit.rss, Fit.rss.__doc__)
    sigma = value(lambda fit: fit.sigma, Fit.sigma.__doc__)

    coef = value(coefficients.coef)
    se = value(coefficients.se)
    t_values = value(coefficients.t_values)
    p_values = value(coefficients.p_values)
    aliased = value(coefficients.aliased)
    vcov = value(coefficients.vcov)
    effects = value(coefficients.effects)
    fitted = value(own_rows.fitted)
    residuals = value(own_rows.residuals)
    within_r_squared = value(goodness.within_r_squared)
    absorbed = value(absorbed_effects.absorbed)
    sigma_mle = value(goodness.sigma_mle)
    r_squared = value(goodness.r_squared)
    adj_r_squared = value(goodness.adj_r_squared)
    loglik = value(goodness.loglik)
    aic = value(goodness.aic)
    bic = value(goodness.bic)
    path = value(stepwise.path)

    summary = method(summaries.summary)
    anova = method(by_term.anova)
    confint = method(coefficients.confint)
    predict = method(predictions.predict)
    model_matrix = method(own_rows.model_matrix)
    alias = method(aliases.alias)

    is_estimable = method(estimable.is_estimable)
    estimate = method(estimable.estimate)
    estimable_functions = method(estimable.estimable_functions)
    null_space = method(estimable.null_space)
    linear_hypothesis = method(hypothesis.linear_hypothesis)
    solution = method(solutions.solution)

    projections = method(geometry.projections)
    overall_anova = method(overall.overall_anova)
    r_squared_interval = method(overall.r_squared_interval)
    sigma_interval = method(overall.sigma_interval)
    simulate = method(simulation.simulate)
    power = method(powers.power)

    update = _refitting(updating.update)
    drop1 = method(single_terms.drop1)
    add1 = method(single_terms.add1)
    step = _refitting(stepwise.step)
    robust = _refitting(sandwiches.robust)

    save = method(saving.save)

    tidy = method(frames.tidy)
    glance = method(frames.glance)
    augment = method(frames.augment)

    if not TYPE_CHECKING:  # A type checker must go on refusing other names.

        def __getattr__(self, name: str) -> Any:
            # Python also comes here when a property raises NoSuchResult, which then has the better message.
            return object.__getattribute__(self, name) if hasattr(type(self), name) else no_attribute(self, name)

    def __repr__(self) -> str:
        return plain(summaries.fit_sections(self._fit))

    def _repr_html_(self) -> str:
        return as_html(summaries.fit_sections(self._fit, upright=True))
