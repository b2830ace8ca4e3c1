"""Row sources: one for each kind of `data` that linfit takes."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from linfit._data.chunk import Source
from linfit._data.sources.memory import PandasSource, columns_as_frame
from linfit._errors import DataError, require


def open_source(data: Any) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, Mapping):
        return PandasSource(columns_as_frame(data))
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "dask" in libraries and hasattr(data, "columns"):
        from linfit._data.sources.dask import DaskSource

        return DaskSource(data)
    if isinstance(data, str | os.PathLike) or libraries & {"pyarrow", "polars"}:
        require("pyarrow", "polars" if "polars" in libraries else "arrow")
        from linfit._data.sources import arrow, parquet

        if "polars" in libraries and hasattr(data, "collect_schema"):
            return arrow.PolarsSource(data)
        if hasattr(data, "column_names"):
            return arrow.TableSource(data)
        if isinstance(data, str | os.PathLike) or hasattr(data, "get_fragments"):
            return parquet.DatasetSource(data)
    raise DataError(
        "data must be a DataFrame (pandas, polars or Dask), a dict of columns, a pyarrow Table or Dataset, "
        f"or the path of a Parquet file or folder, not {type(data).__name__}"
    )
