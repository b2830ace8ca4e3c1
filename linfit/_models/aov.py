"""Designed experiments with error strata: `aov`, and the fit that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Concatenate

import pandas as pd

from linfit._analysis.anova import by_term
from linfit._analysis.anova.types import AnovaType
from linfit._analysis.means.predictors import Names
from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.error_terms import split_errors, with_factors
from linfit._analysis.strata.residuals import fitted, residuals
from linfit._analysis.strata.summary import StrataSummary, summary_of
from linfit._analysis.strata.tables import (
    Correction,
    anova_table,
    components_table,
    sphericity_tests,
    tidy_frame,
)
from linfit._analysis.strata.trial import Trial, fit_strata
from linfit._data.chunk import Source
from linfit._data.contrasts import Contrasts
from linfit._data.values import Numbers
from linfit._display.markup import as_html
from linfit._display.table import Table
from linfit._display.text import Section, plain
from linfit._errors import DataError, FormulaError, LinfitError, NoSuchResult
from linfit._fit import Fit
from linfit._fitting.aliasing import TOL
from linfit._fitting.arguments import contrasts_of, formula_of, source_of, with_arguments
from linfit._fitting.fit import fit_model
from linfit._formula.formula import check_text
from linfit._formula.tree import Name, Node
from linfit._models.binding import Bound
from linfit._models.linear import OneModel
from linfit._plots.diagnostic import plot_experiment
from linfit._storage.files import save_experiment
from linfit._variables.spec import Spec

# What is asked of the coefficients and the covariance that the strata give together.
_OVER_STRATA = ("emmeans", "emtrends", "estimate", "linear_hypothesis")


def _method[**P, T](function: Callable[Concatenate[Combined, P], T]) -> Callable[Concatenate[AovModel, P], T]:
    @wraps(function)
    def bound(self: AovModel, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(self._combined, *args, **kwargs)

    return bound


@dataclass(frozen=True, eq=False, repr=False)
class AovModel(OneModel):
    """An experiment with error strata, as `aov` returns it.

    Means, `estimate` and `linear_hypothesis` take each effect from its own stratum. In repeated measures, each mean,
    contrast and slope has its own error. Otherwise errors are pooled by stratum, with Satterthwaite's df.
    Without `Error()` it has a LinearModel's other analyses too. `update`, `step` and `robust` return a LinearModel.

    Examples
    --------
    >>> trial = lf.aov("y ~ h + Error(g)", df)
    >>> trial.strata
    ['g', 'Within']
    >>> trial.emmeans("h").pairs()["df"].tolist()
    [6.0]
    """

    _combined: Combined

    @property
    def _trial(self) -> Trial:
        return self._combined.trial

    def _record(self, name: str) -> Fit:
        if name in _OVER_STRATA:
            return self._combined.fit
        if name == "nobs" or not self._trial.errors.terms:
            return self._trial.pooled
        raise NoSuchResult(
            f"{name} is for a fit with one error, and this has Error() strata. Use anova, emmeans or estimate; or "
            "lf.lm with the units as fixed effects."
        )

    @property
    def formula(self) -> str:  # type: ignore[override]
        """The formula, as text."""
        return self._trial.formula

    @property
    def strata(self) -> list[str]:
        """The labels of the strata, from the largest units down. One with no degrees of freedom is left out."""
        return self._combined.strata

    @property
    def residuals(self) -> "pd.Series[float]":  # type: ignore[override]
        """Those of the last stratum, with the data's index: what neither the treatments nor the units explain."""
        return residuals(self._combined)

    @property
    def fitted(self) -> "pd.Series[float]":  # type: ignore[override]
        """The response less the `residuals`, with the data's index. They include the effects of the units."""
        return fitted(self._combined)

    plot = _method(plot_experiment)
    save = _method(save_experiment)  # type: ignore[assignment, arg-type]

    def summary(self) -> StrataSummary:  # type: ignore[override]
        """R's tables, stratum by stratum, and below them any tests of sphericity and corrected tests.

        Examples
        --------
        >>> lf.aov("y ~ h + Error(g)", df).summary()
        <BLANKLINE>
        Error: g
                  Df Sum Sq Mean Sq F value Pr(>F)
        ...
        Error: Within
        ...
        """
        return summary_of(self._combined)

    def anova(  # type: ignore[override]
        self, *given: Any, type: AnovaType = 1, correction: Correction | None = "auto", by: Names | None = None
    ) -> Table:
        """The tests of all strata in one table, indexed by stratum and term.

        Parameters
        ----------
        *given
            `type` and `correction`, by position. Or, without `Error()`, bigger fits to compare with this one.
        type : {1, 2, 3, "I", "II", "III"}
            As for a linear model, within each stratum. Groups may be unequal, but types 2 and 3 need units of equal
            size, such as subjects who each have every condition.
        correction : {"auto", "GG", "HF", None}
            "auto" corrects repeated measures by Greenhouse and Geisser's ε, tests a slope against the subjects' own,
            and applies Box's correction to units of unequal size. If a term then has an error of its own, the table
            has a column `Den Df`. "GG" and "HF" only multiply the degrees of freedom of complete repeated measures,
            by that ε or by Huynh and Feldt's. None gives R's table.
        by : str or list, optional
            Without `Error()`, as for a linear model.

        Examples
        --------
        >>> table = lf.aov("y ~ h + Error(g)", df).anova(correction=None)
        >>> table.loc["Within", "Df"].to_dict()
        {'h': 1, 'Residuals': 6}
        """
        bigger = given if any(isinstance(other, Bound) for other in given) else ()
        if bigger and self._trial.errors.terms:
            raise LinfitError("fits with error strata are not compared. Each term has its test in anova() of one fit.")
        if given and not bigger:
            if len(given) > 2 or type != 1 or (len(given) == 2 and correction != "auto"):
                raise LinfitError("anova takes one type and one correction, by position or by name")
            type, correction = given[0], given[1] if len(given) == 2 else correction
        if bigger or by is not None:
            return by_term.anova(self._record("anova(by=)"), *bigger, type=type, by=by)
        return anova_table(self._combined, type, correction)

    def sphericity(self) -> Table:
        """Mauchly's test, both ε, and the corrected sequential tests, for each term within subjects.

        A stratum with one contrast, as a factor of two levels has, is always spherical and has no rows.

        Examples
        --------
        >>> times = {"id": sorted([1, 2, 3, 4] * 3), "t": list("abc") * 4, "y": [1, 2, 4, 2, 4, 5, 2, 2, 7, 4, 6, 6]}
        >>> lf.aov("y ~ t + Error(id/t)", times).sphericity().columns.tolist()
        ['Test statistic', 'p-value', 'GG eps', 'Pr(>F[GG])', 'HF eps', 'Pr(>F[HF])']
        """
        return sphericity_tests(self._combined)

    def variance_components(self) -> Table:
        """The variance of each error term's effects, by equating the residual mean squares to their expectations.

        An estimate may be negative, and is shown as such.

        Examples
        --------
        >>> components = lf.aov("y ~ h + Error(g)", df).variance_components()
        >>> components.index.tolist(), components.columns.tolist()
        (['g', 'Within'], ['Variance'])
        """
        return components_table(self._combined)

    def tidy(self, *, correction: Correction | None = "auto") -> pd.DataFrame:  # type: ignore[override]
        """The sequential tests as a plain DataFrame, with broom's columns in snake_case.

        Parameters
        ----------
        correction : {"auto", "GG", "HF", None}
            As for `anova`. Where that has `Den Df`, this has `den_df`.

        Examples
        --------
        >>> lf.aov("y ~ h + Error(g)", df).tidy(correction=None).columns.tolist()
        ['stratum', 'term', 'df', 'sumsq', 'meansq', 'statistic', 'p_value']
        """
        return tidy_frame(self._combined, correction)

    def _sections(self) -> list[Section]:
        gap = [] if self._trial.errors.terms else [""]
        return [f"\nCall:\naov(formula = {self.formula})", *gap, *self.summary()._sections()]

    def __repr__(self) -> str:
        return plain(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def aov(
    formula: str,
    data: Any = None,
    *,
    subset: Any = None,
    contrasts: Contrasts = None,
    env: Mapping[str, Any] | None = None,
) -> AovModel:
    """Analyse a designed experiment in its error strata, as R's `aov` does.

    Parameters
    ----------
    formula : str
        The treatments, and in `Error()` the units: "y ~ V*N + Error(block/V)" for a split plot, or
        "y ~ group*time + Error(subject/time)" for repeated measures. A column inside `Error()` is a factor, even if
        it holds numbers. With no `Error()` there is one stratum.
    data : DataFrame, dict or Table
        As for `lm`, but with `Error()` it must be in memory. Rows with a missing value are dropped.
    subset, contrasts, env : optional
        As for `lm`. No result depends on the choice among complete contrasts.

    Examples
    --------
    >>> lf.aov("y ~ h + Error(g)", df).tidy()["stratum"].tolist()
    ['g', 'g', 'Within', 'Within']
    """
    check_text(formula)
    treatments, errors = split_errors(formula)
    source = source_of(data, formula, env)
    if errors.terms and not source.whole:
        raise DataError(
            "Error() needs the rows in memory, as each is compared with the others of its unit. Read the columns "
            "that the formula names into a DataFrame."
        )
    read = formula_of(treatments, source)
    if read.response is None:
        raise FormulaError(f"the formula needs a response on the left of a '~', as in 'y {read.text[:60]}'")
    if read.absorbed:
        raise read.absorbed[0][0].error("aov absorbs no factors", "Name the units in Error(), or use lf.lm.")
    own = {node.key for node in read.variables}
    required = tuple(node for key, node in errors.variables.items() if key not in own)
    spec = Spec(read, {}, contrasts_of(contrasts), required=required)
    spec, source = with_arguments(spec, source, env, subset=subset)
    numbered = [node for node in read.variables if node.key in errors.variables and _holds_numbers(node, source)]
    spec = replace(spec, formula=with_factors(read, {node.key for node in numbered}))
    pooled = fit_model(spec, source, tol=TOL, singular_ok=True)
    if len(pooled.design.responses) > 1:
        raise read.response.error(
            "aov takes one response",
            "Put repeated measures in one column, with a row for each (DataFrame.melt). lf.lm fits several responses.",
        )
    converted = tuple(node.label for node in numbered)
    return AovModel(Combined(fit_strata(" ".join(formula.split()), pooled, errors, converted)))


def _holds_numbers(node: Node, source: Source) -> bool:
    if not isinstance(node, Name) or node.name not in source.header:
        return False
    value = source.first([node.name]).read(node.name)
    return isinstance(value, Numbers) and value.kind != "logical"
