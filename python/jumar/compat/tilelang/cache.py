"""The kernel cache's switches."""

from jumar.host.cache import (
    clear_cache,
    disable_cache,
    enable_cache,
    get_cache_dir,
    is_cache_enabled,
    set_cache_dir,
)

__all__ = [
    "clear_cache",
    "disable_cache",
    "enable_cache",
    "get_cache_dir",
    "is_cache_enabled",
    "set_cache_dir",
]
__path__: list[str] = []  # upstream has a package here
