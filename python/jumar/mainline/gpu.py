"""Operations that the dialect shares with TileLang's GPU dialects, and that upstream compiles only for those.

Their meaning is plain, so in a `T.SimtVF` they work, with a `portability` warning.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from jumar.errors import JumarValueError
from jumar.mainline.atomics import atomic_add
from jumar.mainline.lanes import each_index, element_at
from jumar.mainline.threads import ballot, get_thread_extents, note_gpu_only, sync_threads
from jumar.trace import maths
from jumar.trace.buffer import Element, Memory, allocate, as_area, differ
from jumar.trace.control import grid, serial
from jumar.trace.dtypes import BOOL, I32
from jumar.trace.expr import Cell, Expr, Scalar, apply, as_constant, as_expr, choose, convert, let, truth
from jumar.trace.short import lanewise

__all__ = [
    "abs2",
    "add2",
    "all_of",
    "any_of",
    "atomic_addx2",
    "atomic_addx4",
    "atomic_load",
    "atomic_store",
    "cummax",
    "cumsum",
    "fma2",
    "max2",
    "min2",
    "mul2",
    "sub2",
    "syncthreads_and",
    "syncthreads_count",
    "syncthreads_or",
    "transpose",
    "warp_reduce_bitand",
    "warp_reduce_bitor",
]

_AS_LOOP = "write it as a loop"


def _scan(name: str, function: str, result: str) -> Callable[..., None]:
    def scan(
        src: Memory,
        dst: Memory | None = None,
        dim: int = 0,
        reverse: bool = False,
        annotations: object = None,
    ) -> None:
        note_gpu_only(name, _AS_LOOP)
        source, target = as_area(src, "src"), as_area(src if dst is None else dst, "dst")
        shape, axis = source.shape, as_constant(dim, "`dim`")
        if not -len(shape) <= axis < len(shape):
            raise JumarValueError(f"`{source.buffer}` has no dimension {axis}", "name one of its dimensions")
        if len(shape) != len(target.shape) or any(map(differ, shape, target.shape)):
            raise JumarValueError(
                f"the shapes {list(shape)} and {list(target.shape)} differ", "make them equal"
            )
        axis %= len(shape)
        for rest in each_index([1, *shape[:axis], *shape[axis + 1 :]], source, target):
            running = Cell(target.buffer.kind, 0)
            for step in serial(shape[axis]):
                index = [*rest[1 : axis + 1], shape[axis] - 1 - step if reverse else step, *rest[axis + 1 :]]
                value = let(convert(element_at(source, index), running.kind))
                running.assign(choose(step == 0, value, apply(function, running, value)))
                element_at(target, index).assign(running)

    scan.__name__ = scan.__qualname__ = name
    scan.__doc__ = f"`dst`, or else `src` itself, = the running {result} along `dim`."
    return scan


cumsum = _scan("cumsum", "add", "sum")
cummax = _scan("cummax", "max", "maximum")


def transpose(src: Memory, dst: Memory, annotations: object = None) -> None:
    """`dst[j, i] = src[i, j]`."""
    note_gpu_only("transpose", _AS_LOOP)
    source, target = as_area(src, "src"), as_area(dst, "dst")
    if not len(source.shape) == len(target.shape) == 2 or any(map(differ, source.shape, target.shape[::-1])):
        raise JumarValueError(
            f"{list(target.shape)} is not the transpose of {list(source.shape)}", "pass [M, N] and [N, M]"
        )
    for index in each_index(source.shape, source, target):
        element_at(target, index[::-1]).assign(element_at(source, index))


def _over_elements(name: str, function: str, buffer: Memory) -> Expr:
    note_gpu_only(name, _AS_LOOP)
    area, result = as_area(buffer, "buffer"), Cell(BOOL, function == "and")
    for index in grid(*area.shape, 1):
        result.assign(apply(function, result, truth(element_at(area, index[:-1]))))
    return let(result)


def any_of(buffer: Memory) -> Expr:
    """Whether any element is not 0."""
    return _over_elements("any_of", "or", buffer)


def all_of(buffer: Memory) -> Expr:
    """Whether no element is 0."""
    return _over_elements("all_of", "and", buffer)


# ---- Atomics ----


def _atomic_add_several(count: int) -> Callable[..., None]:
    def add(dst: Memory, value: Memory, return_prev: bool = False) -> None:
        note_gpu_only(f"atomic_addx{count}", "use T.atomic_add")
        if return_prev:
            raise JumarValueError("`return_prev` needs one element", "use T.atomic_add")
        for lane in range(count):
            target, source = (as_area(each, "an operand") for each in (dst, value))
            index = [[*[0] * (len(area.shape) - 1), lane] for area in (target, source)]
            atomic_add(element_at(target, index[0]), element_at(source, index[1]))

    add.__doc__ = f"As `atomic_add`, on the {count} elements from each operand on."
    return add


atomic_addx2, atomic_addx4 = _atomic_add_several(2), _atomic_add_several(4)


def atomic_load(src: Element, memory_order: str = "seq_cst") -> Any:
    """The element, which other threads may be updating atomically."""
    note_gpu_only("atomic_load", "use T.atomic_add(src, 0, return_prev=True)")
    return atomic_add(src, 0, return_prev=True)


def atomic_store(dst: Element, src: Scalar, memory_order: str = "seq_cst") -> None:
    """Stores into an element."""
    note_gpu_only("atomic_store", "assign to the element")
    area = as_area(dst, "dst")
    Element(area.buffer, area.starts).assign(src)


# ---- Votes ----


def _bits_in_warp(name: str, value: Scalar, *, all_set: bool) -> Expr:
    note_gpu_only(name)
    kind = as_expr(value).kind
    bits, found = let(~as_expr(value) if all_set else as_expr(value)), Cell(kind, 0)
    for bit in serial(kind.bits):
        found.assign(found | convert(ballot(bits >> bit & 1) != 0, kind) << convert(bit, kind))
    return let(~found if all_set else found)


def warp_reduce_bitand(value: Scalar) -> Expr:
    """The bits that are set in all active threads of this warp."""
    return _bits_in_warp("warp_reduce_bitand", value, all_set=True)


def warp_reduce_bitor(value: Scalar) -> Expr:
    """The bits that are set in any active thread of this warp."""
    return _bits_in_warp("warp_reduce_bitor", value, all_set=False)


def _count_threads(name: str, predicate: Scalar) -> Expr:
    note_gpu_only(name, "count with T.atomic_add, between two T.sync_threads")
    total = allocate(1, I32, "fragment")[0]
    total.assign(0)
    atomic_add(total, convert(truth(predicate), I32))
    sync_threads()
    return let(total)


def syncthreads_count(predicate: Scalar) -> Expr:
    """Waits for the other threads, and counts those in which the predicate holds."""
    return _count_threads("syncthreads_count", predicate)


def syncthreads_or(predicate: Scalar) -> Expr:
    """Waits for the other threads. 1 if the predicate holds in any, else 0."""
    return convert(_count_threads("syncthreads_or", predicate) > 0, I32)


def syncthreads_and(predicate: Scalar) -> Expr:
    """Waits for the other threads. 1 if the predicate holds in all, else 0."""
    x, y, z = get_thread_extents()
    return convert(_count_threads("syncthreads_and", predicate) == x * y * z, I32)


# ---- Pairs ----


def _on_pairs(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def on_pairs(*operands: Any) -> Any:
        note_gpu_only(name, "use Python's operators, T.min, T.max or T.abs")
        return function(*operands)

    on_pairs.__doc__ = f"`{name[:-1]}` on each lane of vectors of two."
    return on_pairs


add2, sub2, mul2 = (_on_pairs(f"{name}2", getattr(operator, name)) for name in ("add", "sub", "mul"))
min2, max2, abs2 = (_on_pairs(f"{name}2", getattr(maths, name)) for name in ("min", "max", "abs"))
fma2 = _on_pairs("fma2", lanewise(lambda a, b, c: apply("fma", a, b, c)))
