"""Under every covariance, a fit with absorbed factors has the errors of the fit with their dummies."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._linalg.absorber import Absorber
from tests.support import digits

STORES = pd.read_csv(Path(__file__).parents[2] / "docs" / "data" / "stores.csv")
STORES["g"] = np.where((STORES.treated == 1) & (STORES.quarter >= 5), "on", "off")
COVARIANCES = [
    *({"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3")),
    *({"kind": "HAC", "time": "row", "lags": lags} for lags in (None, 4)),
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
    frame = frame.assign(
        g=rng.choice(list("pqr"), n), x=rng.normal(size=n) + frame.a, t=rng.normal(size=n), row=range(n)
    )
    frame["w"] = rng.uniform(0.5, 3, n) * (np.arange(n) % 50 != 49)
    if shape == "an outlier":
        frame.loc[0, "x"] = 1e5
    elif shape == "one treated row":
        frame["t"] = 1.0 * (frame.index == 0)
    elif shape == "one treated cluster":
        frame["t"] = 1.0 * (frame.c == 0)
    elif shape == "a level of one row":
        frame.loc[0, "a"] = 9
    elif shape == "a level within a cluster":
        frame.loc[frame.c == 0, "a"] = 9
    elif shape == "levels within clusters":
        frame["a"] = frame.c
    elif shape == "one treated cluster that holds most of a level":
        frame.loc[:99, "c"] = 0
        frame = frame.assign(t=1.0 * (frame.c == 0), a=frame.a.mask(frame.index < 108, 9))
    return frame.assign(y=frame.a + (frame.g == "q") + rng.normal(size=n) * (1 + frame.b))


SHAPES = [
    "crossed",
    "an outlier",
    "one treated row",
    "one treated cluster",
    "a level of one row",
    "a level within a cluster",
    "levels within clusters",
    "one treated cluster that holds most of a level",
]


def results(fit):
    means = fit.emmeans("g", weights="proportional")
    untreated = fit.emmeans("g", weights="proportional", at={"t": 0})
    tables = [means, untreated, means.pairs(adjust="none"), fit.estimate(["x", "t", "x + gq"]), fit.slopes("x")]
    return np.concatenate([pd.DataFrame(table).select_dtypes("number").to_numpy().ravel() for table in tables])


def assert_as_with_dummies(frame, weights, options):
    for absorbed, dummies in ("a", "factor(a)"), ("a + b", "factor(a) + factor(b)"):
        ours = lf.lm(f"y ~ g + x + t | {absorbed}", frame, weights=weights).robust(**options)
        theirs = lf.lm(f"y ~ {dummies} + g + x + t", frame, weights=weights).robust(**options)
        assert_allclose(results(ours), results(theirs), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("options", COVARIANCES, ids=str)
@pytest.mark.parametrize(
    ("shape", "weights"), [*zip(SHAPES, cycle(["w", None])), ("crossed", None), ("an outlier", "w")]
)
def test_means_estimates_and_slopes_are_those_with_dummies(shape, weights, options):
    assert_as_with_dummies(panel(shape), weights, options)


@pytest.mark.parametrize(
    "options", [{"kind": "HC1"}, {"kind": "HAC", "time": "row", "lags": 4}, {"kind": "HC0", "cluster": "c"}], ids=str
)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "an outlier"])
def test_they_are_so_without_a_basis_of_the_dummies(shape, weights, options, monkeypatch):
    monkeypatch.setattr(Absorber, "has_basis", False)
    assert_as_with_dummies(panel(shape), weights, options)


@pytest.fixture(scope="module")
def noise():
    """Two factors that are too large for leverages, and 30 clusters."""
    rng, n = np.random.default_rng(0), 15_000
    frame = pd.DataFrame({name: rng.integers(count, size=n) for name, count in {"a": 2300, "b": 2100, "c": 30}.items()})
    return frame.assign(x=rng.normal(size=n), y=rng.normal(size=n), w=rng.uniform(0.5, 2, n), row=np.arange(n))


@pytest.mark.parametrize(
    ("terms", "options", "unknown"),
    [
        ("I(c == 0)", {"cluster": "c"}, [True]),
        ("I(c == 0)", {"cluster": "a + c"}, [True]),
        ("I(c < 2)", {"cluster": "c"}, [False]),
        ("I(c < 2) + I(c == 1) + I(c > 20)", {"cluster": "c"}, [True, True, False]),
        ("I(c == 0) + I((c == 5) * x)", {"kind": "HC0", "cluster": "c"}, [True, True]),
        ("I(row == 7)", {"kind": "HC0"}, [True]),
        ("I(row == 7) + I(row < 4)", {"kind": "HC1"}, [True, False]),
    ],
)
def test_what_rests_on_one_cluster_or_row_is_nan_beside_two_large_factors(noise, terms, options, unknown):
    fit = lf.lm(f"y ~ {terms} | a + b", noise, weights="w").robust(**options)
    assert fit.se.isna().tolist() == unknown


def test_that_is_found_in_chunks_too(noise, tmp_path):
    noise.to_parquet(tmp_path / "noise.parquet", row_group_size=4000)
    fit = lf.lm("y ~ I(c == 0) + I(c > 20) | a + b", tmp_path / "noise.parquet")
    assert fit.robust(cluster="c").se.isna().tolist() == [True, False]
    assert lf.lm("y ~ I(row == 7) | a + b", tmp_path / "noise.parquet").robust("HC1").se.isna().all()


@pytest.mark.parametrize("decades", [3, 6])
def test_uneven_weights_take_only_two_even_solves_to_clear_all_the_clusters(noise, decades, monkeypatch):
    frame = noise.assign(w=10 ** np.random.default_rng(1).uniform(-decades, decades, len(noise)))
    fit, spreads, effects = lf.lm("y ~ x | a + b", frame, weights="w"), [], Absorber.effects

    def recorded(absorber, *arguments):
        cells = absorber.table(0, 1).data
        spreads.append(cells.max() / np.median(cells))
        return effects(absorber, *arguments)

    monkeypatch.setattr(Absorber, "effects", recorded)
    assert fit.robust(cluster="c").se.notna().all()
    assert len(spreads) == 2
    assert max(spreads) <= 3  # A cell may have a few rows.


def test_one_treated_cluster_is_nan_under_uneven_weights(noise):
    frame = noise.assign(w=10 ** np.random.default_rng(1).uniform(-3, 3, len(noise)))
    fit = lf.lm("y ~ x + I(c == 7) | a + b", frame, weights="w")
    assert fit.robust(cluster="c").se.isna().tolist() == [False, True]


@pytest.mark.parametrize("absorbed", ["a", "a + b", "a + b + d"])
@pytest.mark.parametrize(
    ("term", "unknown"),
    [("x", False), ("I(c == 2)", True), ("I((a == 1) * x)", False), ("I((a == 1) * (c == 3) * x)", True)],
)
def test_a_sample_of_the_levels_hides_nothing_and_adds_nothing(absorbed, term, unknown):
    """The level a = 1 is not in the sample, which takes every fourth or so."""
    rng, n = np.random.default_rng(2), 40_000
    counts = {"a": 400, "b": 250, "d": 7, "c": 4}
    frame = pd.DataFrame({name: rng.integers(count, size=n) for name, count in counts.items()}).sort_values("a")
    frame = frame.assign(x=rng.normal(size=n), y=rng.normal(size=n), w=rng.integers(3, size=n))
    assert lf.lm(f"y ~ {term} | {absorbed}", frame, weights="w").robust("HC1", cluster="c").se.isna().tolist() == [
        unknown
    ]


@pytest.mark.parametrize(("last", "noted"), [(0, False), (9, True)])
def test_a_level_within_a_cluster_is_found_in_the_last_rows(noise, last, noted):
    frame = noise.assign(a=noise.a % 9, g=np.where(noise.x > 0, "p", "q"))
    frame.loc[len(frame) - 3 :, ["a", "c"]] = last, 0
    assert ("rests on one cluster" in repr(lf.lm("y ~ g | a", frame).robust(cluster="c").emmeans("g"))) == noted
