"""Leverages, and the rows whose leverage is too near to 1 for 1 - h to keep its digits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linfit._design.coded_rows import CodedRows, plan_of
from linfit._fit import Fit
from linfit._inference.row_values import FittedBlock, fitted_blocks
from linfit._linalg.arrays import EPS, Array, row_squares
from linfit._linalg.lengths import RowSquares
from linfit._linalg.solution import Solution
from linfit._linalg.whitened import Whitened, stacked

# Above this leverage, 1 - h and the residual are found from the other rows.
NEAR_ONE = 1 - 1e-5
# A share of a level that is this near to 1 is all of it: it is one weight over a sum of that weight alone.
_ALONE = 1 - 16 * EPS
# From the other rows, √(1 - h) is good to the larger of these, the second times the condition. Less is zero.
_ZERO, _ROUNDING = 1e-10, 64 * EPS


def basis_rows(part: FittedBlock) -> Whitened:
    """The rows of Q, an orthonormal basis for the weighted columns."""
    rows = _unweighted_basis(part)
    return rows if part.weights is None else rows.scaled(np.sqrt(part.weights))


def _unweighted_basis(part: FittedBlock) -> Whitened:
    """With absorbed factors, their basis comes first. It holds the constant, which is the solution's first effect."""
    rows, absorption = part.fit.solution.whiten_rows(part.block), part.fit.design.absorption
    if absorption is None:
        return rows
    dummies = absorption.basis_rows(part.absorbed_codes)
    return Whitened(np.hstack([dummies.dense, rows.dense[:, 1:]]), dummies.block)


def has_basis(fit: Fit) -> bool:
    return fit.design.absorption is None or fit.design.absorption.absorber.has_basis


def constant_sign(solution: Solution) -> float:
    """With absorbed factors, the first effect is that of the constant column, or of its negative."""
    return float(np.sign(solution.root[0, 0]))


def on_effects(fit: Fit, functions: Whitened) -> Whitened:
    """From rows on the columns of Q, their part on the solution's own effects."""
    if (absorption := fit.design.absorption) is None:
        return functions
    weights = absorption.absorber.weights[absorption.absorber.needed[0]]
    on_levels = constant_sign(fit.solution) * np.sqrt(weights / weights.sum())
    constant = np.zeros((len(functions), 1)) if functions.block is None else functions.block_times(on_levels[:, None])
    slopes = functions.dense[:, functions.dense.shape[1] - fit.solution.rank + 1 :]
    return Whitened(np.hstack([constant, slopes]))


def dense_squares(fit: Fit) -> RowSquares:
    """The squared length of each unweighted row, on the solution's dense effects."""
    return RowSquares(fit.solution.root, plan_of(fit.design, len(fit.design.responses)).no_cells)


class MeanVariances:
    """The variance of each row's fitted mean, for σ = 1. Times the row's weight, that is its leverage."""

    def __init__(self, fit: Fit) -> None:
        self._solution, self._dense = fit.solution, dense_squares(fit)

    def __call__(self, part: FittedBlock) -> Array:
        if part.fit.design.absorption is not None:
            return _unweighted_basis(part).squares
        variances = self._dense(part.block)
        if self._solution.has_block:
            variances += self._solution.block_entries(part.block)[1] ** 2
        return variances

    def leverages(self, part: FittedBlock) -> Array:
        return self(part) if part.weights is None else self(part) * part.weights


class HighLeverage(NamedTuple):
    """Of some rows with a leverage h above NEAR_ONE."""

    basis: Whitened
    rest: Array  # 1 - h
    residuals: Array  # Weighted.

    @classmethod
    def of(cls, fit: Fit, parts: Sequence[Whitened]) -> HighLeverage:
        """From their rows of Q. The hat matrix H is idempotent and has He = 0, so over the other rows j,

        h(1 - h) = Σ Hᵢⱼ²    and    h·eᵢ = -Σ Hᵢⱼ·eⱼ.
        """
        basis = stacked(list(parts))
        rest, residuals = np.zeros((2, len(basis)))
        # A row that is alone in its level of the block is fitted exactly.
        alone = np.zeros(len(basis), bool) if basis.block is None else row_squares(basis.block) > _ALONE
        if alone.all():
            return cls(basis, rest, residuals)
        doubted = basis.take(np.flatnonzero(~alone))

        def sums(rows: CodedRows) -> Array:
            total = np.zeros((2, len(doubted)))
            for part in fitted_blocks(fit, rows, room=len(doubted) + basis.dense.shape[1]):
                hat = basis_rows(part).products(doubted)
                hat[hat > 0.5] = 0  # Only a row's own entry is that large.
                total += [row_squares(hat.T), part.weighted(part.residuals) @ hat]
            return total

        squares, pulls = fit.rows.reduce(sums) / doubted.squares
        zero = max(_ZERO, _ROUNDING * fit.solution.condition) ** 2
        rest[~alone], residuals[~alone] = np.where(squares > zero, [squares, -pulls], 0.0)
        return cls(basis, rest, residuals)
