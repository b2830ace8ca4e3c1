"""A factor inside i() has the means that it has as a factor."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import example

STORES = example("stores").sample(300, random_state=0)  # Unbalanced, so that the weights of levels matter.
STORES["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(STORES["quarter"], "D")
STORES["late"], STORES["tenth"] = STORES["quarter"] > 5, (STORES["quarter"] / 10).astype("float32")
STORES["coded"] = STORES["quarter"].astype("category")
SAME = [
    ("i(quarter) + region", "factor(quarter) + region", ["quarter", "region"]),
    ("i(quarter, ref=3) + region + price", "factor(quarter) + region + price", ["quarter"]),
    ("i(region, ref='west') * treated", "region * treated", ["region", "region | treated"]),
    ("i(quarter, treated)", "factor(quarter):treated", ["quarter", "treated", "treated | quarter"]),
    ("i(x=treated, f=factor(quarter))", "factor(quarter):treated", ["quarter", "treated"]),
    ("region + i(region, price) + treated", "region / price + treated", ["region", "treated"]),
    (
        "i(quarter) + treated + i(quarter, treated, ref=4)",
        "factor(quarter) * treated",
        ["quarter", "treated | quarter"],
    ),
    *((f"i({name}, price)", f"factor({name}):price", [name]) for name in ("late", "tenth", "coded")),
]


def fits(*rights):
    return [lf.lm(f"sales ~ {right}", STORES) for right in rights]


@pytest.mark.parametrize(("ours", "theirs", "asked"), SAME)
def test_means_and_pairs_are_those_of_the_factor(ours, theirs, asked):
    for factors in asked:
        found, expected = (fit.emmeans(factors) for fit in fits(ours, theirs))
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))
        if len(found) > 1:
            pd.testing.assert_frame_equal(pd.DataFrame(found.pairs()), pd.DataFrame(expected.pairs()))


@pytest.mark.parametrize("term", ["i(quarter, ref=4)", "i(quarter, price)", "factor(quarter) + i(quarter, price)"])
@pytest.mark.parametrize("factors", ["region", "quarter"])
@pytest.mark.parametrize("gone", [1, 8])
def test_a_level_of_weight_zero_is_left_out(term, factors, gone):
    formula, kept = f"sales ~ region + {term}", STORES["quarter"] != gone
    found = lf.lm(formula, STORES, weights=1.0 * kept).emmeans(factors)
    assert_allclose(found, lf.lm(formula, STORES[kept]).emmeans(factors), equal_nan=False)


def test_indicators_that_the_call_does_not_reach_stay_at_their_own_means():
    found, expected = fits("i(quarter, ref=3) + region", "factor(quarter) + region")
    assert_allclose(found.emmeans("region"), expected.emmeans("region", weights="proportional"))
    assert "held at" in repr(found.emmeans("region")) and "averaged" not in repr(found.emmeans("region"))


def test_dates_are_levels_too():
    assert_allclose(*(fit.emmeans("day") for fit in fits("i(day, price)", "factor(day):price")))


@pytest.mark.parametrize("factors", ["region", "~ 1"])
def test_trends_are_those_of_the_factor(factors):
    found, expected = fits("region + i(region, log(price))", "region / log(price)")
    assert_allclose(found.emtrends(factors, "price"), expected.emtrends(factors, "price"), rtol=1e-7)


def test_at_chooses_levels_by_label_or_by_value():
    found, expected = (fit.emmeans("quarter", at={"quarter": ["5", 2]}) for fit in fits("i(quarter, 3)", "C(quarter)"))
    assert found.index.tolist() == ["5", "2"] and np.allclose(found.loc[5], expected.loc[5])


def test_the_notes_name_what_is_averaged_over():
    text = repr(fits("i(quarter, treated)")[0].emmeans("treated"))
    assert "averaged over the levels of: quarter" in text and "interaction i(quarter, treated)" in text


def test_a_saved_fit_has_the_same_means(tmp_path):
    (fit,) = fits("region + i(region, price)")
    fit.save(tmp_path / "fit")
    assert repr(lf.load(tmp_path / "fit").emmeans("region")) == repr(fit.emmeans("region"))


@pytest.mark.parametrize(
    ("right", "call", "message"),
    [
        ("i(quarter, price)", lambda fit: fit.emmeans("quarter", at={"quarter": 9}), "no level '9'"),
        ("i(quarter, price) + region", lambda fit: fit.emtrends("region", "quarter"), "as levels"),
        ("i(quarter, treated) | quarter", lambda fit: fit.emmeans("quarter"), "absorbed"),
        ("i(quarter, treated)", lambda fit: fit.emmeans("treated", weights="proportional"), "Give one in at="),
    ],
)
def test_refusals(right, call, message):
    with pytest.raises(lf.LinfitError, match=message):
        call(*fits(right))
