"""The decorators: `prim_func` traces a function, and `macro` traces one into its caller."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from jumar.errors import JumarError, JumarSyntaxError, JumarTypeError, Location
from jumar.trace.buffer import Buffer, Element, Region
from jumar.trace.builder import Builder, Dialect, Line, active, current
from jumar.trace.dtypes import find_dtype
from jumar.trace.expr import Cell, Expr, Level, Variable, Vector, describe, let
from jumar.trace.function import Param, PrimFunc
from jumar.trace.names import Ref
from jumar.trace.source import enclosing_locals
from jumar.trace.tensors import Tensor
from jumar.trace.tracer import Tracer

_DEEPEST_MACRO = 100
_ANNOTATE = 'write it as `{0}: T.Tensor(shape, "float32")` for a tensor, or `{0}: T.int32` for a scalar'


def _as_function(value: object, decorator: str) -> FunctionType:
    function = value.__func__ if isinstance(value, staticmethod) else value
    if not isinstance(function, FunctionType):
        raise JumarTypeError(f"{decorator} takes a function, not {describe(value)}", "put it above a `def`")
    return function


def trace(value: object, dialect: Dialect) -> PrimFunc:
    """`dialect` holds until a T.Kernel says otherwise."""
    function = _as_function(value, "@T.prim_func")
    location = Location(function.__code__.co_filename, function.__code__.co_firstlineno)
    builder = Builder(dialect, location)
    tracer = Tracer(builder, function)
    builder.callers.append(tracer)
    outer, active.builder = active.builder, builder
    try:
        params = _declare_parameters(tracer, function)
        if tracer.run() is not None:
            raise JumarSyntaxError(
                "a kernel cannot return a value",
                "store it in a tensor parameter, and list that in out_idx",
                location,
            )
        body = builder.render()
    finally:
        active.builder = outer
    return PrimFunc(function.__name__, builder.dialect.name, location, params, tuple(builder.notes), body)


def _declare_parameters(tracer: Tracer, function: FunctionType) -> tuple[Param, ...]:
    builder, params = tracer.builder, []
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    is_postponed = any(type(parameter.annotation) is str for parameter in parameters)
    scope = enclosing_locals(function) if is_postponed else {}
    for parameter in parameters:
        name = parameter.name
        annotation = _evaluate(parameter, function, scope, builder.location)
        value: Buffer | Variable
        if isinstance(annotation, Tensor):
            value = Buffer(annotation.shape, annotation.dtype, "gm")
            builder.params.append(Line(0, ("tensor ", value, f": {value.type_text}"), builder.location))
            params.append(Param(name, value.dtype, value.shape, is_tensor=True))
        elif kind := find_dtype(getattr(annotation, "kind", annotation)):
            value = Variable(kind, Level.LAUNCH)
            builder.params.append(Line(0, ("scalar ", value, f": {kind.text}"), builder.location))
            params.append(Param(name, kind.name, (), is_tensor=False))
        else:
            message = f"the parameter `{name}` is not annotated as a tensor or a scalar"
            raise JumarTypeError(message, _ANNOTATE.format(name), builder.location)
        tracer.bind(name, value)
        scope.setdefault(name, value)
    return tuple(params)


def _evaluate(
    parameter: inspect.Parameter, function: FunctionType, scope: dict[str, Any], at: Location
) -> Any:
    """The annotation's value. It is text under `from __future__ import annotations`, or when quoted."""
    annotation = parameter.annotation
    try:
        for _ in range(2):
            if type(annotation) is str and find_dtype(annotation) is None:
                annotation = eval(annotation, function.__globals__ | scope)
    except JumarError as error:
        error.location = at
        raise
    except (NameError, SyntaxError) as error:
        message = f"the annotation of `{parameter.name}` cannot be evaluated: {error}"
        raise JumarTypeError(message, "define the names in it before the kernel", at) from None
    return annotation.__name__ if isinstance(annotation, type) else annotation


def macro(function: Callable[..., Any] | None = None, *, hygienic: bool = True) -> Any:
    """Makes a function part of every kernel that calls it, under the kernel's rules for Python.

    A macro sees the names around its own definition or, unless `hygienic`, those of its caller.
    """
    if function is None:
        return functools.partial(macro, hygienic=hygienic)
    body = _as_function(function, "@T.macro")
    signature = inspect.signature(body, follow_wrapped=False)

    @functools.wraps(body)
    def expand(*args: Any, **keywords: Any) -> Any:
        builder = current()
        if len(builder.callers) > _DEEPEST_MACRO:
            raise JumarSyntaxError(
                f"macros call each other more than {_DEEPEST_MACRO} deep",
                "end the recursion with a compile-time condition, or use a loop",
            )
        try:
            arguments = signature.bind(*args, **keywords)
        except TypeError as error:
            raise JumarTypeError(
                f"{body.__name__}: {error}", f"call it as {body.__name__}{signature}"
            ) from None
        arguments.apply_defaults()
        tracer = Tracer(builder, body, None if hygienic else builder.callers[-1])
        for name, value in arguments.arguments.items():
            is_lazy = builder.dialect.is_interpreted
            tracer.bind(name, value if is_lazy else _pass(value, signature.parameters[name].annotation))
        builder.callers.append(tracer)
        try:
            return tracer.run()
        finally:
            builder.callers.pop()

    return expand


def _pass(value: object, annotation: object) -> object:
    """Mainline passes an expression by value, unless the parameter is a `T.Ref`."""
    if isinstance(value, Region):
        return value.frozen()
    if annotation is Ref or (isinstance(annotation, str) and annotation.rpartition(".")[2] == "Ref"):
        if not isinstance(value, (Cell, Element, Vector)):
            raise JumarTypeError(
                "a T.Ref parameter needs something that can be assigned", "pass a variable or an element"
            )
        return Ref(value.frozen() if isinstance(value, Element) else value)
    if isinstance(value, Vector):
        return value.settled()
    return let(value) if isinstance(value, Expr) and value.level is not Level.LAUNCH else value


def prim_func_of(dialect: Dialect) -> Callable[..., Any]:
    def prim_func(func: object = None, private: bool = False, check_well_formed: bool = True) -> Any:
        """Traces a kernel. Its parameters are annotated as tensors or scalars."""
        return prim_func if func is None else trace(func, dialect)

    return prim_func
