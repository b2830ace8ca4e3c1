"""What always holds, for every analysis. Each result is put in a form that the change must leave as it is."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest import mock

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from linfit._fitting import reduce
from tests.support import MESSY, messy, messy_fit

MANY_LEVELS = "y ~ x + x2 + z + many + g*h + offset(o)"
FORMULAS = [MESSY, "y ~ x*z + g*h + x2", "y ~ x*g + h + z + offset(o)", "y ~ g/h + x*h + z", MANY_LEVELS]
problems = pytest.mark.parametrize("formula", FORMULAS)
# The public names that `analyses` leaves out, because they are about coefficients or labels and not about the model.
BY_COEFFICIENT = {"coef", "se", "t_values", "p_values", "vcov", "aliased", "confint", "effects", "tidy", "alias", "vif"}
BY_COEFFICIENT |= {"null_space", "estimable_functions", "dfbetas", "influence_measures", "plot_coef", "plot_added"}
OTHERS = {"formula", "terms", "save", "absorbed", "within_r_squared", "plot_partial", "path"}


def data(formula):
    """x is a multiple of 1/64, so that it can be moved without rounding. `row` says which row is which."""
    frame = messy(FORMULAS.index(formula), 300 if formula == MANY_LEVELS else 90).reset_index(drop=True)
    x, rows = (64 * frame.x).round() / 64, np.arange(len(frame))
    return frame.assign(x=x, x2=3 * x - 2, y=frame.y + 20, row=rows, many=[f"m{i % 70}" for i in rows])


def drawn(figure):
    """The heights of a plot's points, in order of size."""
    heights = [
        points.get_offsets()[:, 1]
        for axis in figure.axes
        for points in axis.collections
        if len(points.get_offsets()) > 20
    ]
    plt.close(figure)
    return np.sort(np.concatenate(heights))


def analyses(fit, frame, levels="abcd", unit=1.0):
    """`levels` are g's in their first order, and `unit` is z's."""

    def by_row(values):
        return values.set_axis(frame.row[values.index]).sort_index().loc[:999]

    rows, X = frame.dropna().query("w > 0").sort_values("row"), by_row(fit.model_matrix())
    L, at = X.loc[[0, 1]].to_numpy(), {"g": list(levels)}
    means, small = fit.emmeans("g", at=at), fit.update(". ~ z" + " + offset(o)" * ("offset" in fit.formula))
    kept = fit.aliased.index[~fit.aliased]
    found = {
        "sizes": [fit.nobs, fit.rank, fit.df_residual, fit.rss, fit.sigma, fit.sigma_mle, fit.press],
        "measures": [fit.r_squared, fit.adj_r_squared, fit.loglik, fit.aic, fit.bic, fit.summary().f_statistic],
        "intervals": [*fit.r_squared_interval(), *fit.sigma_interval()],
        "glance": fit.glance(),
        "overall": fit.overall_anova(),
        "nested": lf.anova(small, fit),
        "effect sizes": fit.anova().effect_sizes(),
        "estimable": fit.is_estimable(L),
        "estimate": fit.estimate(L),
        "hypothesis": fit.linear_hypothesis(L, [29, 31]),
        "term": fit.linear_hypothesis(term="g"),
        "power": fit.power(term="g", beta=fit.coef, sigma=3).power,
        "solution": X.loc[rows.row] @ fit.solution().coef,
        "drop1": fit.drop1(),
        "add1": fit.add1("id"),
        "step": fit.step().path.iloc[:, 1:],
        "diagnostics": fit.diagnostics().drop("Durbin-Watson"),
        "boxcox": fit.update(". ~ . - offset(o)").boxcox().interval,
        "means": means,
        "pairs": means.pairs(),
        "dunnett": means.contrast().iloc[:, :3],
        "proportional": fit.emmeans("g", at=at, weights="proportional"),
        "trends": fit.emtrends("g", var="z", at=at).iloc[:, :2] * unit,
        "slopes": fit.slopes("z").iloc[:, :4] * unit,
        "simple effects": fit.anova(type=3, by="h") if "g*h" in fit.formula.replace(" ", "") else [],
        "clustered": fit.robust(cluster="id").anova(type=3),
        "two ways": fit.robust(cluster="id + many").estimate(L[0] - L[1]),
        "CR2": fit.robust("CR2", cluster="id").estimate(L[0] - L[1]),
        "HAC": fit.robust("HAC", lags=2, time="row").estimate(L),
        "robust": fit.robust("HC3").anova(type=2),
        "predict": fit.predict(rows, interval="prediction"),
        "dfbeta": by_row(fit.dfbeta()) @ X.loc[0, kept],
        "augment": by_row(fit.augment()).iloc[:, -6:],
        "projections": by_row(fit.projections()),
        "fitted": by_row(fit.fitted),
        "residuals": by_row(fit.residuals),
        # Each row gets another draw when the rows are in another order, but the draws are the same.
        "simulate": np.sort(((fit.simulate(seed=0)["sim_1"] - fit.fitted) * frame.w**0.5).dropna())[::10],
        "plot": drawn(fit.plot([1, 3], labels=0)),
        "plot_fit": drawn(fit.plot_fit("z")),
    }
    found |= {
        name: by_row(getattr(fit, name)())
        for name in ("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "covratio")
    }
    return found | {f"type {kind}": fit.anova(type=kind) for kind in (1, 2, 3)}


def analysed(frame, formula, source=None, levels="abcd", unit=1.0, **options):
    return analyses(messy_fit(frame if source is None else source, formula, **options), frame, levels, unit)


@cache
def expected(formula):
    return analysed(data(formula), formula)


def assert_same(first, second, but=(), **tolerances):
    for name in first.keys() - set(but):
        found, wanted = (np.asarray(results[name], float) for results in (second, first))
        assert_allclose(found, wanted, err_msg=name, **{"rtol": 1e-8, "atol": 1e-9} | tolerances)


def test_every_analysis_is_covered():
    used = set(analyses.__code__.co_names) | set(expected(MESSY))
    assert {name for name in dir(lf.LinearModel) if name[0] != "_"} - used <= BY_COEFFICIENT | OTHERS
    assert messy_fit(data(MANY_LEVELS), MANY_LEVELS)._fit.solution.has_block


@pytest.mark.parametrize(
    ("formula", "contrasts"),
    [
        *zip(FORMULAS, ["sum", "helmert", "poly", "sas", "sum"], strict=True),
        (MESSY, "indicator"),
        (MANY_LEVELS, "indicator"),
    ],
)
def test_contrasts_do_not_matter(formula, contrasts):
    assert_same(expected(formula), analysed(data(formula), formula, contrasts=contrasts))


@problems
def test_the_names_of_levels_do_not_matter(formula):
    frame = data(formula).replace({"g": dict(zip("abcd", "ZYWX", strict=True)), "h": {"u": "z"}})
    renamed = analysed(frame.assign(many=frame.many.str[::-1]), formula, levels="ZYWX")
    assert_same(expected(formula), renamed, but=["simple effects"])
    assert_allclose(
        *(np.sort(np.asarray(found["simple effects"], float), axis=0) for found in (renamed, expected(formula)))
    )


@problems
def test_units_do_not_matter(formula):
    frame, units = data(formula), 10.0 ** np.random.default_rng(len(formula)).integers(-20, 20, 3)
    frame[["x", "x2", "z"]] *= units
    contrasts = ["treatment", "sum"][FORMULAS.index(formula) % 2]
    assert_same(expected(formula), analysed(frame, formula, unit=units[2], contrasts=contrasts))


@pytest.mark.parametrize(
    ("formula", "origin"),
    [*zip(FORMULAS, [2000, -3000, 2000, -3000, 2000], strict=True), (MESSY, 1.7e9), (FORMULAS[2], 1.7e9)],
)
def test_the_origin_does_not_matter(formula, origin):
    frame = data(formula)
    found = analysed(frame.assign(x=frame.x + origin, x2=frame.x2 + origin), formula)
    # These are written in raw coefficients, or at a mean, which a timestamp's size rounds in the seventh digit.
    coarse = ["estimate", "hypothesis", "power", "solution", "term", "means", "pairs", "dunnett", "proportional"]
    coarse += ["type 3", "clustered", "simple effects", "two ways", "CR2", "HAC", "dfbeta", "plot_fit"]
    assert_same(expected(formula), found, but=coarse if origin > 1e6 else ())
    assert_same(expected(formula), found, rtol=1e-4, atol=1e-5)


@problems
def test_the_order_of_rows_does_not_matter(formula):
    assert_same(expected(formula), analysed(data(formula).sample(frac=1, random_state=0), formula), but=["simulate"])


@problems
def test_a_row_of_weight_zero_does_not_matter(formula):
    frame = data(formula)
    frame.loc[len(frame)] = frame.loc[0].to_dict() | {
        "x": -999.0,
        "z": 55.0,
        "y": 1e4,
        "o": 9.0,
        "w": 0.0,
        "id": 99,
        "row": 1000,
    }
    assert_same(expected(formula), analysed(frame, formula))


@problems
def test_the_route_does_not_matter(formula):
    with mock.patch.object(reduce, "SMALL", 0):
        found = analysed(data(formula), formula)
    assert_same(expected(formula), found)


def in_files(frame, folder):
    for i, part in enumerate(np.array_split(np.arange(len(frame)), 2)):
        frame.iloc[part].to_parquet(folder / f"{i}.parquet")
    return folder


SOURCES = {
    "dict": lambda frame, folder: frame.to_dict("list"),
    "arrow": lambda frame, folder: pa.table(frame),
    "polars": lambda frame, folder: pl.from_pandas(frame).lazy(),
    "parquet": in_files,
    "dask": lambda frame, folder: dd.from_pandas(frame, 2),
}


@pytest.mark.parametrize(("source", "formula"), [*((source, MESSY) for source in SOURCES), ("parquet", MANY_LEVELS)])
def test_the_source_does_not_matter(source, formula, tmp_path):
    frame = data(formula)
    assert_same(expected(formula), analysed(frame, formula, SOURCES[source](frame, tmp_path)))


@pytest.mark.parametrize("formula", FORMULAS)
def test_coefficients_do_not_depend_on_rows_that_do_not_count_or_on_pickling(formula):
    frame = data(formula)
    first = messy_fit(frame, formula)
    for second in messy_fit(frame.dropna().query("w > 0"), formula), pickle.loads(pickle.dumps(first)):
        for name in sorted(BY_COEFFICIENT - {"plot_coef", "plot_added"}):
            found = [getattr(fit, name) for fit in (first, second)]
            assert_allclose(
                *(np.asarray(own() if callable(own) else own)[..., -7:].astype(float) for own in found),
                rtol=1e-8,
                atol=1e-9,
            )


def test_neither_data_nor_fit_changes_the_other():
    frame, weights, knots = messy().astype({"g": "category"}), np.ones(90), [9.0]
    original = frame.copy(deep=True)
    fit = lf.lm("y ~ bs(x, knots=k) + g + scale(z) + id", frame, weights=weights, env={"k": knots})
    before = [fit.coef, fit.fitted, fit.predict(original), fit.update(". ~ . + o").coef, fit.robust(cluster="h").se]
    pd.testing.assert_frame_equal(frame, original)
    frame.loc[:, ["y", "id", "o"]], frame.loc["r0", "g"], frame.loc["r1", "h"], weights[:5], knots[0] = (
        0,
        "d",
        "w",
        7,
        11,
    )
    for result in fit.coef, fit.se, fit.fitted:
        result.iloc[:], result.index.name = 0, "changed"
    after = [fit.coef, fit.fitted, fit.predict(original), fit.update(". ~ . + o").coef, fit.robust(cluster="h").se]
    for first, second in zip(before, after, strict=True):
        pd.testing.assert_series_equal(first, second, check_exact=True)


def test_threads_get_the_same_results():
    frame, wanted = data(MESSY), expected(MESSY)
    shared = messy_fit(frame)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda i: analyses(shared if i % 2 else messy_fit(frame), frame), range(4)):
            assert_same(wanted, found)


def test_no_global_state_changes_and_no_warning_leaks():
    def state():
        return np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist(), list(warnings.filters)

    expected(MESSY)  # Importing parts of scipy adds warning filters.
    with warnings.catch_warnings(), np.errstate(all="warn"):
        warnings.simplefilter("error")
        before = state()
        analysed(data(MESSY), MESSY)
        assert state() == before
