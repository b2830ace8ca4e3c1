"""Average marginal effects against differences of predictions and of model matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import example, messy, messy_fit

D, FRAME = example("ten_rows"), messy()
USED = FRAME.dropna().query("w > 0")


@pytest.mark.parametrize(
    "right",
    [
        "x + z + I(2*z) + g * h + offset(o)",
        "g * log(x) + x:z + z",
        "poly(x, 3) * h + offset(sqrt(x))",
        "bs(x, df=5) + I(x * z) + g:x",
        "scale(x) + I(x > 10) + pmax(x - 9, 0)",
        "cube(x) + x:I(x^2):h",
    ],
)
@pytest.mark.parametrize("by", [None, "g", ["h", "id"]])
def test_a_slope_is_the_average_derivative_of_the_predictions(right, by):
    fit = messy_fit(formula=f"y ~ {right} + z", env={"cube": lambda v: v**3})
    each = (fit.predict(USED.assign(x=USED.x + 1e-5)) - fit.predict(USED.assign(x=USED.x - 1e-5))) / 2e-5
    expected = each.mean() if by is None else each.groupby([USED[name] for name in np.atleast_1d(by)[::-1]]).mean()
    assert_allclose(fit.slopes("x", by=by)["Estimate"], expected, rtol=1e-6, atol=1e-8)


def test_a_slope_has_the_columns_and_errors_of_estimate():
    fit = messy_fit(formula="y ~ x * z + I(x^2) + g").robust(cluster="id")
    expected = fit.estimate({"x": 1, "x:z": USED.z.mean(), "I(x^2)": 2 * USED.x.mean()}, level=0.9)
    found = fit.slopes("x", level=0.9)
    assert found.columns.tolist() == expected.columns.tolist() and found.index.tolist() == ["x"]
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("g * x + h + offset(o)", {}),
        ("g * x + h * g * z - h:g", {"contrasts": "sum"}),
        ("g * x + h", {"contrasts": {"g": [[-1], [0], [0], [1]]}}),
        ("g + I(g == 'b'):x + offset(as.numeric(g == 'c') * z)", {}),
        ("as.numeric(factor(g)) * x", {}),
    ],
)
@pytest.mark.parametrize("by", [None, "id"])
def test_a_factors_effects_are_average_differences_from_its_first_level(right, options, by):
    fit = messy_fit(formula=f"y ~ {right} + z", **options)
    found = fit.slopes("g", by=by)
    levels = [level for level in "bcd" if level != "c" or "h * g" not in right]
    each = pd.DataFrame(
        {level: fit.predict(USED.assign(g=level)) - fit.predict(USED.assign(g="a")) for level in levels}
    )
    for level in levels:
        expected = each[level].mean() if by is None else each[level].groupby(USED[by]).mean()
        assert_allclose(found.loc[f"{level} - a", "Estimate"], expected, atol=1e-10)


@pytest.mark.parametrize("right", ["g * h", "interaction(g, h)"])
def test_an_effect_that_needs_an_empty_cell_is_not_estimable(right):
    found = messy_fit(formula=f"y ~ {right}").slopes("g")
    assert found.isna().all(axis=1).tolist() == [False, True, False] and "not estimable" in repr(found)
    assert messy_fit().slopes("x").isna().all(axis=None)


def test_slopes_hold_near_zero_at_a_jump_and_for_dates():
    frame = D.assign(s=10.0 ** (D.x - 6), day=pd.Timestamp("2024-01-01") + pd.to_timedelta(D.x, unit="D"))
    fit = lf.lm("y ~ log(s)", frame)
    assert fit.slopes("s").iloc[0, 0] == pytest.approx(fit.coef.iloc[1] * (1 / frame.s).mean(), rel=1e-8)
    fit = lf.lm("y ~ I(x * (x > 4))", frame)
    assert fit.slopes("x").iloc[0, 0] == pytest.approx(fit.coef.iloc[1] * (frame.x > 4).mean())
    assert_allclose(lf.lm("y ~ poly(day, 2)", frame).slopes("day"), lf.lm("y ~ poly(x, 2)", frame).slopes("x"))


@pytest.mark.parametrize("source", ["parquet", "dask", "positions"])
def test_the_source_of_rows_does_not_matter(source, tmp_path):
    formula, frame, options = "y ~ g * log(x) + h + I(h == 'u'):z + offset(o)", FRAME.sort_values("id"), {}
    if source == "parquet":
        for i in range(3):
            frame[30 * i : 30 * i + 30].to_parquet(tmp_path / f"{i}.parquet")
        data = tmp_path
    elif source == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=4, sort=False)
    else:
        data, options = pd.concat([frame.assign(x=1.0), frame]), {"subset": np.arange(179, 89, -1)}
    ours, theirs = messy_fit(data, formula, **options), messy_fit(formula=formula)
    for name in "xgh":
        for by in None, "id":
            pd.testing.assert_frame_equal(ours.slopes(name, by=by), theirs.slopes(name, by=by), rtol=1e-8)


def test_absorbed_factors_give_the_slopes_of_their_dummies():
    absorbed, dummies = (messy_fit(formula=f"y ~ g * x + I(x^2) {rest}") for rest in ("| id", "+ factor(id)"))
    for name in "xg":
        assert_allclose(absorbed.slopes(name, by="h"), dummies.slopes(name, by="h"), rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "arguments", "cause"),
    [
        ("y ~ x", ["X"], "nearest is 'x'"),
        ("y ~ x", ["x", "G"], "not a column"),
        ("y ~ x", ["x", "gap"], "'gap' is missing"),
        ("y ~ cut(x, 2)", ["x"], r"Use slopes\('cut\(x, 2\)'\)"),
        ("y ~ sqrt(x - 1)", ["x"], "no finite slope"),
    ],
)
def test_refusals(formula, arguments, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        lf.lm(formula, D.assign(gap=D.g.mask(D.x == 3))).slopes(*arguments)
