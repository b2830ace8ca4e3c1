"""The record of a fit."""

from dataclasses import dataclass

import numpy as np

from linfit._caching import cached_property
from linfit._design.design import Design
from linfit._design.fit_rows import FitRows
from linfit._design.survey import Survey
from linfit._design.translation import Translation
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array
from linfit._linalg.solution import Solution
from linfit._variables.spec import RowArgument


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A robust covariance of the effects."""

    kind: str
    covariance: Array
    undefined: Array | None = None  # The projection on directions in which it has no value.
    cluster: RowArgument | None = None
    clusters: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    rows: FitRows
    survey: Survey
    tol: float
    singular_ok: bool
    solution: Solution
    sandwich: Sandwich | None = None
    steps: Table | None = None  # How `step` chose it.

    @property
    def design(self) -> Design:
        return self.rows.design

    @cached_property
    def translation(self) -> Translation:
        return Translation(self.design, self.solution)

    @property
    def response(self) -> int:
        """Which of the sample's responses this is the fit of."""
        return self.solution.first

    @property
    def shift(self) -> float:
        """What was taken from the response. If it is not zero, the first working column is the constant."""
        return self.design.response_shift[self.response]

    @property
    def working_coef(self) -> Array:
        coef = self.solution.coef[:, 0].copy()
        if self.shift:
            coef[0] += self.shift
        return coef

    @property
    def working_effects(self) -> Array:
        effects = self.solution.effects[:, 0].copy()
        effects[:1] += self.shift * self.solution.triangle[:1, :1].ravel()
        return effects

    @property
    def response_text(self) -> str:
        """The left side of the formula; for one of several responses, its own part of that."""
        node = self.design.formula.response
        assert node is not None
        one_of_many = len(self.design.responses) > self.solution.coef.shape[1]
        return node.children[self.response].label if one_of_many else node.label

    @property
    def formula(self) -> str:
        """The formula, as text."""
        formula = self.design.formula
        if len(self.design.responses) == self.solution.coef.shape[1]:
            return formula.text
        return f"{self.response_text} ~ {formula.right_side(formula.labels)}"

    @property
    def terms(self) -> list[str]:
        """The labels of the terms, in R's order and without the intercept."""
        return list(self.design.formula.labels)

    @property
    def nobs(self) -> int:
        """The number of rows used, not counting those of weight zero."""
        return self.survey.positive

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self.solution.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom, `nobs - rank`."""
        return self.nobs - self.rank

    @property
    def rss(self) -> float:
        """The residual sum of squares, weighted if the fit is."""
        return float(self.solution.residual_products[0, 0]) if self.df_residual else 0.0

    @property
    def sigma(self) -> float:
        """The residual standard error, √(RSS / (n − k)); NaN with no residual degrees of freedom."""
        return (self.rss / self.df_residual) ** 0.5 if self.df_residual else np.nan

    @property
    def test_df(self) -> int:
        """The degrees of freedom of t and F tests: one less than the number of clusters, or the residual ones."""
        return self.sandwich.clusters - 1 if self.sandwich and self.sandwich.clusters else self.df_residual


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What users hold of a fit. The record is kept out of sight, so that editors offer only the documented names."""

    _fit: Fit


def record_of(model: object) -> Fit:
    """The record behind a fit of one response that the user has passed."""
    if not isinstance(model, Model) or model._fit.solution.coef.shape[1] != 1:
        raise LinfitError(f"expected a fit of one response, as lf.lm returns, but got {type(model).__name__}")
    return model._fit
