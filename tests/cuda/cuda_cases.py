"""Kernels, as tile IR, that between them use every form and each mechanism of the CUDA engine."""

import dataclasses
import re

ADAPTER, MAINLINE = 'adapter chip("a2")', 'mainline chip("950")'


@dataclasses.dataclass
class Case:
    text: str
    tolerance: float = 0  # relative to the largest value of each tensor; 0 asks for the same values
    below: dict = dataclasses.field(default_factory=dict)  # integer tensors: a bound and a multiplier
    values: dict = dataclasses.field(default_factory=dict)  # of scalars and symbols
    shows: tuple = ()  # what the emitted kernel must hold
    lacks: tuple = ()


def module(tensors, body, grid=1, cores="cubes(0) vectors(1)", header="", dialect=ADAPTER):
    """`tensors` is like "A: f32[4]; B: f32[4]". Each line gets its number as its position."""
    declared = "\n".join(f"tensor %{tensor.strip()}" for tensor in tensors.split(";"))
    scope = {"cubes(0)": "vector", "vectors(0)": "cube"}
    kind = next((name for absent, name in scope.items() if absent in cores), None)
    body = f"{kind} {{\n{body}\n}}" if kind else body
    lines = f"{header}\n{declared}\nkernel grid({grid}) {cores} {{\n{body}\n}}".splitlines()
    placed = (
        line if line.strip()[:1] in ("", "}") else re.sub(r"( \{)?$", rf" @0:{number}\1", line, count=1)
        for number, line in enumerate(lines, 3)
    )
    return f'module "case" tile {dialect} auto_sync reuse_memory\nfile "case.py"\n' + "\n".join(placed) + "\n"


def copy(dst, src, pad=0, relu="false", transpose="false"):
    return f"copy %{dst}, %{src}, {pad}, {relu}, {transpose}"


def each_result(dtype, width, operations, inputs="ab", setup="", out=None, **options):
    """Runs each operation into %d, which starts as %a, and keeps its result in a row of %D."""
    out = out or dtype
    lines = [f"buffer %{name}: {dtype}[{width}] ub\n{copy(name, name.upper())}" for name in inputs]
    lines += [f"buffer %d: {out}[{width}] ub", setup]
    for row, operation in enumerate(operations):
        lines += [copy("d", f"D[{row}, 0]"), operation, copy(f"D[{row}, 0]", "d")]
    tensors = [f"{name.upper()}: {dtype}[{width}]" for name in inputs] + [
        f"D: {out}[{len(operations)}, {width}]"
    ]
    return module("; ".join(tensors + options.pop("more", [])), "\n".join(lines), **options)


def gemm(
    m, n, k, tile, dtype="f16", ta=False, tb=False, out="f32", sum_type="f32", dialect=ADAPTER, **options
):
    tm, tn, tk = tile
    flip = {False: lambda x, y: f"{x}, {y}", True: lambda x, y: f"{y}, {x}"}
    across = -(-n // tn)
    body = f"""
        buffer %a: {dtype}[{flip[ta](tm, tk)}] l1
        buffer %b: {dtype}[{flip[tb](tk, tn)}] l1
        buffer %c: {sum_type}[{tm}, {tn}] l0c
        let %row: i32 = floordiv(block_id, {across}) * {tm}
        let %col: i32 = floormod(block_id, {across}) * {tn}
        for %k: i32 in 0, {-(-k // tk)} {{
          {copy("a", f"A[{flip[ta]('%row', f'%k * {tk}')}]")}
          {copy("b", f"B[{flip[tb](f'%k * {tk}', '%col')}]")}
          gemm %c, %a, %b, {str(ta).lower()}, {str(tb).lower()}, %k == 0
        }}
        {copy("C[%row, %col]", "c")}"""
    tensors = f"A: {dtype}[{flip[ta](m, k)}]; B: {dtype}[{flip[tb](k, n)}]; C: {out}[{m}, {n}]"
    text = module(tensors, body, -(-m // tm) * across, CUBE, dialect=dialect)
    return Case(text, 0 if dtype in ("i8", "f32") else 1e-5 if out == "f32" else 2e-3, **options)


CUBE, MIXED, TWO_VECTORS = "cubes(1) vectors(0)", "cubes(1) vectors(2)", "cubes(0) vectors(2)"
SPLIT, PREFETCH, GROUPS, WARPS = "at += header.parts", "await_all_but", "GroupUnit", "using Team = Warp"
IN_BULK, SPILLS, APART = "start_bulk_copy", "(scratch + ", "if (role == 0)"
CASES = {}

# ---- The regular forms ----

CASES["exact maps"] = Case(
    each_result(
        "f16",
        200,
        [f"{name} %d, %a, %b" for name in ("add", "sub", "mul", "div", "max", "min", "mul_add")]
        + [f"{name} %d, %a" for name in ("abs", "relu", "rint", "sqrt", "reciprocal", "move")]
        + ["add %d, %d, 1.5", "leaky_relu %d, %a, 0.1", "clamp %d, %a, -0.5, 0.25", "fill %d, 3"]
        + ["iota %d, 2, 0.5", "mul %d, %d, %d[7]", "move %d[0 +: 160], %d[16 +: 160]"],
    )
)
CASES["integer maps"] = Case(
    each_result(
        "i16",
        75,
        [f"{name} %d, %a, %b" for name in ("add", "mul", "max", "and", "or", "xor", "shl", "shr")]
        + ["not %d, %a", "abs %d, %a", "pow %d, %a, 3", "shr %d, %a, 2"],
    )
)
CASES["routines"] = Case(
    each_result(
        "f32",
        64,
        [f"{name} %d, %a" for name in ("exp", "ln", "rsqrt", "sigmoid", "silu", "sin", "cos")]
        + ["pow %d, %a, %b"],
    ),
    1e-6,
)
ROUNDINGS = ("even", "away", "floor", "ceil", "trunc", "odd")
for source, target in [("f32", "f16"), ("f32", "i8"), ("f32", "f32"), ("i32", "f32"), ("f16", "f8e4m3")]:
    CASES[f"cast {source} to {target}"] = Case(
        each_result(
            source, 96, [f"cast %d, %a, {mode}" for mode in ROUNDINGS], "a", "mul %a, %a, 12345", target
        ).replace("12345", "1234567" if source == "i32" else "100")
    )
CASES["dequantize"] = Case(each_result("i32", 64, ["dequantize %d, %a, 0.37"], "a", out="f16"))
CASES["bit masks"] = Case(
    each_result(
        "f32",
        192,
        [
            f"compare_{test} %m, %a, %b\nselect %d, %a, %b, %m, false"
            for test in ("lt", "le", "ge", "eq", "ne")
        ]
        + ["compare_gt %m, %a, 0.5\nselect %d, %d, -1, %m, false"],
        setup="buffer %m: u8[24] ub",
    )
)
CASES["rows and columns"] = Case(
    module(
        "A: f32[70, 100]; R: f32[2, 96]; C: f32[3, 112]; T: f32[112, 32]; S: f32[70, 100]",
        f"""
        buffer %a: f32[32, 112] ub
        buffer %wide: f32[32, 112] ub
        buffer %t: f32[112, 32] ub
        buffer %r: f32[32] ub
        buffer %c: f32[112] ub
        {copy("a", "A[block_id * 32, 0]", pad=-2)}
        reduce_max %r, %a, 1, false
        {copy("R[0, block_id * 32]", "r")}
        for %i: i32 in 0, 32 {{
          sub %a[%i, 0 +: 112], %a[%i, 0 +: 112], %r[%i]
        }}
        reduce_sum %r, %a, 1, true
        {copy("R[1, block_id * 32]", "r")}
        reduce_min %c, %a, 0, false
        {copy("C[block_id, 0]", "c")}
        broadcast %wide, %r, 1
        add %a, %a, %wide
        broadcast %wide, %c, 0
        add %a, %a, %wide
        {copy("S[block_id * 32, 0]", "a")}
        transpose %t, %a
        if block_id == 2 {{
          {copy("T", "t")}
        }}""",
        3,
    ),
    1e-6,
    shows=(WARPS,),
)
CASES["softmax of long rows"] = Case(
    module(
        "A: f16[6, 4096]; B: f16[6, 4096]",
        f"""
        buffer %h: f16[3, 4096] ub
        buffer %x: f32[3, 4096] ub
        buffer %y: f32[3, 4096] ub
        buffer %r: f32[3] ub
        {copy("h", "A[block_id * 3, 0]")}
        cast %x, %h, even
        reduce_max %r, %x, 1, false
        broadcast %y, %r, 1
        sub %x, %x, %y
        exp %x, %x
        reduce_sum %r, %x, 1, false
        broadcast %y, %r, 1
        div %y, %x, %y
        cast %h, %y, even
        {copy("B[block_id * 3, 0]", "h")}""",
        2,
    ),
    1e-3,
    shows=("map_piece<4>",),
)
for dtype in ("f32", "f16", "i32"):
    CASES[f"atomic {dtype}"] = Case(
        module(
            f"A: {dtype}[6, 5, 33]; S: {dtype}[5, 33]",
            f"buffer %a: {dtype}[5, 33] ub\n{copy('a', 'A[block_id, 0, 0]')}\natomic_add %S, %a",
            6,
            TWO_VECTORS,
        ),
        {"f32": 1e-6, "f16": 5e-3, "i32": 0}[dtype],
    )

# ---- The irregular form ----

OFFSETS = f"buffer %o: u32[512] ub\n{copy('o', 'O')}"
CASES["gathers"] = Case(
    each_result(
        "f16",
        512,
        [
            "gather %d, %a, %o, 6",
            "gather_blocks %d, %a, %o, 2, 1, 16",
            "gather_blocks %d, %a, %o, 3, 1, 4",
            "bilinear %d, %a, %o, %b, 128, 2, true, 1, 128, 2",
            "pick %d, %a, 1, 4",
            "compress %d, %a, %b, true, 100, 1, 3, 8, 1",
            "spread_blocks %d, %a, 3, 1, 8",
            "fill_lanes %d, 7, 1234567, 3, 2, 4",
            "gather %d, %d, %o, 0",
            "shr %o, %o, 2\ngather_index %d, %a, %o\ngather %d, %b, %o, 0",
        ],
        setup=OFFSETS,
        more=["O: u32[512]"],
    ),
    below={"O": (30, 32)},
)
CASES["repeats"] = Case(
    each_result(
        "f16",
        512,
        [f"block_{name} %d, %a, 100, 4, 1, 1, 8" for name in ("sum", "max", "min")]
        + [f"repeat_max %d, %a, 90, 4, 1, 1, 8, {order}" for order in range(4)]
        + ["repeat_min %d, %a, 128, 3, 2, 1, 8, 0", "repeat_sum %d, %a, 128, 4, 1, 1, 8"]
        + ["strided_sum %d, %a, 50, 4, 8"],
        "a",
    ),
    1e-4,
)
CASES["sorts"] = Case(
    each_result(
        "f32",
        512,
        [
            "rint %a, %a\nsort %d, %a, 200, 224",
            "sort %d, %b, 256, 10",
            "sort32 %d, %a[0 +: 256], %o",
            "sort32 %s, %a[0 +: 96], %o\nmerge %d, %s[0 +: 64], %s[64 +: 64], %s[128 +: 64]",
            "fill_records %d, 130",
        ],
        setup=f"{OFFSETS}\nbuffer %s: f32[192] ub",
        more=["O: u32[512]"],
    ),
    below={"O": (1000, 1)},
)

# ---- The Cube ----

CASES["gemm"] = gemm(256, 512, 448, (128, 256, 64), out="f16", shows=(GROUPS, IN_BULK))
CASES["gemm with tails"] = gemm(200, 150, 200, (64, 128, 64), "bf16", shows=(GROUPS, PREFETCH))
CASES["gemm transposed"] = gemm(128, 96, 96, (128, 48, 32), ta=True, tb=True, shows=(GROUPS, "await_products<1>"))
CASES["gemm in narrow panels"] = gemm(256, 96, 96, (256, 96, 48), shows=(GROUPS,))
CASES["gemm on half a panel"] = gemm(128, 128, 128, (64, 64, 64), shows=(GROUPS,))
CASES["gemm by warps, transposed"] = gemm(64, 128, 64, (32, 64, 32), ta=True, lacks=(GROUPS,))
CASES["gemm by warps"] = gemm(40, 72, 100, (32, 48, 32), lacks=(GROUPS,))
CASES["gemm in the 950's tiles"] = gemm(
    300,
    512,
    600,
    (256, 256, 256),
    tb=True,
    dialect=MAINLINE,
    shows=(GROUPS, "_slice", IN_BULK),
    lacks=(SPILLS,),
)
CASES["gemm from a large L1"] = gemm(
    128, 256, 1024, (128, 256, 512), shows=(GROUPS, IN_BULK), lacks=(SPILLS,)
)
CASES["gemm with a long sum"] = gemm(64, 64, 9000, (64, 64, 64), shows=("Subtotal",))
CASES["gemm from a transposing copy"] = Case(
    gemm(100, 128, 200, (64, 128, 64))
    .text.replace("%B: f16[200, 128]", "%B: f16[128, 200]")
    .replace(copy("b", "B[%k * 64, %col]"), copy("b", "B[%col, %k * 64]", transpose="true")),
    1e-5,
    shows=("Product_f16_64_11", PREFETCH),
)
CASES["gemm int8"] = gemm(64, 64, 192, (64, 64, 64), "i8", tb=True, out="i32", sum_type="i32")
CASES["gemm float32"] = gemm(32, 32, 64, (16, 32, 32), "f32")
CASES["persistent gemm through L0"] = Case(
    module(
        "A: f16[384, 512]; B: f16[256, 512]; C: f32[384, 256]",
        f"""
        buffer %a: f16[2, 128, 128] l1
        buffer %b: f16[2, 128, 128] l1
        buffer %a0: f16[2, 128, 64] l0a
        buffer %b0: f16[2, 64, 128] l0b
        buffer %c: f32[128, 128] l0c
        for %trip: i32 in 0, 3 {{
          let %row: i32 = floordiv(%trip * 2 + block_id, 2) * 128
          let %col: i32 = floormod(%trip * 2 + block_id, 2) * 128
          {copy("a[0, 0 +: 128, 0 +: 128]", "A[%row, 0]")}
          {copy("b[0, 0 +: 128, 0 +: 128]", "B[%col, 0]")}
          for %k: i32 in 0, 4 {{
            if %k < 3 {{
              {copy("a[floormod(%k + 1, 2), 0 +: 128, 0 +: 128]", "A[%row, %k * 128 + 128]")}
              {copy("b[floormod(%k + 1, 2), 0 +: 128, 0 +: 128]", "B[%col, %k * 128 + 128]")}
            }}
            for %h: i32 in 0, 2 {{
              {copy("a0[%h, 0 +: 128, 0 +: 64]", "a[floormod(%k, 2), 0, %h * 64]")}
              {copy("b0[%h, 0 +: 64, 0 +: 128]", "b[floormod(%k, 2), 0, %h * 64]", transpose="true")}
              mma %c, %a0[%h, 0 +: 128, 0 +: 64], %b0[%h, 0 +: 64, 0 +: 128], false, false, %k + %h == 0
            }}
          }}
          {copy("C[%row, %col]", "c", relu="true")}
        }}""",
        2,
        CUBE,
    ),
    1e-5,
    shows=(GROUPS, SPLIT, "copies.await(arrivals"),
    lacks=("_a0(",),
)
CASES["hand-made double buffering of a large L1"] = Case(
    CASES["persistent gemm through L0"]
    .text.replace("f16[2, 128, 128] l1", "f16[4, 128, 128] l1")
    .replace("%k + 1, 2)", "%k + 1, 4)")
    .replace("%k, 2)", "%k, 4)"),
    1e-5,
    shows=(PREFETCH, SPLIT),
    lacks=(SPILLS,),
)
CASES["accumulators in memory"] = Case(
    module(
        "A: f16[2, 64, 768]; B: f16[768, 64]; C: f32[2, 64, 64]",
        f"""
        buffer %a: f16[2, 64, 768] l1
        buffer %b: f16[768, 64] l1
        buffer %c: f32[2, 64, 64] l0c
        {copy("b", "B")}
        for %i: i32 in 0, 2 {{
          {copy("a[%i, 0 +: 64, 0 +: 768]", "A[%i, 0, 0]")}
          gemm %c[%i, 0 +: 64, 0 +: 64], %a[%i, 0 +: 64, 0 +: 768], %b, false, false, true
        }}
        for %j: i32 in 0, 2 {{
          {copy("C[%j, 0, 0]", "c[%j, 0 +: 64, 0 +: 64]")}
        }}""",
        1,
        CUBE,
    ),
    1e-5,
    shows=("multiply_in_memory",),
)
CASES["a sum that starts from a constant, with staged factors"] = Case(
    module(
        "A: f16[128, 512]; B: f16[512, 256]; C: f32[128, 256]",
        f"""
        buffer %a: f16[128, 512] l1
        buffer %b: f16[512, 256] l1
        buffer %c: f32[128, 256] l0c
        {copy("a", "A")}
        {copy("b", "B")}
        fill_l0c %c[0, 0]{{128, 256, 256}}, 2
        gemm %c, %a, %b, false, false, false
        {copy("C", "c")}""",
        1,
        CUBE,
    ),
    1e-5,
    shows=("_staged", SPILLS),
)

# ---- Loops, tasks and memory ----


def staged_add(compute, n="64 * 512", **options):
    body = f"""
        buffer %a: f32[512] ub versions(2)
        buffer %b: f32[512] ub
        buffer %c: f32[512] ub
        for %step: i32 in 0, floordiv({n} + 2047, 2048) {{
          let %first: i32 = (%step * 4 + block_id) * 512
          {copy("a", "A[%first]")}
          {copy("b", "B[%first]")}
          {compute}
          {copy("C[%first]", "c")}
        }}"""
    size = "%n" if "%n" in n else 64 * 512
    return module(f"A: f32[{size}]; B: f32[{size}]; C: f32[{size}]", body, 4, **options)


CASES["split, with a symbol"] = Case(
    staged_add("add %c, %a, %b", "%n", header="symbol %n: i32"), values={"n": 30001}, shows=(SPLIT,)
)
CASES["split simt"] = Case(
    staged_add(
        "task simt(2048) {\nfor %i: i32 in 0, 512 parallel {\n%c[%i] = %a[%i] + %b[%i]\n}\n}",
        dialect=MAINLINE,
    ),
    shows=(SPLIT,),
)
CASES["split simd"] = Case(
    staged_add(
        """task simd {
          buffer %all: u8[32] registers
          buffer %x: f32[64] registers
          buffer %y: f32[64] registers
          pset %all, 4, 64
          for %i: i32 in 0, 8 {
            vld %x, %a[%i * 64]
            vld %y, %b[%i * 64]
            vadd %x, %x, %y, %all, false
            vst %c[%i * 64], %x, %all
          }
        }""",
        dialect=MAINLINE,
    ),
    shows=(SPLIT, WARPS),
)
CASES["a running sum is not split"] = Case(
    staged_add("if %step == 0 {\nfill %c, 0\n}\nmul_add %c, %a, %b"), lacks=(SPLIT,)
)
CASES["overlapping stores are not split"] = Case(
    staged_add("add %c, %a, %b").replace("%C[%first]", "%C[block_id * 8192 + %step * 256]"), lacks=(SPLIT,)
)
for name, place, marks in [
    ("scrambled stores are split", "xor(%step, shr(%step, 1))", {"shows": (SPLIT,)}),
    ("scrambled stores that meet are not split", "floormod(%step * %step, 16)", {"lacks": (SPLIT,)}),
]:
    CASES[name] = Case(
        staged_add("add %c, %a, %b").replace("%C[%first]", f"%C[({place} * 4 + block_id) * 512]"), **marks
    )
CASES["tails of a rotating buffer"] = Case(
    module(
        "A: f32[256, 255]; S: f32[256, 16]",
        f"""
        buffer %a: f32[2, 256, 16] ub
        buffer %s: f32[256, 16] ub
        fill %s, 0
        {copy("a[0, 0 +: 256, 0 +: 16]", "A[0, 0]")}
        for %i: i32 in 0, 16 {{
          if %i < 15 {{
            {copy("a[floormod(%i + 1, 2), 0 +: 256, 0 +: 16]", "A[0, (%i + 1) * 16]")}
          }}
          add %s, %s, %a[floormod(%i, 2), 0 +: 256, 0 +: 16]
        }}
        {copy("S", "s")}""",
    )
)
CASES["a sum in a simd task"] = Case(
    module(
        "A: i32[8, 100]; S: i32[8]",
        f"""
        buffer %a: i32[8, 104] ub
        buffer %s: i32[8] ub
        {copy("a[0 +: 8, 0 +: 100]", "A")}
        {copy("s", "S")}
        task simd {{
          accumulate %s[2], 5, add
          for %i: i32 in 0, 8 parallel {{
            for %j: i32 in 0, 100 parallel {{
              accumulate %s[%i], %a[%i, %j], add
            }}
          }}
        }}
        {copy("S", "s")}""",
        dialect=MAINLINE,
    )
)
CASES["scalars and elements"] = Case(
    module(
        "A: f32[16, 48]; I: i32[16]; B: f32[16, 48]; N: i32[4]",
        f"""
        buffer %a: f32[16, 48] ub
        buffer %b: f32[16, 48] ub
        buffer %order: i32[16] ub
        {copy("order", "I")}
        for %r: i32 in 0, 16 {{
          {copy("a[%r, 0 +: 48]", "A[%order[%r], 0]")}
        }}
        for %i: i32 in 0, 16 parallel {{
          for %j: i32 in 0, 48 parallel {{
            %b[%i, %j] = select(%j < %i, %a[%i, %j] * %scale, %a[15 - %i, 47 - %j] + f32(floormod(%i - 9, 4)))
          }}
        }}
        for %k: i32 in 1, 48 {{
          %b[3, %k] = %b[3, %k] + %b[3, %k - 1]
        }}
        cell %n: i32 = 0
        while %n < 100 {{
          %n = %n + 1 + %I[floormod(%n, 16)]
          if %n > 60 {{
            break
          }}
        }}
        %N[1] = %n
        %N[2] = %N[1] * 2
        {copy("B", "b")}""",
        header="scalar %scale: f32",
    ),
    below={"I": (16, 1)},
    values={"scale": 0.3},
)
CASES["pinned buffers"] = Case(
    module(
        "A: f32[4096]; B: f16[4096]; W: u32[64]",
        f"""
        buffer %a: f32[4096] ub at(1024)
        buffer %half: f16[4096] ub at(1024)
        buffer %words: u32[64] ub at(2048)
        {copy("a", "A")}
        cast %half, %a, even
        {copy("B", "half")}
        {copy("W", "words")}
        cast %a, %half, even
        move %a[8 +: 4000], %a[0 +: 4000]
        {copy("A", "a")}""",
    ).replace(" reuse_memory", "")
)
CASES["spilled buffers"] = Case(
    module(
        "A: f32[600, 20000]; B: f32[600, 20000]",
        "\n".join(f"buffer %x{i}: f32[20000] ub" for i in range(4))
        + f"""
        for %twice: i32 in 0, 2 {{
          {copy("x0", "A[block_id, 0]")}
          abs %x1, %x0
          add %x2, %x1, 1
          mul %x3, %x2, %x2
          {copy("B[block_id, 0]", "x3")}
        }}""",
        600,
    ),
    shows=(SPILLS,),
)
CASES["stray accesses"] = Case(
    module(
        "A: f32[4, 64]; B: f32[4, 64]; I: i32[4]",
        f"""
        buffer %a: f32[64] ub
        {copy("a", "A[0, 0]")}
        %B[0, 0] = %A[%I[0] + 4, 0] + %A[-1, 63]
        %B[4, 0] = 5
        %B[-1, 63] = 5
        {copy("B[-1, 0]", "a")}""",
    ).replace(" auto_sync", " auto_sync no_guards"),
    below={"I": (1 << 20, 1)},
)
CASES["threads"] = Case(
    module(
        "A: i32[1500]; B: i32[6, 1500]; S: i32[8]",
        """
        buffer %u: i32[1500] ub
        task simt(1500) {
          buffer %own: i32[2] local
          buffer %bits: u32[1] local
          cell %x: i32 = %A[thread_id]
          %u[thread_id] = %x
          %x = %x + %u[1499 - thread_id]
          %B[0, thread_id] = %x
          warp_reduce %own[0], %x, max
          shuffle %own[1], %x, 3
          %B[1, thread_id] = %own[0]
          %B[2, thread_id] = %own[1]
          ballot %bits[0], %x > 0
          %B[3, thread_id] = %bits[0]
          philox %bits[0], 77, thread_id, 5
          %B[4, thread_id] = %bits[0]
          accumulate %S[0], %x, add
          fetch_accumulate %u[thread_id], 5, add, %own[0]
          %B[5, thread_id] = %own[0]
          for %i: i32 in 0, 1500 parallel {
            accumulate %S[1 + floormod(%i, 7)], %u[%i], min
          }
        }""",
        dialect=MAINLINE,
    )
)

CASES["threads that keep step"] = Case(
    module(
        "A: i32[600]; B: i32[600]",
        f"""
        buffer %u: i32[600] ub
        {copy("u", "A")}
        task simt(600) {{
          cell %step: i32 = 1
          while %step < 600 {{
            let %earlier: i32 = select(thread_id >= %step, %u[thread_id - %step], 0)
            sync_threads 0
            %u[thread_id] = %u[thread_id] + %earlier
            sync_threads 0
            %step = %step * 2
          }}
          if thread_id < 500 {{
            for %i: i32 in 0, floormod(thread_id, 3) {{
              let %other: i32 = %u[499 - thread_id]
              %u[thread_id] = %other + %i
            }}
          }} else {{
            %u[thread_id] = %u[thread_id - 500]
          }}
        }}
        {copy("B", "u")}""",
        dialect=MAINLINE,
    ),
    shows=("__syncthreads_or",),
)
CASES["versions that rotate"] = Case(
    module(
        "A: f32[2, 8]; B: f32[3, 2, 8]",
        f"""
        buffer %a: f32[8] ub versions(2)
        for %round: i32 in 0, 3 {{
          for %i: i32 in 0, 2 {{
            rotate %a
            stagger 1
            claim %a, %A, false, false, true, -2
            if %round == 0 {{
              {copy("a", "A[%i, 0]")}
            }}
            {copy("B[%round, %i, 0]", "a")}
          }}
        }}""",
        dialect=MAINLINE,
    )
)
CASES["a core's own syncs"] = Case(
    module(
        "A: f32[64]; B: f32[64]",
        f"""
        buffer %a: f32[64] ub
        assert block_id == 0, "one block"
        lock mte2, 1
        {copy("a", "A")}
        unlock mte2, 1
        lock v, 1
        abs %a, %a
        unlock v, 1
        set_flag v, mte3, 0
        wait_flag v, mte3, 0
        {copy("B", "a")}
        flush_cache %B""",
        dialect=MAINLINE,
    ).replace(" auto_sync", "")
)
CASES["bytes of a buffer in fractals"] = Case(
    module(
        "A: f32[32, 64]; B: f32[2, 64]",
        f"""
        buffer %a: f32[32, 64] ub
        buffer %packed: f32[32, 64] ub nz
        buffer %b: f32[2, 64] ub
        {copy("a", "A")}
        dma %packed, %a, false, false, -1
        task simd {{
          buffer %all: u8[32] registers
          buffer %x: f32[64] registers
          pset %all, 4, 64
          vld %x, %packed[4, 48]
          vst %b[0, 0], %x, %all
        }}
        pick %b[1, 0 +: 64], %packed, 1, 4
        {copy("B", "b")}""",
        dialect=MAINLINE,
    ),
    shows=("as_stored",),
)


def simd_case(dtype, lanes, operations, tolerance=0):
    registers = "".join(f"buffer %{name}: {dtype}[{lanes}] registers\n" for name in "xyzw")
    masks = "".join(f"buffer %{name}: u8[32] registers\n" for name in ("all", "some", "m"))
    kinds = {"h": "f16[128]", "g": "bf16[128]", "n": "i32[64]", "k": "u32[64]", "q": "u8[256]"}
    others = "".join(f"buffer %{name}: {kind} registers\n" for name, kind in kinds.items())
    start = """pset %all, 1, 256\nvld %x, %a[0]\nvld %y, %b[0]\nvcmp_lt %some, %x, %y, %all
        vld %k, %o[0]\nvld %z, %d[0]\n"""
    body = "".join(
        f"{operation}\n" + ("" if "%e[" in operation else f"vst %e[{row}, 0], %z, %all\n")
        for row, operation in enumerate(text.replace("ROW", str(row)) for row, text in enumerate(operations))
    )
    task = f"task simd {{\n{registers}{masks}{others}{start}{body}}}"
    results = f"{dtype}[{len(operations)}, {lanes}]"
    setup = f"{OFFSETS}\nbuffer %e: {results} ub\n{copy('e', 'E')}"
    text = each_result(
        dtype,
        2 * lanes,
        [f"{task}\n{copy('E', 'e')}"],
        setup=setup,
        more=["O: u32[512]", f"E: {results}"],
        dialect=MAINLINE,
    )
    return Case(text, tolerance, below={"O": (8, 8)})


SIMD_ANY = [
    "vmul %z, %x, %y, %some, false",
    "vsub %z, %x, 2, %some, true",
    "vsel %z, %x, %y, %some",
    "vlane %z, %x, %some, true",
    "vci %z, 3, true",
    "vintlv %w, %z, %x, %y, 4",
    "vdintlv %z, %w, %x, %y, 2",
    "vsqz %z, %x, %some",
    "vcadd %z, %x, %some, 8",
    "vcadd %z, %x, %all, 2",
    "vcmax %z, %x, %some, 256",
    "pevery %m, 12\npxor %m, %m, %some, %all\nvmov %z, %x, %m, false",
    "vld_spread %z, %a[0], 4, 64, 1, false",
    "vld_spread %z, %a[0], 2, 2, 1, true",
    "vst_first %e[ROW, 0], %y",
    "vst_pack %e[ROW, 0], %y, %some, 4, 2",
    "vst_blocks %e[ROW, 0], %y, %some, 1",
    "pst %e[ROW, 0], %some, 2",
    "pld %m, %b[0], 2, 1\nvmov %z, %x, %m, false",
]
CASES["simd float32"] = simd_case(
    "f32",
    64,
    [
        *SIMD_ANY,
        "vcvt %h, %x, %some, 1, odd, true\nvcvt %z, %h, %all, 1, even, false",
        "vcvt %n, %x, %all, 0, floor, true\nvcvt %z, %n, %all, 0, even, false",
        "vselr %z, %x, %k",
        "vgather %z, %a[0], %some, %k",
        "vscatter %e[ROW, 0], %x, %some, %k",
        "vflush %z, %x",
        "vcvt %g, %x, %all, 0, even, false\nvcvt_to_fp4 %q, %g, %all, 1, even\n"
        "vcvt_from_fp4 %g, %q, %all, 1\nvcvt %z, %g, %all, 0, even, false",
    ],
)
CASES["simd int16"] = simd_case(
    "i16",
    128,
    [*SIMD_ANY, "vunpack %n, %x, true\nvpack %z, %n, true", "vusqz %z, %some", "vshl %z, %x, 3, %all, false"],
)

CASES["simd arithmetic"] = simd_case(
    "f32",
    64,
    [f"{name} %z, %x, %y, %some, true" for name in ("vdiv", "vmax", "vmin", "vlrelu")]
    + [f"{name} %z, %x, %some, false" for name in ("vabs", "vneg", "vrelu", "vexp", "vln", "vsqrt")]
    + [f"vcmp_{test} %m, %x, %y, %all\nvsel %z, %x, %y, %m" for test in ("eq", "ne", "le", "gt", "ge")]
    + ["vfma %z, %x, %y, %x, %all, false", "vcopy %z, %y", "vcmin %z, %x, %some, 8"],
    1e-7,
)
CASES["simd int32"] = simd_case(
    "i32",
    64,
    [f"{name} %z, %x, %y, %some, true" for name in ("vand", "vor", "vxor")]
    + [f"pevery %m, 8\n{name} %m, %m, %some, %all\nvmov %z, %x, %m, false" for name in ("pand", "por")]
    + [
        "vshr %z, %x, 3, %all, false",
        "vnot %z, %x, %some, false",
        "vaddc %z, %m, %x, %y, %all, %some, true",
        "vmov %z, %x, %m, false",
        "vmull %w, %z, %x, %y, %some",
        "mem_bar true\nvshl %k, %k, 2, %all, false\nvgather_blocks %z, %a[0], %all, %k",
        "buffer %bins: u16[128] registers\nvmov %bins, 1, %all, false\nvld_spread %q, %a[0], 1, 1, 1, false\n"
        "vhist %bins, %bins, %q, %all, false, true\nvst %e[ROW, 0], %bins, %all",
    ],
)

# ---- Several cores ----

CASES["cube and vectors take turns"] = Case(
    module(
        "A: f16[150, 64, 64]; W: f32[150, 64, 64]; H: f16[150, 64, 64]",
        f"""
        cube {{
          buffer %a: f16[64, 64] l1
          buffer %c: f32[64, 64] l0c
          {copy("a", "A[block_id, 0, 0]")}
          for %i: i32 in 0, 3 {{
            gemm %c, %a, %a, false, true, true
            {copy("W[block_id, 0, 0]", "c")}
            set_cross_flag fix, 0, 2
            wait_cross_flag s, 1
            {copy("a", "H[block_id, 0, 0]")}
          }}
        }}
        vector {{
          buffer %w: f32[32, 64] ub
          buffer %h: f16[32, 64] ub
          for %j: i32 in 0, 3 {{
            wait_cross_flag s, 0
            {copy("w", "W[block_id, vector_id * 32, 0]")}
            mul %w, %w, 0.02
            cast %h, %w, even
            {copy("H[block_id, vector_id * 32, 0]", "h")}
            set_cross_flag mte3, 1, 2
          }}
        }}""",
        150,
        MIXED,
    ),
    5e-3,
    lacks=(APART,),
)
CASES["cores whose flags are computed stay apart"] = Case(
    CASES["cube and vectors take turns"]
    .text.replace("fix, 0, 2", "fix, 2 + %i, 2")
    .replace("s, 0", "s, 2 + %j"),
    5e-3,
    shows=(APART,),
)


def attention(rows, subtract, pins=None, **options):
    """Flash attention through workspaces, with `subtract` taking each row's peak from the scores."""
    half, at = rows // 2, lambda name: f" at({pins[name]})" if pins else ""
    text = module(
        f"Q: f16[2, {rows}, 64]; K: f16[192, 64]; V: f16[192, 64]; O: f32[2, {rows}, 64]; "
        f"S: f32[2, {rows}, 64] hidden; P: f16[2, {rows}, 64] hidden; R: f32[2, {rows}, 64] hidden",
        f"""
        cube {{
          buffer %q: f16[{rows}, 64] l1{at("q")}
          buffer %k: f16[64, 64] l1{at("k")}
          buffer %p: f16[{rows}, 64] l1{at("k")}
          buffer %v: f16[64, 64] l1{at("v")}
          buffer %c: f32[{rows}, 64] l0c
          {copy("q", "Q[block_id, 0, 0]")}
          for %i: i32 in 0, 3 {{
            {copy("k", "K[%i * 64, 0]")}
            gemm %c, %q, %k, false, true, true
            {copy("S[block_id, 0, 0]", "c")}
            set_cross_flag fix, 0, 2
            wait_cross_flag s, 1
            {copy("p", "P[block_id, 0, 0]")}
            {copy("v", "V[%i * 64, 0]")}
            gemm %c, %p, %v, false, false, true
            {copy("R[block_id, 0, 0]", "c")}
            set_cross_flag fix, 2, 2
          }}
        }}
        vector {{
          buffer %x: f32[{half}, 64] ub
          buffer %wide: f32[{half}, 64] ub
          buffer %total: f32[{half}, 64] ub
          buffer %h: f16[{half}, 64] ub
          buffer %peak: f32[{half}] ub
          buffer %decay: f32[{half}] ub
          buffer %mass: f32[{half}] ub
          fill %total, 0
          fill %mass, 0
          fill %peak, -100
          for %j: i32 in 0, 3 {{
            wait_cross_flag s, 0
            {copy("x", f"S[block_id, vector_id * {half}, 0]")}
            mul %x, %x, 0.125
            move %decay, %peak
            reduce_max %peak, %x, 1, true
            sub %decay, %decay, %peak
            exp %decay, %decay
            {subtract.replace("HALF", str(half))}
            exp %x, %x
            mul %mass, %mass, %decay
            reduce_sum %mass, %x, 1, true
            cast %h, %x, even
            {copy(f"P[block_id, vector_id * {half}, 0]", "h")}
            set_cross_flag mte3, 1, 2
            broadcast %wide, %decay, 1
            wait_cross_flag s, 2
            {copy("x", f"R[block_id, vector_id * {half}, 0]")}
            mul_add %x, %total, %wide
            move %total, %x
          }}
          broadcast %wide, %mass, 1
          div %total, %total, %wide
          {copy(f"O[block_id, vector_id * {half}, 0]", "total")}
        }}""",
        2,
        MIXED,
    )
    return Case(
        text, 2e-3, lacks=(APART, "_S(words", "_P(words", "_R(words", *options.pop("lacks", ())), **options
    )


BY_ROWS = "for %r: i32 in 0, HALF {\nsub %x[%r, 0 +: 64], %x[%r, 0 +: 64], %peak[%r]\n}"
BY_ELEMENTS = "for %r: i32 in 0, HALF parallel {\nfor %n: i32 in 0, 64 parallel {\n%x[%r, %n] = %x[%r, %n] - %peak[%r]\n}\n}"
ONE_ELEMENT = "broadcast %wide, %peak, 1\n%wide[1, 2] = 50\n%peak[3] = %peak[3]\nsub %x, %x, %wide"
IN_UB = ("_x(shared_memory", "_peak(shared_memory", "_total(shared_memory")
CASES["attention by rows, in pinned buffers"] = attention(
    128, BY_ROWS, {"q": 0, "k": 16384, "v": 32768}, shows=(GROUPS,), lacks=IN_UB
)
CASES["attention by elements"] = attention(32, BY_ELEMENTS, shows=("each_element",), lacks=IN_UB)
CASES["attention partly in memory"] = attention(96, ONE_ELEMENT, shows=("_wide(shared_memory", "Held<"))
for name, meet in {
    "sync_all": "sync_all false",
    "a flag to all blocks": "set_cross_flag mte3, 3, 0\nwait_cross_flag s, 3",
    "a flag between vector cores": "set_cross_flag mte3, 3, 1\nwait_cross_flag s, 3",
}.items():
    other = "block_id, 1 - vector_id" if "between" in name else "floormod(block_id + 7, 20), 1 - vector_id"
    CASES[name] = Case(
        module(
            "A: i32[20, 2, 64]",
            f"""
            buffer %a: i32[64] ub
            for %i: i32 in 0, 20 {{
              {copy("a", f"A[{other}, 0]")}
              add %a, %a, block_id + %i
              barrier all
              {meet}
              {copy("A[block_id, vector_id, 0]", "a")}
              {meet}
            }}""",
            20,
            TWO_VECTORS,
        )
    )
CASES["the 950's links, scales and float4"] = Case(
    module(
        "A: f32[64, 64]; P: u8[64, 32]; S: u8[64, 2]; C: f32[64, 64]",
        f"""
        buffer %a: f32[64, 64] l1
        buffer %p: u8[64, 32] l1
        buffer %s: u8[64, 2] l1 scales
        buffer %c: f32[64, 64] l0c
        buffer %u: f32[32, 64] ub
        buffer %packed: f32[32, 64] ub nz
        vector {{
          {copy("u", "A[vector_id * 32, 0]")}
          dma %packed, %u, false, false, -1
          dma %a[vector_id * 32 +: 32, 0 +: 64], %packed, false, false, -1
          set_cross_flag mte3, 0, 2
          wait_cross_flag s, 1
          {copy("C[vector_id * 32, 0]", "u")}
        }}
        cube {{
          dma %p, %P, false, false, -1
          dma %s, %S, false, false, -1
          wait_cross_flag s, 0
          gemm %c, %a, %a, false, true, true, 2
          gemm %c, %p, %p, false, true, false, 0, %s, %s
          dma %u, %c[0 +: 32, 0 +: 64], false, false, 1
          dma %u, %c[32 +: 32, 0 +: 64], false, false, 0
          set_cross_flag fix, 1, 2
        }}""",
        1,
        MIXED,
        dialect=MAINLINE,
    ).replace(" auto_sync reuse_memory", ""),
    below={"P": (256, 1), "S": (2, 126)},
    shows=("widened",),
    lacks=(APART,),
)
CASES["the 950's links between cores that stay apart"] = dataclasses.replace(
    CASES["the 950's links, scales and float4"],
    text=CASES["the 950's links, scales and float4"]
    .text.replace("fix, 1, 2", "fix, 1 + %far, 2")
    .replace("tensor %A", "scalar %far: i32\ntensor %A"),
    values={"far": 0},
    shows=("of_vector", APART),
    lacks=(),
)
CASES["turned float4"] = Case(
    module(
        "A: u8[64, 32]; B: u8[64, 32]; C: f32[64, 64]",
        """
        buffer %a: u8[64, 32] l1
        buffer %b: u8[64, 32] l1
        buffer %a0: u8[64, 32] l0a
        buffer %b0: u8[64, 32] l0b
        buffer %c: f32[64, 64] l0c
        load_l1 %a[0, 0]{64, 32, 32}, %A[0, 0]{64, 32, 32}, false
        load_l1 %b[0, 0]{64, 32, 32}, %B[0, 0]{64, 32, 32}, false
        turn_float4 %a0[0, 0]{64, 32, 32}, %a[0, 0]{64, 32, 32}
        load_l0 %b0[0, 0]{64, 32, 32}, %b[0, 0]{64, 32, 32}, false
        mma %c[0, 0]{64, 64, 64}, %a0[0, 0]{64, 32, 32}, %b0[0, 0]{64, 32, 32}, false, true, true
        fixpipe %C[0, 0]{64, 64, 64}, %c[0, 0]{64, 64, 64}, false, replace""",
        1,
        CUBE,
        dialect=MAINLINE,
    ).replace(" tile ", " core "),
    below={"A": (256, 1), "B": (256, 1)},
)
CASES["threads print"] = Case(
    module(
        "A: f32[8]",
        """
        task simt(300) {
          printf "first %d\\n", thread_id
          if thread_id > 290 {
            printf "then %f\\n", %A[thread_id - 292]
            printf "last\\n"
          }
        }""",
        2,
        dialect=MAINLINE,
    )
)
CASES["printing"] = Case(
    module(
        "A: f16[16, 32]",
        f"""
        printf "block %d core %d: \\"*/%%\\n", block_id, vector_id
        cube {{
          buffer %l: f16[16, 32] l1
          {copy("l", "A")}
          dump %l, 1, 40
        }}
        vector {{
          buffer %pad: f16[64] ub
          buffer %a: f16[2, 32] ub
          fill %pad, 1
          {copy("a", "A[vector_id, 0]")}
          dump %a, 2, 6, 2, 4
          dump %A[3, 0 +: 32], 3, 5
          printf "%f %x %p %p", %a[1, 1], -1, %a, %pad
        }}""",
        3,
        MIXED,
    )
)
