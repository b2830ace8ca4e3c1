"""Times the calls in a job, for linfit or statsmodels."""

import io
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import report


def linfit_names(data):
    import matplotlib.pyplot as plt

    import linfit as lf

    def saved(figure):
        figure.savefig(io.BytesIO(), dpi=100)
        plt.close(figure)

    plt.switch_backend("Agg")
    return {"lf": lf, "saved": saved}, lambda formula: lf.lm(formula, data)


def statsmodels_names(data):
    import patsy
    import statsmodels.api as sm
    import statsmodels.formula.api as smf
    from statsmodels.iolib.summary2 import summary_col
    from statsmodels.multivariate.manova import MANOVA
    from statsmodels.stats.anova import anova_lm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    names = {value.__name__: value for value in (patsy, summary_col, MANOVA, anova_lm, variance_inflation_factor)}
    return names | {"sm": sm, "smf": smf}, lambda formula: smf.ols(formula, data).fit()


def main(folder):
    job, data = json.loads(Path(folder, "job.json").read_text()), pd.read_pickle(Path(folder, "data.pickle"))
    try:
        names, fit = (linfit_names if job["peer"] == "linfit" else statsmodels_names)(data)
    except ImportError:
        sys.exit(3)
    X = np.column_stack([np.ones(len(data)), data.filter(regex="^x").iloc[:, :14]])
    names |= {"data": data, "X": X, "y": data["y"].to_numpy(), "small": fit("y ~ x1 + a")}
    for name, (code, formula) in job["calls"].items():
        times, began = [], time.perf_counter()
        while len(times) < 2 or (time.perf_counter() - began < 0.5):
            names |= {"formula": formula, "fit": fit(formula)}
            start = time.perf_counter()
            eval(code, names)
            times.append(time.perf_counter() - start)
            began += times[0] * (len(times) == 1)
            report()
        report(name=name, seconds=float(np.median(times[1:])))


if __name__ == "__main__":
    main(sys.argv[1])
