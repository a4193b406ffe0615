"""`@tilelang.autotune`: build each configuration, check it, time it, and keep the best."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from jumar import report
from jumar.errors import JumarRuntimeError, JumarTypeError, JumarValueError
from jumar.findings import Finding
from jumar.host.eager import EagerFunction
from jumar.host.jit import JitFunction, call_key, jit
from jumar.host.kernel import JITKernel
from jumar.host.limit import time_limit
from jumar.host.options import known_keywords
from jumar.host.profiler import Function, Profiler
from jumar.host.tensors import TensorSupplyType
from jumar.profiling import clock
from jumar.trace import PrimFunc

Config = Mapping[str, Any]

_inputs: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar(
    "jumar_tuning_inputs", default=None
)


@contextlib.contextmanager
def set_autotune_inputs(*inputs: Any) -> Iterator[None]:
    """Tune on these inputs, given singly or as one list, for the body of a `with`."""
    token = _inputs.set(
        list(inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list | tuple) else inputs)
    )
    try:
        yield
    finally:
        _inputs.reset(token)


def get_autotune_inputs() -> list[Any] | None:
    return _inputs.get()


@dataclasses.dataclass(frozen=True)
class Plan:
    """The keywords of `tilelang.autotune`."""

    configs: Sequence[Config] | Callable[..., Sequence[Config]]
    warmup: float = 25
    rep: float = 100
    timeout: float = 100
    supply_type: TensorSupplyType = TensorSupplyType.Auto
    ref_prog: Function | None = None
    supply_prog: Function | None = None
    rtol: float = 1e-2
    atol: float = 1e-2
    max_mismatched_ratio: float = 0.01
    skip_check: bool = False
    manual_check_prog: Function | None = None
    cache_input_tensors: bool = False


class _Trial(NamedTuple):
    kernel: JITKernel
    config: Config
    latency: float
    findings: list[Finding]

    @property
    def rank(self) -> tuple[bool, float]:
        """A kernel that the checker faults loses to any that it does not."""
        return any(finding.is_error for finding in self.findings), self.latency


class _Search:
    """One tuning run."""

    def __init__(self, plan: Plan, build: Callable[..., JITKernel]) -> None:
        self._plan, self._build = plan, build
        self._cached_inputs: dict[str, Sequence[Any]] = {}

    def run(self, configs: Sequence[Config]) -> JITKernel:
        clock.say_whose_time()
        trials, last_error = [], None
        for config in configs:
            try:
                trials.append(self._try(config))
            except Exception as error:
                reason = str(error).strip().partition("\n")[0] or type(error).__name__
                report.say(f"autotune drops {dict(config)}: {reason}")
                last_error = error
        if not trials:
            message = f"none of the {len(configs)} configurations compiled and matched the reference"
            raise JumarRuntimeError(message, "call the function with one of them to see why") from last_error
        best = min(trials, key=lambda trial: trial.rank)
        report.record(best.findings)
        profiler, reference = best.kernel.get_profiler(self._plan.supply_type), self._plan.ref_prog
        ref_latency = self._bench(profiler, reference, self._supply(profiler)) if reference else None
        return best.kernel.update_tuner_result(best.latency, dict(best.config), ref_latency)

    def _try(self, config: Config) -> _Trial:
        with report.collect() as findings, time_limit(self._plan.timeout):
            kernel = self._build(**config)
            profiler = kernel.get_profiler(self._plan.supply_type)
            inputs = self._supply(profiler)
            self._compare(profiler, inputs)
            return _Trial(kernel, config, self._time(profiler, inputs), findings)

    def _supply(self, profiler: Profiler) -> Sequence[Any]:
        if (given := get_autotune_inputs()) is not None:
            return given
        params = profiler.input_params()
        if inputs := self._cached_inputs.get(repr(params)):
            return inputs
        made: Sequence[Any] = (
            self._plan.supply_prog(params) if self._plan.supply_prog else profiler._get_inputs()
        )
        if self._plan.cache_input_tensors:
            self._cached_inputs[repr(params)] = made
        return made

    def _compare(self, profiler: Profiler, inputs: Sequence[Any]) -> None:
        plan = self._plan
        if plan.skip_check or plan.ref_prog is None:
            return
        if plan.manual_check_prog:
            profiler.manual_assert_close(plan.ref_prog, inputs, plan.manual_check_prog)
        else:
            profiler.assert_allclose(plan.ref_prog, inputs, plan.atol, plan.rtol, plan.max_mismatched_ratio)

    def _time(self, profiler: Profiler, inputs: Sequence[Any]) -> float:
        """Milliseconds. The clock needs no values, which saves most of a launch's work."""
        if not clock.is_modelled():
            return self._bench(profiler, profiler.func, inputs)
        launch = functools.partial(profiler, *inputs)
        return sum(task.dur_us for task in clock.time_without_values(launch, launch)) / 1e3

    def _bench(self, profiler: Profiler, timed: Function, inputs: Sequence[Any]) -> float:
        return float(profiler.do_bench(timed, self._plan.warmup, self._plan.rep, input_tensors=inputs))


def _layout(value: Any) -> Any:
    return (value.dtype, tuple(value.shape), value.stride()) if isinstance(value, Tensor) else value


class TunedFunction:
    """A `@tilelang.jit` function whose remaining arguments are found by search."""

    def __init__(self, jitted: JitFunction, plan: Plan) -> None:
        functools.update_wrapper(self, jitted.func)
        self.jit_impl = self.__jit_impl__ = jitted
        self._plan = plan
        self._kernels: dict[Hashable, JITKernel] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self.compile(*args, **kwargs)
        if isinstance(self.jit_impl, EagerFunction):
            return self.jit_impl(*args, **kwargs | (kernel.config or {}))
        return kernel

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        """The best kernel for these arguments. Tensors count only by their layout."""
        key = call_key(tuple(map(_layout, args)), {name: _layout(value) for name, value in kwargs.items()})
        kernel = self._kernels.get(key) or self._tune(args, kwargs)
        return kernel if key is None else self._kernels.setdefault(key, kernel)

    def _tune(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> JITKernel:
        given = self._plan.configs
        configs = list(given(args, tuple(sorted(kwargs.items()))) if callable(given) else given)
        if not configs or not all(isinstance(config, Mapping) for config in configs):
            raise JumarValueError("there are no configurations to tune", "make `configs` a list of dicts")
        tuned, signature = {name for config in configs for name in config}, self.jit_impl.signature
        try:
            signature.bind_partial(**dict.fromkeys(tuned))
        except TypeError as error:
            fix = f"the keys of `configs` must be among {', '.join(signature.parameters)}"
            raise JumarValueError(f"the tuned function {error}", fix) from None
        if tuned & {*kwargs, *signature.bind_partial(*args).arguments}:
            return self.jit_impl.compile(*args, **kwargs)
        return _Search(self._plan, functools.partial(self.jit_impl.compile, *args, **kwargs)).run(configs)


class AutotuneResult(NamedTuple):
    """The best configuration. Latencies are in milliseconds."""

    latency: float | None
    config: dict[str, Any] | None
    ref_latency: float | None
    libcode: str
    func: PrimFunc
    kernel: JITKernel


class AutoTuner:
    """The search of `tilelang.autotune`, for a function from a configuration to a `@T.prim_func`."""

    def __init__(self, fn: Callable[..., PrimFunc], configs: Sequence[Config]) -> None:
        self._factory = fn
        self._compile_args: dict[str, Any] = {}
        self._profile_args: dict[str, Any] = {"configs": configs}

    @classmethod
    def from_kernel(cls, kernel: Callable[..., PrimFunc], configs: Sequence[Config]) -> AutoTuner:
        return cls(kernel, configs)

    def set_compile_args(self, **options: Any) -> AutoTuner:
        """The options of `tilelang.compile`."""
        self._compile_args |= options
        return self

    def set_profile_args(self, **options: Any) -> AutoTuner:
        """The options of `tilelang.autotune`."""
        self._profile_args |= options
        return self

    def run(self, **options: Any) -> AutotuneResult:
        best = autotune(**self._profile_args | options)(jit(self._factory, **self._compile_args)).compile()
        source = best.get_kernel_source()
        return AutotuneResult(best.latency, best.config, best.ref_latency, source, best.prim_func, best)


def autotune(func: object = None, **options: Any) -> Callable[[JitFunction], TunedFunction]:
    """Stack above `@tilelang.jit` to choose some of its arguments from `configs`.

    `configs` is a list of keyword dicts, or a function from (args, sorted keyword items) to one. Each
    kernel is compared with `ref_prog`, on inputs from `supply_prog(params)` if that is given, and then
    ranked by modelled time. A call that gives any tuned argument itself is not tuned.
    """
    if func is not None or "configs" not in options:
        raise JumarValueError("autotune needs configurations", "write @tilelang.autotune(configs=[...])")
    plan = Plan(**known_keywords(Plan, options))

    def decorate(jitted: JitFunction) -> TunedFunction:
        if not isinstance(inner := getattr(jitted, "__jit_impl__", None), JitFunction):
            raise JumarTypeError("@tilelang.autotune tunes a jit function", "put @tilelang.jit below it")
        return TunedFunction(inner, plan)

    return decorate
