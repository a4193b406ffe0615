"""`@tilelang.autotune`: build each configuration, check it, time it, and keep the best."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jumar import report
from jumar.errors import JumarRuntimeError, JumarTypeError, JumarValueError
from jumar.findings import Finding
from jumar.host.jit import JitFunction, call_key
from jumar.host.kernel import JITKernel
from jumar.host.options import known_keywords
from jumar.host.profiler import Function, Profiler
from jumar.host.tensors import TensorSupplyType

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


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise TimeoutError in a body that overruns. Only the main thread has a timer, if it is free."""

    def expire(number: int, frame: object) -> None:
        raise TimeoutError(f"it took over {seconds} s")

    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return
    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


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
        trials, last_error = [], None
        for config in configs:
            try:
                trials.append(self._try(config))
            except Exception as error:
                reason = str(error).strip().partition("\n")[0] or type(error).__name__
                report.write(sys.stderr, f"jumar: autotune drops {dict(config)}: {reason}\n")
                last_error = error
        if not trials:
            message = f"none of the {len(configs)} configurations compiled and matched the reference"
            raise JumarRuntimeError(message, "call the function with one of them to see why") from last_error
        best = min(trials, key=lambda trial: trial.rank)
        report.record(best.findings)
        profiler, reference = best.kernel.get_profiler(self._plan.supply_type), self._plan.ref_prog
        ref_latency = self._time(profiler, reference, self._supply(profiler)) if reference else None
        return best.kernel.update_tuner_result(best.latency, dict(best.config), ref_latency)

    def _try(self, config: Config) -> _Trial:
        with report.collect() as findings, _time_limit(self._plan.timeout):
            kernel = self._build(**config)
            profiler = kernel.get_profiler(self._plan.supply_type)
            inputs = self._supply(profiler)
            self._compare(profiler, inputs)
            return _Trial(kernel, config, self._time(profiler, kernel, inputs), findings)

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

    def _time(self, profiler: Profiler, timed: Function, inputs: Sequence[Any]) -> float:
        return float(profiler.do_bench(timed, self._plan.warmup, self._plan.rep, input_tensors=inputs))


class TunedFunction:
    """A `@tilelang.jit` function whose remaining arguments are found by search."""

    def __init__(self, jitted: JitFunction, plan: Plan) -> None:
        functools.update_wrapper(self, jitted.func)
        self.jit_impl = self.__jit_impl__ = jitted
        self._plan = plan
        self._kernels: dict[Hashable, JITKernel] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> JITKernel:
        key = call_key(args, kwargs)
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
            return self.jit_impl(*args, **kwargs)
        return _Search(self._plan, functools.partial(self.jit_impl, *args, **kwargs)).run(configs)


def autotune(func: object = None, **options: Any) -> Callable[[JitFunction], TunedFunction]:
    """Stack above `@tilelang.jit` to choose some of its arguments from `configs`.

    `configs` is a list of keyword dicts, or a function from (args, sorted keyword items) to one. Each
    kernel is compared with `ref_prog`, on inputs from `supply_prog(params)` if that is given, and then
    timed with `do_bench`. A call that gives any tuned argument itself is not tuned.
    """
    if func is not None or "configs" not in options:
        raise JumarValueError("autotune needs configurations", "write @tilelang.autotune(configs=[...])")
    plan = Plan(**known_keywords(Plan, options))

    def decorate(jitted: JitFunction) -> TunedFunction:
        if not isinstance(inner := getattr(jitted, "__jit_impl__", None), JitFunction):
            raise JumarTypeError("@tilelang.autotune tunes a jit function", "put @tilelang.jit below it")
        return TunedFunction(inner, plan)

    return decorate
