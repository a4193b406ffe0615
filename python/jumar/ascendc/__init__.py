"""Hand-written Ascend C on the virtual NPU. Only `load` and `Kernel` need torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jumar.ascendc.library import Entry, Library, build, build_file
from jumar.ascendc.toolchain import CompileError, why_unavailable

if TYPE_CHECKING:
    from jumar.ascendc.kernel import Kernel, load

__all__ = ["CompileError", "Entry", "Kernel", "Library", "build", "build_file", "load", "why_unavailable"]


def __getattr__(name: str) -> Any:
    if name not in ("Kernel", "load"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jumar.ascendc import kernel

    return getattr(kernel, name)
