"""Text that a neighbouring tool reads one way is read that way or refused. The values are R 4.5's."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import digits, example

D = example("twelve_rows")


def columns(text, data=D, **options):
    return lf.model_matrix(f"~ 0 + {text}", data, **options).to_numpy().squeeze()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | firm)", "(?s)random effects.*lf.aov.*x \\| firm"),
        ("y ~ x + (x || firm)", "random effects"),
        ("y ~ x || firm", "one \\|"),
        ("y ~ x | firm | year", "one \\|"),
        ("y ~ x | firm | b ~ year", "Instruments"),
        ("y ~ x > 2 | b > 0", "inside I"),
        ("y ~ firm[x]", r"factor\(f\):x"),
        ("y ~ x | year + firm[x]", r"write factor\(firm\):x before the \|, and firm after it"),
        ("y ~ 1 | firm[[x, b]] + year", r"write factor\(firm\):x \+ factor\(firm\):b before the \|\.$"),
        ("y ~ 1 | firm^year[x]", r"write factor\(firm\):factor\(year\):x before"),
        ("y ~ x | firm - year", "no meaning"),
        ("y ~ g + Error(firm)", "lf.aov"),
        ("y ~ lag(x)", "in pandas"),
        ("y ~ x.shift()", "in pandas"),
        ("y ~ I(b and x)", "Write &"),
        ("y ~ I(not b)", "Write !"),
        ("y ~ sqr(x)", "nearest is 'sqrt'"),
        ("y ~ runif(x)", "\\^\nPass functions"),
        ("y ~ bs(x, knots=seq(2, 8, length.out=99999))", "at most 1,000 knots"),
        ("y ~ ns(x, knots=9)", "knot at its boundary"),
        ("y ~ c(1, 2, 3)", "3 values"),
        ("y ~ C(as.character(firm), Treatment(reference=1))", "could be the level"),
    ],
)
def test_refusals_say_what_to_do(formula, message):
    with pytest.raises(lf.LinfitError, match=message):
        lf.lm(formula, D)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('as.numeric(ifelse(b > 0, "10", "20"))', 20 - 10 * D.b),
        ("as.numeric((b == 1) %in% 1)", D.b),
        ("as.numeric(b %in% TRUE)", D.b),
        ("as.numeric(I(b | x > 8))", D.b),
        ("as.numeric(factor(f))", 1 + (D.g == "b")),
        ("as.numeric(as.factor(f))", 2 + (D.g == "b")),
        ("as.numeric(droplevels(f))", 1 + (D.g == "b")),
        ("as.numeric(interaction(f, h))", 2 + (D.g == "b") + 3 * (D.h == "v")),
        ("as.numeric(interaction(f, h, drop=TRUE))", 1 + (D.g == "b") + 2 * (D.h == "v")),
        ("ifelse(b > 0, f, 0)", D.b * (2 + (D.g == "b"))),
        ("as.numeric(cut(0 * x + .3, seq(0, .3, .1)))", np.full(12, 3)),
        ("I(x * 2 % 3)", D.x * 2 % 3),
        ("I(x * 2 %% 3)", D.x * 2),
        ("I(x * 3 // 2)", D.x * 3 // 2),
        ("I(~(b > 0) * x)", ~(D.b > 0) * D.x),
        ("as.numeric(as.logical(x - 1))", D.x != 1),
        ("signif(x * 1234, 2)", D.x.map({1: 1200, 2: 2500, 4: 4900, 5: 6200, 8: 9900, 9: 11000})),
        ("rank(x)", D.x.rank()),
        ("c(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13)", [*range(1, 12), 13]),
        ("standardize(x)", (D.x - D.x.mean()) / D.x.std(ddof=0)),
        ("I((x - np.mean(x)) / np.std(x))", (D.x - D.x.mean()) / D.x.std(ddof=0)),
        ("np.clip(x, 2, None)", D.x.clip(2)),
        ("as.numeric(firm %in% (1, 4))", D.firm.isin([1, 4])),
        ("splines::ns(x, 2)", columns("ns(x, 2)")),
    ],
)
def test_an_expression_has_its_value(text, expected):
    assert_allclose(columns(text, D.assign(f=pd.Categorical(D.g, ["z", "a", "b"]))), np.asarray(expected, float))


def test_a_spline_with_a_knot_at_its_boundary_is_rs():
    assert_allclose(
        columns("bs(x, knots=c(4, 9))")[[3, 5]], [[0.2, 0.48, 0.312, 0.008, 0], [0, 0, 0, 1, 0]], atol=1e-15
    )
    assert_allclose(columns("bs(x, knots=1)")[[0, 3]], [[1, 0, 0, 0], [0.125, 0.375, 0.375, 0.125]], atol=1e-15)


@pytest.mark.parametrize(
    "text", ["cr(x, df=4)", "cc(x, df=3)", "cr(x, df=3, constraints='center')", "cr(x, knots=[3, 6])", "C(firm, Diff)"]
)
def test_formulaics_transforms_have_its_columns(text):
    theirs = formulaic.model_matrix(f"~ {text}", D)
    assert_allclose(lf.model_matrix(f"~ {text}", D), theirs, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "omitted"),
    [
        ("C(firm, base=2)", "2"),
        ("C(firm, Treatment(reference=0))", "1"),
        ("C(firm, Treatment(reference=3))", "3"),
        ("C(g, Treatment(reference=1))", "b"),
        ("C(g, Treatment(-1))", "b"),
    ],
)
def test_a_reference_is_read_as_r_or_patsy_would(text, omitted):
    names = lf.lm(f"y ~ {text}", D).coef.index[1:].str.removeprefix(text)
    assert set(map(str, D[text[2 : text.index(",")]])) - set(names) == {omitted}


def test_missing_can_be_a_level():
    fit = lf.lm("y ~ addNA(g)", D.assign(g=D.g.mask(D.firm == 1)))
    assert (fit.nobs, fit.coef.index[-1]) == (12, "addNA(g)NA")


def test_a_function_that_reorders_a_series_is_matched_by_index():
    for data in D, D.set_axis(range(50, 38, -1)):
        assert lf.lm("y ~ s(x)", data, env={"s": lambda v: v.sort_values()}).coef.iloc[1] == digits("0.7114754")
    with pytest.raises(lf.LinfitError, match="index"):
        lf.lm("y ~ s(x)", D, env={"s": lambda v: v.set_axis(v.index + 5)})


def centred(v):
    return v - v.mean()


@pytest.mark.parametrize("function", [centred, lambda v: v / v.max(), np.cumsum, lambda v: v.rank()])
def test_a_function_of_whole_columns_is_fitted_but_has_no_new_rows(function, tmp_path):
    fit = lf.lm("y ~ whole(x) + g", D, env={"whole": function})
    assert_allclose(fit.coef, lf.lm("y ~ v + g", D.assign(v=function(D.x)), env={}).coef)
    assert_allclose(fit.predict(D), fit.fitted)
    D.to_parquet(tmp_path / "d.parquet")
    for call in (
        lambda: fit.predict(D.tail(1)),
        lambda: fit.emmeans("g"),
        lambda: fit.update(data=tmp_path / "d.parquet"),
    ):
        with pytest.raises(lf.LinfitError, match=r"whole\(\) does not work row by row"):
            call()


def test_a_fit_or_its_formula_is_a_scope():
    data = D[["y", "x", "g", "b"]]
    full, empty = lf.lm("y ~ .", data), lf.lm("y ~ 1", data)
    assert full.formula == "y ~ x + g + b"
    assert [empty.step(scope, direction="forward").formula for scope in (full, full.formula)] == ["y ~ g + x"] * 2


def test_an_offset_stays_out_of_interactions():
    fit = lf.lm("y ~ g + x + offset(log(x))", D)
    assert fit.add1(".^2").loc["g:x", "Sum of Sq"] == digits("0.3945355")
    assert fit.update(". ~ .^2").formula == "y ~ g + x + g:x + offset(log(x))"
    assert "offset(log(x))" in fit.step(".^2").formula
    assert fit.update(". ~ . - offset(log(x))").formula == "y ~ g + x"


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("constant", [1, 5])
def test_a_constant_column_is_the_intercept(order, constant):
    fit, expected = lf.lm_fit(np.column_stack([np.full(12, constant), D.x])[:, order], D.y), lf.lm("y ~ x", D)
    assert fit.r_squared == digits("0.3051189")
    assert_allclose(fit.glance(), expected.glance())
    assert_allclose(fit.robust().glance(), expected.robust().glance())


def test_step_and_update_keep_their_options():
    fit = lf.lm("y ~ x + g", D, contrasts={"g": "sum"}, singular_ok=False)
    assert fit.update(". ~ . - g").update(". ~ . + g").coef.index[-1] == "g1"
    assert fit.update(". ~ x").step("g").coef.index[-1] == "g1"
    with pytest.raises(lf.LinfitError, match="singular"):
        fit.update(". ~ x").step("g").update(". ~ . + I(2 * x)")


@pytest.mark.parametrize(
    "changes",
    [
        {"data": D.head(9)},
        {"weights": "firm"},
        {"subset": "x > 1"},
        {"offset": "b"},
        {"contrasts": "sum"},
        {"env": {"p": 3}},
    ],
)
@pytest.mark.parametrize("formula", [None, ". ~ . + h"])
def test_update_takes_each_argument(changes, formula):
    options = {"data": D, "weights": "year", "env": {"p": 2}}
    expected = lf.lm("y ~ I(x^p) + g" + " + h" * bool(formula), **options | changes)
    pd.testing.assert_series_equal(lf.lm("y ~ I(x^p) + g", **options).update(formula, **changes).coef, expected.coef)


def test_update_does_not_pass_old_values_to_new_rows():
    fit = lf.lm("y ~ x", D, weights=D.firm.to_numpy())
    with pytest.raises(lf.LinfitError, match="weights was given as values"):
        fit.update(data=D[::-1])
    assert_allclose(fit.update(data=D[::-1], weights=None).coef, lf.lm("y ~ x", D).coef)


@pytest.mark.parametrize(
    ("call", "typed"),
    [(lambda fit, text: fit.update(text), ". ~ . + log(nope)"), (lambda fit, text: fit.estimate(text), "x + * 2")],
)
def test_an_error_quotes_what_was_typed(call, typed):
    with pytest.raises(lf.FormulaError) as caught:
        call(lf.lm("y ~ x + g", D), typed)
    assert str(caught.value).splitlines()[1].strip() == typed


def test_variables_beside_the_data():
    data = D.assign(x=D.x.mask(D.index == 2))
    first, z, y, unused = lf.lm("y ~ x", data), data.year[::-1], data.y.to_numpy(), np.zeros(10**5)
    second = lf.lm("residuals(first)^2 ~ fitted(first) + z", data, env=locals())
    made = data.assign(e=first.residuals**2, f=first.fitted)
    assert_allclose(second.coef, lf.lm("e ~ f + year", made).coef)
    assert len(pickle.dumps(second)) < unused.nbytes / 10
    assert_allclose(pickle.loads(pickle.dumps(second)).residuals, second.residuals)
    alone = lf.lm("y ~ log(z)", env={"y": y, "z": data.year})
    assert_allclose(alone.coef, lf.lm("y ~ log(year)", D).coef)
    assert_allclose(alone.predict({"z": [2001]}), alone.fitted[0])
    with pytest.raises(lf.DataError, match="no column 'z'"):
        alone.predict(D)


def test_knots_in_env_are_constants_even_with_one_for_each_row():
    fit = lf.lm("y ~ cut(x, edges)", D, env={"edges": np.arange(12.0)})
    assert fit.rank == 6


def test_a_matrix_is_a_predictor():
    X, expected = D[["x", "b"]], lf.lm("y ~ 0 + x + b", D).coef
    named, plain = lf.lm("y ~ X - 1", D, env={"X": X[::-1]}), lf.lm("y ~ X - 1", {"y": D.y, "X": X.to_numpy()})
    assert (named.coef.index.tolist(), plain.coef.index.tolist()) == (["Xx", "Xb"], ["X1", "X2"])
    assert_allclose([named.coef, plain.coef], [expected, expected])
    assert_allclose(plain.predict({"X": X.to_numpy()[:3]}), plain.fitted[:3])


def test_new_rows_come_in_many_forms():
    fit = lf.lm("y ~ x + g", D)
    assert_allclose(fit.predict(D.loc[7]), fit.fitted[7])
    assert_allclose(fit.predict(D.head(2).to_dict("records")), fit.fitted[:2])
    batch = fit.predict({"x": [1, 1], "g": ["a", "new"]}, unseen="nan")
    assert_allclose(batch, [fit.fitted[0], np.nan])
    matrix = lf.lm_fit(D[["x", "b"]], D.y)
    assert_allclose(matrix.predict(D[["x", "b"]].to_numpy()), matrix.fitted)
    assert_allclose(matrix.predict([1, 0]), matrix.fitted[0])


@pytest.mark.parametrize(
    ("theirs", "ours"), [("params", "coef"), ("bse", "se"), ("resid", "residuals"), ("fit", "lf.lm")]
)
def test_other_libraries_names_lead_to_ours(theirs, ours):
    with pytest.raises(AttributeError, match=ours):
        getattr(lf.lm("y ~ x", D), theirs)


def test_many_fits_point_to_one_of_them():
    with pytest.raises(AttributeError, match=r"fits\[key\].plot"):
        lf.lm("y ~ x", D, by="firm").plot()
    with pytest.raises(AttributeError, match=r"a response first: fits\[key\].plot_coef"):
        lf.lm("cbind(y, x) ~ 1", D).plot_coef()


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("y ~ o", "o is ordered"),
        ("y ~ C(x, contr.poly)", "unevenly spaced"),
        ("y ~ 0 + C(g, Treatment('b'))", "reference level .* has no effect"),
        ("y ~ relevel(f, 'z')", "no row used has it"),
        ("y ~ x + size + factor(firm)", "Not estimable on their own.*'size'"),
    ],
)
def test_a_summary_says_what_may_surprise(formula, note):
    data = D.assign(o=pd.cut(D.x, 3), f=pd.Categorical(D.g, ["a", "b", "z"]), size=D.firm**2)
    assert pd.Series(lf.lm(formula, data).summary().notes).str.contains(note).any()
    assert lf.lm("y ~ relevel(g, 'b') + x", data).summary().notes == ()


def test_tidy_says_which_coefficients_are_estimable_on_their_own():
    fit = lf.lm("y ~ x + size + factor(firm)", D.assign(size=D.firm**2))
    assert fit.tidy()["estimable"].tolist() == fit.is_estimable(np.eye(6)).tolist() == [False, True, *[False] * 4]
    assert not hasattr(fit, "path")
