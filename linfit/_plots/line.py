"""The fitted line along one covariate."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.means.comparisons import Report
from linfit._analysis.means.curves import Curves
from linfit._data.values import label
from linfit._fit import Fit
from linfit._inference.estimates import is_classical, margins
from linfit._linalg.arrays import Array, quiet
from linfit._plots.canvas import (
    ACCENT,
    MOST_POINTS,
    axes_for,
    caption,
    group_colours,
    literal,
    place_legend,
    point_style,
    points,
)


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
        A factor, or a column with two values, for a line at each. Of more than 5,000 rows, a sample is then drawn.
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
    heights, sentences = _heights(curves, np.array([np.isnan(columns["emmean"][rows]).all() for rows in lines]))

    figure, (axis,) = axes_for(ax)
    groups, colours = curves.means.margins[-1], group_colours(len(lines)) if by else [ACCENT]
    known = np.flatnonzero(np.isfinite(observed.x) & np.isfinite(heights))
    sample = _sampled(known, observed.line, len(lines)) if by else known
    if len(sample) < len(known):
        sentences.append(
            f"A sample of {len(sample):,} of the {len(known):,} rows is drawn, with one limit for each group."
        )
    if not by:
        points(axis, observed.x, heights)
    if (np.isnan(columns["SE"]) & ~np.isnan(columns["emmean"])).any():
        sentences.append("Where a line has no band, its standard error could not be estimated.")
    drawn = []
    for rows, colour in zip(lines, colours, strict=True):
        nodes, centre = curves.nodes[curves.means.margins[0].places[rows]], columns["emmean"][rows]
        drawn += axis.plot(nodes, centre, color=colour)
        shade = {"color": colour, "linewidth": 0}
        band = axis.fill_between(nodes, columns["lower.CL"][rows], columns["upper.CL"][rows], alpha=0.22, **shade)
        if by:
            line = int(groups.places[rows[0]])
            own = sample.compress(observed.line.take(sample) == line)
            axis.scatter(observed.x[own], heights[own], **point_style(len(sample)), **shade)
    if by:
        names = [literal(label(groups.labels[groups.places[rows[0]]])) for rows in lines]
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
    caption(axis, sentences)
    return figure


def _sampled(rows: Array, line: Array, lines: int) -> Array:
    """Those of the rows that are drawn in their line's colour.

    A density has only one colour, so too many rows are sampled instead. Each line has the same allowance, which keeps
    all of a small group.
    """
    if len(rows) <= MOST_POINTS:
        return rows
    shuffled = np.random.default_rng(0).permutation(rows)
    rank_in_line = pd.Series(shuffled).groupby(line[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[rank_in_line < max(MOST_POINTS // lines, 1)])


def _heights(curves: Curves, missing: Array) -> tuple[Array, list[str]]:
    """Where the points go, and the sentences of the caption. `missing` says which lines are nowhere estimable."""
    adjusted = [note + "." for note in curves.means.notes if note.startswith(("Results are averaged", "Covariates"))]
    if missing.all():
        return curves.observed.response, ["The line is not estimable, so the points are the data.", *adjusted]
    if not adjusted:
        return curves.observed.response, []
    heights, sentences = curves.partial_residuals(), ["Points are partial residuals.", *adjusted]
    if missing.any():
        groups = curves.means.margins[-1]
        lost = [groups.places[rows[0]] for rows, absent in zip(curves.means.families(), missing, strict=True) if absent]
        heights[np.isin(curves.observed.line, lost)] = np.nan
        names = ", ".join(label(groups.labels[place]) for place in lost)
        sentences.append(f"Not estimable, and so not drawn: {names}.")
    return heights, sentences
