"""Checks of a model, plots and tables, beside R and statsmodels; and the checks beside a factor of many levels.

python -m benchmarks.checks [--only TEXT] [--alone] [--rows 200 20000]
"""

from itertools import chain

import numpy as np

from benchmarks import features, levels
from benchmarks.features import Feature
from benchmarks.harness import LINFIT, chosen, lead, measure, parser, show

BUDGET = 0.25
FORMULA = "y ~ x1 + x2 + x3 + a"
_SCORED = """
from sklearn.model_selection import cross_val_score
def scored(estimator):
    return cross_val_score(estimator, data[["x1", "x2", "x3", "a"]], data["y"])
"""
IN_LINFIT = f"""{features.IN_LINFIT}{_SCORED}
from benchmarks.checks import untimed_axes
from linfit.sklearn import FormulaRegressor
"""
IN_R = """
for (name in c("car", "lmtest", "MASS")) need(name)
saved <- function(draw, width, height) { png(tempfile(), width, height); draw; dev.off() }
"""
IN_PYTHON = f"""{features.IN_STATSMODELS}{_SCORED}
from sklearn import compose, linear_model, pipeline, preprocessing
def with_dummies():
    coding = compose.make_column_transformer((preprocessing.OneHotEncoder(drop="first"), ["a"]), remainder="passthrough")
    return pipeline.make_pipeline(coding, linear_model.LinearRegression())
"""


def check(linfit, r=None, python=None, formula=FORMULA):
    return Feature(linfit, r, python, formula).calls((IN_LINFIT, IN_R, IN_PYTHON), BUDGET)


_TESTS = "bptest(fit), dwtest(fit), outlierTest(fit)"
CHECKS = {
    "boxcox": check("fit.boxcox()", "boxcox(fit, plotit = FALSE)"),
    "press": check("fit.press", "sum(rstandard(fit, type = 'predictive')^2)", "fit.get_influence().ess_press"),
    "hatvalues": check("fit.hatvalues()", "hatvalues(fit)", "fit.get_influence().hat_matrix_diag"),
    "fit and hatvalues": check("lf.lm(formula, data).hatvalues()", "hatvalues(lm(formula, data))", "smf.ols(formula, data).fit().get_influence().hat_matrix_diag"),
    "diagnostics, with RESET": check("fit.diagnostics()", f"list({_TESTS}, resettest(fit))"),
    "diagnostics, with Levene": check("fit.diagnostics()", f"list({_TESTS}, leveneTest(fit))", formula="y ~ a*b"),
    "side_by_side, as LaTeX": check("lf.side_by_side(fit, fit, drop='a', se='below', decimals=3).to_latex(caption='Fits')", None, "summary_col([fit, fit], stars=True, float_format='%.3f').as_latex()"),
    "cross_val_score": check("scored(FormulaRegressor())", None, "scored(with_dummies())"),
    "plot, saved": check("saved(fit.plot())", "saved({par(mfrow = c(2, 2)); plot(fit)}, 920, 700)"),
    "plot_added, saved": check("saved(fit.plot_added())", "saved(avPlots(fit, ask = FALSE), 1260, 660)"),
    "plot_partial, saved": check("saved(fit.plot_partial())", "saved(crPlots(fit, ask = FALSE), 840, 660)"),
    "boxcox plot, saved": check("saved(fit.boxcox().plot())", "saved(boxcox(fit), 600, 420)"),
}  # fmt: skip
WITHOUT_MATPLOTLIB = {
    "plot, saved": "fit.plot(ax=untimed_axes(4))",
    "plot_added, saved": "fit.plot_added(ax=untimed_axes(6))",
    "plot_partial, saved": "fit.plot_partial(ax=untimed_axes(4))",
    "boxcox plot, saved": "fit.boxcox().plot(ax=untimed_axes(1))",
}
BESIDE_LEVELS = {name: levels.CALLS[name] for name in ("fit", "hatvalues", "cooks_distance", "diagnostics")}


class Untimed:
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


def untimed_axes(count):
    axes = np.empty(count, object)
    axes.fill(Untimed())
    return axes


def beside_peers(rows, options):
    cases, frame = chosen(CHECKS, options), features.data(rows)
    bare = {"setup": IN_LINFIT, "prepare": f"fit = lf.lm('{FORMULA}', data)", "budget": BUDGET}
    own = {name: LINFIT.of(WITHOUT_MATPLOTLIB.get(name), **bare) for name in cases}
    found = measure(chain(*cases.values(), own.values()), frame.assign(y=np.exp(frame.y / 4)), alone=options.alone)
    for name, calls in cases.items():
        results = [found[call] for call in calls]
        share = f"{1 - found[own[name]].seconds / results[0].seconds:.0%}" if own[name] else ""
        yield [name, f"{rows:,}", *results, lead(*results), share]


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--rows", type=int, nargs="+", default=[200, 20_000], help="R's crPlots is slow on many more"
    )
    options = arguments.parse_args()
    headers = ["Call", "Rows", "linfit", "R", "statsmodels or scikit-learn", "Ratio", "In matplotlib"]
    show("Median milliseconds", headers, [row for rows in options.rows for row in beside_peers(rows, options)])
    models = {"plain": levels.MODELS["plain"], "the factor alone": ("y ~ g", {})}
    for count in 2000, 19_000:
        levels.show_multiples(count, chosen(BESIDE_LEVELS, options), models)


if __name__ == "__main__":
    main()
