"""Parquet files and other pyarrow datasets, streamed in batches."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from linfit._design.chunk import Chunk, Header, T
from linfit._design.sources.arrow import ArrowChunk, is_text
from linfit._errors import DataError, require

_BATCH_ROWS = 1 << 18
_BATCH_VALUES = 1 << 22


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"cannot read {path} as Parquet or Arrow data: {error}") from error


def _family(kind: Any) -> str:
    """Types of one family may stand for each other from file to file."""
    if pa.types.is_dictionary(kind):
        return _family(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "numbers"
    return "text" if is_text(kind) else str(kind).partition("[")[0]


class DatasetSource:
    whole = False

    def __init__(self, data: Any) -> None:
        self.path = os.path.abspath(os.path.expanduser(data)) if isinstance(data, str | os.PathLike) else None
        if self.path and not os.path.exists(self.path):
            raise DataError(f"there is no Parquet file or folder {self.path}")
        self.dataset = self._discover() if self.path else data
        self.header = Header(self.dataset.schema.names)
        self.stamps = self._stamps(self.dataset)
        if self.path and not self.stamps:
            raise DataError(f"there are no Parquet files in {self.path}")

    def _discover(self) -> Any:
        with _reading(str(self.path)):
            return ds.dataset(self.path, format="parquet", partitioning="hive")

    @staticmethod
    def _stamps(dataset: Any) -> dict[str, tuple[int, int]]:
        files = dataset.filesystem.get_file_info(dataset.files) if isinstance(dataset, ds.FileSystemDataset) else []
        return {file.path: (file.size, file.mtime_ns) for file in files}

    def _check_unchanged(self) -> None:
        now = self._stamps(self._discover() if self.path else self.dataset)
        if changed := sorted(path for path in now | self.stamps if now.get(path) != self.stamps.get(path)):
            raise DataError(f"{changed[0]} was changed, added or removed after the fit began. Fit the model again.")

    def first(self, columns: Sequence[str]) -> Chunk:
        return next(self._chunks(columns))

    def reduce(self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        self._check_unchanged()
        # tqdm's disable=None draws only on a terminal, and a notebook's stream is not one.
        disable = False if "ipykernel" in sys.modules else None
        tqdm = require("tqdm", "arrow").tqdm
        merged: list[T] = []
        with tqdm(desc="linfit", unit=" rows", unit_scale=True, delay=2, leave=False, disable=disable) as bar:
            for chunk in self._chunks(columns):
                result = function(chunk)
                merged = [merge(merged[0], result) if merged else result]
                bar.update(chunk.size)
        self._check_unchanged()
        return merged[0]

    def _chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        keys = [self.header.key(name) for name in columns] or self.header.names[:1]
        families: dict[str, str] = {}
        start = 0
        for path, batches in self._files(keys, families):
            with _reading(path):
                for batch, text in batches:
                    if len(batch):
                        yield ArrowChunk(batch, self.header, start, text)
                        start += len(batch)
        if not start:
            yield ArrowChunk(self.dataset.schema.empty_table(), self.header)

    def _files(self, keys: list[str], families: dict[str, str]) -> Iterator[tuple[str, Iterator[tuple[Any, Any]]]]:
        rows = max(1024, min(_BATCH_ROWS, _BATCH_VALUES // len(keys)))
        scan = {"columns": keys, "batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
        if not self.path:
            # The user's dataset may have a filter or a schema of its own, which only its scanner applies.
            for fragment in self.dataset.get_fragments() if self.stamps and not _is_filtered(self.dataset) else ():
                with _reading(fragment.path):
                    _check_schema(fragment, keys, families)
            yield "the dataset", ((batch, ()) for batch in self.dataset.to_batches(**scan))
            return
        for fragment in self.dataset.get_fragments():
            yield fragment.path, _parquet_batches(fragment, keys, families, rows)


def _is_filtered(dataset: Any) -> bool:
    return "filter" in dataset._scan_options


def _check_schema(fragment: Any, keys: list[str], families: dict[str, str]) -> None:
    """Refuse a file that lacks a column, or holds another kind of value in it than the files before."""
    schema, partition = fragment.physical_schema, ds.get_partition_keys(fragment.partition_expression)
    for key in keys:
        if key in partition:
            continue
        if key not in schema.names:
            raise DataError(f"{fragment.path} has no column {key!r}, which the other files have")
        family = _family(schema.field(key).type)
        if family != "null" and families.setdefault(key, family) != family:
            raise DataError(f"column {key!r} holds {family} in {fragment.path}, but {families[key]} in earlier files")


def _parquet_batches(fragment: Any, keys: list[str], families: dict[str, str], rows: int) -> Iterator[tuple[Any, Any]]:
    """One file's batches, in the file's own types: a dataset would cast them to those of its first file."""
    _check_schema(fragment, keys, families)
    partition = ds.get_partition_keys(fragment.partition_expression)
    stored = [key for key in keys if key not in partition]
    text = [key for key in stored if is_text(fragment.physical_schema.field(key).type)]
    with pq.ParquetFile(fragment.path, read_dictionary=text, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(rows, columns=stored):
            for key in keys:
                if key in partition:
                    batch = batch.append_column(key, pa.repeat(partition[key], len(batch)))
            yield batch, text
