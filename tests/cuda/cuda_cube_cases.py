"""Products, and the ways in which their tiles are fitted."""

from cuda_kernels import CUBE, GROUPS, IN_BULK, MAINLINE, PREFETCH, SPILLS, SPLIT, Case, copy, gemm, module

CASES = {}


CASES["gemm"] = gemm(256, 512, 448, (128, 256, 64), out="f16", shows=(GROUPS, IN_BULK))
CASES["gemm with tails"] = gemm(200, 150, 200, (64, 128, 64), "bf16", shows=(GROUPS, PREFETCH))
CASES["gemm transposed"] = gemm(
    128, 96, 96, (128, 48, 32), ta=True, tb=True, shows=(GROUPS, "await_products<1>")
)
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
CASES["gemm int8, transposed the other way"] = gemm(
    128, 128, 100, (128, 64, 64), "i8", ta=True, out="i32", sum_type="i32"
)
for dtype, tb in [("f8e4m3", True), ("f8e5m2", False)]:
    CASES[f"gemm {dtype}"] = gemm(64, 96, 128, (64, 96, 64), dtype, tb=tb, dialect=MAINLINE)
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
