"""Reading formulas: spellings, safety, and any text at all."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import linfit as lf
from linfit._variables.functions import CONSTANTS, FUNCTIONS
from tests.support import example

D = example("ten_rows")


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("g:h + x", ["x", "g:h"]),
        ("h:g + g*h", ["g", "h", "h:g"]),
        ("(x + z + g)^2 - x:z", ["x", "z", "g", "x:g", "z:g"]),
        ("(x + z)**2", ["x", "z", "x:z"]),
        ("(g + h)/x", ["g", "h", "g:h:x"]),
        ("x %in% (g + h)", ["x:g:h"]),
        ("I(x^2) + I(x ** 2)", ["I(x^2)"]),
        ("`x` + Q('z')", ["x", "Q('z')"]),
        ("x +\n   log(\nz)", ["x", "log( z)"]),
    ],
)
def test_terms(right, terms):
    assert lf.lm(f"y ~ {right}", D).terms == terms


@pytest.mark.parametrize(
    ("right", "intercept"), [("x - 1", 0), ("x + (z - 1)", 0), ("0 + x + 1", 1), ("x - 0", 1), ("-1 + x", 0)]
)
def test_intercept(right, intercept):
    assert ("(Intercept)" in lf.lm(f"y ~ {right}", D).coef) == intercept


@pytest.mark.parametrize(
    ("r", "python"),
    [
        ("log(x)", "np.log(x)"),
        ("I(x^2)", "np.power(x, 2)"),
        ("poly(x, 2, raw=TRUE)", "poly(x, 2, raw=True)"),
        ("factor(u)", "C(u)"),
        ("C(g, contr.sum)", "C(g, Sum)"),
        ('relevel(g, ref="b")', "C(g, Treatment('b'))"),
        ('relevel(factor(u), ref="3")', "C(u, Treatment(reference=3))"),
        ("I(!x > 5 & z < 8)", "I(~(x > 5) & (z < 8))"),
        ("ifelse(x > 5, z, 0)", "np.where(x > 5, z, 0)"),
        ("I(x %% 3 + x %/% 4)", "I((x % 3) + (x // 4))"),
        ("bs(x, knots=c(3, 6))", "bs(x, knots=[3, 6])"),
    ],
)
def test_rs_spelling_and_pythons_give_the_same_columns(r, python):
    assert_allclose(lf.model_matrix(f"~ {r}", D), lf.model_matrix(f"~ {python}", D))


def test_logic_has_three_values():
    frame = pd.DataFrame({"a": [1, 0, np.nan, np.nan, np.nan], "b": [np.nan, np.nan, 1, 0, np.nan]})
    assert lf.model_matrix("~ as.numeric(a > 0 | b > 0)", frame).iloc[:, 1].to_dict() == {0: 1, 2: 1}
    assert lf.model_matrix("~ as.numeric(a > 0 & b > 0)", frame).iloc[:, 1].to_dict() == {1: 0, 3: 0}


@pytest.mark.parametrize(
    "term",
    [
        "poly(x, 3)",
        "bs(x, df=5)",
        "ns(x, df=3)",
        "scale(x)",
        "cut(x, 3)",
        "as.numeric(factor(u))",
        "I(x/sd(x) - median(z))",
        "interaction(g, h)",
        "relevel(g, 'c')",
        "scale(log(scale(x) + 3))",
    ],
)
def test_what_a_transform_learned_is_reused(term):
    fit = lf.lm(f"y ~ {term}", D)
    assert_allclose(fit.predict(D.iloc[[4, 1]]), fit.fitted[[4, 1]])


def test_transforms_see_rows_that_are_then_dropped():
    fit = lf.lm("y ~ I(x - mean(x))", D.assign(y=D.y.mask(D.x == 1)), subset="x < 8")
    assert fit.model_matrix().iloc[:, 1].tolist() == (np.arange(2, 8) - 5.5).tolist()


def test_env_supplies_constants_and_functions():
    env = {"k": 2, "month": lambda dates: dates.dt.month, "both": lambda v, k: np.column_stack([v, v**k])}
    data = D.assign(day=pd.date_range("2024-01-31", periods=10, freq="MS"))
    fit = lf.lm("y ~ both(month(day) - 1, k)", data, env=env)
    assert_allclose(fit.coef, lf.lm("y ~ x + I(x^2)", D).coef)
    assert_allclose(fit.predict(data.assign(k=9).tail(1)), fit.fitted.tail(1))


def test_warnings():
    with pytest.warns(lf.LinfitWarning, match=r"'log\(x - 2.5\)' gave NaN") as caught:
        assert lf.lm("y ~ log(x - 2.5)", D).nobs == 8
    assert caught[0].filename == __file__
    with pytest.warns(lf.LinfitWarning, match="response also stands on the right"):
        assert lf.lm("y ~ x + y", D).terms == ["x"]


@pytest.mark.parametrize(
    "term",
    [
        "__import__('os').getcwd()",
        "open('made', 'w')",
        "np.save('made', x)",
        "x.__class__",
        "x.mean()",
        "eval('x')",
        "(lambda: x)()",
        "np.add.reduce(x)",
        "np.add(x, x, out=x)",
        "np.add(x, z, x)",
        "D",
        "I(x[0])",
        "{x}",
    ],
)
def test_a_formula_cannot_run_code(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(lf.FormulaError, match=r"\^"):
        lf.lm(f"y ~ {term}", D)
    assert not os.listdir()


DATA = D.assign(
    t=pd.date_range("2024-01-01", periods=10), f=D.x > 4, m=D.z.mask(D.x == 2), o=pd.Categorical(D.g, ordered=True)
)
ATOMS = [
    *DATA,
    *CONSTANTS,
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e308",
    "-1",
    "'a'",
    "''",
    "TRUE",
    "NA",
    "NULL",
    "Inf",
    "c()",
    "c(2, 5)",
    "`",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|", "~", ",", "="]
KEYWORDS = ["", "", "", "df=", "knots=", "raw=", "levels=", "labels=", "ref=", "na.rm=", "degree=", "site=", "x="]


def _compounds(inner):
    arguments = st.lists(st.tuples(st.sampled_from(KEYWORDS), inner).map("".join), max_size=3).map(", ".join)
    return st.one_of(
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join),
        st.tuples(st.sampled_from([*FUNCTIONS, "", "-", "!", "Q", "np.exp"]), arguments).map(
            lambda call: "{}({})".format(*call)
        ),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), _compounds, max_leaves=6)
TEXTS = st.one_of(
    st.text(), st.text("xyzg~+-*/:^()`'.,01 "), EXPRESSIONS.map("y ~ ".__add__), EXPRESSIONS.map("{} ~ x".format)
)


def fit_or_refusal(text):
    before = DATA.copy(deep=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", lf.LinfitWarning)
        try:
            fit = lf.lm(text, DATA)
            assert "Call:" in repr(fit.summary())
            assert len(fit.predict(DATA.loc[fit.fitted.index])) == len(fit.fitted)
        except lf.FormulaError as error:
            assert "^" in str(error) or "needs a response" in str(error)
        except lf.LinfitError as error:
            assert str(error)
    assert DATA.equals(before)


# Hypothesis cannot see what holds its generator, among the objects that tests/workers.py hides from the collector.
@pytest.mark.filterwarnings("ignore:It looks like `register_random`")
@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(TEXTS)
def test_any_text_gives_a_fit_or_an_error(text):
    fit_or_refusal(text)


@pytest.mark.parametrize("term", ["as.numeric(o)", "I(o > 'b')", "as.numeric(n)"])
def test_new_data_may_hold_a_factor_in_another_form(term):
    data = D.assign(o=pd.Categorical(D.g, list("cba"), ordered=True), n=pd.Categorical(10 * D.u))
    fit = lf.lm(f"y ~ {term}", data)
    for new in {"o": ["a"], "n": [10]}, {"o": pd.Categorical(["a"], list("abc"), ordered=True), "n": ["10"]}:
        assert_allclose(fit.predict(new), fit.fitted[0])
