"""How time and memory grow: each job at two sizes, the second ten times the first. A ratio near 10 is linear.

python -m benchmarks.growth [--only TEXT]
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import features
from benchmarks.harness import LINFIT, chosen, figure, measure, parser, ratio, show


def frame(rows, groups, numbers=3):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(numbers, rows)).T).add_prefix("x")
    y = x.iloc[:, : (numbers + 1) // 2].sum(axis=1) + rng.normal(size=rows)
    return x.assign(y=y, g=np.arange(rows) * groups // rows)


# The data, from a size.
BY = {
    "files": lambda count: frame(1000 * count, 100 * count),
    "clusters": lambda count: frame(2 * count, count, 10),
    "means": lambda count: frame(5 * count, count),
    "terms": lambda count: frame(5000, 1, count),
    "rows": features.data,
}
IN_FILES = """
(files := folder / "rows").mkdir(exist_ok=True)
for i in range(len(data) // 1000):
    data[1000 * i : 1000 * (i + 1)].to_parquet(files / f"{i:04}.parquet")
"""
# What grows, its smaller size, and the call.
JOBS = {
    "Clustered HC1, by files": ("files", 100, LINFIT.of("lf.lm('y ~ x0 + x1 + x2', files).robust('HC1', cluster='g').se", prepare=IN_FILES)),
    "Clustered HC1, by clusters": ("clusters", 50_000, LINFIT.of("fit.robust('HC1', cluster='g').se", prepare="fit = lf.lm('y ~ . - g + factor(g %% 12)', data)")),
    "Dunnett, by means": ("means", 100, LINFIT.of("means.contrast()", prepare="means = lf.lm('y ~ x0 + factor(g)', data).emmeans('g')")),
}  # fmt: skip
for name in "step", "drop1", "anova", "vif", "diagnostics", "robust":
    JOBS[f"{name}, by terms"] = "terms", 30, LINFIT.of(f"fit.{name}()", prepare="fit = lf.lm('y ~ . - g', data)")
for name, feature in features.FEATURES.items():
    code, prepare = f"(fit := lf.lm(formula, data)), {feature.linfit}", f"formula = '{feature.formula}'"
    JOBS[f"{name}, by rows"] = "rows", 100_000, LINFIT.of(code, setup=features.IN_LINFIT, prepare=prepare)


def main():
    by_data, table = defaultdict(dict), []
    for name, (grows, size, call) in chosen(JOBS, parser(__doc__).parse_args()).items():
        by_data[grows, size][name] = replace(call, budget=0, repeats=1)
    for (grows, size), calls in by_data.items():
        traced = {name: replace(call, traced=True) for name, call in calls.items()}
        smaller = measure(calls.values(), BY[grows](size), limit=None)
        larger = measure(traced.values(), BY[grows](10 * size), limit=None)
        for name, call in calls.items():
            small, large = smaller[call], larger[traced[name]]
            table.append([name, f"{size:,}", small, large, ratio(large.seconds, small.seconds), figure(large.memory)])
    show("Growth", ["Job", "Size", "Milliseconds", "At ten times the size", "Ratio", "Peak MiB"], table)


if __name__ == "__main__":
    main()
