"""Any library's frame serves as a matrix."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import linfit as lf

RANDOM = np.random.default_rng(0)
Y = pd.Series(RANDOM.normal(size=12), name="sales")
X = pd.DataFrame(
    {
        "one": 1.0,
        "b": RANDOM.normal(size=12),
        "a": pd.array([None, *range(11)], "Int64"),
        "flag": pd.array([True, None, False] * 4, "boolean"),
    }
)
libraries = pytest.mark.parametrize("make", [pl.from_pandas, pa.table])


@libraries
def test_lm_fit_names_and_matches_a_frames_columns(make):
    ours, theirs = lf.lm_fit(make(X), pl.from_pandas(Y)), lf.lm_fit(X, Y)
    assert_series_equal(ours.coef, theirs.coef)
    assert ours.formula == theirs.formula
    for fit in ours, theirs:
        assert_series_equal(fit.predict(make(X.iloc[:, ::-1])), theirs.predict(X))
    with pytest.raises(lf.DataError, match="no column 'a'"):
        ours.predict(make(X.rename(columns={"a": "c"})))


@pytest.mark.parametrize("make", [pl.from_pandas, pa.table, pd.DataFrame])
def test_a_fit_of_an_array_takes_a_frame_by_position(make):
    values = X.to_numpy(float, na_value=np.nan)
    fit = lf.lm_fit(values, Y)
    assert_allclose(fit.predict(make(X)), fit.predict(values))
    assert_allclose(fit.predict(make(X.set_axis(fit.coef.index, axis=1).iloc[:, ::-1])), fit.predict(values))
    with pytest.raises(lf.DataError, match="no column 'x2'"):
        fit.predict(make(X.rename(columns={"a": "x1"})))


def test_a_polars_series_is_as_an_array():
    fit = lf.lm_fit(X[["b"]], Y)
    assert_allclose(fit.predict(pl.from_pandas(X.b)), fit.fitted)


@libraries
def test_a_frame_in_a_dict_of_columns(make):
    assert_series_equal(lf.lm("y ~ 0 + M", {"y": Y, "M": make(X)}).coef, lf.lm("y ~ 0 + M", {"y": Y, "M": X}).coef)


@libraries
def test_decimals_are_numbers_and_text_is_not(make):
    assert_allclose(lf.lm_fit(make(X.assign(one=Decimal("1.0"))), Y).coef, lf.lm_fit(X, Y).coef)
    with pytest.raises(lf.DataError, match="its column 'one' is not"):
        lf.lm_fit(make(X.assign(one="1")), Y)


@libraries
def test_a_frame_in_env(make):
    frame, expected = Y.to_frame(), lf.lm("sales ~ 0 + M", Y.to_frame(), env={"M": X})
    for data in frame, make(frame), None:
        assert_series_equal(lf.lm("sales ~ 0 + M", data, env={"M": make(X), "sales": Y}).coef, expected.coef)
    assert list(lf.lm("M ~ sales", frame, env={"M": make(X[["b", "a"]])}).responses) == ["b", "a"]
    with pytest.raises(lf.DataError, match="one value for each row"):
        lf.lm("sales ~ 1", frame, weights=make(X))


M = pd.DataFrame(RANDOM.normal([0, 5, 20], [1, 2, 3], (12, 3)), columns=["a", "b", "c"])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("term", ["M", "scale(M)", "log(M + 9)", "first(M + 0)"])
def test_a_matrix_variable_is_matched_by_name(term, make, tmp_path):
    env = {"first": lambda matrix: matrix.iloc[:, 0]}
    fit = lf.lm(f"y ~ {term}", env={"y": Y, "M": make(M), **env})
    fit.save(tmp_path / "fit")
    for own in fit, lf.load(tmp_path / "fit", env=env), fit.update(subset="y < 99"):
        for new in make(M[["c", "a", "b"]]), M.to_numpy(), pd.DataFrame(M.to_numpy()):
            assert_allclose(own.predict({"M": new}), fit.fitted)
        for other in M.rename(columns={"a": "d"}), M[["a", "b"]], M.assign(d=1):
            with pytest.raises(lf.DataError, match="but had 'a', 'b'"):
                own.predict({"M": make(other)})


def test_a_matrix_without_names_is_matched_by_position():
    fit = lf.lm("y ~ M", {"y": Y, "M": M.to_numpy()})
    assert_allclose(fit.predict({"M": M}), fit.fitted)


@pytest.mark.parametrize("term", ["M", "scale(M)", "I(M^2)"])
def test_groups_match_a_matrix_by_name(term):
    data = {"y": Y, "M": M, "g": np.arange(12) % 2}
    fits, new = lf.lm(f"y ~ {term}", data, by="g"), data | {"M": M[["c", "a", "b"]]}
    for own in fits, fits[1]:
        assert_allclose(own.predict(new), own.predict(data))


def test_terms_add_up_when_the_constant_column_differs_in_a_row_of_weight_zero():
    fit = lf.lm_fit(X[["one", "b"]].assign(one=[7] + [1] * 11), Y + 10, weights=[0] + [1] * 11)
    terms = fit.predict(type="terms")
    assert_allclose((terms.sum(axis=1) + terms.attrs["constant"])[1:], fit.fitted[1:])
