"""From a DataFrame to errors clustered by unit, with absorbed factors, beside fixest and pyfixest.

python -m benchmarks.panels [--only TEXT] [--alone]
"""

import numpy as np
import pandas as pd

from benchmarks.harness import FIXEST, LINFIT, PYTHON, R, checked, chosen, figure, lead, measure, parser, show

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
    return [
        LINFIT.of(f"(f := lf.lm('{formula}', data).robust(cluster='unit')).coef, f.se", answer="[part['x1'] for part in result]"),
        R.of(f"coeftable(feols({formula}, data, cluster = ~unit, fixef.rm = 'none'))", setup=f"{FIXEST}; {as_codes}", answer="result['x1', 1:2]"),
        PYTHON.of(f"pf.feols('{formula}', data, vcov={{'CRV1': 'unit'}}, fixef_rm='none', lean=True, copy_data=False, store_data=False).tidy()", setup="import pyfixest as pf", answer="result.iloc[0, :2]"),
    ]  # fmt: skip


def main():
    options, table = parser(__doc__).parse_args(), []
    for name, (rows, factors, target) in chosen(WORKLOADS, options).items():
        calls = contenders(factors)
        found = measure(calls, panel(rows, factors), alone=options.alone)
        ours, *peers = (found[call] for call in calls)
        memory = " / ".join(figure(found[call].memory) or "–" for call in calls)
        table.append([name, ours, *(checked(peer, ours, 1e-4) for peer in peers), lead(ours, *peers), target, memory])
    show("Median milliseconds", ["Workload", "linfit", "fixest", "pyfixest", "Ratio", "Target", "Extra MiB"], table)


if __name__ == "__main__":
    main()
