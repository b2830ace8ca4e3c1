"""The source of a fit that has been parted from its rows."""

from collections.abc import Callable, Sequence

from linfit._data.chunk import Chunk, Header
from linfit._errors import LinfitError


class NoRows:
    whole = False

    def __init__(self, header: Header) -> None:
        self.header = header

    def first(self, columns: Sequence[str]) -> Chunk:
        raise LinfitError("this needs the fit's rows, which a saved fit does not have. Use update(data=) to fit again.")

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return function(self.first(columns))

    def only(self, columns: Sequence[str]) -> NoRows:
        return self
