"""The hypotheses of Type III tests and of simple effects. Terms are counted as in `fit.terms`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from linfit._analysis.means.covariates import Covariates
from linfit._analysis.means.functions import SUM_ROUNDING, cleaned, scaled, stacked
from linfit._analysis.means.grid import ReferenceGrid
from linfit._analysis.means.marginal import Margin, index_of
from linfit._analysis.means.notes import held_note, nesting_note
from linfit._analysis.means.powers import Powers, divides
from linfit._analysis.means.predictors import Names, Predictors
from linfit._design.layout import Atom, subsets, without
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, listed
from linfit._fit import Fit
from linfit._formula.formula import Term
from linfit._inference.cells import Cells
from linfit._inference.estimates import Estimates, estimable_part, f_tail, independent_rows, is_classical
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
        return self.test.df < self.count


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

    def tests(self) -> tuple[list[FTest], list[str]]:
        """A test of each term, and the table's notes."""
        found = [self.hypothesis(term) for term in range(len(self.terms))]
        partial = [label for label, own in zip(self.fit.terms, found, strict=True) if own.is_partial]
        return [own.test for own in found], self.notes(partial)

    def notes(self, partial: Sequence[str] = ()) -> list[str]:
        """For the hypotheses made so far, of which `partial` are not wholly estimable."""
        notes = nesting_note(Predictors(self.grid)) + held_note(self.powers.covariates.held)
        if partial:
            notes.append(
                f"Empty cells or aliased columns leave only part of the hypothesis estimable for {listed(partial)}. "
                "That part is tested, on fewer degrees of freedom."
            )
        return notes

    def estimates(self, term: int) -> tuple[Estimates, bool]:
        """The estimable part of a term's hypothesis, and whether that is all of it."""
        hypothesis = self.hypothesis(term)
        return hypothesis.estimates, len(hypothesis.estimates) >= hypothesis.count

    def hypothesis(self, term: int) -> TermHypothesis:
        own = self.terms[term]
        if (atoms := self._own_atoms(term)) is None:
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

    def _own_atoms(self, term: int) -> list[Atom] | None:
        """The atoms that only this term spans, if its hypothesis is just that they are not needed.

        That is so unless another term has a part in its means or slopes: one that contains it, one of a higher power,
        or that of a factor which is nested in it. This is what keeps the test of a large factor linear in its levels.
        """
        own = self.terms[term]
        factors, numbers = self._parts(own)
        has_child = any(set(parents) & set(factors) for v, parents in self.grid.parents.items() if v not in factors)
        is_contained = any(set(own) < set(other) for other in self.terms if own[0] in other)
        if has_child or is_contained or not all(self.layout.shapes[v].complete for v in factors):
            return None
        atoms = [Atom(numbers, part) for part in subsets(factors)]
        atoms = [atom for atom in atoms if self._owners[atom] == 1 and atom != ((), ())]
        leading = self.powers.leading((v, 0) for v in numbers)
        # Levels of a child that are compared across parents differ by whatever else the model has for those parents.
        crossed = {
            parent
            for v in factors
            for parent in self.grid.parents[v]
            if not self._separates(self.terms, own, v, parent)
        }
        for piece, other in zip(self.layout.pieces, self.powers.of_pieces, strict=True):
            higher = len(other) > len(leading) and divides(leading, other)
            if higher and (crossed & {*piece.factors} or any({*atom.factors} <= {*piece.factors} for atom in atoms)):
                return None
        return atoms

    def contrasts(self, term: Term, terms: Sequence[Term], by: Term = ()) -> CellFunctions:
        """Those of a term among `terms`, within each cell of the factors `by`."""
        factors, numbers = self._parts(term)
        cells = self.grid.cells(self.grid.with_parents((*factors, *by)))
        shares = self.grid.shares(cells)
        found = self._differenced(CellFunctions(shares, abs(shares), cells), term, terms, by)
        choices = product(*([(v, j) for j in range(self.layout.shapes[v].columns)] for v in numbers))
        slopes = [self.powers.coefficients(columns)[self.grid.piece_of_column] for columns in choices]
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

    df, f, denominators, squares = np.array([own.test for own in found], float).T
    columns = {"Sum Sq": squares} if is_classical(fit) else {}
    columns |= {"Df": df.astype(int), "den Df": denominators, "F value" if is_classical(fit) else "F": f}
    columns["Pr(>F)"] = f_tail(f, df, denominators)
    margins = [Margin("term", labels, None, np.tile(np.arange(len(terms)), len(cells)))]
    for v in groups:
        margins.append(
            Margin(predictors.name(v), fit.design.variables[v].levels, None, cells.levels[v].repeat(len(terms)))
        )
    index = index_of(margins)
    notes = whole.notes(
        [f"{key[0]} at {', '.join(key[1:])}" for key, own in zip(index, found, strict=True) if own.is_partial]
    )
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
