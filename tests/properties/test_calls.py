"""The comparison that the properties rest on sees every kind of difference, and no other."""

import numpy as np
import pandas as pd
import pytest

from tests.properties.calls import differences

TABLE = pd.DataFrame({"name": ["a", None], "value": [1.0, np.nan], "kept": [True, False]}, ["p", "q"])
CHANGES = {
    "a number": lambda table: table.assign(value=table.value + 2e-7),
    "a missing number": lambda table: table.fillna({"value": 0.0}),
    "an infinite number": lambda table: table.assign(value=[np.inf, np.nan]),
    "a truth value": lambda table: table.assign(kept=True),
    "a row's label": lambda table: table.rename({"q": "r"}),
    "a column's label": lambda table: table.rename(columns={"kept": "other"}),
}


@pytest.mark.parametrize("within", [False, True])
@pytest.mark.parametrize("table", [TABLE, TABLE.drop(columns="name")], ids=["with text", "numbers"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(change, table, within):
    assert not list(differences(table, table.assign(value=table.value + 5e-8), within=within))
    assert list(differences(table, CHANGES[change](table), within=within))


@pytest.mark.parametrize("names", [["b", None], ["a", "b"]])
def test_other_text_is_seen(names):
    assert list(differences(TABLE, TABLE.assign(name=names)))


def test_further_labels_pass_only_within():
    assert list(differences(TABLE.iloc[:1, :2], TABLE))
    assert not list(differences(TABLE.iloc[:1, :2], TABLE, within=True))
