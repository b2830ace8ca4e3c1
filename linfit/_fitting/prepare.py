"""The passes that fix a design: what transforms learn, the levels, and the shifts."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from linfit._design.chunk import Chunk, Source
from linfit._design.design import Design, make_design
from linfit._design.evaluate import Evaluator
from linfit._design.profile import Profile
from linfit._design.recipe import Recipe
from linfit._design.rows import Rows
from linfit._design.sample import Sample, add_each, checksums, frame_of
from linfit._design.state import State, Unlearned
from linfit._design.survey import Survey
from linfit._errors import DataError, LinfitError, listed, warn
from linfit._fitting.reduce import gram_of
from linfit._linalg.arrays import quiet
from linfit._linalg.products import Gram

# A survey, checksums, and the sums that the guessed design gave, if it could.
_Found = tuple[Survey, Counter[str], Any]


class Prepared(NamedTuple):
    sample: Sample
    survey: Survey
    gram: Gram | None  # The cross-products, if a pass that was needed anyway could sum them.


def prepare(recipe: Recipe, source: Source, warnings: bool = True) -> Prepared:
    if source.whole:
        state: State = {}
        frame = frame_of(source.first(recipe.columns(source.header)), recipe, state, True)
        survey = Survey.of(frame, recipe.formula)
        design = make_design(recipe, state, survey)
        prepared = Prepared(Sample(source, design, Rows(design, frame)), survey, None)
    else:
        prepared = _prepare_stream(recipe, source)
    if warnings and prepared.survey.undefined:
        warn(f"{listed(sorted(prepared.survey.undefined))} gave NaN for some rows, which are dropped as missing")
    if warnings and recipe.formula.repeats_response:
        warn("the response also stands on the right side of the formula, where it is dropped")
    return prepared


def _prepare_stream(recipe: Recipe, source: Source) -> Prepared:
    """Guess the design from the first chunk, so that one pass can both check the guess and reduce the rows."""
    columns = recipe.columns(source.header)
    first = source.first(columns)
    state = _learned(recipe, source, first)
    guess = None
    with suppress(LinfitError):  # If the fault is not the first chunk's alone, it comes up again below.
        guess = make_design(recipe, state, Survey.of(frame_of(first, recipe, state, False), recipe.formula))
    survey, total, sums = source.reduce(columns, _surveyor(recipe, state, guess), _merge_surveys)
    design = make_design(recipe, state, survey)
    if guess is not None and sums is not None and _coding(guess) == _coding(design):
        design = guess
    else:
        sums = Sample(source, design, None, total).reduce(_sums, add_each)
    return Prepared(Sample(source, design, None, total, sums[1]), survey, sums[0])


def _sums(rows: Rows) -> list[Any]:
    return [gram_of(rows), Profile.of(rows)]


def _coding(design: Design) -> list[Any]:
    return [(variable.levels, variable.names) for variable in design.variables]


def _surveyor(recipe: Recipe, state: State, guess: Design | None) -> Callable[[Chunk], _Found]:
    @quiet
    def survey(chunk: Chunk) -> _Found:
        frame, sums = frame_of(chunk, recipe, state, False), None
        with suppress(DataError):  # The chunk has levels that the guess lacks.
            sums = guess and _sums(Rows(guess, frame))
        return Survey.of(frame, recipe.formula), checksums(frame, recipe.formula), sums

    return survey


def _merge_surveys(first: _Found, second: _Found) -> _Found:
    return first[0] + second[0], first[1] + second[1], first[2] and second[2] and add_each(first[2], second[2])


def _learned(recipe: Recipe, source: Source, first: Chunk) -> State:
    """Make as many passes as the deepest transform has steps. Each reads only the columns that it needs."""
    state: State = {}

    @quiet
    def shares(chunk: Chunk, nodes: list[Any]) -> State:
        evaluator, found = Evaluator(chunk, recipe.env, state, False), {}
        for node in nodes:
            try:
                evaluator.evaluate(node)
            except Unlearned as unlearned:
                found[unlearned.key] = unlearned.share
        return found

    def merge(a: State, b: State) -> State:
        return a | b | {key: a[key] + b[key] for key in a.keys() & b.keys()}

    while pending := [node for node in recipe.nodes if shares(first, [node])]:
        columns = source.header.used_by(*pending)
        state |= source.reduce(columns, lambda chunk: shares(chunk, pending), merge)
    return state
