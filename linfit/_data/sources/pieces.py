"""Some rows of other chunks, such as those of one group."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from linfit._data.chunk import Chunk, Header, T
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
        chunk = HeldChunk(
            Chunk(pd.DataFrame(index=self.index), Header([])), {name: self.read(name) for name in header.names}
        )
        chunk.header = header
        return chunk


class PiecesSource:
    """Chunks that are in memory, but are still read one by one."""

    whole = False

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks, self.header = chunks, chunks[0].header

    def first(self, columns: Sequence[str]) -> Chunk:
        return self._chunks[0]

    def reduce(self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, map(function, self._chunks))

    def only(self, columns: Sequence[str]) -> "PiecesSource":
        return PiecesSource([chunk.only(self.header.only(columns)) for chunk in self._chunks])
