"""Thousands of fits in one call, with standard errors: groups beside polars-ols, and responses beside R's lm.fit.

python -m benchmarks.many [--only TEXT] [--alone]
"""

import numpy as np
import pandas as pd

from benchmarks.harness import LINFIT, PYTHON, R, checked, chosen, figure, lead, measure, parser, show

BY_GROUP = (
    LINFIT.of("(f := lf.lm('y ~ x1 + x2 + x3', data, by='g')).coef, f.se", answer="[part['x1'] for part in result]"),
    PYTHON.of(
        "frame.group_by('g').agg(pl.col('y').least_squares.ols('x1', 'x2', 'x3', add_intercept=True, mode='statistics'))",
        setup="import polars as pl, polars_ols; frame = pl.from_pandas(data)",
        answer="[np.ravel(result.sort('g').to_series(1).explode().struct.field(name).list.first()) for name in ('coefficients', 'standard_errors')]",
    ),
)
# Both make the same responses, from the data's own columns.
RESPONSES = (
    LINFIT.of(
        "(f := lf.lm('Y ~ x1 + x2 + x3', data, env={'Y': Y})).coef, f.se",
        prepare="Y = np.sin(np.outer(data['y'], np.arange(1, 20001)))",
        answer="[part.loc['x1'] for part in result]",
    ),
    R.of(
        "f <- lm.fit(X, Y); list(f$coefficients, sqrt(outer(diag(chol2inv(f$qr$qr)), colSums(f$residuals^2) / 196)))",
        prepare="Y <- sin(outer(data$y, 1:20000)); X <- model.matrix(~ x1 + x2 + x3, data)",
        answer="c(result[[1]][2, ], result[[2]][2, ])",
    ),
)
# Groups, their size, whether the rows are shuffled, the calls, and the target ratio.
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


def main():
    options, table = parser(__doc__).parse_args(), []
    for name, (groups, size, shuffled, calls, target) in chosen(WORKLOADS, options).items():
        found = measure(calls, grouped(groups, size, shuffled), alone=options.alone)
        ours, peer = (found[call] for call in calls)
        table.append([name, ours, checked(peer, ours, 1e-3), lead(ours, peer), target, figure(ours.memory)])
    show("Median milliseconds", ["Workload", "linfit", "Peer", "Ratio", "Target", "linfit's extra MiB"], table)


if __name__ == "__main__":
    main()
