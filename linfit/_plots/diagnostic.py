"""R's six diagnostic panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from linfit._analysis.diagnostics.cells import factors_of, level_codes
from linfit._analysis.diagnostics.influence import Influence
from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.residuals import ByRow, by_row, leverages
from linfit._analysis.strata.trial import Trial
from linfit._design.design import Variable
from linfit._errors import LinfitError, check_choice, check_count
from linfit._fit import Fit
from linfit._inference.places import Places
from linfit._inference.row_values import each_row
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.tallies import occupied_cells
from linfit._plots.canvas import (
    ACCENT,
    FAINT,
    INK,
    MOST_POINTS,
    axes_for,
    extreme_rows,
    label_extremes,
    label_points,
    level_ticks,
    literal,
    place_legend,
    points,
    title_figure,
)
from linfit._plots.smoother import lowess

_COOK, _STANDARDIZED = "Cook's distance", "Standardized residuals"
_MOST_RULES = 30
# Leverages that differ by less than this share are equal but for rounding.
_CONSTANT = 1e-9
_OPAQUE: dict[str, Any] = {"frameon": True, "framealpha": 1, "edgecolor": "none"}  # The contours run behind it.


@dataclass(frozen=True, eq=False)
class _Rows:
    """What the panels show, for each row of positive weight."""

    places: Places
    fitted: Array
    residuals: Array
    leverage: Array
    rest: Array  # 1 - leverage, or NaN where that is zero.
    standardized: Array
    cooks: Array
    rank: int
    factors: list[Variable]
    codes: Array  # A row for each of the factors.


def _rows_of_fit(fit: Fit, by_level: bool) -> _Rows:
    factors = factors_of(fit) if by_level else []
    own = Influence(fit, more=lambda part: [part.means, *level_codes(part, factors)], count=1 + len(factors))
    measures = own.residuals, own.leverage, own.rest, own.standardized, own.cooks
    return _Rows(own.places, own.more[0], *measures, fit.rank, [fit.design.variables[v] for v in factors], own.more[1:])


def _rows_of_trial(trial: Trial, rows: ByRow) -> _Rows:
    """As for a fit that has the units as fixed effects."""
    pooled, last, leverage = trial.pooled, trial.strata[-1].fit, leverages(trial)
    leverage[leverage > 1 - _CONSTANT] = 1
    rest, rank = np.where(leverage < 1, 1 - leverage, np.nan), pooled.nobs - last.df_residual
    standardized = rows.residuals / (last.sigma * np.sqrt(rest))
    cooks = standardized**2 * leverage / rest / rank
    factors = factors_of(pooled)
    codes = each_row(pooled, lambda part: level_codes(part, factors), len(factors))[1] if factors else np.empty((0, 0))
    variables = [pooled.design.variables[v] for v in factors]
    return _Rows(*rows, leverage, rest, standardized, cooks, rank, variables, codes)


class _Panels:
    def __init__(self, rows: _Rows, labels: int) -> None:
        self.rows, self.labels, self.index = rows, labels, rows.places.labels

    def label(self, axis: Any, x: Array, y: Array, sizes: Array) -> None:
        label_extremes(axis, x, y, self.index, self.labels, sizes)

    def scatter(self, axis: Any, x: Array, y: Array) -> None:
        points(axis, x, y)
        axis.plot(*lowess(x, y), color=ACCENT, linewidth=1.3)

    def residuals(self, axis: Any) -> None:
        residuals = self.rows.residuals
        self.scatter(axis, self.rows.fitted, residuals)
        axis.axhline(0, color=FAINT, linestyle=":", linewidth=1)
        name = "Residuals" if self.rows.places.weights is None else "Weighted residuals"
        axis.set(title="Residuals vs Fitted", xlabel="Fitted values", ylabel=name)
        self.label(axis, self.rows.fitted, residuals, residuals)

    def quantiles(self, axis: Any) -> None:
        values = self.rows.standardized
        ordered = np.sort(values[np.isfinite(values)])
        count, margin = len(ordered), 3 / 8 if len(ordered) <= 10 else 1 / 2

        def normal(ranks: Array) -> Array:
            return np.asarray(scipy.special.ndtri((ranks + 1 - margin) / (count + 1 - 2 * margin)))

        # Of many points, the middle ones merge into a line, so ranks evenly spaced on the normal scale are enough.
        evenly = scipy.special.ndtr(np.linspace(-6, 6, MOST_POINTS)) * count
        ranks = np.arange(count) if count <= MOST_POINTS else np.unique(evenly.astype(int).clip(0, count - 1))
        points(axis, normal(ranks), ordered[ranks])
        axis.axline(
            *zip(scipy.special.ndtri([0.25, 0.75]), np.quantile(ordered, [0.25, 0.75]), strict=True),
            color=FAINT,
            linestyle=":",
        )
        axis.set(title="Q-Q Residuals", xlabel="Theoretical quantiles", ylabel=_STANDARDIZED)
        rows = extreme_rows(values, self.labels)
        label_points(axis, normal(ordered.searchsorted(values[rows])), values[rows], self.index[rows].tolist())

    def spread(self, axis: Any) -> None:
        roots = np.sqrt(np.abs(self.rows.standardized))
        self.scatter(axis, self.rows.fitted, roots)
        axis.set(title="Scale-Location", xlabel="Fitted values", ylabel=f"√|{_STANDARDIZED}|", ylim=(0, None))
        self.label(axis, self.rows.fitted, roots, roots)

    def cooks(self, axis: Any) -> None:
        distances = np.nan_to_num(self.rows.cooks)
        numbers = np.arange(len(distances))
        starts = np.arange(0, len(distances), len(distances) // 1000 + 1)
        axis.vlines(numbers[starts], 0, np.maximum.reduceat(distances, starts), color=INK, linewidth=1)
        axis.set(title=_COOK, xlabel="Position among the rows used", ylabel=_COOK, ylim=(0, None))
        self.label(axis, numbers, distances, distances)

    def leverage(self, axis: Any) -> None:
        leverage, values = self.rows.leverage, self.rows.standardized
        if np.ptp(leverage) <= _CONSTANT * leverage.max():
            self.levels(axis)
            return
        self.scatter(axis, leverage, values)
        axis.axhline(0, color=FAINT, linestyle=":", linewidth=1)
        right = 1.08 * leverage[leverage < 1].max() or 1
        axis.set(
            title="Residuals vs Leverage",
            xlabel="Leverage",
            ylabel=_STANDARDIZED,
            xlim=(0, right),
            ylim=axis.get_ylim(),
        )
        along = np.linspace(right / 200, min(right, 1), 200)
        contours = []
        for distance, style in (0.5, "--"), (1, "-."):
            contour = np.sqrt(distance * self.rows.rank * (1 - along) / along)
            contours += axis.plot(along, contour, style, color=FAINT, linewidth=1, label=f"{_COOK} {distance}")
            axis.plot(along, -contour, style, color=FAINT, linewidth=1)
        self.label(axis, leverage, values, self.rows.cooks)
        if contours[0].get_ydata().min() < np.abs(axis.get_ylim()).max():
            place_legend(axis, contours, [line.get_label() for line in contours], fontsize=7, **_OPAQUE)

    def levels(self, axis: Any) -> None:
        """In a balanced design all rows have one leverage, so the residuals are shown by cell, as in R."""
        values = self.rows.standardized
        if not self.rows.factors:
            places = np.arange(len(values))
            axis.set(title="Constant Leverage: Residuals in Order", xlabel="Position among the rows used")
        else:
            first, *others = self.rows.factors
            places = occupied_cells(self.rows.codes)
            # The first factor varies slowest, so each of its levels is a run of cells.
            level_of_cell = np.zeros(places.max() + 1, int)
            level_of_cell[places] = self.rows.codes[0]
            present, starts, counts = np.unique(level_of_cell, return_index=True, return_counts=True)
            level_ticks(axis, starts + (counts - 1) / 2, [first.levels[code] for code in present])
            for start in starts[1:] if others and len(starts) <= _MOST_RULES else []:
                axis.axvline(start - 0.5, color=FAINT, linewidth=0.5)
            within = f", and within it {', '.join(other.node.label for other in others)}" if others else ""
            axis.set(title="Constant Leverage: Residuals by Level", xlabel=literal(first.node.label + within))
        points(axis, places, values)
        axis.axhline(0, color=FAINT, linestyle=":", linewidth=1)
        axis.set(ylabel=_STANDARDIZED, xlim=(-0.5, places.max() + 0.5))
        self.label(axis, places, values, values)

    def cooks_and_leverage(self, axis: Any) -> None:
        odds, distances = self.rows.leverage / self.rows.rest, self.rows.cooks
        self.scatter(axis, odds, distances)
        right, top = 1.1 * np.nanmax(odds) or 1, 1.1 * np.nanmax(np.nan_to_num(distances)) or 1
        axis.set(
            title="Cook's distance vs Leverage",
            xlabel="Leverage / (1 - leverage)",
            ylabel=_COOK,
            xlim=(0, right),
            ylim=(0, top),
        )
        largest = np.nanmax(np.abs(self.rows.standardized))
        for residual in np.arange(1, 5) * np.ceil(largest / 2) / 2:
            slope = residual**2 / max(self.rows.rank, 1)
            end = 0.97 * min(right, top / slope)
            axis.plot([0, right], [0, slope * right], "--", color=FAINT, linewidth=0.8)
            axis.annotate(f"{residual:g}", (end, slope * end), color=FAINT, fontsize=7, ha="right", va="top")
        self.label(axis, odds, distances, distances)


_PANELS = [
    _Panels.residuals,
    _Panels.quantiles,
    _Panels.spread,
    _Panels.cooks,
    _Panels.leverage,
    _Panels.cooks_and_leverage,
]


@quiet
def plot(fit: Fit, which: int | Sequence[int] = (1, 2, 3, 5), *, ax: Any = None, labels: int = 3) -> Any:
    """Draw R's diagnostic panels, and return the matplotlib figure.

    Parameters
    ----------
    which : int or list of int
        1 residuals against fitted values; 2 normal Q-Q; 3 scale-location; 4 Cook's distances; 5 residuals against
        leverage or, if that is constant, by factor level; 6 Cook's distance against leverage.
    ax : Axes or array of Axes, optional
        One for each panel.
    labels : int
        How many extreme rows to label in each.

    Examples
    --------
    >>> len(lf.lm("y ~ x", df).plot().axes)
    4
    """
    chosen = _checked(which, labels)
    if not fit.rss:
        raise LinfitError("the fit is perfect, so there are no residuals to plot")
    return _drawn(_Panels(_rows_of_fit(fit, by_level=5 in chosen), labels), chosen, ax, fit.formula)


@quiet
def plot_experiment(
    combined: Combined, which: int | Sequence[int] = (1, 2, 3, 5), *, ax: Any = None, labels: int = 3
) -> Any:
    """Draw R's diagnostic panels for the last stratum, and return the matplotlib figure.

    The leverages and the scale are those of a fit that has the units as fixed effects.

    Parameters
    ----------
    which, ax, labels : optional
        As for `LinearModel.plot`.

    Examples
    --------
    >>> len(lf.aov("y ~ h + Error(g)", df).plot().axes)
    4
    """
    trial = combined.trial
    if not trial.errors.terms:
        return plot(trial.pooled, which, ax=ax, labels=labels)
    chosen, rows = _checked(which, labels), by_row(combined)
    if not rows.residuals.any():
        raise LinfitError("the last stratum is fitted perfectly, so there are no residuals to plot")
    return _drawn(_Panels(_rows_of_trial(trial, rows), labels), chosen, ax, trial.formula)


def _checked(which: int | Sequence[int], labels: int) -> list[int]:
    chosen: list[Any] = np.ravel(which).tolist()
    for number in chosen or [None]:
        check_choice("which", number, range(1, 7))
    check_count("labels", labels, 0)
    return chosen


def _drawn(panels: _Panels, chosen: list[int], ax: Any, title: str) -> Any:
    figure, axes = axes_for(ax, len(chosen), (4.6, 3.5))
    for number, axis in zip(chosen, axes, strict=True):
        axis.ticklabel_format(scilimits=(-3, 5))
        _PANELS[number - 1](panels, axis)
    if ax is None:
        title_figure(figure, title)
    return figure
