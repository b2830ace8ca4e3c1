"""Under every covariance, a fit with absorbed factors has the errors of the fit with their dummies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import digits

STORES = pd.read_csv(Path(__file__).parents[2] / "docs" / "data" / "stores.csv")
STORES["g"] = np.where((STORES.treated == 1) & (STORES.quarter >= 5), "on", "off")
COVARIANCES = [
    *({"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC")),
    *({"kind": kind, "cluster": "c"} for kind in ("HC0", "CR2", "CR3")),
    {"kind": "HC0", "cluster": "c + d"},
]


@pytest.mark.parametrize(("kind", "errors"), [("CR2", ("0.9425", "1.8075")), ("CR3", ("0.9582", "1.8431"))])
def test_means_of_the_stores(kind, errors):
    means = lf.lm("sales ~ g | quarter", STORES).robust(kind, cluster="store").emmeans("g")
    assert means["SE"].tolist() == digits(*errors)


def panel(shape):
    """Factors a and b, which cross the clusters c and d unless the `shape` says otherwise."""
    rng, n = np.random.default_rng(3), 240
    frame = pd.DataFrame(
        {name: rng.integers(count, size=n) for name, count in {"a": 9, "b": 4, "c": 16, "d": 11}.items()}
    )
    frame = frame.assign(g=rng.choice(list("pqr"), n), x=rng.normal(size=n) + frame.a, t=rng.normal(size=n))
    frame["w"] = rng.uniform(0.5, 3, n) * (np.arange(n) % 50 != 49)
    if shape == "an outlier":
        frame.loc[0, "x"] = 1e5
    elif shape == "one treated row":
        frame["t"] = 1.0 * (frame.index == 0)
    elif shape == "one treated cluster":
        frame["t"] = 1.0 * (frame.c == 0)
    return frame.assign(y=frame.a + (frame.g == "q") + rng.normal(size=n) * (1 + frame.b))


SHAPES = ["crossed", "one treated row", "one treated cluster"]


def results(fit):
    means = fit.emmeans("g", weights="proportional")
    untreated = fit.emmeans("g", weights="proportional", at={"t": 0})
    tables = [means, untreated, means.pairs(adjust="none"), fit.estimate(["x", "t", "x + gq"]), fit.slopes("x")]
    return np.concatenate([pd.DataFrame(table).select_dtypes("number").to_numpy().ravel() for table in tables])


@pytest.mark.parametrize("options", COVARIANCES, ids=lambda options: " ".join(options.values()))
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", SHAPES)
def test_means_estimates_and_slopes_are_those_with_dummies(shape, weights, options):
    frame = panel(shape)
    for absorbed, dummies in ("a", "factor(a)"), ("a + b", "factor(a) + factor(b)"):
        ours = lf.lm(f"y ~ g + x + t | {absorbed}", frame, weights=weights).robust(**options)
        theirs = lf.lm(f"y ~ {dummies} + g + x + t", frame, weights=weights).robust(**options)
        assert_allclose(results(ours), results(theirs), rtol=1e-6, atol=1e-12)
