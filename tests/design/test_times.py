"""Periods wherever they are stored, and times and durations as constants."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

import linfit as lf

D = pd.DataFrame({"y": np.random.default_rng(0).normal(size=40), "x": np.arange(40.0)})
MONTHS = D.assign(t=pd.period_range("2020-01", periods=20, freq="M").repeat(2).where(D.x != 3))


@pytest.mark.parametrize("formula", ["y ~ t", "y ~ factor(t)", "y ~ I(t >= '2021-01-01')", "y ~ month(t)"])
def test_periods_through_arrow_and_parquet(formula, tmp_path):
    MONTHS.to_parquet(tmp_path / "d.parquet")
    env, table = {"month": lambda t: t.dt.month}, pa.table(MONTHS)
    for source in table, tmp_path, ds.dataset(tmp_path):
        pd.testing.assert_series_equal(lf.lm(formula, source, env=env).coef, lf.lm(formula, MONTHS, env=env).coef)


def test_periods_in_a_process_where_pyarrow_does_not_know_their_type(tmp_path):
    MONTHS[:20].to_parquet(tmp_path / "a.parquet"), MONTHS[20:].to_parquet(tmp_path / "b.parquet")
    code = (
        "import sys, linfit, pyarrow.dataset as ds\n"
        "early = ds.dataset(sys.argv[1])\n"
        "for data in sys.argv[1], early, early.to_table(): print(linfit.lm('y ~ t', data).coef['t'])"
    )
    slopes = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, check=True).stdout.split()
    assert list(map(float, slopes)) == pytest.approx([lf.lm("y ~ t", MONTHS).coef["t"]] * 3)


@pytest.mark.parametrize("levels", [pd.period_range("2020-01", periods=4, freq="M"), pd.interval_range(8, 12)])
def test_periods_and_intervals_as_levels_through_arrow(levels):
    codes = np.arange(40) % 4
    table = pa.table({"y": D.y, "t": pa.DictionaryArray.from_arrays(codes, pa.array(levels.array))})
    frame = D.assign(t=pd.Categorical.from_codes(codes, levels))
    pd.testing.assert_series_equal(lf.lm("y ~ t", table).coef, lf.lm("y ~ t", frame).coef)


START = pd.Timestamp("2024-01-02")
HOUR = pd.Timedelta(hours=1)
# Row x is x - 24 hours after the start.
HOURS = D.assign(t=pd.date_range("2024-01-01", periods=40, freq="h").where(D.x != 3), h=(D.x - 24).where(D.x != 3))
KINDS = {
    "pandas": (START, HOUR),
    "python": (datetime.datetime(2024, 1, 2), datetime.timedelta(hours=1)),
    "date": (datetime.date(2024, 1, 2), HOUR),
    "numpy": (np.datetime64("2024-01-02"), np.timedelta64(1, "h")),
    "nanoseconds": (np.datetime64("2024-01-02", "ns"), np.timedelta64(3600 * 10**9, "ns")),
    "period": (pd.Period("2024-01-02", "h"), HOUR),
}
IN_HOURS = {
    "I(t >= start)": "I(h >= 0)",
    "I(start < t)": "I(h > 0)",
    "I(t == start)": "I(h == 0)",
    "I(t != start + 5 * hour)": "I(h != 5)",
    "I(t - start)": "I(h / 24)",
    "I((t - start) / hour)": "h",
    "I((t - start) %/% hour)": "h",
    "I((t - start) %% (hour * 5))": "I(h %% 5 / 24)",
    "I(t - start >= 7 * hour)": "I(h >= 7)",
    "I(t - min(t, na.rm=TRUE) >= 7 * hour)": "I(h >= -17)",
    "I(t + hour > start)": "I(h > -1)",
    "I(t + hour > '2024-01-02')": "I(h > -1)",
    "I(t + 0.5 > start)": "I(h > -12)",
    "I(t + 0.5 - hour > start)": "I(h > -11)",
    "I(t >= max(t, na.rm=TRUE) - 7 * hour)": "I(h >= 8)",
    "I(max(t, na.rm=TRUE) - start + 0 * x)": "I(0 * x + 15 / 24)",
    "I((t + 0.5) %in% start)": "I(h %in% -12)",
    "I(t > start - 0.5)": "I(h > -12)",
    "I(t > start + -hour)": "I(h > -1)",
    "I(t >= start + x * hour / 2 - 6 * hour)": "I(h >= x / 2 - 6)",
    "I(pmax(t, start) - start)": "I(pmax(h, 0) / 24)",
    "I(ifelse(x > 30, t, start) - start)": "I(ifelse(x > 30, h, 0) / 24)",
    "I(as.numeric(t) - as.numeric(start))": "I(h / 24)",
    "I(t %in% start)": "I(h %in% 0)",
    "I(t %in% (start + c(1, 5) * hour))": "I(h %in% c(1, 5))",
    "I(t %in% c(start, start + hour))": "I(h %in% c(0, 1))",
    "I((t - start) %in% c(0, 0.5))": "I(h %in% c(0, 12))",
    "I(factor(t) == start)": "I(h == 0)",
    "cut(t, c(-Inf, start, Inf))": "cut(h, c(-Inf, 0, Inf))",
    "ns(t, knots=start)": "ns(h, knots=0)",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_time_in_env_is_as_good_as_its_number(kind):
    env = dict(zip(["start", "hour"], KINDS[kind], strict=True))
    for term, twin in IN_HOURS.items():
        ours, theirs = lf.model_matrix(f"~ {term}", HOURS, env=env), lf.model_matrix(f"~ {twin}", HOURS)
        assert_allclose(ours, theirs, atol=1e-9, err_msg=term)
    assert lf.lm("y ~ x", HOURS, subset="t >= start", env=env).nobs == 16


KNOTTED = lf.model_matrix("~ ns(h, knots=c(0, 1))", HOURS)


@pytest.mark.parametrize("make", [list, np.array, pd.DatetimeIndex, pd.Series, lambda v: np.array(v, "M8[ns]")])
def test_several_times_in_env(make):
    env = {"chosen": make([START, START + HOUR])}
    assert lf.lm("y ~ 1", HOURS, subset="t %in% chosen", env=env).fitted.index.tolist() == [24, 25]
    assert lf.model_matrix("~ factor(t, levels=chosen)", HOURS, env=env).index.tolist() == [24, 25]
    assert_allclose(lf.model_matrix("~ ns(t, knots=chosen)", HOURS, env=env), KNOTTED, atol=1e-9)


def test_a_fit_with_a_time_predicts_and_has_means_and_slopes(tmp_path):
    HOURS.to_parquet(tmp_path / "d.parquet")
    theirs = lf.lm("y ~ h + I(h >= 0)", HOURS)
    for source in HOURS, tmp_path:
        ours = lf.lm("y ~ I((t - start) / hour) + I(t >= start)", source, env={"start": START, "hour": HOUR})
        assert_allclose(ours.predict(HOURS), theirs.predict(HOURS))
        assert_allclose(
            ours.emmeans("t", at={"t": [START]}).iloc[:, -4:], theirs.emmeans("h", at={"h": [0]}).iloc[:, -4:]
        )
    assert_allclose(
        lf.lm("y ~ I(t - start)", HOURS, env={"start": START}).slopes("t").iloc[0, 0], lf.lm("y ~ t", HOURS).coef["t"]
    )


ZONED = HOURS.assign(t=HOURS.t.dt.tz_localize("Asia/Tokyo"))


@pytest.mark.parametrize(
    "test", ["t == start", "factor(t) == start", "t %in% start", "t + 0 == start", "pmin(t, start) - t == 0 & x > 23"]
)
def test_zones_are_matched_by_the_instant(test):
    zoned = {"start": START.tz_localize("Asia/Tokyo").tz_convert("UTC")}
    assert lf.lm("y ~ 1", ZONED, subset=test, env=zoned).fitted.index.tolist() == [24]
    for frame, env in (ZONED, {"start": START}), (HOURS, zoned):
        with pytest.raises(lf.LinfitError, match="a time with a zone"):
            lf.lm("y ~ 1", frame, subset=test, env=env)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("I(x > start)", "a number and a date"),
        ("I(t + start)", "a date and a date"),
        ("I(t > hour)", "a date and a duration"),
        ("I(t == hour)", "a date and a duration"),
        ("I(x != start)", "a number and a date"),
        ("I(t %in% hour)", "a date and a duration"),
        ("I(x %in% start)", "a number and a date"),
        ("I(t > start + c(1, 2))", "several values"),
        ("I(t > start + 1e300)", "out of range"),
        ("I(t > start + month)", "cannot be counted in days"),
        ("I(poly(x, 2) * hour)", "one column"),
    ],
)
def test_what_has_no_meaning_for_times_is_refused(term, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        lf.lm(f"y ~ {term}", HOURS, env={"start": START, "hour": HOUR, "month": np.timedelta64(1, "M")})


def test_times_stay_times_inside_c():
    env = {"start": START, "hour": HOUR}
    assert lf.model_matrix("~ factor(t, levels=c(start, start + hour))", HOURS, env=env).index.tolist() == [24, 25]
    for term in "I(t %in% c(start, start + hour))", "ns(t, knots=start)", "cut(t, c(start, start + hour))":
        with pytest.raises(lf.LinfitError, match="a time with a zone"):
            lf.lm(f"y ~ {term}", ZONED, env=env)


DAYS = pd.DataFrame({"t": pd.date_range("2023-12-22", periods=240, freq="12h"), "y": np.sin(np.arange(240))})
PERIODS = {"jan": pd.Period("2024-01"), "march": pd.Period("2024-03"), "q1": pd.Period("2024Q1")}
PERIODS |= {"both": pd.PeriodIndex(["2024-01", "2024-03"], freq="M"), "day": pd.Timestamp("2023-12-25")}
IN_MONTHS = {f"t {sign} jan": f"month {sign} 1" for sign in ("<", "<=", "==", "!=", ">=", ">")} | {
    "jan >= t": "month <= 1",
    "jan < t": "month > 1",
    "t <= q1": "month <= 3",
    "factor(t) == jan": "month == 1",
    "t + 0 <= jan": "month <= 1",
    "t %in% jan": "month %in% 1",
    "t %in% both": "month %in% c(1, 3)",
    "t %in% c(jan, march)": "month %in% c(1, 3)",
    "t %in% c(jan, q1, day)": "month %in% 1:3 | t %in% day",
}


@pytest.mark.parametrize("freq", [None, "D", "M"])
def test_a_comparison_takes_the_whole_of_a_period(freq):
    t = DAYS.t.where(DAYS.index != 30)
    frame = DAYS.assign(t=t.dt.to_period(freq) if freq else t, month=t.dt.month % 12)
    for test, twin in IN_MONTHS.items():
        ours, theirs = (lf.model_matrix(f"~ I({own})", frame, env=PERIODS) for own in (test, twin))
        assert_allclose(ours, theirs, err_msg=test)


@pytest.mark.parametrize("test", ["t > length", "length == t"])
def test_a_column_of_dates_is_not_compared_with_one_of_durations(test):
    frame = HOURS.assign(length=HOURS.x * HOUR, start=START)
    with pytest.raises(lf.LinfitError, match="has no meaning for a d"):
        lf.lm(f"y ~ I({test})", frame)
    assert lf.lm("y ~ 1", frame, subset="t - start < length").nobs == 39


def test_text_is_not_compared_with_a_time():
    with pytest.raises(lf.LinfitError, match="compares text with a time"):
        lf.lm("y ~ 1", DAYS.assign(t=DAYS.t.dt.strftime("%b")), subset="t != jan", env=PERIODS)
