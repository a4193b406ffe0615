"""`tilelang.env`: upstream's settings, which scripts read and set. They change nothing here."""

from __future__ import annotations

import os

_DEFAULTS = {
    "TILELANG_CACHE_DIR": "~/.tilelang/cache",
    "TILELANG_DEFAULT_TARGET": "auto",
    "TILELANG_DEFAULT_EXECUTION_BACKEND": "auto",
}


class CacheState:
    """The switch of the kernel cache."""

    _enabled = os.environ.get("TILELANG_DISABLE_CACHE", "0") in ("", "0")

    @classmethod
    def enable(cls) -> None:
        cls._enabled = True

    @classmethod
    def disable(cls) -> None:
        cls._enabled = False

    @classmethod
    def is_enabled(cls) -> bool:
        return cls._enabled


class Environment:
    """Each `TILELANG_...` attribute is what it was set to, or else the environment variable."""

    TILELANG_CACHE_DIR: str
    enable_cache, disable_cache = CacheState.enable, CacheState.disable
    is_cache_enabled = CacheState.is_enabled

    def get_default_target(self) -> str:
        return self.TILELANG_DEFAULT_TARGET

    def get_default_execution_backend(self) -> str:
        return self.TILELANG_DEFAULT_EXECUTION_BACKEND

    def __getattr__(self, name: str) -> str:
        if not name.startswith(("TILELANG_", "TL_")):
            raise AttributeError(f"Jumar's tilelang.env has no `{name}`")
        return os.environ.get(name) or os.path.expanduser(_DEFAULTS.get(name, "0"))


env = Environment()
