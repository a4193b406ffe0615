"""Loads a program's kernels on torch's current GPU, and launches them on its current stream."""

from __future__ import annotations

import ctypes
import functools
import threading
import time
from typing import Any

from jumar.cuda.bindings import call, module
from jumar.cuda.source import CudaSource, Target
from jumar.errors import JumarRuntimeError
from jumar.host.engine import deliver
from jumar.native import Args, Program, Report, Status, abi, lib
from jumar.trace.parameters import ADDRESSED_MEMORY

_EAGER_SECONDS = 0.01  # of polling without sleep, for a kernel that the host must wait for
_MOST_PLANS = 16
_MOST_KEPT_BYTES = 1 << 20  # of a workspace that lasts from one launch to the next


@functools.cache
def why_unavailable() -> str | None:
    """One line that says why the engine cannot run here, or None when it can."""
    import torch

    if not torch.cuda.is_available():
        return "the CUDA engine needs an NVIDIA GPU, and torch finds none; use --engine cpu"
    try:
        module("driver")
        call(module("nvrtc").nvrtcVersion)
    except (ImportError, RuntimeError, OSError):
        return "the CUDA engine needs cuda-bindings and NVRTC; install jumar[cuda], or use --engine cpu"
    return None


class _Gpu:
    """A device, and the primary context that torch uses on it."""

    def __init__(self, index: int) -> None:
        driver = module("driver")
        call(driver.cuInit, 0)
        self._device = call(driver.cuDeviceGet, index)
        self.context = call(driver.cuDevicePrimaryCtxRetain, self._device)
        self.multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        capability = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR") + self._attribute(
            "COMPUTE_CAPABILITY_MINOR"
        )
        self.target = Target(capability, self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"))

    def _attribute(self, name: str) -> int:
        driver = module("driver")
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(driver.cuDeviceGetAttribute, attribute, self._device))


_gpu = functools.cache(_Gpu)


class _Kernel:
    """A loaded kernel."""

    def __init__(self, source: CudaSource, index: int, loaded: Any, gpu: _Gpu) -> None:
        driver = module("driver")
        self.source, self.index, self.info = source, index, source.kernels[index]
        self._workspaces: dict[tuple[int, int], Any] = {}  # by stream and size
        self.function = call(driver.cuModuleGetFunction, loaded, self.info.name)
        most_shared = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call(driver.cuFuncSetAttribute, self.function, most_shared, self.info.shared_bytes)
        self.resident: int = gpu.multiprocessors * call(
            driver.cuOccupancyMaxActiveBlocksPerMultiprocessor,
            self.function,
            self.info.threads,
            self.info.shared_bytes,
        )

    def plan(self, args: Args, report: Report) -> abi.CudaLaunch:
        launch = abi.CudaLaunch()
        status = lib.jumar_cuda_plan(
            self.source.handle,
            self.index,
            args,
            len(args),
            self.resident,
            ctypes.byref(launch),
            report.handle,
        )
        if status:
            deliver(report, status, self.source.program.name)
        return launch

    def _workspace(self, size: int, stream: int) -> Any:
        """torch reuses memory only in stream order, so this may be dropped while the kernel runs."""
        import torch

        workspace = self._workspaces.get((stream, size))
        if workspace is None:
            workspace = torch.empty(size, dtype=torch.uint8, device="cuda")
            if size <= _MOST_KEPT_BYTES and not self.info.is_watched and len(self._workspaces) < _MOST_PLANS:
                self._workspaces[stream, size] = workspace
        return workspace

    def run(self, launch: abi.CudaLaunch, stream: int, report: Report) -> None:
        driver, info = module("driver"), self.info
        workspace = self._workspace(launch.workspace_bytes, stream) if launch.workspace_bytes else None
        address = ctypes.c_uint64(0 if workspace is None else workspace.data_ptr())
        if launch.zeroed_bytes:
            call(driver.cuMemsetD8Async, address.value, 0, launch.zeroed_bytes, stream)
        parameters = (ctypes.c_void_p * 2)(ctypes.addressof(launch.arguments), ctypes.addressof(address))
        shape = (launch.thread_blocks, 1, 1, info.threads, 1, 1, info.shared_bytes)
        if info.is_cooperative:
            call(
                driver.cuLaunchCooperativeKernel, self.function, *shape, stream, ctypes.addressof(parameters)
            )
        else:
            call(driver.cuLaunchKernel, self.function, *shape, stream, ctypes.addressof(parameters), 0)
        if info.is_watched:
            _wait(stream, address.value)
            self._finish(launch, address.value, report)

    def _finish(self, launch: abi.CudaLaunch, workspace: int, report: Report) -> None:
        def read(context: object, to: int, offset: int, size: int) -> int:
            return int(module("driver").cuMemcpyDtoH(to, workspace + offset, size)[0])

        status = lib.jumar_cuda_finish(
            self.source.handle, self.index, ctypes.byref(launch), abi.CudaRead(read), None, report.handle
        )
        if status or not report.is_empty():
            deliver(report, status, self.source.program.name)


def _wait(stream: int, workspace: int) -> None:
    """Wait for a watched kernel in a way that Ctrl-C can end, and then stop the kernel too."""
    driver, start = module("driver"), time.monotonic()
    try:
        while driver.cuStreamQuery(stream)[0] == driver.CUresult.CUDA_ERROR_NOT_READY:
            if time.monotonic() - start > _EAGER_SECONDS:
                time.sleep(_EAGER_SECONDS / 10)
    except BaseException:
        side = call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        call(driver.cuMemcpyHtoDAsync, workspace, b"\1\0\0\0", 4, side)
        call(driver.cuStreamDestroy, side)
        raise
    finally:
        call(driver.cuStreamSynchronize, stream)


class _Module:
    """A program's kernels on one GPU."""

    def __init__(self, program: Program, gpu: _Gpu, may_alias: bool) -> None:
        driver, source = module("driver"), CudaSource(program, gpu.target, may_alias)
        loaded = call(driver.cuModuleLoadData, source.cubin())
        self._unload = functools.partial(driver.cuModuleUnload, loaded)
        self.kernels = [
            _Kernel(source, index, loaded, gpu) for index, info in enumerate(source.kernels) if info.threads
        ]

    def __del__(self) -> None:
        if hasattr(self, "_unload"):
            self._unload()


def _with_table(args: Args, index: int) -> tuple[Args, object]:
    """The arguments with the allocations that a kernel may address in GPU memory, and that memory's owner."""
    import torch

    args = type(args).from_buffer_copy(args)
    arg = args[index]
    edges = ctypes.cast(arg.spans, ctypes.POINTER(ctypes.c_int64))[: 2 * arg.span_count]
    table = torch.tensor([arg.data, *edges], dtype=torch.int64, device="cuda")
    arg.data, arg.bytes = table.data_ptr(), table.nbytes
    return args, table


class _PerThread(threading.local):
    @functools.cached_property
    def report(self) -> Report:
        return Report()


_thread = _PerThread()
_Plan = list[tuple[_Kernel, abi.CudaLaunch]]


class CudaEngine:
    """Computes a program's values on the GPU. Checks and timing come from the CPU engine alone."""

    def __init__(self, program: Program) -> None:
        if reason := why_unavailable():
            raise JumarRuntimeError(reason)
        self._program = program
        self._addressed = next(
            (
                i
                for i, param in enumerate(program.params)
                if param.is_hidden and param.name == ADDRESSED_MEMORY
            ),
            None,
        )
        self._modules: dict[tuple[int, bool, int], _Module] = {}
        self._plans: dict[tuple[int, bytes], _Plan] = {}  # by device and arguments

    def launch(self, args: Args) -> None:
        import torch

        device, report = torch.cuda.current_device(), _thread.report
        module("driver").cuCtxSetCurrent(_gpu(device).context)
        if self._addressed is not None:
            table_args, _table = _with_table(args, self._addressed)
            plan = self._plan(args, table_args, device, report)
        elif not (plan := self._plans.get(key := (device, bytes(args)), [])):
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(args, args, device, report)
        stream = torch._C._cuda_getCurrentRawStream(device)  # as current_stream(), which takes microseconds
        for kernel, launch in plan:
            if launch.thread_blocks:
                kernel.run(launch, stream, report)

    def _plan(self, args: Args, passed: Args, device: int, report: Report) -> _Plan:
        """All kernels are planned before any starts, so a refused call changes nothing."""
        # Code that reorders accesses to different tensors would be wrong for tensors that overlap.
        may_alias = passed is not args or bool(lib.jumar_cuda_aliases(self._program.handle, args, len(args)))
        program = self._program.for_arguments(args, report)
        if program is None:
            deliver(report, Status.REFUSED, self._program.name)
            return []
        key = (device, may_alias, program.handle)
        if key not in self._modules:
            self._modules.setdefault(key, _Module(program, _gpu(device), may_alias))
        return [(kernel, kernel.plan(passed, report)) for kernel in self._modules[key].kernels]
