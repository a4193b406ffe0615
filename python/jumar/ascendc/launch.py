"""Runs an entry on the virtual NPU."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from jumar import settings
from jumar.ascendc.library import Entry
from jumar.errors import JumarValueError
from jumar.host.engine import Launcher, deliver
from jumar.native import Args, Param, abi, lib
from jumar.native.ascendc import DIALECTS, TASK_TYPES, Call


class Runner:
    """An entry on one chip. To the clock's listeners it stands in for a compiled program.

    `params` describes each argument of a launch. The entry takes the first ones; any more are memory that
    it may reach. `dialect` is the language of suggested fixes.
    """

    def __init__(
        self,
        entry: Entry,
        chip: str,
        params: Sequence[Param],
        *,
        name: str | None = None,
        task_type: str | None = None,
        vendor_sync: bool = True,
        independent_blocks: bool = False,
        dialect: str = "ascendc",
    ) -> None:
        task_type = task_type and task_type.removeprefix("KERNEL_TYPE_")
        if task_type not in TASK_TYPES:
            fix = f"use one of {', '.join(filter(None, TASK_TYPES))}"
            raise JumarValueError(f"there is no task type {task_type!r}", fix)
        self.entry, self.name, self.chip, self.params = entry, name or entry.name, chip, tuple(params)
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
            independent_blocks=independent_blocks,
            dialect=DIALECTS.index(dialect),
        )

    def launch(self, blocks: int, args: Args, profile: int | None = None, tiling_key: int = 0) -> None:
        """Run once, with the settings in force. Findings go to the log, and a fatal one raises."""
        if len(args) != len(self.params) or len(args) < len(self.entry.params):
            raise ValueError(f"`{self.name}` cannot be launched with {len(args)} arguments")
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
