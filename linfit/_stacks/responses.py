"""One design, fitted to each of several responses."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from linfit._design.design import Design
from linfit._fit import Fit
from linfit._fitting.members import fit_on_design
from linfit._fitting.refit import changed_formula, refit, row_conditions, source_for, spec_for
from linfit._formula.tree import Node
from linfit._frames import text_index
from linfit._inference.goodness import Measures
from linfit._inference.residuals import residual_values
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.stack import Solutions
from linfit._stacks.gaps import gaps_of, triangles_with_gaps
from linfit._stacks.solving import solved_stack
from linfit._stacks.stack import Member, MemberRows, Stack


@dataclass(frozen=True, eq=False)
class ResponseStack(Stack):
    """The template is the fit of all the responses. With na_action="each", it has zero for those that are missing."""

    noun: str = field(default="response", kw_only=True)

    @property
    def shares_rows(self) -> bool:
        return self.design.spec.na_action != "each"

    @property
    def shown(self) -> Array:
        """As in R, a coefficient may also hold the effect of one that is aliased."""
        shown = np.zeros(len(self.design.names), bool)
        shown[self.template.translation.kept] = True
        return shown

    @property
    def with_coefficients(self) -> Fit:
        """The template with each member's coefficients, for its values by row."""
        if self.shares_rows or self.solutions is None:
            return self.template
        return replace(self.template, solution=replace(self.template.solution, coef=self.solutions.coef))

    def _one(self, place: int) -> Fit:
        return replace(self.template, solution=self.template.solution.for_response(place))

    def recipes(self, places: list[int]) -> Iterator[Member]:
        for place in places:
            member = Member(partial(self._own, place), partial(self._shared, place))
            yield member if self.nobs[place] else self.empty_member(place)

    def place_of(self, key: Any) -> int | None:
        return super().place_of(str(key))

    def _own(self, place: int) -> Fit:
        fit = self._one(place)
        if not self.shares_rows:
            return refit(fit, changed_formula(fit, ". ~ ."), self._predictors_needed)
        if fit.solution.reduced.leftover is None or fit.rows.held is None:
            return fit
        # Among many responses, one is fitted alone, so that its analyses do not carry all the others.
        return refit(fit, changed_formula(fit, ". ~ ."), row_conditions(fit))

    @property
    def _predictors_needed(self) -> tuple[Node, ...]:
        return tuple(node for node in row_conditions(self.template) if node is not self.design.formula.response)

    def design_of(self, place: int) -> Design:
        fit, design = self._one(place), self.design
        own = changed_formula(fit, ". ~ .")
        spec = spec_for(fit, replace(design.formula, text=own.text, response=own.response))
        one = slice(place, place + 1)
        return replace(
            design,
            spec=spec,
            responses=design.responses[one],
            response_shift=design.response_shift[one],
            absorption=None,
        )

    def _shared(self, place: int) -> Fit:
        if self.shares_rows:
            return self._one(place)
        design = self.design_of(place)
        return fit_on_design(design, design.spec, source_for(self._one(place)), self.template.tol)

    def member_rows(self) -> MemberRows:
        residuals = residual_values(self.with_coefficients)[1]
        count = residuals.shape[1]
        if self.shares_rows:
            return MemberRows(np.zeros(count, np.intp), np.arange(count), residuals)
        assert self.template.rows.held is not None
        members, rows = np.nonzero(~gaps_of(self.template.rows.held))
        return MemberRows(members, rows, residuals[members, rows][None])


@quiet
def stack_responses(fit: Fit) -> ResponseStack:
    solution, keys = fit.solution, text_index(list(fit.design.responses))
    stack = ResponseStack(keys, fit, Measures.of(fit), None, np.zeros(len(keys), bool))
    if stack.shares_rows:
        # Written out, a factor of many levels takes columns² values. That is only worth it for as many responses.
        if solution.has_block and len(keys) < solution.width:
            return replace(stack, alone={place: stack._one(place) for place in range(len(keys))})
        return replace(stack, solutions=Solutions.shared(solution))
    if fit.rows.held is None or fit.design.absorption is not None or solution.has_block:
        return stack.one_by_one()
    triangles, counts = triangles_with_gaps(fit)
    solutions, measures = solved_stack(
        fit.design, triangles, fit.tol, counts, lambda places: (stack._shared(own).solution for own in places.tolist())
    )
    return replace(stack, measures=measures, solutions=solutions, deficient=measures.rank < solution.rank)
