"""Latencies that others measured on real chips, in microseconds. docs/timing.md gives the sources.

A row is FIT if a constant or a rule of the model was chosen with its help, and otherwise HELD out.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import equivalents
import upstream

FIT, HELD = True, False
A2, A3, PR, DT = "910b1", "910_9391", "950pr_9589", "950dt_9582"


@dataclasses.dataclass(frozen=True)
class Row:
    """Rows of one `series` on one chip are variants of a kernel that do the same job."""

    name: str
    chip: str
    measured_us: float
    is_fit: bool
    build: Callable
    series: str = ""
    is_warm: bool = False  # launched repeatedly on tensors that stay in L2
    is_slow: bool = False
    ratios: str = ""  # the busy shares that were published

    @property
    def family(self):
        return self.name.split()[0]

    @property
    def is_upstream(self):
        return self.build.func.__module__ == upstream.__name__


def on_both(name, build, a2, pr, series="", **options):
    """`build` takes the number of Cube cores. Each result is a time, its use, and perhaps its ratios."""
    return [
        Row(name, chip, time, is_fit, build(cores), series, ratios="".join(ratios), **options)
        for chip, cores, (time, is_fit, *ratios) in ((A2, 24, a2), (PR, 32, pr))
    ]


def add(name, cores, tiles, a2, pr, **options):
    def build(cubes):
        return partial(equivalents.add, cores or 2 * cubes, tiles[cubes == 32], **options)

    return on_both(f"add {name}", build, a2, pr, "add")


def read(name, into, tile, a2, pr, **options):
    def build(cubes):
        return partial(equivalents.read, into, cubes, tile, **options)

    series = f"{into} {options.get('passes', 1)}"
    return on_both(f"copy to {into.upper()}, {tile[0]}x{tile[1]}{name}", build, a2, pr, series)


def matmul(name, singles, steps, a2, pr, base=None):
    def build(cubes):
        on_950 = cubes == 32
        single, cores = (singles[on_950], cubes) if singles else ((8192, 8192), 1)
        return partial(
            equivalents.matmul, 8192, cores, single, base or (256 if on_950 else 128, 256, 64), steps
        )

    return on_both(f"matmul 8192, {name}", build, a2, pr, "matmul")


def stream(tile, dtype, step):
    return lambda cubes: partial(equivalents.stream, cubes, tile, dtype, step)


def matmul_gelu(cubes):
    single, height = (WHOLE[1], 256) if cubes == 32 else (WHOLE[0], 128)
    return partial(equivalents.matmul, 8192, cubes, single, (height, 256, 64), 4, "float32", then_gelu=True)


def pto_float8(n, time, ratios):
    """Its loads of scales, a 32nd of its bytes, are left out."""
    build = partial(
        equivalents.matmul, n, 32, (n // 4, n // 8), (128, 256, 128), 4, "bfloat16", "float8_e5m2"
    )
    return Row(f"matmul {n}, PTO, MXFP8", PR, time, HELD, build, is_warm=True, ratios=ratios)


def pto_matmul(n, time, ratios):
    build = partial(equivalents.matmul, n, 24, (n // 4, n // 6), (128, 256, 64), 4, "float32")
    return Row(f"matmul {n}, PTO", A3, time, HELD, build, is_warm=True, ratios=ratios)


def rope(tokens, heads, depth, time, is_fit):
    build = partial(equivalents.rope, tokens, heads, depth)
    return Row(f"rope {tokens}x{heads}x{depth}", A2, time, is_fit, build, "rope", is_warm=True)


def situ_glu(rows, dtype, time, is_fit):
    build = partial(equivalents.situ_glu, rows, dtype)
    return Row(f"situ_glu {rows} rows, {dtype}", "910_9362", time, is_fit, build, "situ_glu")


def attention(length, time, is_slow=False):
    build = partial(upstream.flash_attention, length)
    return Row(f"attention S={length}", A3, time, HELD, build, "attention", is_slow=is_slow)


def mainline_attention(name, time, is_fit, file, *arguments, **options):
    build = partial(upstream.mainline, f"flash_attention/{file}", *arguments, **options)
    return Row(f"attention {name}, 950", DT, time, is_fit, build)


def flash_mla(kv_length, time, is_slow=False):
    build = partial(upstream.flash_mla, kv_length)
    return Row(f"sparse_mla prefill, 950, KV={kv_length}", DT, time, HELD, build, is_slow=is_slow)


def sparse(name, time, is_fit, *arguments):
    build = partial(upstream.sparse_attention, *arguments)
    return Row(f"sparse_mla {name}", A3, time, is_fit, build, "sparse_mla", is_warm=True)


def delta_net(name, time, is_fit, *arguments):
    return Row(f"delta_net {name}", A2, time, is_fit, partial(upstream.delta_net, name, *arguments))


WHOLE, HALVED = ((2048, 1536), (2048, 1024)), ((1024, 1536), (1024, 1024))

# fmt: off
ROWS = [
    attention(32768, 46643),
    attention(65536, 185188, is_slow=True),
    attention(131072, 741211, is_slow=True),
    mainline_attention("MHA", 26.8, FIT, "example_mha.py", "mha"),
    mainline_attention("GQA", 3030, FIT, "example_gqa.py", "gqa"),
    mainline_attention("GQA in fixed stages", 3125, HELD, "example_gqa.py", "gqa", manual_schedule=True),
    mainline_attention("GQA backward", 6402.9, FIT, "core_bwd.py",
                       "flash_attention_bwd_fused_dq_atomic_staged", 32 * 8192, 8192),
    flash_mla(4096, 848.7),
    flash_mla(8192, 851.2, is_slow=True),
    flash_mla(32768, 862.1, is_slow=True),
    Row("matmul 8192, intrinsic", A2, 3900, HELD, partial(upstream.gemm)),
    sparse("baseline", 602, FIT, "baseline"),
    sparse("tuned, KV_S=2560", 109.76, HELD, "no_cv_pipeline"),
    sparse("tuned, KV_S=6400", 109.1, HELD, "no_cv_pipeline", 6400),
    sparse("tuned, KV_S=48000", 108.98, HELD, "no_cv_pipeline", 48000),
    delta_net("chunk_cumsum", 1930, FIT, "cumsum_ker", 128),
    delta_net("chunk_scaled_dot_kkt", 8760, FIT, "kkt_ker", 128, 128),
    delta_net("chunk_h", 9380, HELD, "chunk_h_ker", 128, 128, 128),

    rope(1, 32, 128, 7.98, FIT),
    rope(4, 64, 128, 6.99, FIT),
    rope(8, 64, 128, 7.34, FIT),
    rope(16, 64, 128, 9.38, FIT),
    rope(32, 64, 128, 10.09, FIT),
    rope(64, 64, 128, 14.61, FIT),
    rope(4, 64, 256, 9.43, FIT),
    rope(4, 64, 512, 12.98, FIT),
    situ_glu(4096, "bfloat16", 419.3, FIT),
    situ_glu(8192, "bfloat16", 804.7, HELD),
    situ_glu(4096, "float16", 413.1, HELD),
    situ_glu(4096, "float32", 512.3, FIT),

    *add("by scalars, one core", 1, (4096, 4096), (1239689.1, FIT), (1228475.4, FIT), by_scalars=True),
    *add("on one core", 1, (4096, 4096), (6909.6, FIT, "V .11 MTE2 .90 MTE3 .38"), (8924.0, FIT)),
    *add("in small tiles", 0, (4096, 4096), (306.58, FIT, "V .05 MTE2 .73 MTE3 .18"), (310.49, FIT)),
    *add("in large tiles", 0, (16384, 21760), (268.5, HELD, "V .05 MTE2 .71 MTE3 .22"), (251.68, HELD)),
    *add("double buffered", 0, (16384, 21120), (264.02, FIT, "V .05 MTE2 .97 MTE3 .33"),
         (247.67, FIT), stages=2),
    *on_both("layout ND to NZ", stream((144, 128), "float16", equivalents.move),
             (144.0, FIT, "V .05 MTE2 .88 MTE3 .58"), (140.4, FIT, "V .07 MTE2 .97 MTE3 .84")),
    Row("gelu 8192x8192", PR, 351.53, FIT, stream((1, 8192), "float32", equivalents.gelu)(32),
        ratios="V .42 MTE2 .91 MTE3 .87"),

    *read("", "ub", (1, 64), (564.84, FIT), (884.06, FIT)),
    *read("", "ub", (64, 64), (233.54, FIT), (208.64, FIT)),
    *read("", "ub", (64, 1024), (215.82, FIT), (188.52, FIT)),
    *read(", misaligned", "ub", (64, 1024), (275.3, FIT), (192.07, FIT), cols=12287),
    *read(", 4 passes", "ub", (64, 1024), (828.06, HELD), (741.58, HELD), passes=4),
    *read(", 4 passes in slices", "ub", (64, 1024), (365.74, FIT), (354.95, HELD), passes=4, slices=4),
    *read("", "l1", (64, 64), (300.7, FIT), (245.1, FIT)),
    *read("", "l1", (64, 256), (230.24, HELD), (190.52, HELD)),
    *read(", misaligned", "l1", (64, 256), (438.76, FIT), (206.61, FIT), cols=12287),
    *read(", 4 passes", "l1", (64, 1024), (899.34, HELD), (732.81, HELD), passes=4),
    *read(", 4 passes in slices", "l1", (64, 1024), (414.96, FIT), (390.35, HELD), passes=4, slices=4),

    *matmul("one core, small tiles", None, 1, (759363.98, FIT), (1096626.4, FIT), (64, 64, 64)),
    *matmul("one core", None, 1, (249467.08, FIT, "M .33 MTE1 .21 MTE2 .78"),
            (130560.5, FIT, "M .68 MTE1 .17 MTE2 .82")),
    *matmul("one step of K", WHOLE, 1, (12283.84, HELD, "M .31 MTE1 .20 MTE2 .79"),
            (4332.56, FIT, "M .64 MTE1 .16 MTE2 .83")),
    *matmul("two steps", WHOLE, 2, (5039.86, HELD, "M .69 MTE1 .52 MTE2 .90"),
            (2668.22, HELD, "M .96 MTE1 .30 MTE2 .95")),
    *matmul("four steps", WHOLE, 4, (4121.16, FIT, "M .84 MTE1 .69 MTE2 .97"),
            (2572.05, FIT, "M 1.0 MTE1 .32 MTE2 .73")),
    *matmul("split for L2", HALVED, 4, (4081.64, HELD, "M .85 MTE1 .70 MTE2 .96"),
            (2574.49, HELD, "M 1.0 MTE1 .32 MTE2 .74")),
    *on_both("matmul 8192, then GELU", matmul_gelu, (4236.94, HELD, "M .82 MTE1 .67 MTE2 .98"),
             (2606.91, HELD, "M 1.0 MTE1 .31 MTE2 .74")),
    pto_float8(2048, 38.3, "M .58 MTE1 .35 MTE2 .85"),
    pto_float8(6144, 602, "M .92 MTE1 .57 MTE2 .98"),
    pto_matmul(1536, 38.8, "M .55 MTE1 .42 MTE2 .72"),
    pto_matmul(6144, 1506, "M .87 MTE1 .68 MTE2 .95"),
]
# fmt: on
