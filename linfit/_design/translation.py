"""R's coefficients in terms of the solution on working columns: which are aliased, and how the two translate."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit._caching import cached_property
from linfit._design.coding import coding_matrix
from linfit._design.design import Design
from linfit._errors import LinfitError
from linfit._linalg.arrays import EPS, Array, column_norms, row_norms, row_squares
from linfit._linalg.bordered import Bordered
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import Solution, without_noise

_DEPENDENT = 1e-9


@dataclass(frozen=True, eq=False)
class Translation:
    """With B the working columns, R's model matrix is X = B·T, where T = W⁻¹K undoes shifts and applies contrasts."""

    design: Design
    solution: Solution

    @cached_property
    def _coding(self) -> Any:
        return None if self.design.layout.is_baseline else coding_matrix(self.design)

    def coded(self, matrix: Array) -> Array:
        """matrix · T."""
        matrix = self.design.unshifted(matrix)
        return matrix if self._coding is None else np.asarray(matrix @ self._coding)

    @cached_property
    def triangle(self) -> Array:
        """Q'X."""
        return self.coded(self.solution.triangle)

    def _echelon(self, null_basis: Array) -> Array:
        """Every working column as a combination of the kept ones."""
        solution = self.solution
        echelon = np.zeros((solution.rank, solution.width))
        echelon[np.arange(solution.rank), solution.kept] = 1
        echelon[:, solution.aliased] = -null_basis[solution.kept]
        return echelon

    def _independent(self, echelon: Array, kept: Array, scales: Array) -> Array:
        """Term by term, the first of R's columns that span the working columns `kept`."""
        layout, found = self.design.layout, [np.empty(0, np.intp)]
        for term in range(len(layout.terms)):
            own, coded = slice(*layout.edges[term : term + 2]), slice(*layout.coded_edges[term : term + 2])
            rows = slice(*kept.searchsorted([own.start, own.stop]))
            part, coding = echelon[rows, own] * scales[kept[rows], None], self._coding[own, coded]
            columns = pivot(part @ coding, _DEPENDENT * column_norms(np.abs(part) @ np.abs(coding))).kept
            if len(columns) != len(part):
                label = self.design.formula.labels[term - self.design.formula.intercept]
                raise LinfitError(f"the columns of {label!r} are too near to dependent for these contrasts")
            found.append(coded.start + columns)
        return np.concatenate(found)

    @cached_property
    def kept(self) -> Array:
        solution = self.solution
        if self._coding is None:
            return solution.kept
        if solution.rank == len(self.design.names):
            return np.arange(solution.rank)
        # Levels of one factor may differ greatly in size, and still have the same units.
        units = np.ones(solution.width)
        for own in self._same_units:
            units[own] = solution.scales[own].max()
        return self._independent(self._echelon(solution.clean_null_basis), solution.kept, units)

    @cached_property
    def _same_units(self) -> list[list[int]]:
        """The working columns, grouped by their numeric part."""
        groups: dict[Any, list[int]] = defaultdict(list)
        for piece in self.design.layout.pieces:
            groups[tuple(number[:2] for number in piece.numbers)] += piece.columns[piece.cells].tolist()
        return list(groups.values())

    @cached_property
    def aliased(self) -> Array:
        return np.setdiff1d(np.arange(len(self.design.names)), self.kept, assume_unique=True)

    @cached_property
    def _on_kept(self) -> Array:
        """R's columns as combinations of the kept working columns."""
        return self.coded(self._echelon(self.solution.null_basis))

    def of(self, values: Array) -> Array:
        """From coefficients on the kept working columns (a row each), those on R's kept columns."""
        solution, centring = self.solution, self.design.centring
        if not solution.rank or (self._coding is None and centring is None):
            return values
        if self._coding is None:
            if solution.rank == solution.width:
                return np.asarray(centring @ values)
            if not abs(centring[solution.aliased][:, solution.kept]).sum():
                return np.asarray(centring[solution.kept][:, solution.kept] @ values)
        return np.linalg.solve(self._on_kept[:, self.kept], values)

    @cached_property
    def whitened(self) -> Array:
        """The rows a with coefficient = a·effects."""
        return self.of(self.solution.inverse)

    @property
    def variances(self) -> Array:
        """The coefficients' variances, for σ = 1."""
        factors = self.solution.factors
        if isinstance(factors, Bordered) and self._coding is None:
            return factors.variances(self.design.centring)
        return self.solution.variances if self.whitened is self.solution.inverse else row_squares(self.whitened)

    @cached_property
    def noise(self) -> Array:
        """For each aliased column, how far it may be from its combination of the kept ones."""
        solution = self.solution
        picked = np.zeros((len(solution.aliased), solution.width))
        picked[np.arange(len(picked)), solution.aliased] = 1
        noise = solution.null_noise @ np.abs(self.coded(picked))
        if self._coding is not None:
            noise = noise + 256 * EPS * solution.scales @ np.abs(self._coding)
        return np.asarray(noise[self.aliased])

    @cached_property
    def alias(self) -> Array:
        """For each aliased column, a column of its coefficients on the kept ones."""
        if not len(self.aliased):
            return np.empty((len(self.kept), 0))
        return without_noise(self.of(self._on_kept[:, self.aliased]), row_norms(self.whitened), self.noise)

    @cached_property
    def null_basis(self) -> Array:
        basis = np.zeros((len(self.design.names), len(self.aliased)))
        basis[self.kept] = 0.0 - self.alias
        basis[self.aliased, np.arange(len(self.aliased))] = 1
        return basis

    @cached_property
    def _square(self) -> Array:
        """As many of K's columns as make it invertible."""
        width = self.solution.width
        columns = np.arange(width)
        if self._coding.shape[1] > width:
            columns = self._independent(np.eye(width), columns, np.ones(width))
        return columns

    def working(self, functions: Array) -> tuple[Array, Array, Array]:
        """Functions of R's coefficients as functions of the working ones, with a bound on the rounding of each entry.

        The last result says which rows can be translated at all: the others are not estimable from any data.
        """
        possible = np.ones(len(functions), bool)
        if self._coding is None or not self.solution.width:
            unshifted, sizes = functions, np.abs(functions)
        else:
            unshifted = np.linalg.solve(self._coding[:, self._square].T, functions[:, self._square].T).T
            sizes = np.abs(unshifted)
            for own in self._same_units:  # Their entries may have been added up.
                sizes[:, own] = sizes[:, own].max(axis=1, keepdims=True)
            mismatch = np.abs(unshifted @ self._coding - functions)
            possible = (mismatch <= 1e-7 * sizes @ np.abs(self._coding)).all(axis=1)
            empty = self.aliased[~self.alias.any(axis=0)]
            possible &= ~functions[:, empty].any(axis=1)
        centring = self.design.centring
        if centring is None:
            return unshifted, 64 * EPS * sizes, possible
        return unshifted @ centring, 64 * EPS * sizes @ abs(centring), possible
