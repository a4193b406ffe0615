"""What holds a kernel back, in words."""

from __future__ import annotations

from jumar import native
from jumar.errors import Location
from jumar.native.profile import Detail, Timing

SATURATED = 0.8  # the share of a limit from which it counts as reached

ROLES = {
    "S": "scalar code",
    "V": "vector arithmetic",
    "M": "matrix products",
    "MTE1": "loads from L1 into L0",
    "MTE2": "loads from global memory",
    "MTE3": "stores",
    "FIX": "stores from L0C",
}
_ADVICE = {
    "S": "Replace loops over elements with tile operations, or give each instruction more to do.",
    "V": "Use fewer or longer vector operations, or a narrower dtype.",
    "M": "There is little left to gain, unless tiles are padded.",
    "MTE1": "Use larger tiles in L0, so that each load serves more products.",
}


def place(location: Location) -> str:
    return f"{location.short_file}:{location.line}" if location.line else "(inserted)"


def _saturated_memory(timing: Timing) -> str | None:
    """The launch's overhead moves nothing, so it is left out."""
    moving = 1 - timing.launch_us / timing.duration_us
    if timing.rate(timing.hbm_bytes) >= SATURATED * timing.hbm_roof_gbps * moving:
        return "HBM"
    return "L2" if timing.gbps >= SATURATED * timing.l2_roof_gbps * moving else None


def _cause(timing: Timing, detail: Detail) -> str:
    if timing.launch_us >= timing.duration_us / 2:
        return "Launch overhead is most of the time. Give a launch more work, or fuse it with another."
    core, pipe, share = timing.busiest()
    busiest = f"{pipe} on the {core} cores ({ROLES[pipe]})"
    if memory := _saturated_memory(timing):
        return f"{memory} bandwidth: once launched, the kernel is near that roof. Move fewer bytes."
    if share >= SATURATED:
        advice = _ADVICE.get(
            pipe, "Memory is below its roof: use larger tiles and longer rows, or reuse more."
        )
        return f"{busiest} is busy {share:.0%} of the time. {advice}"
    # A pipe that waits for the busiest one loses nothing, so the busiest one's own stalls come first.
    stalls = [line for line in detail.lines if line.core == core and line.stall_us]
    own = [line for line in stalls if line.pipe == pipe] or stalls
    worst = max(own, key=lambda line: line.stall_us, default=None)
    where = f" The longest stall is at {place(worst.location)}." if worst and worst.location.line else ""
    return (
        f"The pipes wait for one another: the busiest, {busiest}, works only {share:.0%} of the time.{where} "
        "Overlap them, with double buffers and with flags in place of barriers."
    )


def _idle_cores(timing: Timing, chip: native.Chip | None) -> str | None:
    core = timing.busiest()[0]
    used = timing.cores[core].used
    if chip and used < SATURATED * (count := chip.cube_cores if core == "Cube" else chip.vector_cores):
        return f"Only {used} of the {count} {core} cores have work."
    share = timing.core_us(core) / (timing.duration_us - timing.launch_us or 1)
    if share < SATURATED:
        return f"The work is uneven: the mean {core} core is done after {share:.0%} of the time."
    return None


def explain(timing: Timing, detail: Detail, chip: str) -> str:
    """The bottleneck of one launch, and what to try."""
    return " ".join(filter(None, (_cause(timing, detail), _idle_cores(timing, native.find_chip(chip)))))
