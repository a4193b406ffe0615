"""Launches that leave an exception dump when they fault."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from jumar import device, dumps, report
from jumar.findings import KernelError
from jumar.host.engine import CpuEngine, Engine
from jumar.native import Args, Program
from jumar.profiling import clock

_SCENES = ("aic_err_brief_dump", "aic_err_norm_dump", "aic_err_detail_dump")


class Dumper:
    """Dumps the faults of one program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._strays: dict[object, Path] = {}

    @staticmethod
    def folder() -> Path | None:
        """Where CANN's variables ask for dumps, or None if they do not."""
        scene, setting = os.environ.get("ASCEND_DUMP_SCENE"), os.environ.get
        if scene in _SCENES:
            root = setting("ASCEND_DUMP_PATH") or setting("ASCEND_WORK_PATH") or "."
        elif scene:
            report.warn(f"ASCEND_DUMP_SCENE cannot be {scene!r}, so nothing is dumped: use {_SCENES[0]}")
            return None
        else:
            root = setting("NPU_COLLECT_PATH", "")
        return Path(root, dumps.SUBFOLDER, "0") if root else None

    def launch(
        self, engine: Engine, row: report.KernelRow, args: Args, tensors: Sequence[Any], folder: Path
    ) -> None:
        """`tensors` are the call's values, and those allocated for it by position."""
        if isinstance(engine, CpuEngine) and engine.keeps_scene:
            with self._saving(folder) as slot:
                clock.time_launch(self._program, row, args, functools.partial(engine.launch, dump=slot))
            return
        copy_to_host = _keep(self._program, args, [*tensors[0], *tensors[1].values()])
        try:
            engine.launch(args)
        except KernelError:
            if not any(arg.spans for arg in args):  # what it reaches by address cannot be copied
                self._repeat(*copy_to_host(), folder)
            raise

    def _repeat(self, args: Args, memories: object, folder: Path) -> None:
        """Only the cpu engine can say what was on the chip. `memories` are what `args` point at."""
        report.say(f"running `{self._program.name}` again on the cpu engine, for its exception dump")
        with report.collect(), contextlib.suppress(KernelError), self._saving(folder) as slot:
            CpuEngine(self._program).launch(args, dump=slot)

    @contextlib.contextmanager
    def _saving(self, folder: Path) -> Iterator[int]:
        handle = ctypes.c_void_p()
        try:
            yield ctypes.addressof(handle)
        finally:
            if handle.value:
                self._save(dumps.Dump(handle.value), folder)

    def _save(self, dump: dumps.Dump, folder: Path) -> None:
        """A stray access does not stop the script, so each of its dumps replaces the last."""
        path = dumps.new_path(folder.absolute(), self._program.name)
        earlier = self._strays.get((folder, dump.fault.site))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            dump.write(str(path))
            if earlier:
                earlier.unlink(missing_ok=True)
        except OSError as error:  # which must not hide the kernel's own error
            report.say(
                f"cannot write an exception dump in {str(folder)!r}: {error.strerror}; set ASCEND_DUMP_PATH"
            )
            return
        if not dump.fault.is_fatal:
            self._strays[folder, dump.fault.site] = path
        if not earlier:
            report.say(f"wrote an exception dump for `jumar replay`: {path}")


def _keep(program: Program, args: Args, values: Sequence[object]) -> Callable[[], tuple[Args, object]]:
    """Copy what a launch may overwrite. The result gives its arguments as they are now, in host memory."""
    backings = (device.backing(v) for v in values if isinstance(v, torch.Tensor) and v.device.type == "npu")
    storages = {storage.data_ptr(): storage for storage in (each.untyped_storage() for each in backings)}
    homes = {
        position: start
        for position, arg in enumerate(args)
        for start, storage in storages.items()
        if 0 <= (arg.data or 0) - start < storage.nbytes()
    }
    written = {start for position, start in homes.items() if program.params[position].is_written}
    kept: dict[int, Any] = {start: storages[start].clone() for start in written}  # type: ignore[no-untyped-call]

    def copy_to_host() -> tuple[Args, object]:
        memories = {start: kept.get(start, storage).cpu() for start, storage in storages.items()}
        copies = type(args).from_buffer_copy(args)
        for position, start in homes.items():
            copies[position].data += memories[start].data_ptr() - start
        return copies, memories

    return copy_to_host
