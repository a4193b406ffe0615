"""Element types: their names, and which one a mixed operation is computed in."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from jumar.errors import JumarTypeError

_LARGEST = {
    "float16": 65504.0,
    "bfloat16": float.fromhex("0x1.fep127"),
    "float32": float.fromhex("0x1.fffffep127"),
    "float64": float.fromhex("0x1.fffffffffffffp1023"),
    "float8_e4m3fn": 448.0,
    "float8_e5m2": 57344.0,
    "float4_e2m1fn": 6.0,
}


class DType(NamedTuple):
    """An element type, with its name in torch and its name in the IR."""

    name: str
    text: str
    bits: int

    @property
    def is_float(self) -> bool:
        return "float" in self.name

    @property
    def is_signed(self) -> bool:
        return self.name.startswith("int")

    @property
    def bytes(self) -> int:
        return self.bits // 8

    @property
    def largest(self) -> int | float:
        """The largest finite value."""
        return _LARGEST.get(self.name) or (1 << self.bits - self.is_signed) - 1

    def wrap(self, value: int) -> int:
        """What an integer becomes in this type."""
        if self is BOOL:
            return int(value != 0)
        half = 1 << (self.bits - 1) if self.is_signed else 0
        return (value + half) % (1 << self.bits) - half


BOOL = DType("bool", "bool", 8)
# The IR knows only the bytes, each of which holds two neighbours along the last dimension.
FP4 = DType("float4_e2m1fn", "u8", 4)
E8M0 = DType("float8_e8m0fnu", "u8", 8)  # a scale, which is only ever moved
_ALL = [
    BOOL,
    FP4,
    E8M0,
    *(DType(f"int{bits}", f"i{bits}", bits) for bits in (8, 16, 32, 64)),
    *(DType(f"uint{bits}", f"u{bits}", bits) for bits in (8, 16, 32, 64)),
    *(DType(f"float{bits}", f"f{bits}", bits) for bits in (16, 32, 64)),
    DType("bfloat16", "bf16", 16),
    DType("float8_e4m3fn", "f8e4m3", 8),
    DType("float8_e5m2", "f8e5m2", 8),
]
_BY_NAME = {dtype.name: dtype for dtype in _ALL}
_SYNONYMS = {
    "float": "float32",
    "half": "float16",
    "double": "float64",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "short": "int16",
    "uint1": "bool",
    "float8_e4m3": "float8_e4m3fn",
    "e4m3_float8": "float8_e4m3fn",
    "float4_e2m1fn_x2": "float4_e2m1fn",
    "e5m2_float8": "float8_e5m2",
}
I32, I64, U32, U64, F32 = (_BY_NAME[name] for name in ("int32", "int64", "uint32", "uint64", "float32"))


_SIZED_NAME = re.compile(r"(?:u?int|[bt]?float)([0-9]+)(?:_e\w+?)?(?:x([0-9]+))?|bool(?:x([0-9]+))?")


def find_dtype(name: object) -> DType | None:
    """The type that a string, a torch dtype or a `DataType` names, if any."""
    if isinstance(name, DType):
        return name
    text = str(name).removeprefix("torch.")
    return _BY_NAME.get(_SYNONYMS.get(text, text))


def as_dtype(name: object) -> DType:
    dtype = find_dtype(name)
    if dtype is None:
        raise JumarTypeError(f"{name!r} is not a dtype that Jumar has", f"use one of {', '.join(_BY_NAME)}")
    return dtype


class TypeName(str):
    """A dtype's name. It also annotates a scalar parameter, and converts a value when called.

    It may name a vector, or a dtype that no kernel can hold.
    """

    def __new__(cls, value: object) -> TypeName:
        name = getattr(value, "__name__", None) or getattr(value, "name", value)  # also Python's and NumPy's
        kind = find_dtype(name)
        if kind is None and not _SIZED_NAME.fullmatch(str(name).removeprefix("torch.")):
            as_dtype(value)
        return super().__new__(cls, kind.name if kind else str(name).removeprefix("torch."))

    def _part(self, group: int) -> int:
        match = _SIZED_NAME.fullmatch(self)
        return int(match[group] or 0) if match else 0

    @property
    def bits(self) -> int:
        """Of one lane."""
        return self._part(1) or 8

    @property
    def lanes(self) -> int:
        return self._part(2) or self._part(3) or 1

    @property
    def bytes(self) -> int:
        return (self.bits * self.lanes + 7) // 8

    @property
    def itemsize(self) -> Any:
        return self.bytes

    def with_lanes(self, lanes: int) -> TypeName:
        element = self.removesuffix(f"x{self.lanes}")
        return TypeName(element if lanes == 1 else f"{element}x{lanes}")

    def as_torch(self) -> Any:
        import torch

        return torch.float4_e2m1fn_x2 if self.is_float4_e2m1fn() else getattr(torch, self)

    def is_float4(self) -> bool:
        return self.startswith("float4")

    def is_float4_e2m1fn(self) -> bool:
        return self.startswith(FP4.name)

    def is_float4_e2m1_unpacked(self) -> bool:
        return self.startswith("float4_e2m1_unpacked")

    def __call__(self, value: Any = None, *lanes: Any, is_size_var: bool = False) -> Any:
        from jumar.trace.maths import typed  # which is built on this module

        return typed(self, value, *lanes)


@functools.cache
def type_name(name: str) -> TypeName:
    return TypeName(name)


def common_dtype(a: DType, b: DType) -> DType:
    """A float wins over an integer, then the wider, then the unsigned."""
    if a is b or b is BOOL:
        return a
    if a is BOOL:
        return b
    if a.is_float and b.is_float and a.bits == b.bits:
        return F32
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits, not dtype.is_signed))
