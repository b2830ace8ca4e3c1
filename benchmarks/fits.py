"""From a DataFrame and a formula to coefficients and standard errors, beside the peers.

python -m benchmarks.fits [--plain] [--only TEXT] [--chart FILE]
"""

import argparse
import compileall
import subprocess
import sys
import tempfile

import numpy as np
from tabulate import tabulate

from benchmarks.processes import HERE, machine, milliseconds, python_worker, r_worker, run, save
from benchmarks.workloads import WORKLOADS

PEERS = ["R lm", "fixest", "statsmodels", "pyfixest", "scikit-learn"]


def measure(workload, known_failures):
    """Each contender's report. One that could not do the plain workload is not tried on its variants."""
    data, found = workload.data(), dict(known_failures)
    job = {"formula": workload.formula, "fixest_formula": workload.fixest_formula, "numbers": workload.columns}
    job |= {"factors": list(workload.levels), "crossed": workload.crossed, "missing": workload.variant == "missing"}
    with tempfile.TemporaryDirectory() as folder:
        save(data, folder)
        for name in ["linfit", *PEERS]:
            if name not in found:
                command = r_worker("fit_worker.R") if name in ("R lm", "fixest") else python_worker("fit_worker")
                found[name] = list(run(command, folder, job | {"peer": name}))[-1]
    return found, data.memory_usage(deep=True).sum() / 2**20


def agrees(ours, theirs):
    """To a thousandth of a standard error: some peers iterate, and some square the condition number."""
    return all(
        b is None or abs(a - b) <= 1e-3 * ours["answer"][1]
        for a, b in zip(ours["answer"], theirs["answer"], strict=True)
    )


def cell(ours, theirs):
    return theirs.get("failure") or milliseconds(theirs["seconds"]) + ("" if agrees(ours, theirs) else " (differs)")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain", action="store_true", help="skip the variants with weights, missing rows and text")
    parser.add_argument("--only", default="", help="run only the workloads whose names contain this")
    parser.add_argument("--chart", help="draw the ratios of the plain workloads in this file")
    options = parser.parse_args()
    times, memory, ratios = [], [], []
    for plain in (workload for workload in WORKLOADS if options.only in workload.name):
        failures = {}
        for workload in [plain, *([] if options.plain else plain.variants())]:
            found, size = measure(workload, failures)
            failures = {name: result for name, result in found.items() if "failure" in result}
            ours = found["linfit"]
            ratio = (
                min((found[name]["seconds"] for name in PEERS if name not in failures), default=np.nan)
                / ours["seconds"]
            )
            times.append(
                [
                    workload.name,
                    *(cell(ours, found[name]) for name in ["linfit", *PEERS]),
                    f"{ratio:.1f}",
                    workload.target,
                ]
            )
            print(*times[-1], sep=" | ", file=sys.stderr, flush=True)
            if workload is plain:
                ratios.append((workload, ratio))
                extra = (f"{found[name]['memory']:,.0f}" if name not in failures else "" for name in ["linfit", *PEERS])
                first = min((found[name]["first"] for name in PEERS if name not in failures), default=np.nan)
                memory.append([workload.name, f"{size:,.0f}", *extra, milliseconds(ours["first"]), milliseconds(first)])
    print(f"{machine()}\n\nMedian milliseconds\n")
    print(tabulate(times, ["Workload", "linfit", *PEERS, "Ratio", "Target"], "pipe", disable_numparse=True))
    print("\nExtra peak memory in MiB, and the first call in milliseconds\n")
    headers = ["Workload", "Input", "linfit", *PEERS, "linfit's first call", "Fastest peer's"]
    print(tabulate(memory, headers, "pipe", disable_numparse=True))
    ours, theirs = import_seconds("linfit"), import_seconds("statsmodels.formula.api")
    print(f"\nimport linfit {ours:.2f} s, import statsmodels.formula.api {theirs:.2f} s")
    if options.chart:
        chart(ratios, options.chart)


if __name__ == "__main__":
    main()
