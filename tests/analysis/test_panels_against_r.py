"""Absorbed factors and covariances, against the recorded answers of fixest, sandwich and estimatr."""

import numpy as np
import pytest

import linfit as lf
from tests.oracle.exchange import assert_close, decode_frame, fit_of, grid, recorded
from tests.oracle.panels import ABSORBED, EVENT, FIXEST, PLAIN, SANDWICH

REQUESTS, ANSWERS = (recorded("panels")[part] for part in ("requests", "answers"))
pytestmark = pytest.mark.parametrize("seed", REQUESTS)


def fit_with(seed, formula):
    return lf.lm(formula, decode_frame(REQUESTS[seed]["data"]), weights=REQUESTS[seed]["weights"])


@pytest.mark.parametrize("formula", [*ABSORBED, EVENT])
@pytest.mark.parametrize("errors", FIXEST)
def test_tables_are_fixests(seed, formula, errors):
    fit, theirs = fit_with(seed, formula), grid(ANSWERS[seed][f"{formula}: {errors}"])
    fit = fit.robust(**FIXEST[errors][0]) if FIXEST[errors][0] else fit
    assert fit.coef.index.tolist() == theirs.index.tolist()
    assert_close(np.column_stack([fit.coef, fit.se, fit.t_values, fit.p_values]), theirs, 1e-7, 1e-3)


@pytest.mark.parametrize("errors", SANDWICH)
def test_covariances_are_sandwichs(seed, errors):
    assert_close(fit_of(REQUESTS[seed]).robust(**SANDWICH[errors][0]).vcov, grid(ANSWERS[seed][errors]))


@pytest.mark.parametrize(("name", "formula"), [("CR2", PLAIN), ("CR2 absorbed", f"{PLAIN} | unit")])
def test_cr2_is_estimatrs(seed, name, formula):
    ours = fit_with(seed, formula).robust("CR2", cluster="site").tidy()
    assert_close(ours[["estimate", "std_error", "df", "p_value"]], grid(ANSWERS[seed][name]), 1e-8)
