"""Groups, families and unknown errors are plain from the figure."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import example

STORES = example("stores")


def drawn(plot, *arguments, **options):
    return plot(*arguments, ax=Figure().add_subplot(), **options).axes[0]


def legend(axis):
    return [text.get_text() for text in axis.get_legend().get_texts()]


@pytest.mark.parametrize("count", [3, 14])
def test_many_rows_keep_the_colours_of_their_lines(count):
    rng = np.random.default_rng(0)
    group = np.append(np.zeros(10, int), rng.integers(1, count, 9000))
    rows = {"g": group, "x": rng.normal(size=len(group)), "y": 10 * group + rng.normal(size=len(group))}
    axis = drawn(lf.lm("y ~ x + factor(g)", rows).plot_fit, "x", by="g")
    colours, clouds = [to_rgb(line.get_color()) for line in axis.lines], axis.collections[1::2]
    assert [to_rgb(cloud.get_facecolor()[0]) for cloud in clouds] == colours and len(set(colours)) == count
    assert [set((cloud.get_offsets()[:, 1] / 10).round().tolist()) for cloud in clouds] == [{g} for g in range(count)]
    sizes = [len(cloud.get_offsets()) for cloud in clouds]
    assert sizes[0] == 10 and sum(sizes) <= 5000
    assert "of the 9,010 rows" in axis.get_title()


@pytest.mark.parametrize(
    ("right", "by", "same"),
    [
        ("price * treated", "treated", "price * factor(treated)"),
        ("price * treated + quarter + region", "treated", "price * factor(treated) + quarter + region"),
        ("region + i(region, price) + treated", "region", "region / price + treated"),
        ("i(quarter, price) + treated", "quarter", "factor(quarter):price + treated"),
        ("i(quarter, price) + treated", None, "factor(quarter):price + treated"),
    ],
)
def test_a_column_of_two_values_or_inside_i_is_drawn_as_its_factor(right, by, same):
    ours, theirs = (drawn(lf.lm(f"sales ~ {own}", STORES[5:]).plot_fit, "price", by=by) for own in (right, same))
    assert legend(ours) == legend(theirs)
    assert_allclose([line.get_xydata() for line in ours.lines], [line.get_xydata() for line in theirs.lines])
    for own, other in zip(ours.collections, theirs.collections, strict=True):
        assert_allclose(own.get_offsets(), other.get_offsets())


def test_a_column_of_many_values_is_no_group():
    with pytest.raises(lf.LinfitError, match=r"factor\(quarter\)"):
        lf.lm("sales ~ price + quarter", STORES).plot_fit("price", by="quarter")


def test_a_level_that_starts_with_an_underscore_is_in_the_legend():
    fit = lf.lm("sales ~ price + g + region", STORES.assign(g=np.where(STORES["treated"], "b", "_a")))
    assert legend(drawn(fit.plot_fit, "price", by="g")) == ["_a", "b"]
    assert legend(drawn(fit.emmeans("region", by="g").plot)) == ["_a", "b"]


def test_the_letters_of_each_family_stand_apart():
    table = lf.lm("sales ~ region * treated", STORES).emmeans("region", by="treated").cld()
    axis, count = drawn(table.plot), len(table) // 2
    assert [(text.xy[0], text.get_text()) for text in axis.texts] == list(enumerate(table["group"]))
    assert [tick.get_text() for tick in axis.child_axes[0].get_xticklabels()] == ["treated = 0", "treated = 1"]
    assert any(list(line.get_xdata()) == [count - 0.5] * 2 for line in axis.lines)
    assert "only within one level of treated" in axis.get_title()


@pytest.mark.parametrize(
    ("right", "plot", "count"),
    [
        ("g", lambda fit: fit.plot_coef, 1),
        ("i(g)", lambda fit: fit.plot_coef, 1),
        ("g", lambda fit: fit.emmeans("g").plot, 1),
        ("g", lambda fit: fit.emmeans("g").pairs().plot, 2),
    ],
)
def test_an_estimate_with_no_error_is_a_cross(right, plot, count):
    fit = lf.lm(f"y ~ {right}", pd.DataFrame({"g": list("aaabbbc"), "y": [1, 2, 4, 3, 6, 5, 9]}))
    for own, crosses in (fit.robust("HC3"), count), (fit, 0):
        axis = drawn(plot(own))
        assert sum(len(line.get_xdata()) for line in axis.lines if line.get_marker() == "x") == crosses
        assert ("has no interval" in axis.get_title()) == bool(crosses)
