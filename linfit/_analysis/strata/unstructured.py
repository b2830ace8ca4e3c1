"""One covariance Σ of the cells for all subjects, by moments. On complete data, this is the multivariate model."""

from dataclasses import dataclass

import numpy as np
import scipy

from linfit._analysis.strata.own_errors import NO_DF, Moments, OwnErrors, OwnFreedom, can_be_summed
from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Trial
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, row_dots, row_forms
from linfit._linalg.pooling import principal_axes

# The equations for Σ are solved to this share of their first misfit, which is far under Σ's sampling error.
_SOLVED = 1e-11


@dataclass(frozen=True, eq=False)
class OfCells(OwnFreedom):
    # (sums, subjects, cells): each sum's weights times the root of Σ. None if a file had no room for them.
    loadings: Array | None

    def df(self, moments: Moments, functions: Array, total: bool) -> Array:
        """The harmonic mean of the degrees of freedom of the cells' contrasts, weighted by their shares of variance.

        A test of several contrasts pools them: as many as Box's ε counts.
        """
        variances, per_df = row_forms(functions, moments.variance), row_forms(functions, moments.for_df)
        if total:
            return np.array([variances.sum() / per_df.sum() * self.contrasts(functions)])
        return np.asarray(variances / per_df)

    def contrasts(self, functions: Array) -> float:
        if self.loadings is None:
            raise LinfitError("the sums for joint tests were too large to save. Fit the model to its data again.")
        rows = np.tensordot(functions, self.loadings, 1).reshape(-1, self.loadings.shape[2])
        products = rows.T @ rows
        return float(products.trace() ** 2 / np.square(products).sum()) if products.any() else 1.0

    def summed(self) -> OfCells:
        """Only the cross-products over the subjects matter, so their principal axes stand for them."""
        if self.loadings is None:
            return self
        count, subjects, cells = self.loadings.shape
        if not can_be_summed(subjects, count * cells):
            return OfCells(None)
        axes = principal_axes(self.loadings.transpose(1, 0, 2).reshape(subjects, count * cells))
        return OfCells(axes.reshape(len(axes), count, cells).transpose(1, 0, 2))


class Unstructured(OwnErrors):
    """Weights are tables of subjects by cells."""

    def __init__(self, trial: Trial, subjects: Subjects, residuals: Array, basis: Array, between_rank: int) -> None:
        """`residuals` are those of the measures. `basis` has the orthonormal weights of each effect within subjects."""
        super().__init__(trial, subjects, between_rank)
        count, cells = len(subjects.owners), len(subjects.cells)
        seen, residuals = subjects.table(np.stack([np.ones(len(residuals)), residuals]))
        residuals += (1 - seen) * (residuals.sum(axis=1) / seen.sum(axis=1))[:, None]

        # The subjects that inform each contrast of the cells and their mean, and the degrees of freedom that are left.
        mean = np.full((cells, cells), 1 / cells)
        informing = np.diag(seen.sum(axis=0)) - (seen.T / seen.sum(axis=1)) @ seen + count * mean
        basis = basis.reshape(-1, cells)
        df, directions = np.linalg.eigh(informing - basis.T @ basis - between_rank * mean)
        known = df > NO_DF * count
        per_df = (directions[:, known] / np.sqrt(df[known])) @ directions[:, known].T
        counts, axes = np.linalg.eigh(informing)
        enlarge = (axes * np.sqrt(np.maximum(counts, 0))) @ axes.T @ per_df

        values, vectors = np.linalg.eigh(enlarge @ _unfilled(residuals.T @ residuals, seen) @ enlarge.T)
        self.root = vectors * np.sqrt(np.maximum(values, 0))  # Σ is root · root'.
        self._root_per_df, self._unknown = per_df @ self.root, directions[:, ~known]

    def arranged(self, weights: Array) -> Array:
        return self.subjects.table(weights)

    def moments(self, weights: Array) -> tuple[Moments, OfCells]:
        count, subjects, cells = weights.shape

        def times(root: Array) -> Array:
            return np.asarray(weights.reshape(-1, cells) @ root).reshape(count, subjects, root.shape[1])

        def products(tables: Array) -> Array:
            rows = tables.reshape(count, subjects * tables.shape[2])
            return np.asarray(rows @ rows.T)

        loadings = times(self.root)
        tables = loadings, weights, times(self._unknown), times(self._root_per_df)
        return Moments(*map(products, tables)), OfCells(loadings)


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
    step = scipy.sparse.linalg.gmres(system, products.ravel() - filled(start), rtol=_SOLVED, restart=60, maxiter=5)[0]
    return np.asarray(start + step.reshape(products.shape))
