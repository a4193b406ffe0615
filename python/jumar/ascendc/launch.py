"""Runs an entry on the virtual NPU."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from jumar import settings
from jumar.ascendc.library import Entry
from jumar.errors import JumarValueError
from jumar.host.engine import Launcher, deliver
from jumar.native import Args, Param, abi, lib
from jumar.native.ascendc import TASK_TYPES, Call


class Runner:
    """An entry on one chip. To the clock's listeners it stands in for a compiled program.

    `params` describes each of its parameters.
    """

    def __init__(
        self, entry: Entry, chip: str, params: Sequence[Param], task_type: str | None, vendor_sync: bool
    ) -> None:
        task_type = task_type and task_type.removeprefix("KERNEL_TYPE_")
        if task_type not in TASK_TYPES:
            fix = f"use one of {', '.join(filter(None, TASK_TYPES))}"
            raise JumarValueError(f"there is no task type {task_type!r}", fix)
        self.name, self.chip, self.params = entry.name, chip, tuple(params)
        rows = [
            abi.Param(p.name.encode(), p.dtype.encode(), p.is_tensor, p.is_read, p.is_written, p.is_hidden)
            for p in params
        ]
        self._params = (abi.Param * len(rows))(*rows)
        self._call = Call(
            size=ctypes.sizeof(Call),
            version=entry.version,
            name=self.name.encode(),
            chip=chip.encode(),
            bodies=entry.bodies,
            params=ctypes.addressof(self._params),
            task_type=TASK_TYPES.index(task_type),
            may_use_cube=entry.may_use_cube,
            no_vendor_sync=not vendor_sync,
        )

    def launch(self, blocks: int, args: Args, profile: int | None = None, tiling_key: int = 0) -> None:
        """Run once, with the settings in force. Findings go to the log, and a fatal one raises."""
        call = Call.from_buffer_copy(self._call)
        call.blocks, call.tiling_key, call.count = blocks, tiling_key, len(args)
        call.context = call.args = ctypes.addressof(args)
        launcher = Launcher(settings.current())
        launcher.options.profile = profile
        status = lib.jumar_ac_launch(ctypes.byref(call), launcher.options_address, launcher.report.handle)
        try:
            deliver(launcher.report, status, self.name)
        finally:
            if launcher.caught:
                raise launcher.caught[0]
