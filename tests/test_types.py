"""A user's script passes a strict type check, and its results have real types."""

import pytest

SCRIPT = """
from typing import assert_type

import pandas as pd

import linfit as lf

fit: lf.LinearModel = lf.lm("y ~ x + g", pd.DataFrame())
assert_type(fit.coef, "pd.Series[float]")
assert_type(fit.r_squared, float)
assert_type(fit.nobs, int)
assert_type(fit.anova(type=2).effect_sizes(), lf.Table)
assert_type(fit.robust(cluster="g").update(". ~ x").summary().sigma, float)
assert_type(fit.emmeans("g").pairs(), lf.ComparisonTable)
assert_type(lf.lm("y ~ x", pd.DataFrame()).r_squared, float)
assert_type(lf.lm("y ~ x", pd.DataFrame(), by="g").coef, pd.DataFrame)
assert_type(lf.aov("y ~ g + Error(b)", pd.DataFrame()), lf.AovModel)
fit.params  # type: ignore[attr-defined]
fit.design  # type: ignore[attr-defined]
fit.robust("HC9")  # type: ignore[arg-type]
"""


def test_a_users_script(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "script.py").write_text(SCRIPT)
    # With the options of `mypy --strict linfit`, so that each finds the other's cache.
    report, _, status = api.run(["--strict", str(tmp_path / "script.py")])
    assert status == 0, report
