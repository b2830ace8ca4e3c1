"""Added-variable and partial-residual plots."""

from typing import Any

import numpy as np

from linfit._analysis.diagnostics.partial import Scatter, added_variables, components
from linfit._analysis.report.coefficient_rows import NOT_ESTIMABLE, Names, Row, coefficient_rows, rows_named
from linfit._errors import LinfitError, check_count, listed, require
from linfit._fit import Fit
from linfit._inference.coefficients import coef_values
from linfit._linalg.arrays import Array, quiet
from linfit._plots.canvas import (
    ACCENT,
    FAINT,
    axes_for,
    label_extremes,
    level_ticks,
    literal,
    points,
    title_figure,
)
from linfit._plots.smoother import lowess

_SIZE = 4.2, 3.3
_MOST_PANELS = 24
# By default, a term with more columns than this gets no added-variable panels.
_MOST_COLUMNS = 8


def _check_panels(count: int, nothing: str) -> None:
    if not count:
        raise LinfitError(nothing)
    if count > _MOST_PANELS:
        raise LinfitError(f"that would be {count:,} panels, and the most is {_MOST_PANELS}. Name fewer in terms=.")


def _chosen(fit: Fit, terms: Names) -> list[Row]:
    rows = coefficient_rows([fit])
    return [row for row in rows if row.variables] if terms is None else rows_named(rows, "terms", terms)


def _finish(figure: Any, fit: Fit, own_figure: bool, marked: bool) -> Any:
    if own_figure:
        title_figure(figure, fit.formula)
        if marked:
            figure.supxlabel(NOT_ESTIMABLE, fontsize=8, wrap=True)
    return figure


@quiet
def plot_added(fit: Fit, terms: Names = None, *, ax: Any = None, labels: int = 2) -> Any:
    """Draw added-variable plots, and return the matplotlib figure.

    Each panel has the residuals of the response against those of one column, both on all other columns. The line's
    slope is that column's coefficient.

    Parameters
    ----------
    terms : str or list of str, optional
        Terms or coefficients. By default, all columns that are not aliased, of terms that have at most 8.
    ax : Axes or array of Axes, optional
        One for each panel.
    labels : int
        How many rows to label for their residual, and how many for lying far out on the horizontal axis.

    Examples
    --------
    >>> [axis.get_xlabel() for axis in lf.lm("y ~ x + z", df).plot_added().axes]
    ['x | others', 'z | others']
    """
    check_count("labels", labels, 0)
    columns, coef = np.array([row.places[0] for row in _chosen(fit, terms)], int), coef_values(fit)
    if terms is None:
        widths = np.diff(fit.design.layout.coded_edges)
        columns = columns[np.repeat(widths, widths)[columns] <= _MOST_COLUMNS]
    kept = columns[~np.isnan(coef[columns])].tolist()
    cause = f"{listed(fit.design.name_array[columns])} is aliased" if len(columns) else "name one in terms="
    _check_panels(len(kept), f"there is no column to plot: {cause}")
    index, residuals, scatters = added_variables(fit, kept)
    figure, axes = axes_for(ax, len(kept), _SIZE)
    estimable = fit.translation.estimable[kept]
    for axis, (x, line, name, *_), alone in zip(axes, scatters, estimable, strict=True):
        points(axis, x, line + residuals)
        ends = [x.argmin(), x.argmax()]
        axis.plot(x[ends], line[ends], color=ACCENT, linewidth=1.3)
        axis.set(xlabel=literal(f"{name}{'' if alone else ' †'} | others"))
        axis.set(ylabel=literal(f"{fit.response_text} | others"))
        label_extremes(axis, x, line + residuals, index, labels, residuals, x - x.mean())
    return _finish(figure, fit, ax is None, not estimable.all())


@quiet
def plot_partial(fit: Fit, terms: Names = None, *, ax: Any = None, labels: int = 0) -> Any:
    """Draw partial-residual (component plus residual) plots, and return the matplotlib figure.

    Each panel has one term's centred share of the fitted values, dashed, with the residuals added. A smoother that
    leaves the dashes shows that the term has the wrong shape.

    Parameters
    ----------
    terms : str or list of str, optional
        By default, all that are not aliased, and neither are an interaction nor take part in one.
    ax : Axes or array of Axes, optional
        One for each panel.
    labels : int
        How many rows to label for their residual.

    Examples
    --------
    >>> [axis.get_xlabel() for axis in lf.lm("y ~ poly(x, 2) + g", df).plot_partial().axes]
    ['x', 'g']
    """
    check_count("labels", labels, 0)
    layout, known = fit.design.layout, ~np.isnan(coef_values(fit))
    columns = [row.places[0] for row in _chosen(fit, terms)]
    named = dict.fromkeys((np.searchsorted(layout.coded_edges, columns, "right") - 1).tolist())
    crossed = {v for term in layout.terms if len(term) > 1 for v in term}
    spans = {term: slice(*layout.coded_edges[term : term + 2]) for term in named}
    chosen = [t for t in named if layout.terms[t] and crossed.isdisjoint(layout.terms[t]) and known[spans[t]].any()]
    _check_panels(
        0 if terms is not None and len(chosen) < len(named) else len(chosen),
        "partial residuals need a term that is not aliased, and has no part in an interaction. "
        "Use plot_added() or plot_fit().",
    )
    index, residuals, scatters = components(fit, chosen)
    figure, axes = axes_for(ax, len(chosen), _SIZE)
    estimable = [bool((fit.translation.estimable[spans[term]] == known[spans[term]]).all()) for term in chosen]
    for axis, scatter, alone in zip(axes, scatters, estimable, strict=True):
        _component(axis, scatter, scatter.line + residuals)
        axis.set(xlabel=literal(scatter.name + ("" if alone else " †")), ylabel="Component + residual")
        label_extremes(axis, scatter.x, scatter.line + residuals, index, labels, residuals)
    return _finish(figure, fit, ax is None, not all(estimable))


def _component(axis: Any, scatter: Scatter, y: Array) -> None:
    x, line = scatter.x, scatter.line
    points(axis, x, y)
    if scatter.levels:
        codes, first = np.unique(x, return_index=True)
        axis.hlines(line[first], codes - 0.3, codes + 0.3, color=ACCENT, linewidth=1.3)
        level_ticks(axis, np.arange(len(scatter.levels)), scatter.levels)
        return
    order = np.argsort(x)[np.linspace(0, len(x) - 1, min(len(x), 2000)).astype(int)]
    axis.plot(x[order], line[order], "--", color=FAINT if len(x) < 300 else "black", linewidth=1.3)
    # A smoother flattens a bend, so it is given only the residuals, which have none if the term is right.
    nodes, curve = lowess(x, y - line)
    if len(nodes):
        axis.plot(
            x[order], line[order] + np.interp(x[order], nodes, curve, np.nan, np.nan), color=ACCENT, linewidth=1.3
        )
    if scatter.kind == "date":
        axis.xaxis_date()
        dates = require("matplotlib.dates", "plot")
        axis.xaxis.set_major_formatter(dates.ConciseDateFormatter(axis.xaxis.get_major_locator()))
