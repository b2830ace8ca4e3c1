"""From a label to a term."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._formula.formula import read_formula
from linfit._formula.labels import terms_named


def named(right, label, factors=(), **options):
    formula = read_formula(f"y ~ {right}")
    terms = [[formula.variables[v] for v in term] for term in formula.terms]
    nodes = [node for node in formula.variables if node.label in factors]
    return [formula.labels[i] for i in terms_named(label, terms, nodes, **options)]


@pytest.mark.parametrize(
    ("right", "label", "expected"),
    [
        ("a * b", "a:b", "a:b"),
        ("a * b", " b : a ", "a:b"),
        ("a * b", "`b`:`a`", "a:b"),
        ("a / b", "b %in% a", "a:b"),
        ("I(x^2) * g", "g:I(x ** 2)", "I(x^2):g"),
        ("g * (x > 0)", "x>0:g", "g:x > 0"),
        ("`dose mg` * g", "dose mg", "`dose mg`"),
        ("`dose mg` * g", "Q('dose mg')", "`dose mg`"),
        ("`dose mg` * g", "g:dosemg", "`dose mg`:g"),
        ("ab + `a b`", "a b", "`a b`"),
        ("`a b` + ab", "ab", "ab"),
        ("x + `x `", "x ", "`x `"),
        ("`a:b` + a:b", "a:b", "a:b"),
        ("`a:b` + a:b", "`a:b`", "`a:b`"),
        ("a + `a-b`", "a-b", "`a-b`"),
    ],
)
@pytest.mark.parametrize("simplify", [False, True])
def test_a_term_is_found_by_any_of_its_spellings(right, label, expected, simplify):
    assert named(right, label, simplify=simplify) == [expected]


@pytest.mark.parametrize("label", ["x - 1", "x + x", "x^2", "(x)", "x - z"])
def test_arithmetic_is_a_term_only_if_it_may_be_simplified(label):
    assert named("x + z", label) == []
    assert named("x + z", label, simplify=True) == ["x"]


@pytest.mark.parametrize("label", ["", "1", ".", "w", "x + z", "x:z", "x = 1", "2 * x", "log(x", "y ~ x"])
@pytest.mark.parametrize("simplify", [False, True])
def test_other_text_is_no_term(label, simplify):
    assert named("x + z", label, simplify=simplify) == []


@pytest.mark.parametrize(
    ("right", "label", "expected"),
    [
        ("factor(k) * x", "k", ["factor(k)"]),
        ("factor(k) * x", "x : k", ["factor(k):x"]),
        ("factor(k) + k", " k", ["k"]),
        ("factor(k) + cut(k, 2)", "k", ["factor(k)", "cut(k, 2)"]),
        ("log(k)", "k", []),
    ],
)
def test_a_factor_goes_by_its_column_if_no_term_does(right, label, expected):
    assert named(right, label, ["factor(k)", "cut(k, 2)"]) == expected


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"y": rng.normal(size=24), "x": rng.normal(size=24), "k": np.arange(24) % 3})


def test_a_design_counts_its_terms_without_the_intercept(data):
    design = lf.lm("y ~ x * factor(k)", data)._fit.design
    assert list(map(design.term_named, ["x", "k", "k:x", "(Intercept)", "x - 1"])) == [0, 1, 2, None, None]
    design = lf.lm_fit(data[["x"]].assign(one=1.0, k=data["k"]), data["y"])._fit.design
    assert list(map(design.term_named, ["x", "one", "k"])) == [0, None, 1]


def test_contrasts_and_means_take_the_same_spellings(data):
    label, other = "factor(k, levels=c(2, 1, 0))", "factor(k,levels=[2.0,1,0])"
    first, second = (lf.lm(f"y ~ {label}", data, contrasts={name: "sum"}) for name in (label, other))
    pd.testing.assert_series_equal(first.coef, second.coef)
    pd.testing.assert_frame_equal(first.emmeans([label]), first.emmeans([other]))
