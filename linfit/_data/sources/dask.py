"""Dask DataFrames: each partition is reduced where it lives, and the results are merged in a tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from dask import delayed
from dask.dataframe import from_delayed
from dask.dataframe.utils import make_meta

from linfit._data.chunk import Chunk, Header
from linfit._data.values import Factor, Value
from linfit._errors import DataError, LinfitError

_FAN_IN = 8


def _computed(task: Any) -> Any:
    try:
        return task.compute()
    except LinfitError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise DataError(f"Dask could not read a partition: {error}") from error


class _Partition(Chunk):
    def read(self, name: str) -> Value:
        """Dask turns every column of objects into text, be they Decimals, dates or strings."""
        value = super().read(name)
        return replace(value, converted=True) if isinstance(value, Factor) and value.text else value


class DaskSource:
    whole = False

    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.header = Header(frame.columns.tolist())

    def first(self, columns: Sequence[str]) -> Chunk:
        head = _computed(self._selected(columns).partitions[0].map_partitions(lambda frame: frame.head(1000)))
        return _Partition(head, self.header)

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        header = self.header
        apply = delayed(lambda frame: function(_Partition(frame, header)), name="linfit-reduce")
        combine = delayed(lambda *parts: reduce(merge, parts), name="linfit-merge")
        results = [apply(partition) for partition in self._selected(columns).to_delayed()]
        while len(results) > 1:
            results = [combine(*results[i : i + _FAN_IN]) for i in range(0, len(results), _FAN_IN)]
        result: T = _computed(results[0])
        return result

    def only(self, columns: Sequence[str]) -> DaskSource:
        header = self.header.only(columns)
        selected = self.frame[header.keys]
        # Its partitions alone, since the expression of a selection holds all of any frame that it starts from.
        narrow = DaskSource(from_delayed(selected.to_delayed(), meta=make_meta(selected), verify_meta=False))
        narrow.header = header
        return narrow

    def _selected(self, columns: Sequence[str]) -> Any:
        return self.frame[list(dict.fromkeys(map(self.header.key, columns)))]
