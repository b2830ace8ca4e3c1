"""The calibration's table of designs. To add one, add a `Design` to a family in `FAMILIES`."""
# ruff: noqa: E501

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import linfit as lf
from benchmarks import calibration_data as draw


@dataclass(frozen=True)
class Test:
    """One question, put to linfit and to R. Each answers with a p-value."""

    linfit: Callable  # Of the data.
    package: str
    r: str  # An expression in the data `d`, which may use the functions of calibration_worker.R.


@dataclass(frozen=True)
class Design:
    name: str
    generator: Callable  # Of a random generator: see calibration_data.py.
    effect: float  # The alternative, chosen to give linfit a power of 50 to 80%.
    test: Test
    exception: bool = False  # This call is known to miss the goal. A row that begins with ↳ is the better choice.


def slope(formula, package, r, weights=None, **robust):
    """The t test of `x`."""
    return Test(lambda d: lf.lm(formula, d, weights=weights).robust(**robust).p_values["x"], package, r)


def joint(formula, package, r, **robust):
    """The summary's F test of all slopes."""
    return Test(lambda d: lf.lm(formula, d).robust(**robust).glance()["p_value"].iloc[0], package, r)


def panel_hac(lags=None):
    r = f"pvalue(feols(y ~ x | g, d, vcov = {f'NW({lags})' if lags else 'NW'} ~ g + t))['x']"
    return slope("y ~ x | g", "fixest", r, kind="HAC", unit="g", time="t", lags=lags)


def driscoll_kraay(lags=None):
    r = f"pvalue(feols(y ~ x | g, d, vcov = {f'DK({lags})' if lags else 'DK'} ~ t))['x']"
    return slope("y ~ x | g", "fixest", r, kind="DK", time="t", lags=lags)


def term(formula, label, package, r):
    """The F test of a term of an `aov`, in the last stratum that has it."""
    return Test(lambda d: lf.aov(formula, d).anova()["Pr(>F)"].xs(label, level=1).iloc[-1], package, r)


def first_excludes_zero(means):
    """The first mean's interval as a p-value: 0 if it excludes zero, 1 if it covers it, and NaN if it is NaN."""
    return np.heaviside(-means["lower.CL"].iloc[0] * means["upper.CL"].iloc[0], 1)


def of(generator, *arguments, **options):
    """A generator with all its arguments but the random one."""
    return lambda rng: generator(rng, *arguments, **options)


REPEATED = "y ~ group*t + Error(s/t)"
SPLIT = "y ~ a*b + Error(block/a)"
LATIN = "y ~ a + Error(row + column)"
EVENTS = "y ~ i(t, ever, ref=3) | g + t"

# fmt: off
CLUSTERED = slope("y ~ x", "sandwich", "t_test(lm(y ~ x, d), vcovCL, cluster = d$g)", cluster="g")
BY_UNIT = slope("y ~ x | g + t", "fixest", "pvalue(feols(y ~ x | g + t, d, vcov = ~g))['x']", cluster="g")
TWO_WAYS = slope("y ~ x", "fixest", "pvalue(feols(y ~ x, d, vcov = ~g + t))['x']", cluster="g + t")
HAC = slope("y ~ x", "sandwich", "t_test(lm(y ~ x, d), NeweyWest)", kind="HAC")
TIMES = term(REPEATED, "t", "afex", "aov_ez('s', 'y', d, between = 'group', within = 't')$anova_table['t', 'Pr(>F)']")
LAST_PAIR = Test(lambda d: lf.aov(REPEATED, d).emmeans("t").contrast([-1, 0, 0, 0, 1])["p.value"].iloc[0], "as afex", "within_p(d, c(-1, 0, 0, 0, 1))")
WELCH = joint("y ~ a", "oneway.test", "oneway.test(y ~ a, d)$p.value", kind="Welch")

SHORT_PANEL = of(draw.panel, 40, 8, 0.8)
SHORT_PANEL_WITH_SHOCKS = of(draw.panel, 40, 8, 0.8, common=0.5)
UNEQUAL_CELLS = of(draw.cells, [8, 12, 20, 30], [3, 2, 1, 1])
TINY_CELLS = of(draw.cells, [3] * 8, np.linspace(1.5, 1, 8))

FAMILIES = {
    "Clusters": [
        Design("10 clusters of 20 rows, half treated", of(draw.cluster_trial, [20] * 10, 5), 1.0, CLUSTERED),
        Design("24 clusters of 2 to 77 rows, a covariate", of(draw.cluster_survey, draw.lognormal_sizes(24, 10)), 0.35, CLUSTERED),
        Design("400 clusters of 3 rows, 5 treated", of(draw.cluster_trial, [3] * 400, 5), 1.0, CLUSTERED),
        Design("500 clusters of 1 to 66 rows, correlation 0.8", of(draw.cluster_trial, draw.lognormal_sizes(500, 3), 250, correlation=0.8), 0.3, CLUSTERED),
        Design("30 clusters with lognormal weights", of(draw.cluster_trial, [8] * 30, 15), 1.0, slope("y ~ x", "sandwich", "t_test(lm(y ~ x, d, weights = w), vcovCL, cluster = d$g)", weights="w", cluster="g")),
        Design("Absorbed units and periods, 5 of 40 treated", of(draw.policy, 40, 8, 5), 1.2, BY_UNIT),
        Design("Joint: 4 arms in 16 clusters", of(draw.cluster_arms, [6, 10, 14, 18] * 4, 4), 1.5, joint("y ~ arm", "sandwich", "f_test(lm(y ~ arm, d), vcovCL, cluster = d$g)", cluster="g")),
        Design("Joint: 7 event coefficients, 12 of 40 treated", of(draw.policy, 40, 8, 12), 1.0, joint(EVENTS, "fixest", f"wald(feols({EVENTS}, d, vcov = ~g), print = FALSE)$p", cluster="g")),
        Design("Joint: 3 slopes, 500 clusters of 4 rows", of(draw.cluster_survey, [4] * 500), 0.085, joint("y ~ x + u + v", "sandwich", "f_test(lm(y ~ x + u + v, d), vcovCL, cluster = d$g)", cluster="g")),
    ],
    "Clusters in two ways": [
        Design("25 units by 20 periods", of(draw.crossed, 25, 20, 0.25), 0.22, TWO_WAYS),
        Design("10 by 10, with independent errors", of(draw.crossed, 10, 10, 0), 0.3, TWO_WAYS),
        Design("40 by 12, both absorbed, 5 units treated", of(draw.policy, 40, 12, 5), 1.3, slope("y ~ x | g + t", "fixest", "pvalue(feols(y ~ x | g + t, d, vcov = ~g + t))['x']", cluster="g + t")),
    ],
    "HAC": [
        Design("AR(1) at 0.5, 100 rows", of(draw.series, 100, 0.5), 0.33, HAC),
        Design("AR(1) at 0.5, 400 rows", of(draw.series, 400, 0.5), 0.16, HAC),
        Design("AR(1) at 0.8, 400 rows", of(draw.series, 400, 0.8), 0.25, HAC),
        Design("AR(1) at 0.8, 100 rows", of(draw.series, 100, 0.8), 0.5, HAC),
        Design("AR(1) at 0.95, 50 rows", of(draw.series, 50, 0.95), 0.9, HAC, exception=True),
        Design("↳ that series in first differences", of(draw.series, 50, 0.95), 0.42, Test(lambda d: HAC.linfit(d.diff().dropna()), "sandwich", "t_test(lm(y ~ x, data.frame(lapply(d, diff))), NeweyWest)")),
        Design("A trend in 120 rows", of(draw.path, np.linspace(0, 1, 120)), 1.4, HAC),
        Design("A step in the last 15 of 120 rows", of(draw.path, np.arange(120) >= 105), 2.0, HAC),
        Design("Joint: 3 slopes, AR(1) at 0.5, 200 rows", of(draw.series, 200, 0.5), 0.3, joint("y ~ x + u + v", "sandwich", "f_test(lm(y ~ x + u + v, d), NeweyWest)", kind="HAC")),
    ],
    "Panel HAC": [
        Design("`unit=`, 10 units by 60 periods", of(draw.panel, 10, 60, 0.5), 0.125, panel_hac()),
        Design("`unit=`, the same with `lags=4`", of(draw.panel, 10, 60, 0.5), 0.125, panel_hac(lags=4)),
        Design("DK, 10 by 60, common shocks, `lags=4`", of(draw.panel, 10, 60, 0.5, common=0.5), 0.23, driscoll_kraay(lags=4), exception=True),
        Design("↳ DK without `lags`", of(draw.panel, 10, 60, 0.5, common=0.5), 0.23, driscoll_kraay()),
        Design("`unit=`, 40 by 8, AR(1) at 0.8", SHORT_PANEL, 0.2, panel_hac()),
        Design("`unit=`, 40 by 8 with `lags=2`", SHORT_PANEL, 0.2, panel_hac(lags=2), exception=True),
        Design("↳ clusters by unit", SHORT_PANEL, 0.2, slope("y ~ x | g", "fixest", "pvalue(feols(y ~ x | g, d, vcov = ~g))['x']", cluster="g")),
        Design("DK, 40 by 8, AR(1) at 0.8, common shocks", SHORT_PANEL_WITH_SHOCKS, 1.5, driscoll_kraay()),
        Design("DK, 40 by 8 with `lags=2`", SHORT_PANEL_WITH_SHOCKS, 0.25, driscoll_kraay(lags=2), exception=True),
        Design("↳ periods absorbed, clusters by unit", SHORT_PANEL_WITH_SHOCKS, 0.2, BY_UNIT),
    ],
    "Experiments": [
        Design("Repeated measures, 16 subjects by 5 times: F", of(draw.visits, 16), 0.4, TIMES),
        Design("Repeated measures: the linear trend", of(draw.visits, 16), 0.4, Test(lambda d: lf.aov(REPEATED, d).emmeans("t").contrast("poly")["p.value"].iloc[0], "as afex", "within_p(d, -2:2)")),
        Design("Repeated measures: last against first", of(draw.visits, 16), 0.4, LAST_PAIR),
        Design("Repeated measures: a slope", of(draw.visits, 16), 0.4, term("y ~ group*I(t) + Error(s/t)", "I(t)", "aov", "term_p(aov(y ~ group*t + Error(s/t), d), 't')")),
        Design("24 subjects, 10% of rows missing: F", of(draw.visits, 24, missing=0.1), 0.33, TIMES),
        Design("24 subjects, 10% missing: last against first", of(draw.visits, 24, missing=0.1), 0.33, LAST_PAIR),
        Design("Split plot: two whole plots at one subplot level", draw.split_plot, 1.8, Test(lambda d: lf.aov(SPLIT, d).emmeans("a", at={"b": ["a"]}).contrast([1, -1, 0])["p.value"].iloc[0], "aov, emmeans", f"first_p(contrast(emmeans(aov({SPLIT}, d), 'a', at = list(b = 'a')), list(c(1, -1, 0))))")),
        Design("Latin square: a mean's interval", draw.latin_square, 2.3, Test(lambda d: first_excludes_zero(lf.aov(LATIN, d).emmeans("a")), "aov, emmeans", f"first_p(test(emmeans(aov({LATIN}, d), 'a')))")),
        Design("15 pots of 2 to 12 plants: F", draw.pots, 1.4, term("y ~ a + Error(pot)", "a", "aov", "term_p(aov(y ~ a + Error(pot), d), 'a')")),
    ],
    "Unequal variances": [
        Design("Welch's F, 4 cells of 8 to 30 rows", UNEQUAL_CELLS, 3.5, WELCH),
        Design("Games–Howell, any pair of those cells", UNEQUAL_CELLS, 3.5, Test(lambda d: lf.lm("y ~ a", d).robust("Welch").emmeans("a").pairs()["p.value"].min(skipna=False), "pairwise.t.test", "min(pairwise.t.test(d$y, d$a, pool.sd = FALSE)$p.value, na.rm = TRUE)")),
        Design("HC3, a skewed covariate in 50 rows", of(draw.fan, 50), 0.65, slope("y ~ x + u + v", "sandwich", "t_test(lm(y ~ x + u + v, d), vcovHC)"), exception=True),
        Design("↳ CR2, with each row a cluster", of(draw.fan, 50), 0.65, slope("y ~ x + u + v", "sandwich", "t_test(lm(y ~ x + u + v, d), vcovHC)", kind="CR2", cluster=np.arange(50))),
        Design("Welch's F, 8 cells of 3 rows", TINY_CELLS, 5.0, WELCH, exception=True),
        Design("HC3's joint test of those cells", TINY_CELLS, 3.5, joint("y ~ a", "sandwich", "f_test(lm(y ~ a, d), vcovHC)"), exception=True),
        Design("↳ the classical F", TINY_CELLS, 3.5, Test(lambda d: lf.lm("y ~ a", d).glance()["p_value"].iloc[0], "anova", "anova(lm(y ~ a, d))['a', 'Pr(>F)']")),
    ],
}
# fmt: on
DESIGNS = {design.name: design for family in FAMILIES.values() for design in family}
