"""The working columns of a model: one basis for its column space, whatever the contrasts.

A term spans several *atoms*. An atom is a product of numeric variables, times the indicators of all but the first level
of each of some factors: `x:g` alone spans the atoms x and x·g. Atoms never overlap, a sub-model is a subset of them,
and under treatment contrasts they usually are R's columns. A numeric variable is measured from a shift near its centre
wherever earlier atoms absorb the difference, which is what keeps a timestamp's digits.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from linfit._errors import LinfitError
from linfit._formula.formula import Formula, Term
from linfit._linalg.arrays import Array
from linfit._variables.levels import MAX_COLUMNS

# Each shifted variable doubles the number of atoms that a product is tied to.
_MOST_SHIFTS = 4


class Shape(NamedTuple):
    """All that the layout needs to know of a variable."""

    columns: int  # Of a numeric variable, or of a factor's contrasts.
    levels: int = 0
    shifted: bool = False
    complete: bool = True
    baseline: bool = True


class Atom(NamedTuple):
    numbers: Term  # Also the factors that are coded by contrasts in a term with incomplete ones.
    factors: Term


class Number(NamedTuple):
    """One column of a numeric variable."""

    variable: int
    column: int
    shifted: bool


class Piece(NamedTuple):
    """An atom, with one column chosen from each of its numeric variables."""

    numbers: tuple[Number, ...]
    factors: Term
    columns: Array  # For each cell of the factors, the first varying fastest: a working column, or -1.
    cells: Array  # The cells that have a column.

    @property
    def product(self) -> tuple[tuple[int, int], ...]:
        """The variable and column of each number, shifted or not."""
        return tuple((number.variable, number.column) for number in self.numbers)

    @property
    def own_columns(self) -> Array:
        return np.asarray(self.columns[self.cells])


class Links(NamedTuple):
    """Working column `columns[i]` is the unshifted one, plus unshifted `rows[i]` times some negated shifts.

    (x - a)(z - b) = xz - b·x - a·z + ab has three links: to x with the shift b, to z with a, and to 1 with both.
    """

    rows: Array
    columns: Array
    which: Array  # An index into `shifts`.
    shifts: list[list[tuple[int, int]]]


@dataclass(frozen=True, eq=False)
class Layout:
    shapes: tuple[Shape, ...]
    terms: tuple[Term, ...]  # The intercept is the empty term.
    contrasted: tuple[Term, ...]  # The factors that each term codes by contrasts.
    atoms: dict[Atom, slice]
    shifted: dict[Atom, Term]
    edges: tuple[int, ...]  # Term i adds the working columns edges[i]:edges[i + 1].
    coded_edges: tuple[int, ...]  # The same for R's columns.
    # 1 if there are absorbed factors. They hold the intercept, which is then a working column but not one of R's.
    hidden: int = 0

    @property
    def width(self) -> int:
        return self.edges[-1]

    @cached_property
    def starts_with_constant(self) -> bool:
        return next(iter(self.atoms), None) == ((), ())

    @cached_property
    def depth(self) -> int:
        """The most numeric variables in a shifted atom."""
        return max((len(atom.numbers) for atom, shifted in self.shifted.items() if shifted), default=0)

    @cached_property
    def is_baseline(self) -> bool:
        """Whether R's columns are the working columns, apart from shifts and any hidden intercept."""
        return all(
            self.shapes[v].baseline and (v in contrasted or not self.shapes[v].levels)
            for term, contrasted in zip(self.terms, self.contrasted, strict=True)
            for v in term
        )

    @cached_property
    def full_coded_edges(self) -> tuple[int, ...]:
        """`coded_edges`, with any hidden intercept counted."""
        return (0, *(edge + self.hidden for edge in self.coded_edges[1:]))

    def top(self, term: int) -> Atom:
        return _top(self.terms[term], self.contrasted[term], self.shapes)

    def span(self, terms: Iterable[int]) -> Array:
        """Which working columns these terms span."""
        spanned = np.zeros(self.width, bool)
        for term in terms:
            spanned[self.spans[term]] = True
        return spanned

    @cached_property
    def spans(self) -> list[Array]:
        """The working columns that each term spans."""
        order = np.arange(self.width)
        return [
            np.concatenate([order[self.atoms[Atom(top.numbers, part)]] for part in subsets(top.factors)])
            for top in map(self.top, range(len(self.terms)))
        ]

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for atom in self.atoms for piece in self._pieces(atom) if len(piece.cells)]

    def _pieces(self, atom: Atom) -> Iterator[Piece]:
        """An atom's columns run through its variables with the first varying fastest, as R's do.

        Take poly(x, 2):g, with three levels and its first column at 10. x has the stride 1, and g the stride 2. The
        piece for x's second column starts at 11, so its cells have the columns (-1, 11, 13): a first level has none.
        """
        strides, stride = {}, 1
        for v in sorted(atom.numbers + atom.factors):
            strides[v] = stride
            stride *= self.shapes[v].columns if v in atom.numbers else self.shapes[v].levels - 1
        offsets, present = np.zeros(1, np.intp), np.ones(1, bool)
        for v in atom.factors:
            levels = np.arange(self.shapes[v].levels)[:, None]
            offsets = ((levels - 1) * strides[v] + offsets).ravel()
            present = ((levels > 0) & present).ravel()
        for choice in product(*(range(self.shapes[v].columns) for v in atom.numbers)):
            numbers = tuple(Number(v, j, v in self.shifted[atom]) for v, j in zip(atom.numbers, choice, strict=True))
            start = self.atoms[atom].start + sum(number.column * strides[number.variable] for number in numbers)
            yield Piece(numbers, atom.factors, np.where(present, start + offsets, -1), present.nonzero()[0])

    @cached_property
    def links(self) -> Links | None:
        columns = {(piece.product, piece.factors): piece.own_columns for piece in self.pieces}
        rows, own, shifts = [], [], []
        for piece in self.pieces:
            shifted = tuple(i for i, number in enumerate(piece.numbers) if number.shifted)
            for absent in list(subsets(shifted))[1:]:
                lower = tuple(number for i, number in enumerate(piece.product) if i not in absent)
                rows.append(columns[lower, piece.factors])
                own.append(piece.own_columns)
                shifts.append([piece.product[i] for i in absent])
        if not rows:
            return None
        which = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
        return Links(np.concatenate(rows), np.concatenate(own), which, shifts)


def subsets(items: Term) -> Iterator[Term]:
    """Smallest first."""
    for size in range(len(items) + 1):
        yield from combinations(items, size)


def without(items: Term, absent: Iterable[int]) -> Term:
    gone = set(absent)
    return tuple(item for item in items if item not in gone)


@lru_cache(maxsize=64)
def lay_out(formula: Formula, shapes: tuple[Shape, ...]) -> Layout:
    terms = ((),) * formula.intercept + formula.terms
    labels = ("(Intercept)",) * formula.intercept + formula.labels
    contrasted = _contrasted(terms, shapes, labels)
    atoms: dict[Atom, slice] = {}
    shifted, edges, coded_edges, width = {}, [0], [0], 0
    for term, coded, label in zip(terms, contrasted, labels, strict=True):
        top = _top(term, coded, shapes)
        for part in subsets(top.factors) if not top.factors or _is_new(top, atoms) else [top.factors]:
            if (atom := Atom(top.numbers, part)) not in atoms:
                size = prod(shapes[v].columns for v in atom.numbers) * prod(shapes[v].levels - 1 for v in part)
                shifted[atom] = _shiftable(atom, atoms, shapes)
                atoms[atom], width = slice(width, width + size), width + size
        edges.append(width)
        sizes = (shapes[v].columns if v in coded else shapes[v].levels or shapes[v].columns for v in term)
        coded_edges.append(coded_edges[-1] + prod(sizes))
        _check_width(label, max(width, coded_edges[-1]))
    hidden = int(bool(formula.absorbed))
    shown_edges = tuple(max(edge - hidden, 0) for edge in coded_edges)
    return Layout(shapes, terms, contrasted, atoms, shifted, tuple(edges), shown_edges, hidden)


def _is_new(top: Atom, atoms: dict[Atom, slice]) -> bool:
    """Whether the term brings more atoms than its top one."""
    return any(Atom(top.numbers, without(top.factors, [v])) not in atoms for v in top.factors)


def _check_width(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise LinfitError(f"the term {label!r} takes the model to {width:,} columns, past the limit of {MAX_COLUMNS:,}")


def _contrasted(terms: tuple[Term, ...], shapes: tuple[Shape, ...], labels: tuple[str, ...]) -> tuple[Term, ...]:
    """A factor has contrasts if the rest of its term lies within an earlier term with the same numeric variables."""
    covered: set[Atom] = set()
    found, width, seen_factor = [], 0, () in terms
    for term, label in zip(terms, labels, strict=True):
        factors = tuple(v for v in term if shapes[v].levels)
        numbers = without(term, factors)
        coded = tuple(v for v in factors if Atom(numbers, without(factors, [v])) in covered)
        if factors and not seen_factor:  # As in R: with no intercept, the very first factor has indicators.
            coded, seen_factor = without(coded, factors[:1]), True
        found.append(coded)
        width += prod(shapes[v].columns if v in coded + numbers else max(shapes[v].levels, 2) for v in term)
        _check_width(label, width)
        pending = [factors]
        while pending:
            if (atom := Atom(numbers, pending.pop())) not in covered:
                covered.add(atom)
                pending += [without(atom.factors, [v]) for v in atom.factors]
    return tuple(found)


def _top(term: Term, contrasted: Term, shapes: tuple[Shape, ...]) -> Atom:
    complete = all(shapes[v].complete for v in contrasted)
    factors = tuple(v for v in term if shapes[v].levels and (complete or v not in contrasted))
    return Atom(without(term, factors), factors)


def _shiftable(atom: Atom, earlier: dict[Atom, slice], shapes: tuple[Shape, ...]) -> Term:
    chosen: Term = ()
    for v in atom.numbers:
        lower = (Atom(without(atom.numbers, (*part, v)), atom.factors) for part in subsets(chosen))
        if shapes[v].shifted and len(chosen) < _MOST_SHIFTS and all(atom in earlier for atom in lower):
            chosen += (v,)
    return chosen
