"""NVRTC, behind a disk cache.

An entry is named by a hash of all that decides its contents, and starts with a hash of those contents. It
is written under a temporary name and then renamed, so processes can share the cache without locks, and one
that is damaged is simply compiled again.
"""

from __future__ import annotations

import contextlib
import hashlib

from jumar.cuda.bindings import call, module
from jumar.errors import JumarRuntimeError
from jumar.files import read_sealed, write_sealed
from jumar.interrupts import interruptibly
from jumar.settings import cache_folder


def cubin_of(source: str, architecture: str, *more_options: str) -> bytes:
    # Like the CPU engine, the GPU fuses a multiplication and an addition only where the kernel says so.
    options = ["--std=c++17", "--fmad=false", "-default-device", f"--gpu-architecture={architecture}"]
    options += more_options
    version = call(module("nvrtc").nvrtcVersion)
    path = cache_folder("cuda") / hashlib.sha256(f"{version} {options}\n{source}".encode()).hexdigest()
    cubin = read_sealed(path)
    if cubin is None:
        cubin = interruptibly(lambda: _compile(source, options))
        with contextlib.suppress(OSError):  # a full or read-only disk only costs time
            write_sealed(path, cubin)
    return cubin


def _compile(source: str, options: list[str]) -> bytes:
    nvrtc = module("nvrtc")
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    try:
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if failed:
            log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
            call(nvrtc.nvrtcGetProgramLog, program, log)
            raise JumarRuntimeError(
                f"NVRTC could not compile this kernel:\n{log[:-1].decode(errors='replace')}",
                "run it on the CPU engine, with --engine cpu, and please report this",
            )
        cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
        call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
