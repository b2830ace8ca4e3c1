"""Some rows of the user's data, and the sources that supply them."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import pandas as pd

from linfit._data.columns import read_series
from linfit._data.values import Value
from linfit._errors import DataError
from linfit._formula.tree import Node


class Header:
    """The names of the columns. A formula reaches the column 7 as `7`, and either Unicode form of an accent."""

    def __init__(self, keys: Sequence[Any], hidden: Collection[str] = (), dropped: Collection[str] = ()) -> None:
        """`.` does not stand for the `hidden` columns. The data had those `dropped`, but the fit has not kept them."""
        self.keys, self.hidden, self.dropped = keys, hidden, dropped
        self.names = [str(key) for key in keys]
        self._positions = {unicodedata.normalize("NFC", name): i for i, name in enumerate(self.names)}

    def __contains__(self, name: str) -> bool:
        return name in self._positions or (not name.isascii() and unicodedata.normalize("NFC", name) in self._positions)

    @property
    def predictors(self) -> list[str]:
        """What `.` may stand for."""
        return [name for name in self.names if name not in self.hidden]

    def used_by(self, *nodes: Node) -> list[str]:
        """The columns that these expressions name."""
        return [name for name in dict.fromkeys([name for node in nodes for name in node.names]) if name in self]

    def key(self, name: str) -> Any:
        position = self._positions[unicodedata.normalize("NFC", name)]
        if len(self._positions) < len(self.names) and self.names.count(self.names[position]) > 1:
            raise DataError(f"the data has more than one column named {name!r}. Rename or drop one.")
        return self.keys[position]

    def beside(self, names: Collection[str], hidden: Collection[str] = ()) -> Header:
        """With further variables, which take the place of any columns of their names."""
        own = [key for key in self.keys if str(key) not in names]
        return Header([*own, *names], {*self.hidden, *hidden}, self.dropped)

    def only(self, columns: Sequence[str]) -> Header:
        keys = list(dict.fromkeys(map(self.key, columns)))
        return Header(keys, self.hidden, {*self.dropped, *self.names} - set(map(str, keys)))


class Chunk:
    """Consecutive rows, held in a DataFrame. Its header also names the columns that were not read."""

    # For rows from files that are watched for changes, a number that identifies those files.
    origin: int | None = None

    def __init__(self, frame: Any, header: Header) -> None:
        self.frame, self.header, self.size = frame, header, len(frame)

    @property
    def index(self) -> "pd.Index[Any]":
        index: pd.Index[Any] = self.frame.index
        return index

    def series(self, name: str) -> Any:
        """A Series or, for a variable of several columns, a DataFrame."""
        return self.frame[self.header.key(name)]

    def read(self, name: str) -> Value:
        return read_series(self.series(name), name)

    def only(self, header: Header) -> Chunk:
        """With no other columns than the header's."""
        return Chunk(self.frame[list(header.keys)].copy(), header)


class Source(Protocol):
    """Where rows come from."""

    header: Header
    # Whether `first` is all of the rows.
    whole: bool

    def first(self, columns: Sequence[str]) -> Chunk:
        """The first chunk, which may be empty."""

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """Apply `function` to every chunk, of which there is at least one, and merge the results in row order."""

    def only(self, columns: Sequence[str]) -> Source:
        """The same rows, in a form that holds no other column's values."""
