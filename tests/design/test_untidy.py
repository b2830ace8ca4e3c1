"""Files as people save them, read by pandas with its defaults: the clean fit, or an error that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "y": RNG.normal(20, 3, 24).round(2),
        "dose": RNG.uniform(900, 1500, 24).round(1),
        "group": ["ctl", "low", "high"] * 8,
    }
)
DAYS = pd.Series(pd.date_range("2024-03-01", periods=24, freq="3D"))
TEXT, FORMULA = CLEAN.to_csv(index=False), "y ~ dose + group"


def changed(column, row, value):
    return CLEAN.astype(object).assign(**{column: lambda d: d[column].mask(d.index == row, value)})


def from_csv(content):
    return pd.read_csv(io.StringIO(content if isinstance(content, str) else content.to_csv(index=False)))


def from_excel(frame, **options):
    frame.to_excel(buffer := io.BytesIO(), **({"index": False} | options))
    return pd.read_excel(buffer)


@pytest.mark.parametrize(
    "read",
    [
        lambda: from_csv(TEXT.replace("\n", "\r\n")),
        lambda: from_csv("\ufeff" + TEXT),
        lambda: from_csv(TEXT.replace("low\n", "low\n,,\n\n")),
        lambda: from_csv(TEXT.replace("\n", ",\n")),
        lambda: from_csv(TEXT.replace(",", ", ").replace("y, dose, group", "y,dose,group")),
        lambda: from_csv(CLEAN.to_csv()),
        lambda: from_csv(TEXT + "Source: the lab book,,\n").iloc[:-1].astype({"y": float}),
        lambda: from_excel(CLEAN),
        lambda: from_excel(CLEAN.reindex([*range(9), 99, *range(9, 24)])),
    ],
)
def test_gives_the_clean_fit(read):
    assert_allclose(lf.lm(FORMULA, read()).coef, lf.lm(FORMULA, CLEAN).coef)


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        (lambda: from_csv(CLEAN.to_csv(index=False, sep=";")), "sep=';'"),
        (lambda: from_csv(CLEAN.to_csv(index=False, sep=";", decimal=",")), "sep=';'"),
        (lambda: from_csv(CLEAN.to_csv(index=False, sep="\t")), "separator"),
        (lambda: pd.read_csv(io.StringIO(CLEAN.to_csv(index=False, sep=";", decimal=",")), sep=";"), "decimal="),
        (lambda: from_csv("Trial 7,,\n" + TEXT), "header"),
        (lambda: from_csv("Trial 7\n" + TEXT), "header"),
        (lambda: from_csv(TEXT.replace(",", ", ")), "nearest is ' dose'"),
        (lambda: from_csv(TEXT.upper()), "nearest is 'Y'"),
        (lambda: from_csv(TEXT + TEXT), "such as 'y'"),
        (lambda: from_csv(TEXT + "Source: the lab book,,\n"), "such as 'Source: the lab book'"),
        (lambda: from_csv(CLEAN.assign(dose=CLEAN.dose.map("{:,}".format))), "thousands="),
        (lambda: from_csv(CLEAN.assign(dose=CLEAN.dose.map("${}".format))), "looks like numbers"),
        (lambda: from_csv(CLEAN.assign(dose=CLEAN.dose.map("{} mg".format))), "looks like numbers"),
        (lambda: from_csv(changed("dose", 3, "-")), "such as '-'"),
        (lambda: from_csv(changed("dose", 3, " ")), "such as ' '"),
        (lambda: from_csv(changed("group", 3, "Ctl")), "'ctl', 'Ctl'"),
        (lambda: from_csv(changed("group", 3, "ctl\u00a0")), "spaces"),
        (lambda: from_csv(changed("group", 3, "ctl.")), "stray marks"),
        (lambda: from_csv(changed("group", 3, "ctl\u200b")), "stray marks"),
        (lambda: from_excel(CLEAN, startrow=2), "header"),
        (lambda: from_excel(changed("dose", 3, "<900")), "'<900'"),
        *[
            (lambda form=form: from_csv(CLEAN.assign(dose=DAYS.dt.strftime(form))), "looks like dates")
            for form in ("%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S+01:00")
        ],
    ],
)
def test_is_refused_with_the_cause(read, cause):
    with pytest.raises(lf.LinfitError, match=cause):
        lf.lm(FORMULA, read())


def test_dates_from_excel_are_dates():
    data = CLEAN.assign(dose=DAYS)
    assert_allclose(lf.lm(FORMULA, from_excel(data)).coef, lf.lm(FORMULA, data).coef)


GROUPED = {
    "absorbed": lambda data, g: lf.lm(f"y ~ x | {g}", data).coef,
    "combined": lambda data, g: lf.lm(f"y ~ x | h^{g}", data).coef,
    "clusters": lambda data, g: lf.lm("y ~ x", data).robust(cluster=g).se,
    "by": lambda data, g: lf.lm("y ~ x", data, by=g).coef["x"],
    "strata": lambda data, g: lf.aov(f"y ~ x + Error({g})", data).anova()["Sum Sq"],
}


@pytest.mark.parametrize("slip", ["East", "east ", "east.", "ｅast", " "])
@pytest.mark.parametrize(("use", "stored"), [*((use, False) for use in GROUPED), ("absorbed", True), ("by", True)])
def test_text_that_groups_rows_is_checked_too(use, stored, slip, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=24), "y": rng.normal(size=24), "h": [0, 1] * 12})
    frame["g"], frame["meant"] = np.repeat([slip, "east", "west"], 8), np.repeat(list("abc"), 8)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=8)
    data = tmp_path / "rows.parquet" if stored else frame
    with pytest.raises(lf.DataError, match=r"'g' is text with.*write C\(g\)"):
        GROUPED[use](data, "g")
    assert sorted(GROUPED[use](data, "C(g)")) == pytest.approx(sorted(GROUPED[use](data, "meant")))
