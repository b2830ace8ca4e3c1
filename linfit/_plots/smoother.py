"""A robust local linear smoother."""

import numpy as np

from linfit._linalg.arrays import Array

_MOST_POINTS, _NODES, _SPAN, _REWEIGHTINGS = 3000, 40, 2 / 3, 3
# An outlier keeps this weight, so that a window of nothing else still has a mean.
_LEAST_TRUST = 1e-9
# In a window scaled to [-1, 1], a smaller variance of x cannot give a slope, so the curve takes the mean.
_NO_SPREAD = 1e-6


def lowess(x: Array, y: Array) -> tuple[Array, Array]:
    """Cleveland's lowess at some quantiles of x. Of many points, a fixed sample is used."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(rows) < 3:
        return x[:0], y[:0]
    if len(rows) > _MOST_POINTS:
        rows = np.random.default_rng(0).choice(rows, _MOST_POINTS)
    x, y = x[rows], y[rows]
    nodes = np.unique(np.quantile(x, np.linspace(0, 1, _NODES), method="nearest"))
    gaps = x - nodes[:, None]
    count = max(2, int(_SPAN * len(x)))
    reach = np.partition(np.abs(gaps), count - 1)[:, count - 1 : count]
    gaps = np.where(gaps == 0, 0, (gaps / reach).clip(-1, 1))
    near, trust = (1 - np.abs(gaps) ** 3) ** 3, np.ones(len(x))
    for _ in range(_REWEIGHTINGS + 1):
        weights = near * np.maximum(trust, _LEAST_TRUST)
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * gaps).sum(axis=1, keepdims=True)
        spread = (weights * (gaps - centre) ** 2).sum(axis=1, keepdims=True)
        curve = (weights * (1 - np.where(spread > _NO_SPREAD, centre * (gaps - centre) / spread, 0))) @ y
        misses = np.abs(y - np.interp(x, nodes, curve))
        trust = (1 - np.minimum(misses / (6 * np.median(misses) or np.inf), 1) ** 2) ** 2
    return nodes, curve
