"""Variables and private arrays, of scalars or of SIMD registers."""

from __future__ import annotations

from typing import Any

from jumar.mainline import simd
from jumar.mainline.simd.registers import names_register
from jumar.trace import tensors
from jumar.trace.buffer import Shape, allocate

__all__ = ["alloc_local", "alloc_var"]


def alloc_var(dtype: object, *args: Any, scope: str = "local.var", init: Any = None) -> Any:
    """A scalar that keeps what is assigned to it across loops and branches. It starts as `init`, or 0.

    With a dtype such as `float32x64` it is a register instead.
    """
    if not names_register(dtype):
        return tensors.alloc_var(dtype, *args, init=init)
    variable = simd.alloc_var(dtype)
    for value in (*args, init):
        if value is not None and not isinstance(value, str):
            variable.assign(value)
    return variable


def alloc_local(shape: Shape, dtype: object, scope: str = "local") -> Any:
    """An array of which each thread has its own, or with a dtype such as `float32x64`, of registers."""
    return simd.alloc_local(shape, dtype) if names_register(dtype) else allocate(shape, dtype, "local")
