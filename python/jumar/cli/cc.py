"""`jumar cc`: the C++ compiler, taught Ascend C."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jumar import native
from jumar.ascendc import toolchain
from jumar.ascendc.toolchain import CompileError
from jumar.ascendc.translate import translate
from jumar.cli import UsageError

_HELP = """\
usage: jumar cc [OPTIONS] FILE... [COMPILER OPTIONS]

Compile Ascend C and its host code into a program that runs on the virtual NPU. Files that end in .asc, .cce,
.cpp, .cc or .cxx may hold <<<>>> launches. Every other argument goes to the C++ compiler: -o, -c, -D, -I, ...

  --chip NAME           a2, a3, 950 or a model such as 910b4; the default is JUMAR_CHIP, or a2
  --cpu-debug           define ASCENDC_CPU_DEBUG and __CCE_KT_TEST__, as a build of the CPU twin does
  --cce-auto-sync=off   do without the syncs that the vendor's compiler adds
  --cflags, --libs      print the flags for a build of your own, and compile nothing

The program reads JUMAR_CHIP, JUMAR_SCHEDULE, JUMAR_POISON, JUMAR_CHECK, JUMAR_THREADS and JUMAR_PROFILE. It
prints findings on stderr, and exits with status 3 if any is an error. JUMAR_CXX or CXX names the compiler."""

_SOURCES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
_ARCHITECTURES = {"dav-2201": "a2", "dav-3510": "950"}
_PREPROCESSING = ("-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-M")
_LINKING = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-o", "-c", "-S")
_VALUED = {
    *_PREPROCESSING[:-1],
    "-MF",
    "-MT",
    "-MQ",
    "-l",
    "-L",
    "-Xlinker",
    "-o",
    "-x",
    "-arch",
    "-isysroot",
    "--chip",
}
_MISSING_LAUNCHER = re.compile(r"fatal error: '?aclrtlaunch_(\w+)\.h")


@dataclasses.dataclass
class _Command:
    chip: str
    queries: list[str] = dataclasses.field(default_factory=list)
    macros: list[str] = dataclasses.field(default_factory=list)
    arguments: list[list[str]] = dataclasses.field(default_factory=list)  # an option is with its value

    def has(self, *options: str) -> bool:
        return any(words[0] in options for words in self.arguments)

    @property
    def flags(self) -> list[str]:
        return [*toolchain.compile_flags(self.chip), *self.macros]


def _grouped(words: list[str]) -> Iterator[list[str]]:
    rest = iter(words)
    for word in rest:
        if word.startswith(("--chip=", "--npu-arch=")):
            yield word.split("=", 1)
        elif word in _VALUED:
            if (value := next(rest, None)) is None:
                raise UsageError(f"{word} needs a value; see `jumar cc --help`")
            yield [word, value]
        else:
            yield [word]


def _parse(arguments: list[str]) -> _Command:
    command = _Command(os.environ.get("JUMAR_CHIP") or "a2")
    for words in _grouped(arguments):
        if words[0] in ("--chip", "--npu-arch"):
            command.chip = _ARCHITECTURES.get(words[1], words[1])
        elif words[0] in ("--cflags", "--libs"):
            command.queries.append(words[0])
        elif words[0] == "--cpu-debug":
            command.macros += toolchain.CPU_DEBUG_FLAGS
        elif words[0].startswith("--cce-auto-sync"):
            command.macros += ["-DJUMAR_NO_VENDOR_SYNC"] * (words[0] == toolchain.NO_VENDOR_SYNC)
        elif "".join(words) not in ("-xasc", "-xcce", "-xc++"):
            command.arguments.append(words)
    if not native.find_chip(command.chip):
        raise UsageError(f"there is no chip {command.chip!r}: use a2, a3, 950 or a model such as 910b4")
    command.macros.append(f"-DJUMAR_USUAL_CHIP={command.chip}")
    return command


def _is_source(words: list[str]) -> bool:
    return not words[0].startswith("-") and words[0].endswith(_SOURCES)


def _preprocessing_flags(command: _Command, source: str) -> list[str]:
    options = [
        words for words in command.arguments if words[0][:1] == "-" and not words[0].startswith(_LINKING)
    ]
    flags = [*command.flags, *(word for words in options for word in words)]
    # Left to itself, the compiler would name a list of dependencies after our temporary file.
    if command.has("-MD", "-MMD"):
        target = next((words[1] for words in command.arguments if words[0] == "-o"), f"{Path(source).stem}.o")
        flags += [] if command.has("-MF") else ["-MF", str(Path(target).with_suffix(".d"))]
        flags += [] if command.has("-MT", "-MQ") else ["-MT", target]
    return flags


def _translate(command: _Command, source: str, folder: Path) -> str:
    """The vendor's build generates a header for each launcher. Here each is made when it is missed."""
    if not os.path.isfile(source):
        raise UsageError(f"there is no file {source!r}")
    folder.mkdir()
    output = folder / f"{Path(source).stem}.ii"
    while True:
        try:
            translate(source, [*_preprocessing_flags(command, source), "-isystem", str(folder)], output)
            return str(output)
        except CompileError as error:
            missed = _MISSING_LAUNCHER.search(error.output)
            if not missed or (header := folder / f"aclrtlaunch_{missed[1]}.h").exists():
                raise
            header.write_text(f'#pragma once\n#include "acl/acl.h"\nJUMAR_DECLARE_LAUNCH({missed[1]})\n')


def _compile(command: _Command, scratch: Path) -> int:
    words = [*toolchain.compiler(), "-O1", *toolchain.LANGUAGE_FLAGS]
    for index, group in enumerate(command.arguments):
        if _is_source(group):
            words.append(_translate(command, group[0], scratch / str(index)))
        elif not group[0].startswith(_PREPROCESSING):
            words += group
    return subprocess.call(
        words if command.has("-c", "-S", "-fsyntax-only") else [*words, *toolchain.link_flags()]
    )


def main(verb: str, arguments: list[str]) -> int:
    if not arguments:
        raise UsageError("there is nothing to compile; see `jumar cc --help`")
    if arguments[0] in ("-h", "--help"):
        print(_HELP)
        return 0
    command = _parse(arguments)
    if command.queries:
        answers = {"--cflags": command.flags, "--libs": toolchain.link_flags()}
        print(shlex.join(flag for query in command.queries for flag in answers[query]))
        return 0
    if reason := toolchain.why_unavailable():
        raise UsageError(reason)
    given = [word for words in command.arguments for word in words]
    if command.has("-E", "-M", "-MM") or all(words[0][:1] == "-" for words in command.arguments):
        return subprocess.call([*toolchain.compiler(), *command.flags, *given])
    with tempfile.TemporaryDirectory(prefix="jumar-") as scratch:
        try:
            return _compile(command, Path(scratch))
        except CompileError as error:
            print(error.output, end="", file=sys.stderr)
            return 1
