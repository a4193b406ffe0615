"""What libraries for the 950 ask about the device, through `carver.arch.driver` and `utils.device`."""

from __future__ import annotations

from typing import Any

import torch

from jumar.errors import JumarValueError

_npu: Any = torch.npu  # type: ignore[attr-defined]
_UNITS = {"bytes": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}

IS_NPU, IS_CUDA, IS_MPS = True, False, False
Event, device_synchronize, get_current_device = _npu.Event, _npu.synchronize, _npu.current_device


def get_ascend_device_properties(device_id: int = 0) -> Any:
    return _npu.get_device_properties(device_id)


def get_ascend_device_name(device_id: int = 0) -> Any:
    return get_ascend_device_properties(device_id).name


def get_num_cube_cores(device_id: int = 0) -> Any:
    return get_ascend_device_properties(device_id).cube_core_num


def get_num_vector_cores(device_id: int = 0) -> Any:
    return get_ascend_device_properties(device_id).vector_core_num


def _in_unit(size: int, unit: str) -> int:
    if unit not in _UNITS:
        raise JumarValueError(f"there is no format {unit!r}", f"use one of {', '.join(_UNITS)}")
    return size // _UNITS[unit]


def get_ascend_total_memory(device_id: int = 0, format: str = "bytes") -> int:
    return _in_unit(get_ascend_device_properties(device_id).total_memory, format)


def get_ascend_l2_cache_size(device_id: int = 0, format: str = "bytes") -> int:
    return _in_unit(get_ascend_device_properties(device_id).L2_cache_size, format)


get_device_name, get_total_memory = get_ascend_device_name, get_ascend_total_memory
get_l2_cache_size = get_ascend_l2_cache_size
