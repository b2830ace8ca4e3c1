"""Analysis of variance by term: sequential, Type II and Type III."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linfit._analysis.anova.effect_sizes import Sums, sizes_table
from linfit._analysis.anova.nested import compare
from linfit._analysis.anova.type_three import TypeThree, simple_effects
from linfit._analysis.anova.type_two import type_two
from linfit._analysis.anova.types import AnovaType, idle_note, type_number
from linfit._analysis.means.predictors import Names
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit, Model, record_of
from linfit._inference.estimates import is_classical, require_classical
from linfit._inference.f_tests import FTest, gain_test
from linfit._inference.goodness import PERFECT, is_perfect, model_squares
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array, quiet

NO_SUMS = "effect sizes need sums of squares, which a robust fit's table does not have"


class AnovaTable(Table):
    """An analysis of variance with a row for each term, or for each of some nested fits.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).anova().index.tolist()
    ['x', 'z', 'Residuals']
    """

    _metadata = ["_style", "_sums"]  # noqa: RUF012
    _sums: Sums | str = "effect sizes need the table of one fit, as fit.anova() returns it"  # Or why there are none.

    @quiet
    def effect_sizes(self, *, level: float = 0.95) -> Table:
        """The share of the variation that each term accounts for.

        Partial η² is SS / (SS + RSS). Partial ω² is df(F − 1) / (df(F − 1) + n), which is less biased and may be
        negative. `lower.CL` and `upper.CL` are Smithson's limits for partial η², from the non-central F distribution.
        η² is SS over the total sum of squares.

        Parameters
        ----------
        level : float
            The level of the intervals.

        Examples
        --------
        >>> lf.lm("y ~ z + g", df).anova(type=2).effect_sizes()
          Partial eta^2 Partial omega^2 lower.CL upper.CL eta^2
        z ...
        """
        if isinstance(self._sums, str):
            raise LinfitError(self._sums)
        return sizes_table(self._sums, level)


@quiet
def anova(fit: Fit, *bigger: Model, type: AnovaType = 1, by: Names | None = None) -> AnovaTable:
    """The analysis of variance of one fit, or the comparison of nested ones.

    Parameters
    ----------
    *bigger : LinearModel
        Further fits to the same rows, weights and response, each nested in the next or containing it.
    type : {1, 2, 3, "I", "II", "III"}
        1 tests each term after the earlier ones, and 2 after all that do not contain it. 3 tests its marginal
        means, with equal weights and covariates at their means. No type depends on the contrasts.
    by : str or list of str, optional
        With `type=3`, test the simple effects: the other terms within each level of these factors.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).anova()
    Analysis of Variance Table
    <BLANKLINE>
    Response: y
              Df  Sum Sq Mean Sq F value    Pr(>F)
    x          1 184.876 184.876 276.853 6.921e-07 ***
    z          1  12.550  12.550  18.793  0.003416 **
    Residuals  7   4.674   0.668
    ...
    """
    number = checked_type(type, by, bool(bigger))
    if bigger:
        return _recast(compare([fit, *map(record_of, bigger)]))
    if by is not None:
        return simple_table(fit, by)
    tests, notes = tests_of(fit, number)
    idle = [label for label, test in zip(fit.terms, tests, strict=True) if not test.df]
    if idle and number > 1:
        notes.append(idle_note(idle))
    notes += fit.covariance.notes(any(test.df and np.isnan(test.f) for test in tests))
    shown = {label: test for label, test in zip(fit.terms, tests, strict=True) if test.df or number > 1}
    rss = fit.rss if is_classical(fit) else None
    columns = anova_columns(FTest.joined(list(shown.values())), fit.covariance.test_df, rss, with_means=number == 1)
    return _table(fit, list(shown), columns, title_of(number), notes)


def checked_type(type: AnovaType, by: Names | None, is_comparison: bool) -> int:
    number = type_number(type)
    if is_comparison and (number != 1 or by is not None):
        raise LinfitError(
            f"{'type' if by is None else 'by'} applies to the table of one fit, not to a comparison of fits"
        )
    if by is not None and number != 3:
        raise LinfitError("simple effects are Type III tests, so by needs type=3")
    return number


def title_of(type: int) -> str:
    return "Analysis of Variance Table" if type == 1 else f"Anova Table (Type {'I' * type} tests)"


def _recast(table: Table) -> AnovaTable:
    return AnovaTable.of(table, table.index, table._style)


def simple_table(fit: Fit, by: Names) -> AnovaTable:
    simple = simple_effects(fit, by)
    return _recast(simple).carrying(_sums=_sums(fit, simple.index, simple))


def require_sequential(fit: Fit) -> None:
    require_classical(fit, "a sequential analysis of variance", "Use anova(type=2) or anova(type=3).")


def tests_of(fit: Fit, type: int) -> tuple[list[FTest], list[str]]:
    """A test of each term, and the table's notes."""
    if type > 1:
        return (type_two(fit), []) if type == 2 else TypeThree(fit).tests()
    require_sequential(fit)
    return [gain_test(fit, gain) for gain in Submodels(fit).sequence()[fit.design.spans_constant :]], []


def anova_columns(tests: FTest, test_df: Any, rss: Any, with_means: bool) -> dict[str, Array]:
    """With a last row for the residuals. A robust table has no `rss`."""

    def closed(values: Array, last: Any = np.nan) -> Array:
        return np.concatenate([values, np.full((1, *values.shape[1:]), last)])

    df, f, p = closed(tests.df, test_df).astype(int), closed(tests.f), closed(tests.p_value)
    if rss is None:
        own_df = {"den Df": closed(tests.denominator_df)} if np.any(tests.denominator_df != test_df) else {}
        return {"Df": df, "F": f, **own_df, "Pr(>F)": p}
    squares = closed(tests.sum_of_squares, rss)
    sums = {"Df": df, "Sum Sq": squares, "Mean Sq": squares / df} if with_means else {"Sum Sq": squares, "Df": df}
    return sums | {"F value": f, "Pr(>F)": p}


def _table(fit: Fit, labels: list[str], columns: dict[str, Array], title: str, notes: Sequence[str]) -> AnovaTable:
    undefined = {
        (label, name) for label, count in zip(labels, columns["Df"], strict=False) if count for name in columns
    }
    notes = (*notes, PERFECT) if is_perfect(fit) else tuple(notes)
    heading = f"{title}\n\nResponse: {fit.response_text}"
    style = Style("anova", heading, "", notes, 0, frozenset({*undefined, ("Residuals", "Mean Sq")}))
    return AnovaTable.of(columns, [*labels, "Residuals"], style).carrying(_sums=_sums(fit, labels, columns))


def _sums(fit: Fit, labels: Any, columns: dict[str, Array] | Table) -> Sums | str:
    if not is_classical(fit):
        return NO_SUMS
    squares, df = (np.array(columns[name])[: len(labels)] for name in ("Sum Sq", "Df"))
    error_squares, error_df, count = (np.full(len(labels), value) for value in (fit.rss, fit.df_residual, fit.nobs))
    return Sums(labels, squares, df, error_squares, error_df, count, model_squares(fit) + fit.rss)
