"""What the plots draw, read back from matplotlib."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._plots.smoother import lowess
from tests.oracle.exchange import decode_frame
from tests.support import example, messy, messy_fit

FIT, D = messy_fit(messy()), example("ten_rows")


def test_six_panels_on_the_users_axes():
    figure, axes = plt.subplots(2, 3)
    assert FIT.plot(range(1, 7), ax=axes) is figure
    figure.canvas.draw()
    drawn = axes[1, 1].collections[0].get_offsets()
    assert_allclose(drawn, np.column_stack([FIT.hatvalues(), FIT.rstandard()]))
    assert {text.get_text() for text in axes[1, 0].texts} == set(FIT.cooks_distance().nlargest(3).index)
    leverage, residual = next(line for line in axes[1, 1].lines if line.get_label().endswith("0.5")).get_data()
    assert_allclose(residual**2 * leverage / (1 - leverage) / FIT.rank, 0.5)


def test_many_rows_are_drawn_as_a_density_with_the_outliers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200_000), "y": rng.normal(size=200_000)})
    data.loc[77, "y"] = 30
    for axis in lf.lm("y ~ x", data).plot(range(1, 7)).axes:
        assert sum(len(part.get_offsets()) for part in axis.collections) <= 5000
        assert "77" in [text.get_text() for text in axis.texts]


def test_coefficient_plot_marks_aliased_columns():
    axis = FIT.plot_coef().axes[0]
    assert "x2 (aliased)" in [tick.get_text() for tick in axis.get_yticklabels()]
    assert_allclose(axis.containers[0][0].get_xdata().astype(float), FIT.coef.iloc[1:])


def test_interaction_plot_has_a_line_for_each_level_and_marks_empty_cells():
    means = FIT.emmeans("g", by="h")
    axis = means.plot().axes[0]
    assert_allclose(np.concatenate([bars[0].get_ydata() for bars in axis.containers]).astype(float), means["emmean"])
    assert [text.get_text() for text in axis.texts] == ["not estimable"]


def test_fitted_line_is_the_prediction():
    fit = lf.lm("y ~ poly(x, 2) + h", D)
    for line, level in zip(fit.plot_fit("x", by="h").axes[0].lines, "uv", strict=True):
        assert_allclose(line.get_ydata(), fit.predict({"x": line.get_xdata(), "h": level}))


def test_dollar_signs_are_not_mathematics():
    fit = lf.lm("y ~ g", D.assign(g=D.g + r" $\oops$").set_axis([r"$\bad$"] * 10))
    for figure in fit.plot(), fit.plot_coef(), fit.emmeans("g").plot():
        figure.canvas.draw()
        assert figure.axes


def test_smoother_follows_a_line_and_ignores_an_outlier():
    x = np.linspace(0, 1, 50)
    y = 2 * x + 0.01 * np.sin(97 * x) + 5 * (np.arange(50) == 25)
    nodes, curve = lowess(x, y)
    assert curve == pytest.approx(2 * nodes, abs=0.01)


def test_a_balanced_design_shows_residuals_by_level():
    data = decode_frame("warpbreaks")
    fit = lf.lm("breaks ~ wool + tension", data)
    axis = fit.plot(5).axes[0]
    cells = 3 * data["wool"].cat.codes + data["tension"].cat.codes
    assert_allclose(axis.collections[0].get_offsets(), np.column_stack([cells, fit.rstandard()]))
    assert [tick.get_text() for tick in axis.get_xticklabels()] == ["A", "B"]
    assert fit.update(data=data[1:]).plot(5).axes[0].get_xlabel() == "Leverage"
    assert "in Order" in lf.lm("breaks ~ 1", data).plot(5).axes[0].get_title()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_legend_of_cooks_contours_leaves_the_corners_free(sign):
    figure = lf.lm("y ~ x", D.assign(x=D.x.replace(10, 25), y=sign * D.y)).plot()
    figure.canvas.draw()
    axis = figure.axes[3]
    assert not axis.get_legend().get_window_extent().count_overlaps([text.get_window_extent() for text in axis.texts])


def event_study(formula):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"unit": np.arange(240) // 12, "period": np.arange(240) % 12 - 2, "x": rng.normal(size=240)})
    data["treated"] = data["unit"] % 2
    data["y"] = data["treated"] * (data["period"] > 3) + rng.normal(size=240)
    return lf.lm(formula, data.sample(frac=1, random_state=0))


def test_an_event_study_is_drawn_in_order_with_its_reference_at_zero():
    fit = event_study("y ~ x + i(period, treated, ref=3) | unit + period")
    axis = fit.plot_coef().axes[0]
    assert [tick.get_text() for tick in axis.get_xticklabels()] == list(map(str, range(-2, 10)))
    expected = [0 if period == 3 else fit.coef[f"period::{period}:treated"] for period in range(-2, 10)]
    assert_allclose(axis.containers[0][0].get_ydata().astype(float), expected)
    bars = np.array(axis.containers[0][2][0].get_segments())[:, :, 1]
    assert_allclose(bars, np.insert(fit.confint().to_numpy()[1:], 5, 0, axis=0))
    assert axis.get_xlabel() == "period"


def test_keep_and_drop_choose_among_terms_and_event_studies():
    fit = event_study("y ~ x + i(period, treated, ref=3) + i(period) | unit")
    assert len(fit.plot_coef().axes[0].get_yticklabels()) == len(fit.coef)
    assert [tick.get_text() for tick in fit.plot_coef(keep="x").axes[0].get_yticklabels()] == ["x"]
    assert fit.plot_coef(keep="i(period)").axes[0].containers[0][0].get_ydata()[0] == 0
    assert fit.plot_coef(drop="i(period)").axes[0].containers[0][0].get_ydata()[5] == 0
