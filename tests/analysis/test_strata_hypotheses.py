"""An experiment's contrasts and joint tests have the errors of the strata that they draw on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.analysis.test_strata_errors import pots, timed
from tests.oracle.experiments import layout


def split_plot(seed=0):
    rng, rows = np.random.default_rng(seed), layout(block=3, a=3, b=3)
    y = 2 * rng.normal(size=(4, 4))[rows["block"], rows["a"]] + rng.normal(size=len(rows))
    return rows.assign(y=y, a=rows["a"].astype(str), b=rows["b"].astype(str))


def f_test(table):
    return [table["F"][2], table["Df"][2], table["Res.Df"][2]]


@pytest.mark.parametrize("lost", [[], [1, 14]])
@pytest.mark.parametrize(
    ("formula", "rows", "contrast", "factor", "by"),
    [
        ("y ~ a*b + Error(block/a)", split_plot(), "-a2", "a", "b"),
        ("y ~ a*b + Error(block/a)", split_plot(), "-b2", "b", "a"),
        ("y ~ g*t + Error(s/t)", timed(), "-gv", "g", "t"),
        ("y ~ g*t + Error(s/t)", timed(), "-t2", "t", "g"),
        ("y ~ g*t + x + Error(s/t)", timed(), "-t2", "t", "g"),
        ("y ~ a + Error(pot)", pots(), "-a1", "a", None),
    ],
)
def test_a_contrast_is_that_of_the_means(formula, rows, contrast, factor, by, lost):
    trial = lf.aov(formula, rows.drop(lost))
    pair = trial.emmeans(factor, by=by).pairs(adjust="none").iloc[0]
    columns = ["estimate", "SE", "lower.CL", "upper.CL", "t.ratio", "p.value"]
    assert_allclose(trial.estimate(contrast).iloc[0], pair[columns])
    assert_allclose(f_test(trial.linear_hypothesis(contrast)), [pair["t.ratio"] ** 2, 1, pair["df"]])


@pytest.mark.parametrize(("term", "stratum"), [("a", "block:a"), ("b", "Within"), ("a:b", "Within")])
def test_a_term_of_a_split_plot_has_its_stratums_test(term, stratum):
    trial = lf.aov("y ~ a*b + Error(block/a)", split_plot())
    table = trial.anova().loc[stratum]
    expected = [table["F value"][term], table["Df"][term], table["Df"]["Residuals"]]
    assert_allclose(f_test(trial.linear_hypothesis(term=term)), expected)


@pytest.mark.parametrize("groups", [2, 3])
def test_repeated_measures_have_the_multivariate_tests(groups):
    rows = timed().assign(g=lambda own: (own["s"] % groups).astype(str))
    trial, wide = lf.aov("y ~ g*t + Error(s/t)", rows), rows.pivot(index=["s", "g"], columns="t", values="y")
    subjects, values = wide.index.to_frame(index=False), wide.to_numpy()
    between = lf.lm("Y ~ g", subjects, env={"Y": values.mean(axis=1)})
    assert_allclose(f_test(trial.linear_hypothesis(term="g")), f_test(between.linear_hypothesis(term="g")))
    within = lf.lm("Y ~ g", subjects, env={"Y": np.diff(values)}).anova(test="Hotelling-Lawley").loc["g"]
    assert_allclose(f_test(trial.linear_hypothesis(term="g:t")), within[["approx F", "num Df", "den Df"]])


def test_a_joint_test_of_more_contrasts_than_the_subjects_can_give_is_refused():
    with pytest.raises(lf.LinfitError, match=r"4 functions.*subjects are too few.*anova\(\)"):
        lf.aov("y ~ t + Error(s/t)", timed(subjects=4)).linear_hypothesis(term="t")


def test_a_joint_test_across_strata_holds_its_level():
    trials = (lf.aov("y ~ a + b + Error(block/a)", split_plot(seed)) for seed in range(300))
    rate = np.mean([trial.linear_hypothesis(["a2", "a3", "b2"])["Pr(>F)"][2] < 0.05 for trial in trials])
    assert 0.01 <= rate <= 0.05 + 2 * (0.05 * 0.95 / 300) ** 0.5
