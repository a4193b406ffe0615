"""The loops and the `with` blocks that both dialects have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jumar.errors import JumarSyntaxError, JumarValueError
from jumar.trace import maths
from jumar.trace.buffer import product
from jumar.trace.builder import Block, Builder, Dialect, Kind, Late, current
from jumar.trace.dtypes import I32, common_dtype
from jumar.trace.expr import Expr, Index, Level, Variable, as_expr, as_index, known, let, promote, truth

__all__ = ["Else", "If", "Parallel", "Then", "evaluate", "grid", "loop_break", "serial", "unroll"]

# Opens one or more blocks. Returns the outermost, and what the `for` or `with` statement binds.
_Opener = Callable[[Builder], tuple[Block, Any]]


class Frame:
    """A block for a `with` statement."""

    def __init__(self, opener: _Opener) -> None:
        self._opener = opener
        self.finish: Callable[[Block], None] | None = None  # looks at the block once all of it is traced

    def __enter__(self) -> Any:
        self._block, value = self._opener(current())
        return value

    def __exit__(self, error: object, *details: object) -> None:
        current().close(self._block)
        if self.finish and error is None:
            self.finish(self._block)


class Loop:
    """A run-time loop. Its body is traced once."""

    def __init__(self, opener: _Opener) -> None:
        self._opener = opener

    def open(self) -> tuple[Block, Any]:
        return self._opener(current())

    def __iter__(self) -> Iterator[Any]:
        """Serves a `for` statement in a function that is not rewritten."""
        current().warn_if_interpreted("a run-time loop in a plain function", "decorate it with @T.macro")
        block, variables = self.open()
        yield variables
        current().close(block)


def launch(blocks: Index, cores: str | Late, dialect: Dialect, indices: Callable[[], Any]) -> Frame:
    size = as_expr(as_index(blocks, "the number of blocks"))
    if size.level is not Level.LAUNCH:
        raise JumarValueError(
            f"the number of blocks, `{size}`, is not known when the kernel is launched",
            "compute it from constants, symbols and scalar parameters",
        )
    header = (f"kernel grid({size.text})", f" {cores}" if isinstance(cores, str) else cores)
    return Frame(lambda builder: (builder.open_kernel(header, dialect), indices()))


def _open_for(
    builder: Builder, start: Index, stop: Index, suffix: str = "", label: str = ""
) -> tuple[Block, Expr]:
    variable = Variable(common_dtype(I32, promote((start, stop))))
    bounds = f": {variable.kind.text} in {as_expr(start).text}, {as_expr(stop).text} {suffix}".rstrip()
    return builder.open(Kind.LOOP, "for ", variable, bounds, label=label), variable


def counted(start: Index, stop: Index | None, step: Index | None = None, suffix: str = "") -> Loop:
    """A loop with the arguments of `range`."""
    first, last = (
        as_index(bound, "a loop's bound") for bound in ((0, start) if stop is None else (start, stop))
    )
    stride = 1 if step is None else as_index(step, "a loop's step")
    if known(stride) == 0:
        raise JumarValueError("a loop's step cannot be 0", "use a positive or a negative step")
    if known(stride) == 1:
        return Loop(lambda builder: _open_for(builder, first, last, suffix))

    def open_stepped(builder: Builder) -> tuple[Block, Expr]:
        builder.warn_if_interpreted(
            "a loop with a step", "count the trips, and compute the index from the trip"
        )
        origin, size = let(as_expr(first)), let(as_expr(stride))
        trips = (last - origin + size - maths.if_then_else(size > 0, 1, -1)) // size
        block, trip = _open_for(builder, 0, trips, suffix)
        return block, let(origin + trip * size)

    return Loop(open_stepped)


def serial(
    start: Index, stop: Index | None = None, step: Index | None = None, *, annotations: object = None
) -> Loop:
    """A run-time loop, with the arguments of `range`. In a `for` statement, `range` means this."""
    return counted(start, stop, step)


def unroll(
    start: Index,
    stop: Index | None = None,
    step: Index | None = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
    annotations: object = None,
) -> Loop:
    """As `serial`. Unrolling changes no value, and the index is a run-time value all the same."""
    if explicit and unroll_factor is not None:
        raise JumarValueError("`explicit` and `unroll_factor` exclude each other", "give only one")
    return counted(start, stop, step)


def _nest(name: str, extents: Sequence[Index], suffix: str) -> Loop:
    if not extents:
        raise JumarValueError(f"{name} needs at least one extent", f"write {name}(n)")
    sizes = [as_index(extent, "a loop's extent") for extent in extents]
    label = name if suffix or len(sizes) > 1 else ""

    def open_nest(builder: Builder) -> tuple[Block, Any]:
        blocks, variables = zip(*[_open_for(builder, 0, size, suffix, label) for size in sizes], strict=True)
        return blocks[0], variables if len(variables) > 1 else variables[0]

    return Loop(open_nest)


def grid(*extents: Index) -> Loop:
    """Nested serial loops, one for each extent, the last innermost."""
    return _nest("T.grid", extents, "")


def Parallel(
    *extents: Index,
    coalesced_width: int | None = None,
    loop_layout: object = None,
    annotations: object = None,
) -> Loop:
    """Nested loops whose iterations are independent, so that the Vector unit can run many at once."""
    return _nest("T.Parallel", extents, "parallel")


def persistent(
    domain: Sequence[Index], wave_size: Index, index: Index, group_size: Index, suffix: str = ""
) -> Loop:
    """Visits the tasks index, index + wave_size, ..., numbered within groups of the last dimension."""
    if not isinstance(domain, Sequence) or not domain:
        raise JumarValueError("the domain must list at least one extent", "write T.Persistent([m, n], ...)")
    *outer, last = (as_index(size, "an extent of the domain") for size in domain)
    for name, size in (("wave_size", wave_size), ("group_size", group_size)):
        if (value := known(size)) is not None and value <= 0:
            raise JumarValueError(f"`{name}` is {value}", "make it positive")

    def open_persistent(builder: Builder) -> tuple[Block, Any]:
        width = let(as_expr(maths.max(1, maths.min(group_size, last)) if outer else 1))
        total = product([maths.ceildiv(last, width), *outer, width])
        block, wave = _open_for(builder, 0, maths.ceildiv(total - index, wave_size), suffix)
        task = let(wave * wave_size + index)
        if not outer:
            return block, task
        rest, coordinates = let(task // width), []
        for size in reversed(outer):
            coordinates.append(let(rest % size))
            rest = let(rest // size)
        column = let(rest * width + task % width)
        if known(last % width) != 0:
            if known(last % width) and builder.dialect.is_interpreted:
                builder.warn(
                    "upstream visits the wrong tiles when the group size does not divide the last extent",
                    "pass a group_size that divides it",
                )
            builder.open(Kind.BRANCH, "if ", column, f" < {as_expr(last).text}")
        return block, (*reversed(coordinates), column)

    return Loop(open_persistent)


def loop_break() -> None:
    """Leaves the innermost run-time loop."""
    current().jump("break")


def evaluate(value: object) -> None:
    """Operations take effect where they are called, so this has nothing left to do."""


def If(condition: object) -> Frame:
    """A run-time branch, spelled out. It holds `with T.Then():` and perhaps `with T.Else():`."""
    return Frame(lambda builder: (builder.open(Kind.CONDITION, label=truth(condition).text), None))


def _condition(builder: Builder) -> str:
    if builder.block.kind is not Kind.CONDITION:
        raise JumarSyntaxError("T.Then and T.Else belong directly inside T.If", "add `with T.If(condition):`")
    return builder.block.label


def Then() -> Frame:
    """The arm of a `T.If` that runs when its condition holds."""
    return Frame(lambda builder: (builder.open(Kind.BRANCH, f"if {_condition(builder)}"), None))


def Else() -> Frame:
    """The arm of a `T.If` that runs otherwise. It follows `T.Then`."""

    def open_arm(builder: Builder) -> tuple[Block, None]:
        header = (f"if {_condition(builder)}",)
        before = [line.parts for line in builder.lines if line.depth == builder.block.depth][-2:]
        if before != [header, ("}",)]:
            raise JumarSyntaxError("T.Else must directly follow T.Then", "add `with T.Then():` before it")
        return builder.open_else(), None

    return Frame(open_arm)
