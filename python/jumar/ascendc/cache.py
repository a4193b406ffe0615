"""Shared objects on disk, so that a second run starts no compiler.

An entry is a manifest, named by all that is known before compiling. It hashes each file that was read
and the shared object, which is named by its contents. Both are written under temporary names and then
renamed, so processes share the cache without locks, and whatever is damaged or stale is built again.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jumar.ascendc import toolchain
from jumar.ascendc.translate import Signature, translate
from jumar.files import read_sealed, write_sealed, write_whole
from jumar.settings import cache_folder

_VERSION = 1
_SHARED_FLAGS = ("-O1", "-fPIC", "-fvisibility=hidden", "-DJUMAR_GUARDS")
_GUARDS = "-fsanitize=integer-divide-by-zero,return"  # guards.h has the handlers, so no runtime is linked


class Built(NamedTuple):
    path: Path
    kernels: list[Signature]
    templates: list[Signature]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _folder() -> Path:
    return cache_folder("ascendc").absolute()


@contextlib.contextmanager
def source_file(text: str, name: str) -> Iterator[str]:
    """A file that holds the text. It stays in the cache if it can, so that findings can quote it."""
    data = text.encode(errors="surrogateescape")
    leaf = "".join(letter if letter.isalnum() else "_" for letter in name[:60]) + ".cpp"
    path = _folder() / _digest(data) / leaf
    with contextlib.ExitStack() as stack:
        try:
            if not path.exists() or path.read_bytes() != data:
                write_whole(path, data)
        except OSError:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jumar-")), leaf)
            path.write_bytes(data)
        yield str(path)


def _key(source: str, flags: Sequence[str], instances: Sequence[str]) -> str:
    command = toolchain.compiler()
    tools = [os.stat(path) for path in (command[0], Path(__file__).with_name("translate.py"))]
    # The working directory matters only to relative paths among the flags.
    is_relative = any(
        not os.path.isabs(flag.removeprefix("-I")) for flag in flags if flag[:2] == "-I" or flag[:1] != "-"
    )
    facts = [_VERSION, source, flags, instances, command, toolchain.link_flags(), is_relative and os.getcwd()]
    searched = [os.environ.get(variable) for variable in ("CPATH", "CPLUS_INCLUDE_PATH")]
    return _digest(
        json.dumps([facts, searched, [(tool.st_size, tool.st_mtime_ns) for tool in tools]]).encode()
    )


def _signatures(rows: list[Any]) -> list[Signature]:
    return [Signature(name, tuple(params)) for name, params in rows]


def _find(manifest: Path) -> Built | None:
    if (text := read_sealed(manifest)) is None:
        return None
    try:
        entry = json.loads(text)
        path = manifest.with_name(f"{entry['object']}.so")
        files = {**entry["files"], path: entry["object"]}
        if all(_digest(Path(name).read_bytes()) == digest for name, digest in files.items()):
            return Built(path, _signatures(entry["kernels"]), _signatures(entry["templates"]))
    except (OSError, ValueError):
        pass
    return None


def _keep(manifest: Path, built: Built, files: list[str], started_ns: int) -> Built:
    data = built.path.read_bytes()
    path = manifest.with_name(f"{_digest(data)}.so")
    entry = {
        "object": path.stem,
        "files": {name: _digest(Path(name).read_bytes()) for name in files},
        "kernels": [(kernel.name, kernel.params) for kernel in built.kernels],
        "templates": [(kernel.name, kernel.params) for kernel in built.templates],
    }
    write_whole(path, data)
    # A file that was saved while it was being compiled is not what the object was made from.
    if not any(
        started_ns < os.stat(name).st_mtime_ns <= time.time_ns()
        for name in files
        if not name.startswith(str(manifest.parent))
    ):
        write_sealed(manifest, json.dumps(entry).encode())
    return built._replace(path=path)


@contextlib.contextmanager
def shared_object(source: str, flags: Sequence[str], instances: Sequence[str]) -> Iterator[Built]:
    """The source as a shared object, which must be loaded inside the `with`."""
    source, flags = os.path.abspath(source), [*_SHARED_FLAGS, *flags]
    manifest = _folder() / f"{_key(source, flags, instances)}.json"
    if found := _find(manifest):
        yield found
        return
    with tempfile.TemporaryDirectory(prefix="jumar-") as scratch:
        started_ns, plain, path = time.time_ns(), Path(scratch, "kernel.ii"), Path(scratch, "kernel.so")
        translation = translate(source, flags, plain, instances)
        toolchain.run(source, [*flags, _GUARDS, "-w", "-c", str(plain), "-o", f"{plain}.o"])
        toolchain.run(
            source, ["-shared", f"{plain}.o", *flags, "-w", "-o", str(path), *toolchain.link_flags()]
        )
        built = Built(path, translation.kernels, translation.templates)
        with contextlib.suppress(OSError):  # a full or read-only disk only costs time
            built = _keep(manifest, built, translation.files, started_ns)
        yield built
