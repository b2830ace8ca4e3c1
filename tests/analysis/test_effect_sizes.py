"""Effect sizes, and the types of an analysis of variance."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy

import linfit as lf
from tests.oracle.exchange import assert_close
from tests.support import digits, example, messy_fit


def test_sequential_shares_add_up_to_r_squared():
    fit = messy_fit()
    assert fit.anova().effect_sizes()["eta^2"].sum() == pytest.approx(fit.r_squared)


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_limits_put_the_observed_f_in_each_tail(level):
    table = messy_fit().anova(type=2)
    (df, f), error = table.loc["g", ["Df", "F value"]], table.loc["Residuals", "Df"]
    limits = table.effect_sizes(level=level).loc["g", ["lower.CL", "upper.CL"]].to_numpy()
    ncp = limits / (1 - limits) * (df + error + 1)
    assert_close(scipy.stats.ncf.cdf(f, df, error, ncp), [(1 + level) / 2, (1 - level) / 2], 1e-7)


def test_one_term_has_the_interval_of_r_squared():
    fit = messy_fit(formula="y ~ g")
    assert_close(fit.anova().effect_sizes().loc["g", ["lower.CL", "upper.CL"]], fit.r_squared_interval())


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.sort_values("Sum Sq", inplace=True),
        lambda table: table.sort_index(ascending=False, inplace=True),
        lambda table: table.drop("Residuals", inplace=True),
        lambda table: table.update(table * 2),
    ],
)
@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_editing_the_table_changes_no_effect_size(edit):
    table = messy_fit().anova(type=2)
    before = table.effect_sizes()
    edit(table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(table)).effect_sizes(), before)


def test_a_term_with_no_degrees_of_freedom_has_no_size():
    assert np.isnan(messy_fit().anova(type=2).effect_sizes().loc["x2"]).all()


def test_a_comparison_of_fits_has_no_effect_sizes():
    with pytest.raises(lf.LinfitError, match="one fit"):
        messy_fit(formula="y ~ x").anova(messy_fit(formula="y ~ x + g")).effect_sizes()


@pytest.mark.parametrize("type", [1, 2, 3])
def test_a_type_may_be_a_numeral(type):
    assert repr(messy_fit().anova(type="I" * type)) == repr(messy_fit().anova(type=type))


def test_simple_effects_have_sizes_against_the_fits_own_residuals():
    fit = messy_fit(formula="y ~ g*h")
    table = fit.anova(type="III", by="h")
    assert table.index.tolist() == [("g", "u"), ("g", "v")]
    assert_close(table.effect_sizes()["Partial eta^2"], table["Sum Sq"] / (table["Sum Sq"] + fit.rss))


@pytest.mark.parametrize(
    ("call", "message"),
    [(lambda fit: fit.anova(by="h"), "needs type=3"), (lambda fit: fit.anova(fit, by="h"), "by applies")],
)
def test_by_is_only_for_type_three(call, message):
    with pytest.raises(lf.LinfitError, match=message):
        call(messy_fit(formula="y ~ g*h"))


CO2 = example("co2")


@pytest.mark.parametrize(
    ("right", "expected"),  # From omega_squared() in R's effectsize 1.0.3.
    [
        ("conc + Error(Plant/conc)", ["0.39395296"]),
        ("Type*conc + Error(Plant)", ["0.6416491431", "0.6586272058", "0.1379939153"]),
        (
            "Type*Treatment*conc + Error(Plant/conc)",
            [
                "0.9040265524",
                "0.7293582254",
                "0.3500100462",
                "0.8840820445",
                "0.3981284461",
                "0.1273501948",
                "0.1428324891",
            ],
        ),
    ],
)
def test_partial_omega_within_subjects_counts_the_subjects(right, expected):
    sizes = lf.aov(f"uptake ~ {right}", CO2.astype({"conc": "category"})).anova().effect_sizes()
    assert sizes["Partial omega^2"].tolist() == list(map(digits, expected))


@pytest.mark.parametrize(
    ("first", "second"),
    [("block/irrigation", "block + plot"), ("block + irrigation", "irrigation + block")],
)
def test_partial_omega_does_not_depend_on_how_the_errors_are_written(first, second):
    rows = example("split_plot")
    rows["plot"] = rows["block"].astype(str) + rows["irrigation"]
    sizes = (lf.aov(f"crop ~ factor(nitrogen) + Error({own})", rows).anova().effect_sizes() for own in (first, second))
    assert_close(*(own["Partial omega^2"].to_numpy() for own in sizes))
