"""`@tilelang.jit`: a kernel factory that compiles what it returns, once for each set of arguments."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
import pathlib
import types
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, overload

from torch import Tensor

from jumar import report, settings
from jumar.errors import JumarError, JumarTypeError, Location
from jumar.findings import findings_of
from jumar.host.kernel import JITKernel
from jumar.host.options import Options
from jumar.trace import PrimFunc


def _frozen(value: object) -> Hashable:
    """A key for a value. It holds the types, since 1, 1.0 and True build different kernels."""
    if isinstance(value, list | tuple):
        return type(value), *map(_frozen, value)
    if isinstance(value, dict):
        return dict, *((key, _frozen(item)) for key, item in value.items())
    # -0.0 equals 0.0, and NaN does not even equal itself.
    exact = value.hex() if isinstance(value, float) else frozenset(value) if isinstance(value, set) else value
    return type(value), exact


def call_key(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Hashable | None:
    """Equal for calls that build the same kernel. None when an argument cannot be hashed."""
    chip = settings.current().chip or os.environ.get("TL_PLATFORM")
    key = chip, _frozen(args), _frozen(sorted(kwargs.items()))
    try:
        hash(key)
    except TypeError:
        return None
    return key


class JitFunction:
    """A decorated factory. Calling it gives a `JITKernel`. The options read as its attributes."""

    def __init__(self, func: Callable[..., PrimFunc], options: Options) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        self.options = options
        self.signature = inspect.signature(func)
        self.__jit_impl__ = self
        self._kernels: dict[Hashable, JITKernel] = {}

    def __getattr__(self, name: str) -> Any:
        if name in Options.__dataclass_fields__:
            return getattr(self.options, name)
        raise AttributeError(f"a @tilelang.jit function has no `{name}`: call it to get the kernel")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.func.__qualname__  # pickled by name, as a function is

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.compile(*args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        """The kernel for these arguments."""
        key = call_key(args, kwargs)
        return self._kernels.get(key) or self._keep(key, self.get_tir(*args, **kwargs))

    def _keep(self, key: Hashable | None, func: PrimFunc) -> JITKernel:
        options = {field.name: getattr(self.options, field.name) for field in dataclasses.fields(Options)}
        kernel = JITKernel(func, **options)
        if self.options.debug_root_path:
            self._save(kernel, pathlib.Path(self.options.debug_root_path))
        return kernel if key is None else self._kernels.setdefault(key, kernel)

    def get_tir(self, *args: Any, **kwargs: Any) -> PrimFunc:
        """The traced function for these arguments, not compiled."""
        try:
            return self._expect_prim_func(self.func(*args, **kwargs))
        except JumarError as error:
            if "this is a Tensor" in error.message and any(isinstance(each, Tensor) for each in args):
                name = getattr(self.func, "__name__", "factory")
                error.fix = f"`{name}` builds a kernel from sizes, so call it twice: {name}(sizes)(tensors)"
            report.record(findings_of(error))
            raise

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def par_compile(self, configs: Iterable[Any], num_workers: int | None = None) -> list[JITKernel]:
        """A kernel for each dict of keywords or tuple of arguments."""
        return [
            self.compile(**each) if isinstance(each, Mapping) else self.compile(*each) for each in configs
        ]

    def _expect_prim_func(self, result: object) -> PrimFunc:
        if isinstance(result, PrimFunc):
            return result
        code = getattr(inspect.unwrap(self.func), "__code__", None)
        raise JumarTypeError(
            f"a @tilelang.jit function must return a @T.prim_func, but this one returned {result!r:.60}",
            "define the kernel inside it with @T.prim_func, and end with `return main`",
            Location(code.co_filename, code.co_firstlineno) if code else None,
        )

    def _save(self, kernel: JITKernel, folder: pathlib.Path) -> None:
        name = getattr(self.func, "__name__", "kernel")
        kernel.export_sources(str(folder / f"{name}.cpp"))
        (folder / f"{name}.machine.ir").write_text(kernel.program.machine_ir, encoding="utf-8")
        (folder / f"{name}.tile.ir").write_text(kernel.prim_func.script(), encoding="utf-8")


@overload
def jit(func: Callable[..., PrimFunc], **options: Any) -> JitFunction: ...
@overload
def jit(func: None = None, **options: Any) -> Callable[[Callable[..., PrimFunc]], JitFunction]: ...
def jit(func: Any = None, **options: Any) -> Any:
    """Decorate a function that returns a `@T.prim_func`, so that it returns the compiled kernel.

    The options are those of `tilelang.compile`, and `debug_root_path`, a folder for the kernel's IR.
    """
    checked = Options.from_keywords(options)

    def decorate(factory: Any) -> JitFunction:
        if isinstance(factory, PrimFunc):
            fix = "use `tilelang.compile(func)`, or put @tilelang.jit on a function that returns it"
            raise JumarTypeError("@tilelang.jit cannot decorate a @T.prim_func itself", fix)
        if not callable(factory):
            fix = "give its options by keyword, as in @tilelang.jit(out_idx=[-1])"
            raise JumarTypeError(f"@tilelang.jit decorates a function, not {factory!r}", fix)
        from jumar.host.eager import EagerFunction, is_eager

        return (EagerFunction if is_eager(factory) else JitFunction)(factory, checked)

    return decorate if func is None else decorate(func)
