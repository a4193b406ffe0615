"""Searching for a kernel's best configuration."""

from jumar.host.autotune import autotune, get_autotune_inputs, set_autotune_inputs

__all__ = ["autotune", "get_autotune_inputs", "set_autotune_inputs"]
