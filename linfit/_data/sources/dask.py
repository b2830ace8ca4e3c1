"""Dask DataFrames: each partition is reduced where it lives, and the results are merged in a tree."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from dask import delayed

from linfit._data.chunk import Chunk, Header, T
from linfit._errors import DataError, LinfitError

_FAN_IN = 8


def _computed(task: Any) -> Any:
    try:
        return task.compute()
    except LinfitError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise DataError(f"Dask could not read a partition: {error}") from error


class DaskSource:
    whole = False

    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.header = Header(frame.columns.tolist())

    def first(self, columns: Sequence[str]) -> Chunk:
        head = _computed(self._selected(columns).partitions[0].map_partitions(lambda frame: frame.head(1000)))
        return Chunk(head, self.header, head.columns)

    def reduce(self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        header = self.header
        apply = delayed(lambda frame: function(Chunk(frame, header, frame.columns)), name="linfit-reduce")
        combine = delayed(lambda *parts: reduce(merge, parts), name="linfit-merge")
        results = [apply(partition) for partition in self._selected(columns).to_delayed()]
        while len(results) > 1:
            results = [combine(*results[i : i + _FAN_IN]) for i in range(0, len(results), _FAN_IN)]
        result: T = _computed(results[0])
        return result

    def _selected(self, columns: Sequence[str]) -> Any:
        return self.frame[[self.header.key(name) for name in columns]]
