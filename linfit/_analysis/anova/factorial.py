"""The Type III hypotheses of crossed factors with no empty cell, which need no reference grid."""

from collections.abc import Sequence

import numpy as np

from linfit._analysis.anova.type_three import TermHypothesis, TypeThree
from linfit._analysis.means.functions import SUM_ROUNDING
from linfit._design.layout import Atom, Layout
from linfit._fit import Fit
from linfit._linalg.arrays import WIDE, Array


def column_levels(layout: Layout) -> dict[int, Array]:
    """For each factor, the level that each working column picks out, or -1 if it does not involve the factor."""
    levels: dict[int, Array] = {}
    for piece in layout.pieces:
        shape = [layout.shapes[v].levels for v in piece.factors]
        for v, own in zip(piece.factors, np.unravel_index(piece.cells, shape or [1], order="F"), strict=False):
            levels.setdefault(v, np.full(layout.width, -1))[piece.own_columns] = own
    return levels


class Factorial:
    """`TypeThree`'s hypotheses, written down directly.

    With b of three levels, the marginal difference of a2 from a1 is the coefficient of a2, plus a third of those of
    a2:b2 and a2:b3: a column counts if it has the term's levels, and once over the levels of each other factor in it.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit, self.layout = fit, fit.design.layout
        self.levels = column_levels(self.layout)

    def hypothesis(self, term: int) -> TermHypothesis:
        factors = self.fit.design.formula.terms[term]
        own = self.layout.atoms[Atom((), factors)]
        functions = np.ones((own.stop - own.start, self.layout.width))
        for v, level in self.levels.items():
            if v in factors:
                functions *= level[own, None] == level
            else:
                functions[:, level >= 0] /= self.layout.shapes[v].levels
        return TermHypothesis(self.fit, len(functions), None, functions, SUM_ROUNDING * functions)

    def notes(self, partial: Sequence[str] = ()) -> list[str]:
        """There is no nesting, covariate or empty cell to mention."""
        return []


def type_three_of(fit: Fit) -> Factorial | TypeThree:
    design, layout = fit.design, fit.design.layout
    only_factors = all(shape.levels and shape.complete for shape in layout.shapes) and design.absorption is None
    # Each term then follows all its margins, the intercept among them.
    crossed = design.spans_constant and list(layout.atoms) == [Atom((), term) for term in layout.terms]
    simple = only_factors and crossed and fit.solution.rank == layout.width <= WIDE
    return Factorial(fit) if simple else TypeThree(fit)
