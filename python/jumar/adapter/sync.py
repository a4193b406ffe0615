"""Flags and barriers, between the pipes of one core and between cores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from jumar.errors import JumarValueError
from jumar.trace.expr import Index, as_constant, as_index
from jumar.trace.operation import as_pipe, operate

__all__ = [
    "barrier_all",
    "clear_flag",
    "init_flag",
    "pipe_barrier",
    "set_cross_flag",
    "set_flag",
    "sync_all",
    "wait_cross_flag",
    "wait_flag",
]

_FlagMap = Mapping[str, Mapping[str, Iterable[int]]]


def set_flag(src: str, dst: str, eventId: Index) -> None:
    """Raises a flag from pipe `src` to pipe `dst` once the earlier work of `src` is done."""
    operate("set_flag", as_pipe(src), as_pipe(dst), as_index(eventId, "an event id"))


def wait_flag(src: str, dst: str, eventId: Index) -> None:
    """Holds the later work of pipe `dst` until the flag is up, then lowers it."""
    operate("wait_flag", as_pipe(src), as_pipe(dst), as_index(eventId, "an event id"))


def pipe_barrier(pipe: str) -> None:
    """Finishes the earlier work of one pipe, or of "all", before any later work starts."""
    operate("barrier", as_pipe(pipe, "all"))


def barrier_all() -> None:
    """Finishes the earlier work of every pipe of this core. It does nothing between cores."""
    pipe_barrier("all")


def set_cross_flag(pipe: str, flag: Index, mode: int = 2) -> None:
    """Signals other cores once the earlier work of `pipe` is done.

    Mode 2 joins a block's Cube core and both of its Vector cores, mode 1 the two Vector cores, and mode 0
    all cores of one kind.
    """
    if as_constant(mode, "`mode`") not in (0, 1, 2):
        raise JumarValueError(f"there is no cross-core mode {mode}", "use 0, 1 or 2")
    operate("set_cross_flag", as_pipe(pipe), as_index(flag, "a flag id"), mode)


def wait_cross_flag(flag: Index, pipe: str = "") -> None:
    """Holds all later instructions of this core until it is signalled. A2 and A3 ignore `pipe`."""
    as_pipe(pipe or "s")
    operate("wait_cross_flag", "s", as_index(flag, "a flag id"))


def sync_all() -> None:
    """A barrier over every core of the launch, which must therefore fit on the chip at once."""
    operate("sync_all", False)


def _each_flag(action: Callable[[str, str, int], None], flags: _FlagMap) -> None:
    for src, targets in flags.items():
        for dst, events in targets.items():
            for event in events:
                action(src, dst, event)


def init_flag(fmap: _FlagMap) -> None:
    """Sets every flag in `{src: {dst: [id, ...]}}`, to prime a loop."""
    _each_flag(set_flag, fmap)


def clear_flag(fmap: _FlagMap) -> None:
    """Waits for every flag in `{src: {dst: [id, ...]}}`, to drain a loop."""
    _each_flag(wait_flag, fmap)
