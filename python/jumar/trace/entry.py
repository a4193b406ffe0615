"""The decorators: `prim_func` traces a function, and `macro` traces one into its caller."""

from __future__ import annotations

import functools
import inspect
import re
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any

from jumar.errors import JumarError, JumarSyntaxError, JumarTypeError, Location
from jumar.trace.buffer import Element, Region
from jumar.trace.builder import Builder, Dialect, active, current
from jumar.trace.dtypes import find_dtype
from jumar.trace.expr import Cell, Expr, Level, let
from jumar.trace.function import PrimFunc
from jumar.trace.names import Ref
from jumar.trace.parameters import declare_parameter, describe_parameter, output_positions
from jumar.trace.source import enclosing_locals
from jumar.trace.tracer import Tracer
from jumar.trace.values import Vector, describe

_DEEPEST_MACRO = 100
_ANNOTATE = 'write it as `{0}: T.Tensor(shape, "float32")` for a tensor, or `{0}: T.int32` for a scalar'


def _as_function(value: object, decorator: str) -> FunctionType:
    function = value.__func__ if isinstance(value, staticmethod) else value
    if not isinstance(function, FunctionType):
        raise JumarTypeError(f"{decorator} takes a function, not {describe(value)}", "put it above a `def`")
    return function


def new_builder(function: FunctionType, dialect: Dialect) -> Builder:
    """`dialect` holds until a T.Kernel says otherwise."""
    return Builder(dialect, Location(function.__code__.co_filename, function.__code__.co_firstlineno))


def run_trace(tracer: Tracer, name: str, declare_parameters: Callable[[], None]) -> PrimFunc:
    builder = tracer.builder
    builder.callers.append(tracer)
    outer, active.builder = active.builder, builder
    try:
        declare_parameters()
        returned = tracer.run()
        values = [line.parts[1] for line in builder.params]
        outputs = output_positions(builder, values, returned)
        params, body = tuple(map(describe_parameter, values)), builder.render()
    except TypeError as error:
        if explained := _explained(error):
            raise explained from None
        raise
    finally:
        active.builder = outer
    notes = tuple(builder.notes)
    return PrimFunc(
        name, builder.dialect.name, builder.location, params, notes, body, outputs, builder.options
    )


def _explained(error: TypeError) -> TypeError | None:
    """Python's own complaint about a call's arguments, with the place and what to do."""
    if isinstance(error, JumarError) or not re.match(r"[\w.<>]+\(\) (got|takes|missing) ", str(error)):
        return None
    last = traceback.extract_tb(error.__traceback__)[-1]
    fix = "compare the call with the parameters that help() shows for the function"
    explained = JumarTypeError(str(error), fix, Location(last.filename, last.lineno or 0))
    return explained.with_traceback(error.__traceback__)


def trace(value: object, dialect: Dialect) -> PrimFunc:
    function = _as_function(value, "@T.prim_func")
    tracer = Tracer(new_builder(function, dialect), function)
    return run_trace(tracer, function.__name__, lambda: _declare_parameters(tracer, function))


def _declare_parameters(tracer: Tracer, function: FunctionType) -> None:
    builder = tracer.builder
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    is_postponed = any(type(parameter.annotation) is str for parameter in parameters)
    scope = enclosing_locals(function) if is_postponed else {}
    for parameter in parameters:
        name = parameter.name
        annotation = evaluate_annotation(parameter, function, scope, builder.location)
        value: object = declare_parameter(builder, annotation)
        # In mainline a plain value in an annotation's place is what the name stands for.
        if (
            value is None
            and not builder.dialect.is_interpreted
            and isinstance(annotation, int | float | None)
        ):
            value = annotation
        elif value is None:
            message = f"the parameter `{name}` is not annotated as a tensor or a scalar"
            raise JumarTypeError(message, _ANNOTATE.format(name), builder.location)
        tracer.bind(name, value)
        scope.setdefault(name, value)


def evaluate_annotation(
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
    return (
        annotation.__name__
        if isinstance(annotation, type) and annotation.__module__ == "builtins"
        else annotation
    )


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
