"""A smaller model's fit from a larger one's triangle, for rows that are costly to read again."""

from collections import Counter
from dataclasses import replace

import numpy as np

from linfit._design.design import Design
from linfit._design.grid_totals import factors_of, margin
from linfit._design.layout import lay_out
from linfit._fit import Fit
from linfit._linalg.arrays import Array, Matrix, as_dense, unit_rows
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle
from linfit._variables.spec import Spec


def restricted(fit: Fit, spec: Spec) -> Fit:
    """The spec's terms must be among the fit's, its rows the same, and all contrasts complete."""
    old, fit_rows = fit.design, fit.rows
    position = {node.key: v for v, node in enumerate(old.formula.variables)}
    origins = [position[node.key] for node in spec.formula.variables]
    variables = tuple(
        replace(old.variables[v], node=node) for v, node in zip(origins, spec.formula.variables, strict=True)
    )
    layout = lay_out(spec.formula, tuple(variable.shape for variable in variables))
    shift = old.response_shift if layout.starts_with_constant else (0.0,)
    design = Design(spec, old.learned, variables, layout, old.responses, shift)

    # Each new column is an old one or, where the two are shifted differently, a combination of unshifted ones.
    sources, same = _sources(old, design, origins)
    weights = unit_rows(sources, old.layout.width).T
    if not same.all():
        moved = weights if old.centring is None else old.uncentring @ weights
        moved = moved if design.centring is None else moved @ design.centring
        weights = weights * same + moved * ~same
    solution = solve(
        triangle_within(fit, weights, sources, layout.starts_with_constant), fit.solution.thresholds[sources]
    )

    grid_totals = fit_rows.grid_totals
    if grid_totals is not None and grid_totals.cells is not None:
        cells = margin(grid_totals.cells, old, tuple(origins[v] for v in factors_of(design)))
        grid_totals = replace(grid_totals, cells=np.ravel(cells, order="F"))
    checksums = Counter({key: fit_rows.checksums[key] for key in ("", *(variable.node.key for variable in variables))})
    return Fit(
        replace(fit_rows, design=design, checksums=checksums, grid_totals=grid_totals),
        fit.survey,
        fit.tol,
        fit.singular_ok,
        solution,
    )


def triangle_within(fit: Fit, weights: Matrix, sources: Array, has_constant: bool) -> Triangle:
    """The triangle of a smaller model, with the fit's responses. Its columns are the fit's times `weights`.

    Each of them is the column `sources`, apart from shifts. Unless it `has_constant`, the responses lose their shifts.
    """
    reduced, width = fit.separable_triangle, fit.solution.width
    in_block = np.isin(sources, reduced.eliminated, kind="table") if len(reduced.eliminated) else sources < 0
    # The smaller model's variables may stand in another order, and its cells then do too.
    places = np.flatnonzero(in_block)[np.argsort(sources[in_block], kind="stable")]
    count = width - len(reduced.eliminated)
    on_others = as_dense(weights[:, np.flatnonzero(~in_block)][reduced.others[:count]])

    def combine(matrix: Array) -> Array:
        responses = matrix[:, count:][:, fit.responses]
        return np.hstack(
            [matrix[:, :count] @ on_others, responses if has_constant else fit.unshifted(responses, matrix)]
        )

    return reduced.mapped(combine, places)


def _sources(old: Design, new: Design, origins: list[int]) -> tuple[Array, Array]:
    """For each new working column, the old one of the same atom, and whether the two are shifted alike."""
    pieces = {(frozenset(piece.product), frozenset(piece.factors)): piece for piece in old.layout.pieces}
    sources, same = np.empty(new.layout.width, np.intp), np.empty(new.layout.width, bool)
    for piece in new.layout.pieces:
        numbers, factors = (
            {(origins[v], j, shifted) for v, j, shifted in piece.numbers},
            [origins[v] for v in piece.factors],
        )
        match = pieces[frozenset(number[:2] for number in numbers), frozenset(factors)]
        table = match.columns.reshape([len(old.variables[v].levels) for v in match.factors], order="F")
        own = piece.own_columns
        sources[own] = table.transpose([match.factors.index(v) for v in factors]).ravel(order="F")[piece.cells]
        same[own] = numbers == set(match.numbers)
    return sources, same
