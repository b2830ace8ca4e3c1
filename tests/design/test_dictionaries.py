"""An Arrow dictionary has a declared order only if it says so, or pandas does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import linfit as lf

TEXT = ["mid", "low", "high"] * 4
FRAME = pd.DataFrame({"y": np.random.default_rng(0).normal(size=12), "g": pd.Categorical(TEXT, ["low", "mid", "high"])})
ENCODED = pa.table({"y": FRAME.y, "g": pa.array(TEXT).dictionary_encode()})


def trend(data, term="g"):
    return lf.lm(f"y ~ {term}", data).emmeans("g").contrast("poly")["estimate"]


@pytest.mark.parametrize("term", ["g", "factor(g)"])
def test_the_order_of_appearance_gives_a_baseline_but_no_trend(term, tmp_path):
    pq.write_table(ENCODED, tmp_path / "d.parquet")
    for source in ENCODED, tmp_path, ENCODED.to_pandas(types_mapper=pd.ArrowDtype):
        assert lf.lm(f"y ~ {term}", source).coef.index.tolist()[1:] == [f"{term}low", f"{term}high"]
        with pytest.raises(lf.LinfitError, match="in their own order"):
            trend(source, term)


@pytest.mark.parametrize("term", ["i(g, ref='low')", "i(factor(g), ref='low')"])
def test_inside_i_too_only_a_declared_order_gives_a_trend(term, tmp_path):
    alphabetical = FRAME.assign(g=FRAME.g.cat.reorder_categories(["high", "low", "mid"]))
    lf.lm(f"y ~ {term}", alphabetical).save(tmp_path / "declared")
    assert_allclose(lf.load(tmp_path / "declared").emmeans("g").contrast("poly")["estimate"], trend(alphabetical))
    (fit := lf.lm(f"y ~ {term}", ENCODED)).save(tmp_path / "met")
    for own in fit, lf.load(tmp_path / "met"):
        with pytest.raises(lf.LinfitError, match="in their own order"):
            own.emmeans("g").contrast("poly")


def test_a_declared_order_gives_a_trend(tmp_path):
    FRAME.to_parquet(tmp_path / "d.parquet")
    ordered = pa.table({"y": FRAME.y, "g": pa.array(FRAME.g.cat.as_ordered())})
    for source in pa.table(FRAME), tmp_path, ordered:
        assert_allclose(trend(source), trend(FRAME))
    assert_allclose(trend(ENCODED, "factor(g, c('low', 'mid', 'high'))"), trend(FRAME))
