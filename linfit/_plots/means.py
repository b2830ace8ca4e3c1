"""Plots of marginal means, and of their comparisons."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import label
from linfit._errors import require
from linfit._linalg.arrays import Array
from linfit._plots.canvas import FAINT, INK, axes_for, literal, place_legend

_MOST_TICKS = 60
_NAMES = {"estimate": "Estimate", "ratio": "Ratio", "odds.ratio": "Odds ratio"}


def _keys(table: pd.DataFrame) -> list[tuple[str, ...]]:
    return [tuple(map(label, key if isinstance(key, tuple) else (key,))) for key in table.index.tolist()]


def _limits(table: pd.DataFrame, estimates: Array, floor: float = -np.inf) -> tuple[Array, Array]:
    """The two rows of limits, with those that are unbounded moved just beyond all others; and which those are."""
    limits = table[["lower.CL", "upper.CL"]].to_numpy(float).T
    unbounded = np.isinf(limits) | (limits <= floor)
    shown = np.concatenate([limits[~unbounded], estimates])
    shown = shown[np.isfinite(shown)]
    if not len(shown):
        return limits, unbounded
    low, high = shown.min(), shown.max()
    ends = (low - 0.15 * (high - low), high + 0.15 * (high - low))
    if floor == 0:
        ends = (low * (low / high) ** 0.15, high * (high / low) ** 0.15)
    return np.where(unbounded, np.array(ends)[:, None], limits), unbounded


def plot_means(table: pd.DataFrame, column: str, quantity: str, level: float, ax: Any) -> Any:
    """The first factor runs along the axis, with a line for each combination of the others."""
    keys = _keys(table)
    ticks = {name: i for i, name in enumerate(dict.fromkeys(key[0] for key in keys))}
    lines: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(keys):
        lines.setdefault(key[1:], []).append(row)
    figure, (axis,) = axes_for(ax)
    means = table[column].to_numpy(float)
    limits, unbounded = _limits(table, means)
    lettered = "group" in table.columns and len(table) <= _MOST_TICKS
    drawn, gap = [], min(0.2 if lettered else 0.08, 0.5 / len(lines))
    for i, rows in enumerate(lines.values()):
        x = np.array([ticks[keys[row][0]] for row in rows]) + (i - (len(lines) - 1) / 2) * gap
        style = {"fmt": "o-"} if len(lines) > 1 else {"fmt": "o", "color": INK}
        bars = axis.errorbar(x, means[rows], np.abs(limits[:, rows] - means[rows]), capsize=3, **style)
        drawn.append(bars)
        color = bars[0].get_color()
        for ends, open_ended, marker in zip(limits[:, rows], unbounded[:, rows], "v^", strict=True):
            axis.scatter(x[open_ended], ends[open_ended], marker=marker, color=color)
        for position in x[np.isnan(means[rows])]:
            style = {"rotation": "vertical", "ha": "center", "color": color}
            axis.text(position, 0.03, "not estimable", transform=axis.get_xaxis_transform(), fontsize=8, **style)
        for position, row in zip(x, rows if lettered else (), strict=False):
            if group := table["group"].iloc[row]:
                axis.annotate(
                    group, (position, limits[1, row]), (0, 3), textcoords="offset points", ha="center", color=color
                )
    if lettered:
        axis.margins(y=0.1)
    step, crowded = -(-len(ticks) // 40), sum(map(len, ticks)) + 2 * len(ticks) > 60
    axis.set_xticks(range(0, len(ticks), step), list(map(literal, ticks))[::step], rotation=90 * crowded)
    axis.set(xlabel=literal(table.index.names[0]), xlim=(-0.5, len(ticks) - 0.5))
    space = " " if len(quantity) < 24 else "\n"
    axis.set_ylabel(literal(f"{quantity},{space}with {100 * level:g}% interval"))
    if len(lines) > 1:
        title = literal(", ".join(map(str, table.index.names[1:])))
        place_legend(axis, drawn, [literal(", ".join(key)) for key in lines], title=title)
    return figure


def plot_comparisons(table: pd.DataFrame, by: int, interval: str, ax: Any) -> Any:
    """A row for each contrast, with a gap between families. Ratios are on a log scale."""
    column = next(name for name in _NAMES if name in table.columns)
    keys, split = _keys(table), table.index.nlevels - by
    names = [", ".join(key[:split]) for key in keys]
    if by:
        groups = [", ".join(map("{} = {}".format, table.index.names[split:], key[split:])) for key in keys]
        names = list(map("{}:  {}".format, groups, names))
    gaps = np.cumsum([i > 0 and keys[i][split:] != keys[i - 1][split:] for i in range(len(keys))])
    rows, step = np.arange(len(keys)) + 0.6 * gaps, -(-len(keys) // _MOST_TICKS)
    figure, (axis,) = axes_for(ax, size=(6, 1.2 + 0.28 * min(rows[-1] + 1, _MOST_TICKS)))
    estimates, ratios = table[column].to_numpy(float), column != "estimate"
    limits, unbounded = _limits(table, np.append(estimates, float(ratios)), 0 if ratios else -np.inf)
    axis.axvline(float(ratios), color=FAINT, linestyle=":", linewidth=1)
    sizes = {"markersize": 5 / step**0.5, "linewidth": 1.5 / step**0.5}
    axis.errorbar(estimates, rows, xerr=np.abs(limits - estimates), fmt="o", color=INK, **sizes)
    for ends, open_ended, marker in zip(limits, unbounded, "<>", strict=True):
        axis.scatter(ends[open_ended], rows[open_ended], marker=marker, color=INK, s=24 / step)
    for row in rows[::step][np.isnan(estimates[::step])]:
        axis.text(
            0.02, row, "not estimable", transform=axis.get_yaxis_transform(), va="center", fontsize=8, color=FAINT
        )
    if ratios:
        axis.set_xscale("log")
        _plain_log_ticks(axis)
    axis.set_yticks(rows[::step], list(map(literal, names[::step])))
    axis.set(xlabel=f"{_NAMES[column]}, with {interval}", ylim=(rows[-1] + 0.6, -0.6))
    return figure


def _plain_log_ticks(axis: Any) -> None:
    """Round numbers, written out. Matplotlib's own are powers of ten, and ratios seldom span one."""
    low, high = axis.get_xlim()
    ticker = require("matplotlib.ticker", "plot")
    wide = ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
    axis.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]) if high < 8 * low else wide)
    axis.xaxis.set_major_formatter("{x:g}")
    axis.xaxis.set_minor_locator(ticker.NullLocator())
