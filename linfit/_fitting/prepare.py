"""The passes that fix a design: what transforms learn, the levels, and the shifts."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from linfit._data.chunk import Chunk, Source
from linfit._design.coded_rows import CodedRows
from linfit._design.design import Design, make_design
from linfit._design.fit_rows import FitRows, add_each, checksums, model_frame
from linfit._design.grid_totals import GridTotals
from linfit._design.room import check_room
from linfit._design.survey import NumbersSeen, Survey
from linfit._design.used_levels import periods_in_use
from linfit._errors import DataError, LinfitError, listed, warn
from linfit._fitting.learn import learn
from linfit._fitting.reduce import gram_of
from linfit._linalg.arrays import WIDE, quiet
from linfit._linalg.products import Gram
from linfit._variables.learned import Learned
from linfit._variables.spec import Spec

# A survey, checksums, and the sums that the guessed design gave, if it could.
_Found = tuple[Survey, Counter[str], Any]


class Prepared(NamedTuple):
    rows: FitRows
    survey: Survey
    gram: Gram | None  # The cross-products, if a pass that was needed anyway could sum them.


def prepare(spec: Spec, source: Source, warnings: bool = True, start: Learned | None = None) -> Prepared:
    """`start` is what is known before any transform learns. By default it is what the spec shares with other groups."""
    start = Learned(spec.shared_by_groups) if start is None else start
    prepared = _designed(spec, source, start.alike(start))
    if fewer := periods_in_use(prepared.rows, prepared.survey):
        prepared = _designed(spec, source, start.alike({**start, **fewer}))
    if warnings and prepared.survey.undefined:
        warn(f"{listed(sorted(prepared.survey.undefined))} gave NaN for some rows, which are dropped as missing")
    if warnings and spec.formula.repeats_response:
        warn("the response also stands on the right side of the formula, where it is dropped")
    if warnings and spec.formula.lost_powers:
        numeric = [label for label, seen in prepared.survey.variables.items() if isinstance(seen, NumbersSeen)]
        for message in spec.formula.power_warnings(numeric):
            warn(message)
    return prepared


def _designed(spec: Spec, source: Source, learned: Learned) -> Prepared:
    if not source.whole:
        return _prepare_stream(spec, source, learned)
    frame = model_frame(source.first(spec.columns(source.header)), spec, learned, True)
    survey = Survey.of(frame, spec.formula)
    design = make_design(spec, learned, survey)
    _check_room(design)
    frame = replace(frame, evaluator=frame.evaluator.under(design.learned))
    return Prepared(FitRows(source, design, CodedRows(design, frame)), survey, None)


def _prepare_stream(spec: Spec, source: Source, learned: Learned) -> Prepared:
    """Guess the design from the first chunk, so that one pass can both check the guess and reduce the rows."""
    columns = spec.columns(source.header)
    first = source.first(columns)
    learn(spec.nodes, spec.env, source, learned, first)
    guess = None
    with suppress(LinfitError):  # If the fault is not the first chunk's alone, it comes up again below.
        seen = Survey.of(model_frame(first, spec, learned, False), spec.formula)
        # A first chunk with no row to fit may not show whether times have a zone, so the others can still teach that.
        learned = learned.fitted() if seen.positive else learned
        design = make_design(spec, learned, seen)
        _check_room(design)
        guess = design
    survey, total, sums = source.reduce(columns, _surveyor(spec, learned, guess), _merge_surveys)
    design = make_design(spec, learned, survey)
    _check_room(design)
    if guess is not None and sums is not None and _coding(guess) == _coding(design):
        design = guess
    else:
        sums = FitRows(source, design, None, total).reduce(_sums, add_each)
    return Prepared(FitRows(source, design, None, total, sums[1]), survey, sums[0])


def _check_room(design: Design) -> None:
    if (width := design.layout.width) > WIDE:
        # Contrasts that are not sparse take a factor's levels out of the eliminated block again.
        sparse = all(variable.contrast.is_sparse for variable in design.variables)
        check_room(design, "the fit", width - len(design.disjoint) * sparse, width, beside_block=sparse)


def _sums(rows: CodedRows) -> list[Any]:
    return [gram_of(rows), GridTotals.of(rows)]


def _coding(design: Design) -> list[Any]:
    return [(variable.keys, variable.names) for variable in design.variables]


def _surveyor(spec: Spec, learned: Learned, guess: Design | None) -> Callable[[Chunk], _Found]:
    @quiet
    def survey(chunk: Chunk) -> _Found:
        frame, sums = model_frame(chunk, spec, learned, False), None
        with suppress(DataError):  # The chunk has levels that the guess lacks.
            sums = guess and _sums(CodedRows(guess, frame))
        return Survey.of(frame, spec.formula), checksums(frame, spec.formula), sums

    return survey


def _merge_surveys(first: _Found, second: _Found) -> _Found:
    return first[0] + second[0], first[1] + second[1], first[2] and second[2] and add_each(first[2], second[2])
