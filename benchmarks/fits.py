"""From a DataFrame and a formula to coefficients and standard errors, beside the peers.

python -m benchmarks.fits [--plain] [--only TEXT] [--alone] [--chart FILE]
"""

import compileall
import subprocess
import sys

import numpy as np
import pandas as pd

from benchmarks.harness import (
    FIXEST,
    LINFIT,
    PYTHON,
    R,
    checked,
    figure,
    lead,
    least,
    measure,
    milliseconds,
    parser,
    show,
)
from benchmarks.processes import HERE
from benchmarks.workloads import WORKLOADS

NAMES = ["linfit", "R lm", "fixest", "statsmodels", "pyfixest", "scikit-learn"]
CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (20 * 2**30,) * 2)"
# In standard errors: some peers iterate, and some square the condition number.
TOLERANCE = 1e-3


def contenders(workload):
    """In the order of NAMES. Each answers with x1's coefficient and standard error."""
    formula, absorbed, weights = (
        workload.formula,
        workload.fixest_formula,
        "w" if workload.variant == "weights" else None,
    )
    statsmodels = f"smf.wls('{formula}', data, weights=data.w)" if weights else f"smf.ols('{formula}', data)"
    in_python, in_r = (
        "[part['x1'] for part in result]",
        {"prepare": "weights <- data[['w']]", "answer": "result['x1', 1:2]"},
    )
    return [
        LINFIT.of(f"(f := lf.lm('{formula}', data, weights={weights!r})).coef, f.se", setup=f"{CAP}; import linfit as lf", answer=in_python),
        R.of(f"coef(summary(lm({formula}, data, weights = weights)))", **in_r),
        R.of(f"coeftable(feols({absorbed}, data, weights = weights, vcov = 'iid'))", setup=FIXEST, **in_r),
        PYTHON.of(f"(f := {statsmodels}.fit()).params, f.bse", setup=f"{CAP}; import statsmodels.formula.api as smf", answer=in_python),
        PYTHON.of(f"(f := pf.feols('{absorbed}', data, weights={weights!r}, vcov='iid')).coef(), f.se()", setup=f"{CAP}; import pyfixest as pf", answer=in_python),
        PYTHON.of("scikit_learn(workload, data)", setup=f"{CAP}; import sklearn.linear_model; from benchmarks.fits import scikit_learn", prepare=f"from benchmarks.workloads import Workload; workload = {workload!r}", answer="result.coef_[0]"),
    ]  # fmt: skip


def scikit_learn(workload, data):
    """It has no formulas and gives no standard errors. Many levels go in as a sparse matrix."""
    from scipy import sparse
    from sklearn.linear_model import LinearRegression

    rows = data.dropna() if workload.variant == "missing" else data
    columns = [rows[workload.columns].to_numpy()]
    codes = [pd.factorize(rows[name])[0] for name in workload.levels]
    if workload.crossed:
        a, b = codes
        codes.append(np.where((a > 0) & (b > 0), (b - 1) * a.max() + a, 0))
    many = any(cells.max() > 50 for cells in codes)
    for cells in codes:
        indicators = sparse.csr_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)))[:, 1:]
        columns.append(indicators if many else indicators.toarray())
    stack = sparse.hstack if many else np.hstack
    X = stack(columns) if len(columns) > 1 else columns[0]
    return LinearRegression().fit(X, rows["y"], sample_weight=rows.get("w"))


def results(workload, data, alone, failed):
    """`failed` has the results, by place, of those that could not do the plain workload. They are not tried again."""
    calls = contenders(workload)
    found = measure([call for place, call in enumerate(calls) if place not in failed], data, alone=alone)
    return [failed.get(place, found[call]) for place, call in enumerate(calls)]


def row_of_times(workload, ours, *peers):
    error = ours.answer[1] if ours.answer else None
    row = [workload.name, ours, *(checked(peer, ours, TOLERANCE, error) for peer in peers), lead(ours, *peers)]
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return [*row, workload.target]


def import_seconds(module):
    """With bytecode in place, as after an install."""
    compileall.compile_dir(HERE.parent / "linfit", quiet=1)
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout for _ in range(7)]
    return np.median([float(text or "nan") for text in runs])


def chart(ratios, path):
    import matplotlib.pyplot as plt

    figure, axis = plt.subplots(figsize=(7, 3.8), layout="constrained")
    names, values = [workload.name for workload, _ in ratios], [ratio for _, ratio in ratios]
    axis.barh(names, np.subtract(values, 1), left=1, color="#1f4e79")
    axis.scatter([workload.target for workload, _ in ratios], names, marker="|", s=250, color="#e67e22", label="Target")
    for i, value in enumerate(values):
        axis.text(max(value, ratios[i][0].target) * 1.05, i, f"{value:.1f}×", va="center", fontsize=9)
    axis.set(xscale="log", xlim=(1, 1.6 * max(values)), xlabel="Times as fast as the fastest peer")
    axis.set_xticks(ticks := [t for t in (1, 2, 5, 10, 20, 50) if t < 1.6 * max(values)], map(str, ticks))
    axis.invert_yaxis()
    axis.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--plain", action="store_true", help="skip the variants with weights, missing rows and text")
    arguments.add_argument("--chart", help="draw the ratios of the plain workloads in this file")
    options, times, memory, ratios = arguments.parse_args(), [], [], []
    for plain in (workload for workload in WORKLOADS if options.only in workload.name):
        data = plain.data()
        ours, *peers = found = results(plain, data, options.alone, {})
        times.append(row_of_times(plain, *found))
        ratios.append((plain, least(peer.seconds for peer in peers) / ours.seconds))
        sizes = [data.memory_usage(deep=True).sum() / 2**20, *(result.memory for result in found)]
        firsts = ours.first, least(peer.first for peer in peers)
        memory.append([plain.name, *map(figure, sizes), *map(milliseconds, firsts)])
        for variant in [] if options.plain else plain.variants():
            failed = {place: result for place, result in enumerate(found) if result.failure}
            found = results(variant, variant.data(), options.alone, failed)
            times.append(row_of_times(variant, *found))
    show("Median milliseconds", ["Workload", *NAMES, "Ratio", "Target"], times)
    headers = ["Workload", "Input", *NAMES, "linfit's first call", "Fastest peer's"]
    show("Extra peak memory in MiB, and the first call in milliseconds", headers, memory)
    ours, theirs = import_seconds("linfit"), import_seconds("statsmodels.formula.api")
    print(f"import linfit {ours:.2f} s, import statsmodels.formula.api {theirs:.2f} s")
    if options.chart:
        chart(ratios, options.chart)


if __name__ == "__main__":
    main()
