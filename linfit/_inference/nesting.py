"""Whether one fit's column space lies in another's, judged from the rows and not from labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linfit._data.values import Factor, Value, as_factor
from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each, agree, checksums, model_frame
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.row_values import FittedBlock, each_block, fitted_blocks
from linfit._linalg.arrays import EPS, Array, nonzero, row_squares
from linfit._linalg.tallies import GroupSums
from linfit._linalg.whitened import Whitened
from linfit._variables.model_frame import ModelFrame

# Values that differ by less than this share are the same, computed in two ways.
_SAME = 1e-13
# Rounding turns a column space by this much for each unit of its condition, but is never allowed more than the second.
_TURN, _MOST_TURN = 64 * EPS, 1e-2
# A direction that is further than this angle from a column space is outside it.
_ANGLE = 1e-6


def paired[T](first: Fit, second: Fit, function: Callable[[CodedRows, CodedRows], T], merge: Callable[[T, T], T]) -> T:
    """Reduce over the same rows as each fit codes them."""
    if first.rows.held is not None and second.rows.held is not None:
        _check_same_rows(first.rows.held.frame, second.rows.held.frame)
        return function(first.rows.held, second.rows.held)
    if first.rows.held is not None or second.rows.held is not None:
        raise LinfitError("a fit to data in memory cannot be compared with one to data that is read in pieces")
    design, source = first.design, second.rows.source

    def on(rows: CodedRows) -> tuple[T, Any]:
        frame = model_frame(rows.frame.evaluator.chunk, design.spec, design.learned, False)
        _check_same_rows(frame, rows.frame)
        return function(CodedRows(design, frame), rows), checksums(frame, design.formula)

    also = design.spec.columns(source.header)
    result, found = second.rows.reduce(on, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]), also)
    if not agree(found, first.rows.checksums, first.rows.checksums):
        raise LinfitError("the fits were made from different data")
    return result


def _check_same_rows(first: ModelFrame, second: ModelFrame) -> None:
    counts = first.count(first.keep), second.count(second.keep)
    same = counts[0] == counts[1]
    if same and first.size == second.size and (first.keep is not None or second.keep is not None):
        masks = [np.ones(frame.size, bool) if frame.keep is None else frame.keep for frame in (first, second)]
        same = np.array_equal(masks[0], masks[1])
    if not same:
        raise LinfitError(
            f"the fits use different rows ({counts[0]:,} and {counts[1]:,}). "
            "Drop the rows with missing values first, so that both fits have the same ones."
        )


def _check_same_problem(small: Fit, big: Fit, first: ModelFrame, second: ModelFrame) -> None:
    def same(a: Array, b: Array) -> bool:
        return bool(np.array_equal(a, b) or np.allclose(a, b, rtol=_SAME, atol=0))

    assert first.response is not None and second.response is not None
    if not same(first.kept(first.response.columns[small.response]), second.kept(second.response.columns[big.response])):
        raise LinfitError(
            f"the fits have different responses, or different rows: {small.response_text!r} and {big.response_text!r}"
        )
    if first.weights is not None or second.weights is not None:
        weights = [
            frame.kept(np.ones(frame.size) if frame.weights is None else frame.weights) for frame in (first, second)
        ]
        if not same(*weights):
            raise LinfitError("the fits have different weights")


def _evidently_nested(small: Fit, big: Fit, same_problem: bool) -> bool:
    """Whether the small fit's terms are among the big one's, and their variables hold the very same values."""
    own, other = small.design.formula, big.design.formula
    if not (set(own.keys) <= set(other.keys) and own.intercept <= other.intercept):
        return False
    if not {frozenset(node.key for node in term) for term in own.absorbed} <= {
        frozenset(node.key for node in term) for term in other.absorbed
    }:
        return False
    if not all(shape.complete for shape in big.design.layout.shapes):
        return False
    if small.rows.held is None or big.rows.held is None:
        sums = small.rows.checksums
        return bool(sums) and agree(sums, big.rows.checksums, sums) and small.response == big.response
    first, second = small.rows.held.frame, big.rows.held.frame
    _check_same_rows(first, second)
    if same_problem:
        _check_same_problem(small, big, first, second)
    values = {node.key: value for node, value in zip(other.variables, second.values, strict=True)}
    pairs = [(value, values[node.key]) for node, value in zip(own.variables, first.values, strict=True)]
    pairs += [(value, second.grouped_by[key]) for key, value in first.grouped_by.items()]
    return np.array_equal(_offset(first), _offset(second)) and all(
        type(a) is type(b) and np.array_equal(first.kept(_array(a)), second.kept(_array(b))) for a, b in pairs
    )


def _array(value: Value) -> Array:
    return value.codes if isinstance(value, Factor) else value.values if value.exact is None else as_factor(value).codes


def is_nested(small: Fit, big: Fit, same_problem: bool = True) -> bool:
    """Project a few fixed, generic directions of the small space on the big one, and see what is left.

    With `same_problem`, the fits must share their response and weights, and their offsets may differ only within the
    big space.
    """
    if _evidently_nested(small, big, same_problem):
        return True
    directions = _Directions.generic(small)

    def probes(first: CodedRows, second: CodedRows) -> Array:
        found = each_block(small, first, directions.values, 2)
        if same_problem:
            own, other = _offset(first.frame), _offset(second.frame)
            gap = np.where(np.isclose(own, other, rtol=_SAME, atol=0), 0.0, own - other)
            found = np.vstack([found, np.broadcast_to(gap, first.size)])
        return found

    def products(first: CodedRows, second: CodedRows) -> list[Any]:
        if same_problem:
            _check_same_problem(small, big, first.frame, second.frame)
        found, start = probes(first, second), 0
        total, squares = np.zeros((second.width, len(found))), np.zeros(len(found))
        groupings = () if big.design.absorption is None else big.design.absorption.groupings
        by_level = [GroupSums(len(found), len(grouping), second.size) for grouping in groupings]
        for part in fitted_blocks(big, second):
            own = part.weighted(found[:, start : (start := start + len(part))])
            total += part.block.transposed_times(part.weighted(own).T)
            squares += row_squares(own)
            for sums, codes in zip(by_level, part.absorbed_codes, strict=True):
                sums.add(codes, part.weighted(own))
        return [total, squares, *by_level]

    crossed, squares, *by_level = paired(small, big, products, add_each)
    nearest = _Directions.nearest(big, crossed, [sums.total for sums in by_level], np.sqrt(squares))

    def leftover(first: CodedRows, second: CodedRows) -> list[Array]:
        gaps, weights = (
            probes(first, second) - each_block(big, second, nearest.values, len(squares)),
            second.frame.weights,
        )
        return [row_squares(gaps) if weights is None else gaps**2 @ second.frame.kept(weights)]

    angle = _ANGLE + _slack(small) + _slack(big)
    return bool((paired(small, big, leftover, add_each)[0] <= angle**2 * squares).all())


class _Directions(NamedTuple):
    """Vectors in a fit's column space."""

    coef: Array  # A column for each, on the working columns.
    effects: list[Array]  # A row for each, on the levels of each absorbed factor.

    def values(self, part: FittedBlock) -> Array:
        by_level = (own.take(codes, axis=1) for own, codes in zip(self.effects, part.absorbed_codes, strict=True))
        return np.asarray(sum(by_level, part.block.times(self.coef).T))

    @classmethod
    def generic(cls, fit: Fit) -> _Directions:
        solution, absorption, random = fit.solution, fit.design.absorption, np.random.default_rng(0).standard_normal
        block = random((2, len(solution.reciprocals))) if solution.has_block else None
        coef = solution.unwhiten(Whitened(random((2, solution.root.shape[1])), block))
        weights = [] if absorption is None else absorption.absorber.weights
        return cls(coef, [random((2, len(own))) / np.sqrt(nonzero(own)) for own in weights])

    @classmethod
    def nearest(cls, fit: Fit, crossed: Array, by_level: list[Array], lengths: Array) -> _Directions:
        """The projections of some vectors, from their products with the working columns and their sums by level."""
        solution, absorption = fit.solution, fit.design.absorption
        coef = solution.unwhiten(solution.whiten(crossed[: solution.width].T))
        if absorption is None:
            return cls(coef, [])
        coef[0] -= crossed[0] / absorption.absorber.weights[0].sum()  # The factors' effects hold the mean too.
        return cls(coef, absorption.absorber.effects(by_level, lengths))


def _offset(frame: ModelFrame) -> Array:
    return np.zeros(1) if frame.offset is None else frame.kept(frame.offset)


def _slack(fit: Fit) -> float:
    """The angle by which rounding, in the data too, may have turned the column space."""
    solution = fit.solution
    norms = fit.design.unshifted_norms(solution.factor)
    return float(min(_TURN * (norms * np.sqrt(solution.variances)).max(initial=0), _MOST_TURN))


def spans_same(first: Fit, second: Fit) -> bool:
    nested = is_nested(first, second, same_problem=False)
    return nested and first.rank == second.rank and is_nested(second, first, same_problem=False)
