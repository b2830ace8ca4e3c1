"""Everything that is asked of R, by the name of the file that records the answers."""

import numpy as np
import pandas as pd

from tests.oracle import core
from tests.oracle.exchange import encode_frame
from tests.oracle.random_models import random_request

# From R's datasets package (R Core Team), whose help pages credit each set's authors.
FITS = {
    "mtcars": [
        "mpg ~ wt", "mpg ~ .", "mpg ~ wt * hp", "mpg ~ factor(cyl) * wt", "log(mpg) ~ poly(hp, 3) + wt",
        "mpg ~ (wt + hp + qsec)^2", "mpg ~ 0 + factor(gear) + disp", "mpg ~ factor(cyl) * factor(gear)",
        "mpg ~ factor(cyl) * factor(carb)", "mpg ~ wt + I(2 * wt) + hp", "mpg ~ factor(cyl):factor(am)",
        "mpg ~ .^2", "mpg ~ 1", "mpg ~ 0", "mpg ~ bs(hp, df = 5) + ns(wt, df = 3)", "mpg ~ cut(disp, 4) + scale(wt)",
        "mpg ~ ordered(cyl) + I(hp > 120)", "mpg ~ am + vs + I(1 - am)", "100/mpg ~ wt + offset(hp/100)",
        "mpg ~ C(factor(cyl), contr.sum) * wt", "mpg ~ interaction(am, vs) + factor(am)",
        ("mpg ~ wt + hp", {"weights": "carb"}), ("mpg ~ wt * factor(gear)", {"weights": "am"}),
        ("mpg ~ wt + factor(cyl)", {"subset": "hp > 95", "offset": "qsec"}),
    ],
    "npk": [
        "yield ~ block + N * P * K", "yield ~ N * P * K", "log(yield) ~ block + N:P", "yield ~ block/N",
        "yield ~ block * N * P * K",
        ("yield ~ block + N * P * K", {"contrasts": dict.fromkeys(["block", "N", "P", "K"], "helmert")}),
    ],
    "warpbreaks": [
        "breaks ~ wool * tension", "sqrt(breaks) ~ wool/tension", "breaks ~ wool:tension", "breaks ~ 0 + wool:tension",
        'breaks ~ relevel(tension, ref = "M") + wool', "breaks ~ tension %in% wool",
        ("breaks ~ wool * tension", {"contrasts": {"wool": "sum", "tension": "poly"}}),
        ("breaks ~ wool * tension", {"contrasts": {"wool": "indicator", "tension": "indicator"}}),
        ("breaks ~ wool * tension", {"contrasts": {"tension": [[-1], [0], [1]]}}),
        ("breaks ~ wool + tension", {"contrasts": {"wool": "sas", "tension": [[1, 0], [-1, 1], [0, -1]]}}),
    ],
    "airquality": [
        "Ozone ~ Solar.R + Wind + Temp", "log(Ozone) ~ log(Solar.R) * Wind", "Ozone ~ factor(Month) + Month",
        "Ozone ~ . - Solar.R", "Ozone ~ ns(Solar.R, df = 3) + poly(Temp, 2, raw = TRUE)",
        "Ozone ~ Temp + I((Temp - 32)/1.8) + Wind", "Ozone ~ ifelse(Wind > 10 | Temp < 70, Wind, 0) + Day",
    ],
    "ToothGrowth": [
        "len ~ supp * dose", "len ~ supp * factor(dose)", "len ~ dose + factor(dose)", "len ~ supp/log2(dose)",
        "len ~ dose + I(dose^2) + I(dose^3)",
    ],
    "esoph": [
        "ncases ~ agegp + alcgp + tobgp", "ncases ~ agegp * alcgp", "ncases ~ (agegp + alcgp + tobgp)^2",
        "ncases ~ as.numeric(agegp) + agegp", "ncases ~ agegp:alcgp + tobgp",
        ("ncases/(ncases + ncontrols) ~ agegp + alcgp", {"weights": "ncases + ncontrols"}),
    ],
    "longley": ["Employed ~ .", "Employed ~ GNP + Unemployed + I(GNP - Unemployed)", "Employed ~ 0 + GNP + Year"],
    "CO2": [
        "uptake ~ Type * Treatment * log(conc)", "uptake ~ Type + Treatment + Plant", "uptake ~ Plant + Type * conc",
        "uptake ~ Type/Plant", "uptake ~ Treatment * factor(conc)",
    ],
    "iris": ["Sepal.Length ~ Species * Petal.Width", "Sepal.Length ~ Species:Petal.Width", "Sepal.Width ~ . - 1"],
    "ChickWeight": ["weight ~ Time * Diet", "weight ~ Time + Diet + factor(Chick, ordered = FALSE)"],
    "swiss": ["Fertility ~ ."],
    "trees": ["log(Volume) ~ log(Girth) + log(Height) + log(Girth^2 * Height)"],
}  # fmt: skip


def fits():
    found = {}
    for name, cases in FITS.items():
        for i, case in enumerate(cases):
            formula, options = (case, {}) if isinstance(case, str) else case
            found[f"{name} {i}: {formula}"] = {"formula": formula, "data": name, "ask": core.ASK, **options}
    return found


def messy_frame():
    """Unbalanced, with weights, an aliased covariate and missing rows."""
    rng, n = np.random.default_rng(7), 140
    frame = pd.DataFrame({"a": rng.choice(list("pqrs"), n, p=[0.4, 0.3, 0.2, 0.1]), "b": rng.choice(list("uv"), n)})
    frame["x"], frame["z"] = rng.normal(20, 2, n).round(2), rng.normal(size=n).round(2)
    frame["x2"], frame["w"], frame["id"] = 2 * frame["x"] + 1, rng.uniform(0.3, 3, n).round(1), rng.integers(12, size=n)
    frame["y"] = frame["x"] + (frame["a"] == "q") * (1 + (frame["b"] == "v")) + rng.normal(size=n) / frame["w"] ** 0.5
    frame["y2"] = frame["z"] + rng.normal(size=n)
    frame.loc[[3, 50, 77], "x"] = frame.loc[[8, 90], "y"] = np.nan
    return frame


# Formula, options, two factors, a cluster, a second response, and further terms.
ANALYSES = {
    "balanced": ("warpbreaks", "breaks ~ tension * wool", {}, "tension", "wool", None, "log(breaks)", None),
    "unbalanced": ("mtcars", "mpg ~ factor(cyl) * factor(am) + wt", {}, "cyl", "am", "carb", "qsec", "hp + drat"),
    "empty cell": ("mtcars", "mpg ~ factor(gear) * factor(vs) + wt", {"subset": "gear < 5 | vs == 0"}, "gear", "vs", "carb", "qsec", "hp + drat"),
    "missing": ("airquality", "Ozone ~ factor(Month) + Wind * Temp", {}, "Month", None, "Day", "log(Ozone)", "Day + I(Wind^2)"),
    "slopes": ("iris", "Sepal.Length ~ Species * Petal.Width + Sepal.Width", {"contrasts": {"Species": "sum"}}, "Species", None, "round(5 * Petal.Length)", "Petal.Length", "Petal.Length"),
    "ordered": ("esoph", "ncases ~ alcgp + tobgp + agegp", {"weights": "ncontrols + 1"}, "alcgp", "tobgp", "interaction(agegp, tobgp)", "ncontrols", "alcgp:tobgp"),
    "weighted, aliased and missing": (None, "y ~ a * b + x + x2", {"weights": "w"}, "a", "b", "id", "y2", "z + a:x"),
}  # fmt: skip


def analyses():
    found = {}
    for name, (data, formula, options, first, second, cluster, response, scope) in ANALYSES.items():
        means = f"emmeans(fit, '{first}'%s)"
        # anova refuses several responses with weights, and manova does not.
        manova = (
            "call <- update(fit, cbind(., %s) ~ ., evaluate = FALSE); call[[1]] <- quote(manova);"
            "summary(eval(call), test = '%s', intercept = TRUE)$stats"
        )
        ask = {
            "confint": "confint(fit, level = 0.9)",
            "type 2": "Anova(fit, singular.ok = TRUE)",
            "type 2 text": "printed(Anova(fit, singular.ok = TRUE))",
            "type 3": "tests <- joint_tests(fit); data.frame(df = tests$df1, p = tests$p.value, row.names = tests[[1]])",
            "means": f"summary({means % ''})",
            "proportional": f"summary({means % ', weights = `proportional`'})".replace("`", "'"),
            "poly": f"summary(contrast({means % ''}, 'poly'))",
            "dunnett": f"set.seed(1); summary(contrast({means % ''}, 'trt.vs.ctrl', adjust = 'mvt'))",
            **{f"pairs {how}": f"summary(pairs({means % ''}, adjust = '{how}'))" for how in ADJUSTMENTS},
            **{kind: f"vcovHC(fit, '{kind}')" for kind in ("HC0", "HC1", "HC2", "HC3")},
            "robust means": f"summary({means % ', vcov. = vcovHC(fit, `HC1`)'})".replace("`", "'"),
            "robust type 2": "Anova(fit, vcov. = vcovHC(fit, 'HC1'), singular.ok = TRUE)",
            **{measure: f"{measure}(fit)" for measure in MEASURES},
            "marked": "apply(influence.measures(fit)$is.inf, 1, any)",
            "vif": "vif(fit)",
            "bp": "with(bptest(fit), c(statistic, parameter, p.value))",
            "dw": "with(dwtest(fit, iterations = 100), c(statistic, p.value))",
            "shapiro": "with(shapiro.test(weighted.residuals(fit)), c(statistic, p.value))",
            "outlier": "with(outlierTest(fit, cutoff = Inf, n.max = 1), c(rstudent, bonf.p))",
            "drop1": "drop1(fit, test = 'F')",
            "drop1 text": "printed(drop1(fit, test = 'F'))",
            "terms": "predict(fit, type = 'terms')",
            "effects": "effects(fit)[seq_len(fit$rank)]",
            "nested": "anova(update(fit, . ~ 1, data = data[names(resid(fit)), ]), fit)",
            "backward": "step(update(fit, data = data[names(resid(fit)), ]), trace = 0)$anova",
            **{test: manova % (response, test) for test in MULTIVARIATE},
        }
        if second:
            ask["by"] = f"summary(pairs(emmeans(fit, '{first}', by = '{second}')))"
            ask["both"] = f"summary(emmeans(fit, c('{first}', '{second}')))"
        if cluster:
            ask["cluster"] = f"vcovCL(fit, cluster = with(data[names(resid(fit)), ], factor({cluster})))"
        if scope:
            complete = "update(fit, data = data[names(resid(fit)), ])"
            ask["add1"] = f"add1({complete}, ~ . + {scope}, test = 'F')"
            ask["both ways"] = f"step({complete}, ~ . + {scope}, k = log(nobs(fit)), trace = 0)$anova"
            ask["forward"] = f"step({complete}, ~ . + {scope}, direction = 'forward', trace = 0)$anova"
        found[name] = {"formula": formula, "data": data or encode_frame(messy_frame()), "ask": ask, **options}
    return found


ADJUSTMENTS = ["tukey", "holm", "bonferroni", "scheffe", "none"]
MEASURES = ["hatvalues", "rstandard", "rstudent", "cooks.distance", "dffits", "covratio", "dfbeta", "dfbetas"]
MULTIVARIATE = ["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
EXPRESSIONS = [
    "poly(wt, hp, degree = 2)", "poly(wt, hp, degree = 2, raw = TRUE)", "signif(disp, 2)", "rank(hp)", "as.logical(am)",
    "splines::ns(hp, 3)", "C(factor(gear), base = 2)", "droplevels(factor(cyl))",
    "poly(hp, 4)", "poly(hp, 1)", "poly(wt, 3, raw = TRUE)", "bs(hp)", "bs(hp, df = 7, degree = 2)", "bs(carb, df = 7)",
    "bs(hp, knots = c(200, 100), Boundary.knots = c(80, 250))", "bs(hp, df = 5, Boundary.knots = c(80, 250))",
    "bs(wt, df = 5, intercept = TRUE)", "ns(hp)", "ns(hp, df = 4)", "ns(carb, df = 5)", "ns(wt, df = 3, intercept = TRUE)",
    "ns(hp, knots = c(100, 200), Boundary.knots = c(80, 250))", "scale(hp)", "scale(hp, center = FALSE)",
    "scale(hp, scale = FALSE)", "scale(hp, 100, 50)", "cut(hp, 3)", "cut(disp/1000, 5)", "cut(hp * 1000, 3)",
    "cut(hp, c(-Inf, 100, 150, Inf))", "cut(hp, c(52, 110, 335), include.lowest = TRUE)",
    "cut(hp, c(52, 110, 335), right = FALSE, include.lowest = TRUE)", "cut(hp, c(60, 110, 200))",
    'cut(hp, 2, labels = c("low", "high"))', "cut(wt, quantile(wt), include.lowest = TRUE)", "cut(hp, seq(0, 400, by = 100))",
    "ordered(carb)", "factor(cyl, levels = c(8, 4, 6))", 'factor(am, labels = c("auto", "manual"))', "factor(drat > 3.5)",
    "factor(wt/3)", 'relevel(factor(cyl), "6")', "relevel(factor(cyl), 3)", "interaction(cyl, am)",
    "C(factor(gear), contr.helmert)", "C(factor(gear), contr.SAS)", "C(factor(gear), contr.poly)", "C(factor(gear), sum)",
    "as.numeric(factor(carb))", "as.integer(wt)", "I((hp - mean(hp))/sd(hp))", "I(hp/max(hp) - median(wt))",
    "I(-wt^2)", "I(2^-wt)", "I(2^am^2)", "I(hp%%7)", "I(-hp%/%7)", "I(hp > 100 & wt < 3 | am == 1)", "I(!hp > 100 & !vs)",
    "I(cyl %in% c(4, 8))", "I(gear %in% 3:4)", "log(hp, 2)", "log(hp, base = 3)", "round(wt, 1)", "round(drat * 10)", "round(wt, 2)",
    "I(floor(wt) + ceiling(drat) + trunc(-qsec))", "I(sin(pi * wt) + atan(hp) + tanh(wt) + expm1(wt) + log1p(hp))",
    "pmin(wt, drat, 3.5)", "lgamma(wt)", "qlogis(wt/6)", 'ifelse(hp > 120, "big", "small")', "ifelse(am, wt, NA)", "cbind(wt, hp)",
]  # fmt: skip


def expressions():
    return {
        text: {"formula": f"mpg ~ {text}", "data": "mtcars", "ask": {"X": "model.matrix(fit)"}} for text in EXPRESSIONS
    }


REQUESTS = {
    "datasets": lambda: {name: {"data": name, "ask": {"frame": "encode_frame(data)"}} for name in FITS},
    "fits": fits,
    "analyses": analyses,
    "expressions": expressions,
    "random": lambda: {
        str(seed): random_request(seed) for seed in [*range(199), 1351]
    },  # The last has aliased, ill-conditioned splines.
}
