"""A compiled kernel, and the calls that make one."""

from __future__ import annotations

import dataclasses
import functools
import pathlib
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import torch

from jumar import report, settings
from jumar.device.capture import recording
from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.findings import Finding, portability
from jumar.host.arguments import Binder
from jumar.host.engine import CpuEngine, Engine, create_engine
from jumar.host.options import Indices, Options, PassConfigKey, PassContext, resolve_indices
from jumar.host.platform import choose_chip
from jumar.host.sizes import ChipSizes
from jumar.host.tensors import KernelParam, TensorSupplyType
from jumar.native import Args, Program, Report
from jumar.profiling import clock
from jumar.trace import PrimFunc

if TYPE_CHECKING:
    from jumar.host.dumping import Dumper
    from jumar.host.profiler import Profiler


def _build(func: PrimFunc, options: Options) -> tuple[Program, list[Finding]]:
    """Compile, publishing the findings. Those that are not fatal are also returned."""
    findings = options.departures(func)
    findings += [portability(note.message, note.fix, func.name, note.location) for note in func.warnings]
    text = func.text(choose_chip(func.dialect, options.platform), options.module_options(func.dialect))
    results = Report()
    program = Program.compile(text, results, settings.current().dump)
    if dump := results.output():
        report.write(sys.stderr, dump)
    findings += results.findings(func.name)
    report.publish(findings)
    if program is None:
        raise RuntimeError(f"`{func.name}` was refused with no reason given, which is a bug in Jumar")
    return program, findings


class _Runner:
    """A program on one engine, and its row in the run's log."""

    def __init__(self, program: Program, engine: str, dumper: Dumper | None) -> None:
        self._dumper = dumper
        self._engine: Engine = create_engine(engine, program)
        self._row = report.KernelRow(program.name, engine, program.chip)

    def launch(self, args: Args, *tensors: object) -> None:
        """`tensors` are there for a captured graph to hold, which keeps their memory alive."""
        report.run.count_launch(self._row)
        if self._dumper and (folder := self._dumper.folder()):
            self._dumper.launch(self._engine, self._row, args, tensors, folder)
        elif clock.listeners and isinstance(self._engine, CpuEngine):
            clock.time_launch(self._engine.program, self._row, args, self._engine.launch)
        else:
            self._engine.launch(args)


class JITKernel:
    """A compiled kernel. Call it with the parameters that `out_idx` and `workspace_idx` do not name.

    It returns its one output, or else a list of them.
    """

    def __init__(
        self, func: PrimFunc, out_idx: Indices = None, workspace_idx: Indices = None, **options: Any
    ):
        if not isinstance(func, PrimFunc):
            fix = "call the factory, and compile the function that it returns" if callable(func) else None
            raise JumarTypeError(f"only a @T.prim_func can be compiled, not a {type(func).__name__}", fix)
        self.prim_func = func
        if func.outputs and out_idx is not None:
            raise JumarValueError("`out_idx` cannot be used with T.empty", "leave `out_idx` out")
        out_idx = list(func.outputs) or out_idx
        self.options = Options.from_keywords({"out_idx": out_idx, "workspace_idx": workspace_idx, **options})
        self.options = self.options.over(func.options)
        self._sizes = ChipSizes.of(func, self.options)
        self.out_idx = resolve_indices("out_idx", out_idx, func)
        self.workspace_idx = resolve_indices("workspace_idx", workspace_idx, func)
        self.program, self.findings = _build(self._sizes.smallest if self._sizes else func, self.options)
        self.program.workspaces = tuple(set(self.workspace_idx) - set(self.out_idx))
        self.params = [KernelParam(getattr(torch, p.dtype), list(p.shape), p.name) for p in func.params]
        self.latency: float | None = None
        self.config: dict[str, Any] | None = None
        self.ref_latency: float | None = None
        self._binder = Binder(self.program, self.out_idx, self.workspace_idx, func)
        self._runners: dict[str, _Runner] = {}

    def __call__(self, *values: Any, stream: object = None, **others: object) -> Any:
        """Launches finish before they return, so they are in order on every `stream`."""
        if others:
            message = f"`{self.program.name}` takes no keyword `{next(iter(others))}`"
            raise JumarTypeError(message, "pass its arguments by position")
        if self._sizes is not None:
            return self._sizes.kernel_for(values, JITKernel)(*values)
        engine = settings.current().engine
        runner = self._runners.get(engine) or self._add_runner(engine)
        binder = self._binder.for_count(len(values))
        args, fresh = binder.bind(values)
        if recording.steps is None:
            runner.launch(args, values, fresh)
        else:
            recording.steps.append(functools.partial(runner.launch, args, values, fresh))
        outputs = binder.outputs
        return fresh[outputs[0]] if len(outputs) == 1 else [fresh[index] for index in outputs]

    def _add_runner(self, engine: str) -> _Runner:
        dumper = None
        if self.options.is_on(PassConfigKey.TL_ASCEND_EXCEPTION_DUMP):
            from jumar.host import dumping

            dumper = dumping.Dumper(self.program)
        return self._runners.setdefault(engine, _Runner(self.program, engine, dumper))

    def __repr__(self) -> str:
        return f"<JITKernel {self.program.name} for {self.program.chip}>"

    @property
    def adapter(self) -> JITKernel:
        """Upstream calls a kernel through an adapter. This one is its own."""
        return self

    torch_function = adapter

    @property
    def target(self) -> str | None:
        return self.options.target

    @property
    def kernel_source(self) -> str:
        return self.get_kernel_source()

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """The kernel in Ascend C. Where a line has no form there, the source is an `#error` that names it."""
        from jumar.emitted.source import text_of

        return text_of(self.program)

    def get_host_source(self) -> str:
        """The parameters as the host passes them. `jumar export` writes a host program."""
        lines = [f"# {self.program.name}, for {self.program.chip}"]
        for index, param in enumerate(self.program.params):
            is_workspace = param.is_hidden or index in self.workspace_idx
            role = "output" if index in self.out_idx else "workspace" if is_workspace else "input"
            sizes = ", ".join("?" if size == -1 else str(size) for size in param.shape)
            lines.append(f"{role} {param.name}: {param.dtype}" + (f"[{sizes}]" if param.is_tensor else ""))
        return "\n".join(lines) + "\n"

    def show_source(self, which: str = "kernel") -> None:
        """Print the "kernel" source, the "host" source or "both"."""
        if which not in ("kernel", "host", "both"):
            raise JumarValueError(f"there is no source called {which!r}", 'use "kernel", "host" or "both"')
        if which != "host":
            print(self.get_kernel_source())
        if which != "kernel":
            print(self.get_host_source())

    def export_sources(self, kernel_path: str | None = None, host_path: str | None = None) -> None:
        for path, text in ((kernel_path, self.get_kernel_source()), (host_path, self.get_host_source())):
            if path:
                pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
                pathlib.Path(path).write_text(text, encoding="utf-8")

    def export_library(self, kernel_file: str) -> None:
        raise NotBuiltError(
            "a library for the chip needs CANN's compiler", "`jumar export` writes a project for it"
        )

    def get_profiler(self, tensor_supply_type: TensorSupplyType = TensorSupplyType.Auto) -> Profiler:
        from jumar.host.profiler import Profiler

        return Profiler(self.params, self.out_idx, self.workspace_idx, tensor_supply_type, self)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        """Run on made-up inputs."""
        return self.get_profiler().run_once(func)

    def update_tuner_result(
        self, latency: float, config: dict[str, Any], ref_latency: float | None
    ) -> JITKernel:
        self.latency, self.config, self.ref_latency = latency, config, ref_latency
        return self

    def get_tuner_result(self) -> dict[str, Any]:
        if self.latency is None:
            raise JumarValueError("this kernel was not tuned", "build it through @tilelang.autotune")
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}


def compile(
    func: PrimFunc, out_idx: Indices = None, workspace_idx: Indices = None, **options: Any
) -> JITKernel:
    """Compile a `@T.prim_func`.

    Each call of the kernel allocates the parameters at `out_idx`, which it returns, and those at
    `workspace_idx`. The other options are `target`, `platform`, `pass_configs` and `compile_flags`;
    `execution_backend`, `target_host` and `verbose` are accepted and have no effect.
    """
    return JITKernel(func, out_idx, workspace_idx, **options)


def par_compile(
    funcs: Iterable[PrimFunc], *args: Any, num_workers: int | None = None, **options: Any
) -> list[JITKernel]:
    """`compile` for each function."""
    return [compile(func, *args, **options) for func in funcs]


@dataclasses.dataclass(frozen=True)
class CompiledArtifact:
    params: list[KernelParam]
    kernel_source: str


def lower(func: PrimFunc, target: str | None = "auto", **options: Any) -> CompiledArtifact:
    """Compile a `@T.prim_func` for its source alone. Upstream's `enable_...` steps have no part here."""
    options = {name: value for name, value in options.items() if not name.startswith("enable_")}
    kernel = compile(func, target=target, **{"pass_configs": PassContext.configs.get(), **options})
    return CompiledArtifact(kernel.params, kernel.kernel_source)
