"""Loops, tasks and memory."""

from cuda_kernels import MAINLINE, OFFSETS, SPILLS, SPLIT, WARPS, Case, copy, each_result, module

CASES = {}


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
    shows=(SPLIT, WARPS, "unchecked("),
)
for name, lanes, marks in [("whole", 64, {"shows": (SPLIT,)}), ("masked", 60, {"lacks": (SPLIT,)})]:
    CASES[f"{name} registers that are read back"] = Case(
        staged_add(
            f"""task simd {{
              buffer %some: u8[32] registers
              buffer %x: f32[64] registers
              buffer %y: f32[64] registers
              pset %some, 4, {lanes}
              for %i: i32 in 0, 8 {{
                vld %x, %a[%i * 64]
                vst %c[%i * 64], %x, %some
              }}
              mem_bar true
              for %j: i32 in 0, 8 {{
                vld %x, %c[%j * 64]
                vld_spread %y, %b[%j], 4, 64, 1, false
                vst_first %b[%j], %x
                vadd %x, %x, %y, %some, false
                vst %c[%j * 64], %x, %some
              }}
            }}
            fill %a, 0
            move %a[0 +: 60], %c[0 +: 60]""",
            dialect=MAINLINE,
        ).replace(copy("C[%first]", "c"), copy("C[%first]", "a")),
        **marks,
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
    ),
    shows=("updates.add",),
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
          for %i: i32 in 0, 16 {{
            buffer %y: f32[64] registers
            vld %y, %a[%i, 0]
            vst %packed[%i, 0], %y, %all
          }}
        }}
        pick %b[1, 0 +: 64], %packed, 1, 4
        {copy("B", "b")}""",
        dialect=MAINLINE,
    ),
    shows=("as_stored", "is_first_warp"),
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
        "vmul %z, %x, 1e-38, %all, false\nvflush %z, %z\nvmul %z, %z, 1e38, %all, false",
        "vst_pack %e[ROW, 0], %y, %all, 4, 1",
        "vst_pack %e[ROW, 8], %y, %all, 2, 1",
        "vst_blocks %e[ROW - 2, 32], %y, %all, 2",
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
