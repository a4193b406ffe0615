"""Tracing in the eager style, where a body declares its own tensors and takes sizes from them."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

from jumar.errors import (
    JumarAttributeError,
    JumarRuntimeError,
    JumarSyntaxError,
    JumarTypeError,
    JumarValueError,
)
from jumar.trace.buffer import Buffer
from jumar.trace.builder import MAINLINE, Kind, active
from jumar.trace.dtypes import FP4, I32, TypeName
from jumar.trace.entry import evaluate_annotation, new_builder, run_trace
from jumar.trace.expr import Expr, new_symbol
from jumar.trace.function import PrimFunc
from jumar.trace.maths import ConstantInt
from jumar.trace.parameters import declare_parameter, ptr
from jumar.trace.source import definition_of, enclosing_locals
from jumar.trace.tensors import Tensor
from jumar.trace.tracer import Tracer


class Source(NamedTuple):
    """Where a call gives a constant its value."""

    parameter: str = ""
    rank: int = 0
    axis: int = 0
    is_stride: bool = False
    factor: int = 1  # torch counts float4 in pairs


class _Declared(Exception):
    """Ends a run that was only to find the sources."""


class _Undeclared:
    """Stands for an argument until its annotation, so that `if bias is not None:` can lead up to that."""

    description = "an argument that has not been annotated yet"

    def __getattr__(self, name: str) -> NoReturn:
        raise JumarAttributeError(f"this needs `.{name}` of {self.description}", "annotate it first")


def own_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Those of a function, without the ones in functions that it defines."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from own_statements(child)


def constant_named(name: str) -> Any:
    tracer = active.builder.callers[0] if active.builder else None
    if not isinstance(tracer, _EagerTracer):
        raise JumarRuntimeError(
            "T.const works only in a @tilelang.jit function that holds its T.Kernel itself",
            "use T.dynamic, or make the size an argument of the factory",
        )
    return tracer.constant(name)


class _EagerTracer(Tracer):
    """Without `constants` they are symbols, and the run ends once every parameter is declared."""

    def __init__(
        self, function: FunctionType, undeclared: set[str], constants: Mapping[str, int] | None
    ) -> None:
        super().__init__(new_builder(function, MAINLINE), function)
        self.undeclared = undeclared
        self.symbols: dict[str, Expr] = {}
        self.tensors: list[Buffer] = []
        self._constants = constants

    def constant(self, name: str) -> Any:
        if self._constants is None:
            return self.symbols.setdefault(name, new_symbol(name, I32))
        if name not in self._constants:
            fix = "call T.const before the annotations, and use each name as a dimension or a stride"
            raise JumarValueError(f"no tensor gives `{name}` a value", fix)
        return ConstantInt(self._constants[name])

    def annotate(self, name: str, annotation: Callable[[], Any]) -> None:
        if name not in self.undeclared:
            return
        if self.builder.block.real.kind is not Kind.FUNCTION:
            raise JumarSyntaxError(f"`{name}` is annotated inside a kernel", "move this line before T.Kernel")
        value = declare_parameter(self.builder, annotation())
        if value is None:
            raise JumarTypeError(
                f"this annotates `{name}` as neither a tensor nor a scalar", "remove the line"
            )
        self.bind(name, value)
        self.undeclared.remove(name)
        if isinstance(value, Buffer):
            self.tensors.append(value)
        if self._constants is None and not self.undeclared:
            raise _Declared

    def source_of(self, symbol: Expr) -> Source:
        for tensor in self.tensors:
            for is_stride, sizes in enumerate((tensor.shape, tensor.own_strides or ())):
                for axis in (axis for axis, size in enumerate(sizes) if size is symbol):
                    is_packed = tensor.kind is FP4 and (axis == len(sizes) - 1) != is_stride
                    return Source(tensor.name or "", len(sizes), axis, bool(is_stride), 1 + is_packed)
        return Source()


class EagerBody:
    """A function whose run-time parameters are annotated in its signature, or by statements of its body."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        scope, location = enclosing_locals(function), new_builder(function, MAINLINE).location
        annotations = {
            name: evaluate_annotation(each, function, scope, location) for name, each in parameters.items()
        }
        self._in_signature = {
            name: each
            for name, each in annotations.items()
            if each is ptr or isinstance(each, Tensor | TypeName | ptr)
        }
        self.run_time = set(self._in_signature) | {
            statement.target.id
            for statement in own_statements(definition_of(function.__code__))
            if isinstance(statement, ast.AnnAssign)
            and statement.value is None
            and isinstance(statement.target, ast.Name)
            and statement.target.id in parameters
            and not hasattr(builtins, ast.unparse(statement.annotation))
        }

    def find_constants(self, fixed: Mapping[str, Any]) -> dict[str, Source]:
        tracer = _EagerTracer(self._function, self.run_time - set(fixed), None)
        with contextlib.suppress(_Declared):
            self._run(tracer, fixed)
        return {name: tracer.source_of(symbol) for name, symbol in tracer.symbols.items()}

    def trace(self, fixed: Mapping[str, Any], constants: Mapping[str, int]) -> PrimFunc:
        return self._run(_EagerTracer(self._function, self.run_time - set(fixed), constants), fixed)

    def _run(self, tracer: _EagerTracer, fixed: Mapping[str, Any]) -> PrimFunc:
        def declare_parameters() -> None:
            for name, value in {**dict.fromkeys(tracer.undeclared, _Undeclared()), **fixed}.items():
                tracer.bind(name, value)
            for name, annotation in self._in_signature.items():
                tracer.annotate(name, lambda annotation=annotation: annotation)  # type: ignore[misc]

        return run_trace(tracer, self._function.__name__, declare_parameters)
