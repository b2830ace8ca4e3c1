"""From a DataFrame to errors clustered by unit, with absorbed factors, beside fixest and pyfixest.

python -m benchmarks.panels [--only TEXT] [--alone]
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.processes import beside, machine, measure, milliseconds, save

# Rows, absorbed factors, and the target ratio.
WORKLOADS = {
    "Units": (10**6, "unit", 2),
    "Units and 10 periods": (10**6, "unit + period", 2),
    "Those, and 4,300 firms at random": (10**6, "unit + period + random", 2),
    "Units, periods and a chain of firms": (10**6, "unit + period + chain", 5),
    "Units, periods and movers among 10,000 firms": (10**6, "unit + period + moved", 5),
    "A chain of two factors, and 20,000 levels at random": (10**6, "unit + shifted + scattered", 5),
    "10M rows, units and periods": (10**7, "unit + period", 2),
}


def panel(rows, factors, seed=0):
    """Each unit has 10 rows. Firms are of skewed size, and each period 5% of the units move."""
    rng, units = np.random.default_rng(seed), rows // 10
    moves = rng.random((units, 10)) < 0.05
    moves[:, 0] = True
    sizes = rng.lognormal(size=10_000)
    columns = {
        "unit": np.arange(rows) // 10,
        "period": np.arange(rows) % 10,
        "random": rng.integers(4300, size=rows),
        "chain": np.arange(rows) % 4348,  # With a multiple of 10, the links would not join up.
        "moved": rng.choice(10_000, moves.sum(), p=sizes / sizes.sum())[moves.cumsum() - 1],
    }
    if "shifted" in factors:  # Here a unit has 6 rows, and shares half of them with each of two shifted levels.
        row = np.arange(rows)
        columns = {"unit": row // 6, "shifted": (row + 3) // 6, "scattered": rng.integers(rows // 50, size=rows)}
    frame = pd.DataFrame({name: columns[name] for name in factors.split(" + ")})
    effects = sum(rng.normal(size=codes.max() + 1)[codes] for codes in frame.to_numpy().T)
    x = rng.normal(size=(3, rows)) + effects / 2
    return frame.assign(x1=x[0], x2=x[1], x3=x[2], y=x.sum(axis=0) + effects + rng.normal(size=rows))


def contenders(factors):
    formula = f"y ~ x1 + x2 + x3 | {factors}"
    as_codes = "data[] <- lapply(data, function(v) if (is.factor(v)) as.integer(v) else v)"
    return {
        "linfit": ("Python", "import linfit as lf", f"(f := lf.lm('{formula}', data).robust(cluster='unit')).coef, f.se", "[part['x1'] for part in result]"),
        "fixest": ("R", f"need('fixest'); setFixest_nthreads(0); setFixest_notes(FALSE); {as_codes}", f"coeftable(feols({formula}, data, cluster = ~unit, fixef.rm = 'none'))", "result['x1', 1:2]"),
        "pyfixest": ("Python", "import pyfixest as pf", f"pf.feols('{formula}', data, vcov={{'CRV1': 'unit'}}, fixef_rm='none', lean=True, copy_data=False, store_data=False).tidy()", "result.iloc[0, :2]"),
    }  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run only the workloads whose names contain this")
    parser.add_argument("--alone", action="store_true", help="time linfit and no peer")
    options, table = parser.parse_args(), []
    for name, (rows, factors, target) in WORKLOADS.items():
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            save(panel(rows, factors), folder)
            jobs = list(contenders(factors).values())[: 1 if options.alone else None]
            ours, *peers = found = [measure(folder, *job) for job in jobs]
        ratio = min((peer["seconds"] for peer in peers if "failure" not in peer), default=np.nan) / ours["seconds"]
        memory = " / ".join(f"{result.get('memory', np.nan):,.0f}" for result in found)
        times = [milliseconds(ours["seconds"]), *(beside(ours, peer, 1e-4) for peer in peers), "", ""][:3]
        table.append([name, *times, f"{ratio:.1f}", target, memory])
    print(f"{machine()}\n\nMedian milliseconds, and extra peak memory in MiB\n")
    print(
        tabulate(
            table,
            ["Workload", "linfit", "fixest", "pyfixest", "Ratio", "Target", "Memory"],
            "pipe",
            disable_numparse=True,
        )
    )


if __name__ == "__main__":
    main()
