"""Every analysis, and how a stack of fits does it. docs/many-fits.md has this table for users."""

import numpy as np

from linfit._analysis.anova import by_term, overall
from linfit._analysis.diagnostics import assumptions, influence, vif as inflation
from linfit._analysis.estimability import alias as aliases, estimable, geometry, hypothesis, power as powers, solutions
from linfit._analysis.means import slopes as average_slopes
from linfit._analysis.prediction import predict as prediction, simulate as simulation
from linfit._analysis.report import absorbed as absorbed_effects, summary as summaries, tidy as frames
from linfit._analysis.selection import single_terms, stepwise
from linfit._display.table import Table
from linfit._fit import Fit
from linfit._inference import coefficients, goodness, residuals as own_rows
from linfit._models import box_cox, means, stacked_means
from linfit._models.binding import Bound, for_one, method, value
from linfit._models.stacking import by_row, by_row_and_coefficient, count, keyed, limits, measure, number, tables, tests
from linfit._plots import diagnostic, estimates, line, partial
from linfit._stacks import anova as stacked_anova, by_row as stacked_rows, linear, predictions
from linfit._stacks.mapping import ByKey
from linfit._storage import files, stacks as stack_files


class Analyses(Bound):
    formula = value(lambda fit: fit.formula, lambda stack: stack.design.formula.text, Fit.formula.__doc__)
    terms = value(lambda fit: fit.terms, lambda stack: stack.template.terms, Fit.terms.__doc__)
    nobs, rank, df_residual = count("nobs"), count("rank"), count("df_residual")

    # From the sums of squares.
    rss = measure(lambda fit: fit.rss, lambda sums: sums.rss, Fit.rss.__doc__)
    sigma = measure(lambda fit: fit.sigma, lambda sums: np.sqrt(sums.variance), Fit.sigma.__doc__)
    sigma_mle = measure(goodness.sigma_mle, lambda sums: np.sqrt(sums.rss / sums.nobs))
    r_squared = measure(goodness.r_squared, lambda sums: sums.r_squared)
    adj_r_squared = measure(goodness.adj_r_squared, lambda sums: sums.adj_r_squared)
    loglik = measure(goodness.loglik, lambda sums: sums.loglik)
    aic = measure(goodness.aic, lambda sums: sums.criterion(2))
    bic = measure(goodness.bic, lambda sums: sums.criterion(np.log(sums.nobs)))

    # Linear in the coefficients, and so for all members at once.
    coef = value(coefficients.coef, linear.coef)
    se = value(coefficients.se, linear.se)
    t_values = value(coefficients.t_values, linear.t_values)
    p_values = value(coefficients.p_values, linear.p_values)
    aliased = value(coefficients.aliased, linear.aliased)
    vcov = value(coefficients.vcov, linear.vcov)
    confint = method(coefficients.confint, linear.confint)
    tidy = method(frames.tidy, linear.tidy)
    glance = method(frames.glance, linear.glance)
    is_estimable = method(estimable.is_estimable, linear.is_estimable)
    estimate = method(estimable.estimate, linear.estimate)
    linear_hypothesis = method(hypothesis.linear_hypothesis, linear.linear_hypothesis)
    anova = method(by_term.anova, stacked_anova.anova)
    fitted = value(own_rows.fitted, stacked_rows.fitted)
    residuals = value(own_rows.residuals, stacked_rows.residuals)
    predict = method(prediction.predict, predictions.predict)
    model_matrix = method(own_rows.model_matrix, stacked_rows.model_matrix)
    save = method(files.save, stack_files.save)

    # Member by member.
    summary = keyed(summaries.summary)
    emmeans = method(means.emmeans, stacked_means.of_each(means.emmeans))
    emtrends = method(means.emtrends, stacked_means.of_each(means.emtrends))
    slopes = tests(average_slopes.slopes)
    overall_anova = tests(overall.overall_anova)
    drop1 = tests(single_terms.drop1)
    add1 = tests(single_terms.add1)
    diagnostics = tests(assumptions.diagnostics)
    vif = tables(inflation.vif)
    boxcox = keyed(box_cox.boxcox)
    r_squared_interval = limits(overall.r_squared_interval)
    sigma_interval = limits(overall.sigma_interval)
    within_r_squared = number(goodness.within_r_squared)
    press = number(influence.press)
    absorbed = value(absorbed_effects.absorbed, lambda stack: ByKey(stack, absorbed_effects.absorbed))

    effects = value(coefficients.effects, linear.effects)
    alias = tables(aliases.alias, shared=True)
    estimable_functions = tables(estimable.estimable_functions, shared=True)
    null_space = tables(estimable.null_space, shared=True)
    solution = keyed(solutions.solution, shared=True)
    power = keyed(powers.power, shared=True)

    augment = method(frames.augment, stacked_rows.augment)
    simulate = method(simulation.simulate, stacked_rows.simulate)
    projections = by_row(geometry.projections)
    hatvalues = by_row(influence.hatvalues)
    rstandard = by_row(influence.rstandard)
    rstudent = by_row(influence.rstudent)
    cooks_distance = by_row(influence.cooks_distance)
    dffits = by_row(influence.dffits)
    covratio = by_row(influence.covratio)
    dfbeta = by_row_and_coefficient(influence.dfbeta)
    dfbetas = by_row_and_coefficient(influence.dfbetas)
    influence_measures = by_row_and_coefficient(influence.influence_measures)

    # For one fit.
    path: value[Table, None] = value(stepwise.path, None)
    plot = for_one(diagnostic.plot)
    plot_fit = for_one(line.plot_fit)
    plot_coef = for_one(estimates.plot_coef)
    plot_added = for_one(partial.plot_added)
    plot_partial = for_one(partial.plot_partial)
