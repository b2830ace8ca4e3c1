"""Comparisons of means, their letters and their scales."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import linfit as lf
from linfit._analysis.means.letters import letters
from linfit._inference.distributions import dunnett, tukey
from tests.oracle.exchange import decode_frame, recorded
from tests.support import digits, example, messy, messy_fit

D, WARP = example("ten_rows"), decode_frame("warpbreaks")
MEANS = lf.lm("breaks ~ wool * tension", WARP).emmeans("tension | wool")


def test_plant_growth():
    means = lf.lm("weight ~ group", decode_frame(recorded("means")["frames"]["PlantGrowth"])).emmeans("group")
    row = means.pairs().loc["ctrl - trt1", ["estimate", "lower.CL", "upper.CL"]]
    assert row.tolist() == digits("0.371", "-0.320216", "1.062216")
    assert means.cld()["group"].to_dict() == {"ctrl": "ab", "trt1": "a", "trt2": "b"}


def test_comparisons_of_logs_are_ratios():
    pairs = lf.lm("log(breaks) ~ wool + tension", WARP).emmeans("tension", type="response").pairs()
    assert pairs.loc["L / M", ["ratio", "SE", "lower.CL", "upper.CL"]].tolist() == digits(
        "1.33", "0.173", "0.973", "1.83"
    )
    axis = pairs.plot().axes[0]
    assert axis.get_xscale() == "log"
    assert_allclose([segment[:, 0] for segment in axis.collections[0].get_segments()], pairs[["lower.CL", "upper.CL"]])


@pytest.mark.parametrize("adjust", ["tukey", "dunnett", "bonferroni", "sidak", "scheffe", "none"])
@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("kind", ["HC1", "CR2"])
def test_an_interval_touches_zero_at_the_level_of_its_p_value(adjust, alternative, kind):
    """CR2 gives each contrast its own degrees of freedom."""
    fit = messy_fit(formula="y ~ x + x2 + g + h + offset(o)").robust(kind, cluster="id")
    means = fit.emmeans("g")
    for name, row in means.pairs(adjust, alternative=alternative).query("1e-6 < `p.value` < 0.99").iterrows():
        limits = means.pairs(adjust, alternative=alternative, level=1 - row["p.value"]).loc[
            name, ["lower.CL", "upper.CL"]
        ]
        assert limits.abs().min() < 1e-6
    assert means.pairs()["df"].round(6).nunique() == (6 if kind == "CR2" else 1)


def test_tukey_takes_each_statistics_own_degrees_of_freedom():
    t, df = np.array([2.0, 3.0, 2.5]), np.array([3.7, 20.2, 140.0])
    assert_allclose(tukey(4).tail(t, df), stats.studentized_range.sf(t * 2**0.5, 4, df), rtol=1e-8)
    assert_allclose(stats.studentized_range.sf(tukey(4).critical(0.05, df) * 2**0.5, 4, df), 0.05, rtol=1e-7)


@pytest.mark.parametrize("base", [0.6, -0.6])
def test_one_sided_dunnett_is_the_multivariate_ts(base):
    correlation, t = base ** np.abs(np.subtract.outer(*[np.arange(4)] * 2)), np.array([-0.7, 0, 1, 2.5])
    law = stats.multivariate_t(shape=correlation, df=9)
    expected = [1 - law.cdf(np.full(4, c), maxpts=10**5, random_state=0) for c in t]
    # At zero the radius smooths nothing, so the sample is good to only three decimals.
    assert (np.abs(dunnett(correlation, 1).tail(t, 9) - expected) < np.where(t == 0, 1e-3, 2e-4)).all()


def test_dunnett_on_many_means_needs_little_memory():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(1200) % 400, "x": rng.normal(size=1200), "y": rng.normal(size=1200)})
    means = lf.lm("y ~ factor(g) + x", frame).emmeans("g")
    dunnett(0.7 ** np.abs(np.subtract.outer(*[np.arange(4)] * 2)))  # Imports are not counted.
    tracemalloc.start()
    found = means.contrast()["p.value"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert (means.contrast(adjust="none")["p.value"] <= found).all()
    assert (found <= means.contrast(adjust="sidak")["p.value"] + 1e-3).all()


@pytest.mark.parametrize("seed", range(20))
def test_means_share_a_letter_unless_they_differ(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 16)
    differ = np.triu(rng.random((count, count)) < rng.random(), 1)
    found = letters(differ | differ.T)
    assert all(found) and found[0].startswith("a")
    assert all(bool(set(found[i]) & set(found[j])) != differ[i, j] for i, j in combinations(range(count), 2))


def test_letters_are_runs_within_each_family_and_never_run_out():
    assert letters(np.abs(np.subtract.outer(*[np.arange(5)] * 2)) > 2) == ["a", "ab", "abc", "bc", "c"]
    assert len(set(letters(~np.eye(60, dtype=bool)))) == 60
    assert MEANS.cld()["group"].tolist() == list("baaaaa")
    assert [text.get_text() for text in MEANS.cld().plot().axes[0].texts] == list("baaaaa")
    assert lf.lm("y ~ g * h", D.drop(6)).emmeans("g").cld()["group"].tolist() == ["a", "b", ""]


@pytest.mark.parametrize(
    ("response", "inverse", "ratio"),
    [
        ("log(y)", np.exp, "ratio"),
        ("np.log2(y)", np.exp2, "ratio"),
        ("log(y, 3)", lambda e: 3**e, "ratio"),
        ("I(100 * log(y))", lambda e: np.exp(e / 100), "ratio"),
        ("log1p(y)", np.expm1, "estimate"),
        ("sqrt(y + 0.5)", lambda e: e**2 - 0.5, "estimate"),
        ("I(1 / y)", lambda e: 1 / e, "estimate"),
        ("I(-1000 / y)", lambda e: -1000 / e, "estimate"),
        ("I(y^-0.5)", lambda e: e**-2.0, "estimate"),
        ("I((y^p - 1) / p)", lambda e: (0.3 * e + 1) ** (1 / 0.3), "estimate"),
        ("qlogis(y / 100)", special.expit, "odds.ratio"),
        ("log(s / (1 - s))", special.expit, "odds.ratio"),
        ("y", lambda e: e, "estimate"),
    ],
)
def test_the_response_scale_undoes_the_transform(response, inverse, ratio):
    fit = lf.lm(f"{response} ~ tension", WARP.assign(y=WARP.breaks, s=WARP.breaks / 100), env={"p": 0.3})
    link, found = fit.emmeans("tension"), fit.emmeans("tension", type="response")
    assert_allclose(found["response"], inverse(link["emmean"]))
    assert_allclose(found[["lower.CL", "upper.CL"]], np.sort(inverse(link[["lower.CL", "upper.CL"]])))
    step = 1e-4 * link["SE"]
    assert_allclose(found["SE"], abs(inverse(link["emmean"] + step) - inverse(link["emmean"] - step)) / 2e-4, rtol=1e-6)
    pairs = found.pairs()
    assert pairs.columns[0] == ratio
    assert_allclose(pairs["p.value"], link.pairs()["p.value"])
    means = found["response"] / (1 - found["response"]) if ratio == "odds.ratio" else found["response"]
    assert pairs.iloc[0, 0] == pytest.approx(
        link.pairs().iloc[0, 0] if ratio == "estimate" else means["L"] / means["M"]
    )


def test_an_interval_stops_at_the_edge_of_the_responses_range():
    frame = pd.DataFrame({"y": [0.01, 4, 9, 400], "g": list("aabb")})
    assert lf.lm("sqrt(y) ~ g", frame).emmeans("g", type="response")["lower.CL"].tolist() == [0, 0]
    wide = lf.lm("I(1/y) ~ g", frame).emmeans("g", type="response")
    assert np.isinf(wide["upper.CL"]).all() and (wide["lower.CL"] > 0).all() and wide.plot().axes


def test_weights_that_are_no_contrast_stay_on_the_log_scale():
    means = lf.lm("log(breaks) ~ tension", WARP).emmeans("tension", type="response")
    assert means.contrast([1, 1, 0]).columns[0] == "estimate"
    named = lf.lm("log(y) ~ g", D.assign(g=D.g + " - 1")).emmeans("g", type="response").pairs()
    assert named.index[0] == "(a - 1) / (b - 1)"


@pytest.mark.parametrize("spelling", ["~ tension | wool", "tension|wool", "~tension * wool | wool", "`tension` | wool"])
def test_emmeans_spellings(spelling):
    fit = lf.lm("breaks ~ wool * tension", WARP)
    assert repr(fit.emmeans(spelling)) == repr(fit.emmeans("tension", by="wool"))
    assert repr(fit.emmeans("tension*wool")) == repr(fit.emmeans(["tension", "wool"]))
    assert fit.emmeans("~ 1")["emmean"].item() == pytest.approx(WARP.breaks.mean())


def test_a_level_is_found_by_its_value_or_its_label():
    tooth = decode_frame("ToothGrowth").assign(big=lambda d: d.supp == "VC")
    fit = lf.lm("len ~ factor(dose) * big", tooth)
    means, both = fit.emmeans("dose"), fit.emmeans("dose | big")
    assert means.loc[0.5, "emmean"] == means.loc["0.5", "emmean"] == means.at[0.5, "emmean"] == pytest.approx(10.605)
    assert means.loc[[2, 1.0]].index.tolist() == ["2", "1"]
    assert means.loc[1:2].index.tolist() == means.loc[[False, True, True]].index.tolist() == ["1", "2"]
    assert both.loc[(0.5, True), "emmean"] == both.loc["0.5", "TRUE"]["emmean"] == pytest.approx(7.98)
    assert both.pairs().loc[("dose1 - dose2", False), "estimate"] == pytest.approx(-3.36)
    assert fit.emmeans("big").loc[True, "emmean"] == pytest.approx(tooth.len[tooth.big].mean())
    means.loc[0.5, "SE"] = 0
    assert means["SE"].tolist()[0] == 0 and len(means) == 3
    with pytest.raises(KeyError):
        means.loc[0.7]


def test_interaction_contrasts_take_a_method_for_each_factor():
    means = lf.lm("breaks ~ wool * tension", WARP).emmeans("tension * wool")
    found = means.contrast(interaction={"wool": "pairwise", "tension": "trt.vs.ctrl"}, ref={"tension": "H"})
    assert found.index.tolist() == [("L - H", "A - B"), ("M - H", "A - B")]
    assert_allclose(found, means.contrast([[1, 0, -1, -1, 0, 1], [0, 1, -1, 0, -1, 1]]))
    assert_allclose(means.contrast("consec", interaction=True), means.contrast(interaction="consec"))


def test_trends_are_derivatives_of_means():
    fit = messy_fit(formula="y ~ g * log(x) + h * ns(x, 3) * z + offset(sqrt(x))")
    x = messy().dropna().query("w > 0").x.mean()
    low, high = (fit.emmeans("g", at={"x": x + step})["emmean"] for step in (-1e-4, 1e-4))
    assert_allclose(fit.emtrends("g", var="x")["x.trend"], (high - low) / 2e-4, rtol=1e-6)


def test_simple_effects_are_the_joint_tests_of_pairs():
    fit = messy_fit().robust("HC1")
    found, pairs = fit.anova(type=3, by="g"), fit.emmeans("h | g").pairs()
    assert_allclose(found.xs("h")["F"], pairs["t.ratio"] ** 2)
    assert found.xs("h")["Df"].tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: MEANS.contrast("consec", adjust="tukey"), "for all pairs"),
        (lambda: MEANS.contrast("consec", scores=[1, 2, 3]), "only applies to method='poly'"),
        (lambda: MEANS.contrast("poly", scores=[1, 2]), "3 different numbers"),
        (lambda: MEANS.contrast("poly", scores=[1, 2, 2]), "3 different numbers"),
        (lambda: MEANS.contrast(interaction=["poly", "poly"]), "one for each of 'tension'"),
        (lambda: MEANS.pairs(alternative="two.sided"), "alternative must be"),
        (lambda: MEANS.pairs(level=95), "level must be"),
        (lambda: MEANS.cld(alpha=5), "alpha must be"),
        (lambda: lf.lm("y ~ g + factor(u)", D).emmeans("u").contrast(interaction="consec"), "crossed factors"),
        (lambda: lf.lm("sin(y) ~ g", D).emmeans("g", type="response"), r"cannot undo sin\(y\)"),
        (lambda: lf.lm("y ~ g", D).emmeans("pairwise ~ g"), r"then .pairs\(\)"),
        (lambda: lf.lm("y ~ g + x", D).emmeans("g", at={"x": "high"}), "must give 'x' a number"),
        (lambda: lf.lm("y ~ g + x", D).emmeans("g", at={"x": np.nan}), "must give 'x' a number"),
        (lambda: lf.lm("y ~ g + x", D).emmeans("g", at={"x": [[1, 2]]}), "flat list"),
        (lambda: lf.lm("y ~ g + cut(x, 3)", D).emmeans("g", at={"x": 99}), "has no level at"),
        (lambda: lf.lm("y ~ g + i(w, x)", D).emtrends("g", var="x", weights="proportional"), "takes 'w' as levels"),
        (lambda: lf.lm("y ~ g + x", D).emtrends("g", var="g"), "var must be"),
        (lambda: lf.lm("y ~ g + x", D).anova(type=3, by="x"), "by must name factors"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        call()
