"""The fit of repeated measures: each subject's mean in each cell, analysed within subjects and then between them."""

from functools import cached_property
from math import prod

import numpy as np

from linfit._analysis.strata.combination import columns_with, combine
from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Stratum, Trial, floors_of, solved
from linfit._linalg.arrays import Array, column_norms
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import Solution


class Measures:
    """Arrays have a last axis of measures, unless they say that it is of subjects."""

    def __init__(self, trial: Trial, subjects: Subjects) -> None:
        rows = trial.pooled.rows.held
        assert rows is not None
        self.trial, self.subjects, measures = trial, subjects, subjects.measures
        columns = rows.written_out()
        self.floors = floors_of(trial.pooled, columns)
        self.columns = measures.sums(columns) / measures.sizes  # [B Y], transposed.

    @cached_property
    def _means(self) -> Array:
        """Of the columns, by subject."""
        return np.asarray(self.subjects.owners.sums(self.columns) / self.subjects.owners.sizes)

    @cached_property
    def _deviations(self) -> Array:
        return np.asarray(self.columns - self._means.take(self.subjects.owners.codes, axis=1))

    @cached_property
    def _within(self) -> Solution:
        owners = self.subjects.owners
        return solved(self.trial.pooled, self._deviations, len(owners.codes) - len(owners), self.floors).solution

    @cached_property
    def within_basis(self) -> Array:
        """The orthonormal weights that give each effect within subjects."""
        return np.asarray(self._within.root.T @ self._deviations[:-1])

    @cached_property
    def between_basis(self) -> Array:
        """By subject, an orthonormal basis of the model's columns that are constant in each, and its covariates' means.

        A subject's mean of the other columns only tells which cells it lacks. Their effects are known from within
        subjects, so they cost no degrees of freedom here.
        """
        layout, within = self.trial.pooled.design.layout, self._within
        varying = columns_with(layout, self.subjects.covariates)
        mixtures = np.hstack([within.null_basis, np.eye(layout.width)[:, varying]])
        sources = np.concatenate([within.dependent, np.flatnonzero(varying)])
        columns = (self._means[:-1] * np.sqrt(self.subjects.owners.sizes)).T @ mixtures
        thresholds = np.maximum(self.trial.pooled.tol * column_norms(columns), self.floors[sources])
        thresholds[np.isin(sources, self.trial.pooled.solution.aliased)] = np.inf
        basis, triangle = np.linalg.qr(columns)
        kept = pivot(triangle, thresholds).kept
        return np.asarray((basis @ np.linalg.qr(triangle[:, kept])[0]).T)

    @property
    def replicates(self) -> Stratum | None:
        """The stratum of the rows within a measure, if there are several."""
        return self.trial.strata[-1] if self.subjects.has_replicates else None

    @cached_property
    def combination(self) -> tuple[Solution, Array]:
        """The solution, and the weights on the rows that give each of its effects."""
        owners, measures = self.subjects.owners, self.subjects.measures
        roots = np.sqrt(owners.sizes)
        parts = (self._means * roots) @ self.between_basis.T
        between = solved(self.trial.pooled, parts, len(self.between_basis), self.floors).solution
        inner = [self.replicates.fit.solution] if self.replicates else []
        solution, (*inner_map, within_map, between_map) = combine(self.trial, [*inner, self._within, between])

        by_subject = between_map @ between.root.T @ parts[:-1] @ self.between_basis / roots
        weights = within_map @ self.within_basis + by_subject.take(owners.codes, axis=1)
        weights = (weights / measures.sizes).take(measures.codes, axis=1)
        if self.replicates:
            weights += inner_map[0] @ self.trial.basis(self.replicates)
        return solution, weights

    @cached_property
    def residuals(self) -> Array:
        """Those within subjects, plus each subject's own."""
        owners, roots = self.subjects.owners, np.sqrt(self.subjects.owners.sizes)
        weights = np.append(-self._within.coef, 1)
        own = weights @ self._means * roots
        own -= (self.between_basis @ own) @ self.between_basis
        return np.asarray(weights @ self._deviations + (own / roots).take(owners.codes))

    @cached_property
    def _complete(self) -> Array:
        """[B Y] for the subjects who have every cell, as tables of those by cells."""
        owners, cells = self.subjects.owners, self.subjects.cells
        members = np.flatnonzero((owners.sizes == prod(self.subjects.shape)).take(owners.codes))
        members = members[np.argsort(owners.codes[members] * len(cells) + cells.codes[members], kind="stable")]
        return np.asarray(self.columns.take(members, axis=1).reshape(len(self.columns), -1, len(cells)))

    def complete_epsilon(self, stratum: Stratum) -> float | None:
        """Greenhouse and Geisser's ε from the complete subjects alone, or None if they leave no residuals."""
        if not (count := self._complete.shape[1]):
            return None
        basis = self.subjects.contrast_basis(stratum)
        parts, contrasts = (self._complete @ basis.T).reshape(len(self.columns), -1), len(basis)
        fit = solved(self.trial.pooled, parts, count * contrasts, self.floors)
        residuals = (np.append(-fit.solution.coef, 1) @ parts).reshape(count, -1)
        if fit.df_residual <= 0 or not residuals.any():
            return None
        roots = np.linalg.svd(residuals, compute_uv=False) ** 2
        return float(roots.sum() ** 2 / (roots @ roots) / contrasts)
