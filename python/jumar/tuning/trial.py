"""Building, checking and timing one configuration. This is what runs on a worker."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import inspect
import os
import pathlib
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jumar
from jumar import report, settings
from jumar.errors import JumarError, JumarTypeError, JumarValueError
from jumar.findings import Finding, KernelError
from jumar.host.limit import time_limit
from jumar.profiling import clock
from jumar.tuning import workers
from jumar.tuning.grid import Config
from jumar.tuning.result import Result, Status
from jumar.tuning.source import Named

if TYPE_CHECKING:  # the process that only hands out work does not load torch
    from jumar.host.kernel import JITKernel

Function = Callable[..., Any] | Named

GRACE_SECONDS = 2  # for a trial that has timed out to stop by itself
_REFUSALS = {"capacity": Status.DOES_NOT_FIT, "invalid": Status.REFUSED}


class _Wrong(Exception):
    """The kernel's results are not the reference's."""


class _ChipInUse:
    """Settings belong to a process, so trials in its threads take turns if they want different chips."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._override = contextlib.ExitStack()
        self._chip: str | None = None
        self._users = 0

    @contextlib.contextmanager
    def __call__(self, chip: str | None) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self._chip == chip)
            if not self._users:
                self._override.enter_context(settings.override(chip=chip, check=True))
            self._chip, self._users = chip, self._users + 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                if not self._users:
                    self._override.close()
                    self._changed.notify_all()


_using_chip = _ChipInUse()


def one_line(error: BaseException) -> str:
    text = str(error).strip().partition("\n")[0]
    if isinstance(error, JumarError):
        return f"{error.message}; {error.fix}" if error.fix else error.message
    if isinstance(error, TimeoutError | workers.WorkerLost | _Wrong):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _refusal(error: BaseException, factory: Callable[..., Any]) -> str:
    """With the last line that it passed in the factory's file, which is all that a bare `assert` says."""
    code = getattr(inspect.unwrap(factory), "__code__", None)
    frames = [
        at for at in traceback.extract_tb(error.__traceback__) if code and at.filename == code.co_filename
    ]
    if not frames:
        return one_line(error)
    said = one_line(error) if str(error) or not frames[-1].line else f"`{frames[-1].line}` failed"
    return f"{said} ({pathlib.Path(frames[-1].filename).name}:{frames[-1].lineno})"


def _brief(finding: Finding) -> str:
    lines = sorted({f"{pathlib.Path(at.file).name}:{at.line}" for at in finding.locations})
    return f"{finding.kind}: {finding.message}" + (f" ({', '.join(lines)})" if lines else "")


def _load(function: Function) -> Callable[..., Any]:
    loaded = function.load() if isinstance(function, Named) else function
    return getattr(loaded, "__jit_impl__", loaded)  # what @tilelang.autotune wraps


def _fingerprint(function: Function | None) -> str:
    """Its name, the arguments that it has been given, and the text of its file."""
    if function is None:
        return ""
    loaded = inspect.unwrap(_load(function))
    bound = repr((loaded.args, loaded.keywords)) if hasattr(loaded, "keywords") else ""
    loaded = inspect.unwrap(getattr(loaded, "func", loaded))
    try:
        lines = inspect.findsource(loaded)[0]
    except (OSError, TypeError):
        lines = [repr(loaded)]
    return "".join([getattr(loaded, "__qualname__", ""), bound, *lines])


def _made_up_inputs(kernel: JITKernel, with_values: bool) -> list[Any]:
    """Tensors whose values are not needed are never touched, and so take no memory."""
    from jumar import device
    from jumar.host.tensors import TensorSupplyType, get_tensor_supply

    steering = {param.name for param in kernel.program.params if param.steers}
    made = []
    for param in kernel.get_profiler().input_params():
        is_sized = not param.is_scalar() and all(isinstance(size, int) for size in param.shape)
        if not is_sized or (param.name in steering and not param.dtype.is_floating_point):
            why = "holds indices or lengths" if is_sized else "is a scalar or has a symbolic shape"
            raise JumarValueError(f"`{param.name}` {why}, so it cannot be made up", "give the sweep `inputs`")
        if with_values or param.name in steering:
            made.append(get_tensor_supply(TensorSupplyType.Auto)(param))
        else:
            made.append(device.empty(param.shape, param.dtype))
    return made


@dataclasses.dataclass(frozen=True)
class Trial:
    """What all of a sweep's configurations share. See `sweep`."""

    factory: Function
    inputs: Function | None
    reference: Function | None
    timeout: float
    chip: str | None

    def prepare(self, names: Iterable[Sequence[str]]) -> str:
        """Raise unless the factory takes these sets of keywords. Return a digest of the sweep's code."""
        from jumar.host.eager import EagerFunction
        from jumar.host.platform import activate

        if not clock.is_modelled():
            raise ValueError(
                f"the {settings.current().engine} engine has no clock: sweep with the cpu engine"
            )
        activate()
        try:
            with _using_chip(self.chip), report.collect():
                parts = [_fingerprint(each) for each in (self.factory, self.inputs, self.reference)]
        except (Exception, SystemExit) as error:
            raise ValueError(f"cannot load {self.factory}: {one_line(error)}") from None
        signature = inspect.signature(factory := _load(self.factory))
        for keywords in () if isinstance(factory, EagerFunction) else names:
            try:
                signature.bind_partial(**dict.fromkeys(keywords))
                signature.bind(**dict.fromkeys(keywords))
            except TypeError as error:
                raise ValueError(
                    f"{getattr(factory, '__name__', 'the factory')}{signature}: {error}"
                ) from None
        setting = [jumar.__version__, self.chip, os.environ.get("TL_PLATFORM")]
        return hashlib.sha256(ascii(setting + parts).encode()).hexdigest()[:16]

    def run(self, config: Config) -> Result:
        with _using_chip(self.chip), report.collect() as findings:
            factory = _load(self.factory)  # a worker's first import is not this configuration's time
            try:
                workers.kill_after(self.timeout + GRACE_SECONDS)
                with time_limit(self.timeout):
                    result = self._time(config)
            except KernelError as error:
                first = error.findings[0]
                result = Result(_REFUSALS.get(first.kind, Status.HAZARD), _brief(first))
            except TimeoutError as error:
                result = Result(Status.TIMEOUT, one_line(error))
            except _Wrong as error:
                result = Result(Status.WRONG, one_line(error))
            except (Exception, SystemExit) as error:
                result = Result(Status.REFUSED, _refusal(error, factory))
        errors = [finding for finding in findings if finding.is_error]
        if errors and result.status in (Status.OK, Status.WRONG):
            result = dataclasses.replace(result, status=Status.HAZARD, reason=_brief(errors[0]))
        return dataclasses.replace(result, findings=tuple(findings))

    def _build(self, config: Config) -> JITKernel:
        from jumar.host.kernel import JITKernel
        from jumar.host.platform import activate
        from jumar.trace import PrimFunc

        activate()
        factory = _load(self.factory)
        built = getattr(factory, "compile", factory)(**config)
        if isinstance(built, PrimFunc):
            return JITKernel(built)
        if not isinstance(built, JITKernel):
            message = f"the factory returned {built!r:.60}"
            raise JumarTypeError(message, "return a @T.prim_func or a compiled kernel")
        report.record(built.findings)  # it may have been compiled before
        return built

    def _time(self, config: Config) -> Result:
        kernel = self._build(config)
        is_compared = self.reference is not None
        arguments = _load(self.inputs)(**config) if self.inputs else _made_up_inputs(kernel, is_compared)

        def with_values() -> None:
            if not is_compared:  # or else they are computed below
                kernel(*(arguments if self.inputs else _made_up_inputs(kernel, True)))

        tasks = clock.time_without_values(lambda: kernel(*arguments), with_values)
        if self.reference is not None:
            try:
                kernel.get_profiler().assert_allclose(_load(self.reference), arguments)
            except AssertionError as error:
                raise _Wrong(error) from None
        (timing,) = (task.timing for task in tasks if task.timing)
        core, pipe, share = timing.busiest()
        figures = timing.duration_us, timing.tflops, timing.gbps, f"{core} {pipe}", share
        return Result(Status.OK, "", kernel.program.chip, *figures)
