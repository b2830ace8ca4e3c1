"""Times one Python contender from a DataFrame to coefficients and standard errors, and reports those of x1."""

import json
import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import report, timed


def linfit(job, data, weights):
    import linfit as lf

    def call():
        fit = lf.lm(job["formula"], data, weights=weights)
        return fit.coef, fit.se

    return call


def statsmodels(job, data, weights):
    import statsmodels.formula.api as smf

    def call():
        fit = (smf.wls(job["formula"], data, weights=data[weights]) if weights else smf.ols(job["formula"], data)).fit()
        return fit.params, fit.bse

    return call


def pyfixest(job, data, weights):
    import pyfixest as pf

    def call():
        fit = pf.feols(job["fixest_formula"], data, weights=weights, vcov="iid")
        return fit.coef(), fit.se()

    return call


def scikit_learn(job, data, weights):
    """It has no formulas and gives no standard errors. Many levels go in as a sparse matrix."""
    from scipy import sparse
    from sklearn.linear_model import LinearRegression

    def call():
        rows = data.dropna() if job["missing"] else data
        columns = [rows[job["numbers"]].to_numpy()]
        codes = [pd.factorize(rows[name])[0] for name in job["factors"]]
        if job["crossed"]:
            a, b = codes
            codes.append(np.where((a > 0) & (b > 0), (b - 1) * a.max() + a, 0))
        many = any(cells.max() > 50 for cells in codes)
        for cells in codes:
            indicators = sparse.csr_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)))[:, 1:]
            columns.append(indicators if many else indicators.toarray())
        stack = sparse.hstack if many else np.hstack
        X = stack(columns) if len(columns) > 1 else columns[0]
        fit = LinearRegression().fit(X, rows["y"], sample_weight=rows[weights] if weights else None)
        return {"x1": fit.coef_[0]}, {"x1": None}

    return call


CONTENDERS = {"linfit": linfit, "statsmodels": statsmodels, "pyfixest": pyfixest, "scikit-learn": scikit_learn}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (20 * 2**30,) * 2)
    job, data = json.loads(Path(sys.argv[1], "job.json").read_text()), pd.read_pickle(Path(sys.argv[1], "data.pickle"))
    try:
        call = CONTENDERS[job["peer"]](job, data, "w" if "w" in data else None)
    except ImportError:
        sys.exit(3)
    (coef, se), measures = timed(call, 1)
    report(**measures, answer=[coef["x1"], se["x1"]])
