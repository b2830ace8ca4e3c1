"""A level is known by its value, a row by its place in one reading, and a stored frame is the frame that wrote it."""

import copy
import datetime
import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import example

D = example("twelve_rows")
BY_FIRM = lf.lm("y ~ x + factor(firm)", D)


def assert_same_fit(ours, theirs):
    assert ours.coef.index.tolist() == theirs.coef.index.tolist()
    assert_allclose(ours.coef, theirs.coef, atol=1e-9)


@pytest.mark.parametrize("odd", ["?", ".", "-", "missing", "#DIV/0!", "#N/A", "n/a", "NULL", "--", "2,5"])
def test_a_few_numerals_with_a_marker_or_a_decimal_comma_are_refused(odd):
    with pytest.raises(lf.DataError, match="looks like numbers"):
        lf.lm("y ~ v", D.assign(v=["1", "2", odd] * 4))


@pytest.mark.parametrize("levels", [["1", "2", "3+"], ["control", "10", "20"], ["none", "1", "2"], ["-", "0", "+"]])
def test_levels_that_only_include_numerals_stay(levels):
    assert lf.lm("y ~ v", D.assign(v=levels * 4)).rank == 3


IDS = [10**17 + firm for firm in D.firm.tolist()] + [None]
LONGER = pd.concat([D, D.head(1)], ignore_index=True)
HUGE = {
    "nullable": lambda: LONGER.assign(id=pd.array(IDS, "Int64")),
    "objects": lambda: LONGER.assign(id=pd.Series(IDS, dtype=object)),
    "decimals": lambda: D.assign(id=list(map(Decimal, IDS[:-1]))),
    "plain": lambda: D.assign(id=IDS[:-1]),
    "arrow": lambda: pa.table(LONGER).append_column("id", pa.array(IDS)),
    "arrow in pandas": lambda: LONGER.assign(id=pd.array(IDS, "int64[pyarrow]")),
    "polars": lambda: pl.from_pandas(LONGER).with_columns(id=pl.Series(IDS)),
    "polars 128": lambda: pl.from_pandas(LONGER).with_columns(id=pl.Series(IDS).cast(pl.Int128)),
}


@pytest.mark.parametrize("make", HUGE.values(), ids=HUGE)
def test_long_identifiers_stay_distinct(make):
    fit, plain = lf.lm("y ~ x + factor(id)", make()), lf.lm("y ~ x", make(), subset="!is.na(id)")
    assert fit.coef.index[-1] == f"factor(id){10**17 + 4}"
    assert_allclose(fit.coef, BY_FIRM.coef)
    assert_allclose(plain.robust(cluster="id").se, plain.robust(cluster="firm").se)
    assert_allclose(lf.lm("y ~ x | id", make()).coef, BY_FIRM.coef["x"])
    for subset in "id %% 2 == 0", f"id == {10**17 + 2} | id > {10**17 + 3}", f"id %in% c({10**17 + 2}, {10**17 + 4})":
        assert lf.lm("y ~ x", make(), subset=subset).fitted.index.tolist() == [1, 3, 5, 7, 9, 11]


def test_identifiers_that_floats_have_merged_are_refused():
    with pytest.raises(lf.DataError, match="16 digits"):
        lf.lm("y ~ factor(id)", D.assign(id=1e17 + 10.0 * D.firm))


def test_there_is_one_level_an_instant(tmp_path):
    instants = pd.Timestamp("2023-10-28 23:30", tz="UTC") + pd.to_timedelta(D.firm - 1, "h")
    data = D.assign(t=instants.dt.tz_convert("Europe/Paris"))
    fit = lf.lm("y ~ x + factor(t)", data)
    assert_allclose(fit.coef, BY_FIRM.coef)
    assert fit.coef.index.is_unique
    assert_allclose(fit.predict(data.assign(t=instants)), fit.fitted)
    data[:6].to_parquet(tmp_path / "a.parquet")
    data[6:].assign(t=instants.dt.tz_convert("Asia/Tokyo")).to_parquet(tmp_path / "b.parquet")
    assert_allclose(lf.lm("y ~ x + factor(t)", tmp_path).coef, BY_FIRM.coef)
    assert_allclose(lf.lm("y ~ x | t", tmp_path).coef, BY_FIRM.coef["x"])
    for formula in "y ~ factor(t)", "y ~ t", "y ~ as.numeric(t)":
        with pytest.raises(lf.DataError, match="time zone"):
            lf.lm(formula, data).predict(data.assign(t=data.t.dt.tz_localize(None)))


def test_instants_a_microsecond_apart_are_levels():
    data = D.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(D.firm, "us"))
    assert_allclose(lf.lm("y ~ x + factor(t)", data).coef, BY_FIRM.coef)


def test_a_stored_index_is_no_predictor(tmp_path):
    data = D.loc[[0, 1, 3, 4, 7, 8, 11], ["y", "x"]]
    for frame in data, data.rename_axis("row"):
        frame.to_parquet(path := tmp_path / "d.parquet")
        for source in path, pa.table(frame), ds.dataset(path):
            assert lf.lm("y ~ .", source).terms == ["x"]


KEYS = {
    "padded": D.firm.map("{:02}".format),
    "numerals": D.firm.astype(str),
    "fraction": D.firm / 2,
    "long": D.firm + 10**12,
    "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(D.firm, "D"),
    "categorical": D.firm.astype("category"),
    "logical": D.firm > 2,
    "text": D.firm.map({1: "a b", 2: "c/d", 3: "e=f", 4: "é"}),
}


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("partitioned", [False, True])
def test_parquet_gives_the_model_of_the_frame_that_wrote_it(key, partitioned, tmp_path):
    data = D.assign(key=KEYS[key])
    data.to_parquet(tmp_path / "d", partition_cols=["key"] if partitioned else None)
    ours, theirs = lf.lm("y ~ x + key", tmp_path / "d"), lf.lm("y ~ x + key", data)
    assert ours.coef.index.tolist() == theirs.coef.index.tolist()
    assert_allclose(ours.coef, theirs.coef, rtol=1e-9)


def test_an_ordered_integer_categorical_stays_ordered(tmp_path):
    data = D.assign(key=pd.Categorical(D.firm, ordered=True))
    data.to_parquet(tmp_path / "d.parquet")
    for source in tmp_path, ds.dataset(tmp_path), pa.table(data):
        assert_same_fit(lf.lm("y ~ key", source), lf.lm("y ~ key", data))


@pytest.mark.parametrize("kind", [pl.Enum(["q", "z", "p"]), pl.Categorical])
def test_polars_factors_survive_parquet(kind, tmp_path):
    data = pl.from_pandas(D[::-1]).with_columns(pl.col("k").cast(kind))
    data.write_parquet(tmp_path / "d.parquet")
    for source in tmp_path, ds.dataset(tmp_path), data.to_arrow():
        assert_same_fit(lf.lm("y ~ k", source), lf.lm("y ~ k", data))


@pytest.mark.parametrize(
    ("texts", "width"), [(["01", "02", "03", "04"], 4), (["1", "2", "3", "4"], 2), (["0.5", "1.0", "1.5", "2.0"], 2)]
)
def test_without_metadata_a_key_is_a_number_only_if_it_is_written_as_one(texts, width, tmp_path):
    for text, (_, part) in zip(texts, D.groupby("firm"), strict=True):
        (tmp_path / f"key={text}").mkdir()
        pq.write_table(pa.table({"y": part.y.to_numpy()}), tmp_path / f"key={text}" / "data_0.parquet")
    (tmp_path / "README").write_text("About these files")
    assert lf.lm("y ~ key", tmp_path).rank == lf.lm("y ~ key", f"{tmp_path}/*/*.parquet").rank == width


def test_a_files_own_column_comes_before_its_folders(tmp_path):
    (tmp_path / "x=9").mkdir()
    D.to_parquet(tmp_path / "x=9" / "d.parquet")
    for source in tmp_path, tmp_path / "x=9" / "d.parquet", [tmp_path / "x=9"]:
        assert_same_fit(lf.lm("y ~ x", source), lf.lm("y ~ x", D))


def test_a_folder_that_polars_partitioned(tmp_path):
    pl.from_pandas(D).write_parquet(tmp_path, partition_by=["firm", "g"])
    assert_same_fit(lf.lm("y ~ firm + g", tmp_path), lf.lm("y ~ firm + g", D))


@pytest.mark.parametrize("marker", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_format_is_refused(marker, tmp_path):
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).write_text("{}")
    D.to_parquet(tmp_path / "d.parquet")
    with pytest.raises(lf.DataError, match="Dataset"):
        lf.lm("y ~ x", tmp_path)


def test_other_sources(tmp_path):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table(D).__arrow_c_stream__(requested_schema)

    paths = [tmp_path / "b.parquet", tmp_path / "a.parquet"]
    D[:5].to_parquet(paths[0]), D[5:].to_parquet(paths[1])
    for source in Stream(), paths:
        assert_allclose(lf.lm("y ~ x + factor(firm)", source).residuals, BY_FIRM.residuals)
    with pytest.raises(lf.DataError, match="read_csv"):
        lf.lm("y ~ x", "docs/data/twelve_rows.csv")


@pytest.mark.parametrize("rows", [12, 60_000])
@pytest.mark.parametrize("change", ["one", "swap", "sign"])
@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, lambda columns: pd.DataFrame(columns, copy=False)])
def test_a_buffer_that_changes_after_the_fit_is_noticed(make, change, rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    fit = lf.lm("y ~ x", make({"x": x, "y": y}))
    before = fit.residuals
    y[:] = {"one": y + (np.arange(rows) == 3), "swap": y[[1, 0, *range(2, rows)]], "sign": -y}[change]
    for later in lambda: fit.residuals, lambda: fit.update(". ~ .").residuals:
        try:
            found = later()
        except lf.DataError as error:
            assert "the data has changed" in str(error)
        else:  # The frame had a copy of its own.
            assert found.equals(before)


def test_a_lazy_frame_keeps_the_fits_rows(tmp_path):
    pl.from_pandas(D).write_parquet(path := tmp_path / "d.parquet")
    fit = lf.lm("y ~ x", pl.scan_parquet(path))
    assert_same_fit(fit.update(". ~ . + g"), lf.lm("y ~ x + g", D))
    pl.from_pandas(D[::-1]).write_parquet(path)
    assert_allclose(fit.update(". ~ . + g").residuals, lf.lm("y ~ x + g", D).residuals)
    with pytest.raises(lf.DataError, match="the data has changed"):
        fit.update(". ~ . + h")


def test_each_result_stays_on_its_row_though_dask_reorders_them():
    rng = np.random.default_rng(0)

    def shuffled(part):
        return part.sample(frac=1, random_state=rng.integers(1 << 30))

    data = D[["y", "x", "firm"]].assign(y=D.y.mask(D.index == 4))
    fit, plain = lf.lm("y ~ x", dd.from_pandas(data, 2).map_partitions(shuffled)), lf.lm("y ~ x", data)
    for result in (
        lambda fit: fit.residuals,
        lambda fit: fit.augment(),
        lambda fit: fit.influence_measures(),
        lambda fit: fit.hatvalues(),
        lambda fit: fit.projections(),
        lambda fit: fit.predict(interval="prediction", weights="firm"),
    ):
        assert_allclose(result(fit).sort_index().astype(float), result(plain).astype(float))


@pytest.mark.parametrize("values", [list(map(Decimal, D.firm / 2)), [datetime.date(2024, 1, day) for day in D.firm]])
def test_dasks_text_for_objects_is_no_factor(values):
    with pytest.raises(lf.DataError, match="Dask may have made"):
        lf.lm("y ~ v", dd.from_pandas(D.assign(v=values), 2))


def test_clusters_for_the_used_rows_do_not_reach_rows_that_come_back():
    fit = lf.lm("y ~ x + z", D.assign(z=D.b.mask(D.index == 3))).robust(cluster=D.firm.drop(3).to_numpy())
    with pytest.raises(lf.DataError, match="cluster is missing in row 3"):
        fit.update(". ~ . - z")


def test_a_prediction_does_not_change_the_fit():
    fit = lf.lm("y ~ as.numeric(x)", D)
    assert_allclose(fit.predict(D.astype({"x": "category"})), fit.fitted)
    assert_allclose(fit.predict(D), fit.fitted)


def test_clusters_are_read_without_evaluating_the_formula_again():
    calls = []
    fit = lf.lm("y ~ f(x)", D, env={"f": lambda v: calls.append(1) or v})
    calls.clear()
    assert fit.robust(cluster="firm").se.notna().all() and not calls


@pytest.mark.parametrize(
    ("make", "twin"),
    [
        (lambda: pa.array(D.k.tolist(), pa.string_view()), D.k),
        (
            lambda: pa.DictionaryArray.from_arrays((D.firm - 1).tolist(), ["a", None, "c", "a"]),
            D.firm.map({1: "a", 3: "c", 4: "a"}),
        ),
        (lambda: pa.array([datetime.date(9999, 12, 31) - datetime.timedelta(x) for x in D.x.tolist()]), -D.x),
    ],
)
def test_unusual_arrow_types(make, twin):
    table = pa.table({"y": D.y, "v": make()})
    for data in table, table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_allclose(lf.lm("y ~ v", data).fitted, lf.lm("y ~ v", D.assign(v=twin)).fitted)


def test_the_last_date_and_big_endian_numbers():
    days = [datetime.date(9999, 12, 31) - datetime.timedelta(firm) for firm in D.firm.tolist()]
    data = pd.DataFrame({"y": D.y.to_numpy(">f8"), "x": D.x.to_numpy(">i4"), "day": days})
    assert_allclose(lf.lm("y ~ x + factor(day)", data).fitted, BY_FIRM.fitted)
    assert lf.lm("y ~ factor(x)", data).rank == 6


SECRET = D.assign(email=[f"someone{i}@example.org" for i in range(12)])


@pytest.mark.parametrize(
    "make",
    [
        lambda d: d,
        pa.table,
        pl.from_pandas,
        lambda d: pl.from_pandas(d).lazy(),
        lambda d: ds.dataset(pa.table(d)),
        lambda d: dd.from_pandas(d, 2),
    ],
)
def test_a_pickle_has_only_the_columns_that_the_fit_uses(make):
    fit = lf.lm("y ~ x + g", make(SECRET), env={"unused": lambda v: v}).robust(cluster="firm")
    pickled = pickle.dumps(fit)
    assert b"someone" not in pickled
    twin = pickle.loads(pickled)
    assert_allclose(twin.update(". ~ x").se, fit.update(". ~ x").se)
    assert_allclose(twin.residuals, fit.residuals)
    with pytest.raises(lf.LinfitError, match=r"update\(data=\)"):
        twin.update(". ~ . + h")
    assert_allclose(twin.update(". ~ . + h", data=SECRET).se, copy.deepcopy(fit).update(". ~ . + h").se)
