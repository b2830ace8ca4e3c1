"""Text stays text when a keyword hands a table to pandas's own writer."""

import re

import pytest

import linfit as lf

LEVELS = ["007", "a|b", "<i>*c*_50%\nd"]
FIT = lf.lm("y ~ g * h", {"g": LEVELS * 4, "h": list("uv") * 6, "y": [1, 5, 2, 7, 3, 9, 4, 4, 6, 1, 8, 3]})


@pytest.mark.parametrize("options", [{"floatfmt": ".2f"}, {"tablefmt": "github"}])
@pytest.mark.parametrize(
    "table", [FIT.emmeans("g"), FIT.emmeans("g", by="h"), FIT.emmeans("g").cld(), lf.side_by_side(FIT, names=["x|y"])]
)
def test_markdown_keeps_its_cells(table, options):
    text = table.to_markdown(**options)
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in text.split("\n")} == {table.shape[1] + 2}
    assert r"a\|b" in text and r"&lt;i>\*c\*\_50%" in text and len(text.split("\n")) == len(table) + 2


def test_a_level_that_looks_like_a_number_is_not_formatted():
    means = lf.lm("y ~ factor(g)", {"g": [0.125, 7] * 2, "y": [1, 2, 3, 5]}).emmeans("g")
    assert re.search(r"\| 0\\?\.125 +\| +2\.0 \|", means.to_markdown(floatfmt=".1f"))


@pytest.mark.parametrize("options", [{}, {"longtable": True}, {"bold_rows": True}])
@pytest.mark.parametrize(
    ("caption", "written"),
    [
        ("95% & up", r"{95\% \& up}"),
        (r"95% of $\beta$, 5\%", r"{95\% of $\beta$, 5\%}"),
        (("a_b", "5%"), r"[{5\%}]{a\_b}"),
    ],
)
def test_latex_captions_and_cells_are_escaped(options, caption, written):
    text = FIT.emmeans("g").to_latex(caption=caption, float_format="{:.1%}", **options)
    assert rf"\caption{written}" in text and not re.search(r"(?<!\\)%", text)


def test_an_html_id_is_escaped():
    assert 'id="a&quot;b"' in FIT.confint().to_html(label='a"b', justify="left")
