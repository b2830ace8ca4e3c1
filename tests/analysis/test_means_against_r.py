"""Means, trends, comparisons and simple effects against R's emmeans, on its datasets and on random designs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.oracle.exchange import recorded
from tests.oracle.means import cases

RECORD = recorded("means")
CASES = cases(RECORD["frames"])


def tolerances(question):
    if question.startswith("mvt"):  # R integrates by Monte Carlo, to 0.001 in a probability.
        return {"p.value": 1e-3, "lower.CL": 1e-2, "upper.CL": 1e-2}, 1e-8
    if question == "tukey":  # R's qtukey is good to four decimals, and its ptukey to about eight.
        return {"p.value": 1e-7, "lower.CL": 1e-4, "upper.CL": 1e-4}, 1e-8
    return {}, 1e-6 if question.startswith("trends") else 1e-8  # R's trends are finite differences.


def with_declared_order(data):
    """R takes trends over sorted text. Here that needs a Categorical."""
    return data.astype({name: "category" for name in data if pd.api.types.infer_dtype(data[name]) == "string"})


@pytest.mark.parametrize("name", CASES)
def test_every_table_is_emmeans(name):
    case = CASES[name]
    fit = lf.lm(case.formula, with_declared_order(case.data), weights=case.weights)
    assert RECORD["answers"][name].keys() == case.questions.keys()
    for question, (call, _) in case.questions.items():
        ours, theirs = call(fit), np.array(RECORD["answers"][name][question])
        assert ours.shape == theirs.shape, question
        looser, usual = tolerances(question)
        columns = dict(zip(ours.columns, ours.to_numpy(float).T, strict=True))
        for (column, found), expected in zip(columns.items(), theirs.T, strict=True):
            # A limit's error is in proportion to the standard error.
            unit = np.nanmax(columns["SE"], initial=0) if column.endswith(".CL") else 1
            slack = looser.get(column, usual) * unit
            assert_allclose(found, expected, rtol=usual, atol=slack, err_msg=f"{question}: {column}")
