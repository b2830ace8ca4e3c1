"""What the plots draw, read back from matplotlib."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._plots.smoother import lowess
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
