"""Several fits in one table for a paper."""

import numpy as np
import pytest

import linfit as lf
from tests.support import example, messy, messy_fit

D = example("ten_rows")
SMALL, BIG = lf.lm("y ~ x", D), lf.lm("y ~ x * g + z", D)
MEASURES = ["Response", "Standard errors", "Observations", "R-squared", "Adj. R-squared", "Residual SE", "AIC"]


def coefficients(*fits, **options):
    return [name for name in lf.side_by_side(*fits, **options).index if name not in MEASURES]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": ["z", "g"]}, ["z", "gb", "gc"]),
        ({"keep": "gc"}, ["gc"]),
        ({"keep": "g : x"}, ["x:gb", "x:gc"]),
        ({"keep": ["g", "x"], "drop": "gb"}, ["gc", "x"]),
        ({"drop": ["(Intercept)", "x:g", "g"]}, ["x", "z"]),
        ({"keep": []}, []),
        ({"keep": ["x", "x:gb"], "labels": {"x": "Dose", "g": "Site"}}, ["Dose", "Dose × Site b"]),
        ({"keep": ["g", "x:gb"], "labels": {"gb": "North"}}, ["North", "gc", "x × North"]),
        ({"keep": "x:g", "labels": {"x:g": "Slope", "x:gc": "South"}}, ["Slope b", "South"]),
        ({"keep": "(Intercept)", "labels": {"(Intercept)": "Constant", "AIC": "Akaike"}}, ["Constant", "Akaike"]),
    ],
)
def test_rows_are_kept_dropped_and_relabelled(options, expected):
    assert coefficients(SMALL, BIG, **options) == expected


def test_spellings_of_one_coefficient_share_a_row():
    table = lf.side_by_side(lf.lm("y ~ I(x^2) * h", D), lf.lm("y ~ h * I(x ** 2)", D), drop=MEASURES)
    assert table.index.tolist() == ["(Intercept)", "I(x^2)", "hv", "I(x^2):hv"]
    assert table["(1)"].tolist() == table["(2)"].tolist()
    assert coefficients(lf.lm("y ~ I(x^2)", D), keep="I(x**2)", labels={"I(x ** 2)": "Square"}) == ["Square"]


def test_a_column_named_like_a_level_keeps_its_own_row():
    assert coefficients(lf.lm("y ~ h + hv", D.assign(hv=D.z))) == ["(Intercept)", "hv", "hv"]


def test_errors_below_with_fixed_decimals_on_a_messy_robust_fit():
    fit = messy_fit(messy()).robust("HC1")
    table = lf.side_by_side(fit, keep=["z", "x2"], se="below", decimals=3, stars=False)
    assert table.iloc[:4, 0].tolist() == [f"{fit.coef['z']:.3f}", f"({fit.se['z']:.3f})", "NA", ""]
    assert table.loc["Standard errors"].tolist() == ["HC1"]
    assert "p <" not in repr(table)


@pytest.mark.parametrize(
    ("stars", "mark", "legend"),
    [
        (True, "***", "*** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1."),
        ([1e-6, 0.1, 0.05], "**", "*** p < 1e-06, ** p < 0.05, * p < 0.1."),
        ({"+": 0.1, "!": 0.01}, "!", "! p < 0.01, + p < 0.1."),
    ],
)
def test_stars_can_be_chosen(stars, mark, legend):
    table = lf.side_by_side(SMALL, stars=stars, se=None, decimals=1)
    assert table.loc["x", "(1)"] == "1.5" + mark
    assert repr(table).endswith(legend)


def test_coefficients_that_are_not_estimable_on_their_own_are_marked():
    fit = lf.lm("y ~ x + size + g", D.assign(size=D.g.map({"a": 1.0, "b": 2.0, "c": 5.0})))
    table = lf.side_by_side(fit)
    assert [name for name, cell in table["(1)"].items() if cell.endswith("†")] == ["(Intercept)", "size", "gb"]
    assert "† Not estimable on its own" in repr(table)
    assert "†" not in repr(lf.side_by_side(fit, keep="x"))
    ticks = [tick.get_text() for tick in fit.plot_coef().axes[0].get_yticklabels()]
    assert ticks == ["x", "size †", "gb †", "gc (aliased)"]


BINARY = D.assign(y=np.arange(10) % 2, early=np.arange(10) < 8, late=np.arange(10) >= 2)
GAPS = D.assign(x=D.x.mask(D.index == 0), z=D.z.mask(D.index == 1))


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        (lf.lm("y ~ x", GAPS), lf.lm("y ~ z", GAPS), False),
        (lf.lm("y ~ x", D[:8]), lf.lm("y ~ x", D[2:]), False),
        (SMALL, lf.lm("y ~ x", D.assign(y=2 * D.y)), False),
        (SMALL, lf.lm("log(y) ~ x", D), False),
        (lf.lm("y ~ x", BINARY, subset="early"), lf.lm("y ~ x", BINARY, subset="late"), False),
        (lf.lm("y ~ x", BINARY, weights="1 * early"), lf.lm("y ~ x", BINARY, weights="1 * late"), False),
        (SMALL, BIG.robust(), True),
        (SMALL, lf.lm("y ~ z", D[::-1]), True),
        (SMALL, lf.lm("y ~ z", D[::-1], weights="x"), False),
        (lf.lm("y ~ x", GAPS), lf.lm("I(y) ~ g", D[1:].reset_index()), True),
    ],
)
def test_aic_is_shown_only_for_the_same_responses(first, second, shown):
    assert ("AIC" in lf.side_by_side(first, second).index) == shown


def test_aic_of_fits_to_files(tmp_path):
    GAPS.to_parquet(path := tmp_path / "gaps.parquet")
    assert "AIC" in lf.side_by_side(lf.lm("y ~ x", path), lf.lm("y ~ x + g", path)).index
    assert "AIC" not in lf.side_by_side(lf.lm("y ~ x", path), lf.lm("y ~ z", path)).index


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "X"}, "keep names 'X'.*nearest is 'x'"),
        ({"drop": ["x", "a b"]}, "drop names 'a b'"),
        ({"keep": 1}, "keep must be a name"),
        ({"labels": {"w": "W"}}, "labels names 'w'"),
        ({"labels": {1: "W"}}, "labels names 1"),
        ({"labels": ["W"]}, "labels must be a dict"),
        ({"stars": [5]}, "stars must be"),
        ({"stars": "*"}, "stars must be"),
        ({"se": "under"}, "se must be one of"),
        ({"decimals": -1}, "decimals must be"),
        ({"names": ["a", "b"]}, "one name for each"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(lf.LinfitError, match=message):
        lf.side_by_side(SMALL, **options)


def test_absorbed_factors_have_rows():
    fits = SMALL, lf.lm("y ~ x | g", D), lf.lm("y ~ x | g + h", D).robust(cluster="g")
    table = lf.side_by_side(*fits, decimals=3, labels={"h": "Half"})
    assert table.loc["(Intercept)"].tolist()[1:] == ["", ""]
    assert table.loc["x", "(2)"] == lf.side_by_side(lf.lm("y ~ x + g", D), decimals=3).loc["x", "(1)"]
    assert table.loc[["Absorbed: g", "Absorbed: Half"]].to_numpy().tolist() == [
        ["No", "Yes", "Yes"],
        ["No", "No", "Yes"],
    ]
    assert table.loc["Within R-squared"].tolist() == ["", *(f"{fit.within_r_squared:.3f}" for fit in fits[1:])]
    assert table.loc["Standard errors"].tolist() == ["classical", "classical", "CR2, clustered by g"]
    assert "Absorbed: g" not in lf.side_by_side(*fits, drop="g").index


def test_the_columns_of_an_event_study_are_chosen_and_relabelled_by_term():
    fit = lf.lm("y ~ z + i(g, x, ref='b')", D)
    term = "i(g, x, ref = 'b')"
    assert coefficients(fit, keep=term) == ["g::a:x", "g::c:x"]
    assert coefficients(fit, keep=term, labels={term: "Effect"}) == ["Effect a:x", "Effect c:x"]


STORES = example("stores")


def test_weights_are_named_and_aic_needs_the_same_ones():
    plain, named = (lf.lm("sales ~ price", STORES, weights=weights) for weights in (None, "quarter"))
    by_row = lf.lm("sales ~ region", STORES[::-1], weights=STORES["quarter"].to_numpy()[::-1])
    assert lf.side_by_side(plain, named, by_row).loc["Weights"].tolist() == ["None", "quarter", "Given by row"]
    assert "Weights" not in lf.side_by_side(plain, drop="Weights").index
    assert "AIC" in lf.side_by_side(named, by_row).index
    for other in plain, named.update(weights="price"):
        assert "AIC" not in lf.side_by_side(named, other).index and "AIC" not in lf.side_by_side(other, by_row).index


@pytest.mark.parametrize(
    ("right", "labels", "title"),
    [
        ("i(quarter)", {"quarter": "Q"}, "Q 8"),
        ("i(quarter, ref=4)", {"quarter": "Q"}, "Q 8"),
        ("i(quarter, treated, ref=4)", {"quarter": "Q", "treated": "Treated"}, "Q 8 × Treated"),
        ("i(x=treated, f=quarter)", {"treated": "Treated"}, "quarter::8 × Treated"),
        ("i(quarter, treated)", {"i(quarter, treated)": "Event"}, "Event 8:treated"),
        ("i(quarter):price", {"i(quarter)": "Q"}, "Q 8 × price"),
        ("price:i(quarter, 4)", {"quarter": "Q", "price": "Price"}, "Price × Q 8"),
    ],
)
def test_labels_reach_the_variables_inside_i(right, labels, title):
    assert title in lf.side_by_side(lf.lm(f"sales ~ {right}", STORES), labels=labels).index
