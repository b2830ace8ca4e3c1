"""Checks of a model, plots and tables, beside R and statsmodels; and the checks beside a factor of many levels.

python -m benchmarks.checks [--rows 200 20000]
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from statsmodels.iolib.summary2 import summary_col
from tabulate import tabulate

import linfit as lf
from benchmarks.feature_calls import data
from benchmarks.processes import machine, milliseconds, r_worker, run, save
from linfit.sklearn import FormulaRegressor

BUDGET = 0.25  # Seconds of repeats for each call.
FORMULA = "y ~ x1 + x2 + x3 + a"


class Call(NamedTuple):
    linfit: Callable  # Of a fresh fit and the data. A figure that it returns is saved.
    r: str | None = None
    python: Callable | None = None  # Of a fresh statsmodels fit and the data.
    formula: str = FORMULA


def scored(estimator, frame):
    return cross_val_score(estimator, frame[["x1", "x2", "x3", "a"]], frame["y"])


def pipeline():
    coding = make_column_transformer((OneHotEncoder(drop="first"), ["a"]), remainder="passthrough")
    return make_pipeline(coding, LinearRegression())


_TESTS = "bptest(fit), dwtest(fit), outlierTest(fit)"
CALLS = {
    "boxcox": Call(lambda fit, _: fit.boxcox(), "boxcox(fit, plotit = FALSE)"),
    "press": Call(
        lambda fit, _: fit.press,
        "sum(rstandard(fit, type = 'predictive')^2)",
        lambda fit, _: fit.get_influence().ess_press,
    ),
    "hatvalues": Call(
        lambda fit, _: fit.hatvalues(), "hatvalues(fit)", lambda fit, _: fit.get_influence().hat_matrix_diag
    ),
    "fit and hatvalues": Call(
        lambda _, frame: lf.lm(FORMULA, frame).hatvalues(),
        f"hatvalues(lm({FORMULA}, data))",
        lambda _, frame: smf.ols(FORMULA, frame).fit().get_influence().hat_matrix_diag,
    ),
    "diagnostics, with RESET": Call(lambda fit, _: fit.diagnostics(), f"list({_TESTS}, resettest(fit))"),
    "diagnostics, with Levene": Call(
        lambda fit, _: fit.diagnostics(), f"list({_TESTS}, leveneTest(fit))", None, "y ~ a*b"
    ),
    "side_by_side, as LaTeX": Call(
        lambda fit, _: lf.side_by_side(fit, fit, drop="a", se="below", decimals=3).to_latex(caption="Fits"),
        None,
        lambda fit, _: summary_col([fit, fit], stars=True, float_format="%.3f").as_latex(),
    ),
    "cross_val_score": Call(
        lambda _, frame: scored(FormulaRegressor(), frame), None, lambda _, frame: scored(pipeline(), frame)
    ),
    "plot, saved": Call(lambda fit, _: fit.plot(), "saved({par(mfrow = c(2, 2)); plot(fit)}, 920, 700)"),
    "plot_added, saved": Call(lambda fit, _: fit.plot_added(), "saved(avPlots(fit, ask = FALSE), 1260, 660)"),
    "plot_partial, saved": Call(lambda fit, _: fit.plot_partial(), "saved(crPlots(fit, ask = FALSE), 840, 660)"),
    "boxcox plot, saved": Call(lambda fit, _: fit.boxcox().plot(), "saved(boxcox(fit), 600, 420)"),
}


def timed(call, prepare=lambda: None):
    """The median seconds of a call on what `prepare` gives, after a first call. A figure is saved."""
    times, began = [], time.perf_counter()
    while len(times) < 3 or time.perf_counter() - began - times[0] < BUDGET:
        given = prepare()
        start = time.perf_counter()
        result = call(given)
        if isinstance(result, plt.Figure):
            result.savefig(io.BytesIO(), dpi=100)
            plt.close(result)
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


class _Untimed:
    """Stands for a figure or its axes, and does nothing, so that only linfit's own share of a plot is timed."""

    dpi = width = height = y0 = y1 = 100.0

    def __getattr__(self, name):
        return self

    def __call__(self, *arguments, **options):
        return self

    def __iter__(self):
        return iter([self])

    def get_xlim(self):
        return 0.0, 1.0

    get_ylim = get_xlim

    def get_ydata(self):
        return np.ones(1)


def own_share(name, fit):
    """The seconds that a plot takes without matplotlib."""
    draw, panels = {
        "plot, saved": (lambda ax: fit.plot(ax=ax), 4),
        "plot_added, saved": (lambda ax: fit.plot_added(ax=ax), 6),
        "plot_partial, saved": (lambda ax: fit.plot_partial(ax=ax), 4),
        "boxcox plot, saved": (lambda ax: fit.boxcox().plot(ax=ax), 1),
    }[name]
    axes = np.empty(panels, object)
    axes.fill(_Untimed())
    return timed(lambda _: draw(axes))


def beside_peers(rows):
    frame = data(rows)[["y", "x1", "x2", "x3", "a", "b"]]
    frame = frame.assign(y=np.exp(frame["y"] / 4))
    with tempfile.TemporaryDirectory() as folder:
        save(frame, folder)
        job = {"budget": BUDGET, "calls": {name: (call.r, call.formula) for name, call in CALLS.items() if call.r}}
        in_r = {found.get("name"): found.get("seconds") for found in run(r_worker("checks_worker.R"), folder, job)}
    for name, call in CALLS.items():
        yield row_of(name, call, frame, in_r.get(name))


def row_of(name, call, frame, in_r):
    ours = timed(lambda fit: call.linfit(fit, frame), lambda: lf.lm(call.formula, frame))
    python = call.python and timed(lambda fit: call.python(fit, frame), lambda: smf.ols(call.formula, frame).fit())
    peers = [seconds for seconds in (in_r, python) if seconds]
    share = f"{1 - own_share(name, lf.lm(call.formula, frame)) / ours:.0%}" if name.endswith("saved") else ""
    times = [milliseconds(seconds) if seconds else "" for seconds in (ours, in_r, python)]
    return [name, f"{len(frame):,}", *times, f"{min(peers) / ours:.2f}" if peers else "", share]


def beside_levels(levels, formula, rows=150_000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["y", "x", "z"])
    frame["g"] = pd.Categorical.from_codes(rng.integers(levels, size=rows), [f"g{i}" for i in range(levels)])
    plain = timed(lambda _: lf.lm(formula, frame).se)
    calls = lf.LinearModel.hatvalues, lf.LinearModel.cooks_distance, lf.LinearModel.diagnostics
    ratios = [timed(lambda _, call=call: call(lf.lm(formula, frame))) / plain for call in calls]
    return [formula, f"{levels:,}", milliseconds(plain), *(f"{ratio:.1f}" for ratio in ratios)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 20_000], help="R's crPlots is slow on many more")
    sizes = parser.parse_args().rows
    plt.switch_backend("Agg")
    headers = ["Call", "Rows", "linfit", "R", "statsmodels or scikit-learn", "Ratio", "In matplotlib"]
    table = [row for rows in sizes for row in beside_peers(rows)]
    print(f"{machine()}\n\nMedian milliseconds\n\n{tabulate(table, headers, 'pipe', disable_numparse=True)}\n")
    headers = ["150,000 rows", "Levels", "Fit, ms", "hatvalues", "cooks_distance", "diagnostics"]
    table = [beside_levels(levels, formula) for levels in (2000, 19_000) for formula in ("y ~ x + z + g", "y ~ g")]
    print(f"Times the plain fit, fit included\n\n{tabulate(table, headers, 'pipe', disable_numparse=True)}")


if __name__ == "__main__":
    main()
