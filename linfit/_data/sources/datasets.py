"""Parquet files and other pyarrow datasets, streamed in batches."""

import functools
import json
import os
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from linfit._data.arrow_columns import is_text, pandas_columns, stored_index, type_of
from linfit._data.chunk import Chunk, Header, Source
from linfit._data.sources.arrow import ArrowChunk
from linfit._data.sources.files import find_files, refuse_slashes, shared_folder
from linfit._data.sources.partitions import as_described, partition_column
from linfit._data.sources.pieces import PiecesSource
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


class _BatchSource(ABC):
    whole = False
    header: Header
    _stamps: dict[str, Any]  # Each file's size and time, when the fit began.

    @abstractmethod
    def _stamps_now(self) -> dict[str, Any]: ...

    @abstractmethod
    def _count_rows(self) -> int: ...

    @abstractmethod
    def _chunks(self, keys: list[str], rows: int) -> Iterator[ArrowChunk]:
        """At least one, of at most `rows` rows each."""

    def _numbered(self, columns: Sequence[str]) -> Iterator[Chunk]:
        keys = list(dict.fromkeys(map(self.header.key, columns))) or self.header.names[:1]
        start, empty = 0, None
        for chunk in self._chunks(keys, max(1024, min(_BATCH_ROWS, _BATCH_VALUES // len(keys)))):
            chunk.start, start, empty = start, start + chunk.size, chunk
            if chunk.size:
                yield chunk
        if not start and empty is not None:
            yield empty

    def _check_unchanged(self) -> None:
        now = self._stamps_now()
        if changed := sorted(path for path in now | self._stamps if now.get(path) != self._stamps.get(path)):
            raise DataError(f"{changed[0]} was changed, added or removed after the fit began. Fit the model again.")

    def first(self, columns: Sequence[str]) -> Chunk:
        return next(self._numbered(columns))

    def reduce[T](self, columns: Sequence[str], function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        self._check_unchanged()
        with progress_bar(self._count_rows) as bar, ThreadPoolExecutor(_WORKERS) as pool:

            def results() -> Iterator[T]:
                """In order, with only a few chunks in memory, while the next is being read."""
                waiting: deque[Future[T]] = deque()
                for chunk in self._numbered(columns):
                    waiting.append(pool.submit(function, chunk))
                    bar.update(chunk.size)
                    if len(waiting) > _WORKERS:
                        yield waiting.popleft().result()
                yield from (future.result() for future in waiting)

            merged = functools.reduce(merge, results())
        self._check_unchanged()
        return merged

    def only(self, columns: Sequence[str]) -> Source:
        return self  # It holds only where the files are.


class ParquetSource(_BatchSource):
    """Files are read one by one, each in its own types: a scanner would cast them to those of the first."""

    def __init__(self, paths: Sequence[Any]) -> None:
        self._paths = [os.path.abspath(os.path.expanduser(path)) for path in paths]
        self._files, self._stamps = find_files(self._paths), self._stamps_now()
        with _reading(first := next(iter(self._files))):
            self._schema = pq.read_schema(first)
        partitions = [name for keys in self._files.values() for name in keys]
        summary = _described_in_summary(shared_folder(self._paths)) if partitions else {}
        self._described = {**summary, **pandas_columns(self._schema)}
        self.header = Header(list(dict.fromkeys([*self._schema.names, *partitions])), stored_index(self._schema))

    def _stamps_now(self) -> dict[str, Any]:
        with _reading("the data"):
            return {path: ((found := os.stat(path)).st_size, found.st_mtime_ns) for path in find_files(self._paths)}

    def _count_rows(self) -> int:
        with _reading("the data"):
            return sum(pq.read_metadata(path).num_rows for path in self._files)

    def _partition(self, key: str) -> Any:
        texts = [own.get(key) for own in self._files.values()]
        values = partition_column(key, texts, self._described.get(key, {}), from_pandas=bool(self._described))
        if not isinstance(values.type, pa.ExtensionType):  # A week is written with a slash, and known by its start.
            refuse_slashes(self._files, key, is_text(values.type))
        return values

    def _chunks(self, keys: list[str], rows: int) -> Iterator[ArrowChunk]:
        origin, families = zlib.crc32(repr(self._stamps).encode()), dict[str, str]()
        partitions = {key: self._partition(key) for key in keys if key not in self._schema.names}
        for i, (path, own) in enumerate(self._files.items()):
            with _reading(path):
                metadata = pq.read_metadata(path)
                schema = metadata.schema.to_arrow_schema()
                stored = [key for key in keys if key in schema.names or key not in own or key not in partitions]
                _check_schema(path, schema, stored, families)
                text = [key for key in stored if is_text(schema.field(key).type)]
                with pq.ParquetFile(path, metadata=metadata, read_dictionary=text, pre_buffer=False) as file:
                    columns = stored or schema.names[:1]
                    batches = file.iter_batches(rows, columns=columns) if metadata.num_rows else [file.read(columns)]
                    for batch in batches:
                        for key in partitions.keys() - set(stored):
                            batch = batch.append_column(key, partitions[key].take(pa.repeat(i, len(batch))))
                        yield ArrowChunk(batch, self.header, self._described, 0, text, [*partitions], origin)


class DatasetSource(_BatchSource):
    """The user's dataset may have a filter or a schema of its own, which only its scanner applies."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self.header = dataset, Header(dataset.schema.names, stored_index(dataset.schema))
        self._stamps = self._stamps_now()

    def _stamps_now(self) -> dict[str, Any]:
        dataset = self._dataset
        files = dataset.filesystem.get_file_info(dataset.files) if isinstance(dataset, ds.FileSystemDataset) else []
        return {file.path: (file.size, file.mtime_ns) for file in files}

    def _count_rows(self) -> int:
        with _reading("the data"):
            return int(self._dataset.count_rows())

    def only(self, columns: Sequence[str]) -> Source:
        if isinstance(self._dataset, ds.FileSystemDataset):
            return self
        # Any other dataset is in memory, and cannot be pickled.
        header, described = self.header.only(columns), pandas_columns(self._dataset.schema)
        return PiecesSource([ArrowChunk(self._dataset.to_table(columns=header.keys), header, described).only(header)])

    def _chunks(self, keys: list[str], rows: int) -> Iterator[ArrowChunk]:
        dataset, families = self._dataset, dict[str, str]()
        files = [dataset.format.make_fragment(path, dataset.filesystem) for path in self._stamps]
        # The scanner would fill a column that some files lack with nulls. One that all lack comes from their folders.
        stored = [key for key in keys if any(key in _schema(file).names for file in files)]
        for file in files:
            _check_schema(file.path, _schema(file), stored, families)
        described = pandas_columns(dataset.schema)
        folders = [key for key in keys if files and key not in stored]
        options = {"batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
        if files and isinstance(dataset.format, ds.ParquetFileFormat):
            options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)

        def chunk_of(batch: Any) -> ArrowChunk:
            # A scanner does not pass on what polars notes on a field.
            table = pa.Table.from_arrays(batch.columns, schema=pa.schema(map(dataset.schema.field, keys)))
            for key in folders:  # pyarrow takes all but whole numbers for text.
                if is_text(table[key].type):
                    values = as_described(key, table[key], described.get(key, {}))
                    table = table.set_column(keys.index(key), key, values)
            return ArrowChunk(table, self.header, described, folders=folders)

        yield chunk_of(dataset.schema.empty_table().select(keys))
        with _reading("the dataset"):
            try:
                yield from map(chunk_of, dataset.to_batches(columns=keys, **options))
            except pa.ArrowException, OSError:
                for file in files:  # Its errors do not name the file.
                    with _reading(file.path):
                        deque(file.to_batches(schema=dataset.schema, columns=stored, **options), 0)
                raise


def _described_in_summary(folder: str) -> Mapping[str, Any]:
    """Dask leaves a partition key's type out of the files, but has it in their summary, if it wrote one."""
    path = os.path.join(folder, "_common_metadata")
    if not os.path.isfile(path):
        return {}
    with _reading(path):
        try:
            return pandas_columns(pq.read_schema(path))
        except TypeError:  # For a Categorical of intervals, Dask writes a schema that pyarrow cannot read back.
            _, start, rest = Path(path).read_text("latin-1").partition('{"index_columns"')
            notes = json.JSONDecoder().raw_decode(start + rest)[0] if start else {}
            return pandas_columns(pa.schema([], {"pandas": json.dumps(notes)}))


def _schema(fragment: Any) -> Any:
    with _reading(fragment.path):
        return fragment.physical_schema


def _check_schema(path: str, schema: Any, keys: list[str], families: dict[str, str]) -> None:
    """Refuse a file that lacks a column, or holds another kind of value in it than the files before."""
    for key in keys:
        if key not in schema.names:
            raise DataError(f"{path} has no column {key!r}, which other files have")
        family = _family(type_of(schema.field(key)))
        if family != "null" and families.setdefault(key, family) != family:
            raise DataError(f"column {key!r} holds {family} in {path}, but {families[key]} in earlier files")
