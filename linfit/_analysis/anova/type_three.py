"""The hypotheses of Type III tests and of simple effects. Terms are counted as in `fit.terms`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from linfit._analysis.means.covariates import Covariates, united
from linfit._analysis.means.functions import SUM_ROUNDING, cleaned, scaled, stacked
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.marginal import Margin, index_of
from linfit._analysis.means.notes import held_note, nesting_note
from linfit._analysis.means.powers import Powers, Slope, divides
from linfit._analysis.means.predictors import Names, Predictors
from linfit._design.layout import Atom, subsets, without
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, listed
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._inference.cells import Cells
from linfit._inference.estimates import Estimates, estimable_part, independent_rows, is_classical
from linfit._inference.f_tests import FTest, Hypothesis, beyond, columns_test
from linfit._linalg.arrays import WIDE, Array, Matrix, as_dense, quiet


@dataclass(frozen=True, eq=False)
class TermHypothesis:
    """That the working columns `spanned` are enough or, if there are none, that some `functions` are zero."""

    fit: Fit
    count: int  # Its degrees of freedom, if all of it is estimable.
    spanned: Array | None = None
    functions: Matrix | None = None
    rounding: Matrix | None = None

    @cached_property
    def estimates(self) -> Estimates:
        """Its estimable part."""
        if self.spanned is not None:
            return beyond(self.fit, self.spanned)
        return estimable_part(self.fit, self.functions, self.rounding)

    @cached_property
    def test(self) -> FTest:
        if self.spanned is not None and np.count_nonzero(~self.spanned) > WIDE:
            return columns_test(self.fit, self.spanned)
        return Hypothesis.of(self.estimates).test

    @property
    def is_partial(self) -> bool:
        return bool(self.test.df < self.count)


class CellFunctions(NamedTuple):
    """Rows of functions, the sizes of what was added up in each entry, and the cell that each row started from."""

    functions: Matrix
    sizes: Matrix
    cells: Cells

    def take(self, rows: Array) -> CellFunctions:
        return CellFunctions(self.functions[rows], self.sizes[rows], self.cells.take(rows))

    def less_first(self, groups: Array) -> CellFunctions:
        """Each row less the first of its group. With the groups (0, 0, 0, 1, 1), they are 1 - 0, 2 - 0 and 4 - 3."""
        _, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
        others = np.flatnonzero(firsts[which] != np.arange(len(groups)))
        own, first = self.take(others), self.take(firsts[which[others]])
        return CellFunctions(own.functions - first.functions, own.sizes + first.sizes, own.cells)


class TypeThree:
    """Contrasts among a term's marginal means or, if it has numeric variables, among its marginal slopes."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.grid, self.layout = fit, ReferenceGrid.of(fit), fit.design.layout
        self.terms = fit.design.of_terms(fit.design.formula.terms)
        self.powers = Powers(Covariates(self.grid))
        self._atoms: dict[Term, list[Atom] | None] = {}

    def tests(self) -> tuple[list[FTest], list[str]]:
        """A test of each term, and the table's notes."""
        found = [self.hypothesis(term) for term in range(len(self.terms))]
        partial = [label for label, own in zip(self.fit.terms, found, strict=True) if own.is_partial]
        return [own.test for own in found], self.notes(partial)

    def notes(self, partial: Sequence[str] = (), terms: Iterable[int] | None = None) -> list[str]:
        """For the hypotheses of some terms, by default all. Those labelled `partial` are not wholly estimable."""
        tested = self.terms if terms is None else [self.terms[term] for term in terms]
        return self.contrast_notes([term for term in tested if self._tested_atoms(term) is None], partial)

    def contrast_notes(self, terms: Iterable[Term], partial: Sequence[str]) -> list[str]:
        """For hypotheses that are made of the `contrasts` of these terms."""
        held = united(slope.held for term in terms for slope in self._slopes(term))
        notes = nesting_note(self.grid) + held_note(held)
        if partial:
            notes.append(
                f"Empty cells or aliased columns leave only part of the hypothesis estimable for {listed(partial)}. "
                "That part is tested, on fewer degrees of freedom."
            )
        return notes

    def hypothesis(self, term: int) -> TermHypothesis:
        own = self.terms[term]
        if (atoms := self._tested_atoms(own)) is None:
            return self.of_contrasts(self.contrasts(own, self.terms))
        spanned = np.ones(self.layout.width, bool)
        for atom in atoms:
            spanned[self.layout.atoms[atom]] = False
        factors, numbers = self._parts(own)
        if any(self.grid.parents[v] for v in factors):  # Only the cells that exist count.
            cells = self.grid.cells(self.grid.with_parents(factors))
            rows = np.zeros((len(cells), 0))
            count = len(self._differenced(CellFunctions(rows, rows, cells), own, self.terms).cells)
        else:
            count = sum(prod(len(self.grid.levels[v]) - 1 for v in atom.factors) for atom in atoms)
        return TermHypothesis(self.fit, count * prod(self.layout.shapes[v].columns for v in numbers), spanned)

    def _parts(self, term: Term) -> tuple[Term, Term]:
        """Its factors, and its numeric variables."""
        factors = tuple(v for v in term if v in self.grid.sizes)
        return factors, without(term, factors)

    @cached_property
    def _owners(self) -> dict[Atom, int]:
        """The number of terms that span each atom."""
        owners = dict.fromkeys(self.layout.atoms, 0)
        for top in map(self.layout.top, range(len(self.layout.terms))):
            for factors in subsets(top.factors):
                owners[Atom(top.numbers, factors)] += 1
        return owners

    def _tested_atoms(self, term: Term) -> list[Atom] | None:
        """The term's own atoms, if its hypothesis is just that they are not needed.

        That is so unless another term has a part in its means or slopes. It keeps the test of a large factor linear
        in its levels. With u nested in g:

            formula        term   atoms
            a * b          a:b    a:b
            a * b          a      None: its means average over a:b
            a + a:b        a:b    b and a:b, since no other term spans b
            g + u          g      None: its means average over u
            x + I(x^2)     x      None: the square has a slope at the mean of x
        """
        if term not in self._atoms:
            atoms = self._own_atoms(term) if self._has_own_means(term) else None
            self._atoms[term] = None if atoms is None or self._has_higher_power(term, atoms) else atoms
        return self._atoms[term]

    def _own_atoms(self, term: Term) -> list[Atom]:
        """Those that no other term spans. The constant is no term's own."""
        factors, numbers = self._parts(term)
        atoms = [Atom(numbers, part) for part in subsets(factors)]
        return [atom for atom in atoms if self._owners[atom] == 1 and atom != Atom((), ())]

    def _has_own_means(self, term: Term) -> bool:
        """Whether each of its cells has a free mean, which is no average over a larger term or a nested factor."""
        factors, _ = self._parts(term)
        has_child = any(set(parents) & set(factors) for v, parents in self.grid.parents.items() if v not in factors)
        is_contained = any(set(term) < set(other) for other in self.terms if term[0] in other)
        return not has_child and not is_contained and all(self.layout.shapes[v].complete for v in factors)

    def _has_higher_power(self, term: Term, atoms: list[Atom]) -> bool:
        """Whether a multiple of the term's numeric part, as x² is of x, differs among the cells that it compares."""
        factors, numbers = self._parts(term)
        leading = self.powers.leading((v, 0) for v in numbers)
        nestings = [(v, parent) for v in factors for parent in self.grid.parents[v]]
        # Levels of a child that are compared across parents differ by whatever else the model has for those parents.
        crossed = {parent for v, parent in nestings if not self._separates(self.terms, term, v, parent)}
        higher = (
            set(piece.factors)
            for piece, monomial in zip(self.layout.pieces, self.powers.of_pieces, strict=True)
            if len(monomial) > len(leading) and divides(leading, monomial)
        )
        return any(crossed & own or any(own.issuperset(atom.factors) for atom in atoms) for own in higher)

    def _slopes(self, term: Term) -> list[Slope]:
        """One for each choice of a column from each of its numeric variables."""
        columns = ([(v, j) for j in range(self.layout.shapes[v].columns)] for v in self._parts(term)[1])
        return list(map(self.powers.slope, product(*columns)))

    def contrasts(self, term: Term, terms: Sequence[Term], by: Term = ()) -> CellFunctions:
        """Those of a term among `terms`, within each cell of the factors `by`."""
        factors, _ = self._parts(term)
        cells = self.grid.cells(self.grid.with_parents((*factors, *by)))
        shares = self.grid.shares(cells)
        found = self._differenced(CellFunctions(shares, abs(shares), cells), term, terms, by)
        slopes = [slope.coefficients[self.grid.piece_of_column] for slope in self._slopes(term)]
        functions = stacked([scaled(found.functions, own) for own in slopes])
        sizes = stacked([scaled(found.sizes, np.abs(own)) for own in slopes])
        return CellFunctions(functions, sizes, found.cells.take(np.tile(np.arange(len(found.cells)), len(slopes))))

    def _differenced(self, means: CellFunctions, term: Term, terms: Sequence[Term], by: Term = ()) -> CellFunctions:
        """Take differences along each factor without which the model still holds the rest of the term."""
        factors, numbers = self._parts(term)
        parents, sizes = self.grid.parents, self.grid.sizes
        along = [v for v in factors if self._holds(terms, (*numbers, *without(factors, [v])), v)]
        if not along and not numbers:
            return means.less_first(means.cells.numbers(by, sizes))
        for v in along:
            if any(v in parents[other] for other in factors):  # No level of the child occurs with two of the parent's.
                return means.take(np.empty(0, np.intp))
            rest = self.grid.with_parents((*without(factors, [v]), *by))
            within = [parent for parent in parents[v] if self._separates(terms, term, v, parent)]
            means = means.less_first(means.cells.numbers({*rest, *within}, sizes))
        return means

    def _separates(self, terms: Sequence[Term], term: Term, child: int, parent: int) -> bool:
        """Whether a child's levels are compared only within a parent: another term has the parents' differences."""
        return self._holds(terms, (*without(term, [child]), parent), child)

    def _holds(self, terms: Sequence[Term], wanted: Term, lacking: int) -> bool:
        """Whether a term that lacks one factor has the `wanted` variables, and besides them only factors."""
        return not wanted or any(
            lacking not in other and set(wanted) <= set(other) and set(other) - set(wanted) <= self.grid.sizes.keys()
            for other in terms
        )

    def of_contrasts(self, contrasts: CellFunctions, independent: bool = True) -> TermHypothesis:
        functions, rounding = cleaned(contrasts.functions, SUM_ROUNDING * contrasts.sizes)
        if not independent or not all(shape.complete for shape in self.layout.shapes):
            rows = independent_rows(as_dense(functions))
            functions, rounding = functions[rows], rounding[rows]
        return TermHypothesis(self.fit, functions.shape[0], None, functions, rounding)


@quiet
def simple_effects(fit: Fit, by: Names) -> Table:
    """The Type III tests of what is left of each term, at each level of the factors `by`, against the pooled error."""
    whole = TypeThree(fit)
    grid, predictors = whole.grid, Predictors(whole.grid)
    axes = predictors.axes(by)
    if not axes or not all(isinstance(axis, int) for axis in axes):
        raise LinfitError(f"by must name factors of the model, not {by!r}. {_choices(predictors)}")
    groups = grid.with_parents(axis for axis in axes if isinstance(axis, int))
    terms = sorted(dict.fromkeys(filter(None, (without(term, groups) for term in whole.terms))), key=len)
    if not terms:
        raise LinfitError(f"the model has nothing to test within the levels of {predictors.names(groups)}")
    labels = [":".join(fit.design.variables[v].node.label for v in term) for term in terms]
    contrasts = [whole.contrasts(term, terms, groups) for term in terms]
    numbers = [own.cells.numbers(groups, grid.sizes) for own in contrasts]
    cells = grid.cells(groups)
    found = [
        whole.of_contrasts(own.take(np.flatnonzero(own_numbers == number)), independent=False)
        for number in cells.numbers(groups, grid.sizes)
        for own, own_numbers in zip(contrasts, numbers, strict=True)
    ]

    df, f, denominators, squares = tests = FTest.joined([own.test for own in found])
    columns = {"Sum Sq": squares} if is_classical(fit) else {}
    columns |= {"Df": df, "den Df": denominators, "F value" if is_classical(fit) else "F": f}
    columns["Pr(>F)"] = tests.p_value
    margins = [Margin("term", labels, None, np.tile(np.arange(len(terms)), len(cells)))]
    for v in groups:
        margins.append(
            Margin(predictors.name(v), fit.design.variables[v].levels, None, cells.levels[v].repeat(len(terms)))
        )
    index = index_of(margins)
    partial = [f"{key[0]} at {', '.join(key[1:])}" for key, own in zip(index, found, strict=True) if own.is_partial]
    notes = whole.contrast_notes(terms, partial)
    if not df.all():
        notes.append(
            "A row has no degrees of freedom if none of its hypothesis is estimable at that level. See alias()."
        )
    notes += fit.covariance.notes(bool(np.isnan(f[df > 0]).any()))
    undefined = frozenset((key, name) for key, count in zip(index, df, strict=True) if count for name in columns)
    heading = f"Simple effects (Type III tests)\n\nResponse: {fit.response_text}\n"
    return Table.of(columns, index, Style("anova", heading, "", tuple(notes), len(groups), undefined))


def _choices(predictors: Predictors) -> str:
    return f"Choose from {listed(list(predictors.factors))}." if predictors.factors else "It has none."
