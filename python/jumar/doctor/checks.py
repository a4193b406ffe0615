"""Each thing that Jumar needs or can use, with its fix."""

from __future__ import annotations

import dataclasses
import importlib.util
import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import jumar
from jumar import native, settings, shadow, startup
from jumar.ascendc import toolchain

MARK = "jumar-probe "  # tells the probe's lines from whatever an import prints
OLDEST_TORCH = (2, 10)
_PROBE_SECONDS = 180  # a first import of torch from a slow disk can take a minute
_CANN_FOLDERS = ("/usr/local/Ascend", "~/Ascend")
_REINSTALL = (
    "install Jumar again, with `make setup` or `pip install --force-reinstall --no-deps .` in its folder"
)
_INSTALL_TORCH = "pip install --upgrade 'torch>={}.{}'".format(*OLDEST_TORCH)


@dataclasses.dataclass(frozen=True)
class Check:
    """`absent` is for what is optional, and a `problem` stops something that ought to work."""

    name: str
    status: Literal["ok", "absent", "warning", "problem"]
    detail: str
    fix: str = ""


def _first_line(command: Sequence[str]) -> str | None:
    """What a command prints first, or None if it fails."""
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip().partition("\n")[0]


def _library() -> Check:
    try:
        version = native.lib.jumar_version().decode()
    except (ImportError, OSError) as error:
        return Check("jumar", "problem", str(error), _REINSTALL)
    if version != jumar.__version__:
        return Check("jumar", "problem", f"{jumar.__version__}, but its C library is {version}", _REINSTALL)
    return Check("jumar", "ok", f"{version}, in {os.path.dirname(jumar.__file__)}")


def _settings() -> tuple[Check, settings.Settings]:
    try:
        chosen = settings.Settings.from_environment(os.environ)
    except ValueError as error:
        reason, _, fix = str(error).rpartition(": ")
        return Check("settings", "problem", reason, fix), settings.Settings()
    changed = [
        f"{settings.variable(field.name)}={os.environ[settings.variable(field.name)]}"
        for field in dataclasses.fields(chosen)
        if getattr(chosen, field.name) != field.default
    ]
    return Check("settings", "ok", " ".join(changed) or "the defaults"), chosen


def _instruction_set(chosen: settings.Settings) -> Check:
    available = native.available_isas()
    return Check(
        "instruction set", "ok", f"{chosen.isa or available[0]}; this CPU has {', '.join(available)}"
    )


def _package(name: str) -> Check:
    """Whose package of that name a script gets."""
    spec = shadow.find_hidden(name) or importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        detail = f"plain `python` finds none, since {shadow.COMPAT} is not on its path"
        return Check(name, "warning", detail, f"use `jumar run SCRIPT`, or {_REINSTALL}")
    if shadow.is_compat(os.path.dirname(os.path.dirname(spec.origin))):
        return Check(name, "ok", "Jumar's; no real one is installed")
    detail = f"a real one, {spec.origin}, shadows Jumar's under plain `python`"
    return Check(
        name, "warning", detail, "use `jumar run SCRIPT` or `pytest --jumar`, which put Jumar's first"
    )


def _cann() -> Check:
    named = [os.environ.get(name, "") for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")]
    usual = [
        os.path.expanduser(f"{at}/{part}") for at in _CANN_FOLDERS for part in ("cann", "ascend-toolkit")
    ]
    if folder := next(filter(os.path.isdir, named + usual), None):
        return Check("CANN", "ok", f"{folder}; Jumar does not use it")
    return Check("CANN", "absent", "not found; Jumar does not need it")


def _npu_smi() -> Check:
    if path := shutil.which("npu-smi"):
        return Check("npu-smi", "ok", f"{path}; Jumar runs nothing on a real NPU")
    return Check("npu-smi", "absent", "not found; Jumar needs no NPU")


def _compiler() -> Check:
    name, fix = "C++ compiler", "install g++ or clang++, or name one in JUMAR_CXX"
    if (command := toolchain.find_compiler()) is None:
        return Check(name, "absent", "not found; only Ascend C needs one", fix)
    if version := _first_line([*command, "--version"]):
        return Check(name, "ok", f"{shlex.join(command)}: {version}")
    return Check(name, "warning", f"{shlex.join(command)} does not run; only Ascend C needs it", fix)


def _probe(engine: str, chosen: settings.Settings) -> dict[str, Any]:
    """What `jumar.doctor.probe` says. Where it stops short, `error` says why."""
    ours = {settings.variable(field.name) for field in dataclasses.fields(chosen)}
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"JUMAR_ENGINE": engine, "JUMAR_ISA": chosen.isa or "", startup.AUTOLOAD: "0"}
    command = [sys.executable, "-m", "jumar.doctor.probe"]
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, stdin=subprocess.DEVNULL, timeout=_PROBE_SECONDS
        )
        printed, ending = done.stdout, _ending(done.returncode, done.stderr)
    except subprocess.TimeoutExpired as late:
        printed, ending = late.stdout or b"", f"it did not finish in {_PROBE_SECONDS} s"
    facts: dict[str, Any] = {"error": ending}
    for line in printed.decode(errors="replace").splitlines():
        if line.startswith(MARK):
            facts |= json.loads(line.removeprefix(MARK))
    return facts


def _ending(status: int, errors: bytes) -> str:
    last = errors.decode(errors="replace").strip().rpartition("\n")[2]
    how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    return f"Python {how}" + (f": {last}" if last else "")


def _torch(facts: Mapping[str, Any]) -> Check:
    if facts.get("missing") == "torch":
        return Check("torch", "problem", "not installed", _INSTALL_TORCH)
    if "torch" not in facts:
        fix = "pip install --force-reinstall torch"
        return Check("torch", "problem", f"it cannot be imported: {facts['error']}", fix)
    if tuple(int(part) for part in facts["torch"].split(".")[:2] if part.isdecimal()) < OLDEST_TORCH:
        return Check(
            "torch", "problem", f"{facts['torch']} is too old to take Jumar's device", _INSTALL_TORCH
        )
    return Check("torch", "ok", facts["torch"])


def _gpu(facts: Mapping[str, Any]) -> Check:
    if facts.get("gpus"):
        return Check("GPU", "ok", ", ".join(facts["gpus"]))
    if name := _first_line(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]):
        fix = "install a build of torch with CUDA, and see that CUDA_VISIBLE_DEVICES does not hide it"
        return Check("GPU", "warning", f"{name}, but torch does not see it", fix)
    return Check("GPU", "absent", "no NVIDIA GPU; only the cuda engine needs one")


def _engine(engine: str, first: Mapping[str, Any], chosen: settings.Settings) -> Check:
    """`first` is the probe of the first engine, which also asked which of the others can run."""
    name = f"{engine} engine"
    if reason := first.get("unavailable", {}).get(engine):
        if engine == chosen.engine:
            return Check(name, "problem", reason, "unset JUMAR_ENGINE")
        return Check(name, "absent", reason)
    facts = first if engine == settings.ENGINES[0] else _probe(engine, chosen)
    if facts.get("ran"):
        return Check(name, "ok", "a tiny kernel gave the right result")
    fix = f"pip install {facts['missing']}" if facts.get("missing") == "numpy" else _REINSTALL
    return Check(name, "problem", f"a tiny kernel failed: {facts['error']}", fix)


def examine() -> Iterator[Check]:
    """The checks, each as soon as it is done."""
    yield Check("python", "ok", f"{platform.python_version()} on {platform.platform()}, {sys.executable}")
    yield (library := _library())
    chosen = settings.Settings()
    if library.status == "ok":
        check, chosen = _settings()
        yield from (check, _instruction_set(chosen))
    first = _probe(settings.ENGINES[0], chosen)
    yield (torch := _torch(first))
    yield from (_package("tilelang"), _package("torch_npu"), _cann(), _npu_smi(), _gpu(first), _compiler())
    lacking = [check.name for check in (library, torch) if check.status != "ok"]
    for engine in settings.ENGINES:
        if lacking:
            yield Check(f"{engine} engine", "absent", "not tried", f"mend {' and '.join(lacking)} first")
        else:
            yield _engine(engine, first, chosen)
