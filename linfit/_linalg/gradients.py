"""Conjugate gradients."""

from collections.abc import Callable

import numpy as np

from linfit._linalg.arrays import Array, nonzero, row_squares

# Iterations before the rate is judged, and the most that it may then promise to need.
_TRIAL, _PATIENCE = 15, 150

Operator = Callable[[Array], Array]


class Gradients:
    """Conjugate gradients for several right sides at once, which scipy's cannot take."""

    def __init__(self, times: Operator, right: Array, weights: Array, bounds: Array) -> None:
        self._times, self._scales, self._bounds = times, 1 / np.sqrt(nonzero(weights))[:, None], nonzero(bounds)
        self.solution, self._residual = np.zeros(right.shape), right.copy()

    def _excess(self) -> Array:
        return np.asarray(np.sqrt(row_squares((self._residual * self._scales).T)) / self._bounds)

    def run(self, precondition: Operator, most: int, impatient: bool = False) -> bool:
        """Whether it converged. If `impatient`, it stops as soon as its rate says that it would take long."""
        direction, previous, history = np.zeros(self.solution.shape), np.ones(len(self._bounds)), list[float]()
        for step in range(most):
            excess = self._excess()
            if not (live := ~(excess <= 1)).any():
                return True
            history.append(float(np.log(excess.max())))
            if impatient and step >= _TRIAL and not history[-1] * 10 <= (history[-11] - history[-1]) * _PATIENCE:
                return False
            improved = precondition(self._residual)
            current = np.einsum("ij,ij->j", self._residual, improved)
            direction = (improved + direction * (current / nonzero(previous))) * live
            moved, previous = self._times(direction), current
            size = current / nonzero(np.einsum("ij,ij->j", direction, moved)) * live
            self.solution += size * direction
            self._residual -= size * moved
        return bool((self._excess() <= 1).all())

    def refine(self, nearly_inverse: Operator) -> bool:
        """Go on with whole steps, and say whether they converged.

        Conjugate gradients would break down: a near inverse of a singular matrix magnifies the rounding error that lies
        along its null space, and that would decide their step lengths.
        """
        for _ in range(_PATIENCE):
            if (self._excess() <= 1).all():
                return True
            step = nearly_inverse(self._residual)
            self.solution += step
            self._residual -= self._times(step)
        return False
