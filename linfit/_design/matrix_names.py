"""The columns of a matrix variable are matched by name before any transform, since those learn by position."""

from collections.abc import Iterator, Sequence

from linfit._data.chunk import Chunk, Source
from linfit._data.sources.memory import HeldChunk, MemorySource
from linfit._data.values import Numbers
from linfit._design.design import Design
from linfit._errors import DataError, listed
from linfit._formula.formula import Formula
from linfit._formula.tree import Name
from linfit._variables.learned import Key

_STEP = "columns"


def _matrices(formula: Formula, chunk: Chunk) -> Iterator[tuple[Name, Numbers]]:
    """The variables of several columns that the predictors are made from."""
    if isinstance(chunk, HeldChunk) and chunk.beside:
        for part in (part for node in (*formula.variables, *formula.offsets) for part in node.walk()):
            if isinstance(part, Name) and isinstance(own := chunk.beside.get(part.name), Numbers) and own.names[1:]:
                yield part, own


def matrix_names(formula: Formula, chunk: Chunk) -> dict[Key, list[str]]:
    """What a fit must learn, to match new data."""
    return {(node.key, _STEP): list(matrix.names) for node, matrix in _matrices(formula, chunk)}


def matched_by_name(design: Design, source: Source) -> Source:
    """New data, with the columns of each matrix in the fit's order. If either side has no names, they stay put."""
    assert isinstance(source, MemorySource)
    reordered = {}
    for node, matrix in _matrices(design.formula, source.chunk):
        fitted = tuple(design.learned.get((node.key, _STEP), _in_coefficients(design, node, matrix.names)))
        if fitted == matrix.names or len(fitted) < 2:
            continue
        place_of = {name: j for j, name in enumerate(matrix.names)}
        if sorted(place_of) == sorted(fitted) and len(matrix.names) == len(fitted):
            reordered[node.name] = Numbers(matrix.values[[place_of[name] for name in fitted]], names=fitted)
        elif not (_is_numbering(fitted) or _is_numbering(matrix.names)):
            raise DataError(
                f"{node.name!r} has the columns {listed(matrix.names)} here, but had {listed(fitted)} in the fit. "
                "Rename them, or pass an array to match them by position."
            )
    return source.with_variables(reordered) if reordered else source


def _in_coefficients(design: Design, node: Name, names: Sequence[str]) -> tuple[str, ...]:
    """A file of format version 1 has the names only where coefficients carry them, as those of M and scale(M) do."""
    users = (variable for variable in design.variables if node.name in variable.node.names)
    return next((own.names for own in users if own.node.key == node.key or set(own.names) == set(names)), ())


def _is_numbering(names: Sequence[str]) -> bool:
    """An array's columns count from 1, and those of a frame without names from 0."""
    return any(all(name == str(j) for j, name in enumerate(names, first)) for first in (0, 1))
