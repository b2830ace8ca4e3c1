"""How often a default 5% test rejects a true null, and a false one, beside R's usual package on the same data.

python -m benchmarks.calibration [--only TEXT] [--alone] [--replicates N]

A run of 2,000 replicates updates calibration.json, and prints all the rows that are recorded there.
"""

import argparse
import json
import sys
import tempfile
from contextlib import suppress

import numpy as np
import pandas as pd
from tabulate import tabulate

import linfit as lf
from benchmarks.calibration_designs import FAMILIES
from benchmarks.processes import HERE, r_worker, run, save

LEVEL = 0.05
GOAL = 0.075  # The most that a test may reject of true nulls.
REPLICATES = 2000
RECORD = HERE / "calibration.json"
R_LIMIT = 3600  # Seconds for all the replicates of one design.


def nulls(design, replicates):
    """Replicate k has the seed k, so designs with the same generator have the same data."""
    return [design.generator(np.random.default_rng(seed)) for seed in range(replicates)]


def alternatives(design, data_sets):
    return [data.assign(y=data["y"] + design.effect * data["signal"]) for data in data_sets]


def in_linfit(test, data_sets):
    """Each data set's p-value, or NaN where linfit refuses."""
    p_values = np.full(len(data_sets), np.nan)
    for k, data in enumerate(data_sets):
        with suppress(lf.LinfitError):
            p_values[k] = test.linfit(data)
    return p_values


def in_r(test, data_sets):
    stacked = pd.concat(data_sets, ignore_index=True)
    stacked["replicate"] = np.repeat(np.arange(len(data_sets)), [len(data) for data in data_sets])
    with tempfile.TemporaryDirectory() as folder:
        save(stacked, folder)
        *_, found = run(r_worker("calibration_worker.R"), folder, {"call": test.r}, R_LIMIT)
    if "failure" in found:
        sys.exit(f"R or one of its packages: {found['failure']}. Use --alone to run without R.")
    return pd.to_numeric(found["p_values"], errors="coerce")  # R writes its missing values as text.


def rates(null, alternative):
    """From p-values, the shares rejected under each hypothesis, and the NaNs under both. A NaN rejects nothing."""
    nans = int(np.isnan([null, alternative]).sum())
    return {"size": np.mean(null < LEVEL), "power": np.mean(alternative < LEVEL), "nans": nans}


def measure(design, contenders, replicates):
    null = nulls(design, replicates)
    both = null, alternatives(design, null)
    return {side: rates(*(call(design.test, sets) for sets in both)) for side, call in contenders.items()}


def _cells(result):
    if result is None:
        return ["", "", ""]
    size = f"{100 * result['size']:.1f}"
    return [f"**{size}**" if result["size"] > GOAL else size, f"{100 * result['power']:.0f}", result["nans"]]


def table(results):
    """Percentages, with a rate above the goal in bold, and † for a known exception."""
    rows = []
    for family, designs in FAMILIES.items():
        measured = [design for design in designs if design.name in results]
        if measured:
            rows.append([f"*{family}*"])
        for design in measured:
            ours, theirs = (_cells(results[design.name].get(side)) for side in ("linfit", "R"))
            rows.append([design.name + " †" * design.exception, *ours, design.test.package, *theirs])
    headers = ["Design", "linfit: null", "power", "NaN", "R", "null", "power", "NaN"]
    return tabulate(rows, headers, "github", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the designs whose name or family contains this")
    parser.add_argument("--alone", action="store_true", help="run linfit and not R")
    parser.add_argument("--replicates", type=int, default=REPLICATES, help="any other number is not recorded")
    options = parser.parse_args()
    recording = options.replicates == REPLICATES
    results = json.loads(RECORD.read_text()) if recording else {}
    contenders = {"linfit": in_linfit} if options.alone else {"linfit": in_linfit, "R": in_r}
    for family, designs in FAMILIES.items():
        for design in designs:
            if options.only not in f"{family}: {design.name}":
                continue
            print(design.name, file=sys.stderr)
            results.setdefault(design.name, {}).update(measure(design, contenders, options.replicates))
            if recording:
                lines = [f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items()]
                RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(table(results))


if __name__ == "__main__":
    main()
