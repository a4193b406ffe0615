"""A run's tasks in the layout and with the columns of msprof's `op_summary`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence

from jumar import native, tabular
from jumar.native.profile import Timing
from jumar.profiling.recorder import Entry, Operand, Recorder

_ABSENT = "N/A"
# For each kind of core: the column of its time, the prefix of the rest, and msprof's names for its pipes.
_CORES = {
    "Cube": ("aicore", "aic", {"M": "mac", "S": "scalar", "MTE1": "mte1", "MTE2": "mte2", "FIX": "fixpipe"}),
    "Vector": ("aiv", "aiv", {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"}),
}
# The rest are torch's names, in capitals.
_DTYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "DT_BF16"}

COLUMNS = (
    *("Device_id", "Model ID", "Task ID", "Stream ID", "Op Name", "OP Type", "OP State", "Task Type"),
    *("Task Start Time(us)", "Task Duration(us)", "Task Wait Time(us)", "Block Num", "Mix Block Num"),
    "HF32 Eligible",
    *(f"{side} {what}" for side in ("Input", "Output") for what in ("Shapes", "Data Types", "Formats")),
    "Context ID",
    *(
        column
        for whole, prefix, pipes in _CORES.values()
        for column in (
            *(f"{whole}_time(us)", f"{prefix}_total_cycles"),
            *(f"{prefix}_{pipe}_{what}" for pipe in pipes.values() for what in ("time(us)", "ratio")),
            f"{prefix}_icache_miss_rate",
        )
    ),
    "cube_utilization(%)",
)

Cells = Iterator[tuple[str, object]]


def path_in(folder: str) -> str:
    """Where msprof would put the file for a run that starts now."""
    stamp = time.strftime("%Y%m%d%H%M%S")
    run = f"PROF_000001_{stamp}_{os.getpid()}"
    return os.path.join(folder, run, "mindstudio_profiler_output", f"op_summary_{stamp}.csv")


def _tensors(side: str, operands: Sequence[Operand]) -> Cells:
    if operands:
        yield f"{side} Shapes", ";".join(",".join(map(str, each.shape)) for each in operands)
        yield f"{side} Data Types", ";".join(_DTYPES.get(each.dtype, each.dtype.upper()) for each in operands)
        yield f"{side} Formats", ";".join("ND" for _ in operands)


def _metrics(timing: Timing, chip: native.Chip | None) -> Cells:
    cube, vector = timing.cores["Cube"], timing.cores["Vector"]
    yield (
        "Task Type",
        "MIX_AIC" if cube.used and vector.used else "AI_CORE" if cube.used else "AI_VECTOR_CORE",
    )
    yield "Block Num", timing.blocks
    yield "Mix Block Num", timing.blocks * vector.used // cube.used if cube.used else 0
    for core, (whole, prefix, pipes) in _CORES.items():
        yield f"{whole}_time(us)", round(timing.core_us(core), 3)
        yield f"{prefix}_total_cycles", timing.cores[core].cycles
        for pipe, name in pipes.items():
            share = timing.cores[core].busy[pipe]
            yield f"{prefix}_{name}_time(us)", round(share * timing.core_us(core), 3)
            yield f"{prefix}_{name}_ratio", round(share, 3)
    if chip and timing.duration_us:
        available = timing.megahertz * chip.cube_cores * timing.duration_us
        yield "cube_utilization(%)", round(100 * cube.cycles / available, 3)


def _row(number: int, entry: Entry) -> list[object]:
    task = entry.task
    cells: dict[str, object] = {"Device_id": 0, "Task ID": number, "Stream ID": 0, "HF32 Eligible": "NO"}
    cells |= {"Op Name": task.name, "OP Type": task.name, "Task Wait Time(us)": 0}
    cells |= {"Task Start Time(us)": round(entry.start_us, 3), "Task Duration(us)": round(task.dur_us, 3)}
    cells.update(_tensors("Input", [each for each in entry.operands if not each.is_written]))
    cells.update(_tensors("Output", [each for each in entry.operands if each.is_written]))
    if task.timing:
        cells.update(_metrics(task.timing, native.find_chip(entry.chip)))
    return [cells.get(column, _ABSENT) for column in COLUMNS]


def render(recorder: Recorder) -> str:
    """A row for each task. What the model has no figure for is N/A."""
    return tabular.as_csv([COLUMNS, *(_row(number, entry) for number, entry in enumerate(recorder.entries))])
