"""Absorbed factors with many responses, against the same model with dummies and against each response alone."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf

ROWS = 120


def panel(responses, order="C"):
    rng = np.random.default_rng(0)
    unit, period = np.arange(ROWS) % 12, rng.integers(0, 5, ROWS)
    data = pd.DataFrame({name: pd.Categorical(own) for name, own in {"unit": unit, "period": period}.items()})
    data = data.assign(
        shop=pd.Categorical(rng.integers(0, 3, ROWS)),
        x=rng.normal(size=ROWS) + 0.3 * unit,
        z=rng.normal(size=ROWS) + 100,
        size=np.sqrt(unit),
        known=rng.normal(size=ROWS),
        w=rng.uniform(0.5, 2, ROWS),
        uneven=10 ** rng.uniform(-4, 4, ROWS),
        some_zero=rng.uniform(0.5, 2, ROWS) * (np.arange(ROWS) % 7 > 0),
    )
    data["gappy"] = data["x"].mask(np.arange(ROWS) % 11 == 0) ** 2
    Y = rng.normal(size=(ROWS, responses)) + 5 * rng.normal(size=(12, responses))[unit] + data[["x"]].to_numpy()
    return data, np.asarray(Y + rng.choice([0, 1000], responses), order=order)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("weights", [None, "w", "uneven", "some_zero"])
@pytest.mark.parametrize("factors", ["unit", "unit + period", "unit + period + shop"])
@pytest.mark.parametrize("terms", ["x + z", "x + gappy + offset(known)"])
def test_many_responses_have_the_results_of_the_dummies(terms, factors, weights, order):
    data, Y = panel(700, order)
    absorbed = lf.lm(f"Y ~ {terms} | {factors}", data, env={"Y": Y}, weights=weights)
    dummies = lf.lm(f"Y ~ {factors} + {terms}", data, env={"Y": Y}, weights=weights)
    slopes, new = absorbed.coef.index, data.dropna().head(9).assign(x=1.5)
    assert_allclose(absorbed.coef, dummies.coef.loc[slopes], rtol=1e-8, atol=1e-9)
    assert_allclose(absorbed.se, dummies.se.loc[slopes], rtol=1e-9)
    assert_allclose(absorbed.glance()["r_squared"], dummies.glance()["r_squared"], rtol=1e-9)
    assert_allclose(absorbed.residuals, dummies.residuals, atol=1e-7)
    assert_allclose(absorbed.fitted, dummies.fitted, atol=1e-7)
    assert_allclose(absorbed.predict(new), dummies.predict(new), atol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_saved_fit_has_each_response_as_if_it_were_fitted_alone(weights, tmp_path):
    data, Y = panel(200)
    right = "x + size + z | unit + period"  # The units absorb their size.
    fit = lf.lm(f"Y ~ {right}", data, env={"Y": Y}, weights=weights)
    fit.save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    alone = lf.lm(f"y ~ {right}", data.assign(y=Y[:, 149]), weights=weights)
    assert_allclose(loaded.coef, fit.coef, rtol=1e-12)
    assert_allclose(loaded.se, fit.se, rtol=1e-12)
    assert_allclose(fit.predict(data)["Y150"], alone.fitted, atol=1e-9)
    for one in fit["Y150"], loaded["Y150"]:
        assert np.isnan(one.coef["size"])
        assert_allclose(one.coef, alone.coef, rtol=1e-9)
        assert_allclose(one.se, alone.se, rtol=1e-9)
        assert_allclose([one.r_squared, one.within_r_squared], [alone.r_squared, alone.within_r_squared], rtol=1e-9)
        assert_allclose(one.predict(data), alone.fitted, atol=1e-9)


def test_levels_may_outnumber_the_rows_that_are_summed_at_once():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"unit": np.arange(ROWS) // 2, "x": rng.normal(size=ROWS)})
    Y, some = rng.normal(size=(ROWS, 200)), data.assign(unit=pd.Categorical(data["unit"] * 3, range(3 * ROWS)))
    absorbed = lf.lm("Y ~ x | unit", some, env={"Y": Y})
    assert_allclose(absorbed.residuals, lf.lm("Y ~ factor(unit) + x", data, env={"Y": Y}).residuals, atol=1e-12)


def test_memory_is_linear_in_the_responses():
    data, Y = panel(5000)
    tracemalloc.start()
    try:
        lf.lm("Y ~ x + z | unit + period", data, env={"Y": Y}, weights="w")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * Y.nbytes  # The responses' cross-products alone would take 40 times Y.
