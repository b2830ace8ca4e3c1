"""Every way of holding the same data gives the same fit."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._data.contrasts import orthogonal_polynomials
from tests.support import example

D = example("ten_rows")
GAP = D.x == 2
DAYS = pd.Series(pd.date_range("2024-03-25", periods=10)).mask(GAP)
SPANS = pd.to_timedelta(D.x, unit="D").mask(GAP)
NUMBERS = {
    **{
        dtype: D.x.astype(dtype).mask(GAP)
        for dtype in ("float32", "Int8", "UInt64", "Float32", "int64[pyarrow]", "object")
    },
    "arrow nan": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(D.x.mask(GAP).tolist(), from_pandas=False))),
    "decimal": D.x.map(Decimal).mask(GAP),
    "arrow decimal": D.x.map(Decimal).mask(GAP, None).astype(pd.ArrowDtype(pa.decimal128(5, 1))),
    "sparse": D.x.mask(GAP).astype("Sparse[float]"),
    "datetime": DAYS,
    "seconds": DAYS.astype("datetime64[s]"),
    "zoned": DAYS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "date objects": DAYS.dt.date,
    "arrow date": DAYS.astype("date32[pyarrow]"),
    "arrow timestamp": DAYS.astype("timestamp[ms][pyarrow]"),
    "period": DAYS.dt.to_period("D"),
    "duration": SPANS,
    "arrow duration": SPANS.astype("duration[s][pyarrow]"),
    "duration objects": pd.Series([None if x == 2 else datetime.timedelta(x) for x in D.x], dtype=object),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers_dates_and_durations(kind):
    data = D.assign(x=NUMBERS[kind])
    fit = lf.lm("y ~ x", data)
    assert (fit.nobs, fit.coef["x"]) == (9, pytest.approx(1.55, rel=1e-13))
    assert_allclose(fit.predict(data.tail(1)), 16.15)


@pytest.mark.parametrize(
    "dtype",
    [
        "object",
        "string[python]",
        "string[pyarrow]",
        "category",
        pd.ArrowDtype(pa.string()),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_text(dtype):
    fit = lf.lm("y ~ g", D.assign(g=D.g.astype(object).mask(GAP, None).astype(dtype)))
    pd.testing.assert_series_equal(fit.coef, lf.lm("y ~ g", D[~GAP]).coef)


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", "object"])
def test_booleans(dtype):
    fit = lf.lm("y ~ f", D.assign(f=(D.x > 5).astype(dtype).mask(GAP)))
    assert fit.coef.to_dict() == pytest.approx({"(Intercept)": 5.5, "fTRUE": 7.7})


def test_dates_compare_with_text_in_their_own_zone():
    data = D.assign(t=pd.date_range("2024-01-01 00:30", periods=10, tz="Asia/Tokyo"))
    assert lf.lm("y ~ I(t >= '2024-01-06')", data).coef.iloc[1] == pytest.approx(7.8)
    assert lf.lm("y ~ factor(t)", data).coef.index[1] == "factor(t)2024-01-02 00:30:00"


@pytest.mark.parametrize(
    "index",
    [
        [0] * 10,
        pd.MultiIndex.from_frame(D[["g", "h"]], names=["a", "b"]),
        pd.date_range("2024", periods=10),
        range(20, 0, -2),
    ],
)
def test_any_index_is_carried_through(index):
    data = D.assign(x=D.x.mask(GAP)).set_axis(index)
    fit, plain = lf.lm("y ~ x", data, weights=data.w), lf.lm("y ~ x", D[~GAP], weights="w")
    for result in (
        lambda f: f.residuals,
        lambda f: f.cooks_distance(),
        lambda f: f.augment()["hat"],
        lambda f: f.projections()["full"],
    ):
        assert result(fit).index.equals(data.index[~GAP])
        assert_allclose(result(fit), result(plain))
    assert "Residuals" in repr(fit.summary())
    assert "row" in repr(fit.diagnostics())


def test_integer_column_names():
    data = D[["y", "x", "z"]].set_axis([0, 1, 2], axis=1)
    for formula in "`0` ~ .", "Q(0) ~ `1` + Q('2')":
        assert_allclose(lf.lm(formula, data).coef, lf.lm("y ~ x + z", D).coef)


@pytest.mark.parametrize(
    "subset", ["x > 3", D.x > 3, (D.x > 3).iloc[::-1], (D.x > 3).to_numpy(), range(3, 10), [9, 3, 4, 5, 6, 7, 8]]
)
def test_every_form_of_subset(subset):
    fit = lf.lm("y ~ x + g", D, subset=subset, weights=D.w.to_numpy())
    pd.testing.assert_series_equal(fit.residuals.sort_index(), lf.lm("y ~ x + g", D.tail(7), weights="w").residuals)


def test_a_dict_of_columns():
    assert_allclose(lf.lm("y ~ x + g", D.to_dict("list")).coef, lf.lm("y ~ x + g", D).coef)


def test_polynomial_contrasts_stay_orthonormal_for_many_levels():
    columns = np.column_stack([np.full(90, 90**-0.5), orthogonal_polynomials(np.linspace(-1, 1, 90), 89).T])
    assert_allclose(columns.T @ columns, np.eye(90), atol=1e-13)
    # Multiplying by the score links only neighbouring degrees.
    assert_allclose(np.triu(columns.T * np.arange(90) @ columns, 2), 0, atol=1e-12)
