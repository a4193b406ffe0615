"""Operations of the Vector core."""

from cuda_kernels import OFFSETS, TWO_VECTORS, WARPS, Case, copy, each_result, module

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
