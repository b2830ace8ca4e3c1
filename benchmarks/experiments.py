"""Designed experiments beside R's aov, afex, emmeans and car: subjects in 2 groups, each in 8 conditions.

python -m benchmarks.experiments [--only TEXT] [--alone]

Every call starts from the data, and so includes its fit.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import LINFIT, R, chosen, figure, lead, measure, parser, show

IN_LINFIT = "import linfit as lf; gaps = data.drop(range(0, len(data), 101))"
IN_R = "for (name in c('afex', 'car', 'emmeans', 'broom')) need(name); gaps <- data[-seq(1, nrow(data), 101), ]"
SIZES = 20, 300, 20_000
GROWTH = 20_000, 80_000, 320_000
# aov has a column for every subject and cell: at 20,000 subjects, 160,000 columns of as many rows.
MOST_FOR_AOV = 300


class Case(NamedTuple):
    linfit: str
    r: str = ""  # With aov, if the call has Error().
    afex: str = ""

    def calls(self, subjects):
        in_r = [code if subjects <= MOST_FOR_AOV or "Error(" not in code else None for code in (self.r, self.afex)]
        ours = LINFIT.of(self.linfit, setup=IN_LINFIT, budget=0.25)
        return [ours, *(R.of(code, setup=IN_R, budget=0.25) for code in in_r)]


ONE, TWO = "y ~ g*t + Error(s/t)", "y ~ g*a*b + Error(s/(a*b))"
AFEX = 'aov_ez("s", "y", data, between = "g", within = {})'
AFEX_ONE, AFEX_TWO = AFEX.format('"t"'), AFEX.format('c("a", "b")')
SEVERAL = "cbind(y, u, v) ~ g*t"
SUM = 'contrasts = list(g = "contr.sum", t = "contr.sum")'
CASES = {
    "aov, 8 levels": Case(f'lf.aov("{ONE}", data)', f"aov({ONE}, data)", AFEX_ONE),
    "summary, 8 levels": Case(f'lf.aov("{ONE}", data).summary()', f"summary(aov({ONE}, data))", f"summary({AFEX_ONE})"),
    "Type III with GG, 8 levels": Case(f'lf.aov("{ONE}", data).anova(3, "GG")', afex=AFEX_ONE),
    "Type III with GG, 4 × 2": Case(f'lf.aov("{TWO}", data).anova(3, "GG")', afex=AFEX_TWO),
    "sphericity, 4 × 2": Case(f'lf.aov("{TWO}", data).sphericity()', afex=f"summary({AFEX_TWO})"),
    "tidy, 4 × 2, rows missing": Case(f'lf.aov("{TWO}", gaps).tidy()', f"tidy(aov({TWO}, gaps))"),
    "emmeans, 8 levels": Case(
        f'lf.aov("{ONE}", data).emmeans("t", by="g")',
        f"summary(emmeans(aov({ONE}, data, {SUM}), ~ t | g))",
        f"summary(emmeans({AFEX_ONE}, ~ t | g))",
    ),
    "effect_sizes, 8 levels": Case(f'lf.aov("{ONE}", data).anova(3).effect_sizes()', afex=f"anova({AFEX_ONE})"),
    "MANOVA, Type II": Case(f'lf.lm("{SEVERAL}", data).anova(type=2)', f"Manova(lm({SEVERAL}, data))"),
    "MANOVA, Type III": Case(
        f'lf.lm("{SEVERAL}", data).anova(type=3)', f"Manova(lm({SEVERAL}, data, {SUM}), type = 3)"
    ),
}


def study(subjects):
    rng, rows = np.random.default_rng(0), np.arange(8 * subjects)
    s, t = rows // 8, rows % 8
    factors = {"s": s, "g": s % 2, "t": t, "a": t // 2, "b": t % 2}
    frame = pd.DataFrame({name: pd.Categorical(codes).rename_categories(str) for name, codes in factors.items()})
    return frame.assign(**{name: rng.normal(size=subjects)[s] + rng.normal(size=len(s)) + t / 8 for name in "yuv"})


def main():
    options, table, growth = parser(__doc__).parse_args(), [], []
    for subjects in SIZES:
        cases = {name: case.calls(subjects) for name, case in chosen(CASES, options).items()}
        found = measure(chain(*cases.values()), study(subjects), alone=options.alone)
        for name, calls in cases.items():
            ours, aov, afex = (found[call] for call in calls)
            table.append([name, f"{subjects:,}", ours, aov, lead(ours, aov), afex, lead(ours, afex)])
    show("Median milliseconds", ["Call", "Subjects", "linfit", "aov or car", "Ratio", "afex", "Ratio"], table)

    for subjects in () if options.only else GROWTH:
        call, *_ = CASES["summary, 8 levels"].calls(subjects)
        ours = measure([call], study(subjects))[call]
        growth.append([f"{subjects:,}", ours, figure(ours.seconds / (8 * subjects) * 1e9)])
    show("A fit and its summary", ["Subjects", "Milliseconds", "Nanoseconds a row"], growth)


if __name__ == "__main__":
    main()
