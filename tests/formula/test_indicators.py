"""i() codes the model that factor() does."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.support import digits, example, messy

STORES = example("stores")


def test_the_first_level_is_not_forced_to_zero():
    assert lf.lm("sales ~ 0 + i(quarter)", STORES).rss == digits("17075.851")
    fit = lf.lm("sales ~ i(treated):price", STORES)
    assert fit.rss == digits("14607.741")
    assert fit.coef.index.tolist() == ["(Intercept)", "treated::0:price", "treated::1:price"]


@pytest.mark.parametrize(
    "terms",
    ["F", "0 + F", "0 + h + F", "0 + F + h", "F:x", "F + F:x", "F * x", "F:h", "h + F:h", "F / h", "F:x | id", "F | h"],
)
@pytest.mark.parametrize("subset", [None, "g != 'a'"])
def test_each_term_has_the_columns_of_a_factor(terms, subset):
    ours, theirs = (lf.lm(f"y ~ {terms.replace('F', f)}", messy(), subset=subset) for f in ("i(g)", "factor(g)"))
    assert ours.coef.index.tolist() == [name.replace("factor(g)", "g::") for name in theirs.coef.index]
    assert_allclose(ours.coef, theirs.coef)


def test_contrasts_and_order_do_not_change_the_indicators():
    fit = lf.lm("sales ~ i(ordered(quarter))", STORES, contrasts="sum")
    assert_allclose(fit.coef, lf.lm("sales ~ factor(quarter)", STORES).coef)


@pytest.mark.parametrize("term", ["i(quarter, price)", "i(quarter, price, ref=4)", "i(quarter, ref=TRUE)"])
@pytest.mark.parametrize("pieces", [False, True])
def test_a_level_that_only_rows_left_out_have_gets_no_column(term, pieces):
    frame = STORES.assign(sales=STORES.sales.mask(STORES.quarter == 8))
    fit = lf.lm(f"sales ~ {term}", dd.from_pandas(frame, 3) if pieces else frame, subset="quarter > 1")
    alone = lf.lm(f"sales ~ {term}", STORES.query("1 < quarter < 8"))
    assert fit.coef.index.equals(alone.coef.index) and fit.summary().missing == 48
    assert_allclose(fit.coef, alone.coef)
    assert_allclose(fit.residuals, alone.residuals, atol=1e-9)
    with pytest.raises(lf.DataError, match="never saw"):
        fit.predict({"quarter": 1, "price": 9})
    assert np.isnan(fit.predict({"quarter": 8, "price": 9}, unseen="nan")).all()
    assert len(fit.update(subset=None).coef) == len(fit.coef) + 1


def test_false_can_be_the_reference():
    assert lf.lm("sales ~ i(treated > 0, price, ref=FALSE)", STORES).coef.index[1:].tolist() == [
        "treated > 0::TRUE:price"
    ]


def test_contrasts_for_an_indicator_are_refused():
    with pytest.raises(lf.LinfitError, match="not a factor in the formula"):
        lf.lm("sales ~ i(quarter)", STORES, contrasts={"quarter": "sum"})
