"""The errors of repeated measures. Subjects are independent, and nothing is assumed of the covariance Σ of their cells.

A sum with the weights w on each subject's cells has the variance Σ w'Σw, over the subjects.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.strata.measures import Measures
from linfit._analysis.strata.weighted import DRAWS, OfSums
from linfit._linalg.arrays import Array, quiet, row_dots
from linfit._linalg.whitened import Whitened

# A contrast of the cells has no residuals if it has fewer degrees of freedom than this share of the subjects.
_NO_DF = 1e-9
# Σ is estimated if it has at most this many cells, and the subjects have at least this share of them.
_MOST_CELLS, _LEAST_FILLED = 1000, 0.5
_OWN = "Each estimate has its own error, from the subjects' values of it."
_UNKNOWN = "An error is NaN where it rests on cells or subjects that leave no residual degrees of freedom."


class Moments(NamedTuple):
    """Quadratic forms in the functions of some sums."""

    variance: Array
    lengths: Array  # The squared length of a function's weights,
    unknown: Array  # and of their part that no residual informs.
    for_df: Array  # What the source's `df` needs.


def _forms(functions: Array, matrix: Array) -> Array:
    return row_dots(functions @ matrix, functions)


class OwnErrors(ABC):
    def __init__(self, measures: Measures) -> None:
        self.measures, self.subjects = measures, measures.subjects

    @abstractmethod
    def moments(self, weights: Array) -> Moments:
        """For sums with these weights on the measures."""

    @abstractmethod
    def df(self, weights: Array, moments: Moments, functions: Array, total: bool) -> Array:
        """Of each function's variance, or of their `total`."""

    def covariance(self, weights: Array) -> "OverSubjects":
        rows, replicates = self.subjects.measures, self.measures.replicates
        sums = rows.sums(weights)
        moments, inner, inner_df = self.moments(sums), np.zeros((len(sums), len(sums))), 1
        if replicates and replicates.gains:  # A covariate varies within the measures, and its slope comes from there.
            deviations = weights - (sums / rows.sizes).take(rows.codes, axis=1)
            inner, inner_df = deviations @ deviations.T * replicates.fit.sigma**2, replicates.fit.df_residual
        usual, df = self.measures.trial.pooled.sigma**2, self.measures.between_df
        return OverSubjects(
            usual, df, moments.variance + inner, (_OWN,), _UNKNOWN, self, sums, moments, inner, inner_df
        )


@dataclass(frozen=True, eq=False)
class OverSubjects(OfSums):
    source: OwnErrors
    weights: Array  # On the measures.
    moments: Moments
    inner: Array  # What the rows within a measure add to the covariance.
    inner_df: int

    def variances(self, functions: Whitened) -> Array:
        rows = functions.dense
        unknown = _forms(rows, self.moments.unknown) > DRAWS * _forms(rows, self.moments.lengths + self.inner_lengths)
        return np.where(unknown, np.nan, np.maximum(_forms(rows, self.whole), 0))

    @property
    def inner_lengths(self) -> Array:
        return np.asarray(self.inner / (self.usual_variance or 1))

    @quiet
    def _df(self, functions: Whitened, total: bool) -> Array:
        variances, inner = self.variances(functions), _forms(functions.dense, self.inner)
        if total:
            variances, inner = variances.sum(keepdims=True), inner.sum(keepdims=True)
        df = self.source.df(self.weights, self.moments, functions.dense, total)
        df = np.where(np.isfinite(df) & (df > 0), df, self.test_df)  # There is no variance, and so any will do.
        if self.inner.any():
            df = 1 / ((1 - inner / variances) ** 2 / df + (inner / variances) ** 2 / self.inner_df)
        return np.where(np.isnan(variances), np.nan, df.round(9))

    def df(self, functions: Whitened) -> Array:
        return self._df(functions, False)

    def total_df(self, functions: Whitened) -> float:
        return float(self._df(functions, len(functions) > 1)[0])


class Unstructured(OwnErrors):
    """All subjects share one Σ. On complete data, this is the multivariate model."""

    def __init__(self, measures: Measures) -> None:
        super().__init__(measures)
        count, cells = len(self.subjects.owners), len(self.subjects.cells)
        seen = self._table(np.ones((1, len(self.subjects.owners.codes))))[0]
        residuals = self._table(measures.residuals[None])[0]
        residuals += (1 - seen) * (residuals.sum(axis=1) / seen.sum(axis=1))[:, None]

        # The subjects that inform each contrast of the cells and their mean, and the degrees of freedom that are left.
        mean = np.full((cells, cells), 1 / cells)
        informing = np.diag(seen.sum(axis=0)) - (seen.T / seen.sum(axis=1)) @ seen + count * mean
        basis = self._table(measures.within_basis).reshape(-1, cells)
        df, directions = np.linalg.eigh(informing - basis.T @ basis - len(measures.between_basis) * mean)
        known = df > _NO_DF * count
        per_df = (directions[:, known] / np.sqrt(df[known])) @ directions[:, known].T
        counts, axes = np.linalg.eigh(informing)
        enlarge = (axes * np.sqrt(np.maximum(counts, 0))) @ axes.T @ per_df

        values, vectors = np.linalg.eigh(enlarge @ _unfilled(residuals.T @ residuals, seen) @ enlarge.T)
        self.root = vectors * np.sqrt(np.maximum(values, 0))  # Σ is root · root'.
        self._root_per_df, self._unknown = per_df @ self.root, directions[:, ~known]

    def _table(self, values: Array) -> Array:
        """Each row of values on the measures, as a table of subjects by cells with zero where there is none."""
        owners, cells = self.subjects.owners, self.subjects.cells
        table = np.zeros((len(values), len(owners) * len(cells)))
        table[:, owners.codes * len(cells) + cells.codes] = values
        return table.reshape(len(values), len(owners), len(cells))

    def moments(self, weights: Array) -> Moments:
        table = self._table(weights)

        def products(root: Array) -> Array:
            rows = (table.reshape(-1, len(root)) @ root).reshape(len(table), table.shape[1] * root.shape[1])
            return np.asarray(rows @ rows.T)

        return Moments(products(self.root), weights @ weights.T, products(self._unknown), products(self._root_per_df))

    def df(self, weights: Array, moments: Moments, functions: Array, total: bool) -> Array:
        """The harmonic mean of the degrees of freedom of the cells' contrasts, weighted by their shares of variance.

        A test of several contrasts, or a covariate's slope, pools several: as many as Box's ε counts.
        """
        variances, per_df = _forms(functions, moments.variance), _forms(functions, moments.for_df)
        if total:
            return np.array([variances.sum() / per_df.sum() * self._pooled(functions @ weights)])
        pooled = [self._pooled(row[None] @ weights) for row in functions] if self.subjects.covariates else 1
        return np.asarray(variances / per_df * pooled)

    def _pooled(self, weights: Array) -> float:
        rows = self._table(weights).reshape(-1, len(self.root)) @ self.root
        products = rows.T @ rows
        return float(products.trace() ** 2 / np.square(products).sum())


def _unfilled(products: Array, seen: Array) -> Array:
    """The Σ for which `products` is the expected sum of the subjects' cross-products, once their gaps are filled.

    A gap is filled with the subject's mean. That is F·r for F = diag(seen) + gaps·shares', so Σ solves
    Σ F·Σ·F' = products. A subject's own level passes through F unchanged, and so never reaches a contrast.
    """
    start = products / len(seen)
    if seen.all():
        return start
    together, seen = seen.T @ seen, seen[~seen.all(axis=1)]
    gaps, shares = 1 - seen, seen / seen.sum(axis=1, keepdims=True)

    def filled(flat: Array) -> Array:
        covariance = flat.reshape(products.shape)
        with_mean = shares @ covariance.T
        cross = (seen * with_mean + gaps * row_dots(with_mean, shares)[:, None] / 2).T @ gaps
        return np.asarray(together * covariance + cross + cross.T).ravel()

    system = scipy.sparse.linalg.LinearOperator((products.size, products.size), filled, dtype=float)
    step = scipy.sparse.linalg.gmres(system, products.ravel() - filled(start), rtol=1e-11, restart=60, maxiter=5)[0]
    return np.asarray(start + step.reshape(products.shape))


class Sandwich(OwnErrors):
    """Each subject stands for its own Σ, as when all are seen at different times. This is CR2 by subject."""

    def __init__(self, measures: Measures) -> None:
        super().__init__(measures)
        owners = self.subjects.owners
        between = (measures.between_basis / np.sqrt(owners.sizes)).take(owners.codes, axis=1)
        basis, order = np.vstack([measures.within_basis, between]).T, np.argsort(owners.codes, kind="stable")
        self._residuals = measures.residuals.copy()
        # For the subjects of each size: their measures, and the eigenvectors and eigenvalues of their blocks of H.
        self._blocks: list[tuple[Array, Array, Array]] = []
        for size in np.unique(owners.sizes).tolist():
            members = order[owners.sizes.take(owners.codes[order]) == size].reshape(-1, size)
            vectors, roots, _ = np.linalg.svd(basis[members], full_matrices=False)
            left = np.where(1 - roots**2 > _NO_DF, 1 - roots**2, np.inf)
            along = np.einsum("smk,sm->sk", vectors, self._residuals[members])
            self._residuals[members] += np.einsum("smk,sk->sm", vectors, along * (left**-0.5 - 1))
            self._blocks.append((members, vectors, roots**2))

    def moments(self, weights: Array) -> Moments:
        scores = self.subjects.owners.sums(weights * self._residuals)
        unknown, fitted = np.zeros((2, len(weights), len(weights)))
        for members, vectors, leverages in self._blocks:
            along = (weights.T[members].transpose(0, 2, 1) @ vectors).transpose(1, 0, 2).reshape(len(weights), -1)
            unknown += (along * (1 - leverages.ravel() <= _NO_DF)) @ along.T
            fitted += (along * leverages.ravel()) @ along.T
        return Moments(scores @ scores.T, weights @ weights.T, unknown, fitted)

    def df(self, weights: Array, moments: Moments, functions: Array, total: bool) -> Array:
        """The effective number of subjects, (Σ share)² / Σ share², times the part of them that the fit leaves."""
        owners = self.subjects.owners
        shares = (owners.sums(np.square(row[None] @ weights))[0] for row in functions)
        counts = [own.sum() ** 2 / (own @ own) for own in ([sum(shares, np.zeros(len(owners)))] if total else shares)]
        fitted, lengths = _forms(functions, moments.for_df), _forms(functions, moments.lengths)
        return np.asarray(np.array(counts) * (1 - (fitted.sum() / lengths.sum() if total else fitted / lengths)))


def own_errors(measures: Measures) -> OwnErrors:
    owners, cells = measures.subjects.owners, measures.subjects.cells
    filled = len(cells.codes) / (len(owners) * len(cells))
    return (Unstructured if len(cells) <= _MOST_CELLS and filled >= _LEAST_FILLED else Sandwich)(measures)
