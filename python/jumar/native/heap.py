"""The heap of npu tensors in `src/heap/heap.h`. A tensor here is a DLPack capsule."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_int64, c_void_p, py_object
from typing import Any

from jumar.native.abi import load_library

DEVICES = {"cpu": 1, "cuda": 2, "npu": 12}  # DLPack's codes
_CAPSULE_NAME = b"dltensor"  # a capsule keeps the pointer, and not a copy


class _Tensor(ctypes.Structure):
    """As much of a `jm_dl_tensor` as Python touches."""

    _fields_ = (
        ("data", c_void_p),
        ("device", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
    )


class Usage(ctypes.Structure):
    _fields_ = (("live", c_int64), ("peak", c_int64), ("cached", c_int64), ("storages", c_int64))


def _bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    """These calls are too short to be worth giving up the GIL for."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


_library = load_library()
_allocate = _bind(_library, "jm_heap_allocate", c_void_p, c_char_p)
_adopt = _bind(_library, "jm_heap_adopt", c_int, c_void_p)
_backing = _bind(_library, "jm_heap_backing", c_void_p, c_void_p)
_list = _bind(_library, "jm_heap_list", c_int64, c_void_p, c_int64)
_read_usage = _bind(_library, "jm_heap_read_usage", None, c_void_p)
keep = _bind(_library, "jm_heap_keep", None, c_int64)
empty_cache = _bind(_library, "jm_heap_empty_cache", None)
reset_peak = _bind(_library, "jm_heap_reset_peak", None)

_wrap = _bind(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_unwrap = _bind(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)


def dtype_of(capsule: object) -> int:
    return int(_Tensor.from_address(_unwrap(capsule, _CAPSULE_NAME)).dtype)


def relabel(capsule: object, device: str) -> None:
    _Tensor.from_address(_unwrap(capsule, _CAPSULE_NAME)).device = DEVICES[device]


def adopt(capsule: object) -> None:
    """Label the tensor as the npu's, and count it until it dies."""
    if not _adopt(_unwrap(capsule, _CAPSULE_NAME)):
        raise MemoryError("no memory left for a tensor")


def request(nbytes: int, dtype: int, device: str, shape: Sequence[int]) -> bytes:
    return struct.pack(f"qIiq{len(shape)}q", nbytes, dtype, DEVICES[device], len(shape), *shape)


def allocate(request: bytes) -> object | None:
    """None if there is no memory. The capsule must be consumed, since it frees nothing."""
    tensor = _allocate(request)
    return _wrap(tensor, _CAPSULE_NAME, None) if tensor else None


def backing(address: int) -> object | None:
    """The bytes of the npu tensor that `allocate` put at `address`, if it did. It too must be consumed."""
    tensor = _backing(address)
    return _wrap(tensor, _CAPSULE_NAME, None) if tensor else None


def usage() -> Usage:
    figures = Usage()
    _read_usage(ctypes.byref(figures))
    return figures


def live_allocations() -> list[tuple[int, int]]:
    """The start and size in bytes of each live npu storage, in ascending order."""
    count = usage().storages
    while True:  # another thread may be allocating
        room = count
        spans = (c_int64 * (2 * room))()
        if (count := _list(spans, room)) <= room:
            pairs = sorted(zip(spans[0 : 2 * count : 2], spans[1 : 2 * count : 2], strict=True))
            return [(start, size) for start, size in dict(pairs).items() if size]
