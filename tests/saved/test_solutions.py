"""A file describes a solution, and loading solves it again with the fit's own decisions and digits."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linfit as lf
from linfit._storage import solutions
from tests.saved.contents import contents


def rows():
    rng, n = np.random.default_rng(0), 400
    x, z, noise, e = rng.normal(size=(4, n))
    level = rng.integers(0, 90, n)
    frame = pd.DataFrame({"x": x, "z": z, "noise": noise, "f": level.astype(str), "c": np.arange(n) % 20})
    start = 1.7e9 + rng.uniform(0, 30, n)
    return frame.assign(y=x + e, y2=z - e, of_f=rng.normal(size=90)[level], t=start, u=rng.uniform(-9, -3, n))


POWERS = " + ".join(f"I(u^{power})" for power in range(1, 11))
MODELS = {
    "powers, as in NIST's Filip": (f"y ~ {POWERS}", 80, {"tol": 1e-13}),
    "nearly collinear": ("y ~ x + I(x + 1e-6*noise) + z", 60, {}),
    "just kept": ("y ~ x + I(x + 1.2e-7*noise) + z", 400, {}),
    "just aliased": ("y ~ x + I(x + 0.8e-7*noise) + z", 400, {}),
    "timestamps": ("y ~ t + I(t - 1.7e9) + x", 400, {}),
    "a level is aliased": ("y ~ of_f + f + x", 400, {}),
    "a level is nearly aliased": ("y ~ I(of_f + 3e-8*noise) + f + x", 400, {}),
    "a covariate is aliased by levels": ("y ~ f + of_f + x", 400, {}),
    "no tolerance": ("y ~ x + z + I(x - z) + u", 400, {"tol": 0}),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("robust", [False, True])
def test_a_hard_fit_comes_back_with_all_its_digits(name, robust, tmp_path):
    formula, count, options = MODELS[name]
    fit = lf.lm(formula, rows()[:count], **options)
    (fit := fit.robust("HC1", cluster="c") if robust else fit).save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    assert_array_equal(loaded.aliased, fit.aliased)
    assert_allclose(loaded.coef, fit.coef, rtol=1e-14)
    assert_allclose(loaded.se, fit.se, rtol=1e-12)
    assert_allclose(loaded.sigma, fit.sigma, rtol=1e-15)
    assert robust or np.allclose(loaded.anova(), fit.anova(), rtol=1e-9, atol=0, equal_nan=True)


def test_a_file_has_none_of_the_solvers_working_state(tmp_path):
    lf.lm("cbind(y, y2) ~ x + I(2*x) + z", rows()).save(tmp_path / "fit")
    entry = json.loads(contents(tmp_path / "fit")[1])["model"]["solution"]
    held = {name for name, own in entry.items() if own is not None}
    assert held == {"triangle", "thresholds", "aliased", "signs", "coefficients", "rss", "first_response"}


def test_a_solver_that_chooses_other_signs_gives_the_same_robust_errors(tmp_path, monkeypatch):
    (fit := lf.lm("y ~ x + I(2*x) + z + u", rows()).robust()).save(tmp_path / "fit")
    solve = solutions.solve

    def with_other_signs(triangle, thresholds):
        signs = (-1.0) ** np.arange(len(triangle.matrix))
        return solve(replace(triangle, matrix=triangle.matrix * signs[:, None]), thresholds)

    monkeypatch.setattr(solutions, "solve", with_other_signs)
    assert_allclose(lf.load(tmp_path / "fit").vcov, fit.vcov, rtol=1e-12)
