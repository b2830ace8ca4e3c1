"""Multivariate analysis of variance."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
import scipy

from linfit._analysis.anova.nested import check_nested, models_heading
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice
from linfit._fit import Fit
from linfit._inference.estimates import f_tail
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array, quiet

Test = Literal["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
_COLUMNS = ["approx F", "num Df", "den Df", "Pr(>F)"]


def _statistic(test: str, roots: Array, h: int, e: int) -> list[float]:
    """The statistic and its usual F approximation, from the eigenvalues of E⁻¹H on h and e degrees of freedom."""
    q = len(roots)
    s, m, n = min(q, h), (abs(q - h) - 1) / 2, (e - q - 1) / 2
    if test == "Pillai":
        value = (roots / (1 + roots)).sum()
        df, odds = (s * (2 * m + s + 1), s * (2 * n + s + 1)), value / (s - value)
    elif test == "Wilks":
        log_inverse = np.log1p(roots).sum()
        t = ((q * q * h * h - 4) / (q * q + h * h - 5)) ** 0.5 if q * q + h * h > 5 else 1
        value, odds = np.exp(-log_inverse), np.expm1(log_inverse / t)
        df = q * h, (e - (q - h + 1) / 2) * t - (q * h - 2) / 2
    elif test == "Hotelling-Lawley":
        value = roots.sum()
        df, odds = (s * (2 * m + s + 1), 2 * (s * n + 1)), value / s
    else:
        value = odds = roots.max()
        df = max(q, h), e - max(q, h) + h
    f = odds * df[1] / df[0]
    return [value, f, *df, f_tail(f, *df)]


def residual_products(fit: Fit) -> Array:
    return np.asarray(fit.solution.residuals.T @ fit.solution.residuals)


def _roots(fit: Fit, hypothesis: Array) -> Array:
    residual = residual_products(fit)
    scale = np.sqrt(np.outer(residual.diagonal(), residual.diagonal()))
    if fit.df_residual < len(residual) or not scale.all() or np.linalg.eigvalsh(residual / scale)[0] < 1e-12:
        raise LinfitError(
            f"the residuals of the {len(residual)} responses are linearly dependent, so there is no multivariate test. "
            "Drop a response that follows from the others, or add rows."
        )
    return np.asarray(scipy.linalg.eigvalsh(hypothesis / scale, residual / scale).clip(0))


@quiet
def manova(fit: Fit, test: Test) -> Table:
    check_choice("test", test, get_args(Test))
    labels = ["(Intercept)"] * fit.design.formula.intercept + fit.terms
    parts = [(label, gain) for label, gain in zip(labels, Submodels(fit).sequence(), strict=True) if gain.df]
    rows = [[gain.df, *_statistic(test, _roots(fit, gain.products), gain.df, fit.df_residual)] for _, gain in parts]
    index = [*(label for label, _ in parts), "Residuals"]
    style = Style("anova", "Analysis of Variance Table\n")
    return Table.of([*rows, [fit.df_residual, *[np.nan] * 5]], index, style, ["Df", test, *_COLUMNS])


@quiet
def compare_multivariate(fits: Sequence[Fit], singles: Sequence[Sequence[Fit]], test: Test) -> Table:
    """`singles` holds each fit's own fits of one response."""
    check_choice("test", test, get_args(Test))
    if len({len(own) for own in singles}) > 1:
        raise LinfitError("the fits have different responses")
    for same_response in zip(*singles, strict=True):
        check_nested(same_response)
    largest, rows = max(fits, key=lambda fit: fit.rank), list[list[float]]()
    for before, fit in pairwise([fits[0], *fits]):
        products, df = residual_products(fit), fit.df_residual - before.df_residual
        variance = np.exp(np.linalg.slogdet(products / fit.df_residual)[1] / len(products))
        roots = _roots(largest, np.sign(df) * (products - residual_products(before)))
        tested = _statistic(test, roots, abs(df), largest.df_residual) if df else [np.nan] * 5
        rows.append([fit.df_residual, df if rows else np.nan, variance, *tested])
    style = Style("anova", f"Analysis of Variance Table\n\n{models_heading([fit.formula for fit in fits])}")
    return Table.of(rows, range(1, len(fits) + 1), style, ["Res.Df", "Df", "Gen.var.", test, *_COLUMNS])
