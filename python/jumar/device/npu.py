"""This module is ``torch.npu``."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any

import torch

from jumar.device import amp, storage
from jumar.device.capture import NPUGraph, graph, graph_pool_handle, is_current_stream_capturing
from jumar.device.properties import Device, check_device, get_device_name, get_device_properties
from jumar.device.rng import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from jumar.device.streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    set_stream,
    stream,
    synchronize,
)
from jumar.native import heap

__all__ = [
    "Event",
    "NPUGraph",
    "Stream",
    "amp",
    "current_stream",
    "default_stream",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "graph",
    "graph_pool_handle",
    "initial_seed",
    "is_current_stream_capturing",
    "manual_seed",
    "seed",
    "set_rng_state",
    "set_stream",
    "stream",
    "synchronize",
]

manual_seed_all = manual_seed
seed_all = seed
set_device = check_device

# These choose among the vendor's kernels and layouts. They can be set, and change nothing here.
config = SimpleNamespace(allow_internal_format=False)
matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=True)


def set_op_timeout_ms(timeout: int) -> None:
    """Limit how long a kernel may run on the chip. Deadlocks are found at once, so it does nothing."""


def set_compile_mode(jit_compile: bool = False) -> None:
    """Choose how the vendor's operators are compiled. None are here, so it changes nothing."""


def set_option(option: dict[str, Any]) -> None:
    """Pass options to the vendor's operator compiler. There is none here, so it changes nothing."""


def is_available() -> bool:
    """Always true."""
    return True


is_initialized = is_bf16_supported = is_available


def init() -> None:
    """Prepare the device, which needs nothing."""


def _is_in_bad_fork() -> bool:
    """torch.manual_seed seeds only the devices that have this."""
    return False


def device_count() -> int:
    """There is one simulated card."""
    return 1


def current_device() -> int:
    """Always 0."""
    return 0


def device(device: Device) -> contextlib.AbstractContextManager[None]:
    """Select a card for the body of a `with`."""
    check_device(device)
    return contextlib.nullcontext()


def get_amp_supported_dtype() -> list[torch.dtype]:
    """The dtypes that autocast can be given."""
    return [torch.float16, torch.bfloat16]


def empty_cache() -> None:
    """Give the allocator's unused memory back to the system."""
    heap.empty_cache()
    if storage.backing_type() == "cuda":
        torch.cuda.empty_cache()


def memory_allocated(device: Device = None) -> int:
    """The bytes that live npu tensors hold."""
    return int(heap.usage().live)


def max_memory_allocated(device: Device = None) -> int:
    """The peak of `memory_allocated` since `reset_peak_memory_stats`."""
    return int(heap.usage().peak)


def memory_reserved(device: Device = None) -> int:
    """The bytes that live npu tensors hold, and those that the allocator keeps for reuse."""
    if storage.backing_type() == "cuda":
        return torch.cuda.memory_reserved()
    usage = heap.usage()
    return int(usage.live + usage.cached)


def reset_peak_memory_stats(device: Device = None) -> None:
    """Start measuring the peak again."""
    heap.reset_peak()


reset_max_memory_allocated = reset_peak_memory_stats


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The free and total bytes of the simulated card. The host may have less."""
    total = get_device_properties(device).total_memory
    return max(0, total - memory_allocated()), total


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torch.npu.{name} is not built in Jumar; see docs/torch-device.md")
