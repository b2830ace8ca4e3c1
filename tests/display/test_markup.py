"""Text in LaTeX and Markdown, and pandas's keywords. The expected forms were checked with pdflatex and pandoc."""

import pytest

import linfit as lf
from linfit._display.latex_text import in_latex
from linfit._display.markup import as_markdown
from tests.support import example

D = example("ten_rows")
TABLE = lf.lm("y ~ x + g", D).anova()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("≥65", r"\ensuremath{\geq}65"),
        ("β", r"\ensuremath{\beta}"),
        ("µg/m³", r"\ensuremath{\mu}g/m\textsuperscript{3}"),
        ("Zu\u0308rich", r"Z\"{u}rich"),
        ("ą", r"{\fontencoding{T1}\selectfont\k{a}}"),
        ("東", r"\ifdefined\Umathcode 東\else{[}U+6771{]}\fi{}"),
        ("a---b", "a-{}-{}-b"),
    ],
)
def test_latex_of_text(text, expected):
    assert in_latex(text) == expected


def test_pdflatex_is_never_handed_a_character_outside_ascii():
    for character in map(chr, range(0xA0, 0x3100)):
        assert all(part.split(r"\else")[-1].isascii() for part in in_latex(character).split(r"\fi{}")), character


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(x^2) + I(x^3)", r"I(x\^2) + I(x\^3)"),
        ("a:b:c", r"a\:b:c"),
        ("@home 'a'--b...", r"\@home \'a\'-\-b.\.\."),
        ("A) first", r"A\) first"),
        ("(1) first", r"(1\) first"),
        ("Table: x", r"Table\: x"),
        ("(1): note", "(1): note"),
    ],
)
def test_markdown_of_text(text, expected):
    assert as_markdown([text]) == expected


def test_powers_stay_text_in_a_summary():
    assert r"I(x\^2) + I(x\^3)" in lf.lm("y ~ I(x^2) + I(x^3)", D).summary().to_markdown()


@pytest.mark.parametrize("method", ["to_html", "to_latex", "to_markdown"])
@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"caption": "Main effects", "label": "tab:main"}, ["Main effects", "tab:main", "Residuals"], []),
        ({"index": False}, ["Sum Sq"], ["Residuals"]),
        ({"header": False}, ["Residuals"], ["Sum Sq"]),
        ({"columns": ["Pr(>F)", "Df"], "header": ["Chance", "Freedom"]}, ["Chance", "Freedom"], ["Sum Sq", "Df"]),
        ({"float_format": "%.1f", "na_rep": "none"}, ["184.9", "none"], ["184.87"]),
        ({"float_format": "{:.1f}".format}, ["184.9"], ["184.87"]),
    ],
)
def test_pandas_keywords(method, options, present, absent):
    text = getattr(TABLE, method)(**options)
    assert [part for part in present + absent if part in text] == present


def test_a_latex_float():
    text = TABLE.to_latex(caption=("Effect on $R^2$", "50%"), label="tab:a_b", position="htbp", column_format="lrrrrrl")
    assert text.startswith("\\begin{table}[htbp]\n\\centering\n\\caption[{50\\%}]{Effect on $R^2$}\n\\label{tab:a_b}\n")
    assert r"\begin{tabular}{lrrrrrl}" in text and text.endswith(r"\end{table}")
    assert r"$\beta$" in lf.side_by_side(lf.lm("y ~ x", D), labels={"x": r"$\beta$"}).to_latex(escape=False)


def test_html_attributes_and_captions_are_escaped():
    text = TABLE.to_html(caption="<i>", table_id='a"', classes=["b", "c"], border=1)
    assert '<table id="a&quot;" class="b c" border="1">\n<caption>&lt;i&gt;</caption>' in text


def test_other_keywords_go_to_pandas():
    assert "<caption>A</caption>" in TABLE.to_html(caption="A", justify="left")
    assert "+===" in TABLE.to_markdown(tablefmt="grid", floatfmt=".2f")
    pytest.importorskip("jinja2")
    text = TABLE.to_latex(longtable=True, caption="A")
    assert r"\begin{longtable}" in text and r"Pr(\textgreater{}F)" in text


def test_means_keep_their_parts_without_the_index():
    assert "h = v:" in lf.lm("y ~ g + h", D).emmeans("g", by="h").to_markdown(index=False)


@pytest.mark.parametrize("options", [{"columns": ["df"]}, {"header": ["a"]}, {"float_format": ".2f"}, {"caption": 3}])
def test_bad_keywords_are_named(options):
    with pytest.raises(lf.LinfitError, match=r"column 'df'|header must|float_format must|caption must"):
        TABLE.to_latex(**options)
