"""How time and memory grow: each job at two sizes, the second ten times the first. A ratio near 10 is linear.

python -m benchmarks.growth [TEXT]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import linfit as lf
from benchmarks import feature_calls
from benchmarks.processes import machine, milliseconds


def frame(rows, groups, numbers=3):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(numbers, rows)).T).add_prefix("x")
    y = x.iloc[:, : (numbers + 1) // 2].sum(axis=1) + rng.normal(size=rows)
    return x.assign(y=y, g=np.arange(rows) * groups // rows)


def files(count, folder):
    rows = frame(1000 * count, 100 * count)
    for i in range(count):
        rows[1000 * i : 1000 * (i + 1)].to_parquet(Path(folder, f"{i:04}.parquet"))
    return lambda: lf.lm("y ~ x0 + x1 + x2", folder).robust("HC1", cluster="g").se


def clusters(count, folder):
    fit = lf.lm("y ~ . - g + factor(g %% 12)", frame(2 * count, count, 10))
    return lambda: fit.robust("HC1", cluster="g").se


def terms(call):
    return lambda count, folder: getattr(lf.lm("y ~ . - g", frame(5000, 1, count)), call)


def dunnett(count, folder):
    return lf.lm("y ~ x0 + factor(g)", frame(5 * count, count)).emmeans("g").contrast


def by_rows(feature):
    def job(count, folder):
        data = feature_calls.data(count)
        names = {"lf": lf, "data": data, "formula": feature.formula, "small": lf.lm("y ~ x1 + a", data)}
        names |= {"X": data.iloc[:, :14].to_numpy(), "y": data["y"], "saved": lambda figure: figure.canvas.draw()}
        return lambda: eval(feature.linfit, names | {"fit": lf.lm(feature.formula, data)})

    return job


# What makes each job, and its smaller size.
JOBS = {
    "Clustered HC1, by files": (files, 100),
    "Clustered HC1, by clusters": (clusters, 50_000),
    "Dunnett, by means": (dunnett, 100),
    **{f"{call}, by terms": (terms(call), 30) for call in ("step", "drop1", "anova", "vif", "diagnostics", "robust")},
    **{f"{name}, by rows": (by_rows(feature), 100_000) for name, feature in feature_calls.FEATURES.items()},
}


def measure(make, size):
    """Seconds, and the peak of allocated MiB."""
    with tempfile.TemporaryDirectory() as folder:
        call = make(size, folder)
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.perf_counter()
        call()
        return time.perf_counter() - start, peak / 2**20


def main(only=""):
    table = []
    for name, (make, size) in JOBS.items():
        if only in name:
            (small, _), (large, peak) = measure(make, size), measure(make, 10 * size)
            times = [milliseconds(small), milliseconds(large), f"{large / small:.1f}"]
            table.append([name, f"{size:,}", *times, f"{peak:,.0f}"])
    headers = ["Job", "Size", "Milliseconds", "At ten times the size", "Ratio", "Peak MiB"]
    print(f"{machine()}\n\n{tabulate(table, headers, 'pipe', disable_numparse=True)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
