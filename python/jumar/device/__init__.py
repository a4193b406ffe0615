"""The ``npu`` device in torch.

An npu tensor is an alias of a CPU tensor, or of a CUDA tensor under the CUDA engine: its
*backing*. Kernels and torch's own operators both work on that memory in place.
"""

import functools
import threading

from jumar.device.capture import submit
from jumar.device.properties import set_chip_provider
from jumar.device.storage import backing, empty, zeros
from jumar.native.heap import live_allocations

__all__ = [
    "backing",
    "empty",
    "live_allocations",
    "register",
    "set_chip_provider",
    "submit",
    "zeros",
]

_registering = threading.Lock()


def register() -> None:
    """Give torch the ``npu`` device, ``torch.npu`` and ``torch.ops.npu``. Safe to call again."""
    with _registering:
        _register_once()


@functools.cache
def _register_once() -> None:
    from jumar.device import amp, fused, hooks, kernels, npu, rng, storage

    hooks.claim_device(npu)
    storage.install()
    kernels.install()
    rng.install()
    amp.install()
    fused.install()
