"""A saved file holds nothing by row but what docs/saving.md names, and no level that the fit did not use."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.properties.problems import COVARIANCES, problem
from tests.saved.contents import contents
from tests.saved.samples import experiment

# Every row is its own cluster; or all but a few are; or every pair of clusters has one row.
SANDWICHES = COVARIANCES | {f"{kind} by row": {"kind": kind, "cluster": "t"} for kind in ("HC1", "CR2", "CR3")}
SANDWICHES |= {"CR2, some by row": {"kind": "CR2", "cluster": "pmax(t, 40)"}}
SANDWICHES |= {"crossed": {"kind": "HC1", "cluster": "c + I(t %/% 3)"}}
# With these, twice the rows may bring the default another method, and so other sums.
CHOSEN = {"default by row": {"cluster": "t"}, "default crossed": {"cluster": "c + I(t %/% 3)"}}
SANDWICHES |= CHOSEN
TERMS = {
    "plain": "x + z + g",
    "aliased": "x + x2 + z + g * h + offset(o)",
    "transforms": "scale(x) + I(z - median(z, na.rm=TRUE)) + standardize(v) + i(g, u)",
    "many levels": "x + z + factor(a)",
    "absorbed": "x + z | a + b",
}


def rows(n):
    frame = problem(1, n=n, levels=(70, 5)).frame
    return frame.assign(x=frame.x + 50, x2=frame.x2 + 150, y2=frame.y * frame.v)


def assert_nothing_by_row(path, frame, residuals):
    """The summary's five quantiles of the residuals may be among the residuals, and a median among the values."""
    numbers, text = contents(path)
    stored = np.sort(np.abs(numbers[np.isfinite(numbers)]))

    def count(values):
        values = np.abs(np.asarray(values, float).ravel())
        values = values[values > 0]
        return np.count_nonzero(stored.searchsorted(values * (1 + 1e-11)) > stored.searchsorted(values * (1 - 1e-11)))

    weights, members = frame.w[residuals.index], 3 if '"groups"' in text else np.size(residuals) // len(residuals)
    assert count(frame[["x", "x2", "u", "v", "o", "y", "y2"]]) == 0
    # The weight in each pair of absorbed levels is stored, and a pair may have one row.
    used = frame.loc[residuals.index].query("w > 0")
    assert count(used.w[used.duplicated(["a", "b"], keep=False)] if "| a + b" in text else frame.w) == 0
    assert count(frame.z) <= members * ("median" in text)
    assert sum(count(residuals.mul(weights**power, axis=0)) for power in (0, 0.5, 1)) <= 5 * members
    assert not re.search(r'"r\d+"', text)


@pytest.mark.parametrize("terms", ["g * h + offset(o)", "g + factor(a)", "h | b"])
def test_welchs_covariance_stores_no_row(terms, tmp_path):
    (fit := lf.lm(f"y ~ {terms}", frame := rows(4000), weights="w")).robust("Welch").save(tmp_path / "fit")
    assert_nothing_by_row(tmp_path / "fit", frame, fit.residuals)


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("covariance", [name for name in SANDWICHES if name != "Welch"])
def test_no_covariance_stores_a_row(terms, covariance, tmp_path):
    sizes = []
    for frame in rows(700), rows(1400):
        fit = lf.lm(f"y ~ {TERMS[terms]}", frame, weights="w", subset="s > -1.4")
        (fit.robust(**SANDWICHES[covariance]) if SANDWICHES[covariance] else fit).save(path := tmp_path / "fit")
        assert_nothing_by_row(path, frame, fit.residuals)
        sizes.append(zipfile.ZipFile(path).getinfo("arrays.bin").file_size)
    # What is stored by level, or by pair of levels, has a fixed size. Twice the rows may fill a few more pairs.
    if "cosines" in covariance or covariance in CHOSEN:
        return  # The sums of cosines grow with their number, as docs/saving.md says.
    assert sizes[1] <= sizes[0] + (24 * 70 * 70 if terms == "many levels" else 24 * 70)


@pytest.mark.parametrize("terms", TERMS)
def test_no_kind_of_fit_stores_a_row(terms, tmp_path):
    frame, terms = rows(900), TERMS[terms]
    wide = frame.y.to_numpy()[:, None] + np.random.default_rng(0).normal(size=(900, 40))
    fits = [lf.lm(f"cbind(y, y2) ~ {terms}", frame, weights="w")]
    fits += [lf.lm(f"Y ~ {terms}", frame, weights="w", env={"Y": wide}), lf.lm(f"y ~ {terms}", frame).step()]
    fits += [fits[1]["Y2"], lf.lm_fit(frame[["x", "z"]], frame.y, weights=frame.w)]
    if "|" not in terms and "factor(a)" not in terms:
        fits += [groups := lf.lm(f"y ~ {terms}", frame, weights="w", by="k"), groups["L"]]
    for fit in fits:
        fit.save(tmp_path / "fit")
        assert_nothing_by_row(tmp_path / "fit", frame, fit.residuals)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series])
@pytest.mark.parametrize("n", [8, 60, 200])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x) + offset(o)", "y ~ scale(x) + plus(x, o)"])
def test_no_variable_in_env_is_stored(kind, n, formula, tmp_path):
    values = dict(zip("xyo", np.random.default_rng(0).uniform(1, 2, (3, n)), strict=True))
    env = {name: kind(own.tolist()) for name, own in values.items()} | {"plus": lambda a, b: a + np.array(b), "k": 2}
    lf.lm(formula, env=env).save(tmp_path / "fit")
    assert not np.isin(np.concatenate(list(values.values())), contents(tmp_path / "fit")[0]).any()
    assert lf.load(tmp_path / "fit", env).nobs == n


@pytest.mark.parametrize(
    ("formula", "by"),
    [
        *[(f"y ~ x | {term}", None) for term in ("id", "number", "id:h + g", "interaction(id, h)", "category")],
        *[("y ~ scale(x) + ns(u, 2)", by) for by in ("id", "number", ["h", "id"], "category")],
        *[(f"y ~ x + {term}", None) for term in ("id", "category", "i(id)", "i(id, x)", "i(number, ref=TRUE)")],
        *[(f"y ~ {term}", None) for term in ("relevel(category, 2)", "interaction(id, h)", "addNA(id)")],
        ("y ~ relevel(factor(number), '70003')", None),
        ("y ~ relevel(id, 'id70003')", "h"),
    ],
)
@pytest.mark.parametrize("how", ["subset", "missing", "parquet"])
def test_only_the_levels_in_use_are_named(formula, by, how, tmp_path):
    frame = rows(2000).assign(number=np.arange(2000) % 50 + 70_000).dropna()
    frame = frame.assign(id="id" + frame.number.astype(str)).assign(category=lambda own: own.id.astype("category"))
    used = frame.number % 10 == 3
    if how == "missing" and by is not None:
        pytest.skip("a group with no complete row is a row of the table")
    if how == "parquet":
        formula = formula.replace(" + ns(u, 2)", "")
        frame.to_parquet(tmp_path / "rows.parquet")
    data = {"subset": frame, "missing": frame.assign(y=frame.y.where(used)), "parquet": tmp_path / "rows.parquet"}[how]
    fit = lf.lm(formula, data, subset=None if how == "missing" else "number %% 10 == 3", by=by)
    fit.save(tmp_path / "fit")
    numbers, text = contents(tmp_path / "fit")
    named = {*map(int, re.findall(r"(?<![\d.])700\d\d\b", re.sub('"checksum".*', "", text)))}
    assert named | {*numbers[np.isin(numbers, frame.number)]} == set(frame.number[used])
    np.testing.assert_allclose(lf.load(tmp_path / "fit").predict(frame[used]), fit.predict(frame[used]))


def test_an_absorbed_level_with_no_weight_is_not_named_and_still_predicts_nan(tmp_path):
    frame = rows(400).dropna().assign(id=lambda own: "id" + own.b.astype(str), w=lambda own: 1.0 * (own.b != 3))
    (fit := lf.lm("y ~ x | id + g", frame, weights="w")).save(tmp_path / "fit")
    assert "id3" not in contents(tmp_path / "fit")[1]
    for each in fit, lf.load(tmp_path / "fit"):
        with pytest.warns(lf.LinfitWarning, match="not estimable"):
            np.testing.assert_allclose(each.predict(frame), fit.fitted)


def test_a_covariate_of_two_values_keeps_them(tmp_path):
    frame = rows(200).assign(dose=lambda own: np.where(own.v > 0, 2.5, 7.25))
    (fit := lf.lm("y ~ dose + x", frame)).save(tmp_path / "fit")
    assert lf.load(tmp_path / "fit").emmeans("dose").equals(fit.emmeans("dose"))
    with pytest.raises(lf.LinfitError, match="more than two values"):
        lf.load(tmp_path / "fit").emmeans("x")


@pytest.mark.parametrize("shaped", [np.array, lambda v: [v.tolist()] * 2, lambda v: np.array([v, v])])
def test_an_array_for_a_function_is_in_no_later_fit_either(shaped, tmp_path):
    frame = rows(90)
    env = {"f": lambda x, v: x - np.mean(v), "values": shaped(frame.v.to_numpy())}
    fit, groups = (lf.lm("y ~ f(x, values)", frame, env=env, by=by) for by in (None, "k"))
    fit.save(path := tmp_path / "fit")
    for each in fit, fit.update(data=frame[:50]), groups, groups["L"], lf.load(path, env):
        each.save(path)
        assert not np.isin(frame.v, contents(path)[0]).any()


@pytest.mark.parametrize(
    "terms", ["g*t + Error(block/g/t)", "g + x + Error(factor(id))", "g*t + z + Error(id/t)", "g*t + x + Error(id/t)"]
)
@pytest.mark.parametrize("lost", [[], ["r5"]])
def test_an_experiment_stores_no_row_and_names_only_an_incomplete_unit(terms, lost, tmp_path):
    sizes = []
    for subjects in 300, 600:
        frame = experiment(subjects).drop(lost).assign(id=lambda own: "id" + own.s.astype(str))
        (fit := lf.aov(f"y ~ {terms}", frame)).save(path := tmp_path / "fit")
        numbers, text = contents(path)
        pooled = lf.lm(f"y ~ {terms.partition(' + Error')[0]}", frame.astype({"t": str}))
        means = frame.groupby("id")[["x", "y"]].mean()
        by_row = [frame[["x", "y", "z"]], means, fit.residuals, fit.fitted, pooled.residuals]
        values = np.abs(np.concatenate([np.ravel(own) for own in by_row]))
        assert not np.isclose(values[:, None], np.unique(np.abs(numbers)), rtol=1e-11, atol=0).any()
        assert set(re.findall(r"\b(?:id|r)\d+", text)) <= ({"id2"} if lost else set())
        sizes.append(zipfile.ZipFile(path).getinfo("arrays.bin").file_size)
    assert sizes[1] <= sizes[0]
