"""Collects the lines of one function's tile IR, with the place in the user's source that each came from."""

from __future__ import annotations

import linecache
import re
import threading
from collections import Counter
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any, NamedTuple, Protocol

from jumar.errors import JumarRuntimeError, JumarSyntaxError, JumarValueError, Location, user_frame
from jumar.trace.function import Note, quote

# A symbol is made before any function that uses it, so its text is a mark that `render` replaces.
SYMBOL_MARK = re.compile("\0([^\0 ]*) ([^\0 ]*) [0-9]+\0")
# The compiler takes this many statements and as many buffers. Tracing stops too, lest it unroll for ever.
_MOST_STATEMENTS = 20_000


class Dialect(NamedTuple):
    """How the two dialects differ in evaluating Python."""

    name: str
    # Upstream interprets the adapter's syntax tree, and refuses much of Python. It runs mainline's.
    is_interpreted: bool


ADAPTER = Dialect("adapter", is_interpreted=True)
MAINLINE = Dialect("mainline", is_interpreted=False)


class Kind(Enum):
    FUNCTION = auto()
    KERNEL = auto()
    SCOPE = auto()
    TASK = auto()
    LOOP = auto()
    BRANCH = auto()
    CONDITION = auto()  # a T.If, whose label is its test
    CHOSEN = auto()  # an arm of an `if` that is decided while tracing
    UNROLLED = auto()  # a loop over Python values


class Block:
    """A stretch of the program in which names are visible."""

    def __init__(
        self, kind: Kind, parent: Block | None, *, has_braces: bool = False, label: str = ""
    ) -> None:
        self.kind = kind
        self.label = label
        self.has_braces = has_braces
        self.is_open = True
        self.facts: dict[str, Any] = {}  # what a dialect remembers for as long as the block is open
        self.has_exit = False  # a loop that holds a `break`
        self.depth: int = (parent.depth if parent else 1) + has_braces
        # The nearest block that exists at run time.
        self.real: Block = parent.real if parent and kind in (Kind.CHOSEN, Kind.UNROLLED) else self
        # The nearest loop or branch that the kernel decides.
        self.control: Block | None = self if kind in (Kind.LOOP, Kind.BRANCH) else parent and parent.control


class Late(Protocol):
    """Part of a line whose text is settled only when the whole function has been traced."""

    @property
    def text(self) -> str: ...


class Declaration(Late, Protocol):
    @property
    def is_alias(self) -> bool: ...


class Line(NamedTuple):
    depth: int
    parts: tuple[str | Late, ...]
    location: Location | None
    opens: bool = False


class _Kernel:
    def __init__(self) -> None:
        self.header: Line | None = None
        self.buffers: list[tuple[Declaration, Location]] = []
        self.lines: list[Line] = []


class _Active(threading.local):
    builder: Builder | None = None


active = _Active()


def current() -> Builder:
    """The builder of the function that this thread is tracing."""
    if active.builder is None:
        raise JumarRuntimeError(
            "this operation is outside any kernel", "use it in a function decorated with @T.prim_func"
        )
    return active.builder


class Builder:
    def __init__(self, dialect: Dialect, location: Location) -> None:
        self.dialect = dialect
        self.location = location
        self.blocks = [Block(Kind.FUNCTION, None)]
        self.params: list[Line] = []
        self.outputs: list[Any] = []  # the parameters that the body made
        self.hidden_params: list[Line] = []  # that the caller knows nothing of
        self.options: dict[str, Any] = {}
        self.notes: dict[Note, None] = {}
        self.callers: list[Any] = []  # the tracers of the function and of the macros being expanded
        self.effects = 0  # statements so far that do more than name a value
        self._kernels = [_Kernel()]
        self._line_count = 0
        self._names: Counter[str] = Counter()
        self._columns: dict[int, tuple[CodeType, list[int | None]]] = {}

    def unique(self, name: str) -> str:
        """A name of the IR that reads as `name` and has not been given out."""
        self._names[name] += 1
        count = self._names[name]
        return f"%{name}" if count == 1 else f"%{name}.{count}"

    def here(self) -> Location:
        """The place that the user's code has reached."""
        frame = user_frame()
        if frame is None:
            return self.location
        return Location(frame.f_code.co_filename, frame.f_lineno or 0, self._column(frame) + 1)

    def _column(self, frame: FrameType) -> int:
        code = frame.f_code
        if not hasattr(code, "co_positions"):  # Python 3.10 knows only lines
            line = linecache.getline(code.co_filename, frame.f_lineno)
            return len(line) - len(line.lstrip())
        if id(code) not in self._columns:
            self._columns[id(code)] = code, [position[2] for position in code.co_positions()]
        return self._columns[id(code)][1][frame.f_lasti // 2] or 0

    def warn(self, message: str, fix: str) -> None:
        self.notes[Note(message, fix, self.here())] = None

    def warn_if_interpreted(self, construct: str, fix: str) -> None:
        if self.dialect.is_interpreted:
            self.warn(f"upstream's parser does not support {construct}", fix)

    # ---- Statements ----

    @property
    def block(self) -> Block:
        return self.blocks[-1]

    @property
    def lines(self) -> list[Line]:
        return self._kernels[-1].lines

    def inside(self, kind: Kind) -> Block | None:
        """The innermost open block of that kind."""
        return next((block for block in reversed(self.blocks) if block.kind is kind), None)

    def is_in_task(self, label: str) -> bool:
        """Whether a vector function of that kind is being traced."""
        task = self.inside(Kind.TASK)
        return task is not None and task.label == label

    def _next_line(self) -> Location:
        self._line_count += 1
        if self._line_count > 2 * _MOST_STATEMENTS:
            raise JumarValueError(
                f"this kernel has more than {_MOST_STATEMENTS} statements or buffers",
                "use a run-time loop, such as T.serial, in place of an unrolled one",
            )
        return self.here()

    def emit(self, *parts: str | Late, has_effect: bool = True) -> None:
        self.effects += has_effect
        self.lines.append(Line(self.block.depth, parts, self._next_line()))

    def declare(self, buffer: Declaration, *, in_place: bool = False) -> None:
        """Buffers are static, so all but a task's own stand at the top of their kernel."""
        if in_place or self.inside(Kind.TASK):
            self.emit(buffer, has_effect=False)
        else:
            self._kernels[-1].buffers.append((buffer, self._next_line()))

    def open(self, kind: Kind, *header: str | Late, label: str = "") -> Block:
        if header:
            self.lines.append(Line(self.block.depth, header, self._next_line(), opens=True))
        self.blocks.append(Block(kind, self.block, has_braces=bool(header), label=label))
        return self.block

    def open_else(self) -> Block:
        """Continues the branch that has just been closed."""
        self.lines[-1] = Line(self.block.depth, ("} else {",), None)
        self.blocks.append(Block(Kind.BRANCH, self.block, has_braces=True))
        return self.block

    def close(self, block: Block) -> None:
        """Closes it, with any inner blocks that a `return` or a `break` has jumped out of."""
        while block.is_open:
            closed = self.blocks.pop()
            closed.is_open = False
            if closed.has_braces:
                self.lines.append(Line(self.block.depth, ("}",), None))

    def jump(self, word: str) -> None:
        """A `break` or a `continue` of the innermost run-time loop."""
        loop = self.inside(Kind.LOOP)
        if loop is None:
            raise JumarSyntaxError(f"this {word} is outside any run-time loop", "remove it")
        if loop.label and word == "break":
            raise JumarSyntaxError(f"a {loop.label} loop cannot be left early", "use T.serial loops instead")
        loop.has_exit |= word == "break"
        self.emit(word)

    def open_kernel(self, header: tuple[str | Late, ...], dialect: Dialect) -> Block:
        """Every core runs the whole function, so statements around a kernel become part of its body."""
        if self.inside(Kind.KERNEL):
            raise JumarSyntaxError("one T.Kernel is inside another", "end the first before starting the next")
        if self._kernels[-1].header is not None:
            if self.block.depth > 1:
                raise JumarSyntaxError(
                    "a second T.Kernel is inside a run-time loop or branch", "launch it from the host instead"
                )
            self._kernels.append(_Kernel())
        self.dialect = dialect
        self._kernels[-1].header = Line(0, header, self.here(), opens=True)
        return self.open(Kind.KERNEL)

    # ---- The text ----

    def render(self) -> str:
        lines = [*self.params, *self.hidden_params]
        for kernel in self._kernels:
            if kernel.header is None:
                raise JumarSyntaxError(
                    "this function launches no kernel",
                    "put its work under `with T.Kernel(...)`",
                    self.location,
                )
            buffers = sorted(kernel.buffers, key=lambda entry: entry[0].is_alias)
            declarations = [Line(1, (buffer,), location) for buffer, location in buffers]
            lines += [kernel.header, *declarations, *kernel.lines, Line(0, ("}",), None)]

        files: dict[str, int] = {}
        body = "".join(_render_line(line, files) for line in lines)
        marks = {match[0]: match for match in SYMBOL_MARK.finditer(body)}
        symbols = {mark: self.unique(match[1]) for mark, match in marks.items()}
        head = [f"file {quote(file)}\n" for file in files]
        head += [f"symbol {symbols[mark]}: {match[2]}\n" for mark, match in marks.items()]
        return "".join(head) + SYMBOL_MARK.sub(lambda match: symbols[match[0]], body)


def _render_line(line: Line, files: dict[str, int]) -> str:
    text = "  " * line.depth + "".join([part if isinstance(part, str) else part.text for part in line.parts])
    if at := line.location:
        text += f" @{files.setdefault(at.file, len(files))}:{at.line}" + (
            f":{at.column}" if at.column else ""
        )
    return text + (" {\n" if line.opens else "\n")
