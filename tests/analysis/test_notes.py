"""Tables say what was done, and letters come from the comparisons."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import linfit as lf
from linfit._inference.distributions import dunnett
from tests.support import example, messy, messy_fit

STORES = example("stores")
CROSSED = lf.lm("sales ~ region * treated", STORES)


@pytest.mark.parametrize("adjust", ["tukey", "dunnett", "holm", "bonferroni", "sidak", "fdr", "scheffe"])
def test_one_pair_in_each_family_is_not_said_to_be_adjusted(adjust):
    means = CROSSED.emmeans("treated", by="region")
    assert_allclose(means.pairs(adjust), means.pairs("none"))
    for table in means.pairs(adjust), means.pairs(adjust, alternative="less"), means.cld(adjust=adjust):
        assert "Nothing was adjusted" in repr(table) and "method" not in repr(table)
    assert "adjusted" not in repr(means.pairs("none"))
    assert f"adjustment: {adjust} method" in repr(CROSSED.emmeans("region", by="treated").pairs(adjust))


def test_a_contrast_may_be_text():
    means = CROSSED.emmeans("region")
    assert_allclose(means.contrast("east - west").iloc[0], means.pairs("none").loc["east - west"])
    assert_allclose(CROSSED.emmeans("treated").contrast("treated0 - treated1"), CROSSED.emmeans("treated").pairs())
    with pytest.raises(lf.LinfitError, match="method must be one of"):
        means.contrast("pairwize")
    with pytest.raises(lf.LinfitError, match="named 'treated0', 'treated1'"):
        CROSSED.emmeans("treated").contrast("1 - 0")


def groups(**values):
    rows = pd.DataFrame([(name, y) for name, own in values.items() for y in own], columns=["g", "y"])
    return lf.lm("y ~ g", rows).robust("HC3").emmeans("g").cld()


def test_a_group_with_no_residuals_has_a_letter():
    assert groups(a=[0.0] * 5, b=[-1, 0, 1, 2, -1], c=[9, 10, 11, 12, 10])["group"].tolist() == ["a", "a", "b"]


def test_a_group_that_cannot_be_compared_has_no_letter():
    table = groups(a=[5.0], b=[-1, 0, 1, 2, -1], c=[9, 10, 11, 12, 10])
    assert table["group"].tolist() == ["", "a", "b"] and "none of its comparisons could be tested" in repr(table)


def test_a_letter_that_is_shared_for_want_of_a_test_says_so():
    assert "only because their comparison could not" in repr(groups(a=[0.0] * 5, b=[1.0] * 5, c=[9, 10, 11, 12, 10]))


def test_means_of_a_fit_that_is_absorbed_and_clustered_by_unit_have_letters():
    rows = STORES.assign(g=np.where((STORES["treated"] == 1) & (STORES["quarter"] >= 5), "on", "off"))
    means = lf.lm("sales ~ g | store", rows).robust(cluster="store").emmeans("g")
    assert means.pairs()["p.value"].item() < 0.05 and sorted(means.cld()["group"]) == ["a", "b"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_dunnett_under_two_way_clusters_lies_between_no_adjustment_and_bonferronis(seed, alternative):
    rng = np.random.default_rng(seed)
    rows = {"g": rng.choice(list("abcde"), 80), "u": rng.integers(5, size=80), "v": rng.integers(4, size=80)}
    means = lf.lm("y ~ g", rows | {"y": rng.normal(size=80)}).robust("HC1", cluster="u + v").emmeans("g")
    low, p, high = (
        means.contrast(adjust=adjust, alternative=alternative)["p.value"].dropna()
        for adjust in ("none", "dunnett", "bonferroni")
    )
    assert len(p) == len(low) and (low <= p).all() and (p <= high).all()


def test_a_correlation_above_one_counts_as_one():
    largest = dunnett(np.array([[1, 1.3], [1.3, 1]]))
    assert largest.tail(np.array([2.0]), 10)[0] == pytest.approx(2 * scipy.stats.t.sf(2, 10), abs=1e-3)


def test_sphericity_names_its_sums_of_squares():
    trial = lf.aov("uptake ~ Type*conc + Error(Plant/conc)", example("co2"))
    assert "sequential (Type I)" in repr(trial.sphericity())


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("count", [2, 20])
def test_the_tables_of_several_responses_have_the_notes_of_one(type, count):
    rows, names = messy(), [f"y{i}" for i in range(count)]
    rows[names] = np.random.default_rng(0).normal(size=(len(rows), count))
    fit = lf.lm(f"cbind({', '.join(names)}) ~ x + x2 + g*h + g:z", rows)
    notes = fit["y0"].anova(type=type)._style.notes
    assert fit.anova(test="F", type=type)._style.notes == notes and bool(notes) == (type > 1)


def test_slopes_of_a_weighted_fit_say_that_rows_count_equally():
    assert "The fit is weighted" in repr(messy_fit().slopes("z")) and "weight" not in repr(CROSSED.slopes("treated"))
