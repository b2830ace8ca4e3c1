"""R's coefficients in terms of the solution on working columns: which are aliased, and how the two translate."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from linfit._design.coding import coding_matrix
from linfit._design.design import Design
from linfit._errors import LinfitError
from linfit._linalg.arrays import EPS, Array, Matrix, as_dense, nonzero, others_than, unit_rows
from linfit._linalg.solution import NULL_ROUNDING, Solution, without_noise
from linfit._linalg.sparse_systems import SparsePlusLowRank, first_independent, inverted
from linfit._linalg.whitened import Whitened

# The rounding in an entry of a translated function, as a share of the terms that were added up for it.
_ROUNDING = 64 * EPS
# A function that comes back from the working columns within this share of its terms is one of them. It is R's `tol`.
_ROUND_TRIP = 1e-7


class WorkingFunctions(NamedTuple):
    functions: Array  # A row for each, on the working coefficients.
    rounding: Array  # A bound on the error in each entry.
    possible: Array  # Whether each could be translated at all. The others are not estimable from any data.


def _beside(*parts: Matrix) -> Matrix:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts)
    return scipy.sparse.hstack([scipy.sparse.csc_array(part) for part in parts], format="csc")


@dataclass(frozen=True, eq=False)
class Translation:
    """With B the working columns, R's model matrix is X = B·T, where T = W⁻¹K undoes shifts and applies contrasts."""

    design: Design
    solution: Solution

    @cached_property
    def _coding(self) -> Matrix | None:
        """K, or None for the identity."""
        return None if self.design.layout.is_baseline else coding_matrix(self.design)

    @cached_property
    def matrix(self) -> Matrix:
        """T."""
        design, width = self.design, self.solution.width
        coding = unit_rows(np.arange(width), width) if self._coding is None else self._coding
        matrix = coding if design.centring is None else design.uncentring @ coding
        return matrix[:, 1:] if design.layout.hidden else matrix

    def columns(self, which: Array) -> Array:
        """Some of R's columns, in orthonormal coordinates: Q'X[:, which]."""
        return self.solution.coordinates(as_dense(self.matrix[:, which]))

    @cached_property
    def _same_units(self) -> list[Array]:
        """The working columns, grouped by their numeric part."""
        groups: dict[Any, list[Array]] = defaultdict(list)
        for piece in self.design.layout.pieces:
            groups[piece.product].append(piece.own_columns)
        return [np.concatenate(parts) for parts in groups.values()]

    def _with_empty(self, null_basis: Array) -> Matrix:
        """A null vector for every aliased working column, in their order."""
        solution = self.solution
        # A column depends only on earlier ones, though noise may say otherwise.
        null_basis = np.where(np.arange(solution.width)[:, None] <= solution.dependent, null_basis, 0.0)
        if not len(solution.empty):
            return null_basis
        every = _beside(null_basis, unit_rows(solution.empty, solution.width).T)
        return every[:, np.argsort(np.concatenate([solution.dependent, solution.empty]))]

    def _independent(self, null_basis: Matrix, aliased: Array) -> Array:
        """Term by term, the first of R's columns that span the working columns but for those `aliased`."""
        layout, found = self.design.layout, [np.empty(0, np.intp)]
        for term in range(len(layout.terms)):
            own, coded = slice(*layout.edges[term : term + 2]), slice(*layout.full_coded_edges[term : term + 2])
            null = null_basis[own][:, slice(*aliased.searchsorted([own.start, own.stop]))]
            coding, count = self._coding[own, coded], null.shape[1]  # type: ignore[index]
            columns = np.arange(coding.shape[1])
            if count or coding.shape[1] > coding.shape[0]:
                # What the null vectors span is zero, so a column that depends on them and on earlier ones is aliased.
                columns = first_independent(_beside(null, coding))[count:] - count
            if len(columns) + count != coding.shape[0]:
                label = self.design.formula.labels[term - self.design.formula.intercept]
                raise LinfitError(f"the columns of {label!r} are too near to dependent for these contrasts")
            found.append(coded.start + columns)
        return np.concatenate(found)

    @cached_property
    def kept(self) -> Array:
        return self._all_kept[1:] - 1 if self.design.layout.hidden else self._all_kept

    @cached_property
    def _all_kept(self) -> Array:
        """Counting any hidden intercept, as K does."""
        solution = self.solution
        if self._coding is None:
            return solution.kept
        if solution.rank == self._coding.shape[1]:
            return np.arange(solution.rank)
        # Levels of one factor may differ greatly in size, and still have the same units.
        units = np.ones(solution.width)
        for own in self._same_units:
            units[own] = nonzero(solution.scales[own].max())
        null_basis = solution.clean_null_basis * units[:, None] / units[solution.dependent]
        return self._independent(self._with_empty(null_basis), solution.aliased)

    @cached_property
    def aliased(self) -> Array:
        return others_than(self.kept, self.design.layout.coded_edges[-1])

    @cached_property
    def functions(self) -> SparsePlusLowRank:
        """R's kept coefficients, as functions of the working ones."""
        functions = self._all_functions
        return functions.take(np.arange(1, self.solution.rank)) if self.design.layout.hidden else functions

    @cached_property
    def _all_functions(self) -> SparsePlusLowRank:
        """Counting any hidden intercept. With γ the working coefficients, W·γ are those of the unshifted columns.

        If x is shifted by 10, the line 5 + 2·(x - 10) has γ = (5, 2), and R's coefficients are W·γ = (-15, 2).
        """
        solution, centring = self.solution, self.design.centring
        if self._coding is None:
            if centring is None:
                return SparsePlusLowRank(unit_rows(solution.kept, solution.width))
            if solution.rank == solution.width:
                return SparsePlusLowRank(centring)
            shifts_onto_aliased = abs(centring[solution.aliased][:, solution.kept]).sum()
            if not shifts_onto_aliased:
                return SparsePlusLowRank(centring[solution.kept])
        return self._from_unshifted if centring is None else self._from_unshifted.then(centring)

    @property
    def _from_unshifted(self) -> SparsePlusLowRank:
        """What takes W·γ to the β of K·β + W·N·t = W·γ. K has only the kept columns, and N is the null basis.

        Sum contrasts of two levels have the column 1 - 2·g2, so K is [[1, 1], [0, -2]]. The means 5 and 9 have
        γ = (5, 4), and so β = (7, -2). Each aliased column adds an unknown to t, which keeps the system square.
        """
        solution, layout, centring = self.solution, self.design.layout, self.design.centring
        coding = unit_rows(solution.kept, solution.width).T if self._coding is None else self._coding[:, self._all_kept]
        null = self._with_empty(solution.null_basis)
        system = _beside(coding, null if centring is None else centring @ null)
        # In the order of the terms the system is block triangular, so pivoting never mixes two terms' units.
        terms_of_beta = np.searchsorted(layout.full_coded_edges, self._all_kept, "right")
        terms_of_t = np.searchsorted(layout.edges, solution.aliased, "right")
        order = np.argsort(np.concatenate([terms_of_beta, terms_of_t]), kind="stable")
        rows_of_beta = np.argsort(order)[: solution.rank]
        return inverted(system[:, order]).take(rows_of_beta)

    @cached_property
    def whitened(self) -> Whitened:
        """The same, as functions of the effects."""
        functions, main = self.functions, self.solution.whiten(self.functions.sparse)
        if functions.left is None:
            return main
        shared = self.solution.whiten(functions.right)
        dense = main.dense + functions.left @ shared.dense
        return Whitened(dense) if main.block is None else Whitened(dense, main.block, functions.left, shared.block)

    def alias(self, columns: Array) -> Array:
        """For each of some aliased columns, a column of its coefficients on the kept ones."""
        solution, weights = self.solution, as_dense(self.matrix[:, columns])
        on_dependent = weights[solution.dependent]
        noise = solution.null_noise @ np.abs(on_dependent)
        if self._coding is not None:
            noise = noise + NULL_ROUNDING * solution.scales @ abs(self._coding[:, columns + self.design.layout.hidden])
        on_kept = weights - solution.null_basis @ on_dependent
        on_kept[solution.aliased] = 0
        return without_noise(self.functions.times(on_kept), np.sqrt(self.whitened.squares), noise)

    @cached_property
    def null_basis(self) -> Array:
        basis = np.zeros((len(self.design.names), len(self.aliased)))
        basis[self.kept] = 0.0 - self.alias(self.aliased)
        basis[self.aliased, np.arange(len(self.aliased))] = 1
        return basis

    @cached_property
    def estimable(self) -> Array:
        """Whether each of R's coefficients is estimable on its own: it is kept, and no dependency involves it."""
        estimable = np.zeros(len(self.design.names), bool)
        involving = self.solution.dependent - self.design.layout.hidden if self._coding is None else self.aliased
        estimable[self.kept] = ~self.alias(involving).any(axis=1) if len(involving) else True
        return estimable

    @cached_property
    def _uncoding(self) -> tuple[Array, SparsePlusLowRank]:
        """As many of K's columns as make it invertible, and their inverse."""
        columns = self._independent(np.empty((self.solution.width, 0)), np.empty(0, np.intp))
        return columns, inverted(self._coding[:, columns])  # type: ignore[index]

    def working(self, functions: Array) -> WorkingFunctions:
        """Functions l of R's coefficients as functions of the working ones: the m·W for which m·K = l.

        If x is shifted by 10, R's intercept (1, 0) is the working intercept less 10 slopes: (1, -10).
        """
        padded = np.pad(functions, ((0, 0), (1, 0))) if self.design.layout.hidden else functions
        if self._coding is None or not self.solution.width:
            unshifted, sizes, possible = padded, np.abs(padded), np.ones(len(functions), bool)
        else:
            unshifted, sizes = self._uncoded(padded)
            mismatch = np.abs(unshifted @ self._coding - padded)
            comes_back = (mismatch <= _ROUND_TRIP * sizes @ abs(self._coding)).all(axis=1)
            possible = comes_back & ~self._uses_zero_column(functions)
        if (centring := self.design.centring) is None:
            return WorkingFunctions(unshifted, _ROUNDING * sizes, possible)
        return WorkingFunctions(unshifted @ centring, _ROUNDING * sizes @ abs(centring), possible)

    def _uncoded(self, functions: Array) -> tuple[Array, Array]:
        """m, from the columns of K that determine it; and the size of the terms in each of its entries.

        With an indicator for each of two levels, K is [[1, 1, 0], [0, -1, 1]]. Its first two columns take (0, 1, 0) to
        m = (0, -1), but that comes back as (0, 1, -1): one level's effect alone is no function of the means.
        """
        square, inverse = self._uncoding
        unshifted = inverse.premultiplied(functions[:, square])
        sizes = np.abs(unshifted)
        for own in self._same_units:  # Their entries may have been added up.
            sizes[:, own] = sizes[:, own].max(axis=1, keepdims=True)
        return unshifted, sizes

    def _uses_zero_column(self, functions: Array) -> Array:
        """Whether each involves the coefficient of one of R's columns that is zero in every row."""
        used = self.aliased[functions[:, self.aliased].any(axis=0)]
        zero = used[~self.alias(used).any(axis=0)]
        return np.asarray(functions[:, zero].any(axis=1))
