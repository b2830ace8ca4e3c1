"""A pytest plugin that gives the examples in docstrings their names."""

from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

import linfit

matplotlib.use("Agg")
_PLANTS = pd.read_csv(Path(__file__).parent / "data" / "ten_rows.csv")


@pytest.fixture(autouse=True)
def _examples(doctest_namespace):
    doctest_namespace.update(lf=linfit, plants=_PLANTS.copy())
    yield
    plt.close("all")
