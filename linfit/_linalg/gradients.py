"""Conjugate gradients."""

from collections.abc import Callable

import numpy as np

from linfit._linalg.arrays import Array, nonzero, row_squares

# The rate is judged over this share of the iterations that may be foreseen, after half as many more.
_WINDOW = 1 / 15
_MOST_STEPS = 150
# Long sums leave rounding error in a right side, and no step removes the part that lies along the null space. So a
# residual that has come within this multiple of its bound may end there, once it stops falling.
_ROUNDING = 100
# It has stopped at this multiple of its least so far. Conjugate gradients go up and down on their way.
_RISEN, _LEVELLED = 4, 0.95

Operator = Callable[[Array], Array]


class Gradients:
    """Conjugate gradients for several right sides at once, which scipy's cannot take."""

    def __init__(self, times: Operator, right: Array, weights: Array, bounds: Array) -> None:
        self._times, self._scales, self._bounds = times, 1 / np.sqrt(nonzero(weights))[:, None], nonzero(bounds)
        self.solution, self._residual = np.zeros(right.shape), right.copy()
        self._least = np.full(len(bounds), np.inf)

    def _excess(self, stopped: float) -> Array:
        """Each column's residual over its bound, or 0 if that column is done."""
        excess = np.sqrt(row_squares((self._residual * self._scales).T)) / self._bounds
        done = (excess <= 1) | ((self._least <= _ROUNDING) & (excess > stopped * self._least))
        self._least = np.minimum(self._least, excess)
        return np.where(done, 0.0, excess)

    def run(self, precondition: Operator, most: int, patience: int | None) -> bool:
        """Whether it converged. It stops as soon as its rate says that it needs over `patience` more iterations."""
        direction, previous, history = np.zeros(self.solution.shape), np.ones(len(self._bounds)), list[float]()
        for _ in range(most):
            excess = self._excess(_RISEN)
            if not (live := excess != 0).any():
                return True
            history.append(float(np.log(excess.max())))
            if not np.isfinite(history[-1]) or (patience and _stalls(history, patience)):
                return False
            improved = precondition(self._residual)
            current = np.einsum("ij,ij->j", self._residual, improved)
            direction = (improved + direction * (current / nonzero(previous))) * live
            moved, previous = self._times(direction), current
            size = current / nonzero(np.einsum("ij,ij->j", direction, moved)) * live
            self.solution += size * direction
            self._residual -= size * moved
        return False

    def refine(self, nearly_inverse: Operator) -> bool:
        """Take whole steps, and say whether they converged.

        Conjugate gradients would break down: a near inverse of a singular matrix magnifies the rounding error that lies
        along its null space, and that would decide their step lengths.
        """
        for _ in range(_MOST_STEPS):
            if not self._excess(_LEVELLED).any():
                return True
            step = nearly_inverse(self._residual)
            self.solution += step
            self._residual -= self._times(step)
        return False


def _stalls(history: list[float], patience: int) -> bool:
    """From the logarithm of the excess at each iteration, which must come down to zero."""
    window = round(patience * _WINDOW)
    if len(history) <= 1.5 * window:
        return False
    rate = (history[-1 - window] - history[-1]) / window
    return history[-1] > rate * patience
