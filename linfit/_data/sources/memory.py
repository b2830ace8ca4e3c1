"""Rows that are all in memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from linfit._data.chunk import Chunk, Header, T
from linfit._errors import DataError
from linfit._frames import as_list

_ALWAYS_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class WholeSource:
    """A source of one chunk."""

    whole = True
    chunk: Chunk

    def first(self, columns: Sequence[str]) -> Chunk:
        return self.chunk

    def reduce(self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return function(self.first(columns))


class PandasSource(WholeSource):
    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.columns.nlevels > 1:
            raise DataError("the columns have several levels. Flatten them: df.columns = df.columns.map('_'.join)")
        # Under copy-on-write a shallow copy costs nothing, and later changes to the user's frame do not reach it.
        shared = _ALWAYS_COPY_ON_WRITE or pd.get_option("mode.copy_on_write") is True
        self.header = Header(as_list(frame.columns))
        self.chunk = Chunk(frame.copy(deep=not shared), self.header)


def columns_as_frame(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A dict of columns as a DataFrame. A dict of single values is one row."""
    try:
        single = all(map(pd.api.types.is_scalar, columns.values()))
        return pd.DataFrame(dict(columns), index=[0] if single and columns else None, copy=True)
    except (TypeError, ValueError) as error:
        lengths = ", ".join(f"{name}: {len(values)}" for name, values in columns.items() if hasattr(values, "__len__"))
        raise DataError(f"the columns do not make a table ({error}). Their lengths are {lengths}.") from error
