"""A fit of several responses, from one decomposition."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._analysis.anova.multivariate import Test, compare_multivariate, manova
from linfit._analysis.report.summary import Summary, call_text
from linfit._analysis.selection.update import update
from linfit._binding import value
from linfit._display import numbers
from linfit._display.printable import Printable
from linfit._display.table import Table
from linfit._display.text import Column, Grid, Section
from linfit._errors import LinfitError, nearest
from linfit._fit import Fit, Model
from linfit._model import LinearModel


class Summaries(Printable, dict[str, Summary]):
    """A summary for each response, by name.

    Examples
    --------
    >>> list(lf.lm("cbind(y, z) ~ x", df).summary())
    ['y', 'z']
    """

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        return [part for name, summary in self.items() for part in (f"Response {name} :", *summary._sections(), "")]


class MultivariateModel(Printable, Model):
    """The fit of `cbind(y1, y2, ...) ~ ...`. `fit["y1"]` is the LinearModel of one response, on the same rows.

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

    def __iter__(self) -> Iterator[str]:
        return iter(self.responses)

    def __getitem__(self, name: str) -> LinearModel:
        if name not in self.responses:
            raise LinfitError(f"there is no response {name!r}. {nearest(name, self.responses)}")
        position = self.responses.index(name)
        return LinearModel(replace(self._fit, solution=self._fit.solution.for_response(position)))

    def _each(self, name: str) -> pd.DataFrame:
        return self._joined([getattr(self[response], name) for response in self])

    def _joined(self, columns: "list[pd.Series[Any]]") -> pd.DataFrame:
        return pd.DataFrame(np.column_stack(columns), index=columns[0].index, columns=self.responses)

    coef = property(lambda self: self._each("coef"), doc="The coefficients, with a column for each response.")
    se = property(lambda self: self._each("se"), doc="Their standard errors.")
    fitted = property(lambda self: self._each("fitted"), doc="The fitted values.")
    residuals = property(lambda self: self._each("residuals"), doc="The residuals.")
    aliased = value(LinearModel.aliased.function, LinearModel.aliased.__doc__)
    formula = value(LinearModel.formula.function, LinearModel.formula.__doc__)
    terms = value(LinearModel.terms.function, LinearModel.terms.__doc__)
    nobs = value(LinearModel.nobs.function, LinearModel.nobs.__doc__)
    rank = value(LinearModel.rank.function, LinearModel.rank.__doc__)
    df_residual = value(LinearModel.df_residual.function, LinearModel.df_residual.__doc__)

    def summary(self) -> Summaries:
        """A summary for each response.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).summary()["y"].df_residual
        8
        """
        return Summaries({name: self[name].summary() for name in self})

    def anova(self, *bigger: "MultivariateModel", test: Test = "Pillai") -> Table:
        """The sequential multivariate analysis of variance, or the comparison of nested fits.

        Parameters
        ----------
        test : {"Pillai", "Wilks", "Hotelling-Lawley", "Roy"}

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).anova(test="Wilks").columns.tolist()
        ['Df', 'Wilks', 'approx F', 'num Df', 'den Df', 'Pr(>F)']
        """
        if not bigger:
            return manova(self._fit, test)
        models = [self, *bigger]
        if not all(isinstance(model, MultivariateModel) for model in models):
            raise LinfitError("the fits have different responses")
        return compare_multivariate([m._fit for m in models], [[m[name]._fit for name in m] for m in models], test)

    def predict(self, newdata: Any = None) -> pd.DataFrame:
        """The predicted means, with a column for each response. Each response's own fit has the intervals.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).predict({"x": [1]}).shape
        (1, 2)
        """
        return self._joined([self[name].predict(newdata) for name in self])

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

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each response and coefficient.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).tidy()["response"].tolist()
        ['y', 'y', 'z', 'z']
        """
        return _stacked({name: self[name].tidy(level) for name in self})

    def glance(self) -> pd.DataFrame:
        """A row for each response.

        Examples
        --------
        >>> len(lf.lm("cbind(y, z) ~ x", df).glance())
        2
        """
        return _stacked({name: self[name].glance() for name in self})

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        coef = self.coef
        texts = np.reshape(numbers.common(coef.to_numpy().ravel(), 4), coef.shape)
        width = max(map(len, texts.ravel()), default=0)
        columns = [
            Column(name, [text.replace("NaN", "NA").rjust(width) for text in cells], left=True)
            for name, cells in zip(self, texts.T, strict=True)
        ]
        return [call_text(self._fit), "Coefficients:", Grid([Column("", list(coef.index), True)], columns, 2), ""]


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["response"]).reset_index(level=0).reset_index(drop=True)


def wrapped(fit: Fit) -> LinearModel | Any:
    return MultivariateModel(fit) if len(fit.design.responses) > 1 else LinearModel(fit)
