"""`@tilelang.jit` in the eager style: the function is the kernel, and calling it runs it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from torch import Tensor

from jumar import report
from jumar.errors import JumarError, JumarRuntimeError, JumarTypeError, JumarValueError
from jumar.findings import findings_of
from jumar.host.jit import JitFunction, call_key
from jumar.host.kernel import JITKernel
from jumar.host.options import Options
from jumar.trace import PrimFunc
from jumar.trace.eager import EagerBody, Source, own_statements
from jumar.trace.source import definition_of

_ONLY_IN_A_KERNEL = ("Kernel", "MixedKernel", "const")


def is_eager(function: object) -> bool:
    """Whether the function's own body, without the functions in it, is a kernel."""
    if not isinstance(function, FunctionType):
        return False
    try:
        statements = list(own_statements(definition_of(function.__code__)))
    except JumarRuntimeError:  # a factory needs no source
        return False
    return any(map(_belongs_in_a_kernel, statements))


def _belongs_in_a_kernel(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.AnnAssign) and statement.value is None:
        return "Tensor" in ast.unparse(statement.annotation)
    calls = [item.context_expr for item in statement.items] if isinstance(statement, ast.With) else []
    if isinstance(statement, ast.Assign) and ast.unparse(statement.value).startswith("T.const('"):
        calls = [statement.value]
    return any(
        isinstance(c, ast.Call) and ast.unparse(c.func).rpartition(".")[2] in _ONLY_IN_A_KERNEL for c in calls
    )


class EagerFunction(JitFunction):
    """Calling it compiles it for these sizes if need be, runs it, and returns its outputs."""

    def __init__(self, func: Callable[..., Any], options: Options) -> None:
        if options.out_idx is not None:
            raise JumarValueError(
                "`out_idx` is for a function that returns a @T.prim_func",
                "make each output with T.empty, and return it",
            )
        super().__init__(func, options)
        assert isinstance(func, FunctionType)
        self._body = EagerBody(func)
        self._sources: dict[Hashable, dict[str, Source]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self.compile(*args, **kwargs)
        arguments, _ = self._bind(args, kwargs)
        outputs = kernel.prim_func.outputs
        names = [param.name for index, param in enumerate(kernel.prim_func.params) if index not in outputs]
        if missing := [name for name in names if name not in arguments]:
            raise JumarTypeError(f"this call lacks `{missing[0]}`", f"call it as {self._usage()}")
        result = kernel(*(arguments[name] for name in names))
        return result if outputs else None

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        """The kernel, not run. Keywords such as `M=128` may stand in for the tensors."""
        fixed, constants = self._specialise(args, kwargs)
        key = call_key((constants,), fixed)
        return self._kernels.get(key) or self._keep(key, self._traced(self._body.trace, fixed, constants))

    def get_tir(self, *args: Any, **kwargs: Any) -> PrimFunc:
        func: PrimFunc = self._traced(self._body.trace, *self._specialise(args, kwargs))
        return func

    @staticmethod
    def _traced(trace: Callable[..., Any], *args: Any) -> Any:
        try:
            return trace(*args)
        except JumarError as error:
            report.record(findings_of(error))
            raise

    def _usage(self) -> str:
        return f"{self.func.__name__}({', '.join(self.signature.parameters)})"

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The parameters' values, and the other keywords."""
        known = self.signature.parameters
        takes_all = any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in known.values())
        others = {} if takes_all else {name: value for name, value in kwargs.items() if name not in known}
        try:
            bound = self.signature.bind_partial(*args, **{k: v for k, v in kwargs.items() if k not in others})
        except TypeError as error:
            raise JumarTypeError(f"{self.func.__name__}: {error}", f"call it as {self._usage()}") from None
        bound.apply_defaults()
        return bound.arguments, others

    def _specialise(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, int]]:
        """The compile-time arguments, and the values of T.const's names."""
        arguments, given = self._bind(args, kwargs)
        fixed = {
            name: value
            for name, value in arguments.items()
            if name not in self._body.run_time or value is None
        }
        for name in self.signature.parameters:
            if name not in arguments and name not in self._body.run_time:
                raise JumarTypeError(f"this call lacks `{name}`", f"call it as {self._usage()}")
            if isinstance(fixed.get(name), Tensor):
                fix = f"begin the function with `{name}: T.Tensor(shape, dtype)`"
                raise JumarTypeError(f"`{name}` is given a tensor, but is not annotated as one", fix)
        key = call_key((), fixed)
        sources = self._sources.get(key) if key is not None else None
        if sources is None:
            sources = self._sources[key] = self._traced(self._body.find_constants, fixed)
        if unknown := [name for name in given if name not in sources]:
            raise JumarTypeError(
                f"`{self.func.__name__}` takes no keyword `{unknown[0]}`", f"call it as {self._usage()}"
            )
        return fixed, {
            name: int(given[name]) if name in given else _measure(name, source, arguments)
            for name, source in sources.items()
        }


def _measure(name: str, source: Source, arguments: dict[str, Any]) -> int:
    tensor = arguments.get(source.parameter)
    if not isinstance(tensor, Tensor):
        raise JumarValueError(
            f"no argument gives `{name}` a value",
            f"pass a tensor that has it as a whole dimension or stride, or pass {name}=...",
        )
    if tensor.dim() != source.rank:
        message = f"`{source.parameter}` is declared with {source.rank} dimensions, but has {tensor.dim()}"
        raise JumarValueError(message, "reshape it")
    return (tensor.stride() if source.is_stride else tensor.shape)[source.axis] * source.factor
