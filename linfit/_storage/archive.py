"""The file: a zip archive of one JSON document, and of the arrays that it points to."""

import json
import math
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from linfit._errors import LinfitError
from linfit._linalg.arrays import Array

FORMAT, VERSION = "linfit", 1
# The most bytes that each member may unpack to.
LIMITS = {"model.json": 1 << 28, "arrays.bin": 1 << 31}
_TYPES = {"f": "<f8", "i": "<i8", "u": "<u8", "b": "|b1"}


class ArrayWriter:
    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self._size = 0

    def __call__(self, values: Any) -> dict[str, Any] | None:
        """Store an array, and give the entry that points to it."""
        if values is None:
            return None
        values = np.asarray(values)
        kind, start = _TYPES[values.dtype.kind], self._size
        self.parts.append(values.astype(kind, copy=False).tobytes())
        self._size += len(self.parts[-1])
        return {"type": kind, "shape": values.shape, "offset": start}


class ArrayReader:
    def __init__(self, content: bytes) -> None:
        self._content = content

    def __call__(self, entry: Any, *shape: int) -> Array:
        """The array that an entry points to. If a shape is given, it must have that; -1 stands for any length."""
        found = tuple(entry["shape"])
        if entry["type"] not in _TYPES.values() or min(found, default=0) < 0:
            raise ValueError("an array has an unknown type")
        if shape and (
            len(shape) != len(found) or any(want not in (-1, got) for want, got in zip(shape, found, strict=True))
        ):
            raise ValueError(f"an array has the shape {found}, where {shape} is needed")
        values = np.frombuffer(self._content, entry["type"], math.prod(found), entry["offset"])
        return values.reshape(found).astype(values.dtype.newbyteorder("="))

    def optional(self, entry: Any) -> Array | None:
        return None if entry is None else self(entry)


def _checked_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise LinfitError(f"path must be text or a Path, not {type(path).__name__}")
    return Path(path).expanduser()


def write_archive(path: Any, document: dict[str, Any], arrays: ArrayWriter) -> None:
    """A reader sees the old file or the new one, and never part of either."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False, separators=(",", ":"))
    members, target = {"model.json": text.encode(), "arrays.bin": b"".join(arrays.parts)}, _checked_path(path)
    if large := [name for name, content in members.items() if len(content) > LIMITS[name]]:
        raise LinfitError(
            f"the fit is too large to save: its {large[0]} passes the limit of {LIMITS[large[0]]:,} bytes"
        )
    draft = target.parent / f".{uuid.uuid4().hex}.linfit"
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in members.items():
                    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise LinfitError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()


def read_archive(path: Any) -> tuple[dict[str, Any], ArrayReader]:
    source, members = _checked_path(path), {}
    try:
        with zipfile.ZipFile(source) as archive:
            for name, limit in LIMITS.items():
                if name in archive.namelist():
                    if (size := archive.getinfo(name).file_size) > limit:
                        raise LinfitError(
                            f"{source} is too large: its {name} has {size:,} bytes, past the limit of {limit:,}"
                        )
                    with archive.open(name) as member:
                        members[name] = member.read(size + 1)
        document = json.loads(members.get("model.json", b"null"))
    except LinfitError:
        raise
    except OSError as error:
        raise LinfitError(f"cannot read {source}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise LinfitError(f"{source} is not a saved fit, or is damaged or cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT or type(document.get("version")) is not int:
        raise LinfitError(f"{source} is not a fit that linfit saved")
    if document["version"] > VERSION:
        raise LinfitError(
            f"{source} has format version {document['version']}, and this linfit reads up to {VERSION}. Upgrade linfit."
        )
    return document, ArrayReader(members.get("arrays.bin", b""))
