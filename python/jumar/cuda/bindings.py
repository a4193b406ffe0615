"""NVIDIA's `cuda-bindings`, which is optional and so is imported on first use."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from jumar.errors import JumarRuntimeError


@functools.cache
def module(name: str) -> Any:
    """`driver` or `nvrtc`."""
    return importlib.import_module(f"cuda.bindings.{name}")


def call(function: Callable[..., Any], *args: Any) -> Any:
    """The results of a call without its status, which raises unless it is success."""
    status, *results = function(*args)
    if status:
        raise JumarRuntimeError(f"{function.__name__} failed with {status.name}")
    return results[0] if len(results) == 1 else results
