"""Some rows of the user's data, and the sources that supply them."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import pandas as pd

from linfit._data.columns import read_array
from linfit._data.values import Value
from linfit._errors import DataError
from linfit._formula.tree import Node
from linfit._frames import column_array

T = TypeVar("T")


class Header:
    """The names of the columns. A formula reaches the column 7 as `7`, and either Unicode form of an accent."""

    def __init__(self, keys: Sequence[Any]) -> None:
        self.keys = keys
        self.names = [str(key) for key in keys]
        self._positions = {unicodedata.normalize("NFC", name): i for i, name in enumerate(self.names)}

    def __contains__(self, name: str) -> bool:
        return unicodedata.normalize("NFC", name) in self._positions

    def used_by(self, *nodes: Node) -> list[str]:
        """The columns that these expressions name."""
        return [name for name in dict.fromkeys([name for node in nodes for name in node.names]) if name in self]

    def key(self, name: str) -> Any:
        position = self._positions[unicodedata.normalize("NFC", name)]
        if len(self._positions) < len(self.names) and self.names.count(self.names[position]) > 1:
            raise DataError(f"the data has more than one column named {name!r}. Rename or drop one.")
        return self.keys[position]


class Chunk:
    """Consecutive rows, held in a DataFrame. Its header also names the columns that were not read."""

    # For rows from files that are watched for changes, a number that identifies those files.
    origin: int | None = None

    def __init__(self, frame: Any, header: Header, keys: Sequence[Any] | None = None) -> None:
        """`keys` are the frame's own columns, if they are fewer than the header's."""
        self.frame, self.header, self.size = frame, header, len(frame)
        self._positions = {key: i for i, key in enumerate(header.keys if keys is None else keys)}

    @property
    def index(self) -> "pd.Index[Any]":
        index: pd.Index[Any] = self.frame.index
        return index

    def series(self, name: str) -> "pd.Series[Any]":
        series: pd.Series[Any] = self.frame[self.header.key(name)]
        return series

    def read(self, name: str) -> Value:
        return read_array(column_array(self.frame, self._positions[self.header.key(name)]), name)


class Source(Protocol):
    """Where rows come from."""

    header: Header
    # Whether `first` is all of the rows.
    whole: bool

    def first(self, columns: Sequence[str]) -> Chunk:
        """The first chunk, which may be empty."""

    def reduce(self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """Apply `function` to every chunk, of which there is at least one, and merge the results in row order."""
