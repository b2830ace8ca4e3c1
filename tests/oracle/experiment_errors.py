"""Record the errors that afex and lmerTest give to means: python -m tests.oracle.experiment_errors"""

import numpy as np

from tests.oracle.exchange import encode_frame, record
from tests.oracle.experiments import layout

_AFEX = """
data$z <- data$z - mean(tapply(data$z, data$s, mean))
for (name in c("s", "g", "a", "b")) data[[name]] <- factor(data[[name]])
fit <- afex::aov_car({formula}, data, factorize = FALSE, fun_aggregate = mean)
summary(means <- emmeans(fit, c({means}), model = "multivariate"))
"""
_LMER = """
for (name in setdiff(names(data), "y")) data[[name]] <- factor(data[[name]])
precise <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
fit <- lmerTest::lmer({formula}, data, control = precise)
summary(means <- emmeans(fit, c({means}), lmer.df = "satterthwaite"))
"""
_PAIRS = 'summary(pairs(means, adjust = "none"))'
_COMPONENTS = "with(as.data.frame(lme4::VarCorr(fit)), matrix(vcov, dimnames = list(grp, 'Variance')))"


def _request(rows, model, code, formula, means):
    ask = {"means": code.format(formula=formula, means=", ".join(f'"{name}"' for name in means)), "pairs": _PAIRS}
    ask |= {"components": _COMPONENTS} if code is _LMER else {}
    return {"data": encode_frame(rows), "model": model, "means": means, "ask": ask}


def repeated(treatments, within, means, subjects=11, a=3, copies=(1, 2)):
    """Three unequal groups. Each measure has a number of rows in the range `copies`."""
    rng, rows = np.random.default_rng(subjects), layout(s=subjects, a=a, b=1 + ("b" in within))
    own = rng.normal(size=(3, subjects + 1))[:, rows["s"]]
    rows = rows.assign(y=own[0] + own[1] * rows["a"], z=own[2].round(2), g=rows["s"] % 4 % 3)
    rows = rows.loc[rows.index.repeat(rng.integers(*copies, len(rows)))]
    rows["y"] = (rows["y"] + rng.normal(size=len(rows)) * rows["b"]).round(2)
    rows = rows.assign(**{name: name + rows[name].astype(str) for name in "gab"})
    errors = f"Error(s/({within}))"
    return _request(rows, f"y ~ ({treatments})*{within} + {errors}", _AFEX, f"y ~ {treatments} + {errors}", means)


def mixed(rows, treatments, errors, terms, means):
    rng = np.random.default_rng(len(rows))
    y = rng.normal(size=len(rows))
    for term in terms:
        y += 3 * rng.normal(size=len(rows))[rows.groupby(term.split(":")).ngroup()]
    rows = rows.astype(str).assign(y=y.round(2))
    random = " + ".join(f"(1 | {term})" for term in terms)
    return _request(rows, f"y ~ {treatments} + Error({errors})", _LMER, f"y ~ {treatments} + {random}", means)


def requests():
    square = layout(r=6, c=6).assign(a=lambda rows: (rows["r"] + rows["c"]) % 6)
    return {
        "groups": repeated("g", "a", ["a", "g"]),
        "between": repeated("g", "a", ["g"]),
        "two within": repeated("g", "a*b", ["a", "b"]),
        "two within, by group": repeated("g", "a*b", ["b", "g"]),
        "covariate": repeated("z + g", "a", ["a", "g"]),
        "few subjects": repeated("g", "a", ["a"], subjects=6, a=8),
        "replicates": repeated("g", "a", ["a", "g"], copies=(3, 4)),
        "unequal replicates": repeated("g", "a*b", ["a", "g"], copies=(1, 6)),
        "latin": mixed(square, "a", "r + c", ["r", "c"], ["a"]),
        "split": mixed(layout(r=5, a=3, b=3), "a*b", "r/a", ["r", "r:a"], ["a", "b"]),
        "strip": mixed(layout(r=5, a=3, b=4), "a*b", "r/(a + b)", ["r", "r:a", "r:b"], ["a", "b"]),
        "split-split": mixed(layout(r=6, a=2, b=3, c=2), "a*b*c", "r/a/b", ["r", "r:a", "r:a:b"], ["a", "c"]),
    }


if __name__ == "__main__":
    versions = {f"{name} version": f'as.character(packageVersion("{name}"))' for name in ("afex", "lmerTest")}
    record("experiment_errors", {"versions": {"ask": versions}, **requests()})
