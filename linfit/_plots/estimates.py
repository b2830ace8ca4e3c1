"""The plot of coefficients with their intervals."""

from typing import Any

import numpy as np

from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values, df_values, se_values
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
    values, margin = coef_values(fit)[shown], margins(se_values(fit), df_values(fit), level)[shown]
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
