"""Thousands of fits in one call, with standard errors: groups beside polars-ols, and responses beside R's lm.fit.

python -m benchmarks.many [--alone]
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.processes import beside, machine, measure, milliseconds, save

BY_GROUP = (
    ("Python", "import linfit as lf", "(f := lf.lm('y ~ x1 + x2 + x3', data, by='g')).coef, f.se", "[part['x1'] for part in result]"),
    (
        "Python",
        "import polars as pl, polars_ols; frame = pl.from_pandas(data)",
        "frame.group_by('g').agg(pl.col('y').least_squares.ols('x1', 'x2', 'x3', add_intercept=True, mode='statistics'))",
        "[np.ravel(result.sort('g').to_series(1).explode().struct.field(name).list.first()) for name in ('coefficients', 'standard_errors')]",
    ),
)  # fmt: skip
# Both make the same responses, from the data's own columns.
RESPONSES = (
    (
        "Python",
        "import linfit as lf; Y = np.sin(np.outer(data['y'], np.arange(1, 20001)))",
        "(f := lf.lm('Y ~ x1 + x2 + x3', data, env={'Y': Y})).coef, f.se",
        "[part.loc['x1'] for part in result]",
    ),
    (
        "R",
        "Y <- sin(outer(data$y, 1:20000)); X <- model.matrix(~ x1 + x2 + x3, data)",
        "f <- lm.fit(X, Y); list(f$coefficients, sqrt(outer(diag(chol2inv(f$qr$qr)), colSums(f$residuals^2) / 196)))",
        "c(result[[1]][2, ], result[[2]][2, ])",
    ),
)
WORKLOADS = {
    "20,000 groups of 50, sorted": (20_000, 50, False, BY_GROUP, 10),
    "20,000 groups of 50, shuffled": (20_000, 50, True, BY_GROUP, 10),
    "20 groups of 50,000, shuffled": (20, 50_000, True, BY_GROUP, 2),
    "200,000 groups of 5, shuffled": (200_000, 5, True, BY_GROUP, 2),
    "200 rows, 20,000 responses": (1, 200, False, RESPONSES, 2),
}


def grouped(groups, size, shuffled):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(dict(zip(["y", "x1", "x2", "x3"], rng.normal(size=(4, groups * size)), strict=True)))
    codes = np.arange(len(frame)) // size
    return frame.assign(g=rng.permutation(codes) if shuffled else codes)


def main(alone):
    table = []
    for name, (groups, size, shuffled, jobs, target) in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            save(grouped(groups, size, shuffled), folder)
            ours, peer = measure(folder, *jobs[0]), {"failure": ""} if alone else measure(folder, *jobs[1])
        ratio = peer.get("seconds", np.nan) / ours["seconds"]
        table.append(
            [
                name,
                milliseconds(ours["seconds"]),
                beside(ours, peer, 1e-3),
                f"{ratio:.1f}",
                target,
                f"{ours['memory']:,.0f}",
            ]
        )
    print(f"{machine()}\n\nMedian milliseconds, and linfit's extra peak memory in MiB. Each input is 31 to 38 MiB.\n")
    print(tabulate(table, ["Workload", "linfit", "Peer", "Ratio", "Target", "Memory"], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main("--alone" in sys.argv)
