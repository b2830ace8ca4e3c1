"""Absorbed factors, against the model with their dummies written first."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import digits, example

D = example("twelve_rows")


def test_small_cases():
    fit = lf.lm("y ~ x | firm", D)
    assert [fit.coef["x"], fit.se["x"], fit.within_r_squared] == digits("0.7027027", "0.4013959", "0.3045045")
    assert (fit.df_residual, fit.coef.index.tolist()) == (7, ["x"])
    clustered = fit.robust("HC1", cluster="firm")
    assert [clustered.se["x"], clustered.p_values["x"]] == digits("0.2035044", "0.0408472")
    both = lf.lm("y ~ x | firm + year", D).robust("HC1", cluster="firm")
    assert [both.coef["x"], both.se["x"]] == digits("0.1891892", "0.2541954")
    assert_allclose(lf.lm("y ~ b | firm", D).coef, lf.lm("y ~ factor(firm) + b", D).coef["b"])


def panel(seed, units=40, firms=12):
    """Unbalanced, with singletons, and with its firms in one to three components."""
    rng = np.random.default_rng(seed)
    n, islands = 6 * units, seed % 3 + 1
    unit = rng.integers(units, size=n)
    unit[0] = units
    firm = rng.integers(firms // islands, size=n) * islands + unit % islands
    frame = pd.DataFrame({"unit": unit * 7, "firm": [f"f{i}" for i in firm], "period": rng.integers(5, size=n) / 2})
    frame["region"], frame["g"] = firm % 2 == 0, rng.choice(list("abc"), n)
    frame["x"], frame["z"], frame["o"] = rng.normal(1000, 2, n) + unit % 4, rng.normal(size=n), rng.normal(size=n)
    frame["age"], frame["sex"] = frame.period + unit % 9, unit % 2
    frame["w"], frame["id"] = rng.uniform(0.5, 2, n) * (np.arange(n) % 17 != 5), rng.integers(15, size=n)
    frame["y"] = frame.x + np.sin(unit) + firm / 5 + rng.normal(size=n)
    frame.loc[[3, 30], "z"] = frame.loc[7, "firm"] = None
    return frame


def both_fits(frame, terms, factors, data=None, **options):
    dummies = " + ".join(f"factor(interaction({part.replace(':', ', ')}))" for part in factors.split(" + "))
    absorbed = lf.lm(f"y ~ {terms} | {factors}", frame if data is None else data, **options)
    return absorbed, lf.lm(f"y ~ {dummies} + {terms}", frame, **options)


def assert_same_model(ours, theirs):
    close = {"rtol": 1e-9, "atol": 1e-9}
    assert_allclose(ours.coef, theirs.coef[ours.coef.index], **close)
    assert_allclose(ours.se, theirs.se[ours.coef.index], **close)
    assert_allclose(ours.glance(), theirs.glance(), **close)
    assert_allclose(ours.residuals, theirs.residuals, **close)
    assert_allclose(ours.fitted, theirs.fitted, **close)


FACTORS = ["unit", "unit + firm", "period + unit + firm", "unit + region:period + firm + region"]
TERMS = "x + sex + g*z + age + offset(o)"


@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("seed", range(6))
def test_absorbing_gives_the_dummy_model(seed, factors):
    frame, options = panel(seed), {"weights": "w", "contrasts": {"g": "sum"}} if seed % 2 else {}
    ours, theirs = both_fits(frame, TERMS, factors, **options)
    assert_same_model(ours, theirs)
    assert_allclose(ours.anova(), theirs.anova().loc[ours.anova().index], rtol=1e-8)
    assert_allclose(ours.drop1(), theirs.drop1().loc[ours.drop1().index], rtol=1e-8, atol=1e-9)
    assert_allclose(ours.anova(type=2), theirs.anova(type=2).loc[ours.anova(type=2).index], rtol=1e-8)
    assert_allclose(
        lf.anova(ours.update(". ~ . - g:z"), ours), lf.anova(theirs.update(". ~ . - g:z"), theirs), rtol=1e-8
    )
    assert lf.equivalent(ours, theirs) and lf.equivalent(theirs, ours)
    for name in "hatvalues", "cooks_distance", "rstudent":
        assert_allclose(getattr(ours, name)(), getattr(theirs, name)(), rtol=1e-7, atol=1e-10)
    assert_allclose(ours.dfbeta()["x"].dropna(), theirs.dfbeta()["x"].dropna(), atol=1e-9)
    new = frame.dropna().query("w > 0").head(9)
    assert_allclose(ours.predict(new, interval="prediction"), theirs.predict(new, interval="prediction"), rtol=1e-9)
    slopes = ["x", "z"]
    for kind, way in [
        *((f"HC{i}", None) for i in range(4)),
        ("HC1", "id"),
        ("HC0", "unit"),
        *((kind, way) for kind in ("CR2", "CR3") for way in ("unit", "id")),
    ]:
        found, expected = (fit.robust(kind, cluster=way).tidy().set_index("term").loc[slopes] for fit in (ours, theirs))
        assert_allclose(found.astype(float), expected.astype(float), rtol=1e-7, atol=1e-12, err_msg=f"{kind} {way}")


@pytest.mark.parametrize("factors", ["unit + firm", "unit + firm + period", "unit + firm + region:period + id"])
@pytest.mark.parametrize("seed", range(3))
def test_the_iteration_gives_the_dummy_model(seed, factors):
    assert_same_model(*both_fits(panel(seed, units=400, firms=240), "x + z + age", factors, weights="w"))


def chain(n=6000, firms=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"unit": np.arange(n) // 4, "firm": (np.arange(n) + 1) // 2 % (5 * firms) // 5})
    return frame.assign(x=rng.normal(size=n) + np.arange(n) / n, y=rng.normal(size=n) + frame.firm / 100)


def test_weakly_connected_levels_are_solved_exactly():
    assert_same_model(*both_fits(chain(), "x", "unit + firm"))


@pytest.mark.parametrize("firms", [1003, 4348])
def test_a_long_chain_beside_periods_solves_the_normal_equations(firms):
    rng, row = np.random.default_rng(0), np.arange(300_000)
    frame = pd.DataFrame({"unit": row // 10, "period": row % 10, "firm": row % firms})
    effects = sum(rng.normal(size=len(row))[frame[name]] for name in frame)
    frame["x"], frame["y"] = rng.normal(size=(2, len(row))) + effects
    fit = pickle.loads(pickle.dumps(lf.lm("y ~ x | unit + period + firm", frame)))
    # With an even number of firms, odd firms occur only in odd periods, which is one more dependency.
    assert fit.rank == 1 + 30_000 + 9 + firms - 1 - (firms % 2 == 0)
    for name in "unit", "period", "firm":
        assert fit.residuals.groupby(frame[name]).mean().abs().max() < 1e-9


def test_an_iteration_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("linfit._linalg.routes._MOST_PRODUCTS", 0)
    monkeypatch.setattr("linfit._linalg.routes.MOST_ITERATIONS", 1)
    with pytest.raises(lf.LinfitError, match="did not converge"):
        lf.lm("y ~ x | unit + firm", chain())


def test_a_rank_that_is_only_bounded_is_conservative_and_says_so(monkeypatch):
    monkeypatch.setattr("linfit._linalg.absorber._SEARCHED_LEVELS", 10)
    monkeypatch.setattr("linfit._linalg.absorber._FEW_DEPENDENCIES", 10)
    frame = panel(0, units=400, firms=240)
    frame["third"] = np.where(frame.unit < 1400, "u" + (frame.unit // 14).astype(str), frame.firm)
    frame["firm"] = frame.firm.where(frame.unit >= 1400, "other" + frame.firm)
    ours, theirs = both_fits(frame, "x", "unit + firm + third")
    assert_allclose(ours.coef["x"], theirs.coef["x"])
    assert ours.df_residual < theirs.df_residual and "conservative" in " ".join(ours.summary().notes)


@pytest.mark.parametrize("source", ["parquet", "dask"])
@pytest.mark.parametrize("factors", FACTORS[1::2])
def test_rows_in_pieces(source, factors, tmp_path):
    frame = panel(1)
    for i in range(4):
        frame[i * 60 : (i + 1) * 60].to_parquet(tmp_path / f"{i}.parquet")
    ours, theirs = both_fits(
        frame, TERMS, factors, tmp_path if source == "parquet" else dd.from_pandas(frame, 3), weights="w"
    )
    assert_same_model(ours, theirs)
    held = ours.update(data=frame)
    for way in "unit", "firm + period", "g:id":
        assert_allclose(ours.robust(cluster=way).se, held.robust(cluster=way).se)
    pd.testing.assert_series_equal(ours.absorbed["unit"], held.absorbed["unit"], check_index_type=False)


def test_several_responses():
    fit = lf.lm("cbind(y, o) ~ x + g | unit + firm", panel(2))
    assert_same_model(fit["o"], lf.lm("o ~ factor(unit) + firm + x + g", panel(2)))


@pytest.mark.parametrize("seed", range(3))
def test_the_effects_add_up_to_the_fit_and_start_at_zero(seed):
    frame = panel(seed)
    fit = lf.lm(f"y ~ {TERMS} | unit + firm + period", frame)
    rows, effects = frame.loc[fit.fitted.index], fit.absorbed
    total = sum(rows[name].map(effects[name]) for name in effects) + fit.model_matrix() @ fit.coef.fillna(0) + rows.o
    assert_allclose(total, fit.fitted, rtol=1e-10)
    assert (effects["firm"].abs() < 1e-12).sum() == seed % 3 + 1 and abs(effects["period"].iloc[0]) < 1e-12
    assert "connected component" in effects["firm"].attrs["normalization"]


def test_the_summary_says_which_factor_explains_a_regressor():
    text = repr(lf.lm("y ~ x + sex + age + I(2 * x + sex) | unit + period", panel(0)).summary())
    for part in (
        "sex is absorbed by unit\n",
        "age is absorbed by unit and period together",
        "I(2 * x + sex) = 2*x + a part that is absorbed by unit",
        f"Absorbed: unit ({panel(0).unit.nunique()} levels), period (5 levels)",
        "Within R-squared",
    ):
        assert part in text


def test_levels_of_separate_components_have_no_prediction():
    fit = lf.lm("y ~ x | unit + firm", panel(1))
    new = pd.DataFrame({"x": 1000.0, "unit": [0, 0, 3], "firm": ["f0", "f1", "f0"]})
    with pytest.warns(lf.LinfitWarning, match="not estimable"):
        assert fit.predict(new, unseen="nan").isna().tolist() == [False, True, True]
    with pytest.raises(lf.DataError, match="'unit' has a level that the fit never saw"):
        pickle.loads(pickle.dumps(fit)).predict(new)


def test_a_slope_that_rests_on_one_cluster_has_no_error():
    frame = panel(0).assign(treated=lambda d: 2.0 - (d.unit == 7) * (d.period > 0.5))
    for kind in "HC1", "CR2":
        errors = lf.lm("y ~ x + treated | unit + period", frame).robust(kind, cluster="unit").se
        assert errors.isna().tolist() == [False, True]


def test_update_changes_the_absorbed_factors():
    fit = lf.lm("y ~ x | firm", D)
    changes = {". ~ . + b": "y ~ x + b | firm", ". ~ . | . + year": "y ~ x | firm + year", ". ~ . | 0": "y ~ x"}
    assert {change: fit.update(change).formula for change in changes} == changes
    assert lf.anova(lf.lm("y ~ x", D), fit)["Df"].iloc[1] == 3


def test_there_is_no_limit_on_levels():
    rng, n = np.random.default_rng(0), 120_000
    frame = pd.DataFrame({"unit": np.arange(n) // 3, "x": rng.normal(size=n), "y": rng.normal(size=n)})
    tracemalloc.start()
    fit = lf.lm("y ~ x | unit", frame).robust(cluster="unit")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    within = frame - frame.groupby("unit").transform("mean")
    assert (fit.coef["x"], fit.df_residual) == (pytest.approx(within.x @ within.y / (within.x @ within.x)), 79_999)
    assert peak < 10 * frame.memory_usage().sum()


def test_an_event_study_is_coded_as_in_fixest():
    fit = lf.lm("y ~ i(year, b, ref=2002) | firm", D)
    made = D.assign(first=D.b * (D.year == 2001), last=D.b * (D.year == 2003))
    assert fit.coef.index.tolist() == ["year::2001:b", "year::2003:b"]
    assert_allclose(fit.coef, lf.lm("y ~ first + last | firm", made).coef)
    assert lf.lm("y ~ i(year)", D).coef.index.tolist() == ["(Intercept)", "year::2002", "year::2003"]
    assert_allclose(fit.estimate("year::2003:b - year::2001:b")["Estimate"], fit.coef.diff().iloc[1])
