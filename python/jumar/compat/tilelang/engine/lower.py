"""Compiling for the source alone."""

from jumar.host.kernel import lower

__all__ = ["lower"]
