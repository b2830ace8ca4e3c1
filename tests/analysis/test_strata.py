"""Error strata: worked cases, textbook projections, invariances and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._models.aov import aov
from tests.oracle.exchange import assert_close, decode_frame, recorded
from tests.oracle.experiments import layout
from tests.support import digits

REPEATED = "y ~ g*a*b + Error(s/(a*b))"


def dataset(name):
    return decode_frame(recorded("experiments")["answers"][name]["frame"])


def study(subjects=11, seed=0, a=3, b=2):
    """Unequal groups g of subjects s, each in every cell of a and b, with a covariate of each kind."""
    rng, rows = np.random.default_rng(seed), layout(s=subjects, a=a, b=b)
    rows["y"] = rng.normal(size=len(rows)) * rows["a"] + rng.normal(size=subjects + 1)[rows["s"]] + rows["b"]
    rows["x"], rows["z"] = rng.normal(size=len(rows)), rng.normal(size=subjects + 1)[rows["s"]]
    return rows.assign(g=np.where(rows["s"] % 3, "u", "v"), a="a" + rows["a"].astype(str), b=rows["b"] > 1)


def test_a_confounded_interaction_is_tested_among_blocks():
    table = aov("yield ~ N*P*K + Error(block)", dataset("npk")).anova()
    assert table.loc[("block", "N:P:K"), ["Sum Sq", "Pr(>F)"]].tolist() == digits("37.0017", "0.52524")
    assert table.loc[("Within", "N"), "F value"] == digits("12.25873")
    assert table.xs("Residuals", level="term")["Df"].to_dict() == {"block": 4, "Within": 12}


def test_repeated_measures_of_plants():
    trial = aov("uptake ~ Type*Treatment*factor(conc) + Error(Plant/factor(conc))", dataset("CO2"))
    within, columns = "Plant:factor(conc)", ["Test statistic", "p-value", "GG eps", "HF eps"]
    found = trial.sphericity().loc[(within, "factor(conc)"), columns].tolist()
    assert found == digits("0.001939255", "0.0270745", "0.4893429", "0.8038704")
    assert trial.anova(correction="GG").loc[(within, "Treatment:factor(conc)"), "Pr(>F)"] == digits("0.0155569")
    assert "Plant:factor(conc)       0.001939  0.0271 0.4893 0.8039" in repr(trial.summary())


def projections(rows, terms):
    """On the constant, on what each term adds, and on the rest."""
    columns, found, before = np.ones((len(rows), 1)), [], 0
    for term in [[], *terms]:
        if term:
            columns = np.hstack([columns, pd.get_dummies(rows.groupby(term).ngroup()).to_numpy(float)])
        hat = columns @ np.linalg.pinv(columns, 1e-10)
        found, before = [*found, hat - before], hat
    return [*found, np.eye(len(rows)) - before]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("errors", ["s", "s + a", "s/(a*b)", "s:a + s:b + a:b", "g + s + s:a", "a + b + s"])
def test_strata_are_the_textbooks_projections_however_many_rows_are_missing(seed, errors):
    rows = study(seed=seed).sample(frac=0.7, random_state=seed)
    trial = aov(f"y ~ x + Error({errors})", rows)
    labels = lf.model_matrix(f"~ {errors}", rows.assign(s=1.0, a=1.0, b=1.0, g=1.0)).columns[1:]
    table = trial.anova(correction=None)
    for label, matrix in zip(
        [*labels, "Within"], projections(rows, [label.split(":") for label in labels])[1:], strict=True
    ):
        if df := round(matrix.trace()):
            x, y = matrix @ rows["x"], matrix @ rows["y"]
            assert table.loc[label, "Df"].sum() == df
            assert_close(table.loc[label, "Sum Sq"].sum(), y @ y)
            assert_close(table.loc[(label, "x"), "Sum Sq"], (x @ y) ** 2 / (x @ x), 1e-8)
        else:
            assert label not in trial.strata


def test_means_of_unequal_groups_are_the_cells_own():
    rows = study()
    means = aov(REPEATED, rows).emmeans(["g", "a"])["emmean"]
    assert_close(means.sort_index(), rows.groupby(["g", "a"])["y"].mean())


def test_errors_of_means_sum_over_the_strata_with_covariates_and_missing_rows():
    rows, formula = study(8, b=1).drop([1, 9]).reset_index(), "y ~ x + z + g*a + Error(s)"
    # A mean is linear in y, so its weights are its values at unit vectors.
    weights = np.array([aov(formula, rows.assign(y=y)).emmeans("g")["emmean"] for y in np.eye(len(rows))]).T
    trial, together = aov(formula, rows), rows["s"].to_numpy() == rows[["s"]].to_numpy()
    subjects, within = trial.variance_components()["Variance"]
    covariance = subjects * together + within * np.eye(len(rows))
    assert_close(trial.emmeans("g")["SE"], np.diag(weights @ covariance @ weights.T) ** 0.5)
    # They are unbiased: with no error, they are the model's own.
    truth = 3 * rows["x"] - rows["z"] + (rows["g"] == "v") * (rows["a"] == "a2")
    assert_close(weights @ truth, 3 * rows["x"].mean() - rows["z"].mean() + np.array([0, 1 / 3]))


def results(rows, formula="y ~ z + x*g + g*a*b + Error(s/(a*b))", **options):
    trial = aov(formula, rows, **options)
    tables = [trial.anova(type=type, correction=correction) for type in (1, 2, 3) for correction in ("HF", "auto")]
    tables += [trial.sphericity(), trial.emmeans(["g", "a"]).sort_values("emmean")]
    return np.concatenate([table.to_numpy(float).ravel() for table in tables])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: results(rows, contrasts="helmert"),
        lambda rows: results(rows.sample(frac=1, random_state=0)),
        lambda rows: results(rows.assign(a=rows["a"].replace("a1", "z"), g=rows["g"].replace("u", "w"))),
        lambda rows: results(rows.assign(s="id" + rows["s"].astype(str))),
        lambda rows: results(rows.assign(s=rows["s"] + 10**17, a=rows["a"].str[1].astype(int) / 4)),
        lambda rows: results(rows.assign(x=rows["x"] * 1e6 + 2e9, z=rows["z"] * 1e-9)),
        lambda rows: results(rows.assign(s=pd.Categorical(rows["s"], range(40, -1, -1)))),
        lambda rows: results(pd.concat([study(seed=1).assign(s=np.nan), rows], ignore_index=True)),
        lambda rows: results(pd.concat([rows, study(seed=1).assign(x=99)], ignore_index=True), subset="x < 99"),
        lambda rows: results(pd.concat([study(seed=1), rows], ignore_index=True), subset=range(66, 132)),
        lambda rows: results(rows.drop(columns="s"), env={"s": rows["s"]}),
        lambda rows: results(rows, "y ~ Error(s/(a*b)) + z + x*g + g*a*b"),
        lambda rows: results(pytest.importorskip("polars").from_dict(rows.to_dict("list"))),
        lambda rows: results(pytest.importorskip("pyarrow").table(rows.to_dict("list"))),
    ],
)
def test_results_do_not_depend_on_coding_order_units_or_source(change):
    assert_close(change(study()), results(study()), 1e-7, 1e-6)


def test_a_response_far_from_zero_keeps_its_digits():
    rows = study().assign(y=lambda rows: (rows["y"] * 64).round() / 64)
    assert_close(aov(REPEATED, rows.assign(y=rows["y"] + 2**40)).anova(type=3), aov(REPEATED, rows).anova(type=3))


def test_an_offset_is_taken_from_the_response():
    rows = study()
    offset, less = aov("y ~ a + offset(x) + Error(s/a)", rows), aov("I(y - x) ~ a + Error(s/a)", rows)
    assert_close(offset.anova(correction="GG"), less.anova(correction="GG"))


def test_a_numbered_treatment_inside_error_is_a_factor_and_the_summary_says_so():
    rows = study(b=1).assign(a=lambda rows: rows["a"].str[1].astype(int))
    trial, slope = aov("y ~ a + Error(s/a)", rows), aov("y ~ I(a) + Error(s/a)", rows)
    assert trial.anova(correction=None).loc[("s:a", "a"), "Df"] == 2
    assert slope.anova().loc[("s:a", "I(a)"), "Df"] == 1
    assert "Taken as a factor" in repr(trial.summary())
    assert "Taken as a factor" not in repr(slope.summary())


@pytest.mark.parametrize("type", [1, 2, 3])
def test_one_stratum_is_the_linear_model(type):
    rows = study().iloc[5:]
    trial, fit = aov("y ~ x + g*a", rows), lf.lm("y ~ x + g*a", rows)
    table = fit.anova(type=type)
    assert_close(trial.anova(type=type).loc["Within"][table.columns], table)
    assert_close(trial.anova(type=type).effect_sizes().iloc[:, :5], table.effect_sizes())
    assert_close(trial.emmeans("g"), fit.emmeans("g"))


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("y ~ g*a + Error(s)", "y ~ g*a + Error(s/a)"),
        ("y ~ g*a + Error(g:s/a)", "y ~ g*a + Error(s/a)"),
        ("y ~ g*a + Error(s/(g*a))", "y ~ g*a + Error(s/a)"),
    ],
)
def test_other_spellings_of_repeated_measures_have_the_same_sphericity(formula, same):
    assert_close(aov(formula, study(b=1)).sphericity(), aov(same, study(b=1)).sphericity())


def test_replicates_in_a_cell_are_as_good_as_their_mean():
    rows = study()
    means = rows.groupby(["s", "g", "a"], as_index=False)["y"].mean()
    assert_close(*(aov("y ~ g*a + Error(s/a)", frame).sphericity() for frame in (rows, means)))


def test_too_few_subjects_have_corrections_but_no_mauchlys_test():
    table = aov("y ~ a + Error(s/a)", study(4, a=7, b=1)).sphericity()
    assert table["Test statistic"].isna().all()
    assert 1 / 6 <= table["GG eps"].item() <= 3 / 6
    assert "too few" in repr(table)


def test_generalized_eta_squared_counts_observed_terms_as_error():
    table = aov("y ~ g*a + Error(s/a)", study(b=1)).anova()
    g, between, a, both, within = table["Sum Sq"]
    error = between + within + g + both
    assert_close(table.effect_sizes(observed="g")["Generalized eta^2"], [g / error, a / (a + error), both / error])


@pytest.mark.parametrize(
    "call", [lambda t: t.anova(type=3), lambda t: t.anova(correction="GG"), lambda t: t.sphericity()]
)
@pytest.mark.parametrize(
    ("formula", "rows", "message"),
    [
        (REPEATED, study().drop(15), "s = 3 has no row with a = a2, b = TRUE"),
        (REPEATED, study().drop([0, 1, 65]), r"s = 1 has no row with a = a1, b = FALSE \(2 of the 11"),
        (REPEATED, study().iloc[[*range(66), 15]], "s = 3, a = a2, b = TRUE has 2 rows, where others have 1"),
        ("y ~ g*a + Error(s)", study(b=1).drop(4), "s = 2 has no row with a = a2"),
    ],
)
def test_what_needs_balance_names_the_subject_and_cell(call, formula, rows, message):
    with pytest.raises(lf.DataError, match=message):
        call(aov(formula, rows))


def test_a_summary_says_why_it_has_no_sphericity():
    summary = aov(REPEATED, study().drop(15)).summary()
    assert summary.sphericity is None
    assert summary.notes[-1] == "Sphericity is not tested, as s = 3 has no row with a = a2, b = TRUE."


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: aov("y ~ a + Error(s) + Error(b)", rows), "only one Error"),
        (lambda rows: aov("y ~ a*Error(s)", rows), "must be added"),
        (lambda rows: aov("y ~ a - Error(s)", rows), "must be added"),
        (lambda rows: aov("y ~ a + Error()", rows), "one formula"),
        (lambda rows: aov("y ~ a + Error(s, b)", rows), "one formula"),
        (lambda rows: aov("y ~ a + Error(1)", rows), "group the rows"),
        (lambda rows: aov("y ~ a + Error(s | b)", rows), "group the rows"),
        (lambda rows: aov("y ~ a + Error(S)", rows), "no column named 'S'"),
        (lambda rows: aov("y ~ a + Error(poly(x, 2))", rows), "several columns"),
        (lambda rows: aov("a + Error(s)", rows), "needs a response"),
        (lambda rows: aov("y ~ a | s", rows), "absorbs no"),
        (lambda rows: aov("cbind(y, x) ~ a + Error(s)", rows), "one response"),
        (lambda rows: aov(REPEATED, rows).anova(correction="gg"), "correction must be"),
        (lambda rows: aov(REPEATED, rows).anova(type=4), "type must be"),
        (lambda rows: aov(REPEATED, rows).anova(aov(REPEATED, rows)), "not compared"),
        (lambda rows: aov(REPEATED, rows).anova().effect_sizes(observed="G"), "nearest is 'g'"),
        (lambda rows: aov("y ~ a", rows).sphericity(), "has none"),
        (lambda rows: aov("y ~ g + Error(s)", rows).anova(correction="GG"), "has none"),
        (lambda rows: aov("y ~ a*b + Error(s)", rows).anova(correction="GG"), r"Error\(s/\(a\*b\)\)"),
        (lambda rows: aov("y ~ g + Error(s)", rows.drop(7)).anova(type=3), "s = 2 has 5 rows, where others have 6"),
        (lambda rows: aov("y ~ g*I(a == 'a1') + Error(s)", rows).anova(type=3), "several strata"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(lf.LinfitError, match=message):
        call(study())


def test_data_in_pieces_is_refused_only_with_error_terms(tmp_path):
    pytest.importorskip("pyarrow")
    study().to_parquet(path := tmp_path / "study.parquet")
    assert_close(aov("y ~ g*a", path).anova(), aov("y ~ g*a", study()).anova())
    with pytest.raises(lf.DataError, match="in memory"):
        aov(REPEATED, path)


def test_a_trial_and_its_tables_survive_pickling_and_changes_to_the_data():
    rows = study()
    trial, expected = aov(REPEATED, rows), aov(REPEATED, study())
    rows.loc[:, ["y", "s"]] = 1
    for own in trial, pickle.loads(pickle.dumps(trial)):
        assert repr(own) == repr(expected)
        assert_close(own.emmeans("a"), expected.emmeans("a"))
    assert_close(pickle.loads(pickle.dumps(trial.anova())).effect_sizes(), expected.anova().effect_sizes())


@pytest.mark.parametrize("missing", [[], [5, 70_001]])
def test_more_subjects_than_a_factor_may_have_levels(missing):
    rows = study(21_000, a=2).drop(missing)
    table = aov(REPEATED, rows.assign(s=rows["s"].astype(str))).anova(correction=None)
    means = rows.groupby("s")["y"].transform("mean")
    assert table.loc["s", "Df"].sum() == 20_999
    assert table.loc["s:a:b", "Df"].sum() == 21_000 - len(missing)
    assert_close(table.loc["s", "Sum Sq"].sum(), ((means - rows["y"].mean()) ** 2).sum())


def test_split_plot_tests_hold_their_level_where_the_pooled_test_does_not():
    rng, rows, count = np.random.default_rng(12), layout(r=4, v=3, n=3).astype(str), 600
    blocks, plots = (rows.groupby(names).ngroup().to_numpy() for names in ("r", ["r", "v"]))
    p = []
    for _ in range(count):
        rows["y"] = rng.normal(size=4)[blocks] + rng.normal(size=12)[plots] + rng.normal(size=36)
        pooled = lf.lm("y ~ r + v*n", rows).anova().loc["v", "Pr(>F)"]
        p.append([*aov("y ~ v*n + Error(r/v)", rows).tidy()["p_value"].dropna(), pooled])
    *rates, pooled = (np.array(p) < 0.05).mean(axis=0)
    assert rates == pytest.approx([0.05] * 3, abs=3 * (0.05 * 0.95 / count) ** 0.5)
    assert pooled > 0.15


def test_trends_within_subjects_are_those_of_a_model_with_fixed_subjects():
    rows = study().assign(t=lambda rows: rows["a"].str[1].astype(float))
    ours, fixed = aov("y ~ g*t + Error(s)", rows), lf.lm("y ~ factor(s) + g:t", rows)
    trends = ours.emtrends("g", var="t")
    assert_close(trends[["t.trend", "SE"]], np.column_stack([fixed.coef[-2:], fixed.se[-2:]]))
    assert trends["df"].tolist() == [fixed.df_residual] * 2


def test_type_three_with_a_covariate_is_that_of_the_subjects_means():
    rows = study()
    means = rows.groupby(["s", "g"], as_index=False)[["y", "z"]].mean()
    ours = aov("y ~ z*g*a + Error(s/a)", rows).anova(type=3).loc["s"]
    assert_close(ours["Pr(>F)"], lf.lm("y ~ z*g", means).anova(type=3)["Pr(>F)"])


@pytest.mark.parametrize("right", ["g*a*b", "(g + a + b)^2", "b + a*g", "g/a", "g:a + g:b", "0 + g*a"])
def test_type_three_of_plain_factorials_is_the_reference_grids(right):
    rows = study().sample(frac=0.9, random_state=0)
    table = lf.lm(f"y ~ {right}", rows).anova(type=3)
    assert_close(aov(f"y ~ {right}", rows).anova(type=3).loc["Within"][table.columns], table)
