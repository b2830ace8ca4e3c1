"""Default clustered errors, joint tests, cosines and a panel's errors, against their definitions in dense matrices."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import linfit as lf
from tests.oracle.dependent import ON_PANEL, SERIAL, with_gaps
from tests.oracle.exchange import grid, recorded
from tests.support import cr2_weights, digits, example

STORES = example("stores")
MODULES = "linfit._inference.covariances"


def joint(fit, names):
    """F, and its denominator's degrees of freedom."""
    return fit.linear_hypothesis(names).loc[2, ["F", "Res.Df"]].to_numpy(float)


def by_definition(p, y, estimates, rescaled_to=None):
    """F and its df, where p[g, s] times y is the g-th score of the s-th function."""
    q, scores, products = len(estimates), p @ y, np.einsum("gsi,hti->ghst", p, p)
    mean, covariance = np.einsum("ggst->st", products), scores.T @ scores
    if rescaled_to is not None:  # The functions' true covariance.
        unit = np.linalg.inv(scipy.linalg.sqrtm(rescaled_to))
        root = np.linalg.inv(scipy.linalg.sqrtm(unit @ mean @ unit)) @ unit
        covariance, estimates = root @ covariance @ root.T, unit @ estimates
    unit = np.linalg.inv(scipy.linalg.sqrtm(mean))
    products = unit @ products @ unit
    eta = q * (q + 1) / (np.einsum("ghst,ghts->", products, products) + (np.einsum("ghss->gh", products) ** 2).sum())
    return estimates @ np.linalg.solve(covariance, estimates) * (eta - q + 1) / (eta * q), eta - q + 1


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["y", "x", "z", "u"])
    return frame.assign(w=rng.uniform(0.3, 3, rows), f=rng.integers(5, size=rows), row=np.arange(rows))


def with_loaded(fit, folder):
    fit.save(folder / "fit")
    return fit, lf.load(folder / "fit")


# Joint tests under CR2.


def test_the_joint_test_of_twelve_stores():
    fit = lf.lm("sales ~ price + quarter", STORES[STORES.store <= 12]).robust("CR2", cluster="store")
    summary = fit.summary()
    assert [summary.f_statistic, summary.f_df[1], summary.f_p_value] == digits("45.161624", "8.355980", "3.3131e-05")
    assert_allclose(joint(fit, ["price", "quarter"]), [summary.f_statistic, summary.f_df[1]])
    one = fit.update(". ~ price").summary()
    assert_allclose([one.f_df[1], one.f_p_value], one.coefficients.loc["price", ["df", "Pr(>|t|)"]])
    assert f"on 1 and {one.f_df[1]:.4g} DF" in repr(one)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("clusters", [7, 40])
@pytest.mark.parametrize("outlier", [False, True])
def test_hotellings_approximation_is_its_definition(outlier, clusters, weights, tmp_path):
    frame = noise(120).assign(c=np.sqrt(np.arange(120) / 120 * (clusters - 1) ** 2 + 9).astype(int) % clusters)
    frame["c"] = frame.c.where(frame.groupby("c").c.transform("size") > 1, frame.c.max())
    frame.loc[[50, 110], ["x", "z"]] *= 1 + outlier * 1e3 * np.eye(2)
    fit = lf.lm("y ~ x + z + u", frame, weights=weights)
    expected = by_definition(cr2_weights(fit, frame, weights)[:, 1:3], frame.y.to_numpy(), fit.coef.to_numpy()[1:3])
    for own in with_loaded(fit.robust("CR2", cluster="c"), tmp_path):
        assert_allclose(joint(own, ["x", "z"]), expected, rtol=1e-6)


def test_among_many_clusters_the_smallest_need_not_be_paired(monkeypatch):
    fit = lf.lm("y ~ x + I(row < 12)", noise(3000)).robust("CR2", cluster="I(row %/% 3)")
    exact = fit.summary().f_df[1]
    monkeypatch.setattr(f"{MODULES}.by_cluster._MOST_SHARED", 600)
    assert 0 < fit.summary().f_df[1] / exact - 1 < 1e-3


def test_a_joint_test_with_no_degrees_of_freedom_left_is_nan_and_says_so():
    frame = noise(240).assign(c=lambda d: d.row // 4)
    fit = lf.lm(
        "y ~ " + " + ".join(f"I(x * (c < 9) * (f == {i})) + I(z * (c < 9) * (f == {i}))" for i in range(4)), frame
    )
    summary = fit.robust(cluster="c").summary()
    assert summary.coefficients["Std. Error"].notna().all() and np.isnan(summary.f_p_value)
    assert "no degrees of freedom left" in " ".join(summary.notes)


def test_a_file_without_the_clusters_sums_keeps_the_summary(tmp_path):
    fit, loaded = with_loaded(lf.lm("y ~ x + z + u", noise(61)).robust(cluster="I(row %/% 5)"), tmp_path)
    assert_allclose(loaded.summary().f_df, fit.summary().f_df)
    assert joint(loaded, ["x", "z"])[1] == pytest.approx(fit.tidy()["df"].min() - 1)


@pytest.mark.parametrize("options", [{"cluster": "I(row %/% 20)"}, {"kind": "HAC"}], ids=str)
def test_many_predictions_have_the_intervals_of_a_few(options):
    fit = lf.lm("y ~ x + z", frame := noise(1500)).robust(**options)
    assert_allclose(fit.predict(interval="confidence")[:9], fit.predict(frame[:9], interval="confidence"))


# The default.


def kind_of(fit):
    return lf.side_by_side(fit).loc["Standard errors"].item().partition(",")[0]


@pytest.mark.parametrize(
    ("right", "cluster", "kind"),
    [
        ("x", "row %/% 100", "CR2"),
        ("x", "row %/% 10", "HC1"),
        ("1", "row %/% 60", "HC1"),
        ("x | I(row %/% 10)", "row %/% 10", "HC1"),
        ("x + I(row < 60)", "row %/% 10", "CR2"),
        ("x + I(row < 60) | f", "row %/% 10", "CR2"),
        ("x + I(row < 10)", "row %/% 10", "HC1"),  # That coefficient has no error under either.
        ("x", "pmax(row, 2000) %/% 10", "CR2"),
        ("x + factor(f)", "row %/% 10", "HC1"),
        ("x + factor(row %% 100)", "row %/% 2", "CR2"),
    ],
)
def test_the_default_is_hc1_only_where_every_coefficient_has_many_clusters(right, cluster, kind):
    fit = lf.lm(f"y ~ {right}", noise(12_000))
    ours, named = (fit.robust(own, cluster=f"I({cluster})") for own in (None, kind))
    assert kind_of(ours) == kind and f"robust {kind} covariance" in repr(ours.summary())
    pd.testing.assert_frame_equal(ours.tidy(), named.tidy())


def effective_numbers(fit, frame, columns, emphasis=1):
    X = fit.model_matrix().to_numpy()
    each = np.linalg.pinv(X)[columns].T
    together = (np.linalg.qr(each)[0] ** 2).sum(axis=1)
    shares = pd.DataFrame(np.column_stack([each**2, together])).groupby(frame.c).sum().mul(emphasis, axis=0)
    numbers = (shares.sum() ** 2 / (shares**2).sum()).to_numpy()
    return numbers[:-1], numbers[-1]


@pytest.mark.parametrize(("rows", "more"), [(3500, ""), (42_000, "+ factor(row %% 70)")])
def test_a_joint_test_under_the_default_hc1_is_scaled_as_hotellings(rows, more, tmp_path):
    frame = noise(rows).assign(c=lambda d: d.row // 7)
    fit = lf.lm(f"y ~ x + z {more}", frame)
    count, (named, _) = effective_numbers(fit, frame, [1, 2])[1], joint(fit.robust("HC1", cluster="c"), ["x", "z"])
    for own in with_loaded(fit.robust(cluster="c"), tmp_path):
        assert_allclose(joint(own, ["x", "z"]), [named * (count - 2) / (count - 1), count - 2], rtol=1e-5)


def test_with_clusters_to_spare_the_leverages_give_the_effective_number():
    fit = lf.lm("y ~ x + z", frame := noise(42_000).assign(c=lambda d: d.row // 7))
    leverages = fit.hatvalues().groupby(frame.c).sum()
    assert fit.robust(cluster="c").summary().f_df[1] == pytest.approx(9 / (leverages**2).sum() - 2)


@pytest.mark.parametrize("limit", ["small_samples.MOST_VALUES", "clustered._MOST_WORK"])
def test_past_cr2s_limits_the_default_is_hc1_on_the_effective_numbers(limit, monkeypatch, tmp_path):
    monkeypatch.setattr(f"{MODULES}.{limit}", 20)
    fit = lf.lm("y ~ x + I(c < 4)", frame := noise(3000).assign(c=lambda d: d.row // 10))
    emphasis = fit.hatvalues().groupby(frame.c).sum() ** 0.5
    for own in with_loaded(fit.robust(cluster="c"), tmp_path):
        assert_allclose(own.se, fit.robust("HC1", cluster="c").se)
        assert_allclose(own.tidy()["df"][1:], effective_numbers(fit, frame, [1, 2], emphasis)[0] - 1)


def test_past_cr2s_limits_unequal_clusters_keep_the_level(monkeypatch):
    monkeypatch.setattr(f"{MODULES}.clustered._MOST_WORK", 0)
    rng, sizes = np.random.default_rng(0), np.exp(1.5 * scipy.stats.norm.ppf((np.arange(50) + 0.5) / 50))
    c = np.arange(50).repeat(np.ceil(4 * sizes).astype(int))
    draws = ({"c": c, "x": c % 2, "y": rng.normal(size=50)[c] + rng.normal(size=len(c))} for _ in range(1000))
    rejected = sum(lf.lm("y ~ x", rows).robust(cluster="c").p_values["x"] < 0.05 for rows in draws)
    assert 20 < rejected <= scipy.stats.binom.ppf(0.95, 1000, 0.075)


@pytest.mark.parametrize("right", ["g", "0 + g", "x:g", "x + x:g"])
@pytest.mark.parametrize("name", ["a", "z"])
def test_a_mean_or_a_slope_of_a_few_large_clusters_is_found_whatever_the_first_level(name, right):
    frame = noise(4800).assign(c=lambda d: np.where(d.row < 1800, d.row // 2, 900 + d.row % 3))
    frame = frame.assign(g=np.where(frame.c < 900, name, "b"), x=frame.x * np.where(frame.c < 900, 1, 100))
    assert kind_of(lf.lm(f"y ~ {right}", frame).robust(cluster="c")) == "CR2"


def test_past_cr2s_limits_no_test_depends_on_the_first_level(monkeypatch):
    monkeypatch.setattr(f"{MODULES}.clustered._MOST_WORK", 0)
    frame = noise(2000).assign(c=lambda d: d.row % 40, g=lambda d: np.select([d.c < 3, d.c < 22], ["a", "b"], "c"))
    ours, other = (lf.lm("y ~ g | f", own).robust(cluster="c") for own in (frame, frame.replace({"a": "z"})))
    assert_allclose(ours.anova(type=2), other.anova(type=2))
    df = [fit.emmeans("g").pairs().loc["b - c", "df"] for fit in (ours, other)]
    assert df[0] == pytest.approx(df[1]) and df[0] > 30


def test_a_wide_model_has_each_coefficients_exact_number(monkeypatch, tmp_path):
    monkeypatch.setattr(f"{MODULES}.clustered._MOST_WORK", 0)
    fit = lf.lm("y ~ x + I(c < 4) + factor(row %% 37)", frame := noise(3000).assign(c=lambda d: d.row // 10))
    expected = effective_numbers(fit, frame, [1, 2, 9], fit.hatvalues().groupby(frame.c).sum() ** 0.5)[0] - 1
    for own in with_loaded(fit.robust(cluster="c"), tmp_path):
        assert_allclose(own.tidy()["df"][[1, 2, 9]], expected)


def test_the_default_needs_no_leverages_of_two_large_factors():
    rng = np.random.default_rng(0)
    frame = noise(15_000).assign(a=rng.integers(2300, size=15_000), b=rng.integers(2100, size=15_000))
    fit = lf.lm("y ~ x | a + b", frame).robust(cluster="I(row %% 30)")
    assert kind_of(fit) == "HC1" and 26 < fit.tidy()["df"].item() < 29


def test_an_update_chooses_again():
    fit = lf.lm("y ~ x", noise(6000)).robust(cluster="I(row %/% 5)")
    assert [kind_of(fit), kind_of(fit.update(subset="row < 300"))] == ["HC1", "CR2"]


@pytest.mark.parametrize("seed", range(8))
def test_in_two_ways_no_variance_is_below_one_ways(seed, tmp_path):
    fit = lf.lm("y ~ x + z + u", noise(80, seed).assign(a=lambda d: d.row % 8, b=lambda d: d.row // 8))
    named = fit.robust("HC1", cluster="a + b")
    others = [named, *(fit.robust(kind, cluster=way) for way in "ab" for kind in (None, "HC1"))]
    for own in with_loaded(fit.robust(cluster="a + b"), tmp_path):
        assert_allclose(own.se, pd.concat([other.se for other in others], axis=1).max(axis=1))
        assert_allclose(np.diag(own.vcov), own.se**2)
        assert_allclose(own.tidy()["df"], np.minimum(others[1].tidy()["df"], others[3].tidy()["df"]))
        assert (np.triu(own.vcov - named.vcov, 1) > 1e-12).sum() == 0
        assert own.summary().f_p_value >= np.nanmax([other.summary().f_p_value for other in others]) * (1 - 1e-9)
        assert_allclose(own.anova(type=2)["Pr(>F)"][:3], own.p_values[1:])


@pytest.mark.parametrize("absorbed", ["", "| f"])
@pytest.mark.parametrize("kind", [None, "HC1", "CR3"])
@pytest.mark.parametrize(("alone", "known"), [(2, True), (3, False)])
def test_an_error_is_nan_only_if_over_a_tenth_rests_on_single_clusters(alone, known, kind, absorbed):
    frame = noise(20_000).assign(c=lambda d: d.row // 10)
    frame["g"] = np.where(frame.c < alone, frame.c + 2, frame.c < 21)
    fit = lf.lm(f"y ~ factor(g) {absorbed}", frame).robust(kind, cluster="c")
    average = {f"factor(g){i + 2}": 1 / 21 for i in range(alone)} | {"factor(g)1": 1 - alone / 21}
    found = fit.estimate(average)
    assert found["Std. Error"].notna().item() == known and fit.se.isna().sum() == alone
    assert ("Up to 9.4% of a variance" if known else "rests on one cluster,") in " ".join(repr(found).split())


def test_one_small_level_within_a_cluster_leaves_the_means_their_errors():
    frame = noise(400).assign(c=lambda d: d.row % 20, g=lambda d: np.where(d.x > 0, "p", "q"))
    frame.loc[0, "f"] = 9
    ours, theirs = (lf.lm(f"y ~ g {own}", frame).robust(cluster="c") for own in ("| f", "+ factor(f)"))
    assert_allclose(ours.emmeans("g"), theirs.emmeans("g", weights="proportional"), equal_nan=False)


# Cosines.


def cosines(periods, count, first=1):
    j = np.arange(first, first + count)[:, None]
    return np.sqrt(np.where(j, 2, 1) / count) * np.cos(np.pi * j * (periods + 0.5) / (periods.max() + 1))


def assert_by_cosines(fit, dummies, frame, weights, folder):
    """`weights` has a row for each score, and a column for each row."""
    roots = np.sqrt(frame.w.to_numpy())
    X, y = dummies.model_matrix().mul(roots, axis=0), frame.y.to_numpy() * roots
    inverse = pd.DataFrame(np.linalg.pinv(X), X.columns)
    influence, rest = inverse.loc[["x", "z"]].to_numpy(), np.eye(len(X)) - X.to_numpy() @ inverse.to_numpy()
    p, estimates = weights[:, None] * influence @ rest, influence @ y
    single = [by_definition(p[:, [s]], y, estimates[[s]], influence[[s]] @ influence[[s]].T) for s in (0, 1)]
    for own in with_loaded(fit, folder):
        table = own.tidy().set_index("term").loc[["x", "z"]]
        assert_allclose(np.column_stack([table.statistic**2, table.df]), single, rtol=1e-7)
        assert_allclose(np.diag(own.vcov), own.se**2)
        assert_allclose(joint(own, ["x", "z"]), by_definition(p, y, estimates, influence @ influence.T), rtol=1e-7)


# Each, and the same with dummies.
FACTORS = {own: own for own in ("", "+ factor(f)", "+ factor(row %% 70)")}
FACTORS |= {"| f": "+ factor(f)", "| I(row %% 70) + f": "+ factor(row %% 70) + factor(f)"}


def both(more, frame):
    return [lf.lm(f"y ~ x + z {own}", frame, weights="w") for own in (more, FACTORS[more])]


@pytest.mark.parametrize("more", FACTORS)
def test_cosines_are_their_definition(more, tmp_path):
    frame = noise(301).assign(z=lambda d: 1.0 * (d.row > 230)).sample(frac=1, random_state=0)
    fit, dummies = both(more, frame)
    assert_by_cosines(fit.robust("HAC", time="row"), dummies, frame, cosines(frame.row.to_numpy(), 17), tmp_path)


@pytest.mark.parametrize("more", FACTORS)
def test_driscoll_and_kraays_cosines_respect_gaps(more, tmp_path):
    frame = noise(300).assign(t=lambda d: d.row // 3 + 4 * (d.row >= 90))
    fit, dummies = both(more, frame)
    assert_by_cosines(fit.robust("DK", time="t"), dummies, frame, cosines(frame.t.to_numpy(), 8), tmp_path)


@pytest.mark.parametrize("more", FACTORS)
def test_a_few_units_have_a_few_cosines_each(more, tmp_path):
    frame = noise(300).assign(unit=lambda d: d.row // 60, t=lambda d: d.row % 60 + d.row // 60)
    weights = scipy.linalg.block_diag(*[cosines(np.arange(60), 4, first=0)] * 5)
    fit, dummies = both(more, frame)
    assert_by_cosines(fit.robust("HAC", time="t", unit="unit"), dummies, frame, weights, tmp_path)


def test_many_units_are_clusters():
    fit = lf.lm("sales ~ price | store + quarter", STORES)
    pd.testing.assert_frame_equal(
        fit.robust("HAC", time="quarter", unit="store").tidy(), fit.robust(cluster="store").tidy()
    )


@pytest.mark.parametrize(("rows", "count"), [(3, 1), (100, 8), (125, 10), (1000, 40)])
def test_the_number_of_cosines(rows, count):
    assert f"with {count} cosine" in repr(lf.lm("y ~ 1", noise(rows)).robust("HAC").confint())


def test_a_long_series_is_nearly_the_same_from_sums_of_neighbours(monkeypatch):
    fit = lf.lm("y ~ x + I(row > 19000)", noise(20_011))
    exact = fit.robust("HAC").tidy()
    monkeypatch.setattr(f"{MODULES}.cosines._EXACT_PERIODS", 1)
    assert_allclose(fit.robust("HAC").tidy()[["std_error", "df"]], exact[["std_error", "df"]], rtol=0.01)


@pytest.mark.parametrize("more", ["", "+ factor(row %% 70)"])
def test_past_the_limit_each_cosine_counts_as_a_stretch_of_time(more, monkeypatch, tmp_path):
    monkeypatch.setattr(f"{MODULES}.cosines._MOST_TRANSFORMED", 1)
    fit = lf.lm(f"y ~ x + I(row >= 900) {more}", frame := noise(1000).assign(c=lambda d: d.row // 25))
    scores = np.linalg.pinv(fit.model_matrix())[1:3] * fit.residuals.to_numpy() @ cosines(np.arange(1000), 40).T
    for own in with_loaded(fit.robust("HAC"), tmp_path):
        assert_allclose(own.se[1:3] ** 2, (scores**2).sum(axis=1) * 1000 / fit.df_residual)
        assert_allclose(own.tidy()["df"][1:3], effective_numbers(fit, frame, [1, 2])[0] - 1)


# Lags in a panel.


@pytest.mark.parametrize(
    ("options", "error"), [({"kind": "HAC", "unit": "store"}, "0.1228553"), ({"kind": "DK"}, "0.1440384")]
)
def test_a_panels_errors_are_fixests(options, error, tmp_path):
    shuffled = STORES.sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "rows.parquet", row_group_size=100)
    for data in STORES, shuffled, tmp_path / "rows.parquet":
        found = lf.lm("sales ~ price | store + quarter", data).robust(time="quarter", lags=2, **options).tidy()
        assert found.std_error.item() == digits(error)
        assert found.p_value.item() == pytest.approx(2 * scipy.stats.t.sf(abs(found.statistic.item()), 7))


@pytest.mark.parametrize("lags", [None, 2])
@pytest.mark.parametrize("right", ["i(quarter, treated, ref=4) + price | store + quarter", "factor(quarter) + price"])
def test_under_dk_what_rests_on_one_period_has_no_error(right, lags):
    summary = lf.lm(f"sales ~ {right}", STORES).robust("DK", time="quarter", lags=lags).summary()
    assert summary.coefficients["Std. Error"].dropna().index.tolist() == ["price"]
    assert "rests on one period" in " ".join(summary.notes)


def test_years_with_uneven_gaps_may_be_dates():
    frame = noise(60).assign(year=np.tile([1990, 1992, 1994, 1997, 2000, 2004], 10))
    fit = lf.lm("y ~ x", frame.assign(date=pd.PeriodIndex(frame.year.astype(str), freq="Y")))
    assert_allclose(*(fit.robust("DK", time=time, lags=3).se for time in ("year", "date")))


TIMES = {
    "numbers": lambda t: t,
    "every fifth year": lambda t: 1950 + 5 * t,
    "quarters as fractions": lambda t: 2000 + t / 4,
    "months": lambda t: pd.period_range("2019-11", periods=40, freq="M").to_timestamp(how="end")[t],
    "periods": lambda t: pd.period_range("2019", periods=40, freq="Q")[t],
    "days across a change of clocks": lambda t: pd.date_range("2024-03-25", periods=40, tz="Europe/Paris")[t],
    "months as counts of days": lambda t: pd.date_range("2019-01-01", periods=40, freq="MS")[t].to_julian_date() - 0.5,
    "numbers as categories": pd.Categorical,
    "dates as categories": lambda t: pd.Categorical(pd.date_range("2024-01-01", periods=40, freq="W")[t]),
    "ordered": lambda t: pd.Categorical([f"t{own}" for own in t], [f"t{own}" for own in range(40)], ordered=True),
}


@pytest.mark.parametrize("written", TIMES)
@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_lags_respect_gaps_however_the_time_is_written(kind, written):
    frame = noise(120).assign(unit=lambda d: d.row // 12, t=np.tile([0, 1, 2, 4, 5, 6, 7, 10, 11, 30, 31, 32], 10))
    frame = frame.sample(100, random_state=0).assign(time=lambda d: TIMES[written](d.t.to_numpy()))
    fit = lf.lm("y ~ x", frame)
    t, unit = frame.t.to_numpy(), frame.unit.to_numpy()
    kernel = (1 - np.abs(t[:, None] - t) / 4).clip(0) * ((unit[:, None] == unit) | (kind == "DK"))
    scores = np.linalg.pinv(fit.model_matrix()) * fit.residuals.to_numpy()
    assert_allclose(fit.robust(kind, time="time", unit="unit", lags=3).vcov, scores @ kernel @ scores.T)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "HAC", "lags": 2}, "with absorbed factors, HAC needs time="),
        ({"kind": "HAC", "time": "quarter"}, "repeated values.*unit=.*'DK'.*cluster="),
        ({"kind": "HAC", "unit": "store"}, "need time="),
        ({"kind": "DK"}, "need time="),
        ({"kind": "DK", "time": "quarter", "lags": 8}, "less than the number of periods, 8"),
        ({"kind": "DK", "time": "0 * quarter"}, "only one period"),
        ({"kind": "DK", "time": "sqrt(quarter)"}, "equal steps"),
        ({"kind": "DK", "time": "quarter", "cluster": "store"}, "kind must be one of"),
        ({"kind": "HAC", "time": "quarter", "unit": "region"}, "repeat a period within a unit of region"),
        ({"kind": "HAC", "time": "quarter", "unit": "store + region"}, "one grouping"),
        ({"kind": "HAC", "time": "quarter", "unit": "ifelse(store > 1, store, NA)"}, "the unit is missing in row 0"),
        ({"kind": "DK", "time": "~ store + quarter"}, "time must be one column"),
        ({"kind": "HAC", "time": "store + quarter", "lags": 2}, "time must be one column"),
        ({"unit": "store"}, "only apply"),
    ],
    ids=str,
)
def test_refusals(options, message):
    with pytest.raises(lf.LinfitError, match=message):
        lf.lm("sales ~ price | store + quarter", STORES).robust(**options)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", SERIAL)
def test_a_panel_with_gaps_is_fixests(kind, weights):
    closed = "time - (time > 5)"  # fixest does not see a period that no unit has.
    ours = lf.lm(ON_PANEL, with_gaps(), weights=weights).robust(kind, time=closed, unit="unit", lags=2)
    theirs = grid(recorded("dependent")["answers"]["panel"][f"{kind} {'~w' if weights else 'NULL'}"])
    assert_allclose(ours.summary().coefficients, theirs, rtol=1e-7)
