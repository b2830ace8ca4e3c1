"""Results by row and diagnostics, on a fit that is weighted, aliased, offset and missing rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linfit as lf
from tests.support import Dense, example, messy, messy_fit

FRAME = messy()
FIT = messy_fit(FRAME)
DENSE = Dense(FIT, FRAME)
D = example("ten_rows")


def test_influence_is_that_of_leaving_the_row_out():
    assert FIT.hatvalues().index.equals(DENSE.rows.index)
    assert_allclose(FIT.hatvalues(), DENSE.hat.diagonal())
    without = messy_fit(FRAME.drop("r10"))
    assert_allclose(FIT.dfbeta().loc["r10"], (FIT.coef - without.coef).dropna(), atol=1e-11)
    moved = (FIT.fitted - without.predict(FRAME.dropna())) ** 2 * FRAME["w"]
    assert FIT.cooks_distance()["r10"] == pytest.approx(moved.sum() / FIT.rank / FIT.sigma**2)
    assert FIT.augment().loc["r10", "sigma"] == pytest.approx(without.sigma)


def test_a_row_of_full_leverage_has_no_influence_measure():
    fit = lf.lm("y ~ g*h", D)
    assert fit.hatvalues()[0] == 1
    assert np.isnan([fit.rstandard()[0], fit.rstudent()[0], fit.cooks_distance()[0], *fit.dfbetas().loc[0]]).all()


@pytest.mark.parametrize("result", ["fitted", "residuals", "predict", "rstudent", "dfbeta", "augment", "simulate"])
def test_exclude_shows_incomplete_rows(result):
    found = [getattr(fit, result) for fit in (FIT, messy_fit(FRAME, na_action="exclude"))]
    omitted, padded = (pd.DataFrame(value() if callable(value) else value) for value in found)
    assert padded.index.difference(omitted.index).tolist() == ["r2", "r30", "r7"]
    assert padded.loc[["r2", "r30", "r7"]].iloc[:, -1].isna().all()
    assert result == "simulate" or padded.loc[omitted.index].equals(omitted)


def test_prediction_intervals_use_the_new_rows_weights():
    new = FRAME.query("w > 0").head(8)
    table = FIT.predict(new, interval="prediction", se_fit=True)
    margin = stats.t.ppf(0.975, FIT.df_residual) * np.sqrt(table["se.fit"] ** 2 + FIT.sigma**2 / new["w"])
    assert_allclose(table["upr"] - table["fit"], margin)
    assert table["fit"].isna().tolist() == new["z"].isna().tolist()
    assert table.dropna().equals(FIT.predict(new, interval="prediction", se_fit=True, weights=new["w"]).dropna())


def test_terms_add_up_to_the_prediction():
    terms = FIT.predict(type="terms")
    assert_allclose(terms.sum(axis=1) + terms.attrs["constant"] + FRAME["o"][terms.index], FIT.fitted)


def test_vif_is_that_of_the_model_without_aliased_columns():
    table = messy_fit(FRAME, "y ~ x + x2 + z").vif()
    expected = 1 / (1 - messy_fit(FRAME.dropna(), "x ~ z").r_squared)
    assert_allclose(table["GVIF"], [expected, np.nan, expected])


@pytest.mark.parametrize("n", [60, 400])
def test_breusch_pagan_and_durbin_watson(n):
    frame = messy(n=n)
    fit = messy_fit(frame)
    dense, table = Dense(fit, frame), fit.diagnostics()
    auxiliary = lf.lm("e ~ x + z + g*h", dense.rows.assign(e=dense.residuals**2))
    assert_allclose(table.iloc[0, :2], [fit.nobs * auxiliary.r_squared, auxiliary.rank - 1])
    statistic = (np.diff(dense.residuals) ** 2).sum() / dense.rss
    errors = np.random.default_rng(0).normal(size=(20000, fit.nobs)) @ (np.eye(fit.nobs) - dense.hat)
    simulated = (np.diff(errors) ** 2).sum(axis=1) / (errors**2).sum(axis=1)
    assert table.loc["Durbin-Watson", "statistic"] == pytest.approx(statistic)
    assert table.loc["Durbin-Watson", "p.value"] == pytest.approx((simulated < statistic).mean(), abs=0.012)


def test_effect_sizes():
    fit = lf.lm("y ~ g", D)
    sizes, (between, within) = fit.anova().effect_sizes().loc["g"], fit.anova()["Sum Sq"]
    assert_allclose(sizes.iloc[:2], [fit.r_squared, (between - 2 * within / 7) / (between + within + within / 7)])


@pytest.mark.parametrize("fit", [FIT, FIT.robust(), lf.lm("y ~ 0", D), lf.lm("y ~ 1", D), lf.lm("y ~ g*h*x", D)])
def test_tidy_glance_and_augment_keep_their_contract(fit):
    for frame in fit.tidy(), fit.glance(), fit.augment():
        assert type(frame) is pd.DataFrame
        assert frame.columns.str.fullmatch("[a-z0-9_]+").all()
    assert fit.tidy()["term"].tolist() == fit.coef.index.tolist()
    assert_allclose(fit.tidy()[["conf_low", "conf_high"]], fit.confint())
    assert fit.glance()["nobs"].item() == fit.nobs
    assert_allclose(fit.augment().eval("fitted + resid"), fit.augment()["y"])
