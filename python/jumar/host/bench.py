"""`do_bench`. It times the simulator, so it repeats far less than it would on a chip."""

from __future__ import annotations

import dataclasses
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from jumar import report
from jumar.errors import JumarValueError

MOST_REPEATS = 10
_BACKENDS = ("event", "wall", "msprof", "msprof_detail", "cupti", "cudagraph")
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}


@dataclasses.dataclass(frozen=True)
class KernelProfile:
    """What the `msprof_detail` back end returns. Wall time says nothing of cycles and pipes: they are NaN."""

    dur_ns: float
    aic_total_cycles: float = math.nan
    aic_mad: float = math.nan
    aic_scalar: float = math.nan
    aic_mte1: float = math.nan
    aic_mte2: float = math.nan
    aic_mte3: float = math.nan
    aic_fixpipe: float = math.nan
    aiv_total_cycles: float = math.nan
    aiv_vec: float = math.nan
    aiv_scalar: float = math.nan
    aiv_mte2: float = math.nan
    aiv_mte3: float = math.nan

    @property
    def dur_us(self) -> float:
        return self.dur_ns / 1e3

    def tflops(self, flops: float) -> float:
        return flops / self.dur_ns / 1e3

    def gbps(self, nbytes: float) -> float:
        return nbytes / self.dur_ns

    def __add__(self, other: KernelProfile) -> KernelProfile:
        return KernelProfile(self.dur_ns + other.dur_ns)

    def __repr__(self) -> str:
        return f"KernelProfile({self.dur_us:.1f}us of the simulator's time)"


@functools.cache
def _say_whose_time() -> None:
    report.write(sys.stderr, "jumar: do_bench gives the simulator's time on this machine, not an NPU's\n")


def _milliseconds(fn: Callable[[], object], leaves: Iterable[torch.Tensor]) -> float:
    for leaf in leaves:
        leaf.grad = None
    synchronize = torch.get_device_module("npu").synchronize
    synchronize()
    start = time.perf_counter()
    fn()
    synchronize()
    return (time.perf_counter() - start) * 1e3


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
    """The wall time of `fn()` in milliseconds.

    It runs once to warm up, and then until `rep` milliseconds have passed: at least once, and at most
    ten or `_n_repeat` times. The options about warming up and flushing caches have no effect.
    """
    if backend not in _BACKENDS:
        raise JumarValueError(f"do_bench has no backend {backend!r}", f"use one of {', '.join(_BACKENDS)}")
    if return_mode not in _SUMMARIES:
        raise JumarValueError(
            f"there is no return_mode {return_mode!r}", f"use one of {', '.join(_SUMMARIES)}"
        )
    _say_whose_time()
    fn()
    times = [_milliseconds(fn, grad_to_none or ())]
    if early_stop_baseline is not None and times[0] > early_stop_baseline:
        return times[0]
    while sum(times) < rep and len(times) < min(_n_repeat or MOST_REPEATS, MOST_REPEATS):
        times.append(_milliseconds(fn, grad_to_none or ()))
    if backend.startswith("msprof"):
        mean = statistics.fmean(times)
        return KernelProfile(mean * 1e6) if backend == "msprof_detail" else mean
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    samples = torch.tensor(times, dtype=torch.float64, device="cpu")
    found = [samples.quantile(share).item() for share in quantiles]
    return found[0] if len(found) == 1 else found
