"""Files that appear whole or not at all, so that processes can share them without locks."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Write under another name and then rename. Missing folders are made, and an error names `path`."""
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _seal(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(path.name) + data).hexdigest().encode()


def write_sealed(path: Path, data: bytes) -> None:
    """Write a cache's entry, after a line with a hash of its name and contents."""
    write_whole(path, _seal(path, data) + b"\n" + data)


def read_sealed(path: Path) -> bytes | None:
    """What `write_sealed` wrote, or None if the file is missing, damaged or another entry's."""
    try:
        seal, _, data = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return data if seal == _seal(path, data) else None
