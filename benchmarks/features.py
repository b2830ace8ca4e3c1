"""Every other call, at 200 rows and at 200,000, beside R and statsmodels.

python -m benchmarks.features [--only TEXT] [--alone]
"""

import argparse
import tempfile

from tabulate import tabulate

from benchmarks.feature_calls import FEATURES, data
from benchmarks.processes import machine, milliseconds, python_worker, r_worker, run, save

SIZES = 200, 200_000


def measure(peer, features, folder):
    """Seconds by feature, or why there are none. A worker that fails is started again for the features after that."""
    calls = {name: (getattr(f, peer), f.formula) for name, f in features.items() if getattr(f, peer)}
    command, found = r_worker("feature_worker.R") if peer == "r" else python_worker("feature_worker"), {}
    while pending := {name: call for name, call in calls.items() if name not in found}:
        for result in run(command, folder, {"peer": peer, "calls": pending}):
            if "failure" in result:
                found[next(name for name in pending if name not in found)] = result["failure"]
            elif "name" in result:
                found[result["name"]] = result["seconds"]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the calls whose names contain this")
    parser.add_argument("--alone", action="store_true", help="time linfit and no peer")
    options = parser.parse_args()
    features = {name: feature for name, feature in FEATURES.items() if options.only in name}
    table, headers = {name: [name] for name in features}, ["Call"]
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            save(data(rows), folder)
            found = [
                measure(peer, features, folder) for peer in ["linfit", "r", "statsmodels"][: 1 if options.alone else 3]
            ]
        headers += [*[f"linfit, {rows:,} rows", "R", "statsmodels"][: len(found)], "Ratio"]
        for name, row in table.items():
            ours, *peers = results = [times.get(name, "") for times in found]
            row += [result if isinstance(result, str) else milliseconds(result) for result in results]
            timed = [result for result in peers if not isinstance(result, str)]
            ratio = min(timed) / ours if timed else None
            row.append("" if ratio is None else f"{ratio:,.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}")
    print(f"{machine()}\n\nMedian milliseconds\n")
    print(tabulate(table.values(), headers, "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
