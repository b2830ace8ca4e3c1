"""The pass that finds what the absorbed factors take from each column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from linfit._design.absorption import Absorption
from linfit._design.coded_rows import CodedRows, Span
from linfit._design.fit_rows import FitRows, add_each
from linfit._design.room import check_room
from linfit._errors import LinfitError
from linfit._fitting.reduce import gram_of
from linfit._linalg.absorber import Absorber
from linfit._linalg.arrays import Array, Matrix, row_dots
from linfit._linalg.block import Block
from linfit._linalg.products import Gram, cross_products
from linfit._linalg.routes import NOT_CONVERGED
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._variables.grouping import Grouping

_MOST_CORRECTIONS = 40
# The corrections end at the first of these shares of a residual's length or, once they stop shrinking, at the second.
# The error in a slope is about the square of that.
_NO_GAIN, _SMALL_GAIN = 1e-12, 1e-6
# Of a column that the factors explain, only rounding is left. So this share of the column's own length is small too.
_BESIDE_COLUMN = 1e-10


def absorb(fit_rows: FitRows) -> tuple[FitRows, Gram]:
    """The same rows with the factors absorbed, and their cross-products."""
    design, held = fit_rows.design, fit_rows.held
    width = design.layout.width + len(design.responses)
    check_room(design, "absorbing factors", width, width)
    groupings, known = _groupings(fit_rows)
    for grouping, term in zip(groupings, design.formula.absorbed, strict=True):
        grouping.check_tidy(term)
    pairs = list(combinations(range(len(groupings)), 2))

    def summed(rows: CodedRows) -> list[Any]:
        codes = known or rows.codes_in(groupings)
        weights = rows.frame.weights
        kept = [rows.frame.kept(own) for own in codes]
        row_weights = None if weights is None else rows.frame.kept(weights)
        tallied_by = [row_weights] if row_weights is None or len(kept) < 3 else [row_weights, np.sign(row_weights)]
        tables = [
            pair_sums(kept[f], kept[g], values, (len(groupings[f]), len(groupings[g])))
            for values in tallied_by
            for f, g in pairs
        ]
        return [*_sums(rows, codes, groupings), *tables]

    gram, *tallies = fit_rows.reduce(summed, add_each)
    sums = [tally.total for tally in tallies[: len(groupings)]]
    tables = [_compressed(tally.total) for tally in tallies[len(groupings) :]]
    weighted, counts = (dict(zip(pairs, tables[start:], strict=False)) for start in (0, len(pairs)))
    # The first working column is the constant, so its sums are the levels' weights.
    absorber = Absorber([own[0].copy() for own in sums], weighted, counts or None)
    means = gram.border[0] / gram.border[0, 0]
    centred = [own[1:] - means[1:, None] * own[0] for own in sums]
    lengths = np.sqrt(np.maximum(gram.squares - means * gram.border[0], 1e-6 * gram.squares))
    effects = [np.pad(own, ((1, 0), (0, 0))) for own in absorber.effects(centred, lengths[1:])]
    taken = np.zeros(gram.border.shape)
    taken[1:, 1:] = sum(own @ effect[1:].T for own, effect in zip(centred, effects, strict=True))
    absorption = Absorption(groupings, absorber, effects, np.maximum(taken.diagonal(), 0))

    def absorbed(by: Absorption) -> FitRows:
        new = replace(design, absorption=by)
        return replace(fit_rows, design=new, held=held and CodedRows(new, held.frame, known))

    if design.spec.weights is not None and absorber.is_uneven:
        corrected = absorbed(_corrected(absorption, absorbed, means, lengths, known))
        return corrected, corrected.reduce(gram_of)
    return absorbed(absorption), replace(gram, border=gram.border - (taken + taken.T) / 2, magnitudes=gram.squares)


def _sums(
    rows: CodedRows, codes: Sequence[Array], groupings: Sequence[Grouping], less: Array | None = None
) -> list[Any]:
    """The columns' cross-products, and then for each factor their weighted sums by level. `less` is taken from each."""
    weights = rows.frame.weights
    sums = [GroupSums(rows.width, len(grouping), rows.size) for grouping in groupings]

    def tallied(span: Span, block: Block) -> Block:
        if less is not None:
            block.dense[:] -= less[:, None]
        vectors = block.dense if weights is None else block.dense * span.of(weights).view(np.float64)
        for own, levels in zip(sums, codes, strict=True):
            own.add(span.of(levels), vectors)
        return block if weights is None else block.scaled(np.sqrt(span.of(weights)))

    return [cross_products((tallied(*pair) for pair in rows.spans_and_blocks(weighted=False)), rows.width), *sums]


def _corrected(
    absorption: Absorption,
    absorbed: Callable[[Absorption], FitRows],
    means: Array,
    lengths: Array,
    known: list[Array] | None,
) -> Absorption:
    """Fit the factors to what they left of each column, again and again, until that gains nothing.

    Beside a row of weight 1e6, a level's sums keep only four digits of a row of weight 1e-6. But where light rows
    decide an effect, the heavy ones have little residual, so the sums of the residuals keep them all.
    """
    groupings, least = absorption.groupings, np.full(len(means), np.inf)
    for _ in range(_MOST_CORRECTIONS):
        gram, *tallies = absorbed(absorption).reduce(
            lambda rows: _sums(rows, known or rows.codes_in(groupings), groupings, means), add_each
        )
        sums = [tally.total for tally in tallies]
        steps = absorption.absorber.corrections(sums, np.sqrt(gram.squares))
        effects = [own + step for own, step in zip(absorption.effects, steps, strict=True)]
        absorption = replace(absorption, effects=effects)
        # How much the step takes from each column's squared length.
        gains = np.abs(sum(row_dots(own, step) for own, step in zip(sums, steps, strict=True)))
        small = np.maximum(_SMALL_GAIN**2 * gram.squares, (_BESIDE_COLUMN * lengths) ** 2)
        if (gains <= np.where(gains < least / 4, _NO_GAIN**2 * gram.squares, small)).all():
            return absorption
        least = np.minimum(least, gains)
    raise LinfitError(NOT_CONVERGED)


def _groupings(fit_rows: FitRows) -> tuple[tuple[Grouping, ...], list[Array] | None]:
    """Each absorbed factor's levels in the kept rows and, for rows in memory, their codes."""
    terms = fit_rows.design.formula.absorbed

    def numbered(rows: CodedRows) -> list[tuple[Grouping, Array]]:
        frame = rows.frame
        found = [Grouping.of([frame.grouped_by[node.key] for node in term]) for term in terms]
        if frame.keep is None and frame.weights is None:
            return found  # A level that has no row, such as a gap in a range of numbers, shows by its weight of zero.
        return [grouping.among(codes, frame.keep) for grouping, codes in found]

    if fit_rows.held is not None:
        groupings, codes = zip(*numbered(fit_rows.held), strict=True)
        return groupings, list(codes)
    piles = fit_rows.reduce(lambda rows: [grouping.piled() for grouping, _ in numbered(rows)], add_each)
    return tuple(pile.total for pile in piles), None


def _compressed(table: Matrix) -> Matrix:
    return table if isinstance(table, np.ndarray) else scipy.sparse.csr_array(table)
