"""Models within a fit's own, solved from its triangle: for Type I and II, `drop1`, `add1` and `step`.

Terms are counted as in `fit.terms`. A model's columns are a mask over the working columns.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linfit._fit import Fit
from linfit._fitting.restrict import triangle_within
from linfit._linalg.arrays import NO_COLUMNS, Array, row_squares, solve_triangle, triangle_of, unit_rows
from linfit._linalg.pivot import pivot
from linfit._linalg.solution import Solution
from linfit._linalg.solve import solve


class Gain(NamedTuple):
    """What some columns add to a model: its rank, and the cross-products added'added - taken'taken of the responses."""

    df: int
    added: Array
    taken: Array | None = None

    @property
    def squares(self) -> Array:
        squares = row_squares(self.added.T)
        return squares if self.taken is None else np.maximum(squares - row_squares(self.taken.T), 0) * bool(self.df)

    @property
    def products(self) -> Array:
        return np.asarray(self.added.T @ self.added - (0 if self.taken is None else self.taken.T @ self.taken))


class Submodel(NamedTuple):
    rank: int
    rss: float

    def criterion(self, nobs: int, penalty: float) -> float:
        """AIC up to a constant, as R's `step` has it."""
        return (nobs * math.log(self.rss / nobs) if self.rss else -math.inf) + penalty * self.rank

    def less(self, gain: Gain) -> Submodel:
        return Submodel(self.rank - gain.df, self.rss + gain.squares.item())

    def plus(self, gain: Gain) -> Submodel:
        return Submodel(self.rank + gain.df, max(self.rss - gain.squares.item(), 0.0))


class Submodels:
    def __init__(self, fit: Fit) -> None:
        design = fit.design
        self.fit, self.keys, self.layout = fit, design.of_terms(design.formula.keys), design.layout
        self._places, self._intercept = design.term_places, [design.intercept_term or 0] * design.spans_constant
        self._last: dict[bytes, Solution] = {}  # A step asks for the same smaller model several times.

    def span(self, terms: Iterable[int]) -> Array:
        """The columns of these terms and of any intercept."""
        return self.layout.span(self._members(terms))

    def _members(self, terms: Iterable[int]) -> list[int]:
        """The same terms, as the layout counts them."""
        return [*self._intercept, *(self._places[term] for term in terms)]

    def _solve(self, spanned: Array, extra: Array = NO_COLUMNS) -> Solution:
        """The solution on the columns `spanned`, with the columns `extra` as further responses before the real ones."""
        if not len(extra) and (known := self.fit.solution if spanned.all() else self._last.get(spanned.tobytes())):
            return known
        fit, inside = self.fit, np.flatnonzero(spanned)
        sources = np.concatenate([inside, extra])
        weights = unit_rows(sources, self.layout.width).T
        if (loose := self._loose(spanned)[sources]).any():
            weights = weights * ~loose + fit.design.uncentring @ weights * loose
        triangle = triangle_within(fit, weights, sources, has_constant=bool(spanned[:1].all()))
        solution = solve(triangle, fit.solution.thresholds[inside])
        if not len(extra):
            self._last = {spanned.tobytes(): solution}
        return solution

    def _loose(self, spanned: Array) -> Array:
        """The columns whose shift must be undone, because the columns that absorbed it are not spanned."""
        loose, links = np.zeros(self.layout.width, bool), self.layout.links
        if links is not None:
            loose[links.columns[~spanned[links.rows]]] = True
        return loose

    def model(self, terms: Iterable[int]) -> Submodel:
        fit, solution = self.fit, self._solve(self.span(terms))
        rank, leftover = solution.rank + fit.rank - fit.solution.rank, fit.solution.reduced.leftover
        rss = solution.rss.item() + (0 if leftover is None or solution is fit.solution else leftover[fit.response])
        return Submodel(rank, rss if rank < fit.nobs else 0.0)

    def gains(self, spanned: Array, candidates: Sequence[Array]) -> list[Gain]:
        """What each set of further columns would add to those `spanned`."""
        in_block = np.zeros(self.layout.width, bool)
        in_block[self.fit.separable_triangle.eliminated] = True
        narrow = [columns for columns in candidates if not in_block[columns].any()]
        extra = np.unique(np.concatenate([NO_COLUMNS, *narrow]))
        smaller = self._solve(spanned, extra)
        residuals, responses = smaller.residuals[:, : len(extra)], smaller.residuals[:, len(extra) :]

        def gain(columns: Array) -> Gain:
            if in_block[columns].any():
                both = spanned.copy()
                both[columns] = True
                larger = self._solve(both)
                return Gain(larger.rank - smaller.rank, responses, larger.residuals)
            own = np.hstack([residuals[:, extra.searchsorted(columns)], responses])
            matrix, kept, _ = pivot(own, self.fit.solution.thresholds[columns])
            return Gain(len(kept), matrix[: len(kept), len(columns) :])

        return list(map(gain, candidates))

    def additions(self, terms: Collection[int], candidates: Sequence[int]) -> list[Gain]:
        spanned = self.span(terms)
        spans = (self.layout.spans[self._places[term]] for term in candidates)
        return self.gains(spanned, [np.sort(span[~spanned[span]]) for span in spans])

    def deletions(self, terms: Collection[int], candidates: Sequence[int]) -> list[Gain]:
        """What each candidate adds to the rest of `terms`."""
        spans, spanned = self.layout.spans, self.span(terms)
        members = self._members(terms)
        owners = np.bincount(np.concatenate([NO_COLUMNS, *(spans[term] for term in members)]), minlength=len(spanned))
        solution, places = self._solve(spanned), spanned.cumsum() - 1
        # A column can be tested from the one solution, unless a dependency, the block or a shift ties it to others.
        tied = np.zeros(len(spanned), bool)
        tied[spanned] = solution.clean_null_basis.any(axis=1)
        tied[self.fit.solution.reduced.eliminated] = True
        tied[:1] |= self.layout.starts_with_constant
        if (links := self.layout.links) is not None:
            tied[links.rows[spanned[links.columns]]] = True

        def deletion(term: int) -> Gain:
            span = spans[self._places[term]]
            own = span[owners[span] == 1]
            if tied[own].any() or not len(own):
                return self.additions([other for other in terms if other != term], [term])[0]
            root, coef = solution.root[places[own]], solution.coef[places[own]]
            if len(own) == 1:
                return Gain(1, coef / math.sqrt(root[0] @ root[0]))
            return Gain(len(own), solve_triangle(triangle_of(root.T), coef, transposed=True))

        return list(map(deletion, candidates))

    def sequence(self) -> list[Gain]:
        """What each term, any intercept first, adds to those before it."""
        solution, edges = self.fit.solution, self.layout.edges
        if self.fit.design.intercept_term:
            return self._sequence_after_constant()
        gains = self._in_order(solution)
        if not solution.has_block:
            return gains
        # The triangle takes the block first, so it holds the gains only of the terms after the block's own.
        term = int(np.searchsorted(edges, solution.factor.eliminated[0], "right")) - 1
        before, later = self._solve(np.arange(solution.width) < edges[term]), gains[term + 1 :]
        df = solution.rank - before.rank - sum(gain.df for gain in later)
        own = Gain(df, before.residuals, np.concatenate([solution.residuals, *(gain.added for gain in later)]))
        return [*self._in_order(before)[:term], own, *later]

    def _sequence_after_constant(self) -> list[Gain]:
        """For a matrix whose constant column is not its first, and so is not first in the triangle."""
        constant, terms = self.span([]), range(len(self.keys))
        (first,) = self.gains(np.zeros_like(constant), [np.flatnonzero(constant)])
        if self.fit.solution.has_block:
            return [first, *(self.additions(terms[:term], [term])[0] for term in terms)]
        others = np.flatnonzero(~constant)
        matrix, kept, _ = pivot(self._solve(constant, others).residuals, self.fit.solution.thresholds[others])
        edges = others[kept].searchsorted(self.layout.edges).tolist()
        spans = (edges[place : place + 2] for place in self._places)
        return [first, *(Gain(stop - start, matrix[start:stop, len(others) :]) for start, stop in spans)]

    def _in_order(self, solution: Solution) -> list[Gain]:
        effects = self.fit.unshifted(solution.dense_effects, solution.factor.matrix)
        edges = solution.dense_kept.searchsorted(self.layout.edges).tolist()
        return [Gain(stop - start, effects[start:stop]) for start, stop in pairwise(edges)]

    @cached_property
    def _containing(self) -> list[set[int]]:
        """For each term, the others that contain it."""
        having: dict[str, set[int]] = {}
        for term, key in enumerate(self.keys):
            for variable in key:
                having.setdefault(variable, set()).add(term)
        return [
            set.intersection(*(having[variable] for variable in key)) - {term} for term, key in enumerate(self.keys)
        ]

    def relatives(self, term: int) -> set[int]:
        return self._containing[term]

    def droppable(self, terms: Collection[int]) -> list[int]:
        """Those that no other contains."""
        present = set(terms)
        return [term for term in terms if present.isdisjoint(self._containing[term])]

    def addable(self, terms: Collection[int]) -> list[int]:
        """The others that contain no further absent term."""
        absent = set(range(len(self.keys))) - set(terms)
        return sorted(absent.difference(*(self._containing[term] for term in absent)))
