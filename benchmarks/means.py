"""Means, comparisons, Type III tests and slopes: beside R's emmeans, and beside a factor of many levels.

python -m benchmarks.means [--only TEXT] [--alone]
"""

from itertools import chain

import numpy as np
import pandas as pd

from benchmarks import levels
from benchmarks.harness import LINFIT, R, chosen, lead, measure, parser, show

SIZES = 200, 200_000
FORMULA = "log(y) ~ a * b + a * x + I(x^2)"
IN_LINFIT = f"import linfit as lf; fit = lf.lm('{FORMULA}', data)"
IN_R = f"""
need("emmeans")
fit <- lm({FORMULA}, data)
makeActiveBinding("M", function() emmeans(fit, "a"), globalenv())
# The average slope and its standard error, as one would write them without a package.
average_slope <- function(fit, step = 1e-4) {{
  at <- function(shift) colMeans(model.matrix(delete.response(terms(fit)), transform(data, x = x + shift)))
  l <- (at(step) - at(-step)) / (2 * step)
  c(sum(l * coef(fit)), sqrt(l %*% vcov(fit) %*% l))
}}
"""
# In linfit and in R. Each starts from the fit. `M` stands for R's emmeans(fit, "a").
CALLS = {
    "emmeans": ("fit.emmeans('a')", "summary(M)"),
    "pairs, with intervals": ("fit.emmeans('a').pairs()", "summary(pairs(M), infer = TRUE)"),
    "ratios": ("fit.emmeans('a | b', type='response').pairs()", "summary(pairs(emmeans(fit, ~ a | b, type = 'response')), infer = TRUE)"),
    "one-sided Dunnett": ("fit.emmeans('a').contrast(alternative='greater')", "summary(contrast(M, 'trt.vs.ctrl', adjust = 'mvt'), infer = TRUE, side = '>')"),
    "consec": ("fit.emmeans('a').contrast('consec')", "summary(contrast(M, 'consec'), infer = TRUE)"),
    "eff": ("fit.emmeans('a').contrast('eff')", "summary(contrast(M, 'eff'), infer = TRUE)"),
    "poly, with scores": ("fit.emmeans('a').contrast('poly', scores=[0, 1, 2, 4, 8])", "summary(contrast(M, 'opoly', scores = c(0, 1, 2, 4, 8)), infer = TRUE)"),
    "interaction": ("fit.emmeans('a*b').contrast(interaction='consec')", "summary(contrast(emmeans(fit, ~ a * b), interaction = 'consec'), infer = TRUE)"),
    "cld (R: the tests alone)": ("fit.emmeans('a').cld()", "{ m <- M; summary(m); summary(pairs(m)) }"),
    "emtrends": ("fit.emtrends('a', var='x')", "summary(emtrends(fit, 'a', var = 'x'))"),
    "Type III": ("fit.anova(type=3)", "joint_tests(fit)"),
    "simple effects": ("fit.anova(type=3, by='b')", "joint_tests(fit, by = 'b')"),
    "slopes (R: two model matrices)": ("fit.slopes('x')", "average_slope(fit)"),
}  # fmt: skip

WIDE_CALLS = {
    "Type III": "fit.anova(type=3)",
    "HC1, Type III": "fit.robust('HC1').anova(type=3)",
    "term=": "fit.linear_hypothesis(term='g')",
    "Means of h": "fit.emmeans('h')",
    "Means of g": "fit.emmeans('g')",
}


def experiment(rows):
    rng = np.random.default_rng(0)
    a, b = np.arange(rows) % 5, rng.integers(3, size=rows)
    frame = pd.DataFrame(
        {"a": pd.Categorical.from_codes(a, list("ABCDE")), "b": pd.Categorical.from_codes(b, list("uvw"))}
    )
    return frame.assign(x=rng.uniform(1, 9, rows), y=np.exp(0.1 * a + rng.normal(size=rows)))


def main():
    options = parser(__doc__).parse_args()
    cases = {
        name: (LINFIT.of(ours, setup=IN_LINFIT, budget=0.3), R.of(theirs, setup=IN_R, budget=0.3))
        for name, (ours, theirs) in chosen(CALLS, options).items()
    }
    table, headers = {name: [name] for name in cases}, ["Call"]
    for rows in SIZES:
        found = measure(chain(*cases.values()), experiment(rows), alone=options.alone)
        headers += [f"linfit, {rows:,} rows", "R", "Ratio"]
        for name, (ours, theirs) in cases.items():
            table[name] += [found[ours], found[theirs], lead(found[ours], found[theirs])]
    show(f"Median milliseconds, from a fit of {FORMULA}", headers, table.values())
    levels.show_multiples(19_000, chosen(WIDE_CALLS, options))


if __name__ == "__main__":
    main()
