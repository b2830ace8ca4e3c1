"""The errors of means and the corrected tests: against afex, lmerTest, and their definitions in dense matrices."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy

import linfit as lf
from tests.analysis.test_strata import REPEATED, dataset, projections, study
from tests.oracle.exchange import assert_close, decode_frame, grid, recorded
from tests.oracle.experiments import layout
from tests.support import digits

REQUESTS, ANSWERS = (recorded("experiment_errors")[part] for part in ("requests", "answers"))
MIXED = [name for name, own in REQUESTS.items() if "components" in own["ask"]]
TEST = ["F value", "Df", "Den Df"]


def trial_of(name):
    return lf.aov(REQUESTS[name]["model"], decode_frame(REQUESTS[name]["data"]))


def timed(subjects=12, times=5, seed=0):
    """Two groups of subjects, whose slopes on t vary."""
    rng, rows = np.random.default_rng(seed), layout(s=subjects, t=times)
    own = rng.normal(size=(2, subjects + 1))[:, rows["s"]]
    y = own[0] + own[1] * rows["t"] + rng.normal(size=len(rows))
    return rows.assign(y=y, g=np.where(rows["s"] % 3, "u", "v"), x=rng.normal(size=len(rows)))


def pots(seed=0, sd=2):
    rng, pot = np.random.default_rng(seed), np.repeat(np.arange(9), [2, 12, 3, 2, 9, 5, 12, 2, 7])
    y = sd * rng.normal(size=9)[pot] + rng.normal(size=len(pot))
    return pd.DataFrame({"pot": pot, "a": (pot % 3).astype(str), "y": y})


@pytest.mark.parametrize("name", [name for name in REQUESTS if name != "versions"])
def test_means_and_comparisons_are_afexs_and_lmertests(name):
    means, tolerance = (
        trial_of(name).emmeans(REQUESTS[name]["means"]),
        1e-4 if name in MIXED else 1e-8,
    )  # lmer iterates.
    for ours, theirs in (means, grid(ANSWERS[name]["means"])), (means.pairs(), grid(ANSWERS[name]["pairs"])):
        assert_close(ours.iloc[:, :3], theirs.iloc[:, :3], tolerance, 1e-4)


@pytest.mark.parametrize("name", MIXED)
def test_balanced_components_are_those_of_reml(name):
    ours, theirs = trial_of(name).variance_components(), grid(ANSWERS[name]["components"])
    assert_close(ours, theirs.rename({"Residual": ours.index[-1]}).loc[ours.index], 1e-4)


def test_each_mean_of_the_plants_has_its_own_error():
    trial = lf.aov("uptake ~ Type*Treatment*conc + Error(Plant/conc)", dataset("CO2"))
    means = trial.emmeans("conc", at={"conc": [95, 1000]})
    assert [*means["SE"], *means.pairs()["SE"]] == digits("0.5596998", "0.9459343", "1.0988315")
    assert [*means["df"], *means.pairs()["df"]] == [8, 8, 8]


def test_a_slope_is_tested_against_the_plants_own():
    trial = lf.aov("uptake ~ Type*I(conc) + Error(Plant/conc)", dataset("CO2"))
    assert trial.anova().loc[("Plant:conc", "Type:I(conc)"), TEST].tolist() == digits("13.95336", "1.0000", "10.0000")
    assert trial.tidy()["statistic"][3] == digits("13.95336")
    assert trial.tidy(correction=None)["statistic"][3] == digits("6.191")
    assert trial.emtrends("Type", var="conc").pairs()["t.ratio"].item() ** 2 == digits("13.95336")
    assert "Plant:conc Type:I(conc)  1     10   13.95" in repr(trial.summary())
    assert len(trial.anova().effect_sizes()) == 3


@pytest.mark.parametrize(
    ("term", "function", "type"),
    [("I(t)", np.asarray, 1), ("I(t)", np.asarray, 3), ("log(t)", np.log, 1), ("I(t^2)", np.square, 2)],
)
def test_a_function_of_time_is_tested_on_the_subjects_slopes(term, function, type):
    rows = timed()
    slopes = rows.groupby(["s", "g"])[["t", "y"]].apply(lambda own: np.polyfit(function(own["t"]), own["y"], 1)[0])
    fit = lf.lm("slope ~ g", slopes.rename("slope").reset_index())
    table = lf.aov(f"y ~ g*{term} + Error(s/t)", rows).anova(type=type).loc["s:t"]
    assert_close(table.loc[f"g:{term}", TEST], [fit.anova()["F value"]["g"], 1, 10])
    mean = (
        fit.estimate("(Intercept) + 0.5*gv")["t value"].item() ** 2
        if type == 3
        else 12 * slopes.mean() ** 2 / fit.sigma**2
    )
    assert_close(table.loc[term, TEST], [mean, 1, 10])


def test_a_polynomial_of_full_degree_is_the_factor():
    powers, factor = (lf.aov(f"y ~ g*{own} + Error(s/t)", timed()).tidy() for own in ("poly(t, 4)", "t"))
    assert_close(powers["p_value"], factor["p_value"], 1e-8)


def test_a_quadratic_is_corrected_on_its_own_two_contrasts():
    rows = timed()
    contrasts = np.linalg.qr(np.vander(np.arange(5), 3, increasing=True))[0][:, 1:]
    values = rows["y"].to_numpy().reshape(12, 5) @ contrasts
    covariance = np.cov(values.T)
    df = covariance.trace() ** 2 / np.square(covariance).sum()
    found = lf.aov("y ~ poly(t, 2) + Error(s/t)", rows).anova().loc[("s:t", "poly(t, 2)"), TEST]
    assert_close(found, [12 * np.square(values.mean(axis=0)).sum() / covariance.trace(), df, 11 * df])


def test_an_additive_model_keeps_the_degrees_of_freedom_of_each_part():
    rows = timed()
    trial, wide = lf.aov("y ~ g + t + Error(s/t)", rows), rows.pivot(index="s", columns="t", values="y")
    paired = scipy.stats.ttest_rel(wide[1], wide[2])
    assert_close(trial.emmeans("t").pairs().iloc[0][["t.ratio", "df"]], [paired.statistic, 11])
    assert trial.emmeans("g").pairs()["df"].item() == 10


@pytest.mark.parametrize("type", [1, 2, 3])
def test_the_default_for_complete_repeated_measures_is_greenhouse_geisser(type):
    trial = lf.aov(REPEATED, study())
    pd.testing.assert_frame_equal(trial.anova(type), trial.anova(type, "GG"))


@pytest.mark.parametrize(
    "formula",
    ["y ~ a*b + Error(s/a)", "y ~ a*b + Error(s/(a + b))", "y ~ g*a + Error(s)", "y ~ a*I(b + 0) + Error(s/a)"],
)
def test_other_balanced_designs_keep_rs_table_and_say_that_errors_are_pooled(formula):
    trial = lf.aov(formula, study())
    pd.testing.assert_frame_equal(trial.anova(), trial.anova(correction=None))
    assert "Errors are pooled" in repr(trial.emmeans("a").pairs())
    assert trial.summary().corrected is None


def test_with_missing_cells_epsilon_is_the_complete_subjects_or_its_lower_bound():
    rows, formula = timed(), "y ~ g*t + Error(s/t)"
    epsilon = lf.aov(formula, rows[rows["s"] > 2]).sphericity()["GG eps"].iloc[0]
    assert_close(lf.aov(formula, rows.drop([0, 8])).anova().loc["s:t", "Df"], np.array([4, 4, 38]) * epsilon)
    table = lf.aov(formula, rows[rows["t"] != rows["s"] % 5 + 1]).anova()
    assert_close(table.loc["s:t", "Df"], [1, 1, 7])
    assert "lower bound" in " ".join(repr(table).split())
    assert "the test is the row in 's:t'" in " ".join(repr(table).split())


@pytest.mark.parametrize("errors", ["s/t", "s"])
def test_with_missing_cells_the_test_of_groups_ignores_an_effect_of_time(errors):
    rows = timed().drop([0, 1, 14, 23, 59])
    frames = rows, rows.assign(y=rows["y"] + 50 * rows["t"])
    tables = (lf.aov(f"y ~ g*factor(t) + Error({errors})", own).anova() for own in frames)
    assert_close(*(table.loc[("s", "g"), TEST] for table in tables), 1e-7)


@pytest.mark.parametrize("lost", [[0, 7, 8, 19], [1, 2, 3, 5, 6, 8, 12, 15, 16, 18, 21, 22, 23]], ids=["few", "most"])
def test_errors_with_missing_cells_are_nearly_unbiased(lost):
    """Far from sphericity. A mean is linear in y, so its weights are its values at unit vectors."""
    rows, rng = layout(s=8, t=3).drop(lost), np.random.default_rng(0)

    def slope(y):
        return lf.aov("y ~ I(t) + Error(s/t)", rows.assign(y=y)).emtrends("t", var="t", at={"t": 2}).iloc[0]

    weights = np.array([slope(y).iloc[0] for y in np.eye(len(rows))])
    root = np.hstack([np.eye(len(rows)), 3 * pd.get_dummies(rows["s"]).to_numpy() * rows[["t"]].to_numpy()])
    found = np.mean([slope(root @ rng.normal(size=root.shape[1]))["SE"] ** 2 for _ in range(150)])
    assert found == pytest.approx(np.square(weights @ root).sum(), rel=0.25)


@pytest.mark.parametrize("errors", ["rowpos + colpos", "colpos + rowpos"])
def test_a_mean_in_a_latin_square_counts_both_terms(errors):
    trial = lf.aov(f"decrease ~ treatment + Error({errors})", dataset("OrchardSprays"))
    means, components = trial.emmeans("treatment"), trial.variance_components()["Variance"]
    assert means.iloc[0][["SE", "df"]].tolist() == digits("7.25333", "53.09")
    assert components.index.tolist() == [*errors.split(" + "), "Within"]
    assert components[["rowpos", "colpos", "Within"]].tolist() == digits("37.530", "2.525", "380.831")
    assert set(means.pairs()["df"]) == {42}


def test_a_negative_component_is_shown_and_leaves_errors_positive():
    rows = layout(r=5, c=5).assign(a=lambda rows: ((rows["r"] + rows["c"]) % 5).astype(str))
    y = np.random.default_rng(0).normal(size=25)
    *_, by_row, by_column, within = projections(rows, [["r"], ["c"]])
    trial = lf.aov("y ~ a + Error(r + c)", rows.assign(y=(within + (by_row + by_column) / 100) @ y))
    assert (trial.variance_components()["Variance"][:2] < 0).all()
    assert (trial.emmeans("a")["SE"] > 0).all()
    # With one treatment nearly everywhere, its mean is nearly the grand mean, whose moment estimate is negative.
    rows = rows.assign(a=rows.index == 0, y=(within + (by_row + by_column) / 100) @ y)
    assert (lf.aov("y ~ a + Error(r + c)", rows).emmeans("a")["SE"] > 0).all()


@pytest.mark.parametrize(
    ("rows", "errors", "terms"),
    [
        (pots(), "pot", ["pot"]),
        (pots().assign(r=lambda rows: rows["pot"] // 5), "r/pot", ["r", "pot"]),
        (pots().assign(r=np.arange(54) % 11, y=lambda rows: rows["y"] + rows["r"]), "pot + r", ["pot", "r"]),
    ],
)
def test_components_are_hendersons(rows, errors, terms):
    rows = rows.assign(x=np.cos(np.arange(len(rows))))
    indicators = [pd.get_dummies(rows[name]).to_numpy(float) for name in ("a", *terms)]
    spans = [np.column_stack([rows["x"], *indicators[:count]]) for count in range(1, len(indicators) + 1)]
    residual = np.diff([*(own @ np.linalg.pinv(own, 1e-10) for own in spans), np.eye(len(rows))], axis=0)
    kernels, y = [*(own @ own.T for own in indicators[1:]), np.eye(len(rows))], rows["y"].to_numpy()
    expected = [[np.vdot(own, kernel) for kernel in kernels] for own in residual]
    components = np.linalg.solve(expected, [y @ own @ y for own in residual])
    trial = lf.aov(f"y ~ a + x + Error({errors})", rows)
    assert_close(trial.variance_components()["Variance"], components)

    # Satterthwaite's df of a mean, from Box's of each mean square.
    weights = [lf.aov(trial.formula, rows.assign(y=own)).emmeans("a")["emmean"].iloc[0] for own in np.eye(len(rows))]
    shares = np.linalg.solve(np.transpose(expected), [weights @ own @ weights for own in kernels]) * (residual @ y @ y)
    ranks = np.einsum("sii->s", residual)
    room = (residual @ y @ y) * (ranks / scipy.stats.chi2.ppf(0.001, ranks) - 1) / np.diagonal(expected)
    products = residual @ np.tensordot(np.maximum(components + np.diag(room), 0), kernels, 1)
    df = np.array([own.trace() ** 2 / (own @ own).trace() for own in products])
    found = trial.emmeans("a").iloc[0][["SE", "df"]]
    assert_close(found, [shares.sum() ** 0.5, max(shares.sum() ** 2 / (shares**2 / df).sum(), df.min())], 1e-7)


def test_lost_plots_leave_the_whole_plots_their_degrees_of_freedom():
    rows = study(4, a=3, b=2).drop([0, 9, 16, 23])
    trial = lf.aov("y ~ a*b + Error(s/a)", rows)
    assert trial.anova(correction=None).loc["s"].index[-1] != "Residuals"
    assert trial.emmeans("a")["SE"].notna().all()


def test_boxs_correction_for_unequal_pots():
    rows = pots()
    trial, between = lf.aov("y ~ a + Error(pot)", rows), projections(rows, [["pot"]])[1]
    own, y = projections(rows, [["a"]])[1], rows["y"].to_numpy()
    variances = trial.variance_components()["Variance"]
    covariance = variances["pot"] * (rows[["pot"]].to_numpy() == rows["pot"].to_numpy()) + variances["Within"] * np.eye(
        54
    )
    df, error_df = (
        np.vdot(part, covariance) ** 2 / np.trace(part @ covariance @ part @ covariance)
        for part in (own, between - own)
    )
    assert (lf.aov(trial.formula, pots(sd=0)).emmeans("a").pairs()["df"] >= 4).all()  # Even with no variance of pots.
    found = trial.anova().loc[("pot", "a"), TEST]
    assert_close(found[:2], [y @ own @ y / np.vdot(own, covariance), df])
    assert found["Den Df"] == pytest.approx(error_df, rel=0.05)  # The rows within pots have a small share.


def results(formula, rows, **options):
    trial = lf.aov(formula, rows, **options)
    means = trial.emmeans(["g", "a"]).sort_values("emmean")
    return np.concatenate([means.to_numpy().ravel(), np.sort(trial.variance_components()["Variance"])]), trial.tidy()


@pytest.mark.parametrize("share", [0.85, 0.45])
@pytest.mark.parametrize(
    ("errors", "reordered"), [("s/(a*b)", "s/(b*a)"), ("s/(a + b)", "s/(b + a)"), ("s + plot", "plot + s")]
)
def test_with_missing_rows_results_do_not_depend_on_orders_names_or_contrasts(errors, reordered, share):
    rows = study(60).sample(frac=share, random_state=1).assign(plot=lambda rows: rows["a"] + rows["s"].astype(str))
    formula = "y ~ x*b + g*a + Error({})"
    means, tests = results(formula.format(errors), rows)
    assert np.isfinite(means).all()
    assert_close(results(formula.format(reordered), rows)[0], means, 1e-7)
    renamed = rows.iloc[::-1].assign(a=rows["a"].replace("a1", "z"), g=rows["g"].replace("u", "w"), s=-rows["s"])
    other_means, other_tests = results(formula.format(errors), renamed, contrasts="helmert")
    assert_close(other_means, means, 1e-7)
    assert_close(other_tests.iloc[:, 2:], tests.iloc[:, 2:], 1e-7)


@pytest.mark.parametrize("errors", ["s/(a*b)", "s/a", "s/(a + b)", "s + a", "s"])
def test_the_default_answers_whatever_rs_table_does(errors):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = study(int(rng.integers(3, 6)), seed).sample(frac=rng.choice([0.4, 0.7, 1]), random_state=seed)
        right = ["g*a*b", "x + a*b", "0 + a + b", "z + g*I(a == 'a1')*b"][seed % 4]
        trial = lf.aov(f"y ~ {right} + Error({errors})", rows)
        for type in 1, 2, 3:
            try:
                plain = trial.anova(type, None)
            except lf.LinfitError:
                continue
            table = trial.anova(type)
            assert_close(table["Sum Sq"], plain["Sum Sq"])
            assert (table["Pr(>F)"].notna() >= plain["Pr(>F)"].notna()).all()
        assert repr(trial.summary())


@pytest.mark.parametrize("errors", ["s/t", "s", "school/s"])
def test_many_subjects_need_no_matrix_of_subjects_by_subjects(errors):
    rows = timed(30_000, 3).sample(frac=0.9, random_state=0).assign(school=lambda rows: rows["s"] % 2)
    trial = lf.aov(f"y ~ g*factor(t) + Error({errors})", rows)
    assert trial.anova().xs("g", level="term")["Den Df"].iloc[-1] > 20_000
    assert trial.emmeans("g").pairs()["df"].item() > 20_000


def test_a_term_that_another_spans_has_no_type_two_test():
    table = lf.aov("y ~ I(t) + t + Error(s/t)", timed()).anova(type=2)
    assert table.loc["s:t"].index.tolist() == ["t", "Residuals"]


def test_subjects_seen_at_their_own_times_have_cr2_errors():
    rows = timed().assign(t=lambda rows: rows["t"] + np.cos(np.arange(60)) / 4)
    ours = lf.aov("y ~ I(t) + Error(s/t)", rows).emtrends("t", var="t", at={"t": 2})
    fixed = lf.lm("y ~ t | s", rows).robust("CR2", cluster="s")
    assert_close(ours.iloc[0, :2], [fixed.coef["t"], fixed.se["t"]], 1e-7)
    assert ours["df"].item() == pytest.approx(
        fixed.summary().coefficients["df"]["t"], rel=0.05
    )  # Ours is a shorter formula.


def test_a_covariate_of_the_replicates_has_its_slope_from_within_the_cells():
    rows = study()
    ours = lf.aov("y ~ x + g*a + Error(s/a)", rows).emtrends("g", var="x").iloc[0, :3]
    fixed = lf.lm("y ~ x | s:a", rows)
    assert_close(ours, [fixed.coef["x"], fixed.se["x"], fixed.df_residual], 1e-7)


@pytest.mark.parametrize("kept", [1, 0.8, 0.15])
def test_a_pickled_table_of_means_holds_no_response(kept):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"s": np.arange(1200) // 12, "t": np.arange(1200) % 12, "y": rng.normal(size=1200)})
    rows = rows.sample(frac=kept, random_state=0)
    means = lf.aov("y ~ t + Error(s/t)", rows).emmeans("t")
    stored = pickle.dumps(means)
    assert not any(value.tobytes() in stored for value in rows.y.to_numpy())
    pd.testing.assert_frame_equal(pickle.loads(stored).pairs(), means.pairs())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("g*days", "g*I(t)"), ("g*visit", "g*t"), ("g*late", "g*I(as.numeric(t) > 2)"), ("x", "x + 0*t")],
)
def test_the_time_in_error_may_be_another_column_than_the_models(ours, theirs):
    rows = timed().assign(days=lambda rows: 7 * rows["t"], visit=lambda rows: "v" + rows["t"].astype(str))
    trial = lf.aov(f"y ~ {ours} + Error(s/t)", rows.assign(late=rows["t"] > 2))
    if ours == "x":
        assert_close(
            trial.emtrends("x", "x", at={"x": 0})["SE"], lf.lm("y ~ x | s", rows).robust("CR2", cluster="s").se
        )
    else:
        assert_close(trial.tidy()["p_value"], lf.aov(f"y ~ {theirs} + Error(s/t)", rows).tidy()["p_value"])


@pytest.mark.parametrize("lost", [0, 1])
def test_a_factor_under_other_labels_is_corrected_in_every_table(lost):
    rows = study().assign(visit=lambda rows: "v" + rows["b"].astype(str)).iloc[lost:]
    ours, theirs = (lf.aov(f"y ~ a*{name} + Error(s/(a*b))", rows) for name in ("visit", "b"))
    assert tuple(note.replace("visit", "b") for note in ours.summary().notes) == theirs.summary().notes
    if lost:
        assert_close(ours.summary().corrected["Pr(>F)"].dropna(), theirs.summary().corrected["Pr(>F)"].dropna())
    else:
        assert_close(ours.summary().sphericity.to_numpy(), theirs.sphericity().to_numpy())
        assert_close(ours.tidy(correction="HF")["df"], theirs.tidy(correction="HF")["df"])


def test_a_factor_that_only_error_names_leaves_the_others_their_correction():
    trial = lf.aov("y ~ a + Error(s/(a*b))", study())
    pd.testing.assert_frame_equal(
        trial.anova().loc["s:a"], lf.aov("y ~ a*b + Error(s/(a*b))", study()).anova().loc["s:a"]
    )


@pytest.mark.parametrize("treatment", ["factor(dose)", "dose"])
@pytest.mark.parametrize("own_labels", [False, True])
def test_treatments_that_are_assigned_to_numbered_plots_keep_pooled_errors(treatment, own_labels):
    rows = timed().assign(dose=np.random.default_rng(0).permuted(np.tile(np.arange(5), (12, 1)), axis=1).ravel())
    trial = lf.aov(f"y ~ {treatment} + Error(s/t)", rows.assign(t=rows["t"] + 10 * own_labels * rows["s"]))
    pd.testing.assert_frame_equal(trial.anova(), trial.anova(correction=None))


@pytest.mark.parametrize("subset", [None, "s > 1", np.arange(40, 200)], ids=["all", "expression", "positions"])
def test_unequal_replicates_are_tested_as_their_means(subset):
    rng, rows = np.random.default_rng(0), timed()
    rows = rows.loc[rows.index.repeat(np.where(rows["g"] == "u", 5, 2))].reset_index(drop=True)
    rows["y"], rows["o"] = rows["y"] + rng.normal(size=len(rows)), rng.normal(size=len(rows))
    kept = rows if subset is None else rows.query(subset) if isinstance(subset, str) else rows.iloc[subset]
    means = kept.assign(y=kept["y"] - kept["o"]).groupby(["s", "g", "t"], as_index=False)["y"].mean()
    ours = lf.aov("y ~ g*t + offset(o) + Error(s/t)", rows, subset=subset).anova()
    theirs = lf.aov("y ~ g*t + Error(s/t)", means).anova()
    tests = [("s", "g"), ("s:t", "t"), ("s:t", "g:t")]
    assert_close(ours.loc[tests, ["F value", "Pr(>F)"]], theirs.loc[tests, ["F value", "Pr(>F)"]])


@pytest.mark.parametrize(("errors", "reordered"), [("s/(a*b)", "s/(b*a)"), ("s/(a + b)", "s/(b + a)")])
def test_with_missing_rows_a_terms_test_does_not_depend_on_the_order_of_errors(errors, reordered):
    rows = study(12).sample(frac=0.88, random_state=3)
    tables = (lf.aov(f"y ~ a*b + Error({own})", rows).tidy() for own in (errors, reordered))
    assert_close(*(table.groupby("term")[["statistic", "p_value"]].last() for table in tables))
