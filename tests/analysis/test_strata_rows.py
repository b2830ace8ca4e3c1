"""An experiment's residuals and plots are those of a fit that has the units as fixed effects."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._analysis.strata import traces
from tests.analysis.test_strata import study

FIXED = {
    "g*a": "g*a",
    "g*a + Error(s)": "g*a + factor(s)",
    "g*a + x + offset(z*x) + Error(s/a)": "g*a + x + offset(z*x) + factor(s)*a",
    "g*a*b + Error(s/(a*b))": "g*a*b + factor(s)*(a + b)",
    "x + Error(s + a)": "x + factor(s) + a",
    "0 + a + Error(s)": "a + factor(s)",
    "1 + Error(s)": "factor(s)",
}


def rows(lost):
    frame = study().rename(index="r{}".format)
    return frame.assign(y=frame["y"].mask(np.isin(np.arange(len(frame)), lost))).sample(frac=1, random_state=0)


@pytest.mark.parametrize("terms", FIXED)
@pytest.mark.parametrize("lost", [[], [3, 20, 21, 40]])
def test_residuals_and_fitted_values(terms, lost):
    frame = rows(lost)
    trial, fixed = lf.aov(f"y ~ {terms}", frame), lf.lm(f"y ~ {FIXED[terms]}", frame)
    pd.testing.assert_series_equal(trial.residuals, fixed.residuals, rtol=0, atol=1e-11)
    pd.testing.assert_series_equal(trial.fitted, fixed.fitted, rtol=0, atol=1e-11)
    assert_allclose((trial.residuals**2).sum(), trial.anova()["Sum Sq"].iloc[-1])


@pytest.mark.parametrize("terms", FIXED)
@pytest.mark.parametrize("lost", [[], [3, 20, 21, 40]])
def test_plots_have_the_last_stratums_leverages_and_scale(terms, lost, monkeypatch):
    monkeypatch.setattr(traces, "_ROWS", 25)
    frame = rows(lost)
    trial, fixed = lf.aov(f"y ~ {terms}", frame), lf.lm(f"y ~ {FIXED[terms]}", frame)
    ours, theirs = (fit.plot([1, 2, 3, 6]) for fit in (trial, fixed))
    for found, expected in zip(ours.axes, theirs.axes, strict=True):
        assert_allclose(found.collections[0].get_offsets(), expected.collections[0].get_offsets(), atol=1e-7)
    assert len(trial.plot([4, 5]).axes) == 2
    plt.close("all")


def test_a_last_stratum_without_residuals_has_nothing_to_plot():
    trial = lf.aov("y ~ a*b + Error(s/(a*b))", study(subjects=1))
    assert not trial.residuals.any()
    with pytest.raises(lf.LinfitError, match="no residuals to plot"):
        trial.plot()
