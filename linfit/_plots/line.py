"""The fitted line along one covariate."""

from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.means.marginal import marginal_means
from linfit._data.values import Numbers
from linfit._design.coded_rows import CodedRows
from linfit._errors import LinfitError, nearest
from linfit._fit import Fit
from linfit._formula.tree import Name
from linfit._inference.estimates import is_classical, margins
from linfit._inference.row_values import joined
from linfit._linalg.arrays import Array, quiet
from linfit._plots.canvas import ACCENT, MOST_POINTS, axes_for, literal, points

_NODES = 80


@quiet
def plot_fit(fit: Fit, x: str, *, by: str | None = None, level: float = 0.95, ax: Any = None) -> Any:
    """Draw the data and the fitted mean along one numeric column, with bands, and return the matplotlib figure.

    As in `emmeans`, other covariates are held at their means, and other factors are averaged over. The wider band,
    for one new observation, is drawn for a single line of a fit that is neither weighted nor robust.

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
    formula = fit.design.formula
    names = fit.rows.source.header.used_by(*formula.variables, *formula.offsets)
    if x not in names:
        raise LinfitError(f"{x!r} is not a predictor in the model. {nearest(x, names)}")
    groups = marginal_means(fit, by, None, None, "equal").axes[0] if by else None

    def observed(rows: CodedRows) -> tuple[Array, str]:
        frame, value = rows.frame, rows.frame.value(Name.of(x))
        if not isinstance(value, Numbers) or value.kind == "logical":
            raise LinfitError(f"{x!r} is not numeric. For a factor, use emmeans({x!r}).plot().")
        assert frame.response is not None
        codes = (
            [rows.codes((groups,), span) for span in rows.spans()]
            if isinstance(groups, int) and rows.size
            else [np.zeros(rows.size)]
        )
        return np.array(
            [frame.kept(value.floats), frame.kept(frame.response.columns[fit.response]), np.concatenate(codes)]
        ), value.kind

    parts = fit.rows.gather(observed)
    (across, response, codes), kind = joined([part for part, _ in parts]), parts[0][1]
    nodes = np.unique(np.linspace(np.nanmin(across), np.nanmax(across), _NODES))
    values = (
        nodes
        if kind == "number"
        else pd.to_datetime(nodes, unit="D")
        if kind == "date"
        else pd.to_timedelta(nodes, unit="D")
    )
    means = marginal_means(fit, x, by, {x: values.tolist()}, "equal")
    if means.axes[0] != x or len(means.axes) != 1 + bool(by) or isinstance(groups, str):
        raise LinfitError("x must be a covariate, and by one factor that is not nested in another")
    columns = {name: column.reshape(-1, len(nodes)) for name, column in means.table(level)[0].items()}

    figure, (axis,) = axes_for(ax)
    if not by or len(across) > MOST_POINTS:
        points(axis, across, response)
    lines = []
    for i, centre in enumerate(columns["emmean"]):
        lines += axis.plot(nodes, centre, color=None if by else ACCENT)
        shade = {"color": lines[-1].get_color(), "linewidth": 0}
        band = axis.fill_between(nodes, columns["lower.CL"][i], columns["upper.CL"][i], alpha=0.22, **shade)
        if by and len(across) <= MOST_POINTS:
            axis.scatter(across[codes == i], response[codes == i], s=18, alpha=0.7, **shade)
    if by:
        labels = means.index.get_level_values(1)[:: len(nodes)]
        axis.legend(lines, list(map(literal, labels)), title=literal(by), frameon=False)
    else:
        bands = {f"{100 * level:g}% confidence": band}
        if is_classical(fit) and fit.design.spec.weights is None:
            margin = margins(np.hypot(columns["SE"][0], fit.sigma), fit.df_residual, level)
            bands[f"{100 * level:g}% prediction"] = axis.fill_between(
                nodes, centre - margin, centre + margin, alpha=0.08, **shade
            )
        axis.legend(bands.values(), bands, frameon=False, loc="upper left" if centre[-1] > centre[0] else "upper right")
    if kind == "date":
        axis.xaxis_date()
        axis.tick_params(axis="x", labelrotation=30)
    axis.set(xlabel=literal(x), ylabel=literal(fit.response_text))
    return figure
