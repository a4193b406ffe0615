"""Element types: their names, and which one a mixed operation is computed in."""

from __future__ import annotations

from typing import NamedTuple

from jumar.errors import JumarTypeError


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

    def wrap(self, value: int) -> int:
        """What an integer becomes in this type."""
        if self is BOOL:
            return int(value != 0)
        half = 1 << (self.bits - 1) if self.is_signed else 0
        return (value + half) % (1 << self.bits) - half


BOOL = DType("bool", "bool", 8)
# The IR knows only the bytes, each of which holds two neighbours along the last dimension.
FP4 = DType("float4_e2m1fn", "u8", 4)
_ALL = [
    BOOL,
    FP4,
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
    "uint1": "bool",
    "float8_e4m3": "float8_e4m3fn",
    "e4m3_float8": "float8_e4m3fn",
    "float4_e2m1fn_x2": "float4_e2m1fn",
    "e5m2_float8": "float8_e5m2",
}
I32, I64, U64, F32 = (_BY_NAME[name] for name in ("int32", "int64", "uint64", "float32"))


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


def common_dtype(a: DType, b: DType) -> DType:
    """A float wins over an integer, then the wider, then the unsigned."""
    if a is b or b is BOOL:
        return a
    if a is BOOL:
        return b
    if a.is_float and b.is_float and a.bits == b.bits:
        return F32
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits, not dtype.is_signed))
