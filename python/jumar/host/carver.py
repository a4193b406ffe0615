"""`tilelang.carver`: tile sizes worth trying for a matrix product."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

from jumar.errors import JumarValueError
from jumar.host.helpers import DataType, cdiv
from jumar.host.platform import current_chip, named_chip

_FRACTAL = 16
_SIZES = (16, 32, 64, 128, 256, 512)
_L0_STEP = 128  # a GEMM moves at most this much of K into L0A and L0B at a time


class Ascend:
    """A chip's core count and memory sizes in bytes: the simulated one, unless another is named."""

    def __init__(self, target: object = None, chip_name: str | None = None) -> None:
        aliases = {"Ascend910B": "a2"}
        chip = named_chip(aliases.get(chip_name, chip_name)) if chip_name else current_chip()
        self.chip_name = chip.name
        self.compute_max_core = chip.cube_cores
        self.ub_cap, self.l1_cap = chip.ub_bytes, chip.l1_bytes
        self.l0a_cap, self.l0b_cap, self.l0c_cap = chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes
        self.l2_cache_size_bytes = chip.l2_bytes
        self.cube_shape = [_FRACTAL] * 3


def is_ascend_arch(arch: object) -> bool:
    return isinstance(arch, Ascend)


@dataclasses.dataclass(frozen=True)
class Hint:
    """A tiling: `block` is [M, N] of an output tile, and `rstep` is [K] of one step."""

    block: list[int]
    rstep: list[int]


def _tile_sizes(extent: int) -> list[int]:
    """Sizes that divide the extent, as kernels without tails need, or else any that are not too large."""
    exact = [size for size in _SIZES if extent % size == 0]
    return exact or [size for size in _SIZES if size == _FRACTAL or size < 2 * extent]


@dataclasses.dataclass
class MatmulTemplate:
    """The product of an M by K and a K by N matrix."""

    M: int
    N: int
    K: int
    trans_A: bool = False
    trans_B: bool = True
    in_dtype: Any = "float16"
    out_dtype: Any = "float16"
    accum_dtype: Any = "float16"
    with_bias: bool = False
    arch: Ascend = dataclasses.field(default_factory=Ascend)

    def __post_init__(self) -> None:
        if not all(isinstance(size, int) and size > 0 for size in (self.M, self.N, self.K)):
            raise JumarValueError(
                f"cannot tile a product of {self.M}, {self.N}, {self.K}", "use positive ints"
            )

    def with_arch(self, arch: Ascend) -> MatmulTemplate:
        self.arch = arch
        return self

    def recommend_hints(self, topk: int = 10) -> list[Hint]:
        """Tilings that fit the chip, first those whose busiest core loads the least."""
        tilings = itertools.product(*map(_tile_sizes, (self.M, self.N, self.K)))
        ranked = sorted((tiling for tiling in tilings if self._fits(*tiling)), key=lambda t: self._cost(*t))
        return [Hint([m, n], [k]) for m, n, k in ranked[:topk]]

    def _fits(self, m: int, n: int, k: int) -> bool:
        """With room for two copies of each operand. The Cube accumulates in 32 bits whatever is asked."""
        width, step, arch = 2 * DataType(self.in_dtype).bytes, min(k, _L0_STEP), self.arch
        in_l0 = m * step * width <= arch.l0a_cap and n * step * width <= arch.l0b_cap
        return in_l0 and m * n * 4 <= arch.l0c_cap and (m + n) * k * width <= arch.l1_cap

    def _cost(self, m: int, n: int, k: int) -> tuple[int, int]:
        waves = cdiv(cdiv(self.M, m) * cdiv(self.N, n), self.arch.compute_max_core)
        steps = waves * cdiv(self.K, k)
        return steps * (m + n) * k, steps
