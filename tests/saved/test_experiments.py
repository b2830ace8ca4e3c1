"""A loaded experiment answers, or refuses, as the original does."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._analysis.strata import own_errors
from tests.saved.samples import experiment

# A formula, and the rows of `experiment` that it is fitted to.
DESIGNS = {
    "no Error()": ("y ~ g*t", "s > 0"),
    "blocks": ("y ~ g*factor(t) + Error(s)", "s > 0"),
    "crossed": ("y ~ g + x + Error(factor(s) + t)", "x > -1"),
    "split plot": ("y ~ g*t + Error(block/g/t)", "s > 0"),
    "lost plots": ("y ~ g*factor(t) + Error(block/g)", "x > -1"),
    "repeated": ("y ~ g*t + Error(s/t)", "s > 0"),
    "replicates": ("y ~ g*t + x + Error(block/t)", "s > 0"),
    "covariate between": ("log(y + 30) ~ g*t + z + offset(z/2) + Error(s/t)", "s > 1"),
    "covariate within": ("y ~ g*t + x + Error(s/t)", "s > 0"),
    "missing cells": ("y ~ g*t + Error(s/t)", "x > -1.3"),
    "slopes": ("y ~ g*poly(t, 2) + Error(s/t)", "x > -1.3"),
    "aliased": ("y ~ 0 + g + x + I(2*x) + Error(s)", "x > -1"),
    "no residuals": ("y ~ g*t + Error(s/t)", "s < 4"),
    "one row": ("y ~ 1 + Error(s)", "s == 1 and t == 1"),
}
CALLS = {
    "repr": repr,
    "description": lambda fit: repr((fit.formula, fit.nobs, fit.strata)),
    "summary": lambda fit: fit.summary().table,
    "sphericity": lambda fit: fit.sphericity(),
    "components": lambda fit: fit.variance_components(),
    "sizes": lambda fit: fit.anova().effect_sizes(observed="g"),
    "tidy": lambda fit: fit.tidy(),
    "tidy by HF": lambda fit: fit.tidy(correction="HF"),
    "no such correction": lambda fit: fit.anova(correction="gg"),
    "means": lambda fit: fit.emmeans("g", weights="proportional"),
    "pairs": lambda fit: fit.emmeans("t", by="g").pairs(),
    "at": lambda fit: fit.emmeans("g", by="t", at={"t": [1, 3]}).pairs(),
    "trends": lambda fit: fit.emtrends("g", var="x" if "x" in fit.formula else "t").pairs(),
    "estimate": lambda fit: fit.estimate("g1 - g2"),
    "joint": lambda fit: fit.linear_hypothesis(term="g"),
    "joint within": lambda fit: fit.linear_hypothesis(term="g:t"),
} | {
    f"anova {type} {correction}": lambda fit, own=(type, correction): fit.anova(*own)
    for type, correction in product([1, "II", 3], ["auto", "GG", "HF", None])
}


def outcome(call, fit):
    try:
        return call(fit)
    except lf.LinfitError as error:
        # Only a fit with its rows can list a covariate's values.
        return type(error).__name__ if "values" in str(error) else f"{type(error).__name__}: {error}"


@pytest.mark.parametrize("name", DESIGNS)
def test_a_loaded_experiment_equals_the_original(name, tmp_path):
    formula, rows = DESIGNS[name]
    (fit := lf.aov(formula, experiment().query(rows))).save(path := tmp_path / "fit")
    lf.load(path).save(tmp_path / "again")
    loaded, again = lf.load(path), pickle.loads(pickle.dumps(lf.load(tmp_path / "again")))
    assert type(loaded) is lf.AovModel
    for label, call in CALLS.items():
        expected = outcome(call, fit)
        for found in outcome(call, loaded), outcome(call, again):
            assert type(found) is type(expected), (label, found)
            if not isinstance(expected, str):
                pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=1e-11, obj=label)
            assert repr(found) == repr(expected), label


@pytest.mark.parametrize("formula", ["y ~ g*t", "y ~ g*t + Error(s/t)"])
@pytest.mark.parametrize("call", ["residuals", "fitted", "plot"])
def test_what_needs_rows_says_so(formula, call, tmp_path):
    lf.aov(formula, experiment()).save(tmp_path / "fit")
    with pytest.raises(lf.LinfitError, match="needs the fit's rows"):
        getattr(lf.load(tmp_path / "fit"), call)()


def test_editing_a_table_does_not_change_the_loaded_fit(tmp_path):
    (fit := lf.aov("y ~ g*t + Error(s/t)", experiment())).save(tmp_path / "fit")
    table = (loaded := lf.load(tmp_path / "fit")).anova()
    table.iloc[0, 1] = np.nan
    assert loaded.anova().equals(fit.anova())


@pytest.mark.parametrize(("terms", "refused"), [("g*t", "joint"), ("g*t + x", "means")])
def test_sums_that_are_too_large_cost_only_what_needs_them(terms, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(own_errors, "_MOST_VALUES", 10)
    (fit := lf.aov(f"y ~ {terms} + Error(s/t)", experiment())).save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    assert repr(loaded) == repr(fit)
    assert refused == "means" or repr(loaded.emmeans("g").pairs()) == repr(fit.emmeans("g").pairs())
    with pytest.raises(lf.LinfitError, match="too large to save"):
        CALLS[refused](loaded)
