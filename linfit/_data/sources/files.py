"""Finding Parquet files, and the keys that their folders' names hold, such as `year=2024`."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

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
# A key's whole value, with its sign and fraction; or else any run of digits.
_NUMBER = re.compile(r"((?<==)-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?$|\d+)")
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def find_files(paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each Parquet file under some files, folders or patterns, in order, with the text of its partition keys."""
    try:
        files = [str(file) for path in paths for file in _files_of(path)]
    except DataError:
        raise
    except (OSError, ValueError) as error:
        raise DataError(f"cannot look for Parquet files: {error}") from error
    # Only the folders below what all the paths share tell the files apart.
    shared = shared_folder(paths)
    written = {file: _keys(file[len(shared) :]) for file in files}
    names = {name for keys in written.values() for name in keys}
    escaped = {name for name in names if _are_escaped({keys[name] for keys in written.values() if name in keys})}
    return {
        file: {name: unquote(text) if name in escaped else text for name, text in keys.items()}
        for file, keys in written.items()
    }


def shared_folder(paths: Sequence[str]) -> str:
    shared = os.path.commonpath(paths)
    while not os.path.isdir(shared):
        shared = os.path.dirname(shared)
    return shared


def _keys(file: str) -> dict[str, str]:
    folders = (folder.partition("=") for folder in file.split(os.sep)[:-1])
    return {unquote(name): text for name, sign, text in folders if sign}


def _are_escaped(texts: Collection[str]) -> bool:
    """Most writers put a%20b for "a b", but Dask escapes nothing. Escaped values all decode, each to its own text."""
    try:
        decoded = {unquote(text, errors="strict") for text in texts}
    except UnicodeError:
        return False
    return len(decoded) == len(texts) and not any(map(_BARE_PERCENT.search, texts))


def refuse_slashes(files: Iterable[str], key: str, is_text: bool) -> None:
    """Dask writes the values a/b and a/c as folders inside k=a, where they would be read as one. So too 1/2 and 1/4."""
    rest = "[^/=]+" if is_text else r"\d[^/=]*"
    nested = re.compile(rf"/({re.escape(key)}=[^/]*/{rest})/(?:.*/)?part\.\d+\.parquet$")
    for file in files:
        if found := nested.search(file.replace(os.sep, "/")):
            raise DataError(
                f"the folder {found[1]} may be a value with a slash in it, which Dask does not escape. If so, do not "
                f"partition by {key!r}. If not, pass pyarrow.dataset.dataset(path, partitioning='hive')."
            )


def _files_of(path: str) -> list[Path]:
    """A file that is named is taken as it is. Those that a folder or a pattern brings in obey the same rules."""
    _refuse_other_formats(path)
    if os.path.isfile(path):
        return [Path(path)]
    matches = [Path(path)] if os.path.isdir(path) else _matches(path)
    if not matches:
        raise DataError(f"there is no Parquet file or folder {path}")
    files = {file for match in matches for file in _files_under(match) if _is_parquet(file)}
    _refuse_table_formats({file.parent for file in files})
    if not files:
        raise DataError(f"there are no Parquet files in {path}")
    order = {name: _natural_order(name) for name in {name for file in files for name in file.parts}}
    return sorted(files, key=lambda file: [order[name] for name in file.parts])


def _refuse_other_formats(path: str) -> None:
    if Path(path).suffix in _SUFFIXES or os.path.isdir(path):
        return
    for suffix in Path(path).suffixes[-2:]:
        if reader := _READERS.get(suffix.lower()):
            raise DataError(f"{path} is not Parquet. Read it with pandas, as in data=pd.read_{reader}(path).")


def _matches(pattern: str) -> list[Path]:
    """A wildcard does not reach what is hidden. A name that the pattern spells out does."""
    spelled = set(Path(pattern).parts)
    matches = map(Path, glob.glob(pattern, recursive=True))
    return [
        match
        for match in matches
        if not any(_is_hidden(path) for path in (match, *match.parents) if path.name not in spelled)
    ]


def _is_hidden(path: Path) -> bool:
    """Writers keep their own records and unfinished work under such names. The folder `_k=1` holds a key."""
    return path.name.startswith((".", "_")) and not ("=" in path.name and path.is_dir())


def _files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for inside in path.iterdir() if not _is_hidden(inside) for file in _files_under(inside)]


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in _SUFFIXES:
        return True
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def _refuse_table_formats(folders: set[Path]) -> None:
    for folder in sorted(map(str, folders.union(*(own.parents for own in folders)))):
        if (
            os.path.isdir(f"{folder}/_delta_log")
            or os.path.isdir(f"{folder}/.hoodie")
            or (os.path.isdir(f"{folder}/metadata") and glob.glob("metadata/*.metadata.json", root_dir=folder))
        ):
            raise DataError(
                f"{folder} is a Delta, Iceberg or Hudi table, whose folder also holds files that were removed from it. "
                "Pass its pyarrow Dataset or Table, as from DeltaTable(path).to_pyarrow_dataset()."
            )


def _natural_order(name: str) -> tuple[list[Any], str]:
    """Numbers count by their value: `part.2` comes before `part.10`, and `k=0.25` before `k=0.5`."""
    pieces = _NUMBER.split(unquote(name))  # Text and numbers alternate, as in ["part.", "10", ".parquet"].
    return [Decimal(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name
