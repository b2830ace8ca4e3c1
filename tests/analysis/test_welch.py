"""A variance for each cell: Welch's F and t, and Games and Howell's comparisons."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.oracle.dependent import ONE_WAY
from tests.oracle.exchange import recorded
from tests.properties.problems import problem
from tests.support import digits

ANSWERS = recorded("dependent")["answers"]


@pytest.mark.parametrize("name", ONE_WAY)
def test_f_and_t_are_rs(name):
    fit = lf.lm("y ~ g", ANSWERS[name]["frame"]).robust("Welch")
    summary, expected = fit.summary(), ANSWERS[name]["F"]["values"]
    assert_allclose([summary.f_statistic, *summary.f_df, summary.f_p_value], expected)
    for type in 2, 3:
        assert_allclose(fit.anova(type=type).loc["g", ["F", "Df", "den Df", "Pr(>F)"]], expected)
    first = fit.emmeans("g").pairs("none").iloc[0]
    assert_allclose(first[["t.ratio", "df", "p.value", "lower.CL", "upper.CL"]], ANSWERS[name]["t"]["values"])


def test_pairs_are_games_and_howells():
    pairs = lf.lm("y ~ g", ANSWERS["InsectSprays"]["frame"]).robust("Welch").emmeans("g").pairs()
    assert pairs.loc["C - D", ["SE", "df", "p.value"]].tolist() == digits("0.9204468", "20.871854", "0.0556678")


def cells(levels, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": np.arange(14 * levels) % levels, "b": np.arange(14 * levels) // levels < 5})
    return frame.assign(y=rng.normal(size=len(frame)) * (1 + frame.a % 4), w=rng.uniform(0.5, 2, len(frame)))


@pytest.mark.parametrize("right", ["factor(a) * b", "factor(a) + b", "b | a"])
@pytest.mark.parametrize("levels", [3, 80])
def test_each_cell_has_its_own_weighted_variance(right, levels, tmp_path):
    frame = cells(levels)
    dummies = lf.lm(f"y ~ {right.replace('b | a', 'factor(a) + b')}", frame, weights="w")
    X, by_cell = dummies.model_matrix(), [frame.a, frame.b]
    influence = pd.DataFrame(np.linalg.solve(X.T * frame.w @ X, X.T * frame.w), X.columns).loc["bTRUE"]
    means = (frame.w * frame.y).groupby(by_cell).transform("sum") / frame.w.groupby(by_cell).transform("sum")
    df = frame.groupby(by_cell).size() - 1
    parts = (
        (frame.w * (frame.y - means) ** 2).groupby(by_cell).sum() / df * (influence**2 / frame.w).groupby(by_cell).sum()
    )
    (fit := lf.lm(f"y ~ {right}", frame, weights="w").robust("Welch")).save(tmp_path / "fit")
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=20)
    for own in fit, lf.load(tmp_path / "fit"), fit.update(data=tmp_path / "rows.parquet"):
        found = own.tidy().set_index("term").loc["bTRUE", ["std_error", "df"]].to_numpy(float)
        assert_allclose(found, [parts.sum() ** 0.5, parts.sum() ** 2 / (parts**2 / df).sum()])


def test_many_groups_have_welchs_f():
    by_group = (frame := cells(300)).groupby("a").y
    weights, q = by_group.size() / by_group.var(), 299
    spread = ((1 - weights / weights.sum()) ** 2 / 13).sum() / (q * (q + 2))
    between = weights @ (by_group.mean() - np.average(by_group.mean(), weights=weights)) ** 2 / q
    summary = lf.lm("y ~ factor(a)", frame).robust("Welch").summary()
    assert_allclose([summary.f_statistic, summary.f_df[1]], [between / (1 + 2 * (q - 1) * spread), 1 / (3 * spread)])


def test_rows_of_weight_zero_and_missing_rows_change_nothing():
    frame = problem(3).frame
    kept = frame.query("w > 0").dropna(subset=["y", "g"])
    ours, theirs = (lf.lm("y ~ g * h + offset(o)", own, weights="w").robust("Welch") for own in (frame, kept))
    assert_allclose(ours.anova(type=3), theirs.anova(type=3))
    assert_allclose(ours.emmeans("g", by="h").pairs(), theirs.emmeans("g", by="h").pairs())


def test_a_cell_of_one_row_has_no_error_and_leaves_the_others_theirs():
    fit = lf.lm("y ~ g", {"g": list("aaabbbc"), "y": [1, 2, 4, 3, 6, 5, 9]}).robust("Welch")
    assert fit.emmeans("g").pairs()["SE"].isna().tolist() == [False, True, True]
    assert np.isnan(fit.summary().f_statistic) and "a cell of one row" in " ".join(fit.summary().notes)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("a + b", r"'a' is numbers.*factor\(a\)"),
        ("1", "need a factor"),
        ("factor(w)", "no residual"),
        ("b + factor(t)", "no cell"),
    ],
)
def test_refusals(right, message):
    with pytest.raises(lf.LinfitError, match=message):
        lf.lm(f"y ~ {right}", cells(2)[:20].assign(t=lambda d: d.index % 10)).robust("Welch")
