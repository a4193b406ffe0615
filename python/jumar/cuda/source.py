"""A program as CUDA source. This needs no GPU."""

from __future__ import annotations

import ctypes
import dataclasses

from jumar.cuda import compiler
from jumar.host.engine import deliver
from jumar.interrupts import interruptibly
from jumar.native import Program, Report, abi, lib


@dataclasses.dataclass(frozen=True)
class Target:
    """A kind of GPU. The defaults describe an H100."""

    capability: int = 90
    shared_bytes: int = 227 << 10

    @property
    def architecture(self) -> str:
        # The suffix admits Hopper's own tensor-core instructions.
        return "sm_90a" if self.capability == 90 else f"sm_{self.capability}"


class CudaSource:
    """What the C library emits for a program. It raises if the engine cannot map the program."""

    def __init__(self, program: Program, target: Target, may_alias: bool = False) -> None:
        self._free = lib.jumar_cuda_free
        self.program, self.target = program, target
        self.handle = ctypes.c_void_p()
        workspaces = sum(1 << index for index in program.workspaces if index < 64)
        options = abi.CudaOptions(
            ctypes.sizeof(abi.CudaOptions), target.capability, target.shared_bytes, may_alias, workspaces
        )
        report = Report()
        status = interruptibly(
            lambda: lib.jumar_cuda_emit(
                program.handle, ctypes.byref(options), ctypes.byref(self.handle), report.handle
            )
        )
        deliver(report, status, program.name)
        self.kernels: list[abi.CudaKernel] = []
        while kernel := lib.jumar_cuda_kernel_at(self.handle, len(self.kernels)):
            self.kernels.append(kernel.contents)

    def __del__(self) -> None:
        self._free(self.handle)

    @property
    def text(self) -> str:
        return str(lib.jumar_cuda_source(self.handle).decode())

    def cubin(self) -> bytes:
        """Machine code for the target, from the disk cache or from NVRTC."""
        return compiler.cubin_of(self.text, self.target.architecture)
