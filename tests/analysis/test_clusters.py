"""Clusters in several ways, small-sample corrections, serial correlation, and errors that the data cannot support."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import Dense, cr2_weights, digits, example, messy, messy_fit

D = example("twelve_rows")
LINE = lf.lm("y ~ x", D)


@pytest.mark.parametrize(
    ("options", "errors", "df"),
    [
        *(
            ({"kind": "HC1", "cluster": way}, ("2.4346464", "0.4620239"), 2)
            for way in (
                "firm + year",
                "~firm + year",
                "firm*year",
                ["firm", "year"],
                D[["firm", "year"]],
                [D.firm, D.year.to_numpy()],
            )
        ),
        *(
            ({"kind": "HC1", "cluster": way}, ("2.7980649", "0.4583065"), 3)
            for way in ("g:h", "g^h", "interaction(g, h)")
        ),
        *(({"kind": "HAC", "lags": two}, ("2.0027720", "0.3434832"), 10) for two in (2, np.int64(2), np.uint8(2))),
    ],
)
def test_errors_are_sandwichs(options, errors, df):
    fit = LINE.robust(**options)
    assert fit.se.tolist() == digits(*errors)
    assert fit.summary().f_df[1] == df


def test_cr2_has_estimatrs_degrees_of_freedom():
    table = LINE.robust("CR2", cluster="firm").tidy()
    assert [*table["std_error"], *table["df"]] == digits("0.7427559", "0.1745340", "2.91904", "3.00052")


def test_arithmetic_goes_inside_i():
    assert_allclose(LINE.robust(cluster="I(firm + year)").se, LINE.robust(cluster=D.firm + D.year).se)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "firm - year"}, "no meaning"),
        ({"cluster": "firm / 2"}, "no meaning"),
        ({"cluster": "firm * 10"}, "does not name a column"),
        ({"kind": "HAC", "time": "year"}, "repeated"),
        ({"kind": "HAC", "time": "g"}, "numbers or dates"),
        ({"kind": "HAC", "lags": 12}, "less than"),
        ({"kind": "CR2"}, "needs cluster"),
        ({"kind": "CR2", "cluster": "firm + year"}, "one way"),
        ({"lags": 2}, "only apply"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(lf.LinfitError, match=message):
        LINE.robust(**options)


def test_hac_takes_the_rows_in_the_order_of_time():
    frame = messy().assign(t=np.arange(90.0))
    fit, shuffled = messy_fit(frame), messy_fit(frame.sample(frac=1, random_state=0))
    dense = Dense(fit, frame)
    gaps = np.abs(np.subtract.outer(*[np.arange(len(dense.y))] * 2))
    middle = np.outer(dense.residuals, dense.residuals) * (1 - gaps / 4).clip(0)
    L = dense.X[:3]
    for robust in fit.robust("HAC", lags=3), shuffled.robust("HAC", lags=3, time="t"):
        assert_allclose(robust.estimate(L).vcov, L @ dense.pinv @ middle @ dense.pinv.T @ L.T)


def test_cr3_is_the_sum_of_squared_changes_without_each_cluster():
    frame = messy()
    fit = messy_fit(frame)
    changes = np.array([messy_fit(frame[frame.id != i]).coef - fit.coef for i in range(15)])
    assert_allclose(fit.robust("CR3", cluster="id").se, np.sqrt((changes**2).sum(axis=0)))


@pytest.mark.parametrize("kind", ["HC0", "HC1", "CR2", "CR3"])
@pytest.mark.parametrize(
    ("terms", "unknown"),
    [
        ("x + I(firm == 1)", [False, False, True]),
        ("x + I(firm != 1)", [True, False, True]),
        ("x + factor(firm)", [True, False, True, True, True]),
        ("x + I(3 - (firm == 1) * (year > 2001))", [True, False, True]),
    ],
)
def test_an_error_that_rests_on_one_cluster_is_nan(terms, unknown, kind):
    fit = lf.lm(f"y ~ {terms}", D).robust(kind, cluster="firm")
    assert fit.se.isna().tolist() == unknown
    assert "rests on one cluster" in " ".join(fit.summary().notes)


def test_a_slope_beside_the_clusters_own_dummies_keeps_its_error():
    assert lf.lm("y ~ x + factor(firm)", D).robust("HC1", cluster="firm").se["x"] == digits("0.2432343")


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "HAC"])
def test_an_error_that_rests_on_one_row_is_nan(kind):
    assert lf.lm("y ~ x + I(y == 2)", D).robust(kind).se.isna().tolist() == [False, False, True]


@pytest.mark.parametrize("outlier", [9999999, 1e5, -1e9])
def test_a_row_of_leverage_near_one_is_as_its_refit_says(outlier):
    data = D.assign(x=D.x.astype(float).mask(D.index == 2, outlier))
    fit = lf.lm("y ~ x", data)
    changes = np.array([lf.lm("y ~ x", data.drop(i)).coef - fit.coef for i in range(12)])
    moves = ((changes @ fit.model_matrix().to_numpy().T) ** 2).sum(axis=1)
    assert_allclose(fit.robust("HC3").se, np.sqrt((changes**2).sum(axis=0)), rtol=1e-6)
    assert_allclose(fit.cooks_distance(), moves / (2 * fit.sigma**2), rtol=1e-6)
    assert fit.cooks_distance().idxmax() == 2
    if outlier == 9999999:
        assert fit.robust("HC3").se.tolist() == digits("3.524481", "0.674775")


def test_a_nonlinear_function_by_the_delta_method():
    fit = lf.lm("y ~ x + I(x^2)", D)
    assert fit.estimate("-x / (2 * I(x^2))").iloc[0, :2].tolist() == digits("10.15316", "12.08319")
    b, error = fit.coef["x"], fit.se["x"]
    assert_allclose(
        fit.estimate({"percent": "100 * (exp(x) - 1)"}).iloc[0, :2], [100 * np.expm1(b), 100 * np.exp(b) * error]
    )
    aliased = lf.lm("y ~ x + b + I(2 * x)", D)
    assert_allclose(aliased.estimate("b / (x + 2 * I(2 * x))"), lf.lm("y ~ x + b", D).estimate("b / x"))
    with pytest.raises(lf.NotEstimableError):
        aliased.estimate("b / x")


def test_clusters_of_one_row_give_hc2_and_hc3_among_many_columns():
    rng = np.random.default_rng(0)
    fit = lf.lm_fit(rng.normal(size=(4000, 101)), rng.normal(size=4000))
    for kind in "23":
        assert_allclose(fit.robust(f"CR{kind}", cluster=np.arange(4000)).se, fit.robust(f"HC{kind}").se)


@pytest.mark.parametrize("weights", [None, "w"])
def test_cr2_is_its_definition_with_clusters_shorter_and_longer_than_the_columns(weights):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(9), [1, 1, 2, 3, 3, 4, 5, 8, 30])
    frame = pd.DataFrame(rng.normal(size=(57, 3)), columns=list("xzy")).assign(
        c=rng.permutation(groups), w=rng.uniform(1, 3, 57)
    )
    fit = lf.lm("y ~ x + z", frame, weights=weights)
    columns = cr2_weights(fit, frame, weights)
    products, table = np.einsum("gki,hki->kgh", columns, columns), fit.robust("CR2", cluster="c").tidy()
    assert_allclose(table["std_error"], np.linalg.norm(columns @ frame.y.to_numpy(), axis=0))
    assert_allclose(table["df"], np.einsum("kgg->k", products) ** 2 / (products**2).sum(axis=(1, 2)))


@pytest.mark.parametrize(("limit", "need"), [("MOST_VALUES", "values"), ("_MOST_PRODUCTS", "products for each test")])
def test_cr2_is_refused_past_its_limits(limit, need, monkeypatch):
    monkeypatch.setattr(f"linfit._inference.covariances.small_samples.{limit}", 20)
    with pytest.raises(lf.LinfitError, match=f"{need}, past the limit of 20"):
        LINE.robust("CR2", cluster="firm")


REASONS = ["leverage 1", "one cluster", "residuals are all zero", "absorbed effects", "negative"]


def reasons(table):
    text = " ".join(repr(table).split()).partition("A test that is NaN")[2]
    return [reason for reason in REASONS if reason in text]


@pytest.mark.parametrize("options", [{"kind": "HC3"}, {"kind": "HC0"}, {"kind": "HAC"}, {"cluster": "c"}], ids=str)
def test_a_group_with_no_residuals_is_not_blamed_on_leverage(options):
    frame = pd.DataFrame({"g": list("aaaabbbbcccc"), "y": [2, 2, 2, 2, 1, 4, 2, 6, 3, 9, 5, 4], "c": [0, 1, 2, 3] * 3})
    fit = lf.lm("y ~ g", frame).robust(**options)
    assert fit.emmeans("g")["SE"].isna().tolist() == [True, False, False]
    assert reasons(fit.emmeans("g")) == reasons(fit.summary()) == ["residuals are all zero"]


@pytest.mark.parametrize("kind", ["HC1", "CR2", "CR3"])
def test_means_over_absorbed_clusters_are_not_blamed_on_one_cluster(kind):
    means = lf.lm("y ~ g + x | id", messy()).robust(kind, cluster="id").emmeans("g")
    assert means["SE"].isna().all() and means.pairs()["SE"].notna().all()
    assert reasons(means) == ["absorbed effects"]


def test_a_row_that_is_fitted_exactly_is_the_only_reason_given():
    fit = lf.lm("y ~ x + I(y == 2)", D).robust("HC3")
    assert reasons(fit.summary()) == ["leverage 1"]
