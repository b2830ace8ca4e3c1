"""A trend over levels needs an order that the data or the user gave."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import linfit as lf
from tests.support import example

DOSES = ["5mg", "10mg", "15mg"]
ROWS = pd.DataFrame({"dose": DOSES * 8, "mg": [5, 10, 15] * 8, "arm": [1, 1, 1, 2, 2, 2] * 4, "id": np.arange(24) // 3})
ROWS["y"] = ROWS["mg"] + np.random.default_rng(0).normal(size=24)
ROWS["declared"] = pd.Categorical(ROWS["dose"], DOSES)
ROWS["alphabetical"] = pd.Categorical(ROWS["dose"].map(dict(zip(DOSES, "abc", strict=True))))
RISE = ROWS.loc[ROWS["mg"] == 15, "y"].mean() - ROWS.loc[ROWS["mg"] == 5, "y"].mean()


def means(right, factors="dose", **options):
    return lf.lm(f"y ~ {right}", ROWS).emmeans(factors, **options)


@pytest.mark.parametrize(
    "trend",
    [
        lambda: means("dose").contrast("poly"),
        lambda: means("dose").contrast("polynomial", scores=[5, 10, 15]),
        lambda: means("dose", at={"dose": set(DOSES)}).contrast("poly"),
        lambda: means("factor(dose)").contrast("poly"),
        lambda: means("ordered(dose)").contrast("poly"),
        lambda: means("relevel(dose, '5mg')").contrast("poly"),
        lambda: means("addNA(dose)").contrast("poly"),
        lambda: means("i(dose)").contrast("poly"),
        lambda: means("i(dose, ref='5mg')").contrast("poly"),
        lambda: means("factor(as.character(mg))", "mg").contrast("poly"),
        lambda: means("dose * arm", by="arm").contrast("poly"),
        lambda: means("dose * arm", "dose * arm").contrast(interaction=["poly", "consec"]),
        lambda: lf.lm("y ~ dose * id", ROWS).emtrends("dose", "id").contrast("poly"),
        lambda: lf.aov("y ~ dose + Error(id/dose)", ROWS).emmeans("dose").contrast("poly"),
    ],
)
def test_text_that_was_only_sorted_has_no_trend(trend):
    with pytest.raises(lf.LinfitError, match=r"in their own order.*at=.*Categorical"):
        trend()


def test_the_cells_of_two_factors_have_no_trend():
    with pytest.raises(lf.LinfitError, match="combinations of 'declared', 'arm' have no order"):
        means("declared * arm", "declared * arm").contrast("poly")


@pytest.mark.parametrize(
    "table",
    [
        lambda: means("dose", at={"dose": DOSES}),
        lambda: means("i(dose, ref='5mg')", at={"dose": DOSES}),
        lambda: means("declared", "declared"),
        lambda: means("i(declared, ref='10mg')", "declared"),
        lambda: means("alphabetical", "alphabetical"),
        lambda: means("factor(dose, levels=c('5mg', '10mg', '15mg'))"),
        lambda: means("factor(mg)", "mg"),
        lambda: means("factor(mg, labels=c('low', 'mid', 'high'))", "mg"),
        lambda: means("cut(mg, 3)", "cut(mg, 3)"),
        lambda: lf.aov("y ~ declared + Error(id/declared)", ROWS).emmeans("declared"),
        lambda: lf.aov("y ~ mg + Error(id/mg)", ROWS).emmeans("mg"),
    ],
)
def test_a_given_order_has_its_trend(table):
    assert table().contrast("poly").loc["linear", "estimate"] == pytest.approx(RISE)


def test_only_the_factor_with_the_trend_needs_an_order():
    table = means("dose * arm", "dose * arm").contrast(interaction={"dose": "pairwise", "arm": "poly"})
    assert len(table) == 3


def test_text_for_a_contrast_must_name_means():
    means = lf.lm("sales ~ factor(quarter)", example("stores")).emmeans("quarter")
    with pytest.raises(lf.LinfitError, match="named 'quarter1'"):
        means.contrast("(1 + 3)/2 - 2")
    with pytest.raises(lf.LinfitError, match="no mean is named 'q'"):
        means.contrast("quarter1 - q")
    expected = means["emmean"].iloc[:3] @ [0.5, -1, 0.5]
    assert means.contrast("(quarter1 + quarter3)/2 - quarter2")["estimate"].item() == pytest.approx(expected)


def test_numbers_in_order_of_appearance_have_no_trend():
    table = pa.table({"y": [3.0, 1, 2, 3.1, 1.1, 2.2], "g": pa.array([3, 1, 2] * 2).dictionary_encode()})
    with pytest.raises(lf.LinfitError, match="own order"):
        lf.lm("y ~ g", table).emmeans("g").contrast("poly")


def test_a_level_that_reads_as_a_sum_of_others_must_be_quoted():
    means = lf.lm("y ~ g", ROWS.assign(g=["A", "B", "A+B"] * 8)).emmeans("g")
    with pytest.raises(lf.LinfitError, match="one name, or several"):
        means.contrast("(A+B)/2 - `A+B`")
    expected = means["emmean"][["A", "B", "A+B"]] @ [0.5, 0.5, -1]
    assert means.contrast("(A + B)/2 - `A+B`")["estimate"].item() == pytest.approx(expected)
