"""A fit of several responses, from one decomposition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd

from linfit._analysis.anova.multivariate import Test, compare_multivariate, manova
from linfit._analysis.anova.types import AnovaType, type_number
from linfit._analysis.report import responses as each
from linfit._analysis.report.stacked import SHOWN, coefficient_grid, stacked_glance, stacked_tidy
from linfit._analysis.report.summary import Summary, call_text
from linfit._analysis.selection.update import update
from linfit._display.printable import Printable
from linfit._display.table import Table
from linfit._display.text import Note, Section
from linfit._errors import LinfitError, NoSuchKey, check_choice, nearest
from linfit._fit import Fit, Model
from linfit._fitting.refit import changed_formula, refit, row_conditions
from linfit._inference.coefficients import coef_matrix
from linfit._inference.goodness import Measures
from linfit._inference.multiplicity import Adjustment
from linfit._inference.new_rows import on_rows
from linfit._inference.places import Places
from linfit._inference.residuals import fitted_values, residual_values
from linfit._linalg.arrays import Array
from linfit._models.binding import method, no_attribute, value
from linfit._models.linear import LinearModel
from linfit._storage.files import save


class Summaries(Printable, Mapping[str, Summary]):
    """A summary for each response, by name.

    Examples
    --------
    >>> list(lf.lm("cbind(y, z) ~ x", df).summary())
    ['y', 'z']
    """

    def __init__(self, model: MultivariateModel) -> None:
        self._model = model

    def __getitem__(self, name: str) -> Summary:
        return self._model[name].summary()

    def __iter__(self) -> Iterator[str]:
        return iter(self._model)

    def __len__(self) -> int:
        return len(self._model.responses)

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        names = self._model.responses[: SHOWN if brief and len(self) > 2 * SHOWN else None]
        sections = [part for name in names for part in (f"Response {name} :", *self[name]._sections(), "")]
        return sections + [f"... and {len(self) - SHOWN:,} more responses"] * (len(names) < len(self))


class MultivariateModel(Printable, Model):
    """The fit of `cbind(y1, y2, ...) ~ ...`, or of a matrix. `fit["y1"]` is the LinearModel of one response.

    All responses use the same rows.

    Examples
    --------
    >>> fit = lf.lm("cbind(y, z) ~ x", df)
    >>> fit.coef.shape, fit["z"].formula
    ((2, 2), 'z ~ x')
    """

    @property
    def responses(self) -> list[str]:
        """The names of the responses."""
        return list(self._fit.design.responses)

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return each.response_index(self._fit)

    def __iter__(self) -> Iterator[str]:
        return iter(self._fit.design.responses)

    def keys(self) -> list[str]:
        """The names of the responses, so that `dict(fit)` has each one's own fit.

        Examples
        --------
        >>> dict(lf.lm("cbind(y, z) ~ x", df))["z"].formula
        'z ~ x'
        """
        return self.responses

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            no_attribute(self, name, LinearModel, "fit[response]")

    def __getitem__(self, name: str) -> LinearModel:
        if str(name) not in self._names:
            raise NoSuchKey(f"there is no response {name!r}. {nearest(name, self.responses)}")
        fit = replace(self._fit, solution=self._fit.solution.for_response(self._fit.design.responses.index(str(name))))
        if fit.solution.reduced.leftover is None or fit.rows.held is None:
            return LinearModel(fit)
        # Among many responses, one is fitted alone, so that its analyses do not carry all the others.
        return LinearModel(refit(fit, changed_formula(fit, ". ~ ."), row_conditions(fit)))

    def _frame(self, values: Array, index: "pd.Index[Any]") -> pd.DataFrame:
        return pd.DataFrame(values, index.view(), self._names.view(), copy=False)

    def _by_row(self, found: tuple[Places, Array]) -> pd.DataFrame:
        return self._frame(found[0].spread(found[1]).T, found[0].index)

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients, with a column for each response."""
        return self._frame(coef_matrix(self._fit), self._fit.design.index)

    @property
    def se(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._frame(each.se_matrix(self._fit), self._fit.design.index)

    @property
    def fitted(self) -> pd.DataFrame:
        """The fitted values."""
        return self._by_row(fitted_values(self._fit))

    @property
    def residuals(self) -> pd.DataFrame:
        """The residuals."""
        return self._by_row(residual_values(self._fit))

    aliased = value(LinearModel.aliased.function)
    formula = value(LinearModel.formula.function, LinearModel.formula.__doc__)
    terms = value(LinearModel.terms.function, LinearModel.terms.__doc__)
    nobs = value(LinearModel.nobs.function, LinearModel.nobs.__doc__)
    rank = value(LinearModel.rank.function, LinearModel.rank.__doc__)
    df_residual = value(LinearModel.df_residual.function, LinearModel.df_residual.__doc__)

    save = method(save)

    def summary(self) -> Summaries:
        """A summary for each response.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).summary()["y"].df_residual
        8
        """
        return Summaries(self)

    def anova(self, *bigger: MultivariateModel, test: Test | Literal["F"] = "Pillai", type: AnovaType = 1) -> Table:
        """The multivariate analysis of variance, or the comparison of nested fits.

        Parameters
        ----------
        test : {"Pillai", "Wilks", "Hotelling-Lawley", "Roy", "F"}
            "F" gives each response's own table instead, one under another.
        type : {1, 2, 3}
            As for `LinearModel.anova`.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).anova(test="Wilks").columns.tolist()
        ['Df', 'Wilks', 'approx F', 'num Df', 'den Df', 'Pr(>F)']
        """
        check_choice("test", test, get_args(Test) if bigger else (*get_args(Test), "F"))
        if test == "F":
            return each.anova_each(self._fit, type_number(type))
        if not bigger:
            return manova(self._fit, test, type)
        if type_number(type) != 1:
            raise LinfitError("type applies to the table of one fit, not to a comparison of fits")
        models = [self, *bigger]
        if not all(isinstance(model, MultivariateModel) for model in models):
            raise LinfitError("the fits have different responses")
        return compare_multivariate([m._fit for m in models], [[m[name]._fit for name in m] for m in models], test)

    def estimate(self, L: Any, *, level: float = 0.95) -> Table:
        """Linear functions of the coefficients, as `LinearModel.estimate` gives them, for each response.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ g", df).estimate("gc - gb").index.tolist()
        [('y', 'gc - gb'), ('z', 'gc - gb')]
        """
        return each.estimate_each(self._fit, L, level)

    def predict(self, newdata: Any = None, *, unseen: Literal["error", "nan"] = "error") -> pd.DataFrame:
        """The predicted means, with a column for each response. Each response's own fit has the intervals.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).predict({"x": [1]}).shape
        (1, 2)
        """
        check_choice("unseen", unseen, ("error", "nan"))
        return self._by_row(
            on_rows(self._fit, newdata, lambda part: part.all_means, len(self._names), lenient=unseen == "nan")
        )

    def update(
        self,
        formula: str | None = None,
        *,
        data: Any = ...,
        weights: Any = ...,
        subset: Any = ...,
        offset: Any = ...,
        contrasts: Any = ...,
        env: Any = ...,
    ) -> Any:
        """Fit again with some arguments changed, as `LinearModel.update` does.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).update(". ~ . + g").formula
        'cbind(y, z) ~ x + g'
        """
        return wrapped(
            update(
                self._fit,
                formula,
                data=data,
                weights=weights,
                subset=subset,
                offset=offset,
                contrasts=contrasts,
                env=env,
            )
        )

    def tidy(self, level: float = 0.95, *, adjust: Adjustment = "none") -> pd.DataFrame:
        """A row for each response and coefficient.

        Parameters
        ----------
        level : float
        adjust : {"none", "fdr", "holm", "bonferroni", "sidak"}
            Add `p_adjusted`, with each coefficient's tests across the responses as one family.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).tidy()["response"].tolist()
        ['y', 'y', 'z', 'z']
        """
        fit, keys = self._fit, self._names.rename("response")
        coef, se = coef_matrix(fit).T, each.se_matrix(fit).T
        return stacked_tidy(keys, fit.design.index, coef, se, fit.df_residual, fit.translation.estimable, level, adjust)

    def glance(self) -> pd.DataFrame:
        """A row for each response.

        Examples
        --------
        >>> len(lf.lm("cbind(y, z) ~ x", df).glance())
        2
        """
        return stacked_glance(self._names.rename("response"), Measures.of(self._fit))

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        coef, cut = self.coef, brief and len(self._names) > 2 * SHOWN
        grid, more = (
            coefficient_grid(coef.iloc[:, :SHOWN] if cut else coef),
            f"... and {coef.shape[1] - SHOWN:,} more responses",
        )
        chosen, lost = self._fit.survey.chosen, self._fit.survey.chosen - self._fit.survey.complete
        note = Note(f"Rows with a missing value are left out for every response: {lost:,} of {chosen:,}.")
        sections = [call_text(self._fit.design.spec, self.formula), "Coefficients:", grid, *[more] * cut, ""]
        return [*sections, *[note] * bool(lost)]


def wrapped(fit: Fit) -> LinearModel | Any:
    return MultivariateModel(fit) if len(fit.solution.rss) > 1 else LinearModel(fit)
