"""Tests of the model's assumptions, on the weighted residuals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from linfit._analysis.diagnostics.auxiliary import Regression, constant_column, regressed
from linfit._analysis.diagnostics.cells import factors_of, level_codes
from linfit._analysis.diagnostics.durbin_watson import durbin_watson, summarizer
from linfit._analysis.diagnostics.influence import Influence
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._inference.f_tests import FTest
from linfit._inference.goodness import is_perfect
from linfit._inference.row_values import ByBlock, FittedBlock, each_block
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.pivot import pivot
from linfit._linalg.tallies import occupied_cells

_FEWEST, _MOST = 3, 5000
# Fitted values whose squares are under this share of the RSS vary only by rounding: it is 1e-10 of a length.
_CONSTANT = 1e-20
# A column whose residual is under this share of its length adds nothing, as in the fit itself.
_DEPENDENT = 1e-7


class _Check(NamedTuple):
    statistic: float
    df: float
    p_value: float
    note: str = ""


def _f_test(name: str, added: float, df: int, left: float, df_left: int) -> _Check:
    test = FTest.of_squares(df, added, left, df_left)
    return _Check(test.f, df, test.p_value, f"{name} is F on {df:,} and {df_left:,} degrees of freedom.")


def _fitted_powers(fit: Fit) -> ByBlock | None:
    """The square and the cube of the fitted values, less any offset; or None if those do not vary.

    With a constant in the model, the powers of centred values span the same space, and keep their digits.
    """
    solution, constant = fit.solution, constant_column(fit)
    coef, absorption = solution.coef.copy(), fit.design.absorption
    if constant is not None:
        ones = solution.coordinates(np.eye(solution.width, 1, -constant))[:, 0]
        coef[constant] -= ones @ solution.coordinates(coef) / (ones @ ones)
    response = solution.width + fit.response  # Its column, of which absorbed factors have taken a part.
    squares = float((solution.coordinates(coef) ** 2).sum()) + (absorption.squares[response] if absorption else 0)
    if not squares > _CONSTANT * fit.rss:
        return None

    def powers(part: FittedBlock) -> list[Array]:
        fitted = part.block.times(coef)[:, 0]
        if absorption is not None:
            fitted += absorption.taken(slice(response, response + 1), part.absorbed_codes)[0]
        fitted *= (fit.nobs / squares) ** 0.5
        square = fitted * fitted
        return [square, square * fitted]

    return powers


def _auxiliary_tests(fit: Fit, powers: ByBlock | None) -> tuple[_Check, _Check | None]:
    """Breusch–Pagan and RESET, from one regression unless weights tell them apart."""
    # Breusch–Pagan's model has a constant. If the fit has none, it is one more response, and is taken out afterwards.
    count = 1 + (constant_column(fit) is None)

    def squares(part: FittedBlock) -> list[Array]:
        centred = part.weighted(part.residuals / fit.sigma) ** 2 - fit.df_residual / fit.nobs
        return [centred] if count == 1 else [np.ones(len(part)), centred]

    def curvature(part: FittedBlock) -> list[Array]:
        return [] if powers is None else [*powers(part), part.residuals / fit.sigma]

    def solved(responses: ByBlock, width: int, weighted: bool) -> Regression:
        return regressed(fit, lambda rows: each_block(fit, rows, responses, width), width, weighted)

    if powers is None or fit.design.spec.weights is not None:
        reset = None if powers is None else _reset(fit, solved(curvature, 3, True))
        return _breusch_pagan(fit, solved(squares, count, False)), reset
    both = solved(lambda part: [*squares(part), *curvature(part)], count + 3, False)
    return _breusch_pagan(fit, both.take(slice(count))), _reset(fit, both.take(slice(count, None)))


def _gain(found: Regression) -> tuple[int, float, float]:
    """The rank that the first responses would add as columns, what they explain of the last, and what they leave."""
    triangle, kept, _ = pivot(found.residuals, _DEPENDENT * found.lengths[:-1])
    squares = triangle[:, -1] ** 2
    return len(kept), float(squares[: len(kept)].sum()), float(squares[len(kept) :].sum())


def _breusch_pagan(fit: Fit, found: Regression) -> _Check:
    """Koenker's form: n·R² of the squared residuals on the model's columns and a constant, without weights."""
    constant, _, left = _gain(found)
    statistic, df = fit.nobs * np.maximum(1 - left / found.lengths[-1] ** 2, 0), found.rank + constant - 1
    return _Check(statistic, df, scipy.special.chdtrc(df, statistic)) if df else _Check(np.nan, 0, np.nan)


def _reset(fit: Fit, found: Regression) -> _Check | None:
    """Ramsey's: the F test for adding the square and the cube of the fitted values."""
    df, added, left = _gain(found)
    return _f_test("RESET", added, df, left, fit.df_residual - df) if 0 < df < fit.df_residual else None


def _levene(residuals: Array, cells: Array) -> _Check | None:
    """Brown and Forsythe's form: a one-way analysis of the distances from each cell's median."""
    sizes = np.bincount(cells)
    # In a cell of one or two rows the distances are all equal, whatever the variance.
    if len(sizes) < 2 or sizes.max() < 3:
        return None
    groups = pd.CategoricalIndex(pd.Categorical.from_codes(cells, pd.RangeIndex(len(sizes))))
    medians = pd.Series(residuals, copy=False).groupby(groups, observed=False).median().to_numpy()
    distances = np.abs(residuals - medians[cells])
    means = np.bincount(cells, distances) / sizes
    between, within = sizes @ (means - distances.mean()) ** 2, distances - means[cells]
    return _f_test("Levene's statistic", between, len(sizes) - 1, float(within @ within), len(cells) - len(sizes))


def _shapiro_wilk(fit: Fit, residuals: Array) -> _Check:
    if _FEWEST <= fit.nobs <= _MOST and np.ptp(residuals):
        statistic, p_value = scipy.stats.shapiro(residuals / fit.sigma)
        return _Check(statistic, np.nan, p_value)
    note = f"The Shapiro-Wilk test is defined for {_FEWEST} to {_MOST:,} rows. See the Q-Q plot."
    return _Check(np.nan, np.nan, np.nan, note)


def _outlier(fit: Fit, influence: Influence) -> _Check:
    known = ~np.isnan(influence.studentized)
    row = int(np.where(known, np.abs(influence.studentized), -1).argmax())
    extreme, df = influence.studentized[row], fit.df_residual - 1
    p_value = np.minimum(2 * known.sum() * scipy.special.stdtr(df, -abs(extreme)), 1)
    label = influence.places.labels[row : row + 1].tolist()[0]
    return _Check(extreme, df, p_value, f"The largest studentized residual is in row {label!r}." if known.any() else "")


@quiet
def diagnostics(fit: Fit) -> Table:
    """Tests for unequal variance, positive autocorrelation, non-normality, one outlier and curvature.

    Levene's test (about medians) is there if all predictors are factors, and some cell has three rows. Ramsey's RESET
    is there if the square or the cube of the fitted values can add to the model.

    Examples
    --------
    >>> lf.lm("y ~ x", df).diagnostics().index.tolist()
    ['Breusch-Pagan', 'Durbin-Watson', 'Shapiro-Wilk', 'Bonferroni outlier', 'RESET']
    >>> lf.lm("y ~ g", df).diagnostics().index[-1]
    'Levene'
    """
    if not fit.rss or is_perfect(fit):
        raise LinfitError("the fit is perfect, so there are no residuals to test")
    factors = factors_of(fit)
    factors = factors if len(factors) == len(fit.design.variables) and not fit.design.formula.absorbed else []
    influence = Influence(
        fit, more=lambda part: level_codes(part, factors), count=len(factors), summarize=summarizer(fit)
    )
    cells = occupied_cells(influence.more) if factors else None
    saturated = cells is not None and cells.max() + 1 == fit.rank
    pagan, reset = _auxiliary_tests(fit, None if saturated else _fitted_powers(fit))
    watson, watson_p = durbin_watson(fit, influence.residuals, influence.summary)
    tests = {
        "Breusch-Pagan": pagan,
        "Durbin-Watson": _Check(watson, np.nan, watson_p),
        "Shapiro-Wilk": _shapiro_wilk(fit, influence.residuals),
        "Bonferroni outlier": _outlier(fit, influence),
        "Levene": None if cells is None else _levene(influence.residuals, cells),
        "RESET": reset,
    }
    rows = {name: test for name, test in tests.items() if test is not None}
    style = Style(notes=tuple(test.note for test in rows.values() if test.note))
    return Table.of(np.array([test[:3] for test in rows.values()]), list(rows), style, ["statistic", "df", "p.value"])
