"""The benchmarks: what each measures, and its target."""

import compileall
import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jumar
import kernels
import sweeping
import tilelang
import torch
import work
from growth import SCALE, peak_so_far
from jumar import settings
from jumar.profiling import clock

ROUNDS, FEWEST_ROUNDS, ENOUGH_SECONDS = 7, 3, 10
# For each optional package: the module of its kernels, and its name in a row.
INTERPRETERS = {"triton": ("triton_kernels", "Triton"), "jax": ("pallas_kernels", "Pallas")}


@dataclasses.dataclass(frozen=True)
class Row:
    """`measure` returns the figure that is held against `target`, and the times behind it as text."""

    name: str
    measure: Callable[[], tuple[float, str]]
    unit: str
    target: float | None
    is_ceiling: bool = False
    needs: str = ""  # "gpu", "large", or one of INTERPRETERS' packages


def let_threads_rest(nap=0.005, most_naps=100):
    """OpenMP and BLAS threads spin for a while after their work, on cores that the next call needs."""
    for _ in range(most_naps):
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 10:
            return


def seconds(call, settings):
    with jumar.override(**settings):
        torch.npu.synchronize()
        let_threads_rest()
        start = time.perf_counter()
        call()
        torch.npu.synchronize()
        return time.perf_counter() - start


def interleaved(*sides):
    """The median time of each (call, settings). They take turns, so that noise falls on all alike."""
    rounds = []
    while len(rounds) <= ROUNDS and (len(rounds) <= FEWEST_ROUNDS or sum(map(sum, rounds)) < ENOUGH_SECONDS):
        rounds.append([seconds(*side) for side in sides])
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def against_torch(make, peer, check=False):
    job = make()
    ours, theirs = interleaved((job.kernel, {"check": check}), (job.peer, {}))
    return theirs / ours, f"{ours * 1e3:.2f} ms; {peer} {theirs * 1e3:.2f} ms"


def slowdown(make, slow, fast):
    """How much longer the work takes under one set of settings than under another."""
    job = make()
    longer, shorter = interleaved((job.kernel, slow), (job.kernel, fast))
    return longer / shorter, f"{longer * 1e3:.2f} ms with {slow}; {shorter * 1e3:.2f} ms with {fast}"


def scaling(make, most=16):
    """The gain from the most threads that the machine has. The peer's shows what the machine allows."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    counts = [count for count in (1, 2, 4, 8, 16) if count <= min(most, cpus)]
    job, usual = make(), torch.get_num_threads()

    def peer(threads):
        torch.set_num_threads(threads)
        job.peer()
        torch.set_num_threads(usual)

    sides = [(job.kernel, {"check": False, "threads": count}) for count in counts]
    times = interleaved(*sides, *((partial(peer, count), {}) for count in counts))
    ours, theirs = times[: len(counts)], times[len(counts) :]
    gains = ", ".join(
        f"{count}: {ours[0] / own:.2f}x (torch {theirs[0] / other:.2f}x)"
        for count, own, other in zip(counts[1:], ours[1:], theirs[1:], strict=True)
    )
    return ours[0] / ours[-1], f"from {ours[0] * 1e3:.0f} ms on one thread; {gains or 'there is one CPU'}"


def compile_time(jitted, *arguments):
    def build():
        tilelang.compile(jitted.get_tir(*arguments), pass_configs=jitted.pass_configs)

    return interleaved((build, {}))[0] * 1e3, "to trace and compile"


def launch_time(calls=2000):
    job = work.count_up(1)

    def repeat():
        for _ in range(calls):
            job.kernel()

    return interleaved((repeat, {"check": False}))[0] / calls * 1e6, "for a call that allocates its output"


def operator_cost(calls=2000):
    """The mean over a few small torch operators of what running on npu adds."""

    def repeat(x):
        for _ in range(calls):
            (x + x).exp().sum(1).mul(2)

    x = torch.zeros(4, 16)
    ours, theirs = interleaved((partial(repeat, x.npu()), {}), (partial(repeat, x), {}))
    return (ours - theirs) / (4 * calls) * 1e6, f"on top of {theirs / (4 * calls) * 1e6:.1f} us on the CPU"


def instruction_rate(steps=2_000_000):
    (taken,) = interleaved((work.count_up(steps).kernel, {"check": False, "threads": 1}))
    return steps / taken / 1e6, "adds of 64 elements, on one thread"


def in_new_process(code):
    """The number that some Python prints."""
    folder = Path(__file__).parent
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=folder))


def import_time():
    """With bytecode, as pip leaves it. A checkout may lack some, which more than doubles the time."""
    compileall.compile_dir(Path(jumar.__file__).parent, quiet=1)
    code = "import torch; from time import time; t = time(); import tilelang.language; print(time() - t)"
    return statistics.median(in_new_process(code) for _ in range(3)) * 1e3, "on top of torch, with a dialect"


def growth_of(name):
    """The larger of the factors by which time and memory outgrow the work."""
    script = Path(__file__).with_name("growth.py")
    environment = os.environ | {"JUMAR_THREADS": str(settings.current().threads)}
    output = subprocess.check_output([sys.executable, script, name], env=environment)
    time_1, memory_1, time_10, memory_10 = map(float, output.split())
    detail = (
        f"{time_1 * 1e3:.0f} ms and {memory_1:.0f} MB become {time_10 * 1e3:.0f} ms and {memory_10:.0f} MB"
    )
    return max(time_10 / time_1, memory_10 / memory_1) / SCALE, detail


def peak_megabytes(check, n=2**30):
    """This process's peak memory after one add. The operands are one tensor, to need only 8 GB."""
    x = torch.ones(n, device="npu")
    with jumar.override(check=check):
        work.adder("simt", n)(x, x)
    return peak_so_far()


def checker_memory():
    on, off = (in_new_process(f"import rows; print(rows.peak_megabytes({check}))") for check in (True, False))
    return on - off, f"peaks of {on:.0f} MB checked and {off:.0f} MB unchecked, for an add of 2^30"


def against_the_chip(build, *shapes):
    """How many times longer the clock takes, with values off, than the chip that it models."""
    kernel, inputs = build(), [torch.empty(shape, dtype=torch.half, device="npu") for shape in shapes]
    with clock.tasks(values=False) as tasks:
        taken = min(seconds(lambda: kernel(*inputs), {"check": False}) for _ in range(2))
    modelled = tasks[-1].dur_us / 1e6
    return taken / modelled, f"{taken:.2f} s to model {modelled * 1e3:.2f} ms"


def timed_gemm(n):
    return against_the_chip(partial(kernels.gemm, n, n, n), (n, n), (n, n))


def timed_attention(heads=8, length=8192, depth=128):
    return against_the_chip(partial(kernels.attention, heads, length, depth), *[(heads, length, depth)] * 3)


def clock_memory():
    code = "import rows; rows.timed_gemm({}); print(rows.peak_so_far())"
    short, long = (in_new_process(code.format(n)) for n in (4096, 8192))
    return long - short, f"peaks of {long:.0f} MB for a GEMM of 8192 and {short:.0f} MB for one of 4096"


def speed(name, make, peer, target, check=False, needs=""):
    return Row(name, partial(against_torch, make, peer, check), "x", target, needs=needs)


def on_gpu(name, *rest):
    return speed(f"gpu-{name}", *rest, needs="gpu")


def checker_cost(name, make, target):
    measure = partial(slowdown, make, {"check": True}, {"check": False})
    return Row(f"checker-{name}", measure, "x", target, is_ceiling=True)


MAINLINE = ("simt", "simd")
STYLES = ("adapter", *MAINLINE)
ADD, MATMUL = "torch.add(out=)", "fp32 torch.matmul"
DIALECTS = ("adapter", "mainline")
BY_ROWS = ("softmax", "rmsnorm", "gelu")
ATTENTION = "fp32 scaled_dot_product_attention"
SCALED = {
    "add": partial(work.add, "simt"),
    "softmax": partial(work.by_rows, "softmax"),
    "gemm": work.gemm,
    "attention": work.attention,
}
# These have no target. They are there to show a cliff.
ASSORTED = {
    "tiled-add": partial(work.tiled_add, "float32"),
    "softmax-parallel": partial(work.by_rows, "softmax", style="parallel"),
    "softmax-short": partial(work.by_rows, "softmax", 2**17, 128),
    **{f"layernorm-{s}": partial(work.by_rows, "layernorm", style=s) for s in ("adapter", "simt")},
    **{f"rope-{s}": partial(work.by_rows, "rope", 2**17, 128, s) for s in ("adapter", "simt")},
    **{f"quantise-{d}": partial(work.quantise, d) for d in DIALECTS},
    **{f"transpose-{d}": partial(work.transpose, d) for d in DIALECTS},
    "gemm-ragged": partial(work.gemm, shape=(1000, 1100, 1200)),
    "gemm-thin": partial(work.gemm, shape=(16, 4096, 4096), tile_m=16),
    "gemm-small-tiles": partial(work.gemm, shape=(1024, 1024, 1024), tile_m=64, tile_n=64),
}

ROWS = [
    *(speed(f"add-{style}", partial(work.add, style), ADD, 0.7) for style in STYLES),
    *(speed(f"fresh-add-{s}", partial(work.add, s, peer_allocates=True), "a + b", 2) for s in STYLES),
    *(speed(name, partial(work.by_rows, name), "torch", 1) for name in BY_ROWS),
    *(speed(f"{n}-{s}", partial(work.by_rows, n, style=s), "torch", 1) for n in BY_ROWS for s in MAINLINE),
    *(speed(f"gemm-{d}", partial(work.gemm, d), MATMUL, 0.85) for d in ("float16", "bfloat16", "int8")),
    speed("gemm-relu", partial(work.gemm, "bfloat16", (256, 7168, 2048), relu=True), MATMUL, 0.85),
    *(
        speed(f"gemm-mainline-{d}", partial(work.gemm, d, dialect="mainline"), MATMUL, 0.85)
        for d in ("float16", "bfloat16")
    ),
    speed("attention", work.attention, ATTENTION, 0.5),
    speed("attention-mainline", partial(work.attention, dialect="mainline"), ATTENTION, 0.5),
    *(speed(f"checked-add-{s}", partial(work.add, s), ADD, 0.5, check=True) for s in MAINLINE),
    speed("checked-gemm", work.gemm, MATMUL, 0.6, check=True),
    *(
        speed(f"{label.lower()}-{name}", partial(work.interpreted, module, name), label, 30, True, package)
        for package, (module, label) in INTERPRETERS.items()
        for name in ("add", "softmax", "gemm")
    ),
    *(speed(f"assorted-{name}", make, "torch", None) for name, make in ASSORTED.items()),
    Row("two-threads", partial(scaling, work.gemm, 2), "x", 1.8),
    *(Row(f"scaling-{name}", partial(scaling, make), "x", None) for name, make in SCALED.items()),
    *(
        Row(f"growth-{name}", partial(growth_of, name), "x", 1.25, True, "large" if name == "add" else "")
        for name in SCALED
    ),
    Row("compile-gemm", partial(compile_time, kernels.gemm, 2048, 2048, 2048), "ms", 20, is_ceiling=True),
    Row("compile-attention", partial(compile_time, kernels.attention, 8, 2048), "ms", 100, is_ceiling=True),
    Row("launch", launch_time, "us", 30, is_ceiling=True),
    Row("torch-operator", operator_cost, "us", 20, is_ceiling=True),
    Row("instructions", instruction_rate, "M/s", 10),
    Row("import", import_time, "ms", 150, is_ceiling=True),
    Row("sweep", sweeping.sweep_time, "s", 60, is_ceiling=True),
    checker_cost("add", partial(work.add, "simt"), 1.3),
    checker_cost("softmax", partial(work.by_rows, "softmax"), 1.3),
    checker_cost("gemm", work.gemm, 1.3),
    checker_cost("attention", work.attention, 1.3),
    checker_cost("scalar-loops", work.running_sum, 3),
    Row("checker-memory", checker_memory, "MB", 200, is_ceiling=True, needs="large"),
    Row("clock-gemm", partial(timed_gemm, 8192), "x", 1000, is_ceiling=True),
    Row("clock-attention", timed_attention, "x", 1000, is_ceiling=True),
    Row("clock-memory", clock_memory, "MB", 16, is_ceiling=True),
    *(on_gpu(f"add-{style}", partial(work.add, style, 2**30), ADD, 0.95) for style in STYLES),
    *(
        on_gpu(name, partial(work.by_rows, name, 16384, 8192), "torch", 0.8)
        for name in ("softmax", "rmsnorm")
    ),
    *(
        on_gpu(f"gemm-{d}-{n}", partial(work.gemm, d, (n, n, n), peer_dtype=getattr(torch, d)), "cuBLAS", 0.6)
        for d in ("float16", "bfloat16")
        for n in (4096, 8192)
    ),
    *(
        on_gpu(f"{name}-{style}", partial(work.by_rows, name, 16384, 8192, style), "torch", 0.8)
        for name in ("softmax", "rmsnorm")
        for style in ("simt", "simd")
    ),
    *(
        on_gpu(
            f"gemm-mainline-{n}",
            partial(
                work.gemm, "bfloat16", (n, n, n), peer_dtype=torch.bfloat16, dialect="mainline", tile_k=256
            ),
            "cuBLAS",
            0.6,
        )
        for n in (4096, 8192)
    ),
    on_gpu(
        "attention-mainline",
        partial(work.attention, 8, 8192, peer_dtype=torch.half, dialect="mainline"),
        "scaled_dot_product_attention",
        0.15,
    ),
    on_gpu(
        "attention",
        partial(work.attention, 8, 8192, peer_dtype=torch.half),
        "scaled_dot_product_attention",
        0.15,
    ),
]
