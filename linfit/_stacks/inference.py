"""t and F tests of linear functions, in all of a stack's members at once.

The arrays answer for most members. Each that stands alone is asked through the one inference, and its answer put in
its place. A function is a row on the working columns.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linfit._analysis.estimability.estimable import translated
from linfit._fit import Fit
from linfit._inference.coefficients import coefficient_tests
from linfit._inference.estimates import Estimates
from linfit._inference.f_tests import FTest
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.covariance import Reference
from linfit._linalg.stack import lengths_of, orthonormal
from linfit._stacks.stack import Stack, attempt


@dataclass(frozen=True, eq=False)
class StackEstimates:
    """`Estimates`, with a last axis for the member. Everything is NaN where a member cannot estimate a function."""

    stack: Stack
    functions: Array  # No rows, if the stack has no solutions.
    estimable: Array
    of_alone: dict[int, TTests | Estimates]

    def _completed(self, found: Any, name: str) -> Array:
        full = np.where(self.estimable, found, np.nan)
        for place, own in self.of_alone.items():
            full[:, place] = np.where(self.estimable[:, place], getattr(own, name), np.nan)
        if name != "values":
            full[:, list(self.stack.failures)] = np.nan
        return np.asarray(full)

    @cached_property
    def whitened(self) -> Array:
        assert self.stack.solutions is not None
        return self.stack.solutions.whiten(self.functions)

    @cached_property
    def values(self) -> Array:
        return self._completed(values_of(self.stack, self.functions) if len(self.functions) else np.nan, "values")

    @cached_property
    @quiet
    def errors(self) -> Array:
        stack, variances = self.stack, np.array(np.nan)
        if len(self.functions) and stack.request is None:
            variances = np.einsum("fjg,fjg->fg", self.whitened, self.whitened) * stack.measures.variance
        elif len(self.functions) and stack.middles is not None:
            variances = stack.middles.variances(self.whitened)
        return self._completed(np.sqrt(variances), "errors")

    @cached_property
    @quiet
    def df(self) -> Array:
        middles = self.stack.middles
        has_own = middles is not None and len(self.functions)
        return self._completed(middles.df(self.whitened) if middles and has_own else self.stack.df_residual, "df")

    @property
    def notes(self) -> tuple[str, ...]:
        """A member's first note names its covariance, which the stack's own notes do for all."""
        sound = (own for place, own in self.of_alone.items() if place not in self.stack.failures)
        counts = Counter(note for own in sound if isinstance(own, Estimates) for note in own.notes[1:])
        return (*self.stack.notes, *self.stack.member_notes(counts))

    @property
    def tests(self) -> TTests:
        return TTests(self.values, self.errors, self.df)


def values_of(stack: Stack, functions: Array) -> Array:
    assert stack.solutions is not None
    shifts = functions[:, :1] * np.array(stack.design.response_shift) if functions.size else 0
    return np.asarray(functions @ stack.solutions.coef + shifts)


def _estimable(stack: Stack, matrix: Array) -> tuple[Array, Array]:
    """Functions of R's coefficients as functions of the working ones, and whether each member can estimate each."""
    template, deficient = stack.template, np.flatnonzero(stack.deficient)
    functions, rounding, possible = template.translation.working(matrix)
    possible &= template.solution.is_estimable(functions, rounding)
    estimable = np.repeat(possible[:, None], len(stack), axis=1)
    if stack.solutions is not None and len(deficient):
        estimable[:, deficient] &= stack.solutions.is_estimable(functions, deficient, rounding)
    return functions, estimable


@quiet
def infer(stack: Stack, matrix: Array) -> StackEstimates:
    """Functions of R's coefficients."""
    functions, estimable = _estimable(stack, matrix)
    if stack.solutions is None:
        functions, estimable[:] = functions[:0], False
    of_alone: dict[int, TTests | Estimates] = {}
    for place, fit in stack.alone.items():
        of_alone[place], estimable[:, place] = translated(fit, matrix)
    return StackEstimates(stack, functions, estimable, of_alone)


@quiet
def coefficients(stack: Stack) -> StackEstimates:
    """A member of lower rank has only those that it can estimate, so that each means the same in every member."""
    translation, count = stack.template.translation, len(stack.design.names)
    functions, estimable = np.zeros((0, 0)), np.zeros((count, len(stack)), bool)
    if stack.solutions is not None:
        functions = np.zeros((count, stack.template.solution.width))
        functions[translation.kept], estimable[:] = translation.functions.written_out(), stack.shown[:, None]
        if stack.deficient.any():
            estimable[:, stack.deficient] = _estimable(stack, np.eye(count))[1][:, stack.deficient]
    for place, fit in stack.alone.items():
        estimable[:, place] = fit.translation.estimable if stack.deficient[place] else stack.shown
    return StackEstimates(stack, functions, estimable, {p: coefficient_tests(fit) for p, fit in stack.alone.items()})


def no_tests(stack: Stack, count: int) -> Array:
    """Room for `count` F tests in each member: (tests, the fields of an `FTest`, members)."""
    tests = np.full((count, len(FTest._fields), len(stack)), np.nan)
    tests[:, 0], tests[:, 2] = 0, stack.test_df.clip(0)
    return tests


@quiet
def joint_test(stack: Stack, functions: Array, rhs: Any = 0.0) -> Array:
    """From the arrays, that independent functions have these values. It holds for a member that can estimate them."""
    (test,), count, middles = no_tests(stack, 1), len(functions), stack.middles
    if stack.solutions is None or not count or (stack.request is not None and middles is None):
        return np.asarray(test)
    values = values_of(stack, functions) - np.reshape(rhs, (-1, 1))
    basis, effects = orthonormal(stack.solutions.whiten(functions), values)
    if middles is None:
        found = FTest.of_squares(count, lengths_of(effects) ** 2, stack.measures.rss, stack.df_residual)
    else:
        scale, df = Reference.hotelling(count, middles.eta(basis)) if middles.clusters else (1.0, middles.test_df)
        found = FTest(count, scale * middles.wald(basis, effects) / count, df, np.nan)
    test[:] = np.broadcast_arrays(*found)
    return np.asarray(test)


def ask_members(
    stack: Stack, tests: Array, places: Iterable[int], ask: Callable[[Fit], Sequence[FTest]], *, shared: bool = False
) -> dict[int, str]:
    """Put the members' own tests in their `places`, and say why any member has none."""
    places, failures, blank = sorted(set(places) - stack.failures.keys()), {}, no_tests(stack, len(tests))
    for place, fit in zip(places, stack.members(places, shared=shared), strict=True):
        found = attempt(lambda fit=fit: ask(fit)) if isinstance(fit, Fit) else fit  # type: ignore[misc]
        if isinstance(found, Exception):
            failures[place] = str(found)
        else:
            tests[..., place] = np.reshape(found, tests.shape[:2])
    failed = [*stack.failures, *failures]
    tests[..., failed] = blank[..., failed]
    return failures


def working_functions(stack: Stack, whitened: Array) -> Array:
    """From functions of the template's effects."""
    solution = stack.template.solution
    return np.asarray(whitened @ solution.coordinates(np.eye(solution.width)))
