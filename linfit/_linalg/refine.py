"""Iterative refinement, with residuals and their sums in twice the working precision."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from linfit._linalg.arrays import EPS, Array, cholesky_of, inverse_of
from linfit._linalg.block import Block
from linfit._linalg.solution import Solution

# A step leaves about eps × condition of the error that it found, and at most this many times that.
_MARGIN = 16
_STEPS = 5
# R⁻¹ is corrected between these condition numbers. Below, it has lost few digits; above, it has too few to start from.
_ILL_CONDITIONED, _HOPELESS = 100, 1e-2 / EPS


def _halves(values: Array) -> tuple[Array, Array]:
    """Two parts of 26 bits each, whose products are exact."""
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _exact_product(a: Array, a_halves: tuple[Array, Array], b: Array) -> tuple[Array, Array]:
    """a·b as its rounded value and the rounding error (Dekker)."""
    (a1, a2), (b1, b2), product = a_halves, _halves(b), a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b as its rounded value and the rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _summable(values: Array, errors: Array, axis: int) -> tuple[Array, Array]:
    """values + errors as a part that adds up exactly along `axis`, in any order, and a tiny remainder."""
    bound = 4 * np.abs(values).sum(axis=axis, keepdims=True)
    high = (values + bound) - bound
    return high, (values - high) + errors


@dataclass(frozen=True)
class Misfit:
    """[B Y]'E as `high + low`, and E'E, for residuals E."""

    high: Array
    low: Array
    products: Array

    def __add__(self, other: Misfit) -> Misfit:
        high, error = _exact_sum(self.high, other.high)
        return Misfit(high, self.low + other.low + error, self.products + other.products)


def misfit(blocks: Iterable[Block], combinations: Array) -> Misfit:
    """For E = [B Y] · combinations."""
    count, weights = combinations.shape[1], combinations.T
    total = Misfit(np.zeros(weights.shape), np.zeros(weights.shape), np.zeros((count, count)))
    for block in blocks:
        values, columns = block.entries()
        halves = _halves(values)
        sums, residuals = np.zeros((2, *weights.shape)), np.empty((count, len(block)))
        for j in range(count):
            high, low = _summable(*_exact_product(values, halves, weights[j][columns]), axis=0)
            residuals[j], rest = _exact_sum(high.sum(axis=0), low.sum(axis=0))
            product, error = _exact_product(values, halves, residuals[j])
            for part, terms in zip(sums, _summable(product, error + values * rest, axis=1), strict=True):
                np.add.at(part[j], columns, terms if block.cells else terms.sum(axis=1, keepdims=True))
        total += Misfit(sums[0], sums[1], np.array([(residuals * row).sum(axis=1) for row in residuals]))
    return total


def needs_refinement(solution: Solution, accuracy: float, sigma_accuracy: float) -> bool:
    """Whether the relative rounding error may exceed `accuracy` in a coefficient, or `sigma_accuracy` in σ.

    A coefficient that is near zero is judged on the scale of the residuals instead.
    """
    if not solution.rank:
        return False
    errors, condition = np.sqrt(solution.variances[solution.kept]), solution.condition
    for j in range(solution.coef.shape[1]):
        coef = np.abs(solution.coef[:, j])
        fitted, residual = float(solution.scales.dot(coef)), solution.rss.item(j) ** 0.5
        if EPS * fitted > sigma_accuracy * residual:
            return True
        error = EPS * (fitted + condition * residual)
        if error > accuracy * residual and error > accuracy * (coef[solution.kept] / errors).min():
            return True
    return False


def refine_inverse(solution: Solution, misfit_of: Callable[[Array], Misfit]) -> Solution:
    """Correct R⁻¹, and so the standard errors, by the Cholesky factor of (BR⁻¹)'BR⁻¹, which should be the identity."""
    inverse = solution.factor.inverse
    if inverse is None or not _ILL_CONDITIONED < solution.condition < _HOPELESS:
        return solution
    no_responses = np.zeros((solution.coef.shape[1], len(inverse)))
    correction = cholesky_of(misfit_of(np.concatenate([solution.root, no_responses])).products)
    if correction is None:
        return solution
    return replace(solution, factor=replace(solution.factor, inverse=inverse @ inverse_of(correction)))


def refine(solution: Solution, misfit_of: Callable[[Array], Misfit]) -> Solution:
    """Correct the coefficients and the residual sums of squares until they no longer change."""
    errors, condition = np.sqrt(solution.variances[solution.kept]), solution.condition
    start, previous = solution, np.inf
    for _ in range(_STEPS):
        found = misfit_of(np.concatenate([-solution.coef, np.eye(solution.coef.shape[1])]))
        explained = start.whiten((found.high + found.low)[:, : start.width])  # The effects of the residuals.
        size = float(explained.squares.sum())
        if not size < previous:
            break
        coef, rss = (
            solution.coef + start.unwhiten(explained),
            np.maximum(found.products.diagonal() - explained.squares, 0),
        )
        solution, previous = replace(solution, coef=coef, rss=rss), size
        if (_MARGIN * condition * np.outer(errors, np.sqrt(explained.squares)) <= np.abs(coef[start.kept])).all():
            break
    return solution
