"""Parquet files and other pyarrow datasets, streamed in batches."""

import functools
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from linfit._data.chunk import Chunk, Header, T
from linfit._data.sources.arrow import ArrowChunk, is_text
from linfit._data.sources.progress import progress_bar
from linfit._errors import DataError

_WORKERS = 2
_BATCH_ROWS = 1 << 19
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
        with progress_bar(self._count_rows) as bar, ThreadPoolExecutor(_WORKERS) as pool:

            def results() -> Iterator[T]:
                """In order, with only a few chunks in memory, while the next is being read."""
                waiting: deque[Future[T]] = deque()
                for chunk in self._chunks(columns):
                    waiting.append(pool.submit(function, chunk))
                    bar.update(chunk.size)
                    if len(waiting) > _WORKERS:
                        yield waiting.popleft().result()
                yield from (future.result() for future in waiting)

            merged = functools.reduce(merge, results())
        self._check_unchanged()
        return merged

    def _count_rows(self) -> int:
        with _reading("the data"):
            return int(self.dataset.count_rows())

    def _chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        keys = [self.header.key(name) for name in columns] or self.header.names[:1]
        rows, start = max(1024, min(_BATCH_ROWS, _BATCH_VALUES // len(keys))), 0
        origin = zlib.crc32(repr(self.stamps).encode()) if self.path else None
        for batch, text in self._own_batches(keys, rows) if self.path else self._scanned_batches(keys, rows):
            if len(batch):
                chunk = ArrowChunk(batch, self.header, start, text)
                chunk.origin = origin
                yield chunk
                start += len(batch)
        if not start:
            yield ArrowChunk(self.dataset.schema.empty_table(), self.header)

    def _own_batches(self, keys: list[str], rows: int) -> Iterator[tuple[Any, Sequence[str]]]:
        """File by file, each in its own types: a scanner would cast them to those of the first."""
        families: dict[str, str] = {}
        for fragment in self.dataset.get_fragments():
            partition = ds.get_partition_keys(fragment.partition_expression)
            stored = [key for key in keys if key not in partition]
            _check_schema(fragment, stored, families)
            text = [key for key in stored if is_text(fragment.physical_schema.field(key).type)]
            with (
                _reading(fragment.path),
                pq.ParquetFile(fragment.path, read_dictionary=text, pre_buffer=False) as file,
            ):
                for batch in file.iter_batches(rows, columns=stored or file.schema_arrow.names[:1]):
                    for key in partition.keys() & keys:
                        batch = batch.append_column(key, pa.repeat(partition[key], len(batch)))
                    yield batch, text

    def _scanned_batches(self, keys: list[str], rows: int) -> Iterator[tuple[Any, Sequence[str]]]:
        """The user's dataset may have a filter or a schema of its own, which only its scanner applies."""
        dataset, families = self.dataset, dict[str, str]()
        files = [dataset.format.make_fragment(path, dataset.filesystem) for path in self.stamps]
        # The scanner would fill a column that some files lack with nulls. One that all lack comes from their folders.
        stored = [key for key in keys if any(key in _schema(file).names for file in files)]
        for file in files:
            _check_schema(file, stored, families)
        options = {"batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
        if files and isinstance(dataset.format, ds.ParquetFileFormat):
            options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
        with _reading("the dataset"):
            try:
                yield from ((batch, ()) for batch in dataset.to_batches(columns=keys, **options))
            except (pa.ArrowException, OSError):
                for file in files:  # Its errors do not name the file.
                    with _reading(file.path):
                        deque(file.to_batches(schema=dataset.schema, columns=stored, **options), 0)
                raise


def _schema(fragment: Any) -> Any:
    with _reading(fragment.path):
        return fragment.physical_schema


def _check_schema(fragment: Any, keys: list[str], families: dict[str, str]) -> None:
    """Refuse a file that lacks a column, or holds another kind of value in it than the files before."""
    schema = _schema(fragment)
    for key in keys:
        if key not in schema.names:
            raise DataError(f"{fragment.path} has no column {key!r}, which other files have")
        family = _family(schema.field(key).type)
        if family != "null" and families.setdefault(key, family) != family:
            raise DataError(f"column {key!r} holds {family} in {fragment.path}, but {families[key]} in earlier files")
