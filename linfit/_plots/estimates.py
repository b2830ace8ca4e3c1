"""The plot of coefficients with their intervals."""

from itertools import pairwise
from typing import Any

import numpy as np

from linfit._analysis.report.coefficient_rows import NOT_ESTIMABLE, Names, chosen_rows, coefficient_rows
from linfit._data.values import Expansion
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values, df_values, se_values
from linfit._inference.estimates import margins
from linfit._linalg.arrays import Array, quiet
from linfit._plots.canvas import FAINT, INK, NO_INTERVAL, axes_for, caption, level_ticks, literal, mark_without_interval

_MOST_TICKS = 60


@quiet
def plot_coef(
    fit: Fit, *, keep: Names = None, drop: Names = None, level: float = 0.95, intercept: bool = False, ax: Any = None
) -> Any:
    """Draw the coefficients with their confidence intervals, and return the matplotlib figure.

    One that is not estimable on its own is hollow, and has †. One whose error is NaN is a cross. A model with one
    `i()` term is drawn as an event study: that term's periods in order, with the reference at zero. `keep` chooses
    another such term, or other coefficients.

    Parameters
    ----------
    keep, drop : str or list of str, optional
        Terms or coefficients, as for `side_by_side`.
    level : float
    intercept : bool
        Whether to show it too.
    ax : Axes, optional

    Examples
    --------
    >>> [tick.get_text() for tick in lf.lm("y ~ x + z", df).plot_coef().axes[0].get_yticklabels()]
    ['x', 'z']
    """
    rows = chosen_rows(coefficient_rows([fit]), keep, drop)[0]
    if keep is None and not intercept:
        rows = [row for row in rows if row.variables] or rows
    if not rows:
        raise LinfitError("the model has no coefficients to plot")
    shown = np.array([row.places[0] for row in rows])
    values, margin = coef_values(fit), margins(se_values(fit), df_values(fit), level)
    doubtful = ~fit.translation.estimable & ~np.isnan(values)
    marks = np.where(np.isnan(values), " (aliased)", np.where(doubtful, " †", ""))
    title = f"Estimate, with {100 * level:g}% confidence interval"
    if event := _event_study(fit, shown, alone=keep is None and not intercept):
        periods, columns = event
        figure, (axis,) = axes_for(ax)
        _draw_periods(axis, periods, values[columns], margin[columns], doubtful[columns])
        # A column is named period::3, or period::3:treated.
        axis.set(xlabel=literal(fit.design.names[columns[0]].partition("::")[0]), ylabel=title)
        shown = columns
    else:
        figure, (axis,) = axes_for(ax, size=(6, 1.2 + 0.26 * min(len(shown), _MOST_TICKS)))
        names = [literal(fit.design.names[j] + marks[j]) for j in shown]
        _draw_list(axis, names, values[shown], margin[shown], doubtful[shown])
        axis.set(xlabel=title)
    bare = np.isnan(margin) & ~np.isnan(values)
    caption(axis, [text for text, which in ((NOT_ESTIMABLE, doubtful), (NO_INTERVAL, bare)) if which[shown].any()])
    return figure


def _event_study(fit: Fit, shown: Array, alone: bool) -> tuple[Expansion, Array] | None:
    """The one i() term that is all that is `shown`, and its columns. If `alone`, other terms beside it are left out."""
    found = []
    for term, (start, stop) in enumerate(pairwise(fit.design.layout.coded_edges)):
        if (periods := fit.design.periods(term)) and np.isin(np.arange(start, stop), shown).all():
            found.append((periods, np.arange(start, stop)))
    return found[0] if len(found) == 1 and (alone or len(found[0][1]) == len(shown)) else None


def _draw_list(axis: Any, names: list[str], values: Array, margin: Array, doubtful: Array) -> None:
    places, step = np.arange(len(names)), -(-len(names) // _MOST_TICKS)
    size = 5 / step**0.5
    axis.axvline(0, color=FAINT, linestyle=":", linewidth=1)
    bare = np.isnan(margin) & ~np.isnan(values)
    dots = np.where(bare, np.nan, values)
    axis.errorbar(dots, places, xerr=margin, fmt="o", color=INK, markersize=size, linewidth=0.3 * size)
    _hollow(axis, values, places, doubtful & ~bare, size)
    mark_without_interval(axis, values[bare], places[bare])
    axis.set_yticks(places[::step], names[::step])
    axis.set_ylim(len(names) - 0.5, -0.5)


def _draw_periods(axis: Any, periods: Expansion, values: Array, margin: Array, doubtful: Array) -> None:
    """A period that has no column is a reference: zero, with no interval."""
    levels, places = periods.levels, np.arange(len(periods.levels))
    estimated = ~np.isin(levels, periods.omitted)
    heights, margins_of_all = np.zeros((2, len(levels)))
    heights[estimated], margins_of_all[estimated] = values, margin
    axis.axhline(0, color=FAINT, linestyle=":", linewidth=1)
    bare = np.isnan(margins_of_all) & ~np.isnan(heights)
    dots = np.where(bare, np.nan, heights)
    axis.errorbar(places, dots, margins_of_all, fmt="o", color=INK, markersize=5, linewidth=1.5)
    _hollow(axis, places[estimated], values, doubtful & ~bare[estimated], 5)
    mark_without_interval(axis, places[bare], heights[bare])
    for place in places[~estimated]:
        axis.axvline(place, color=FAINT, linestyle="--", linewidth=0.8, zorder=0)
    for place in places[np.isnan(heights)]:
        axis.text(place, 0.03, "aliased", transform=axis.get_xaxis_transform(), rotation=90, ha="center", fontsize=8)
    level_ticks(axis, places, levels)
    axis.set(xlim=(-0.5, len(levels) - 0.5))


def _hollow(axis: Any, x: Array, y: Array, which: Array, size: float) -> None:
    if which.any():
        axis.plot(x[which], y[which], "o", color=INK, markerfacecolor="white", markersize=size, zorder=3)
