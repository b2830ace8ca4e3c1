"""Row sources: one for each kind of `data` that linfit takes."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from linfit._data.chunk import Source
from linfit._data.sources.memory import MemorySource, dict_source, pandas_source
from linfit._errors import DataError, require
lazy from linfit._data.sources.arrow import LazySource, polars_source, table_source
lazy from linfit._data.sources.dask import DaskSource
lazy from linfit._data.sources.datasets import DatasetSource, ParquetSource


def open_source(data: Any) -> Source:
    if isinstance(data, pd.DataFrame):
        return pandas_source(data)
    if isinstance(data, Mapping):
        return dict_source(data)
    if isinstance(data, MemorySource):  # One group's share of the new data.
        return data
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "dask" in libraries and hasattr(data, "columns"):
        return DaskSource(data)
    paths = list(data) if isinstance(data, list | tuple) else [data]
    is_paths = bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)
    is_stream = hasattr(data, "__arrow_c_stream__") and "Series" not in type(data).__name__
    if is_paths or is_stream or libraries & {"pyarrow", "polars"}:
        pyarrow = require("pyarrow", "polars" if "polars" in libraries else "arrow")
        if is_paths:
            return ParquetSource(paths)
        if "polars" in libraries and hasattr(data, "collect_schema"):
            return LazySource(data) if hasattr(data, "collect") else polars_source(data)
        if "pyarrow" in libraries and hasattr(data, "get_fragments"):
            return DatasetSource(data)
        if is_stream:
            try:
                return table_source(pyarrow.table(data))
            except (pyarrow.ArrowException, OSError) as error:
                raise DataError(f"the {type(data).__name__} cannot be read as an Arrow table: {error}") from error
    raise DataError(
        "data must be a DataFrame (pandas, polars or Dask), a dict of columns, a pyarrow Table or Dataset, any other "
        f"Arrow stream, or the paths of Parquet files or folders, not {type(data).__name__}"
    )


def open_new(data: Any) -> Source:
    """New data may also be one row as a Series, or a list of dicts."""
    if isinstance(data, pd.Series):
        data = pd.DataFrame([data.to_dict()], index=[0 if data.name is None else data.name])
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = pd.DataFrame(list(data))
    source = open_source(data)
    if not source.whole:
        raise DataError("new data must be in memory. Read it into a DataFrame, or go through it in pieces.")
    return source
