"""Errors for subjects who share too few cells for one covariance, as when all are seen at different times."""

import numpy as np

from linfit._analysis.strata.measures import Measures
from linfit._analysis.strata.own_errors import NO_DF, Moments, OwnErrors
from linfit._linalg.arrays import Array, row_forms


class BySubject(OwnErrors):
    """Each subject's residuals stand for its own Σ. This is Bell and McCaffrey's CR2, by subject."""

    FOR_DF = ("_owners",)

    def __init__(self, measures: Measures) -> None:
        super().__init__(measures.trial, measures.subjects, len(measures.between_basis))
        self._owners = owners = self.subjects.owners
        between = (measures.between_basis / np.sqrt(owners.sizes)).take(owners.codes, axis=1)
        basis, order = np.vstack([measures.within_basis, between]).T, np.argsort(owners.codes, kind="stable")
        self._residuals = measures.residuals.copy()
        # For the subjects of each size: their measures, and the eigenvectors and eigenvalues of their blocks of H.
        self._blocks: list[tuple[Array, Array, Array]] = []
        for size in np.unique(owners.sizes).tolist():
            members = order[owners.sizes.take(owners.codes[order]) == size].reshape(-1, size)
            vectors, roots, _ = np.linalg.svd(basis[members], full_matrices=False)
            left = np.where(1 - roots**2 > NO_DF, 1 - roots**2, np.inf)
            along = np.einsum("smk,sm->sk", vectors, self._residuals[members])
            self._residuals[members] += np.einsum("smk,sk->sm", vectors, along * (left**-0.5 - 1))
            self._blocks.append((members, vectors, roots**2))

    def moments(self, weights: Array) -> Moments:
        scores = self.subjects.owners.sums(weights * self._residuals)
        unknown, fitted = np.zeros((2, len(weights), len(weights)))
        for members, vectors, leverages in self._blocks:
            along = (weights.T[members].transpose(0, 2, 1) @ vectors).transpose(1, 0, 2).reshape(len(weights), -1)
            unknown += (along * (1 - leverages.ravel() <= NO_DF)) @ along.T
            fitted += (along * leverages.ravel()) @ along.T
        return Moments(scores @ scores.T, weights @ weights.T, unknown, fitted)

    def df(self, weights: Array, moments: Moments, functions: Array, total: bool) -> Array:
        """The effective number of subjects, (Σ share)² / Σ share², times the part of them that the fit leaves."""
        owners = self._owners
        shares = (owners.sums(np.square(row[None] @ weights))[0] for row in functions)
        counts = [own.sum() ** 2 / (own @ own) for own in ([sum(shares, np.zeros(len(owners)))] if total else shares)]
        fitted, lengths = row_forms(functions, moments.for_df), row_forms(functions, moments.lengths)
        if total:
            fitted, lengths = fitted.sum(), lengths.sum()
        left: Array = 1 - fitted / lengths
        return np.multiply(left, counts)
