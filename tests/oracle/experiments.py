"""Record what R's aov, emmeans, afex and car say of designed experiments: python -m tests.oracle.experiments"""

from itertools import combinations, product

import numpy as np
import pandas as pd

from tests.oracle.exchange import encode_frame, record

MULTIVARIATE = "Pillai", "Wilks", "Hotelling-Lawley", "Roy"

# Columns that are not measurements are factors in R, where they would otherwise be taken for covariates.
_FIT = """
for (name in setdiff(names(data), c({measured}))) data[[name]] <- factor(data[[name]], ordered = FALSE)
trial <- aov({formula}, data)
parts <- summary(trial)
if (!inherits(trial, "aovlist")) parts <- list(Within = parts)
do.call(rbind, unname(Map(function(stratum, part) {{
  table <- as.matrix(part[[1]])
  table <- cbind(table, matrix(NA, nrow(table), 5 - ncol(table)))
  `rownames<-`(table, paste(sub("Error: ", "", stratum), trimws(rownames(table))))
}}, names(parts), parts)))
"""
_AFEX = """
within <- aov_ez("{subject}", "{response}", data, between = c({between}), within = c({within}))
as.data.frame(anova(within, correction = "none"))
"""
_SPHERICITY = """
found <- summary(within)
tests <- unclass(found$sphericity.tests)
if (nrow(tests)) cbind(tests, unclass(found$pval.adjustments)[rownames(tests), , drop = FALSE]) else tests
"""
_MANOVA = """
data$x <- data$x - mean(data$x)
fit <- lm({formula}, data, contrasts = list(a = "contr.sum", b = "contr.sum"))
lines <- Manova(fit, type = {type})
Map(function(term) c(lines$df[[term]], Re(eigen(solve(lines$SSPE, lines$SSP[[term]]))$values)), lines$terms) |>
  do.call(what = rbind)
"""


def _quoted(names):
    return ", ".join(f'"{name}"' for name in names)


def request(data, formula, means=None, pairs=None, repeated=None, measured=("y", "x", "z")):
    """`repeated` is the subject, the factors between subjects, and those within."""
    ask = {
        "table": _FIT.format(formula=formula, measured=_quoted(measured)),
        "text": "printed(parts <- summary(trial))",
    }
    if means:
        ask["means"] = f"summary(emmeans(trial, c({_quoted(means)})))"
    if pairs:
        ask["pairs"] = f'summary(pairs(emmeans(trial, c({_quoted(pairs)})), adjust = "none"))'
    if repeated:
        subject, between, within = repeated
        names = {"subject": subject, "between": _quoted(between), "within": _quoted(within)}
        ask["afex"] = _AFEX.format(response=formula.partition(" ")[0], **names)
        ask |= {name: f'as.data.frame(anova(within, correction = "{name}"))' for name in ("GG", "HF")}
        ask["sphericity"] = _SPHERICITY
        ask["afex 2"] = ask["afex"].replace("data,", "data, type = 2,")
    encoded = data if isinstance(data, str) else encode_frame(data)
    return {"data": encoded, "model": formula, "means": means, "pairs": pairs, "ask": ask}


def layout(**counts):
    return pd.DataFrame(product(*(range(1, count + 1) for count in counts.values())), columns=list(counts))


def _field(rng, kind):
    """The rows, the treatments and the error terms of a field trial."""
    r, a, b, c = rng.integers(3, 6), *rng.integers(2, 5, 2), rng.integers(2, 4)
    if kind == "blocks":
        return layout(r=r, a=a, b=b), "a*b", "r"
    if kind == "split":
        return layout(r=r, a=a, b=b), "a*b", "r/a"
    if kind == "split-split":
        return layout(r=3, a=a, b=min(b, 3), c=c), "a*b*c", "r/a/b"
    if kind == "strip":
        return layout(r=r, a=a, b=b), "a*b", "r/(a + b)"
    if kind == "samples":
        rows = layout(a=a, r=r, b=b, sample=2)
        return rows.assign(s=rows["a"] * 10 + rows["r"], plot=rows.index // 2), "a*b", "s + plot"
    if kind in ("latin", "youden"):
        rows = layout(r=a + 3, s=a + 3 - (kind == "youden"))
        return rows.assign(a=(rows["r"] + rows["s"]) % (a + 3)), "a", "r + s"
    if kind == "incomplete":
        blocks = [*combinations(range(a + 2), min(c, a + 1))]
        return pd.DataFrame([(i, level) for i, own in enumerate(blocks) for level in own], columns=["r", "a"]), "a", "r"
    rows = layout(r=r, a=2, b=2, c=2)  # Confounded: wholly, or another interaction in each replicate.
    signs = [rows["a"] + rows["b"] + rows["c"], rows["a"] + rows["b"], rows["b"] + rows["c"]]
    return rows.assign(s=np.choose(rows["r"] % 3 * (kind == "partial"), signs) % 2), "a*b*c", "r/s"


def _subjects(rng, unequal):
    between = dict(list({"g": rng.integers(2, 4), "h": 2}.items())[: rng.integers(3)])
    within = dict(
        list({"a": rng.integers(2, 5), "b": rng.integers(2, 4), "c": 2}.items())[: rng.choice([1, 1, 2, 2, 3])]
    )
    groups = layout(**between) if between else pd.DataFrame(index=[0])
    least = 2 + 8 // len(groups)
    subjects = groups.loc[groups.index.repeat(least + unequal * rng.integers(4, size=len(groups)))]
    rows = subjects.assign(s=rng.permutation(len(subjects)) + 101).merge(layout(**within), how="cross")
    return rows, list(between), list(within)


FIELDS = "blocks", "split", "split-split", "strip", "samples", "latin", "youden", "incomplete", "confounded", "partial"


def random_design(seed):
    rng = np.random.default_rng(seed)
    flaw, repeated = ["", "", "covariate", "missing", "unequal"][seed // 2 % 5], None
    if seed % 2:
        rows, between, within = _subjects(rng, flaw == "unequal" or seed % 3 == 0)
        treatments, errors = "*".join(between + within), f"s/({'*'.join(within)})"
        repeated = None if flaw in ("covariate", "missing") else ("s", between, within)
        even = rows.groupby(between).size().nunique() == 1 if between else True
    else:
        rows, treatments, errors = _field(rng, FIELDS[seed // 10 % 10])
        even = True
    y = rng.normal(size=len(rows)) * (1 + rows["a"] % 3)
    for name in rows:
        y += rng.normal(size=rows[name].max() + 1)[rows[name]]
    factors = [name for name in "gabc" if name in treatments]
    rows = rows.assign(y=(y + 20).round(1), **{name: name + rows[name].astype(str) for name in "ghabc" if name in rows})
    if flaw == "covariate":
        unit = rows[errors[0]]
        rows["x"], rows["z"] = rng.normal(5, 1, len(rows)).round(1), rng.normal(size=unit.max() + 1).round(2)[unit]
        treatments = f"{'x' if seed % 4 else 'x + z'} + {treatments}"
    if flaw == "missing":
        rows.loc[rng.choice(len(rows), rng.integers(1, 3), replace=False), "y"] = np.nan
    # R's means are biased unless the design is balanced, but its comparisons are not.
    means = factors[:2] if even and flaw in ("", "unequal") else None
    return request(rows, f"y ~ {treatments} + Error({errors})", means, factors[:1], repeated)


def several_responses(seed):
    rng = np.random.default_rng(seed)
    rows = layout(a=3, b=2, copy=7).sample(34, random_state=seed).astype(str)
    rows = rows.assign(**{name: (rng.normal(size=34) + (rows["a"] == "1") + 9).round(2) for name in "xuvw"})
    formula = f"cbind({['u, v', 'u, v, w'][seed % 2]}) ~ {['a*b', 'x + a*b', 'x*a + b'][seed % 3]}"
    ask = {f"roots {type}": _MANOVA.format(formula=formula, type=type) for type in (2, 3)}
    for type, test in product((2, 3), MULTIVARIATE):
        ask[f"{test} {type}"] = f'printed(Manova(fit, type = {type}, test.statistic = "{test}"))'
    return {"data": encode_frame(rows.assign(a="a" + rows["a"], b="b" + rows["b"])), "model": formula, "ask": ask}


def requests():
    def named(data, formula, *others):
        found = request(data, formula, *others, measured=[formula.partition(" ")[0], "Time"])
        return found | {"ask": found["ask"] | {"frame": f'encode_frame(get("{data}", "package:datasets"))'}}

    plants = "Plant", ["Type", "Treatment"], ["conc"]
    return {
        "npk": named("npk", "yield ~ N*P*K + Error(block)", ["N", "P", "K"], ["N", "P"]),
        "npk, fixed blocks": named("npk", "yield ~ block + N*P*K", ["N"], ["N"]),
        "npk, no intercept": named("npk", "yield ~ N*P*K - 1 + Error(block)"),
        "npk, blocks twice": named("npk", "yield ~ block + N + Error(block)", None, ["N"]),
        "npk, no treatment": named("npk", "yield ~ Error(block)"),
        "CO2": named("CO2", "uptake ~ Type*Treatment*conc + Error(Plant/conc)", ["conc", "Type"], ["Type"], plants),
        "sleep": named("sleep", "extra ~ group + Error(ID/group)", ["group"], ["group"]),
        "Indometh": named("Indometh", "conc ~ time + Error(Subject/time)", ["time"], ["time"]),
        "Loblolly": named("Loblolly", "height ~ age + Error(Seed/age)", ["age"], ["age"], ("Seed", [], ["age"])),
        "OrchardSprays": named("OrchardSprays", "decrease ~ treatment + Error(rowpos + colpos)", ["treatment"]),
        "ChickWeight": named("ChickWeight", "weight ~ Diet*Time + Error(Chick)"),
        "warpbreaks": named("warpbreaks", "breaks ~ wool*tension", ["wool", "tension"]),
        **{f"design {seed}": random_design(seed) for seed in range(200)},
        **{f"responses {seed}": several_responses(seed) for seed in range(6)},
    }


if __name__ == "__main__":
    version = {"afex version": 'library(afex); as.character(packageVersion("afex"))'}
    record("experiments", {"versions": {"ask": version}, **requests()})
