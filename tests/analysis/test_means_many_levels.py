"""Means and Type III tests beside a factor of many levels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf


def panel(levels, seed=0):
    rng = np.random.default_rng(seed)
    g = np.arange(4 * levels) % levels
    frame = pd.DataFrame(
        {"g": g, "region": g % 7, "h": rng.integers(3, size=len(g)), "k": rng.integers(9, size=len(g))}
    )
    frame = frame.astype("category").assign(x=rng.normal(9, 1, len(g)), y=rng.normal(size=len(g)))
    return frame.assign(x2=2 * frame.x, w=rng.uniform(1, 2, len(g)) * (g > 0))


MODELS = ["y ~ g + h * x + k", "y ~ region * h + g + k + x + x2", "y ~ 0 + g + h + k + x"]


@pytest.mark.parametrize("formula", MODELS)
def test_means_of_many_levels_are_averaged_predictions(formula):
    frame = panel(300)
    fit, used = lf.lm(formula, frame, weights="w", contrasts="sum"), frame.query("w > 0")
    grid = used[["g", "region"]].drop_duplicates().merge(used[["h", "k"]].drop_duplicates(), "cross")
    grid["y"] = fit.predict(grid.assign(x=used.x.mean(), x2=used.x2.mean()))
    by_level = grid.groupby("g", observed=True).y.mean()
    means = fit.emmeans("g")
    order = means.index.get_level_values("g").astype(int)
    assert_allclose(means["emmean"], by_level[order], atol=1e-10)
    assert_allclose(means.contrast("consec", adjust="holm")["estimate"], np.diff(by_level[order]), atol=1e-10)
    by_region = grid.groupby(["h", "region" if "region" in formula else "k"], observed=True).y.mean()
    expected = by_region.groupby("h", observed=True).mean().to_numpy()
    assert_allclose(fit.emmeans("h")["emmean"], expected, atol=1e-10)
    assert_allclose(fit.emmeans("h").contrast()["estimate"], expected[1:] - expected[0], atol=1e-10)
    smaller = lf.lm(formula.replace(" g +", "").replace("0 +", ""), frame, weights="w")
    assert fit.anova(type=3).loc["g", "F value"] == pytest.approx(lf.anova(smaller, fit).loc[2, "F"])


@pytest.mark.parametrize("formula", MODELS)
def test_nothing_holds_a_matrix_of_levels_by_levels(formula):
    fit = lf.lm(formula, panel(6000), weights="w", contrasts="sum")
    robust = fit.robust("HC1")
    tracemalloc.start()
    for own in fit, robust:
        tests = own.anova(type=3)
        assert own.linear_hypothesis(term="g").loc[2, "Pr(>F)"] == pytest.approx(tests.loc["g", "Pr(>F)"])
        assert own.emmeans("h", weights="proportional").pairs().notna().all(axis=None)
        assert own.emmeans("g").contrast(adjust="holm").notna().all(axis=None)
        assert len(own.slopes("g")) == 5998
    assert 0.05 < fit.power(term="g", beta=fit.coef / 10, sigma=1).power < 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 4
