"""A pytest plugin that gives the examples in docstrings their names."""

import matplotlib
import matplotlib.pyplot as plt
import pytest

import linfit
from tests.support import example

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(lf=linfit, df=example("ten_rows"))
    yield
    plt.close("all")
