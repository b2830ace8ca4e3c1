"""Correct digits on NIST's Statistical Reference Datasets, beside R and statsmodels.

python -m benchmarks.accuracy FOLDER [--alone]

The folder has a CSV file for each set, and certified.json. It fails if linfit is more than a digit under the float64
limit anywhere, which is the README's claim. With --alone it needs no peer.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import linfit as lf
from benchmarks.processes import r_worker, run

SHUFFLES = 50
MEASURES = "coef", "sigma", "f", "se"
ALLOWED = 1  # Digits below the float64 limit.


def digits(found, certified):
    """The log relative error of the worst value; the absolute one where the certified value is zero."""
    errors = np.abs(np.array(found, float) - certified) / np.where(np.equal(certified, 0), 1, np.abs(certified))
    return float(np.nan_to_num(-np.log10(np.clip(errors.max(), 1e-15, 1))))


def with_linfit(formula, data):
    fit = lf.lm(formula, data)
    return {"coef": fit.coef, "se": fit.se, "sigma": fit.sigma, "f": fit.anova()["F value"].iloc[0]}


def with_statsmodels(formula, data):
    try:
        import statsmodels.formula.api as smf
    except ImportError:
        return {}
    with warnings.catch_warnings(action="ignore"):
        fit = smf.ols(formula.replace("^", "**"), data).fit()
        return {"coef": fit.params, "se": fit.bse, "sigma": fit.scale**0.5, "f": fit.fvalue}


def main(folder, alone):
    sets, table, worst = json.loads(Path(folder, "certified.json").read_text()), [], dict.fromkeys(MEASURES, 0.0)
    job = {name: [str(Path(folder, f"{name}.csv").resolve()), given["formula"]] for name, given in sets.items()}
    with tempfile.TemporaryDirectory() as scratch:
        from_r = {} if alone else list(run(r_worker("accuracy_worker.R"), scratch, job))[-1]
    for name, certified in sets.items():
        # Python's own parser rounds correctly.
        data = pd.read_csv(job[name][0], dtype=str).map(float)
        orders = [
            data,
            data[::-1],
            data.sort_values("y"),
            *(data.sample(frac=1, random_state=i) for i in range(SHUFFLES)),
        ]
        ours = [with_linfit(certified["formula"], rows) for rows in orders]
        peers = () if alone else (from_r.get(name, {}), with_statsmodels(certified["formula"], data))
        measures = [measure for measure in MEASURES if measure in certified]
        limits = [certified["float64_limit"][measure] for measure in measures]
        least = [min(digits(found[measure], certified[measure]) for found in ours) for measure in measures]
        worst |= {m: max(worst[m], limit - value) for m, limit, value in zip(measures, limits, least, strict=True)}
        others = [[digits(found[m], certified[m]) for m in measures] if found else [] for found in peers]
        table.append(
            [
                name,
                *(" / ".join(f"{abs(value):.1f}" for value in part) or "missing" for part in (limits, least, *others)),
            ]
        )
    print(f"Coefficients / sigma / standard errors, or F. linfit's are the worst of {len(orders)} row orders.\n")
    print(
        tabulate(
            table,
            ["Set", "float64 limit", "linfit", *["R", "statsmodels"] * (not alone)],
            "pipe",
            disable_numparse=True,
        )
    )
    print("\nMost digits below the limit:", ", ".join(f"{measure} {gap:.2f}" for measure, gap in worst.items()))
    return max(worst.values()) > ALLOWED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], "--alone" in sys.argv) if len(sys.argv) > 1 else __doc__)
