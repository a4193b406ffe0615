"""SIMD loops, and which warps run them."""

from cuda_kernels import MAINLINE, MIXED, SPLIT, WARPS, Case, copy, module

CASES = {}
ALONE, COMBINED = "is_first_warp", "combine_warps"


def along_rows(row, dtype="f32", rows=2, registers=40, trips=None, tolerance=0, **options):
    """Runs `row` for each row %r of %a, with LOOP going along it. %t comes from %b and returns there."""
    lanes = 256 // int(dtype[1:]) * 8
    shape = f"{rows}, {registers * lanes}"
    declared = "\n".join(f"buffer %{name}: {dtype}[{lanes}] registers" for name in "tuxyz")
    for number in range(row.count("LOOP")):
        head, _, rest = row.partition("LOOP")
        body, _, tail = rest.partition("}")
        own = body.replace("%c", f"%c{number}").replace("%v", f"%v{number}").replace("%w", f"%w{number}")
        row = f"""{head}for %c{number}: i32 in 0, {trips or registers} {{
            buffer %v{number}: {dtype}[{lanes}] registers
            buffer %w{number}: {dtype}[{lanes}] registers
            vld %v{number}, %a[%r, %c{number} * {lanes}]{own.lstrip(" {")}}}{tail}"""
    body = f"""
        buffer %a: {dtype}[{shape}] ub
        buffer %b: {dtype}[{rows}, {lanes}] ub
        for %step: i32 in 0, 2 {{
          {copy("a", f"A[%step, 0 +: {rows}, 0 +: {registers * lanes}]")}
          {copy("b", f"B[%step, 0 +: {rows}, 0 +: {lanes}]")}
          task simd {{
            buffer %all: u8[32] registers
            buffer %some: u8[32] registers
            {declared}
            pset %all, 1, 256
            for %r: i32 in 0, {rows} {{
              vld %t, %b[%r, 0]
              {row}
              vst %b[%r, 0], %t, %all
            }}
          }}
          {copy(f"A[%step, 0 +: {rows}, 0 +: {registers * lanes}]", "a")}
          {copy(f"B[%step, 0 +: {rows}, 0 +: {lanes}]", "b")}
        }}"""
    tensors = f"A: {dtype}[2, {shape}]; B: {dtype}[2, {rows}, {lanes}]"
    text = module(tensors, body, header="scalar %n: i32", dialect=MAINLINE)
    return Case(text, tolerance, **{"values": {"n": 0}} | options)


NORMALISE = "LOOP {\nvdiv %w, %v, %t, %all, false\nvst %a[%r, %c * 64], %w, %all\n}"
CASES["warps share the totals of a softmax"] = along_rows(
    f"""LOOP {{
      vmax %t, %t, %v, %all, false
    }}
    vcmax %x, %t, %all, 64
    vlane %y, %x, %all, false
    vmov %t, 0, %all, false
    LOOP {{
      vsub %v, %v, %y, %all, false
      vexp %w, %v, %all, false
      vadd %t, %w, %t, %all, false
      vst %a[%r, %c * 64], %w, %all
    }}
    vcadd %x, %t, %all, 64
    vlane %t, %x, %all, false
    mem_bar true
    {NORMALISE}""",
    registers=128,
    tolerance=1e-6,
    shows=(SPLIT, "f32, fn_max>", "f32, fn_add>"),
    lacks=(ALONE,),
)
SEVERAL_TOTALS = """vcopy %u, %t
    vcopy %x, %t
    LOOP {
      vfma %t, %v, %v, %t, %all, false
      vsub %t, %t, %v, %all, false
      vmin %u, %v, %u, %all, false
      vcmp_gt %some, %v, 3, %all
      vadd %w, %x, %v, %some, false
      vsel %x, %w, %x, %some
    }
    vxor %t, %t, %u, %all, false
    vxor %t, %t, %x, %all, false"""
CASES["warps share several totals"] = along_rows(
    SEVERAL_TOTALS, "i32", registers=27, shows=("fn_min>", "start_sums"), lacks=(ALONE,)
)
for trips in (0, 3):
    CASES[f"warps share {trips} trips"] = along_rows(
        SEVERAL_TOTALS, "i16", trips="%n", values={"n": trips}, shows=("start_sums",), lacks=(ALONE,)
    )
NO_TOTALS = [
    "vadd %t, %t, %v, %all, false\nvst %a[%r, %c * 64], %t, %all",
    "vfma %t, %t, %v, %v, %all, false",
    "vsub %t, %v, %t, %all, false",
    "vadd %t, %t, %t, %all, false\nvadd %t, %t, %v, %all, false",
    "vadd %t, %t, %v, %all, false\nvmax %t, %t, %v, %all, false",
    "vcmp_gt %some, %v, -90, %all\nvadd %t, %t, %v, %some, false",
]
CASES["sums that are read, scaled, negated, mixed or zeroed on their way are not shared"] = along_rows(
    "\n".join(f"LOOP {{\n{update}\n}}" for update in NO_TOTALS), "i32", shows=(WARPS,), lacks=("start_sums",)
)
CASES["a float16 sum is not shared"] = along_rows(
    "LOOP {\nvadd %t, %t, %v, %all, false\n}", "f16", shows=(WARPS,), lacks=("start_sums",)
)
CASES["one warp hands on its registers"] = along_rows(
    f"""vmov %u, 1, %all, false
    LOOP {{
      vmax %w, %t, %v, %all, false
      vsub %t, %w, %t, %all, false
      vadd %u, %u, %t, %all, false
      vcopy %t, %w
    }}
    vadd %t, %t, %u, %all, false
    {NORMALISE}""",
    shows=(ALONE, "fn_copy>(b", COMBINED),
)
CASES["rows of a product, several at a time"] = Case(
    module(
        "A: f16[128, 64]; P: f16[128, 128]; S: f32[2, 64]; M: f32[128]",
        f"""
        buffer %a: f16[128, 64] l1
        buffer %c: f32[128, 128] l0c
        buffer %u: f32[64, 128] ub
        buffer %p: f16[64, 128] ub
        buffer %s: f32[64] ub
        buffer %m: f32[64] ub
        cube {{
          {copy("a", "A")}
          gemm %c, %a, %a, false, true, true
          dma %u, %c[0 +: 64, 0 +: 128], false, false, 0
          dma %u, %c[64 +: 64, 0 +: 128], false, false, 1
          set_cross_flag fix, 1, 2
        }}
        vector {{
          wait_cross_flag s, 1
          task simd {{
            buffer %all: u8[32] registers
            buffer %t: f32[64] registers
            buffer %x: f32[64] registers
            buffer %peak: f32[64] registers
            buffer %h: f16[128] registers
            pset %all, 1, 256
            vmov %t, 1, %all, false
            for %r: i32 in 0, 64 {{
              vmov %peak, 0, %all, false
              for %i: i32 in 0, 2 {{
                let %first: i32 = %i * 64
                vld %x, %u[%r, %first]
                vmax %peak, %peak, %x, %all, false
                vadd %t, %t, %x, %all, false
                vcvt %h, %x, %all, 0, even, true
                vst_pack %p[%r, %first], %h, %all, 4, 2
              }}
              vcmax %x, %peak, %all, 64
              vst_first %m[%r], %x
            }}
            vst %s[0], %t, %all
          }}
          {copy("P[vector_id * 64, 0]", "p")}
          {copy("S[vector_id, 0]", "s")}
          {copy("M[vector_id * 64]", "m")}
        }}""",
        1,
        MIXED,
        dialect=MAINLINE,
    ),
    1e-3,
    shows=("slot < 4", "start_sums"),
)
for name, place, marks in [
    ("scratch that each inner trip refills is split", "%at", {"shows": (SPLIT,)}),
    ("scratch that inner trips fill by turns is not split", "%at + %k * 256", {"lacks": (SPLIT,)}),
]:
    CASES[name] = Case(
        module(
            "A: f32[6, 2, 512]",
            f"""
            buffer %a: f32[2, 512] ub
            buffer %s: f32[512] ub
            for %step: i32 in 0, 6 {{
              {copy("a", "A[%step, 0, 0]")}
              for %k: i32 in 0, 2 {{
                task simd {{
                  buffer %all: u8[32] registers
                  buffer %x: f32[64] registers
                  pset %all, 4, 64
                  cell %pointer: i32 = 0
                  let %start: i32 = %pointer
                  for %i: i32 in 0, 4 {{
                    let %at: i32 = %start + %i * 8
                    vld %x, %a[%k, %i * 64]
                    vst_blocks %s[{place}], %x, %all, 4
                  }}
                  %pointer = %start + 32
                  mem_bar true
                  vld %x, %s[select(%step > 0, {0 if "shows" in marks else 256}, 0)]
                  vst %a[%k, 448], %x, %all
                }}
              }}
              {copy("A[%step, 0, 0]", "a")}
            }}""",
            dialect=MAINLINE,
        ),
        **marks,
    )
CASES["warps share the columns of a tile"] = Case(
    module(
        "A: f32[4, 1024]",
        f"""
        buffer %a: f32[4, 1024] ub
        {copy("a", "A")}
        task simd {{
          buffer %all: u8[32] registers
          buffer %x: f32[64] registers
          buffer %t: f32[64] registers
          pset %all, 4, 64
          for %c: i32 in 0, 16 {{
            vmov %t, 0, %all, false
            for %r: i32 in 0, 4 {{
              vld %x, %a[%r, %c * 64]
              vadd %t, %t, %x, %all, false
              vst %a[%r, %c * 64], %t, %all
            }}
          }}
        }}
        {copy("A", "a")}""",
        dialect=MAINLINE,
    ),
    shows=(WARPS,),
    lacks=(ALONE,),
)
