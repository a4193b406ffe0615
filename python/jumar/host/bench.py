"""`do_bench`. Modelled time is the same on every run, so one timed call is enough."""

from __future__ import annotations

import dataclasses
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from jumar import report
from jumar.errors import JumarRuntimeError, JumarValueError
from jumar.profiling import clock

MOST_REPEATS = 10  # where there is no clock, and wall time is measured
_BACKENDS = ("event", "wall", "msprof", "msprof_detail")
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
# Each kind of core's prefix, and the field of each of its pipes.
_FIELDS = {
    "Cube": (
        "aic",
        {"M": "mad", "S": "scalar", "MTE1": "mte1", "MTE2": "mte2", "MTE3": "mte3", "FIX": "fixpipe"},
    ),
    "Vector": ("aiv", {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"}),
}
_SHOWN = {"aic_mad": "mad", "aic_mte2": "", "aic_mte1": "", "aic_fixpipe": "aic_fix"}
_SHOWN |= {"aiv_vec": "", "aiv_mte2": "", "aiv_mte3": ""}


@dataclasses.dataclass(frozen=True, repr=False)
class KernelProfile:
    """What `msprof_detail` returns. Cycles are summed over cores, and each pipe has its share of them."""

    dur_ns: float = 0.0
    aic_total_cycles: int = 0
    aic_mad: float = 0.0
    aic_scalar: float = 0.0
    aic_mte1: float = 0.0
    aic_mte2: float = 0.0
    aic_mte3: float = 0.0
    aic_fixpipe: float = 0.0
    aiv_total_cycles: int = 0
    aiv_vec: float = 0.0
    aiv_scalar: float = 0.0
    aiv_mte2: float = 0.0
    aiv_mte3: float = 0.0

    @classmethod
    def of(cls, task: clock.Task) -> KernelProfile:
        fields: dict[str, Any] = {}
        for core, cores in task.timing.cores.items() if task.timing else ():
            prefix, pipes = _FIELDS[core]
            fields[f"{prefix}_total_cycles"] = cores.cycles
            fields |= {f"{prefix}_{name}": cores.busy[pipe] for pipe, name in pipes.items()}
        return cls(task.dur_us * 1e3, **fields)

    @property
    def dur_us(self) -> float:
        return self.dur_ns / 1e3

    def tflops(self, flops: float) -> float:
        return flops / self.dur_ns / 1e3

    def gbps(self, nbytes: float) -> float:
        return nbytes / self.dur_ns

    def __add__(self, other: KernelProfile) -> KernelProfile:
        fields: dict[str, Any] = {}
        for prefix, pipes in _FIELDS.values():
            cycles = f"{prefix}_total_cycles"
            fields[cycles] = total = getattr(self, cycles) + getattr(other, cycles)
            for share in (f"{prefix}_{name}" for name in pipes.values()):
                busy = sum(getattr(each, share) * getattr(each, cycles) for each in (self, other))
                fields[share] = busy / total if total else 0.0
        return KernelProfile(self.dur_ns + other.dur_ns, **fields)

    def __repr__(self) -> str:
        shares = [(label or field, getattr(self, field)) for field, label in _SHOWN.items()]
        busy = [f"{label}={share:.1%}" for label, share in shares if share > 0.001]
        cycles = [f"aic_cycles={self.aic_total_cycles}", f"aiv_cycles={self.aiv_total_cycles}"]
        return f"KernelProfile({', '.join([f'{self.dur_us:.1f}us', *busy, *cycles])})"


def _wall_time(fn: Callable[[], object]) -> KernelProfile:
    synchronize = torch.get_device_module("npu").synchronize
    synchronize()
    start = time.perf_counter()
    fn()
    synchronize()
    return KernelProfile((time.perf_counter() - start) * 1e9)


def _measure(fn: Callable[[], object], budget_ms: float, most: int) -> list[KernelProfile]:
    samples = [_wall_time(fn)]
    while sum(sample.dur_ns for sample in samples) < budget_ms * 1e6 and len(samples) < most:
        samples.append(_wall_time(fn))
    return samples


def _model(fn: Callable[[], object], backend: str) -> KernelProfile:
    with clock.tasks(warm_l2=backend == "wall") as tasks:
        on_host = _wall_time(fn)
    if tasks:
        return sum(map(KernelProfile.of, tasks), KernelProfile())
    if backend.startswith("msprof"):
        fix = "give do_bench a function that calls a kernel, or torch on npu tensors"
        raise JumarRuntimeError("no kernel ran on the npu, so there is nothing to profile", fix)
    report.warn(
        "the function ran nothing on the npu in this thread, so do_bench gives its time on this machine"
    )
    return on_host


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    grad_to_none: Sequence[torch.Tensor] | None = None,
    quantiles: Sequence[float] | None = None,
    fast_flush: bool = True,
    return_mode: str = "mean",
    *,
    backend: str = "event",
    device: object = None,
    cache_size: int = 256,
    early_stop_baseline: float | None = None,
) -> Any:
    """The modelled time of `fn()` on the chip in milliseconds, or for `msprof_detail` a `KernelProfile`.

    `fn` is called twice: once for what it does only at first, and once on the clock. L2 starts cold, except
    with `backend="wall"`. An engine with no clock gives wall time, over at most `rep` ms and ten calls.
    """
    if backend not in _BACKENDS:
        fix = f"use one of {', '.join(_BACKENDS)}"
        raise JumarValueError(f"do_bench has no backend {backend!r} on an NPU", fix)
    if return_mode not in _SUMMARIES:
        fix = f"use one of {', '.join(_SUMMARIES)}"
        raise JumarValueError(f"there is no return_mode {return_mode!r}", fix)
    if not all(0 <= share <= 1 for share in quantiles or ()):
        raise JumarValueError(f"quantiles must be from 0 to 1, not {quantiles}", "write the median as 0.5")

    def call() -> None:
        for leaf in grad_to_none or ():
            leaf.grad = None
        fn()

    clock.say_whose_time()
    call()
    most = min(_n_repeat or MOST_REPEATS, MOST_REPEATS)
    samples = [_model(call, backend)] if clock.is_modelled() else _measure(call, rep, most)
    times = [sample.dur_ns / 1e6 for sample in samples]
    mean = statistics.fmean(times)
    if backend == "msprof" or (early_stop_baseline is not None and mean > early_stop_baseline):
        return mean
    if backend == "msprof_detail":
        return dataclasses.replace(samples[0], dur_ns=mean * 1e6)
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    spread = torch.tensor(times, dtype=torch.float64, device="cpu")
    found = [spread.quantile(share).item() for share in quantiles]
    return found[0] if len(found) == 1 else found
