"""TileLang's cache calls. Compiling takes Jumar milliseconds, so it keeps no programs on disk.

The calls remember what they are told, and never touch the folder, which a real TileLang may be using.
"""

from __future__ import annotations

import os
import pathlib
import types

_state = types.SimpleNamespace(
    is_enabled=os.environ.get("TILELANG_DISABLE_CACHE", "0") in ("", "0"),
    folder=os.environ.get("TILELANG_CACHE_DIR") or "~/.tilelang/cache",
)


def enable_cache() -> None:
    _state.is_enabled = True


def disable_cache() -> None:
    _state.is_enabled = False


def is_cache_enabled() -> bool:
    return bool(_state.is_enabled)


def set_cache_dir(cache_dir: str | os.PathLike[str]) -> None:
    _state.folder = cache_dir


def get_cache_dir() -> pathlib.Path:
    return pathlib.Path(_state.folder).expanduser()


def clear_cache() -> None:
    """There is nothing to clear: `tilelang.compile` always compiles."""
