"""Record what R's emmeans says of R's datasets and of seeded random designs: python -m tests.oracle.means

The recording holds R's numbers and three of its datasets. The random data is made again from its seed.
"""

import gzip
import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.oracle.exchange import HERE, ask_r, decode_frame, encode_frame, grid

DESIGNS = 200
# Those of R's datasets package that the other recordings lack.
DATASETS = "PlantGrowth", "InsectSprays", "chickwts"


class Case(NamedTuple):
    data: pd.DataFrame
    formula: str
    questions: dict  # By name: the call on a fit, and the same in R.
    weights: str | None = None


def inferred(contrasts, options=""):
    columns = "c('estimate', 'ratio', 'SE', 'df', 'lower.CL', 'upper.CL', 't.ratio', 'p.value')"
    return f"set.seed(1); s <- summary({contrasts}, infer = TRUE{options}); s[names(s) %in% {columns}]"


def means_questions(first, second=None, var=None):
    """The comparisons are each adjusted in a way that R computes exactly."""
    of_first, scale = f"emmeans(fit, '{first}', type = 'response')", {"type": "response"}

    def contrast(method, adjust, alternative="two-sided"):
        side = {"two-sided": "=", "greater": ">", "less": "<"}[alternative]
        return (
            lambda fit: fit.emmeans(first, **scale).contrast(method, adjust=adjust, alternative=alternative),
            inferred(f"contrast({of_first}, '{method}', adjust = '{adjust}')", f", side = '{side}'"),
        )

    found = {
        "means": (lambda fit: fit.emmeans(first, **scale), f"summary({of_first})"),
        "proportional": (
            lambda fit: fit.emmeans(first, weights="proportional", level=0.9),
            f"summary(emmeans(fit, '{first}', weights = 'proportional'), level = 0.9)",
        ),
        "tukey": contrast("pairwise", "tukey"),
        "revpairwise": contrast("revpairwise", "holm"),
        "consec": contrast("consec", "sidak", "greater"),
        "eff": contrast("eff", "fdr"),
        "control": contrast("trt.vs.ctrl", "bonferroni", "less"),
        "poly": contrast("poly", "scheffe"),
    }
    if second:
        both = f"emmeans(fit, ~ {first} * {second}, type = 'response')"
        found["by"] = (
            lambda fit: fit.emmeans(f"~ {first} | {second}").pairs("sidak"),
            inferred(f"pairs(emmeans(fit, ~ {first} | {second}), adjust = 'sidak')"),
        )
        found["both"] = (lambda fit: fit.emmeans(f"{first}*{second}", **scale), f"summary({both})")
    if var:
        found["trends"] = (
            lambda fit: fit.emtrends(first, var=var),
            # emmeans takes a forward difference, so the mean of one each way is as exact as a central one.
            f"s <- lapply(c(1e-5, -1e-5), function(h) data.matrix(summary(emtrends(fit, '{first}', var = '{var}', "
            "delta.var = h))[-1])); (s[[1]] + s[[2]]) / 2",
        )
    return found


def crossed_questions(first, second, methods):
    both = f"emmeans(fit, ~ {first} * {second}, type = 'response')"
    return {
        "interaction": (
            lambda fit: fit.emmeans([first, second], type="response").contrast(interaction=methods),
            inferred(f"contrast({both}, interaction = c{tuple(methods)})"),
        ),
        "simple effects": (
            lambda fit: fit.anova(type=3, by=second).xs(first)[["Df", "Pr(>F)"]],
            f"s <- joint_tests(fit, by = '{second}'); s[s[[1]] == '{first}', c('df1', 'p.value')]",
        ),
    }


def correlated_questions(first):
    """R integrates these by Monte Carlo."""

    def contrast(method, alternative, side):
        return (
            lambda fit: fit.emmeans(first).contrast(method, alternative=alternative),
            inferred(f"contrast(emmeans(fit, '{first}'), '{method}', adjust = 'mvt')", f", side = '{side}'"),
        )

    return {
        "mvt consec": contrast("consec", "two-sided", "="),
        "mvt greater": contrast("trt.vs.ctrl", "greater", ">"),
        "mvt less": contrast("consec", "less", "<"),
    }


def dataset_cases(frames):
    def case(name, formula, first, second=None, var=None, factors=(), **more):
        data = decode_frame(frames.get(name, name)).astype(dict.fromkeys(factors, str))
        questions = means_questions(first, second, var) | correlated_questions(first) | more
        if name in ("ChickWeight", "CO2"):  # These have nested factors, for which emmeans has other tables.
            questions = {key: questions[key] for key in ("means", "tukey", "eff", "trends")}
        elif f"{first} * {second}" in formula:
            questions |= crossed_questions(first, second, ["poly", "pairwise"])
        return f"{name}: {formula}", Case(data, formula, questions)

    scores = (
        lambda fit: fit.emmeans("dose").contrast("poly", scores=[0.5, 1, 2]),
        inferred("contrast(emmeans(fit, 'dose'), 'opoly', scores = c(0.5, 1, 2))"),
    )
    at = (
        lambda fit: fit.emtrends("cyl", var="wt", by="wt", at={"wt": [2, 4]}),
        "summary(emtrends(fit, ~ cyl | wt, var = 'wt', at = list(wt = c(2, 4)), delta.var = 1e-8))[-2]",
    )
    return dict(
        [
            case("PlantGrowth", "weight ~ group", "group"),
            case("warpbreaks", "log(breaks) ~ tension + wool", "tension", "wool"),
            case("warpbreaks", "sqrt(breaks) ~ tension * wool", "tension", "wool"),
            case("warpbreaks", "log10(breaks) ~ tension * wool", "tension", "wool"),
            case("InsectSprays", "log(count + 1) ~ spray", "spray"),
            case("InsectSprays", "2 * sqrt(count + 0.5) ~ spray", "spray"),
            case("ToothGrowth", "len ~ dose * supp", "dose", "supp", factors=["dose"], scores=scores),
            case("mtcars", "mpg ~ cyl * log(wt) + am", "cyl", "am", "wt", ["cyl", "am"], **{"trends at": at}),
            case("iris", "log(Sepal.Length) ~ Species * poly(Petal.Length, 2)", "Species", var="Petal.Length"),
            case("chickwts", "weight ~ feed", "feed"),
            case("ChickWeight", "log(weight) ~ Diet * Time + Chick", "Diet", var="Time"),
            case("CO2", "uptake ~ Type * Treatment + Plant + log(conc)", "Type", "Treatment", "conc", ["Plant"]),
        ]
    )


RIGHT_SIDES = [
    "a * b",
    "a * b + x",
    "a * b * c",
    "a * x + b",
    "a * b * x",
    "a * log(x) + b + c",
    "a * (x + I(x^2)) + b",
    "a + b * c + x * z",
    "a * b + x + x2",
    "a * poly(x, 2) + b + offset(z)",
]


def random_case(seed):
    """Unbalanced; some are weighted, some have missing rows, and some an empty cell."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers([3, 2, 2], [6, 4, 3])
    cells = np.indices(sizes).reshape(3, -1).T
    cells = cells.repeat(rng.integers(3, 6, len(cells)), axis=0)
    empty = seed % 7 == 3
    if empty:
        cells = cells[(cells[:, 0] != 1) | (cells[:, 1] != 1)]
    n = len(cells)
    data = pd.DataFrame({name: [f"{name}{i}" for i in codes] for name, codes in zip("abc", cells.T, strict=True)})
    data["x"], data["z"], data["w"] = rng.uniform([[1], [-0.2], [0.5]], [[9], [0.2], [2]], (3, n)).round(3)
    data["x2"] = 2 * data["x"]
    data["y"] = np.exp(1 + 0.15 * cells[:, 0] + 0.05 * data["x"] + 0.3 * rng.normal(size=n)).round(3)
    if seed % 3 == 0:
        data.loc[rng.integers(n), "y"] = np.nan
    right, response = RIGHT_SIDES[seed % len(RIGHT_SIDES)], ["y", "log(y)", "sqrt(y)"][rng.integers(3)]
    questions = means_questions("a", "b", "x" if "x" in right and "x2" not in right else None)
    if empty and "a * b" in right:  # The families then differ: linfit counts only the estimable comparisons.
        questions = {name: questions[name] for name in ("means", "proportional", "both")}
    elif "a * b" in right:
        questions |= crossed_questions("a", "b", ["consec", "revpairwise"])
    if not empty and not any(mark in right for mark in ("(", "x2")):
        questions["type 3"] = (
            lambda fit: fit.anova(type=3).loc[["a", "b"], ["Df", "Pr(>F)"]],
            "s <- joint_tests(fit); s[match(c('a', 'b'), s[[1]]), c('df1', 'p.value')]",
        )
    return Case(data, f"{response} ~ {right}", questions, "w" if seed % 4 == 1 else None)


def cases(frames):
    return dataset_cases(frames) | {f"random {seed}": random_case(seed) for seed in range(DESIGNS)}


def _numbers(answer):
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return [[float(f"{value:.11g}") for value in row] for row in grid(answer).to_numpy()]


if __name__ == "__main__":
    asked = ask_r({name: {"data": name, "ask": {"frame": "encode_frame(data)"}} for name in DATASETS})
    frames = {name: answer["frame"] for name, answer in asked["answers"].items()}
    requests = {
        name: {
            "data": encode_frame(case.data),
            "formula": case.formula,
            "weights": case.weights,
            "ask": {question: code for question, (_, code) in case.questions.items()},
        }
        for name, case in cases(frames).items()
    }
    found = ask_r(requests) | {"frames": frames}
    found["answers"] = {
        name: {question: _numbers(answer) for question, answer in answers.items()}
        for name, answers in found["answers"].items()
    }
    content = json.dumps(found, separators=(",", ":")).encode()
    (HERE / "recorded" / "means.json.gz").write_bytes(gzip.compress(content, mtime=0))
