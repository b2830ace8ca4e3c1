"""Wherever the rows are, the fit is that of pandas."""

import os
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import messy

FORMULA = "y ~ x + x2 + scale(z) + poly(t, 2) + g*h + factor(k) + offset(o)"


def _frame():
    """Sorted, so that the mean drifts and the first level of g comes last; rows 200 to 249 are all incomplete."""
    frame = messy(n=600).sort_values("g", ascending=False, kind="stable").reset_index(drop=True)
    frame["t"], frame["k"] = np.linspace(1, 3000, 600), np.arange(600) % 7
    frame["x"] += frame["t"] ** 3 / 1e7
    frame["x2"] = 3 * frame["x"] - 2
    frame.loc[200:249, ["y", "h"]] = None
    return frame


FRAME = _frame()
PARTS = [FRAME.iloc[a:b] for a, b in [(0, 0), (0, 200), (200, 250), (250, 250), (250, 251), (251, 600)]]
EXPECTED = lf.lm(FORMULA, FRAME, weights="w")


def write(folder, parts=PARTS):
    schema = pa.Schema.from_pandas(FRAME, preserve_index=False) if parts is PARTS else None
    for i, part in enumerate(parts):
        pq.write_table(pa.Table.from_pandas(part, schema, preserve_index=False), folder / f"part{i}.parquet")
    return folder


def one_file(folder):
    FRAME.to_parquet(folder / "all.parquet", row_group_size=64)
    return str(folder / "all.parquet")


def in_dask(parts=PARTS):
    return dd.from_map(lambda i: parts[i], range(len(parts)), meta=parts[-1].head(0))


SOURCES = {
    "arrow": lambda folder: pa.concat_tables([pa.Table.from_pandas(FRAME[:99]), pa.Table.from_pandas(FRAME[99:])]),
    "polars": lambda folder: pl.from_pandas(FRAME),
    "polars categorical": lambda folder: pl.from_pandas(FRAME).cast({"g": pl.Categorical, "h": pl.Enum(["u", "v"])}),
    "lazy": lambda folder: pl.scan_parquet(one_file(folder)),
    "file": one_file,
    "folder": write,
    "dataset": lambda folder: ds.dataset(write(folder)),
    "dask": lambda folder: in_dask(),
}


def assert_same(ours, theirs):
    assert ours.index.tolist() == theirs.index.tolist()
    scale = np.nanmax(np.abs(theirs.to_numpy(float)), axis=0)
    assert_allclose(ours.to_numpy(float) / scale, theirs.to_numpy(float) / scale, rtol=1e-10, atol=1e-10)


def from_the_triangle(fit):
    yield from (fit.coef, fit.se, fit.summary().coefficients, fit.glance(), fit.drop1(), fit.linear_hypothesis("g"))
    yield from (fit.anova(type=kind) for kind in (1, 2, 3))
    yield from (fit.emmeans("g"), fit.emmeans("k", weights="proportional").pairs())
    yield fit.predict(FRAME.dropna().tail(5), interval="confidence")


def from_the_rows(fit):
    yield from (
        fit.residuals,
        fit.robust("HC3").se,
        fit.robust(cluster="id").se,
        fit.cooks_distance(),
        fit.diagnostics(),
    )
    yield from (
        fit.model_matrix().iloc[:, :6],
        fit.add1("id"),
        fit.step().coef,
        fit.augment()[["y", "fitted"]],
        fit.projections(),
    )
    yield lf.anova(fit.update(". ~ . - x - x2 + I(2*x) - g:h"), fit)


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_pandas_fit(kind, tmp_path):
    fit = lf.lm(FORMULA, SOURCES[kind](tmp_path), weights="w")
    for results in from_the_triangle, from_the_rows:
        for ours, theirs in zip(results(fit), results(EXPECTED), strict=True):
            assert_same(ours, theirs)
    assert repr(EXPECTED.summary()).partition("Coefficients")[2] in repr(fit.summary())


def test_the_triangle_serves_without_the_files(tmp_path):
    fit = lf.lm(FORMULA, write(tmp_path), weights="w")
    small, best = fit.update(". ~ . - g:h"), fit.step().terms
    for path in tmp_path.iterdir():
        path.unlink()
    for ours, theirs in zip(from_the_triangle(fit), from_the_triangle(EXPECTED), strict=True):
        assert_same(ours, theirs)
    assert_same(lf.anova(small, fit), lf.anova(EXPECTED.update(". ~ . - g:h"), EXPECTED))
    chosen = fit.step()
    assert chosen.terms == best
    for result in lambda f: f.coef, lambda f: f.anova(type=3), lambda f: f.emmeans("g"):
        assert_same(result(chosen), result(EXPECTED.step()))


@pytest.mark.parametrize(
    "term",
    [
        "cut(t, 4)",
        "bs(t, knots=c(500, 900))",
        "ns(t, knots=700)",
        "relevel(g, 'b')",
        "interaction(g, h)",
        "as.numeric(factor(g))",
        "I(x - mean(x))",
        "scale(log(scale(t) + 3))",
        "I(1.7e9 + t/1000)",
        "root(t)",
        "I(h == 'u')",
    ],
)
def test_transforms_learn_from_all_the_rows(term, tmp_path):
    env = {"root": np.sqrt}
    assert_same(lf.lm(f"y ~ {term}", write(tmp_path), env=env).coef, lf.lm(f"y ~ {term}", FRAME, env=env).coef)


@pytest.mark.parametrize(
    ("term", "cause"), [("bs(t, df=5)", "knots="), ("I(t > median(t))", "quantiles"), ("total(t)", "row by row")]
)
def test_nothing_is_learned_from_one_block(term, cause, tmp_path):
    with pytest.raises(lf.LinfitError, match=cause):
        lf.lm(f"y ~ {term}", write(tmp_path), env={"total": np.cumsum})


@pytest.mark.parametrize("order", [list("abcd"), list("dcba")])
def test_categoricals_that_differ_between_files(order, tmp_path):
    whole = FRAME.assign(g=pd.Categorical(FRAME.g, order))
    parts = [part.assign(g=part.g.cat.remove_unused_categories()) for part in (whole[:250], whole[250:])]
    assert_same(lf.lm("y ~ g", write(tmp_path, parts)).coef, lf.lm("y ~ g", whole).coef)


def test_partitioned_folders_and_filtered_datasets(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["g", "k"])
    assert_same(lf.lm("y ~ g + k + x", tmp_path).coef, lf.lm("y ~ g + k + x", FRAME).coef)
    filtered = ds.dataset(tmp_path, partitioning="hive").filter(ds.field("k") < 3)
    assert_same(lf.lm("y ~ g + x", filtered).coef, lf.lm("y ~ g + x", FRAME, subset="k < 3").coef)


def test_only_the_columns_used_are_read():
    lazy = pl.from_pandas(FRAME).lazy().with_columns(broken=pl.col("g").cast(pl.Int64))
    assert_same(lf.lm("y ~ x", lazy).coef, lf.lm("y ~ x", FRAME).coef)


def _truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


def _scramble(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(3000) + content[3004:])


@pytest.mark.parametrize("as_dataset", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        _truncate,
        _scramble,
        lambda path: PARTS[5].drop(columns="x").to_parquet(path),
        lambda path: PARTS[5].astype({"x": str}).to_parquet(path),
    ],
)
def test_a_bad_file_is_named(spoil, as_dataset, tmp_path):
    spoil(write(tmp_path) / "part5.parquet")
    with pytest.raises(lf.DataError, match=r"part5\.parquet"):
        lf.lm("y ~ x", ds.dataset(tmp_path) if as_dataset else tmp_path)


def test_changed_data_is_noticed(tmp_path):
    fits = lf.lm("y ~ x", write(tmp_path)), lf.lm("y ~ x", dd.read_parquet(one_file(tmp_path.parent)))
    PARTS[5].assign(x=PARTS[5].x + 1).to_parquet(tmp_path / "part5.parquet")
    FRAME.assign(x=FRAME.x.iloc[::-1].to_numpy()).to_parquet(tmp_path.parent / "all.parquet", row_group_size=64)
    for fit, cause in zip(fits, [r"part5\.parquet was changed", "has changed"], strict=True):
        with pytest.raises(lf.DataError, match=cause):
            fit.robust()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    fit = lf.lm("y ~ x", FRAME)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(lf.LinfitError, match=r'pip install "linfit\[plot\]"'):
        fit.plot()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(lf.LinfitError, match=r'pip install "linfit\[arrow\]"'):
        lf.lm("y ~ x", "rows.parquet")


@pytest.mark.parametrize("place", ["pipe", "terminal", "notebook"])
def test_progress_shows_only_to_a_person(place, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("linfit._data.sources.progress.DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    lf.lm("y ~ x", write(tmp_path))
    assert ("linfit" in capsys.readouterr().err) == (place != "pipe")


def test_a_cluster_gives_the_fit_even_if_a_worker_dies(tmp_path):
    parts, marker = [FRAME.iloc[i : i + 30] for i in range(0, 600, 30)], str(tmp_path / "died")

    def load(i):
        if i == 13 and not os.path.exists(marker):
            os.mkdir(marker)
            os._exit(1)
        time.sleep(0.005)
        return parts[i]

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster):
        fit = lf.lm(FORMULA, dd.from_map(load, range(20), meta=FRAME.head(0)), weights="w")
        assert os.path.exists(marker)
        assert_same(fit.summary().coefficients, EXPECTED.summary().coefficients)
        assert_same(fit.robust(cluster="id").se, EXPECTED.robust(cluster="id").se)
