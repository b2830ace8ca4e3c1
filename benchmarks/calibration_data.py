"""The data of the calibration's designs.

A generator draws one data set. Its `y` holds a true null, and an alternative adds a multiple of its `signal` to `y`.
"""

import numpy as np
import pandas as pd
from scipy import signal, stats


def _ar1(rng, rho, *shape):
    """Stationary AR(1) series of variance 1, along the last axis."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def _shared(rng, codes, share):
    """Values of variance 1, of which this share is common to the rows that have the same code."""
    common = rng.normal(size=codes.max() + 1)[codes]
    return np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=len(codes))


def _grid(*sizes):
    """Each factor's codes in a full factorial, the last varying fastest: (2, 2) gives 0, 0, 1, 1 and 0, 1, 0, 1."""
    return np.indices(sizes).reshape(len(sizes), -1)


def _factor(codes):
    return pd.Categorical.from_codes(codes, list("abcdefghijklmnopqrstuvwxyz")[: codes.max() + 1])


def lognormal_sizes(clusters, median):
    """The quantiles of a lognormal distribution with σ = 1, rounded up."""
    return np.ceil(stats.lognorm.ppf((np.arange(clusters) + 0.5) / clusters, 1, scale=median)).astype(int)


def cluster_trial(rng, sizes, treated, correlation=0.3):
    """Some clusters are treated at random. `x` is ±0.5, and `w` is a weight that has no bearing on the errors."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = (rng.permutation(len(sizes)) < treated)[g] - 0.5
    w = rng.lognormal(size=len(sizes))[g]
    return pd.DataFrame({"g": g, "x": x, "w": w, "y": _shared(rng, g, correlation), "signal": x})


def cluster_survey(rng, sizes):
    """Three covariates, each correlated within clusters, as the errors are."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    x, u, v, y = (_shared(rng, g, 0.5) for _ in range(4))
    return pd.DataFrame({"g": g, "x": x, "u": u, "v": v, "y": y, "signal": x})


def cluster_arms(rng, sizes, arms):
    """Clusters are dealt equally to the arms, and the alternative moves the first arm."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    arm = rng.permutation(len(sizes))[g] % arms
    return pd.DataFrame({"g": g, "arm": _factor(arm), "y": _shared(rng, g, 0.3), "signal": 1.0 * (arm == 0)})


def policy(rng, units, periods, treated):
    """The first units are treated in the later half of the periods. A unit's errors are AR(1) at 0.7."""
    g, t = _grid(units, periods)
    ever = 1.0 * (g < treated)
    x = ever * (t >= periods // 2)
    y = rng.normal(size=units)[g] + rng.normal(size=periods)[t] + _ar1(rng, 0.7, units, periods).ravel()
    return pd.DataFrame({"g": g, "t": t, "ever": ever, "x": x, "y": y, "signal": x})


def crossed(rng, units, periods, share):
    """`x` and the errors each take this share of their variance from the unit, and as much from the period."""
    g, t = _grid(units, periods)
    x, y = ((_shared(rng, g, 2 * share) + _shared(rng, t, 2 * share)) / np.sqrt(2) for _ in range(2))
    return pd.DataFrame({"g": g, "t": t, "x": x, "y": y, "signal": x})


def series(rng, rows, rho):
    """Three covariates and the errors are independent AR(1) series."""
    x, u, v, y = _ar1(rng, rho, 4, rows)
    return pd.DataFrame({"x": x, "u": u, "v": v, "y": y, "signal": x})


def path(rng, x):
    """A given `x`, such as a trend or a step, with errors that are AR(1) at 0.5."""
    return pd.DataFrame({"x": x, "y": _ar1(rng, 0.5, len(x)), "signal": x}, dtype=float)


def panel(rng, units, periods, rho, common=0.0):
    """`x` and the errors are AR(1) in each unit, and take the share `common` from one series that all units have."""
    g, t = _grid(units, periods)
    own, shared = _ar1(rng, rho, 2, units, periods), _ar1(rng, rho, 2, 1, periods)
    x, y = (np.sqrt(1 - common) * own + np.sqrt(common) * shared).reshape(2, -1)
    return pd.DataFrame({"g": g, "t": t, "x": x, "y": y + rng.normal(size=units)[g], "signal": x})


def visits(rng, subjects, missing=0.0):
    """Two groups, seen five times. Each subject has a level and a slope, and AR(1) errors whose spread grows."""
    s, t = _grid(subjects, 5)
    levels, slopes = rng.normal(size=(2, subjects))
    y = levels[s] + 0.5 * slopes[s] * t + (0.5 + 0.25 * t) * _ar1(rng, 0.5, subjects, 5).ravel()
    data = pd.DataFrame({"s": _factor(s), "group": _factor(s % 2), "t": t, "y": y, "signal": 1.0 * t})
    return data[rng.random(len(data)) >= missing]


def split_plot(rng):
    """Four blocks, three whole plots `a` in each, and four subplots `b` in each of those."""
    block, a, b = _grid(4, 3, 4)
    y = rng.normal(size=4)[block] + _shared(rng, 3 * block + a, 0.5)
    return pd.DataFrame({"block": _factor(block), "a": _factor(a), "b": _factor(b), "y": y, "signal": 1.0 * (a == 0)})


def latin_square(rng):
    """Six treatments. Rows, columns and plots have standard deviations of 0.5, 2 and 1."""
    row, column = _grid(6, 6)
    y = 0.5 * rng.normal(size=6)[row] + 2 * rng.normal(size=6)[column] + rng.normal(size=36)
    factors = {"row": _factor(row), "column": _factor(column), "a": _factor((row + column) % 6)}
    return pd.DataFrame({**factors, "y": y, "signal": 1.0})


def pots(rng):
    """Three treatments of five pots, each with 2 to 12 plants. Pots have half of the variance."""
    pot = np.repeat(np.arange(15), rng.integers(2, 13, size=15))
    a = pot % 3
    return pd.DataFrame({"pot": _factor(pot), "a": _factor(a), "y": _shared(rng, pot, 0.5), "signal": 1.0 * (a == 0)})


def cells(rng, sizes, spreads):
    """Independent rows in cells of these sizes and standard deviations. The alternative moves the first cell."""
    a = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame({"a": _factor(a), "y": rng.normal(size=len(a)) * np.take(spreads, a), "signal": 1.0 * (a == 0)})


def fan(rng, rows):
    """Independent rows, whose variance is proportional to a lognormal `x`."""
    x = rng.lognormal(sigma=0.7, size=rows)
    u, v, errors = rng.normal(size=(3, rows))
    return pd.DataFrame({"x": x, "u": u, "v": v, "y": np.sqrt(x) * errors, "signal": x})
