"""Adjustments of p-values that need nothing but the p-values."""

from typing import Literal, get_args

import numpy as np

from linfit._errors import check_choice
from linfit._linalg.arrays import Array, quiet

Adjustment = Literal["holm", "bonferroni", "sidak", "fdr", "none"]


def check_adjustment(method: Adjustment) -> None:
    check_choice("adjust", method, get_args(Adjustment))


@quiet
def adjusted_p_values(p: Array, method: Adjustment) -> Array:
    """Adjust one family of p-values, of any shape. A NaN stays NaN, and does not count as a test.

    "fdr" is Benjamini and Hochberg's. It makes (0.01, 0.04, 0.03) into (0.03, 0.04, 0.04).
    """
    check_adjustment(method)
    adjusted = np.array(p, float)
    known = ~np.isnan(adjusted)
    adjusted[known] = np.minimum(_adjusted(adjusted[known], method), 1)
    return adjusted


def _adjusted(p: Array, method: Adjustment) -> Array:
    count = len(p)
    if method == "none":
        return p
    if method == "bonferroni":
        return count * p
    if method == "sidak":
        return np.asarray(-np.expm1(count * np.log1p(-p)))
    order, ranks = np.argsort(p), np.arange(1, count + 1)
    stepped = np.empty(count)
    if method == "holm":
        stepped[order] = np.maximum.accumulate((count + 1 - ranks) * p[order])
    else:
        stepped[order] = np.minimum.accumulate((count / ranks * p[order])[::-1])[::-1]
    return stepped
