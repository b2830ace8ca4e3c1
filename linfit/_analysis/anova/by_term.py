"""Analysis of variance by term: sequential, Type II and Type III."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from linfit._analysis.anova.nested import compare
from linfit._analysis.anova.type_three import TypeThree
from linfit._analysis.anova.type_two import type_two
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, listed
from linfit._fit import Fit, Model, record_of
from linfit._inference.estimates import covariance_notes, f_statistic, f_tail, hypothesis_of, require_classical
from linfit._inference.goodness import PERFECT, is_perfect
from linfit._linalg.arrays import Array, quiet


class AnovaTable(Table):
    """An analysis of variance with a row for each term.

    Examples
    --------
    >>> lf.lm("y ~ x + z", df).anova().index.tolist()
    ['x', 'z', 'Residuals']
    """

    _metadata = ["_style", "_nobs"]  # noqa: RUF012
    _nobs: int

    @quiet
    def effect_sizes(self) -> Table:
        """Partial η² = SS / (SS + RSS), and partial ω² = df(F − 1) / (df(F − 1) + n), which may be negative.

        Examples
        --------
        >>> lf.lm("y ~ z + g", df).anova(type=2).effect_sizes()
          Partial eta^2 Partial omega^2
        z ...
        """
        if "Sum Sq" not in self.columns:
            raise LinfitError("effect sizes need sums of squares, which a robust fit's table does not have")
        squares, df, f = (self[name].to_numpy(float) for name in ("Sum Sq", "Df", "F value"))
        excess = df[:-1] * (f[:-1] - 1)
        sizes = {
            "Partial eta^2": squares[:-1] / (squares[:-1] + squares[-1]),
            "Partial omega^2": excess / (excess + self._nobs),
        }
        return Table.of(sizes, self.index[:-1], Style())


@quiet
def anova(fit: Fit, *bigger: Model, type: Literal[1, 2, 3] = 1) -> Table:
    """The analysis of variance of one fit, or the comparison of nested ones.

    Parameters
    ----------
    *bigger : LinearModel
        Further fits to the same rows, weights and response, each nested in the next or containing it.
    type : {1, 2, 3}
        1 tests each term after the earlier ones, and 2 after all that do not contain it. 3 tests its marginal
        means, with equal weights and covariates at their means. No type depends on the contrasts.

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
    check_choice("type", type, (1, 2, 3))
    if bigger:
        if type != 1:
            raise LinfitError("type applies to the table of one fit, not to a comparison of fits")
        return compare([fit, *map(record_of, bigger)])
    return _sequential(fit) if type == 1 else _marginal(fit, type)


def term_effects(fit: Fit) -> list[slice]:
    """Which effects belong to each term of the layout."""
    edges = fit.solution.kept.searchsorted(fit.design.layout.edges).tolist()
    return list(map(slice, edges, edges[1:]))


def _sequential(fit: Fit) -> Table:
    require_classical(fit, "a sequential analysis of variance", "Use anova(type=2) or anova(type=3).")
    effects = fit.working_effects
    parts = [effects[own] for own in term_effects(fit)[fit.design.formula.intercept :]]
    labels = [label for label, part in zip(fit.terms, parts, strict=True) if len(part)]
    df = np.array([len(part) for part in parts if len(part)] + [fit.df_residual])
    squares = np.array([part @ part for part in parts if len(part)] + [fit.rss])
    means = squares / df
    columns = {"Df": df, "Sum Sq": squares, "Mean Sq": means}
    heading = f"Analysis of Variance Table\n\nResponse: {fit.response_text}"
    return _table(fit, labels, columns, means[:-1] / means[-1], heading)


def _marginal(fit: Fit, type: int) -> Table:
    notes = []
    if type == 2:
        hypotheses = [type_two(fit, term) for term in range(len(fit.terms))]
    else:
        tests = TypeThree(fit)
        found = [tests.estimates(term) for term in range(len(fit.terms))]
        hypotheses = [hypothesis_of(estimates) for estimates, _ in found]
        if partial := [label for label, (_, whole) in zip(fit.terms, found, strict=True) if not whole]:
            notes.append(
                f"Empty cells or aliased columns leave only part of the hypothesis estimable for {listed(partial)}. "
                "That part is tested, on fewer degrees of freedom."
            )
    df = np.array([hypothesis.df for hypothesis in hypotheses] + [fit.test_df])
    f = np.array([f_statistic(fit, hypothesis) for hypothesis in hypotheses])
    columns = {"Df": df}
    if fit.sandwich is None:
        squares = [hypothesis.sum_of_squares if hypothesis.df else np.nan for hypothesis in hypotheses]
        columns = {"Sum Sq": np.array([*squares, fit.rss])} | columns
    notes += covariance_notes(fit, bool(np.isnan(f[df[:-1] > 0]).any()))
    heading = f"Anova Table (Type {'I' * type} tests)\n\nResponse: {fit.response_text}"
    return _table(fit, fit.terms, columns, f, heading, notes)


def _table(
    fit: Fit, labels: list[str], columns: dict[str, Array], f: Array, heading: str, notes: Sequence[str] = ()
) -> Table:
    df, statistic = columns["Df"], "F value" if fit.sandwich is None else "F"
    f = np.append(f, np.nan)
    columns = columns | {statistic: f, "Pr(>F)": f_tail(f, df, df[-1])}
    undefined = {(label, name) for label, count in zip(labels, df, strict=False) if count for name in columns}
    notes = (*notes, PERFECT) if is_perfect(fit) else tuple(notes)
    style = Style("anova", heading, "", notes, 0, frozenset({*undefined, ("Residuals", "Mean Sq")}))
    return AnovaTable.of(columns, [*labels, "Residuals"], style).carrying(_nobs=fit.nobs)
