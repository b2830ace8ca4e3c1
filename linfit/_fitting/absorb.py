"""The pass that finds what the absorbed factors take from each column."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._design.absorption import Absorption
from linfit._design.coded_rows import CodedRows, Span
from linfit._design.fit_rows import FitRows, add_each
from linfit._design.room import check_room
from linfit._errors import LinfitError
from linfit._fitting.many_responses import level_sums
from linfit._fitting.reduce import gram_of
from linfit._linalg.absorber import Absorber
from linfit._linalg.arrays import Array, Matrix, row_dots
from linfit._linalg.block import Block
from linfit._linalg.products import Gram, cross_products
from linfit._linalg.routes import NOT_CONVERGED
from linfit._linalg.tallies import GroupSums, Pile, pair_sums
from linfit._variables.grouping import Grouping

# A column's squares about its mean set the solve's tolerance. Under this share of all its squares, they may be noise.
_LEAST_SPREAD = 1e-6
_MOST_CORRECTIONS = 40
# The corrections end at the first of these shares of a residual's length or, once they stop shrinking, at the second.
# The error in a slope is about the square of that.
_NO_GAIN, _SMALL_GAIN = 1e-12, 1e-6
# Of a column that the factors explain, only rounding is left. So this share of the column's own length is small too.
_BESIDE_COLUMN = 1e-10


class _AbsorbedLevels(NamedTuple):
    """Of the absorbed factors."""

    groupings: tuple[Grouping, ...]
    known: list[Array] | None  # Each row's levels, if the rows are in memory.

    def codes(self, rows: CodedRows) -> list[Array]:
        return self.known or rows.codes_in(self.groupings)


class _ColumnSums(NamedTuple):
    """Weighted sums of the working columns and responses. The first column is the constant, so its are the weights."""

    totals: Array
    squares: Array
    by_level: list[Array]  # For each factor, (columns, levels).
    gram: Gram | None  # Unless the responses are too many.
    tables: list[Matrix]  # See `_tables`, if they were asked for.


def absorb(fit_rows: FitRows) -> tuple[FitRows, Gram | None]:
    """The same rows with the factors absorbed, and their cross-products unless they have many responses."""
    design = fit_rows.design
    width = design.layout.width + len(design.responses)
    check_room(design, "absorbing factors", design.layout.width if fit_rows.has_many_responses else width, width)
    levels = _levels(fit_rows)
    for grouping, term in zip(levels.groupings, design.formula.absorbed, strict=True):
        grouping.check_tidy(term)
    totals, squares, by_level, gram, tables = _summed(fit_rows, levels, with_tables=True)
    pairs = list(combinations(range(len(by_level)), 2))
    weighted, counts = (dict(zip(pairs, tables[start:], strict=False)) for start in (0, len(pairs)))
    absorber = Absorber([own[0].copy() for own in by_level], weighted, counts or None)
    means = totals / totals[0]
    centred = [own[1:] - means[1:, None] * own[0] for own in by_level]
    lengths = np.sqrt(np.maximum(squares - means * totals, _LEAST_SPREAD * squares))
    effects = [np.pad(own, ((1, 0), (0, 0))) for own in absorber.effects(centred, lengths[1:])]
    # What is taken from a column is its projection on the factors, so its products are sums times effects.
    if gram is None:
        taken_squares = np.append(0.0, sum(map(row_dots, centred, (own[1:] for own in effects), strict=True)))
    else:
        taken = np.zeros(gram.border.shape)
        taken[1:, 1:] = sum(own @ effect[1:].T for own, effect in zip(centred, effects, strict=True))
        taken_squares = taken.diagonal()
        gram = replace(gram, border=gram.border - (taken + taken.T) / 2, magnitudes=squares)
    absorption = Absorption(levels.groupings, absorber, effects, np.maximum(taken_squares, 0))
    if design.spec.weights is None or not absorber.is_uneven:
        return _absorbed(fit_rows, levels, absorption), gram
    corrected = _absorbed(fit_rows, levels, _corrected(fit_rows, levels, absorption, means, lengths))
    return corrected, gram and corrected.reduce(gram_of)


def _absorbed(fit_rows: FitRows, levels: _AbsorbedLevels, absorption: Absorption) -> FitRows:
    return fit_rows.under(replace(fit_rows.design, absorption=absorption), levels.known)


def _summed(
    fit_rows: FitRows, levels: _AbsorbedLevels, less: Array | None = None, with_tables: bool = False
) -> _ColumnSums:
    """One pass over the rows. `less` is first taken from each column."""
    sizes, many = list(map(len, levels.groupings)), fit_rows.has_many_responses

    def summed(rows: CodedRows) -> list[Any]:
        codes = levels.codes(rows)
        tables = _tables(rows, codes, sizes) if with_tables else []
        return [*_products_and_sums(rows.without_responses() if many else rows, codes, sizes, less), *tables]

    gram, *tallies = fit_rows.reduce(summed, add_each)
    by_level = [tally.total for tally in tallies[: len(sizes)]]
    tables = [_compressed(tally.total) for tally in tallies[len(sizes) :]]
    if not many or (rows := fit_rows.held) is None:
        return _ColumnSums(gram.border[0], gram.squares, by_level, gram, tables)
    from_responses = None if less is None else less[fit_rows.design.layout.width :]
    squares, *of_responses = level_sums(rows, levels.codes(rows), sizes, from_responses)
    by_level = [np.concatenate(both) for both in zip(by_level, of_responses, strict=True)]
    return _ColumnSums(by_level[0].sum(axis=1), np.append(gram.squares, squares), by_level, None, tables)


def _tables(rows: CodedRows, codes: Sequence[Array], sizes: Sequence[int]) -> list[Pile[Matrix]]:
    """For each pair of factors, the weight in each pair of levels. Then likewise the `counts` of an `Absorber`."""
    kept = [rows.frame.kept(own) for own in codes]
    weights = None if rows.frame.weights is None else rows.frame.kept(rows.frame.weights)
    return [
        pair_sums(kept[f], kept[g], values, (sizes[f], sizes[g]))
        for values in ([weights] if weights is None or len(kept) < 3 else [weights, np.sign(weights)])
        for f, g in combinations(range(len(kept)), 2)
    ]


def _products_and_sums(rows: CodedRows, codes: Sequence[Array], sizes: Sequence[int], less: Array | None) -> list[Any]:
    """The columns' cross-products, and then for each factor their weighted sums by level."""
    weights = rows.frame.weights
    sums = [GroupSums(rows.width, size, rows.size) for size in sizes]

    def tallied(span: Span, block: Block) -> Block:
        if less is not None:
            block.dense[:] -= less[: rows.width, None]
        vectors = block.dense if weights is None else block.dense * span.of(weights).view(np.float64)
        for own, levels in zip(sums, codes, strict=True):
            own.add(span.of(levels), vectors)
        return block if weights is None else block.scaled(np.sqrt(span.of(weights)))

    return [cross_products((tallied(*pair) for pair in rows.spans_and_blocks(weighted=False)), rows.width), *sums]


def _corrected(
    fit_rows: FitRows, levels: _AbsorbedLevels, absorption: Absorption, means: Array, lengths: Array
) -> Absorption:
    """Fit the factors to what they left of each column, again and again, until that gains nothing.

    Beside a row of weight 1e6, a level's sums keep only four digits of a row of weight 1e-6. But where light rows
    decide an effect, the heavy ones have little residual, so the sums of the residuals keep them all.
    """
    least = np.full(len(means), np.inf)
    for _ in range(_MOST_CORRECTIONS):
        left = _summed(_absorbed(fit_rows, levels, absorption), levels, less=means)
        steps = absorption.absorber.corrections(left.by_level, np.sqrt(left.squares))
        effects = [own + step for own, step in zip(absorption.effects, steps, strict=True)]
        absorption = replace(absorption, effects=effects)
        # How much the step takes from each column's squared length.
        gains = np.abs(sum(map(row_dots, left.by_level, steps, strict=True)))
        small = np.maximum(_SMALL_GAIN**2 * left.squares, (_BESIDE_COLUMN * lengths) ** 2)
        if (gains <= np.where(gains < least / 4, _NO_GAIN**2 * left.squares, small)).all():
            return absorption
        least = np.minimum(least, gains)
    raise LinfitError(NOT_CONVERGED)


def _levels(fit_rows: FitRows) -> _AbsorbedLevels:
    """Those that the kept rows have."""
    terms = fit_rows.design.formula.absorbed

    def numbered(rows: CodedRows) -> list[tuple[Grouping, Array]]:
        frame = rows.frame
        found = [Grouping.of([frame.grouped_by[node.key] for node in term]) for term in terms]
        if frame.keep is None and frame.weights is None:
            return found  # A level that has no row, such as a gap in a range of numbers, shows by its weight of zero.
        return [grouping.among(codes, frame.keep) for grouping, codes in found]

    if fit_rows.held is not None:
        groupings, codes = zip(*numbered(fit_rows.held), strict=True)
        return _AbsorbedLevels(groupings, list(codes))
    piles = fit_rows.reduce(lambda rows: [grouping.piled() for grouping, _ in numbered(rows)], add_each)
    return _AbsorbedLevels(tuple(pile.total for pile in piles), None)


def _compressed(table: Matrix) -> Matrix:
    return table if isinstance(table, np.ndarray) else scipy.sparse.csr_array(table)
