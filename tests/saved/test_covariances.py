"""A saved covariance is the original's, and holds nothing by row.

The files in `version1_covariances` were written by release 0.2.0 from `OLD`, and are never written again.
"""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import linfit as lf
from tests.saved.samples import HERE

FORMULAS = ["y ~ x + h", "y ~ x + h + factor(g)", "y ~ x + h | g", "y ~ x + h | g + few"]
COVARIANCES = [
    *({"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3")),
    {"kind": "HAC", "lags": 6, "time": "row"},
    *({"kind": "HC1", "cluster": ways} for ways in ("row", "few", "pair", "g + few", "few + many", "row + few")),
    *({"kind": kind, "cluster": way} for kind in ("CR2", "CR3") for way in ("row", "few", "g")),
]
# Each is a formula, a weight and a covariance.
OLD = {
    "hac": ("y ~ x + h + factor(g)", None, {"kind": "HAC", "lags": 6}),
    "two_ways": ("y ~ x + h + factor(g)", "w", {"kind": "HC1", "cluster": "g + few"}),
    "cr2_rows": ("y ~ x + h", None, {"kind": "CR2", "cluster": "row"}),
    "cr2_absorbed": ("y ~ x + h | few", "w", {"kind": "CR2", "cluster": "many"}),
    "cr3_absorbed": ("y ~ x + h | few", None, {"kind": "CR3", "cluster": "many"}),
    "nested": ("y ~ x + h | g", None, {"kind": "HC1", "cluster": "g"}),
    "one_treated": ("y ~ x + h + I(many == 0) | few", None, {"kind": "HC1", "cluster": "many"}),
}


def data(rows=700):
    """From arithmetic alone. With 700 rows, each level of g has one row in each cluster of `few`."""
    i = np.arange(rows)
    frame = pd.DataFrame({"row": i, "pair": i // 2, "few": i % 7, "many": i * i // 5 % 41, "w": 1.5 + np.cos(i)})
    frame["g"], frame["h"] = (i // 7 + i % 7 * (i // 700 + 13)) % 100, np.where(np.sin(i * i * 0.7) > 0.3, "u", "v")
    return frame.assign(x=np.sin(i * i * 0.3) + i % 7 / 3, y=np.sin(i * i * 1.1) * (1 + i % 3))


def stored_arrays(path):
    with zipfile.ZipFile(path) as archive:
        content, found = archive.read("arrays.bin"), []

        def collect(entry):
            if "offset" in entry and "shape" in entry:
                count = int(np.prod(entry["shape"]))
                found.append(np.frombuffer(content, entry["type"], count, entry["offset"]).reshape(entry["shape"]))
            return entry

        json.loads(json.dumps(json.loads(archive.read("model.json"))["model"]["robust"]), object_hook=collect)
    return found


def rows_found(fit, path):
    """How many rows have their residual in the covariance, as it is or in the units of their level's effect."""
    stored = np.sort(np.abs(np.concatenate([array.ravel() for array in stored_arrays(path)], dtype=float)))
    residuals, frame = np.abs(fit.residuals.to_numpy()), data(fit.nobs)
    levels = frame.groupby("g").w
    wanted = np.array(
        [residuals, residuals / levels.transform("size") ** 0.5, residuals * frame.w / levels.transform("sum") ** 0.5]
    )
    return int(
        (stored.searchsorted(wanted * (1 + 1e-11)) > stored.searchsorted(wanted * (1 - 1e-11))).any(axis=0).sum()
    )


def results(fit, contrasts=True):
    means = fit.emmeans("h")
    tables = [
        fit.tidy().head(5),
        fit.vcov.iloc[:5, :5],
        fit.glance(),
        *[fit.anova(type=2), means, fit.estimate("x + hv")] * contrasts,
    ]
    return np.concatenate([pd.DataFrame(table).select_dtypes("number").to_numpy().ravel() for table in tables])


@pytest.mark.parametrize("options", COVARIANCES, ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_loaded_covariance_is_the_same_and_has_no_row(formula, options, tmp_path):
    weights = None if options["kind"] == "CR2" and formula != FORMULAS[0] else "w"  # Those take long.
    fit = lf.lm(formula, data(), weights=weights).robust(**options)
    fit.save(path := tmp_path / "fit")
    assert not rows_found(fit, path)
    assert all(700 not in array.shape for array in stored_arrays(path))
    contrasts = options != {"kind": "CR2", "cluster": "row"}
    assert_allclose(results(lf.load(path), contrasts), results(fit, contrasts), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        *((FORMULAS[1], {"kind": "HC1", "cluster": ways}) for ways in ("row", "few", "row + few")),
        (FORMULAS[1], {"kind": "HAC", "lags": 60}),
        (FORMULAS[1], {"kind": "CR3", "cluster": "row"}),
        *((FORMULAS[0], {"kind": "CR2", "cluster": way}) for way in ("row", "pair")),
        ("y ~ x + h | few", {"kind": "CR2", "cluster": "I(row %/% 7)"}),
    ],
    ids=str,
)
def test_a_covariance_does_not_grow_with_the_rows(formula, options, tmp_path):
    sizes = []
    for rows in 2800, 8400:
        lf.lm(formula, data(rows)).robust(**options).save(tmp_path / "fit")
        sizes.append(sum(array.size for array in stored_arrays(tmp_path / "fit")))
    assert sizes[1] <= 1.05 * sizes[0]


def test_cr2_with_a_cluster_of_one_row_keeps_the_coefficients_df(tmp_path):
    fit = lf.lm("y ~ x + h", data()).robust("CR2", cluster=np.append(data().many[:-1], -1))
    fit.save(path := tmp_path / "fit")
    lf.load(path).save(path)
    loaded, df = lf.load(path), fit.tidy()["df"]
    assert_allclose(loaded.tidy()["df"], df)
    found, original = loaded.estimate(["-2 * x", "x + hv"]), fit.estimate(["-2 * x", "x + hv"])
    assert_allclose(found["Std. Error"], original["Std. Error"])
    assert_allclose(found["Pr(>|t|)"], 2 * scipy.stats.t.sf(np.abs(found["t value"]), [df.iloc[1], df.min()]))
    assert "takes the smallest" in " ".join(repr(found).split())
    assert "smallest" not in repr(original)


def test_cr2s_df_keep_their_digits_beside_a_row_of_leverage_near_one(tmp_path):
    frame = data(60)
    frame.loc[0, "x"] = 1e4
    fit = lf.lm("y ~ x + h", frame).robust("CR2", cluster="few")
    fit.save(tmp_path / "fit")
    # From the definition: P is the cross-products of the columns (I - H)·A·Q·a, one for each cluster.
    q, r = np.linalg.qr(fit.model_matrix().to_numpy())
    rest, columns = np.eye(60) - q @ q.T, []
    for rows in frame.groupby("few").indices.values():
        left, _, right = np.linalg.svd(rest[:, rows], full_matrices=False)
        columns.append(left @ right @ q[rows] @ np.linalg.inv(r).T)
    products = np.einsum("gik,hik->kgh", columns, columns)
    df = np.einsum("kgg->k", products) ** 2 / (products**2).sum(axis=(1, 2))
    for own in fit, lf.load(tmp_path / "fit"):
        assert_allclose(own.tidy()["df"], df, rtol=1e-7)


@pytest.mark.parametrize("name", OLD)
def test_version_one_gives_the_right_errors_and_is_saved_again_without_rows(name, tmp_path):
    formula, weights, options = OLD[name]
    fit, old = (
        lf.lm(formula, data(), weights=weights).robust(**options),
        HERE / "version1_covariances" / f"{name}.linfit",
    )
    lf.load(old).save(path := tmp_path / "fit")
    for loaded in lf.load(old), lf.load(path):
        assert_allclose(results(loaded), results(fit), rtol=1e-9, atol=1e-13)
        assert repr(loaded.emmeans("h")) == repr(fit.emmeans("h"))
    assert not rows_found(fit, path)
    assert all(700 not in array.shape for array in stored_arrays(path))


def test_the_search_finds_the_rows_that_version_one_held():
    fit = lf.lm("y ~ x + h + factor(g)", data()).robust("HAC", lags=6)
    assert rows_found(fit, HERE / "version1_covariances" / "hac.linfit") > 600


def test_a_pickled_table_of_means_does_not_grow_with_the_rows():
    tables = [lf.lm(FORMULAS[1], data(rows)).robust("HC1", cluster="row").emmeans("h") for rows in (700, 7000)]
    assert len(pickle.dumps(tables[1])) < 1.05 * len(pickle.dumps(tables[0]))
    assert_allclose(pickle.loads(pickle.dumps(tables[0])).pairs()["SE"], tables[0].pairs()["SE"])


def test_a_covariance_of_too_many_levels_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("linfit._linalg.pooling.MOST_POOLED", 640)
    with pytest.raises(lf.LinfitError, match=r"among 99 levels.*Absorb"):
        lf.lm(FORMULAS[1], data()).robust("HC1", cluster="many").save(tmp_path / "fit")
