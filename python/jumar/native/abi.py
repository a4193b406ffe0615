"""`jumar.h`, declared for ctypes. Keep the two in step."""

from __future__ import annotations

import ctypes
import enum
import functools
import os
import sys
import sysconfig
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

import jumar

MAX_RANK = 8
MAX_LOCATIONS = 6
SCHEDULES = ("program", "lazy", "random")  # in the order of jumar_schedule
ROLES = ("input", "output", "workspace", "scalar", "addresses")  # and of jumar_role


class Status(enum.IntEnum):
    OK = 0
    REFUSED = 1
    INTERRUPTED = 2
    NO_MEMORY = 3


class Location(Structure):
    _fields_ = (("file", c_char_p), ("line", c_int32), ("column", c_int32), ("note", c_char_p))


class Finding(Structure):
    _fields_ = (
        ("kind", c_char_p),
        ("is_error", c_int32),
        ("is_fatal", c_int32),
        ("message", c_char_p),
        ("cores", c_char_p),
        ("fix", c_char_p),
        ("location_count", c_int32),
        ("locations", Location * MAX_LOCATIONS),
    )


class ChipInfo(Structure):
    _fields_ = (
        ("family", c_char_p),
        ("name", c_char_p),
        ("cube_cores", c_int32),
        ("vector_cores", c_int32),
        ("megahertz", c_int32),
        ("l2_bytes", c_int64),
        ("memory_bytes", c_int64),
        ("ub_bytes", c_int64),
        ("l1_bytes", c_int64),
        ("l0a_bytes", c_int64),
        ("l0b_bytes", c_int64),
        ("l0c_bytes", c_int64),
    )


class CompileOptions(Structure):
    _fields_ = (("size", c_size_t), ("chip", c_char_p), ("dump", c_char_p))


class Param(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("is_tensor", c_int32),
        ("is_read", c_int32),
        ("is_written", c_int32),
        ("is_hidden", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("location", Location),
        ("steers", c_int32),
    )


def _fields(kind: Any, names: str) -> tuple[tuple[str, Any], ...]:
    return tuple((name, kind) for name in names.split())


class CoreProfile(Structure):
    _fields_ = (("cores", c_int32), ("cycles", c_int64), ("busy", c_double * 7))


class LineProfile(Structure):
    _fields_ = (
        ("location", Location),
        *_fields(c_int32, "core pipe"),
        ("count", c_int64),
        *_fields(c_double, "busy_us stall_us"),
    )


class IdleSync(Structure):
    _fields_ = (("location", Location), ("saving_us", c_double))


class BufferMap(Structure):
    _fields_ = (
        *_fields(c_char_p, "name memory"),
        *_fields(c_int32, "kernel versions"),
        *_fields(c_int64, "address bytes capacity"),
        ("location", Location),
    )


class Span(Structure):
    _fields_ = (
        ("block", c_int64),
        *_fields(c_int32, "core pipe line is_stall"),
        *_fields(c_double, "start_us duration_us"),
    )


class Timing(Structure):
    _fields_ = (
        *_fields(c_double, "duration_us launch_us"),
        *_fields(c_int64, "blocks waves"),
        ("cores", CoreProfile * 2),
        *_fields(c_int64, "cube_flops vector_flops read_bytes written_bytes hbm_bytes"),
        *_fields(c_double, "cube_roof_tflops hbm_roof_gbps l2_roof_gbps"),
        *_fields(c_int32, "megahertz timeline_is_cut"),
        *_fields(c_size_t, "line_count idle_sync_count buffer_count span_count"),
        ("lines", POINTER(LineProfile)),
        ("idle_syncs", POINTER(IdleSync)),
        ("buffers", POINTER(BufferMap)),
        ("spans", POINTER(Span)),
    )


class ProfileOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        *_fields(c_int32, "warm_l2 find_idle_syncs timeline_spans timeline_groups"),
    )


class Arg(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("bytes", c_int64),
        ("rank", c_int32),
        ("is_fresh", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("integer", c_int64),
        ("real", c_double),
        ("strides", c_int64 * MAX_RANK),
        ("spans", POINTER(c_int64)),
        ("span_count", c_int64),
    )


Poll = ctypes.CFUNCTYPE(c_int, c_void_p)


class LaunchOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int32),
        ("no_check", c_int32),
        ("poison", c_int32),
        ("schedule", c_int32),
        ("seed", c_uint64),
        ("isa", c_char_p),
        ("poll", Poll),
        ("poll_context", c_void_p),
        ("profile", c_void_p),
        ("no_values", c_int32),
        ("dump", c_void_p),
    )


class DumpMemory(Structure):
    _fields_ = (*_fields(c_int64, "bytes phase"), *_fields(c_void_p, "after before"))


class DumpArg(Structure):
    _fields_ = (
        *_fields(c_char_p, "name dtype"),
        *_fields(c_int32, "role memory"),
        ("offset", c_int64),
        ("arg", Arg),
    )


class DumpBuffer(Structure):
    _fields_ = (
        *_fields(c_char_p, "name dtype memory"),
        *_fields(c_int32, "core versions rank"),
        ("shape", c_int64 * MAX_RANK),
        *_fields(c_int64, "address bytes"),
        ("data", c_void_p),
    )


class DumpFinding(Structure):
    _fields_ = (("finding", Finding), ("lines", c_char_p * MAX_LOCATIONS))


class Dump(Structure):
    _fields_ = (
        *_fields(c_char_p, "writer name chip machine_ir"),
        *_fields(c_int32, "no_check poison schedule"),
        ("seed", c_uint64),
        ("block", c_int64),
        *_fields(c_int32, "fault memory_count arg_count buffer_count finding_count"),
        ("memories", POINTER(DumpMemory)),
        ("args", POINTER(DumpArg)),
        ("buffers", POINTER(DumpBuffer)),
        ("findings", POINTER(DumpFinding)),
    )


class SourceOptions(Structure):
    _fields_ = (("size", c_size_t), ("marks_lines", c_int32))


class SourceKernel(Structure):
    _fields_ = (("name", c_char_p), ("size_count", c_int32), ("argument_names", POINTER(c_char_p)))


class CudaOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("capability", c_int32),
        ("shared_bytes", c_int32),
        ("may_alias", c_int32),
        ("workspaces", c_uint64),
    )


class CudaKernel(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("threads", c_int32),
        ("shared_bytes", c_int32),
        ("is_cooperative", c_int32),
        ("is_watched", c_int32),
    )


class CudaLaunch(Structure):
    _fields_ = (
        ("thread_blocks", c_int64),
        ("workspace_bytes", c_int64),
        ("zeroed_bytes", c_int64),
        ("arguments", c_uint64 * 512),
    )


CudaRead = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_int64, c_int64)

# The result's type, then the arguments'. Handles, arrays and option structs all go as plain addresses.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "jumar_version": (c_char_p,),
    "jumar_report_new": (c_void_p,),
    "jumar_report_clear": (None, c_void_p),
    "jumar_report_free": (None, c_void_p),
    "jumar_report_count": (c_size_t, c_void_p),
    "jumar_report_finding": (POINTER(Finding), c_void_p, c_size_t),
    "jumar_report_output": (c_void_p, c_void_p, c_void_p),
    "jumar_find_chip": (c_int, c_char_p, c_void_p),
    "jumar_apply": (c_int, c_char_p, c_void_p, c_void_p, c_int64),
    "jumar_multiply": (c_int, c_void_p, c_void_p, c_void_p, c_int64, c_int64, c_int64),
    "jumar_describe_ops": (c_int, c_void_p),
    "jumar_compile": (c_int, c_char_p, c_size_t, c_void_p, c_void_p, c_void_p),
    "jumar_program_free": (None, c_void_p),
    "jumar_run_passes": (c_int, c_char_p, c_size_t, c_char_p, c_void_p),
    "jumar_program_name": (c_char_p, c_void_p),
    "jumar_program_chip": (c_char_p, c_void_p),
    "jumar_program_machine_ir": (c_char_p, c_void_p),
    "jumar_program_param_count": (c_size_t, c_void_p),
    "jumar_program_param": (POINTER(Param), c_void_p, c_size_t),
    "jumar_profile_new": (c_void_p, c_void_p),
    "jumar_profile_free": (None, c_void_p),
    "jumar_profile_timing": (POINTER(Timing), c_void_p),
    "jumar_roofline_us": (c_double, c_char_p, c_char_p, c_double, c_double, c_double),
    "jumar_infer_shapes": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "jumar_program_for": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "jumar_launch": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "jumar_ac_launch": (c_int, c_void_p, c_void_p, c_void_p),
    "jumar_available_isas": (c_char_p,),
    "jumar_dump_free": (None, c_void_p),
    "jumar_dump_write": (c_int, c_void_p, c_char_p),
    "jumar_dump_read": (c_int, c_void_p, c_size_t, c_void_p, c_void_p),
    "jumar_dump_replay": (c_int, c_void_p, c_void_p, c_void_p),
    "jumar_source_emit": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "jumar_source_free": (None, c_void_p),
    "jumar_source_text": (c_char_p, c_void_p),
    "jumar_source_kernel_at": (POINTER(SourceKernel), c_void_p, c_size_t),
    "jumar_source_plan": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p),
    "jumar_source_launch": (c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "jumar_cuda_emit": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "jumar_cuda_free": (None, c_void_p),
    "jumar_cuda_source": (c_char_p, c_void_p),
    "jumar_cuda_kernel_at": (POINTER(CudaKernel), c_void_p, c_size_t),
    "jumar_cuda_aliases": (c_int, c_void_p, c_void_p, c_size_t),
    "jumar_cuda_plan": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_int32, c_void_p, c_void_p),
    "jumar_cuda_finish": (c_int, c_void_p, c_size_t, c_void_p, CudaRead, c_void_p, c_void_p),
}


def library_path() -> str:
    """Where the C library is. An editable install keeps it apart from the sources."""
    name = "libjumar.dylib" if sys.platform == "darwin" else "libjumar.so"
    # pytest's import hook can leave that folder out of the package's path.
    for folder in (*jumar.__path__, os.path.join(sysconfig.get_path("platlib"), "jumar")):
        if os.path.exists(path := os.path.join(folder, name)):
            return path
    raise ImportError(f"Jumar's C library, {name}, is not built: run `make setup` or `pip install .`")


@functools.cache
def load_library() -> ctypes.CDLL:
    return ctypes.CDLL(library_path())


class _Library:
    """The C functions, as attributes. Each is bound when it is first used, to keep imports quick."""

    def __getattr__(self, name: str) -> Any:
        if name not in _PROTOTYPES:
            raise AttributeError(name)
        function = load_library()[name]
        function.restype, *function.argtypes = _PROTOTYPES[name]
        setattr(self, name, function)
        return function


lib = _Library()
