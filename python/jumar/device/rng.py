"""Random numbers on the device."""

from __future__ import annotations

import functools
from typing import Any

import torch

from jumar.device.properties import DEVICE, Device
from jumar.device.storage import backing_type, is_npu

_TorchGenerator: Any = torch.Generator

# As on the chip, one seed gives the CPU and the device different numbers. Otherwise
# `torch.randn(n).npu()` and `torch.randn(n, device="npu")` would be equal, and hide mistakes.
_SALT = 0x5BD1E995


class _AnyGenerator(type(_TorchGenerator)):  # type: ignore[misc]
    """Keeps `isinstance(g, torch.Generator)` true of torch's own generators."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _TorchGenerator)


class Generator(_TorchGenerator, metaclass=_AnyGenerator):  # type: ignore[misc]
    """Stands in for `torch.Generator`, which cannot make one for a device written in Python.

    For ``npu`` it is a generator of the backing device; for any other it is torch's own.
    """

    def __new__(cls, device: Any = "cpu") -> Any:
        """Make a generator for `device`."""
        if is_npu(device):
            return _TorchGenerator.__new__(cls, backing_type())
        return _TorchGenerator(device)

    @property
    def device(self) -> torch.device:
        """Always ``npu:0``."""
        return DEVICE

    def manual_seed(self, seed: int) -> Any:
        """Restart the sequence from `seed`, and return this generator."""
        return super().manual_seed(seed ^ _SALT)

    def initial_seed(self) -> int:
        """The seed that the sequence began from."""
        return int(super().initial_seed()) ^ _SALT

    def seed(self) -> int:
        """Restart the sequence from a random seed, and return that seed."""
        super().seed()
        return self.initial_seed()


@functools.cache
def default_generator() -> Generator:
    """The generator of operators that are given none."""
    generator: Generator = Generator("npu")
    generator.manual_seed(torch.initial_seed())  # the script may have seeded torch already
    return generator


def manual_seed(seed: int) -> None:
    """Seed the device's generator. `torch.manual_seed` calls this too."""
    default_generator().manual_seed(int(seed))


def seed() -> None:
    """Seed the device's generator at random."""
    default_generator().seed()


def initial_seed() -> int:
    """The seed of the device's generator."""
    return default_generator().initial_seed()


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    """The state of the device's generator."""
    state: torch.Tensor = default_generator().get_state()
    return state


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    """Restore a state from `get_rng_state`."""
    default_generator().set_state(new_state)


def install() -> None:
    """Make `torch.Generator(device="npu")` work."""
    torch.Generator = Generator  # type: ignore[misc]
