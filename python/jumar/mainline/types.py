"""The names of dtypes, and the classes that scripts annotate with or test for."""

from __future__ import annotations

from jumar.trace.buffer import Element
from jumar.trace.control import Frame
from jumar.trace.dtypes import TypeName
from jumar.trace.function import PrimFunc

__all__ = [
    "AnyDType",
    "BufferLoad",
    "CubeFrame",
    "JITFunc",
    "KernelLaunchFrame",
    "PrimFunc",
    "SimdVFFrame",
    "SimtVFFrame",
    "VectorFrame",
    "dtype",
    "float4_e2m1fn",
    "get_tvm_dtype",
    "is_f8f6f4_family",
    "is_float4",
    "is_float4_e2m1_unpacked",
    "is_float4_e2m1fn",
]

dtype = get_tvm_dtype = TypeName
AnyDType = object
BufferLoad = Element
JITFunc = PrimFunc
CubeFrame = KernelLaunchFrame = SimdVFFrame = SimtVFFrame = VectorFrame = Frame
float4_e2m1fn = TypeName("float4_e2m1fn")

_HELD = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bfloat16 float8_e4m3 "
_HELD += "float8_e4m3fn float8_e5m2 float8_e8m0fnu float4_e2m1fn"
# Libraries list these in their tables. A kernel that uses one is refused.
_ONLY_NAMED = "float8_e3m4 float8_e4m3b11fnuz float8_e4m3fnuz float8_e5m2fnuz float6_e2m3fn float6_e3m2fn "
_ONLY_NAMED += "float4_e2m1_unpacked tfloat32 int4"

MORE_DTYPES = {
    name + lanes: TypeName(name + lanes)
    for name in f"{_HELD} {_ONLY_NAMED}".split()
    for lanes in ("", "x2", "x4", "x8", "x16", "x32", "x64")
}


def is_float4(value: object) -> bool:
    return TypeName(value).is_float4()


def is_float4_e2m1fn(value: object) -> bool:
    return TypeName(value).is_float4_e2m1fn()


def is_float4_e2m1_unpacked(value: object) -> bool:
    return TypeName(value).is_float4_e2m1_unpacked()


def is_f8f6f4_family(value: object) -> bool:
    return TypeName(value).startswith(("float8", "float6", "float4"))
