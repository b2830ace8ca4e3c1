"""Means, comparisons, Type III tests and slopes: beside R's emmeans, and beside a factor of many levels.

python -m benchmarks.means [--alone]
"""

# ruff: noqa: E501  (a table of calls)

import argparse
import tempfile
import time

import numpy as np
import pandas as pd
from tabulate import tabulate

import linfit as lf
from benchmarks.processes import machine, milliseconds, r_worker, run, save

SIZES = 200, 200_000
FORMULA = "log(y) ~ a * b + a * x + I(x^2)"
# Each starts from the fit. `M` stands for R's emmeans(fit, "a").
CALLS = {
    "emmeans": (lambda fit: fit.emmeans("a"), "summary(M)"),
    "pairs, with intervals": (lambda fit: fit.emmeans("a").pairs(), "summary(pairs(M), infer = TRUE)"),
    "ratios": (lambda fit: fit.emmeans("a | b", type="response").pairs(), "summary(pairs(emmeans(fit, ~ a | b, type = 'response')), infer = TRUE)"),
    "one-sided Dunnett": (lambda fit: fit.emmeans("a").contrast(alternative="greater"), "summary(contrast(M, 'trt.vs.ctrl', adjust = 'mvt'), infer = TRUE, side = '>')"),
    "consec": (lambda fit: fit.emmeans("a").contrast("consec"), "summary(contrast(M, 'consec'), infer = TRUE)"),
    "eff": (lambda fit: fit.emmeans("a").contrast("eff"), "summary(contrast(M, 'eff'), infer = TRUE)"),
    "poly, with scores": (lambda fit: fit.emmeans("a").contrast("poly", scores=[0, 1, 2, 4, 8]), "summary(contrast(M, 'opoly', scores = c(0, 1, 2, 4, 8)), infer = TRUE)"),
    "interaction": (lambda fit: fit.emmeans("a*b").contrast(interaction="consec"), "summary(contrast(emmeans(fit, ~ a * b), interaction = 'consec'), infer = TRUE)"),
    "cld (R: the tests alone)": (lambda fit: fit.emmeans("a").cld(), "{ m <- M; summary(m); summary(pairs(m)) }"),
    "emtrends": (lambda fit: fit.emtrends("a", var="x"), "summary(emtrends(fit, 'a', var = 'x'))"),
    "Type III": (lambda fit: fit.anova(type=3), "joint_tests(fit)"),
    "simple effects": (lambda fit: fit.anova(type=3, by="b"), "joint_tests(fit, by = 'b')"),
    "slopes (R: two model matrices)": (lambda fit: fit.slopes("x"), "average_slope(fit)"),
}  # fmt: skip

LEVELS, ROWS = 19_000, 150_000
MODELS = {
    "plain": ("y ~ x + g + h", {}),
    "nested": ("y ~ x + region + g + h", {}),
    "aliased": ("y ~ x + x2 + size + g + h", {}),
    "a level of weight zero": ("y ~ x + g + h", {"weights": "w"}),
    "no intercept": ("y ~ 0 + g + x + h", {}),
    "sum contrasts": ("y ~ x + g + h", {"contrasts": "sum"}),
}
WIDE_CALLS = {
    "Fit": lambda fit: fit,
    "Type III": lambda fit: fit.anova(type=3),
    "HC1, Type III": lambda fit: fit.robust("HC1").anova(type=3),
    "term=": lambda fit: fit.linear_hypothesis(term="g"),
    "Means of h": lambda fit: fit.emmeans("h"),
    "Means of g": lambda fit: fit.emmeans("g"),
}


def experiment(rows):
    rng = np.random.default_rng(0)
    a, b = np.arange(rows) % 5, rng.integers(3, size=rows)
    frame = pd.DataFrame(
        {"a": pd.Categorical.from_codes(a, list("ABCDE")), "b": pd.Categorical.from_codes(b, list("uvw"))}
    )
    return frame.assign(x=rng.uniform(1, 9, rows), y=np.exp(0.1 * a + rng.normal(size=rows)))


def panel():
    rng = np.random.default_rng(0)
    g = rng.permutation(np.arange(ROWS) % LEVELS)
    frame = pd.DataFrame({"g": g, "region": g % 10, "h": rng.integers(5, size=ROWS)}).astype("category")
    x, size = rng.normal(size=ROWS), rng.normal(size=LEVELS)[g]
    return frame.assign(x=x, x2=2 * x, size=size, w=1.0 * (g != 9), y=x + size + rng.normal(size=ROWS))


def seconds(call, *arguments):
    """The median, after one call that is not counted."""
    times = []
    while len(times) < 4 or sum(times[1:]) < 0.15:
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def beside_r(alone):
    table, headers = {name: [name] for name in CALLS}, ["Call"]
    for rows in SIZES:
        frame, theirs = experiment(rows), {}
        if not alone:
            with tempfile.TemporaryDirectory() as folder:
                save(frame, folder)
                job = {"formula": FORMULA, "calls": {name: code for name, (_, code) in CALLS.items()}}
                theirs = {r["name"]: r["seconds"] for r in run(r_worker("means_worker.R"), folder, job) if "name" in r}
        headers += [f"linfit, {rows:,} rows", "R", "Ratio"]
        fit = lf.lm(FORMULA, frame)
        for name, (call, _) in CALLS.items():
            ours, peer = seconds(call, fit), theirs.get(name)
            table[name] += [milliseconds(ours), *([milliseconds(peer), f"{peer / ours:.1f}"] if peer else ["", ""])]
    return tabulate(table.values(), headers, "pipe", disable_numparse=True)


def many_levels():
    frame = panel()

    def fit_and(call, formula, options):
        return call(lf.lm(formula, frame, **options))

    times = {name: [seconds(fit_and, call, *model) for call in WIDE_CALLS.values()] for name, model in MODELS.items()}
    plain = times["plain"][0]
    table = [[name, *(f"{milliseconds(own)} ({own / plain:.1f})" for own in row)] for name, row in times.items()]
    return tabulate(table, ["Model", *WIDE_CALLS], "pipe", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="time linfit and not R")
    print(f"{machine()}\n\nMedian milliseconds, from a fit of {FORMULA}\n\n{beside_r(parser.parse_args().alone)}\n")
    print(f"{LEVELS:,} levels and {ROWS:,} rows: milliseconds with the fit, and as a multiple of the plain fit\n")
    print(many_levels())


if __name__ == "__main__":
    main()
