"""The scikit-learn estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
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


@pytest.mark.parametrize(("output", "formula"), [("default", "~ x1 * x2"), ("pandas", "~ x * z"), ("default", "~ .^2")])
def test_in_a_pipeline(output, formula):
    pipeline = make_pipeline(StandardScaler().set_output(transform=output), FormulaRegressor(formula))
    pipeline.fit(X[["x", "z"]], Y, formularegressor__sample_weight=W)
    assert_allclose(pipeline.predict(X[["x", "z"]]), lf.lm("y ~ x * z", DATA, weights="w").fitted)


def test_rows_are_matched_by_position_and_a_column_named_y_is_a_predictor():
    frame = X[["x"]].rename(columns={"x": "y"})
    found = FormulaRegressor().fit(frame, Y.reset_index(drop=True), W.set_axis(W.index[::-1]))
    assert_allclose([found.intercept_, *found.coef_], lf.lm("y ~ x", DATA, weights="w").coef)
    assert frame.columns.tolist() == found.feature_names_in_.tolist() == ["y"]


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
