"""TileLang's cache calls. Compiling takes Jumar milliseconds, so it keeps no programs on disk.

The calls remember what they are told, and never touch the folder, which a real TileLang may be using.
"""

from __future__ import annotations

import os
import pathlib

from jumar.host.env import CacheState, env

enable_cache, disable_cache, is_cache_enabled = CacheState.enable, CacheState.disable, CacheState.is_enabled


def set_cache_dir(cache_dir: str | os.PathLike[str]) -> None:
    env.TILELANG_CACHE_DIR = os.fspath(cache_dir)


def get_cache_dir() -> pathlib.Path:
    return pathlib.Path(env.TILELANG_CACHE_DIR).expanduser()


def clear_cache() -> None:
    """There is nothing to clear: `tilelang.compile` always compiles."""
