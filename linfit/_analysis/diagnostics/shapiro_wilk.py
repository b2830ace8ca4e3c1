"""The Shapiro–Wilk test, with Royston's (1992) approximations.

scipy's has normal quantiles of lower precision, which moves its p-values from R's in the eighth digit.
"""

import math

import numpy as np
import scipy
from numpy.polynomial.polynomial import polyval

from linfit._linalg.arrays import Array

FEWEST, MOST = 3, 5000
# Corrections to the two outermost weights, as polynomials in 1/√n.
_OUTERMOST = (
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def shapiro_wilk(values: Array) -> tuple[float, float]:
    """W, the squared correlation of the ordered values with normal scores, and P(a smaller one)."""
    n, ordered = len(values), np.sort(values) - values.mean()
    weights = scipy.special.ndtri((np.arange(n) + 0.625) / (n + 0.25))
    weights /= np.linalg.norm(weights)
    if n > FEWEST:
        ends = 2 if n > 5 else 1
        for i in range(ends):
            weights[i] -= polyval(n**-0.5, _OUTERMOST[i])
            weights[-1 - i] = -weights[i]
        weights[ends:-ends] *= math.sqrt(1 - 2 * (weights[:ends] ** 2).sum()) / np.linalg.norm(weights[ends:-ends])
    w = min(float((weights @ ordered) ** 2 / (ordered @ ordered)), 1.0)
    if n == FEWEST:
        return w, max(0.0, 6 / math.pi * math.asin(w**0.5) - 2)
    gap = np.log1p(-w)
    if n < 12:
        gap = -np.log(np.maximum(0.459 * n - 2.273 - gap, 0))
        mean, spread = (
            polyval(n, (0.544, -0.39978, 0.025054, -6.714e-4)),
            polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322)),
        )
    else:
        size = math.log(n)
        mean, spread = (
            polyval(size, (-1.5861, -0.31082, -0.083751, 0.0038915)),
            polyval(size, (-0.4803, -0.082676, 0.0030302)),
        )
    return w, float(scipy.special.ndtr((mean - gap) / np.exp(spread)))
