"""Errors for subjects who share too few cells for one covariance, as when all are seen at different times."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from linfit._analysis.strata.measures import Measures
from linfit._analysis.strata.own_errors import NO_DF, Moments, OwnErrors, OwnFreedom, can_be_summed
from linfit._analysis.strata.units import Partition
from linfit._errors import LinfitError
from linfit._inference.covariances.satterthwaite import packed, pair_products
from linfit._linalg.arrays import Array, row_forms
from linfit._linalg.pooling import principal_axes


class _Effective(OwnFreedom):
    """A subject's *share* in some functions is the sum of the squares of their weights on its measures."""

    @abstractmethod
    def count(self, functions: Array) -> float:
        """The effective number of subjects, (Σ share)² / Σ share²."""

    def df(self, moments: Moments, functions: Array, total: bool) -> Array:
        """That number, times the part of the subjects that the fit leaves."""
        counts = [self.count(own) for own in ([functions] if total else functions[:, None])]
        fitted, lengths = row_forms(functions, moments.for_df), row_forms(functions, moments.lengths)
        if total:
            fitted, lengths = fitted.sum(), lengths.sum()
        left: Array = 1 - fitted / lengths
        return np.multiply(left, counts)


@dataclass(frozen=True, eq=False)
class SummedShares(_Effective):
    """The shares are linear in the products of pairs of a function's entries."""

    trace: Array  # Their coefficients, summed over the subjects,
    root: Array  # and rows that have the cross-products of those.

    def count(self, functions: Array) -> float:
        pairs = pair_products(functions).sum(axis=0)
        shares = self.root @ pairs
        return float((self.trace @ pairs) ** 2 / (shares @ shares))


@dataclass(frozen=True, eq=False)
class _Shares(_Effective):
    weights: Array
    owners: Partition

    def count(self, functions: Array) -> float:
        squares = sum((np.square(row @ self.weights) for row in functions), np.zeros(self.weights.shape[1]))
        shares = self.owners.sums(squares[None])[0]
        return float(shares.sum() ** 2 / (shares @ shares))

    def summed(self) -> SummedShares:
        width = len(self.weights)
        if not can_be_summed(len(self.owners), width * (width + 1) // 2):
            raise LinfitError("the sums for its degrees of freedom were too large to save. Fit it to its data again.")
        by_subject = np.array([self.owners.sums(self.weights * row) for row in self.weights])
        forms = packed(by_subject.T)
        return SummedShares(forms.sum(axis=0), principal_axes(forms))


class BySubject(OwnErrors):
    """Each subject's residuals stand for its own Σ. This is Bell and McCaffrey's CR2, by subject."""

    def __init__(self, measures: Measures) -> None:
        super().__init__(measures.trial, measures.subjects, len(measures.between_basis))
        owners = self.subjects.owners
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

    def moments(self, weights: Array) -> tuple[Moments, OwnFreedom]:
        scores = self.subjects.owners.sums(weights * self._residuals)
        unknown, fitted = np.zeros((2, len(weights), len(weights)))
        for members, vectors, leverages in self._blocks:
            along = (weights.T[members].transpose(0, 2, 1) @ vectors).transpose(1, 0, 2).reshape(len(weights), -1)
            unknown += (along * (1 - leverages.ravel() <= NO_DF)) @ along.T
            fitted += (along * leverages.ravel()) @ along.T
        return Moments(scores @ scores.T, weights @ weights.T, unknown, fitted), _Shares(weights, self.subjects.owners)
