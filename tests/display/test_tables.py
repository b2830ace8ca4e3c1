"""Tables as DataFrames and as documents."""

import html
import io
import re

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._display import numbers
from tests.support import example

D = example("ten_rows")
HOSTILE = "<b>a|b</b> & $x_1$ *y* [z](u) \\ 100% #{}~^"
DATA = D.assign(g=D.g.replace("b", "b" + HOSTILE), twice=2 * (D.g == "b")).rename(columns={"y": "y<i>"})
FIT = lf.lm("`y<i>` ~ g + twice", DATA)
RESULTS = [FIT.summary(), FIT.confint(), FIT.emmeans("g"), FIT.alias(), FIT.solution(), lf.side_by_side(FIT, FIT)]


@pytest.mark.parametrize("result", RESULTS)
def test_text_stays_text_in_html(result):
    for page in result.to_html(), result._repr_html_():
        assert set(re.findall(r"</?(\w+)", page)) <= {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td"}
        assert HOSTILE in html.unescape(page)


@pytest.mark.parametrize("result", RESULTS)
def test_text_stays_text_in_markdown(result):
    text = result.to_markdown()
    bare = re.sub(r"\\.", "", text)
    assert not set(bare) & set("<*_[`$~")
    assert len({line.count("|") for line in bare.split("\nCoefficients")[-1].splitlines() if line.startswith("|")}) == 1
    assert HOSTILE in html.unescape(re.sub(r"\\(.)", r"\1", text))


@pytest.mark.parametrize("result", RESULTS)
def test_text_stays_text_in_latex(result):
    assert r"\textless{}b\textgreater{}a\textbar{}b" in result.to_latex()
    assert r"\& \$x\_1\$ {*}y{*} {[}z{]}(u) \textbackslash{} 100\% \#\{\}\textasciitilde{}" in result.to_latex()


def test_a_table_is_a_dataframe_whose_derivatives_are_plain():
    table = lf.lm("y ~ x + g", D).anova()
    assert isinstance(table, pd.DataFrame)
    assert {type(derived) for derived in (table.round(2), table[["Df"]], table.T, table.copy())} == {pd.DataFrame}
    table["note"] = ["a", "b", "c"]
    assert "note" in repr(table)


def test_tables_write_to_files(tmp_path):
    table, buffer = lf.lm("y ~ x", D).anova(), io.StringIO()
    assert table.to_latex(tmp_path / "t.tex") + "\n" == (tmp_path / "t.tex").read_text()
    assert table.to_markdown(buffer) + "\n" == buffer.getvalue()


def test_a_long_table_by_row_prints_its_ends():
    table = lf.lm("y ~ x", D).predict({"x": np.arange(1000)}, interval="confidence")
    assert len(repr(table).splitlines()) == 13
    assert len(table.to_markdown().splitlines()) == 1002


def test_printed_text_is_ascii_and_many_aliases_are_brief():
    text = repr(lf.lm("y ~ g/factor(u)", D).summary())
    assert text.isascii()
    assert "gb:factor(u)2: empty cell (g = b, factor(u) = 2)" in text
    assert "and 7 more: see alias()" in text


@pytest.mark.parametrize(
    ("values", "digits", "expected"),
    [
        ([1, 10.5, -0.25], 7, ["1.00", "10.50", "-0.25"]),
        ([1e5], 7, ["1e+05"]),
        ([123456.789], 4, ["123457"]),
        ([1e-5, 1], 4, ["1e-05", "1e+00"]),
        ([0.0001234, np.nan, np.inf], 3, ["0.000123", "NaN", "Inf"]),
    ],
)
def test_common_format_is_rs(values, digits, expected):
    assert numbers.common(values, digits) == expected


def test_a_fit_shows_in_a_notebook_with_a_row_for_each_coefficient():
    page = FIT._repr_html_()
    assert page.count("<tr>") == 1 + len(FIT.coef)
    assert "<b>" not in page
