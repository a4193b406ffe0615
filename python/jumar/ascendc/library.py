"""A compiled source, loaded, and the kernels in it."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import re
from collections.abc import Sequence

from jumar.ascendc import cache, toolchain
from jumar.ascendc.toolchain import CompileError
from jumar.ascendc.translate import symbol_of
from jumar.errors import JumarValueError
from jumar.native import ascendc as abi

_CORE_FLAGS = ("-D__DAV_C220_CUBE__", "-D__DAV_C220_VEC__")  # in the order of jumar.h's kinds of core
# What the compiler says of a test of the core's type at compile time.
_NEEDS_A_CORE = re.compile(r"poisoned.*__DAV_C220_|constexpr.*(ASCEND_IS_|g_coreType)", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    is_pointer: bool
    dtype: str | None  # of the value, or of what it points to; None for void or a struct
    size: int


@dataclasses.dataclass(frozen=True)
class Entry:
    """A kernel, as code that the virtual NPU can run."""

    name: str
    params: tuple[Parameter, ...]
    bodies: tuple[int, int]  # for a Cube core and a Vector core
    may_use_cube: bool
    version: int


class Library:
    """Its shared objects are never unloaded, since findings and profiles point into them."""

    def __init__(self, source: str, chip: str, flags: Sequence[str], instances: Sequence[str]) -> None:
        self.source = source
        self._objects: list[ctypes.CDLL] = []
        flags = [*toolchain.compile_flags(chip), *flags]
        try:
            self._load(flags, instances)
        except CompileError as error:
            if not _NEEDS_A_CORE.search(error.output):
                raise
            for core in _CORE_FLAGS:
                self._load([*flags, core], instances)

    def _load(self, flags: Sequence[str], instances: Sequence[str]) -> None:
        with cache.shared_object(self.source, flags, instances) as built:
            try:
                self._objects.append(ctypes.CDLL(str(built.path)))
            except OSError as error:  # such as a function that is declared and never defined
                raise CompileError(self.source, str(error).removeprefix(f"{built.path}: ")) from None
        self.kernels = [kernel.name for kernel in built.kernels]
        self.templates = [kernel.name for kernel in built.templates]
        self._names = {kernel.name: kernel.params for kernel in (*built.kernels, *built.templates)}

    def entry(self, name: str | None = None) -> Entry:
        """The kernel of that name, or else the only one."""
        name = name or (self.kernels[0] if len(self.kernels) == 1 else "")
        try:
            raws = [abi.Entry.in_dll(each, f"jumar_entry_{symbol_of(name)}") for each in self._objects]
        except ValueError:
            raise self._refusal(name) from None
        raw, names = raws[0], self._names.get(name.partition("<")[0].strip(), ())
        params = tuple(
            Parameter(
                (names[i] if i < len(names) else "") or f"argument {i + 1}",
                bool(p.is_pointer),
                abi.DTYPES[p.dtype],
                p.bytes,
            )
            for i, p in enumerate(raw.params[: raw.param_count])
        )
        return Entry(name, params, (raw.body, raws[-1].body), bool(raw.may_use_cube[0]), raw.version)

    def _refusal(self, name: str) -> JumarValueError:
        known = [*self.kernels, *(f"{template}<...>" for template in self.templates)]
        where = os.path.basename(self.source)
        if not known:
            return JumarValueError(
                f"{where} defines no kernel", "mark its entry point `__global__ __aicore__`"
            )
        problem = (
            f"{where} has no kernel `{name}`"
            if name
            else f"there is no telling which kernel of {where} to run"
        )
        return JumarValueError(problem, f"name one of {', '.join(known)}")


def build_file(
    path: str | os.PathLike[str], chip: str = "a2", flags: Sequence[str] = (), instances: Sequence[str] = ()
) -> Library:
    """Compile a file, unless the cache has it. `instances` names those of template kernels: `add<half>`."""
    if not os.path.isfile(path):
        raise JumarValueError(f"there is no file {os.fspath(path)!r}", "give the path of an Ascend C source")
    return Library(os.fspath(path), chip, flags, instances)


def build(
    source: str,
    name: str = "kernel",
    chip: str = "a2",
    flags: Sequence[str] = (),
    instances: Sequence[str] = (),
) -> Library:
    """As `build_file`, for source text. Findings name the file `name`.cpp, unless `#line` says otherwise."""
    with cache.source_file(source, name) as path:
        return Library(path, chip, flags, instances)
