"""A fit for each group, and many responses, against single fits."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linfit as lf
from tests.support import messy

CLOSE = {"rtol": 1e-9, "atol": 1e-9}


def stores(seed=0, n=900):
    """Some stores are too small, one has no complete row, and some lack a level."""
    frame, rng = messy(seed, n), np.random.default_rng(seed)
    frame["store"] = np.minimum(rng.geometric(0.12, n), 40) * 3
    frame.loc[frame.store == 6, "y"] = np.nan
    frame.loc[(frame.store == 9) & (frame.g == "a"), "g"] = "b"
    frame["t"] = 1.7e9 + 1e5 * frame.store + rng.integers(100, size=n)
    frame["year"] = rng.integers(1990, 2020, n)
    return frame


MODELS = [
    ("y ~ x + z", {}),
    ("y ~ x + x2 + z + g + offset(o)", {"weights": "w"}),
    ("y ~ g * x", {"contrasts": "sum", "subset": "o > -1.5"}),
    ("y ~ 0 + g + scale(x)", {"na_action": "exclude"}),
    ("y ~ t + z", {"weights": "w"}),
    ("y ~ poly(year, 3, raw=TRUE)", {}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_each_group_is_its_own_fit(formula, options):
    frame = stores()
    fits = lf.lm(formula, frame, by="store", **options)
    assert list(fits) == sorted(frame.query(options.get("subset", "o == o")).store.unique())
    glance, fitted, residuals = fits.glance().set_index("store"), fits.fitted, fits.residuals
    compared = 0
    for key, fit in fits.items():
        if frame.loc[fit.residuals.dropna().index, "g"].nunique() > 1:
            assert_allclose(fit.coef, lf.lm(formula, frame[frame.store == key], **options).coef, **CLOSE)
        own = fit.fitted.index
        assert_allclose(fitted[own], fit.fitted, rtol=1e-6 if "poly" in formula else 1e-9)
        assert_allclose(residuals[own], fit.residuals, atol=1e-5 if "poly" in formula else 1e-9)
        if fit.df_residual:
            assert_allclose(glance.loc[key], fit.glance().iloc[0], rtol=1e-7 if "poly" in formula else 1e-9)
        if fit.coef.index.equals(fits.coef.columns):
            known, compared = fit.tidy()["estimable"].to_numpy(), compared + 1
            assert_allclose(fits.coef.loc[key], fit.coef.where(known), **CLOSE)
            assert_allclose(fits.se.loc[key], fit.se.where(known), **CLOSE)
    assert compared > 8 and fits.coef.loc[6].isna().all()


def test_a_coefficient_means_the_same_in_every_group():
    fits = lf.lm("y ~ x + g", stores(), by="store")
    assert fits.coef.loc[9].notna().tolist() == [False, True, False, False, False]
    assert fits[9].coef.index.tolist() == ["(Intercept)", "x", "gc", "gd"]
    text = repr(fits)
    assert "Groups with no rows left to fit: 1" in text and "too few rows" in text and len(text.splitlines()) < 20
    with pytest.raises(lf.LinfitError, match="no rows"):
        fits[6]
    with pytest.raises(KeyError, match="no group 7"):
        fits[7]


@pytest.mark.parametrize("source", ["shuffled", "polars", "parquet", "dask", "pickle"])
@pytest.mark.parametrize("formula", ["y ~ x + x2 + g + offset(o)", "y ~ t + z"])
def test_the_source_does_not_matter(source, formula, tmp_path):
    frame = stores().reset_index(drop=True)
    for i in range(3):
        frame[i * 300 : (i + 1) * 300].to_parquet(tmp_path / f"{i}.parquet")
    data = {
        "shuffled": frame.sample(frac=1, random_state=0),
        "polars": pl.from_pandas(frame),
        "parquet": tmp_path,
        "dask": dd.from_pandas(frame, 4),
        "pickle": frame,
    }
    fits, expected = (lf.lm(formula, given, weights="w", by=["h", "store"]) for given in (data[source], frame))
    fits = pickle.loads(pickle.dumps(fits)) if source == "pickle" else fits
    assert list(fits) == list(expected) == sorted(fits)
    assert_allclose(*(fit.tidy()[["std_error", "statistic"]] for fit in (fits, expected)), rtol=1e-9, atol=1e-9)
    assert fits.coef.isna().equals(expected.coef.isna())
    assert_allclose(fits.residuals.sort_index(), expected.residuals, **CLOSE)
    assert_allclose(fits["u", 3].anova(), expected["u", 3].anova())


def test_long_groups_and_a_categoricals_order():
    rng, n = np.random.default_rng(0), 80_000
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "x", "z"])
    frame["g"] = pd.Categorical(rng.choice(list("qbz"), n), list("zqub"))
    fits = lf.lm("y ~ .", frame, by="g")
    assert list(fits) == list("zqb")
    assert_allclose(fits.se.loc["q"], lf.lm("y ~ x + z", frame[frame.g == "q"]).se, rtol=1e-12)


def test_new_rows_go_to_their_groups():
    frame = stores()
    fits, new = lf.lm("y ~ x + h", frame, by="store"), pd.DataFrame({"x": 9.0, "h": "u", "store": [12, 3, 7, None]})
    found = fits.predict(new, interval="prediction", unseen="nan")
    for row, key in enumerate([12, 3]):
        assert_allclose(found.iloc[row], fits[key].predict(new, interval="prediction").iloc[row])
    assert found[2:].isna().all(axis=None)
    with pytest.raises(lf.DataError, match="row 2 is in a group that the fit never saw"):
        fits.predict(new)
    with pytest.warns(lf.LinfitWarning, match="not estimable"):
        assert fits.predict(new[:1].assign(store=6)).isna().all()


def test_each_coefficient_is_a_family_of_tests():
    table = lf.lm("y ~ x + z", stores(), by="store").tidy(adjust="fdr").dropna().query("term == 'z'")
    assert_allclose(table["p_adjusted"], stats.false_discovery_control(table["p_value"]))


def genes(frame, count=50):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(len(frame), count)) * np.geomspace(1e-6, 1e3, count) + 1e3 * frame[["x"]].to_numpy() + 1e4
    Y[4, 3] = np.nan
    return pd.DataFrame(Y, frame.index).add_prefix("gene ")


@pytest.mark.parametrize("count", [3, 50])
@pytest.mark.parametrize("terms", ["x + x2 + z + g * h + offset(o)", "0 + g + x", "x + factor(many)", "x + g | id"])
def test_each_response_is_its_own_fit(terms, count):
    frame = messy(n=400).assign(many=np.arange(400) % 70)
    Y = genes(frame, count + 1)
    fit, new = lf.lm(f"Y ~ {terms}", frame, weights="w", env={"Y": Y}), frame.dropna().head(3)
    for name in Y.columns[[0, 1, -1]]:
        alone = lf.lm(f"v ~ {terms}", frame.assign(v=Y[name].mask(Y.isna().any(axis=1))), weights="w")
        loose = {"rtol": 1e-4 if alone.sigma < 1e-2 else 1e-9}  # A response near 1e4 holds noise of 1e-6 to 6 digits.
        assert_allclose(fit.coef[name], alone.coef, rtol=1e-9, atol=1e-9)
        assert_allclose(fit.se[name], alone.se, **loose)
        assert_allclose(fit.residuals[name], alone.residuals, atol=1e-9)
        assert_allclose(fit.predict(new)[name], alone.predict(new))
        assert_allclose(fit.glance().set_index("response").loc[name], alone.glance().iloc[0], **loose)
        assert_allclose(fit[name].robust().se, alone.robust().se, **loose)
        L = fit[name].model_matrix()[:1] - fit[name].model_matrix()[1:2].to_numpy()
        assert_allclose(fit.estimate(L).loc[name].iloc[:, :4], alone.estimate(L).iloc[:, :4], **loose)
        assert_allclose(fit.tidy().query("response == @name")["std_error"], alone.se, **loose)


def test_many_responses_take_little_memory_and_print_briefly():
    frame, Y = messy(n=200).dropna(), np.random.default_rng(0).normal(size=(197, 5000))
    tracemalloc.start()
    fit = lf.lm("Y ~ x + g", frame, env={"Y": Y})
    assert fit.se.shape == (5, 5000) and fit.responses[:2] == ["Y1", "Y2"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.nbytes
    assert len(repr(fit)) < 1000 and len(repr(fit.summary())) < 10_000 and len(repr(fit.estimate("x"))) < 3000


@pytest.mark.parametrize("count", [3, 300])
def test_a_column_of_a_matrix_is_taken_from_a_new_matrix(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20, 2)), columns=["x", "Y2"])  # That Y2 is something else.
    old, new = rng.normal(size=(2, 20, count))
    fit, expected = (lf.lm("Y ~ x", frame, env={"Y": own})["Y2"] for own in (old, new))
    for changes in {"env": {"Y": new}}, {"data": frame, "env": {"Y": new}}, {"data": {"x": frame.x, "Y": new}}:
        assert_allclose(fit.update(**changes).coef, expected.coef)
        assert_allclose(fit.update(". ~ 1").update(". ~ x", **changes).coef, expected.coef)
    with pytest.raises(lf.DataError, match="a column of Y, which this data lacks"):
        fit.update(data=frame)
    both = lf.lm("Y ~ x + Y2", frame, env={"Y": old})
    assert_allclose(both["Y2"].update(". ~ .").coef, both.coef["Y2"])


def test_a_variable_from_env_must_be_given_again_for_other_data():
    frame = pd.DataFrame({"y": [1.0, 3, 2, 5]})
    with pytest.raises(lf.LinfitError, match="given in env for other data"):
        lf.lm("y ~ v", frame, env={"v": np.arange(4.0)}).update(data=frame)


def test_a_loaded_group_keeps_the_constants_that_define_it(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
    (fits := lf.lm("y ~ x", frame, by="x > k", env={"k": 0.2})).save(tmp_path / "all")
    fits[True].save(tmp_path / "one")
    for loaded in lf.load(tmp_path / "all")[True], lf.load(tmp_path / "one"):
        assert_allclose(loaded.update(data=frame).coef, fits[True].coef)
