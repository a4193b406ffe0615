"""What a rewritten function calls for its control flow.

A Python value decides a branch while tracing. A run-time value makes it part of the kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from jumar.errors import JumarAssertionError, JumarSyntaxError, JumarTypeError
from jumar.trace import expr, maths
from jumar.trace.builder import Block, Builder, Kind
from jumar.trace.control import Frame, Loop, serial
from jumar.trace.dtypes import find_dtype
from jumar.trace.expr import Cell, Expr, Level
from jumar.trace.function import quote
from jumar.trace.names import Names
from jumar.trace.rewrite import rewritten
from jumar.trace.short import Short, lanewise
from jumar.trace.values import Vector, describe

_Later = Callable[[], Any]


def _is_run_time(value: object) -> bool:
    return isinstance(value, Expr) and value.constant is None


class _Construct:
    """An `if` or a loop that is being traced."""

    def __init__(self, block: Block | None, *, is_loop: bool = False, is_endless: bool = False) -> None:
        self.block = block
        self.is_loop = is_loop
        self.is_endless = is_endless


class Tracer(Names):
    def __init__(self, builder: Builder, function: FunctionType, caller: Names | None = None) -> None:
        super().__init__(builder, function, caller)
        self._function = function
        self._constructs: list[_Construct] = []
        self._outer_blocks = len(builder.blocks)

    def run(self) -> Any:
        result = FunctionType(rewritten(self._function.__code__), self._function.__globals__)(self)
        for block in self.builder.blocks[self._outer_blocks :][:1]:
            self.builder.close(block)
        return result

    # ---- Expressions ----

    def _guarded(self, side: _Later) -> Any:
        """Evaluates a side of an expression that the kernel may skip."""
        effects = self.builder.effects
        value = side()
        if self.builder.effects != effects:
            raise JumarSyntaxError(
                "an operation is inside a run-time `and`, `or` or conditional expression",
                "put it under an `if` statement",
            )
        return value

    def logic(self, word: str, first: _Later, *rest: _Later) -> Any:
        value = first()
        for side in rest:
            if _is_run_time(value):
                right = self._guarded(side)
                value = expr.logic(word, value, right if isinstance(right, Expr) else bool(right))
            elif bool(value) == (word == "or"):
                break
            else:
                value = side()
        return value

    def negate(self, value: object) -> object:
        if isinstance(value, Short):
            return value == 0
        return ~expr.truth(value) if _is_run_time(value) else not value

    def choose(self, condition: object, if_true: _Later, if_false: _Later) -> Any:
        if not _is_run_time(condition):
            return if_true() if condition else if_false()
        self.builder.warn_if_interpreted("`a if c else b` with a run-time `c`", "use T.if_then_else(c, a, b)")
        if self.builder.is_in_task("simd"):
            return maths.choose_in_branches(condition, if_true, if_false)
        return lanewise(expr.choose)(condition, self._guarded(if_true), self._guarded(if_false))

    def chain(self, left: object, *links: tuple[Callable[[Any, Any], Any], _Later]) -> Any:
        result: Any = True
        for compare, side in links:
            right = side()
            test = compare(left, right)
            result = expr.logic("and", result, test) if _is_run_time(result) else test
            if not _is_run_time(result) and not result:
                return result
            left = right
        if _is_run_time(result) and self.builder.dialect.is_interpreted:
            self.builder.warn("upstream reads `a < b < c` as `(a < b) < c`", "write `a < b and b < c`")
        return result

    def walrus(self, name: str, value: object) -> Any:
        self[name] = value
        return self[name]

    # ---- Simple statements ----

    def discard(self, value: object) -> None:
        if isinstance(value, (Frame, Loop)):
            word = "with" if isinstance(value, Frame) else "for ... in"
            raise JumarSyntaxError(
                "this does nothing by itself", f"write `{word}` in front, and give it a body"
            )
        if isinstance(value, FunctionType):
            raise JumarSyntaxError(f"`{value.__name__}` is named but not called", "add the parentheses")

    def snapshot(self, value: Any) -> Any:
        """Reads all of an assignment's right side before any of its targets changes."""
        if type(value) in (tuple, list) and any(isinstance(item, (Expr, Vector, tuple)) for item in value):
            return type(value)(x.settled() if isinstance(x, Vector) else self.snapshot(x) for x in value)
        is_new_cell = isinstance(value, Cell) and value.name is None
        if isinstance(value, Expr) and value.level is Level.MEMORY and not is_new_cell:
            return expr.let(value)
        return value

    def annotate(self, name: str, annotation: _Later) -> None:
        """A statement such as `A: T.Tensor(...)`, which only the eager style gives a meaning."""

    def annotated(self, annotation: object, value: object) -> object:
        kind = find_dtype(annotation)
        return expr.convert(value, kind) if kind is not None and expr.is_scalar(value) else value

    def check(self, condition: object, message: _Later) -> None:
        is_conditional = any(block.kind is Kind.BRANCH for block in self.builder.blocks)
        if _is_run_time(condition) or (not condition and is_conditional):
            test = expr.truth(condition if isinstance(condition, Expr) else False)
            self.builder.emit(f"assert {test.text}, {quote(str(message()))}")
        elif not condition:
            raise JumarAssertionError(str(message()), "build the kernel with arguments that satisfy this")

    def leave_function(self, word: str) -> None:
        if any(block.kind in (Kind.LOOP, Kind.BRANCH) for block in self.builder.blocks[self._outer_blocks :]):
            fix = (
                "use `assert`" if word == "raise" else "put the statements that it would skip under an `else`"
            )
            raise JumarSyntaxError(f"a kernel cannot hold `{word}` inside a run-time loop or branch", fix)

    # ---- Branches ----

    def begin_if(self, condition: object) -> bool:
        """Returns whether to trace the first arm."""
        block = None
        if _is_run_time(condition):
            block = self.builder.open(Kind.BRANCH, f"if {expr.truth(condition).text}")
        elif condition:
            block = self.builder.open(Kind.CHOSEN)
        self._constructs.append(_Construct(block))
        return block is not None

    def begin_else(self) -> bool:
        construct = self._constructs[-1]
        if construct.block is None:
            construct.block = self.builder.open(Kind.CHOSEN)
        elif construct.block.kind is Kind.BRANCH:
            self.builder.close(construct.block)
            construct.block = self.builder.open_else()
        else:
            return False
        return True

    def end_if(self) -> None:
        block = self._constructs.pop().block
        if block is not None:
            self.builder.close(block)

    # ---- Loops ----

    def loop_maker(self, function: Any) -> Any:
        return serial if function is range else function

    def begin_for(self, items: Any) -> Iterable[Any]:
        if isinstance(items, range):
            items = serial(items.start, items.stop, items.step)
        if isinstance(items, Loop):
            block, variables = items.open()
            self._constructs.append(_Construct(block, is_loop=True))
            return [variables]
        if not isinstance(items, Iterable):
            raise JumarTypeError(f"{describe(items)} cannot be looped over", "use range or T.serial")
        self.builder.warn_if_interpreted("a loop over Python values", "use range or T.serial")
        self._constructs.append(_Construct(self.builder.open(Kind.UNROLLED), is_loop=True))
        return items

    def begin_while(self, test: _Later) -> bool:
        builder = self.builder
        start = len(builder.lines)
        block = builder.open(Kind.LOOP, "while true")
        condition = test()
        is_known = not _is_run_time(condition)
        if is_known and not condition:
            builder.close(block)
            del builder.lines[start:]
            return False
        if not is_known and len(builder.lines) == start + 1:
            header = f"while {expr.truth(condition).text}"
            builder.lines[start] = builder.lines[start]._replace(parts=(header,))
        elif not is_known:  # the test needs statements of its own, on every trip
            exit_branch = builder.open(Kind.BRANCH, f"if {(~expr.truth(condition)).text}")
            builder.emit("break")
            builder.close(exit_branch)
        self._constructs.append(_Construct(block, is_loop=True, is_endless=is_known))
        return True

    def end_loop(self) -> None:
        construct = self._constructs.pop()
        assert construct.block is not None
        if construct.is_endless and not construct.block.has_exit:
            raise JumarSyntaxError(
                "this loop would never end: its condition is always true, and it has no `break`",
                "keep what the condition tests in a variable from T.alloc_var",
            )
        self.builder.close(construct.block)

    def jump(self, word: str) -> bool:
        """A `break` or a `continue`. Returns whether Python itself should take it."""
        position = max(i for i, construct in enumerate(self._constructs) if construct.is_loop)
        loop = self._constructs[position].block
        assert loop is not None
        if loop.kind is Kind.LOOP:
            fix = "use T.loop_break()" if word == "break" else "put the rest of the body under an `if`"
            self.builder.warn_if_interpreted(f"`{word}`", fix)
            self.builder.jump(word)
            return False
        inner = self.builder.blocks[self.builder.blocks.index(loop) + 1 :]
        if any(block.kind is Kind.BRANCH for block in inner):
            raise JumarSyntaxError(
                f"`{word}` depends on a run-time value, but a loop over Python values is expanded first",
                "loop over range(...) instead",
            )
        for block in inner[:1]:
            self.builder.close(block)
        del self._constructs[position + 1 :]
        return True
