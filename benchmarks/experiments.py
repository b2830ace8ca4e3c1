"""Designed experiments beside R's aov, afex, emmeans and car: subjects in 2 groups, each in 8 conditions.

python -m benchmarks.experiments [--only TEXT] [--alone]

Every call starts from the data, and so includes its fit.
"""

import argparse
import tempfile
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.processes import machine, milliseconds, python_worker, r_worker, run, save

PYTHON, R = python_worker("experiments_worker"), r_worker("experiments_worker.R")
SIZES = 20, 300, 20_000
GROWTH = 20_000, 80_000, 320_000
# aov has a column for every subject and cell: at 20,000 subjects, 160,000 columns of as many rows.
MOST_FOR_AOV = 300


class Call(NamedTuple):
    linfit: str
    r: str = ""  # With aov, if the call has Error().
    afex: str = ""


ONE, TWO = "y ~ g*t + Error(s/t)", "y ~ g*a*b + Error(s/(a*b))"
AFEX = 'aov_ez("s", "y", data, between = "g", within = {})'
AFEX_ONE, AFEX_TWO = AFEX.format('"t"'), AFEX.format('c("a", "b")')
SEVERAL = "cbind(y, u, v) ~ g*t"
SUM = 'contrasts = list(g = "contr.sum", t = "contr.sum")'
CALLS = {
    "aov, 8 levels": Call(f'lf.aov("{ONE}", data)', f"aov({ONE}, data)", AFEX_ONE),
    "summary, 8 levels": Call(f'lf.aov("{ONE}", data).summary()', f"summary(aov({ONE}, data))", f"summary({AFEX_ONE})"),
    "Type III with GG, 8 levels": Call(f'lf.aov("{ONE}", data).anova(3, "GG")', afex=AFEX_ONE),
    "Type III with GG, 4 × 2": Call(f'lf.aov("{TWO}", data).anova(3, "GG")', afex=AFEX_TWO),
    "sphericity, 4 × 2": Call(f'lf.aov("{TWO}", data).sphericity()', afex=f"summary({AFEX_TWO})"),
    "tidy, 4 × 2, rows missing": Call(f'lf.aov("{TWO}", gaps).tidy()', f"tidy(aov({TWO}, gaps))"),
    "emmeans, 8 levels": Call(
        f'lf.aov("{ONE}", data).emmeans("t", by="g")',
        f"summary(emmeans(aov({ONE}, data, {SUM}), ~ t | g))",
        f"summary(emmeans({AFEX_ONE}, ~ t | g))",
    ),
    "effect_sizes, 8 levels": Call(f'lf.aov("{ONE}", data).anova(3).effect_sizes()', afex=f"anova({AFEX_ONE})"),
    "MANOVA, Type II": Call(f'lf.lm("{SEVERAL}", data).anova(type=2)', f"Manova(lm({SEVERAL}, data))"),
    "MANOVA, Type III": Call(
        f'lf.lm("{SEVERAL}", data).anova(type=3)', f"Manova(lm({SEVERAL}, data, {SUM}), type = 3)"
    ),
}


def study(subjects):
    rng, rows = np.random.default_rng(0), np.arange(8 * subjects)
    s, t = rows // 8, rows % 8
    factors = {"s": s, "g": s % 2, "t": t, "a": t // 2, "b": t % 2}
    frame = pd.DataFrame({name: pd.Categorical(codes).rename_categories(str) for name, codes in factors.items()})
    return frame.assign(**{name: rng.normal(size=subjects)[s] + rng.normal(size=len(s)) + t / 8 for name in "yuv"})


def measure(command, codes, folder):
    """Seconds for each piece of code, or why there are none."""
    found, calls = {}, list(dict.fromkeys(codes))
    for result in run(command, folder, {"calls": calls}):
        if "failure" in result:
            return dict.fromkeys(calls, result["failure"]) | found
        if "name" in result:
            found[result["name"]] = result["seconds"]
    return found


def rows_at(subjects, calls, alone):
    with tempfile.TemporaryDirectory() as folder:
        save(study(subjects), folder)
        ours = measure(PYTHON, [call.linfit for call in calls.values()], folder)
        codes = [code for call in calls.values() for code in call[1:] if code]
        codes = [code for code in codes if subjects <= MOST_FOR_AOV or "Error(" not in code]
        theirs = {} if alone else measure(R, codes, folder)
    for name, call in calls.items():
        row, own = [name, f"{subjects:,}"], ours[call.linfit]
        row.append(own if isinstance(own, str) else milliseconds(own))
        for other in (theirs.get(code, "") for code in call[1:]):
            timed = not isinstance(other, str) and not isinstance(own, str)
            row += [milliseconds(other), f"{other / own:,.{int(other < 20 * own)}f}"] if timed else [other, ""]
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the calls whose names contain this")
    parser.add_argument("--alone", action="store_true", help="time linfit and no peer")
    options = parser.parse_args()
    calls = {name: call for name, call in CALLS.items() if options.only in name}
    rows = [row for subjects in SIZES for row in rows_at(subjects, calls, options.alone)]
    headers = ["Call", "Subjects", "linfit", "aov or car", "Ratio", "afex", "Ratio"]
    print(f"{machine()}\n\nMedian milliseconds\n\n{tabulate(rows, headers, 'pipe', disable_numparse=True)}\n")

    code, rows = CALLS["summary, 8 levels"].linfit, []
    for subjects in () if options.only else GROWTH:
        with tempfile.TemporaryDirectory() as folder:
            save(study(subjects), folder)
            seconds = measure(PYTHON, [code], folder)[code]
        rows.append([f"{subjects:,}", milliseconds(seconds), f"{seconds / (8 * subjects) * 1e9:,.0f}"])
    print(tabulate(rows, ["Subjects", "Fit and summary", "Nanoseconds a row"], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
