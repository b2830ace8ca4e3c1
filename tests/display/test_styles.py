"""The text that each kind of table gives its numbers and labels."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._display import numbers
from linfit._display.styles import Style
from tests.support import example

D = example("ten_rows")


def cells(table):
    return [line.split() for line in repr(table).splitlines()]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([8.869, 8.869], ["8.87", "8.87"]),  # The first two are what emmeans prints for the oats split plot.
        ([30.23, 45.0], ["30.2", "45.0"]),
        ([50.0, 44.99999999999], ["50", "45"]),
        ([100000.0, np.inf], ["100000", "Inf"]),
    ],
)
def test_degrees_of_freedom(values, expected):
    assert numbers.degrees(values) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.86123456, 0.4123456], ["0.8612", "0.4123"]),
        ([12.3456, 0.12345], ["12.346", "0.123"]),
        ([1.0, -0.5, 0.0], ["1.0", "-0.5", "0.0"]),
        ([1234567.891, 1.23456e-7], ["1234568", "1.23e-07"]),
        ([1.23456e-9, np.nan], ["1.235e-09", "NaN"]),
    ],
)
def test_plain_numbers_have_few_digits_and_none_is_rounded_away(values, expected):
    assert numbers.readable(values) == expected


def test_means_with_ratios_letters_and_levels_that_are_numbers():
    columns = {
        "ratio": [1.3312, np.nan],
        "SE": [0.1734, np.nan],
        "df": [8.869, np.nan],
        "upper.CL": [np.inf, np.nan],
        "null": [1.0, 1.0],
        "t.ratio": [2.2051, np.nan],
        "group": ["ab", ""],
    }
    index = pd.MultiIndex.from_arrays([[4.0, 1 / 3], [2.0, 2.0]], names=["cyl", "dose"])
    assert cells(lf.Table.of(columns, index, Style("means", by=1))) == [
        ["dose", "=", "2:"],
        ["cyl", *columns],
        ["4", "1.331", "0.173", "8.87", "Inf", "1", "2.205", "ab"],
        ["0.3333333", "nonEst", "NA", "NA", "NA", "1", "NA"],
    ]


def test_levels_that_differ_late_keep_their_digits():
    table = lf.Table.of({"emmean": [1.0, 2.0]}, pd.Index([1.00000001, 1.00000002]), Style("means"))
    assert [row[0] for row in cells(table)[1:]] == ["1.00000001", "1.00000002"]


def test_coefficients_with_their_own_degrees_of_freedom():
    table = lf.Table.of({"Estimate": [1.0, 2.0], "df": [2.91904, 3.00052]}, ["a", "b"], Style("coefficients"))
    assert [row[-1] for row in cells(table)] == ["df", "2.92", "3.00"]


@pytest.mark.parametrize(
    ("values", "dtype", "first"),
    [
        ([10**17 + 1, None], "Int64", "100000000000000001"),
        ([3, None], "UInt8", "3"),
        ([0.5, None], "Float64", "0.5"),
        ([0.5, None], "double[pyarrow]", "0.5"),
        ([7, None], "int64[pyarrow]", "7"),
        ([True, None], "boolean", "True"),
        (["a", None], "string", "a"),
        (["a", None], "category", "a"),
        ([[1], None], object, "[1]"),
    ],
)
@pytest.mark.parametrize("make", [lambda fit: fit.anova(), lambda fit: fit.confint(), lambda fit: fit.emmeans("h")])
def test_a_table_with_an_added_nullable_column_prints(make, values, dtype, first):
    table = make(lf.lm("y ~ h", D))
    table["added"] = pd.Series(values, table.index, dtype)
    for text in repr(table), table.to_html(), table.to_latex():
        assert first in text.replace("{", "").replace("}", "")
        assert "<NA>" not in text and "None" not in text
