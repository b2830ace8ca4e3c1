"""The analysis of variance of nested fits."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.estimates import require_classical
from linfit._inference.f_tests import FTest
from linfit._inference.nesting import is_nested


def check_nested(fits: Sequence[Fit]) -> None:
    for fit in fits:
        require_classical(fit, "a comparison of residual sums of squares", "Use linear_hypothesis() on the larger fit.")
    largest = max(fits, key=lambda fit: fit.rank)
    # Every test is scaled by the largest fit's variance, so that one must contain them all.
    pairs = [sorted(pair, key=lambda fit: fit.rank) for pair in pairwise(fits)]
    if [fit.rank for fit in fits] != sorted(fit.rank for fit in fits) and len(fits) > 2:
        pairs += [[fit, largest] for fit in fits if fit is not largest]
    for small, big in pairs:
        if not is_nested(small, big):
            raise LinfitError(
                f"the fits are not nested: {big.formula!r} does not contain {small.formula!r}. Compare their aic."
            )


def models_heading(formulas: Sequence[str]) -> str:
    width = len(str(len(formulas)))
    return "\n".join(f"Model {i:>{width}}: {formula}" for i, formula in enumerate(formulas, 1))


def compare(fits: Sequence[Fit]) -> Table:
    check_nested(fits)
    largest = max(fits, key=lambda fit: fit.rank)
    residual_df, rss = np.array([fit.df_residual for fit in fits]), np.array([fit.rss for fit in fits])
    df, squares = (-np.diff(values, prepend=np.nan) + 0.0 for values in (residual_df, rss))
    squares[df == 0] = 0
    # Where a fit is smaller than the one before, both differences are negative.
    tests = FTest.of_squares(np.abs(df), np.maximum(squares * np.sign(df), 0), largest.rss, largest.df_residual)
    columns = {"Res.Df": residual_df, "RSS": rss, "Df": df, "Sum of Sq": squares, "F": tests.f, "Pr(>F)": tests.p_value}
    heading = f"Analysis of Variance Table\n\n{models_heading([fit.formula for fit in fits])}"
    undefined = frozenset((i + 1, name) for i in range(1, len(fits)) if df[i] for name in ("F", "Pr(>F)"))
    return Table.of(columns, range(1, len(fits) + 1), Style("anova", heading, undefined=undefined))
