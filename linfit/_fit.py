"""The record of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit._design.design import Design
from linfit._design.fit_rows import FitRows
from linfit._design.survey import Survey
from linfit._design.translation import Translation
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._formula.matrices import one_response
from linfit._linalg.arrays import Array
from linfit._linalg.covariance import Classical, Covariance
from linfit._linalg.solution import Solution
from linfit._linalg.triangle import Triangle


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    rows: FitRows
    survey: Survey
    tol: float
    singular_ok: bool
    solution: Solution
    own_covariance: Covariance | None = None  # In place of the classical one: a sandwich, or an experiment's.
    steps: Table | None = None  # How `step` chose it.

    @property
    def design(self) -> Design:
        return self.rows.design

    @cached_property
    def translation(self) -> Translation:
        return Translation(self.design, self.solution)

    @cached_property
    def covariance(self) -> Covariance:
        return self.own_covariance or Classical(self.sigma**2, self.df_residual)

    @property
    def response(self) -> int:
        """Which of the design's responses this is the fit of."""
        return self.solution.first

    @property
    def responses(self) -> slice:
        return slice(self.response, self.response + len(self.solution.rss))

    def unshifted(self, responses: Array, columns: Array) -> Array:
        """Undo the responses' shifts, given the responses and the working columns in any common coordinates.

        A response is shifted only if the first working column is the constant. No other code need know of it.
        """
        return responses + columns[:, :1] * self.design.response_shift[self.responses] if columns.size else responses

    @cached_property
    def working_coef(self) -> Array:
        """The coefficients of the working columns, with a column for each response."""
        return self.unshifted(self.solution.coef, np.eye(self.solution.width, 1))

    @cached_property
    def separable_triangle(self) -> Triangle:
        """The triangle that sub-models are taken from. Its block must not be tied to other columns by a shift."""
        reduced, links = self.solution.reduced, self.design.layout.links
        tied = links is not None and np.isin([links.rows, links.columns], reduced.eliminated).any()
        return reduced.restored(reduced.eliminated) if tied else reduced

    def without_rows(self) -> Fit:
        """The fit's description and solution alone, for a result that must not carry the data."""
        covariance = self.own_covariance and self.own_covariance.without_rows()
        return replace(self, rows=self.rows.without_rows(), own_covariance=covariance)

    def __deepcopy__(self, memo: object) -> Fit:
        return self  # It never changes.

    @property
    def response_text(self) -> str:
        """The left side of the formula; for one of several responses, its own part of that."""
        node = self.design.formula.response
        assert node is not None
        one_of_many = len(self.design.responses) > self.solution.coef.shape[1]
        return one_response(node, self.design.responses, self.response)[0] if one_of_many else node.label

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
        return self.design.of_terms(self.design.formula.labels)

    @property
    def nobs(self) -> int:
        """The number of rows used, not counting those of weight zero."""
        return self.survey.positive

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, counting those of any absorbed factors."""
        absorption = self.design.absorption
        return self.solution.rank if absorption is None else self.solution.rank + absorption.rank - 1

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom, `nobs - rank`."""
        return self.nobs - self.rank

    @property
    def rss(self) -> float:
        """The residual sum of squares, weighted if the fit is."""
        return float(self.solution.rss[0]) if self.df_residual else 0.0

    @property
    def sigma(self) -> float:
        """The residual standard error, √(RSS / (n − k)); NaN with no residual degrees of freedom."""
        return (self.rss / self.df_residual) ** 0.5 if self.df_residual else np.nan


class Model:
    """What users hold of one fit. The record is kept out of sight, so that editors offer only the documented names."""

    def _record(self, name: str) -> Fit:
        raise NotImplementedError


def record_of(model: object) -> Fit:
    """The record behind a fit of one response that the user has passed."""
    if not isinstance(model, Model):
        raise LinfitError(f"expected a fit of one response, as lf.lm returns, but got {type(model).__name__}")
    return model._record("this call")
