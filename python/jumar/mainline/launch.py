"""Launching a kernel, and its cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jumar.errors import JumarSyntaxError, JumarTypeError, JumarValueError, NotBuiltError
from jumar.mainline.unit_flags import check_unit_flags
from jumar.trace.builder import MAINLINE, Kind, current
from jumar.trace.control import Frame, launch
from jumar.trace.dtypes import I32
from jumar.trace.expr import Expr, Index, Level, atom

__all__ = [
    "Cube",
    "Kernel",
    "MixedKernel",
    "Vector",
    "get_block_binding",
    "get_block_bindings",
    "get_block_extent",
    "get_block_extents",
]

RAW_C = "only the vendor's compiler can run raw Ascend C: write that part with T.SimtVF or T.simd"


class _BlockIndex(Expr):
    """Serves both `as bx` and `as (bx,)`."""

    is_atom = True

    def __iter__(self) -> Iterator[Expr]:
        yield self


@dataclass
class _Cores:
    """The cores of a block, which the body may settle after the kernel's line has been written."""

    vectors: int = 0

    @property
    def text(self) -> str:
        return f" cubes(1) vectors({self.vectors})" if self.vectors else ""


def _launch(blocks: tuple[Index, ...], prelude: str | None, indices: Callable[[Expr], Any]) -> Frame:
    if len(blocks) != 1:
        raise JumarValueError(
            f"a kernel takes one extent, but this has {len(blocks)}",
            "pass their product, and split the index",
        )
    if prelude:
        raise NotBuiltError("`prelude` is not built", RAW_C)
    cores = _Cores()

    def enter() -> Any:
        current().block.facts.update(cores=cores, blocks=blocks[0])
        return indices(_BlockIndex("block_id", I32, Level.FIXED))

    frame = launch(blocks[0], cores, MAINLINE, enter)
    frame.finish = lambda kernel: check_unit_flags(kernel.facts.get("unit flags", {}))
    return frame


def _kernel_facts() -> dict[str, Any]:
    kernel = current().inside(Kind.KERNEL)
    if kernel is None or "cores" not in kernel.facts:
        raise JumarSyntaxError(
            "this is outside any kernel of this dialect", "put it under `with T.Kernel(n):`"
        )
    return kernel.facts


def vector_index(vectors: int = 2) -> Expr:
    """Which Vector core this is, in a block that from now on has a Cube core and so many of them."""
    cores = _kernel_facts()["cores"]
    if vectors not in (1, 2) or cores.vectors not in (0, vectors):
        raise JumarValueError(
            f"this needs {vectors} Vector cores, but the block has {cores.vectors or 'one or two'}",
            "give T.MixedKernel and T.Vector the same count, 1 or 2; T.dual_copy needs 2",
        )
    cores.vectors = vectors
    return atom("vector_id")


def Kernel(*blocks: Index, prelude: str | None = None, threads: object = None) -> Frame:
    """Launches `n` blocks: `with T.Kernel(n) as bx`. The body decides which cores a block has."""
    if threads is not None:
        raise JumarTypeError(
            "T.Kernel takes no `threads` on Ascend", "use `with T.SimtVF(threads=...)` inside it"
        )
    return _launch(blocks, prelude, lambda block: block)


def MixedKernel(*blocks: Index, sids: int = 2, prelude: str | None = None) -> Frame:
    """Launches blocks of a Cube core and `sids` Vector cores: `with T.MixedKernel(n) as (bx, sid)`."""
    return _launch(blocks, prelude, lambda block: (block, vector_index(sids)))


def Cube() -> Frame:
    """Runs its body on the Cube core only."""
    return Frame(lambda builder: (builder.open(Kind.SCOPE, "cube"), None))


def Vector(vector: int = 2) -> Frame:
    """Runs its body on that many Vector cores only: `with T.Vector() as sid`."""
    return Frame(lambda builder: (builder.open(Kind.SCOPE, "vector"), vector_index(vector)))


def get_block_binding(dim: int = 0) -> Expr:
    """The index of this block."""
    return get_block_bindings()[dim]


def get_block_bindings() -> list[Expr]:
    _kernel_facts()
    return [atom("block_id")]


def get_block_extent(dim: int = 0) -> Any:
    """The number of blocks."""
    return get_block_extents()[dim]


def get_block_extents() -> list[Any]:
    return [_kernel_facts()["blocks"]]
