"""The hypotheses of Type III tests. Terms are counted as in `fit.terms`."""

from functools import reduce
from itertools import product

import numpy as np

from linfit._analysis.means.grid import ReferenceGrid
from linfit._design.layout import without
from linfit._errors import listed
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._inference.estimates import (
    Estimates,
    estimable_part,
    independent_rows,
)
from linfit._inference.f_tests import FTest, Hypothesis
from linfit._linalg.arrays import EPS, Array


class TypeThree:
    """Contrasts among a term's marginal means or, if it has numeric variables, among its marginal slopes."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.grid = fit, ReferenceGrid(fit)

    def tests(self) -> tuple[list[FTest], list[str]]:
        found = [self.estimates(term) for term in range(len(self.fit.terms))]
        notes = []
        if partial := [label for label, (part, whole) in zip(self.fit.terms, found, strict=True) if not whole]:
            notes.append(
                f"Empty cells or aliased columns leave only part of the hypothesis estimable for {listed(partial)}. "
                "That part is tested, on fewer degrees of freedom."
            )
        return [Hypothesis.of(estimates).test for estimates, _ in found], notes

    def estimates(self, term: int) -> tuple[Estimates, bool]:
        """Their estimable part, and whether that is all of them."""
        variables, own = self.fit.design.variables, self.fit.design.formula.terms[term]
        factors = tuple(v for v in own if variables[v].levels)
        numbers, targets = without(own, factors), self.grid.with_parents(factors)
        differenced = [targets.index(v) for v in factors if self._has_margin(numbers, without(factors, [v]), v)]
        shape = [len(variables[v].levels) for v in targets]
        parts, sizes = [], []
        for columns in product(*(range(len(variables[v].names)) for v in numbers)):
            cells = self.grid.functions(targets, slopes=dict(zip(numbers, columns, strict=True)))
            if not differenced and not numbers:
                parts.append(cells[1:] - cells[0])
            else:
                parts.append(reduce(_differences, differenced, cells.reshape([*shape, -1], order="F")))
            sizes.append(np.abs(cells).max(axis=0))
        functions = np.concatenate([part.reshape(-1, len(sizes[0])) for part in parts])
        rounding = 64 * EPS * np.max(sizes, axis=0)
        functions[np.abs(functions) <= rounding] = 0
        functions = functions[independent_rows(functions)]
        found = estimable_part(self.fit, functions, (functions != 0) * rounding)
        return found, len(found.values) == len(functions) or (self.grid.is_nested(factors) and len(found.values) > 0)

    def _has_margin(self, numbers: Term, rest: Term, factor: int) -> bool:
        """Whether the model holds the term without `factor`, within a term that lacks that factor."""
        shapes, wanted = self.fit.design.layout.shapes, {*numbers, *rest}
        return not wanted or any(
            factor not in other and wanted <= set(other) and all(shapes[v].levels for v in set(other) - wanted)
            for other in self.fit.design.formula.terms
        )


def _differences(cells: Array, axis: int) -> Array:
    return np.asarray(np.delete(cells, 0, axis) - cells.take([0], axis))
