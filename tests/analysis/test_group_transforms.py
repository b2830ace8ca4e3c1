"""Each group learns its own transforms, and its fit stays within the group."""

import pickle
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.properties.problems import problem
from tests.support import digits, example

CLOSE = {"rtol": 1e-8, "atol": 1e-9}
STORES, FRAME = example("stores"), problem(3).frame.reset_index(drop=True)
ENV = {"demeaned": lambda v: v - v.mean(), "top": lambda v: v.max(), "half": lambda v: v / 2}
ENV |= {"side": lambda v: np.where(v > v.mean(), "high", "low")}
IN_PIECES = ["scale(u)", "center(u):h", "poly(u, 3)", "poly(u, v, degree=2)", "I((u - mean(u)) / sd(u))"]
IN_PIECES += ["standardize(u)", "I(u > mean(u))", "scale(cbind(u, v))", "scale(u, center=min(u))", "poly(scale(u), 2)"]
IN_PIECES += ["bs(u, degree=2)", "ns(scale(u), knots=0)", "cr(v, knots=c(0), constraints='center')", "half(scale(u))"]
IN_PIECES += ["pmax(u, mean(u))", "i(h, scale(u))", "offset(scale(u))", "scale(z)"]
IN_MEMORY = ["ns(u, 3)", "bs(u, knots=quantile(u, c(0.3, 0.6)))", "I(u - median(u))", "rank(u)", "demeaned(u)"]
IN_MEMORY += ["I(u / top(u))", "side(u)"]


def assert_own_fits(fits, fit_of, frame=FRAME):
    fitted = fits.fitted
    for key in fits:
        own = fit_of(frame[frame.k == key])
        for coef, se in (fits.coef.loc[key], fits.se.loc[key]), (fits[key].coef, fits[key].se):
            assert_allclose([coef, se], [own.coef, own.se], **CLOSE)
        assert_allclose(fitted[own.fitted.index], own.fitted, **CLOSE)


def test_the_stores_have_their_own_scales():
    fits = lf.lm("sales ~ scale(price)", STORES, by="treated")
    assert fits[1].coef.tolist() == digits("49.309375", "-2.927695")
    assert fits.coef.loc[1].tolist() == digits("49.309375", "-2.927695")
    assert "Each group has its own 'scale(price)'" in repr(fits)
    assert "its own" not in repr(lf.lm("sales ~ log(price) + cut(quarter, 2)", STORES, by="treated"))


@pytest.mark.parametrize(
    ("term", "pieces"), [(term, False) for term in IN_PIECES + IN_MEMORY] + [(term, True) for term in IN_PIECES]
)
def test_a_group_learns_from_its_own_rows(term, pieces, tmp_path):
    def fit_of(data, **more):
        return lf.lm(f"y ~ x + {term}", data, weights="w", subset="s > -1", env=ENV, **more)

    # The first piece has one group alone.
    frame = FRAME.sort_values("k", ignore_index=True).assign(k=lambda rows: rows.k.mask(rows.index == 100))
    for i in range(4):
        frame[60 * i : 60 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet", index=False)
    fits = fit_of(tmp_path if pieces else frame, by="k")
    assert_own_fits(fits, fit_of, frame)
    if term not in ("rank(u)", "demeaned(u)", "side(u)"):
        new = frame.dropna()[::-17]
        expected = pd.concat(fits[key].predict(rows, interval="confidence") for key, rows in new.groupby("k"))
        fits.save(tmp_path / "_fits")
        for each in fits, lf.load(tmp_path / "_fits", ENV):
            assert_allclose(each.predict(new, interval="confidence"), expected.loc[new.index], **CLOSE)


def test_the_response_the_weights_and_the_subset_are_the_groups_too():
    def fit_of(data, **more):
        return lf.lm("scale(y) ~ x", data, weights="w / mean(w)", subset="u > median(u)", **more)

    assert_own_fits(fit_of(FRAME, by="k"), fit_of)


@pytest.mark.parametrize("term", ["cut(x, 2)", "cut(x, c(0, median(x), 99))", "as.numeric(factor(round(u)))"])
def test_levels_and_breaks_stay_shared(term):
    fits = lf.lm(f"y ~ {term} + I(x - median(x))", FRAME, by="k")
    column = lf.model_matrix(f"~ {term}", FRAME).iloc[:, 1]

    def fit_of(rows):
        return lf.lm("y ~ made + I(x - median(x))", rows.assign(made=column))

    assert_own_fits(fits, fit_of)
    assert_allclose(fits["L"].update(data=FRAME).coef, fits["L"].coef)


@pytest.mark.parametrize("term", ["scale(u)", "poly(u, 2)", "ns(u, 2)", "I(u / sd(u))", "bs(u, 4)"])
@pytest.mark.parametrize("na_action", ["omit", "fail"])
def test_a_group_whose_transform_fails_is_nan(term, na_action):
    frame = FRAME.dropna().assign(u=lambda rows: rows.u.mask(rows.k == "L", 0.1))
    fits = lf.lm(f"y ~ x + {term}", frame, by="k", na_action=na_action)
    assert fits.coef.isna().all(axis=1).tolist() == [False, True, False] and list(dict(fits)) == ["K", "M"]
    assert "Groups with a transform that fails on their rows: 1" in repr(fits)
    assert_allclose(fits.coef.loc["M"], lf.lm(f"y ~ x + {term}", frame[frame.k == "M"]).coef)
    with pytest.raises(lf.LinfitError) as own:
        lf.lm(f"y ~ x + {term}", frame[frame.k == "L"], na_action=na_action)
    with pytest.raises(type(own.value), match=re.escape(str(own.value)[:20])):
        fits["L"]
    with pytest.warns(lf.LinfitWarning, match="not estimable"):
        assert fits.predict(frame.head(20)).isna().tolist() == (frame.k.head(20) == "L").tolist()


def test_a_transform_that_fails_in_every_group_gives_its_reason():
    with pytest.raises(lf.FormulaError, match="less than the number of distinct values"):
        lf.lm("sales ~ poly(price, 9)", STORES, by="store")
    with pytest.raises(lf.FormulaError, match="needs quantiles"):
        lf.lm("sales ~ ns(price, 3)", dd.from_pandas(STORES, 2), by="treated")
    with pytest.raises(lf.DataError, match="no rows are left"):
        lf.lm("sales ~ scale(price)", STORES.assign(k=np.nan), by="k")


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_constant_response_has_nothing_to_explain(weights):
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.k == "L", 7.3))
    fits = lf.lm("y ~ x + g", frame, by="k", weights=weights)
    assert_allclose(fits.glance().set_index("k").loc["L"], fits["L"].glance().iloc[0])
    assert_allclose(fits.tidy().query("k == 'L'")["p_value"], fits["L"].p_values)
    assert fits.glance()["r_squared"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("source", ["pandas", "parquet", "dask", "pickle", "loaded"])
@pytest.mark.parametrize("by", ["treated", ["treated", "I(store > 0)"], "I(treated > mean(treated))"])
def test_an_update_stays_within_the_group(source, by, tmp_path):
    STORES.to_parquet(path := tmp_path / "stores.parquet")
    data = {"parquet": path, "dask": dd.from_pandas(STORES, 3)}.get(source, STORES)
    fits, rows = lf.lm("sales ~ scale(price)", data, by=by, subset="quarter > 2"), STORES.query("treated == 1")
    fit = fits[list(fits)[1]]
    if source == "loaded":
        fit.save(tmp_path / "fit")
        fit = lf.load(tmp_path / "fit").update(data=STORES)
    elif source == "pickle":
        fit = pickle.loads(pickle.dumps(fit)).update(data=STORES)
    changes = [({"data": data}, "quarter > 2"), ({"subset": None}, None), ({"subset": "store > 30"}, "store > 30")]
    for change, subset in changes:
        assert_allclose(fit.update(**change).coef, lf.lm("sales ~ scale(price)", rows, subset=subset).coef)
    assert fit.update(subset=None).update(data=data).update(". ~ . + store").nobs == 192


def test_values_for_all_rows_are_cut_down_to_the_group():
    fits = lf.lm("y ~ rank(x)", FRAME, by="k", weights=FRAME.w.to_numpy(), subset=[*range(200), 9, 9])
    rows = FRAME[FRAME.k == FRAME.k[9]]
    fit, own = fits[FRAME.k[9]], lf.lm("y ~ rank(x)", rows, weights="w")
    assert fit.nobs == fits.glance().set_index("k")["nobs"][FRAME.k[9]] == own.update(subset=rows.index < 200).nobs + 2
    assert_allclose(fit.update(subset=None).coef, own.coef)
    assert_allclose(fit.update(data=FRAME, weights=FRAME.w.to_numpy(), subset=None).coef, own.coef)


def test_data_without_the_group_is_refused():
    fit = lf.lm("sales ~ price", STORES, by="treated")[1]
    with pytest.raises(lf.DataError, match="no column 'treated'"):
        fit.update(data=STORES.drop(columns="treated"))
    with pytest.raises(lf.DataError, match="group 1, and the data has no row"):
        fit.update(data=STORES.query("treated == 0"))


@pytest.mark.parametrize("count", [2, 40])
def test_one_response_keeps_the_rows_of_all(count):
    Y = pd.DataFrame(np.random.default_rng(0).normal(size=(len(STORES), count))).add_prefix("y")
    Y.iloc[:30, 1], frame = np.nan, STORES.join(Y)
    fits = lf.lm("Y ~ price", STORES, env={"Y": Y})
    assert "left out for every response: 30 of 384" in repr(fits) and len(dict(fits)) == count
    assert fits["y0"].update().nobs == fits["y0"].update(". ~ . + quarter").update().nobs == 354
    fit = lf.lm(f"cbind({', '.join(Y)}) ~ price", frame.assign(y1=Y.y1))["y0"]
    assert fit.update(data=frame.assign(y1=Y.y1)).nobs == 354
    assert fit.update(data=frame.drop(columns="y1")).nobs == 384


@pytest.mark.parametrize(
    "function", [lambda v: v.fillna(v.mean()), lambda v: v.ffill(), lambda v: v.clip(upper=v.mean() + 1.5 * v.std())]
)
def test_a_function_that_depends_on_few_other_rows_is_the_groups_own(function):
    frame = FRAME.sort_values("k", ignore_index=True).assign(u=lambda rows: rows.u.mask(rows.index == 80))

    def fit_of(data, **more):
        return lf.lm("y ~ f(u)", data, env={"f": function}, **more)

    assert_own_fits(fit_of(frame, by="k"), fit_of, frame)


@pytest.mark.parametrize("term", ["(u - min(u)) / (max(u) - min(u))", "u / (2 * sd(u))", "u / sqrt(var(u))"])
def test_arithmetic_on_statistics_takes_all_groups_at_once(term, monkeypatch):
    monkeypatch.delattr("linfit._variables.by_group.GroupEvaluator._one_by_one")
    assert_own_fits(lf.lm(f"y ~ I({term})", FRAME, by="k"), lambda rows: lf.lm(f"y ~ I({term})", rows))


@pytest.mark.parametrize("by", ["u > median(u)", "cut(u, 3)"])
def test_a_group_is_the_same_group_in_other_data(by, tmp_path):
    (fits := lf.lm("y ~ x", FRAME, by=by)).save(tmp_path / "fits")
    fit = fits[key := fits.keys()[1]]
    fit.save(tmp_path / "fit")
    for each in fit, lf.load(tmp_path / "fit"), lf.load(tmp_path / "fits")[key]:
        assert each.update(data=FRAME.loc[fit.fitted.index]).nobs == fit.nobs


@pytest.mark.parametrize(("formula", "subset"), [("y ~ x", "u > mean(u)"), ("y ~ rank(u)", None)])
def test_a_missing_value_that_a_transform_refuses_costs_only_its_group(formula, subset):
    fits = lf.lm(formula, FRAME.assign(u=FRAME.u.mask(FRAME.index == FRAME.k.eq("K").idxmax())), by="k", subset=subset)
    assert fits.coef["(Intercept)"].isna().tolist() == [True, False, False] and "fails on their rows: 1" in repr(fits)
    with pytest.raises(lf.FormulaError, match="missing values"):
        fits["K"]


@pytest.mark.parametrize(
    "values",
    [pd.period_range("2020", periods=3, freq="Y"), np.float32([0.1, 0.2, 0.3]), [(1, 1), (1, 2), (2, 1)]],
)
def test_a_key_may_be_as_the_data_has_it(values):
    frame = FRAME.assign(key=pd.Series(values).take(FRAME.c % 3).set_axis(FRAME.index))
    expected = lf.lm("y ~ x", frame[frame.c % 3 == frame.c[0] % 3])
    assert_allclose(lf.lm("y ~ x", frame, by="key")[frame.key[0]].coef, expected.coef)
    assert (frame.key[0], "u") in lf.lm("y ~ x", frame, by=["key", "h"])
    assert all(key not in lf.lm("y ~ x", frame, by="key") for key in (None, "other", 7, (1, 2, 3), [1]))


def test_a_groups_matrix_is_matched_by_name():
    data = {"y": FRAME.y, "k": FRAME.k, "M": FRAME[["u", "v"]]}
    fit = lf.lm("y ~ first(M)", data, env={"first": lambda matrix: matrix.iloc[:, 0]}, by="k")["L"]
    assert_allclose(fit.predict({"M": FRAME[["v", "u"]]}), fit.predict({"M": FRAME[["u", "v"]]}))


@pytest.mark.parametrize("term", ["mean(x)", "I(2 * max(x))", "same(values)", "seq(1, 240)"])
def test_what_is_no_column_of_the_data_is_refused(term):
    with pytest.raises(lf.FormulaError, match="cannot be divided among the groups"):
        lf.lm(f"y ~ {term}", FRAME, by="k", env={"same": lambda v: v, "values": FRAME.v.to_numpy()})


@pytest.mark.parametrize("function", [lambda x: x.ffill(), lambda x: x.mask(x == 0, x.max())])
def test_a_function_that_looks_at_other_rows_in_only_one_of_many_groups_is_found_out(function):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(4000) // 10, "x": rng.normal(size=4000), "y": rng.normal(size=4000)})
    frame.loc[5::20, "x"], frame.loc[1230, "x"], frame.loc[1233, "x"] = np.nan, np.nan, 0
    fits = lf.lm("y ~ f(x)", frame, by="g", env={"f": function})
    assert_allclose(fits.coef.loc[123], lf.lm("y ~ f(x)", frame[frame.g == 123], env={"f": function}).coef)


def test_a_function_may_work_only_on_one_groups_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(30) % 3, "t": np.arange(30) // 3, "x": rng.normal(size=30)})
    frame, env = frame.assign(y=rng.normal(size=30))[1:], {"f": lambda x, t: x - x[t == 0].item()}
    fits = lf.lm("y ~ f(x, t)", frame, by="g", env=env)
    assert fits.coef.loc[0].isna().all()
    assert_allclose(fits.coef.loc[2], lf.lm("y ~ f(x, t)", frame[frame.g == 2], env=env).coef)
