"""Plots of estimates with their intervals: coefficients, and marginal means."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import label
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values, se_values
from linfit._inference.estimates import margins
from linfit._linalg.arrays import quiet
from linfit._plots.canvas import FAINT, INK, axes_for, literal

_MOST_TICKS = 60


@quiet
def plot_coef(fit: Fit, *, level: float = 0.95, intercept: bool = False, ax: Any = None) -> Any:
    """Draw the coefficients with their confidence intervals, and return the matplotlib figure.

    Parameters
    ----------
    level : float
    intercept : bool
        Whether to show it too.
    ax : Axes, optional

    Examples
    --------
    >>> [tick.get_text() for tick in lf.lm("y ~ x + z", df).plot_coef().axes[0].get_yticklabels()]
    ['x', 'z']
    """
    shown = slice(int(fit.design.formula.intercept and bool(fit.terms) and not intercept), None)
    values, margin = coef_values(fit)[shown], margins(se_values(fit), fit.test_df, level)[shown]
    if not len(values):
        raise LinfitError("the model has no coefficients to plot")
    names = [
        literal(name) + " (aliased)" * int(np.isnan(value))
        for name, value in zip(fit.design.names[shown], values, strict=True)
    ]
    figure, (axis,) = axes_for(ax, size=(6, 1.2 + 0.26 * min(len(names), _MOST_TICKS)))
    rows, step = np.arange(len(names)), -(-len(names) // _MOST_TICKS)
    axis.axvline(0, color=FAINT, linestyle=":", linewidth=1)
    axis.errorbar(values, rows, xerr=margin, fmt="o", color=INK, markersize=5 / step**0.5, linewidth=1.5 / step**0.5)
    axis.set_yticks(rows[::step], names[::step])
    axis.set(xlabel=f"Estimate, with {100 * level:g}% confidence interval", ylim=(len(names) - 0.5, -0.5))
    return figure


def plot_means(table: pd.DataFrame, response: str, level: float, ax: Any) -> Any:
    """The first factor runs along the axis, with a line for each combination of the others."""
    keys = [tuple(map(label, key if isinstance(key, tuple) else (key,))) for key in table.index.tolist()]
    ticks = {name: i for i, name in enumerate(dict.fromkeys(key[0] for key in keys))}
    lines: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(keys):
        lines.setdefault(key[1:], []).append(row)
    figure, (axis,) = axes_for(ax)
    means, margin = table["emmean"].to_numpy(), (table["upper.CL"] - table["emmean"]).to_numpy()
    drawn = []
    for i, rows in enumerate(lines.values()):
        x = np.array([ticks[keys[row][0]] for row in rows]) + (i - (len(lines) - 1) / 2) * min(0.08, 0.5 / len(lines))
        bars = axis.errorbar(
            x,
            means[rows],
            margin[rows],
            fmt="o-" if len(lines) > 1 else "o",
            capsize=3,
            color=None if len(lines) > 1 else INK,
        )
        drawn.append(bars)
        for position in x[np.isnan(means[rows])]:
            style = {"rotation": 90, "ha": "center", "fontsize": 8, "color": bars[0].get_color()}
            axis.text(position, 0.03, "not estimable", transform=axis.get_xaxis_transform(), **style)
    step, crowded = -(-len(ticks) // 40), sum(map(len, ticks)) + 2 * len(ticks) > 60
    axis.set_xticks(range(0, len(ticks), step), list(map(literal, ticks))[::step], rotation=90 * crowded)
    axis.set(xlabel=literal(table.index.names[0]), xlim=(-0.5, len(ticks) - 0.5))
    axis.set_ylabel(literal(f"Mean {response}, with {100 * level:g}% interval"))
    if len(lines) > 1:
        title = literal(", ".join(map(str, table.index.names[1:])))
        axis.legend(drawn, [literal(", ".join(key)) for key in lines], title=title, frameon=False)
    return figure
