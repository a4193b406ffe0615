"""NVRTC, behind a disk cache.

An entry is named by a hash of all that decides its contents, and starts with a hash of those contents. It
is written under a temporary name and then renamed, so processes can share the cache without locks, and one
that is damaged is simply compiled again.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from jumar.cuda.bindings import call, module
from jumar.errors import JumarRuntimeError
from jumar.settings import cache_folder

_DIGEST_BYTES = hashlib.sha256().digest_size


def cubin_of(source: str, architecture: str, *more_options: str) -> bytes:
    # Like the CPU engine, the GPU fuses a multiplication and an addition only where the kernel says so.
    options = ["--std=c++17", "--fmad=false", "-default-device", f"--gpu-architecture={architecture}"]
    options += more_options
    version = call(module("nvrtc").nvrtcVersion)
    path = cache_folder("cuda") / hashlib.sha256(f"{version} {options}\n{source}".encode()).hexdigest()
    cubin = _read(path)
    if cubin is None:
        cubin = _compile(source, options)
        with contextlib.suppress(OSError):  # a full or read-only disk only costs time
            _write(path, cubin)
    return cubin


def _seal(path: Path, cubin: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + cubin).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    cubin = entry[_DIGEST_BYTES:]
    return cubin if entry[:_DIGEST_BYTES] == _seal(path, cubin) else None


def _write(path: Path, cubin: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_seal(path, cubin) + cubin)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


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
