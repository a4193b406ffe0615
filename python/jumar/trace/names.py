"""What the names of a kernel or a macro mean: what assignment does, and how long a name lasts."""

from __future__ import annotations

import builtins
import difflib
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from jumar.errors import JumarNameError, JumarTypeError
from jumar.trace import maths
from jumar.trace.buffer import Area, Buffer, Element, Region
from jumar.trace.builder import Block, Builder, Kind, current
from jumar.trace.dtypes import BOOL, I32
from jumar.trace.expr import Cell, Expr, Level, Variable, is_scalar, let
from jumar.trace.rewrite import TRACER
from jumar.trace.source import closure_of
from jumar.trace.values import Named, Vector, describe

_CARRY = "to carry a value out of a loop or a branch, make it with `{} = T.alloc_var(dtype)`"


class meta_var:
    """Binds a value as it is: `x = T.meta_var(e)` computes nothing, and `x` then stands for `e`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __iter__(self) -> Iterator[meta_var]:
        return map(meta_var, self.value)


class Ref:
    """As the annotation of a macro's parameter: assigning to the parameter assigns to the argument."""

    def __init__(self, target: Cell | Element | Vector) -> None:
        self.target = target


class _Binding(NamedTuple):
    value: Any
    block: Block
    is_assignment: bool  # rather than a parameter or a loop's target


def _extreme(name: str) -> Callable[..., Any]:
    """Python's `min` or `max`, for run-time values too."""

    def extreme(*values: Any, **options: Any) -> Any:
        if len(values) < 2 or options or not any(isinstance(value, Expr) for value in values):
            return getattr(builtins, name)(*values, **options)
        current().warn_if_interpreted(f"Python's `{name}` on run-time values", f"use T.{name}")
        return getattr(maths, name)(*values)

    return extreme


_BUILTINS = {name: _extreme(name) for name in ("min", "max")}


class Names:
    """The names of one call of a traced function. A name lasts as long as the block that bound it."""

    def __init__(self, builder: Builder, function: FunctionType, caller: Names | None = None) -> None:
        self.builder = builder
        self._bound: dict[str, list[_Binding]] = {}
        self._closure = closure_of(function)
        self._globals = function.__globals__
        self._outer: Names | None = caller or self._closure.get(TRACER)

    @property
    def declared(self) -> _Declarations:
        return _Declarations(self)

    def __getitem__(self, name: str) -> Any:
        bindings = self._bound.get(name)
        if bindings:
            binding = bindings[-1] if bindings[-1].block.is_open else self._after_block(name, bindings)
            if binding is not None:
                return binding.value.target if isinstance(binding.value, Ref) else binding.value
        if name in self._closure:
            return self._closure[name]
        if self._outer is not None and self._outer.has(name):
            return self._outer[name]
        for scope in (self._globals, _BUILTINS, vars(builtins)):
            if name in scope:
                return scope[name]
        raise self._undefined(name)

    def has(self, name: str) -> bool:
        outer = self._outer is not None and self._outer.has(name)
        return name in self._bound or name in self._closure or name in self._globals or outer

    def __setitem__(self, name: str, value: object) -> None:
        old = self._current(name)
        if isinstance(old, Ref) and isinstance(old.target, Vector):
            old = old.target
        if isinstance(old, Vector) and old.takes(value):
            return
        place = old.target if isinstance(old, Ref) else old if isinstance(old, Cell) else None
        is_new_cell = isinstance(value, Cell) and value.name is None
        if isinstance(place, (Cell, Element)) and is_scalar(value) and not is_new_cell:
            place.assign(value)
        elif isinstance(old, Ref):
            raise JumarTypeError(
                f"`{name}` refers to a scalar, but this is {describe(value)}", "use a new name"
            )
        else:
            self.bind(name, self._settle(name, value), is_assignment=True)

    def bind(self, name: str, value: object, *, is_assignment: bool = False) -> None:
        _give_name(value, name)
        block = self.builder.block
        kept = [b for b in self._bound.get(name, ()) if b.block.real.is_open and b.block is not block]
        self._bound[name] = [*kept, _Binding(value, block, is_assignment)]

    def _settle(self, name: str, value: object) -> object:
        """What an assignment binds: the value at this point, whatever happens to memory afterwards."""
        if isinstance(value, meta_var):
            return value.value
        if isinstance(value, Region):
            return value.frozen()
        if isinstance(value, Vector):
            return value.settled()
        if not isinstance(value, Expr) or (isinstance(value, Cell) and value.name is None):
            return value
        if value.constant is not None and value.kind in (I32, BOOL):
            return bool(value) if value.kind is BOOL else maths.ConstantInt(value)
        # The grid may need it, or in mainline a buffer's size, and those are computed before any statement.
        early = (Kind.FUNCTION,) if self.builder.dialect.is_interpreted else (Kind.FUNCTION, Kind.KERNEL)
        if value.level is Level.LAUNCH and self.builder.block.real.kind in early:
            return value
        return let(value)

    def _current(self, name: str) -> object:
        """What the name holds, here or in the kernel around a macro."""
        if visible := self._visible(name):
            return visible.value
        return self._closure.get(name) if self._outer is None else self._outer._current(name)

    def _visible(self, name: str) -> _Binding | None:
        return next((b for b in reversed(self._bound.get(name, ())) if b.block.real.is_open), None)

    def _after_block(self, name: str, bindings: list[_Binding]) -> _Binding | None:
        """The binding to read when the block that made the latest one has ended."""
        latest = bindings[-1]
        if not self.builder.dialect.is_interpreted:
            if not latest.block.real.is_open:
                if isinstance(latest.value, (Expr, Area, Vector)):
                    raise self._undefined(name)
                self._warn_if_unconditional(name, latest)
            return latest
        visible = self._visible(name)
        if visible is latest and latest.block.kind is Kind.CHOSEN:
            self.builder.warn(
                f"upstream forgets the value that `{name}` was given under an `if`, even a compile-time one",
                f"assign it once, as `{name} = a if condition else b`",
            )
        elif visible is not None and visible is not latest and latest.is_assignment:
            self.builder.warn(
                f"`{name}` has its earlier value here: an assignment lasts only to the end of its block",
                _CARRY.format(name),
            )
        return visible

    def _warn_if_unconditional(self, name: str, latest: _Binding) -> None:
        """The body of a run-time loop or branch is traced once, so a Python number changes there once."""
        control, earlier = latest.block.control, self._visible(name)
        if control is None or control.is_open or earlier is None or not isinstance(latest.value, int | float):
            return
        if isinstance(earlier.value, Expr) or (is_scalar(earlier.value) and earlier.value != latest.value):
            self.builder.warn(
                f"`{name}` is a Python number, so here and upstream it is {latest.value} "
                "however often the loop or branch that assigned it runs",
                _CARRY.format(name),
            )

    def _undefined(self, name: str) -> JumarNameError:
        if name in self._bound:
            what = "allocate it" if isinstance(self._bound[name][-1].value, Buffer) else "use T.alloc_var"
            return JumarNameError(
                f"`{name}` is read after the end of the block that gave it a value",
                f"{what} before that block",
            )
        close = difflib.get_close_matches(name, [*self._bound, *self._closure, *self._globals], n=1)
        fix = f"did you mean `{close[0]}`?" if close else "give it a value before this line"
        if name == "vid" and self.builder.dialect.is_interpreted:
            fix = "name both indices, as in `with T.Kernel(n, is_npu=True) as (cid, vid)`"
        return JumarNameError(f"`{name}` is not defined", fix)


class _Declarations:
    """Takes the targets of `for` and `with`."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def __setitem__(self, name: str, value: object) -> None:
        self._names.bind(name, value)


def _give_name(value: object, name: str) -> None:
    if isinstance(value, Named):
        value.name = value.name or name
    elif isinstance(value, (list, tuple)):
        for position, item in enumerate(value):
            if isinstance(item, (Buffer, Variable, Vector)):
                _give_name(item, f"{name}_{position}")
