"""Finding Parquet files, and the columns that their folders' names hold, such as `year=2024`."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from linfit._errors import DataError

_SUFFIXES = {".parquet", ".parq", ".pq"}
_READERS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".xlsx": "excel",
    ".xls": "excel",
    ".dta": "stata",
    ".json": "json",
}
_NULLS = {"__HIVE_DEFAULT_PARTITION__", "NULL"}


def find_files(paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each Parquet file under some files, folders or patterns, in order, with the text of its partition keys."""
    found: dict[str, dict[str, str]] = {}
    for path in paths:
        for suffix in Path(path).suffixes[-2:]:
            if (
                (reader := _READERS.get(suffix.lower()))
                and Path(path).suffix not in _SUFFIXES
                and not os.path.isdir(path)
            ):
                raise DataError(f"{path} is not Parquet. Read it with pandas, as in data=pd.read_{reader}(path).")
        matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        if not matches:
            raise DataError(f"there is no Parquet file or folder {path}")
        files = [file for match in matches for file in _files_in(Path(match), named=match == path)]
        if not files:
            raise DataError(f"there are no Parquet files in {path}")
        found |= {str(file): {} for file in files}
    # Only the folders below what all the paths share tell the files apart.
    shared = os.path.commonpath(paths)
    while not os.path.isdir(shared):
        shared = os.path.dirname(shared)
    for file, keys in found.items():
        folders = (folder.partition("=") for folder in file[len(shared) :].split(os.sep)[:-1])
        keys |= {unquote(name): unquote(text) for name, sign, text in folders if sign}
    return found


def _files_in(path: Path, named: bool) -> list[Path]:
    if not path.is_dir():
        return [path] if named or _is_parquet(path) else []
    for folder in path, *path.parents:
        if (
            (folder / "_delta_log").is_dir()
            or (folder / ".hoodie").is_dir()
            or any(folder.glob("metadata/*.metadata.json"))
        ):
            raise DataError(
                f"{folder} is a Delta, Iceberg or Hudi table, whose folder also holds files that were removed from it. "
                "Pass its pyarrow Dataset or Table, as from DeltaTable(path).to_pyarrow_dataset()."
            )
    files = []
    for folder, inside, names in os.walk(path, followlinks=True):  # type: ignore[assignment]
        inside[:] = [name for name in inside if name[0] not in "._" or "=" in name]
        files += [Path(folder, name) for name in names if name[0] not in "._"]
    return sorted(filter(_is_parquet, files), key=str)


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in _SUFFIXES:
        return True
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def partition_column(name: str, texts: Sequence[str | None], described: Mapping[str, Any]) -> Any:
    """A key's value for each file: in the type that pandas recorded, or else in one that writes back the same."""
    values = pa.array([None if text in _NULLS else text for text in texts], pa.string())
    kind, stored = described.get("pandas_type", "categorical"), described.get("numpy_type", "")
    extra = described.get("metadata") or {}
    try:
        if kind == "datetimetz":
            return pa.array(
                pd.to_datetime(values.to_pandas(), format="ISO8601", utc=True).dt.tz_convert(extra["timezone"])
            )
        if kind in ("datetime", "date"):
            return pa.array(pd.to_datetime(values.to_pandas(), format="ISO8601"))
        if kind.startswith(("int", "uint", "float", "bool", "decimal")):
            return values.cast(pa.float64() if kind.startswith(("float", "decimal")) else pa.type_for_alias(kind))
    except ValueError as error:
        raise DataError(f"the folders' values of {name!r} are not all {stored}, as the files say: {error}") from error
    if kind == "categorical" and (plain := _as_it_writes(values)) is not None:
        return plain
    if extra.get("ordered"):
        raise DataError(
            f"{name!r} was an ordered Categorical, and the folders' names have lost its order. Do not partition by it."
        )
    return values


def _as_it_writes(texts: Any) -> Any:
    """7 and 0.5 are numbers, but 01 is text: no number is written that way."""
    for kind in pa.int64(), pa.uint64(), pa.float64(), pa.date32(), pa.bool_():
        try:
            values = texts.cast(kind)
        except pa.ArrowInvalid:
            continue
        pairs = zip(texts.to_pylist(), values.cast(pa.string()).to_pylist(), strict=True)
        if all(text is None or text.removesuffix(".0" * (kind == pa.float64())) == back for text, back in pairs):
            return values
    return None
