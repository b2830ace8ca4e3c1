"""Small cases whose right values are known: as R has them, and where linfit departs from R."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.support import digits, example

D = example("ten_rows")
DOUBLED = D.assign(x2=2 * D.x)
EMPTY_CELL = D.drop(6)


@pytest.mark.parametrize(
    ("formula", "data", "options", "expected"),
    [
        ("y ~ x", D, {}, "1.0666667 1.4969697"),
        ("y ~ x + offset(z)", D, {}, "-2.6000000 1.3090909"),
        ("y ~ x", D, {"offset": "z"}, "-2.6000000 1.3090909"),
        ("y - z ~ x", D, {}, "-2.6000000 1.3090909"),
        ("y/100 ~ x", D, {}, "0.010666667 0.014969697"),
        ("y ~ x + I(x^2)", D, {}, "1.9833333 1.0386364 0.0416667"),
        ("y ~ x + I(x**2)", D, {}, "1.9833333 1.0386364 0.0416667"),
        ("y ~ g", D.assign(g=pd.Categorical(D.g, ordered=True)), {}, "8.8055556 6.8942911 0.1701035"),
        ("y ~ g", D.astype({"g": "category"}).query("g != 'a'"), {}, "8.6666667 5.0833333"),
    ],
)
def test_coefficients(formula, data, options, expected):
    assert lf.lm(formula, data, **options).coef.tolist() == digits(*expected.split())


def test_simple_regression():
    fit = lf.lm("y ~ x", D)
    assert [fit.se["x"], fit.aic, fit.step().path["AIC"].item()] == digits("0.1615467", "39.816098", "9.437327")


def test_aliased_covariate_has_no_anova_row():
    fit = lf.lm("y ~ x + x2 + z", DOUBLED)
    assert fit.aliased.tolist() == [False, False, True, False]
    assert fit.anova().index.tolist() == ["x", "z", "Residuals"]
    assert fit.anova().loc["z", ["Sum Sq", "F value"]].tolist() == digits("12.549812", "18.79345")


def test_nested_factor():
    fit = lf.lm("y ~ g/factor(u)", D)
    assert fit.aliased.sum() == 12
    assert fit.anova().loc["g:factor(u)", ["Df", "Sum Sq"]].tolist() == digits("3", "14.416667")


def test_empty_cell():
    fit = lf.lm("y ~ g*h", EMPTY_CELL)
    assert fit.coef.index[fit.aliased].tolist() == ["gc:hv"]
    assert fit.anova(type=2)["Sum Sq"].tolist()[:3] == digits("144.500000", "8.333333", "1.333333")
    assert fit.anova(type=2)["Df"].tolist()[:3] == [2, 1, 1]
    assert fit.emmeans("g")["emmean"].tolist() == digits("3.750000", "9.250000", "NA")
    assert "with the empty cell (g = c, h = u)" in fit.summary().notes[1]


def test_interaction_alone():
    fit = lf.lm("y ~ g:h", D)
    assert (len(fit.coef), fit.coef.index[fit.aliased].tolist()) == (7, ["gc:hv"])
    assert fit.coef["(Intercept)"] == pytest.approx(15)


def test_terms_stay_in_order_and_robust_tests_use_t():
    fit = lf.lm("y ~ x + g", D)
    assert fit.anova().index.tolist() == ["x", "g", "Residuals"]
    assert fit.anova().loc["g", ["Sum Sq", "Pr(>F)"]].tolist() == digits("0.0575758", "0.990005")
    assert fit.robust("HC3").summary().coefficients.loc["x", "Pr(>|t|)"] == digits("0.09041")


def test_weights():
    fit = lf.lm("y ~ x", D, weights="w")
    found = [
        fit.coef["x"],
        fit.se["x"],
        *fit.anova().loc["x", ["Sum Sq", "F value"]],
        fit.hatvalues()[7],
        fit.cooks_distance().max(),
    ]
    assert found == digits("1.5689866", "0.1550527", "336.024624", "102.3952", "0.3597884", "0.7853908")


def test_zero_weights():
    fit = lf.lm("y ~ x", D, weights=[0, 0] + [1] * 8)
    assert (fit.nobs, fit.df_residual) == (8, 6)
    assert [fit.se["x"], fit.loglik, fit.robust("HC0").se["x"]] == digits("0.2429077", "-13.830869", "0.1817229")


def test_integers_do_not_overflow():
    assert lf.lm("y ~ I(k^2)", D.assign(k=(10000 * D.x).astype("int32"))).coef.iloc[0] == digits("4.2432234")


def test_logical_term():
    assert lf.lm("y ~ I(x > 5)", D).coef["I(x > 5)TRUE"] == pytest.approx(7.8)


@pytest.mark.parametrize(("missing", "dtype"), [(np.nan, float), (None, object), (pd.NA, "Int64"), (pd.NA, object)])
def test_missing_value(missing, dtype):
    data = D.assign(x=pd.Series([1, missing, *range(3, 11)], dtype=dtype))
    fit = lf.lm("y ~ x", data)
    assert fit.coef.tolist() == pytest.approx([0.65, 1.55])
    assert lf.lm("y ~ scale(x)", data).coef.tolist() == digits("9.7777778", "4.5484277")
    assert fit.robust("HC1", cluster="g").se.tolist() == digits("0.2627427", "0.0241650")
    assert lf.lm("y ~ I(x > 5)", data).nobs == 9


def test_dates_count_in_days():
    assert lf.lm("y ~ t", D.assign(t=pd.date_range("2024-02-25", periods=10))).coef["t"] == digits("1.4969697")


@pytest.mark.parametrize("unit", [1e-8, 1e16])
def test_units_do_not_matter(unit):
    fit, scaled = lf.lm("y ~ x", D), lf.lm("y ~ x", D.assign(x=D.x * unit))
    assert scaled.tidy()["statistic"].tolist() == pytest.approx(fit.tidy()["statistic"].tolist(), rel=1e-12)
    assert scaled.summary().f_statistic == pytest.approx(fit.summary().f_statistic, rel=1e-12)


def test_no_intercept_measures_about_zero_and_says_so():
    fit = lf.lm("y ~ 0 + g", D)
    assert fit.r_squared == digits("0.9649328")
    assert "about zero" in repr(fit.summary())


@pytest.mark.parametrize("formula", ["y ~ z + g", "y ~ g + z"])
def test_tukey(formula):
    row = lf.lm(formula, D).emmeans("g").pairs().loc["a - b", ["estimate", "SE", "p.value"]]
    assert row.tolist() == digits("-3.4352350", "1.6257824", "0.1672")


def test_as_many_columns_as_rows():
    fit = lf.lm("y ~ x + z", D.head(3))
    table = fit.summary().coefficients
    assert table["Estimate"].notna().all()
    assert table.iloc[:, 1:].isna().all(axis=None)
    assert np.isnan(fit.sigma)
    assert fit.residuals.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "name", ["yield", "class", "Solar.R", "scale", "C", "`dose (mg)`", "température", "lambda", "T"]
)
def test_awkward_names_work_bare_and_in_functions(name):
    data = D.rename(columns={"x": name.strip("`")})
    assert lf.lm(f"y ~ {name}", data).coef[name] == digits("1.4969697")
    assert lf.lm(f"y ~ log({name})", data).coef[f"log({name})"] == pytest.approx(lf.lm("y ~ log(x)", D).coef.iloc[1])


def test_dot_leaves_out_the_response():
    assert lf.lm("log(y) ~ .", D[["y", "x", "z"]]).terms == ["x", "z"]


def test_a_timestamp_is_not_aliased():
    data = D.assign(t=1.7e9 + D.x)
    assert lf.lm("y ~ t", data).coef["t"] == digits("1.4969697")
    by_time, by_x = lf.lm("y ~ t*h", data), lf.lm("y ~ x*h", data)
    assert by_time.coef[["t", "t:hv"]].tolist() == pytest.approx(by_x.coef[["x", "x:hv"]].tolist(), rel=1e-13)
    np.testing.assert_allclose(by_time.predict(data, se_fit=True), by_x.predict(data, se_fit=True), rtol=1e-13)


@pytest.mark.parametrize("formula", ["y ~ yr + I(yr^2) + I(yr^3)", "y ~ poly(yr, 3, raw=TRUE)"])
def test_a_cubic_in_years_is_not_aliased(formula):
    fit = lf.lm(formula, D.assign(yr=2000 + D.x))
    assert [fit.coef.iloc[-1], fit.rss] == digits("-0.00369075", "16.265501")


def test_the_rounding_of_a_timestamp_is_not_a_column():
    data = D.assign(t=1.7e9 + D.x / 700, since=D.x / 700)
    assert lf.lm("y ~ t + since", data).aliased.tolist() == [False, False, True]


def test_prediction_that_is_not_estimable():
    with pytest.warns(lf.LinfitWarning, match="not estimable.*rows '0'"):
        found = lf.lm("y ~ x + x2", DOUBLED).predict({"x": [3, 3], "x2": [7, 6]})
    assert found.tolist() == digits("NA", "5.5575758")


def test_prediction_keeps_the_fits_mean():
    assert lf.lm("y ~ I(x - mean(x))", D).predict(D.tail(2)).tolist() == digits("14.5393939", "16.0363636")


@pytest.mark.parametrize("contrasts", ["treatment", "sum", "helmert", "poly", "sas", "indicator"])
def test_type_three_under_any_coding(contrasts):
    table = lf.lm("y ~ g*h", D, contrasts=contrasts).anova(type=3)
    assert table.loc[["h", "g"], "Sum Sq"].tolist() == digits("23.076923", "109.453333")
    assert lf.lm("y ~ x*h", D, contrasts=contrasts).anova(type=3).loc["h", "F value"] == digits("1.142")


def test_a_slope_for_each_level():
    fit = lf.lm("y ~ x:z + x:g", D)
    assert fit.coef.index.tolist()[2:] == ["x:ga", "x:gb", "x:gc"]
    assert fit.rss == digits("2.7100964")


@pytest.mark.parametrize("contrasts", ["treatment", "sum"])
def test_dropping_a_term_recodes_the_rest(contrasts):
    fit = lf.lm("y ~ 0 + g + h", D, contrasts=contrasts)
    difference = pytest.approx(lf.lm("y ~ 0 + h", D).rss - fit.rss)
    assert fit.drop1().loc["g", "Sum of Sq"] == difference
    assert fit.anova(type=2).loc["g", "Sum Sq"] == difference


def test_a_row_of_no_weight_may_not_be_estimable():
    fit = lf.lm("y ~ g*h", D, weights=np.arange(10) != 6)
    assert fit.fitted.isna().tolist() == fit.residuals.isna().tolist() == [i == 6 for i in range(10)]


@pytest.mark.parametrize("value", [0, 0.1, -3.7, 1e9 / 3])
def test_constant_response(value):
    fit = lf.lm("y ~ x + g", D.assign(y=value), weights="w")
    assert np.isnan([fit.r_squared, fit.adj_r_squared, fit.summary().f_statistic]).all()
    assert "constant" in repr(fit.summary())


def test_step_uses_one_set_of_rows():
    chosen = lf.lm("y ~ x + z + u", D.assign(u=D.u.mask(D.x == 4))).step()
    assert (chosen.formula, chosen.nobs) == ("y ~ x + z", 9)
    assert "same 9 rows" in repr(chosen.path)


def test_order_of_text_levels():
    data = pd.DataFrame({"g": ["zebra", "Éclair", "apple", "Banana", "Øre", "egg", "ox"] * 2, "y": range(14)})
    assert lf.lm("y ~ 0 + g", data).coef.index.str[1:].tolist() == [
        "apple",
        "Banana",
        "Éclair",
        "egg",
        "Øre",
        "ox",
        "zebra",
    ]
    own = data.assign(g=pd.Categorical(data.g, data.g.unique()))
    assert lf.lm("y ~ 0 + g", own).coef.index.str[1:].tolist() == data.g.unique().tolist()


def test_effects_come_after_the_absorbed_factors():
    assert lf.lm("sales ~ price | store", example("stores")).effects.tolist() == [digits("-11.610961")]
