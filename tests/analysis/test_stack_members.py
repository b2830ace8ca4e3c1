"""Members of a stack that are unlike the rest, and responses that are columns of a matrix."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linfit as lf
from linfit._linalg.stack import inverse_roots


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=["x", "z", "y", "y2"])
    frame = frame.assign(g=np.repeat(list("abc"), 20), f=np.resize(list("pqr"), 60), cl=np.arange(60) % 5)
    return frame.assign(p=np.exp(frame.y), p2=np.exp(frame.y2), u=np.arange(60) // 3 % 8)


def saved(fit, tmp_path):
    fit.save(tmp_path / "fit")
    return lf.load(tmp_path / "fit")


def notes(table):
    return " ".join(str(table).split())


@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ x + f | u"])
@pytest.mark.parametrize("loaded", [False, True])
def test_a_member_without_a_robust_covariance_never_has_classical_errors(frame, formula, loaded, tmp_path):
    frame.loc[frame.g == "c", "cl"] = 0
    frame["f"] = np.resize(list("ppq"), 60)
    classical = lf.lm(formula, frame, by="g")
    fits = classical.robust("HC1", cluster="cl")
    fits = saved(fits, tmp_path) if loaded else fits
    with pytest.raises(lf.DataError, match=r"group 'c' has no robust covariance: .*one cluster"):
        fits["c"]
    assert list(dict(fits)) == list(dict(fits.summary())) == ["a", "b"]
    assert fits.se.loc["c"].isna().all()
    assert fits.linear_hypothesis("x").loc["c", "Res.Df"].isna().all()
    assert fits.estimate("x / fq").loc["c"].isna().all(axis=None)
    assert "nonEst" not in str(fits.emmeans("f"))
    assert_allclose(fits.coef, classical.coef)
    assert_allclose(fits.predict(frame), classical.predict(frame))
    if not loaded:
        assert_allclose(fits.hatvalues(), classical.hatvalues())
        pd.testing.assert_frame_equal(fits.augment(), classical.augment())
        assert fits.robust("HC1").se.loc["c", "x"] > 0
        with pytest.raises(lf.LinfitError, match="simulate"):
            fits.simulate()


@pytest.mark.parametrize("response", ["log({})", "log2({} + 1)", "2 * sqrt({})"])
@pytest.mark.parametrize("matrix", ["Y", "cbind(p, p2)"])
def test_a_column_of_a_transformed_matrix_is_the_transformed_column(frame, response, matrix, tmp_path):
    fits = lf.lm(f"{response.format(matrix)} ~ f", frame, env={"Y": frame[["p", "p2"]]})
    alone = lf.lm(f"{response.format('p2')} ~ f", frame)
    for own in fits, saved(fits, tmp_path):
        assert own["p2"].formula == alone.formula.replace("p2", "`Y$p2`" if matrix == "Y" else "p2")
        means = own.emmeans("f", type="response")
        assert_allclose(means.loc["p2"], alone.emmeans("f", type="response"))
    assert_allclose(fits["p2"].update(data=frame, env={"Y": frame[["p", "p2"]]}).coef, alone.coef)
    assert_allclose(fits["p2"].update(". ~ . + x").coef, alone.update(". ~ . + x").coef)
    rows = fits.augment().query("response == 'p2'")
    assert rows.columns[:4].tolist() == ["response", "observed", "f", "fitted"]
    assert_allclose(rows["observed"], alone.fitted + alone.residuals)


def test_a_column_of_a_function_of_the_whole_matrix_is_not_the_datas(frame):
    fits = lf.lm("scale(cbind(p, p2)) ~ f", frame)
    assert_allclose(fits.augment()["observed"][:60], stats.zscore(frame.p, ddof=1))
    assert fits["p"].formula == "`scale(cbind(p, p2))$p` ~ f"
    assert_allclose(fits["p"].update(". ~ . + x", data=frame).coef, lf.lm("scale(p) ~ f + x", frame).coef)
    with pytest.raises(lf.LinfitError, match=r"cannot undo scale\("):
        fits.emmeans("f", type="response")
    with pytest.raises(lf.DataError, match=r"a column of scale\(Y\), which this data lacks"):
        lf.lm("scale(Y) ~ f", frame, env={"Y": frame[["p", "p2"]]})["p"].update(data=frame)


@pytest.mark.parametrize("response", ["{}", "log({})", "scale({})"])
@pytest.mark.parametrize(("count", "na_action"), [(2, "omit"), (40, "omit"), (2, "each")])
def test_a_column_of_the_matrix_does_not_hide_the_datas(frame, response, count, na_action):
    after = pd.DataFrame(np.random.default_rng(1).uniform(1, 9, (60, count))).rename(columns={0: "p"})
    fits = lf.lm(f"{response.format('Y')} ~ x", frame, env={"Y": after}, na_action=na_action)
    alone = lf.lm(f"{response.format('after')} ~ x", frame.assign(after=after.p))
    assert_allclose(fits.add1("p").loc["p"], alone.add1("p"))
    assert fits.step("p")["p"].terms == alone.step("p").terms
    for changes in {"formula": ". ~ . + p"}, {"weights": "p"}, {"subset": "p > 1"}:
        assert_allclose(fits["p"].update(**changes).coef, alone.update(**changes).coef, atol=1e-12)
    assert fits.augment().columns[:4].tolist() == ["response", "observed", "x", "fitted"]
    with pytest.raises(lf.DataError, match="which this data lacks"):
        fits["p"].update(data=frame)


def test_a_name_means_the_datas_column_whenever_that_arrives(frame, tmp_path):
    old, new = (pd.DataFrame(own, columns=["a", "b"]) for own in np.random.default_rng(1).uniform(1, 9, (2, 60, 2)))
    member, later = lf.lm("log(Y) ~ x", frame, env={"Y": old})["a"], frame.assign(a=frame.p, y=new.a)
    again = member.update(". ~ .")
    for fit in member, again, saved(again, tmp_path), pickle.loads(pickle.dumps(member)):
        found = fit.update(". ~ . + a", data=later, weights="a", env={"Y": new})
        assert_allclose(found.coef, lf.lm("log(y) ~ x + a", later, weights="a").coef)
    assert_allclose(member.update(member.formula + " + z").coef, member.update(". ~ . + z").coef)
    assert_allclose(member.update("exp(.) ~ I(x^a)", env={"a": 2}).coef, lf.lm("a ~ I(x^2)", old.join(frame)).coef)


def test_the_members_of_a_matrix_beside_other_responses(frame):
    fits = lf.lm("cbind(y, log(Y), q = sqrt(p)) ~ f", frame, env={"Y": frame[["p", "p2"]].set_axis(["a", "b"], axis=1)})
    assert [fit.formula[:-4] for _, fit in fits.items()] == ["y", "log(`Y$a`)", "log(`Y$b`)", "sqrt(p)"]
    for key, response in zip(fits, ["y", "log(p)", "log(p2)", "sqrt(p)"], strict=True):
        alone = lf.lm(f"{response} ~ f", frame)
        assert_allclose(fits[key].emmeans("f", type="response"), alone.emmeans("f", type="response"))
        assert_allclose(fits[key].update(". ~ . + x").coef, alone.update(". ~ . + x").coef)
    assert_allclose(fits["y"].update(data=frame[:30]).coef, lf.lm("y ~ f", frame[:30]).coef)
    assert fits.augment().columns[:4].tolist() == ["response", "observed", "f", "fitted"]


def test_names_that_would_mislead_a_member_are_refused(frame):
    Y, W = frame[["p", "p2"]], frame[["y", "y2"]].set_axis(["c", "W"], axis=1)
    for response, name in ("cbind(log(Y), W)", "W"), ("cbind(Y, log(Y))", "p"):
        with pytest.raises(lf.LinfitError, match=f"the name '{name}' stands twice"):
            lf.lm(f"{response} ~ f", frame, env={"Y": Y, "W": W})
    with pytest.raises(lf.LinfitError, match="names both this response and a column"):
        lf.lm("Y ~ `Y$p`", frame.assign(**{"Y$p": frame.z}), env={"Y": Y})["p"].update(". ~ . + x")


def test_weights_by_position_need_the_same_levels_in_every_member(frame):
    means = lf.lm("y ~ f", frame[(frame.g != "c") | (frame.f != "p")], by="g").emmeans("f")
    for weights in [0, 1, -1], np.array([1, -1]), {"top": [-1, 0, 1]}:
        with pytest.raises(lf.LinfitError, match="group 'a' and the group 'c' have different levels"):
            means.contrast(weights)
    whole = lf.lm("y ~ f", frame, by="g").emmeans("f")
    assert_allclose(means.contrast("q - r")["estimate"], whole.contrast([0, 1, -1])["estimate"])


def test_a_factor_nested_in_the_groups():
    rng, rows = np.random.default_rng(0), np.arange(1000)
    frame = pd.DataFrame({"g": rows // 50, "k": rows // 10, "x": rng.normal(size=1000), "y": rng.normal(size=1000)})
    fits, alone = lf.lm("y ~ x + factor(k)", frame, by="g"), lf.lm("y ~ x + factor(k)", frame[frame.g == 7])
    assert_allclose(fits.estimate("x").loc[7], alone.estimate("x"))
    assert_allclose(fits.anova().loc[7], alone.anova())
    assert_allclose(fits.predict(frame)[alone.fitted.index], alone.fitted)


def test_degrees_of_freedom_survive_a_pickle_and_a_file_says_when_they_do_not(frame, tmp_path):
    frame.loc[[0, 20, 40], "cl"] = 9  # A cluster of one row.
    fits = lf.lm("y ~ x + z", frame, by="g")
    for fit in fits.robust(cluster="cl + u"), fits["a"].robust(cluster="cl + u"):
        assert_allclose(pickle.loads(pickle.dumps(fit)).estimate("x + z"), fit.estimate("x + z"))
    loaded = saved(fits.robust(cluster="cl"), tmp_path)
    own = loaded["a"].estimate("x + z")._style.notes[-1]
    assert f"of the groups: {own}" in notes(loaded.estimate("x + z"))
    assert f"of the groups: {own}" in notes(loaded.linear_hypothesis(["x", "z"]))


def test_tests_count_the_members_that_are_fitted_perfectly(frame):
    frame["y"] = frame.y.where(frame.g != "c", 1 + 2 * frame.x)
    fits = lf.lm("y ~ x + z", frame, by="g")
    for table in fits.anova(), fits.estimate("z"), fits.linear_hypothesis("z"):
        assert "In 1 of the groups: The fit is essentially perfect" in notes(table)
    assert "perfect" not in notes(fits.update("y2 ~ .").anova())


def test_each_term_is_a_family_across_the_members(frame):
    frame.loc[frame.g == "b", "z"] = 1  # That group has no test of z.
    fits = lf.lm("y ~ x + z", frame, by="g")
    for table in fits.anova(type=2, adjust="fdr"), fits.drop1(adjust="fdr"), fits.estimate(["x", "z"], adjust="fdr"):
        for term, count in ("x", 3), ("z", 2):
            tests = table.xs(term, level=1).filter(regex="^Pr|adjusted").dropna()
            assert len(tests) == count
            assert_allclose(tests["p_adjusted"], stats.false_discovery_control(tests.iloc[:, 0]))


def test_a_series_is_matched_by_its_index(frame):
    pd.testing.assert_frame_equal(lf.lm("y ~ x", frame, by=frame.g[::-1]).coef, lf.lm("y ~ x", frame, by="g").coef)


def test_a_fit_with_repeated_labels_is_refused_as_a_variable(frame):
    first = lf.lm("y ~ x", frame.set_axis(np.arange(60) // 2).assign(y=lambda own: own.y.mask(own.z > 1)))
    with pytest.raises(lf.LinfitError):
        lf.lm("resid(first) ~ z", frame, env={"first": first})


def test_inverse_roots_of_many_matrices():
    rng = np.random.default_rng(0)
    turns, values = np.linalg.qr(rng.normal(size=(50, 4, 4)))[0], rng.uniform(0.02, 1, (50, 1, 4))
    found = inverse_roots(((turns * values) @ turns.mT).transpose(1, 2, 0))
    assert_allclose(found.transpose(2, 0, 1), (turns / np.sqrt(values)) @ turns.mT, atol=1e-11)


@pytest.mark.parametrize("terms", ["x + f", "x + factor(k)", "x | k"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "offset": "z", "subset": "z < 1"}, {"na_action": "each"}])
def test_errors_and_quartiles_of_many_responses_are_each_ones_own(terms, options, tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(700)
    frame = pd.DataFrame({"x": rng.normal(size=700), "z": rng.normal(size=700), "w": rng.uniform(1, 3, 700)})
    frame, Y = frame.assign(f=np.resize(list("pqr"), 700), k=rows % 70), rng.normal(1e4, 1, (700, 40))
    frame.loc[3, "x"] = Y[5, 39] = np.nan
    fits = lf.lm(f"Y ~ {terms}", frame, env={"Y": Y}, **options)
    alone = lf.lm(f"y ~ {terms}", frame.assign(y=Y[:, 39]), **options)
    assert_allclose(fits.robust().se["Y40"], alone.robust().se, rtol=1e-9)
    assert_allclose(saved(fits, tmp_path)["Y40"].summary().residuals, alone.summary().residuals, atol=1e-9)
