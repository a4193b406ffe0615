"""The C++ compiler, and what it must be told. Nothing here imports torch."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from jumar import native
from jumar.errors import JumarRuntimeError, JumarValueError
from jumar.native.abi import library_path

_COMPILERS = ("c++", "g++", "clang++")
# Scalars wrap and are never fused, as on the chip. Kernels freely pun types, and narrow in braces. They
# are C++17 but for one rule of C++20, which the vendor's compiler has: `Add<T>(a, ...)` is found through `a`.
LANGUAGE_FLAGS = ("-std=c++20", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-Wno-narrowing")
CPU_DEBUG_FLAGS = ("-DASCENDC_CPU_DEBUG", "-D__CCE_KT_TEST__")
NO_VENDOR_SYNC = "--cce-auto-sync=off"


class CompileError(JumarRuntimeError):
    """The C++ compiler refused a source. `output` is what it said."""

    def __init__(self, name: str, output: str) -> None:
        super().__init__(f"{name} does not compile:\n{output.rstrip()}")
        self.args = (name, output)  # so that it can be pickled
        self.output = output


def _named_compiler() -> tuple[str, list[str]]:
    """A build may set CXX to `jumar cc` itself, which is then no answer."""
    for variable in ("JUMAR_CXX", "CXX"):
        words = shlex.split(os.environ.get(variable, ""))
        if words and os.path.basename(words[0]) != "jumar":
            return variable, words
    return "", []


def find_compiler() -> list[str] | None:
    """The command that JUMAR_CXX or CXX names, or else the first usual one on the path."""
    words = _named_compiler()[1]
    found = (shutil.which(name) for name in words[:1] or _COMPILERS)
    return next(([path, *words[1:]] for path in found if path), None)


def why_unavailable() -> str | None:
    """One line that says why Ascend C cannot be compiled here, or None if it can."""
    if find_compiler():
        return None
    variable, words = _named_compiler()
    missing = f"{variable} names {words[0]!r}, which is not" if words else "none of c++, g++ and clang++ is"
    return f"Ascend C needs a C++ compiler, and {missing} on the path: install g++, or set JUMAR_CXX"


def compiler() -> list[str]:
    if command := find_compiler():
        return command
    error = JumarRuntimeError(str(why_unavailable()))
    error.location = None
    raise error


def include_folders() -> list[Path]:
    """An editable install uses the headers of its checkout, as it does the Python."""
    root = Path(__file__).resolve().parents[3]
    if (root / "runtime/ascendc/kernel_operator.h").exists():
        return [root / "runtime/ascendc", root / "include"]
    return [Path(library_path()).parent / "include"]


def chip_flags(chip: str) -> list[str]:
    found = native.find_chip(chip)
    if found is None:
        raise JumarValueError(f"there is no chip {chip!r}", "use a2, a3, 950 or a model such as 910b4")
    return [f"-D__NPU_ARCH__={3510 if found.family == '950' else 2201}"]


def compile_flags(chip: str) -> list[str]:
    return [*LANGUAGE_FLAGS, *(f"-I{folder}" for folder in include_folders()), *chip_flags(chip)]


def link_flags() -> list[str]:
    folder = os.path.dirname(library_path())
    return [
        f"-L{folder}",
        "-Xlinker",
        "-rpath",
        "-Xlinker",
        folder,
        "-ljumar",
    ]  # -Wl would split it at commas


def run(name: str, arguments: Sequence[str]) -> str:
    """Run the compiler, and return its warnings."""
    done = subprocess.run(
        [*compiler(), *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        raise CompileError(name, output or f"the compiler ended with status {done.returncode}")
    return output
