"""What a table's notes say is held at its mean depends on what it tests, and on nothing that was asked before."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._analysis.anova.type_three import TypeThree

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(48, 3)), columns=["y", "x", "z"]).assign(
    a=np.tile(list("pq"), 24), b=np.repeat(list("rst"), 16), u=np.repeat(list("uvwxyz"), 8)
)


def held(*names):
    means = ", ".join(f"{name} = {DATA[name].mean():.4g}" for name in names)
    return [f"Covariates are held at: {means}"] if names else []


@pytest.mark.parametrize(("term", "names"), [(0, "xz"), (1, ""), (2, ""), (3, "")])
def test_type_three_notes_are_of_the_terms_given(term, names):
    tests = TypeThree(lf.lm("y ~ a * x + z", DATA)._fit)
    before = tests.notes(terms=[term]), tests.notes()
    tests.tests()
    assert before == (tests.notes(terms=[term]), tests.notes()) == (held(*names), held("x", "z"))


@pytest.mark.parametrize(
    ("right", "names"), [("a * x + z", ""), ("a + x * z", "z"), ("a + x + I(x^2) + z", "x"), ("a + log(x + 9):z", "xz")]
)
def test_a_trend_names_only_what_it_depends_on(right, names):
    lines = str(lf.lm(f"y ~ {right}", DATA).emtrends("a", "x")).splitlines()
    assert [line for line in lines if "held" in line] == held(*names)


@pytest.mark.parametrize(
    ("right", "label", "columns"),
    [("a * b", "a:b", 2), ("a * b", "a", None), ("a + a:b", "a:b", 4), ("b + u", "b", None), ("x + I(x^2)", "x", None)],
)
def test_a_term_is_tested_by_its_own_columns_unless_another_has_a_part_in_its_means(right, label, columns):
    fit = lf.lm(f"y ~ {right}", DATA)._fit
    spanned = TypeThree(fit).hypothesis(fit.terms.index(label)).spanned
    assert (None if spanned is None else np.count_nonzero(~spanned)) == columns
