"""Multivariate analysis of variance."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
import scipy

from linfit._analysis.anova.factorial import type_three_of
from linfit._analysis.anova.nested import check_nested, models_heading
from linfit._analysis.anova.type_two import type_two_gains
from linfit._analysis.anova.types import AnovaType, idle_note, type_number
from linfit._design.coded_rows import CodedRows
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, listed
from linfit._fit import Fit
from linfit._inference.estimates import f_tail
from linfit._inference.f_tests import Hypothesis
from linfit._inference.goodness import explained_squares
from linfit._inference.row_values import fitted_blocks
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import WIDE, Array, column_norms, quiet
from linfit._linalg.whitened import Whitened

Test = Literal["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
_COLUMNS = ["approx F", "num Df", "den Df", "Pr(>F)"]
# A response's residuals are nothing under these shares of their own length, and of the response's: about its mean, and
# about zero.
_SHARE_OF_RESIDUALS, _SHARE_OF_SPREAD, _SHARE_OF_SIZE = 1e-6, 1e-7, 1e-13
# A response is named as part of a dependency if it has this much of the unit vector.
_INVOLVED = 1e-3


class _Part(NamedTuple):
    label: str
    df: int
    products: Array  # H, the cross-products of what the hypothesis explains.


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
    """E, the weighted cross-products of the residuals."""
    if fit.solution.reduced.leftover is None:
        return np.asarray(fit.solution.residuals.T @ fit.solution.residuals)

    def of_rows(rows: CodedRows) -> Array:
        count = len(fit.solution.rss)
        products = np.zeros((count, count))
        for block in fitted_blocks(fit, rows, room=count):
            residuals = block.weighted(block.all_residuals)
            products += residuals @ residuals.T
        return products

    return fit.rows.reduce(of_rows)


def _effects(fit: Fit) -> Array:
    """Q'Y, for the responses as they were given."""
    solution = fit.solution
    return fit.unshifted(solution.effects, solution.coordinates(np.eye(solution.width, 1)))


def _independent_residuals(fit: Fit) -> Array:
    """E, unless some combination of the responses has no residuals but rounding error."""
    count, lengths = len(fit.solution.rss), np.sqrt(fit.solution.rss)
    if fit.df_residual < count:
        raise LinfitError(
            f"the residuals of the {count:,} responses are linearly dependent, as they have only {fit.df_residual:,} "
            "degrees of freedom. So there is no multivariate test. Drop responses, or test each with test='F'."
        )
    products = residual_products(fit)
    spreads, sizes = np.sqrt(explained_squares(fit) + fit.solution.rss), np.hypot(lengths, column_norms(_effects(fit)))
    floors = np.max([_SHARE_OF_RESIDUALS * lengths, _SHARE_OF_SPREAD * spreads, _SHARE_OF_SIZE * sizes], axis=0)
    involved = floors == 0
    if not involved.any():
        values, vectors = np.linalg.eigh(products / np.outer(floors, floors))
        involved = (np.abs(vectors[:, values < 1]) > _INVOLVED).any(axis=1)
    if involved.any():
        names = [name for name, own in zip(fit.design.responses, involved, strict=True) if own]
        raise LinfitError(
            f"the residuals of the {count:,} responses are linearly dependent, so there is no multivariate test. "
            f"Drop a response that follows from the predictors and the others: the dependency involves {listed(names)}."
        )
    return products


def _roots(hypothesis: Array, residual: Array) -> Array:
    scale = np.sqrt(np.outer(residual.diagonal(), residual.diagonal()))
    return np.asarray(scipy.linalg.eigvalsh(hypothesis / scale, residual / scale).clip(0))


def _hypothesis_products(fit: Fit, functions: Whitened) -> Array:
    """H for the hypothesis that independent functions are zero for every response."""
    values = functions.products(functions.like(_effects(fit).T))
    if len(functions) <= WIDE:
        effects = Hypothesis(fit, functions, values).orthonormal[1]
        return np.asarray(effects.T @ effects)
    # A factor of many levels has no room for a basis, but has sums of squares. And 2·a'b = |a + b|² - |a|² - |b|².
    lengths = np.sqrt([Hypothesis(fit, functions, column).sum_of_squares for column in values.T])
    products = np.diag(lengths**2)
    for i, j in combinations(np.flatnonzero(lengths), 2):
        both = Hypothesis(fit, functions, values[:, i] / lengths[i] + values[:, j] / lengths[j]).sum_of_squares
        products[i, j] = products[j, i] = (both / 2 - 1) * lengths[i] * lengths[j]
    return products


def _parts(fit: Fit, type: int) -> tuple[list[_Part], list[str]]:
    """The hypothesis of each term, and the table's notes."""
    if type == 1:
        labels = ["(Intercept)"] * fit.design.spans_constant + fit.terms
        gains = zip(labels, Submodels(fit).sequence(), strict=True)
        return [_Part(label, gain.df, gain.products) for label, gain in gains if gain.df], []
    if type == 2:
        gains = zip(fit.terms, type_two_gains(fit), strict=True)
        return [_Part(label, gain.df, gain.products) for label, gain in gains], []
    hypotheses, parts, partial = type_three_of(fit), [], []
    for term, label in enumerate(fit.terms):
        hypothesis = hypotheses.hypothesis(term)
        estimates = hypothesis.estimates
        parts.append(_Part(label, len(estimates), _hypothesis_products(fit, estimates.whitened)))
        partial += [label] * (len(estimates) < hypothesis.count)
    return parts, hypotheses.notes(partial)


@quiet
def manova(fit: Fit, test: Test, type: AnovaType = 1) -> Table:
    check_choice("test", test, get_args(Test))
    number = type_number(type)
    residual, untested = _independent_residuals(fit), [np.nan] * 5
    parts, notes = _parts(fit, number)
    rows = [
        [df, *(_statistic(test, _roots(products, residual), df, fit.df_residual) if df else untested)]
        for _, df, products in parts
    ]
    if idle := [part.label for part in parts if not part.df]:
        notes.append(idle_note(idle))
    title = "Analysis of Variance Table" if number == 1 else f"Type {'I' * number} MANOVA Tests: {test} test statistic"
    index = [*(part.label for part in parts), "Residuals"]
    style = Style("anova", f"{title}\n", notes=tuple(notes))
    return Table.of([*rows, [fit.df_residual, *untested]], index, style, ["Df", test, *_COLUMNS])


@quiet
def compare_multivariate(fits: Sequence[Fit], singles: Sequence[Sequence[Fit]], test: Test) -> Table:
    """`singles` holds each fit's own fits of one response."""
    check_choice("test", test, get_args(Test))
    if len({len(own) for own in singles}) > 1:
        raise LinfitError("the fits have different responses")
    for same_response in zip(*singles, strict=True):
        check_nested(same_response)
    largest, rows = max(fits, key=lambda fit: fit.rank), list[list[float]]()
    residual = _independent_residuals(largest)
    own = {fit: residual if fit is largest else residual_products(fit) for fit in fits}
    for before, fit in pairwise([fits[0], *fits]):
        products, df = own[fit], fit.df_residual - before.df_residual
        variance = np.exp(np.linalg.slogdet(products / fit.df_residual)[1] / len(products))
        roots = _roots(np.sign(df) * (products - own[before]), residual)
        tested = _statistic(test, roots, abs(df), largest.df_residual) if df else [np.nan] * 5
        rows.append([fit.df_residual, df if rows else np.nan, variance, *tested])
    style = Style("anova", f"Analysis of Variance Table\n\n{models_heading([fit.formula for fit in fits])}")
    return Table.of(rows, range(1, len(fits) + 1), style, ["Res.Df", "Df", "Gen.var.", test, *_COLUMNS])
