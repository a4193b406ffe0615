"""Searching for a kernel's best configuration."""

from jumar.host.autotune import AutoTuner, AutotuneResult, autotune, get_autotune_inputs, set_autotune_inputs

__all__ = ["AutoTuner", "AutotuneResult", "autotune", "get_autotune_inputs", "set_autotune_inputs"]
__path__: list[str] = []  # upstream has a package here
