"""Compiling kernels."""

from jumar.host.jit import jit
from jumar.host.kernel import JITKernel, compile

__all__ = ["JITKernel", "compile", "jit"]
__path__: list[str] = []  # upstream has a package here
