"""Which chip a kernel is compiled for, and which one `torch.npu` describes."""

from __future__ import annotations

import os
import sys

from jumar import device, native, settings
from jumar.errors import JumarValueError

_DIALECT_CHIPS = {"adapter": "a2", "mainline": "950"}
# The first row with a part of the device's name decides.
_PLATFORMS = (
    ("910B", "A2"),
    ("910_93", "A3"),
    ("910C", "A3"),
    ("950", "A5"),
    ("910_95", "A5"),
    ("910", "A2"),
)


def choose_chip(dialect: str, platform: str | None = "auto") -> str:
    """`--chip`, else `platform=`, else `TL_PLATFORM`, else the dialect's own chip."""
    asked = None if platform == "auto" else platform
    name = settings.current().chip or asked or os.environ.get("TL_PLATFORM") or _DIALECT_CHIPS[dialect]
    named_chip(name)
    return name.lower()


def named_chip(name: str) -> native.Chip:
    chip = native.find_chip(name) if isinstance(name, str) else None
    if chip is None:
        fix = 'set `platform=` or TL_PLATFORM to "A2", "A3", "A5" or a model such as "910B4"'
        raise JumarValueError(f"there is no platform {name!r}", fix)
    return chip


def current_chip() -> native.Chip:
    """The chip of the dialect that the script has imported: the A2, unless it has only mainline."""
    shared = sys.modules.get("tilelang.language")
    only_mainline = "tilelang.ascend.language" in sys.modules and (shared is None or shared.serves_mainline)
    return named_chip(choose_chip("mainline" if only_mainline else "adapter"))


def activate() -> None:
    """Give torch the npu device, and have it describe the chip that kernels are compiled for."""
    device.register()
    device.set_chip_provider(current_chip)


def check_npu_availability() -> bool:
    """Whether torch has an npu device."""
    import torch  # looked up at each call, because callers' tests replace it

    npu = getattr(torch, "npu", None)
    return npu is not None and bool(npu.is_available())


def determine_platform(platform: str = "auto") -> str:
    """The generation of chip, "A2", "A3" or "A5": as given, or from `TL_PLATFORM` or the device's name."""
    if platform != "auto":
        return platform
    if named := os.environ.get("TL_PLATFORM"):
        return named
    if not check_npu_availability():
        return "A3"
    npu = sys.modules["torch"].npu
    name = npu.get_device_properties(npu.current_device()).name.upper()
    return next((generation for part, generation in _PLATFORMS if part in name), "A3")
