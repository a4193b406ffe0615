"""The report that `jumar profile` prints."""

from __future__ import annotations

import collections
import textwrap
from collections.abc import Iterator, Sequence

from jumar import native
from jumar.errors import Location
from jumar.native.profile import Buffer, Detail, Line, Timing, roofline_us
from jumar.profiling.bottleneck import ROLES, explain, place
from jumar.profiling.recorder import Kernel, Recorder, Tally
from jumar.tabular import aligned, counted, duration, printable

MOST_KERNELS = 20
MOST_LINES = 8
MOST_OPERATORS = 5
_WIDTH = 110
_BAR = 30
_CODE_WIDTH = 50


def _size(nbytes: int) -> str:
    return f"{nbytes} B" if nbytes < 1024 else f"{nbytes / 1024:.4g} KiB"


def code_at(location: Location) -> str:
    """A line without its comment, and cut to fit."""
    code = location.source.partition("  # ")[0] or location.note
    return code if len(code) <= _CODE_WIDTH else code[: _CODE_WIDTH - 3] + "..."


def _title(kernel: Kernel) -> str:
    return kernel.tally.name + (f" ({place(kernel.location)})" if kernel.location else "")


def _overview(recorder: Recorder) -> list[str]:
    def row(title: str, tally: Tally) -> list[str]:
        share = f"{tally.total_us / (recorder.now_us or 1):.0%}"
        return [title, str(tally.calls), duration(tally.mean_us), duration(tally.total_us), share]

    operators = sorted(recorder.operators.values(), key=lambda tally: -tally.total_us)
    rows = [row(_title(kernel), kernel.tally) for kernel in recorder.costliest()]
    rows += [row(f"torch's {tally.name} (roofline)", tally) for tally in operators[:MOST_OPERATORS]]
    if rest := operators[MOST_OPERATORS:]:
        others = Tally("", sum(tally.calls for tally in rest), sum(tally.total_us for tally in rest))
        rows.append(row("torch's other operators (roofline)", others))
    return aligned([["", "calls", "mean", "total", "share"], *rows], "<>>>>", "  ")


def _figures(kernel: Kernel) -> Iterator[tuple[str, str]]:
    timing, tally = kernel.timing, kernel.tally
    yield (
        "tensors",
        ", ".join(f"{each.name} {each.dtype}{list(each.shape)}" for each in kernel.operands) or "none",
    )
    grid = f"{counted(timing.blocks, 'block')} in {counted(timing.waves, 'wave')}"
    yield (
        "time",
        f"{duration(timing.duration_us)}, with {duration(timing.launch_us)} of launch overhead; {grid}",
    )
    if tally.least_us != tally.most_us:
        spread = f"{duration(tally.least_us)} to {duration(tally.most_us)}"
        yield "", f"This is the first of {counted(tally.calls, 'launch')}, which took {spread}."
    cube, vector = (timing.rate(flops) / 1e3 for flops in (timing.cube_flops, timing.vector_flops))
    if cube:
        yield "Cube", _against(cube, timing.cube_roof_tflops, "TFLOPS")
    if vector:
        yield "Vector", _against(vector, _vector_roof(kernel.chip), "TFLOPS") + " for float32"
    yield "HBM", _against(timing.rate(timing.hbm_bytes), timing.hbm_roof_gbps, "GB/s")
    yield "L2", _against(timing.gbps, timing.l2_roof_gbps, "GB/s") + ", counting all copies to and from GM"
    yield "bottleneck", explain(timing, kernel.detail, kernel.chip)


def _vector_roof(chip: str) -> float:
    """In TFLOPS: a million operations are one of those for a microsecond."""
    return 1 / (roofline_us(chip, "float32", 0, 1e6, 0) - roofline_us(chip, "float32", 0, 0, 0))


def _against(rate: float, roof: float, unit: str) -> str:
    digits, roof_digits = 1 if rate >= 1 else 3, 0 if roof >= 100 else 1
    return f"{rate:.{digits}f} {unit}, {rate / roof:.0%} of the roof of {roof:.{roof_digits}f}"


def _pipes(timing: Timing) -> list[list[str]]:
    rows = []
    for core, cores in timing.cores.items():
        working = [(pipe, share) for pipe, share in cores.busy.items() if share]
        for index, (pipe, share) in enumerate(working):
            label = "" if index else counted(cores.used, f"{core} core")
            rows.append(
                [label, pipe, f"{share:.1%}", ("#" * round(share * _BAR)).ljust(_BAR, "."), ROLES[pipe]]
            )
    return rows


def _by_pipe(lines: Sequence[Line], field: str) -> str:
    """Such as "MTE2 3.20 us, MTE1 1.00 us", for the two pipes with the most."""
    times: dict[str, float] = collections.defaultdict(float)
    for line in lines:
        times[line.pipe] += getattr(line, field)
    most = sorted(times.items(), key=lambda item: -item[1])[:2]
    return ", ".join(f"{pipe} {duration(us)}" for pipe, us in most if us >= max(0.005, most[0][1] / 50))


def _lines(detail: Detail) -> list[list[str]]:
    """Pipes run side by side, so a line costs what it costs the pipe that it holds longest."""
    sites = collections.defaultdict(list)
    for line in detail.lines:
        sites[line.location.file, line.location.line, line.core].append(line)
    costliest = sorted(sites.values(), key=lambda site: -max(line.busy_us + line.stall_us for line in site))
    rows = [
        [
            place(at.location),
            code_at(at.location),
            at.core,
            _by_pipe(site, "busy_us"),
            _by_pipe(site, "stall_us"),
        ]
        for site in costliest[:MOST_LINES]
        for at in site[:1]
    ]
    rows = [row for row in rows if row[-2] or row[-1]]
    return rows and [["", "", "core", "busy", "stalled"], *rows]


def _bytes_used(buffers: Sequence[Buffer]) -> int:
    """Of buffers in order of address, which may share bytes."""
    used = end = 0
    for buffer in buffers:
        used += max(0, buffer.address + buffer.bytes - max(end, buffer.address))
        end = max(end, buffer.address + buffer.bytes)
    return used


def _memories(detail: Detail) -> list[list[str]]:
    memories = collections.defaultdict(list)
    for buffer in sorted(detail.buffers, key=lambda each: (each.kernel, each.memory, each.address)):
        memories[buffer.kernel, buffer.memory].append(buffer)
    has_many = any(kernel for kernel, _ in memories)
    rows = []
    for (kernel, memory), buffers in memories.items():
        used, capacity = _bytes_used(buffers), buffers[0].capacity
        name = f"{memory} of kernel {kernel}" if has_many else memory
        rows.append([name, "", _size(used), f"{used / capacity:.0%} of {_size(capacity)}"])
        for buffer in buffers:
            first = min(buffer.address * _BAR // capacity, _BAR - 1)
            length = max(round((buffer.address + buffer.bytes) * _BAR / capacity) - first, 1)
            versions = f" ({buffer.versions} versions)" if buffer.versions > 1 else ""
            bar = ("." * first + "#" * length).ljust(_BAR, ".")
            rows.append([f"  {buffer.name}{versions}", f"at {buffer.address}", _size(buffer.bytes), bar])
    return rows


def _idle_syncs(detail: Detail) -> list[list[str]]:
    return [
        [place(sync.location), code_at(sync.location), duration(max(sync.saving_us, 0))]
        for sync in detail.idle_syncs
    ]


def _kernel(kernel: Kernel) -> Iterator[str]:
    chip = native.find_chip(kernel.chip)
    yield from ("", printable(f"{_title(kernel)} on the {chip.name if chip else kernel.chip}"))
    for label, text in _figures(kernel):
        yield textwrap.fill(
            printable(text),
            _WIDTH,
            initial_indent=f"  {label:<12}",
            subsequent_indent=" " * 14,
            break_long_words=False,
            break_on_hyphens=False,
        )
    sections = (
        ("Each pipe's share of its core's time", _pipes(kernel.timing), "<<><<"),
        ("The costliest lines, on a mean core", _lines(kernel.detail), "<<<<<"),
        ("On-chip memory", _memories(kernel.detail), "<<><"),
        (
            "Syncs that order nothing, and the time saved by removing each in turn",
            _idle_syncs(kernel.detail),
            "<<>",
        ),
    )
    for heading, rows, sides in sections:
        if rows:
            yield from ("", f"  {heading}", *aligned(rows, sides, "    "))


def render(recorder: Recorder) -> str:
    if not recorder.kernels:
        return "jumar profile: this process launched no kernel\n"
    lines = ["jumar profile: times are modelled for the chip, not measured", "", *_overview(recorder)]
    for kernel in recorder.costliest()[:MOST_KERNELS]:
        lines += _kernel(kernel)
    if len(recorder.kernels) > MOST_KERNELS:
        lines += ["", f"Only the {MOST_KERNELS} costliest kernels are shown in full."]
    return "\n".join(lines) + "\n"
