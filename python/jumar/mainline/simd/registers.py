"""Registers and masks as values, and the variables that carry them round a loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

from jumar.errors import JumarIndexError, JumarTypeError, JumarValueError
from jumar.mainline.tasks import enclosing_task
from jumar.trace.buffer import Buffer, Region, Shape, allocate, as_shape
from jumar.trace.builder import current
from jumar.trace.dtypes import BOOL, DType, TypeName, as_dtype, type_name
from jumar.trace.expr import Index, as_index, is_scalar, known
from jumar.trace.operation import Operand, statement
from jumar.trace.short import split_dtype
from jumar.trace.values import Vector, describe

__all__ = ["alloc_local", "alloc_var", "pair_get"]

REGISTER_BYTES = 256
ZEROING, MERGING = "MODE_ZEROING", "MODE_MERGING"
U8 = as_dtype("uint8")

_Choice = TypeVar("_Choice")


def choose(role: str, value: object, choices: Mapping[Any, _Choice]) -> _Choice:
    key = value if isinstance(value, str) else known(value)
    if key not in choices:
        raise JumarValueError(
            f"`{role}` must be one of {', '.join(map(repr, choices))}", f"replace {value!r}"
        )
    return choices[key]


def fills_register(kind: DType, lanes: int) -> bool:
    return lanes * kind.bits == 8 * REGISTER_BYTES


def lane_dtype(dtype: object) -> DType:
    """From `float32` or from `float32x64`."""
    kind, lanes = split_dtype(dtype)
    if lanes > 1 and not fills_register(kind, lanes):
        raise JumarTypeError(f"{dtype} is not the size of a register", f"use {_vector_name(kind)}")
    return kind


def _vector_name(kind: DType) -> str:
    return f"{kind.name}x{8 * REGISTER_BYTES // kind.bits}"


def width_of(kind: DType) -> int:
    """The bytes that one bit of a mask governs."""
    return max(kind.bits // 8, 1)


def unsigned(width: int) -> DType:
    return as_dtype(f"uint{8 * width}")


def _storage(shape: Sequence[Index], kind: DType) -> Buffer:
    enclosing_task("T.simd", "simd")
    stored = U8 if kind is BOOL or kind.bits < 8 else kind
    lanes = REGISTER_BYTES // (8 if kind is BOOL else stored.bytes)
    return allocate((*shape, lanes), stored, "registers")


class Register(Vector):
    """256 bytes in lanes of one dtype, or a mask, whose dtype is bool."""

    def __init__(self, kind: DType, buffer: Buffer | None = None, index: tuple[Index, ...] = ()) -> None:
        self.kind = kind
        self.buffer = _storage((), kind) if buffer is None else buffer
        self.index = index
        self.is_mutable = False
        self.merges_under: Register | None = None  # the lanes to take, for a result that has to be merged

    @property
    def name(self) -> str | None:
        return self.buffer.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.buffer.name = name

    @property
    def dtype(self) -> TypeName:
        return type_name(_vector_name(self.kind))

    @property
    def width(self) -> int:
        return width_of(self.kind)

    @property
    def lanes(self) -> int:
        return REGISTER_BYTES // self.width

    @property
    def description(self) -> str:
        return "a mask" if self.kind is BOOL else f"a register of {self.kind.name}"

    instead_of_scalar = "store it with T.simd.vsts, or use the T.simd function for this"

    @property
    def operand(self) -> Buffer | Region:
        shape = (*[1] * len(self.index), self.buffer.shape[-1])
        return Region(self.buffer, (*self.index, 0), shape) if self.index else self.buffer

    def settled(self) -> Register:
        if self.merges_under is not None:
            as_register(self, "the value")
        if not self.is_mutable or self.name is None:
            return self
        return emit("vcopy", self.kind, self)

    def new_variable(self) -> Register:
        return alloc_var(self.kind)

    def takes(self, value: object) -> bool:
        is_new_variable = isinstance(value, Register) and value.is_mutable and value.name is None
        if not self.is_mutable or is_new_variable or not (isinstance(value, Register) or is_scalar(value)):
            return False
        self.assign(value)
        return True

    def assign(self, value: object) -> None:
        if not isinstance(value, Register) or value.kind is not self.kind:
            raise JumarTypeError(
                f"{describe(value)} cannot be assigned to {self.description}",
                "convert it with T.simd.vcvt or T.reinterpret; spread a scalar with T.simd.vdup",
            )
        if value.merges_under is None:
            instruct("vcopy", self, value)
        else:
            instruct("vsel", self, value, self, value.merges_under)

    def reinterpreted(self, dtype: object) -> Register:
        kind = lane_dtype(dtype)
        if kind is self.kind:
            return self
        if BOOL in (kind, self.kind):
            raise JumarTypeError(
                "a mask and a register cannot stand for each other", "use T.simd.vcmp or vsel"
            )
        source = as_register(self, "the value").settled()
        alias = _storage(source.buffer.shape[:-1], kind)
        alias.alias_of = source.buffer
        return Register(kind, alias, source.index)

    # Upstream holds a variable in a buffer of one element, and scripts sometimes index it.
    def __getitem__(self, index: object) -> Register:
        if not self.is_mutable or known(index) != 0:
            raise JumarTypeError("a register's lanes cannot be indexed", "use T.simd.vdupv, vselr or vsts")
        return self

    def __setitem__(self, index: object, value: object) -> None:
        self[index].assign(value)

    def _refuse(self, *_: object) -> NoReturn:
        raise JumarTypeError(
            f"Python's operators do not work on {self.description}", "use the T.simd functions"
        )

    __bool__ = __neg__ = __invert__ = __lt__ = __le__ = __gt__ = __ge__ = __iter__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse
    __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __floordiv__ = __mod__ = _refuse


class RegisterArray(Vector):
    """Variables that an index chooses among."""

    description = "an array of registers"

    def __init__(self, shape: Shape, kind: DType) -> None:
        self.shape = as_shape(shape)
        self.kind = kind
        self.buffer = _storage(self.shape, kind)

    def settled(self) -> Vector:
        return self

    def takes(self, value: object) -> bool:
        return False

    def reinterpreted(self, dtype: object) -> NoReturn:
        raise JumarTypeError("an array of registers cannot be reinterpreted", "index one of them")

    def __getitem__(self, key: object) -> Register:
        index = tuple(map(as_index, key if isinstance(key, tuple) else (key,)))
        if len(index) != len(self.shape) or any(
            isinstance(i, int) and isinstance(n, int) and not -n <= i < n
            for i, n in zip(index, self.shape, strict=True)
        ):
            raise JumarIndexError(
                f"{list(index)} is outside the shape {list(self.shape)}", "index one register"
            )
        self.buffer.name = self.name or "registers"
        wrapped = (
            i + n if isinstance(i, int) and i < 0 else i for i, n in zip(index, self.shape, strict=True)
        )
        register = Register(self.kind, self.buffer, tuple(wrapped))
        register.is_mutable = True
        return register

    def __setitem__(self, key: object, value: object) -> None:
        self[key].assign(value)


def instruct(op: str, *operands: Register | Operand) -> None:
    current().emit(
        *statement(op, [each.operand if isinstance(each, Register) else each for each in operands])
    )


def emit(op: str, kind: DType, *operands: Register | Operand) -> Register:
    """An operation whose first operand is a new register."""
    result = Register(kind)
    instruct(op, result, *operands)
    return result


def as_register(value: object, role: str) -> Register:
    if not isinstance(value, Register) or value.kind is BOOL:
        raise JumarTypeError(
            f"`{role}` must be a register, but it is {describe(value)}",
            "make one with T.simd.vld or T.simd.vdup",
        )
    if value.merges_under is not None:
        raise JumarValueError(
            "a result with MODE_MERGING has nothing to merge into",
            "assign it straight to a register from T.simd.alloc_var or alloc_local",
        )
    return value


def as_mask(value: object, role: str = "mask") -> Register:
    if not isinstance(value, Register) or value.kind is not BOOL:
        raise JumarTypeError(
            f"`{role}` must be a mask, but it is {describe(value)}", "make one with T.simd.pset"
        )
    return value


def as_variable(value: object) -> Register:
    register = as_register(value, "dst")
    if not register.is_mutable:
        raise JumarValueError(
            "`dst` cannot be changed in place", "make it with T.simd.alloc_var or alloc_local"
        )
    return register


def like(first: Register, value: object, role: str) -> Register:
    """A second operand. Integers of one width may differ in sign."""
    other = as_register(value, role)
    if other.kind is not first.kind and (
        other.width != first.width or other.kind.is_float or first.kind.is_float
    ):
        raise JumarTypeError(
            f"the registers hold {first.kind.name} and {other.kind.name}", "convert one with T.simd.vcvt"
        )
    return other.reinterpreted(first.kind)


def first_lanes(count: Index, width: int) -> Register:
    return emit("pset", BOOL, width, count)


class _FullMask(NamedTuple):
    mask: Register
    block: Any


def mask_for(mask: object, width: int) -> Register:
    """The given mask, or else one of all lanes, which is made once for as long as it is in reach."""
    if mask is not None:
        return as_mask(mask)
    made: dict[int, _FullMask] = enclosing_task("T.simd", "simd").facts.setdefault("full masks", {})
    if width not in made or not made[width].block.is_open:
        made[width] = _FullMask(first_lanes(REGISTER_BYTES // width, width), current().block.real)
    return made[width].mask


def merges(mode: str) -> bool:
    return choose("mode", mode, {ZEROING: False, MERGING: True})


def finish(result: Register, mask: Register, mode: str) -> Register:
    result.merges_under = mask if merges(mode) else None
    return result


def alloc_var(dtype: object) -> Register:
    """A register, or for `bool` a mask, that keeps what is assigned to it across loops and branches."""
    variable = Register(lane_dtype(dtype))
    variable.is_mutable = True
    return variable


def alloc_local(shape: Shape, dtype: object) -> RegisterArray:
    """An array of such registers."""
    return RegisterArray(shape, lane_dtype(dtype))


def pair_get(pair: tuple[Any, Any], index: int) -> Any:
    """The first or the second result of an operation that has two."""
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise JumarTypeError(f"a pair is needed here, but this is {describe(pair)}", "use the value as it is")
    if known(index) not in (0, 1):
        raise JumarIndexError(f"a pair has no member {index}", "use the constant 0 or 1")
    return pair[index]
