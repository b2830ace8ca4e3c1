"""Which levels an absorbed factor has, and covariates that it explains."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf


def panel(seed, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.integers(30, size=rows), "b": rng.integers(6, size=rows)})
    frame["x"], frame["y"] = rng.normal(size=(2, rows))
    frame["g"], frame["w"] = rng.choice(list("uv"), rows), rng.uniform(0.5, 2, rows)
    return frame.assign(z=rng.normal(size=30)[frame.a], name="n" + frame.a.astype(str))


def as_source(frame, source, folder):
    if source != "parquet":
        return frame if source == "pandas" else dd.from_pandas(frame, 3)
    for i in range(3):
        frame[i * 100 : (i + 1) * 100].to_parquet(folder / f"{i}.parquet")
    return folder


@pytest.mark.parametrize("source", ["pandas", "dask", "parquet"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factor", ["a", "name", "name:g"])
def test_a_level_that_only_left_out_rows_have_is_unseen(factor, weights, source, tmp_path):
    frame = panel(0).sort_values("a", ignore_index=True)
    frame.loc[frame.a == 20, "x"] = np.nan
    kept = frame[(frame.a > 14) & (frame.a != 20)]  # The first piece has no such row.
    fit = lf.lm(f"y ~ x | {factor} + b", as_source(frame, source, tmp_path), subset="a > 14", weights=weights)
    plain = lf.lm(f"y ~ x | {factor} + b", kept, weights=weights)
    assert sorted(fit._fit.design.absorption.groupings[0].levels[0]) == sorted(set(kept[factor.split(":")[0]]))
    assert_allclose([fit.coef, fit.se], [plain.coef, plain.se])
    assert_allclose(pickle.loads(pickle.dumps(fit)).robust(cluster="a").se, plain.robust(cluster="a").se)
    assert_allclose(fit.predict(kept), plain.fitted, equal_nan=False)
    for level in 3, 20:
        new = frame[frame.a == level].assign(x=0.0)
        with pytest.raises(lf.DataError, match="has a level that the fit never saw"):
            fit.predict(new)
        assert fit.predict(new, unseen="nan").isna().all()


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_number_between_the_levels_is_unseen(weights):
    frame = panel(0)
    fit = lf.lm("y ~ x | a", frame[frame.a != 7], weights=weights)
    with pytest.raises(lf.DataError, match="has a level that the fit never saw"):
        fit.predict(frame)


@pytest.mark.filterwarnings("ignore:the prediction is not estimable")
@pytest.mark.parametrize("source", ["pandas", "dask", "parquet"])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_covariate_that_a_factor_explains_leaves_the_others_estimable(seed, centred, source, tmp_path):
    frame = panel(seed)
    frame["z"] -= centred * np.average(frame.z, weights=frame.w)
    data = as_source(frame, source, tmp_path)
    fit, without = (lf.lm(f"y ~ x + g {more} | a + b", data, weights="w") for more in ("+ z", ""))
    for call in (
        lambda model: model.slopes("x"),
        lambda model: model.emmeans("g").pairs(),
        lambda model: model.estimate("x - gv"),
        lambda model: model.predict(frame, interval="confidence"),
    ):
        assert_allclose(call(fit), call(without), rtol=1e-8, atol=1e-12, equal_nan=False)
    # Means average the levels by their weights, so only z's weighted mean agrees with them.
    means = fit.emmeans("g", at={"z": np.average(frame.z, weights=frame.w)})
    assert_allclose(means, without.emmeans("g"), rtol=1e-8, equal_nan=False)
    assert fit.predict(frame.assign(z=frame.z + 1e-5)).isna().all()
    assert np.isnan(fit.slopes("z").to_numpy(float)).all()


@pytest.mark.parametrize("seed", range(10, 16))
def test_a_slope_that_adds_up_several_columns_is_estimable_beside_an_explained_covariate(seed, tmp_path):
    frame = panel(seed).assign(x=lambda d: d.x + 30 * np.sin(d.a), z=lambda d: d.z - d.z.mean())
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=100)
    fit = lf.lm("y ~ x*g + z | a", tmp_path / "rows.parquet", weights="w")
    assert_allclose(fit.slopes("x"), lf.lm("y ~ x*g | a", frame, weights="w").slopes("x"), rtol=1e-7, equal_nan=False)
