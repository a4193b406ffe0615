"""The profiles of `jumar.h`: what the clock says of one launch."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from jumar.errors import Location
from jumar.native import _encode, _location, _text, abi, lib

CORES = ("Cube", "Vector")
PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")


class Request(NamedTuple):
    """The fields of a jumar_profile_options."""

    warm_l2: bool = False
    find_idle_syncs: bool = False
    timeline_spans: int = 0
    timeline_groups: int = 0


class Cores(NamedTuple):
    """The cores of one kind that had work. `cycles` is their sum, and `busy` each pipe's share of that."""

    used: int
    cycles: int
    busy: dict[str, float]


class Line(NamedTuple):
    """What a source line gave one pipe to do. Times are means over the cores."""

    location: Location
    core: str
    pipe: str
    instructions: int
    busy_us: float
    stall_us: float


class IdleSync(NamedTuple):
    location: Location
    saving_us: float


class Buffer(NamedTuple):
    name: str
    memory: str
    kernel: int
    versions: int
    address: int
    bytes: int
    capacity: int


class Span(NamedTuple):
    """A stretch of a pipe's time. Core 0 is a block's Cube core, and 1 and 2 are its Vector cores."""

    block: int
    core: int
    pipe: str
    line: Line
    is_stall: bool
    start_us: float
    duration_us: float


class Timing(NamedTuple):
    """The totals of a jumar_timing."""

    cores: dict[str, Cores]
    duration_us: float
    launch_us: float
    blocks: int
    waves: int
    cube_flops: int
    vector_flops: int
    read_bytes: int
    written_bytes: int
    hbm_bytes: int
    cube_roof_tflops: float
    hbm_roof_gbps: float
    l2_roof_gbps: float
    megahertz: int

    def rate(self, amount: float) -> float:
        """Billions a second."""
        return amount / self.duration_us / 1e3 if self.duration_us else 0.0

    @property
    def tflops(self) -> float:
        return self.rate(self.cube_flops + self.vector_flops) / 1e3

    @property
    def gbps(self) -> float:
        return self.rate(self.read_bytes + self.written_bytes)

    def core_us(self, core: str) -> float:
        """The mean time of the cores of one kind."""
        cores = self.cores[core]
        return cores.cycles / cores.used / self.megahertz if cores.used else 0.0

    def busiest(self) -> tuple[str, str, float]:
        """The kind of core and the pipe that worked longest, and that pipe's share of its core's time."""
        shares = [(core, *item) for core, cores in self.cores.items() for item in cores.busy.items()]
        return max(shares, key=lambda share: share[2] * self.core_us(share[0]))


class Detail(NamedTuple):
    """The lists of a jumar_timing."""

    lines: list[Line]
    idle_syncs: list[IdleSync]
    buffers: list[Buffer]
    spans: list[Span]
    timeline_is_cut: bool


class Profile:
    """Give its `handle` to a launch, and read it while the program lives."""

    def __init__(self, request: Request) -> None:
        options = abi.ProfileOptions(ctypes.sizeof(abi.ProfileOptions), *request)
        self._free = lib.jumar_profile_free
        self.handle: int = lib.jumar_profile_new(ctypes.byref(options))
        if not self.handle:
            raise MemoryError("no memory for a profile")

    def __del__(self) -> None:
        if getattr(self, "handle", None):
            self._free(self.handle)

    def _raw(self) -> Any:
        return lib.jumar_profile_timing(self.handle).contents

    def timing(self) -> Timing:
        raw = self._raw()
        cores = {
            name: Cores(each.cores, each.cycles, dict(zip(PIPES, each.busy, strict=True)))
            for name, each in zip(CORES, raw.cores, strict=True)
        }
        return Timing(cores, *(getattr(raw, field) for field in Timing._fields[1:]))

    def detail(self) -> Detail:
        raw = self._raw()
        lines = [
            Line(_location(x.location), CORES[x.core], PIPES[x.pipe], x.count, x.busy_us, x.stall_us)
            for x in raw.lines[: raw.line_count]
        ]
        syncs = [IdleSync(_location(x.location), x.saving_us) for x in raw.idle_syncs[: raw.idle_sync_count]]
        buffers = [
            Buffer(_text(x.name), _text(x.memory), x.kernel, x.versions, x.address, x.bytes, x.capacity)
            for x in raw.buffers[: raw.buffer_count]
        ]
        spans = [
            Span(x.block, x.core, PIPES[x.pipe], lines[x.line], bool(x.is_stall), x.start_us, x.duration_us)
            for x in raw.spans[: raw.span_count]
        ]
        return Detail(lines, syncs, buffers, spans, bool(raw.timeline_is_cut))


def roofline_us(chip: str, dtype: str, cube_flops: float, vector_flops: float, nbytes: float) -> float:
    """The time of a library operator that runs at the chip's roofs."""
    return float(lib.jumar_roofline_us(_encode(chip), _encode(dtype), cube_flops, vector_flops, nbytes))
