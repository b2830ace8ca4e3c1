"""The route that eliminates a factor of many levels, against the dense triangle of all columns."""

import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._linalg import products


def panel(levels=150, n=900, seed=0):
    rng = np.random.default_rng(seed)
    g = np.sort(np.resize(np.arange(levels), n))
    frame = pd.DataFrame({"g": g, "h": rng.integers(4, size=n), "x": rng.normal(50, 3, n), "z": rng.normal(size=n)})
    frame["region"], frame["size"] = g * 7 // levels, rng.integers(1, 4, levels)[g] + 0.5
    frame["x2"], frame["id"] = 2 * frame.x - frame.z, rng.integers(30, size=n)
    frame["w"] = rng.uniform(0.5, 2, n) * (g != 9)
    frame["y"] = frame.x + rng.normal(size=levels)[g] + rng.normal(size=n)
    frame["tight"], frame["binary"] = frame.x + g + 1e-2 * rng.normal(size=n), rng.random(n) < 0.2
    frame.loc[[3, 400], "z"] = np.nan
    return frame.astype(dict.fromkeys(["g", "h", "region"], "category")).sample(frac=1, random_state=seed)


MODELS = {
    "plain": ("y ~ x + g + h", {}),
    "first": ("y ~ g + h*z", {}),
    "aliased": ("y ~ x + z + g + x2 + h", {}),
    "nested, parent first": ("y ~ x + region + g + h", {}),
    "nested, parent last": ("y ~ x + g + region + h", {}),
    "constant within levels": ("y ~ size + x + g + h", {}),
    "all at once": ("y ~ region + size + x + g + h + z + x2 + offset(z)", {"weights": "w"}),
    "no intercept": ("y ~ 0 + g + x + h", {}),
    "tight": ("tight ~ x + g + h", {}),
    "binary": ("binary ~ x + g + h", {}),
    "slopes": ("y ~ h + g:z", {}),
}


def results(fit, frame):
    new = frame.dropna().query("w > 0").head(20)
    found = {name: getattr(fit, name) for name in ("coef", "se", "vcov", "effects", "residuals")}
    found |= {f"type {kind}": fit.anova(type=kind) for kind in (1, 2, 3)}
    for name in "glance", "drop1", "hatvalues", "cooks_distance", "dfbeta", "diagnostics", "alias", "vif":
        found[name] = getattr(fit, name)()
    found |= {"estimable": fit.tidy()["estimable"], "means": fit.emmeans("h"), "add1": fit.add1("id")}
    found |= {"estimate": fit.estimate(fit.model_matrix().loc[new.index]), "step": fit.step().path.iloc[:, 1:]}
    found["predict"] = fit.predict(new, interval="prediction")
    robust = {kind: fit.robust(kind) for kind in ("HC1", "HC3", "HAC")}
    robust |= {way: fit.robust("HC1", cluster=way) for way in ("g", "id", "h", "id + region")}
    robust |= {f"{kind} {way}": fit.robust(kind, cluster=way) for kind in ("CR2", "CR3") for way in ("region", "h")}
    for name, other in robust.items():
        found |= {name: other.tidy().iloc[:, 1:], f"{name} glance": other.glance(), f"{name} II": other.anova(type=2)}
        found[f"{name} predict"] = other.predict(new, se_fit=True)
    return found


@pytest.mark.parametrize(
    ("model", "contrasts"),
    [(model, "treatment") for model in MODELS]
    + [(model, contrasts) for model in ("all at once", "no intercept") for contrasts in ("sum", "sas", "indicator")],
)
def test_eliminating_a_factor_changes_no_result(model, contrasts):
    frame, (formula, options) = panel(), MODELS[model]
    fit = lf.lm(formula, frame, contrasts=contrasts, **options)
    assert fit._fit.solution.has_block
    ours = results(fit, frame)
    with mock.patch.object(products, "FEWEST_ELIMINATED", 10**9):
        dense = lf.lm(formula, frame, contrasts=contrasts, **options)
        assert not dense._fit.solution.has_block
        theirs = results(dense, frame)
    for name, expected in theirs.items():
        assert_allclose(np.asarray(ours[name], float), np.asarray(expected, float), rtol=1e-7, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("contrasts", ["treatment", "sum", "sas", "helmert", "indicator"])
@pytest.mark.parametrize("model", ["all at once", "nested, parent last", "constant within levels", "no intercept"])
def test_the_coefficients_are_those_of_the_model_matrix_taken_in_order(model, contrasts):
    frame, (formula, options) = panel(), MODELS[model]
    fit = lf.lm(formula, frame, contrasts=contrasts, **options)
    X = fit.model_matrix()
    rows = frame.loc[X.index]
    plain = lf.lm_fit(X, rows.y - (rows.z if "offset" in formula else 0), weights=rows.w if options else None)
    assert_allclose(fit.coef, plain.coef, rtol=1e-8, atol=1e-8)
    assert_allclose(fit.se, plain.se, rtol=1e-8)


@pytest.mark.parametrize("contrasts", ["treatment", "sum"])
def test_no_analysis_holds_a_matrix_of_levels_by_levels(contrasts):
    frame = panel(levels=6000, n=24000)
    tracemalloc.start()
    fit = lf.lm(MODELS["all at once"][0], frame, weights="w", contrasts=contrasts)
    for other in fit, fit.robust("HC3"), fit.robust("HC1", cluster="id"):
        repr(other.summary()), other.anova(type=2), other.anova(type=3), other.emmeans("h"), other.estimate("h1")
        other.predict(frame.query("w > 0"), interval="confidence")
    fit.anova(), fit.drop1(), fit.cooks_distance(), fit.diagnostics(), fit.vif()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 4


def test_a_model_too_large_for_memory_names_its_term(monkeypatch):
    monkeypatch.setattr("linfit._design.room.memory", lambda: 1 << 30)
    frame = pd.DataFrame({"g": np.arange(18000) // 2, "x": np.arange(18000.0) % 7, "y": 1.0})
    with pytest.raises(lf.LinfitError, match=r"GiB of memory.*'C\(g\):x' has 8,999 columns"):
        lf.lm("y ~ C(g) * x", frame)
