"""Some rows of other chunks, such as those of one group."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from linfit._data.chunk import Chunk, Header, Source
from linfit._data.sources.memory import HeldChunk
from linfit._data.values import Value
from linfit._linalg.arrays import Array


class TakenChunk(Chunk):
    """The rows of a chunk at some positions. Its `frame` is that chunk."""

    def __init__(self, whole: Chunk, positions: Array) -> None:
        self.frame, self.header, self.size, self._positions = whole, whole.header, len(positions), positions

    @property
    def index(self) -> "pd.Index[Any]":
        index: pd.Index[Any] = self.frame.index[self._positions]
        return index

    def series(self, name: str) -> Any:
        return self.frame.series(name).iloc[self._positions]

    def read(self, name: str) -> Value:
        value: Value = self.frame.read(name).take(self._positions)
        return value

    def only(self, header: Header) -> Chunk:
        rows = Chunk(pd.DataFrame(index=self.index), Header([]))
        return HeldChunk(rows, {name: self.read(name) for name in header.names}, header)


class PiecesSource:
    """Chunks that are in memory, but are still read one by one."""

    whole = False

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks, self.header = chunks, chunks[0].header

    def first(self, columns: Sequence[str]) -> Chunk:
        return self._chunks[0]

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, map(function, self._chunks))

    def only(self, columns: Sequence[str]) -> PiecesSource:
        return PiecesSource([chunk.only(self.header.only(columns)) for chunk in self._chunks])


class FilteredSource:
    """Some rows of a source that is read in pieces.

    `select` gives their positions in a chunk, from the columns `selecting`. If some of their columns are `at_hand`, a
    pass that needs no others does not read the source.
    """

    whole = False

    def __init__(
        self, source: Source, select: Callable[[Chunk], Array], selecting: Sequence[str], at_hand: Source | None = None
    ) -> None:
        self.header, self._source, self._at_hand = source.header, source, at_hand
        self._select, self._selecting = select, selecting

    def _held(self, columns: Sequence[str]) -> Source | None:
        return self._at_hand if self._at_hand and all(name in self._at_hand.header for name in columns) else None

    def _taken(self, chunk: Chunk) -> Chunk:
        return TakenChunk(chunk, self._select(chunk))

    def _with_own(self, columns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*columns, *self._selecting]))

    def first(self, columns: Sequence[str]) -> Chunk:
        if held := self._held(columns):
            return held.first(columns)
        return self._taken(self._source.first(self._with_own(columns)))

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        if held := self._held(columns):
            return held.reduce(columns, function, merge)
        return self._source.reduce(self._with_own(columns), lambda chunk: function(self._taken(chunk)), merge)

    def only(self, columns: Sequence[str]) -> Source:
        if held := self._held(columns):
            return held.only(columns)  # The other groups' rows stay behind.
        return FilteredSource(self._source.only(self._with_own(columns)), self._select, self._selecting)
