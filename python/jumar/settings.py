"""How kernels are run: the `JUMAR_*` variables, which the command line's options also set."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jumar import native

ENGINES = ("cpu", "cuda", "ascendc")
MAX_THREADS = 4096
_TRUTHS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """Each field has a variable of its name, such as `JUMAR_THREADS`."""

    engine: str = "cpu"
    chip: str | None = None  # None: the script decides
    schedule: str = "program"
    poison: bool = False
    threads: int = 0  # 0: one for each CPU
    check: bool = True
    isa: str | None = None  # None: the best that this CPU has
    dump: str | None = None  # a pass, or "all"

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise _unknown("engine", self.engine, "cpu, cuda or ascendc")
        if self.chip and not native.find_chip(self.chip):
            raise _unknown("chip", self.chip, "a2, a3, 950 or a model such as 910b4")
        if self.schedule not in ("program", "lazy") and self.seed is None:
            raise _unknown("schedule", self.schedule, "program, lazy or random:SEED, such as random:7")
        if not 0 <= self.threads <= MAX_THREADS:
            raise _unknown("threads", self.threads, f"1 to {MAX_THREADS}, or 0 for one on each CPU")
        if self.isa and self.isa not in native.available_isas():
            raise _unknown("isa", self.isa, f"one that this CPU has: {', '.join(native.available_isas())}")

    @property
    def seed(self) -> int | None:
        """The seed of a random schedule."""
        kind, _, seed = self.schedule.partition(":")
        return int(seed) % 2**64 if kind == "random" and seed.isdecimal() else None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Settings:
        values: dict[str, Any] = {}
        for field in dataclasses.fields(cls):
            if text := environment.get(variable(field.name), "").strip():
                values[field.name] = _parse(field.name, text, field.default)
        return cls(**values)


def cache_folder(part: str) -> Path:
    """Where compiled code of one kind is kept."""
    chosen = os.environ.get("JUMAR_CACHE_DIR")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return (Path(chosen) if chosen else Path(home, "jumar")) / part


def variable(setting: str) -> str:
    return f"JUMAR_{setting.upper()}"


def _unknown(setting: str, value: object, wanted: str) -> ValueError:
    return ValueError(f"{setting} ({variable(setting)}) cannot be {value!r}: use {wanted}")


def _parse(setting: str, text: str, default: object) -> object:
    if isinstance(default, bool):
        if text.lower() not in _TRUTHS:
            raise _unknown(setting, text, "1 or 0")
        return _TRUTHS[text.lower()]
    if isinstance(default, int):
        if not text.isdecimal():
            raise _unknown(setting, text, "a whole number")
        return int(text)
    return text


_current: Settings | None = None


def current() -> Settings:
    """The settings in force. The environment is read once, when they are first needed."""
    global _current
    if _current is None:
        _current = Settings.from_environment(os.environ)
    return _current


@contextlib.contextmanager
def override(**changes: Any) -> Iterator[Settings]:
    """Change settings for the body of a `with`, in every thread: `override(schedule="lazy")`."""
    global _current
    before = current()
    _current = dataclasses.replace(before, **changes)
    try:
        yield _current
    finally:
        _current = before
