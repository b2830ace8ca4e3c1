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
from linfit._inference.estimates import f_tail, is_classical, require_classical
from linfit._inference.f_tests import FTest, gain_test
from linfit._inference.goodness import PERFECT, is_perfect, model_squares
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array, quiet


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
    number = type_number(type)
    if bigger:
        if number != 1 or by is not None:
            option = "type" if by is None else "by"
            raise LinfitError(f"{option} applies to the table of one fit, not to a comparison of fits")
        return _recast(compare([fit, *map(record_of, bigger)]))
    if by is not None:
        if number != 3:
            raise LinfitError("simple effects are Type III tests, so by needs type=3")
        simple = simple_effects(fit, by)
        return _recast(simple).carrying(_sums=_sums(fit, simple.index, simple))
    return _sequential(fit) if number == 1 else _marginal(fit, number)


def _recast(table: Table) -> AnovaTable:
    return AnovaTable.of(table, table.index, table._style)


def _sequential(fit: Fit) -> AnovaTable:
    require_classical(fit, "a sequential analysis of variance", "Use anova(type=2) or anova(type=3).")
    gains = Submodels(fit).sequence()[fit.design.spans_constant :]
    tests = {label: gain_test(fit, gain) for label, gain in zip(fit.terms, gains, strict=True) if gain.df}
    columns = _columns(fit, list(tests.values()))
    columns = {"Df": columns["Df"], "Sum Sq": columns["Sum Sq"], "Mean Sq": columns["Sum Sq"] / columns["Df"]} | columns
    return _table(fit, list(tests), columns, "Analysis of Variance Table")


def _marginal(fit: Fit, type: int) -> AnovaTable:
    tests, notes = (type_two(fit), []) if type == 2 else TypeThree(fit).tests()
    if idle := [label for label, test in zip(fit.terms, tests, strict=True) if not test.df]:
        notes.append(idle_note(idle))
    notes += fit.covariance.notes(any(test.df and np.isnan(test.f) for test in tests))
    return _table(fit, fit.terms, _columns(fit, tests), f"Anova Table (Type {'I' * type} tests)", notes)


def _columns(fit: Fit, tests: Sequence[FTest]) -> dict[str, Array]:
    """With a last row for the residuals."""
    df, f, denominators, squares = np.array([*tests, (fit.covariance.test_df, np.nan, np.nan, fit.rss)], float).T
    p = f_tail(f, df, denominators)
    if is_classical(fit):
        return {"Sum Sq": squares, "Df": df.astype(int), "F value": f, "Pr(>F)": p}
    own_df = {"den Df": denominators} if (denominators[:-1] != df[-1]).any() else {}
    return {"Df": df.astype(int), "F": f, **own_df, "Pr(>F)": p}


def _table(fit: Fit, labels: list[str], columns: dict[str, Array], title: str, notes: Sequence[str] = ()) -> AnovaTable:
    undefined = {
        (label, name) for label, count in zip(labels, columns["Df"], strict=False) if count for name in columns
    }
    notes = (*notes, PERFECT) if is_perfect(fit) else tuple(notes)
    heading = f"{title}\n\nResponse: {fit.response_text}"
    style = Style("anova", heading, "", notes, 0, frozenset({*undefined, ("Residuals", "Mean Sq")}))
    return AnovaTable.of(columns, [*labels, "Residuals"], style).carrying(_sums=_sums(fit, labels, columns))


def _sums(fit: Fit, labels: Any, columns: dict[str, Array] | Table) -> Sums | str:
    if not is_classical(fit):
        return "effect sizes need sums of squares, which a robust fit's table does not have"
    squares, df = (np.array(columns[name])[: len(labels)] for name in ("Sum Sq", "Df"))
    error_squares, error_df, count = (np.full(len(labels), value) for value in (fit.rss, fit.df_residual, fit.nobs))
    return Sums(labels, squares, df, error_squares, error_df, count, model_squares(fit) + fit.rss)
