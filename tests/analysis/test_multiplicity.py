"""Adjusted p-values against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from linfit._inference.multiplicity import adjusted_p_values

P = np.array([0.01, np.nan, 0.04, 0.03, 0.6])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("none", P),
        ("bonferroni", [0.04, np.nan, 0.16, 0.12, 1]),
        ("sidak", 1 - (1 - P) ** 4),
        ("holm", [0.04, np.nan, 0.09, 0.09, 0.6]),
        ("fdr", [0.04, np.nan, 0.16 / 3, 0.16 / 3, 0.6]),
    ],
)
def test_a_missing_p_value_is_no_test(method, expected):
    assert_allclose(adjusted_p_values(P, method), expected)
    assert np.isnan(adjusted_p_values(np.full(2, np.nan), method)).all()


def test_fdr_is_scipys_for_any_shape():
    p = np.random.default_rng(0).uniform(size=(20, 3)) ** 3
    assert_allclose(adjusted_p_values(p, "fdr"), stats.false_discovery_control(p, axis=None).reshape(p.shape))
