"""Figures in notebooks and scripts, and their legends."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

import linfit as lf
from linfit._plots.canvas import axes_for, label_points, place_legend
from tests.support import example

FIT = lf.lm("y ~ x", example("ten_rows"))


@pytest.mark.parametrize(("backend", "stays"), [("module://matplotlib_inline.backend_inline", False), ("qtagg", True)])
def test_a_figure_stays_open_for_show_unless_a_notebook_has_shown_it(monkeypatch, backend, stays):
    figure = FIT.plot_coef()
    number = figure.number
    assert type(figure) is plt.Figure and plt.fignum_exists(number)
    monkeypatch.setattr(plt, "get_backend", lambda: backend)
    assert figure._repr_mimebundle_(include=None, exclude=None) is None
    assert plt.fignum_exists(number) == stays


def test_a_figure_can_be_pickled():
    assert len(pickle.loads(pickle.dumps(FIT.plot())).axes) == 4


@pytest.mark.parametrize("entries", [1, 3, 6, 20])
@pytest.mark.parametrize("own_axes", [False, True])
def test_a_legend_covers_no_point_and_no_label(entries, own_axes):
    figure, (axis,) = axes_for(plt.subplots()[1] if own_axes else None)
    x, y = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 1, 3), np.linspace(0, 1, 9)))
    lines = [axis.plot(x, y, "o")[0] for _ in range(entries)]
    label_points(axis, x, y, list(range(len(x))))
    place_legend(axis, lines, [f"level {i}" for i in range(entries)], title="g")
    figure.canvas.draw()
    box = axis.get_legend().get_window_extent()
    assert not box.count_contains(axis.transData.transform(np.column_stack([x, y])))
    assert not box.count_overlaps([text.get_window_extent() for text in axis.texts])
