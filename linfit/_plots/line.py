"""The fitted line along one covariate."""

import textwrap
from typing import Any

import numpy as np

from linfit._analysis.means.comparisons import Report
from linfit._analysis.means.curves import Curves
from linfit._fit import Fit
from linfit._inference.estimates import is_classical, margins
from linfit._linalg.arrays import Array, quiet
from linfit._plots.canvas import ACCENT, MOST_POINTS, axes_for, literal, place_legend, points

_CAPTION_WIDTH = 72


@quiet
def plot_fit(fit: Fit, x: str, *, by: str | None = None, level: float = 0.95, ax: Any = None) -> Any:
    """Draw the fitted mean along one numeric column, with bands and the data, and return the matplotlib figure.

    As in `emmeans`, other covariates are held at their means, and other factors are averaged over. The points are then
    partial residuals: each row's residual about the line. A caption says what is held. The wider band, for one new
    observation, is drawn for a single line of a fit that is neither weighted nor robust.

    Parameters
    ----------
    x : str
        The column.
    by : str, optional
        A factor, for a line at each of its levels.
    level : float
    ax : Axes, optional

    Examples
    --------
    >>> lf.lm("y ~ x + I(x^2)", df).plot_fit("x").axes[0].get_xlabel()
    'x'
    """
    curves = Curves.of(fit, x, by)
    columns, observed = Report(curves.means, level).table().columns, curves.observed
    lines = curves.means.families()
    heights, caption = _heights(curves, np.array([np.isnan(columns["emmean"][rows]).all() for rows in lines]))

    figure, (axis,) = axes_for(ax)
    if not by or len(heights) > MOST_POINTS:
        points(axis, observed.x, heights)
    drawn, names = [], []
    for rows in lines:
        nodes, centre = curves.nodes[curves.means.margins[0].places[rows]], columns["emmean"][rows]
        drawn += axis.plot(nodes, centre, color=None if by else ACCENT)
        shade = {"color": drawn[-1].get_color(), "linewidth": 0}
        band = axis.fill_between(nodes, columns["lower.CL"][rows], columns["upper.CL"][rows], alpha=0.22, **shade)
        if by:
            groups = curves.means.margins[1]
            names.append(literal(groups.labels[groups.places[rows[0]]]))
            if len(heights) <= MOST_POINTS:
                own = observed.line == groups.places[rows[0]]
                axis.scatter(observed.x[own], heights[own], s=18, alpha=0.7, **shade)
    if by:
        place_legend(axis, drawn, names, title=literal(by))
    else:
        bands = {f"{100 * level:g}% confidence": band}
        if is_classical(fit) and fit.design.spec.weights is None:
            margin = margins(np.hypot(columns["SE"], fit.sigma), fit.df_residual, level)
            wider = axis.fill_between(nodes, centre - margin, centre + margin, alpha=0.08, **shade)
            bands[f"{100 * level:g}% prediction"] = wider
        place_legend(axis, bands.values(), bands)
    if curves.request.grid.totals.kinds[x] == "date":
        axis.xaxis_date()
        axis.tick_params(axis="x", labelrotation=30)
    axis.set(xlabel=literal(x), ylabel=literal(fit.response_text))
    if caption:
        axis.set_title(literal(textwrap.fill(" ".join(caption), _CAPTION_WIDTH)), fontsize=8)
    return figure


def _heights(curves: Curves, missing: Array) -> tuple[Array, list[str]]:
    """Where the points go, and the sentences of the caption. `missing` says which lines are nowhere estimable."""
    adjusted = [note + "." for note in curves.means.notes if note.startswith(("Results are averaged", "Covariates"))]
    if missing.all():
        return curves.observed.response, ["The line is not estimable, so the points are the data.", *adjusted]
    if not adjusted:
        return curves.observed.response, []
    heights, caption = curves.partial_residuals(), ["Points are partial residuals.", *adjusted]
    if missing.any():
        groups = curves.means.margins[-1]
        lost = [groups.places[rows[0]] for rows, absent in zip(curves.means.families(), missing, strict=True) if absent]
        heights[np.isin(curves.observed.line, lost)] = np.nan
        caption.append(f"Not estimable, and so not drawn: {', '.join(groups.labels[place] for place in lost)}.")
    return heights, caption
