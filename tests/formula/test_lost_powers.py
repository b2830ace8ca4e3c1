"""Text that looks like another model: a power outside I(), and fixest's varying slopes."""

import re

import pytest

import linfit as lf
from linfit._formula.formula import read_formula, updated
from tests.support import digits, example


@pytest.mark.parametrize(
    ("right", "meant"),
    [
        ("x + x^2", "I(x^2)"),
        ("x**3", "I(x**3)"),
        ("g * log(x)^2", "I(log(x)^2)"),
        ("(x - 1)^2", "I((x - 1)^2)"),
        ("x + x:x", "I(x^2)"),
        ("g*x*x", "I(x^2)"),
        ("x:g:x", "I(x^2)"),
    ],
)
def test_numbers_crossed_with_themselves_are_found(right, meant):
    (warning,) = read_formula(f"y ~ {right}").power_warnings(["x", "log(x)"])
    assert warning.endswith(f"write {meant}.")


@pytest.mark.parametrize("right", ["(x + z)^2", "x^1", "x + g^2", "x + I(x^2)", ".^2", "x + x:z", "(x + z)*(x + z)"])
def test_other_crossings_lose_no_power(right):
    assert read_formula(f"y ~ {right}", lambda: ["x"]).power_warnings(["x", "z", "I(x^2)"]) == []


@pytest.mark.parametrize(("change", "count"), [(". ~ . + x^2", 1), (". ~ .^2", 0), (". ~ . + z", 0)])
def test_an_update_is_judged_by_its_own_text(change, count):
    assert len(updated(read_formula("y ~ x"), "y", change).power_warnings(["x", "z"])) == count


def test_a_fit_warns_of_a_lost_square_and_is_rs():
    stores = example("stores")
    with pytest.warns(lf.LinfitWarning, match=r"write I\(price\^2\)") as caught:
        fit = lf.lm("sales ~ price + price^2 + region^2", stores)
    assert len(caught) == 1 and fit.coef.equals(lf.lm("sales ~ price + region", stores).coef)
    with pytest.warns(lf.LinfitWarning, match=r"write I\(price\^2\)"):
        lf.lm("sales ~ price", stores).update(". ~ . + price^2")


def test_the_advice_for_varying_slopes_is_the_model_that_was_meant():
    with pytest.raises(lf.FormulaError) as refusal:
        lf.lm("sales ~ price | store[quarter] + quarter", example("stores"))
    slopes = re.search(r"write (\S+) before", str(refusal.value))[1]
    fit = lf.lm(f"sales ~ price + {slopes} | store + quarter", example("stores"))
    assert [fit.coef["price"], fit.se["price"], fit.df_residual] == digits("-1.4284798", "0.1131884", "281")
