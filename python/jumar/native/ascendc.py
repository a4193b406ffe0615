"""The launching half of `jumar_ascendc.h`, declared for ctypes. Keep the two in step."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p

DTYPES = (
    *["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"],
    *["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"],
    None,
)
TASK_TYPES = (None, "AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2")


class Param(Structure):
    _fields_ = (("is_pointer", c_int32), ("dtype", c_int32), ("bytes", c_int64))


class Entry(Structure):
    _fields_ = (
        ("version", c_int32),
        ("param_count", c_int32),
        ("params", POINTER(Param)),
        ("body", c_void_p),
        ("may_use_cube", POINTER(c_int32)),
    )


class Call(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("version", c_int32),
        ("name", c_char_p),
        ("chip", c_char_p),
        ("blocks", c_int64),
        ("bodies", c_void_p * 2),
        ("context", c_void_p),
        ("args", c_void_p),
        ("params", c_void_p),
        ("count", c_size_t),
        ("task_type", c_int32),
        ("may_use_cube", c_int32),
        ("no_vendor_sync", c_int32),
        ("independent_blocks", c_int32),
        ("dialect", c_int32),
        ("tiling_key", c_uint64),
        ("continues_profile", c_int32),
    )
