"""Tensors and on-chip buffers, and the elements and regions that indexing them gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from jumar.errors import JumarAssertionError, JumarIndexError, JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace.builder import active, current
from jumar.trace.dtypes import FP4, DType, TypeName, as_dtype, type_name
from jumar.trace.expr import (
    Expr,
    Index,
    Level,
    Scalar,
    Variable,
    as_constant,
    as_expr,
    as_index,
    bound,
    choose,
    convert,
    distance,
    known,
    let,
)
from jumar.trace.maths import ConstantInt
from jumar.trace.short import Short, lanewise, split_dtype
from jumar.trace.values import Named, Traced, describe

Shape: TypeAlias = "Index | Sequence[Index]"
# An operand in memory. An element stands for the place where the operation starts.
Memory: TypeAlias = "Buffer | Region | Expr"


def as_shape(shape: object) -> tuple[Index, ...]:
    sizes = tuple(as_index(size, "a size") for size in (shape if isinstance(shape, Sequence) else [shape]))
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise JumarValueError(f"the shape {sizes} has a negative size", "check how it is computed")
    return sizes or (1,)


def product(sizes: Sequence[Index]) -> Index:
    total: Index = 1
    for size in sizes:
        total = total * size
    return total


def flat_position(indices: Sequence[Index], shape: Sequence[Index]) -> Index:
    """How many elements come before this one in row-major order."""
    return sum(index * product(shape[axis + 1 :]) for axis, index in enumerate(indices))


def differ(a: Index, b: Index) -> bool:
    """Whether two sizes are known to be unequal."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def _text(index: Index) -> str:
    return str(index) if isinstance(index, int) and abs(index) < 2**63 else as_expr(index).text


class Area(Traced):
    """What a whole buffer and a region share: a box of elements."""

    buffer: Buffer
    starts: tuple[Index, ...]
    shape: tuple[Index, ...]
    instead_of_scalar = "index one element, or use a T.tile operation or a T.Parallel loop on all of them"

    @property
    def dtype(self) -> TypeName:
        return type_name(self.buffer.kind.name)

    @property
    def size(self) -> Index:
        return product(self.shape)

    @property
    def only_element(self) -> Element | None:
        """An area of one element stands for it where a scalar is needed."""
        return Element(self.buffer, self.starts) if known(self.size) == 1 else None

    def window(self, rows: Index, columns: Index, pitch: Index, step: Index = 1) -> str:
        """The operand whose element [r, c] lies r * pitch + c * step elements after this one's first."""
        sizes = (rows, columns, pitch) if known(step) == 1 else (rows, columns, pitch, step)
        return f"{Element(self.buffer, self.starts).text}{{{', '.join(map(_text, sizes))}}}"

    def _refuse(self, *_: object) -> NoReturn:
        raise JumarTypeError(f"Python's operators do not work on {describe(self)}", self.instead_of_scalar)

    __bool__ = __neg__ = __lt__ = __le__ = __gt__ = __ge__ = __matmul__ = __iter__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse


class Buffer(Named, Area):
    """A tensor in global memory, or a buffer on the chip. An index gives an element, and a slice a region."""

    _unnamed = "buffer"
    elem_offset = 0

    def __init__(self, shape: object, dtype: object, space: str) -> None:
        self.buffer = self
        self.shape = as_shape(shape)
        if active.builder and not active.builder.dialect.is_interpreted:  # scripts ask sizes for `.value`
            self.shape = tuple(ConstantInt(size) if isinstance(size, int) else size for size in self.shape)
        self.starts = (0,) * len(self.shape)
        self.kind: DType = as_dtype(dtype)
        self.space = space
        self.alias_of: Buffer | None = None
        self.address: int | None = None
        self.versions: int | None = None
        self.layout = ""
        self.has_own_layout = False  # which only threads may use, since they cannot tell
        self.safe_value: Scalar | None = None  # what a load outside the shape gives, in place of 0
        self.slot = ""  # as the IR writes it, for a tensor at an address
        self.own_strides: tuple[Index, ...] | None = None  # where it is not dense

    @property
    def data(self) -> Buffer:
        """The buffer that owns these bytes."""
        return self if self.alias_of is None else self.alias_of.data

    @property
    def description(self) -> str:
        return f"the whole of `{self.name or self._unnamed}`"

    @property
    def type_text(self) -> str:
        text = f"{self.kind.text}[{', '.join(map(_text, self.packed(self.shape)))}]"
        if self.own_strides is None:
            return text
        strides = [*(self.packed([stride])[0] for stride in self.own_strides[:-1]), self.own_strides[-1]]
        return f"{text} strides({', '.join(map(_text, strides))})"

    @property
    def label(self) -> str:
        return super().text

    @property
    def text(self) -> str:
        return self.label + self.slot

    @property
    def strides(self) -> tuple[Index, ...]:
        return self.own_strides or tuple(product(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def scope(self) -> str:
        """Its memory, as mainline TileLang names it."""
        names = {"gm": "global", "ub": "shared.dyn", "fragment": "local.fragment", "local": "local"}
        return names.get(self.space, f"shared.{self.space}")

    def access_ptr(self, *args: object, **keywords: object) -> NoReturn:
        raise NotBuiltError(
            "a buffer's own `access_ptr` is not built in Jumar",
            "pass the element or slice itself, or in the mainline dialect T.access_ptr(buffer[i, j])",
        )

    def packed(self, indices: Sequence[Index]) -> Sequence[Index]:
        """Indices or extents as the IR counts them, which for float4 is in bytes."""
        if self.kind is not FP4:
            return indices
        if (known(indices[-1]) or 0) % 2:
            raise JumarValueError(
                f"`{self}` holds two float4 in a byte, so its last dimension cannot be cut at {indices[-1]}",
                "use even sizes and positions",
            )
        return (*indices[:-1], indices[-1] // 2)

    def __repr__(self) -> str:
        return f"{self.name or self._unnamed}: {self.dtype}{list(self.shape)}"

    def stored_position(self, indices: Sequence[Index]) -> Index:
        """How many elements lie before this one in memory."""
        if self.layout in ("nz", "compact_nz", "acc"):
            *planes, rows, columns = self.shape
            width = 16 if self.layout == "acc" else 256 // self.kind.bits
            rows = rows if self.layout == "compact_nz" else (rows + 15) // 16 * 16
            plane = flat_position(indices[:-2], planes)
            panel = plane * ((columns + width - 1) // width) + indices[-1] // width
            return (panel * rows + indices[-2]) * width + indices[-1] % width
        return sum(index * stride for index, stride in zip(indices, self.strides, strict=True))

    def viewed_as(self, shape: object, dtype: object) -> Buffer | None:
        """Lets a kind of buffer make its own views."""
        return None

    def on_fill(self) -> None:
        """Lets a kind of buffer know that it is about to be filled."""

    def __getitem__(self, key: Any) -> Any:
        keys = (key or (0,)) if isinstance(key, tuple) else (key,)
        if len(keys) != len(self.shape):
            raise JumarIndexError(
                f"`{self}` takes {len(self.shape)} indices, but has {len(keys)} here",
                "give each dimension an index or a slice; `:` takes all of it",
            )
        if Short in map(type, keys):
            return lanewise(lambda *index: self[index])(*keys)
        spans = [span_of(part, size) for part, size in zip(keys, self.shape, strict=True)]
        starts, extents = zip(*spans, strict=True)
        slices = [part for part in keys if isinstance(part, slice)]
        if not slices:
            return Element(self, starts) if self.safe_value is None else self._guarded(starts)
        is_bounded = any(part.start is not None and part.stop is not None for part in slices)
        return Region(self, starts, extents, is_bounded=is_bounded)

    def _guarded(self, indices: tuple[Index, ...]) -> Variable:
        element, inside = Element(self, indices), as_expr(True)
        for index, size in zip(indices, self.shape, strict=True):
            inside = inside & (as_expr(index) >= 0) & (as_expr(index) < size)
        value = bound(choose(inside, element, convert(self.safe_value, self.kind)))
        value.source = element
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        if isinstance(target, Variable):
            target = target.source
        if isinstance(target, Region) and isinstance(value, (Region, Short)) and target.is_vector:
            target, value = target.as_short(), value.as_short() if isinstance(value, Region) else value
        if not isinstance(target, (Element, Short)):
            raise JumarTypeError(
                "a slice cannot be assigned to", "use T.copy, a fill, or a T.Parallel loop over its elements"
            )
        target.assign(value)


def _position(value: object, size: Index) -> Index:
    index = as_index(value)
    wraps = isinstance(index, int) and index < 0 and not current().dialect.is_interpreted
    return size + index if wraps else index


def span_of(key: object, size: Index) -> tuple[Index, Index]:
    if not isinstance(key, slice):
        return _position(key, size), 1
    if key.step is not None and known(key.step) != 1:
        raise JumarValueError("a slice cannot have a step", "use a gather, or a loop over its elements")
    start = 0 if key.start is None else _position(key.start, size)
    extent = distance(start, size if key.stop is None else _position(key.stop, size))
    if isinstance(extent, int) and extent < 0:
        raise JumarValueError("this slice ends before it starts", "write it as start : start + length")
    return start, extent


def _frozen(indices: tuple[Index, ...]) -> tuple[Index, ...]:
    return tuple(let(i) if isinstance(i, Expr) and i.level is Level.MEMORY else i for i in indices)


class Region(Area):
    """A slice of a buffer. A plain index keeps its dimension, with the extent 1."""

    def __init__(
        self, buffer: Buffer, starts: tuple[Index, ...], shape: tuple[Index, ...], *, is_bounded: bool = False
    ) -> None:
        self.buffer = buffer
        self.starts = starts
        self.shape = shape
        self.is_bounded = is_bounded  # some slice had both of its bounds written

    @property
    def description(self) -> str:
        return f"a slice of `{self.buffer.name}`"

    @property
    def text(self) -> str:
        starts = self.buffer.packed(self.starts)
        shape = self.shape if known(self.shape[-1]) == 1 else self.buffer.packed(self.shape)
        spans = [f"{_text(start)} +: {_text(n)}" for start, n in zip(starts, shape, strict=True)]
        return f"{self.buffer.text}[{', '.join(spans)}]"

    @property
    def is_vector(self) -> bool:
        """In mainline a short slice of one row also stands for the vector of its elements."""
        is_short = known(self.size) == known(self.shape[-1]) and known(self.size) in range(2, 65)
        return is_short and not current().dialect.is_interpreted

    def as_short(self) -> Short:
        if not self.is_vector:
            raise JumarTypeError(f"{self.description} is not a short vector", self.instead_of_scalar)
        *outer, first = self.starts
        return Short([Element(self.buffer, (*outer, first + lane)) for lane in range(self.shape[-1])])

    def frozen(self) -> Region:
        """The same place, whatever later statements do to the values in its indices."""
        return Region(self.buffer, _frozen(self.starts), _frozen(self.shape), is_bounded=self.is_bounded)

    def __getitem__(self, key: object) -> NoReturn:
        raise JumarTypeError("a slice cannot be indexed again", f"index `{self.buffer.name}` itself")


class Element(Expr):
    """One element: a load in an expression, and a starting point in a copy."""

    def __init__(self, buffer: Buffer, indices: tuple[Index, ...]) -> None:
        text = f"{buffer.text}[{', '.join(map(_text, buffer.packed(indices)))}]"
        super().__init__(text, buffer.kind, Level.MEMORY)
        self.buffer = buffer
        self.indices = indices

    def assign(self, value: object) -> None:
        current().emit(f"{self.text} = {convert(value, self.kind).text}")

    def frozen(self) -> Element:
        return Element(self.buffer, _frozen(self.indices))


class _ShortArray(Buffer):
    """Its last dimension is the lanes of each element."""

    def __getitem__(self, key: Any) -> Any:
        *outer, last = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, slice) for part in (*outer, last)):
            return super().__getitem__((*outer, last, slice(None)))
        slots, lanes = last.lanes if isinstance(last, Short) else [last], range(self.shape[-1])
        return Short([Buffer.__getitem__(self, (*outer, slot, lane)) for slot in slots for lane in lanes])


def new_buffer(shape: object, dtype: object, space: str) -> Buffer:
    """Its dtype may be a short vector's."""
    kind, lanes = split_dtype(dtype)
    return Buffer(shape, kind, space) if lanes == 1 else _ShortArray((*as_shape(shape), lanes), kind, space)


class _Declaration:
    """A buffer's line, which later annotations can still change."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    @property
    def is_alias(self) -> bool:
        return self.buffer.alias_of is not None

    @property
    def text(self) -> str:
        buffer = self.buffer
        head = f"buffer {buffer.label}: {buffer.type_text}"
        layout = f" {buffer.layout}".rstrip()
        if self.is_alias:
            return f"{head} alias({buffer.data.text}){layout}"
        versions = "" if buffer.versions is None else f" versions({buffer.versions})"
        address = "" if buffer.address is None else f" at({buffer.address})"
        return f"{head} {buffer.space}{layout}{versions}{address}"


def declare(buffer: Buffer) -> Buffer:
    sizes = (*buffer.shape, *(buffer.own_strides or ()))
    uses_variables = any(isinstance(size, Expr) and size.level is not Level.LAUNCH for size in sizes)
    current().declare(_Declaration(buffer), in_place=uses_variables)
    return buffer


def allocate(shape: object, dtype: object, space: str) -> Buffer:
    return declare(new_buffer(shape, dtype, space))


def pin(addresses: Mapping[Buffer, int], can_pin: Callable[[Buffer], bool]) -> None:
    """Gives each buffer's owner a byte offset in its memory."""
    for buffer, address in addresses.items():
        owner = as_buffer(buffer, "what is pinned").data
        owner.address = as_constant(address, "an address")
        if owner.address < 0 or not can_pin(owner):
            raise JumarValueError(
                f"`{owner.name}` cannot be pinned at {address}", "pin buffers of UB, L1 or L0, from 0 on"
            )


def as_memory(value: object, role: str) -> Buffer | Region | Element:
    if isinstance(value, Variable) and isinstance(value.source, Element):
        return value.source
    if isinstance(value, (Buffer, Region, Element)):
        return value
    what = "a scalar" if isinstance(value, Expr) else describe(value)
    raise JumarTypeError(f"`{role}` must be in memory, but it is {what}", "pass a buffer or a slice of one")


def as_area(value: object, role: str) -> Buffer | Region:
    """A whole buffer or a region. An element is the region that holds only it."""
    memory = as_memory(value, role)
    if isinstance(memory, Element):
        return Region(memory.buffer, memory.indices, (1,) * len(memory.indices))
    return memory


def as_matrix(value: object, role: str) -> Buffer | Region:
    area = as_area(value, role)
    if len(area.shape) < 2 or any(differ(size, 1) for size in area.shape[:-2]):
        raise JumarAssertionError(
            f"`{role}` must be one matrix, but its extents are {list(area.shape)}",
            "use two dimensions, or index the leading ones as in buffer[i, :, :]",
        )
    return area


def as_buffer(value: object, role: str) -> Buffer:
    if not isinstance(value, Buffer):
        raise JumarTypeError(f"{role} must be a whole buffer, but it is {describe(value)}", "pass the buffer")
    return value
