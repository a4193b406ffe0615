"""What a script tells the scheduler and the compiler."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jumar.errors import JumarValueError
from jumar.trace.buffer import Memory, as_area
from jumar.trace.builder import Kind, current
from jumar.trace.operation import operate

__all__ = [
    "PerCoreTask",
    "Stage",
    "Task",
    "annotate_compile_flags",
    "annotate_pass_configs",
    "annotate_restrict_buffers",
    "assume",
    "assume_conflict",
    "assume_no_conflict",
    "use_swizzle",
]

_ANY_LEVEL = -2


def _check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise JumarValueError(f"{name} cannot be {value!r}", f"pass a Python int of at least {least}")


@contextlib.contextmanager
def Stage(stage: int) -> Iterator[None]:
    """Its statements follow those of earlier stages in its block, wherever they stand. The default is 0."""
    _check_count("a stage", stage, 0)
    builder = current()
    if builder.inside(Kind.TASK):
        raise JumarValueError(
            "T.Stage is inside a vector function", "put it outside: `with T.Stage(1), T.SimtVF():`"
        )
    facts = builder.block.real.facts
    outer, facts["stage"] = facts.get("stage", 0), stage
    builder.emit(f"stage {stage}", has_effect=False)
    yield
    facts["stage"] = outer
    builder.emit(f"stage {outer}", has_effect=False)


def Task(latency: int | None = None, ii: int | None = None) -> contextlib.nullcontext[None]:
    """Upstream schedules its statements as one. No value changes."""
    _check_count("`ii`", 1 if ii is None else ii, 1)
    if latency is not None:
        _check_count("`latency`", latency, ii or 0)
    return contextlib.nullcontext()


def PerCoreTask() -> contextlib.nullcontext[None]:
    """Upstream schedules its alternative sites of one operation as one. No value changes."""
    return contextlib.nullcontext()


def _claim(
    a: Memory, b: Memory | None, level: int | None, cross: bool | None, group: str | None, *, conflict: bool
) -> None:
    if cross not in (None, True, False):
        raise JumarValueError(f"`cross` cannot be {cross!r}", "pass True, False or None")
    if level is not None:
        _check_count("`level`", level, -1)
    builder, first = current(), as_area(a, "`a`")
    second = first if b is None else as_area(b, "`b`")
    if group is not None:
        if b is not None:
            raise JumarValueError("each half of a group names one region", "leave `b` out")
        halves = builder.blocks[0].facts.setdefault("claims", {})
        if group not in halves:
            halves[group] = (first, builder.block.real)
            return
        second, block = halves.pop(group)
        if not block.is_open:  # its indices are out of reach, and the order is kept
            return
    operate(
        "claim",
        first,
        second,
        conflict,
        cross is not True,
        cross is not False,
        _ANY_LEVEL if level is None else level,
    )


def assume_no_conflict(
    a: Memory,
    b: Memory | None = None,
    *,
    level: int | None = None,
    cross: bool | None = None,
    group: str | None = None,
) -> None:
    """Removes the flags between accesses to `a` and to `b`. If they do meet, the checker reports the race.

    `cross` limits it to different iterations, or to one; `level` to one loop, counted from the outside.
    """
    _claim(a, b, level, cross, group, conflict=False)


def assume_conflict(
    a: Memory,
    b: Memory | None = None,
    *,
    level: int | None = None,
    cross: bool | None = None,
    group: str | None = None,
) -> None:
    """Orders accesses to `a` and to `b`, and wins over `assume_no_conflict`."""
    _claim(a, b, level, cross, group, conflict=True)


def assume(cond: object = None) -> None:
    """A fact for upstream's prover. Jumar does not rely on it."""


def use_swizzle(panel_size: int, order: str = "row", enable: bool = True) -> None:
    """The order of a GPU's thread blocks. It means nothing here."""


def annotate_restrict_buffers(*buffers: Memory) -> None:
    """Says that these tensors may overlap, which changes nothing here."""


def annotate_pass_configs(configs: Mapping[Any, Any]) -> None:
    """Adds to the `pass_configs` of this function. Those given to `jit` or `compile` win."""
    current().options.setdefault("pass_configs", {}).update(configs)


def annotate_compile_flags(flags: str | Iterable[str]) -> None:
    """Adds to the `compile_flags` of this function."""
    current().options.setdefault("compile_flags", []).extend([flags] if isinstance(flags, str) else flags)
