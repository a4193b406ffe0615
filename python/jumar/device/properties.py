"""What ``torch.npu`` says about the chip, and which devices there are."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from jumar.device import hooks
from jumar.native import find_chip

Device = torch.device | str | int | None

_UNNUMBERED = torch.device(hooks.DEVICE_TYPE)
DEVICE = torch.device(hooks.DEVICE_TYPE, 0)


@dataclass(frozen=True)
class DeviceProperties:
    """The chip, under the names that torch_npu gives its fields."""

    name: str
    total_memory: int
    cube_core_num: int
    vector_core_num: int
    L2_cache_size: int


_provider = SimpleNamespace(chip=lambda: find_chip("a2"))


def set_chip_provider(provider: Callable[[], Any]) -> None:
    """Have `provider` describe the chip, each time that a script asks.

    It returns an object with `name`, `cube_cores`, `vector_cores`, `memory_bytes` and `l2_bytes`.
    """
    _provider.chip = provider


def check_device(device: Device) -> None:
    """Refuse other kinds of device. Any card's number is taken to mean the only card."""
    if device is None or device in (DEVICE, _UNNUMBERED):
        return
    index: int | None
    if isinstance(device, int):
        index = device
    else:
        device = torch.device(device) if isinstance(device, str) else device
        if device.type != "npu":
            raise ValueError(f"Expected a npu device, but got: {device}")
        index = device.index
    if index and index > 0:
        warnings.warn(f"there is one simulated card: npu:{index} means npu:0", stacklevel=1)


def get_device_properties(device: Device = None) -> DeviceProperties:
    """The name, memory and core counts of the simulated chip."""
    check_device(device)
    chip = _provider.chip()
    return DeviceProperties(chip.name, chip.memory_bytes, chip.cube_cores, chip.vector_cores, chip.l2_bytes)


def get_device_name(device: Device = None) -> str:
    """The simulated chip's model, such as ``Ascend910B1``."""
    return get_device_properties(device).name
