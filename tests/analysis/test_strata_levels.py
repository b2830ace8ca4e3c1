"""The default tests of experiments hold their level where R's do not. benchmarks/calibration has longer runs."""

import numpy as np
import pytest

import linfit as lf
from tests.analysis.test_strata_errors import pots, timed

COUNT = 200


def dropping_out(seed):
    rows = timed(seed=seed)
    last = np.random.default_rng(seed + COUNT).integers(2, 9, 13)
    return rows[rows["t"] <= last[rows["s"]]]


def own_slopes(seed):
    rows = timed(seed=seed)
    return rows.assign(y=rows["y"] + 3 * np.random.default_rng(seed + COUNT).normal(size=13)[rows["s"]] * rows["x"])


@pytest.mark.parametrize(
    ("formula", "rows", "term"),
    [
        ("y ~ g*I(t) + Error(s/t)", lambda seed: timed(seed=seed), "g:I(t)"),
        ("y ~ g*I(t) + Error(s/t)", dropping_out, "g:I(t)"),
        ("y ~ t + Error(s/t)", dropping_out, "t"),
        ("y ~ t + x + Error(s/t)", own_slopes, "x"),
        ("y ~ a + Error(pot)", pots, "a"),
    ],
)
def test_the_default_rejects_few_true_nulls(formula, rows, term):
    trials = [lf.aov(formula, rows(seed)) for seed in range(COUNT)]

    def rate(correction):
        tables = (trial.tidy(correction=correction) for trial in trials)
        return np.mean([table["p_value"][table["term"] == term].iloc[-1] < 0.05 for table in tables])

    assert 0.01 <= rate("auto") <= 0.05 + 2 * (0.05 * 0.95 / COUNT) ** 0.5 < rate(None)


def test_six_very_unequal_pots_hold_the_level():
    rng, pot = np.random.default_rng(1), np.arange(6).repeat([2, 3, 20, 2, 4, 18])
    draws = ({"pot": pot, "a": pot > 2, "y": rng.normal(size=6)[pot] / 2 + rng.normal(size=49)} for _ in range(600))
    assert 0.02 < np.mean([lf.aov("y ~ a + Error(pot)", rows).tidy()["p_value"][0] < 0.05 for rows in draws]) <= 0.075
