"""The file: a zip archive of one JSON document, and of the arrays that it points to."""

import hashlib
import json
import math
import os
import stat
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from linfit._errors import FormulaError, LinfitError
from linfit._linalg.arrays import Array

FORMAT, VERSION = "linfit", 2
# The most bytes that each member may unpack to.
LIMITS = {"model.json": 1 << 28, "arrays.bin": 1 << 31}
# Deflate takes 30 ms a megabyte, and hardly shrinks floats. So arrays of more bytes than this are stored as they are.
_MOST_DEFLATED = 1 << 21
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
    def __init__(self, content: bytes, version: int) -> None:
        self.content, self.version = content, version

    def __call__(self, entry: Any, *shape: int) -> Array:
        """The array that an entry points to. If a shape is given, it must have that; -1 stands for any length."""
        found = tuple(entry["shape"])
        if entry["type"] not in _TYPES.values() or min(found, default=0) < 0:
            raise ValueError("an array has an unknown type")
        if shape and (
            len(shape) != len(found) or any(want not in (-1, got) for want, got in zip(shape, found, strict=True))
        ):
            raise ValueError(f"an array has the shape {found}, where {shape} is needed")
        values = np.frombuffer(self.content, entry["type"], math.prod(found), entry["offset"])
        return values.reshape(found).astype(values.dtype.newbyteorder("="))

    def optional(self, entry: Any) -> Array | None:
        return None if entry is None else self(entry)


def _checked_path(path: Any) -> Path:
    """The file itself, behind any symbolic links."""
    if not isinstance(path, str | os.PathLike):
        raise LinfitError(f"path must be text or a Path, not {type(path).__name__}")
    try:
        return Path(os.path.realpath(Path(os.fsdecode(path)).expanduser()))
    except (OSError, RuntimeError, ValueError) as error:
        raise LinfitError(f"{os.fspath(path)!r} cannot be a file's path: {error}") from error


def _text(document: dict[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False, separators=(",", ":")).encode()


def _checksum(text: bytes, content: bytes) -> str:
    digest = hashlib.sha256(text)
    digest.update(content)
    return digest.hexdigest()


def write_archive(path: Any, document: dict[str, Any], arrays: ArrayWriter) -> None:
    text, content = _text({"format": FORMAT, "version": VERSION, **document}), b"".join(arrays.parts)
    # The checksum is the last key, and is of the document without it.
    text = text[:-1] + f',"checksum":"{_checksum(text, content)}"}}'.encode()
    members, target = {"model.json": text, "arrays.bin": content}, _checked_path(path)
    if large := [name for name, content in members.items() if len(content) > LIMITS[name]]:
        raise LinfitError(
            f"the fit is too large to save: its {large[0]} passes the limit of {LIMITS[large[0]]:,} bytes"
        )
    try:
        _replace(target, members)
    except OSError as error:
        raise LinfitError(f"cannot write {target}: {error.strerror or error}") from error


def _replace(target: Path, members: dict[str, bytes]) -> None:
    """A reader sees the old file or the new one, and never part of either. The old one's permissions stay."""
    mode = target.stat().st_mode if os.path.lexists(target) else None
    if mode is not None and not stat.S_ISREG(mode):
        raise LinfitError(f"cannot write {target}: it is a folder or a device, and not a file")
    draft = target.with_name(f".{uuid.uuid4().hex}.linfit")
    draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
    try:
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in members.items():
                    plain = name == "arrays.bin" and len(content) > _MOST_DEFLATED
                    method = zipfile.ZIP_STORED if plain else zipfile.ZIP_DEFLATED
                    archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: Any) -> tuple[dict[str, Any], ArrayReader]:
    source, members = _checked_path(path), {}
    try:
        if not stat.S_ISREG(source.stat().st_mode):
            raise LinfitError(f"cannot read {source}: it is a folder or a device, and not a file")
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
    return document, ArrayReader(members.get("arrays.bin", b""), document["version"])


def check_checksum(document: dict[str, Any], arrays: ArrayReader) -> None:
    body = {key: value for key, value in document.items() if key != "checksum"}
    if document["checksum"] != _checksum(_text(body), arrays.content):
        raise ValueError("it was changed after it was saved")


@contextmanager
def decoding(path: Any) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        if isinstance(error, LinfitError) and not isinstance(error, FormulaError):
            raise
        raise LinfitError(f"{path} is damaged: {error!r}") from error
