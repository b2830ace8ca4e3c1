"""Plots of marginal means, and of their comparisons."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linfit._data.values import label
from linfit._errors import require
from linfit._linalg.arrays import Array
from linfit._plots.canvas import (
    FAINT,
    INK,
    NO_INTERVAL,
    axes_for,
    caption,
    group_colours,
    literal,
    mark_without_interval,
    place_legend,
)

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


def _without_interval(estimates: Array, limits: Array) -> Array:
    return np.asarray(np.isnan(limits).any(axis=0) & ~np.isnan(estimates))


def plot_means(table: pd.DataFrame, column: str, quantity: str, level: float, by: int, ax: Any) -> Any:
    """The first factor runs along the axis, with a line for each combination of the others.

    Letters compare only the means of one level of `by`. With them, each such family has its own stretch of the axis.
    """
    keys, names = _keys(table), list(map(str, table.index.names))
    lettered = "group" in table.columns and len(table) <= _MOST_TICKS
    split = max(len(names) - by, 1) if lettered else len(names)
    ticks = {tick: i for i, tick in enumerate(dict.fromkeys((key[split:], key[0]) for key in keys))}
    lines = {line: i for i, line in enumerate(dict.fromkeys(key[1:split] for key in keys))}
    stretches: dict[tuple[str, ...], list[int]] = {}  # The rows of one line in one family.
    for row, key in enumerate(keys):
        stretches.setdefault(key[1:], []).append(row)
    gap = min(0.2 if lettered else 0.08, 0.5 / len(lines))
    x = np.array([ticks[key[split:], key[0]] + (lines[key[1:split]] - (len(lines) - 1) / 2) * gap for key in keys])

    figure, (axis,) = axes_for(ax)
    means = table[column].to_numpy(float)
    limits, unbounded = _limits(table, means)
    colours, drawn = group_colours(len(lines)) if len(lines) > 1 else [INK], {}
    for rows in stretches.values():
        line = lines[keys[rows[0]][1:split]]
        own = _Points(x[rows], means[rows], limits[:, rows], unbounded[:, rows])
        drawn[line] = _draw_means(axis, own, colours[line], joined=len(lines) > 1)
        if lettered:
            _draw_letters(axis, own, table["group"].iloc[rows].tolist(), colours[line])
    if lettered:
        axis.margins(y=0.1)
    texts = [name for _, name in ticks]
    step, crowded = -(-len(ticks) // 40), sum(map(len, texts)) + 2 * len(ticks) > 60
    axis.set_xticks(range(0, len(ticks), step), list(map(literal, texts))[::step], rotation=90 * crowded)
    axis.set(xlabel=literal(names[0]), xlim=(-0.5, len(ticks) - 0.5))
    space = " " if len(quantity) < 24 else "\n"
    axis.set_ylabel(literal(f"{quantity},{space}with {100 * level:g}% interval"))
    sentences = [NO_INTERVAL] if _without_interval(means, limits).any() else []
    if split < len(names):
        _divide_families(axis, [family for family, _ in ticks], names[split:])
        sentences.append(f"Letters compare means only within one level of {' and '.join(names[split:])}.")
    caption(axis, sentences)
    if len(lines) > 1:
        labels = [literal(", ".join(line)) for line in lines]
        handles, title = [drawn[line] for line in lines.values()], literal(", ".join(names[1:split]))
        # The frame hides a rule between families.
        place_legend(axis, handles, labels, title=title, frameon=split < len(names), framealpha=1)
    return figure


class _Points(NamedTuple):
    x: Array
    means: Array
    limits: Array  # Two rows, as `_limits` gives them.
    unbounded: Array


def _draw_means(axis: Any, points: _Points, colour: Any, joined: bool) -> Any:
    """Returns what a legend shows."""
    x, means, limits, unbounded = points
    bare = _without_interval(means, limits)
    style = {"fmt": "o-" if joined else "o", "color": colour, "markevery": (~bare).tolist()}
    bars = axis.errorbar(x, means, np.abs(limits - means), capsize=3, **style)
    mark_without_interval(axis, x[bare], means[bare], colour)
    for ends, open_ended, marker in zip(limits, unbounded, "v^", strict=True):
        axis.scatter(x[open_ended], ends[open_ended], marker=marker, color=colour)
    for position in x[np.isnan(means)]:
        style = {"rotation": "vertical", "ha": "center", "color": colour}
        axis.text(position, 0.03, "not estimable", transform=axis.get_xaxis_transform(), fontsize=8, **style)
    return bars


def _draw_letters(axis: Any, points: _Points, groups: list[str], colour: Any) -> None:
    tops = np.fmax(points.limits[1], points.means)
    for position, top, group in zip(points.x, tops, groups, strict=True):
        if group:
            axis.annotate(group, (position, top), (0, 5), textcoords="offset points", ha="center", color=colour)


def _divide_families(axis: Any, families: list[tuple[str, ...]], names: list[str]) -> None:
    """A rule between families, and each one's levels above it. `families` has that of each tick."""
    starts = [i for i, family in enumerate(families) if not i or family != families[i - 1]]
    for start in starts[1:]:
        axis.axvline(start - 0.5, color="black", linewidth=0.8)
    middles = [(start + stop - 1) / 2 for start, stop in pairwise([*starts, len(families)])]
    titles = ["\n".join(map("{} = {}".format, names, families[start], strict=True)) for start in starts]
    crowded = len(titles) * max(len(line) for title in titles for line in title.split("\n")) > 60
    above = axis.secondary_xaxis("top")
    above.set_xticks(middles, list(map(literal, titles)), fontsize=9, rotation=90 * crowded)
    above.tick_params(length=0)


def plot_comparisons(table: pd.DataFrame, by: int, interval: str, ax: Any) -> Any:
    """A row for each contrast, with a gap between families. Ratios are on a log scale."""
    column = next(name for name in _NAMES if name in table.columns)
    keys, split = _keys(table), table.index.nlevels - by
    names = [", ".join(key[:split]) for key in keys]
    if by:
        groups = [", ".join(map("{} = {}".format, table.index.names[split:], key[split:], strict=True)) for key in keys]
        names = list(map("{}:  {}".format, groups, names, strict=True))
    gaps = np.cumsum([i > 0 and keys[i][split:] != keys[i - 1][split:] for i in range(len(keys))])
    rows, step = np.arange(len(keys)) + 0.6 * gaps, -(-len(keys) // _MOST_TICKS)
    figure, (axis,) = axes_for(ax, size=(6, 1.2 + 0.28 * min(rows[-1] + 1, _MOST_TICKS)))
    estimates, ratios = table[column].to_numpy(float), column != "estimate"
    limits, unbounded = _limits(table, np.append(estimates, float(ratios)), 0 if ratios else -np.inf)
    axis.axvline(float(ratios), color=FAINT, linestyle=":", linewidth=1)
    sizes = {"markersize": 5 / step**0.5, "linewidth": 1.5 / step**0.5}
    bare = _without_interval(estimates, limits)
    axis.errorbar(np.where(bare, np.nan, estimates), rows, xerr=np.abs(limits - estimates), fmt="o", color=INK, **sizes)
    mark_without_interval(axis, estimates[bare], rows[bare])
    caption(axis, [NO_INTERVAL] if bare.any() else [])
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
