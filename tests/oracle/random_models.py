"""Random formulas and frames, against live R: python -m tests.oracle.random_models [count] [first seed]"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import linfit as lf
from tests.oracle import core, random_analyses
from tests.oracle.exchange import ask_r, assert_close, encode_frame, fit_of, grid

TRANSFORMS = [
    "log(p)", "sqrt(p)", "I(x^2)", "I(x * z)", "exp(z/2)", "poly(q, 2)", "poly(q, 2, raw = TRUE)", "scale(z)",
    "bs(q, df = 4)", "ns(q, df = 2)", "cut(q, 3)", "I(x > 0)", "factor(k)", "ifelse(z > 0, z, 0)", "abs(x)",
    "ordered(k)", "interaction(a, b)", "as.numeric(o)", "I(x > 0 & z < 0)", "pmax(x, z)",
]  # fmt: skip
ASK = (
    core.ASK
    | {
        # The space of all terms, with no contrasts to lose any of it, and its rank by singular values.
        "span": """
        frame <- model.frame(fit)
        frame[] <- lapply(frame, function(v) if (is.logical(v)) factor(v, c(FALSE, TRUE)) else v)
        frame[] <- lapply(frame, function(v) if (is.character(v)) factor(v) else v)
        X <- model.matrix(terms(fit), frame, lapply(Filter(is.factor, frame), contrasts, contrasts = FALSE))
        root <- if (is.null(weights(fit))) 1 else sqrt(weights(fit))
        X <- X * root; X <- X[, colSums(X^2) > 1e-24, drop = FALSE]
        y <- root * (model.response(frame) - if (is.null(fit$offset)) 0 else fit$offset)
        s <- if (ncol(X)) svd(sweep(X, 2, sqrt(colSums(X^2)), "/")) else list(d = 1, u = matrix(0, length(y)))
        U <- s$u[, s$d > 1e-10, drop = FALSE]
        c(if (ncol(X)) ncol(U) else 0, sum((y - U %*% crossprod(U, y))^2), sum(y^2))""",
        "condition": """
        X <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE] * if (is.null(weights(fit))) 1 else sqrt(weights(fit))
        n <- sqrt(colSums(X^2))
        if (ncol(X)) c(kappa(sweep(X, 2, n, "/"), exact = TRUE), min(n)) else c(1, 1)""",
    }
    | random_analyses.ASK  # Last, since it changes `fit` and `data`.
)


def random_frame(rng):
    sizes = dict(zip("abcdo", rng.integers(2, 5, 5), strict=True))
    if rng.random() < 0.15:  # One row a cell
        cells = pd.MultiIndex.from_product([range(sizes[name]) for name in "abc"], names=list("abc")).to_frame(
            index=False
        )
        n = len(cells)
    else:
        cells, n = {}, int(rng.choice([6, 10, 16, 30, 60, 120, 400], p=[0.06, 0.1, 0.14, 0.25, 0.25, 0.15, 0.05]))
    frame = pd.DataFrame({name: rng.normal(size=n).round(3) for name in "xzq"})
    for name, size in sizes.items():
        codes = cells[name] if name in cells else rng.choice(size, n, p=rng.dirichlet([4] * size))
        frame[name] = np.array(list("klmn"))[codes]
    frame["c"] = pd.Categorical(frame["c"], list("nlkm"))
    frame["o"] = pd.Categorical(frame["o"], sorted(set(frame["o"])), ordered=True)
    frame["e"] = frame["a"] + rng.choice(list("12"), n)  # Nested in a
    frame["p"] = rng.lognormal(size=n).round(3) + 0.01
    frame["k"], frame["f"] = rng.integers(1, 4, n), rng.random(n) < 0.5
    frame["s"] = 2 * frame["x"] - frame["z"] + 1
    frame["t"] = frame["a"].map(dict(zip("klmn", rng.integers(5, 9, 4), strict=True)))
    frame["m"] = (50 + 5 * rng.normal(size=n)).round(2)
    frame["w"] = rng.choice([0, 0.5, 1, 2, 3.7], n, p=[0.12, 0.22, 0.22, 0.22, 0.22])
    frame["y"] = (rng.choice([0, 20]) + frame["x"] + (frame["a"] == "k") + rng.normal(size=n)) * 10.0 ** rng.integers(
        -2, 4
    )
    if rng.random() < 0.3:  # An empty cell
        frame = frame[(frame["a"] != rng.choice(list("kl"))) | (frame["b"] != rng.choice(list("kl")))]
    frame = frame.reset_index(drop=True)
    for name in rng.choice(list("yxzabw"), rng.choice(3, p=[0.6, 0.25, 0.15]), replace=False):
        frame[name] = frame[name].mask(rng.random(len(frame)) < 0.1)
    return frame


def random_terms(rng, pool, depth):
    if depth == 0 or rng.random() < 0.15:
        return str(rng.choice(pool))
    operator = rng.choice(["+", "*", ":", "/", "%in%", "-", "^"], p=[0.36, 0.26, 0.14, 0.09, 0.04, 0.06, 0.05])
    if operator == "^":
        return f"({' + '.join(rng.choice(pool, 3))})^{rng.integers(2, 4)}"
    sides = [random_terms(rng, pool, depth - 1) for _ in range(2)]
    return f" {operator} ".join(f"({side})" if rng.random() < 0.5 else side for side in sides)


def random_request(seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(rng)
    pool = [*rng.choice(list("aabbcdoef"), rng.integers(1, 5)), *rng.choice(list("xxzstm"), rng.integers(0, 3))]
    pool += list(rng.choice(TRANSFORMS, rng.choice(3, p=[0.5, 0.4, 0.1])))
    right = random_terms(rng, pool, rng.choice([1, 2, 3], p=[0.2, 0.55, 0.25]))
    if rng.random() < 0.05:
        right = rng.choice(["a * b * c * d", "(a + b + c + d)^3", "a/b/c/d", "a:b:c:d"])
    right += rng.choice(["", " - 1", " + 0", " + offset(q)"], p=[0.72, 0.1, 0.08, 0.1])
    formula = f"{rng.choice(['y', 'y/10', 'y - p'], p=[0.9, 0.05, 0.05])} ~ {right}"
    more = np.random.default_rng([seed, 1])
    frame = frame.assign(
        id=np.arange(len(frame)) % 7, u=more.normal(size=len(frame)).round(3), v=more.choice(list("kl"), len(frame))
    )
    request = {"formula": formula, "data": encode_frame(frame), "ask": ASK}
    for name, value, chance in ("weights", "w", 0.3), ("offset", "p", 0.05), ("subset", "q > -1", 0.08):
        if rng.random() < chance:
            request[name] = value
    used = {part for label in lf._formula.formula.read_formula(formula).labels for part in label.split(":")}
    schemes = ["treatment", "sum", "helmert", "poly", "sas", "indicator"]
    request["contrasts"] = {
        name: str(rng.choice(schemes)) for name in sorted(used & set("abcdoe")) if rng.random() < 0.35
    }
    # Columns shuffled apart make new rows, which fall in empty cells and break dependencies.
    rows = frame.dropna().query(request.get("subset", "q == q"))
    if len(rows):
        new = rows.iloc[rng.integers(len(rows), size=8)].reset_index(drop=True)
        for name in rng.choice(list("abxs"), 2, replace=False):
            new[name] = rng.permutation(new[name].to_numpy())
        request["new"] = encode_frame(new)
    return request


def verdict(request, answer):
    """ "same", or the documented departure that explains a difference. Anything else raises AssertionError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lf.LinfitWarning)
            fit = fit_of(request)
    except lf.LinfitError as error:
        assert "error" in answer or "no rows are left" in str(error), f"linfit refuses: {error}"
        return "both refuse" if "error" in answer else "departure: no row has weight"
    if "error" in answer:
        assert "2 or more levels" in answer["error"] or "contrasts" in answer["error"], f"R refuses: {answer['error']}"
        return "departure: a factor of one level needs no contrasts here"
    rank, rss, total = grid(answer["span"])["value"]
    condition, shortest = grid(answer["condition"])["value"]
    labels = grid(answer["coef"])["value"]
    if fit.rank != rank and 1e6 < condition < 1e13:
        return "near the aliasing threshold"
    assert fit.rank == rank, "rank"
    assert_close(fit.rss, rss, tolerance=max(1e-9, 1e-14 * min(condition, 1e8)), floor=1e-4 * total, what="RSS")
    if fit.coef.index.tolist() != labels.index.tolist():
        assert len(fit.coef) > len(labels) and _mixes_numeric_variables(fit), "labels"
        return "departure: contrasts need an earlier term with the same numeric variables"
    if condition > 1e13 or shortest < 1e-12:
        return "departure: R keeps a column of rounding error"
    try:
        core.assert_same_numbers(fit, request, answer)
    except AssertionError:
        if condition > 1e5:
            return "R's own error exceeds 1e-9"
        raise
    return "same"


def _mixes_numeric_variables(fit):
    numeric = {variable.node.label for variable in fit._fit.design.variables if not variable.levels}
    return any(":" in label and any(name in label for name in numeric) for label in fit.terms)


def outcomes(request, answer):
    """The verdict on the fit and, if it is R's, on each analysis: pairs of a name and what gives the verdict."""
    found = []
    yield "fit", lambda: found.append(verdict(request, answer)) or found[0]
    if found == ["same"]:
        with warnings.catch_warnings(action="ignore", category=lf.LinfitWarning):
            yield from random_analyses.verdicts(fit_of(request), request, answer)


def main(count=5000, first=0):
    tally = Counter()
    for start in range(first, first + count, 500):
        requests = {str(seed): random_request(seed) for seed in range(start, min(start + 500, first + count))}
        for seed, answer in ask_r(requests)["answers"].items():
            for name, judge in outcomes(requests[seed], answer):
                try:
                    tally[name, judge()] += 1
                except (AssertionError, lf.LinfitError) as error:
                    tally[name, "UNEXPLAINED"] += 1
                    print(f"seed {seed}: {requests[seed]['formula']} {requests[seed]['contrasts']}: {error}")
    for (name, found), number in sorted(tally.items()):
        print(f"{number:6} {name}: {found}")
    return any(found == "UNEXPLAINED" for _, found in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
