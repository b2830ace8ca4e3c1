"""The reference grid: the model's mean, averaged over some factors, with covariates at chosen values."""

from collections.abc import Mapping
from itertools import permutations
from math import prod

import numpy as np

from linfit._analysis.means.covariates import Covariates
from linfit._caching import cached_property
from linfit._design.grid_totals import factors_of
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._inference.cells import cell_table
from linfit._linalg.arrays import Array, nonzero

_MOST_CELLS = 20_000_000


class ReferenceGrid:
    """Averages are over the `allowed` levels of each factor: equally, or in proportion to the data's weights."""

    def __init__(self, fit: Fit, proportional: bool = False) -> None:
        self.fit, self.proportional = fit, proportional
        self.sizes = {v: len(fit.design.variables[v].levels) for v in factors_of(fit.design)}
        self.allowed = {v: np.ones(size, bool) for v, size in self.sizes.items()}
        self.covariates = Covariates(fit)
        self._tables: dict[Term, Array] = {}

    def _table(self, factors: Term) -> Array:
        if factors not in self._tables:
            self._tables[factors] = cell_table(self.fit, factors)
        return self._tables[factors]

    @cached_property
    def parents(self) -> dict[int, Term]:
        """The factors that each is nested in: by the formula, as in g/u, or because each level has only one parent."""
        terms = [set(term) for term in self.fit.design.formula.terms]
        # A factor that is nested in the data always makes the design singular.
        singular = self.fit.rank < self.fit.solution.width
        inside = set()
        for child, parent in permutations(self.sizes, 2):
            if all(parent in term for term in terms if child in term):
                inside.add((child, parent))
            elif singular and self.sizes[child] > self.sizes[parent] > 1:
                seen = self._table(tuple(sorted((child, parent)))) > 0
                if (seen.sum(axis=int(child < parent)) <= 1).all():
                    inside.add((child, parent))
        parents = {
            v: {parent for child, parent in inside if child == v and (parent, v) not in inside} for v in self.sizes
        }
        for _ in self.sizes:
            parents = {v: own.union(*(parents[parent] for parent in own)) - {v} for v, own in parents.items()}
        return {v: tuple(sorted(own)) for v, own in parents.items()}

    def is_nested(self, factors: Term) -> bool:
        return any(self.parents[v] for v in factors)

    def with_parents(self, factors: Term) -> Term:
        return tuple(dict.fromkeys([*factors, *(parent for v in factors for parent in self.parents[v])]))

    def _along(self, table: Array, own: Term, axes: Term) -> Array:
        """A table with an axis for each of `own`, arranged to broadcast over `axes`."""
        ordered = table.transpose(np.argsort([axes.index(v) for v in own]))
        return ordered.reshape([self.sizes[v] if v in own else 1 for v in axes])

    def _present(self, v: int, axes: Term) -> Array:
        """Which levels of a factor count: within each parent, those that occur there, if any do."""
        allowed = self._along(self.allowed[v], (v,), axes)
        if not self.parents[v]:
            return allowed
        family = tuple(sorted((v, *self.parents[v])))
        seen = self._along(self._table(family) > 0, family, axes) & allowed
        return np.where(seen.any(axis=axes.index(v), keepdims=True), seen, allowed)

    def cells(self, targets: Term) -> Array:
        """Which cells of the targets exist, with the first varying fastest."""
        exists = np.ones([self.sizes[v] for v in targets], bool)
        for v in targets:
            exists &= self._present(v, targets)
        return exists.ravel(order="F")

    def _shares(self, targets: Term, factors: Term) -> Array:
        """For each cell of the targets, the share of its average that falls in each cell of `factors`."""
        axes = self.with_parents((*targets, *factors))
        shape = [self.sizes[v] for v in axes]
        counts = [prod(self.sizes[v] for v in part) for part in (targets, factors)]
        if max(prod(shape), prod(counts)) > _MOST_CELLS:
            raise LinfitError(f"the reference grid would have more than {_MOST_CELLS:,} cells, which is the limit")
        averaged = [v for v in axes if v not in targets]
        weights = np.ones(shape)
        for v in averaged:
            present = self._present(v, axes)
            weights *= present if self.proportional else present / present.sum(axis=axes.index(v), keepdims=True)
        if self.proportional and averaged:
            # A nested factor's frequencies are those within its parents, even where they are targets.
            restricted = [v for v in self.sizes if v not in targets and not self.allowed[v].all()]
            own = tuple(sorted(self.with_parents((*averaged, *restricted))))
            table = self._table(own)
            for v in restricted:
                table = table * self._along(self.allowed[v], (v,), own)
            table = table.sum(axis=tuple(i for i, v in enumerate(own) if v not in axes))
            weights *= self._along(table, tuple(v for v in own if v in axes), axes)
            weights /= nonzero(weights.sum(axis=tuple(map(axes.index, averaged)), keepdims=True))
        levels = dict(zip(axes, np.indices(shape, sparse=True), strict=True))

        def position(part: Term) -> Array:
            return np.broadcast_to(
                sum(levels[v] * prod(self.sizes[u] for u in part[:i]) for i, v in enumerate(part)), shape
            )

        shares = np.bincount((position(targets) * counts[1] + position(factors)).ravel(), weights.ravel(), prod(counts))
        return shares.reshape(counts)

    def functions(self, targets: Term, slopes: Mapping[int, int] | None = None) -> Array:
        """The mean in each cell of the targets, as rows on the working columns.

        `slopes` chooses a column of some numeric variables, and asks for the derivative by those instead.
        """
        design, slopes = self.fit.design, slopes or {}
        functions = np.zeros((prod(self.sizes[v] for v in targets), design.layout.width))
        for piece in design.layout.pieces:
            if not slopes.items() <= {number[:2] for number in piece.numbers}:
                continue
            coded = {v: j for v, j, _ in piece.numbers if v in self.sizes}
            shares = self._shares(targets, (*piece.factors, *coded))
            for v, j in reversed(coded.items()):
                shares = design.variables[v].matrix[:, j] @ shares.reshape(len(shares), self.sizes[v], -1)
            values = shares[:, piece.cells]
            for v, j, shifted in piece.numbers:
                if v not in slopes and v not in coded:
                    variable = design.variables[v]
                    values = values * (self.covariates.numbers(variable.node)[j] - shifted * variable.shift[j])
            functions[:, piece.columns[piece.cells]] = values
        return functions
