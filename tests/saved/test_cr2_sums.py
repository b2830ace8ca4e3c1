"""A saved CR2 fit keeps every contrast's degrees of freedom, unless its sums would be out of all proportion."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf

MODULE = "linfit._inference.covariances.satterthwaite"
CONTRASTS = ["x0 + x1", "x0 - 3 * x2"]


def panel(clusters, rows, columns):
    rng, n = np.random.default_rng(0), clusters * rows
    frame = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("x")
    others = {"c": np.arange(n) // rows, "t": np.arange(n) % rows, "f": rng.integers(70, size=n)}
    return frame.assign(y=rng.normal(size=n), w=rng.uniform(0.2, 5, n), **others), " + ".join(frame)


def loaded(fit, path):
    fit.save(path)
    return lf.load(path)


def assert_same_df(fit, other):
    assert "smallest" not in repr(other.estimate(CONTRASTS))
    assert_allclose(other.estimate(CONTRASTS), fit.estimate(CONTRASTS), rtol=1e-9)
    assert_allclose(other.tidy()["df"], fit.tidy()["df"], rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("shape", "more", "megabytes"),
    [
        ((200, 2, 30), "", 5),
        ((48, 8, 3), "| c + t", 0.2),
        ((500, 4, 5), "| c + t", 0.5),
        ((200, 4, 3), "+ factor(c)", 0.2),
        ((14, 50, 3), "+ factor(f)", 2),
    ],
    ids=str,
)
def test_an_ordinary_fit_keeps_them_all(shape, more, megabytes, weights, tmp_path):
    frame, terms = panel(*shape)
    fit = lf.lm(f"y ~ {terms} {more}", frame, weights=weights).robust("CR2", cluster="c")
    assert_same_df(fit, loaded(fit, tmp_path / "fit"))
    assert (tmp_path / "fit").stat().st_size < megabytes * 1e6


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("outliers", [0, 3])
def test_the_sums_are_the_same_a_few_clusters_at_a_time(outliers, weights, monkeypatch, tmp_path):
    monkeypatch.setattr("linfit._inference.covariances.by_cluster.SLAB", 200)
    frame, terms = panel(300, 3, 3)
    for i in range(outliers):
        frame.loc[30 * i, f"x{i}"] = 1e4
    fit = lf.lm(f"y ~ {terms}", frame, weights=weights).robust("CR2", cluster="c")
    assert_same_df(fit, loaded(fit, tmp_path / "fit"))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", [(1500, 2, 100), (400, 2, 150), (9000, 2, 40)], ids=str)
def test_past_the_limits_only_the_coefficients_are_kept(shape, weights, monkeypatch, tmp_path):
    monkeypatch.delattr(f"{MODULE}.Sums.of")  # The choice is made before any of the work.
    frame, terms = panel(*shape)
    fit = lf.lm(f"y ~ {terms}", frame, weights=weights).robust("CR2", cluster="c")
    other = loaded(fit, tmp_path / "fit")
    assert (tmp_path / "fit").stat().st_size < 1e6
    assert_allclose(other.tidy()["df"], fit.tidy()["df"])
    assert "takes the smallest" in " ".join(repr(other.estimate(CONTRASTS)).split())


@pytest.mark.parametrize("formula", ["y ~ x0 + x1 + x2 | u + t", "y ~ x0 + x1 + x2 + factor(u) + factor(t)"])
@pytest.mark.parametrize(("clusters", "units"), [(70, 1), (24, 3)])
def test_weighted_levels_within_the_clusters_give_the_definition(formula, clusters, units, tmp_path):
    frame, _ = panel(clusters * units, 4, 3)
    frame = frame.assign(u=frame.c, c=frame.c // units)
    X = np.column_stack([frame[["x0", "x1", "x2"]], pd.get_dummies(frame.u), pd.get_dummies(frame.t, drop_first=True)])
    X, w = X.astype(float), frame.w.to_numpy()
    influence = np.linalg.solve(X.T * w @ X, X.T * w)
    rest, columns = np.eye(len(X)) - X @ influence, []
    for rows in frame.groupby("c").indices.values():
        left, values, right = np.linalg.svd(rest[rows], full_matrices=False)
        columns.append(influence[:3, rows] @ (left * (values > 1e-8)) @ right)  # Times y, the cluster's scores.
    products = np.einsum("gki,hki->kgh", columns, columns)
    df = np.einsum("kgg->k", products) ** 2 / (products**2).sum(axis=(1, 2))
    fit = lf.lm(formula, frame, weights="w").robust("CR2", cluster="c")
    for own in fit, loaded(fit, tmp_path / "fit"):
        assert_allclose(own.tidy().query("term in ['x0', 'x1', 'x2']")["df"], df, rtol=1e-9)
