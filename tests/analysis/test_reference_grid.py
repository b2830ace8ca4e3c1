"""The reference grid, as means, Type III tests, hypotheses and plots see it."""

import copy
import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._analysis.anova.type_three import TypeThree, simple_effects
from linfit._design import grid_totals
from linfit._inference.cells import CellWeights
from linfit._inference.f_tests import Hypothesis
from tests.support import digits, messy, messy_fit

T = pd.DataFrame(
    {
        "y": [2, 4, 3, 7, 5, 9, 6, 8, 13, 9, 14, 12],
        "x": [1, 2, 4, 5, 8, 9] * 2,
        "firm": [1, 2, 3, 4] * 3,
        "g": list("aaaaaabbbbbb"),
        "h": list("uuuvvvuuuvvv"),
        "k": list("ppqppqpqqpqq"),
        "b": [0, 1, 1] * 4,
    }
)


def text(table):
    return " ".join(repr(table).split())


def test_levels_keep_the_order_of_at():
    means = lf.lm("y ~ factor(firm)", T).emmeans("firm", at={"firm": [4, 1]})
    assert means.index.tolist() == ["4", "1"]
    assert means.contrast([1, -1])["estimate"].item() == digits("2.3333333")


@pytest.mark.parametrize("name", ["x", " x", "x ", "`x`"])
def test_a_coefficients_name_means_the_coefficient(name):
    fit = lf.lm("y ~ x*g", T)
    assert fit.linear_hypothesis(name).loc[2, "F"] == digits("5.445")
    assert fit.linear_hypothesis(term=name).loc[2, "F"] == digits("13.080278")
    truth = {"beta": fit.coef, "sigma": fit.sigma}
    assert [fit.power(name, **truth).ncp, fit.power(term=name, **truth).ncp] == digits("5.445", "13.080278")


def test_a_label_that_is_no_coefficient_means_its_term():
    fit = lf.lm("y ~ x * b * factor(firm) - x:b:factor(firm) - b:factor(firm)", T)
    assert_allclose(fit.linear_hypothesis("firm"), fit.linear_hypothesis(term="factor(firm)"))
    assert_allclose(fit.linear_hypothesis("b : x"), fit.linear_hypothesis({"x:b": 1}))
    for arguments, cause in [
        ({}, "either L"),
        ({"L": "x", "term": "x"}, "either L"),
        ({"term": "X"}, "nearest is 'x'"),
    ]:
        with pytest.raises(lf.LinfitError, match=cause):
            fit.linear_hypothesis(**arguments)


def test_bands_are_averaged_over():
    pair = lf.lm("y ~ g*cut(x, 3)", T).emmeans("g").pairs().iloc[0]
    assert [pair["estimate"], pair["SE"]] == digits("-5.3333333", "1.2909944")


@pytest.mark.parametrize("made", ["cut(x, 3)", "I(x > 4)", "factor(x > 4)", "ifelse(x > 4, 'high', 'low')"])
@pytest.mark.parametrize("rest", ["", "+ x"])
def test_a_factor_made_from_numbers_is_like_one_in_the_data(made, rest):
    fit = lf.lm(f"y ~ g * {made} {rest}", T)
    plain = lf.lm(f"y ~ g * f {rest}", T.assign(f=lf.lm(f"x ~ {made}", T).fitted.round(6).astype(str)))
    assert_allclose(fit.emmeans("g"), plain.emmeans("g"))
    assert_allclose(fit.emmeans("g", weights="proportional"), plain.emmeans("g", weights="proportional"))
    assert_allclose(np.sort(fit.emmeans(made)["emmean"]), np.sort(plain.emmeans("f")["emmean"]))
    assert_allclose(fit.anova(type=3), plain.anova(type=3))


def test_a_factor_made_from_numbers_follows_their_values_in_at():
    fit, new = lf.lm("y ~ g * cut(x, 3) + x", T), pd.DataFrame({"g": list("ababab"), "x": [9, 9, 1, 1, 2, 2]})
    assert_allclose(fit.emmeans("g", by="x", at={"x": [9, 1, 2]})["emmean"], fit.predict(new))
    assert_allclose(fit.emmeans("g", at={"x": [9, 1, 2]})["emmean"], fit.predict(new).groupby(new.g).mean())
    jump = lf.lm("y ~ I(x - 4.5) * I(x > 4.5)", T)
    step = jump.emmeans("I(x > 4.5)", at={"x": 4.5}).contrast("revpairwise")
    assert step["estimate"].item() == pytest.approx(jump.coef.iloc[2])


def test_a_covariate_of_two_values_has_a_mean_at_each():
    fit = lf.lm("y ~ x + b", T)
    assert fit.emmeans("b")["emmean"].to_dict() == dict(zip([0, 1], digits("7.2147239", "7.8926380"), strict=True))
    with pytest.raises(lf.LinfitError, match=r"at=\{'x': \[...\]\}, or .*factor\(x\)"):
        fit.emmeans("x")
    rare = pd.DataFrame({"y": np.arange(3000.0), "b": np.arange(3000) % 2})
    rare.loc[1, "b"] = 2
    with pytest.raises(lf.LinfitError, match="more than two values"):
        lf.lm("y ~ b", rare).emmeans("b")


@pytest.mark.parametrize("frame", [T, T.replace({"h": {"u": "z"}}), T.replace({"k": {"p": "z"}})])
@pytest.mark.parametrize("contrasts", ["treatment", "sum"])
def test_proportional_means_have_one_set_of_weights(frame, contrasts):
    cells = frame.groupby(["g", "h", "k"], as_index=False).y.mean()
    shares = cells.k.map(frame.k.value_counts(normalize=True)) / 2  # h is even within g.
    means = lf.lm("y ~ g/h*k", frame, contrasts=contrasts).emmeans("g", weights="proportional")
    assert_allclose(means["emmean"], (cells.y * shares).groupby(cells.g).sum())


def test_a_row_of_weight_zero_does_not_move_a_covariate():
    frame = pd.concat([T.assign(w=1), T.head(1).assign(x=-999, w=0)])
    assert lf.lm("y ~ g*x", frame, weights="w").emmeans("g").pairs()["estimate"].item() == digits("-5.3333333")


@pytest.mark.parametrize("fit", [lf.lm("y ~ g + x", T, offset="x"), lf.lm("y ~ g + x + offset(x)", T)])
def test_an_offset_follows_its_column(fit):
    assert fit.emmeans("x", at={"x": [0, 10]})["emmean"].tolist() == digits("4.2278689", "11.3426230")
    x, y = fit.plot_fit("x").axes[0].lines[0].get_data()
    assert_allclose(y, 4.2278689 + 0.7114754 * x, rtol=1e-7)


def test_every_way_to_give_an_offset_agrees():
    inside = lf.lm("y ~ g + offset(log(x))", T)
    assert_allclose(lf.lm("y ~ g", T, offset="log(x)").emmeans("g"), inside.emmeans("g"))
    assert_allclose(lf.lm("y ~ g", T, offset="log(x)").emmeans("g", at={"x": 1}), inside.emmeans("g", at={"x": 1}))
    assert_allclose(lf.lm("y ~ g", T, offset=T.x).emmeans("g"), lf.lm("y ~ g + offset(x)", T).emmeans("g"))


@pytest.mark.parametrize("origin", [0, -50, 2000])
@pytest.mark.parametrize("square", ["I(t^2)", "I(t*t)", "I(t**2 / 100)", "I((t - 3)^2)", "np.square(t)"])
def test_type_three_tests_the_slope_at_the_mean(origin, square):
    table = lf.lm(f"y ~ t + {square}", T.assign(t=T.x + origin)).anova(type=3)
    assert table.loc["t", "F value"] == digits("4.2176194")
    assert "held at: t = " in text(table)


@pytest.mark.parametrize(
    ("formula", "centred"),
    [
        ("x + I(x^2) + I(x^3)", "u + I(u^2) + I(u^3)"),
        ("x + z + I(x * z)", "u + v + I(u * v)"),
        ("(x + I(x^2)) * z", "(u + I(u^2)) * v"),
        ("log(x) + I(log(x)^2)", "l + I(l^2)"),
    ],
)
def test_type_three_of_powers_is_the_t_test_of_centred_ones(formula, centred):
    frame = messy().dropna()
    frame = frame.assign(u=frame.x - frame.x.mean(), v=frame.z - frame.z.mean(), l=np.log(frame.x / frame.x.mean()))
    expected = lf.lm(f"y ~ {centred}", frame).t_values[1:] ** 2
    assert_allclose(lf.lm(f"y ~ {formula}", frame).anova(type=3)["F value"][:-1], expected)


@pytest.mark.parametrize("centred", ["scale(x)", "poly(x, 1)", "I(x - mean(x))", "u"])
def test_a_centred_covariate_is_held_at_exactly_zero(centred):
    frame = messy().assign(u=lambda d: d.x - d.x.mean()).fillna(0)
    pairs = lf.lm(f"y ~ {centred}:g", frame).emmeans("g").pairs()
    assert (pairs[["estimate", "SE"]] == 0).all(axis=None) and pairs["p.value"].isna().all()


def test_type_three_does_not_merge_aliased_variables():
    assert lf.lm("y ~ x + I(2*x) + g", T).anova(type=3)["Df"].tolist() == [0, 0, 1, 9]


def test_plot_fit_draws_partial_residuals_and_says_what_is_held():
    frame = messy()
    fit = messy_fit(frame, "y ~ poly(x, 2) * h + g + z + offset(o)")
    used = frame.dropna().query("w > 0")
    axis = fit.plot_fit("x", by="h").axes[0]
    assert "partial residuals" in axis.get_title() and f"z = {used.z.mean():.4g}" in " ".join(axis.get_title().split())
    for drawn, (_, rows) in zip(axis.collections[1::2], used.groupby("h"), strict=True):
        line = sum(fit.predict(rows.assign(g=g, z=used.z.mean(), o=used.o.mean())) for g in "abcd") / 4
        assert_allclose(drawn.get_offsets(), np.column_stack([rows.x, line + fit.residuals[rows.index]]))
    alone = lf.lm("y ~ x", T).plot_fit("x").axes[0]
    assert not alone.get_title()
    assert_allclose(alone.collections[0].get_offsets(), T[["x", "y"]])


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (lambda: lf.lm("y ~ g + x", T).emmeans("g").pairs(), "Covariates are held at: x = 4.833"),
        (lambda: lf.lm("y ~ g + x", T).emmeans("g", at={"x": 2}), "Covariates are held at: x = 2 "),
        (lambda: lf.lm("y ~ g * x", T).anova(type=3), "Covariates are held at: x = 4.833"),
        (lambda: lf.lm("y ~ g/h", T).emmeans("g"), "Nesting was detected: h in g"),
        (lambda: lf.lm("y ~ h + factor(x)", T).anova(type=3), "Nesting was detected: x in h"),
        (lambda: lf.lm("y ~ g * h", T).emmeans("g"), "the interaction g:h"),
        (lambda: lf.lm("y ~ g * x", T).emmeans("g"), "the interaction g:x"),
        (lambda: lf.lm("y ~ factor(x)", T).emmeans("x").contrast("poly"), "give scores=[1, 2, 4, 5, 8, 9]"),
        (lambda: lf.lm("y ~ g | firm", T).emmeans("g"), "averaged over the absorbed factors, by their weight"),
    ],
)
def test_tables_say_what_they_did(table, note):
    assert note in text(table())


def test_tables_say_nothing_that_does_not_apply():
    assert "interaction" not in text(lf.lm("y ~ g * h", T).emmeans("g", by="h"))
    assert "interaction" not in text(lf.lm("y ~ g/h", T).emmeans("g"))
    assert "held" not in text(lf.lm("y ~ g + x", T).anova(type=3))
    assert "evenly" not in text(lf.lm("y ~ factor(firm)", T).emmeans("firm").contrast("poly"))


def test_the_means_of_an_absorbed_factor_are_refused_but_not_its_trends():
    fit = lf.lm("y ~ g:x | g", T)
    assert_allclose(fit.emtrends("g", var="x"), lf.lm("y ~ g * x", T).emtrends("g", var="x"))
    for call in lambda: fit.emmeans("g"), lambda: fit.slopes("g"):
        with pytest.raises(lf.LinfitError, match="'g' is absorbed"):
            call()


def nested(seed=0, n=240):
    """u is nested in g by the data, and r by the formula alone."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {name: rng.choice(list(levels), n) for name, levels in [("g", "abc"), ("h", "uv"), ("k", "pqr")]}
    )
    frame["r"] = np.where(frame.g == "a", rng.choice(list("lm"), n), rng.choice(list("lmn"), n))
    frame["u"], frame["x"], frame["o"] = frame.g + frame.r, rng.normal(5, 1, n), rng.normal(size=n)
    frame["x2"], frame["w"], frame["y"] = 2 * frame.x, rng.uniform(0.5, 2, n), rng.normal(size=n) + frame.x
    return frame


FORMULAS = [
    "y ~ g * h + k + x + x2 + offset(o)",
    "y ~ g * h * k + x",
    "y ~ g/r * h + k + x",
    "y ~ g/r + h * k + x",
    "y ~ g * h + u + k + x",
    "y ~ u * h + g + k + x",
    "y ~ g * (x + I(x^2)) + h + k",
    "y ~ g + h + k + u:x",
    "y ~ u + h + k + g:x",
    "y ~ u * h + g:h + k",
    "y ~ 0 + g + h:k + x",
    "y ~ g:h + g:x + k",
    "y ~ g * I(x > 5) + h + k",
]


def results(fit):
    found = [fit.anova(type=3), fit.robust("HC1").anova(type=3), simple_effects(fit._fit, "h").sort_index()]
    for weights in "equal", "proportional":
        found += [fit.emmeans(name, weights=weights) for name in ("g", "h", "g | h")]
        found.append(fit.emmeans("g", at={"h": "u"}, weights=weights))
    return found


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_nothing_depends_on_names_contrasts_origin_or_rows_of_no_weight(formula):
    frame = nested()
    expected = results(lf.lm(formula, frame, weights="w"))
    renamed = frame.replace({"k": {"p": "z"}, "r": {"l": "z"}, "u": {"al": "z", "cn": "Ab"}})
    assert_same(results(lf.lm(formula, renamed, weights="w", contrasts="helmert")), expected)
    moved = frame.assign(x=frame.x + 1000, x2=frame.x2 - 300)
    if "u:x" not in formula:  # That model lacks a lower-order term, and so depends on the origin.
        assert_same(results(lf.lm(formula.replace("> 5", "> 1005"), moved, weights="w")), expected)
    # New levels that sort first and last, and a row that would undo the nesting.
    idle = frame.head(3).assign(
        w=0, x=-999, o=50, g=["Ab", "z", "a"], k=["Ab", "p", "z"], h=["u", "Ab", "v"], u=["Ab", "z", "bl"], r="n"
    )
    assert_same(results(lf.lm(formula, pd.concat([idle, frame]), weights="w")), expected)


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_test_of_a_terms_own_columns_is_that_of_its_means(formula):
    tests = TypeThree(lf.lm(formula, nested(), weights="w")._fit)
    for i, term in enumerate(tests.terms):
        by_means = tests.of_contrasts(tests.contrasts(term, tests.terms))
        assert_allclose(tests.hypothesis(i).test, Hypothesis.of(by_means.estimates).test, rtol=1e-8)
        assert tests.hypothesis(i).count == by_means.count


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("most_cells", [1 << 16, 20])
def test_the_totals_answer_without_the_rows(formula, most_cells, tmp_path):
    frame = nested()
    expected = results(lf.lm(formula, frame, weights="w"))
    for i, rows in enumerate([slice(5), slice(5, 100), slice(100, None)]):
        frame[rows].to_parquet(tmp_path / f"{i}.parquet")
    with mock.patch.object(grid_totals, "_MOST_CELLS", most_cells):
        fit = lf.lm(formula, tmp_path, weights="w")
        assert_same(results(fit), expected)
    record = fit._fit.without_rows()
    bare = lf.LinearModel(replace(record, rows=replace(record.rows, grid_totals=CellWeights(fit._fit).totals)))
    assert_same([bare.anova(type=3), *results_of_means(bare)], [expected[0], *expected[3:10]])


def results_of_means(fit):
    found = [fit.emmeans(name) for name in ("g", "h", "g | h")] + [fit.emmeans("g", at={"h": "u"})]
    return found + [fit.emmeans(name, weights="proportional") for name in ("g", "h", "g | h")]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda table: pickle.loads(pickle.dumps(table))])
def test_a_copied_table_has_all_its_methods(duplicate):
    means = messy_fit(formula="I(y^2) ~ x + z + g + h").robust("CR2", cluster="id").emmeans("g | h", type="response")
    other = duplicate(means)
    for method in "pairs", "contrast", "cld":
        assert repr(getattr(other, method)()) == repr(getattr(means, method)())
    assert repr(duplicate(means.pairs())) == repr(means.pairs())
    assert other.plot().axes and duplicate(means.pairs()).plot().axes
    other.iloc[0, 0] = 0
    assert means.iloc[0, 0] != 0


@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ g + x | k"])
def test_a_pickled_table_holds_no_rows(formula):
    def size(n):
        frame = nested(n=n).assign(email="someone@example.com")
        means = lf.lm(formula, frame, weights=frame.w.to_numpy(), offset=frame.o).robust(cluster=frame.u).emmeans("g")
        pickled = pickle.dumps((means, means.pairs()))
        assert b"example.com" not in pickled
        return len(pickled)

    assert size(20_000) < size(200) + 500
