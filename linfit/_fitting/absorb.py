"""The pass that finds what the absorbed factors take from each column."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from linfit._design.absorption import Absorption
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import FitRows, add_each
from linfit._design.room import check_room
from linfit._linalg.absorber import Absorber
from linfit._linalg.arrays import Array, Matrix
from linfit._linalg.block import Block
from linfit._linalg.products import Gram, cross_products
from linfit._linalg.tallies import GroupSums, pair_sums
from linfit._variables.grouping import Grouping


def absorb(fit_rows: FitRows) -> tuple[FitRows, Gram]:
    """The same rows with the factors absorbed, and their cross-products."""
    design, held = fit_rows.design, fit_rows.held
    width = design.layout.width + len(design.responses)
    check_room(design, "absorbing factors", width, width)
    groupings, known = _groupings(fit_rows)
    for grouping, term in zip(groupings, design.formula.absorbed, strict=True):
        grouping.check_tidy(term)

    def summed(rows: CodedRows) -> list[Any]:
        codes = known or rows.codes_in(groupings)
        weights = rows.frame.weights
        sums = [GroupSums(rows.width, len(grouping), rows.size) for grouping in groupings]

        def tallied(span: Any, block: Block) -> Block:
            vectors = block.dense if weights is None else block.dense * span.of(weights).view(np.float64)
            for own, levels in zip(sums, codes, strict=True):
                own.add(span.of(levels), vectors)
            return block if weights is None else block.scaled(np.sqrt(span.of(weights)))

        gram = cross_products((tallied(*pair) for pair in rows.spans_and_blocks(weighted=False)), rows.width)
        kept, row_weights = (
            [rows.frame.kept(own) for own in codes],
            None if weights is None else rows.frame.kept(weights),
        )
        pairs = combinations(zip(kept, groupings, strict=True), 2)
        return [gram, *sums, *(pair_sums(a, b, row_weights, (len(f), len(g))) for (a, f), (b, g) in pairs)]

    gram, *tallies = fit_rows.reduce(summed, add_each)
    sums = [tally.total for tally in tallies[: len(groupings)]]
    tables = [_compressed(tally.total) for tally in tallies[len(groupings) :]]
    # The first working column is the constant, so its sums are the levels' weights.
    absorber = Absorber(
        [own[0].copy() for own in sums], dict(zip(combinations(range(len(sums)), 2), tables, strict=True))
    )
    means = gram.border[0] / gram.border[0, 0]
    centred = [own[1:] - means[1:, None] * own[0] for own in sums]
    lengths = np.sqrt(np.maximum(gram.squares - means * gram.border[0], 1e-6 * gram.squares))
    effects = [np.pad(own, ((1, 0), (0, 0))) for own in absorber.effects(centred, lengths[1:])]
    taken = np.zeros(gram.border.shape)
    taken[1:, 1:] = sum(own @ effect[1:].T for own, effect in zip(centred, effects, strict=True))
    absorption = Absorption(groupings, absorber, effects, np.maximum(taken.diagonal(), 0))
    design = replace(design, absorption=absorption)
    absorbed = replace(fit_rows, design=design, held=held and CodedRows(design, held.frame, known))
    return absorbed, replace(gram, border=gram.border - (taken + taken.T) / 2, magnitudes=gram.squares)


def _groupings(fit_rows: FitRows) -> tuple[tuple[Grouping, ...], list[Array] | None]:
    """Each absorbed factor's levels and, for rows in memory, their codes."""
    terms = fit_rows.design.formula.absorbed

    def numbered(rows: CodedRows) -> list[tuple[Grouping, Array]]:
        return [Grouping.of([rows.frame.grouped_by[node.key] for node in term]) for term in terms]

    if fit_rows.held is not None:
        groupings, codes = zip(*numbered(fit_rows.held), strict=True)
        return groupings, list(codes)
    piles = fit_rows.reduce(lambda rows: [grouping.piled() for grouping, _ in numbered(rows)], add_each)
    return tuple(pile.total for pile in piles), None


def _compressed(table: Matrix) -> Matrix:
    return table if isinstance(table, np.ndarray) else scipy.sparse.csr_array(table)
