"""The tracer: it runs a kernel's Python, rewritten into calls on a builder, and writes tile IR."""

from jumar.trace.function import Note, Param, PrimFunc

__all__ = ["Note", "Param", "PrimFunc"]
