"""Axes to draw on, and points that stay readable and quick however many there are."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from linfit._errors import LinfitError, require
from linfit._linalg.arrays import Array

INK, ACCENT, FAINT = "#1f4e79", "#c0392b", "#8c8c8c"
# With more points than this, a plot shows their density, and as points only those that stand alone.
MOST_POINTS = 5000
_BINS = 160
_CAPTION_WIDTH = 72
NO_INTERVAL = "A point drawn as a cross has no interval: its standard error could not be estimated."
_MOST_IN_A_ROW, _MOST_IN_A_COLUMN = 6, 16


def axes_for(given: Any, count: int = 1, size: tuple[float, float] = (6.0, 4.2)) -> tuple[Any, list[Any]]:
    """The figure and `count` axes: the user's own, or new ones of `size` inches each."""
    if given is None:
        across = count if count < 3 else 2 if count == 4 else 3
        down = -(-count // across)
        figure = require("matplotlib.pyplot", "plot").figure(
            figsize=(size[0] * across, size[1] * down), layout="constrained"
        )
        return _shown_once(figure), [figure.add_subplot(down, across, i + 1) for i in range(count)]
    axes = list(np.ravel(given))
    if len(axes) != count or not all(hasattr(axis, "get_figure") for axis in axes):
        raise LinfitError(f"this plot needs {count} matplotlib Axes, but was given {given!r}")
    return _shown_once(axes[0].get_figure()), axes


def _shown_once(figure: Any) -> Any:
    """A notebook shows a cell's value, and then every figure that is still open. So showing this one closes it."""
    if hasattr(figure, "savefig"):  # A subfigure is not shown by itself.
        figure._repr_mimebundle_ = partial(_close_if_inline, figure)
    return figure


def _close_if_inline(figure: Any, include: Any = None, exclude: Any = None) -> None:
    """IPython calls this hook before it draws the figure. Since it gives nothing, the usual image is made."""
    pyplot = require("matplotlib.pyplot", "plot")
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)


def place_legend(axis: Any, handles: Any, labels: Any, *, title: str | None = None, **options: Any) -> None:
    """A legend that covers nothing. Call it after drawing; `options` are matplotlib's.

    If it fits in one row, the axis is extended to make an empty band for it at the top. Otherwise it stands outside.
    """
    handles, labels = list(handles), list(labels)
    options = {"title": title, "frameon": False, "fontsize": 9, "title_fontsize": 9, **options}
    if len(labels) <= _MOST_IN_A_ROW and axis.get_yscale() == "linear":
        legend = _legend(axis, handles, labels, loc="upper center", ncols=len(labels), columnspacing=1.2, **options)
        box, room = legend.get_window_extent(), axis.get_window_extent()
        # The layout may yet shrink the axes a little, and a point's label reaches above the point.
        share = 1.1 * (room.y1 - box.y0) / room.height + 0.02
        if box.width < 0.95 * room.width and share < 0.35:
            bottom, top = axis.get_ylim()
            axis.set_ylim(bottom, bottom + (top - bottom) / (1 - share))
            return
    columns = -(-len(labels) // _MOST_IN_A_COLUMN)
    _legend(axis, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), ncols=max(columns, 1), **options)


def _legend(axis: Any, handles: list[Any], labels: list[str], **options: Any) -> Any:
    """The labels are set afterwards, since matplotlib leaves out one that starts with an underscore."""
    legend = axis.legend(handles, ["label"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend


def group_colours(count: int) -> list[Any]:
    """A different colour for each: those of the user's style, or from a colour map if that has too few."""
    matplotlib = require("matplotlib", "plot")
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    return list(cycle[:count] if count <= len(cycle) else matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def caption(axis: Any, sentences: Sequence[str]) -> None:
    """Small text above the axes."""
    if sentences:
        axis.set_title(literal(textwrap.fill(" ".join(sentences), _CAPTION_WIDTH)), fontsize=8)


def mark_without_interval(axis: Any, x: Array, y: Array, colour: Any = INK) -> None:
    """A cross for each estimate whose error is unknown. A dot with no bar would look exact."""
    if len(x):
        axis.plot(x, y, "x", color=colour, markersize=7, markeredgewidth=1.5)


def literal(text: object) -> str:
    """The user's text, which matplotlib would read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def title_figure(figure: Any, formula: str) -> None:
    most = int(10 * figure.get_figwidth())
    figure.suptitle(literal(formula if len(formula) <= most else formula[: most - 3] + "..."), fontsize=10)


def level_ticks(axis: Any, positions: Array, levels: Sequence[str]) -> None:
    """Levels along the horizontal axis: upright if they would collide, and only some if they are many."""
    room = axis.get_window_extent().width / axis.get_figure().dpi  # In inches.
    step = -(-len(levels) // max(int(5 * room), 1))
    shown = [name if len(name) <= 24 else name[:21] + "..." for name in levels[::step]]
    crowded = len(shown) * (max(map(len, shown)) + 1) > 12 * room
    axis.set_xticks(positions[::step], list(map(literal, shown)), rotation=90 * crowded)


def point_style(count: int) -> dict[str, float]:
    """Many points are smaller and fainter."""
    return {"s": 18, "alpha": 0.7} if count < 300 else {"s": 7, "alpha": 0.35}


def points(axis: Any, x: Array, y: Array) -> None:
    known = np.isfinite(x) & np.isfinite(y)
    x, y = (x, y) if known.all() else (x[known], y[known])
    if len(x) <= MOST_POINTS:
        axis.scatter(x, y, color=INK, linewidths=0, **point_style(len(x)))
        return
    ranges = [
        (values.min(), values.max()) if np.ptp(values) else (values[0] - 0.5, values[0] + 0.5) for values in (x, y)
    ]
    across, down = (
        np.minimum(((v - low) * (_BINS / (high - low))).astype(np.intp), _BINS - 1)
        for v, (low, high) in zip((x, y), ranges, strict=True)
    )
    cells = down * _BINS + across
    counts = np.bincount(cells, minlength=_BINS**2)
    shades = np.log(np.where(counts > 1, counts, np.nan)).reshape(_BINS, _BINS)
    top = np.log(counts.max() + 1)
    image = axis.imshow(
        shades,
        extent=np.ravel(ranges),
        origin="lower",
        aspect="auto",
        cmap="Blues",
        vmin=-0.4 * top,
        vmax=top,
        interpolation="nearest",
    )
    image.sticky_edges.x.clear()
    image.sticky_edges.y.clear()
    alone = counts[cells] == 1
    axis.scatter(x[alone], y[alone], s=3, color=INK, alpha=0.5, linewidths=0)
    axis.autoscale()


def extreme_rows(sizes: Array, count: int) -> Array:
    sizes = np.where(np.isfinite(sizes), np.abs(sizes), -1)
    rows = np.argpartition(-sizes, min(count, len(sizes) - 1))[:count]
    return np.asarray(rows[sizes[rows] >= 0])


def label_extremes(axis: Any, x: Array, y: Array, index: Any, count: int, *sizes: Array) -> None:
    """Label the `count` rows that are largest by each of `sizes`."""
    rows = np.unique(np.concatenate([extreme_rows(size, count) for size in sizes]))
    label_points(axis, x[rows], y[rows], index[rows].tolist())


def label_points(axis: Any, x: Array, y: Array, labels: list[Any]) -> None:
    """Labels lean inwards, and step aside where they would cover each other."""
    (left, right), (bottom, top) = axis.get_xlim(), axis.get_ylim()
    height = axis.get_window_extent().height * 72 / axis.get_figure().dpi  # In points.
    line = 10 / height
    placed: list[tuple[float, float]] = []
    for at_x, at_y, text in sorted(zip(x, y, labels, strict=True), key=lambda point: -point[1]):
        across, up = (at_x - left) / (right - left), (at_y - bottom) / (top - bottom)
        shown = up
        for other_across, other_up in placed:
            if abs(across - other_across) < 0.25 and shown > other_up - line:
                shown = other_up - line
        placed.append((across, shown))
        side = -1 if across > 0.5 else 1
        axis.annotate(
            literal(text),
            (at_x, at_y),
            (4 * side, (shown - up) * height),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
        )
