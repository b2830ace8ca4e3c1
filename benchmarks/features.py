"""Every other call, as linfit, R and statsmodels spell it, at 200 rows and at 200,000.

python -m benchmarks.features [--only TEXT] [--alone]
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import LINFIT, PYTHON, R, chosen, lead, measure, parser, show

SIZES = 200, 200_000
FORMULA = "y ~ x1 + x2 + x3 + a*b"
NUMBERS = [f"x{j + 1}" for j in range(30)]

# What the calls may use, besides `data`, `formula` and its `fit`.
_MATRIX = "X, y = np.column_stack([np.ones(len(data)), data.filter(regex='^x').iloc[:, :14]]), data['y'].to_numpy()"
IN_LINFIT = f"""
import io, matplotlib.pyplot as plt, linfit as lf
plt.switch_backend("Agg")
def saved(figure):
    figure.savefig(io.BytesIO(), dpi=100)
    plt.close(figure)
{_MATRIX}
small = lf.lm("y ~ x1 + a", data)
"""
IN_R = """
for (name in c("car", "emmeans", "sandwich", "lmtest")) need(name)
X <- cbind(1, as.matrix(data[paste0("x", 1:14)])); y <- data$y
small <- lm(y ~ x1 + a, data)
"""
IN_STATSMODELS = f"""
import patsy, statsmodels.api as sm, statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col
from statsmodels.multivariate.manova import MANOVA
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import variance_inflation_factor
{_MATRIX}
small = smf.ols("y ~ x1 + a", data).fit()
"""


class Feature(NamedTuple):
    linfit: str
    r: str | None = None
    statsmodels: str | None = None
    formula: str = FORMULA

    def calls(self, setups=(IN_LINFIT, IN_R, IN_STATSMODELS), budget=0.5):
        """Python's fits keep what they have worked out, so each repeat gets a new one, untimed."""
        ours, in_r, in_python = ({"setup": setup, "budget": budget} for setup in setups)
        named = f"formula = '{self.formula}'"
        return [
            LINFIT.of(self.linfit, prepare=f"{named}; fit = lf.lm(formula, data)", afresh=True, **ours),
            R.of(self.r, prepare=f"formula <- {self.formula}; fit <- lm({self.formula}, data)", **in_r),
            PYTHON.of(
                self.statsmodels, prepare=f"{named}; fit = smf.ols(formula, data).fit()", afresh=True, **in_python
            ),
        ]


def data(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, rows)).T, columns=NUMBERS)
    for name, count in {"a": 4, "b": 3, "id": 40, "many": 50}.items():
        codes = rng.permutation(np.arange(rows) % count)
        frame[name] = pd.Categorical.from_codes(codes, [f"{name}{i:02}" for i in range(count)])
    frame["y"] = frame[NUMBERS[:20]].sum(axis=1) / 4 + frame["a"].cat.codes / 3 + rng.normal(size=rows)
    frame["y2"] = frame["x1"] + rng.normal(size=rows)
    return frame


_INFLUENCE = "fit.get_influence()"
FEATURES = {
    "summary, printed": Feature("repr(fit.summary())", "capture.output(summary(fit))", "str(fit.summary())"),
    "anova": Feature("fit.anova()", "anova(fit)", "anova_lm(fit)"),
    "anova of two fits": Feature("lf.anova(small, fit)", "anova(small, fit)", "anova_lm(small, fit)"),
    "confint": Feature("fit.confint()", "confint(fit)", "fit.conf_int()"),
    "vcov": Feature("fit.vcov", "vcov(fit)", "fit.cov_params()"),
    "fit and residuals": Feature(
        "lf.lm(formula, data).residuals", "residuals(lm(formula, data))", "smf.ols(formula, data).fit().resid"
    ),
    "predict": Feature("fit.predict(data)", "predict(fit, data)", "fit.predict(data)"),
    "predict, with intervals": Feature(
        "fit.predict(data, interval='prediction')",
        "predict(fit, data, interval = 'prediction')",
        "fit.get_prediction(data).summary_frame()",
    ),
    "predict, by term": Feature("fit.predict(type='terms')", "predict(fit, type = 'terms')"),
    "model_matrix": Feature(
        "lf.model_matrix(formula, data)", "model.matrix(formula, data)", "patsy.dmatrices(formula, data)"
    ),
    "lm_fit": Feature("lf.lm_fit(X, y).se", "chol2inv(lm.fit(X, y)$qr$qr)", "sm.OLS(y, X).fit().bse"),
    "poly and ns": Feature(
        "lf.lm('y ~ poly(x1, 4) + ns(x2, df=5)', data).se", "vcov(lm(y ~ poly(x1, 4) + splines::ns(x2, df = 5), data))"
    ),
    "estimate": Feature("fit.estimate('x1 - x2')", None, "fit.t_test('x1 - x2').summary_frame()"),
    "linear_hypothesis": Feature(
        "fit.linear_hypothesis('x1 = x2')", "linearHypothesis(fit, 'x1 = x2')", "fit.f_test('x1 = x2')"
    ),
    "simulate": Feature("fit.simulate(10)", "simulate(fit, 10)"),
    "Type II": Feature("fit.anova(type=2)", "Anova(fit)", "anova_lm(fit, typ=2)"),
    "Type III": Feature("fit.anova(type=3)", "joint_tests(fit)", "anova_lm(fit, typ=3)"),
    "emmeans": Feature("fit.emmeans('a', by='b')", "summary(emmeans(fit, 'a', by = 'b'))"),
    "pairs": Feature("fit.emmeans('a').pairs()", "summary(pairs(emmeans(fit, 'a')))"),
    "1,225 Tukey comparisons": Feature(
        "fit.emmeans('many').pairs()", "summary(pairs(emmeans(fit, 'many')))", formula="y ~ x1 + many"
    ),
    "Dunnett": Feature(
        "fit.emmeans('a').contrast()", "summary(contrast(emmeans(fit, 'a'), 'trt.vs.ctrl', adjust = 'mvt'))"
    ),
    "HC1": Feature("fit.robust('HC1').se", "vcovHC(fit, 'HC1')", "fit.HC1_se"),
    "HC3": Feature("fit.robust('HC3').se", "vcovHC(fit, 'HC3')", "fit.HC3_se"),
    "clustered HC1": Feature(
        "fit.robust('HC1', cluster='id').se",
        "vcovCL(fit, cluster = data$id)",
        "fit.get_robustcov_results('cluster', groups=data['id'].cat.codes).bse",
    ),
    "hatvalues": Feature("fit.hatvalues()", "hatvalues(fit)", f"{_INFLUENCE}.hat_matrix_diag"),
    "cooks_distance": Feature("fit.cooks_distance()", "cooks.distance(fit)", f"{_INFLUENCE}.cooks_distance"),
    "influence_measures": Feature("fit.influence_measures()", "influence.measures(fit)", f"{_INFLUENCE}.summary_frame()"),
    "vif": Feature("fit.vif()", "vif(fit)", "[variance_inflation_factor(X, j) for j in range(1, X.shape[1])]"),
    # statsmodels has no p-value for Durbin-Watson, and its outlier test refits for every row.
    "diagnostics": Feature("fit.diagnostics()", "list(bptest(fit), dwtest(fit), outlierTest(fit))"),
    "plot, saved": Feature("saved(fit.plot())", "png(tempfile(), 920, 700); par(mfrow = c(2, 2)); plot(fit); dev.off()"),
    "update": Feature("fit.update('. ~ . - x1').se", "vcov(update(fit, . ~ . - x1))"),
    "drop1": Feature("fit.drop1()", "drop1(fit, test = 'F')"),
    "add1": Feature("fit.add1('x4 + x5 + x6')", "add1(fit, ~ . + x4 + x5 + x6, test = 'F')"),
    "step over 30 terms": Feature("fit.step()", "step(fit, trace = 0)", formula="y ~ " + " + ".join(NUMBERS)),
    "two responses, with anova": Feature(
        "lf.lm('cbind(y, y2) ~ x1 + a*b', data).anova()",
        "anova(lm(cbind(y, y2) ~ x1 + a * b, data))",
        "MANOVA.from_formula('y + y2 ~ x1 + a*b', data).mv_test()",
    ),
    "tidy and glance": Feature("fit.tidy(), fit.glance()", "list(summary(fit), confint(fit), AIC(fit), BIC(fit))"),
    "augment": Feature(
        "fit.augment()", "i <- influence(fit, do.coef = FALSE); cbind(fit$model, fitted(fit), resid(fit), i$hat, i$sigma)"
    ),
    "side_by_side, as LaTeX": Feature("lf.side_by_side(small, fit).to_latex()", None, "summary_col([small, fit]).as_latex()"),
    "equivalent": Feature("lf.equivalent(small, fit)"),
    "projections": Feature("fit.projections()"),
    "solution": Feature("fit.solution('moore-penrose')"),
    "r_squared_interval": Feature("fit.r_squared_interval()"),
    "power": Feature("fit.power('a', beta=fit.coef, sigma=2)"),
}  # fmt: skip


def main():
    options = parser(__doc__).parse_args()
    cases = {name: feature.calls() for name, feature in chosen(FEATURES, options).items()}
    table, headers = {name: [name] for name in cases}, ["Call"]
    for rows in SIZES:
        found = measure(chain(*cases.values()), data(rows), alone=options.alone)
        headers += [f"linfit, {rows:,} rows", "R", "statsmodels", "Ratio"]
        for name, calls in cases.items():
            results = [found[call] for call in calls]
            table[name] += [*results, lead(*results)]
    show("Median milliseconds", headers, table.values())


if __name__ == "__main__":
    main()
