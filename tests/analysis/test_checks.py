"""Box–Cox, PRESS, Levene's test, RESET, and the plots of one term: against R, and against refits."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import linfit as lf
from tests.oracle.exchange import assert_close, decode_frame, fit_of, grid, recorded
from tests.support import MESSY, Dense, example, messy, messy_fit

RECORD = recorded("checks")
D = example("ten_rows")


def cases(question):
    """Each fit that R was asked this of, with R's answer."""
    found = []
    for name, request in RECORD["requests"].items():
        if question in request["ask"]:
            data = request["data"]
            own = RECORD["answers"]["datasets"].get(data) if isinstance(data, str) else None
            found.append(
                pytest.param({**request, "data": own or data}, grid(RECORD["answers"][name][question]), id=name)
            )
    return pytest.mark.parametrize(("asked", "answer"), found)


def drawn(figure):
    return [np.asarray(axis.collections[0].get_offsets()) for axis in figure.axes]


@cases("power")
def test_box_cox_maximizes_the_likelihood_of_rs_lm(asked, answer):
    found = fit_of(asked).boxcox()
    estimate, low, high, height = answer["value"]
    assert found.estimate == pytest.approx(estimate, abs=1e-6)  # A maximum is found to the root of the rounding error.
    assert_allclose(found.interval, [low, high], atol=1e-9)
    assert found.plot().axes[0].lines[0].get_ydata().max() == pytest.approx(height, rel=1e-11)


@cases("mass")
def test_box_cox_profile_is_that_of_mass_up_to_a_constant(asked, answer):
    ours = fit_of(asked).boxcox()._profile(np.array([-0.5, 0, 0.25, 0.5, 1]))
    assert_close(np.diff(ours), np.diff(answer["value"]), tolerance=1e-8)


@cases("car")
def test_box_cox_estimate_is_cars(asked, answer):
    assert fit_of(asked).boxcox().estimate == pytest.approx(answer["value"].item(), abs=1e-4)  # car stops early.


def test_box_cox_of_trees():
    found = lf.lm("Volume ~ log(Height) + log(Girth)", decode_frame("trees")).boxcox()
    assert found.estimate == pytest.approx(-0.06731, abs=1e-5)
    assert "Power 0, the logarithm: p = 0.4" in repr(found)


@pytest.mark.parametrize("power", [12, 0.1, -1])
def test_box_cox_follows_a_power_of_the_response_far_beyond_two(power):
    trees, right = decode_frame("trees"), "~ Height + Girth"
    plain, raised = (
        lf.lm(f"Volume {right}", trees).boxcox(),
        lf.lm(f"I(1e6 * Volume^(1/{power})) {right}", trees).boxcox(),
    )
    assert raised.estimate == pytest.approx(power * plain.estimate, rel=1e-5)
    assert_allclose(raised.interval, sorted(power * np.array(plain.interval)), rtol=1e-8)


def test_box_cox_says_when_the_data_cannot_bound_the_power():
    found = lf.lm("I(y + 1e6) ~ x", D).boxcox()
    assert found.interval == (-np.inf, np.inf)
    assert "Only powers from -100 to 100" in repr(found) and "still rising" in repr(found)
    assert found.plot().axes[0].get_xlim() == (-100, 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lf.lm("I(y - 3) ~ x", D).boxcox(), "needs a positive response.* in row"),
        (lambda: lf.lm("I(0 * y + 1) ~ x", D).boxcox(), "the response is constant"),
        (lambda: lf.lm("I(1 + (g == 'a')) ~ g", D).boxcox(), "perfect for every power"),
        (lambda: lf.lm("y ~ x", D[:2]).boxcox(), "no residual degrees"),
        (lambda: lf.lm("y ~ x", D).robust().boxcox(), "not valid on a robust fit"),
        (lambda: lf.lm("y ~ x", D).boxcox(level=95), "level must be"),
        (lambda: lf.lm("y ~ 1", D).plot_added(), "no column to plot"),
        (lambda: lf.lm("y ~ x + I(2 * x)", D).plot_added("I(2*x)"), "is aliased"),
        (lambda: lf.lm("y ~ x", D).plot_added("z"), "terms names 'z'"),
        (lambda: lf.lm("y ~ x * h + z", D).plot_partial(["z", "x"]), "no part in an interaction"),
        (lambda: lf.lm("y ~ factor(id) * h", messy(n=400)).plot_added(["factor(id)", "factor(id):h"]), "Name fewer"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(lf.LinfitError, match=message):
        call()


@cases("press")
def test_press(asked, answer):
    assert_close(fit_of(asked).press, answer)


def test_press_is_that_of_refits_and_nan_if_a_row_cannot_be_predicted():
    errors = [D.y[i] - lf.lm("y ~ x", D.drop(i), weights="x").predict(D.loc[[i]]).item() for i in D.index]
    assert lf.lm("y ~ x", D, weights="x").press == pytest.approx(D.x @ np.square(errors))
    assert np.isnan(lf.lm("y ~ x + I(x == 1)", D).press)


@cases("reset")
def test_reset(asked, answer):
    assert_close(fit_of(asked).diagnostics().loc["RESET"], answer, tolerance=1e-8)


@cases("levene")
def test_levene(asked, answer):
    assert_close(fit_of(asked).diagnostics().loc["Levene"], answer)


@pytest.mark.parametrize("formula", [MESSY, "y ~ 0 + x + z", "y ~ 0 + x + g", "y ~ g + h"])
def test_reset_is_the_test_of_a_bigger_weighted_fit(formula):
    frame = messy()
    fit = messy_fit(frame, formula)
    frame["f"] = (fit.fitted - frame["o"] * ("offset" in formula)).fillna(0)
    nested = lf.anova(fit, messy_fit(frame.loc[fit.fitted.index], formula + " + I(f^2) + I(f^3)"))
    assert_allclose(fit.diagnostics().loc["RESET"], nested.loc[2, ["F", "Df", "Pr(>F)"]], rtol=1e-7)


def test_levene_takes_weighted_residuals():
    frame = messy()
    fit = messy_fit(frame, "y ~ g * h + offset(o)")
    dense = Dense(fit, frame)
    cells = [cell for _, cell in dense.rows.assign(e=dense.residuals).groupby(["g", "h"])["e"]]
    assert_allclose(fit.diagnostics().loc["Levene", ["statistic", "p.value"]], scipy.stats.levene(*cells))


@pytest.mark.parametrize(
    ("formula", "extra"),
    [
        ("y ~ 1", []),
        ("y ~ g", ["Levene"]),
        ("y ~ factor((x - 1) %/% 2)", []),
        ("y ~ x + g", ["RESET"]),
        ("y ~ I(1 * (x > 4))", []),
    ],
)
def test_tests_appear_only_where_they_apply(formula, extra):
    assert lf.lm(formula, D).diagnostics().index[4:].tolist() == extra


def test_reset_does_not_depend_on_the_origin():
    moved = lf.lm("I(y + 1e7) ~ I(x + 1e7) + g", D).diagnostics()
    assert_allclose(moved, lf.lm("y ~ x + g", D).diagnostics(), rtol=1e-7)


@cases("added")
def test_added_variables_are_cars(asked, answer):
    assert_close(np.hstack(drawn(fit_of(asked).plot_added())), answer, floor=1)


@cases("partial")
def test_partial_residuals_are_rs(asked, answer):
    assert_close(np.column_stack([xy[:, 1] for xy in drawn(fit_of(asked).plot_partial())]), answer, floor=1)


def test_plots_of_one_term_on_a_messy_fit():
    frame = messy()
    fit = messy_fit(frame)
    used = frame.loc[fit.hatvalues().index]
    on_others = [messy_fit(used, f"{left} ~ x + g * h").residuals for left in ("z", "I(y - o)")]
    assert_allclose(drawn(fit.plot_added("z"))[0], np.column_stack(on_others), atol=1e-11)
    partial = fit.residuals[used.index] + fit.coef["z"] * (used.z - used.z.mean())
    figure = fit.plot_partial()
    assert [axis.get_xlabel() for axis in figure.axes] == ["x †", "z"]
    assert_allclose(drawn(figure)[1], np.column_stack([used.z, partial]), atol=1e-11)


def panel(levels, n):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "o": rng.normal(size=n) / 9})
    frame["unit"], frame["t"] = rng.integers(levels, size=n), rng.integers(5, size=n)
    frame["w"] = rng.uniform(0.5, 2, n) * (np.arange(n) % 19 != 3)
    frame["y"] = np.exp(frame.x / 3 + np.sin(frame.unit) / 4 + rng.normal(size=n) / 4)
    frame.loc[5, "z"], frame.loc[3, "y"] = np.nan, -1  # The second has weight zero.
    return frame


def checks(fit):
    power = fit.boxcox()
    plots = drawn(fit.plot_added(["x", "z"])) + drawn(fit.plot_partial(["x", "z"]))
    return np.concatenate([fit.diagnostics().to_numpy().ravel(), power.interval, [fit.press], *map(np.ravel, plots)])


@pytest.mark.parametrize(("levels", "n"), [(8, 70), (90, 1500)])
@pytest.mark.parametrize("options", [{"weights": "w"}, {"subset": "w > 0"}])
@pytest.mark.parametrize("stored", [False, True])
def test_absorbed_and_stored_fits_have_the_checks_of_the_dummy_model(tmp_path, levels, n, options, stored):
    frame = data = panel(levels, n)
    if stored:
        for i, rows in enumerate([slice(1), slice(1, 40), slice(40, 42), slice(42, None)]):
            frame[rows].to_parquet((data := tmp_path) / f"{i}.parquet")
    dummies = "y ~ factor(unit) + factor(t) + x + z + I(2 * z) + offset(o)"
    expected = checks(lf.lm(dummies, frame, **options))
    for formula in dummies, "y ~ x + z + I(2 * z) + offset(o) | unit + t":
        assert_allclose(checks(lf.lm(formula, data, **options)), expected, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ x + factor(unit)", "y ~ 0 + x:factor(unit)", "y ~ x"])
def test_durbin_watson_has_the_moments_of_the_textbook_beside_many_levels(formula):
    frame = panel(70, 400)
    fit = lf.lm(formula, frame, weights="w")
    dense, df = Dense(fit, frame), fit.df_residual
    steps = np.diff(np.eye(fit.nobs), axis=0)
    form = (np.eye(fit.nobs) - dense.hat) @ steps.T @ steps
    variance = 2 * ((form @ form).trace() - form.trace() ** 2 / df) / (df * (df + 2))
    statistic, p_value = fit.diagnostics().loc["Durbin-Watson", ["statistic", "p.value"]]
    assert p_value == pytest.approx(scipy.stats.norm.cdf(statistic, form.trace() / df, variance**0.5), rel=1e-9)


def test_a_row_far_out_has_the_largest_distance_and_stays_in_every_check():
    far = example("twelve_rows").astype({"x": float})
    far.loc[2, "x"] = 9999999
    fit, without = lf.lm("y ~ x", far), lf.lm("y ~ x", far.drop(2))
    moved = fit.fitted - without.predict(far)
    assert fit.cooks_distance().idxmax() == 2
    assert fit.cooks_distance()[2] == pytest.approx(moved @ moved / (2 * fit.sigma**2), rel=1e-6)
    tests = fit.diagnostics().loc["Bonferroni outlier"]
    assert np.isfinite(fit.rstudent()).all()
    assert tests["p.value"] == pytest.approx(min(1, 12 * 2 * scipy.stats.t.sf(fit.rstudent().abs().max(), 9)))
    axes = fit.plot(range(1, 7)).axes
    assert [len(axes[panel].collections[0].get_offsets()) for panel in (0, 1, 2, 4, 5)] == [12] * 5
    for axis in axes[3:]:
        (label,) = [text for text in axis.texts if text.get_text() == "2" and text.get_fontsize() == 8]
        assert np.all(np.abs(axis.transLimits.transform(label.xy) - 0.5) <= 0.5)


def test_variance_inflation_counts_absorbed_factors():
    frame = panel(8, 200)
    absorbed = lf.lm("y ~ I(x + unit) + factor(t) | unit", frame, weights="w").vif()
    assert_allclose(absorbed, lf.lm("y ~ I(x + unit) + factor(t) + factor(unit)", frame, weights="w").vif()[:2])


@pytest.mark.parametrize(
    "formula", ["y ~ x + sin(unit) + factor(unit %/% 30) + factor(unit)", "y ~ factor(unit) + x + I(x + unit)"]
)
@pytest.mark.parametrize("options", [{"weights": "w * (unit != 7)"}, {"subset": "w > 0"}])
def test_columns_that_a_large_factor_makes_redundant_change_no_check(formula, options):
    fits = [lf.lm(text, panel(90, 1500), **options) for text in (formula, "y ~ x + factor(unit)")]
    assert_allclose(*(fit.diagnostics() for fit in fits), rtol=1e-8)
    assert_allclose(*(fit.boxcox().interval for fit in fits), rtol=1e-8)
