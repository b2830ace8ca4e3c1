"""Why coefficients are aliased."""

import math
from bisect import bisect_right

import numpy as np

from linfit._display.numbers import combination
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import listed
from linfit._fit import Fit
from linfit._formula.groupings import group_label
from linfit._inference.cells import cell_table
from linfit._linalg.arrays import Array, as_dense, divide, nonzero

# A dependency that holds to this share of a column's length is exact but for rounding, or for the absorbing iteration.
_EXACT, _EXACT_ABSORBED = 1e-12, 1e-9
# The absorbed factors have no part in a dependency if its squares are under this share: R's `tol`, squared.
_NO_PART = 1e-14
# One factor is enough if it explains this share of those squares. The rest is the iteration's error.
_WHOLE = 1 - 1e-9
_MOST_LINES, _MOST_PARTS, _MOST_CELLS = 5, 8, 3


def alias(fit: Fit) -> Table:
    """Each aliased column (a row here) as a combination of the kept ones.

    Examples
    --------
    >>> lf.lm("y ~ x + z + I(x - 2 * z)", df).alias()
                 (Intercept) x  z
    I(x - 2 * z)           0 1 -2
    """
    translation, index = fit.translation, fit.design.index
    style = Style(notes=() if len(translation.aliased) else ("No column is aliased.",))
    return Table.of(
        translation.alias(translation.aliased).T, index[translation.aliased], style, index[translation.kept]
    )


def alias_notes(fit: Fit) -> list[str]:
    aliased, shown = fit.translation.aliased, fit.translation.aliased[:_MOST_LINES]
    if not len(aliased):
        return []
    notes = ["Aliased (NA); the other coefficients describe the model without these columns:"]
    notes += [f"  {_reason(fit, *pair)}" for pair in zip(shown.tolist(), fit.translation.alias(shown).T, strict=True)]
    if len(aliased) > _MOST_LINES:
        notes.append(f"  and {len(aliased) - _MOST_LINES:,} more: see alias().")
    if len(mixed := fit.translation.kept[~fit.translation.estimable[fit.translation.kept]]):
        notes.append(
            "Not estimable on their own, since each also holds the effect of an aliased column: "
            f"{listed(fit.design.name_array[mixed])}. See estimable_functions()."
        )
    if fit.nobs == fit.rank:
        notes.append(f"There are only {fit.nobs:,} rows, for {len(fit.design.names):,} columns.")
    shares = divide(fit.solution.lost, fit.design.unshifted_norms(fit.solution.factor))
    exact = _EXACT if fit.design.absorption is None else _EXACT_ABSORBED
    if (near := shares[(shares > exact) & np.isfinite(fit.solution.thresholds)]).size:
        tol = 10.0 ** math.floor(math.log10(near.min() / 2))
        notes.append(
            f"A dependency is only near: it holds to {near.max():.0e} of the column's length. "
            f"If that is not rounding in the data, tol={tol:g} keeps the column."
        )
    return notes


def _reason(fit: Fit, column: int, coefficients: Array) -> str:
    translation, names, layout = fit.translation, fit.design.names, fit.design.layout
    term = bisect_right(layout.coded_edges, column) - 1
    factors = tuple(v for v in layout.terms[term] if layout.shapes[v].levels)
    empty = np.argwhere(cell_table(fit, factors) == 0) if factors else np.empty((0, 0), np.intp)
    variables = [fit.design.variables[v] for v in factors]
    equation = f"{names[column]} = {combination(coefficients, fit.design.name_array[translation.kept], _MOST_PARTS)}"

    def cell(levels: list[str]) -> str:
        return ", ".join(f"{v.node.label} = {level}" for v, level in zip(variables, levels, strict=True))

    if fit.design.absorption is not None and (absorbing := _explaining(fit, column, coefficients)):
        return (
            f"{equation} + a part that is absorbed by {absorbing}"
            if coefficients.any()
            else f"{names[column]} is absorbed by {absorbing}"
        )
    if not len(empty):
        return equation
    if not coefficients.any() and (own := _own_levels(fit, term, column)):
        return f"{names[column]}: empty cell ({cell(own)})"
    cells = [cell([v.levels[j] for v, j in zip(variables, row, strict=True)]) for row in empty[:_MOST_CELLS]]
    more = f"; and {len(empty) - _MOST_CELLS:,} more" if len(empty) > _MOST_CELLS else ""
    return f"{equation}, with the empty cell{'s' * (len(empty) > 1)} ({'; '.join(cells)}{more})"


def _explaining(fit: Fit, column: int, coefficients: Array) -> str:
    """The absorbed factors that take up what the kept columns leave of an aliased one: one if it is enough, or all."""
    absorption, translation = fit.design.absorption, fit.translation
    assert absorption is not None
    absorber, labels = absorption.absorber, list(map(group_label, fit.design.formula.absorbed))
    own = as_dense(translation.matrix[:, [column]])[:, 0]
    weights = own - translation.matrix[:, translation.kept] @ coefficients
    effects = [weights @ part[: len(weights)] for part in absorption.effects]
    sums = [
        effects[f] * absorber.weights[f] + sum(absorber.table(f, g) @ effects[g] for g in range(len(effects)) if g != f)
        for f in range(len(effects))
    ]
    squares = sum(part @ total for part, total in zip(effects, sums, strict=True))
    if squares <= _NO_PART * (np.abs(own) @ np.sqrt(absorption.squares[: len(own)])) ** 2:
        return "" if coefficients.any() else labels[0]
    for f in np.argsort(absorber.sizes).tolist():
        if sums[f] @ (sums[f] / nonzero(absorber.weights[f])) >= _WHOLE * squares:
            return str(labels[f])
    return f"{' and '.join(labels)} together"


def _own_levels(fit: Fit, term: int, column: int) -> list[str]:
    """The levels of the cell that a column picks out, if it does and that cell is empty."""
    layout, position, levels = fit.design.layout, column - fit.design.layout.coded_edges[term], {}
    for v in layout.terms[term]:
        variable = fit.design.variables[v]
        ends = variable.names if v in layout.contrasted[term] else variable.levels or variable.names
        position, own = divmod(position, len(ends))
        if variable.levels:
            if v in layout.contrasted[term] and variable.contrast.scheme not in ("treatment", "sas", "indicator"):
                return []
            levels[v] = ends[own]
    cell = tuple(fit.design.variables[v].levels.index(level) for v, level in levels.items())
    return [] if cell_table(fit, tuple(levels))[cell] else list(levels.values())
