"""What a table of means, or of tests among them, must say of its reference grid."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.predictors import Axis, Predictors
from linfit._data.values import label

_MOST_NAMED = 8


def held_note(values: Mapping[str, Any]) -> list[str]:
    """A value of None stands for the means of several columns."""

    def shown(name: str, value: Any) -> str:
        if value is None:
            return f"the means of {name}"
        if isinstance(value, float):
            return f"{name} = {value:z.4g}" if abs(value) < 100 else f"{name} = {value:.7g}"
        if isinstance(value, pd.Timestamp) and value.tz is not None:
            return f"{name} = {value.tz_convert('UTC').round('s')}"
        return f"{name} = {label(value.round('s') if isinstance(value, pd.Timestamp | pd.Timedelta) else value)}"

    parts = [shown(*pair) for pair in list(values.items())[:_MOST_NAMED]]
    more = f", and the means of {len(values) - _MOST_NAMED:,} more" if len(values) > _MOST_NAMED else ""
    return [f"Covariates are held at: {', '.join(parts)}{more}"] if values else []


def nesting_note(grid: ReferenceGrid) -> list[str]:
    if not any(grid.parents.values()):
        return []
    predictors = Predictors(grid)
    nested = [
        f"{predictors.name(v)} in {':'.join(map(predictors.name, parents))}"
        for v, parents in grid.parents.items()
        if parents
    ]
    return [f"Nesting was detected: {', '.join(nested)}"]


def interaction_note(
    predictors: Predictors, axes: Collection[Axis], fixed: Collection[str], var: str | None
) -> list[str]:
    """Of the terms that join an axis with what is averaged over or held. `fixed` are the columns in `at`."""
    grid, formula = predictors.grid, predictors.grid.fit.design.formula

    def is_axis(v: int) -> bool:
        return v in axes or any(name in axes for name in predictors.sources[v])

    def is_hidden(v: int) -> bool:
        if v in grid.sizes:
            # Averaging over what is nested in an axis is what its mean is.
            nested = any(parent in axes for parent in grid.parents[v])
            return not (is_axis(v) or nested or len(grid.levels[v]) == 1 or set(predictors.sources[v]) & set(fixed))
        return not all(name in axes or name in fixed or name == var for name in predictors.sources[v])

    def is_product(v: int) -> bool:
        """i(f, x) is an interaction by itself."""
        return formula.variables[v].key in grid.indicators

    found = [
        name
        for name, term in zip(formula.labels, formula.terms, strict=True)
        if any(is_axis(v) and any(is_hidden(u) for u in term if u != v or is_product(v)) for v in term)
        and (var is None or any(var in predictors.sources[v] for v in term))
    ]
    more = f" and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    return [
        f"Results may mislead, because the model has the interaction {', '.join(found[:_MOST_NAMED])}{more}."
    ] * bool(found)
