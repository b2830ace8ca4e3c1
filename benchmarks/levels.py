"""Each analysis beside a factor of many levels, fit included, as a multiple of the plain fit's time. The target is 10.

python -m benchmarks.levels [LEVELS ...]
"""

import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
from tabulate import tabulate

import linfit as lf
from benchmarks.processes import machine, milliseconds

ROWS, PLAIN = 150_000, "y ~ x1 + x2 + h + g"
MODELS = {
    "plain": (PLAIN, {}),
    "aliased": ("y ~ x1 + x2 + both + h + g", {}),
    "nested": ("y ~ x1 + x2 + h + region + g", {}),
    "constant within": ("y ~ x1 + x2 + size + h + g", {}),
    "R² 0.99999": ("tight ~ x1 + x2 + h + g", {}),
    "binary": ("binary ~ x1 + x2 + h + g", {}),
    "weight zero": (PLAIN, {"weights": "w"}),
    "no intercept": ("y ~ 0 + g + x1 + x2 + h", {}),
    "sum": (PLAIN, {"contrasts": "sum"}),
    "SAS": (PLAIN, {"contrasts": "sas"}),
}
CALLS = {
    "fit": lambda fit, new: (fit.coef, fit.se),
    "summary": lambda fit, new: fit.summary(),
    "anova": lambda fit, new: fit.anova(),
    "Type II": lambda fit, new: fit.anova(type=2),
    "Type III": lambda fit, new: fit.anova(type=3),
    "estimate": lambda fit, new: fit.estimate("h1 - h2"),
    "predict, intervals": lambda fit, new: fit.predict(new, interval="confidence"),
    "emmeans": lambda fit, new: fit.emmeans("h").pairs(),
    "hatvalues": lambda fit, new: fit.hatvalues(),
    "cooks_distance": lambda fit, new: fit.cooks_distance(),
    "drop1": lambda fit, new: fit.drop1(),
    "diagnostics": lambda fit, new: fit.diagnostics(),
    "HC1": lambda fit, new: fit.robust("HC1").se,
    "HC3": lambda fit, new: fit.robust("HC3").se,
    "HC1, clustered by the factor": lambda fit, new: fit.robust("HC1", cluster="g").se,
    "HC1, clustered across it": lambda fit, new: fit.robust("HC1", cluster="id").se,
}


def data(levels):
    rng = np.random.default_rng(0)
    g = rng.permutation(np.arange(ROWS) % levels)
    frame = pd.DataFrame({"x1": rng.normal(size=ROWS), "x2": rng.normal(size=ROWS), "id": rng.integers(100, size=ROWS)})
    frame["g"] = pd.Categorical.from_codes(g, [f"{i:05}" for i in range(levels)])
    frame["h"], frame["region"] = pd.Categorical(rng.integers(4, size=ROWS)), pd.Categorical(g * 10 // levels)
    frame["both"], frame["size"], frame["w"] = frame.x1 + frame.x2, rng.normal(size=levels)[g], (g != 7) * 1.0
    signal, noise = frame.x1 + rng.normal(size=levels)[g], rng.normal(size=ROWS)
    return frame.assign(y=signal + noise, tight=signal + 0.0045 * noise, binary=(signal + noise > 0) * 1.0)


def analysed(call, frame, new, model):
    formula, options = MODELS[model]
    return CALLS[call](lf.lm(formula, frame, **options), new)


def seconds(repeats, *arguments):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        analysed(*arguments)
        times.append(time.perf_counter() - start)
    return np.median(times)


def peak(*arguments):
    tracemalloc.start()
    analysed(*arguments)
    found = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return found / 2**20


def main(*counts):
    print(machine())
    for levels in counts or (2000, 19_000):
        frame = data(levels)
        new = frame.query("w > 0").head(10_000)
        plain = seconds(25, "fit", frame, new, "plain")
        table = [[call, *(f"{seconds(3, call, frame, new, model) / plain:.1f}" for model in MODELS)] for call in CALLS]
        most = max(peak(call, frame, new, model) for call in CALLS for model in ("nested", "sum"))
        print(f"\n{levels:,} levels, {ROWS:,} rows. The plain fit takes {milliseconds(plain)} ms.")
        print(f"Peak memory is {most:.0f} MiB.\n")
        print(tabulate(table, ["Call", *MODELS], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
