"""Bad input gets a LinfitError that names the cause."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.support import example

D = example("ten_rows")
MANY = pd.DataFrame({"y": np.arange(14.0), "x": [f"{i},5" for i in range(14)]})
FIT, ALIASED = lf.lm("y ~ x + g", D), lf.lm("y ~ g", D, contrasts="indicator")


@pytest.mark.parametrize(
    ("formula", "data", "options", "cause"),
    [
        ("y ~ x", D.assign(x=D.x.replace(4, np.inf)).set_axis(list("abcdefghij")), {}, "'x' is infinite in row 'd'"),
        ("log(y - 3) ~ x", D, {}, r"'log\(y - 3\)' is infinite in row 0"),
        ("y ~ x", D, {"weights": D.w.replace(4, np.inf)}, "'weights' is infinite in row 7"),
        ("y ~ x", D, {"weights": D.w - 2}, "negative, but row 0 has -1"),
        ("y ~ x", D, {"weights": 0 * D.w}, "every weight is zero"),
        ("y ~ x", D, {"weights": [1, 2]}, "2 values, but the data has 10 rows"),
        ("y ~ x", D, {"weights": D.w.head(8)}, "no value for the rows '8', '9'"),
        ("y ~ x", D, {"weights": "g"}, "weights must be numbers"),
        ("y ~ x", D, {"weights": "W"}, "nearest is 'w'"),
        ("y ~ x", D, {"weights": [[1], [1, 2]] * 5}, "lists"),
        ("y ~ x", D, {"tol": np.ones(2)}, "tol must be"),
        (D, "y ~ x", {}, "formula must be text"),
        ("y ~ I(k * x)", D, {"env": {"k": [[1], [1, 2]]}}, "has 2 values, but the data has 10 rows"),
        ("y ~ f(x)", D, {"env": {"f": lambda x: [["a", "b"]] * 10}}, "must be numeric"),
        ("y ~ f(x)", D, {"env": {"f": lambda x: 1 / 0}}, "ZeroDivisionError"),
        ("y ~ x", D, {"weights": 2}, "one value for each row"),
        ("y ~ x", D, {"subset": "x"}, "True or False"),
        ("y ~ x", D, {"subset": [0, 1] * 5}, "flags or positions"),
        ("y ~ x", D, {"subset": [3, 10]}, "outside"),
        ("y ~ x", D, {"subset": "x > 99"}, "no rows are left"),
        ("y ~ x + z", D.assign(x=D.x.mask(D.x > 4), z=D.z.mask(D.x < 5)), {}, r"no rows.*'x' in 6, 'z' in 4"),
        ("y ~ x", D.head(0), {}, "empty"),
        ("y ~ x", D.assign(x=D.x.mask(D.x == 3)), {"na_action": "fail"}, "'x' is missing in row 2"),
        ("y ~ g", D.head(3), {}, "'g' has only one level"),
        ("g ~ x", D, {}, "response 'g' must be numbers, but is text"),
        ("x ~ y", MANY, {}, "response 'x'.*looks like numbers.*decimal="),
        ("y ~ x", pd.concat([D, D.x], axis=1), {}, "more than one column named 'x'"),
        ("y ~ X", D, {}, r"no column named 'X'\n    y ~ X\n        \^\nThe nearest is 'x'.*env"),
        ("y ~ dose", D.rename(columns={"x": "dose "}), {}, "nearest is 'dose '"),
        ("y ~ x", D.set_index("x"), {}, "reset_index"),
        ("y ~ x", pd.DataFrame({"y;x;z": ["1;2;3"]}), {}, "sep=';'"),
        ("y ~ x", pd.DataFrame(columns=["Trial", "Unnamed: 1", "Unnamed: 2"]), {}, "header"),
        ("y ~ .", D.assign(**{"Unnamed: 0": range(10)}), {}, "'Unnamed: 0', which had no header"),
        ("y ~ g", D.assign(g=[*D.g[:9], "C"]), {}, r"only in case, spaces or stray marks: 'c', 'C'.*C\(g\)"),
        ("y ~ g", D.assign(g=[*D.g[:9], "c "]), {}, "'c', 'c '"),
        ("y ~ g", D.assign(g=[*D.g[:9], " "]), {}, "blank"),
        ("y ~ x", MANY, {}, "looks like numbers, with values such as '0,5'"),
        ("y ~ x", MANY.assign(x=[*map(str, range(13)), "n/a"]), {}, "such as 'n/a'"),
        ("y ~ x", MANY.assign(x=[f"{i + 1}/3/2024" for i in range(14)]), {}, "looks like dates"),
        ("y ~ x", D.assign(x=[[1]] * 10), {}, "lists"),
        ("y ~ x", D.assign(x=D.x * 1j), {}, "complex"),
        ("y ~ x", D.assign(x=D.x * 1e200), {}, "Rescale"),
        ("y ~ I(1e308 + x)", D, {}, "Rescale"),
        ("y ~ x:z", D.assign(x=D.x * 1e-90, z=D.z * 1e-90), {}, "'x:z' has values near 1e-178"),
        ("y ~ x", {"y": [1, 2], "x": [1, 2, 3]}, {}, "y: 2, x: 3"),
        ("y ~ x", [1, 2], {}, "not list"),
        ("y ~ x + I(2*x)", D, {"singular_ok": False}, r"singular.*'I\(2\*x\)'"),
        ("y ~ g", D, {"contrasts": "sums"}, "contrasts must be one of"),
        ("y ~ g", D, {"contrasts": {"x": "sum"}}, "'x', which is not a factor"),
        ("y ~ g", D, {"contrasts": {"g": np.eye(2)}}, "2 rows, for 3 levels"),
        ("y ~ C(g, Treatment('q'))", D, {}, "reference 'q'"),
        ("y ~ x", D, {"na_action": "drop"}, "na_action must be"),
        ("y ~ x", D, {"tol": -1}, "tol must be"),
        ("~ x", D, {}, "needs a response"),
        (None, D, {}, "must be text"),
        ("y ~ x +", D, {}, "found the end"),
        ("y ~ 2*x", D, {}, r"2 is not a term(.|\n)*I\("),
        ("y ~ log(g)", D, {}, "needs numbers, but was given text"),
        ("y ~ lg(x)", D, {}, "no function named 'lg'(.|\n)*'log'"),
        ("y ~ poly(x, 10)", D, {}, "less than the number of distinct values"),
        ("y ~ poly(x, 2)", D.assign(x=D.x.mask(D.x == 3)), {}, "missing values"),
        ("y ~ poly(x, deg=2)", D, {}, "Its arguments are x, ..., degree, raw"),
        ("y ~ I(x - mean(x))", D.assign(x=D.x.mask(D.x == 3)), {}, "na.rm=TRUE"),
        ("y ~ x:offset(z)", D, {}, "interaction"),
    ],
)
def test_lm_refuses(formula, data, options, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        lf.lm(formula, data, **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: FIT.predict({"x": [1], "g": ["d"]}), "'g' has 'd', which the fit never saw"),
        (lambda: FIT.predict({"X": [1], "g": ["a"]}), "no column 'x'. The nearest is 'X'"),
        (lambda: FIT.predict({"x": ["1"], "g": ["a"]}), "'x' was a number"),
        (lambda: FIT.predict(interval="conf"), "interval must be"),
        (lambda: lf.lm("y ~ x", D, weights="w").predict({"x": [1]}, interval="prediction"), "weights="),
        (lambda: lf.lm("y ~ x", D, offset=D.z).predict(D), "offset"),
        (lambda: FIT.confint(95), "level must be"),
        (lambda: FIT.anova(type=4), "type must be"),
        (lambda: FIT.anova(2), "expected a fit"),
        (lambda: lf.anova(lf.lm("y ~ z", D), lf.lm("y ~ x + h", D)), "not nested"),
        (lambda: lf.anova(lf.lm("y ~ x", D.assign(x=D.z)), FIT), "not nested"),
        (lambda: lf.anova(lf.lm("y ~ x + offset(z)", D), FIT), "not nested"),
        (lambda: lf.anova(lf.lm("y ~ x", D.head(9)), FIT), "different rows"),
        (lambda: lf.anova(lf.lm("y ~ x", D, weights="w"), FIT), "different weights"),
        (lambda: lf.anova(lf.lm("log(y) ~ x", D), FIT), "different responses"),
        (lambda: FIT.estimate([1, 2]), "needs 4 entries"),
        (lambda: FIT.estimate("gB"), "nearest is 'gb'"),
        (lambda: FIT.linear_hypothesis("x * gb"), "not linear"),
        (lambda: FIT.estimate([1, np.nan, 0, 0]), "finite"),
        (lambda: FIT.linear_hypothesis(["x = 1", "2*x = 3"]), "contradict"),
        (lambda: ALIASED.linear_hypothesis("ga"), "'ga' is not testable"),
        (lambda: ALIASED.solution(np.eye(4)), "not a generalized inverse"),
        (lambda: ALIASED.solution(constraints="ga = gb"), "change the fit"),
        (lambda: lf.lm("y ~ g + h", D, contrasts="indicator").solution(constraints="ga"), "undetermined"),
        (lambda: FIT.solution(constraints="sum"), "contrasts='indicator'"),
        (lambda: FIT.projections("y ~ z"), "not nested"),
        (lambda: FIT.emmeans("G"), "nearest is 'g'"),
        (lambda: FIT.emmeans("g", at={"g": "q"}), "no level 'q'"),
        (lambda: FIT.emmeans("g").pairs("sidac"), "adjust must be"),
        (lambda: FIT.emmeans("g").contrast(ref="q"), "ref must be"),
        (lambda: FIT.robust("HC4"), "kind must be"),
        (lambda: FIT.robust(cluster=D.h.mask(D.x == 3)), "missing in row 2"),
        (lambda: FIT.robust(cluster=np.ones(10)), "only one cluster"),
        (lambda: FIT.add1("x"), "no term that the model lacks"),
        (lambda: FIT.plot(7), "which must be"),
        (lambda: lf.lm("cbind(y, z, y - z) ~ x", D).anova(), "linearly dependent"),
        (lambda: lf.lm_fit(np.ones((3, 2)), [1, 2]), "2 rows, but X has 3"),
        (lambda: lf.lm_fit(D, D.y), "'g' is not"),
    ],
)
def test_analyses_refuse(call, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        call()


@pytest.mark.parametrize("formula", ["y ~ C(x)", "y ~ factor(x)"])
def test_suspect_levels_can_be_meant(formula):
    assert lf.lm(formula, MANY).rank == lf.lm("y ~ x", MANY.astype({"x": "category"})).rank == 14
