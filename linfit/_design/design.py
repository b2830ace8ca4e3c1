"""The frozen description of a model's columns: enough to code any rows, old or new."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from linfit._data.contrasts import Contrast
from linfit._data.untidy import refusal, text_problem
from linfit._data.values import Expansion, labels_of
from linfit._design.absorption import Absorption
from linfit._design.block_plan import plan_blocks
from linfit._design.layout import Layout, Shape, lay_out
from linfit._design.survey import MANY_RESPONSES, FactorSeen, NumbersSeen, Survey
from linfit._errors import DataError, LinfitError, NoRowsLeft, listed, nearest
from linfit._formula.formula import Formula
from linfit._formula.labels import terms_named
from linfit._formula.tree import Call, Name, Node
from linfit._frames import text_index
from linfit._linalg import products
from linfit._linalg.arrays import NO_COLUMNS, WIDE, Array, Matrix, as_dense, column_norms
from linfit._linalg.triangle import Triangle
from linfit._variables.learned import Learned
from linfit._variables.spec import Spec

_TREATMENT, _POLY = Contrast("treatment"), Contrast("poly")
# Products of columns are squared, and so are their reciprocals.
_LARGEST_EXPONENT = 120


def _is_i(node: Node) -> bool:
    return isinstance(node, Call) and node.bare == "i"


@dataclass(frozen=True, eq=False)
class Variable:
    node: Node
    names: tuple[str, ...]  # What follows the label: of each column of numbers, or of each contrast.
    kind: str
    shift: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    contrast: Contrast = _TREATMENT
    values: tuple[Any, ...] = ()  # Each level as the data has it.
    keys: tuple[str, ...] = ()  # What identifies each level.
    expansion: Expansion | None = None
    defaulted: bool = False  # Whether the contrast was left to the column's type.
    declared_order: bool = False  # Whether the levels came in an order, as a Categorical's do, and were not sorted.

    @property
    def prefix(self) -> str:
        """What the name of each of its columns starts with: g for g, and f:: for the factor i(f)."""
        if self.levels and _is_i(self.node):
            return f"{self.node.children[0].label}::"
        return "" if self.expansion else self.node.label

    @cached_property
    def matrix(self) -> Array:
        """A factor's contrasts."""
        return self.contrast.matrix(self.levels)

    @property
    def shape(self) -> Shape:
        if not self.levels:
            return Shape(len(self.names), shifted=any(self.shift))
        complete, baseline = self.contrast.is_complete(self.levels), self.contrast.is_baseline(self.levels)
        return Shape(len(self.names), len(self.levels), False, complete, baseline)


@dataclass(frozen=True, eq=False)
class Design:
    spec: Spec
    learned: Learned
    variables: tuple[Variable, ...]
    layout: Layout
    responses: tuple[str, ...]
    response_shift: tuple[float, ...]
    absorption: Absorption | None = None  # What the absorbed factors take from each column, once that is known.
    # Whether some absorbed levels had only rows of weight zero, and were left out of the file that this came from.
    has_unnamed_levels: bool = False

    @property
    def formula(self) -> Formula:
        return self.spec.formula

    @cached_property
    def names(self) -> list[str]:
        """R's labels of the columns."""
        names = []
        for term, contrasted in list(zip(self.layout.terms, self.layout.contrasted, strict=True))[self.layout.hidden :]:
            parts = []
            for v in reversed(term):
                variable, node = self.variables[v], self.variables[v].node
                label = node.name if self.spec.from_matrix and isinstance(node, Name) else variable.prefix
                ends = variable.names if v in contrasted else variable.levels or variable.names
                parts.append([label + end for end in ends])
            names += (
                parts[0] if len(parts) == 1 else [":".join(choice[::-1]) or "(Intercept)" for choice in product(*parts)]
            )
        return names

    def periods(self, term: int) -> Expansion | None:
        """If a term of the layout is one i(), its levels and those that have no column."""
        if len(self.layout.terms[term]) != 1:
            return None
        variable = self.variables[self.layout.terms[term][0]]
        if variable.levels and variable.prefix != variable.node.label:
            return Expansion(variable.levels, variable.levels[:1] if self.layout.contrasted[term] else ())
        return variable.expansion

    @cached_property
    def intercept_term(self) -> int | None:
        """Which of the layout's terms is the intercept: the formula's own, or a matrix's constant column."""
        if self.formula.intercept:
            return 0
        return self.layout.terms.index((self.spec.constant,)) if (self.spec.constant,) in self.layout.terms else None

    @property
    def spans_constant(self) -> bool:
        """Whether the model has an intercept, so that R² is about the mean."""
        return self.intercept_term is not None

    @cached_property
    def term_places(self) -> list[int]:
        """Where the terms other than the intercept stand in the layout. Analyses count terms as this list does."""
        return [term for term in range(len(self.layout.terms)) if term != self.intercept_term]

    def of_terms[T](self, values: Sequence[T]) -> list[T]:
        """From a value for each of the formula's terms, those of the terms other than the intercept."""
        return [values[term - self.formula.intercept] for term in self.term_places]

    def term_named(self, label: str) -> int | None:
        """Which of the terms other than the intercept a label means. A factor also goes by its column's name."""
        terms = [[self.variables[v].node for v in term] for term in self.of_terms(self.formula.terms)]
        factors = [variable.node for variable in self.variables if variable.levels]
        return min(terms_named(label, terms, factors), default=None)

    @cached_property
    def name_array(self) -> Array:
        return np.array(self.names, object)

    @cached_property
    def index(self) -> "pd.Index[str]":
        return text_index(self.names)

    @cached_property
    def centring(self) -> Matrix:
        """W, with working columns = unshifted columns · W: an array, a sparse array, or None for the identity."""
        links, width = self.layout.links, self.layout.width
        if links is None:
            return None
        values = np.array([math.prod(-self.variables[v].shift[j] for v, j in parts) for parts in links.shifts])
        if width > WIDE:
            entries = values[links.which], (links.rows, links.columns)
            return scipy.sparse.csr_array(entries, (width, width)) + scipy.sparse.eye_array(width)
        matrix = np.eye(width)
        matrix[links.rows, links.columns] = values[links.which]
        return matrix

    @cached_property
    def disjoint(self) -> Array:
        """The working columns that a triangle eliminates first."""
        if self.layout.width < products.FEWEST_ELIMINATED:
            return NO_COLUMNS
        return plan_blocks(self.layout, len(self.responses), bool(self.formula.absorbed), None).disjoint

    def unshifted_norms(self, triangle: Triangle) -> Array:
        """The length of each working column before it was shifted or absorbed, which is what R judges a residual by."""
        norms = self._unshifted_norms(triangle)
        if self.absorption is None:
            return norms
        taken = np.sqrt(self.absorption.squares[: len(norms)])
        return np.asarray(np.hypot(norms, taken if self.centring is None else taken @ abs(self.uncentring)))

    def _unshifted_norms(self, triangle: Triangle) -> Array:
        width, links = self.layout.width, self.layout.links
        if links is None:
            return triangle.norms[:width]
        if width <= WIDE:
            return column_norms(triangle.times(self.uncentring))
        norms, shifted = triangle.norms[:width].copy(), np.unique(links.columns)
        norms[shifted] = column_norms(triangle.times(as_dense(self.uncentring[:, shifted])))
        return norms

    @cached_property
    def uncentring(self) -> Matrix:
        """W⁻¹."""
        width = self.layout.width
        identity = np.eye(width) if isinstance(self.centring, np.ndarray) else scipy.sparse.eye_array(width)
        # W = I - N, and N ties an atom only to atoms with fewer numeric variables, so the series in N ends.
        step = identity - self.centring
        inverse = identity + step
        for _ in range(self.layout.depth - 1):
            inverse = identity + step @ inverse
        return inverse


def make_design(spec: Spec, learned: Learned, survey: Survey) -> Design:
    formula, learned = spec.formula, learned.fitted()
    if not survey.positive:
        raise NoRowsLeft(f"no rows are left to fit: {_why_no_rows(survey)}")
    factors = [node for node in formula.variables if isinstance(survey.variables[node.label], FactorSeen)]
    contrasts = _contrasts_by_label(spec, [node for node in factors if not _is_i(node)])
    variables = tuple(
        _factor(node, seen, contrasts.get(node.label)) if isinstance(seen, FactorSeen) else _numbers(node, seen)
        for node, seen in zip(formula.variables, survey.variables.values(), strict=True)
    )
    layout = lay_out(formula, tuple(variable.shape for variable in variables))
    for v in set().union(*layout.contrasted):
        if not variables[v].names:
            raise DataError(
                f"{variables[v].node.label!r} has only one level in the rows used, {listed(variables[v].levels)}, "
                "so it has no contrasts. Take it out of the formula."
            )
    _check_magnitudes(formula, survey)
    if formula.response is None or survey.response is None:
        return Design(spec, learned, variables, layout, (), ())
    names = survey.response.names if len(survey.response.names) > 1 else (formula.response.label,)
    if names[0] == "1" and names[-1] == str(len(names)) and isinstance(formula.response, Name) and len(names) > 1:
        names = tuple(map(formula.response.name.__add__, names))  # As in R, a matrix Y has Y1, Y2, ...
    elif len(set(names)) < len(names):
        raise DataError("several responses have the same name")
    shifts = _shifts(survey.response) if layout.starts_with_constant else (0.0,) * len(names)
    return Design(spec, learned, variables, layout, names, shifts)


def _why_no_rows(survey: Survey) -> str:
    if survey.complete:
        return "every weight is zero"
    if not survey.chosen:
        return "the data or its subset is empty"
    counts = ", ".join(f"{name!r} in {count:,}" for name, count in survey.missing.most_common(6))
    return f"all {survey.chosen:,} have a missing value ({counts})"


def _contrasts_by_label(spec: Spec, factors: list[Node]) -> dict[str, Contrast]:
    if (given := spec.contrasts) is None:
        return {}
    if isinstance(given, Contrast):
        return {node.label: given for node in factors}
    found: dict[str, Contrast] = {}
    for name, contrast in given.items():
        if not (named := terms_named(name, [(node,) for node in factors], factors)) and not spec.unused_contrasts_ok:
            hint = nearest(name, [node.label for node in factors])
            raise LinfitError(f"contrasts names {name!r}, which is not a factor in the formula. {hint}")
        found |= {factors[i].label: contrast for i in named}
    return found


def _factor(node: Node, seen: FactorSeen, given: Contrast | None) -> Variable:
    keys = seen.levels.in_order()
    values = tuple(map(seen.levels.values.__getitem__, keys))
    levels = tuple(labels_of(list(values))) if isinstance(values[0], datetime.datetime) else keys
    if seen.text and isinstance(node, Name) and (problem := text_problem(levels, seen.converted)):
        raise refusal(node.name, node.label, problem)
    chosen = seen.contrast or given
    try:
        contrast = (chosen or (_POLY if seen.ordered else _TREATMENT)).resolved(levels, not isinstance(values[0], str))
        return Variable(
            node,
            contrast.names(levels),
            "factor",
            levels=levels,
            contrast=contrast,
            values=values,
            keys=keys,
            defaulted=chosen is None,
            declared_order=seen.levels.meant,
        )
    except LinfitError as error:
        raise node.error(str(error)) from None


def _numbers(node: Node, seen: NumbersSeen) -> Variable:
    names = seen.names if len(seen.names) > 1 or seen.expansion else ("",)
    return Variable(node, names, seen.kind, _shifts(seen), expansion=seen.expansion)


def _shifts(seen: NumbersSeen) -> tuple[float, ...]:
    if len(seen.low) > MANY_RESPONSES:  # Quicker, and rounded only by as much as the differences themselves are.
        low, high = np.array([seen.low, seen.high])
        return tuple(np.where(high - low < np.abs(high + low) / 2, (low + high) / 2, 0.0).tolist())
    return tuple(map(_shift, seen.low, seen.high, strict=True))


def _shift(low: float, high: float) -> float:
    """A number near the middle of the range that can be subtracted from all of it without rounding."""
    if high < 0:
        return -_shift(-high, -low)
    # A range that comes near zero is well enough conditioned as it is.
    if not high < 4 * low < math.inf:
        return 0.0
    return math.floor(min((low + high) / 2, 2 * low) / math.ulp(high)) * math.ulp(high)


def _check_magnitudes(formula: Formula, survey: Survey) -> None:
    seen = [*survey.variables.values(), survey.response]
    exponents = [math.log10(max(-min(s.low), *s.high) or 1) if isinstance(s, NumbersSeen) else 0 for s in seen]
    if max(map(abs, exponents)) * len(exponents) <= _LARGEST_EXPONENT:
        return
    labels = (*formula.labels, formula.response.label if formula.response else "")
    for term, label in zip((*formula.terms, (-1,)), labels, strict=True):
        if abs(exponent := sum([exponents[v] for v in term])) > _LARGEST_EXPONENT:
            raise DataError(
                f"{label!r} has values near 1e{exponent:.0f}, and the limit is 1e±{_LARGEST_EXPONENT}. Rescale it."
            )
