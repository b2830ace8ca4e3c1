"""Random fits that are weighted (zeros too), aliased, offset, subsetted and missing rows, and their covariances."""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd

import linfit as lf

COVARIANCES = {
    "classical": None,
    **{kind: {"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": {"kind": "HAC", "lags": 2, "time": "t"},
    **{f"{kind} by cluster": {"kind": kind, "cluster": "c"} for kind in ("HC0", "HC1", "CR2", "CR3")},
    "two ways": {"kind": "HC1", "cluster": "c + d"},
    "default by cluster": {"cluster": "c"},
    "default in two ways": {"cluster": "c + d"},
    "cosines": {"kind": "HAC", "time": "t"},
    "HAC within units": {"kind": "HAC", "lags": 2, "time": "t %/% 4", "unit": "I(t %% 4)"},
    "cosines within units": {"kind": "HAC", "time": "t %/% 4", "unit": "I(t %% 4)"},
    "DK": {"kind": "DK", "lags": 1, "time": "t %/% 4"},
    "DK by cosines": {"kind": "DK", "time": "t %/% 2"},
    "Welch": {"kind": "Welch"},
}
# Each covariance gets a problem of its own in each round. Set LINFIT_ROUNDS for a longer search.
ROUNDS = int(os.environ.get("LINFIT_ROUNDS", 1))
CASES = [(name, 100 * round + i) for round in range(ROUNDS) for i, name in enumerate(COVARIANCES)]
# Each has x and g, and x2 is aliased.
_TERMS = ["x + x2 + z + g", "x * g + x2 + z", "x + x2 + g * h + z", "x + x2 + g + poly(u, 2) + z", "g + x + x2 + z:h"]
_TERMS += ["x + x2 + g + scale(z):h", "x + x2 + g + ns(u, 3) + z", "x + g + x2 + i(h, z) + I(u - mean(u))"]


class Problem(NamedTuple):
    frame: pd.DataFrame
    terms: str
    options: dict
    another: str = "s"  # A term that an update can add.

    def fit(self, terms="{}", *, response="y", frame=None, **options):
        """`terms` is the right side, with {} for the problem's own terms."""
        formula = f"{response} ~ {terms.format(self.terms)}"
        return lf.lm(formula, self.frame if frame is None else frame, **self.options | options)


def problem(seed, covariance=None, n=240, levels=(8, 5)):
    """a and b have these numbers of `levels`, c and d are clusters, t is a time, and k is a group."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 6)), [f"r{i}" for i in range(n)], ["z", "u", "o", "s", "v", "e"])
    frame["x"] = rng.normal(10, 2, n)
    frame["x2"], frame["t"] = 3 * frame.x - 2, rng.permutation(n)
    for name, values in {"g": "pqr", "h": "uv", "k": "KLM", "c": range(14), "d": range(9)}.items():
        frame[name] = rng.permutation(np.resize(list(values), n))
    frame["a"], frame["b"] = (rng.permutation(np.arange(n) % count) for count in levels)
    frame["u"] += 4 * (frame.k == "L")
    frame["w"] = rng.uniform(0.3, 3, n) * (rng.random(n) > 0.04)
    frame["y"] = 30 + frame.x + frame.o + (frame.g == "q") + np.sin(frame.a) + frame.pop("e") * (1 + frame.c / 10)
    for name in "y", "z", "g":
        frame.loc[frame.index[rng.integers(n, size=3)], name] = None
    options = {"weights": "w", "subset": "s > -1.4", "na_action": ["omit", "exclude"][rng.integers(2)]}
    terms = _TERMS[rng.integers(len(_TERMS))]
    if covariance == "Welch":  # It takes factors alone.
        return Problem(frame.assign(h2=frame.h + "2"), "g * h + h2 + offset(o)", options, "I(s > 0)")
    if rng.integers(2):
        return Problem(frame, f"{terms} + offset(o)", options)
    return Problem(frame, terms, options | {"offset": "o", "contrasts": "sum"})


def under(fit, covariance):
    return fit if COVARIANCES[covariance] is None else fit.robust(**COVARIANCES[covariance])
