"""Plots of marginal means."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import label
from linfit._plots.canvas import INK, axes_for, literal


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
