"""The scikit-learn estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import linfit as lf
from linfit.sklearn import FormulaRegressor
from tests.support import messy

DATA = messy().dropna()
X, Y, W = DATA[["x", "z", "g"]], DATA["y"], DATA["w"]


def test_weighted_cross_validation_is_that_of_a_linear_regression():
    coding = ColumnTransformer([("g", OneHotEncoder(drop="first"), ["g"])], remainder="passthrough")
    theirs = cross_val_score(LinearRegression(), coding.fit_transform(X), Y, params={"sample_weight": W})
    assert_allclose(cross_val_score(FormulaRegressor("~ x + z + g"), X, Y, params={"sample_weight": W}), theirs)


def test_leaving_one_out_gives_press():
    scores = cross_val_score(FormulaRegressor("x + g"), X, Y, cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    assert -scores.sum() == pytest.approx(lf.lm("y ~ x + g", DATA).press)


def test_a_grid_search_over_formulas():
    search = GridSearchCV(FormulaRegressor(), {"formula": ["~ z", "~ x + g", "~ ns(z, df=3)"]}).fit(X, Y)
    assert search.best_params_ == {"formula": "~ x + g"}
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), lf.lm("y ~ x + g", DATA).fitted)


@pytest.mark.parametrize(
    ("output", "formula", "names"),
    [
        ("default", "~ a * b", ["a", "b"]),
        ("default", "~ .^2", None),
        ("pandas", "~ x * z", None),
        ("pandas", "~ x * z", ["x", "z"]),
        ("polars", "~ x * z", None),
    ],
)
def test_in_a_pipeline(output, formula, names):
    pipeline = make_pipeline(StandardScaler().set_output(transform=output), FormulaRegressor(formula, names))
    pipeline.fit(X[["x", "z"]], Y, formularegressor__sample_weight=W)
    assert_allclose(pipeline.predict(X[["x", "z"]]), lf.lm("y ~ x * z", DATA, weights="w").fitted)


def test_rows_are_matched_by_position_and_a_column_named_y_is_a_predictor():
    frame = X[["x"]].rename(columns={"x": "y"})
    found = FormulaRegressor().fit(frame, Y.reset_index(drop=True), W.set_axis(W.index[::-1]))
    assert_allclose([found.intercept_, *found.coef_], lf.lm("y ~ x", DATA, weights="w").coef)
    assert frame.columns.tolist() == found.feature_names_in_.tolist() == ["y"]


NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=["a", "b", "c", "d e"])
TARGET = 5 * NUMBERS.a + NUMBERS.b + np.random.default_rng(1).normal(size=40) / 10


@pytest.mark.parametrize(
    "formula", ["~ c + b + a", "~ `d e` + `a`", "~ Q('d e') + a", "~ 0 + b + a", "~ . - b", "~ 1", "~ twin + c + a"]
)
def test_coef_lines_up_with_the_columns(formula):
    frame = NUMBERS.assign(twin=2 * NUMBERS.c)
    found = FormulaRegressor(formula).fit(frame, TARGET)
    assert_allclose(frame.to_numpy() @ found.coef_ + found.intercept_, found.predict(frame))


@pytest.mark.parametrize(
    "formula", ["~ x * z", "~ x:z", "~ poly(x, 2) + z", "~ scale(x) + z", "~ g", "~ x + offset(z)", "~ x | g"]
)
def test_coef_is_absent_where_it_cannot_line_up(formula):
    found = FormulaRegressor(formula).fit(X, Y)
    with pytest.raises(AttributeError, match=r"model_\.coef"):
        _ = found.coef_


FLAGS = NUMBERS.assign(k=NUMBERS.b > 0)


@pytest.mark.parametrize(
    ("k", "contrasts"),
    [
        (pd.Categorical(FLAGS.k * 4 + 1), None),
        (FLAGS.k.map({False: "FALSE", True: "TRUE"}), None),
        (pd.Categorical(FLAGS.k, [True, False]), None),
        (FLAGS.k, "sum"),
    ],
)
def test_a_factor_of_two_levels_has_no_slope(k, contrasts):
    assert not hasattr(FormulaRegressor("~ a + k", contrasts=contrasts).fit(FLAGS.assign(k=k), TARGET), "coef_")


def test_a_boolean_has_a_slope():
    found = FormulaRegressor("~ k + a").fit(FLAGS, TARGET)
    assert_allclose(FLAGS.to_numpy(float) @ found.coef_ + found.intercept_, found.predict(FLAGS))


@pytest.mark.parametrize("names", [None, list(NUMBERS)])
def test_a_selector_that_drops_columns_is_told_what_it_needs(names):
    with pytest.raises(lf.LinfitError, match=r"such as RFE, needs the formula '~ \.'"):
        RFE(FormulaRegressor("~ b + a", names), n_features_to_select=1).fit(NUMBERS, TARGET)


def test_selectors_choose_the_columns_that_matter():
    chosen = SelectFromModel(FormulaRegressor("~ c + b + a")).fit(NUMBERS, TARGET)
    assert chosen.get_feature_names_out().tolist() == ["a"]
    aliased = NUMBERS.assign(twin=2 * NUMBERS.c)
    for selector in SelectFromModel(FormulaRegressor(), threshold=0.5), RFE(FormulaRegressor(), n_features_to_select=2):
        assert selector.fit(aliased, TARGET).get_feature_names_out().tolist() == ["a", "b"]


@pytest.mark.parametrize("formula", ["~ x1", "~ x0", "~ . - x1", "~ . + I(x1^2)"])
def test_an_array_has_no_names(formula):
    with pytest.raises(lf.FormulaError, match="feature_names="):
        FormulaRegressor(formula).fit(NUMBERS.to_numpy(), TARGET)


def test_feature_names_name_an_arrays_columns():
    values, expected = NUMBERS.to_numpy(), lf.lm("y ~ b + I(a^2)", NUMBERS.assign(y=TARGET)).fitted
    regressor = FormulaRegressor(feature_names=NUMBERS.columns, env={"k": 2})
    search = GridSearchCV(regressor, {"formula": ["~ b + I(a^k)"]}).fit(values, TARGET)
    for new in values, values.tolist(), pd.DataFrame(values), NUMBERS[["b", "a"]]:
        assert_allclose(clone(search.best_estimator_).fit(values, TARGET).predict(new), expected)
    with pytest.raises(ValueError, match="3 features"):
        search.predict(values[:, :3])


@pytest.mark.parametrize(
    ("names", "data", "cause"),
    [
        (["a", "b"], NUMBERS.to_numpy(), "2 names, but X has 4"),
        (["a", "b", "a", "c"], NUMBERS.to_numpy(), "different names"),
        ("abcd", NUMBERS.to_numpy(), "list of"),
        (["a", "b", "c", "d"], NUMBERS, "names of its own"),
    ],
)
def test_feature_names_must_fit(names, data, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        FormulaRegressor("~ a", names).fit(data, TARGET)


ENUM = pl.from_pandas(X).cast({"g": pl.Enum(["c", "a", "d", "b"])})
CODES = X.assign(g=X.g.map({"a": 7, "b": 3, "c": 1, "d": 20}).astype("category"))


@pytest.mark.parametrize(
    ("frame", "twin"),
    [
        (ENUM, X.assign(g=pd.Categorical(X.g, ["c", "a", "d", "b"]))),
        (pl.from_pandas(X[::-1]).cast({"g": pl.Categorical})[::-1], X),
        (pa.Table.from_pandas(CODES, preserve_index=False), CODES),
        (CODES.set_axis([0, 1, 2], axis=1),) * 2,
        (CODES.set_axis(["x", "z", 0], axis=1),) * 2,
    ],
)
def test_any_frame_gives_the_model_that_lm_fits(frame, twin):
    found, expected = FormulaRegressor().fit(frame, Y), lf.lm("y ~ .", twin.assign(y=Y))
    pd.testing.assert_series_equal(found.model_.coef, expected.coef)
    assert_allclose(found.predict(frame), expected.fitted)
    assert_allclose(found.predict(twin.iloc[:, ::-1]), expected.fitted)


def test_a_level_that_training_lacked():
    known = X["g"] != "d"
    assert_allclose(np.isnan(FormulaRegressor("~ g", unseen="nan").fit(X[known], Y[known]).predict(X)), ~known)
    with pytest.raises(lf.DataError, match="'d'"):
        FormulaRegressor("~ g").fit(X[known], Y[known]).predict(X)


def test_refusals():
    with pytest.raises(NotFittedError):
        FormulaRegressor().predict(X)
    with pytest.raises(lf.FormulaError, match="only the right side: '~ x'"):
        FormulaRegressor("log(y) ~ x").fit(X, Y)
    with pytest.raises(lf.DataError, match="y has 3 values"):
        FormulaRegressor().fit(X, Y[:3])


def test_linfit_does_not_import_sklearn():
    assert (
        subprocess.run([sys.executable, "-c", "import linfit, sys; sys.exit('sklearn' in sys.modules)"]).returncode == 0
    )
