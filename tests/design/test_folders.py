"""Which Parquet files are read, in what order, and what their folders' names hold."""

import datetime
from decimal import Decimal
from urllib.parse import quote

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import linfit as lf

D = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)), columns=["y", "x"])


def put(path, frame=D):
    """Without pandas's notes, as DuckDB and Spark write."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(frame).replace_schema_metadata(), path)


def keyed(values):
    return D.assign(k=pd.Series(values).repeat(6).array)


def assert_same_fit(formula, source, frame):
    ours, theirs = lf.lm(formula, source), lf.lm(formula, frame)
    assert (ours.nobs, ours.coef.index.tolist()) == (theirs.nobs, theirs.coef.index.tolist())
    assert_allclose(ours.coef, theirs.coef, rtol=1e-7)


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*", "**/*.parquet", "*/*", "*/*.parquet", "?*/part*"])
def test_a_pattern_skips_what_a_folder_skips(pattern, tmp_path):
    out = tmp_path / "_out"  # A name that is spelled out is not hidden.
    for name in "a/part.parquet", "_metadata", "a/_metadata", "_temporary/part.parquet", "a/_tmp/0/part.parquet":
        put(out / name)
    put(out / "a" / ".part.parquet"), put(out / "a" / "_k=1.parquet")
    (out / "README").write_text("About these files")
    assert lf.lm("y ~ x", out / pattern).nobs == 24


@pytest.mark.parametrize("marker", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"])
@pytest.mark.parametrize("path", ["table/*.parquet", "table/**/*.parquet", "table/k=1", "*/*.parquet", "*", ""])
def test_a_table_format_is_refused_however_it_is_reached(path, marker, tmp_path):
    (tmp_path / "table" / marker).parent.mkdir(parents=True)
    (tmp_path / "table" / marker).write_text("{}")
    put(tmp_path / "table" / "a.parquet"), put(tmp_path / "table" / "k=1" / "a.parquet")
    with pytest.raises(lf.DataError, match=r"^\S+table is a Delta, Iceberg or Hudi"):
        lf.lm("y ~ x", tmp_path / path)
    assert lf.lm("y ~ x", [tmp_path / "table" / "a.parquet"]).nobs == 24


def test_a_link_to_nothing_is_named(tmp_path):
    (tmp_path / "gone.parquet").symlink_to(tmp_path / "nowhere")
    put(tmp_path / "a.parquet")
    with pytest.raises(lf.DataError, match=r"gone\.parquet"):
        lf.lm("y ~ x", tmp_path)


@pytest.mark.parametrize("pattern", ["", "*", "part.*.parquet"])
def test_dasks_files_come_in_the_frames_order(pattern, tmp_path):
    dd.from_pandas(D, 12).to_parquet(tmp_path, write_metadata_file=True)
    ours, theirs = lf.lm("y ~ x", tmp_path / pattern), lf.lm("y ~ x", D)
    assert_allclose(ours.residuals, theirs.residuals)
    assert_allclose(ours.robust("HAC", lags=2).se, theirs.robust("HAC", lags=2).se)


@pytest.mark.parametrize("values", [[-10, -2, 9, 10], [1e-5, 0.25, 0.5, 1e20], ["run2", "run9", "run10", "run11"]])
def test_folders_come_in_the_order_of_their_keys(values, tmp_path):
    keyed(values).to_parquet(tmp_path, partition_cols=["k"])
    assert_allclose(lf.lm("y ~ x", tmp_path).residuals, lf.lm("y ~ x", D).residuals)


TIMES = pd.to_datetime(["2024-01-01", "2024-01-02 10:30", "2024-01-03 10:30:00.5", None], format="ISO8601")
DECIMALS = [Decimal(text) for text in ("0.50", "1.00", "2.00", "10.25")]
KEYS = {
    "small": [1e-5, 2.5e-7, 0.5, -3.0],
    "whole, with a gap": [1.0, 2.0, 10.0, np.nan],
    "decimal": DECIMALS,
    "time": TIMES,
    "zoned": pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
    "summer time": pd.date_range("2024-03-30", periods=4, tz="Europe/Paris"),
    "date": [datetime.date(2024, 1, day) for day in (1, 2, 3, 10)],
    "time of day": [datetime.time(hour) for hour in (1, 2, 3, 10)],
    "duration": pd.to_timedelta([1, 2, 3.5, 10], "D"),
    "logical": [True, False, True, False],
    "NULL": ["NULL", "a", "b", "nan"],
    "NULL, with a gap": ["NULL", "a", "b", None],
    "padded": ["01", "02", "03", "10"],
}


def by_dask(frame, path, **options):
    with dask.config.set({"dataframe.convert-string": False}):
        table = pa.Schema.from_pandas(frame, preserve_index=False)
        dd.from_pandas(frame, 2).to_parquet(path, partition_on=["k"], schema=table, write_index=False, **options)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("writer", ["pandas", "dask", "dask, with a summary", "dataset"])
def test_a_key_gives_the_frames_model(writer, key, tmp_path):
    frame = keyed(KEYS[key])
    if writer.startswith("dask"):
        by_dask(frame, tmp_path, write_metadata_file="summary" in writer)
    else:
        frame.to_parquet(tmp_path, partition_cols=["k"])
    source = ds.dataset(tmp_path, partitioning="hive") if writer == "dataset" else tmp_path
    if writer == "dataset" and key == "padded":  # pyarrow has made numbers of them.
        frame = frame.astype({"k": int})
    assert_same_fit("y ~ x + k", source, frame)
    if key != "decimal":  # A Decimal's level is named as a float's is.
        assert_same_fit("y ~ x + factor(k)", source, frame)


def test_dasks_summary_tells_text_from_numbers(tmp_path):
    by_dask(frame := keyed(["1", "2", "3", "10"]), tmp_path, write_metadata_file=True)
    assert_same_fit("y ~ k", tmp_path, frame)


def by_name(texts, path):
    for i, text in enumerate(texts):
        put(path / f"k={quote(text)}" / "data_0.parquet", D[6 * i : 6 * i + 6])
    return path


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1e-05", "2.5e-07", "0.5", "3.0"], [1e-5, 2.5e-7, 0.5, 3]),
        (["1.0E-5", "0.001", "0.5", "3.0"], [1e-5, 0.001, 0.5, 3]),
        (["0.50", "1.00", "2.00", "10.25"], DECIMALS),
        (["1", "2", "NULL", "10"], [1, 2, None, 10]),
        (["1.5", "2.0", "nan", "10.0"], [1.5, 2, None, 10]),
        (["2024-01-01 00:00:00", "2024-01-02 10:30:00", "2024-01-03 10:30:00.5", "NULL"], TIMES),
        ([f"2024-01-0{day} 23:00:00+00" for day in (1, 2, 3, 4)], pd.date_range("2024-01-02", periods=4, tz="CET")),
        (["12:00:00", "24:00:00", "84:00:00", "240:00:00"], pd.to_timedelta([0.5, 1, 3.5, 10], "D")),
        (["NULL", "a", "b", "__HIVE_DEFAULT_PARTITION__"], ["NULL", "a", "b", None]),
        *(
            (texts, texts)
            for texts in (["1.8", "1.9", "1.10", "1.11"], ["1", "1.0", "2", "3"], ["1e5", "2e3", "3e1", "4e2"])
        ),
    ],
)
def test_keys_as_duckdb_and_spark_write_them(texts, values, tmp_path):
    assert_same_fit("y ~ x + k", by_name(texts, tmp_path), keyed(values))


def test_null_among_text_is_refused_where_the_files_cannot_tell(tmp_path):
    by_name(texts := ["NULL", "a", "b", "c"], tmp_path)
    with pytest.raises(lf.DataError, match="missing values or the text 'NULL'"):
        lf.lm("y ~ k", tmp_path)
    assert_same_fit("y ~ x", tmp_path, D)
    assert_same_fit("y ~ k", ds.dataset(tmp_path, partitioning="hive"), keyed(texts))


DOSES = keyed(pd.Categorical(["low", "mid", "high", "low"], ["low", "mid", "high"]))


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_categorical_key_serves_where_its_order_does_not_matter(as_dataset, tmp_path):
    DOSES.to_parquet(tmp_path, partition_cols=["k"])
    source = ds.dataset(tmp_path, partitioning="hive") if as_dataset else tmp_path
    for right in "x | k", "I(k == 'mid')", "factor(k, levels=c('low', 'mid', 'high'))", "as.character(k)":
        assert_same_fit(f"y ~ {right}", source, DOSES)
    assert_allclose(lf.lm("y ~ x", source).robust(cluster="k").se, lf.lm("y ~ x", DOSES).robust(cluster="k").se)
    assert_allclose(lf.lm("y ~ x", source, by="k")["mid"].coef, lf.lm("y ~ x", DOSES[6:12]).coef)


@pytest.mark.parametrize("as_dataset", [False, True])
def test_an_ordered_key_is_refused(as_dataset, tmp_path):
    DOSES.assign(k=DOSES.k.cat.as_ordered()).to_parquet(tmp_path, partition_cols=["k"])
    with pytest.raises(lf.DataError, match="lost its order"):
        lf.lm("y ~ k", ds.dataset(tmp_path, partitioning="hive") if as_dataset else tmp_path)


@pytest.mark.parametrize("term", ["k", "factor(k)", "C(k)", "x:k", "relevel(k, 'low')", "as.numeric(k)", "i(k)"])
def test_an_unordered_key_gets_no_other_baseline(term, tmp_path):
    DOSES.to_parquet(tmp_path / "pandas", partition_cols=["k"])
    by_dask(DOSES, tmp_path / "dask", write_metadata_file=True)
    for source in tmp_path / "pandas", ds.dataset(tmp_path / "pandas", partitioning="hive"), tmp_path / "dask":
        with pytest.raises(lf.DataError, match="lost its order"):
            lf.lm(f"y ~ {term}", source)


@pytest.mark.parametrize("freq", ["Y", "Q-MAR", "M", "W", "D", "h"])
def test_periods_that_dasks_summary_records(freq, tmp_path):
    by_dask(frame := keyed(pd.period_range("2020", periods=4, freq=freq)), tmp_path, write_metadata_file=True)
    for formula in "y ~ x + k", "y ~ x + factor(k)":
        assert_same_fit(formula, tmp_path, frame)


@pytest.mark.parametrize("ordered", [True, False])
def test_intervals_that_dasks_summary_records(ordered, tmp_path):
    frame = keyed(pd.cut([1, 5, 20, 25], [0, 2, 10, 30]).set_ordered(ordered))
    dd.from_pandas(frame, 2).to_parquet(tmp_path, partition_on=["k"], write_metadata_file=True)
    with pytest.raises(lf.DataError, match="lost its order"):
        lf.lm("y ~ k", tmp_path)
    assert_same_fit("y ~ x", tmp_path, frame)


@pytest.mark.parametrize("odd", [["a%20b", "a b"], ["5%ad", "5%ae"], ["50%", "a%20b"]])
def test_percent_signs_neither_merge_nor_garble_levels(odd, tmp_path):
    by_dask(frame := keyed([*odd, "c", "d"]), tmp_path / "dask")
    frame.to_parquet(tmp_path / "pandas", partition_cols=["k"])
    for writer in "dask", "pandas":
        assert_same_fit("y ~ 0 + k", tmp_path / writer, frame)


def test_dasks_values_with_a_slash_are_not_merged(tmp_path):
    by_dask(keyed(["a/b", "a/c", "d", "e"]), tmp_path)
    with pytest.raises(lf.DataError, match="k=a/b may be a value with a slash"):
        lf.lm("y ~ k", tmp_path)
    assert_same_fit("y ~ x", tmp_path, D)


@pytest.mark.parametrize("key", ["date", "decimal"])
def test_dasks_files_of_objects_are_those_of_text(key, tmp_path):
    dd.from_pandas(keyed(KEYS[key]), 1).to_parquet(tmp_path / "objects")
    dd.from_pandas(text := keyed(list(map(str, KEYS[key]))), 1).to_parquet(tmp_path / "text")
    assert pq.read_table(tmp_path / "objects").equals(pq.read_table(tmp_path / "text"), check_metadata=True)
    assert_same_fit("y ~ k", tmp_path / "objects", text)


def test_dasks_fractions_are_not_read_as_their_numerators(tmp_path):
    by_dask(keyed(["1/2", "1/4", "3/4", "3/8"]), tmp_path)
    with pytest.raises(lf.DataError, match="k=1/2 may be a value with a slash"):
        lf.lm("y ~ k", tmp_path)
